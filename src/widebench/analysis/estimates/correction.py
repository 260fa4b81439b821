"""Choosing the best of several candidates, and correcting its score for having been chosen."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from widebench.analysis.estimates.pooling import CROSS_VALIDATED, Spread, spread_with_chance
from widebench.tasks.task import HeldOut, Metric, Pooled

_DRAWS = 2000
# These six were set by simulation, on other cohorts than those that docs/methods.md reports.
_NOISE = 1.5  # on the spread of the redrawn scores, when choosing among them
_LUCK = 1.35  # on the chosen candidate's mean gain from the redraw
_REFIT_GAIN = 0.75  # in standard errors: what a clear signal gains from all rows, over the four fifths of a fold
_CLEAR_SIGNAL = 3  # the squared standard errors above chance at which half of that gain is counted
_SPLIT_NOISE = 0.35  # the variance that the draw of one repeat's folds adds, over the jackknife's
_LABEL_FLIPS = 1 / 6  # the share of one repeat's luck that is labels flipping with the split, which repeats average out
_STILL_LEARNING = ("rmse", "r2")  # for these, that gain may outweigh the luck; for the others it only offsets it
_USUAL_REPEATS = 3  # which the other constants allow for
# The share of the way from chance to a perfect score that is worth finding: an AUROC of 0.6, or 5% of a loss.
_USEFUL_SCORE, _USEFUL_LOSS = 0.2, 0.05


class Estimate(NamedTuple):
    """What choosing among the candidates and refitting would score on new samples from the same source."""

    chosen: int  # the candidate's position
    candidates: int  # those that have a score
    apparent: float
    corrected: float
    low: float
    high: float
    chance: float
    better_than_chance: bool
    too_few_data: bool  # not shown to be better than chance, but a useful score is not ruled out


def optimism_of(apparent: float, corrected: float, metric: Metric) -> float:
    """Return by how much the correction made a score worse, or 0 if it did not."""
    excess = apparent - corrected if metric.higher_is_better else corrected - apparent
    return excess if excess > 0 else 0.0


def estimate(repeats: Iterable[Sequence[HeldOut]], metric: Metric, fitted: NDArray | None = None) -> Estimate | None:
    """Return the estimate from each repeat's folds, whose fits are the candidates, or None if none has a score.

    Of candidates that tie, the first is chosen. If racing dropped some, `fitted` says whose fits each fold holds, and
    is shaped (candidates, folds of all repeats). A dropped candidate counts as tried. It was too far behind to be
    chosen, or to have been the winner by luck.
    """
    if fitted is not None and not fitted.all():
        finished = np.flatnonzero(fitted.all(1))
        found = estimate(_of_finished(repeats, fitted), metric) if len(finished) else None
        dropped = len(fitted) - len(finished)
        return found and found._replace(chosen=int(finished[found.chosen]), candidates=found.candidates + dropped)
    folds_in_repeat = []

    def pooled(folds: Sequence[HeldOut]) -> tuple[Pooled, Sequence[HeldOut]]:
        folds_in_repeat.append(len(folds))
        return metric.pooled(folds), folds

    spread = spread_with_chance(map(pooled, map(metric.counted, repeats)), metric)
    unaveraged = max(0, 1 / len(folds_in_repeat) - 1 / _USUAL_REPEATS)
    luck_factor = _LUCK
    if metric.counts_labels:
        luck_factor *= 1 - _LABEL_FLIPS * (1 - 1 / min(len(folds_in_repeat), _USUAL_REPEATS))
    spread = spread.inflated(1 + _SPLIT_NOISE * unaveraged)
    return _corrected(spread, metric, folds_in_repeat[0], luck_factor)


def _of_finished(repeats: Iterable[Sequence[HeldOut]], fitted: NDArray) -> Iterator[list[HeldOut]]:
    """Yield each repeat's folds with only the fits of the candidates that have all the folds."""
    finished = fitted.all(1)
    kept_in_fold = (finished[present] for present in fitted.T)
    for folds in repeats:
        yield [replace(fold, fits=list(compress(fold.fits, next(kept_in_fold)))) for fold in folds]


def _corrected(spread: Spread, metric: Metric, folds: int, luck_factor: float) -> Estimate | None:
    """Return the estimate from the candidates' scores, which are followed by that of chance."""
    candidates = np.flatnonzero(np.isfinite(spread.scores[:-1]))
    if not len(candidates):
        return None
    sign = 1 if metric.higher_is_better else -1
    merits, chance = sign * spread.scores[candidates], float(spread.scores[-1])
    chosen = int(candidates[np.isclose(merits, merits.max(), rtol=1e-12, atol=0).argmax()])
    apparent = float(spread.scores[chosen])
    if np.isnan(spread.covariance[chosen, chosen]):  # all rows are one group
        return Estimate(chosen, len(candidates), apparent, np.nan, np.nan, np.nan, chance, False, True)

    spread = _no_noisier_than(spread, chosen)
    covariance = spread.covariance[np.ix_(candidates, candidates)]
    luck = _luck(merits, covariance)
    variance = spread.covariance[chosen, chosen]
    # Hard samples are hard for guessing too, so the gap to chance may be surer than the score.
    paired = variance - 2 * spread.covariance[chosen, -1] + spread.covariance[-1, -1]
    paired = np.clip(paired, 0, variance)
    gap = max(0, sign * (apparent - chance))
    signal = gap**2 / (gap**2 + _CLEAR_SIGNAL * paired) if gap else 0
    refit_gain = _REFIT_GAIN * min(1, 5 / folds) * signal * np.sqrt(variance)
    optimism = max(0, luck_factor * luck - refit_gain)
    lift = max(0, refit_gain - luck_factor * luck) if metric.name in _STILL_LEARNING else 0
    cautious = float(np.clip(apparent - sign * optimism, *metric.bounds))
    corrected = float(np.clip(cautious + sign * lift, *metric.bounds))

    # A lift was not seen in any fold, so it is as unsure as it is large, and it is no evidence against chance.
    _, low, high = spread.around(corrected, apparent, CROSS_VALIDATED * variance + lift**2, metric.bounds)
    against_chance = spread.around(cautious, apparent, CROSS_VALIDATED * paired, metric.bounds)
    least, most = sorted(sign * (end - chance) for end in (against_chance.low, against_chance.high))
    perfect = metric.bounds[1] if metric.higher_is_better else metric.bounds[0]
    is_score = metric.higher_is_better and np.isfinite(metric.bounds).all()
    useful = abs(perfect - chance) * (_USEFUL_SCORE if is_score else _USEFUL_LOSS)
    better = bool(least > 0)
    too_few = not better and bool(most > useful)
    return Estimate(chosen, len(candidates), apparent, corrected, low, high, chance, better, too_few)


def _no_noisier_than(spread: Spread, chosen: int) -> Spread:
    """Return the scores with each rival's noise scaled down to at most that of the chosen candidate.

    A rival's few wild predictions give it a huge variance, but can only ever make it worse. It could win only on
    samples where it does as well as the chosen one, and there it would be about as noisy.
    """
    variances = spread.covariance.diagonal()
    shrink = np.sqrt(
        np.divide(variances[chosen], variances, out=np.ones(len(variances)), where=variances > variances[chosen])
    )
    shrink[-1] = 1  # chance is no rival
    return replace(spread, covariance=spread.covariance * np.outer(shrink, shrink))


def _luck(merits: NDArray, covariance: NDArray) -> float:
    """Return how much of the winner's score is noise, on average over redrawn scores.

    This is the bootstrap's optimism. Drawing from the covariance, not from the rows, costs the same at any size.
    """
    variances, axes = np.linalg.eigh(covariance)
    root = axes * np.sqrt(np.maximum(0, variances)) @ axes.T  # the one root that no choice of axes changes
    noise = np.random.default_rng(0).standard_normal((_DRAWS // 2, len(merits))) @ root
    noise = np.vstack([noise, -noise])  # so that a candidate that always wins has no luck
    winners = (merits + _NOISE * noise).argmax(1)
    luck = noise[np.arange(_DRAWS), winners].mean()
    return float(luck)
