"""What a clinician asks of one survival model: how it does at a horizon, and how its risk groups fare."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.analysis.cohort.pooling import Interval, Repeat, Spread, as_repeat, rows_of, scored, spread_of
from widebench.tasks.concordance import horizon_auroc
from widebench.tasks.follow_up import brier_losses
from widebench.tasks.hazards import PartialLikelihood, life_table, outcomes, stepped
from widebench.tasks.task import HeldOut, Pooled, mean_of_rows

RISK_GROUP_COLUMNS = ["group", "time", "survival", "low", "high", "at_risk", "events", "tick"]
_LEAST_PROBABILITY = 1e-7  # what float32 can tell from 1
_STEEPEST = 50  # log hazard ratio for one standard deviation, beyond which the order counts as perfect
_FLAT = 1e-8  # a slope of the likelihood that is only rounding
_MOST_TICKS, _STEPS_A_TICK = 10, 10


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


def risk_groups(folds: Sequence[HeldOut], inflation: float) -> pd.DataFrame:
    """Return the Kaplan-Meier curves of the rows above, and not above, the median risk of their training rows.

    The curves are given at round times, so that they show no sample's own.
    """
    rows = rows_of(folds)
    is_high = np.concatenate([np.asarray(fold.fits[0].percentiles) for fold in folds]) > 0.5
    times = _round_times(rows.truth["time"].max())
    curves = []
    for name, members in {"low": ~is_high, "high": is_high}.items():
        if not members.any():
            continue
        spread = _survival_among([rows], [members], times).inflated(inflation)
        curve = pd.DataFrame([spread.interval(step, (0, 1)) for step in range(len(times))])
        truth = rows.truth[members]
        curves.append(
            curve.rename(columns={"value": "survival"}).assign(
                group=name,
                time=times,
                at_risk=len(truth) - np.sort(truth["time"]).searchsorted(times),
                events=np.sort(truth["time"][truth["event"]]).searchsorted(times, "right"),
                tick=np.arange(len(times)) % _STEPS_A_TICK == 0,
            )
        )
    return pd.concat(curves, ignore_index=True)[RISK_GROUP_COLUMNS]


def _round_times(longest: float) -> NDArray:
    """Return even times from 0 to the longest, of which every tenth is a round number."""
    longest = longest or 1
    power = 10 ** np.floor(np.log10(longest / _MOST_TICKS))
    step = next(factor * power for factor in (1, 2, 5, 10) if longest / (factor * power) <= _MOST_TICKS) / _STEPS_A_TICK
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
    outlasted = stepped(table.times, greenwood, np.minimum(at[:, None], truth["time"]), start=0)
    ended = (truth["event"] & (truth["time"] <= at[:, None])) / left[table.times.searchsorted(truth["time"])]
    known = (at <= table.times[-1]) | (survival == 0)
    return Pooled(np.where(known, survival, np.nan), survival[:, None] * (outlasted - ended))


def _observed_over_expected(truth: NDArray, risks: NDArray, horizon: float) -> Pooled:
    survival, expected = _kaplan_meier(truth, np.array([horizon])), mean_of_rows(risks[None])
    mean = expected.scores[0] or np.nan
    ratio = (1 - survival.scores) / mean
    return Pooled(ratio, (-survival.shares - ratio * expected.shares) / mean)


def _slope(truth: NDArray, risks: NDArray, horizon: float) -> Pooled:
    """Return the weight, ideally 1, of the predicted log cumulative hazard in a Cox model of the events by the horizon.

    It is NaN where the predictions do not vary, or order the events perfectly.
    """
    from scipy.optimize import brentq

    none = Pooled(np.array([np.nan]), np.zeros((1, len(truth))))
    logs = np.log(-np.log1p(-np.clip(risks, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)))
    if np.ptp(logs) == 0:
        return none
    column = (logs - logs.mean()) / logs.std()
    likelihood = PartialLikelihood(outcomes(truth["event"] & (truth["time"] <= horizon), truth["time"]))

    def slope_of_likelihood(weight: float) -> float:
        return likelihood.at(weight * column).residuals @ column

    if not slope_of_likelihood(-_STEEPEST) > _FLAT > -_FLAT > slope_of_likelihood(_STEEPEST):
        return none
    weight = brentq(slope_of_likelihood, -_STEEPEST, _STEEPEST)
    fit = likelihood.at(weight * column)
    shares = fit.score_residuals(column[:, None]).T / fit.information_of_each(column[:, None])
    return Pooled(np.array([weight]) / logs.std(), shares / logs.std())
