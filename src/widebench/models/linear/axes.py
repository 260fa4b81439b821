"""The principal axes of a fold's rows under a kernel, on which ridge fits and their held-out errors cost little."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, eigh, get_blas_funcs
from scipy.linalg.lapack import dtrtri

from widebench.models.estimators.covariates import solver
from widebench.models.estimators.parts import by_rows, gram, times, times_triangle
from widebench.models.forms import Affine

_NULL = 1e-6  # of the largest eigenvalue, below which single precision leaves only rounding
_JITTER = 1e-7  # of the landmarks' trace, which is more than their rounding can take off an eigenvalue
_MOST_IN_DOUBLE_PRECISION = 500
_STEPS, _LOOKS = 128, (16, 24, 32, 48, 64, 96, 128)  # of Lanczos's method: the most, and when it may stop
_CLOSE = 1e-4  # of the targets, which a fit may miss for want of axes
_NEARLY_ALL = 1 - 1e-6  # of a covariate is fitted, so that a level which one row has can still be held out


@dataclass(frozen=True)
class Axes:
    """The rows' principal axes, once the mean and the covariates are taken out.

    A ridge penalty on the axes is the same as on the features. `inputs` are what a new row is scored from: its
    similarities to the landmarks, or its features.
    """

    covariates: NDArray
    inputs: NDArray
    columns: NDArray  # rows x columns, of which the axes are sums
    turning: NDArray | None  # turns those into the axes' orthonormal directions, unless they are that already
    variances: NDArray  # the sum of squares along each
    to_inputs: NDArray  # turns weights on the axes into weights on the inputs
    mean_square: float  # of a row, and so the unit of a penalty

    @property
    def coordinates(self) -> NDArray:
        return self.directions() * np.sqrt(self.variances)

    def directions(self, rows: NDArray | slice = slice(None)) -> NDArray:
        """Return some rows of the directions. To make them all would be half of the work on a long table."""
        columns = self.columns[rows]
        return columns if self.turning is None else times(columns, self.turning.astype(columns.dtype)).astype(float)

    def along(self, Y: NDArray) -> NDArray:
        """Return the products of the directions with the columns of `Y`."""
        products = self.columns.T @ Y.astype(self.columns.dtype)
        return products if self.turning is None else self.turning.T @ products

    def combined(self, amounts: NDArray) -> NDArray:
        """Return sums of the directions, which have these amounts of each."""
        return self.columns @ (amounts if self.turning is None else self.turning @ amounts).astype(self.columns.dtype)

    def scorer(self, scores: NDArray, weights: NDArray) -> Affine:
        """Return the scorer of covariates and inputs that has these weights on the axes, and gives these scores."""
        on_inputs = self.to_inputs @ weights
        rest, centre = scores - by_rows(lambda rows: rows @ on_inputs, self.inputs, float), self.covariates.mean(0)
        on_covariates = solver(self.covariates - centre) @ rest
        return Affine(np.vstack([on_covariates, on_inputs]), rest.mean(0) - centre @ on_covariates)


def precision_for(axes: int) -> type[np.floating]:
    """Return the type in which to find so many axes. The data's own, single precision, is twice as quick."""
    return np.float64 if axes <= _MOST_IN_DOUBLE_PRECISION else np.float32


def axes_of_kernel(covariates: NDArray, similarities: NDArray, landmarks: NDArray, Y: NDArray | None = None) -> Axes:
    """Return the axes of a kernel. With fewer landmarks than rows they are Nystrom's approximation.

    Given `Y`, only those axes are found that ridge fits to it need, which are not enough to leave rows out.
    """
    if len(landmarks) < len(similarities):
        among = similarities[landmarks].astype(float)
        among[np.diag_indices_from(among)] += _JITTER * (among.trace() or 1)
        return axes_of_columns(covariates, similarities, dtrtri(cholesky(among, check_finite=False))[0], Y)
    fixed, precision = _fixed_directions(covariates), precision_for(len(landmarks))
    centred = _take_out(fixed, _take_out(fixed, similarities.astype(precision)).T)
    values, vectors = _needed(centred, None if Y is None else _without(fixed, Y), similarities.max())
    vectors = _without(fixed, vectors)  # as the similarities' mean would magnify what rounding left of it
    return Axes(
        covariates, similarities, vectors, None, values, vectors / np.sqrt(values), _mean(centred, values, len(centred))
    )


def axes_of_columns(
    covariates: NDArray, inputs: NDArray, mixing: NDArray | None = None, Y: NDArray | None = None
) -> Axes:
    """Return the axes of `inputs @ mixing`, which should have fewer columns than rows. `mixing` is upper triangular."""
    precision = precision_for(inputs.shape[1])
    columns = (
        inputs.astype(precision)
        if mixing is None
        else times_triangle(inputs.astype(precision, copy=False), mixing.astype(precision))
    )
    size = float(max(columns.max(initial=0), -columns.min(initial=0))) ** 2
    columns = _take_out(_fixed_directions(covariates), columns)
    product = gram(columns.T, precision)
    values, vectors = _needed(product, None if Y is None else columns.T @ Y.astype(precision), size)
    to_inputs, mean_square = vectors if mixing is None else mixing @ vectors, _mean(product, values, len(columns))
    return Axes(covariates, inputs, columns, vectors / np.sqrt(values), values, to_inputs, mean_square)


def _mean(product: NDArray, values: NDArray, rows: int) -> float:
    return float(product.trace(dtype=float)) / rows if len(values) else 1


def _needed(product: NDArray, start: NDArray | None, size: float) -> tuple[NDArray, NDArray]:
    """Return a product's `eigen`, or of a large one only those within Krylov's subspace from the columns of `start`.

    Conjugate gradients would look for a ridge fit at any penalty in that subspace.
    """
    if start is None or len(product) < 2 * _STEPS * start.shape[1]:
        return eigen(product, size)
    width, block = start.shape[1], start.T.astype(product.dtype)
    basis, images = np.zeros((2, _STEPS * width, len(product)), product.dtype)
    for step, end in enumerate(range(width, len(basis) + 1, width), 1):
        known = basis[: end - width]
        for _ in range(2):  # once leaves rounding that grows
            block = _orthonormal(block - block @ known.T @ known)
        basis[end - width : end] = block
        images[end - width : end] = block = block @ product
        if step in _LOOKS and _is_enough(basis[:end], images[:end], start):
            break
    else:
        if len(product) < 4 * len(basis):  # so all the axes cost little more
            return eigen(product, size)
    values, vectors = eigen(basis[:end].astype(float) @ images[:end].T, size)
    return values, basis[:end].T @ vectors


def _orthonormal(rows: NDArray) -> NDArray:
    if len(rows) == 1 and (length := np.linalg.norm(rows)):  # ten times as quick
        return rows / length
    return np.linalg.qr(rows.T)[0].T.astype(rows.dtype)


def _is_enough(basis: NDArray, images: NDArray, start: NDArray) -> bool:
    """Return whether the subspace holds the fit with no penalty. Any penalty only makes a fit easier to find."""
    within = basis.astype(float) @ images.T
    within[np.diag_indices_from(within)] += _NULL**2 * abs(within.trace()) + 1e-30
    missed = start - images.T @ np.linalg.solve(within, basis @ start)
    return bool(np.linalg.norm(missed) < _CLOSE * np.linalg.norm(start))


def eigen(matrix: NDArray, size: float = 0, null: float = _NULL) -> tuple[NDArray, NDArray]:
    """Return a product's eigenvalues and vectors, but for those under `null` times the largest, or times `size`."""
    is_single = matrix.dtype == np.float32  # which NumPy's would widen
    values, vectors = eigh(matrix, driver="evd", check_finite=False) if is_single else np.linalg.eigh(matrix)
    kept = values > null * values.max(initial=size)
    return values[kept].astype(float), vectors[:, kept].astype(float, copy=False)


def _fixed_directions(covariates: NDArray) -> NDArray:
    """Return an orthonormal basis of the mean and the covariates."""
    if not covariates.shape[1]:
        return np.full((len(covariates), 1), len(covariates) ** -0.5)
    vectors, lengths, _ = np.linalg.svd(np.column_stack([np.ones(len(covariates)), covariates]), full_matrices=False)
    return vectors[:, lengths > 1e-5 * lengths[0]]


def _without(directions: NDArray, columns: NDArray) -> NDArray:
    return _take_out(directions, columns.astype(float))


def _take_out(directions: NDArray, columns: NDArray) -> NDArray:
    """Return the columns less their parts along some orthonormal directions, in their own memory."""
    if not columns.size:
        return columns
    directions, gemm = directions.astype(columns.dtype), get_blas_funcs("gemm", (columns,))
    amounts = directions.T @ columns
    if columns.flags.f_contiguous:
        return gemm(-1, directions, amounts, 1, columns, overwrite_c=True)
    return gemm(-1, amounts.T, directions.T, 1, columns.T, overwrite_c=True).T


class RidgeFits:
    """Least squares on some axes at a series of penalties. The mean and the covariates have none."""

    def __init__(self, axes: Axes, Y: NDArray, penalties: NDArray) -> None:
        self.axes, self.Y, self.penalties, self._fixed = axes, Y, penalties, _fixed_directions(axes.covariates)
        self._on_fixed = self._fixed.T @ Y
        self._on_axes = axes.along(Y - self._fixed @ self._on_fixed)
        self._shrunk = axes.variances / (axes.variances + penalties[:, None])

    def scorer(self, *places: int) -> Affine:
        """Return the fits to all rows at some of the penalties, with their outputs side by side."""
        kept = self._shrunk[places, :].T[:, :, None] * self._on_axes[:, None]
        kept = kept.reshape(len(kept), len(places) * self.Y.shape[1])
        scores = np.tile(self._fixed @ self._on_fixed, len(places)) + self.axes.combined(kept)
        return self.axes.scorer(scores, kept / np.sqrt(self.axes.variances)[:, None])

    def errors_without_each(self, rows: NDArray) -> NDArray:
        """Return each row's error by a fit to all the others, shaped (penalties, rows, outputs)."""
        basis, all_shares, residuals = self._at(rows)
        return residuals / np.maximum(1 - all_shares @ (basis**2).T, 1e-9)[:, :, None]

    def errors_without_all(self, rows: NDArray) -> NDArray:
        """Return the rows' errors by a fit to none of them, in the same shape."""
        basis, all_shares, residuals = self._at(rows)
        if len(rows) <= basis.shape[1]:
            hats = np.array([(basis * shares) @ basis.T for shares in all_shares])
            return np.linalg.solve(np.eye(len(rows)) - hats, residuals)
        overlap = basis.T @ basis  # by Woodbury's identity, the smaller system gives the same
        changes = [
            np.linalg.solve(np.diag(1 / shares) - overlap, basis.T @ errors)
            for shares, errors in zip(all_shares, residuals, strict=True)
        ]
        return residuals + basis @ np.array(changes)

    def _at(self, rows: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Return these rows of all the directions, the share of each that each penalty keeps, and the residuals."""
        basis = np.hstack([self._fixed[rows], self.axes.directions(rows)])
        shares = np.hstack([np.full((len(self.penalties), self._fixed.shape[1]), _NEARLY_ALL), self._shrunk])
        return basis, shares, self.Y[rows] - basis @ (shares[:, :, None] * np.vstack([self._on_fixed, self._on_axes]))
