"""How a model does at a site that it was not trained on, and which of that counts as a failure."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from widebench.analysis.cohort.clinical import MEASURE_COLUMNS
from widebench.analysis.cohort.feature_value import ADDED_VALUE
from widebench.analysis.cohort.pooling import Interval, Spread, scored, scored_with_chance
from widebench.tasks import METRICS
from widebench.tasks.task import HeldOut, Metric

FAILURES = ["kind", "measure", "value", "low", "high", "expected"]
_NOT_BY_COHORT = ("ppv", "npv", "horizon_auroc", "horizon_brier")
CHARACTERISTICS = ["covariate", "training_mean", "training_sd", "mean", "sd"]
_SHIFTED = 0.8  # standard deviations of the training samples, by which a covariate's mean has moved
_UNKNOWN_RATE = 0.5  # expected of a model whose file does not say
# The values of a calibrated model, and the range beyond which it matters.
_CALIBRATED = {"calibration_intercept": (0, -0.5, 0.5), "observed_over_expected": (1, 0.8, 1.25)}


def has_collapsed(measure: str, value: float, high: float, expected: float) -> bool:
    """Return whether a sensitivity or a specificity is clearly below what was expected, and under half of that."""
    return measure in ("sensitivity", "specificity") and bool(value < expected / 2 and high < expected)


def each_cohort(names: Sequence[str], measures: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return the cohorts' measures as one table. One has collapsed if it falls far short of the others' median."""
    table = pd.concat([part.assign(cohort=name) for name, part in zip(names, measures, strict=True)])
    table = table[~table["measure"].isin(_NOT_BY_COHORT)].reset_index(drop=True)

    def of_others(row: Any) -> float:
        return table["value"][(table["measure"] == row.measure) & (table["cohort"] != row.cohort)].median()

    collapsed = [has_collapsed(row.measure, row.value, row.high, of_others(row)) for row in table.itertuples()]
    return table.assign(collapsed=np.array(collapsed, bool))[["cohort", *MEASURE_COLUMNS, "collapsed"]]


def failures(samples: HeldOut, measures: pd.DataFrame, metric: Metric, expected: Mapping[str, float]) -> pd.DataFrame:
    """Return a row for each way in which a model has failed, gravest first. `expected` are its measures in the run.

    The kinds are "collapse", "chance" (not clearly better), "drop" (clearly worse than expected) and "calibration".
    """
    found = {row.measure: Interval(row.value, row.low, row.high) for row in measures.itertuples()}
    rows = []
    for name, interval in found.items():
        if has_collapsed(name, interval.value, interval.high, usual := expected.get(name, _UNKNOWN_RATE)):
            rows.append(("collapse", name, *interval, usual if name in expected else np.nan))
    if score := found.get(metric.name):
        spread = scored_with_chance([[samples]], metric)
        if not _is_better(_difference(spread), metric):
            rows.append(("chance", metric.name, *score, spread.scores[1]))
        elif metric.name in expected and _is_better(
            Interval(*expected[metric.name] - np.array(score)[[0, 2, 1]]), metric
        ):
            rows.append(("drop", metric.name, *score, expected[metric.name]))
    for name, (ideal, lowest, highest) in _CALIBRATED.items():
        if (level := found.get(name)) and not (lowest < level.value < highest or level.low <= ideal <= level.high):
            rows.append(("calibration", name, *level, ideal))
    return pd.DataFrame(rows, columns=FAILURES)


def added_value(rows: HeldOut, model: str, chosen_by: Metric) -> pd.DataFrame:
    """Return what the first fit gains over a second, of the covariates alone, with a 95% interval."""
    metric = METRICS["auroc"] if rows.classes else METRICS["c_index"] if rows.is_censored else chosen_by
    if len(rows.fits) < 2 or np.isnan((spread := scored([[rows]], metric)).scores).any():
        return pd.DataFrame(columns=ADDED_VALUE)
    gain = _difference(spread)
    loss = Interval(-gain.value, -gain.high, -gain.low)
    row = model, metric.name, *spread.scores, *gain, _is_better(gain, metric), _is_better(loss, metric)
    return pd.DataFrame([row], columns=ADDED_VALUE)


def shifted(characteristics: pd.DataFrame) -> pd.DataFrame:
    """Return the covariates whose mean is far from that in training, farthest first."""
    moved = ((characteristics["mean"] - characteristics["training_mean"]) / characteristics["training_sd"]).abs()
    return characteristics.loc[moved[moved.between(_SHIFTED, np.inf, "left")].sort_values(ascending=False).index]


def is_only_off_in_level(rows: HeldOut, failed: pd.DataFrame) -> bool:
    """Return whether a model has failed, though it puts the samples in a better order than chance."""
    if failed.empty or rows.lacks_a_class:
        return False
    metric = METRICS["auroc" if rows.classes else "c_index" if rows.is_censored else "pearson"]
    is_off = not set(failed["measure"]) <= {metric.name}
    return is_off and _is_better(_difference(scored_with_chance([[rows]], metric)), metric)


def _difference(spread: Spread) -> Interval:
    """Return the first score less the second."""
    contrast = np.array([1, -1])
    value = contrast @ spread.scores
    return spread.around(value, value, max(contrast @ spread.covariance @ contrast, 0), (-np.inf, np.inf))


def _is_better(difference: Interval, metric: Metric) -> bool:
    return bool(difference.low > 0 if metric.higher_is_better else difference.high < 0)
