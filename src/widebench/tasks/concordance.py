"""How well risks order the times of events: Harrell's and Uno's concordance, and the AUROC at a horizon."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from widebench.tasks.follow_up import event_weights, follow_up_limit
from widebench.tasks.ranking import sorted_with_ties
from widebench.tasks.task import HeldOut, Metric, Pooled, fixed_chance, pooled_pairs


class Pairing(NamedTuple):
    """Which rows are compared. Each is paired with all those at a later stage, and gives these pairs its weight."""

    stages: NDArray  # from 0
    weights: NDArray


def _by_time(truth: NDArray, weights: NDArray) -> Pairing:
    """Pair each event with the rows that outlast it, among them those censored at its very time."""
    event_times = np.unique(truth["time"][truth["event"]])
    # An event's stage is odd, and the rows censored before the next event share the even one that follows.
    stages = 2 * event_times.searchsorted(truth["time"], "right") - truth["event"]
    return Pairing(stages, truth["event"] * weights)


def _harrell(fold: HeldOut) -> Pairing:
    return _by_time(fold.truth, np.ones(len(fold.truth)))


def _uno(fold: HeldOut) -> Pairing:
    """Weigh a pair twice, as it is seen only if both its rows were followed until just before the event."""
    return _by_time(fold.truth, (fold.truth["time"] < follow_up_limit(fold)) * event_weights(fold) ** 2)


def _at_horizon(horizon: float, fold: HeldOut) -> Pairing:
    outlasts = fold.truth["time"] > horizon
    return Pairing(outlasts.astype(int), ~outlasts * event_weights(fold))


def _later_and_lower(stages: NDArray, risks: NDArray, weights: NDArray) -> NDArray:
    """Return, for each fit and row, the weight of the rows at a later stage with a lower risk. A tie counts half.

    Two stages first differ at one binary digit, so a sort for each digit meets every pair once: n log² n in all.
    """
    fits, rows = risks.shape
    ranks = np.empty(risks.shape, np.int64)
    np.put_along_axis(ranks, *sorted_with_ties(risks), axis=1)
    found = np.zeros(risks.shape)
    for digit in range(int(stages.max()).bit_length()):
        later, blocks = (stages >> digit) % 2 == 1, stages >> (digit + 1)
        starts = (np.arange(fits)[:, None] * (blocks.max() + 1) + blocks) * rows
        keys = starts + ranks
        order = keys[:, later].argsort(1)
        ordered = np.take_along_axis(keys[:, later], order, 1).ravel()
        running = np.append(0, weights[later][order].cumsum())
        earlier = keys[:, ~later]
        below, not_above = (running[ordered.searchsorted(earlier, side)] for side in ("left", "right"))
        found[:, ~later] += (below + not_above) / 2 - running[ordered.searchsorted(starts[:, ~later])]
    return found


def _pairs_led(pairing: Pairing) -> NDArray:
    """Return the weight of the pairs in which each row is the earlier."""
    return pairing.weights * (len(pairing.stages) - np.bincount(pairing.stages).cumsum()[pairing.stages])


def _share_in_order(pairing: Pairing, risks: NDArray) -> NDArray:
    if not (pairs := _pairs_led(pairing).sum()):
        return np.full(len(risks), np.nan)
    return (_later_and_lower(pairing.stages, risks, np.ones(risks.shape[1])) * pairing.weights).sum(1) / pairs


def _wins_and_pairs(pairing: Pairing, risks: NDArray) -> tuple[NDArray, NDArray]:
    """Return the weight of the pairs that each row is ordered rightly in, for each fit, and of all that it is in."""
    stages, weights = pairing
    as_earlier = weights * _later_and_lower(stages, risks, np.ones(len(stages)))
    as_later = _later_and_lower(stages.max() - stages, -risks, weights)
    before = np.append(0, np.bincount(stages, weights).cumsum())[stages]
    return as_earlier + as_later, _pairs_led(pairing) + before


def concordance(truth: NDArray, risks: NDArray) -> NDArray:
    """Return Harrell's concordance for risks shaped (fits, rows), or NaN if no two rows can be compared."""
    return _share_in_order(_by_time(truth, np.ones(len(truth))), risks)


def has_comparable_pair(truth: NDArray) -> bool:
    """Return whether some row is known to have outlasted another."""
    return bool(_pairs_led(_by_time(truth, np.ones(len(truth)))).any())


def _pair_metric(name: str, label: str, pairing: Callable[[HeldOut], Pairing]) -> Metric:
    def score(fold: HeldOut) -> NDArray:
        return _share_in_order(pairing(fold), fold.predicted)

    def row_effects(fold: HeldOut) -> NDArray:
        """A row that is in every pair leaves no score without it, so it is given no effect."""
        wins, pairs = _wins_and_pairs(pairing(fold), fold.predicted)
        if not pairs.any():
            return np.zeros(wins.shape)
        all_wins, all_pairs = wins.sum(1, keepdims=True) / 2, pairs.sum() / 2
        needed = np.isclose(pairs, all_pairs)
        without = np.where(needed, all_wins, all_wins - wins) / np.where(needed, all_pairs, all_pairs - pairs)
        return (len(pairs) - 1) * without

    def pool(folds: Sequence[HeldOut]) -> Pooled:
        return pooled_pairs(*zip(*(_wins_and_pairs(pairing(fold), fold.predicted) for fold in folds), strict=True))

    return Metric(name, label, True, score, row_effects, fixed_chance(0.5), pool=pool, within_folds=True)


def horizon_auroc(horizon: float) -> Metric:
    """Return the AUROC of the rows with an event by a time against those that outlast it (Uno et al. 2007)."""
    return _pair_metric("horizon_auroc", "AUROC at the horizon", partial(_at_horizon, horizon))


C_INDEX = _pair_metric("c_index", "concordance", _harrell)
UNO_C = _pair_metric("uno_c", "Uno's concordance", _uno)
