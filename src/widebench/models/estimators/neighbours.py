"""Nearest neighbours that accept fewer training rows than neighbours."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from widebench.models import forms
from widebench.models.forms.kernels import squares_of


class _AtMostAllRows:
    n_neighbors: int
    n_samples_fit_: int

    def kneighbors(self, X: NDArray, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        count = min(n_neighbors or self.n_neighbors, self.n_samples_fit_)
        return super().kneighbors(X, count, return_distance)  # type: ignore[misc]

    def form(self: Any) -> forms.Form:
        count = min(self.n_neighbors, self.n_samples_fit_)
        targets = np.eye(len(self.classes_))[self._y] if hasattr(self, "classes_") else self._y[:, None]
        return forms.Neighbours(self._fit_X, squares_of(self._fit_X), targets, np.full(count, 1 / count))


class NeighboursClassifier(_AtMostAllRows, KNeighborsClassifier):
    pass


class NeighboursRegressor(_AtMostAllRows, KNeighborsRegressor):
    pass
