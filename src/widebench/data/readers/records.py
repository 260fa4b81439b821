"""The header and rows of a delimited text file, as Excel, R and pandas save one."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from widebench.errors import UserError, counted, listed

_DELIMITERS = "\t;,|"
_LINES_TO_SEE_THE_LAYOUT = 40
_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average", "median", "sd", "std", "stdev", "min", "max")


@dataclass
class Records:
    names: list[str]
    rows: Iterator[list[str]]  # each as long as `names`
    notes: list[str]


def _open_zip(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.startswith("__MACOSX") and name[-1] != "/"]
        if len(members) != 1:
            raise UserError(f"{path} holds {counted(len(members), 'file')}. Unpack it and name the table.")
        return archive.open(members[0])


DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}


@contextmanager
def open_records(path: Path) -> Iterator[Records]:
    opener = DECOMPRESSORS.get(path.suffix.lower())
    try:
        with io.TextIOWrapper(opener(path) if opener else path.open("rb"), "utf-8-sig", newline="") as text:
            yield _records(text, path.name)
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8').") from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, csv.Error) as error:
        raise UserError(f"{path} cannot be read ({error}). Check that it is whole, and save it again.") from error


def _records(text: Iterator[str], where: str) -> Records:
    head = list(islice(text, _LINES_TO_SEE_THE_LAYOUT))
    delimiter, width = _layout(head, where)
    reader = csv.reader(chain(head, text), delimiter=delimiter, skipinitialspace=True, strict=False)
    lines: Iterator[tuple[int, list[str]]] = (
        (reader.line_num, row) for row in reader if any(cell.strip() for cell in row)
    )

    notes: list[str] = []
    skipped: list[int] = []
    for number, header in lines:
        if len(header) >= width - 1 and _filled(header) > max(1, width / 2) and not _is_comment(header, width):
            break
        skipped.append(number)
    else:
        raise UserError(f"{where} has no header line. Put the columns' names above the first sample.")
    if skipped:
        notes.append(f"Skipped above the header: line{'s' * (len(skipped) > 1)} {listed(skipped)}.")
    names = [name.strip() for name in header]
    # R's write.table gives the column of row names no heading. Rows that end in a separator only look like that.
    if len(names) == width - 1 and not all(
        line.rstrip("\r\n").endswith(delimiter) for line in head[number:] if line.strip()
    ):
        names.insert(0, "")
    lines = _refuse_swallowed_lines(lines, delimiter, len(names), where)
    return Records(names, _without_summary(_rows(lines, names, where, notes), notes), notes)


def _layout(head: list[str], where: str) -> tuple[str, int]:
    """The delimiter that splits the most lines alike, and into how many fields."""
    layouts = []
    for delimiter in _DELIMITERS:
        try:
            widths = Counter(len(row) for row in csv.reader(head, delimiter=delimiter, skipinitialspace=True))
        except csv.Error:  # a field too long, so this is not what separates them
            continue
        layouts += [(count, delimiter == "\t", width, delimiter) for width, count in widths.items() if width > 1]
    if not layouts:
        problem = "has no commas, tabs or semicolons between its columns" if head else "is empty"
        raise UserError(f"{where} {problem}. Save the table as CSV or TSV.")
    *_, width, delimiter = max(layouts)  # on a tie: tabs, which text rarely holds, then the most fields
    return delimiter, width


def _filled(row: list[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def _is_comment(row: list[str], width: int) -> bool:
    """A header may begin with '#' too, but it has a name for every column."""
    return row[0].startswith("#") and _filled(row) < width


def _rows(
    lines: Iterator[tuple[int, list[str]]], names: list[str], where: str, notes: list[str]
) -> Iterator[list[str]]:
    width = len(names)
    for number, row in lines:
        if len(row) > width and not _filled(row[width:]):
            del row[width:]
        if len(row) != width and row[0].startswith("#"):
            notes.append(f"Skipped the comment on line {number}.")
        elif len(row) != width:
            raise UserError(
                f"Line {number} of {where} has {counted(len(row), 'field')} but the header has {width:,}. "
                "Remove the line if it is not a sample, or else check it for a stray or missing separator."
            )
        elif row[-1].strip() == names[-1] and [cell.strip() for cell in row] == names:
            notes.append(f"Skipped the repeated header on line {number}.")
        else:
            yield row


def _without_summary(rows: Iterator[list[str]], notes: list[str]) -> Iterator[list[str]]:
    """Leaves out closing rows such as "Total", unless earlier rows begin with that word too."""
    beginnings: set[str] = set()
    held: list[list[str]] = []
    for row in rows:
        held.append(row)
        if (beginning := row[0].strip(" :").lower()) not in _SUMMARIES or beginning in beginnings:
            yield from held
            held = []
        beginnings.add(beginning)
    if held:
        notes.append(f"Skipped as summaries, at the end: {listed(repr(row[0]) for row in held)}.")


def _refuse_swallowed_lines(
    lines: Iterator[tuple[int, list[str]]], delimiter: str, width: int, where: str
) -> Iterator[tuple[int, list[str]]]:
    """A quote that opens a field and is not closed takes the following rows into that field."""
    previous = 0
    for number, row in lines:
        for cell in (cell for cell in row if "\n" in cell or "\r" in cell) if number > previous + 1 else ():
            counts = [line.count(delimiter) for line in cell.splitlines()]
            if width - 1 in counts or (any(counts) and not sum(counts) % (width - 1)):
                raise UserError(
                    f"A quotation mark on line {previous + 1} of {where}, or just after, is not closed, and takes in "
                    "the rows below it. Remove it."
                )
        previous = number
        yield number, row
