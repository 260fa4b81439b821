"""Which columns of a table are features, and why the others are not."""

import re
from collections.abc import Collection
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from widebench.data.table import Table
from widebench.errors import UserError, listed

_WHO = "sample|patient|pat|pt|subject|u?subj|participant|donor|individual|person|specimen|case|record|row|animal|study"
_ID_NAME = re.compile(
    rf"(?i:({_WHO})?[ _.-]?(id|idx|index|no\.?|nr|num|number|#|name|code|barcode)?"
    r"|.*[ _.-]id|id[ _.-].*|[efipr]id|mrn|seqn|accession|unnamed: \d+|__index_level_\d+__|\.\.\.\d+"
    r"|group|batch|plate|fold|split)"
    r"|.*[a-z]I[dD]"
)
_FEWEST_ROWS_TO_SEE_A_PATTERN = 10
_SHARE_THAT_MAKES_A_COLUMN_NUMERIC = 0.05  # of numbers to words: most of a column can be "<LOD"


def choose_features(table: Table, taken: Collection[int], where: str) -> tuple[NDArray[np.intp], list[str]]:
    """The positions of the feature columns, and notes that name every other column not in `taken`."""
    rising = _always_rises(table.numbers)
    features: list[int] = []
    aside: dict[str, list[str]] = {"ids": [], "text": []}
    for position, name in enumerate(table.names):
        if position in taken:
            continue
        if _is_id(table, position) or rising[position] or name in table.ids:
            aside["ids"].append(name or f"unnamed column {position + 1}")
        elif position in table.words:
            _refuse_spoilt_numbers(table, position, where)
            aside["text"].append(name)
        else:
            features.append(position)
    notes = [f"Set aside as {kind}: {listed(names, most=30)}." for kind, names in aside.items() if names]
    if not features:
        raise UserError(" ".join([f"{where} has no numeric feature column.", *notes, "Give it columns of numbers."]))
    return np.array(features), notes


def _is_id(table: Table, position: int) -> bool:
    values = table.numbers[:, position]
    name = table.names[position]
    if _ID_NAME.fullmatch(name):
        # A fraction is a measurement, whatever its column is called.
        return not name or bool(np.all(np.isnan(values) | (values == np.round(values))))
    if position > 0 or len(values) < _FEWEST_ROWS_TO_SEE_A_PATTERN or not _distinct_whole_numbers(values):
        return False
    # A leading column of distinct whole numbers could be counts, but then others look the same.
    neighbours = table.numbers[:, 1:50].T
    among_counts = any(map(_distinct_whole_numbers, neighbours)) and np.mean(neighbours == np.round(neighbours)) > 0.9
    return not among_counts


def _distinct_whole_numbers(values: NDArray) -> bool:
    return bool(np.all(values == np.round(values))) and len(np.unique(values)) == len(values)


def _always_rises(numbers: NDArray) -> NDArray[np.bool_]:
    """Which columns hold whole numbers that go up on every row."""
    rising = np.full(numbers.shape[1], len(numbers) >= _FEWEST_ROWS_TO_SEE_A_PATTERN)
    for above, row in pairwise(numbers):
        if not rising.any():
            break
        rising &= (row > above) & (row == np.round(row))
    return rising


def _refuse_spoilt_numbers(table: Table, position: int, where: str) -> None:
    words = table.words[position]
    if np.count_nonzero(~np.isnan(table.numbers[:, position])) >= words.count * _SHARE_THAT_MAKES_A_COLUMN_NUMERIC:
        name = table.names[position]
        raise UserError(
            f"Column {name!r} of {where} holds numbers, but sample {words.first_row + 1} has {words.first!r} "
            f"({words.count:,} such in all). Put a number or nothing in those cells, "
            f"or leave the column out with --ignore."
        )
