"""A table as read, before its columns have roles."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.cells import parse_cells
from widebench.errors import UserError, suggestion


@dataclass
class Words:
    """A column's cells that are neither numbers nor missing."""

    count: int
    first: str
    first_row: int


@dataclass
class Table:
    names: list[str]
    numbers: NDArray[np.float32]  # rows x columns; NaN for missing cells and for words
    words: dict[int, Words] = field(default_factory=dict)  # by column position
    kept: dict[str, pd.Series] = field(default_factory=dict)  # columns asked for, not rounded to float32
    ids: set[str] = field(default_factory=set)  # columns that the file itself marks as row labels
    notes: list[str] = field(default_factory=list)

    def fill_from_text(self, position: int, values: pd.Series) -> None:
        """Fill a column from values of any type, read as they would be from a CSV file."""
        cells = values.astype("string").fillna("").tolist()
        numbers, is_word = parse_cells(cells)
        self.numbers[:, position] = as_float32(numbers)
        if is_word.any():
            first = int(is_word.argmax())
            self.words[position] = Words(int(is_word.sum()), cells[first], first)


def as_float32(values: NDArray) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):  # too large becomes infinite, which Dataset refuses by name
        return (
            np.ma.filled(np.ma.asarray(values, dtype=np.float32), np.nan)
            if np.ma.isMaskedArray(values)
            else np.asarray(values, dtype=np.float32)
        )


def find_column(names: Sequence[str], name: str, where: str) -> int:
    first, *others = find_columns(names, [name], where)
    if others:
        raise UserError(f"{where} has {len(others) + 1} columns named {name!r}. Rename or remove all but one.")
    return first


def find_columns(names: Sequence[str], wanted: Iterable[str], where: str) -> list[int]:
    """Every column with one of the wanted names. Case counts only where some column matches exactly."""
    found = []
    for name in wanted:
        exact = [position for position, known in enumerate(names) if known == name]
        if not (matches := exact or [at for at, known in enumerate(names) if known.casefold() == name.casefold()]):
            raise UserError(f"{where} has no column {name!r}. {suggestion(name, names)}")
        found += matches
    return found


def table_from_frame(frame: pd.DataFrame, keep: Collection[str] = ()) -> Table:
    names = [str(name) for name in frame.columns]
    table = Table(names, np.empty(frame.shape, np.float32))
    numeric = np.array([dtype.kind in "biuf" for dtype in frame.dtypes], dtype=bool)
    table.numbers[:, numeric] = as_float32(frame.loc[:, numeric].to_numpy(dtype=float, na_value=np.nan))
    for position in np.flatnonzero(~numeric).tolist():
        table.fill_from_text(position, frame.iloc[:, position])
    table.kept = {name: frame.iloc[:, find_column(names, name, "The data frame")] for name in keep}
    return table
