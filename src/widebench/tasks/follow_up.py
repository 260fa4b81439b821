"""How long a fold's rows were followed, and the Brier score of survival curves, which allows for that."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from widebench.tasks.hazards import censoring_weights, life_table
from widebench.tasks.task import HeldOut, Metric, Pooled, mean_of_rows

_LEAST_FOLLOWED = 0.2  # of the rows, so that no weight is much above 5
_STEPS = 50


def _weighing_rows(fold: HeldOut) -> NDArray:
    """Return the rows whose follow-up gives the weights: the training rows, or for new samples those themselves."""
    return fold.truth if fold.training is None else fold.training


def event_weights(fold: HeldOut) -> NDArray:
    """Return each row's weight as an event, 1 / G(T-) for the chance G of being followed, or 0 if it is censored."""
    return fold.truth["event"] * censoring_weights(_weighing_rows(fold), fold.truth["time"], just_before=True)


def follow_up_limit(fold: HeldOut) -> float:
    """Return the last time that a fifth of the dataset's rows outlast, or 0 if there is none.

    All folds share it, so that their scores measure the same thing. No model sees it.
    """
    table = life_table(fold.truth if fold.training is None else np.concatenate([fold.truth, fold.training]))
    outlasting = table.at_risk - table.events - table.censored
    return float(table.times[outlasting / table.at_risk[0] >= _LEAST_FOLLOWED].max(initial=0))


def _known(fold: HeldOut, times: NDArray) -> tuple[NDArray, NDArray]:
    """Return whether each row outlasts each time, and its weight there: 0 once it is censored (Graf et al. 1999)."""
    outlasts = fold.truth["time"][:, None] > times
    return outlasts, np.where(outlasts, censoring_weights(_weighing_rows(fold), times), event_weights(fold)[:, None])


def brier_losses(fold: HeldOut, times: NDArray, shares: NDArray) -> NDArray:
    """Return each row's weighted squared error, shaped (fits, rows), to which each of the times gives its share."""
    outlasts, weights = _known(fold, times)
    return np.array([(weights * (outlasts - fit.survival_at(times)) ** 2) @ shares for fit in fold.fits])


def _trapezoid(fold: HeldOut) -> tuple[NDArray, NDArray]:
    """Return even times from 0 to the limit of follow-up, and each one's share in a mean over them."""
    limit = follow_up_limit(fold)
    shares = np.full(_STEPS + 1, 1 / _STEPS if limit else np.nan)
    shares[[0, -1]] /= 2
    return np.linspace(0, limit, _STEPS + 1), shares


def _integrated_losses(fold: HeldOut) -> NDArray:
    return brier_losses(fold, *_trapezoid(fold))


def _pooled(folds: Sequence[HeldOut]) -> Pooled:
    return mean_of_rows(np.hstack([_integrated_losses(fold) for fold in folds]))


def _best_single_curve(folds: Sequence[HeldOut]) -> Pooled:
    """Return the score of the best curve for all rows, under the very weights that score the models."""
    times, shares = _trapezoid(folds[0])
    outlasts, weights = map(np.vstack, zip(*(_known(fold, times) for fold in folds), strict=True))
    curve = (weights * outlasts).sum(0) / np.maximum(weights.sum(0), np.finfo(float).tiny)
    return mean_of_rows(((weights * (outlasts - curve) ** 2) @ shares)[None])


INTEGRATED_BRIER = Metric(
    "integrated_brier",
    "integrated Brier score",
    False,
    lambda fold: _integrated_losses(fold).mean(1),
    _integrated_losses,
    lambda fold: _best_single_curve([fold]),
    pool=_pooled,
    pool_chance=_best_single_curve,
)
