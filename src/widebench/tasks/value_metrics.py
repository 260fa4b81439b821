"""The metrics of regression. Many fits are scored on one fold at once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widebench.tasks.predictions import Predictions
from widebench.tasks.ranking import sorted_with_ties
from widebench.tasks.task import HeldOut, Metric, Pooled, fixed_chance, joined, mean_of_rows, pooled_rows


def rmse(truth: NDArray, predicted: NDArray) -> NDArray:
    """Return the root mean squared error over the last axis."""
    return np.sqrt(((predicted - truth) ** 2).mean(-1))


def _squared_errors(fold: HeldOut) -> NDArray:
    return (fold.predicted - fold.truth) ** 2


def _rmse_effects(fold: HeldOut) -> NDArray:
    squares, others = _squared_errors(fold), len(fold.truth) - 1
    return -others * np.sqrt(np.maximum(0, squares.sum(1, keepdims=True) - squares) / others)


def _r2(fold: HeldOut) -> NDArray:
    """Return R², or NaN if the fold's truth does not vary."""
    if np.ptp(fold.truth) == 0:
        return np.full(len(fold.fits), np.nan)
    return 1 - _squared_errors(fold).mean(1) / fold.truth.var()


def _r2_effects(fold: HeldOut) -> NDArray:
    """Return the effects with the truth's variance held fixed, as it is the same for all models."""
    return _squared_errors(fold) / fold.truth.var()


def _pooled_r2(folds: Sequence[HeldOut]) -> Pooled:
    """Return R² over all rows, as 1 minus a ratio of two losses. A row adds to both, which narrows its interval."""
    whole = joined(folds)
    if np.ptp(whole.truth) == 0:
        return Pooled(_r2(whole), np.zeros(whole.predicted.shape))
    losses, spread = _squared_errors(whole), (whole.truth - whole.truth.mean()) ** 2
    ratios = losses.sum(1) / spread.sum()
    return Pooled(1 - ratios, (ratios[:, None] * spread - losses) / spread.sum())


def _absolute_errors(fold: HeldOut) -> NDArray:
    return np.abs(fold.predicted - fold.truth)


def _rmse(fold: HeldOut) -> NDArray:
    return rmse(fold.truth, fold.predicted)


def _rmse_of_mean(fold: HeldOut) -> Pooled:
    guess = Predictions(np.full(len(fold.truth), fold.truth.mean()))
    return pooled_rows(replace(fold, fits=[guess]), _rmse, _rmse_effects, higher=False)


def _mae_of_median(fold: HeldOut) -> Pooled:
    return mean_of_rows(np.abs(fold.truth - np.median(fold.truth))[None])


def _centred(values: NDArray) -> NDArray:
    """Return values less their mean over the last axis: exactly 0 if they are all the same."""
    shifted = values - values[..., :1]
    return shifted - shifted.mean(-1, keepdims=True)


def _centred_ranks(values: NDArray) -> NDArray:
    """Return mid-ranks over the last axis, as shares of the rows, less their mean."""
    table = np.atleast_2d(values)
    leads = np.zeros(table.shape)  # the rows below, less the rows above
    for sign in (1, -1):
        order, last = sorted_with_ties(sign * table)
        leads[np.arange(len(table))[:, None], order] += sign * last
    return leads.reshape(values.shape) / (2 * table.shape[1])


def _cosine(products: NDArray, squares: NDArray, true_squares: NDArray) -> NDArray:
    """Return a correlation from its sums. A constant prediction has 0, so that a failed fit has a score."""
    scale = np.sqrt(np.maximum(0, squares)) * np.sqrt(np.maximum(0, true_squares))
    return np.clip(np.divide(products, scale, out=np.zeros(scale.shape), where=scale > 0), -1, 1)


def _correlation(name: str, label: str, centred: Callable[[NDArray], NDArray]) -> Metric:
    """Return Pearson's correlation of what `centred` makes of the truth and the predictions."""

    def prepared(fold: HeldOut) -> HeldOut:
        return replace(fold, truth=centred(fold.truth), fits=list(map(Predictions, centred(fold.predicted))))

    def score(fold: HeldOut) -> NDArray:
        if not fold.truth.any():
            return np.full(len(fold.fits), np.nan)
        return _cosine(fold.predicted @ fold.truth, (fold.predicted**2).sum(1), fold.truth @ fold.truth)

    def row_effects(fold: HeldOut) -> NDArray:
        """Ranks are not taken again without each row, which changes little."""
        x, y, others = fold.predicted, fold.truth, len(fold.truth) - 1
        sums = (terms.sum(-1, keepdims=True) - terms * (others + 1) / others for terms in (x * y, x * x, y * y))
        return others * _cosine(*sums)

    def pool(folds: Sequence[HeldOut]) -> Pooled:
        # Each fold is centred on its own: across folds, a constant model's predictions fall as the truth rises.
        return pooled_rows(joined([prepared(fold) for fold in folds]), score, row_effects, higher=True)

    return Metric(
        name,
        label,
        True,
        lambda fold: score(prepared(fold)),
        lambda fold: row_effects(prepared(fold)),
        fixed_chance(0),
        (-1, 1),
        pool,
        within_folds=True,
    )


def _mae(fold: HeldOut) -> NDArray:
    return _absolute_errors(fold).mean(1)


_LOSS: dict[str, Any] = {"bounds": (0, np.inf), "in_target_units": True}
_SQUARED: dict[str, Any] = {"losses": _squared_errors, "swayed_by_outliers": True, "gains_from_refit": True}
VALUE_METRICS = (
    Metric("rmse", "RMSE", False, _rmse, _rmse_effects, _rmse_of_mean, **_LOSS, **_SQUARED),
    Metric("r2", "R²", True, _r2, _r2_effects, fixed_chance(0), (-np.inf, 1), _pooled_r2, **_SQUARED),
    replace(_correlation("pearson", "Pearson correlation", _centred), swayed_by_outliers=True),
    _correlation("spearman", "Spearman correlation", _centred_ranks),
    Metric("mae", "MAE", False, _mae, _absolute_errors, _mae_of_median, swayed_by_outliers=True, **_LOSS),
)
