"""What the in-context models share."""

from collections.abc import Callable
from typing import Any, Self

from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from widebench.models.neural.seeding import seeded


class InContext(BaseEstimator):
    """Fits what `make` gives: the makers' estimator around a loaded network, which no clone may copy."""

    def __init__(self, make: Callable[..., Any], seed: int) -> None:
        self.make = make
        self.seed = seed

    def fit(self, X: NDArray, y: NDArray) -> Self:
        with seeded(self.seed):
            self.model_ = self.make()
            self.model_.fit(X, y)
        return self

    def predict(self, X: NDArray) -> NDArray:
        return self.model_.predict(X)

    def predict_proba(self, X: NDArray) -> NDArray:
        return self.model_.predict_proba(X)
