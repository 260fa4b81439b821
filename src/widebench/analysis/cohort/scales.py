"""The scale on which a table's features are drawn and tested. The values decide, and never the outcome."""

from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from widebench.data.dataset import Dataset
from widebench.data.detection import filled
from widebench.data.kinds import SKEWED, kind_of, sampled

Unit = Literal["log2", "as given", "standard deviations"]
_FEW_NEGATIVE = 0.01  # of the values, as subtracting a background leaves. They count as zeros.
_FEWEST_IN_ALL = 50  # features that every sample has, for a median ratio to rest on


class Scale(NamedTuple):
    """How one block's values are brought to a scale on which a mean makes sense."""

    columns: NDArray
    unit: Unit
    depths: NDArray | None  # of each sample, if the values are raw counts

    @classmethod
    def of_blocks(cls, dataset: Dataset) -> dict[str, Self]:
        """Return each block's scale. A table without blocks has one, named ""."""
        scales = {}
        for name, columns in (dataset.blocks or {"": np.arange(dataset.X.shape[1])}).items():
            X = dataset.X[:, columns] if dataset.blocks else dataset.X
            unit: Unit = "as given"
            if (kind := kind_of(X)) in SKEWED:
                unit = "standard deviations" if np.mean(sampled(X) < 0) > _FEW_NEGATIVE else "log2"
            scales[name] = cls(columns, unit, _depths(X) if kind == "counts" else None)
        return scales

    def values(self, X: NDArray, columns: NDArray) -> NDArray:
        """Return some of the block's features on this scale, a row each. A zero counts as half the least value."""
        values = np.ascontiguousarray(filled(X.take(columns, 1)).T, float)
        if self.depths is not None:
            values /= self.depths
        if self.unit == "log2":
            least = np.min(values, 1, where=values > 0, initial=np.finfo(np.float32).max, keepdims=True)
            return np.log2(np.maximum(values, least / 2))
        return standardised(values) if self.unit == "standard deviations" else values


def _depths(counts: NDArray) -> NDArray:
    """Return each sample's median ratio to the others, which a few large features cannot sway, or else its total."""
    if (in_all := counts.min(0) > 0).sum() < _FEWEST_IN_ALL:
        return np.maximum(1, np.nansum(counts, 1, dtype=float))
    logs = np.log(counts[:, in_all], dtype=float)
    return np.exp(np.median(logs - logs.mean(0), 1))


def centred(values: NDArray) -> NDArray:
    """Return each row less its mean. Gaps stay, and a constant row is exactly 0."""
    values = values - np.fmax.reduce(values, 1, keepdims=True)
    return values - np.nansum(values, 1, keepdims=True) / np.maximum(1, (values == values).sum(1, keepdims=True))


def standardised(values: NDArray) -> NDArray:
    """Return each row in standard deviations from its mean."""
    values = centred(values)
    squares, counts = np.nansum(values**2, 1, keepdims=True), (values == values).sum(1, keepdims=True)
    return values / np.sqrt(np.where(squares > 0, squares, 1) / np.maximum(1, counts - 1))


def drawn_in(values: NDArray, tail: float) -> NDArray:
    """Return each row with no value further beyond its middle part than half that part's width.

    The middle part leaves out a share of `tail` at each end. A row that is mostly one value is left as it is.

    >>> drawn_in(np.array([[1.0, 2, 3, 4, 5, 90], [0, 0, 0, 0, 1, 90]]), 0.1)[:, -1].tolist()
    [6.5, 90.0]
    """
    ordered, last = np.sort(values, 1), np.maximum(0, (values == values).sum(1, keepdims=True) - 1)
    outside = np.minimum(np.ceil(tail * last).astype(int), last // 2)
    low, median, high = (np.take_along_axis(ordered, at, 1) for at in (outside, last // 2, last - outside))
    room = np.where((low < median) & (median < high), (high - low) / 2, np.inf)
    return values.clip(low - room, high + room)
