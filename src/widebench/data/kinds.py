"""What kind of values a table, or one block of it, holds. The values decide, and never the outcome."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

Kind = Literal["fingerprints", "genotypes", "counts", "abundances", "intensities", "measurements"]
SKEWED: tuple[Kind, ...] = ("counts", "abundances", "intensities")  # which span orders of magnitude

_MOST_SAMPLED = 50_000
_SKEWED = 8  # times the median size, which the largest hundredth of the values exceed
_LARGEST_LOG = 30  # log ratios crowd around zero, so beside log intensities they seem to span magnitudes
_EVEN_TOTALS = 0.05  # their spread over their mean, in a table of shares that lacks only a few features
_VALUES_AT_A_TIME = 250_000


def kind_of(X: NDArray) -> Kind:
    """Return what the values of a table, or of one block, look like."""
    values = sampled(X)
    if are_counts(X):
        return "counts"
    if np.isin(values, (0, 1)).all():
        return "fingerprints"
    if np.isin(values, (-1, 0, 1, 2)).all():
        return "genotypes"
    are_logs = values.min() < 0 and np.abs(values).max() < _LARGEST_LOG
    if are_logs or not span_magnitudes(X):
        return "measurements"
    if values.min() >= 0:
        totals = np.nansum(X[:: 1 + len(X) // 200], 1, dtype=float)
        if np.mean(values == 0) > 0.5 or totals.std() < _EVEN_TOTALS * totals.mean():
            return "abundances"
    return "intensities"


def are_counts(X: NDArray) -> bool:
    """Return whether a table's values look like counts that were not transformed.

    Genotypes and fingerprints are small, and rounded intensities are not so skewed. Single cells have small counts,
    but most are zero.
    """
    largest = np.fmax.reduce(X, None, initial=0)
    if largest < 10:
        return False
    total = present = zeros = 0.0
    for part in np.array_split(X, 1 + X.size // _VALUES_AT_A_TIME):
        values = part[~gaps] if (gaps := np.isnan(part)).any() else part
        if values.min(initial=0) < 0 or (values != np.rint(values)).any():
            return False
        total, present, zeros = (
            total + values.sum(dtype=float),
            present + values.size,
            zeros + np.count_nonzero(values == 0),
        )
    return bool(largest >= 20 * total / present and (largest >= 100 or 2 * zeros > present))


def sampled(values: NDArray) -> NDArray:
    """Return a table's values without its gaps: all of them, or the same sample each time."""
    if values.size > _MOST_SAMPLED:
        rng = np.random.default_rng(0)
        values = values[tuple(rng.integers(length, size=_MOST_SAMPLED) for length in values.shape)]
    return values[~np.isnan(values)]


def sizes_in(values: NDArray) -> NDArray:
    """Return the absolute values that are not zero, among those that are `sampled`."""
    sizes = np.abs(sampled(values))
    return sizes[sizes > 0]


def span_magnitudes(values: NDArray) -> bool:
    """Return whether a table's values span orders of magnitude, as those that have had no log taken do."""
    sizes = sizes_in(values)
    return bool(len(sizes) and np.quantile(sizes, 0.99) > _SKEWED * np.median(sizes))
