"""What the features add to the covariates, which blocks carry the signal, and the signature."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from widebench.analysis.cohort.signature import Signature
from widebench.analysis.result import Result
from widebench.report.figures import signature as charts
from widebench.report.figures.estimates import forest
from widebench.report.page.sections.blocks import Block, Chart, SortableTable, Text
from widebench.report.verdict.chosen import Chosen
from widebench.report.verdict.features import (
    JOINED,
    added_by,
    blocks_of,
    blocks_table,
    whether_features_add,
    which_blocks,
)
from widebench.report.verdict.labels import explained
from widebench.report.verdict.signature import features_table, how_many_are_stable, sentences, smallest_panel
from widebench.report.wording import metric_label

_MOST_FEATURES = 20  # on the page; the table's CSV has them all


def beside_covariates(chosen: Chosen) -> Iterator[Block]:
    """Yield the figure of what the features add, if there are covariates."""
    if (row := added_by(chosen)) is None:
        return
    points = {"name": ["Features added"], "value": [row.difference], "low": [row.low], "high": [row.high]}
    caption = (
        f"{explained(chosen.result, row.model)} on {chosen.dataset}, less a model of the covariates alone, on the "
        f"same folds. At the dashed line the features add nothing. {' '.join(whether_features_add(chosen))}"
    )
    spec = forest(pd.DataFrame(points).assign(summary=False), f"Difference in {metric_label(row.metric)}", 0)
    yield Chart("added-value", "What the features add to the covariates", caption, spec)


def by_block(chosen: Chosen) -> Iterator[Block]:
    """Yield the figure and the table of the blocks, if any was tried alone."""
    table = blocks_of(chosen)
    if table["block"].isna().all():
        return
    points = table[["low", "high"]].assign(
        name=table["block"].fillna(JOINED), value=table["score"], summary=table["block"].isna()
    )
    covariates = ", each with the covariates" if chosen.facts.covariates else ""
    caption = (
        f"The best model's {chosen.metric} on each block of {chosen.dataset}, and on all joined{covariates}. Scores "
        "are corrected for the choice, lines are 95% intervals, and the dashed line is chance. "
        f"{' '.join(which_blocks(chosen))}"
    )
    spec = forest(points[["name", "value", "low", "high", "summary"]], chosen.metric, float(chosen.estimate.chance))
    yield Chart("blocks", "Each block alone, and all joined", caption, spec)
    yield SortableTable("blocks", blocks_table(chosen), table)


def signatures(result: Result) -> Iterator[tuple[str, list[Block]]]:
    """Yield each dataset that has a stored signature, with its figures and its table."""
    for signature in result.signatures:
        yield signature.dataset, list(_signature(signature, explained(result, signature.model)))


def _signature(signature: Signature, model: str) -> Iterator[Block]:
    leading = replace(signature, features=signature.features.head(_MOST_FEATURES))
    yield Text([" ".join(sentences(signature))])
    if len(used := leading.features[leading.features["in_model"].astype(bool)]):
        yield _weights(signature, used, model)
    table = features_table(leading)
    if len(signature.features) > _MOST_FEATURES:
        table = replace(table, note=f"The first {_MOST_FEATURES}; 'widebench signature --top' shows more. {table.note}")
    yield SortableTable("signature", table, signature.features)
    if len(sizes := signature.sizes) > 1:
        metric = metric_label(sizes["metric"].iat[0])
        caption = (
            f"The held-out {metric} on {signature.dataset} of {model}, and of the same model on other numbers of "
            "features, with 95% intervals and no correction for the choice of size. Each fold chose its own features. "
            f"A hollow point is clearly worse than the best. {' '.join(smallest_panel(signature))}"
        )
        spec = charts.panels(sizes[["size", "score", "low", "high", "tied"]], metric)
        yield Chart("panel-sizes", "Score against panel size", caption, spec)


def _weights(signature: Signature, used: pd.DataFrame, model: str) -> Chart:
    column, title, neutral = "weight", "Weight" if signature.weighted else "Importance", 0
    meaning = f"the {signature.measure}"
    if "hazard_ratio" in used:
        column, title, neutral = "hazard_ratio", "Hazard ratio (log scale)", 1
        meaning = "the hazard ratio for one standard deviation of the feature, which any penalty draws towards 1"
    which = "The features" if len(used) == signature.used else f"{len(used)} of the {signature.used:,} features"
    caption = (
        f"{which} of {model}, on all samples of {signature.dataset}. A point is {meaning}. It is filled if the feature "
        f"is stable. On the right is what a higher value points to. {how_many_are_stable(signature)}"
    )
    if (drawn := int(used["stable"].sum())) < signature.stable:
        caption += f" The figure shows {drawn} of them."
    points = used[["feature", column, "direction", "selected_share", "stable"]].rename(columns={column: "value"})
    return Chart("signature", "The signature", caption, charts.weights(points, title, neutral))
