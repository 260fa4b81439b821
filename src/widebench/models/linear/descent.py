"""The loops that solve an elastic net on a few columns. Importing this compiles them, or loads them from the cache.

Each of Newton's steps is found by coordinate descent (Friedman, Hastie and Tibshirani, 2010). A weight moves together
with its intercept, and many classes share one exact quadratic, as both save many passes.
"""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from widebench.models.estimators.compiling import TABLE, compiled, part

_MOST_STEPS, _MOST_PASSES, _MOST_HALVINGS = 50, 500, 30
_DAMPING = 1e-6  # on a coordinate's curvature, which is 0 for a column that a fold finds constant
_VECTOR, _MATRIX, _PLACES = types.float64[::1], types.float64[:, ::1], types.int64[::1]


@part
def _cost(columns: NDArray, terms: Any, outcome: Any, weights: NDArray, fit: Any) -> float:
    """Return the penalised loss, and fill in the scores, the residuals and each row's curvature or class share."""
    slots, outputs, lassos, ridges = terms
    Y, trained, is_logistic = outcome
    scores, residuals, shares = fit
    count, rows = Y.shape
    cost = 0.0
    for output in range(count):
        for row in range(rows):
            scores[output, row] = 0
    for term in range(len(weights)):
        weight, slot, output = weights[term], slots[term], outputs[term]
        if weight:
            cost += lassos[term] * abs(weight) + ridges[term] * weight**2 / 2
            for row in range(rows):
                scores[output, row] += weight * columns[slot, row]
    for row in range(rows):
        if not trained[row]:
            continue
        if not is_logistic:
            residuals[0, row], shares[0, row] = Y[0, row] - scores[0, row], 1
            cost += residuals[0, row] ** 2 / 2
            continue
        highest = 0.0 if count == 1 else scores[0, row]  # the first of two classes has a score of 0
        for output in range(count):
            highest = max(highest, scores[output, row])
        total = np.exp(-highest) if count == 1 else 0.0
        for output in range(count):
            shares[output, row] = np.exp(scores[output, row] - highest)
            total += shares[output, row]
        cost += np.log(total) + highest
        for output in range(count):
            shares[output, row] /= total
            residuals[output, row] = Y[output, row] - shares[output, row]
            cost -= Y[output, row] * scores[output, row]
        if count == 1:
            shares[0, row] *= 1 - shares[0, row]
    return cost


@part
def _moments(columns: NDArray, slot: int, shares: NDArray, output: int, centred: bool) -> tuple[float, float]:
    """Return a column's mean, with rows weighted by their curvature, and the loss's curvature along it."""
    total, first, second = _DAMPING, 0.0, 0.0
    for row in range(columns.shape[1]):
        share = shares[output, row]
        curvature = share * (1 - share) if len(shares) > 1 else share
        total += curvature
        first += curvature * columns[slot, row]
        second += curvature * columns[slot, row] * columns[slot, row]
    mean = first / total if centred else 0.0
    return mean, second - mean * first + _DAMPING


@part
def _sweep(columns: NDArray, terms: Any, weights: NDArray, fit: Any, work: Any, admits: bool) -> float:
    """Move each weight to the quadratic's lowest point along it. Return the worst breach of optimality that was met."""
    slots, outputs, lassos, ridges = terms
    _, residuals, shares = fit
    means, curvatures, common = work  # `common` is each row's mean change of score, which couples the classes
    count, rows = residuals.shape
    worst = 0.0
    for term in range(len(weights)):
        weight, slot, output, mean = weights[term], slots[term], outputs[term], means[term]
        if not (weight or admits):
            continue
        pull = 0.0
        if count == 1:
            for row in range(rows):
                pull += (columns[slot, row] - mean) * residuals[0, row]
        else:
            for row in range(rows):
                pull += (columns[slot, row] - mean) * (residuals[output, row] + shares[output, row] * common[row])
        pull += curvatures[term] * weight
        curvature = curvatures[term] + ridges[term]
        weights[term] = np.copysign(max(abs(pull) - lassos[term], 0.0), pull) / curvature
        change = weights[term] - weight
        if not change:
            continue
        worst = max(worst, abs(change) * curvature)
        weights[output] -= change * mean
        for row in range(rows):
            residuals[output, row] -= change * (columns[slot, row] - mean) * shares[output, row]
        if count > 1:
            for row in range(rows):
                common[row] += change * (columns[slot, row] - mean) * shares[output, row]
    return worst


@compiled(
    TABLE,
    types.Tuple((_PLACES, _PLACES, _VECTOR, _VECTOR)),
    types.Tuple((_MATRIX, types.boolean[::1], types.boolean)),
    _VECTOR,
    types.UniTuple(_MATRIX, 3),
    types.float64,
    fastmath={"reassoc", "contract"},
)
def descend(columns: NDArray, terms: Any, outcome: Any, weights: NDArray, fit: Any, enough: float) -> int:
    """Improve the weights until no slope is further than `enough` from optimal, and leave their `fit` filled in.

    A term has a weight, a slot among the columns, an output and two penalties. The first terms are the outputs'
    intercepts, whose slot is 0 and holds ones. Only the rows that the outcome marks as trained on have a loss.
    """
    slots, outputs, _, _ = terms
    before, means, curvatures = np.empty(len(weights)), np.empty(len(weights)), np.empty(len(weights))
    common = np.empty(columns.shape[1])
    cost, worst, passes = np.inf, np.inf, 0
    for step in range(_MOST_STEPS + 1):
        for _ in range(_MOST_HALVINGS):
            reached = _cost(columns, terms, outcome, weights, fit)
            if reached <= cost + 1e-9:
                break
            for term in range(len(weights)):
                weights[term] = (weights[term] + before[term]) / 2
        cost = reached
        if worst <= enough or step == _MOST_STEPS:
            break
        for term in range(len(weights)):
            before[term] = weights[term]
            means[term], curvatures[term] = _moments(columns, slots[term], fit[2], outputs[term], slots[term] > 0)
        for row in range(columns.shape[1]):
            common[row] = 0
        for turn in range(_MOST_PASSES):
            breach = _sweep(columns, terms, weights, fit, (means, curvatures, common), turn % 8 == 0)
            passes += 1
            if turn == 0:
                worst = breach
            if breach <= max(enough, worst / 20):
                break
    return passes
