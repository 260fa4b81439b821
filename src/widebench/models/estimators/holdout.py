"""The parts of the training rows that early stopping and tuning are judged on."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

FOLDS = 5
ENOUGH_HELD_OUT = 1_000  # rows, after which further folds add time and little else


def holdout_size(rows: int) -> float:
    """Return how many of the training rows the protocol holds out."""
    if rows < 2_500:
        return rows / 5
    return 500 if rows < 5_000 else min(rows / 10, 2_500)


def holdout_mask(rows: int, classes: NDArray | None, groups: NDArray | None, seed: int) -> NDArray | None:
    """Return the rows to hold out, or None: whole groups, in the classes' proportions, leaving every class."""
    group_of_row, members = _members(rows, classes, groups)
    sizes = members.sum(0)
    wanted = np.round(sizes * holdout_size(rows) / rows)

    held = np.zeros_like(sizes)
    chosen = np.zeros(len(members), bool)
    for group in np.random.default_rng(seed).permutation(len(members)):
        more = held + members[group]
        if np.abs(wanted - more).sum() < np.abs(wanted - held).sum() and (more < sizes).all():
            held, chosen[group] = more, True
            if (held >= wanted).all():
                break
    usable = held.sum() >= 2 if classes is None else np.count_nonzero(held) >= 2
    return chosen[group_of_row] if usable else None


def inner_folds(rows: int, classes: NDArray | None, groups: NDArray | None, folds: int, seed: int) -> NDArray:
    """Return each row's fold: whole groups, dealt out class by class. -1 marks rows that must always be trained on."""
    group_of_row, members = _members(rows, classes, groups)
    order = np.random.default_rng(seed).permutation(len(members))
    order = order[np.argsort(members.argmax(1)[order], kind="stable")]
    fold_of_group = np.empty(len(members), int)
    fold_of_group[order] = np.arange(len(members)) % folds
    fewest_left = 2 if classes is None else 1
    for fold in range(folds):
        held = fold_of_group == fold
        emptied = members[~held].sum(0) < fewest_left
        fold_of_group[held & members[:, emptied].any(1)] = -1
    return fold_of_group[group_of_row]


def held_out_by(fold_of_row: NDArray) -> Iterator[NDArray]:
    """Yield a mask of the rows that each inner fold holds out."""
    for fold in np.unique(fold_of_row[fold_of_row >= 0]):
        yield fold_of_row == fold


def enough_folds(fold_of_row: NDArray, events: NDArray | None = None) -> Iterator[NDArray]:
    """Yield the same masks, until enough rows have been held out, or enough events if those are given."""
    count = 0
    for held in held_out_by(fold_of_row):
        yield held
        count += int(np.count_nonzero(held if events is None else events[held]))
        if count >= ENOUGH_HELD_OUT:
            return


def even_draw(rows: NDArray, strata: NDArray | None, count: int, rng: np.random.Generator) -> NDArray:
    """Return equally many rows of each stratum, as far as it has them, so that a rare class stays whole."""
    rows = rng.permutation(rows)
    turns, codes = np.empty(len(rows), int), np.zeros(len(rows), int) if strata is None else strata[rows]
    for stratum in np.unique(codes):
        members = np.flatnonzero(codes == stratum)
        turns[members] = np.arange(len(members))
    return np.sort(rows[np.argsort(turns, kind="stable")[:count]])


def _members(rows: int, classes: NDArray | None, groups: NDArray | None) -> tuple[NDArray, NDArray]:
    """Return each row's group, and the number of rows in each group x class."""
    strata = np.zeros(rows, int) if classes is None else classes
    group_of_row = np.arange(rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    members = np.zeros((group_of_row.max() + 1, strata.max() + 1), int)
    np.add.at(members, (group_of_row, strata), 1)
    return group_of_row, members
