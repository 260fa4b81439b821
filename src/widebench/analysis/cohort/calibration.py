"""The calibration slope and intercept: logistic regressions of the outcome on the predicted log odds (Cox 1958)."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from widebench.tasks.task import Pooled

_LEAST_PROBABILITY = 1e-8  # forests predict exactly 0 and 1
_MOST_STEPS, _LONGEST_STEP, _CLOSE = 200, 10, 1e-7  # in log odds. The step after a close one would be about its square.


def calibration_line(probabilities: NDArray, cases: NDArray, cohorts: NDArray | None = None) -> Pooled:
    """Return the slope, ideally 1, and the intercept with the slope held at 1, ideally 0.

    The slope is NaN where the predictions separate the classes or do not vary, as it then has no finite best value.
    With each row's code in `cohorts` it is the slope within them, as each gets an intercept of its own.
    """
    values, shares = np.full(2, np.nan), np.zeros((2, len(cases)))
    if cases.all() or not cases.any():
        return Pooled(values, shares)
    odds = logit(np.clip(probabilities, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))
    codes = np.zeros(len(cases)) if cohorts is None else cohorts
    mixed = [rows for rows in codes == np.unique(codes)[:, None] if cases[rows].any() and not cases[rows].all()]
    sides = [(odds[rows & cases], odds[rows & ~cases]) for rows in mixed]
    if any(one.min() < other.max() for one, other in sides) and any(other.min() < one.max() for one, other in sides):
        used = np.any(mixed, axis=0)
        centred = odds - sum(rows * odds[rows].mean() for rows in mixed)
        scale = centred[used].std()
        weights, pulls = _logistic(np.column_stack([centred / scale, *mixed])[used], cases[used], np.zeros(used.sum()))
        values[0], shares[0, used] = weights[0] / scale, pulls[0] / scale
    values[1:], shares[1:] = _logistic(np.ones((len(odds), 1)), cases, odds)
    return Pooled(values, shares)


def _logistic(X: NDArray, cases: NDArray, offset: NDArray) -> tuple[NDArray, NDArray]:
    """Return the weights of a logistic regression, and how far each row moves them."""
    weights = _best_weights(X, cases, offset)
    fitted = expit(offset + X @ weights)
    curvature = fitted * (1 - fitted)
    directions = np.linalg.pinv(X.T * curvature @ X) @ X.T
    # A confident model that happened to be right has residuals near 0, so the variance is at least that of the fit.
    residuals = cases - fitted
    expected = directions**2 @ curvature
    seen = np.maximum(directions**2 @ residuals**2, np.finfo(float).eps)
    return weights, directions * residuals * np.sqrt(np.maximum(1, expected / seen))[:, None]


def _best_weights(X: NDArray, cases: NDArray, offset: NDArray) -> NDArray:
    """Return the weights with the highest likelihood, by Newton's steps, each shortened until it loses nothing."""
    signs, weights = np.where(cases, -1, 1), np.zeros(X.shape[1])

    def loss(weights: NDArray) -> float:
        return np.logaddexp(0, signs * (offset + X @ weights)).sum()

    for _ in range(_MOST_STEPS):
        against = signs * (offset + X @ weights)
        misses = expit(against)
        step = np.linalg.lstsq(X.T * (misses * expit(-against)) @ X, -(signs * misses) @ X)[0]
        length, allowed = np.abs(X @ step).max(), loss(weights) * (1 + 1e-12)
        if length < _CLOSE:
            return weights + step
        step *= min(1, max(_LONGEST_STEP, np.abs(against).max()) / length)
        while loss(weights + step) > allowed:
            step /= 2
        weights += step
    return weights
