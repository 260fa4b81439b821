"""The forms that compare a new row with training rows, and so hold those."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from widebench.models.forms.form import KeepsRows
from widebench.models.forms.scores import Affine

_ROWS_AT_A_TIME, _VALUES_AT_A_TIME = 500, 2_000_000


@dataclass(frozen=True, eq=False)
class Kernel(KeepsRows):
    """Scores the covariates, which come first, together with the features' similarity to each of some rows."""

    kind = "kernel"
    name: Literal["radial", "tanimoto"]
    rows: NDArray  # their features alone
    squares: NDArray  # of each with itself
    scorer: Affine
    width: float = 0  # of the radial kernel, in squared distance
    centres: NDArray | None = None  # for Tanimoto's: what was taken off the bits
    weights: NDArray | None = None  # for the radial kernel: of each feature's squared difference

    def __call__(self, X: NDArray) -> NDArray:
        # In double precision, so that a row's score does not depend on the rows that come with it.
        rows, scores = self.rows, []
        for part in _parts(X):
            covariates, features = np.hsplit(part, [X.shape[1] - rows.shape[1]])
            if self.weights is None:
                distances = squared_distances(_products(features, rows), squares_of(features), self.squares)
            else:
                weighted = np.multiply(features, self.weights, dtype=float)
                distances = squared_distances(
                    _products(weighted, rows), np.einsum("ij,ij->i", weighted, features), self.squares
                )
            scores.append(self.scorer(np.hstack([covariates, self.similarities(distances, features)])))
        return np.vstack(scores)

    def similarities(self, distances: NDArray, features: NDArray) -> NDArray:
        """Return how alike some features are to each of `rows`, given their squared distances."""
        if self.name == "radial":
            return np.exp(distances / -self.width)
        bits, known_bits = squares_of(features + self.centres), squares_of(self.rows + self.centres)
        both = bits[:, None] + known_bits + 1e-3  # so that rows with no bits are alike
        return (both - distances) / (both + distances)


@dataclass(frozen=True, eq=False)
class Neighbours(KeepsRows):
    """A weighted mean of the targets of the nearest rows. Of rows that are as far away, the earlier is nearer."""

    kind = "neighbours"
    rows: NDArray  # their covariates, and then their features
    squares: NDArray  # of each one's features with themselves
    targets: NDArray  # rows x outputs
    weights: NDArray  # of the nearest, the next, and so on; they add up to 1
    covariates: int = 0
    emphasis: float = 1  # the factor on the covariates' squared distance

    def __call__(self, X: NDArray) -> NDArray:
        known, means = self.rows[:, self.covariates :].astype(float), []
        for part in _parts(X):
            covariates, features = np.hsplit(part, [self.covariates])
            distances = self.distances(features @ known.T, squares_of(features), covariates)
            means.append(self.mean_of(nearest_first(distances)))
        return np.vstack(means)

    def distances(self, products: NDArray, squares: NDArray, covariates: NDArray) -> NDArray:
        """Return some rows' squared distances to `rows`, from their features' products with those and themselves."""
        distances = squared_distances(products, squares, self.squares)
        if self.covariates:
            known = self.rows[:, : self.covariates]
            apart = squared_distances(covariates @ known.T, squares_of(covariates), squares_of(known))
            distances += self.emphasis * apart
        return distances

    def mean_of(self, nearest: NDArray) -> NDArray:
        """Return the outputs, from each row's neighbours in order."""
        return np.einsum("k,iko->io", self.weights, self.targets[nearest[:, : len(self.weights)]])


def nearest_first(distances: NDArray) -> NDArray:
    """Return each row's neighbours in order. Distances count in single precision, so that rows as far away tie."""
    return np.argsort(distances.astype(np.float32), kind="stable")


def squares_of(features: NDArray) -> NDArray:
    """Return each row's product with itself."""
    return np.einsum("ij,ij->i", features, features, dtype=float)


def squared_distances(
    products: NDArray, squares: NDArray, other_squares: NDArray, out: NDArray | None = None
) -> NDArray:
    """Return the squared distances between two sets of rows, from their products and each one's squares."""
    distances = np.multiply(products, -2, out, dtype=np.result_type(products, squares))
    for part, its_squares in zip(_parts(distances), _parts(squares), strict=True):
        part += its_squares[:, None] + other_squares
        np.maximum(part, 0, out=part)
    return distances


def _products(features: NDArray, rows: NDArray) -> NDArray:
    """Return `features @ rows.T` in double precision, without a second copy of the rows of a very wide table."""
    total, step = np.zeros((len(features), len(rows))), 1 + _VALUES_AT_A_TIME // len(rows)
    for start in range(0, rows.shape[1], step):
        total += features[:, start : start + step] @ rows[:, start : start + step].T.astype(float)
    return total


def _parts(X: NDArray) -> list[NDArray]:
    return np.split(X, range(_ROWS_AT_A_TIME, len(X), _ROWS_AT_A_TIME))
