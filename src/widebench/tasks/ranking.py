"""The metrics of how well a classifier ranks the rows: AUROC and average precision."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from widebench.tasks.task import HeldOut, Metric, Pooled, fixed_chance, joined, mean_of_rows, pooled_pairs


def _class_weights(fold: HeldOut) -> dict[int, float]:
    """Return the classes that are each set against the rest, weighted by prevalence. Of two, one is enough."""
    if fold.classes == 2:
        return {1: 1.0}
    return dict(enumerate((np.bincount(fold.truth, minlength=fold.classes) / len(fold.truth)).tolist()))


def _doubled_wins(values: NDArray, others: NDArray) -> NDArray:
    """Return twice the number of `others` below each of `values`, a tie counting half."""
    ordered = np.sort(others)
    return ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")


def _auroc(fold: HeldOut) -> NDArray:
    """Return the AUROC, or NaN if the fold lacks a class or a fit gives only labels."""
    scores = np.full(len(fold.fits), np.nan)
    if fold.lacks_a_class:
        return scores
    weights = _class_weights(fold)
    sides = [(code, np.flatnonzero(fold.truth == code), np.flatnonzero(fold.truth != code)) for code in weights]
    shares = np.array(list(weights.values()))
    for position, fit in enumerate(fold.fits):
        if (evidence := fit.evidence) is not None and not np.isnan(evidence).any():
            areas = [
                _doubled_wins(evidence[members, code], evidence[rest, code]).sum() / (2 * len(members) * len(rest))
                for code, members, rest in sides
            ]
            scores[position] = shares @ areas
    return scores


def _auroc_effects(fold: HeldOut) -> NDArray:
    """Return effects from the share of the other side that each row is ranked rightly against (DeLong et al. 1988).

    They add up to about the jackknife of whole groups, which is larger where a fold has few groups of a class.
    """
    rows = len(fold.truth)
    effects = np.zeros((len(fold.fits), rows))
    for code, weight in _class_weights(fold).items():
        wins, pairs = _wins_and_pairs(fold, code)
        for side in (fold.truth == code, fold.truth != code):
            placed = wins[:, side] / pairs[side]
            _, group, sizes = np.unique(fold.groups[side], return_inverse=True, return_counts=True)
            others = np.where(len(sizes) > 1, side.sum() - sizes[group], np.inf)
            effects[:, side] -= weight * (rows - 1) / others * (placed - placed.mean(1, keepdims=True))
    return effects


def _wins_and_pairs(fold: HeldOut, code: int) -> tuple[NDArray, NDArray]:
    """Return, for one class against the rest, how many pairs each row is ranked rightly in, and how many it is in."""
    members = fold.truth == code
    inside, outside = np.flatnonzero(members), np.flatnonzero(~members)
    wins = np.full((len(fold.fits), len(members)), np.nan)
    for position, fit in enumerate(fold.fits):
        if (evidence := fit.evidence) is not None:
            of_class, others = evidence[inside, code], evidence[outside, code]
            wins[position, inside] = _doubled_wins(of_class, others) / 2
            wins[position, outside] = _doubled_wins(-others, -of_class) / 2
    return wins, np.where(members, len(outside), len(inside))


def _pooled_auroc(folds: Sequence[HeldOut]) -> Pooled:
    """Return the AUROC over the pairs within folds. Across folds, even a constant model would score below chance."""
    weights = {code: weight for code, weight in _class_weights(joined(folds)).items() if weight}
    areas = [pooled_pairs(*zip(*(_wins_and_pairs(fold, code) for fold in folds), strict=True)) for code in weights]
    scores, shares = (np.average(part, axis=0, weights=list(weights.values())) for part in zip(*areas, strict=True))
    return Pooled(scores, shares)


def _sought_classes(fold: HeldOut) -> dict[int, float]:
    """Return the classes that average precision is about, with their weights: the positive one, or else all.

    Of two classes it is always about one, so there is none unless the positive one is known.
    """
    if fold.positive is not None:
        return {fold.positive: 1.0}
    return {} if fold.classes == 2 else _class_weights(fold)


def sorted_with_ties(values: NDArray) -> tuple[NDArray, NDArray]:
    """Return the order that sorts each row of `values`, and for each sorted place the last that ties with it."""
    order, count = values.argsort(1), values.shape[1]
    ends_run = np.diff(np.take_along_axis(values, order, 1), append=np.inf) != 0
    last = np.where(ends_run, np.arange(count), count - 1)
    return order, np.minimum.accumulate(last[:, ::-1], axis=1)[:, ::-1]


def _average_precision(fold: HeldOut) -> NDArray:
    """Return the mean of the precision at each case, or NaN if the fold lacks a class or a fit gives only labels."""
    scores = np.full(len(fold.fits), np.nan)
    sought = _sought_classes(fold)
    ranked = {position: fit.evidence for position, fit in enumerate(fold.fits) if fit.evidence is not None}
    if not (ranked and sought and all(0 < np.count_nonzero(fold.truth == code) < len(fold.truth) for code in sought)):
        return scores
    scores[list(ranked)] = 0
    for code, weight in sought.items():
        evidence = np.stack([of_fit[:, code] for of_fit in ranked.values()])
        order, last = sorted_with_ties(-evidence)
        cases = (fold.truth == code)[order]
        precisions = np.take_along_axis(cases.cumsum(1), last, 1) / (last + 1)
        means = (precisions * cases).sum(1) / cases.sum(1)
        scores[list(ranked)] += np.where(np.isnan(evidence).any(1), np.nan, weight * means)
    return scores


def _precision_without_each_row(evidence: NDArray, cases: NDArray) -> NDArray:
    """Return the jackknife's average precisions. Leaving a row out changes only the precisions at or below it."""
    level = np.unique(-evidence, return_inverse=True)[1]  # from 0 at the highest evidence
    at_level = np.bincount(level, cases)
    found, called = at_level.cumsum(), np.bincount(level).cumsum()
    precisions = at_level * found / called
    above = (precisions.cumsum() - precisions)[level]
    others = np.maximum(1, called - 1)

    def from_here_down(values: NDArray) -> NDArray:
        return values[::-1].cumsum()[::-1][level]

    without_control = above + from_here_down(at_level * found / others)
    without_case = above + from_here_down(at_level * (found - 1) / others) - ((found - 1) / others)[level]
    count = np.count_nonzero(cases)
    if count == 1:  # without the only case there is no score, so it is given no effect
        return np.where(cases, precisions.sum(), without_control)
    return np.where(cases, without_case / (count - 1), without_control / count)


def _average_precision_effects(fold: HeldOut) -> NDArray:
    effects = np.zeros((len(fold.fits), len(fold.truth)))
    for position, fit in enumerate(fold.fits):
        if (evidence := fit.evidence) is not None:
            for code, weight in _sought_classes(fold).items():
                effects[position] += weight * _precision_without_each_row(evidence[:, code], fold.truth == code)
    return (len(fold.truth) - 1) * effects


def _precision_of_guessing(fold: HeldOut) -> Pooled:
    """Return the prevalence. A cohort may be small, so there it is the exact mean over all orders, which is higher."""
    weights = np.zeros(fold.classes)
    for code, weight in _sought_classes(fold).items():
        weights[code] = weight
    prevalence, rows = mean_of_rows(weights[fold.truth][None]), len(fold.truth)
    if not fold.is_cohort or rows < 2:
        return prevalence
    lift = (1 / np.arange(2, rows + 1)).sum() / (rows - 1)
    return Pooled(lift + (1 - lift) * prevalence.scores, (1 - lift) * prevalence.shares)


AUROC = Metric(
    "auroc",
    "AUROC",
    True,
    _auroc,
    _auroc_effects,
    fixed_chance(0.5),
    pool=_pooled_auroc,
    within_folds=True,
)
# Pooled across random folds, unlike AUROC: in a small one it is far too high, 0.47 for guessing 4 cases among 12 rows.
AVERAGE_PRECISION = Metric(
    "average_precision",
    "average precision",
    True,
    _average_precision,
    _average_precision_effects,
    _precision_of_guessing,
)
