"""Nearest neighbours: scikit-learn's, and ours from the shared product of the rows, with their number tuned."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from widebench.models.estimators.freezing import Formed
from widebench.models.estimators.products import products_of, scaled
from widebench.models.forms import Chain, Form, Neighbours
from widebench.models.forms.kernels import nearest_first, squares_of

_COUNTS = (64, 32, 16, 8, 4, 2, 1)  # from the simplest model to the most flexible


class TunedNeighbours(Formed):
    """Averages the nearest rows, the nearer the more. The covariates together count as much as the features."""

    is_shared = False

    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        rows = scaled(X, self.n_covariates, self.feature_blocks)
        products = products_of(X, rows)
        targets = np.eye(y.max() + 1)[y] if self.task == "classification" else y[:, None]
        emphasis = float(products.squares.mean() or 1) / max(1, self.n_covariates)
        # In an order that the seed decides, so that a table sorted by outcome does not settle ties.
        order = np.random.default_rng(self.seed).permutation(len(y))
        known = Neighbours(
            rows.table[order], products.squares[order], targets[order], np.ones(1), self.n_covariates, emphasis
        )

        held, groups = products.landmarks, np.arange(len(y)) if groups is None else groups
        distances = known.distances(products.values[order].T, products.squares[held], rows.covariates[held])
        distances[groups[held, None] == groups[order]] = np.inf
        others = np.isfinite(distances).sum(1).min()
        fits = [self._with_count(known, count) for count in _COUNTS if count <= max(1, others)]
        nearest = nearest_first(distances)
        best = min(fits, key=lambda fit: np.mean((fit.mean_of(nearest) - targets[held]) ** 2))
        self.form_, self.settings_ = Chain((rows.scaling.form(), best)), {"neighbours": len(best.weights)}
        return self

    def _with_count(self, known: Neighbours, count: int) -> Neighbours:
        ranks = np.arange(count, 0, -1)
        prior = 1 / (1 + 2 * count) if self.task == "classification" else 0  # half a row, so no class is impossible
        targets = (1 - prior) * known.targets + prior * known.targets.mean(0)
        return replace(known, targets=targets, weights=ranks / ranks.sum())


class _AtMostAllRows:
    """Lets scikit-learn's neighbours accept fewer training rows than neighbours."""

    n_neighbors: int
    n_samples_fit_: int

    def kneighbors(self, X: NDArray, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        count = min(n_neighbors or self.n_neighbors, self.n_samples_fit_)
        return super().kneighbors(X, count, return_distance)  # type: ignore[misc]

    def form(self: Any) -> Form:
        count = min(self.n_neighbors, self.n_samples_fit_)
        targets = np.eye(len(self.classes_))[self._y] if hasattr(self, "classes_") else self._y[:, None]
        return Neighbours(self._fit_X, squares_of(self._fit_X), targets, np.full(count, 1 / count))


class NeighboursClassifier(_AtMostAllRows, KNeighborsClassifier):
    pass


class NeighboursRegressor(_AtMostAllRows, KNeighborsRegressor):
    pass
