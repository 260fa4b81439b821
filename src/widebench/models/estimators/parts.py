"""Large arrays a part at a time, which keeps them in the processor's cache and lets idle cores help.

The parts depend on the shapes alone, so a result is the same with any number of threads.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from widebench.models.estimators.sharing import SHARED

T = TypeVar("T")
_VALUES_A_PART = 250_000
_FEWEST_COLUMNS = 64  # narrower parts are slow to read, and NumPy would sum a lone column in another order
_OPERATIONS_A_PART = 4 * 10**9  # of a product
_PRODUCTS_AT_ONCE = 8
_STEPS_OF_A_TRIANGLE = 4


def in_parts(work: Callable[[slice], T], parts: Sequence[slice]) -> list[T]:
    """Return the work's result for each part, on as many threads as this fit was lent."""
    if SHARED.threads == 1 or len(parts) == 1:
        return [work(part) for part in parts]
    with ThreadPoolExecutor(SHARED.threads) as threads:
        return list(threads.map(work, parts))


def column_parts(X: NDArray) -> list[slice]:
    """Return slices of a table's columns."""
    return _even(X.shape[1], min(X.size // _VALUES_A_PART, X.shape[1] // _FEWEST_COLUMNS))


def by_columns(statistic: Callable[[NDArray], NDArray], X: NDArray) -> NDArray:
    """Return a statistic whose last axis has an entry for each column."""
    return np.concatenate(in_parts(lambda part: statistic(X[:, part]), column_parts(X)), axis=-1)


def by_rows(
    function: Callable[[NDArray], NDArray], X: NDArray, dtype: DTypeLike = np.float32, values: int = _VALUES_A_PART
) -> NDArray:
    """Return a table that has a row for each of X's, made from about so many `values` at a time."""
    first, *others = _even(len(X), X.size // values)
    start = function(X[first])
    result = np.empty((len(X), start.shape[1]), dtype)
    result[first] = start
    in_parts(lambda part: np.copyto(result[part], function(X[part])), others)
    return result


def times(left: NDArray, right: NDArray, out: NDArray | None = None) -> NDArray:
    """Return `left @ right`."""
    result = np.empty((len(left), right.shape[1]), left.dtype) if out is None else out
    parts = _even(len(left), left.size // max(1, _OPERATIONS_A_PART // max(1, right.shape[1])))
    in_parts(lambda part: np.matmul(left[part], right, out=result[part]), parts)
    return result


def times_triangle(left: NDArray, upper: NDArray) -> NDArray:
    """Return `left @ upper` for an upper triangular matrix, most of whose zeros are passed over."""
    result = np.empty(left.shape, left.dtype)
    for part in _even(len(upper), min(_STEPS_OF_A_TRIANGLE, len(upper) // _FEWEST_COLUMNS)):
        times(left[:, : part.stop], upper[: part.stop, part], result[:, part])
    return result


def gram(rows: NDArray, dtype: DTypeLike = float) -> NDArray:
    """Return `rows @ rows.T`, whose parts are added up in double precision."""
    if len(parts := _even(rows.shape[1], rows.size * len(rows) // (2 * _OPERATIONS_A_PART))) == 1:
        return (rows @ rows.T).astype(dtype, copy=False)
    total = np.zeros((len(rows),) * 2)
    for start in range(0, len(parts), _PRODUCTS_AT_ONCE):
        for product in in_parts(lambda part: rows[:, part] @ rows[:, part].T, parts[start : start + _PRODUCTS_AT_ONCE]):
            total += product
    return total.astype(dtype, copy=False)


def _even(length: int, count: int) -> list[slice]:
    return [slice(*ends) for ends in pairwise(np.linspace(0, length, 1 + max(1, min(count, length))).astype(int))]
