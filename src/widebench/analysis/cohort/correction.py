"""Choosing the best of several candidates, and correcting its score for having been chosen.

The whole formula stands in `analysis/constants.py`.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from widebench.analysis.cohort.pooling import Interval, Spread, scored_with_chance
from widebench.analysis.constants import CONSTANTS, Constants
from widebench.tasks.task import HeldOut, Metric

_REDRAWS = 2000
_USUAL_FOLDS, _USUAL_REPEATS = 5, 3  # with which the constants were set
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


def estimate(
    repeats: Iterable[Sequence[HeldOut]],
    metric: Metric,
    fitted: NDArray | None = None,
    constants: Constants = CONSTANTS,
    preferences: NDArray | None = None,
) -> Estimate | None:
    """Return the estimate from each repeat's folds, whose fits are the candidates, or None if none has a score.

    Of candidates that tie, the first is chosen. If racing dropped some, `fitted` says whose fits each fold holds, and
    is shaped (candidates, folds of all repeats). A dropped candidate counts as tried. It was too far behind to be
    chosen, or to have been the winner by luck. Those with the highest of the `preferences` are chosen unless another
    is clearly ahead.
    """
    if fitted is not None and not fitted.all():
        finished = np.flatnonzero(fitted.all(1))
        if not len(finished):
            return None
        left = None if preferences is None else preferences[finished]
        found = estimate(_of_finished(repeats, fitted), metric, None, constants, left)
        dropped = len(fitted) - len(finished)
        return found and found._replace(chosen=int(finished[found.chosen]), candidates=found.candidates + dropped)
    first = next(later := iter(repeats))
    spread = scored_with_chance(chain([first], later), metric)
    spread = spread.inflated(1 + constants.split_variance * max(0, 1 / spread.repeats - 1 / _USUAL_REPEATS))
    preferences = np.zeros(len(spread.scores) - 1) if preferences is None else preferences
    return _corrected(spread, metric, len(metric.counted(first)), constants, preferences)


def _of_finished(repeats: Iterable[Sequence[HeldOut]], fitted: NDArray) -> Iterator[list[HeldOut]]:
    """Yield each repeat's folds with only the fits of the candidates that have all the folds."""
    finished = np.asarray(fitted.all(1))
    kept_in_fold = (finished[present] for present in fitted.T)
    for folds in repeats:
        yield [replace(fold, fits=list(compress(fold.fits, next(kept_in_fold)))) for fold in folds]


def _corrected(
    spread: Spread, metric: Metric, folds: int, constants: Constants, preferences: NDArray
) -> Estimate | None:
    """Return the estimate from the candidates' scores, which are followed by that of chance."""
    candidates = np.flatnonzero(np.isfinite(spread.scores[:-1]))
    if not len(candidates):
        return None
    sign = 1 if metric.higher_is_better else -1
    merits = sign * spread.scores[candidates]
    covariance = spread.covariance[np.ix_(candidates, candidates)]
    errors = _errors_of_leads(merits, constants.paired_variance * covariance, preferences[candidates], metric)
    leads = constants.clear_lead * errors
    best = int(np.isclose(merits - leads, (merits - leads).max(), rtol=1e-12, atol=0).argmax())
    chosen = int(candidates[best])
    apparent, chance = float(spread.scores[chosen]), float(spread.scores[-1])
    if np.isnan(covariance).any():  # all rows are one group
        return Estimate(chosen, len(candidates), apparent, np.nan, np.nan, np.nan, chance, False, True)

    if metric.swayed_by_outliers:
        covariance = _no_noisier_than(best, covariance)
    # A redrawn score holds the cohort's noise as well as its own, so it would reach the same lead too often.
    luck, win_rates = _winners_luck(merits - constants.lead_in_redraws * leads, constants.paired_variance * covariance)
    luck *= _share_taken_off(spread, metric, constants)
    # A lucky score also looks surer than it is, so its close rivals' variances count too.
    variance = max(covariance[best, best], win_rates @ covariance.diagonal())
    shared, chance_variance = spread.covariance[[chosen, -1], -1]
    gain = _refit_gain(sign * (apparent - chance), variance + chance_variance, folds, constants) * np.sqrt(variance)

    without_luck = float(np.clip(apparent - sign * max(0, luck - gain), *metric.bounds))
    # A lift was not seen in any fold, so it is as unsure as it is large, and it is no evidence against chance.
    lift = max(0, gain - luck) if metric.gains_from_refit else 0
    corrected = float(np.clip(without_luck + sign * lift, *metric.bounds))
    _, low, high = spread.around(corrected, apparent, constants.interval_variance * variance + lift**2, metric.bounds)
    wider = spread.around(corrected, apparent, constants.open_end_variance * variance + lift**2, metric.bounds)
    low, high = np.where(np.isinf(metric.bounds), (wider.low, wider.high), (low, high)).tolist()

    # Hard samples are hard for guessing too, so the gap to chance may be surer than the score.
    gap_variance = np.clip(variance - 2 * shared + chance_variance, 0, variance)
    for_chance = spread.around(without_luck, apparent, constants.interval_variance * gap_variance, metric.bounds)
    better, too_few = _against_chance(for_chance, chance, metric)
    return Estimate(chosen, len(candidates), apparent, corrected, low, high, chance, better, too_few)


def _errors_of_leads(merits: NDArray, covariance: NDArray, preferences: NDArray, metric: Metric) -> NDArray:
    """Return the standard error of each candidate's difference from the best preferred one, or 0 if it is preferred."""
    if metric.swayed_by_outliers:  # or one wild prediction would make every lead over it look unsure
        covariance = _no_noisier_than(int(merits.argmax()), covariance)
    is_preferred = preferences == preferences.max()
    first = np.where(is_preferred, merits, -np.inf).argmax()
    variances = covariance.diagonal() + covariance[first, first] - 2 * covariance[first]
    return np.where(is_preferred, 0, np.sqrt(np.fmax(variances, 0)))


def _no_noisier_than(best: int, covariance: NDArray) -> NDArray:
    """Return the covariance with each rival's noise scaled down to at most that of the best candidate.

    A rival's few wild predictions give it a huge variance, but can only ever make it worse. It could win only on
    samples where it does as well as the best, and there it would be about as noisy.
    """
    variances = covariance.diagonal()
    shrink = np.divide(variances[best], variances, out=np.ones(len(variances)), where=variances > variances[best])
    return covariance * np.sqrt(np.outer(shrink, shrink))


def _winners_luck(merits: NDArray, covariance: NDArray) -> tuple[float, NDArray]:
    """Return how much of the winner's score is noise, on average over redrawn scores, and how often each one wins.

    This is the bootstrap's optimism. Drawing from the covariance, not from the rows, costs the same at any size.
    """
    variances, axes = np.linalg.eigh(covariance)
    root = axes * np.sqrt(np.maximum(0, variances)) @ axes.T  # the one root that no choice of axes changes
    noise = np.random.default_rng(0).standard_normal((len(merits), _REDRAWS // 2)).T @ root
    noise = np.vstack([noise, -noise])  # so that a candidate that always wins has no luck
    winners = (merits + noise).argmax(1)
    return float(noise[np.arange(_REDRAWS), winners].mean()), np.bincount(winners, minlength=len(merits)) / _REDRAWS


def _share_taken_off(spread: Spread, metric: Metric, constants: Constants) -> float:
    """Return the factor on the luck of the redraws."""
    if metric.swayed_by_outliers:  # its rivals' noise was scaled down already
        return 1
    if metric.counts_labels:  # repeats average out the labels that flip with the split
        return constants.share_of_luck * (1 - constants.label_flips * (1 - 1 / min(spread.repeats, _USUAL_REPEATS)))
    return constants.share_of_luck * (1 + 1 / spread.freedom)  # the noise of a few cases has heavier tails than normal


def _refit_gain(gap: float, gap_variance: float, folds: int, constants: Constants) -> float:
    """Return, in standard errors, what a model gains from training on all rows. Without a signal that is nothing."""
    clearness = gap**2 / (gap**2 + constants.clear_signal * gap_variance) if gap > 0 else 0
    return constants.refit_gain * min(1, _USUAL_FOLDS / folds) * clearness


def _against_chance(interval: Interval, chance: float, metric: Metric) -> tuple[bool, bool]:
    """Return whether the score is better than chance, and else whether the interval reaches a useful score."""
    sign, perfect = (1, metric.bounds[1]) if metric.higher_is_better else (-1, metric.bounds[0])
    least_lead, most_lead = sorted(sign * (end - chance) for end in (interval.low, interval.high))
    is_score = metric.higher_is_better and np.isfinite(metric.bounds).all()
    useful_lead = abs(perfect - chance) * (_USEFUL_SCORE if is_score else _USEFUL_LOSS)
    return bool(least_lead > 0), bool(least_lead <= 0 and most_lead > useful_lead)
