"""What a check hands back when it knows what is right, and the commonest remedy: keeping rows together."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from widebench.data.dataset import Dataset


class Repair(NamedTuple):
    """A fault, and how to put it right. The user reads `found`, `done` and `undo` as one line."""

    kind: str
    found: str  # a sentence that follows the dataset's name
    done: str  # a sentence
    apply: Callable[[Dataset], Dataset]
    undo: str = ""  # the option that undoes it, if there is a better one than --accept
    features: tuple[str, ...] = ()  # as a `Finding` has them


def divided_rows(ids: NDArray, groups: NDArray | None) -> int:
    """Return how many rows share their id with a row of another group. A blank id is nobody's."""
    named = np.flatnonzero(ids != "")
    codes = np.unique(ids[named], return_inverse=True)[1]
    pairs = np.unique(np.column_stack([codes, named if groups is None else groups[named]]), axis=0)
    return int(np.count_nonzero(np.bincount(pairs[:, 0])[codes] > 1))


def kept_together(dataset: Dataset, ids: NDArray) -> Dataset:
    """Return the dataset with the rows that share an id in one group, and with the groups that it had still whole."""
    names = np.where(ids == "", np.char.add("ungrouped row ", (dataset.rows + 1).astype(str)), ids)
    if dataset.groups is None or dataset.group_codes is None:
        return dataset.changed(groups=names)
    _, first, codes = np.unique(names, return_index=True, return_inverse=True)
    joined = components(dataset.group_codes, dataset.group_codes[first[codes]], len(names))[dataset.group_codes]
    _, first, codes = np.unique(joined, return_index=True, return_inverse=True)
    return dataset.changed(groups=dataset.groups[first[codes]])


def components(one: NDArray, other: NDArray, size: int) -> NDArray:
    """Return a label for each of `size` items, which those share that a chain of the pairs (one, other) joins."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    return connected_components(coo_array((np.ones(len(one)), (one, other)), (size, size)), directed=False)[1]
