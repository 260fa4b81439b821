"""A table as read, before its columns have roles.

A field that holds a word, such as "<LOD" or "female", is a NaN whose spare bits give the word's place in a list. So
words follow their fields through any transposing or choice of rows, and take no memory beside the matrix.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import translate

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from widebench.data.detection import ABOVE_TEXT, BELOW_TEXT, is_below, is_beyond
from widebench.data.findings import Finding
from widebench.data.names import ID, OF_SAMPLES, OF_TIME, matching
from widebench.errors import UserError, suggestion

_VALUES_A_BLOCK = 1_000_000
_LEADING_COLUMNS = 3
_MOST_ID_COLUMNS = 50
_PLAIN_NAN = 0x7FC00000
_MOST_WORDS = 0x3FFFFE


@dataclass(frozen=True)
class Request:
    """What a reader needs to know of the user's options."""

    target: str | None = None
    exact: tuple[str, ...] = ()  # columns, or rows, that must not be rounded to float32
    as_typed: tuple[str, ...] = ()  # columns whose commas and points are no decimal marks
    sheet: str | None = None
    transpose: bool = False
    encoding: str | None = None
    ignore: tuple[str, ...] = ()  # names or patterns
    keep: tuple[str, ...] = ()  # likewise
    label_ids: frozenset[str] = frozenset()  # some fields of the labels, among which are ids
    id_column: str | None = None
    group: str | None = None
    event: str | None = None  # for survival, where `target` is the time

    def exact_columns(self, names: Sequence[str]) -> list[int]:
        """Return the columns not to round: those asked for, and any that may hold ids or follow-up."""
        asked = {name.casefold() for name in self.exact}
        ids = np.flatnonzero(matching(ID, names) | matching(OF_SAMPLES, names)).tolist()
        named = [at for at, name in enumerate(names) if name.casefold() in asked]
        named += np.flatnonzero(matching(OF_TIME, names))[:_MOST_ID_COLUMNS].tolist() if self.event else []
        return sorted({*range(min(_LEADING_COLUMNS, len(names))), *ids[:_MOST_ID_COLUMNS], *named})


@dataclass
class Table:
    """The names and values of a file's columns."""

    names: list[str]
    numbers: NDArray[np.float32]  # rows x columns; NaN for a missing field, and for a word (see above)
    words: list[str] = field(default_factory=list)
    exact: dict[int, pd.Series] = field(default_factory=dict)  # some columns, not rounded to float32
    exact_rows: dict[int, list[str]] = field(default_factory=dict)  # likewise, in case the features are in rows
    ids: range = range(0)  # columns that the file itself marks as row labels
    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # Once the rows are known to be samples: what else is known of them, with their ids as its index.
    facts: pd.DataFrame | None = None
    all_features: bool = False  # the format keeps ids and labels apart from the measurements
    is_spare: bool = False  # its numbers are no one else's, so a dataset may take them over
    default_target: str | None = None
    above: list[list[str]] = field(default_factory=list)  # rows over the header, which may describe its columns
    metadata: list[int] = field(default_factory=list)  # columns that the format defines as no measurements
    dropped: list[str] = field(default_factory=list)  # the file's columns that have no value for a whole sample
    quantity: str = ""  # what all its features measure, where a long table names that
    undetected: tuple[str, ...] = ()  # what its tool writes where it detected nothing: "0", or "NA" for a gap
    limit_words: dict[str, list[str]] = field(default_factory=dict)  # what was read as "below" or "above" a limit
    # Columns whose values differ as written but not as float32; likewise rows, in case the features are in rows.
    blurred: list[int] = field(default_factory=list)
    blurred_rows: list[int] = field(default_factory=list)
    alleles: dict[str, str] = field(default_factory=dict)  # of genotypes, by name: "A/G" counts A; either may be blank

    def column(self, position: int) -> pd.Series:
        """Return a column as it was written, or else as text made from its float32 values."""
        if position in self.exact:
            return self.exact[position]
        return pd.Series(as_fields(as_float32(self.numbers[:, position]), self.words), dtype=object)

    def with_rows(self, kept: NDArray[np.bool_]) -> "Table":
        """Return the table with only these rows. It must have no facts yet."""
        if kept.all():
            return self
        places = (np.cumsum(kept) - 1).tolist()
        return replace(
            self,
            numbers=self.numbers[kept],
            exact={position: column[kept].reset_index(drop=True) for position, column in self.exact.items()},
            exact_rows={places[row]: fields for row, fields in self.exact_rows.items() if kept[row]},
            blurred_rows=[places[row] for row in self.blurred_rows if kept[row]],
        )

    def count_words(self, rows: NDArray | slice = slice(None)) -> NDArray[np.intp]:
        """Return how many of these rows hold a word, for each column."""
        if not self.words:
            return np.zeros(len(self.names), np.intp)
        return count_words(self.numbers, rows)


def column_blocks(matrix: NDArray) -> Iterator[slice]:
    """Yield slices of the columns, for work on a whole matrix without a second copy of it."""
    width = 1 + _VALUES_A_BLOCK // max(1, len(matrix))
    return (slice(start, start + width) for start in range(0, max(1, matrix.shape[1]), width))


def row_blocks(matrix: NDArray) -> Iterator[slice]:
    return column_blocks(matrix.T)


def as_float32(values: NDArray) -> NDArray[np.float32]:
    with np.errstate(over="ignore", invalid="ignore"):  # too large becomes infinite, which Dataset refuses by name
        if np.ma.isMaskedArray(values):
            return np.ma.filled(np.ma.asarray(values, dtype=np.float32), np.nan)
        return np.asarray(values, dtype=np.float32)


def find_column(names: Sequence[str], name: str, where: str) -> int:
    """Return the position of the one column of this name, or raise `UserError`."""
    first, *others = find_columns(names, [name], where)
    if others:
        raise UserError(f"{where} has {len(others) + 1} columns named {name!r}. Rename or remove all but one.")
    return first


def find_columns(names: Sequence[str], wanted: Iterable[str], where: str) -> list[int]:
    """Return the positions of all columns of these names, or raise `UserError` if one is absent."""
    found = []
    for name in wanted:
        if not (matches := columns_named(names, name)):
            raise UserError(f"{where} has no column {name!r}. {suggestion(name, names)}")
        found += matches
    return found


def columns_named(names: Sequence[str], name: str) -> list[int]:
    """Return the positions of a name. Case counts only where some column matches exactly."""
    exact, folded = [position for position, known in enumerate(names) if known == name], name.casefold()
    return exact or [position for position, known in enumerate(names) if known.casefold() == folded]


def columns_like(names: Sequence[str], patterns: Iterable[str]) -> list[int]:
    """Return the positions of these names. One that no column has may be a pattern, with * and ?."""
    found = []
    for pattern in patterns:
        named = columns_named(names, pattern)
        if not named and is_pattern(pattern):
            regex = re.compile(translate(pattern.replace("[", "[[]")), re.IGNORECASE)  # brackets hold units
            named = [position for position, name in enumerate(names) if regex.match(name)]
        found += named
    return found


def as_patterns(names: Iterable[str]) -> str:
    """Return the value of --ignore or --keep that names these columns. A comma within a name would divide it."""
    return ",".join(name.replace(",", "?") for name in names)


def is_pattern(name: str) -> bool:
    return "*" in name or "?" in name


class Vocabulary:
    """The words of a table, each coded as a NaN."""

    def __init__(self) -> None:
        self._places: dict[str, int] = {}

    def encode(self, fields: pa.Array) -> NDArray[np.float32]:
        distinct = fields.dictionary_encode()
        places = [self._place(word.strip()) for word in distinct.dictionary.to_numpy(zero_copy_only=False)]
        return words_at(np.array(places, np.int32))[distinct.indices.to_numpy()]

    def words(self) -> list[str]:
        return list(self._places)

    def _place(self, word: str) -> int:
        if len(self._places) >= _MOST_WORDS and word not in self._places:
            word = "some text"
        return self._places.setdefault(word, len(self._places))


def is_word(values: NDArray[np.float32]) -> NDArray[np.bool_]:
    return values.view(np.int32) > _PLAIN_NAN


def word_places(values: NDArray[np.float32]) -> NDArray[np.int64]:
    """Return each word's place in the table's list, and a negative number for any other field."""
    return values.view(np.int32).astype(np.int64) - _PLAIN_NAN - 1


def words_at(places: NDArray) -> NDArray[np.float32]:
    """Return the values that stand for the words at these places in a table's list."""
    return (np.minimum(places, _MOST_WORDS).astype(np.int32) + _PLAIN_NAN + 1).view(np.float32)


def count_words(matrix: NDArray[np.float32], rows: NDArray | slice) -> NDArray[np.intp]:
    """Return how many of these rows hold a word, for each column."""
    counts = np.zeros(matrix.shape[1], np.intp)
    for position in np.flatnonzero(matrix.view(np.int32).max(0, initial=0) > _PLAIN_NAN).tolist():
        counts[position] = np.count_nonzero(is_word(matrix[rows, position]))
    return counts


def as_fields(values: NDArray[np.float32], words: list[str]) -> list[str]:
    """Return a row or a column as text again."""
    places = word_places(values)
    fields = [
        words[place] if place >= 0 and words else "" if text == "nan" else text.removesuffix(".0")
        for place, text in zip(places.tolist(), values.astype(str).tolist(), strict=True)
    ]
    for position in np.flatnonzero(is_beyond(values)).tolist():
        fields[position] = BELOW_TEXT if is_below(values[position]) else ABOVE_TEXT
    return fields
