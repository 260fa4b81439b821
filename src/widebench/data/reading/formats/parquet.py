"""Parquet and Feather files."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import feather

from widebench.data.reading.formats.libraries import reading
from widebench.data.reading.size_limits import require_room

FEATHER = (".feather", ".arrow")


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
