"""Decimal commas, told apart from the commas that group thousands."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from widebench.data.cells import parse_cells
from widebench.errors import UserError

_MAYBE_THOUSANDS = r"^\s*[+-]?[1-9]\d{0,2},\d{3}\s*$"


class DecimalMarks:
    """Parses blocks of cells with either mark, then checks that the file as a whole leaves no doubt."""

    def __init__(self, names: Sequence[str], unparsed: Collection[int]) -> None:
        self._names = names
        self._unparsed = unparsed
        # For each kind of cell, one example from each column that has it.
        self._examples = {kind: np.full(len(names), None) for kind in ("point", "comma", "doubtful")}

    def parse(self, cells: list[str]) -> tuple[NDArray, NDArray]:
        """As `parse_cells`, with the results shaped as rows x columns."""
        text = pa.array(cells, pa.large_string())
        has_comma = pc.match_substring(text, ",")
        self._note("point", pc.match_substring(text, "."), cells)
        if pc.any(has_comma).as_py():
            doubtful = pc.match_substring_regex(text, _MAYBE_THOUSANDS)
            self._note("doubtful", doubtful, cells)
            self._note("comma", pc.and_not(has_comma, doubtful), cells)
            text = pc.replace_substring(text, ",", ".")
        numbers, is_word = parse_cells(text)
        return numbers.reshape(-1, len(self._names)), is_word.reshape(-1, len(self._names))

    def settle(self, text_columns: Collection[int], where: str) -> bool:
        """Whether the file uses decimal commas."""
        point, comma, doubtful = (self._example(kind, text_columns) for kind in self._examples)
        if point and (comma or doubtful):
            raise UserError(
                f"{where} writes numbers both with a point ({point}) and with a comma ({comma or doubtful}). "
                "Save it with one decimal mark and no thousands separator."
            )
        if doubtful and not comma:
            raise UserError(
                f"In {where}, the comma of {doubtful} could mark decimals or thousands. "
                "Save it with decimal points and no thousands separator."
            )
        return comma is not None

    def _note(self, kind: str, matches: pa.Array, cells: list[str]) -> None:
        width = len(self._names)
        found = matches.to_numpy(zero_copy_only=False).reshape(-1, width)
        for position in np.flatnonzero(found.any(0) & ~self._examples[kind].astype(bool)).tolist():
            examples = (cells[row * width + position] for row in np.flatnonzero(found[:, position]))
            # "." and "n.a." are missing values, not numbers.
            self._examples[kind][position] = next((c for c in examples if any(map(str.isdigit, c))), None)

    def _example(self, kind: str, text_columns: Collection[int]) -> str | None:
        seen = self._examples[kind].astype(bool)
        seen[[*text_columns, *self._unparsed]] = False
        position = int(seen.argmax())
        return f"{self._examples[kind][position]!r} in column {self._names[position]!r}" if seen.any() else None
