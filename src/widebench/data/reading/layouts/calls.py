"""Genotypes written as letters, as in HapMap's text."""

import numpy as np
from numpy.typing import NDArray

from widebench.data.reading.tables.frames import column_texts
from widebench.data.reading.tables.table import Table, row_blocks, word_places

_BASES = "ACGT"
_IUPAC = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"}
_ALLELES = 1  # the column that lists them, as A/G


def count_alleles(table: Table, samples: NDArray) -> None:
    """Replace each call in these columns by how many of its alleles are not the marker's first."""
    calls = [_alleles(word) for word in table.words]
    # By a word's place; the last row is for a field that is no word.
    copies = np.array([[call.count(base) for base in _BASES] for call in [*calls, ""]], np.int8)
    is_call = np.array([*(len(call) == 2 and set(call) <= set(f"{_BASES}N") for call in calls), False])
    listed = np.array([_BASES.find(text[:1].upper() or "?") for text in column_texts(table, _ALLELES)])
    for part in row_blocks(table.numbers):
        values = table.numbers[part][:, samples]
        places = np.maximum(word_places(values), -1)
        bases = copies[places]
        first = np.where(listed[part] >= 0, listed[part], bases.any(1).argmax(1))
        counts = np.where(bases.sum(2) == 2, 2 - copies[places, first[:, None]], np.nan).astype(np.float32)
        table.numbers[part, samples] = np.where(is_call[places], counts, values)
    table.notes.append("Values count the alleles that are not the first under 'alleles'.")


def _alleles(word: str) -> str:
    call = word.upper().replace("/", "").replace("|", "")
    return _IUPAC.get(call, call * 2) if len(call) == 1 else call
