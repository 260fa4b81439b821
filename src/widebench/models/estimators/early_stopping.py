"""Finds the number of rounds, or epochs, on a holdout, then refits on all rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from widebench.models import forms
from widebench.models.estimators.estimator import Estimator
from widebench.models.estimators.freezing import form_of
from widebench.models.estimators.holdout import holdout_mask
from widebench.tasks import TaskName
from widebench.tasks.class_metrics import macro_f1, tally
from widebench.tasks.regression import rmse

ROUNDS_WITHOUT_A_HOLDOUT = 100


@dataclass
class Patience:
    """Follows the holdout's error. It runs out max(least, growth x best round + 20) rounds after the last gain."""

    least: int
    growth: float
    takes_last_tie: bool = False
    best: int = 1
    _rounds: int = 0
    _last_gain: int = 1
    _lowest: float = np.inf

    @classmethod
    def for_boosting(cls, rows: int) -> Self:
        return cls(300 if rows <= 10_000 else max(20, round(3_000_000 / rows)), 0.3)

    def lasts(self, error: float) -> bool:
        """Take one more round's error, and return whether to go on."""
        self._rounds += 1
        if error < self._lowest:
            self.best, self._last_gain, self._lowest = self._rounds, self._rounds, error
        elif error == self._lowest and self.takes_last_tie:
            self.best = self._rounds
        if self._lowest == 0 and not self.takes_last_tie:
            return False
        return self._rounds - self._last_gain < max(self.least, round(self.growth * self._last_gain + 20))


class Learner(ABC):
    """A model trained in steps. It outputs values, the second class's probabilities, or those of each class."""

    steps_name = "rounds"

    @abstractmethod
    def best_round(self, X: NDArray, y: NDArray, holdout: NDArray, most_rounds: int) -> int: ...

    @abstractmethod
    def fit(self, X: NDArray, y: NDArray, rounds: int) -> None: ...

    @abstractmethod
    def predict(self, X: NDArray) -> NDArray: ...


class SteppedLearner(Learner):
    """A learner that can be trained a round at a time."""

    classes: int

    @abstractmethod
    def rounds(self, X: NDArray, y: NDArray, X_holdout: NDArray) -> Iterator[NDArray]:
        """Train, yielding the outputs on the holdout after each round."""

    def patience(self, rows: int) -> Patience:
        return Patience.for_boosting(rows)

    def best_round(self, X: NDArray, y: NDArray, holdout: NDArray, most_rounds: int) -> int:
        patience = self.patience(int((~holdout).sum()))
        for _, output in zip(range(most_rounds), self.rounds(X[~holdout], y[~holdout], X[holdout]), strict=False):
            if not patience.lasts(holdout_error(y[holdout], output, self.classes)):
                break
        return patience.best


class EarlyStopped(Estimator):
    """Stops a learner early. `learner` takes the number of classes (0 for regression) and the seed."""

    def __init__(self, learner: Callable[[int, int], Learner], task: TaskName, seed: int, most_rounds: int) -> None:
        self.learner = learner
        self.task = task
        self.seed = seed
        self.most_rounds = most_rounds

    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        classes = int(y.max()) + 1 if self.task == "classification" else 0
        self.learner_ = self.learner(classes, self.seed)
        holdout = holdout_mask(len(y), y if classes else None, groups, self.seed)
        self.rounds_ = (
            ROUNDS_WITHOUT_A_HOLDOUT if holdout is None else self.learner_.best_round(X, y, holdout, self.most_rounds)
        )
        self.learner_.fit(X, y, self.rounds_)
        return self

    def form(self) -> forms.Form:
        return form_of(self.learner_)

    def chosen_settings(self) -> dict[str, int]:
        """Return the number of rounds or epochs of the final fit."""
        return {self.learner_.steps_name: self.rounds_}

    def predict(self, X: NDArray) -> NDArray:
        return self.predict_proba(X).argmax(1) if self.task == "classification" else self.learner_.predict(X)

    def predict_proba(self, X: NDArray) -> NDArray:
        return _probabilities(self.learner_.predict(X))


def _probabilities(output: NDArray) -> NDArray:
    output = output.astype(float)
    return np.column_stack([1 - output, output]) if output.ndim == 1 else output


def holdout_error(truth: NDArray, output: NDArray, classes: int) -> float:
    """Return the RMSE, or for classes 1 - macro-F1."""
    if not classes:
        return float(rmse(truth, output))
    return float(1 - macro_f1(tally(truth, _probabilities(output).argmax(1)[None], classes))[0])
