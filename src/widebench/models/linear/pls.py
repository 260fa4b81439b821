"""Partial least squares, on the target or on class indicators."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from widebench.models.estimators.tuning import Method, choose
from widebench.models.forms import Affine
from widebench.models.linear.axes import Axes
from widebench.models.linear.ridge import AxesFit, Ridge

_MOST_COMPONENTS = 15
_RANK_TOLERANCE = 1e-10


class PartialLeastSquares(Ridge):
    """Is fitted on the rows' axes, where it is the same fit as on the columns, and is quick however many those are."""

    def _fit_on(self, axes: Axes, y: NDArray, groups: NDArray | None) -> AxesFit:
        if not len(axes.variances):  # only the covariates are left
            return super()._fit_on(axes, y, groups)
        classes = int(y.max()) + 1 if self.task == "classification" else 0
        design = np.hstack([axes.covariates, axes.coordinates])
        method = Components(design, y, classes, self.n_covariates)
        position, link = choose(method, groups, self.seed)
        fit = next(method.path(np.ones(len(y), bool), [method.settings[position]]))
        return AxesFit(axes.scorer(fit(design), fit.weights[self.n_covariates :]), link, method.named(position))


class Components(Method):
    """The fits with each number of components."""

    setting_names = ("components",)

    def __init__(self, X: NDArray, y: NDArray, classes: int, covariates: int = 0) -> None:
        super().__init__(X, y, classes, covariates)
        self.settings = range(0 if covariates else 1, _MOST_COMPONENTS + 1)  # the covariates may do best alone

    def path(self, rows: NDArray, settings: Sequence[int]) -> Iterator[Affine]:
        adjusted = self.adjusted(rows)
        most = min(max(settings), adjusted.X.shape[1], len(adjusted.X) - 1)
        rotations, loadings = _components(adjusted.X, adjusted.Y, most)
        for components in settings:  # a fit with fewer components is the first part of one with more
            yield adjusted.least_squares(rotations[:, :components] @ loadings[:, :components].T)


def _components(X: NDArray, Y: NDArray, most: int) -> tuple[NDArray, NDArray]:
    """Return the rotations of X and the loadings of Y, both centred, by the kernel algorithm of Dayal and MacGregor.

    It stops once no covariance is left, where scikit-learn's divides by zero. Discrete tables often get there.
    """
    covariance, negligible = X.T @ Y, _RANK_TOLERANCE * np.linalg.norm(X) * np.linalg.norm(Y)
    rotations, x_loadings, y_loadings = (np.zeros((size, most)) for size in (X.shape[1], X.shape[1], Y.shape[1]))
    for component in range(most):
        directions, strengths, _ = np.linalg.svd(covariance, full_matrices=False)
        if strengths[0] <= negligible:
            break
        rotation = directions[:, 0] - rotations @ (x_loadings.T @ directions[:, 0])
        scores = X @ rotation
        squares = scores @ scores
        rotations[:, component] = rotation
        x_loadings[:, component], y_loadings[:, component] = X.T @ scores / squares, Y.T @ scores / squares
        covariance -= squares * np.outer(x_loadings[:, component], y_loadings[:, component])
    return rotations, y_loadings
