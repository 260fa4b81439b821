"""What a clinician asks of one model: calibration, and sensitivity and the like at a threshold.

Each function takes one model's predictions as repeats of folds. New samples are one repeat of one fold.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.analysis.cohort import time_to_event, within_groups
from widebench.analysis.cohort.calibration import calibration_line
from widebench.analysis.cohort.pooling import (
    UNCOUNTED,
    Interval,
    Repeat,
    as_repeat,
    rows_of,
    scored,
    spread_of,
)
from widebench.analysis.constants import CONSTANTS
from widebench.errors import UserError, counted, require_known
from widebench.tasks import METRICS
from widebench.tasks.task import HeldOut, Pooled, joined

Repeats = Sequence[Sequence[HeldOut]]
MEASURE_COLUMNS = ["measure", "value", "low", "high"]
CALIBRATION_COLUMNS = ["predicted", "observed", "low", "high", "samples"]
NET_BENEFIT_COLUMNS = ["threshold", "net_benefit", "treat_all"]
_LABELS = {
    "calibration_slope": "calibration slope",
    "calibration_intercept": "calibration intercept",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "ppv": "positive predictive value",
    "npv": "negative predictive value",
    within_groups.MEASURE: "Pearson correlation within groups",
    "horizon_auroc": "AUROC at the horizon",
    "horizon_brier": "Brier score at the horizon",
    "observed_over_expected": "observed over expected events",
    "hazard_ratio": "hazard ratio of high to low risk",
    "log_rank_p": "log-rank p",
}
_TIME_UNITS = ("seconds", "minutes", "hours", "days", "weeks", "months", "years")
_OF_TIMES = ("horizon", "time_unit")
_ROWS_A_BIN, _FEWEST_BINS, _MOST_BINS = 15, 3, 10


@dataclass(frozen=True)
class OperatingPoint:
    """How samples are called positive, and in what population. By default, as the model itself calls them."""

    threshold: float | None = None  # the least probability of the positive class
    specificity: float | None = None  # wanted, in place of a threshold
    prevalence: float | None = None  # for the predictive values; by default the cohort's
    horizon: float | None = None  # for survival: the time by which an event makes a sample a case
    time_unit: str | None = None  # a word such as "months", which only names the times

    @property
    def shares(self) -> dict[str, float]:
        """Those of the threshold, the specificity and the prevalence that were given."""
        return {name: value for name, value in vars(self).items() if name not in _OF_TIMES and value is not None}

    def __post_init__(self) -> None:
        if self.horizon is not None and not 0 < self.horizon < np.inf:
            raise UserError(f"--horizon is {self.horizon}. Give a time above 0, in the unit of --time.")
        if self.time_unit is not None:
            require_known("unit of time", self.time_unit, _TIME_UNITS)
        for name, value in self.shares.items():
            if not 0 < value < 1:
                raise UserError(f"--{name} is {value}. Give a share between 0 and 1, such as 0.9 for 90%.")
        if self.threshold is not None and self.specificity is not None:
            raise UserError("--threshold and --specificity each set the threshold. Give one of them.")


def measure_label(measure: str) -> str:
    """Return a measure's name for people."""
    return METRICS[measure].label if measure in METRICS else _LABELS[measure]


def cross_validated_measures(repeats: Repeats, metrics: Sequence[str], point: OperatingPoint) -> pd.DataFrame:
    """Return the `metrics` and, where there is a positive class, its measures, from cross-validation."""
    calls = [_cross_validated_calls(folds, point) for folds in repeats]
    return _measures(repeats, metrics, calls, point.prevalence, point.horizon, CONSTANTS.interval_variance)


def measures_by_fold(folds: Sequence[HeldOut], point: OperatingPoint) -> list[pd.DataFrame]:
    """Return each fold's measures but the metrics, at the threshold and the horizon that it has among the others."""
    calls, horizon = (
        _cross_validated_calls(folds, point),
        horizon_of([folds], point.horizon) if folds[0].is_censored else None,
    )
    return [
        _measures([[fold]], (), [None if calls is None else calls[_fold_of_row(folds) == at]], None, horizon, 1)
        for at, fold in enumerate(folds)
    ]


def measures_by_class(repeats: Repeats) -> list[pd.DataFrame]:
    """Return each class's sensitivity, specificity and predictive values against the rest, by the model's labels."""
    labels, tables = [joined(folds).fits[0].predicted for folds in repeats], []
    for code in range(repeats[0][0].classes):
        calls = [predicted == code for predicted in labels]
        found = _at_threshold([_seeking(code, folds) for folds in repeats], calls, None, CONSTANTS.interval_variance)
        tables.append(pd.DataFrame([(name, *interval) for name, interval in found.items()], columns=MEASURE_COLUMNS))
    return tables


def confusion(repeats: Repeats, point: OperatingPoint) -> tuple[NDArray, NDArray]:
    """Return the counts of true class x called class over all repeats, and each one's share of its true class.

    Samples are called and weighted as for the measures, so the diagonal of the shares is each class's sensitivity.
    """
    classes, positive = repeats[0][0].classes, repeats[0][0].positive
    counts, weighted = np.zeros((classes, classes), int), np.zeros((classes, classes))
    for folds in repeats:
        rows = joined(folds)
        called = rows.fits[0].predicted.astype(int)
        if classes == 2 and positive is not None and (calls := _cross_validated_calls(folds, point)) is not None:
            called = np.where(calls, positive, 1 - positive)
        for code in range(classes):
            members = rows.truth == code
            counts[code] += np.bincount(called[members], minlength=classes)
            weighted[code] += np.bincount(called, members * _matching_weights(_seeking(code, folds)), classes)
    weighted = np.where(weighted.any(1, keepdims=True), weighted, counts)
    return counts, weighted / np.maximum(weighted.sum(1, keepdims=True), np.finfo(float).tiny)


def _seeking(code: int, folds: Sequence[HeldOut]) -> list[HeldOut]:
    return [replace(fold, positive=code) for fold in folds]


def validation_measures(
    samples: HeldOut,
    metrics: Sequence[str],
    threshold: float | None = None,
    prevalence: float | None = None,
    horizon: float | None = None,
) -> pd.DataFrame:
    """Return the same measures for a finished model on new samples.

    `threshold` is on the scale of the model's evidence, as `kept_threshold` gives it. Without one, the model's own
    labels count.
    """
    return _measures([[samples]], metrics, [calls_at(samples, threshold)], prevalence, horizon, 1)


def kept_threshold(repeats: Repeats, point: OperatingPoint) -> float | None:
    """Return the threshold for the refitted model, from all held-out rows, or None if its own labels are to count."""
    rows = joined([fold for folds in repeats for fold in folds])
    if point.specificity is not None and (evidence := _evidence(rows)) is not None:
        return _threshold_for(point.specificity, evidence, rows.truth == rows.positive, len(repeats))
    return None if _probabilities(rows) is None else point.threshold


def most_specificity(repeats: Repeats) -> float:
    """Return the highest specificity that a threshold can promise: that of one just above every control."""
    controls = _count_controls(repeats)
    return controls / (controls + 1)


def specificity_caveat(dataset: str, repeats: Repeats, point: OperatingPoint) -> str | None:
    """Return a warning if the controls are too few for the wanted specificity."""
    if point.specificity is None or point.specificity <= (most := most_specificity(repeats)):
        return None
    needed = int(np.ceil(point.specificity / (1 - point.specificity) - 1e-6))
    return (
        f"A specificity of {100 * point.specificity:g}% needs at least {counted(needed, 'control')}, and {dataset} "
        f"has {_count_controls(repeats):,}. The threshold is just above the highest of them, which gives new samples "
        f"a specificity of about {np.floor(1000 * most) / 10:g}%. Ask for no more than that."
    )


def _count_controls(repeats: Repeats) -> int:
    return sum(int(np.count_nonzero(fold.truth != fold.positive)) for fold in repeats[0])


def calls_at(rows: HeldOut, threshold: float | None) -> NDArray | None:
    """Return whether each row is called positive, or None if that cannot be said."""
    if rows.positive is None:
        return None
    if threshold is None:
        return rows.fits[0].predicted == rows.positive
    evidence = _evidence(rows)
    return None if evidence is None else evidence >= threshold


def horizon_of(repeats: Repeats, given: float | None) -> float:
    """Return the time at which a survival model is judged."""
    return time_to_event.usual_horizon(rows_of(repeats[0]).truth) if given is None else given


def calibration_curve(repeats: Repeats, cross_validated: bool = True, horizon: float | None = None) -> pd.DataFrame:
    """Return the share of cases against the mean predicted probability, in bins of about equal size.

    For survival, the cases are the events by the horizon, and their share is the Kaplan-Meier estimate.
    """
    wholes, inflation = [joined(folds) for folds in repeats], CONSTANTS.interval_variance if cross_validated else 1
    risks = [risk for rows in wholes if (risk := _probabilities(rows)) is not None]
    if wholes[0].is_censored:
        horizon = horizon_of(repeats, horizon)
        if time_to_event.is_within_follow_up(wholes[0].truth, horizon):
            risks = [time_to_event.risks_by(folds, horizon) for folds in repeats]
    if len(risks) < len(wholes):
        return pd.DataFrame(columns=CALIBRATION_COLUMNS)
    every_risk = np.concatenate(risks)
    bins = int(np.clip(len(risks[0]) // _ROWS_A_BIN, _FEWEST_BINS, _MOST_BINS))
    edges = np.quantile(every_risk, np.arange(1, bins) / bins)
    points = []
    for position in np.unique(edges.searchsorted(every_risk)):
        inside = [edges.searchsorted(risk) == position for risk in risks]
        if wholes[0].is_censored and horizon is not None:
            observed = time_to_event.observed_risk(wholes, inside, horizon, inflation)
        else:
            observed = _proportion(wholes, [rows.truth == rows.positive for rows in wholes], inside, inflation)
        predicted = every_risk[np.concatenate(inside)]
        if np.isfinite(observed.value):  # unless none of the bin was followed to the horizon
            points.append((predicted.mean(), *observed, len(predicted) / len(repeats)))
    return pd.DataFrame(points, columns=CALIBRATION_COLUMNS)


def net_benefit_curve(repeats: Repeats, prevalence: float | None = None) -> pd.DataFrame:
    """Return the net benefit (Vickers and Elkin 2006) of acting on the model, and of treating all, at each threshold.

    Treating none has a net benefit of 0. For another `prevalence`, the probabilities are first moved to it by Bayes'
    rule, since the threshold is a patient's real risk.
    """
    rows = joined([fold for folds in repeats for fold in folds])
    risk = _probabilities(rows)
    if risk is None or (cases := rows.truth == rows.positive).all() or not cases.any():
        return pd.DataFrame(columns=NET_BENEFIT_COLUMNS)
    thresholds, share = np.arange(1, 100) / 100, cases.mean()
    if prevalence is not None:
        as_case, as_control = risk * prevalence / share, (1 - risk) * (1 - prevalence) / (1 - share)
        risk, share = as_case / (as_case + as_control), prevalence
    weights = np.concatenate([_matching_weights(folds) for folds in repeats])
    if not weights.any():
        return pd.DataFrame(columns=NET_BENEFIT_COLUMNS)
    found, alarms = (_share_from(thresholds, risk[side], weights[side]) for side in (cases, ~cases))
    harm = (1 - share) * thresholds / (1 - thresholds)
    curves = thresholds, share * found - harm * alarms, share - harm
    return pd.DataFrame(dict(zip(NET_BENEFIT_COLUMNS, curves, strict=True)))


def _share_from(thresholds: NDArray, risks: NDArray, weights: NDArray) -> NDArray:
    """Return the weighted share of the risks that reach each threshold."""
    order = risks.argsort()
    below = np.append(0, weights[order].cumsum())
    return 1 - below[risks[order].searchsorted(thresholds)] / below[-1]


def _are_cohorts(folds: Sequence[HeldOut]) -> bool:
    return folds[0].is_cohort and len(folds) > 1


def _matching_weights(folds: Sequence[HeldOut]) -> NDArray:
    """Return weights for the rows that give each cohort as much of the cases as of the controls, or else ones.

    A cohort then tells nothing of the class. They are Mantel and Haenszel's, so a cohort of one class has none.
    """
    cases = [fold.truth == fold.positive for fold in folds]
    if not _are_cohorts(folds):
        return np.ones(sum(map(len, cases)))
    return np.concatenate([np.abs(in_cohort - in_cohort.mean()) for in_cohort in cases])


def _measures(
    repeats: Repeats,
    metrics: Sequence[str],
    calls: Sequence[NDArray | None],
    prevalence: float | None,
    horizon: float | None,
    inflation: float,
) -> pd.DataFrame:
    """Return a row for each measure that these predictions have."""
    found = {
        name: scored(repeats, METRICS[name]).inflated(inflation).interval(0, METRICS[name].bounds) for name in metrics
    }
    if "pearson" in metrics:
        found[within_groups.MEASURE] = within_groups.correlation(repeats, inflation)
    wholes = [joined(folds) for folds in repeats]
    if wholes[0].is_censored:
        found |= time_to_event.horizon_measures(repeats, horizon_of(repeats, horizon), inflation)
    lines = [
        as_repeat(calibration_line(risk, rows.truth == rows.positive, _cohort_of_row(folds)), rows)
        for rows, folds in zip(wholes, repeats, strict=True)
        if (risk := _probabilities(rows)) is not None
    ]
    if len(lines) == len(wholes):
        line = spread_of(lines).inflated(inflation)
        for position, name in enumerate(("calibration_slope", "calibration_intercept")):
            found[name] = line.interval(position, (-np.inf, np.inf))
    if len(made := [called for called in calls if called is not None]) == len(calls):
        found |= _at_threshold(repeats, made, prevalence, inflation)
    rows = [(name, *interval) for name, interval in found.items() if np.isfinite(interval.value)]
    return pd.DataFrame(rows, columns=MEASURE_COLUMNS)


def _fold_of_row(folds: Sequence[HeldOut]) -> NDArray:
    return np.repeat(np.arange(len(folds)), [len(fold.truth) for fold in folds])


def _cohort_of_row(folds: Sequence[HeldOut]) -> NDArray | None:
    return _fold_of_row(folds) if _are_cohorts(folds) else None


def _at_threshold(
    repeats: Repeats, calls: Sequence[NDArray], prevalence: float | None, inflation: float
) -> dict[str, Interval]:
    wholes, weights = [rows_of(folds) for folds in repeats], [_matching_weights(folds) for folds in repeats]
    cases = [rows.truth == rows.positive for rows in wholes]
    right = [called == case for called, case in zip(calls, cases, strict=True)]
    of_cases = [weight * case for weight, case in zip(weights, cases, strict=True)]
    of_controls = [weight * ~case for weight, case in zip(weights, cases, strict=True)]
    sensitivity = _proportion(wholes, right, of_cases, inflation)
    specificity = _proportion(wholes, right, of_controls, inflation)
    if prevalence is None and _are_cohorts(repeats[0]):
        prevalence = float(cases[0].mean())
    if prevalence is None:
        ppv = _proportion(wholes, right, calls, inflation)
        npv = _proportion(wholes, right, [~called for called in calls], inflation)
    else:
        ppv = _predictive_value(sensitivity, specificity, prevalence)
        npv = _predictive_value(specificity, sensitivity, 1 - prevalence)
    return {"sensitivity": sensitivity, "specificity": specificity, "ppv": ppv, "npv": npv}


def _proportion(
    wholes: Sequence[HeldOut], hits: Sequence[NDArray], among: Sequence[NDArray], inflation: float
) -> Interval:
    """Return the share of hits among some rows, which are marked or weighted for each repeat."""
    parts = [(rows, hit, weights) for rows, hit, weights in zip(wholes, hits, among, strict=True) if weights.any()]
    if not parts:
        return Interval(np.nan, np.nan, np.nan)
    share = np.average(np.concatenate(hits), weights=np.concatenate(among))
    spread = spread_of(
        Repeat(
            Pooled(np.array([share]), (hit - share)[None] * weights / weights.sum()),
            rows.groups,
            np.where(weights, 0, UNCOUNTED),
        )
        for rows, hit, weights in parts
    )
    if np.isnan(spread.covariance).any():  # from one group, it could be anything
        return Interval(float(share), 0, 1)
    return spread.inflated(inflation).interval(0, (0, 1))


def _predictive_value(right: Interval, other: Interval, share: float) -> Interval:
    """Return how often a call of one class is right, from each class's rate of right calls and this one's share.

    The interval is that of the likelihood ratio, built from those of the two rates as Donner and Zou do, so it does not
    collapse at 0 or 1.
    """
    wrong = Interval(1 - other.value, 1 - other.high, 1 - other.low)
    called = share * right.value + (1 - share) * wrong.value
    if not called > 0:
        return Interval(np.nan, np.nan, np.nan)
    low = _least_ratio(right, wrong) * share / (1 - share)
    against = _least_ratio(wrong, right) * (1 - share) / share
    return Interval(share * right.value / called, low / (1 + low), 1 / (1 + against))


def _least_ratio(above: Interval, below: Interval) -> float:
    product, numerator = above.value * below.value, above.low * (2 * above.value - above.low)
    if numerator <= 0:
        return 0
    return float(numerator / (product + np.sqrt(product**2 - numerator * below.high * (2 * below.value - below.high))))


def _cross_validated_calls(folds: Sequence[HeldOut], point: OperatingPoint) -> NDArray | None:
    """Return one repeat's calls. A wanted specificity looks at the outcome, so other folds give a fold's threshold."""
    rows = joined(folds)
    if point.threshold is not None and _probabilities(rows) is None:
        return None
    if point.specificity is None:
        return calls_at(rows, point.threshold)
    if (evidence := _evidence(rows)) is None:
        return None
    cases = rows.truth == rows.positive
    fold_of_row = _fold_of_row(folds)
    others = [fold_of_row != fold for fold in range(len(folds))]
    thresholds = np.array([_threshold_for(point.specificity, evidence[rest], cases[rest], 1) for rest in others])
    return evidence >= thresholds[fold_of_row]


def _threshold_for(specificity: float, evidence: NDArray, cases: NDArray, repeats: int) -> float:
    """Return the lowest threshold that a new control stays under that often, midway between two rows' evidence."""
    controls = np.sort(evidence[~cases])
    if not len(controls):  # the other cohorts hold only cases
        return np.inf
    # A new control is above the kth of m as often as (m + 1 - k) / (m + 1).
    place = int(np.ceil(specificity * (len(controls) + repeats) - 1e-9))
    last = controls[min(place, len(controls)) - 1]
    higher = evidence[evidence > last]
    midway = (last + higher.min()) / 2 if len(higher) else last
    return float(max(midway, np.nextafter(last, np.inf)))


def _evidence(rows: HeldOut) -> NDArray | None:
    evidence = rows.fits[0].evidence
    return None if evidence is None or rows.positive is None else evidence[:, rows.positive]


def _probabilities(rows: HeldOut) -> NDArray | None:
    return None if rows.fits[0].probabilities is None else _evidence(rows)
