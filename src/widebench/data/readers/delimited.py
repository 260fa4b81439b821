"""CSV and TSV files, read a block of rows at a time."""

from collections.abc import Collection
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from widebench.data.readers.decimals import DecimalMarks
from widebench.data.readers.records import open_records
from widebench.data.table import Table, Words, as_float32, find_column, find_columns
from widebench.errors import UserError

_CELLS_A_BLOCK = 500_000


def read_delimited(path: Path, keep: Collection[str], unparsed: Collection[str] = ()) -> Table:
    """Read a table. Commas and points in the `unparsed` columns, such as ids, are no decimal marks."""
    with open_records(path) as records:
        names = records.names
        positions = {name: find_column(names, name, path.name) for name in keep}
        kept: dict[int, list[str]] = {position: [] for position in positions.values()}
        as_typed = find_columns(names, unparsed, path.name)
        marks = DecimalMarks(names, as_typed)
        blocks = []
        words: dict[int, Words] = {}
        rows_read = 0
        while rows := list(islice(records.rows, 1 + _CELLS_A_BLOCK // len(names))):
            numbers, is_word = marks.parse(list(chain.from_iterable(rows)))
            blocks.append(as_float32(numbers))
            for position in np.flatnonzero(is_word.any(0)).tolist():
                first = int(is_word[:, position].argmax())
                column = words.setdefault(position, Words(0, rows[first][position], rows_read + first))
                column.count += int(is_word[:, position].sum())
            for position, cells in kept.items():
                cells.extend(row[position] for row in rows)
            rows_read += len(rows)
    if not blocks:
        raise UserError(f"{path.name} has a header but no rows. Check that the file is whole.")

    table = Table(names, np.concatenate(blocks), words, notes=records.notes)
    decimal_comma = marks.settle(words.keys(), path.name)
    if decimal_comma:
        table.notes.append("Commas in numbers were read as decimal marks.")
    for name, position in positions.items():
        cells = kept[position]
        if decimal_comma and position not in words and position not in as_typed:
            cells = [cell.replace(",", ".") for cell in cells]
        table.kept[name] = pd.Series(cells, dtype=object)
    return table
