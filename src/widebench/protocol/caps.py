"""Feature caps: which columns a model gets."""

import numpy as np
from numpy.typing import NDArray

from widebench.protocol.grid import FULL, Size


def usable_columns(X: NDArray, train: NDArray) -> NDArray[np.int32]:
    """The columns that are missing in at most half of the training rows."""
    missing = np.zeros(X.shape[1], np.int32)
    for rows in np.array_split(train, 1 + len(train) // 64):  # never a copy of the whole matrix
        missing += np.isnan(X[rows]).sum(0, dtype=np.int32)
    return np.flatnonzero(2 * missing <= len(train)).astype(np.int32)


def cap_columns(columns: NDArray, cap: Size, seed: int) -> NDArray:
    """A random `cap` of the columns, in their own order. With one seed, a smaller cap is part of a larger."""
    if cap == FULL or len(columns) <= cap:
        return columns
    return columns[np.sort(np.random.default_rng(seed).permutation(len(columns))[:cap])]
