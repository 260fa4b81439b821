"""Choosing a setting by inner folds, for the methods that score every setting on each fold."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from widebench.models.estimators.calibration import calibration
from widebench.models.estimators.covariates import solver
from widebench.models.estimators.freezing import Formed
from widebench.models.estimators.holdout import FOLDS, enough_folds, inner_folds
from widebench.models.estimators.scaling import BalancedScaler
from widebench.models.forms import Affine, Chain, Form, Rounded, Softmax


class Adjusted:
    """Centred covariates, and the features and targets that are left once those are regressed out. It changes X.

    A penalised least-squares fit of what is left is the fit beside unpenalised covariates (Frisch, Waugh and Lovell).
    """

    def __init__(self, covariates: NDArray, X: NDArray, Y: NDArray) -> None:
        self._centre, self._mean = np.concatenate([covariates.mean(0), X.mean(0)]), Y.mean(0)
        count = covariates.shape[1]
        X -= self._centre[count:]
        self.covariates, self.X, self.Y = covariates - self._centre[:count], X, Y - self._mean
        solve = solver(self.covariates)
        self._of_features, self._of_targets = solve @ self.X, solve @ self.Y
        if count:
            self.X -= self.covariates @ self._of_features
            self.Y -= self.covariates @ self._of_targets

    def least_squares(self, weights: NDArray) -> Affine:
        """Return the scorer with these weights for the features, and the least-squares ones for the rest."""
        return self.scorer(np.vstack([self._of_targets, weights]), self._mean)

    def scorer(self, weights: NDArray, intercept: NDArray) -> Affine:
        """Return the scorer of the original columns, from weights for `covariates` and then `X`."""
        of_covariates, of_features = np.split(weights, [self.covariates.shape[1]])
        weights = np.vstack([of_covariates - self._of_features @ of_features, of_features])
        return Affine(weights, intercept - self._centre @ weights)


class Method(ABC):
    """Holds all the training rows, and fits any of them at a series of settings. No covariate is penalised."""

    standardises = True
    is_sparse = False
    settings: Sequence[Any]  # from the simplest model to the most flexible
    setting_names: tuple[str, ...]  # a setting with several is a tuple

    def __init__(self, X: NDArray, y: NDArray, classes: int, covariates: int = 0) -> None:
        self.design, self.y, self.classes = X, y, classes
        self.covariates, self.X = X[:, :covariates], X[:, covariates:]
        self.Y = np.eye(classes)[y] if classes else y[:, None]

    def adjusted(self, rows: NDArray) -> "Adjusted":
        """Return some rows, less their means and what the covariates explain."""
        return Adjusted(self.covariates[rows], self.X[rows], self.Y[rows])

    @abstractmethod
    def path(self, rows: NDArray, settings: Sequence[Any]) -> Iterator[Form]:
        """Yield a fit for each setting."""

    def held_out_scores(self, held: NDArray) -> NDArray:
        """Return the scores, shaped (settings, held-out rows, outputs)."""
        X = self.design[held]
        return np.array([scorer(X) for scorer in self.path(~held, self.settings)])

    def final(self, position: int) -> Form:
        """Return the fit to all rows at one of the settings."""
        return next(self.path(np.ones(len(self.y), bool), [self.settings[position]]))

    def named(self, position: int) -> dict[str, Any]:
        """Return one of the settings by name."""
        setting = self.settings[position]
        return dict(zip(self.setting_names, setting if isinstance(setting, tuple) else [setting], strict=True))


class _NoFeatures(Method):
    """Stands in for any method where only covariates are left."""

    settings, setting_names = ((),), ()

    def path(self, rows: NDArray, settings: Sequence[Any]) -> Iterator[Affine]:
        yield self.adjusted(rows).least_squares(np.empty((0, self.Y.shape[1])))


class Tuned(Formed):
    """A method at its best setting, on columns whose gaps are filled by their medians."""

    method: type[Method]

    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        classes = int(y.max()) + 1 if self.task == "classification" else 0
        scaler = BalancedScaler(self.n_covariates, self.feature_blocks, self.method.is_sparse, self.method.standardises)
        table, inputs = scaler.after_medians(X)
        kind = self.method if X.shape[1] > self.n_covariates else _NoFeatures
        method = kind(table, y, classes, self.n_covariates)
        position, link = choose(method, groups, self.seed)
        self.form_, self.settings_ = Chain((inputs, method.final(position), link)), method.named(position)
        return self


def choose(method: Method, groups: NDArray | None, seed: int) -> tuple[int, Form]:
    """Return the position of the best setting, and the form that makes predictions of its scores.

    The best has the least squared error in the inner folds, or for classes the least log loss once it is calibrated.
    """
    rows, classes = len(method.y), method.classes
    folds = list(enough_folds(inner_folds(rows, method.y if classes else None, groups, FOLDS, seed)))
    if not folds:
        return len(method.settings) // 2, Softmax() if classes else Rounded()
    scores = np.concatenate([method.held_out_scores(held) for held in folds], axis=1)
    truth = np.concatenate([method.Y[held] for held in folds])
    if not classes:
        return int(((scores - truth) ** 2).mean((1, 2)).argmin()), Rounded()
    calibrations = [calibration(of_setting, truth, with_intercepts=False) for of_setting in scores]
    best = int(np.argmin([calibrated.loss for calibrated in calibrations]))
    return best, calibrations[best].form()
