"""GEO series matrices: facts about the series and its samples, then a table of probes x samples."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice, takewhile
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.reading.size_limits import require_room
from widebench.data.reading.tables.fields import parse_fields, split_fields
from widebench.data.reading.tables.streams import open_lines
from widebench.data.reading.tables.table import Request, Table, as_float32
from widebench.errors import UserError, counted, listed

_BEGIN, _END = "!series_matrix_table_begin", "!series_matrix_table_end"
_FIELDS_A_BLOCK = 500_000


class SeriesMatrix:
    """Reads the header at once, and the values as `blocks` is iterated.

    Attributes
    ----------
    series : dict
        The values of each !Series_ line, by its name without that prefix: `series["platform_id"]`.
    samples : data frame of text
        A row a sample, indexed by accession, in the order of the table's columns. It has a column for each
        characteristic, then one for each other !Sample_ line, such as `title`. A missing value is "".
    """

    def __init__(self, lines: Iterable[str], where: str) -> None:
        self._where = where
        self._lines = (text for line in lines if (text := line.rstrip("\r\n")).strip())
        self.series: dict[str, list[str]] = {}
        about_samples = []
        for line in takewhile(lambda line: not _is_marker(line, _BEGIN), self._lines):
            key, *values = self._fields(line)
            if key.startswith("!Series_"):
                self.series.setdefault(key.removeprefix("!Series_"), []).extend(filter(None, values))
            elif key.startswith("!Sample_"):
                about_samples.append((key.removeprefix("!Sample_"), values))
        if (header := next(self._lines, None)) is None:
            raise UserError(f"{where} ends before its table begins. Download the series matrix again.")
        accessions = self._fields(header)[1:]
        for key, values in about_samples:
            if len(values) != len(accessions) or (key == "geo_accession" and values != accessions):
                raise UserError(
                    f"The line !Sample_{key} of {where} does not match the {counted(len(accessions), 'column')} of "
                    "its table, so samples could get the wrong labels. Download the series matrix again."
                )
        self.samples = _sample_frame(about_samples, accessions)

    def blocks(self, only: Collection[str] | None = None) -> Iterator[tuple[list[str], NDArray[np.float32]]]:
        """Yield probe ids and their values, as probes x samples. Raise at the end if the file is cut short or empty."""
        width = len(self.samples)
        rows = self._rows() if only is None else (row for row in self._rows() if row[0] in only)
        any_probe = False
        while block := list(islice(rows, 1 + _FIELDS_A_BLOCK // max(1, width))):
            any_probe = True
            probes = [probe for probe, _ in block]
            fields = split_fields([values for _, values in block], "\t")
            numbers, is_word = parse_fields(fields)
            if is_word.any():
                row, column = divmod(first := int(is_word.argmax()), width)
                raise UserError(
                    f"Probe {probes[row]!r} of {self._where} has {fields[first].as_py()!r} for sample "
                    f"{self.samples.index[column]}. Put a number or nothing there."
                )
            yield probes, as_float32(numbers).reshape(-1, width)
        if not any_probe:
            files = self.series.get("supplementary_file") or ["see its page at GEO"]
            raise UserError(
                f"{self._where} describes {counted(width, 'sample')} but holds no values, as is usual for sequencing. "
                f"Download the table from the series' supplementary files ({listed(files)}), and give that as the "
                "data, with this file as --labels."
            )

    def _rows(self) -> Iterator[tuple[str, str]]:
        for line in self._lines:
            if _is_marker(line, _END):
                for _ in self._lines:  # gzip checks its sum only at the very end
                    pass
                return
            probe, _, values = line.replace('"', "").partition("\t")
            if (found := line.count("\t")) != len(self.samples):
                raise UserError(
                    f"Probe {probe[:50]!r} of {self._where} has {counted(found, 'value')} for "
                    f"{counted(len(self.samples), 'sample')}. Download the series matrix again."
                )
            yield probe, values
        raise UserError(f"{self._where} is cut short: it has no line {_END}. Download it again.")

    def _fields(self, line: str) -> list[str]:
        # GEO does not escape quotation marks inside a value, so the tabs alone divide the line.
        return [field.strip().removeprefix('"').removesuffix('"').strip() for field in line.split("\t")]


@contextmanager
def open_series(path: Path) -> Iterator[SeriesMatrix]:
    with open_lines(path, errors="replace") as lines:  # submitters' free text is not always UTF-8
        yield SeriesMatrix(lines, path.name)


def read_series(path: Path, request: Request, only: Collection[str] | None = None) -> Table:
    """Return all the probes, or `only` those named."""
    names: list[str] = []
    content = bytearray()
    with open_lines(path, errors="replace") as lines:
        series = SeriesMatrix(lines, path.name)
        lines.width = len(series.samples) if only is None else 1
        for probes, values in series.blocks(only):
            names += probes
            content += values.data
            require_room(len(names), len(series.samples), path.name, at_least=True)
    numbers = np.frombuffer(content, np.float32).reshape(len(names), -1).T
    return Table(names, numbers, facts=series.samples, all_features=True)


def is_series(path: Path) -> bool:
    with open_lines(path, errors="replace") as lines:
        return any(line.lstrip('"').startswith(("!Series_", "!Sample_")) for line in islice(lines, 3))


def _is_marker(line: str, marker: str) -> bool:
    return line[: len(marker) + 1].lstrip('"').lower().startswith(marker)


def _sample_frame(lines: list[tuple[str, list[str]]], accessions: list[str]) -> pd.DataFrame:
    """Return a row a sample. A characteristic goes by its own key, as one line can hold several keys."""
    spelling: dict[str, str] = {}
    columns: dict[str, list[list[str]]] = defaultdict(lambda: [[] for _ in accessions])
    for key, values in sorted(lines, key=lambda line: not line[0].startswith("characteristics")):
        is_characteristic = key.startswith("characteristics")
        plain_name = f"Sample_{key}" if key.casefold() in spelling else key
        for sample, text in enumerate(values):
            name, value = plain_name, text
            if is_characteristic and ":" in text:
                name, _, value = (part.strip() for part in text.partition(":"))
                if key.endswith("ch2"):
                    name += " (ch2)"
                name = spelling.setdefault(name.casefold(), name)
            if value and value not in columns[name][sample]:
                columns[name][sample].append(value)
    texts = {name: ["; ".join(values) for values in column] for name, column in columns.items()}
    return pd.DataFrame(texts, index=pd.Index(accessions, dtype=object), dtype=object)
