"""The search that the tuned models share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widebench.models import forms
from widebench.models.estimators.covariates import solver
from widebench.models.estimators.holdout import enough_folds, inner_folds
from widebench.models.estimators.medians import MedianImputer
from widebench.models.estimators.scaling import BalancedScaler
from widebench.models.freezing import form_of
from widebench.tasks import TaskName

FOLDS = 5
_SHARPNESSES = np.geomspace(0.02, 50, 48)  # for scores of unit spread
_ROUNDING = 1e-6  # scores closer than this share of their size may have a loss that rounding makes ragged

Scorer = Callable[[NDArray], NDArray]  # from rows to a value each, or to a score for each class


@dataclass(frozen=True)
class Affine:
    weights: NDArray  # columns x outputs
    intercept: NDArray

    def __call__(self, X: NDArray) -> NDArray:
        return X @ self.weights + self.intercept

    def form(self) -> forms.Affine:
        return forms.Affine(self.weights, self.intercept)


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
        own, of_features = np.split(weights, [self.covariates.shape[1]])
        weights = np.vstack([own - self._of_features @ of_features, of_features])
        return Affine(weights, intercept - self._centre @ weights)


class Method(ABC):
    """Holds all the training rows, and fits any of them at a series of settings. No covariate is penalised."""

    standardises = True
    is_sparse = False
    gives_log_probabilities = False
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
    def path(self, rows: NDArray, settings: Sequence[Any]) -> Iterator[Scorer]:
        """Yield a fit for each setting."""

    def held_out_scores(self, held: NDArray) -> NDArray:
        """Return the scores, shaped (settings, held-out rows, outputs)."""
        X = self.design[held]
        return np.array([scorer(X) for scorer in self.path(~held, self.settings)])

    def final(self, position: int) -> Scorer:
        return next(self.path(np.ones(len(self.y), bool), [self.settings[position]]))


class _NoFeatures(Method):
    """Stands in for any method where only covariates are left."""

    settings = ((),)

    def path(self, rows: NDArray, settings: Sequence[Any]) -> Iterator[Affine]:
        yield self.adjusted(rows).least_squares(np.empty((0, self.Y.shape[1])))


class Tuned(BaseEstimator):
    """A method at its best setting: by squared error, or by log loss once the scores are scaled into probabilities.

    That scaling is one positive factor, so the predicted class is always the method's own.
    """

    n_covariates, feature_blocks = 0, None  # for pickles from before there were any

    def __init__(
        self,
        method: type[Method],
        task: TaskName,
        seed: int,
        n_covariates: int = 0,
        feature_blocks: NDArray | None = None,
    ) -> None:
        self.method = method
        self.task = task
        self.seed = seed
        self.n_covariates = n_covariates
        self.feature_blocks = feature_blocks

    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        classes = int(y.max()) + 1 if self.task == "classification" else 0
        scaler = StandardScaler() if self.method.standardises else "passthrough"
        if self.n_covariates or self.feature_blocks is not None:
            layout = self.n_covariates, self.feature_blocks
            scaler = BalancedScaler(*layout, self.method.is_sparse, self.method.standardises)
        self.inputs_ = make_pipeline(MedianImputer(), scaler)
        kind = self.method if X.shape[1] > self.n_covariates else _NoFeatures
        method = kind(self.inputs_.fit_transform(X.astype(float)), y, classes, self.n_covariates)
        position, self.sharpness_ = choose(
            method, inner_folds(len(y), y if classes else None, groups, FOLDS, self.seed)
        )
        self.setting_, self.scorer_ = method.settings[position], method.final(position)
        return self

    def form(self) -> forms.Form:
        steps = [form_of(self.inputs_), form_of(self.scorer_)]
        if self.task == "classification":
            classes = self.scores(np.zeros((1, self.inputs_[0].medians_.size))).shape[1]
            steps += [forms.Affine(self.sharpness_ * np.eye(classes), np.zeros(classes)), forms.Softmax()]
        return forms.Chain(tuple(steps))

    def chosen_settings(self) -> dict[str, Any]:
        """Return the setting that the inner folds chose, by name."""
        values = self.setting_ if isinstance(self.setting_, tuple) else (self.setting_,)
        return dict(zip(self.method.setting_names, values, strict=True)) if values else {}

    def predict(self, X: NDArray) -> NDArray:
        scores = self.scores(X)
        return scores.argmax(1) if self.task == "classification" else scores[:, 0]

    def predict_proba(self, X: NDArray) -> NDArray:
        return softmax(self.sharpness_ * self.scores(X), axis=1)

    def scores(self, X: NDArray) -> NDArray:
        return self.scorer_(self.inputs_.transform(X.astype(float)))


def choose(method: Method, fold_of_row: NDArray) -> tuple[int, float]:
    """Return the position of the best setting, and the factor for its scores."""
    folds = list(enough_folds(fold_of_row))
    if not folds or (method.classes and not method.Y[np.any(folds, 0)].any(0).all()):  # a class is all one group
        return len(method.settings) // 2, 1.0
    scores = np.concatenate([method.held_out_scores(held) for held in folds], axis=1)
    truth = np.concatenate([method.Y[held] for held in folds])
    if not method.classes:
        return int(((scores - truth) ** 2).mean((1, 2)).argmin()), 1.0
    if method.gives_log_probabilities:
        return int(_log_losses(scores, truth).argmin()), 1.0
    return best_sharpened(scores, truth)


def best_sharpened(scores: NDArray, truth: NDArray) -> tuple[int, float]:
    """Return the candidate, and the factor for its scores, whose softmax has the least log loss.

    `scores` is shaped (candidates, rows, classes), and `truth` holds the rows' class indicators.
    """
    # As in Platt scaling, labels are softened, or scores that separate the classes would become certainties.
    softened = (truth * len(truth) + 1) / (len(truth) + truth.shape[1])
    found, place = [], len(_SHARPNESSES) // 2
    for candidate, own in enumerate(scores):
        spread = np.sqrt(own.var(1).mean())
        factors = _SHARPNESSES / (spread + 1e-12)
        loss = cache(partial(_sharpened_loss, own, softened, factors))
        if spread > _ROUNDING * max(1, np.abs(own).max()):
            place = _downhill(loss, place)
        else:
            place = min(range(len(factors)), key=loss)
        found.append((loss(place), candidate, float(factors[place])))
    return min(found)[1:]


def _sharpened_loss(scores: NDArray, truth: NDArray, factors: NDArray, place: int) -> float:
    return _log_losses(factors[place] * scores[None], truth)[0]


def _downhill(loss: Callable[[int], float], place: int) -> int:
    """Return the first place of the least loss. The loss is convex in the sharpness, so no other valley is missed."""
    while place + 1 < len(_SHARPNESSES) and loss(place + 1) < loss(place):
        place += 1
    while place > 0 and loss(place - 1) <= loss(place):
        place -= 1
    return place


def _log_losses(scores: NDArray, truth: NDArray) -> NDArray:
    """Return each candidate's log loss, from scores shaped (candidates, rows, classes)."""
    return -(log_softmax(scores, axis=2) * truth).sum(2).mean(1)
