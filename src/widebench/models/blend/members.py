"""The members of the blend: which are fitted, to which rows, and their scores for rows that they were not given.

Inner folds keep groups whole, unless that leaves nothing to hold out. To save time on a long table, the members first
have a trial on some of the rows, and only the best get them all; and inner folds stop once they hold enough rows.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from widebench.models.blend.relevance import MANY_ROWS, Emphasis, screen
from widebench.models.blend.ridges import AMONG_SETTINGS, KERNELS, Member, Split, ridges, soft_weights
from widebench.models.blend.trials import ROWS_FOR_ALL_FOLDS, ROWS_TO_SPARE, Plan, Trials
from widebench.models.blend.views import is_curve, logs_for, standardising, views_of
from widebench.models.estimators.correlations import targets_of
from widebench.models.estimators.holdout import held_out_by, inner_folds
from widebench.models.estimators.parts import by_rows
from widebench.models.forms import Affine, Chain, Form, Take
from widebench.models.trees.forest import OutOfBagForest
from widebench.tasks import TASKS, TaskName

_EMPHASES: dict[str, tuple[Emphasis, ...]] = {
    "standardised": ("equal", "relevant", "sparse"),
    "centred": ("equal", "relevant"),
    "ranks": ("equal", "relevant", "most relevant"),
    "slopes": ("equal", "relevant", "sparse"),
}
_PLAN: Plan = {view: list(product(emphases, KERNELS)) for view, emphases in _EMPHASES.items()}
_STRETCHES = np.array([1, 1.5, 2.2])  # of a forest's scores, which stay too near the mean if most features are noise
_ROWS_FOR_TEN_FOLDS = 150
_ROWS_OF_THE_FOREST = 4_000
_ENOUGH_HELD_OUT, _ENOUGH_OF_A_CLASS = 300, 60


class Members(NamedTuple):
    """All the members, and what they have in common. Their scores estimate the targets less their mean."""

    standardising: Form
    views: dict[str, Form]
    members: tuple[Member, ...]
    held: NDArray  # the positions of the held-out rows
    targets: NDArray  # of those rows


def fitted_members(
    X: NDArray, y: NDArray, groups: NDArray | None, task: TaskName, seed: int, covariates: int, blocks: NDArray | None
) -> Members | None:
    """Return the members, or None if the rows are too few for any to be held out."""
    Y, strata = targets_of(task, y), TASKS[task].strata(y)
    splits = _splits(Y, strata, groups, seed)
    if not splits and groups is not None:  # one group, or one for each class
        splits, groups = _splits(Y, strata, None, seed), None
    if not splits:
        return None
    steps, sampled = list(logs_for(X, covariates, blocks)), None
    X = Chain(tuple(steps))(X)
    if screened := screen(X, Y, [split.trained for split in splits], covariates, blocks):
        steps.append(_with_covariates(screened.features, covariates))
        X, blocks, sampled = steps[-1](X), None if blocks is None else blocks[screened.features], screened.sampled
        splits = [split._replace(allowed=allowed) for split, allowed in zip(splits, screened.allowed, strict=True)]
    form, spreads = standardising(X, covariates)
    table = by_rows(form, X)

    plan = {
        view: settings
        for view, settings in _PLAN.items()
        if view != "slopes" or (not screened and is_curve(table[:, covariates:]))
    }
    if len(X) > MANY_ROWS and (is_held := inner_folds(len(Y), strata, groups, 2, seed) == 1).any():
        plan = Trials(table, spreads, blocks, Y, strata, is_held, splits[0].allowed, sampled, seed).shortlist(plan)
    held = np.concatenate([split.held for split in splits])
    forest = _forest(table, Y, groups, held, sampled, task, seed, covariates)
    views = views_of(table, spreads, blocks, plan)
    members = [member for name, view in views.items() for member in ridges(name, view, plan[name], Y, splits, sampled)]
    return Members(
        Chain((*steps, form)), {name: view.form for name, view in views.items()}, (*members, forest), held, Y[held]
    )


def _forest(
    table: NDArray,
    Y: NDArray,
    groups: NDArray | None,
    held: NDArray,
    sampled: NDArray | None,
    task: TaskName,
    seed: int,
    covariates: int,
) -> Member:
    """Return the forest. Of a long table it gets the held-out rows and a sample of the rest."""
    others = np.random.default_rng(seed).permutation(np.delete(np.arange(len(Y)), held))
    rows = np.sort(np.append(held, others[: max(_ROWS_OF_THE_FOREST - len(held), _ROWS_OF_THE_FOREST // 2)]))
    before = Chain(() if sampled is None else (_with_covariates(np.flatnonzero(sampled), covariates),))
    codes = None if groups is None else np.unique(groups[rows], return_inverse=True)[1]
    forest = OutOfBagForest(task, seed, covariates, len(Y) > ROWS_FOR_ALL_FOLDS).fit(
        before(table[rows]), Y[rows], codes
    )
    scores = forest.scores_[rows.searchsorted(held)]
    stretch = soft_weights(_STRETCHES[:, None, None] * scores, Y[held], AMONG_SETTINGS) @ _STRETCHES
    trees = Chain((before, forest.form_, Affine(stretch * np.eye(Y.shape[1]), np.zeros(Y.shape[1]))))
    return Member("", "equal", "forest", trees, stretch * scores)


def _with_covariates(features: NDArray, covariates: int) -> Take:
    return Take(np.append(np.arange(covariates), covariates + features))


def _splits(Y: NDArray, strata: NDArray | None, groups: NDArray | None, seed: int) -> list[Split]:
    """Return the inner folds, and last the rows for the final fits. There are none if no outcome would vary."""
    everyone, count = np.arange(len(Y)), 5 if _ROWS_FOR_TEN_FOLDS < len(Y) < ROWS_TO_SPARE else 10
    folds = list(_enough(inner_folds(len(Y), strata, groups, count, seed), strata))
    if not folds or not np.ptp(Y[np.concatenate(folds)], axis=0).any():
        return []
    splits = [Split(np.delete(everyone, held), held) for held in folds]
    is_final = len(Y) >= ROWS_TO_SPARE and len(folds) == 1 and len(folds[0]) <= len(Y) / 8
    return splits if is_final else [*splits, Split(everyone, everyone[:0])]


def _enough(fold_of_row: NDArray, strata: NDArray | None) -> Iterator[NDArray]:
    """Yield the rows that each fold holds out. Of many rows, a few folds are enough to weigh and calibrate by."""
    so_far = np.zeros(len(fold_of_row), bool)
    for held in held_out_by(fold_of_row):
        yield np.flatnonzero(held)
        so_far |= held
        rarest = so_far.sum() if strata is None else np.bincount(strata[so_far], minlength=strata.max() + 1).min()
        if len(held) > ROWS_FOR_ALL_FOLDS and so_far.sum() >= _ENOUGH_HELD_OUT and rarest >= _ENOUGH_OF_A_CLASS:
            return
