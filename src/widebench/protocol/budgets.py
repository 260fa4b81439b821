"""Sample budgets and feature caps: which training rows and which columns a model gets."""

import numpy as np
from numpy.typing import NDArray

from widebench.data.detection import have_enough_values, is_gap
from widebench.protocol.grid import FULL, Size


def budget_rows(train: NDArray, strata: NDArray | None, budget: Size, seed: int) -> NDArray:
    """Draw `budget` of the training rows. `strata` has a code for every row of the dataset, or is None."""
    if budget == FULL:
        return train
    if strata is None:
        return _draw(train, budget, seed)
    labels, first_seen, sizes = np.unique(strata[train], return_index=True, return_counts=True)
    order = np.lexsort((first_seen, -sizes))
    shares = allocate(sizes[order].tolist(), budget)
    drawn = [_draw(train[strata[train] == c], share, seed) for c, share in zip(labels[order], shares, strict=True)]
    return _draw(np.concatenate(drawn), budget, seed)


def allocate(sizes: list[int], budget: int) -> list[int]:
    """Return each class's share of the budget. Ties go to the class that comes first in `sizes`."""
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


def usable_columns(X: NDArray, train: NDArray, least_nonzero_share: float = 0) -> NDArray[np.int32]:
    """Return the columns that have enough values in the training rows, and are non-zero in the given share."""
    missing, nonzero = np.zeros((2, X.shape[1]), np.int32)
    measured = np.zeros(X.shape[1], bool)  # a value beyond a limit is no gap, but a fit needs some number
    for rows in np.array_split(train, 1 + len(train) // 64):  # never a copy of the whole matrix
        block = X[rows]
        missing += is_gap(block).sum(0, dtype=np.int32)
        measured |= ~np.isnan(block).all(0)
        nonzero += (np.abs(block) > 0).sum(0, dtype=np.int32)
    usable = measured & have_enough_values(missing, len(train)) & (nonzero / len(train) >= least_nonzero_share)
    return np.flatnonzero(usable).astype(np.int32)


def cap_columns(columns: NDArray, cap: Size, seed: int) -> NDArray:
    """Return a random `cap` of the columns, in their own order. With one seed, a smaller cap is part of a larger."""
    if cap == FULL or len(columns) <= cap:
        return columns
    return columns[np.sort(np.random.default_rng(seed).permutation(len(columns))[:cap])]
