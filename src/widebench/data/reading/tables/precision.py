"""Finds features whose values differ as written, but not once they are rounded to float32."""

import numpy as np
from numpy.typing import NDArray

from widebench.data.findings import Finding, accepting, question
from widebench.data.reading.tables.table import as_float32
from widebench.errors import counted

_VALUES_TO_JUDGE_BY = 12  # of each feature: an offset or a scale shows in any few, and all would slow the reading


class Precision:
    """Looks at a table's values before they are rounded, without knowing whether its features are columns or rows."""

    def __init__(self) -> None:
        self._first_rows: list[NDArray] = []
        self._rows_seen = 0
        self._columns: list[int] = []
        self._rows: set[int] = set()

    def see_rows(self, values: NDArray) -> None:
        """Look at the table's next rows."""
        if self._rows_seen < _VALUES_TO_JUDGE_BY:
            self._first_rows.append(values[: _VALUES_TO_JUDGE_BY - self._rows_seen].copy())
        self._rows.update(self._rows_seen + row for row in blurred_columns(_middle_columns(values).T))
        self._rows_seen += len(values)

    def see_columns(self, values: NDArray, positions: NDArray) -> None:
        """Look at some whole columns."""
        self._columns += positions[blurred_columns(values)].tolist()
        self._rows.update(blurred_columns(_middle_columns(values).T))

    def blurred(self) -> tuple[list[int], list[int]]:
        """Return the columns, and the rows, that rounding makes alike."""
        columns = blurred_columns(np.vstack(self._first_rows)) if self._first_rows else self._columns
        return columns, sorted(self._rows)


def _middle_columns(values: NDArray) -> NDArray:
    """Return a few columns that are unlikely to be annotations."""
    start = max(0, (values.shape[1] - _VALUES_TO_JUDGE_BY) // 2)
    return values[:, start : start + _VALUES_TO_JUDGE_BY]


def blurred_columns(values: NDArray) -> list[int]:
    """Return the columns in which most of the first values that differ from their neighbour are rounded to it.

    >>> blurred_columns(np.array([[1e9 + 1, 1e-50, 1.5, 7], [1e9 + 2, 2e-50, 2.5, 7], [1e9, 3e-50, 1.5, 7]]))
    [0, 1]
    """
    first = values[:_VALUES_TO_JUDGE_BY]
    rounded = as_float32(first)
    with np.errstate(invalid="ignore"):
        differs = (first[1:] < first[:-1]) | (first[1:] > first[:-1])  # NaN does neither
        lost = np.count_nonzero(differs & (rounded[1:] == rounded[:-1]), axis=0)
    return np.flatnonzero((lost >= 2) & (2 * lost >= np.count_nonzero(differs, axis=0))).tolist()


def lost_precision(names: list[str], total: int, where: str) -> list[Finding]:
    """Return a question if there are such features."""
    if not names:
        return []
    message = (
        f"{where}: rounding to float32 erases the differences between samples in {len(names):,} of "
        f"{counted(total, 'feature')}, such as {names[0]!r}, so they look constant and samples can look alike. "
        "float32 keeps 7 digits, and nothing below 1e-45. Subtract the large offset, or rescale the tiny values."
    )
    return [question("lost_precision", message, accepting("lost_precision", "If those differences do not matter"))]
