"""Ridge, partial least squares and a least-squares support-vector machine, all from one product of the rows."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator

from widebench.models import forms
from widebench.models.estimators.holdout import ENOUGH_HELD_OUT, enough_folds, inner_folds
from widebench.models.estimators.sharing import SHARED
from widebench.models.estimators.survival.cox import held_out_losses
from widebench.models.estimators.survival.paths import ridge_path
from widebench.models.estimators.tuned.pls import PartialLeastSquaresOnAxes
from widebench.models.estimators.tuned.search import FOLDS, Affine, choose
from widebench.models.estimators.wide import MOST_LANDMARKS
from widebench.models.estimators.wide.axes import Axes, RidgeFits, axes_of_columns, axes_of_kernel
from widebench.models.estimators.wide.calibration import calibration
from widebench.models.estimators.wide.products import Scaled, products_of, scaled, squared_distances, squares_of
from widebench.tasks import TaskName

# Penalties are in units of a row's mean square on the axes, so that one grid serves every table and kernel.
_PENALTIES = np.geomspace(100, 1e-3, 16)
_COX_PENALTIES = np.geomspace(300, 0.03, 9)
_HOPELESS = 2.0  # in log likelihood
_GROUP_FOLDS = 10
_WIDTHS = (1.0, 0.3)  # of the radial kernel, as shares of the mean squared distance
_ROWS_A_PART = 2_000


class _Fit(NamedTuple):
    loss: float  # on held-out rows
    scorer: Affine  # of the covariates and the inputs
    settings: dict[str, Any]


def _targets(task: TaskName, y: NDArray) -> NDArray:
    return np.equal.outer(y, np.arange(y.max() + 1)).astype(float) if task == "classification" else y[:, None]


def _least_squares(axes: Axes, task: TaskName, y: NDArray, groups: NDArray | None, seed: int) -> _Fit:
    """Return the ridge fit with the least error on rows left out: one at a time, or in folds of whole groups."""
    Y, count = _targets(task, y), len(y)
    fits = RidgeFits(axes, Y, _PENALTIES * (axes.variances.sum() / count or 1))
    if groups is None or groups.max() + 1 in (1, count):
        rows = np.random.default_rng(seed).permutation(count)[: 2 * ENOUGH_HELD_OUT]
        errors, shifts = fits.errors_without_each(rows), (Y[rows] - Y.mean(0)) / (count - 1)
    else:
        folds = _group_folds(groups, seed)
        rows = np.concatenate(folds)
        errors = np.concatenate([fits.errors_without_all(own) for own in folds], axis=1)
        shifts = np.vstack([np.tile((Y[own] - Y.mean(0)).sum(0) / (count - len(own)), (len(own), 1)) for own in folds])
    losses = np.mean(errors**2, axis=(1, 2))
    best = int(losses.argmin())
    scorer = fits.scorer(best)
    if task == "classification":
        # Leaving rows out moves the mean away from their class, which would hide a weak signal.
        slope, intercepts = calibration(Y[rows] - errors[best] + shifts, Y[rows])
        scorer = Affine(slope * scorer.weights, slope * scorer.intercept + intercepts)
    return _Fit(losses[best], scorer, {"penalty": float(_PENALTIES[best])})


def _group_folds(groups: NDArray, seed: int) -> list[NDArray]:
    """Return the rows of some folds of whole groups. Many rows make many small folds, of which a few are enough."""
    fold_of_group = np.random.default_rng(seed).permutation(groups.max() + 1) % max(_GROUP_FOLDS, len(groups) // 100)
    return [np.flatnonzero(held) for held in enough_folds(fold_of_group[groups])]


def _cox(axes: Axes, y: NDArray, groups: NDArray | None, seed: int) -> _Fit:
    """Return the ridge Cox fit with the best cross-validated partial likelihood."""
    covariates, design = axes.covariates.shape[1], np.hstack([axes.covariates, axes.coordinates])
    penalties = (_COX_PENALTIES * (axes.variances.sum() / len(y) or 1)).tolist()
    path = partial(ridge_path, design, y, covariates)
    fold_of_row = inner_folds(len(y), y["event"].astype(int), groups, FOLDS, seed)
    losses = held_out_losses(path, penalties, design, y, fold_of_row, _HOPELESS)
    best = int(np.argmin(losses)) if losses else len(penalties) // 2
    *_, weights = path(penalties[best % 2 : best + 1 : 2])
    scorer = axes.scorer((design @ weights)[:, None], weights[covariates:, None])
    return _Fit(min(losses, default=0), scorer, {"penalty": float(_COX_PENALTIES[best])})


class _OnAxes(BaseEstimator):
    is_shared = True
    settings_: dict[str, Any]

    def __init__(
        self, task: TaskName, seed: int = 0, n_covariates: int = 0, feature_blocks: NDArray | None = None
    ) -> None:
        self.task = task
        self.seed = seed
        self.n_covariates = n_covariates
        self.feature_blocks = feature_blocks

    def _fit_on(self, axes: Axes, y: NDArray, groups: NDArray | None) -> _Fit:
        if self.task == "survival":
            return _cox(axes, y, groups, self.seed)
        return _least_squares(axes, self.task, y, groups, self.seed)

    def _scores(self, X: NDArray) -> NDArray:
        raise NotImplementedError

    def _link(self) -> forms.Form:
        return forms.Softmax() if self.task == "classification" else forms.Rounded()

    def chosen_settings(self) -> dict[str, Any]:
        """Return the settings that held-out rows chose."""
        return self.settings_

    def predict(self, X: NDArray) -> NDArray:
        scores = self._scores(X)
        if self.task == "classification":
            return scores.argmax(1)
        return scores[:, 0].round(10)  # as in `Cox`, so that equal rows tie

    def predict_proba(self, X: NDArray) -> NDArray:
        return softmax(self._scores(X), axis=1)


def _is_narrow(rows: Scaled) -> bool:
    return rows.features.shape[1] <= min(len(rows.table), MOST_LANDMARKS)


def _linear_axes(X: NDArray, rows: Scaled) -> Axes:
    if _is_narrow(rows):
        return axes_of_columns(rows.covariates, rows.features)
    products = products_of(X, rows)
    return axes_of_kernel(rows.covariates, products.values, products.landmarks)


class WideRidge(_OnAxes):
    """Ridge on the target, on class indicators or in a Cox model. It ends as a weight for each column."""

    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        rows = scaled(X, self.n_covariates, self.feature_blocks)
        _, scorer, self.settings_ = self._fit_on(SHARED.once(_linear_axes, X, rows), y, groups)
        if not _is_narrow(rows):
            on_covariates, on_landmarks = np.split(scorer.weights, [self.n_covariates])
            on_rows = np.zeros((len(X), on_landmarks.shape[1]), np.float32)
            on_rows[products_of(X, rows).landmarks] = on_landmarks
            scorer = Affine(np.vstack([on_covariates, (on_rows.T @ rows.features).T]), scorer.intercept)
        self.fill_, self.scorer_ = rows.scaling.centres.astype(float), rows.scaling.undone(scorer)
        return self

    def form(self) -> forms.Form:
        return forms.Chain((forms.Fill(self.fill_), self.scorer_.form(), self._link()))

    def _scores(self, X: NDArray) -> NDArray:
        return self.scorer_(np.where(np.isnan(X), self.fill_, X))


class WidePls(WideRidge):
    """Partial least squares. On the rows' axes it is the same fit as on the columns."""

    def _fit_on(self, axes: Axes, y: NDArray, groups: NDArray | None) -> _Fit:
        classes = int(y.max()) + 1 if self.task == "classification" else 0
        design = np.hstack([axes.covariates, axes.coordinates])
        if not len(axes.variances):
            return super()._fit_on(axes, y, groups)
        method = PartialLeastSquaresOnAxes(design, y, classes, self.n_covariates)
        place, sharpness = choose(method, inner_folds(len(y), y if classes else None, groups, FOLDS, self.seed))
        fit = next(method.path(np.ones(len(y), bool), [method.settings[place]]))
        scorer = axes.scorer(sharpness * fit(design), sharpness * fit.weights[self.n_covariates :])
        return _Fit(0, scorer, {"components": method.settings[place]})


@dataclass(frozen=True)
class _Kernel:
    """Tanimoto's similarity for bits, and else a radial one."""

    name: str
    width: float  # in squared distance

    def __call__(self, distances: NDArray, bits: NDArray, landmark_bits: NDArray) -> NDArray:
        if self.name == "radial":
            return np.exp(distances / -self.width)
        both = bits[:, None] + landmark_bits + 1e-3  # so that rows with no bits are alike
        return (both - distances) / (both + distances)


class WideSvm(_OnAxes):
    """Ridge on a kernel (Suykens and Vandewalle, 1999). Covariates enter beside the kernel, as linear terms."""

    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        rows = scaled(X, self.n_covariates, self.feature_blocks)
        products, self.scaling_ = products_of(X, rows), rows.scaling
        self.landmarks_ = rows.features if products.is_whole else rows.features[products.landmarks]
        bits = self._bits(rows.features)
        self.squares_, self.bits_ = products.squares[products.landmarks], bits[products.landmarks]
        distances = squared_distances(products.values, products.squares, self.squares_)
        mean = float(distances.mean()) or 1.0
        kernels = [_Kernel("Tanimoto", 0)] if rows.scaling.has_bits else [_Kernel("radial", w * mean) for w in _WIDTHS]
        if self.task == "survival":  # each Cox path costs many fits
            kernels = kernels[:1]
        fits = []
        for kernel in kernels:
            axes = axes_of_kernel(rows.covariates, kernel(distances, bits, self.bits_), products.landmarks)
            fits.append((self._fit_on(axes, y, groups), kernel))
            del axes  # before the next are made, as they are most of the memory
        (_, self.scorer_, settings), self.kernel_ = min(fits, key=lambda pair: pair[0].loss)
        self.settings_ = {"kernel": self.kernel_.name, **settings}
        if self.kernel_.name == "radial":
            self.settings_["width"] = round(self.kernel_.width / mean, 6)
        return self

    def form(self) -> forms.Form:
        name, centres = self.kernel_.name.lower(), self.scaling_.centres[self.n_covariates :]
        kernel = forms.Kernel(name, self.landmarks_, self.squares_, self.scorer_.form(), self.kernel_.width, centres)  # type: ignore[arg-type]
        return forms.Chain((self.scaling_.form(), kernel, self._link()))

    def _bits(self, features: NDArray) -> NDArray:
        if not self.scaling_.has_bits:
            return np.zeros(len(features))
        return squares_of(features + self.scaling_.centres[self.n_covariates :])

    def _scores(self, X: NDArray) -> NDArray:
        # In double precision, so that a row's score does not depend on the rows that come with it.
        landmarks, parts = self.landmarks_.astype(float), []
        for part in np.split(X, range(_ROWS_A_PART, len(X), _ROWS_A_PART)):
            covariates, features = np.hsplit(self.scaling_(part), [self.n_covariates])
            distances = squared_distances(features @ landmarks.T, squares_of(features), self.squares_)
            similarities = self.kernel_(distances, self._bits(features), self.bits_)
            parts.append(self.scorer_(np.hstack([covariates, similarities])))
        return np.vstack(parts)
