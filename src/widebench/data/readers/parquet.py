"""Parquet files."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from widebench.data.table import Table, as_float32, find_column
from widebench.errors import UserError


def read_arrow(path: Path) -> pa.Table:
    try:
        with pq.ParquetFile(path) as file:
            return file.read()
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{path} cannot be read as Parquet ({error}). Save or copy it again.") from error


def read_parquet(path: Path, keep: Collection[str]) -> Table:
    source = read_arrow(path)
    names = source.column_names
    table = Table(names, np.empty(source.shape, np.float32, order="F"))
    table.kept = {name: source.column(find_column(names, name, path.name)).to_pandas() for name in keep}
    # pandas describes a plain range of row numbers in a mapping, and stores no column for it.
    table.ids = {
        name for name in (source.schema.pandas_metadata or {}).get("index_columns", ()) if isinstance(name, str)
    }
    for position, column in enumerate(source.columns):
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
            table.numbers[:, position] = as_float32(column.to_numpy())
        else:
            table.fill_from_text(position, column.to_pandas().map(str, na_action="ignore"))
    return table
