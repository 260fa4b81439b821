"""What features are worth in a run: beside the covariates, block by block, and by the size of a panel."""

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from widebench.analysis.cohort.choice import Choice, choose
from widebench.analysis.cohort.pooling import scored
from widebench.analysis.constants import CONSTANTS
from widebench.analysis.inputs.result_set import ResultSet
from widebench.protocol.grid import Cell

if TYPE_CHECKING:
    from widebench.analysis.result import Result

COVARIATES_ONLY = "covariates-only"
PANEL_SIZES = ["dataset", "model", "size", "metric", "score", "low", "high", "best", "tied", "smallest_tied"]
ADDED_VALUE = ["model", "metric", "score", "covariates_score", "difference", "low", "high", "adds", "harms"]
BLOCK_VALUE = [
    *("block", "features", "lacking", "model", "metric", "score", "low", "high", "signal"),
    *("difference", "difference_low", "difference_high", "joining_helps"),
]


class Steps(NamedTuple):
    """A model as its stored identity describes it."""

    base: str
    block: str | None = None
    least_prevalence: int | None = None
    top: int | None = None
    scale: str | None = None
    site: str | None = None

    @property
    def family(self) -> tuple[object, ...]:
        """What a model shares with its panels. A panel of counts has their log, and not that of counts per million."""
        return self.base, self.block, self.least_prevalence, bool(self.scale), self.site


def ranked_steps(results: ResultSet) -> dict[str, Steps]:
    """Return the steps of each ranked model of a run."""
    identities = {name: results.identity(name) for name in results.ranked} if results.description else {}
    return {
        name: Steps(identity["variant of"], *map(identity.get, ("block", "least prevalence", "top", "scale", "site")))
        if "variant of" in identity
        else Steps(name)
        for name, identity in identities.items()
    }


def added_value(choice: Choice) -> pd.DataFrame:
    """Return what the model gains over that of the covariates alone, corrected for having been chosen."""
    row = _added(choice, [choice.model] if choice.in_place_of else choice.folds.result_set.ranked, choice.model)
    return pd.DataFrame([row] if row else [])


def _added(choice: Choice, models: Collection[str], model: str | None = None) -> dict[str, Any] | None:
    """Return the gain of the best of these models, or that of `model`, less the luck of a choice among them."""
    results = choice.folds.result_set
    if not choice.facts.covariates or COVARIATES_ONLY not in results.models.index:
        return None
    assert results.for_metric is not None
    # A shifted threshold can raise macro-F1, and better calibration can lower a loss, with no help from a feature.
    for view in [results.for_metric("auroc"), results] if choice.facts.classes else [results]:
        best = choose(view, choice.dataset, choice.options, set(models) - {COVARIATES_ONLY}, [COVARIATES_ONLY])
        if best and model and model not in (best.model, COVARIATES_ONLY) and _row_of(best, model):
            best = replace(best, model=model, cell=choice.cell)
        if best is None or (alone := _row_of(best, COVARIATES_ONLY)) is None:
            continue
        luck = best.optimism if best.metric.higher_is_better else -best.optimism
        gain, low, high = -alone.difference - luck, -alone.high - luck, -alone.low - luck
        row = {"model": best.model, "metric": best.metric.name, "score": alone.score + gain}
        row |= {"covariates_score": alone.score, "difference": gain, "low": low, "high": high}
        harms = high < 0 if best.metric.higher_is_better else low > 0
        return row | {"adds": alone.standing == "worse", "harms": bool(harms)}
    return None


def _row_of(choice: Choice, model: str) -> Any:
    """Return a model's row of the comparisons with the chosen one, or None if it has not finished."""
    return next((row for row in choice.comparisons.itertuples() if row.model == model), None)


def block_value(choice: Choice) -> pd.DataFrame:
    """Return a row for each block, and a last one for all joined: its best model, and its worth."""
    results, dataset, options, facts = choice.folds.result_set, choice.dataset, choice.options, choice.facts
    widths: dict[str | None, int] = dict([*facts.blocks.items(), (None, facts.features)] if facts.blocks else [])
    steps = ranked_steps(results)
    models = {block: [name for name in steps if steps[name].block == block] for block in widths}
    rows: list[dict[str, Any]] = []
    for block, width in widths.items():
        if not models[block] or (best := choose(results, dataset, options, models[block])) is None:
            continue
        found, added = best.found, _added(choice, models[block])
        row: dict[str, Any] = {"block": block, "features": width, "model": best.model}
        row |= {"metric": best.metric.name, "score": found.corrected, "low": found.low, "high": found.high}
        row["joining_helps"] = False
        row["lacking"] = facts.lacking_block.get(block or "", 0)  # samples, which lower the block's score
        row["signal"] = added["adds"] if added else found.better_than_chance
        if block is None:
            row["joining_helps"] = bool(rows) and all(other["joining_helps"] for other in rows)
        elif models[None]:
            joined = choose(results, dataset, options, models[None], [best.model])
            if joined and (alone := _row_of(joined, best.model)):
                row |= {"difference": -alone.difference, "difference_low": -alone.high, "difference_high": -alone.low}
                row["joining_helps"] = alone.standing == "worse"
        rows.append(row)
    table = pd.DataFrame(rows, columns=BLOCK_VALUE)
    return table.assign(block=pd.Series([row["block"] for row in rows], dtype=object))


def panel_sizes(result: "Result", dataset: str, model: str, cell: Cell | None = None) -> pd.DataFrame:
    """Return the score of a model's panels and of all its features, smallest first, and which tie with the best."""
    results, options = result.result_set, replace(result.options, cell=cell or result.options.cell)
    steps = ranked_steps(results)
    if model not in steps or options.cell not in results.cells or results.spoiling(dataset):
        return pd.DataFrame(columns=PANEL_SIZES)
    family = [name for name in steps if steps[name].family == steps[model].family]
    if (best := choose(results, dataset, options, family, only_this_cell=True)) is None:
        return pd.DataFrame(columns=PANEL_SIZES)
    rows, widths, metric = [], best.folds.table(best.cell, "columns").astype("Float64"), best.metric
    for name in best.folds.fits(best.cell).dropna().index:
        if widths.loc[name].isna().all():  # not known, as in a run saved from a cut file
            continue
        width = int(widths.loc[name].median())
        spread = scored(best.folds.predictions(name, best.cell), metric).inflated(CONSTANTS.interval_variance)
        panel = dataset, name, min(width, steps[name].top or width), metric.name
        rows.append((*panel, *spread.interval(0, metric.bounds), name == best.model, name not in best.rivals("worse")))
    table = pd.DataFrame(rows, columns=PANEL_SIZES[:-1]).sort_values("size", kind="stable", ignore_index=True)
    return table.assign(smallest_tied=table.index == table["tied"].idxmax())
