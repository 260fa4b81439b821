"""Genotypes in a table of markers, and which allele each row counts."""

import numpy as np
from numpy.typing import NDArray

from widebench.data.reading.tables.frames import column_texts
from widebench.data.reading.tables.table import Table, find_column, row_blocks, word_places

_BASES = "ACGT"
_IUPAC = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"}
_ALLELES = 1  # the column that lists them, as A/G


def allele_pair(counted: str, other: str | None) -> str:
    """Return two alleles as `Table.alleles` has them. PLINK writes 0 or a point for one that it has not seen."""
    return "/".join("" if allele in ("0", ".", None) else str(allele).upper() for allele in (counted, other))


def count_alleles(table: Table, samples: NDArray) -> list[str]:
    """Replace each call in these columns by how many of its alleles are not the marker's first. Return the pairs."""
    calls = [_alleles(word) for word in table.words]
    # By a word's place; the last row is for a field that is no word.
    copies = np.array([[call.count(base) for base in _BASES] for call in [*calls, ""]], np.int8)
    is_call = np.array([*(len(call) == 2 and set(call) <= set(f"{_BASES}N") for call in calls), False])
    written, pairs = [text.upper() for text in column_texts(table, _ALLELES)], []
    listed = np.array([_BASES.find(text[:1] or "?") for text in written])
    for part in row_blocks(table.numbers):
        values = table.numbers[part][:, samples]
        places = np.maximum(word_places(values), -1)
        bases = copies[places]
        first = np.where(listed[part] >= 0, listed[part], bases.any(1).argmax(1))
        counts = np.where(bases.sum(2) == 2, 2 - copies[places, first[:, None]], np.nan).astype(np.float32)
        table.numbers[part, samples] = np.where(is_call[places], counts, values)
        for text, base in zip(written[part], first.tolist(), strict=True):
            pairs.append(allele_pair("".join(sorted({*text} & {*_BASES} - {_BASES[base]})), _BASES[base]))
    table.notes.append("Values count the alleles that are not the first under 'alleles'.")
    return pairs


def counted_alleles(table: Table, samples: NDArray) -> list[str]:
    """Return the pair of each row of PLINK's .traw, whose values are counts already."""
    counted, other = (column_texts(table, find_column(table.names, name, "The table")) for name in ("COUNTED", "ALT"))
    return list(map(allele_pair, counted, other))


def _alleles(word: str) -> str:
    call = word.upper().replace("/", "").replace("|", "")
    return _IUPAC.get(call, call * 2) if len(call) == 1 else call
