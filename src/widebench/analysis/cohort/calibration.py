"""The calibration slope and intercept: logistic regressions of the outcome on the predicted log odds (Cox 1958)."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from widebench.tasks.task import Pooled

_LEAST_PROBABILITY = 1e-8  # forests predict exactly 0 and 1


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
    from scipy.optimize import minimize

    def loss_and_slope(weights: NDArray) -> tuple[float, NDArray]:
        odds = offset + X @ weights
        return np.logaddexp(0, np.where(cases, -odds, odds)).sum(), (expit(odds) - cases) @ X

    def information(weights: NDArray) -> NDArray:
        fitted = expit(offset + X @ weights)
        return X.T * (fitted * (1 - fitted)) @ X

    start = np.zeros(X.shape[1])
    weights = minimize(loss_and_slope, start, jac=True, hess=information, method="trust-exact", tol=1e-9).x
    fitted = expit(offset + X @ weights)
    curvature = fitted * (1 - fitted)
    directions = np.linalg.pinv(information(weights)) @ X.T
    # A confident model that happened to be right has residuals near 0, so the variance is at least that of the fit.
    residuals = cases - fitted
    expected = directions**2 @ curvature
    seen = np.maximum(directions**2 @ residuals**2, np.finfo(float).eps)
    return weights, directions * residuals * np.sqrt(np.maximum(1, expected / seen))[:, None]
