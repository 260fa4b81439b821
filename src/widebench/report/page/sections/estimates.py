"""The chosen model: its differences from the others, its held-out cohorts and its further measures."""

from collections.abc import Iterator

import pandas as pd

from widebench.analysis.result import Result
from widebench.report.figures import estimates as charts
from widebench.report.page.sections.blocks import Block, Chart, SortableTable, Text
from widebench.report.page.sections.datasets import predictions
from widebench.report.verdict.chosen import Chosen, chosen_models, horizon_of, how_risk_groups_fare
from widebench.report.verdict.estimate_tables import (
    ALL_COHORTS,
    classes_table,
    clinical_table,
    cohort_measures_table,
    cohorts_table,
    comparisons_table,
    estimates_table,
    measure_texts,
    shown_comparisons,
)
from widebench.report.verdict.labels import failures_note, model_labels
from widebench.report.verdict.questions import whether_it_travels
from widebench.report.wording import at_time, interval_name

NET_BENEFIT_MEANS = (
    "the net benefit of acting on samples whose probability of {positive} passes a threshold, at {share}. It is true "
    "positives less false ones weighed by the threshold's odds, per sample. The model helps where its line is above "
    "both others."
)
_NOT_DRAWN = ["dataset", "model", "positive"]


def on_each_dataset(result: Result) -> Iterator[Block]:
    """Yield the table of each dataset's chosen model and its score."""
    if each := chosen_models(result):
        yield SortableTable("estimate", estimates_table(each), result.estimate)


def differences(chosen: Chosen) -> Iterator[Block]:
    """Yield each model's paired difference from the chosen one."""
    result, table = chosen.at_its_cell, shown_comparisons(chosen)
    seconds = table["model"].map(chosen.fit_seconds)
    order = {"p": table["p"].tolist(), "Time a fit": seconds.tolist()}
    yield SortableTable("differences", comparisons_table(chosen), table, order)
    table = table[~table["standing"].isin(["chosen", "dropped"])]  # a dropped model has fewer folds, and no interval
    if table.empty:
        return
    points = table[["low", "high"]].assign(
        name=table["model"].map(model_labels(result)), value=table["difference"], summary=False
    )
    better = "right" if chosen.choice.metric.higher_is_better else "left"
    caption = (
        f"Each model's {chosen.metric} less that of {chosen.subject}, on the same folds, with "
        f"{interval_name(result.options.alpha)}s that are not adjusted for the number of models. To the {better} "
        f"of the dashed line, a model does better than {chosen.model}.{failures_note(result)}"
    )
    spec = charts.forest(points[["name", "value", "low", "high", "summary"]], f"Difference in {chosen.metric}", 0)
    yield Chart("differences", "Paired differences", caption, spec)


def cohorts(chosen: Chosen) -> Iterator[Block]:
    """Yield the forest plot and the table of the held-out cohorts, if there are any."""
    result = chosen.result
    if (scores := chosen.rows_of_the_model(result.cohorts)).empty:
        return
    rows = [(f"{row.cohort} (n = {row.samples:,})", row.score, row.low, row.high, False) for row in scores.itertuples()]
    if pd.notna((found := chosen.estimate).corrected):
        rows.append((ALL_COHORTS, found.corrected, found.low, found.high, True))
        points, squares = pd.DataFrame(rows, columns=["name", "value", "low", "high", "summary"]), ""
        if len(alone := chosen.covariates_by_cohort):
            points["covariates_alone"] = [*scores["cohort"].map(alone), float("nan")]
            squares = " A square is the score of the covariates alone."
        caption = (
            f"{chosen.subject}, trained each time on the other cohorts. Lines are 95% intervals, the diamond is the "
            f"score to quote, and the dashed line is chance.{squares} {' '.join(whether_it_travels(chosen))}"
        )
        spec = charts.forest(points, chosen.metric, float(found.chance))
        yield Chart("cohorts", "Each cohort, held out once", caption, spec)
    yield SortableTable("cohorts", cohorts_table(chosen), chosen.rows(result.cohorts))
    if len(each := chosen.rows(result.cohort_measures)):
        yield SortableTable("cohort-measures", cohort_measures_table(each), each)


def measures(chosen: Chosen) -> Iterator[Block]:
    """Yield the tables of the chosen model's further measures, and of each class's."""
    result = chosen.result
    if len(table := chosen.rows(result.clinical)):
        yield SortableTable("clinical", clinical_table(chosen), table)
    if len(table := chosen.rows(result.classes)):
        yield SortableTable("classes", classes_table(chosen), table)


def own_predictions(chosen: Chosen) -> Iterator[Block]:
    """Yield the figures of the predictions of a dataset's chosen model."""
    position = chosen.at_its_cell.standings.compared.datasets.index.get_loc(chosen.dataset)
    for _, blocks in predictions(chosen.at_its_cell, position, chosen.model):
        yield from blocks


def probabilities(chosen: Chosen) -> Iterator[Block]:
    """Yield the calibration plot and the decision curve, where there is a positive class."""
    result, point = chosen.result, chosen.choice.point
    if point is None:
        return
    if not point.probabilities:
        yield Text([f"{chosen.model} gives no probabilities, so it has no calibration or net benefit."], "note")
    if len(bins := chosen.rows(result.calibration)):
        caption = (
            f"{chosen.subject}: the share of samples that are {point.positive}, with 95% intervals, against its "
            f"held-out probability, in {len(bins)} bins of about equal size. On the dashed line the two agree."
        )
        yield _calibration(chosen, bins, caption)
    if len(curve := chosen.rows(result.net_benefit)):
        share = "this cohort's prevalence"
        if pd.notna(point.prevalence):
            share = f"a prevalence of {100 * point.prevalence:g}%"
        caption = f"{chosen.subject}: {NET_BENEFIT_MEANS.format(positive=point.positive, share=share)}"
        yield Chart("net-benefit", "Net benefit", caption, charts.net_benefit(curve.drop(columns=_NOT_DRAWN)))


def survival(chosen: Chosen) -> Iterator[Block]:
    """Yield the risk groups' curves and the calibration plot, for a time to an event."""
    if (horizon := horizon_of(chosen)) is None:
        return
    curves = chosen.rows(chosen.result.risk_groups).drop(columns=["dataset", "model"])
    unit = chosen.result.options.point.time_unit
    repeat = ", in the first repeat" if chosen.estimate.repeats > 1 else ""
    caption = (
        f"{chosen.subject}: Kaplan-Meier curves of the held-out samples{repeat}, with 95% intervals, a mark at each "
        "censoring, and the numbers at risk. A sample is of high risk if it is above the median of the samples that "
        f"its model was trained on. {' '.join(how_risk_groups_fare(chosen))}"
    )
    yield Chart("risk-groups", "Survival of the risk groups", caption, charts.risk_groups(curves, unit))
    if len(bins := chosen.rows(chosen.result.calibration)):
        caption = (
            f"{chosen.subject}: the Kaplan-Meier share of samples with an event by {at_time(horizon.horizon, unit)}, "
            f"with 95% intervals, against its held-out probability, in {len(bins)} bins of about equal size. On the "
            "dashed line the two agree."
        )
        yield _calibration(chosen, bins, caption)


def _calibration(chosen: Chosen, bins: pd.DataFrame, caption: str) -> Chart:
    if chosen.choice.holds_out_cohorts:  # whose common slope is not that of these points
        caption += " The cohorts are pooled here, and the table of cohorts has the calibration of each."
    elif slope := measure_texts(chosen).get("calibration_slope"):
        caption += f" The calibration slope is {slope[0]} ({slope[1]})."
    return Chart("calibration", "Calibration", caption, charts.calibration(bins.drop(columns=_NOT_DRAWN)))
