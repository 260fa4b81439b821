"""Scores over all held-out rows, and their intervals. The unit of evidence is the sample, or the group."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from widebench.tasks.task import HeldOut, Metric, Pooled, joined

LEVEL = 0.95
UNCOUNTED = -1  # the stratum of a row that a measure does not look at


class Interval(NamedTuple):
    """A value with its 95% interval. What the data cannot give is NaN."""

    value: float
    low: float
    high: float


class Repeat(NamedTuple):
    """Scores on the rows of one repeat, with each row's group and stratum."""

    pooled: Pooled
    groups: NDArray
    strata: NDArray  # classes, as a score is only as sure as its rarest allows


@dataclass(frozen=True)
class Spread:
    """Scores averaged over the repeats, and how they vary with the samples drawn."""

    scores: NDArray
    covariance: NDArray  # of one repeat's scores, since more repeats bring no more samples
    rows: float  # in one repeat
    groups: float  # as many equal groups of balanced classes would tell as much
    degrees: float = np.inf  # of freedom in the covariance, where a rare class leaves fewer than the groups do
    repeats: int = 1

    @property
    def freedom(self) -> float:
        """The degrees of freedom of its intervals."""
        return max(1, min(self.degrees, self.groups - 1))

    def inflated(self, factor: float) -> "Spread":
        """Return the same scores with their covariance multiplied."""
        return replace(self, covariance=self.covariance * factor)

    def interval(self, position: int, bounds: tuple[float, float]) -> Interval:
        """Return one of the scores with its interval."""
        score = self.scores[position]
        return self.around(score, score, self.covariance[position, position], bounds)

    def around(self, value: float, score: float, variance: float, bounds: tuple[float, float]) -> Interval:
        """Return an interval about `value`, from the variance of a `score` that was seen near it.

        Between two bounds it is Wilson's, with an effective sample size; with one, it is symmetric on a log scale.
        """
        if np.isnan(value) or np.isnan(variance):
            return Interval(float(value), np.nan, np.nan)
        t = stdtrit(self.freedom, (1 + LEVEL) / 2)
        lowest, highest = bounds
        if np.isfinite(bounds).all():
            span = highest - lowest
            seen = (score - lowest) / span
            # One imagined error among the groups keeps a perfect score from looking certain.
            per_sample = (self.rows * variance / span**2 + 1 / self.groups) / (self.rows * seen * (1 - seen) + 1)
            ends = lowest + span * _wilson((value - lowest) / span, t**2 * per_sample)
        elif np.isfinite(bounds).any():
            bound = lowest if np.isfinite(lowest) else highest
            reach = t * np.sqrt(variance) / abs(score - bound) if score != bound else 0
            ends = bound + (value - bound) * np.exp([-reach, reach])
        else:
            ends = value + t * np.sqrt(variance) * np.array([-1, 1])
        return Interval(float(value), float(min(*ends, value)), float(max(*ends, value)))


def _wilson(share: float, weight: float) -> NDArray:
    reach = np.sqrt(weight * share * (1 - share) + weight**2 / 4)
    return np.clip((share + weight / 2 + np.array([-reach, reach])) / (1 + weight), 0, 1)


def spread_of(repeats: Iterable[Repeat]) -> Spread:
    """Return the scores of the repeats as one. They are taken one at a time, to keep memory small."""
    parts = [_spread_of_one(repeat) for repeat in repeats]
    scores, covariance, rows, groups, degrees = (np.mean(values, axis=0) for values in zip(*parts, strict=True))
    return Spread(scores, covariance, rows, groups, degrees, len(parts))


def _spread_of_one(repeat: Repeat) -> tuple[NDArray, NDArray, int, float, float]:
    scores, shares = repeat.pooled
    counted = repeat.strata != UNCOUNTED
    groups, strata = np.unique(repeat.groups[counted], return_inverse=True)[1], repeat.strata[counted]
    if groups.max(initial=0) == 0:
        return scores, np.full((len(scores), len(scores)), np.nan), len(groups), 1, 1
    by_group = np.array([np.bincount(groups, of_fit[counted]) for of_fit in shares], float)
    by_group /= np.sqrt(1 - leverage(groups, strata))
    return (
        scores,
        by_group @ by_group.T,
        len(groups),
        effective_groups(groups, strata),
        stratified_degrees(groups, strata),
    )


def leverage(groups: NDArray, strata: NDArray) -> NDArray:
    """Return each group's largest share of a stratum. By so much it pulls a score towards itself, and looks typical."""
    shares = np.array([np.bincount(groups, rows) / rows.sum() for rows in strata == np.unique(strata)[:, None]])
    return np.maximum(np.where(shares < 1, shares, 0).max(0), np.bincount(groups) / len(groups))


def _groups_by_stratum(groups: NDArray, strata: NDArray) -> NDArray:
    return np.array([even_groups(np.bincount(groups[strata == stratum])) for stratum in np.unique(strata)])


def effective_groups(groups: NDArray, strata: NDArray) -> float:
    """Return how many equal groups of balanced classes would tell as much as these rows."""
    counts = _groups_by_stratum(groups, strata)
    return min(len(counts) ** 2 / (1 / counts).sum(), even_groups(np.bincount(groups)))


def stratified_degrees(groups: NDArray, strata: NDArray) -> float:
    """Return Welch's degrees of freedom for a score to which each stratum matters as much, however few its groups.

    >>> [round(stratified_degrees(np.arange(100), np.arange(100) < cases)) for cases in (50, 5)]
    [98, 4]
    """
    counts = _groups_by_stratum(groups, strata)
    return (1 / counts).sum() ** 2 / (1 / counts**2 / np.maximum(1, counts - 1)).sum()


def even_groups(sizes: NDArray) -> float:
    """Return the number of groups, less if they are uneven (Kish's effective size)."""
    return sizes.sum() ** 2 / (sizes**2).sum()


def rows_of(folds: Sequence[HeldOut]) -> HeldOut:
    """Return the rows of the folds as one fold, without their predictions."""
    return joined([replace(fold, fits=[]) for fold in folds])


def strata_of(rows: HeldOut) -> NDArray:
    """Return a code for each row, such that a score is only as sure as the rarest code allows."""
    # A lack of events limits a score, and a lack of censoring does not.
    if rows.is_censored and rows.truth["event"].mean() < 0.5:
        return rows.truth["event"].astype(int)
    return rows.truth if rows.classes else np.zeros(len(rows.groups), int)


def as_repeat(pooled: Pooled, rows: HeldOut) -> Repeat:
    """Return scores that look at all of these rows."""
    return Repeat(pooled, rows.groups, strata_of(rows))


def scored(repeats: Iterable[Sequence[HeldOut]], metric: Metric) -> Spread:
    """Return each fit's score over the rows of each repeat's folds."""
    return spread_of(as_repeat(metric.pooled(folds), rows_of(folds)) for folds in map(metric.counted, repeats))


def scored_with_chance(repeats: Iterable[Sequence[HeldOut]], metric: Metric) -> Spread:
    """Return the same, followed by the score of chance."""

    def with_chance(folds: Sequence[HeldOut]) -> Repeat:
        both = zip(metric.pooled(folds), metric.pooled_chance(folds), strict=True)
        return as_repeat(Pooled(*map(np.concatenate, both)), rows_of(folds))

    return spread_of(map(with_chance, map(metric.counted, repeats)))
