"""Tables from data frames, whose columns have types of their own."""

from collections.abc import Container

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from widebench.data.detection import settled
from widebench.data.reading.size_limits import require_room
from widebench.data.reading.tables.fields import parse_fields
from widebench.data.reading.tables.precision import Precision
from widebench.data.reading.tables.table import Request, Table, Vocabulary, as_fields, as_float32, column_blocks


class Columns:
    """The columns of a data frame. A file's reader may leave the numbers in the file until they are asked for."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame, self.names = frame, frame.columns
        self.numeric = np.array([dtype.kind in "biuf" for dtype in frame.dtypes], bool)

    def column(self, position: int) -> pd.Series:
        return self.frame.iloc[:, position]

    def row(self, position: int) -> list:
        return [*self.frame.iloc[[position]].astype(object).iloc[0]]

    def numbers(self, positions: NDArray) -> NDArray:
        """Return some numeric columns: in single precision if they all have that, and else in double."""
        some = self.frame.iloc[:, positions]
        if set(some.dtypes) == {np.dtype(np.float32)}:
            return some.to_numpy()
        with np.errstate(invalid="ignore"):  # R's NA is a signalling NaN
            return some.to_numpy(dtype=float, na_value=np.nan)


def table_from_frame(frame: pd.DataFrame | Columns, request: Request, where: str, *, with_index: bool = False) -> Table:
    """Return a data frame as a table. `with_index` puts the index first, unless it only counts the rows."""
    source = frame if isinstance(frame, Columns) else Columns(frame)
    require_room(len(source.frame), len(source.names), where)
    index = index_columns(source.frame, source.names) if with_index else source.frame.iloc[:, :0]
    offset = index.shape[1]
    names = [str(name).strip() for name in (*index.columns, *source.names)]
    table = Table(names, np.empty((len(index), len(names)), np.float32, order="F"), ids=range(offset))

    def column(position: int) -> pd.Series:
        values = index.iloc[:, position] if position < offset else source.column(position - offset)
        return values.reset_index(drop=True)

    numeric = np.append(np.zeros(offset, bool), source.numeric)
    vocabulary = Vocabulary()
    for position in np.flatnonzero(~numeric).tolist():
        fields = pa.array(field_texts(column(position)), pa.large_string())
        numbers, has_word = parse_fields(fields)
        table.numbers[:, position] = as_float32(numbers)
        table.numbers[has_word, position] = vocabulary.encode(fields.filter(has_word))
    table.words = vocabulary.words()
    table.exact = {position: column(position) for position in request.exact_columns(names)}
    if names:
        asked = {name.casefold() for name in request.exact}
        for row in (row for row, text in enumerate(field_texts(column(0))) if text.strip().casefold() in asked):
            table.exact_rows[row] = field_texts([*index.iloc[row], *source.row(row)])
    # The numbers come last, and so never take up memory beside the working copies of the text.
    pa.default_memory_pool().release_unused()
    precision = Precision()
    for part in column_blocks(table.numbers):
        positions = np.arange(len(names))[part][numeric[part]]
        if (values := source.numbers(positions - offset)).dtype != np.float32:
            precision.see_columns(values, positions)
        table.numbers[:, positions] = settled(as_float32(values))  # no NaN may pass for a word
    table.blurred, table.blurred_rows = precision.blurred()
    return table


def index_columns(frame: pd.DataFrame, taken: Container) -> pd.DataFrame:
    """Return the index's levels as columns, but for those whose names are `taken`. None if it only counts the rows."""
    if isinstance(frame.index, pd.RangeIndex) and frame.index.name is None:
        return frame.iloc[:, :0]
    levels = {level: frame.index.get_level_values(level) for level in range(frame.index.nlevels)}
    index = pd.DataFrame(levels).set_axis([name or "" for name in frame.index.names], axis=1)
    return index.loc[:, [not name or name not in taken for name in index.columns]]


def column_texts(table: Table, position: int, rows: NDArray | slice = slice(None)) -> list[str]:
    """Return some of a column's fields as trimmed text."""
    if position in table.exact:
        return [text.strip() for text in field_texts(table.exact[position].iloc[rows])]
    return as_fields(as_float32(table.numbers[rows, position]), table.words)


def field_texts(values: pd.Series | list) -> list[str]:
    """Return the values as a CSV file would hold them, but 1001.0 as 1001: a gap turns a column of ids into floats."""
    fields = values if isinstance(values, list) else values.astype(object).tolist()
    return [field if type(field) is str else _text(field) for field in fields]


def _text(field: object) -> str:
    if pd.isna(field) is True:  # a field that holds a list gives an array
        return ""
    return str(field).removesuffix(".0") if isinstance(field, float | np.floating) else str(field)
