"""Score statistics, by which each column is set against the outcome on its own."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

_VALUES_A_BLOCK = 500_000


def by_blocks(X: NDArray, statistic: Callable[[NDArray], NDArray]) -> NDArray:
    """Return a statistic of each column, computed on a few at a time, centred and with gaps at their mean."""
    scores, width = np.zeros(X.shape[1]), max(1, _VALUES_A_BLOCK // len(X))
    for start in range(0, X.shape[1], width):
        block = X[:, start : start + width].astype(float)
        block -= np.fmax.reduce(block)  # so that a constant column is exactly 0
        if np.isnan(sums := block.sum(0)).any():
            gaps = np.isnan(X[:, start : start + width])
            block[gaps] = 0
            block -= block.sum(0) / np.maximum(1, (~gaps).sum(0))
            block[gaps] = 0
        else:
            block -= sums / len(block)
        scores[start : start + width] = statistic(block)
    return scores


def standardised(sums: NDArray, variances: NDArray) -> NDArray:
    """Return sums over their standard errors, or 0 where they have none."""
    return np.divide(sums, np.sqrt(np.maximum(0, variances)), out=np.zeros(len(sums)), where=variances > 0)


def against_values(X: NDArray, values: NDArray) -> NDArray:
    """Return each column's correlation with the values, times the root of the number of rows."""
    shifted = values.astype(float) - values[0]
    centred = shifted - shifted.mean()
    return by_blocks(X, lambda block: standardised(centred @ block, (block**2).sum(0) * centred.var()))


def against_classes(X: NDArray, codes: NDArray) -> NDArray:
    """Return the same for two classes. For more it has no sign, and orders the columns as the F statistic does."""
    present, sizes = np.unique(codes, return_counts=True)
    if len(present) <= 2:
        return against_values(X, codes == present[-1])
    members = (codes == present[:, None]) / np.sqrt(sizes)[:, None]
    return by_blocks(X, lambda block: standardised(np.linalg.norm(members @ block, axis=0), (block**2).mean(0)))
