"""Nearest shrunken centroids (Tibshirani, Hastie, Narasimhan and Chu, 2002).

scikit-learn shrinks the same centroids, but measures distance without the paper's offset to each column's
spread, which lets a column that hardly varies decide the class.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from widebench.models.estimators.covariates import GUARD
from widebench.models.estimators.tuning import Adjusted, Method, Tuned
from widebench.models.forms import Affine


class Thresholds(Method):
    """The fits at each threshold."""

    standardises = False
    setting_names = ("threshold",)
    is_sparse = True

    def __init__(self, X: NDArray, y: NDArray, classes: int, covariates: int = 0) -> None:
        super().__init__(X, y, classes, covariates)
        largest = np.abs(self._statistics(self._features(np.ones(len(y), bool))[0], self.Y)[0]).max()
        self.settings = np.linspace(largest, 0, 31)[1:].tolist()

    def path(self, rows: NDArray, settings: Sequence[float]) -> Iterator[Affine]:
        (X, adjusted), Y = self._features(rows), self.Y[rows]
        differences, errors, centre, spread = self._statistics(X, Y)
        # The covariates give each sample its own priors.
        of_covariates, log_priors = _covariates_alone(adjusted.covariates if adjusted else X[:, :0], Y)
        for threshold in settings:
            shrunk = errors * np.sign(differences) * np.maximum(np.abs(differences) - threshold, 0)
            weights = (shrunk / spread).T
            intercept = log_priors - (shrunk**2).sum(1) / 2 - centre @ weights
            if adjusted:
                yield adjusted.scorer(np.vstack([of_covariates, weights]), intercept)
            else:
                yield Affine(weights, intercept)

    def _features(self, rows: NDArray) -> tuple[NDArray, Adjusted | None]:
        """Return the features of some rows: as they are, or if there are covariates, adjusted for those."""
        if not self.covariates.size:
            return self.X[rows], None
        adjusted = self.adjusted(rows)
        return adjusted.X, adjusted

    def _statistics(self, X: NDArray, Y: NDArray) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        """Return the centroids' standardised differences, their standard errors, the centre and the spread."""
        sizes, centre = Y.sum(0)[:, None], X.mean(0)
        centroids = Y.T @ X / sizes
        within = np.sqrt(((X - Y @ centroids) ** 2).sum(0) / max(1, len(X) - self.classes))
        varying = within[within > 1e-9 * np.abs(centroids).max(0)]  # in a sparse table the plain median is zero
        spread = within + (np.median(varying) if len(varying) else 1)
        errors = np.sqrt(1 / sizes - 1 / len(X))
        return (centroids - centre) / (errors * spread), errors, centre, spread


class ShrunkenCentroids(Tuned):
    """Is fitted at the threshold that inner folds choose."""

    method = Thresholds


def _covariates_alone(covariates: NDArray, Y: NDArray) -> tuple[NDArray, NDArray]:
    """Return the weights and intercepts, for each class, of the logistic model of the covariates."""
    if not covariates.size:
        return np.empty((0, Y.shape[1])), np.log(Y.mean(0))
    fitted = LogisticRegression(C=GUARD**2, max_iter=1_000).fit(covariates, Y.argmax(1))
    weights, intercept = fitted.coef_.T, fitted.intercept_
    return (weights * [0, 1], intercept * [0, 1]) if Y.shape[1] == 2 else (weights, intercept)
