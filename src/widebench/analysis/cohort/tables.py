"""The tables about one dataset's chosen model. Each function gives the columns that are named above it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from widebench.analysis.cohort import clinical, time_to_event
from widebench.analysis.cohort.choice import Calling, Choice
from widebench.analysis.cohort.clinical import OperatingPoint
from widebench.analysis.cohort.external import each_cohort
from widebench.analysis.cohort.pooling import Spread, rows_of, scored
from widebench.analysis.constants import CONSTANTS
from widebench.errors import listed
from widebench.tasks import TASKS
from widebench.tasks.follow_up import follow_up_limit

DIFFERENCES = ["model", "versus", "metric", "difference", "low", "high", "p", "p_holm", "clear", "failed_fits"]


def differences(choice: Choice) -> pd.DataFrame:
    """Return each ranked model less the chosen one, and then the chosen one less each unranked model."""
    table = choice.comparisons[~choice.comparisons["standing"].isin(["chosen", "dropped"])]
    table = table.assign(versus=choice.model, clear=table["standing"].isin(["worse", "better"]))
    rivals, others = table[table["role"] == "ranked"], table[table["role"] != "ranked"]
    ends = {"difference": 0 - others["difference"], "low": -others["high"], "high": -others["low"]}
    return pd.concat([rivals, others.assign(model=choice.model, versus=others["model"], **ends)])


DROPPED = ["model", "versus", "metric", "difference", "folds"]


def dropped(choice: Choice) -> pd.DataFrame:
    """Return each model that racing dropped, less the chosen one on the folds that both have."""
    return choice.comparisons[choice.comparisons["standing"] == "dropped"].assign(versus=choice.model)


COHORTS = ["model", "cohort", "samples", "metric", "score", "low", "high"]


def cohorts(choice: Choice) -> pd.DataFrame:
    """Return each model's score on each held-out cohort: NaN where the metric has none or the fit failed."""
    by_cohort, metric = list(_by_cohort(choice)), choice.metric
    rows = [
        (model, cohort, samples, metric.name, *spread.interval(position, metric.bounds))
        for position, model in enumerate(choice.folds.fits(choice.cell).index)
        for cohort, samples, spread in by_cohort
    ]
    return pd.DataFrame(rows, columns=COHORTS)


COHORT_MEANS = ["model", "cohorts", "metric", "mean", "low", "high", "sd", "lowest", "highest"]


def cohort_means(choice: Choice) -> pd.DataFrame:
    """Return each model's plain mean over the cohorts that have a score, and their spread."""
    spreads = [spread for _, _, spread in _by_cohort(choice) if np.isfinite(spread.scores).any()]
    if not spreads:
        return pd.DataFrame()
    count, by_cohort = len(spreads), pd.DataFrame([spread.scores for spread in spreads])
    mean = Spread(
        by_cohort.to_numpy().mean(0),
        np.mean([spread.covariance for spread in spreads], axis=0) / count,
        count**2 / sum(1 / spread.rows for spread in spreads),
        count**2 / sum(1 / spread.groups for spread in spreads),
    )
    rows = []
    for position, model in enumerate(choice.folds.fits(choice.cell).index):
        if (scores := by_cohort[position]).notna().all():
            interval = mean.interval(position, choice.metric.bounds)
            rows.append((model, count, choice.metric.name, *interval, scores.std(), scores.min(), scores.max()))
    return pd.DataFrame(rows, columns=COHORT_MEANS)


COHORT_MEASURES = ["model", "cohort", *clinical.MEASURE_COLUMNS, "collapsed"]


def cohort_measures(choice: Choice) -> pd.DataFrame:
    """Return the chosen model's sensitivity, specificity and calibration in each held-out cohort."""
    if not choice.holds_out_cohorts:
        return pd.DataFrame()
    folds, point = choice.predictions[0], choice.options.point
    names = [choice.facts.fold_names[fold] for fold in choice.folds.fits(choice.cell)]
    return _of_the_model(choice, each_cohort(names, clinical.measures_by_fold(folds, point)))


def _by_cohort(choice: Choice) -> Iterator[tuple[str, int, Spread]]:
    """Yield each held-out cohort's name and size, and the scores of the models of the chosen cell."""
    if not choice.holds_out_cohorts:
        return
    for fold, keys in choice.folds.fits(choice.cell).items():
        rows = choice.folds.held_out(fold, keys.fillna(keys[choice.model]))
        spread = scored([[rows]], choice.metric)
        spread = replace(spread, scores=np.where(keys.notna(), spread.scores, np.nan))
        yield choice.facts.fold_names[fold], len(rows.groups), spread


OPERATING_POINTS = list(Calling._fields)


def operating_point(choice: Choice) -> pd.DataFrame:
    """Return what the two-class measures refer to, if there is a positive class."""
    if choice.point is None:
        return pd.DataFrame()
    return pd.DataFrame([choice.point]).astype({"positive": object})


MEASURES = ["model", *clinical.MEASURE_COLUMNS, "corrected", "positive"]


def measures(choice: Choice) -> pd.DataFrame:
    """Return the chosen model's measures. The one that it was chosen by is the corrected estimate."""
    metrics, found = TASKS[choice.facts.task].measures, choice.estimate
    table = clinical.cross_validated_measures(choice.predictions, metrics, choice.options.point)
    chosen_by = table["measure"] == choice.metric.name
    table.loc[chosen_by, ["value", "low", "high"]] = found.corrected, found.low, found.high
    return _of_the_model(choice, table.assign(corrected=chosen_by))


CLASSES = ["model", "class", "samples", *clinical.MEASURE_COLUMNS]


def classes(choice: Choice) -> pd.DataFrame:
    """Return each class's measures against all the others, if there are more than two."""
    if len(choice.facts.classes) <= 2:
        return pd.DataFrame()
    pairs = zip(choice.facts.classes, clinical.measures_by_class(choice.predictions), strict=True)
    table = pd.concat([part.assign(**{"class": one.label}, samples=one.samples) for one, part in pairs])
    return table.assign(model=choice.model).astype({"class": object})


CALIBRATION = ["model", *clinical.CALIBRATION_COLUMNS, "positive"]


def calibration(choice: Choice) -> pd.DataFrame:
    """Return the points of the chosen model's calibration plot."""
    return _of_the_model(choice, clinical.calibration_curve(choice.predictions, horizon=choice.options.point.horizon))


NET_BENEFIT = ["model", *clinical.NET_BENEFIT_COLUMNS, "positive"]


def net_benefit(choice: Choice) -> pd.DataFrame:
    """Return the chosen model's decision curve."""
    return _of_the_model(choice, clinical.net_benefit_curve(choice.predictions, choice.options.point.prevalence))


HORIZONS = ["model", "horizon", "given", "limit"]


def horizon(choice: Choice) -> pd.DataFrame:
    """Return the times that the measures of survival refer to."""
    if choice.facts.events is None:
        return pd.DataFrame()
    repeats, given = choice.predictions, choice.options.point.horizon
    row = choice.model, clinical.horizon_of(repeats, given), given is not None, follow_up_limit(repeats[0][0])
    return pd.DataFrame([row], columns=HORIZONS)


RISK_GROUPS = ["model", *time_to_event.RISK_GROUP_COLUMNS]


def risk_groups(choice: Choice) -> pd.DataFrame:
    """Return the survival of the chosen model's risk groups, in the first repeat."""
    if choice.facts.events is None:
        return pd.DataFrame()
    rows, is_high = rows_of(choice.predictions[0]), time_to_event.above_the_median(choice.predictions[0])
    time = clinical.horizon_of(choice.predictions, choice.options.point.horizon)
    return _of_the_model(choice, time_to_event.risk_groups(rows, is_high, CONSTANTS.interval_variance, time))


def _of_the_model(choice: Choice, table: pd.DataFrame) -> pd.DataFrame:
    positive = pd.Series(choice.point.positive if choice.point else None, table.index, dtype=object)
    return table.assign(model=choice.model, positive=positive)


def point_caveats(point: OperatingPoint, choices: Sequence[Choice], measured: pd.DataFrame) -> Iterator[str]:
    """Yield a warning for each part of the operating point that could not be used in the table of `measures`."""

    def lacking(measure: str, among: Sequence[Choice]) -> list[str]:
        used = set(measured["dataset"][measured["measure"] == measure])
        return [choice.dataset for choice in among if choice.dataset not in used]

    if point.horizon is not None:
        if not (censored := [choice for choice in choices if choice.facts.events is not None]):
            yield "--horizon cannot be used, as it needs a run's predictions of a time to an event."
        if unused := lacking("horizon_brier", censored):
            yield (
                f"--horizon {point.horizon:g} cannot be used on {listed(unused)}. Some samples must have had the event "
                "by then, and some must have been followed for longer. Give it in the unit of --time."
            )
    if not (given := listed(f"--{name}" for name in point.shares)):
        return
    if not choices:
        yield f"{given} cannot be used, as only a run has the predictions for it."
    if unused := lacking("sensitivity", choices):
        yield (
            f"{given} cannot be used on {listed(unused)}. It needs a positive class (with more than two classes, "
            "run with --positive), and --threshold needs a chosen model that gives probabilities."
        )
    for choice in (choice for choice in choices if choice.dataset not in unused):
        if caveat := clinical.specificity_caveat(choice.dataset, choice.predictions, point):
            yield caveat
