"""What boosting minimises for each task. Scores have a row for each sample and a column for each output."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from widebench.models.forms.scores import softmax
from widebench.tasks.hazards import PartialLikelihood


class Loss(ABC):
    """The loss of some rows' outcomes."""

    def __init__(self, y: NDArray) -> None:
        self.y = y

    @abstractmethod
    def start(self) -> NDArray:
        """Return the best scores that are the same for all rows."""

    @abstractmethod
    def total(self, scores: NDArray) -> float:
        """Return the sum of the rows' losses."""

    @abstractmethod
    def derivatives(self, scores: NDArray) -> tuple[NDArray, NDArray]:
        """Return the loss's slope, negated, and its curvature in each score."""


class SquaredError(Loss):
    def start(self) -> NDArray:
        return self.y.mean(keepdims=True)

    def total(self, scores: NDArray) -> float:
        return float(((self.y - scores[:, 0]) ** 2).sum() / 2)

    def derivatives(self, scores: NDArray) -> tuple[NDArray, NDArray]:
        return self.y[:, None] - scores, np.ones_like(scores)


class LogLoss(Loss):
    def start(self) -> NDArray:
        return np.log(np.bincount(self.y) / len(self.y))

    def total(self, scores: NDArray) -> float:
        of_truth = softmax(scores, 1)[np.arange(len(scores)), self.y]
        return float(-np.log(of_truth + np.finfo(float).tiny).sum())

    def derivatives(self, scores: NDArray) -> tuple[NDArray, NDArray]:
        shares, classes = softmax(scores, 1), scores.shape[1]
        residuals = (self.y[:, None] == np.arange(classes)) - shares
        # All the scores move at once, which would overshoot without Friedman's (2001) factor.
        return residuals, shares * (1 - shares) * (classes / (classes - 1))


class CoxLoss(Loss):
    def __init__(self, y: NDArray) -> None:
        self._likelihood = PartialLikelihood(y)

    def start(self) -> NDArray:
        return np.zeros(1)

    def total(self, scores: NDArray) -> float:
        return self._likelihood.at(scores[:, 0]).loss

    def derivatives(self, scores: NDArray) -> tuple[NDArray, NDArray]:
        fit = self._likelihood.at(scores[:, 0])
        return fit.residuals[:, None], fit.expected[:, None]  # which is a little above the curvature
