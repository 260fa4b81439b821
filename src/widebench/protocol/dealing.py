"""Dealing groups of rows to folds, exactly as scikit-learn 1.8's four K-fold splitters do.

Stored runs and published baselines rest on these folds, so they must not move with a library's version. Importing
scikit-learn would also take longer than the rest of a small run's planning. Each function returns every row's fold.
"""

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray


def at_random(groups: NDArray, folds: int, random: RandomState) -> NDArray:
    """Give each fold as many groups. It is `GroupKFold` with shuffling, and `KFold` if each row is a group."""
    fold_of_group = np.empty(groups.max() + 1, int)
    for fold, members in enumerate(np.array_split(random.permutation(len(fold_of_group)), folds)):
        fold_of_group[members] = fold
    return fold_of_group[groups]


def largest_first(groups: NDArray, folds: int) -> NDArray:
    """Give each group, from the largest down, to the fold with the fewest rows. It is `GroupKFold`."""
    sizes = np.bincount(groups)
    fold_of_group, rows = np.empty(len(sizes), int), np.zeros(folds)
    for group in np.argsort(sizes, kind="stable")[::-1]:
        fold_of_group[group] = fold = rows.argmin()
        rows[fold] += sizes[group]
    return fold_of_group[groups]


def stratified(strata: NDArray, folds: int, random: RandomState) -> NDArray:
    """Give each fold its share of each stratum. It is `StratifiedKFold` with shuffling."""
    fold_of_row, dealt = np.empty(len(strata), int), 0
    for stratum in dict.fromkeys(strata.tolist()):
        rows = np.flatnonzero(strata == stratum)
        fold_of_row[rows] = random.permutation(np.sort((dealt + np.arange(len(rows))) % folds))
        dealt += len(rows)
    return fold_of_row


def stratified_groups(strata: NDArray, groups: NDArray, folds: int, random: RandomState) -> NDArray:
    """Give each group, the most one-sided first, to the fold that keeps the strata most even.

    It is `StratifiedGroupKFold` with shuffling.
    """
    _, codes, totals = np.unique(strata, return_inverse=True, return_counts=True)
    of_group = np.zeros((groups.max() + 1, len(totals)))
    np.add.at(of_group, (groups, codes), 1)
    shuffled = random.permutation(len(of_group))
    fold_of_group, of_fold = np.empty(len(of_group), int), np.zeros((folds, len(totals)))
    for group in shuffled[np.argsort(-of_group[shuffled].std(1), kind="stable")]:
        trials = of_fold + np.eye(folds)[:, :, None] * of_group[group]  # with the group in each fold in turn
        fold_of_group[group] = fold = _evenest((trials / totals).std(1).mean(1).tolist(), of_fold.sum(1).tolist())
        of_fold[fold] += of_group[group]
    return fold_of_group[groups]


def _evenest(unevenness: list[float], rows: list[float]) -> int:
    """Return the fold with the least unevenness. A later one that is about as good wins if it has fewer rows."""
    best = 0
    for fold, value in enumerate(unevenness):
        is_close = abs(value - unevenness[best]) <= 1e-8 + 1e-5 * unevenness[best]
        if value < unevenness[best] or (is_close and rows[fold] < rows[best]):
            best = fold
    return best
