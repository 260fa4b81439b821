"""Elo ratings from Bradley-Terry strengths (Bradley and Terry 1952), with intervals from resampling datasets."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import log, prod

import numpy as np
from numpy.typing import NDArray

POINTS = 400 / log(10)  # for one unit of natural-log strength
ANCHOR_RATING = 1000
ELO_DECIMALS = 4  # beyond which ratings differ only by the solver's noise
RESAMPLES = 2_000
FEWEST_DATASETS_FOR_INTERVALS = 5
_VALUES_A_BATCH = 30_000  # small enough to stay in the processor's cache
RIDGE = 1e-7  # keeps an unbeaten or winless model finite
_TOLERANCE = 1e-4  # of the last step; Newton's method leaves about its square
_MOST_STEPS = 200


@dataclass(frozen=True)
class Elo:
    """Ratings from `wins` (dataset x model x rival). A model not linked to the anchor by games has NaN."""

    wins: NDArray
    anchor: int | None  # None puts the mean at 1000

    @cached_property
    def ratings(self) -> NDArray:
        """All NaN on a single dataset, whose strict order would leave the ridge to set every gap."""
        if len(self.wins) < 2:
            return np.full(self.wins.shape[1], np.nan)
        return self._anchored(self._strengths[None], self.wins.sum(0)[None])[0]

    @cached_property
    def bounds(self) -> NDArray[np.bool_]:
        """Ratings that the data leave infinitely far from the main body of models: unbeaten, or winless."""
        beats = _reachable(self.wins.sum(0) > 0)
        mutual = beats & beats.T
        sizes = mutual.sum(1)
        tied_for_largest = sizes == sizes.max()
        body = self.anchor if self.anchor is not None and tied_for_largest[self.anchor] else sizes.argmax()
        apart = ~mutual[body] if sizes.max() > 1 or self.anchor is not None else sizes > 0
        return apart & np.isfinite(self.ratings)

    @property
    def resamples(self) -> NDArray:
        """Resample x dataset: how often each dataset was drawn. No rows if there are too few datasets."""
        return _resamples(len(self.wins))

    @cached_property
    def draws(self) -> NDArray:
        """Resample x model, anchored within each resample. NaN if the model, or the anchor, has too few datasets."""
        enough = (self.wins.any(1) | self.wins.any(2)).sum(0) >= FEWEST_DATASETS_FOR_INTERVALS
        return np.where(enough & (self.anchor is None or enough[self.anchor]), self._bootstrap[0], np.nan)

    @property
    def open_limits(self) -> NDArray[np.bool_]:
        """(low, high) x model: limits that the ridge sets, as too many resamples put no floor or ceiling there."""
        drawn = np.isfinite(self.draws).sum(0)
        return (self._bootstrap[1] > 0.025 * drawn) & (drawn > 0)

    def place(self, wins: NDArray, losses: NDArray) -> tuple[float, NDArray]:
        """Return an outsider's rating and draws, given its games (dataset x model), with all other ratings held."""
        weights = np.vstack([np.ones(len(wins)), self.resamples])
        rivals = (np.vstack([self.ratings, self._bootstrap[0]]) - ANCHOR_RATING) / POINTS
        won, lost = np.where(np.isnan(rivals), 0, weights @ wins), np.where(np.isnan(rivals), 0, weights @ losses)
        rivals = np.nan_to_num(rivals)
        low, high = rivals.min(1) - 50, rivals.max(1) + 50
        games, total, odds = won + lost, won.sum(1), np.exp(np.clip(rivals, -300, 300))
        for _ in range(40):
            middle = (low + high) / 2
            expected = (games / (1 + odds * np.exp(-np.clip(middle, -350, 350))[:, None])).sum(1)
            too_low = total - expected > RIDGE * middle
            low, high = np.where(too_low, middle, low), np.where(too_low, high, middle)
        placed = np.where((won + lost).any(1), ANCHOR_RATING + POINTS * low, np.nan)
        enough = (wins + losses).any(1).sum() >= FEWEST_DATASETS_FOR_INTERVALS
        return placed[0], np.where(enough, placed[1:], np.nan)

    @cached_property
    def _strengths(self) -> NDArray:
        return strengths(self.wins.sum(0)[None])[0]

    @cached_property
    def _bootstrap(self) -> tuple[NDArray, NDArray]:
        """The draws, and in how many of them each model has no floor, and no ceiling."""
        datasets, models, _ = self.wins.shape
        distinct, position, times = _distinct_resamples(datasets)
        draws, unbounded = np.empty((len(distinct), models)), np.zeros((2, models), int)
        batch = 1 + _VALUES_A_BATCH // models**2
        for start in range(0, len(draws), batch):
            wins = (distinct[start : start + batch] @ self.wins.reshape(datasets, -1)).reshape(-1, models, models)
            draws[start : start + batch] = ratings = self._anchored(strengths(wins, self._strengths), wins)
            if not (beats := _reachable(wins > 0)).all():
                rated = np.isfinite(ratings)
                origin = rated if self.anchor is None else rated & (np.arange(models) == self.anchor)
                sides = np.stack([(~beats & origin[:, None]).any(2), (~beats & origin[..., None]).any(1)])
                unbounded += times[start : start + batch] @ (sides & rated)
        return draws[position.ravel()], unbounded

    def _anchored(self, fitted: NDArray, wins: NDArray) -> NDArray:
        met = (wins + wins.transpose(0, 2, 1)) > 0
        linked = _reachable(met) & met.any(2, keepdims=True)
        home = linked.sum(2).argmax(1) if self.anchor is None else np.full(len(wins), self.anchor)
        rated = linked[np.arange(len(wins)), home]
        if self.anchor is None:
            origin = (fitted * rated).sum(1) / np.maximum(rated.sum(1), 1)
        else:
            origin = fitted[:, self.anchor]
        return np.where(rated, ANCHOR_RATING + POINTS * (fitted - origin[:, None]), np.nan)


@lru_cache(16)
def _resamples(datasets: int) -> NDArray:
    count = RESAMPLES if datasets >= FEWEST_DATASETS_FOR_INTERVALS else 0
    drawn = np.random.default_rng(0).multinomial(datasets, np.full(datasets, 1 / datasets), count).astype(float)
    drawn.flags.writeable = False
    return drawn


@lru_cache(16)
def _distinct_resamples(datasets: int) -> tuple[NDArray, NDArray, NDArray]:
    """Return the distinct resamples, each draw's place among them, and their counts. Of few datasets, most repeat."""
    return np.unique(_resamples(datasets), axis=0, return_inverse=True, return_counts=True)


def interval(draws: NDArray) -> NDArray:
    """Return the 2.5th and 97.5th percentiles along the first axis, over the draws that have a value."""
    columns = draws.reshape(len(draws), -1).T if len(draws) else np.full((prod(draws.shape[1:]), 1), np.nan)
    ordered = np.sort(columns, axis=1)  # NaN last
    places = np.maximum(np.isfinite(ordered).sum(1, keepdims=True) - 1, 0) * np.array([0.025, 0.975])
    below = np.take_along_axis(ordered, np.floor(places).astype(int), 1)
    above = np.take_along_axis(ordered, np.ceil(places).astype(int), 1)
    return (below + (above - below) * (places % 1)).T.reshape(2, *draws.shape[1:])


def _reachable(edges: NDArray) -> NDArray[np.bool_]:
    """Return the transitive closure, over the last two axes."""
    reach = edges | np.eye(edges.shape[-1], dtype=bool)
    while not reach.all():
        paths = reach.astype(np.float32)
        if np.array_equal(further := paths @ paths > 0, reach):
            break
        reach = further
    return reach


def strengths(wins: NDArray, start: NDArray | None = None) -> NDArray:
    """Return natural-log strengths with mean 0, shaped (tables, models), for wins shaped (tables, models, models)."""
    tables, models, _ = wins.shape
    fitted = np.zeros((tables, models)) if start is None else np.tile(start - start.mean(), (tables, 1))
    active = np.arange(tables)
    games, diagonal = wins + wins.transpose(0, 2, 1), np.arange(models)
    for _ in range(_MOST_STEPS):
        current = fitted[active]
        chances = _chances(current)
        against = chances.transpose(0, 2, 1)
        # Summed this way, tiny chances are not lost in the difference of two large totals.
        gradient = np.einsum("tij,tij->ti", wins, against) - np.einsum("tij,tij->tj", wins, against)
        curvature = games * chances * against
        # Adding a constant pins the mean, which the likelihood leaves free.
        hessian = 1 / models - curvature
        hessian[:, diagonal, diagonal] += curvature.sum(2) + RIDGE
        step = np.linalg.solve(hessian, (gradient - RIDGE * current)[..., None])[..., 0]
        fitted[active] = current + _shortened(wins, current, step)
        if not (moving := np.abs(step).max(1) > _TOLERANCE).any():
            return fitted
        if not moving.all():
            active, wins, games = active[moving], wins[moving], games[moving]
    raise ArithmeticError("The Bradley-Terry fit did not converge.")


def _chances(strength: NDArray) -> NDArray:
    """Return the chance that each model beats each other."""
    with np.errstate(over="ignore"):
        odds_against = np.exp(strength[:, None, :] - strength[:, :, None])
    return np.reciprocal(np.add(odds_against, 1, out=odds_against), out=odds_against)


def _loss(wins: NDArray, strength: NDArray) -> NDArray:
    surprise = np.logaddexp(0, strength[:, None, :] - strength[:, :, None])
    return np.einsum("tij,tij->t", wins, surprise) + RIDGE / 2 * (strength**2).sum(1)


def _shortened(wins: NDArray, strength: NDArray, step: NDArray) -> NDArray:
    """Return the steps, halved while they overshoot. One that moves no difference by more than 1.5 cannot."""
    doubtful = np.flatnonzero(np.ptp(step, axis=1) > 1.5)
    step = step.copy()
    while len(doubtful):
        table, start = wins[doubtful], strength[doubtful]
        doubtful = doubtful[_loss(table, start + step[doubtful]) > _loss(table, start)]
        step[doubtful] /= 2
        doubtful = doubtful[np.ptp(step[doubtful], axis=1) > 1.5]
    return step
