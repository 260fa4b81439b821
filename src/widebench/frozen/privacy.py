"""Keeping single patients' values out of a model that is to be sent to another site.

A model that needs no training rows may still have been given a patient's number: a median that fills gaps, the mean of
a feature that one patient has, the time of each death, or a covariate's level that only one patient has.
"""

from collections.abc import Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, Context, Decimal

import numpy as np
from numpy.typing import NDArray

from widebench.data.covariates import Covariate, each_covariate
from widebench.data.findings import FEWEST_TO_SUMMARISE
from widebench.data.reading.tables.table import column_blocks
from widebench.models.forms import Affine, Chain, Curves, Fill, Form, NormalScores, Predictor, Scale

_MOST_STEPS = 250  # of a survival curve


def middles(X: NDArray) -> NDArray:
    """Return each column's median, or 0 if it has too few values for one.

    Where the median would be one sample's value, it is the mean of the values on either side.
    """
    ordered, counts, columns = np.sort(X, axis=0), np.count_nonzero(~np.isnan(X), axis=0), np.arange(X.shape[1])
    below, above = (ordered[place, columns].astype(float) for place in (counts // 2 - 1, (counts + 1) // 2 % len(X)))
    return np.where(counts >= FEWEST_TO_SUMMARISE, (below + above) / 2, 0)


def are_rare(X: NDArray, middle: NDArray) -> NDArray[np.bool_]:
    """Return the columns in which only a few samples have another value than the middle one."""
    return np.count_nonzero(np.abs(X - middle) > 0, axis=0) < FEWEST_TO_SUMMARISE


def rounded_up(value: float, digits: int) -> float:
    """Return the value with so many significant digits, and no smaller.

    >>> rounded_up(73.4, 2), rounded_up(0.123, 1)
    (74.0, 0.2)
    """
    return float(Context(digits, ROUND_CEILING).plus(Decimal(f"{value:.6g}")))


def without_single_values(predictor: Predictor, X: NDArray) -> Predictor:
    """Return a model of the training rows `X` that has no patient's value as a column's fill, centre or scale.

    Only its predictions for rows with gaps can differ.
    """
    steps: list[Form] = []
    for step in Chain((predictor.form,)).flattened():
        outputs = step(X)
        if isinstance(step, Fill):
            step = Fill(_shared_fill(step.values, X[:, : len(step.values)]))
        if isinstance(step, NormalScores) and not len(step.columns):
            continue
        if isinstance(step, Affine) and steps and isinstance(scale := steps[-1], Scale):
            weights = step.weights / scale.scales[:, None]
            steps[-1] = Affine(weights, step.intercept - scale.centres @ weights)
        else:
            steps.append(step)
        X = outputs
    return replace(predictor, form=Chain(tuple(steps)))


def _shared_fill(fill: NDArray, X: NDArray) -> NDArray:
    fill = fill.copy()
    for part in column_blocks(X):
        values, middle = X[:, part], middles(X[:, part])
        holders = np.count_nonzero(values == fill[part].astype(values.dtype), axis=0)
        is_telling = (holders == 1) | ((holders == 0) & are_rare(values, middle))  # a median, or a rare column's mean
        fill[part] = np.where(is_telling, middle, fill[part])
    return fill


def smoothed(curves: Curves, y: NDArray, horizons: Sequence[float]) -> Curves:
    """Return survival curves that show no patient's time or risk, and are unchanged at the horizons.

    They step at round times. The cumulative hazard is exact after each handful of events, and straight in between.
    """
    grid = np.union1d(_round_times(y["time"].max()), horizons)
    events_by = np.sort(y["time"][y["event"]]).searchsorted(grid, "right")
    is_exact, before = np.isin(grid, [0, *horizons, grid[-1]]), 0
    for place, events in enumerate(events_by):
        if min(events - before, events_by[-1] - events) >= FEWEST_TO_SUMMARISE or is_exact[place]:
            is_exact[place], before = True, events
    hazard = np.append(0, np.exp(curves.log_hazard))[curves.times.searchsorted(grid, "right")]
    with np.errstate(divide="ignore"):  # before the first event
        log_hazard = np.log(np.interp(grid, grid[is_exact], hazard[is_exact]))
    runs = np.array_split(curves.risk_quantiles, np.clip(len(y) // FEWEST_TO_SUMMARISE, 1, 20))
    return replace(curves, times=grid, log_hazard=log_hazard, risk_quantiles=np.array([run.mean() for run in runs]))


def _round_times(longest: float) -> NDArray:
    """Return times from 0 to the longest or just beyond, in steps of 1, 2 or 5 times a power of ten."""
    least = longest / _MOST_STEPS
    step = next(step for step in 10 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10]) if step >= least)
    return (step * np.arange(np.ceil(longest / step) + 1)).round(12)


def without_rare_levels(covariates: Sequence[Covariate], matrix: NDArray | None) -> tuple[Covariate, ...]:
    """Return the covariates with a number for the name of each level that only a few patients have."""
    renamed = []
    for covariate, columns in each_covariate(covariates, matrix):
        if covariate.levels is not None:
            is_rare = (columns == 1).sum(0) < FEWEST_TO_SUMMARISE
            levels = np.where(is_rare, [f"(rare level {number})" for number in is_rare.cumsum()], covariate.levels)
            covariate = Covariate(name=covariate.name, levels=tuple(levels.tolist()))
        renamed.append(covariate)
    return tuple(renamed)
