"""Parquet and Feather files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pyarrow import feather

from widebench.data.reading.formats.libraries import reading
from widebench.data.reading.size_limits import require_room
from widebench.data.reading.tables.frames import Columns, table_from_frame
from widebench.data.reading.tables.table import Request, Table, column_blocks

FEATHER = (".feather", ".arrow")
_PLAIN = {
    pa.from_numpy_dtype(np.dtype(name)): name
    for name in ("float32", "float64", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)))
}


def read_columnar(path: Path, request: Request) -> Table:
    """Return the table in a Parquet or a Feather file."""
    table = None if path.suffix.lower() in FEATHER else _in_parts(path, request)
    table = table or table_from_frame(arrow_frame(path), request, path.name, with_index=True)
    pa.default_memory_pool().release_unused()  # or it would keep a copy's worth from NumPy
    return table


def read_arrow(path: Path) -> pa.Table:
    if path.suffix.lower() in FEATHER:
        with reading(path, "Feather"):
            return feather.read_table(path)
    with reading(path, "Parquet"), pq.ParquetFile(path, pre_buffer=False) as file:
        require_room(file.metadata.num_rows, file.metadata.num_columns, path.name)
        return file.read()


def arrow_frame(path: Path) -> pd.DataFrame:
    content = read_arrow(path)
    with reading(path, "a table"):
        return content.to_pandas(self_destruct=True, split_blocks=True)  # with no second copy


def _in_parts(path: Path, request: Request) -> Table | None:
    """Return the table of a Parquet file, or None if pandas must see it whole to name its columns."""
    with reading(path, "Parquet"), pq.ParquetFile(path, pre_buffer=False) as file:
        require_room(file.metadata.num_rows, file.metadata.num_columns, path.name)
        schema = file.schema_arrow
        types, about = dict(zip(schema.names, schema.types, strict=True)), schema.pandas_metadata or {}
        labels = [level.get("pandas_type") for level in about.get("column_indexes", ())]
        if len(types) < len(schema) or any(map(pa.types.is_nested, set(schema.types))):
            return None
        index = [level for level in about.get("index_columns", ()) if isinstance(level, str)]
        if labels not in ([], ["unicode"], ["int64"]) or not types.keys() >= set(index):  # Arrow may have dropped it
            return None
        plain = {name for name, kind in types.items() if kind in _PLAIN}
        for column in about.get("columns", ()):
            name = column.get("field_name", column["name"])
            if name in plain and (column["name"], column["numpy_type"]) != (name, _PLAIN[types[name]]):
                plain.remove(name)
        names = [name for name in types if name not in index]
        is_held = np.array([name not in plain for name in names], bool)
        is_held[request.exact_columns([name.strip() for name in names])] = True
        if is_held.all():
            return None
        return table_from_frame(_InFile(file, names, is_held), request, path.name, with_index=True)


class _InFile(Columns):
    """A Parquet file's columns, of which the frame holds only some. Numbers are read a few columns at a time."""

    def __init__(self, file: pq.ParquetFile, names: list[str], is_held: NDArray[np.bool_]) -> None:
        self._file, self._fields, self._held = file, np.array(names, object), np.flatnonzero(is_held)
        super().__init__(file.read(self._fields[is_held].tolist(), use_pandas_metadata=True).to_pandas())
        labels, numeric = self._fields.copy(), ~is_held
        labels[is_held], numeric[is_held] = self.names, self.numeric
        self.names, self.numeric = pd.Index(labels), numeric

    def column(self, position: int) -> pd.Series:
        return super().column(self._held.searchsorted(position).item())

    def row(self, position: int) -> list:
        values, unread = np.empty(len(self.names), object), np.delete(np.arange(len(self.names)), self._held)
        values[self._held] = super().row(position)
        for part in column_blocks(np.broadcast_to(unread, (len(self.frame), len(unread)))):
            values[unread[part]] = [column[position].as_py() for column in self._read(unread[part])]
        return values.tolist()

    def numbers(self, positions: NDArray) -> NDArray:
        columns = self._read(positions)
        kind = pa.float32() if {column.type for column in columns} == {pa.float32()} else pa.float64()
        arrays = [(column if column.type == kind else column.cast(kind, safe=False)).to_numpy() for column in columns]
        return np.array(arrays).reshape(len(positions), len(self.frame)).T

    def _read(self, positions: NDArray) -> list[pa.ChunkedArray]:
        return self._file.read(self._fields[positions].tolist()).columns
