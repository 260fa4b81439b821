"""The step @prev10: the features that are present in at least 10% of the training rows."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from widebench.data.detection import is_above
from widebench.models.steps.step import ViewStep, either, number_after

if TYPE_CHECKING:
    from widebench.data.dataset import Dataset

_ROWS_AT_A_TIME = 64  # never a copy of the whole matrix


class Prevalent(ViewStep):
    """Has the least share of the rows, in percent."""

    key = "least prevalence"

    @classmethod
    def parse(cls, word: str) -> int | None:
        if (percent := number_after("prev", word)) is not None and not 1 <= percent <= 100:
            raise ValueError("Write a percentage from 1 to 100 after prev, as in prev10.")
        return percent

    @property
    def word(self) -> str:
        return f"prev{self.value}"

    def columns(self, dataset: Dataset, rows: NDArray, columns: NDArray) -> NDArray:
        return columns[100 * _times_present(dataset, rows)[columns] >= self.value * len(rows)]

    def described(self, features: str) -> str:
        return f"{features} that are present in {self.value}% of samples or more"

    @classmethod
    def method(cls, values: list[Any]) -> str:
        return f"the features that were present in at least {either(values)}% of the training samples"


def _times_present(dataset: Dataset, rows: NDArray) -> NDArray:
    """Return in how many rows each feature is present: not 0, nor the sample's lowest value, as 0 is after a log."""
    counts = np.zeros(dataset.X.shape[1], int)
    for members in dataset.blocks.values() or [slice(None)]:
        for part in np.array_split(rows, 1 + len(rows) // _ROWS_AT_A_TIME):
            values = dataset.X[part][:, members]
            lowest, highest = (extreme.reduce(values, 1, keepdims=True) for extreme in (np.fmin, np.fmax))
            is_measured = (np.abs(values) > 0) & ((values > lowest) | (lowest == highest))
            counts[members] += (is_measured | is_above(values)).sum(0)
    return counts
