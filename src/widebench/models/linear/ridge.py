"""Ridge on the principal axes of the rows, for classes, values and times. PLS and the least-squares SVM build on it."""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from widebench.models.builtin import MOST_LANDMARKS
from widebench.models.estimators.calibration import calibration
from widebench.models.estimators.freezing import Formed
from widebench.models.estimators.holdout import ENOUGH_HELD_OUT, enough_folds
from widebench.models.estimators.products import Scaled, products_of, scaled
from widebench.models.estimators.sharing import SHARED
from widebench.models.forms import Affine, Chain, Fill, Form, Rounded
from widebench.models.linear.axes import Axes, RidgeFits, axes_of_columns, axes_of_kernel
from widebench.models.linear.cox import best_penalty
from widebench.models.linear.cox_paths import ridge_path
from widebench.tasks import TaskName

# Penalties are in units of a row's mean square on the axes, so that one grid serves every table and kernel.
PENALTIES = np.geomspace(100, 1e-3, 16)
_COX_PENALTIES = np.geomspace(300, 0.03, 9)
_HOPELESS = 2.0  # in log likelihood
_GROUP_FOLDS = 10


class AxesFit(NamedTuple):
    """A fit at the settings that held-out rows chose."""

    scorer: Affine  # of the covariates and the axes' inputs
    link: Form  # from its scores to predictions
    settings: dict[str, Any]
    loss: float = 0  # on the held-out rows


def ridge_on(axes: Axes, task: TaskName, y: NDArray, groups: NDArray | None, seed: int) -> AxesFit:
    """Return the ridge fit to the target, to class indicators, or in a Cox model."""
    return _cox(axes, y, groups, seed) if task == "survival" else _least_squares(axes, task, y, groups, seed)


def _least_squares(axes: Axes, task: TaskName, y: NDArray, groups: NDArray | None, seed: int) -> AxesFit:
    """Return the ridge fit with the least error on rows left out: one at a time, or in folds of whole groups."""
    Y, count = np.eye(y.max() + 1)[y] if task == "classification" else y[:, None], len(y)
    fits = RidgeFits(axes, Y, PENALTIES * axes.mean_square)
    # Leaving rows out moves the mean away from their class by a shift, which would hide a weak signal.
    centred = Y - Y.mean(0)
    if groups is None or groups.max() + 1 in (1, count):
        rows = np.random.default_rng(seed).permutation(count)[: 2 * ENOUGH_HELD_OUT]
        errors, shifts = fits.errors_without_each(rows), centred[rows] / (count - 1)
    else:
        folds = _group_folds(groups, seed)
        rows = np.concatenate(folds)
        errors = np.concatenate([fits.errors_without_all(held) for held in folds], axis=1)
        shifts = np.vstack([np.tile(centred[held].sum(0) / (count - len(held)), (len(held), 1)) for held in folds])
    losses = np.mean(errors**2, axis=(1, 2))
    best = int(losses.argmin())
    link = calibration(Y[rows] - errors[best] + shifts, Y[rows]).form() if task == "classification" else Rounded()
    return AxesFit(fits.scorer(best), link, {"penalty": float(PENALTIES[best])}, losses[best])


def _group_folds(groups: NDArray, seed: int) -> list[NDArray]:
    """Return the rows of some folds of whole groups. Many rows make many small folds, of which a few are enough."""
    fold_of_group = np.random.default_rng(seed).permutation(groups.max() + 1) % max(_GROUP_FOLDS, len(groups) // 100)
    return [np.flatnonzero(held) for held in enough_folds(fold_of_group[groups])]


def _cox(axes: Axes, y: NDArray, groups: NDArray | None, seed: int) -> AxesFit:
    """Return the ridge Cox fit with the best cross-validated partial likelihood."""
    covariates, design = axes.covariates.shape[1], np.hstack([axes.covariates, axes.coordinates])
    penalties = (_COX_PENALTIES * axes.mean_square).tolist()
    path = partial(ridge_path, design, y, covariates)
    best, loss = best_penalty(path, penalties, design, y, groups, seed, _HOPELESS)
    # Each fit starts from the one before. Every second penalty on the way to the best is close enough for that.
    every_second = penalties[best::-2]
    *_, weights = path(reversed(every_second))
    scorer = axes.scorer((design @ weights)[:, None], weights[covariates:, None])
    return AxesFit(scorer, Rounded(), {"penalty": float(_COX_PENALTIES[best])}, loss)


def _is_narrow(rows: Scaled) -> bool:
    return rows.features.shape[1] <= min(len(rows.table), MOST_LANDMARKS)


def _linear_axes(X: NDArray, rows: Scaled) -> Axes:
    if _is_narrow(rows):
        return axes_of_columns(rows.covariates, rows.features)
    products = products_of(X, rows)
    return axes_of_kernel(rows.covariates, products.values, products.landmarks)


class Ridge(Formed):
    """Ridge of standardised columns. It ends as a weight for each of them."""

    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        rows = scaled(X, self.n_covariates, self.feature_blocks)
        scorer, link, self.settings_, _ = self._fit_on(SHARED.once(_linear_axes, X, rows=rows), y, groups)
        weights = scorer.weights
        if not _is_narrow(rows):
            on_covariates, on_landmarks = np.split(weights, [self.n_covariates])
            on_rows = np.zeros((len(X), on_landmarks.shape[1]), np.float32)
            on_rows[products_of(X, rows).landmarks] = on_landmarks
            weights = np.vstack([on_covariates, (on_rows.T @ rows.features).T])
        centres, weights = rows.scaling.centres, weights / rows.scaling.scales[:, None]
        self.form_ = Chain((Fill(rows.scaling.fill), Affine(weights, scorer.intercept - centres @ weights), link))
        return self

    def _fit_on(self, axes: Axes, y: NDArray, groups: NDArray | None) -> AxesFit:
        return ridge_on(axes, self.task, y, groups, self.seed)
