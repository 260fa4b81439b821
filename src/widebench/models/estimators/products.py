"""The one pass over a fold's table, and the one product of its rows, that ridge, PLS and the kernel models share."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from widebench.models.builtin import MOST_LANDMARKS
from widebench.models.estimators.medians import medians
from widebench.models.estimators.parts import gram, times
from widebench.models.estimators.scaling import BalancedScaler
from widebench.models.estimators.sharing import SHARED
from widebench.models.forms import Chain, Fill, Form, Scale
from widebench.models.forms.kernels import squares_of

_SPARSE = 1 / 3  # the share of bits that are set. Markers that are coded 0 and 1 have more, and gain by standardising.


@dataclass(frozen=True)
class Scaling:
    """Fills gaps, and then centres and scales columns."""

    fill: NDArray  # the median; or the mean, which needs no sorting, in a column that had no gaps
    centres: NDArray
    scales: NDArray
    has_bits: bool  # whether the features are sparse bits, and were left at that scale

    def form(self) -> Form:
        return Chain((Fill(self.fill), Scale(self.centres, self.scales)))


@dataclass(frozen=True, eq=False)
class Scaled:
    """A table in single precision, with its covariates first, and how it was scaled."""

    table: NDArray
    scaling: Scaling
    n_covariates: int

    @property
    def covariates(self) -> NDArray:
        return self.table[:, : self.n_covariates].astype(float)

    @property
    def features(self) -> NDArray:
        return self.table[:, self.n_covariates :]


def scaled(X: NDArray, covariates: int, blocks: NDArray | None, sparse: bool = False) -> Scaled:
    """Return the table with standardised columns. `sparse` is as in `BalancedScaler`.

    Sparse bits, such as fingerprints, are only centred, or the rarest would count the most.
    """
    return SHARED.once(_scaled, X, covariates=covariates, blocks=blocks, sparse=sparse and blocks is not None)


def _scaled(X: NDArray, covariates: int, blocks: NDArray | None, sparse: bool) -> Scaled:
    centres = X.mean(0, dtype=float).astype(np.float32)
    gappy, fill = np.flatnonzero(np.isnan(centres)), centres.copy()
    fill[gappy] = medians(X[:, gappy])
    filled = Fill(fill[gappy])(X[:, gappy])
    centres[gappy] = filled.mean(0, dtype=float)
    table = np.subtract(X, centres, dtype=np.float32, order="C")
    table[:, gappy] = filled - centres[gappy]
    has_bits = blocks is None and _are_bits(X[:1, covariates:]) and _are_bits(X[:, covariates:])
    has_bits = has_bits and bool(centres[covariates:].sum() < _SPARSE * (X.shape[1] - covariates))
    if covariates or blocks is not None:
        scales = BalancedScaler(covariates, blocks, sparse).fit(table).scale_
    else:
        scales = spreads_of(table)
    if has_bits:
        scales[covariates:] = 1
    scales = scales.astype(np.float32)
    table /= scales
    return Scaled(table, Scaling(fill, centres, scales, has_bits), covariates)


def _are_bits(features: NDArray) -> bool:
    return bool(((features == 0) | (features == 1) | np.isnan(features)).all())


def spreads_of(centred: NDArray) -> NDArray:
    """Return the root mean square of each column, or 1 where that is 0."""
    squares = np.einsum("ij,ij->j", centred, centred).astype(float)
    extreme = np.flatnonzero(~(squares > 1e-30) | np.isinf(squares))  # beyond the range of single precision
    squares[extreme] = np.square(centred[:, extreme], dtype=float).sum(0)
    return np.where(squares > 0, np.sqrt(squares / len(centred)), 1)


@dataclass(frozen=True)
class Products:
    """The products of every row's features with those of the landmarks: all the rows, or a sample if they are many."""

    landmarks: NDArray  # their positions
    values: NDArray  # rows x landmarks
    squares: NDArray  # of each row with itself

    @property
    def is_whole(self) -> bool:
        return len(self.landmarks) == len(self.values)


def landmarks_among(rows: int, most: int | None = None) -> NDArray:
    """Return the positions of the rows that others are compared with."""
    most = most or MOST_LANDMARKS
    if rows <= 4 / 3 * most:  # a sample would be no quicker
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).permutation(rows)[:most])


def products_of(X: NDArray, rows: Scaled) -> Products:
    """Return the products of the rows that `scaled` made of X."""
    return SHARED.once(_products, X, rows=rows)


def _products(X: NDArray, rows: Scaled) -> Products:
    features, landmarks = rows.features, landmarks_among(len(X))
    if len(landmarks) == len(X):
        values = gram(features)
        return Products(landmarks, values, values.diagonal())
    return Products(landmarks, times(features, features[landmarks].T), squares_of(features))
