"""Nearest neighbours from the shared product of the rows, with their number tuned."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from widebench.models import forms
from widebench.models.estimators.wide.products import products_of, scaled, squared_distances, squares_of
from widebench.tasks import TaskName

_COUNTS = (64, 32, 16, 8, 4, 2, 1)  # from the simplest model to the most flexible
_ROWS_A_PART = 500


class WideNeighbours(BaseEstimator):
    """Averages the nearest rows, the nearer the more. The covariates together count as much as the features."""

    def __init__(
        self, task: TaskName, seed: int = 0, n_covariates: int = 0, feature_blocks: NDArray | None = None
    ) -> None:
        self.task = task
        self.seed = seed
        self.n_covariates = n_covariates
        self.feature_blocks = feature_blocks

    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        rows = scaled(X, self.n_covariates, self.feature_blocks)
        products = products_of(X, rows)
        # In an order that the seed decides, so that a table sorted by outcome does not settle ties.
        self.order_ = np.random.default_rng(self.seed).permutation(len(y))
        self.scaling_, self.table_, self.squares_ = rows.scaling, rows.table, products.squares
        self.emphasis_ = (products.squares.mean() or 1) / max(1, self.n_covariates)
        self.targets_ = np.eye(y.max() + 1)[y] if self.task == "classification" else y[:, None]

        held, groups = products.landmarks, np.arange(len(y)) if groups is None else groups
        distances = self._distances(products.values.T, products.squares[held], rows.covariates[held])
        distances[groups[held, None] == groups] = np.inf
        others = np.isfinite(distances).sum(1).min()
        counts = [count for count in _COUNTS if count <= others] or [1]
        nearest = self._nearest(distances, counts[0])
        losses = [np.mean((self._mean(nearest[:, :count]) - self.targets_[held]) ** 2) for count in counts]
        self.count_ = counts[int(np.argmin(losses))]
        return self

    def _distances(self, products: NDArray, squares: NDArray, covariates: NDArray) -> NDArray:
        distances = squared_distances(products, squares, self.squares_)
        if self.n_covariates:
            own = self.table_[:, : self.n_covariates]
            distances += self.emphasis_ * squared_distances(covariates @ own.T, squares_of(covariates), squares_of(own))
        return distances

    def _nearest(self, distances: NDArray, count: int) -> NDArray:
        # Rounded to single precision, so that rows which are as far away tie.
        return self.order_[np.argsort(distances[:, self.order_].astype(np.float32), kind="stable")[:, :count]]

    def _mean(self, nearest: NDArray) -> NDArray:
        weights = np.arange(nearest.shape[1], 0, -1)
        means = np.einsum("k,iko->io", weights / weights.sum(), self.targets_[nearest])
        if self.task != "classification":
            return means
        prior = 1 / (1 + 2 * nearest.shape[1])  # half a row, so that no class is impossible
        return (1 - prior) * means + prior * self.targets_.mean(0)

    def _scores(self, X: NDArray) -> NDArray:
        known, parts = self.table_[:, self.n_covariates :].astype(float), []
        for part in np.split(X, range(_ROWS_A_PART, len(X), _ROWS_A_PART)):
            covariates, features = np.hsplit(self.scaling_(part), [self.n_covariates])
            distances = self._distances(features @ known.T, squares_of(features), covariates)
            parts.append(self._mean(self._nearest(distances, self.count_)))
        return np.vstack(parts)

    def form(self) -> forms.Form:
        weights, targets = np.arange(self.count_, 0, -1), self.targets_[self.order_]
        if self.task == "classification":
            prior = 1 / (1 + 2 * self.count_)
            targets = (1 - prior) * targets + prior * targets.mean(0)
        rows = self.table_[self.order_], self.squares_[self.order_], targets
        nearest = forms.Neighbours(*rows, weights / weights.sum(), self.n_covariates, float(self.emphasis_))
        return forms.Chain((self.scaling_.form(), nearest))

    def chosen_settings(self) -> dict[str, int]:
        """Return the number of neighbours that held-out rows chose."""
        return {"neighbours": self.count_}

    def predict(self, X: NDArray) -> NDArray:
        return self._scores(X).argmax(1) if self.task == "classification" else self._scores(X)[:, 0]

    def predict_proba(self, X: NDArray) -> NDArray:
        return self._scores(X)
