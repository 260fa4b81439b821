"""A dataset's folds, however they were made."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from widebench.errors import UserError, counted, listed
from widebench.protocol.folds import partition, seed_stream
from widebench.tasks import TASKS
from widebench.tasks.task import FEWEST_ROWS

if TYPE_CHECKING:
    from widebench.data.dataset import Dataset

CROSS_VALIDATION, COHORTS = "cross-validation", "cohorts"
MOST_COHORTS = 100
_FEWEST_COHORTS_TO_TUNE_BY = 3


@dataclass(frozen=True, eq=False)
class Splits:
    """The training and held-out rows of each fold. Folds are numbered from 0, on through the repeats."""

    partitions: NDArray  # repeats x samples: the fold that holds each sample out
    repeats: int  # in use; a run keeps the partitions of any more that were once asked for
    seed: int
    kind: str = CROSS_VALIDATION
    names: tuple[str, ...] = ()  # of the folds, where they have any
    groups: NDArray | None = None  # each sample's code

    @cached_property
    def folds(self) -> int:
        """The number of folds in one repeat."""
        return int(self.partitions.max()) + 1

    @property
    def test_share(self) -> float:
        """Held-out rows over training rows, for a fold of the mean size."""
        return 1 / (self.folds - 1)

    def __len__(self) -> int:
        return self.folds * self.repeats

    def __iter__(self) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        return ((self.train(fold), self.test(fold)) for fold in range(len(self)))

    def train(self, fold: int) -> NDArray[np.intp]:
        """Return a fold's training rows: those that are not held out, and share no group with one that is."""
        held_out = self.partitions[fold // self.folds] == fold % self.folds
        if self.groups is not None:  # a patient may be in two cohorts
            held_out = np.isin(self.groups, self.groups[held_out])
        return np.flatnonzero(~held_out)

    def test(self, fold: int) -> NDArray[np.intp]:
        """Return a fold's held-out rows."""
        return np.flatnonzero(self.partitions[fold // self.folds] == fold % self.folds)

    def fold_seed(self, fold: int) -> int:
        """Return the seed of a fold's draw of rows, its order of columns and its models."""
        repeat, position = divmod(fold, self.folds)
        return seed_stream(self.seed, repeat, 1 + position, reference=position)

    def agrees_with(self, other: Splits) -> bool:
        """Return whether the repeats that both have are the same."""
        same_draws = (self.kind, self.seed) == (other.kind, other.seed)
        return same_draws and all(map(np.array_equal, self.partitions, other.partitions))


def make_splits(dataset: Dataset, folds: int, repeats: int, seed: int, stored: Splits | None = None) -> Splits:
    """Return a dataset's splits, drawing only the repeats that `stored` lacks.

    Stored folds are replayed and never drawn again, as they may come from another version or another tool.
    """
    if dataset.cohorts is not None:
        return _cohort_splits(dataset, seed)
    partitions = [] if stored is None else list(stored.partitions)
    partitions += [partition(dataset, folds, seed, repeat) for repeat in range(len(partitions), repeats)]
    splits = Splits(np.array(partitions), repeats, seed, groups=dataset.group_codes)
    _require_comparable_pairs(dataset, splits)
    return splits


def _require_comparable_pairs(dataset: Dataset, splits: Splits) -> None:
    """Raise `UserError` if a fold holds out no two rows of which one is known to have outlasted the other."""
    if all(TASKS[dataset.task].can_score(dataset.y[splits.test(fold)]) for fold in range(len(splits))):
        return
    events = counted(int(dataset.y["event"].sum()), "event")
    if dataset.group_codes is not None:
        events += f" in {counted(len(np.unique(dataset.group_codes[dataset.y['event']])), 'group')}"
    remedy = "Pass fewer --folds." if splits.folds > 2 else "Check --time, --event and any --group."
    raise UserError(
        f"{dataset.name} has {events}, which leaves one of {splits.folds} folds without a comparable pair: an event, "
        f"and a row that outlasts it. {remedy}"
    )


def _cohort_splits(dataset: Dataset, seed: int) -> Splits:
    """Return splits that hold out each cohort once, or raise `UserError` if one leaves too little to learn from."""
    assert dataset.cohorts is not None
    names, codes = np.unique(dataset.cohorts, return_inverse=True)
    if not 2 <= len(names) <= MOST_COHORTS:
        raise UserError(
            f"{dataset.name} has {counted(len(names), 'cohort')} ({listed(map(repr, names.tolist()), most=3)}), and "
            f"--cohort needs from 2 to {MOST_COHORTS}. Name a column of studies or sites; for patients, use --group."
        )
    splits = Splits(codes[None].astype(np.int32), 1, seed, COHORTS, tuple(names.tolist()), dataset.group_codes)
    task = TASKS[dataset.task]
    for name, (train, test) in zip(splits.names, splits, strict=True):
        without = f"Without the cohort {name!r}"
        if len(train) + len(test) < len(codes):
            without += " and the other rows of its groups"
        if len(train) < FEWEST_ROWS:
            raise UserError(
                f"{without}, {dataset.name} has {counted(len(train), 'row')} to learn from, and {FEWEST_ROWS} are "
                "needed. Check the columns of cohorts and groups, or leave out --cohort."
            )
        if lack := task.lacks_to_learn(dataset.y[train], dataset.classes):
            raise UserError(f"{without}, {dataset.name} has {lack}, or leave out --cohort.")
    if not any(task.can_score(dataset.y[test]) for _, test in splits):
        raise UserError(
            f"No cohort of {dataset.name} has a comparable pair: an event, and a row that outlasts it. "
            "Check the column of cohorts, or leave out --cohort."
        )
    return splits


def tuning_groups(groups: NDArray | None, cohorts: NDArray | None, train: NDArray) -> NDArray | None:
    """Return the codes by which a model holds out training rows for itself: cohorts, where enough remain, or groups."""
    if cohorts is not None and len(np.unique(cohorts[train])) >= _FEWEST_COHORTS_TO_TUNE_BY:
        return cohorts[train]
    return None if groups is None else groups[train]


def describe_splits(kind: str, folds: int, repeats: int) -> str:
    """Return a phrase for splits of this kind and size, to follow "all models had the same".

    >>> describe_splits("cross-validation", 5, 3)
    '5-fold cross-validation, repeated 3 times'
    """
    if kind == COHORTS:
        return f"{folds} folds, each of which held out one cohort"
    how_often = "run once" if repeats == 1 else f"repeated {counted(repeats, 'time')}"
    return f"{folds}-fold {kind}, {how_often}"
