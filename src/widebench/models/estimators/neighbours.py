"""Nearest neighbours that accept fewer training rows than neighbours."""

from typing import Any

from numpy.typing import NDArray
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor


class _AtMostAllRows:
    n_neighbors: int
    n_samples_fit_: int

    def kneighbors(self, X: NDArray, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        count = min(n_neighbors or self.n_neighbors, self.n_samples_fit_)
        return super().kneighbors(X, count, return_distance)  # type: ignore[misc]


class NeighboursClassifier(_AtMostAllRows, KNeighborsClassifier):
    pass


class NeighboursRegressor(_AtMostAllRows, KNeighborsRegressor):
    pass
