"""Turning a model's scores for each class into probabilities."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from widebench.models.forms import Affine, Chain, Form, Softmax
from widebench.models.forms.scores import log_softmax

_LEAST_SLOPE, _MOST_SLOPE = 0.05, 50  # for scores of unit spread. Above 0, so the rows keep their order.
_PRIOR = 1e-2  # on the intercepts, so that a class with no held-out row keeps a finite one
_PRIOR_OF_NONE = 1e12  # which holds them at 0
_MOST_STEPS, _CLOSE = 50, 1e-4


class Calibration(NamedTuple):
    """Probabilities are the softmax of slope * scores + intercepts."""

    slope: float
    intercepts: NDArray
    loss: float = 0  # of the held-out rows

    def form(self) -> Form:
        """Return the form from scores to probabilities."""
        return Chain((Affine(self.slope * np.eye(len(self.intercepts)), self.intercepts), Softmax()))


def calibration(scores: NDArray, truth: NDArray, with_intercepts: bool = True) -> Calibration:
    """Return the slope and the intercepts with which the softmax of held-out scores best predicts the indicators.

    As in Platt scaling, labels are softened, or scores that separate the classes would become certainties. Without
    intercepts, the likeliest class is the one with the highest score.
    """
    count, classes = truth.shape
    truth = (truth * count + 1) / (count + classes)
    if with_intercepts:
        centre, shares, prior = scores.mean(0), np.log(truth.mean(0)), _PRIOR
    else:
        centre, shares, prior = np.zeros(classes), np.zeros(classes), _PRIOR_OF_NONE
        scores = scores - scores.mean(1, keepdims=True)
    spread = np.sqrt(np.mean((scores - centre) ** 2)) + 1e-9
    scores = (scores - centre) / spread

    def at(terms: NDArray) -> tuple[float, NDArray]:
        logs = log_softmax(terms[0] * scores + shares + terms[1:], axis=1)
        return prior * terms[1:] @ terms[1:] / 2 - (logs * truth).sum(), np.exp(logs)

    terms = np.append(_LEAST_SLOPE, np.zeros(classes))
    loss, probabilities = at(terms)
    for _ in range(_MOST_STEPS):
        step, before = _newton_step(scores, truth, probabilities, terms[1:], prior), loss
        allowed = np.clip(terms[0] + step[0], _LEAST_SLOPE, _MOST_SLOPE) - terms[0]
        if allowed != step[0]:
            step *= allowed / step[0]
        loss, probabilities = at(terms + step)
        while loss > before + _CLOSE / 2:
            step /= 2
            loss, probabilities = at(terms + step)
        terms += step
        if before - loss < _CLOSE:
            break
    slope = terms[0] / spread
    return Calibration(float(slope), shares + terms[1:] - slope * centre, float(loss))


def _newton_step(scores: NDArray, truth: NDArray, probabilities: NDArray, intercepts: NDArray, prior: float) -> NDArray:
    centred = scores - (probabilities * scores).sum(1, keepdims=True)
    weighted, errors = probabilities * centred, truth - probabilities
    curvature = np.empty((1 + len(intercepts),) * 2)
    curvature[0, 0] = (weighted * centred).sum() + 1e-9
    curvature[0, 1:] = curvature[1:, 0] = weighted.sum(0)
    curvature[1:, 1:] = np.diag(probabilities.sum(0) + prior) - probabilities.T @ probabilities
    return np.linalg.solve(curvature, np.append((errors * scores).sum(), errors.sum(0) - prior * intercepts))
