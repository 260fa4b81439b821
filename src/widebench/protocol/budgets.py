"""Sample budgets: which training rows a model gets."""

import numpy as np
from numpy.typing import NDArray

from widebench.protocol.grid import FULL, Size


def budget_rows(train: NDArray, classes: NDArray | None, budget: Size, seed: int) -> NDArray:
    """Draw `budget` of the training rows. `classes` has a code for every row of the dataset, or is None."""
    if budget == FULL:
        return train
    if classes is None:
        return _draw(train, budget, seed)
    labels, first_seen, sizes = np.unique(classes[train], return_index=True, return_counts=True)
    order = np.lexsort((first_seen, -sizes))
    shares = allocate(sizes[order].tolist(), budget)
    drawn = [_draw(train[classes[train] == c], share, seed) for c, share in zip(labels[order], shares, strict=True)]
    return _draw(np.concatenate(drawn), budget, seed)


def allocate(sizes: list[int], budget: int) -> list[int]:
    """Each class's share of the budget. Ties go to the class that comes first in `sizes`."""
    largest_first = sorted(range(len(sizes)), key=lambda position: -sizes[position])
    total, spare = sum(sizes), budget - len(sizes)
    if spare <= 0:
        return [int(position in largest_first[:budget]) for position in range(len(sizes))]
    # Divided before multiplying, as TabBench-Bio does: the rounding can move a row.
    shares = [min(size, 1 + int(size / total * spare)) for size in sizes]
    left = min(budget, total) - sum(shares)
    while left:
        for position in largest_first:
            if left and shares[position] < sizes[position]:
                shares[position] += 1
                left -= 1
    return shares


def _draw(rows: NDArray, count: int, seed: int) -> NDArray:
    # The draw of pandas' `sample(count, random_state=seed)`, from a generator that NumPy has frozen.
    return rows[np.random.RandomState(seed).permutation(len(rows))[:count]]
