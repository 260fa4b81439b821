"""Tests of whether one model beats another on one dataset, from their errors on shared folds."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from math import erfc, sqrt
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

_MOST_FOLDS_EXACT = 100


class PairedTest(Protocol):
    """A test of every pair of models on one dataset. Models are given by their positions."""

    def p_value(self, a: int, b: int) -> float:
        """Return p for the claim that model `a` has lower errors than model `b`."""

    def beats(self, a: int, b: int, alpha: float) -> bool: ...


def paired_differences(ours: NDArray, theirs: NDArray) -> NDArray:
    """Return differences by fold (the last axis), relative to the largest error and rounded, so noise is a tie."""
    scale = np.maximum(np.abs(ours).max(-1, keepdims=True), np.abs(theirs).max(-1, keepdims=True))
    return np.round((ours - theirs) / np.where(scale > 0, scale, 1), 10)


class Wilcoxon:
    """One-sided signed ranks (Wilcoxon 1945), with zeros dropped. Exact given the ties, up to 100 folds."""

    def __init__(self, errors: NDArray) -> None:
        models = len(errors)
        upper = np.triu_indices(models, 1)
        differences = paired_differences(*np.nan_to_num(errors)[np.array(upper)])
        differences = np.take_along_axis(differences, np.abs(differences).argsort(1), 1)
        self._ranks = _doubled_ranks(np.abs(differences))
        self._pair = np.zeros((models, models), int)
        self._pair[upper] = self._pair.T[upper] = np.arange(len(differences))

        losing = np.zeros((models, models))  # the rank sum of the folds that the row's model loses
        losing[upper] = (self._ranks * (differences > 0)).sum(1)
        losing.T[upper] = (self._ranks * (differences < 0)).sum(1)
        spread = np.zeros((models, models))
        spread[upper] = spread.T[upper] = np.sqrt((self._ranks**2).sum(1))
        z = np.divide(losing.T - losing, spread, out=np.zeros_like(spread), where=spread > 0)
        self._losing, self._z = losing, z.tolist()
        self._at_most = np.where(z > 0, np.exp(-(z**2) / 2), 1).tolist()  # Hoeffding's bound on p

    def p_value(self, a: int, b: int) -> float:
        ranks = self._ranks[self._pair[a, b]] if a != b else np.array([])
        ranks = ranks[ranks > 0]
        if len(ranks) > _MOST_FOLDS_EXACT:
            return erfc(self._z[a][b] / sqrt(2)) / 2
        return _share_of_signs(tuple(ranks.tolist()), int(self._losing[a, b]))

    def beats(self, a: int, b: int, alpha: float) -> bool:
        # Most pairs are far from the threshold, on one side or the other, and need no exact count.
        if self._at_most[a][b] < alpha:
            return True
        return (self._z[a][b] > 0 or alpha > 0.5) and self.p_value(a, b) < alpha


@dataclass(frozen=True)
class Among:
    """A test of some of the models, asked about them by their places among all."""

    test: PairedTest
    places: Mapping[int, int]

    def p_value(self, a: int, b: int) -> float:
        return self.test.p_value(self.places[a], self.places[b])

    def beats(self, a: int, b: int, alpha: float) -> bool:
        return self.test.beats(self.places[a], self.places[b], alpha)


class TTest:
    """A t test of every pair. p is doubled, because the better of two is picked after looking."""

    def __init__(self, difference: NDArray, variance: NDArray, degrees: NDArray | float) -> None:
        certain = np.where(difference < 0, -np.inf, np.inf)
        t = np.divide(difference, np.sqrt(variance), out=certain, where=variance > 0)
        p = np.minimum(1, 2 * stdtr(degrees, t))
        self._p = np.where(np.isnan(p), 1, p).tolist()

    def p_value(self, a: int, b: int) -> float:
        return self._p[a][b]

    def beats(self, a: int, b: int, alpha: float) -> bool:
        return self._p[a][b] < alpha


def holm_adjusted(p: NDArray) -> NDArray:
    """Return p-values adjusted for their number (Holm 1979).

    >>> holm_adjusted(np.array([0.04, 0.01, 0.03])).tolist()
    [0.06, 0.03, 0.06]
    """
    order, adjusted = p.argsort(), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(1, adjusted)


def corrected_t(errors: NDArray, test_share: float) -> TTest:
    """Return the corrected resampled t test of every pair, from `errors` shaped (models, folds)."""
    differences = paired_differences(errors[:, None], errors)
    return TTest(np.round(differences.mean(2), 12), corrected_variance(differences, test_share), errors.shape[1] - 1)


def corrected_variance(by_fold: NDArray, test_share: float) -> NDArray:
    """Return the variance of the mean over the last axis, allowing for shared rows (Nadeau and Bengio 2003)."""
    folds = by_fold.shape[-1]
    return (1 / folds + test_share) * by_fold.var(-1) * folds / max(1, folds - 1)


def _doubled_ranks(sizes: NDArray) -> NDArray:
    """Return twice the mid-ranks, so whole numbers, within sorted rows. Zeros get rank 0 and are not counted."""
    places = np.arange(sizes.shape[1])
    starts_run = np.diff(sizes, axis=1, prepend=-1) != 0
    ends_run = np.diff(sizes, axis=1, append=-1) != 0
    first = np.maximum.accumulate(np.where(starts_run, places, 0), axis=1)
    last = np.minimum.accumulate(np.where(ends_run, places, places[-1])[:, ::-1], axis=1)[:, ::-1]
    zeros = (sizes == 0).sum(1, keepdims=True)
    return np.where(sizes > 0, first + last + 2 - 2 * zeros, 0)


@lru_cache(maxsize=4096)
def _share_of_signs(ranks: tuple[int, ...], observed: int) -> float:
    """Return the share of the subsets of `ranks` that sum to `observed` or less."""
    shares = np.zeros(observed + 1)  # by the sum, of the subsets of the ranks so far
    shares[0] = 1
    for rank in ranks:
        with_rank = np.concatenate([np.zeros(rank), shares])[: len(shares)]
        shares = (shares + with_rank) / 2
    return float(shares.sum())
