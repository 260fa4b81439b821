"""Finds the number of boosting rounds on a holdout, then refits on all rows."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from widebench.metrics import Task, macro_f1, rmse, tally
from widebench.models.estimators.holdout import holdout_mask

ROUNDS_WITHOUT_A_HOLDOUT = 100


class Booster(Protocol):
    """Outputs are values, the second class's probabilities, or a column of probabilities a class."""

    def rounds(self, X: NDArray, y: NDArray, X_holdout: NDArray) -> Iterator[NDArray]:
        """Train, yielding the outputs on the holdout after each round."""

    def fit(self, X: NDArray, y: NDArray, rounds: int) -> None: ...

    def predict(self, X: NDArray) -> NDArray: ...


class EarlyStopped(BaseEstimator):
    """Expects classes coded from 0. `booster` takes their number (0 for regression) and the seed."""

    def __init__(self, booster: Callable[[int, int], Booster], task: Task, seed: int, most_rounds: int) -> None:
        self.booster = booster
        self.task = task
        self.seed = seed
        self.most_rounds = most_rounds

    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        classes = int(y.max()) + 1 if self.task == "classification" else 0
        self.booster_ = self.booster(classes, self.seed)
        holdout = holdout_mask(len(y), y if classes else None, groups, self.seed)
        self.rounds_ = ROUNDS_WITHOUT_A_HOLDOUT
        if holdout is not None:
            outputs = islice(self.booster_.rounds(X[~holdout], y[~holdout], X[holdout]), self.most_rounds)
            errors = (_error(y[holdout], output, classes) for output in outputs)
            self.rounds_ = best_round(errors, int((~holdout).sum()))
        self.booster_.fit(X, y, self.rounds_)
        return self

    def predict(self, X: NDArray) -> NDArray:
        return self.predict_proba(X).argmax(1) if self.task == "classification" else self.booster_.predict(X)

    def predict_proba(self, X: NDArray) -> NDArray:
        return _probabilities(self.booster_.predict(X))


def best_round(errors: Iterable[float], rows: int) -> int:
    """The first round with the lowest error, reading no further than patience allows."""
    least_patience = 300 if rows <= 10_000 else max(20, round(3_000_000 / rows))
    best, lowest = 1, np.inf
    for number, error in enumerate(errors, 1):
        if error < lowest:
            best, lowest = number, error
        if lowest == 0 or number - best >= max(least_patience, round(0.3 * best + 20)):
            break
    return best


def _probabilities(output: NDArray) -> NDArray:
    output = output.astype(float)
    return np.column_stack([1 - output, output]) if output.ndim == 1 else output


def _error(truth: NDArray, output: NDArray, classes: int) -> float:
    if not classes:
        return float(rmse(truth, output))
    return float(1 - macro_f1(tally(truth, _probabilities(output).argmax(1)[None], classes))[0])
