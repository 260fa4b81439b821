"""Cross-validation partitions. A partition gives each row the number of the fold that holds it out."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from widebench.errors import UserError, counted
from widebench.protocol import dealing
from widebench.tasks import TASKS

if TYPE_CHECKING:
    from widebench.data.dataset import Dataset


def partition(dataset: Dataset, folds: int, seed: int, repeat: int) -> NDArray[np.int32]:
    """Return one repeat's partition. No fold is empty, no group is divided, and all classes are always learned."""
    _refuse_too_few(dataset, folds)
    fold_of_row = _propose(dataset, folds, seed, repeat).astype(np.int32)
    return fold_of_row if _is_valid(dataset, fold_of_row, folds) else _repair(dataset, fold_of_row, folds)


def seed_stream(seed: int, repeat: int, stream: int, reference: int) -> int:
    """Return the seed of one of a repeat's streams. The first repeat of seed 0 has TabBench-Bio's, `reference`."""
    if (seed, repeat) == (0, 0):
        return reference
    # 31 bits, which every model library accepts.
    return int(np.random.SeedSequence(seed, spawn_key=(repeat, stream)).generate_state(1)[0] >> 1)


def _groups(dataset: Dataset) -> NDArray:
    return np.arange(len(dataset.y)) if dataset.group_codes is None else dataset.group_codes


def _refuse_too_few(dataset: Dataset, folds: int) -> None:
    groups = _groups(dataset)
    if (count := int(groups.max()) + 1) < folds:
        what = counted(count, "row" if dataset.groups is None else "group")
        remedy = f"Pass --folds {count}" if count > 1 else "Check the group column"
        raise UserError(f"{dataset.name} has {what}, too few for {folds} folds. {remedy}.")
    TASKS[dataset.task].require_enough_for(folds, dataset.y, dataset.name)
    for code, label in enumerate(dataset.classes.tolist()):
        rows = dataset.truth == code
        if dataset.groups is not None and np.ptp(groups[rows]) == 0:
            raise UserError(
                f"All {rows.sum():,} rows of class {label!r} in {dataset.name} are in one group, "
                f"{str(dataset.groups[rows][0])!r}, so it cannot be both learned and tested. "
                "Check the group column, or leave the class out with --classes."
            )


def _propose(dataset: Dataset, folds: int, seed: int, repeat: int) -> NDArray:
    groups, strata = _groups(dataset), TASKS[dataset.task].strata(dataset.truth)
    random = np.random.RandomState(seed_stream(seed, repeat, 0, reference=0))
    if strata is not None and dataset.groups is None:
        return dealing.stratified(strata, folds, random)
    if strata is not None:
        return dealing.stratified_groups(strata, groups, folds, random)
    if dataset.groups is not None and (seed, repeat) == (0, 0):  # as TabBench-Bio has it
        return dealing.largest_first(groups, folds)
    return dealing.at_random(groups, folds, random)


def _is_valid(dataset: Dataset, fold_of_row: NDArray, folds: int) -> bool:
    groups = _groups(dataset)
    return (
        len(np.unique(fold_of_row)) == folds
        and len(np.unique(groups * folds + fold_of_row)) == groups.max() + 1
        and all(np.ptp(fold_of_row[dataset.truth == code]) > 0 for code in range(len(dataset.classes)))
    )


def _repair(dataset: Dataset, proposed: NDArray, folds: int) -> NDArray[np.int32]:
    """Return the valid partition that moves the fewest rows. The search is exact: if it finds none, none exists."""
    from scipy import sparse
    from scipy.optimize import Bounds, LinearConstraint, milp

    groups = _groups(dataset)
    count = groups.max() + 1
    # One binary variable for each (group, fold): is this group held out in this fold?
    rows_kept = np.zeros((count, folds))
    np.add.at(rows_kept, (groups, proposed), 1)
    constraints = [
        LinearConstraint(sparse.kron(sparse.eye(count), np.ones((1, folds))), 1, 1),
        LinearConstraint(sparse.kron(np.ones((1, count)), sparse.eye(folds)), lb=1),
    ]
    for code in range(len(dataset.classes)):
        holds_class = np.isin(np.arange(count), groups[dataset.truth == code])[None].astype(float)
        constraints.append(LinearConstraint(sparse.kron(holds_class, sparse.eye(folds)), ub=holds_class.sum() - 1))
    solution = milp(-rows_kept.ravel(), constraints=constraints, integrality=1, bounds=Bounds(0, 1))
    if not solution.success:
        raise UserError(
            f"The {count} groups of {dataset.name} cannot be put into {folds} folds that leave all "
            f"{len(dataset.classes)} classes in every training set. Pass more --folds, or merge classes."
        )
    return solution.x.reshape(count, folds).argmax(1).astype(np.int32)[groups]
