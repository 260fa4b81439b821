"""The forms that make scores of columns, and predictions of scores."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from widebench.models.forms.form import Form
from widebench.models.forms.formula import Formula
from widebench.tasks.hazards import log_event_ratio


@dataclass(frozen=True, eq=False)
class Affine(Form):
    """A weighted sum of the columns for each output, and an intercept."""

    kind = "affine"
    weights: NDArray  # columns x outputs
    intercept: NDArray

    def __call__(self, X: NDArray) -> NDArray:
        return X @ self.weights + self.intercept

    def in_formula(self, formula: Formula) -> Formula | None:
        if not formula.has_plain_terms:
            return None
        weights, intercept = self.weights[:, formula.columns], self.intercept[formula.columns]
        return Formula.of(weights @ formula.weights, intercept @ formula.weights + formula.intercept)


@dataclass(frozen=True, eq=False)
class Constant(Form):
    """The same outputs for every row."""

    kind = "constant"
    values: NDArray

    def __call__(self, X: NDArray) -> NDArray:
        return np.tile(self.values, (len(X), 1))


@dataclass(frozen=True)
class Relu(Form):
    """Raises values below 0 to 0, between the layers of a network."""

    kind = "relu"

    def __call__(self, X: NDArray) -> NDArray:
        return np.maximum(X, 0)


@dataclass(frozen=True)
class Softmax(Form):
    """Turns a score for each class into probabilities. A lone score is the log odds of the second of two classes."""

    kind = "softmax"

    def __call__(self, X: NDArray) -> NDArray:
        return softmax(for_each_class(X), axis=1)


@dataclass(frozen=True)
class Shares(Form):
    """Divides by each row's total. Rounding could take a sum of trees' shares above 1."""

    kind = "shares"

    def __call__(self, X: NDArray) -> NDArray:
        return X / X.sum(1, keepdims=True)


@dataclass(frozen=True)
class LogShares(Form):
    """Turns probabilities into scores again. A forest's may be exactly 0."""

    kind = "log shares"

    def __call__(self, X: NDArray) -> NDArray:
        return np.log(np.maximum(X, 1e-8))


def for_each_class(scores: NDArray) -> NDArray:
    """Return a score for each class, where two classes may have only the log odds of the second."""
    return scores * [0, 1] if scores.shape[1] == 1 else scores


@dataclass(frozen=True)
class EventRatio(Form):
    """Turns the events in a row's leaves, and those expected there, into a log hazard ratio."""

    kind = "event ratio"

    def __call__(self, X: NDArray) -> NDArray:
        return log_event_ratio(X)[:, None]


@dataclass(frozen=True)
class Rounded(Form):
    """Rounds to ten decimals. A matrix product's last digit depends on the row's place, and equal rows must tie."""

    kind = "rounded"

    def __call__(self, X: NDArray) -> NDArray:
        return X.round(10)

    def in_formula(self, formula: Formula) -> Formula:
        return formula


@dataclass(frozen=True)
class Votes(Form):
    """Turns a margin for each pair of classes into a score for each class: its wins, with ties settled by its margins.

    The pairs are in the order (0, 1), (0, 2), ... (1, 2), ..., and a margin of 0 or more is a win for the first.
    """

    kind = "votes"
    classes: int

    def __call__(self, X: NDArray) -> NDArray:
        firsts, seconds = (np.eye(self.classes)[side] for side in np.triu_indices(self.classes, 1))
        wins, margins = (X >= 0) @ firsts + (X < 0) @ seconds, X @ (firsts - seconds)
        return wins + margins / (3 * (np.abs(margins) + 1))  # under a third of a win


def softmax(scores: NDArray, axis: int | None = None) -> NDArray:
    """Return shares in proportion to the exponentials of the scores. SciPy's would cost a slow import."""
    powers = np.exp(scores - scores.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def log_softmax(scores: NDArray, axis: int | None = None) -> NDArray:
    """Return the logs of those shares, even where they would round to 0."""
    below = scores - scores.max(axis, keepdims=True)
    return below - np.log(np.exp(below).sum(axis, keepdims=True))
