"""What a clinician asks of one survival model: how it does at a horizon, and how its risk groups fare."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc, ndtri

from widebench.analysis.cohort.pooling import LEVEL, Interval, Repeat, Spread, as_repeat, rows_of, scored, spread_of
from widebench.analysis.solving import root
from widebench.tasks.concordance import horizon_auroc
from widebench.tasks.follow_up import brier_losses
from widebench.tasks.hazards import PartialLikelihood, life_table, outcomes, stepped
from widebench.tasks.task import HeldOut, Pooled, mean_of_rows

RISK_GROUP_COLUMNS = ["group", "time", "survival", "low", "high", "at_risk", "events", "censored", "tick"]
_LEAST_PROBABILITY = 1e-7  # what float32 can tell from 1
_STEEPEST = 50  # log hazard ratio for one standard deviation, beyond which the order counts as perfect
_FLAT = 1e-8  # a slope of the likelihood that is only rounding
_MOST_TICKS = 10
_MOST_TIMES = 1_000  # of a curve, as each takes a pass over the rows
_TIMES_AT_ONCE = 100  # as their covariance is square


def usual_horizon(truth: NDArray) -> float:
    """Return the median time of the events, to two digits."""
    times = truth["time"][truth["event"]]
    return float(f"{np.median(times):.2g}") if len(times) else np.nan


def is_within_follow_up(truth: NDArray, horizon: float) -> bool:
    """Return whether some rows have had the event by the horizon, and some outlast it."""
    outlasts = truth["time"] > horizon
    return bool(outlasts.any() and truth["event"][~outlasts].any())


def risks_by(folds: Sequence[HeldOut], horizon: float) -> NDArray:
    """Return each row's predicted probability of an event by the horizon."""
    return 1 - np.concatenate([fold.fits[0].survival_at(horizon) for fold in folds])


def horizon_measures(repeats: Sequence[Sequence[HeldOut]], horizon: float, inflation: float) -> dict[str, Interval]:
    """Return the AUROC, the Brier score and the calibration at the horizon, or nothing if follow-up falls short."""
    if not is_within_follow_up(rows_of(repeats[0]).truth, horizon):
        return {}

    def measures(folds: Sequence[HeldOut]) -> Repeat:
        rows, risks = rows_of(folds), risks_by(folds, horizon)
        brier = mean_of_rows(np.hstack([brier_losses(fold, np.array([horizon]), np.ones(1)) for fold in folds]))
        parts = brier, _observed_over_expected(rows.truth, risks, horizon), _slope(rows.truth, risks, horizon)
        return as_repeat(Pooled(*map(np.concatenate, zip(*parts, strict=True))), rows)

    spread = spread_of(map(measures, repeats)).inflated(inflation)
    return {
        "horizon_auroc": scored(repeats, horizon_auroc(horizon)).inflated(inflation).interval(0, (0, 1)),
        "horizon_brier": spread.interval(0, (0, 1)),
        "observed_over_expected": spread.interval(1, (0, np.inf)),
        "calibration_slope": spread.interval(2, (-np.inf, np.inf)),
    }


def observed_risk(wholes: Sequence[HeldOut], among: Sequence[NDArray], horizon: float, inflation: float) -> Interval:
    """Return the Kaplan-Meier risk of an event by the horizon among some rows, given for each repeat."""
    spread = _survival_among(wholes, among, np.array([horizon])).inflated(inflation)
    survival, low, high = spread.interval(0, (0, 1))
    return Interval(1 - survival, 1 - high, 1 - low)


def above_the_median(folds: Sequence[HeldOut]) -> NDArray[np.bool_]:
    """Return which held-out rows have a higher risk than the median of their training rows."""
    return np.concatenate([np.asarray(fold.fits[0].percentiles) for fold in folds]) > 0.5


def risk_groups(rows: HeldOut, is_high: NDArray[np.bool_], inflation: float, horizon: float = 0) -> pd.DataFrame:
    """Return the Kaplan-Meier curves of low and high risk, at each event or censoring and at round times.

    Of very many times only some are taken, and the horizon. `events` are counted up to each time, and `censored` since
    the one before. A curve is NaN past the end of its follow-up.
    """
    ticks, curves, times = _round_times(rows.truth["time"].max()), [], np.unique(rows.truth["time"])
    if len(times) > _MOST_TIMES:
        ends = [rows.truth["time"][members].max(initial=0) for members in (is_high, ~is_high)]
        times = np.append(times[:: -(-len(times) // _MOST_TIMES)], [*ends, horizon if horizon < times[-1] else 0])
    times = np.union1d(ticks, times)
    for name, members in {"low": ~is_high, "high": is_high}.items():
        if not members.any():
            continue
        truth, points = rows.truth[members], []
        for some in np.array_split(times, 1 + len(times) // _TIMES_AT_ONCE):
            spread = _survival_among([rows], [members], some).inflated(inflation)
            points += [spread.interval(step, (0, 1)) for step in range(len(some))]
        curves.append(
            pd.DataFrame(points, columns=["survival", "low", "high"]).assign(
                group=name,
                time=times,
                at_risk=len(truth) - np.sort(truth["time"]).searchsorted(times),
                events=np.sort(truth["time"][truth["event"]]).searchsorted(times, "right"),
                censored=np.bincount(times.searchsorted(truth["time"][~truth["event"]]), minlength=len(times)),
                tick=np.isin(times, ticks),
            )
        )
    return pd.concat(curves, ignore_index=True)[RISK_GROUP_COLUMNS]


def groups_at(curves: pd.DataFrame, horizon: float) -> pd.DataFrame:
    """Return each risk group's point at the horizon, or at the last time before it that both were followed to."""
    known = curves.dropna(subset="survival")
    time = min(horizon, known.groupby("group")["time"].max().min())
    return known[known["time"] <= time].groupby("group", sort=False).tail(1).assign(time=time)


def contrast_of_groups(rows: HeldOut, is_high: NDArray[np.bool_]) -> dict[str, Interval]:
    """Return the hazard ratio of high to low risk and the log-rank p, as R's `coxph` and `survdiff` give them.

    Where rows share a patient or group, they are those of `coxph` with `cluster`: robust, and its robust score test.
    """
    truth, column = rows.truth, is_high[:, None].astype(float)
    if is_high.all() or not is_high.any() or not truth["event"].any():
        return {}
    likelihood, weight = PartialLikelihood(truth), cox_weight(truth, column[:, 0])
    if len(np.unique(rows.groups)) < len(truth):
        variance = (np.bincount(rows.groups, weight.shares[0]) ** 2).sum()
        parts = np.bincount(rows.groups, likelihood.at(np.zeros(len(truth))).score_residuals(column)[:, 0])
        excess, spread = parts.sum(), (parts**2).sum()
    else:
        variance = 1 / likelihood.at(weight.scores[0] * column[:, 0]).information_of_each(column)[0]
        table, high_times = life_table(truth), np.sort(truth["time"][is_high])
        share = (len(high_times) - high_times.searchsorted(table.times)) / table.at_risk
        excess = truth["event"][is_high].sum() - table.events @ share
        spread = table.events @ (
            share * (1 - share) * (table.at_risk - table.events) / np.maximum(1, table.at_risk - 1)
        )
    reach = ndtri((1 + LEVEL) / 2) * np.sqrt(variance)
    return {
        "hazard_ratio": Interval(*np.exp(weight.scores[0] + np.array([0, -reach, reach]))),
        "log_rank_p": Interval(chdtrc(1, excess**2 / spread) if spread > 0 else np.nan, np.nan, np.nan),
    }


def _round_times(longest: float) -> NDArray:
    """Return a few round times from 0 up to the longest."""
    longest = longest or 1
    power = 10 ** np.floor(np.log10(longest / _MOST_TICKS))
    step = next(factor * power for factor in (1, 2, 5, 10) if longest / (factor * power) <= _MOST_TICKS)
    return np.array([float(f"{step * count:.6g}") for count in range(int(longest / step + 1e-9) + 1)])


def _survival_among(wholes: Sequence[HeldOut], among: Sequence[NDArray], times: NDArray) -> Spread:
    return spread_of(
        Repeat(_kaplan_meier(rows.truth[members], times), rows.groups[members], np.zeros(members.sum(), int))
        for rows, members in zip(wholes, among, strict=True)
        if members.any()
    )


def _kaplan_meier(truth: NDArray, at: NDArray) -> Pooled:
    """Return the survival at some times, NaN past the end of follow-up. The rows' shares give Greenwood's variance."""
    table = life_table(truth)
    survival = stepped(table.times, np.cumprod(1 - table.events / table.at_risk), at, start=1)
    left = np.maximum(1, table.at_risk - table.events)
    greenwood = np.cumsum(table.events / table.at_risk / left)
    outlasted = np.minimum(*(stepped(table.times, greenwood, times, start=0) for times in (at[:, None], truth["time"])))
    ended = (truth["event"] & (truth["time"] <= at[:, None])) / left[table.times.searchsorted(truth["time"])]
    known = (at <= table.times[-1]) | (survival == 0)
    return Pooled(np.where(known, survival, np.nan), survival[:, None] * (outlasted - ended))


def _observed_over_expected(truth: NDArray, risks: NDArray, horizon: float) -> Pooled:
    survival, expected = _kaplan_meier(truth, np.array([horizon])), mean_of_rows(risks[None])
    mean = expected.scores[0] or np.nan
    ratio = (1 - survival.scores) / mean
    return Pooled(ratio, (-survival.shares - ratio * expected.shares) / mean)


def _slope(truth: NDArray, risks: NDArray, horizon: float) -> Pooled:
    """Return the weight, ideally 1, of the predicted log cumulative hazard, for the events by the horizon."""
    logs = np.log(-np.log1p(-np.clip(risks, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)))
    return cox_weight(outcomes(truth["event"] & (truth["time"] <= horizon), truth["time"]), logs)


def cox_weight(truth: NDArray, values: NDArray) -> Pooled:
    """Return the weight of one column in a Cox model. It is NaN if that is constant or orders events perfectly."""
    none = Pooled(np.array([np.nan]), np.zeros((1, len(truth))))
    if np.ptp(values) == 0:
        return none
    column, likelihood = (values - values.mean()) / values.std(), PartialLikelihood(truth)

    def slope_of_likelihood(weight: float) -> float:
        return likelihood.at(weight * column).residuals @ column

    if not slope_of_likelihood(-_STEEPEST) > _FLAT > -_FLAT > slope_of_likelihood(_STEEPEST):
        return none
    weight = root(slope_of_likelihood, -_STEEPEST, _STEEPEST)
    fit = likelihood.at(weight * column)
    shares = fit.score_residuals(column[:, None]).T / fit.information_of_each(column[:, None])
    return Pooled(np.array([weight]) / values.std(), shares / values.std())
