"""The principal axes of a fold's rows under a kernel, on which ridge fits and their held-out errors cost little."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from widebench.models.estimators.covariates import solver
from widebench.models.forms import Affine

_NULL = 1e-6  # of the largest eigenvalue, below which single precision leaves only rounding
_NEARLY_ALL = 1 - 1e-6  # of a covariate is fitted, so that a level which one row has can still be held out


@dataclass(frozen=True)
class Axes:
    """The rows' principal axes, once the mean and the covariates are taken out.

    A ridge penalty on the axes is the same as on the features. `inputs` are what a new row is scored from: its
    similarities to the landmarks, or its features.
    """

    covariates: NDArray
    inputs: NDArray
    directions: NDArray  # rows x axes, orthonormal
    variances: NDArray  # the sum of squares along each
    to_inputs: NDArray  # turns weights on the axes into weights on the inputs

    @property
    def coordinates(self) -> NDArray:
        return self.directions * np.sqrt(self.variances)

    def scorer(self, scores: NDArray, weights: NDArray) -> Affine:
        """Return the scorer of covariates and inputs that has these weights on the axes, and gives these scores."""
        on_inputs = self.to_inputs @ weights
        rest, centre = scores - self.inputs @ on_inputs, self.covariates.mean(0)
        on_covariates = solver(self.covariates - centre) @ rest
        return Affine(np.vstack([on_covariates, on_inputs]), rest.mean(0) - centre @ on_covariates)


def axes_of_kernel(covariates: NDArray, similarities: NDArray, landmarks: NDArray) -> Axes:
    """Return the axes of a kernel. With fewer landmarks than rows they are Nystrom's approximation."""
    if len(landmarks) < len(similarities):
        values, vectors = eigen(similarities[landmarks], np.trace(similarities[landmarks]) / len(landmarks))
        return axes_of_columns(covariates, similarities, vectors / np.sqrt(values))
    fixed = _fixed_directions(covariates)
    values, vectors = eigen(_without(fixed, _without(fixed, similarities).T), similarities.max())
    return Axes(covariates, similarities, vectors, values, vectors / np.sqrt(values))


def axes_of_columns(covariates: NDArray, inputs: NDArray, mixing: NDArray | None = None) -> Axes:
    """Return the axes of `inputs @ mixing`, which should have fewer columns than rows."""
    columns = inputs.astype(float) if mixing is None else inputs @ mixing
    size = float(np.abs(columns).max(initial=0)) ** 2
    fixed = _fixed_directions(covariates)
    columns -= fixed @ (fixed.T @ columns)  # in place, as the rows may be many
    values, vectors = eigen(columns.T @ columns, size)
    directions = columns @ (vectors / np.sqrt(values))
    return Axes(covariates, inputs, directions, values, vectors if mixing is None else mixing @ vectors)


def eigen(matrix: NDArray, size: float = 0, null: float = _NULL) -> tuple[NDArray, NDArray]:
    """Return a product's eigenvalues and vectors, but for those under `null` times the largest, or times `size`."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > null * values.max(initial=size)
    return values[kept], vectors[:, kept]


def _fixed_directions(covariates: NDArray) -> NDArray:
    """Return an orthonormal basis of the mean and the covariates."""
    vectors, lengths, _ = np.linalg.svd(np.column_stack([np.ones(len(covariates)), covariates]), full_matrices=False)
    return vectors[:, lengths > 1e-5 * lengths[0]]


def _without(directions: NDArray, columns: NDArray) -> NDArray:
    return columns - directions @ (directions.T @ columns)


class RidgeFits:
    """Least squares on some axes at a series of penalties. The mean and the covariates have none."""

    def __init__(self, axes: Axes, Y: NDArray, penalties: NDArray) -> None:
        fixed = _fixed_directions(axes.covariates)
        self.axes, self.Y, self.penalties, self._fixed = axes, Y, penalties, fixed.shape[1]
        self._basis = np.hstack([fixed, axes.directions])
        self._targets = self._basis.T @ Y
        shrunk = axes.variances / (axes.variances + penalties[:, None])
        self._shares = np.hstack([np.full((len(penalties), self._fixed), _NEARLY_ALL), shrunk])

    def scorer(self, *places: int) -> Affine:
        """Return the fits to all rows at some of the penalties, with their outputs side by side."""
        kept = self._shares[places, :].T[:, :, None] * self._targets[:, None]
        kept[: self._fixed] = self._targets[: self._fixed, None]
        kept = kept.reshape(len(kept), -1)
        return self.axes.scorer(self._basis @ kept, kept[self._fixed :] / np.sqrt(self.axes.variances)[:, None])

    def errors_without_each(self, rows: NDArray) -> NDArray:
        """Return each row's error by a fit to all the others, shaped (penalties, rows, outputs)."""
        leverages = self._shares @ (self._basis[rows] ** 2).T
        return self._residuals(rows) / np.maximum(1 - leverages, 1e-9)[:, :, None]

    def errors_without_all(self, rows: NDArray) -> NDArray:
        """Return the rows' errors by a fit to none of them, in the same shape."""
        basis, residuals = self._basis[rows], self._residuals(rows)
        if len(rows) <= basis.shape[1]:
            hats = np.array([(basis * shares) @ basis.T for shares in self._shares])
            return np.linalg.solve(np.eye(len(rows)) - hats, residuals)
        overlap = basis.T @ basis  # by Woodbury's identity, the smaller system gives the same
        changes = [
            np.linalg.solve(np.diag(1 / shares) - overlap, basis.T @ errors)
            for shares, errors in zip(self._shares, residuals, strict=True)
        ]
        return residuals + basis @ np.array(changes)

    def _residuals(self, rows: NDArray) -> NDArray:
        return self.Y[rows] - self._basis[rows] @ (self._shares[:, :, None] * self._targets)
