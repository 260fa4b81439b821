"""CSV and TSV files, read a block of rows at a time."""

from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from widebench.data.reading.layouts.arrange import is_known_header
from widebench.data.reading.size_limits import require_room
from widebench.data.reading.tables.fields import DecimalMarks, parse_fields, split_fields
from widebench.data.reading.tables.precision import Precision
from widebench.data.reading.tables.records import SEPARATOR, Records, fields_of, first_field, open_records
from widebench.data.reading.tables.table import Request, Table, Vocabulary, as_float32, columns_like
from widebench.errors import UserError

_FIELDS_A_BLOCK = 250_000


def read_delimited(path: Path, request: Request) -> Table:
    with open_records(
        path, request.target, encoding=request.encoding, is_header=is_known_header, may_be_trimmed=True
    ) as records:
        return parse_records(records, request, path.name)


def parse_records(records: Records, request: Request, where: str) -> Table:
    """Return the table that the records hold."""
    names, width = records.names, len(records.names)
    asked = {name.casefold() for name in request.exact}
    as_typed = {name.casefold() for name in request.as_typed}
    unparsed = [position for position, name in enumerate(names) if name.casefold() in as_typed] if as_typed else []
    unparsed += columns_like(names, request.ignore)
    marks, vocabulary, precision = DecimalMarks(names, unparsed), Vocabulary(), Precision()
    exact: dict[int, list[str]] = {position: [] for position in request.exact_columns(names)}
    exact_rows: dict[int, list[str]] = {}
    content = bytearray()  # grows in place, where a list of blocks would be copied once more
    words, numbers_seen = np.zeros((2, width), np.int32)
    rows = 0
    while block := list(islice(records.packed, 1 + _FIELDS_A_BLOCK // width)):
        require_room(rows + len(block), width, where, at_least=True)
        fields = split_fields(block, SEPARATOR)
        numbers, is_word = marks.parse(fields, np.tile(words > numbers_seen, len(block)))
        precision.see_rows(numbers)
        values = as_float32(numbers)
        with_words = np.flatnonzero(is_word)
        values.flat[with_words] = vocabulary.encode(fields.take(with_words))
        content += values.data
        words += is_word.sum(0, np.int32)
        numbers_seen += (~np.isnan(values)).sum(0, np.int32)
        for position, column in exact.items():
            column += fields.take(np.arange(position, len(fields), width)).to_numpy(zero_copy_only=False).tolist()
        exact_rows |= {
            rows + at: fields_of(row) for at, row in enumerate(block) if first_field(row).casefold() in asked
        }
        rows += len(block)
    if not rows:
        raise UserError(f"{where} has a header but no rows. Check that the file is whole.")

    if marks.settle(np.flatnonzero(words > numbers_seen).tolist(), where):
        records.notes.append("Commas in numbers were read as decimal marks.")
        exact |= {position: _with_points(fields) for position, fields in exact.items() if position not in unparsed}
        exact_rows |= {
            row: _with_points(fields) for row, fields in exact_rows.items() if fields[0].casefold() not in as_typed
        }
    columns = {position: pd.Series(fields, dtype=object) for position, fields in exact.items()}
    matrix = np.frombuffer(content, np.float32).reshape(rows, width)
    table = Table(names, matrix, vocabulary.words(), columns, exact_rows, notes=records.notes)
    table.above = [fields[:width] for fields in map(fields_of, records.preamble) if len(fields) >= width]
    table.blurred, table.blurred_rows = precision.blurred()
    return table


def _with_points(fields: list[str]) -> list[str]:
    """Return the fields with decimal points. Words keep their commas."""
    changed = [field.replace(",", ".") for field in fields]
    return [
        old if is_word else new for old, new, is_word in zip(fields, changed, parse_fields(changed)[1], strict=True)
    ]
