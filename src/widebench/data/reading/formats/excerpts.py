"""Reads only some features of a large file, for a model that needs no others.

An excerpt holds a file's first rows or its outer columns too, so that it is understood as the whole would be. Where
that is in doubt there is no excerpt, and reading the whole file gives the answer, or the message.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from widebench.data.reading.formats.adat import is_adat
from widebench.data.reading.formats.delimited import parse_records
from widebench.data.reading.formats.formats import PARQUET, is_delimited
from widebench.data.reading.formats.geo import is_series, read_series
from widebench.data.reading.formats.libraries import reading
from widebench.data.reading.layouts.arrange import is_known_header
from widebench.data.reading.size_limits import require_room
from widebench.data.reading.tables.frames import column_texts, table_from_frame
from widebench.data.reading.tables.records import LINES_TO_SEE_THE_LAYOUT, SEPARATOR, Records, open_records
from widebench.data.reading.tables.streams import Lines
from widebench.data.reading.tables.table import Request, Table
from widebench.errors import UserError

SMALLEST_FILE = 2_000_000  # bytes; a smaller one is read whole as quickly
_MOST_FEATURES = 10_000  # as an excerpt may have been read in vain
_OUTER_COLUMNS = 100  # at each end, where ids and labels stand


@dataclass(frozen=True)
class Sought:
    """The features that are needed of a file."""

    names: frozenset[str]
    respelt: frozenset[str]  # those that it may have under another spelling, if it lacks this one

    def are_settled_by(self, found: Collection[str]) -> bool:
        """Return whether a file with these names has some of the features, and surely lacks the others."""
        lacking = self.names.difference(found)
        return len(lacking) < len(self.names) and lacking.isdisjoint(self.respelt)


def read_excerpt(path: Path, request: Request, sought: Sought) -> Table | None:
    """Return a table with all that the file has of the sought features, or None if it must be read whole."""
    if not 0 < len(sought.names) <= _MOST_FEATURES or path.stat().st_size < SMALLEST_FILE or request.sheet:
        return None
    try:
        if path.suffix.lower() in PARQUET:
            return _of_parquet(path, request, sought)
        if not is_delimited(path) or is_adat(path):
            return None
        if is_series(path):
            table = read_series(path, request, sought.names)
            return table if sought.are_settled_by(table.names) else None
        return _of_text(path, request, sought)
    except UserError:
        return None


def _of_text(path: Path, request: Request, sought: Sought) -> Table | None:
    opened = partial(open_records, path, request.target, encoding=request.encoding, is_header=is_known_header)
    with opened() as records:
        if not sought.names.isdisjoint(records.names):
            if not (positions := _columns(records.names, request, sought)):
                return None
            pick = itemgetter(*positions)
            packed = (SEPARATOR.join(pick(record.split(SEPARATOR))) for record in records.packed)
            narrow = Records(list(pick(records.names)), packed, records.notes, [])
            return _with_every_row_measured(parse_records(narrow, request, path.name))
    with opened(choose=partial(_lines_named, _row_names(request, sought))) as records:
        return _with_features_in_rows(parse_records(records, request, path.name), sought)


def _of_parquet(path: Path, request: Request, sought: Sought) -> Table | None:
    with reading(path, "Parquet"), pq.ParquetFile(path, pre_buffer=False) as file:
        names = file.schema_arrow.names
        if are_columns := not sought.names.isdisjoint(names):
            if not (positions := _columns(names, request, sought)) or len(set(names)) < len(names):
                return None
            require_room(file.metadata.num_rows, len(positions), path.name)
            frame = file.read([names[at] for at in positions], use_pandas_metadata=True).to_pandas()
        else:
            require_room(file.metadata.num_rows, len(names), path.name)
            content = file.read()
            wanted, is_kept = _row_names(request, sought), np.arange(len(content)) < LINES_TO_SEE_THE_LAYOUT
            for column in (content.column(0), content.column(len(names) - 1)):  # pandas keeps its index last
                if not pa.types.is_floating(column.type):
                    is_kept |= _are_named(column.cast(pa.string()).fill_null("").combine_chunks(), wanted)
            frame = content.filter(is_kept).to_pandas()
    table = table_from_frame(frame, request, path.name, with_index=True)
    return _with_every_row_measured(table) if are_columns else _with_features_in_rows(table, sought)


def _columns(names: Sequence[str], request: Request, sought: Sought) -> list[int]:
    """Return the columns of an excerpt, or none."""
    if request.transpose or len(names) <= 2 * _OUTER_COLUMNS or is_known_header(names):
        return []
    found = {at: name for at, name in enumerate(names) if name in sought.names}
    if not sought.are_settled_by(found.values()):
        return []
    outer = (*range(_OUTER_COLUMNS), *range(len(names) - _OUTER_COLUMNS, len(names)))
    return sorted({*found, *outer, *request.exact_columns(names)})


def _row_names(request: Request, sought: Sought) -> pa.Array:
    """Return how the rows of an excerpt begin. One that begins with nothing may be named by its next field."""
    return pc.utf8_lower(pa.array(["", *sought.names, *request.exact]))


def _are_named(fields: pa.Array, names: pa.Array) -> NDArray[np.bool_]:
    text = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_trim(fields, ' "')))
    return pc.is_in(text, names).to_numpy(zero_copy_only=False)


def _lines_named(names: pa.Array, lines: Lines, delimiter: str, width: int) -> Iterator[str]:
    """Yield the lines that begin with one of the names, those that may be damaged, and the last of each block."""
    for text in lines.blocks():
        block = pc.split_pattern(pa.array([text.rstrip("\n")]), "\n").flatten()
        is_kept = pc.count_substring(block, delimiter).to_numpy() != width - 1
        is_kept |= _are_named(pc.list_element(pc.split_pattern(block, delimiter, max_splits=1), 0), names)
        is_kept[-1] = True
        yield from (f"{line}\n" for line in block.filter(is_kept).to_pylist())


def _with_every_row_measured(table: Table) -> Table | None:
    """Return an excerpt of columns, unless some sample has so few numbers there that it could pass for none."""
    return table if (np.isfinite(table.numbers).mean(1) > 0.5).all() else None


def _with_features_in_rows(table: Table, sought: Sought) -> Table | None:
    """Return an excerpt of rows if each has a name of its own, and no sample is empty there."""
    names = column_texts(table, 0)
    is_empty = np.isnan(table.numbers).all(0) & (table.count_words() == 0)
    return table if len(set(names)) == len(names) and sought.are_settled_by(names) and not is_empty.any() else None
