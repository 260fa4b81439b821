"""The step @mrna: one block of features, by its name."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from widebench.data.detection import lacks_block
from widebench.models.steps.step import ViewStep, either

if TYPE_CHECKING:
    from widebench.data.dataset import Dataset


class Block(ViewStep):
    """Gives the model one block, and the training rows that have it."""

    key = "block"

    @classmethod
    def parse(cls, word: str) -> str:
        return word

    def rows(self, dataset: Dataset, rows: NDArray) -> NDArray:
        has_block = ~lacks_block(dataset.X, self._members(dataset))[rows]
        # With fewer no column is usable, and the model is left with the covariates.
        return rows[has_block] if has_block.sum() > 1 else rows

    def columns(self, dataset: Dataset, rows: NDArray, columns: NDArray) -> NDArray:
        return np.intersect1d(self._members(dataset), columns)

    def _members(self, dataset: Dataset) -> NDArray:
        return np.asarray(dataset.blocks[self.value], np.int32)

    def described(self, features: str) -> str:
        return f"{features} of {self.value}"

    @classmethod
    def method(cls, values: list[Any]) -> str:
        return f"one block alone ({either(values)})"
