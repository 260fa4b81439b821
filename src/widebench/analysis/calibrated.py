"""A paired test whose unit of evidence is the sample, or the group, and not the fold. docs/methods.md explains it."""

from collections.abc import Sequence
from copy import copy
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, stdtr, stdtrit

from widebench.analysis.cohort.pooling import (
    effective_groups,
    even_groups,
    leverage,
    rows_of,
    strata_of,
    stratified_degrees,
)
from widebench.analysis.constants import CONSTANTS, Constants
from widebench.analysis.solving import root
from widebench.tasks import METRICS
from widebench.tasks.task import HeldOut, Metric


class _Block(NamedTuple):
    """Folds that are scored as one."""

    folds: Sequence[HeldOut]
    weight: float  # in a model's overall error
    errors: NDArray  # of each model
    shares: NDArray  # how far each row raises them, shaped (models, rows) and summing to 0


class _Pair(NamedTuple):
    """What the test needs to know of one model's error less another's."""

    gap: float
    parts: NDArray  # each group's part in it
    variance: float
    degrees: float
    inflation: float  # the variance over that which the held-out samples show


class CalibratedTest:
    """The test of any two models, given by their positions. p is doubled, as the better is picked after looking."""

    def __init__(self, blocks: Sequence[_Block], metric: Metric, constants: Constants) -> None:
        self._metric, self._constants = metric, constants
        self._drawn_folds: CalibratedTest | None = None
        self._block_errors = np.column_stack([block.weight * block.errors for block in blocks])
        self.errors = self._block_errors.sum(1)
        self._p_values: dict[tuple[int, int], float] = {}

        # Rows are summed into entries: one for each group in each fold.
        folds = [fold for block in blocks for fold in block.folds]
        rows, fold_sizes = rows_of(folds), [len(fold.groups) for fold in folds]
        group = np.unique(rows.groups, return_inverse=True)[1]
        fold = np.repeat(np.arange(len(folds)), fold_sizes)
        _, first_row, entry = np.unique(fold * len(group) + group, return_index=True, return_inverse=True)
        block_sizes = [block.shares.shape[1] for block in blocks]
        self._fold, self._group = fold[first_row], group[first_row]
        self._block = np.repeat(np.arange(len(blocks)), block_sizes)[first_row]
        row_weights = np.repeat(np.divide([block.weight for block in blocks], block_sizes), block_sizes)
        self._weights = np.bincount(entry, row_weights)
        values = np.hstack([_row_values(block, metric) for block in blocks])
        self._values = np.array([np.bincount(entry, row_weights * of_model) for of_model in values])

        self._group_weights = np.bincount(self._group, self._weights)
        strata = strata_of(rows)
        self._leverage = leverage(group, strata)
        self.effective_groups = effective_groups(group, strata)
        from_groups = constants.share_of_degrees * (even_groups(np.bincount(group)) - 1)
        self._degrees = min(from_groups, stratified_degrees(group, strata))

    def allowing_for_folds_of(self, by_fold: "CalibratedTest") -> "CalibratedTest":
        """Return this test with the further variance that a test of the same models' means over folds shows."""
        wider = copy(self)
        wider._drawn_folds, wider._p_values = by_fold, {}
        return wider

    def difference(self, a: int, b: int) -> float:
        """Return the error of `a` less that of `b`."""
        gap = float(self.errors[a] - self.errors[b])
        return 0.0 if abs(gap) <= 1e-10 * abs(self.errors[b]) else gap

    def p_value(self, a: int, b: int) -> float:
        """Return p for the claim that `a` has the lower error."""
        if not self.difference(a, b) < 0 or not self._degrees:
            return 1.0
        if (a, b) not in self._p_values:
            pair = self._pair(b, a)
            self._p_values[a, b] = float(2 * stdtr(pair.degrees, -self._evidence(pair, 0)))
        return self._p_values[a, b]

    def beats(self, a: int, b: int, alpha: float) -> bool:
        return self.p_value(a, b) < alpha

    def interval(self, a: int, b: int, alpha: float) -> tuple[float, float]:
        """Return the differences that the test does not reject, or NaN if it has too little evidence to say."""
        gap = self.difference(a, b)
        if gap < 0:
            low, high = self.interval(b, a, alpha)
            return -high, -low
        if not self._degrees or not (pair := self._pair(a, b)).degrees >= 1:
            return np.nan, np.nan
        needed = stdtrit(pair.degrees, 1 - alpha / 2)
        margin = float(needed * np.sqrt(pair.variance))
        low = gap - margin
        if gap and margin and self._evidence(pair, low) > needed * (1 + 1e-9):
            low = root(lambda least: self._evidence(pair, least) - needed, low, gap, 1e-12 * margin)
        return low, gap + margin

    def _evidence(self, pair: _Pair, least: float) -> float:
        """Return by how many standard errors the first model is behind by more than `least`."""
        if not pair.variance:
            return np.inf
        t = (pair.gap - least) / np.sqrt(pair.variance)
        if not self._metric.swayed_by_outliers:
            return t
        # One huge error raises the standard error as much as the difference, and so would hide all other evidence.
        return max(t, sign_flip_z(pair.parts - least * self._group_weights) / np.sqrt(pair.inflation))

    def _pair(self, a: int, b: int) -> _Pair:
        parts = np.bincount(self._group, self._by_entry(a, b))
        seen = ((parts - parts.sum() * self._group_weights) ** 2 / (1 - self._leverage)).sum()
        from_samples = self._constants.paired_variance * seen
        from_training, fold_degrees = self._drawn_folds.excess_between_folds(a, b) if self._drawn_folds else (0, 1)
        if not (variance := from_samples + from_training):
            return _Pair(self.difference(a, b), parts, 0, 1, 1)
        # Satterthwaite's degrees of freedom.
        degrees = variance**2 / (from_samples**2 / self._degrees + from_training**2 / fold_degrees)
        return _Pair(self.difference(a, b), parts, variance, degrees, variance / seen if seen else np.inf)

    def _by_entry(self, a: int, b: int) -> NDArray:
        """Return each entry's part in the error of `a` less that of `b`."""
        differences = self._values[a] - self._values[b]
        return differences if self._metric.losses is None else differences * self._error_per_loss(a, b)[self._block]

    def _error_per_loss(self, a: int, b: int) -> NDArray:
        """Return each block's factor that turns the two models' difference in loss into their difference in error."""
        losses = np.array([np.bincount(self._block, self._values[model]) for model in (a, b)])
        errors = self._block_errors[[a, b]]
        sign = np.where(np.isclose(losses[0], losses[1], rtol=1e-6, atol=0), 1, -1)  # if equal, the ratio of the levels
        loss = losses[0] + sign * losses[1]
        return np.divide(errors[0] + sign * errors[1], loss, out=np.zeros(len(loss)), where=loss != 0)

    def excess_between_folds(self, a: int, b: int) -> tuple[float, int]:
        """Return the variance from folds that differ by more than their samples explain, and its degrees of freedom."""
        by_entry = self._by_entry(a, b)
        weights, groups = np.bincount(self._fold, self._weights), np.bincount(self._fold)
        means = np.bincount(self._fold, by_entry) / weights
        squares = np.bincount(self._fold, (by_entry - means[self._fold] * self._weights) ** 2)
        within = (squares / weights**2 * groups / np.maximum(1, groups - 1)).mean()
        return (max(0, means.var(ddof=1) - within) / len(means), len(means) - 1) if len(means) > 1 else (0, 1)


def _row_values(block: _Block, metric: Metric) -> NDArray:
    """Return values shaped (models, rows) whose mean is the error, or else the loss that the error is made from."""
    if metric.losses is not None:
        return np.hstack([metric.losses(fold) for fold in block.folds])
    return block.errors[:, None] + block.shares * block.shares.shape[1]


def sign_flip_z(parts: NDArray) -> float:
    """Return, as a normal deviate, how rarely these parts would reach their sum if each one's sign were a coin's toss.

    It is Chernoff's bound. However large a part is, it counts for no more than one toss.

    >>> parts = np.repeat([1, -1], [75, 50])
    >>> round(sign_flip_z(parts), 1), round(sign_flip_z(np.append(parts, 1e6)), 1)
    (2.2, 2.5)
    """
    parts = parts[parts != 0]
    if parts.sum() <= 0:
        return 0.0
    sizes, against = np.abs(parts), -2 * parts[parts < 0].sum()
    if not against:
        return float(np.sqrt(2 * np.log(2) * len(parts)))

    def shortfall(log_tilt: float) -> float:
        """Return how far the mean sum under tilted coins is below the sum that was seen."""
        return (sizes * 2 * expit(-2 * np.exp(log_tilt) * sizes)).sum() - against

    start = np.log(parts.sum() / (parts @ parts)) - 1  # the tilt is at least the sum over the sum of squares
    if shortfall(start) <= 0:  # the sum is lost in rounding
        return 0.0
    tilt = np.exp(root(shortfall, start, np.log(len(parts) / against), 1e-6))
    log_share = tilt * against + (np.log1p(np.exp(-2 * tilt * sizes)) - np.log(2)).sum()
    return float(np.sqrt(max(0, -2 * log_share)))


def calibrated(
    errors: NDArray, folds: Sequence[HeldOut], metric: str, fixed_folds: bool = False, constants: Constants = CONSTANTS
) -> CalibratedTest:
    """Return the test of the means over folds of `errors`, which are shaped (models, folds).

    With `fixed_folds` it speaks for these folds alone, so that they may really differ, as cohorts do.
    """
    blocks = []
    for fold, of_fold in zip(folds, errors.T, strict=True):
        shares = row_effects(fold, metric) / len(fold.groups)
        # A fold's only case has no effect that the jackknife can see, yet it is what sets the fold apart.
        if not METRICS[metric].swayed_by_outliers and (alone := _alone_in_stratum(fold)).any():
            shares += np.outer(of_fold - errors.mean(1), alone / alone.sum() - 1 / len(alone))
        blocks.append(_Block([fold], 1 / len(folds), of_fold, shares))
    test = CalibratedTest(blocks, METRICS[metric], constants)
    return test if fixed_folds else test.allowing_for_folds_of(test)


def _alone_in_stratum(fold: HeldOut) -> NDArray[np.bool_]:
    """Return the rows of the strata that have only one group in this fold."""
    strata = strata_of(fold)
    return np.isin(strata, [code for code in np.unique(strata) if np.ptp(fold.groups[strata == code]) == 0])


def calibrated_pooled(
    repeats: Sequence[Sequence[HeldOut]], metric: Metric, all_rows: bool = True, constants: Constants = CONSTANTS
) -> tuple[NDArray, CalibratedTest]:
    """Return each fit's score over the rows of each repeat, as the estimate has it, and the test of those scores.

    Unless the fits had `all_rows` outside their folds, the noise from drawing a sample budget is allowed for.
    """
    blocks = []
    for folds in map(metric.counted, repeats):
        rows = sum(len(fold.groups) for fold in folds)
        for together in metric.scored_together(folds):
            scores, shares = metric.pooled(together)
            weight = shares.shape[1] / rows / len(repeats)
            errors, shares = (1 - scores, -shares) if metric.higher_is_better else (scores, shares)
            blocks.append(_Block(together, weight, errors, shares))
    test = CalibratedTest(blocks, metric, constants)
    if not all_rows and (
        by_fold := calibrated_by_fold([fold for folds in repeats for fold in folds], metric, constants)
    ):
        test = test.allowing_for_folds_of(by_fold)
    return 1 - test.errors if metric.higher_is_better else test.errors, test


def calibrated_by_fold(
    folds: Sequence[HeldOut], metric: Metric, constants: Constants = CONSTANTS
) -> CalibratedTest | None:
    """Return the test of the mean scores over those of the folds that have any, or None if none has."""
    scores = np.column_stack([metric.score(fold) for fold in folds])
    if not (has_score := np.isfinite(scores).any(0)).any():
        return None
    errors = 1 - scores if metric.higher_is_better else scores
    return calibrated(errors[:, has_score], list(compress(folds, has_score)), metric.name, constants=constants)


def row_effects(fold: HeldOut, metric: str) -> NDArray:
    """Return how far each row pulls each model's error up, shaped (models, rows), with mean 0."""
    if len(fold.truth) < 2:
        return np.zeros(fold.predicted.shape)
    effects = METRICS[metric].row_effects(fold)
    return effects - effects.mean(1, keepdims=True)
