"""Values beyond an assay's limits, such as <LOD: how a matrix holds them, and the fill that each fit learns for them.

Such a value is a NaN with a bit pattern of its own. So it follows its field through any choice of rows or columns, into
a worker and into the digest, and code that knows nothing of limits takes it for missing.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

_BELOW_BITS, _ABOVE_BITS = 0xFFC0B310, 0xFFC0AB00  # arithmetic makes neither, and R's NA is neither
BELOW, ABOVE = np.array([_BELOW_BITS, _ABOVE_BITS], np.uint32).view(np.float32)
BELOW_TEXT, ABOVE_TEXT = "(below the limit)", "(above the limit)"  # the same, in a column of text
_VALUES_AT_A_TIME = 1_000_000
_HARDLY_ANY, _FEW_VALUES = 0.05, 5


def is_below(values: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Return which values are known only to be lower than any that can be measured."""
    return _bits(values) == _BELOW_BITS


def is_above(values: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Return which values are known only to be higher than any that can be measured."""
    return _bits(values) == _ABOVE_BITS


def is_beyond(values: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Return which values lie below or above a limit."""
    return is_below(values) | is_above(values)


def is_gap(values: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Return which values are plainly missing: nothing is known of them."""
    return np.isnan(values) & ~is_beyond(values)


def lacks_block(X: NDArray, positions: NDArray) -> NDArray[np.bool_]:
    """Return which samples have no value at all in a block."""
    lacking = is_gap(X[:, positions[0]])
    for row in np.flatnonzero(lacking).tolist():
        lacking[row] = is_gap(X[row, positions]).all()
    return lacking


def have_enough_values(gaps: NDArray, rows: int) -> NDArray[np.bool_]:
    """Return which columns a fit uses, given the number of gaps in each: those that are at least half present.

    Where that would leave hardly any, as in single cells' methylation, a few values are enough.

    >>> have_enough_values(np.array([10, 11]), 20), have_enough_values(np.array([15, 16]), 20)
    (array([ True, False]), array([ True, False]))
    """
    are_mostly_present = 2 * gaps <= rows
    is_patchy = are_mostly_present.sum() < _HARDLY_ANY * len(gaps)
    return are_mostly_present | (is_patchy & (rows - gaps >= _FEW_VALUES))


def any_beyond(values: NDArray[np.float32]) -> bool:
    """Return whether any value lies beyond a limit. Where none does, it takes one pass and no memory."""
    return bool(_bits(values).max(initial=0) >= _ABOVE_BITS and is_beyond(values).any())


def as_gaps(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return a copy in which the values beyond a limit are plainly missing."""
    return np.where(np.isnan(values), np.float32("nan"), values)


def settled(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return a copy with one bit pattern for a gap and one for zero, so that equal tables have equal digests."""
    with np.errstate(invalid="ignore"):  # R's NA is a signalling NaN
        plain = values + 0
    return np.where(is_beyond(values), values, as_gaps(plain)) if np.isnan(plain).any() else plain


def _bits(values: NDArray[np.float32]) -> NDArray[np.uint32]:
    return np.asarray(values, np.float32).view(np.uint32)


class LimitFill(NamedTuple):
    """What stands for a value below, and for one above, the limits of each column.

    Each lies beyond the column's measured values, by half the way from their end to their median. That suits logged
    and negative scales too. A column of positive values is never filled with less than about half of its least.

    >>> training = np.array([[20, -3], [28, -1], [40, 2], [BELOW, ABOVE]], np.float32)
    >>> LimitFill.learn(training).apply(training)[-1].tolist()
    [16.0, 4.0]
    """

    low: NDArray[np.float32]  # NaN for a column without a measured value
    high: NDArray[np.float32]

    @classmethod
    def learn(cls, training: NDArray[np.float32]) -> Self:
        """Return the fill for each column of the training rows."""
        parts = np.array_split(training, 1 + training.size // _VALUES_AT_A_TIME, axis=1)
        least, median, most = np.hstack([_least_median_most(part) for part in parts])
        below, above = (_step(end, median, most - least) for end in (least, most))
        below = np.where(least >= 0, np.minimum(below, least / 2), below)
        return cls(_rounded_down(least - below, below), -_rounded_down(-most - above, above))

    def take(self, columns: NDArray) -> Self:
        """Return the fill of some of its columns."""
        return type(self)(self.low[columns], self.high[columns])

    def apply(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return the rows with their values beyond a limit filled: a copy, unless they have none."""
        if not any_beyond(values):
            return values
        return np.where(is_below(values), self.low, np.where(is_above(values), self.high, values))


def filled_rows(X: NDArray[np.float32], rows: NDArray, columns: NDArray, training: NDArray) -> NDArray[np.float32]:
    """Return a copy of some rows and columns, with their values beyond a limit filled from the `training` rows."""
    values = X[rows] if np.array_equal(columns, np.arange(X.shape[1])) else X[np.ix_(rows, columns)]
    if any_beyond(values):
        at = np.flatnonzero(is_beyond(values).any(0))
        values[:, at] = LimitFill.learn(X[np.ix_(training, columns[at])]).apply(values[:, at])
    return values


def filled(X: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return a whole table filled from all its rows, to describe it or to fit on all of it. It may be `X` itself."""
    return LimitFill.learn(X).apply(X) if any_beyond(X) else X


def _least_median_most(values: NDArray[np.float32]) -> NDArray[np.float64]:
    ordered = np.sort(values, axis=0).astype(float)  # with NaN last; many times quicker than nanmedian
    last, columns = np.maximum((~np.isnan(ordered)).sum(0) - 1, 0), np.arange(values.shape[1])
    median = (ordered[last // 2, columns] + ordered[(last + 1) // 2, columns]) / 2
    return np.array([ordered[0], median, ordered[last, columns]])


def _step(end: NDArray, median: NDArray, span: NDArray) -> NDArray:
    """Return how far beyond an end the fill lies. Where values tie, their span or their size gives the scale."""
    scales = np.abs(end - median), span, np.abs(end)
    return np.select([scale > 0 for scale in scales], scales, 1) / 2


def _rounded_down(values: NDArray, step: NDArray) -> NDArray[np.float32]:
    """Return the values rounded to the first digit of the step, so that a model's file gives no patient's value."""
    unit = 10 ** np.floor(np.log10(np.where(step > 0, step, 1)))
    largest = np.finfo(np.float32).max
    return as_gaps((np.floor(values / unit + 1e-6) * unit).clip(-largest, largest).astype(np.float32))
