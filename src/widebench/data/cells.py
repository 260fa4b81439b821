"""What a cell of text means: a number, a missing value or a word."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

# Among labels, "none", "-" and "?" may well name a class; among numbers they cannot.
MISSING_LABELS = ("", "na", "n/a", "nan", "null", "<na>", "#n/a", "#na")
MISSING_NUMBERS = (*MISSING_LABELS, "none", "n.a.", "-", "--", ".", "?")

_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"


def parse_cells(cells: Sequence[str] | pa.Array) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Each cell's number (NaN if it has none), and whether it is a word. TRUE and FALSE are 1 and 0."""
    text = pc.ascii_lower(pc.utf8_trim_whitespace(pa.array(cells, pa.large_string())))
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    is_number = pc.match_substring_regex(text, _NUMBER)
    numbers = pc.if_else(is_number, text, None).cast(pa.float64()).to_numpy(zero_copy_only=False).copy()

    others = np.flatnonzero(np.isnan(numbers))
    meanings = pa.array(["false", "true", *MISSING_NUMBERS], pa.large_string())
    meaning = pc.index_in(text.take(others), meanings).fill_null(-1).to_numpy()
    numbers[others] = np.where(np.isin(meaning, (0, 1)), meaning, np.nan)
    is_word = np.zeros(len(numbers), bool)
    is_word[others] = meaning < 0
    return numbers, is_word
