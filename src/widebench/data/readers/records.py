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
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

from widebench.errors import UserError, counted, listed

_DELIMITERS = "\t;,|"  # on a tie the earlier wins, as commas may be decimal marks
_LINES_TO_SEE_THE_LAYOUT = 40
_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")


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
    lines = ((reader.line_num, row) for row in reader if any(cell.strip() for cell in row))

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
    return Records(names, _without_summary(_rows(lines, names, where, notes), notes), notes)


def _layout(head: list[str], where: str) -> tuple[str, int]:
    """The delimiter that splits the most lines alike, and into how many fields."""
    best = (0, "", 0)
    for delimiter in _DELIMITERS:
        lines = [line for line in head if delimiter in line]
        try:
            widths = Counter(len(row) for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        except csv.Error:  # a field too long, so this is not what separates them
            continue
        for width, count in widths.items():
            if width > 1 and (count > best[0] or (count == best[0] and delimiter == best[1] and width > best[2])):
                best = (count, delimiter, width)
    if not best[0]:
        problem = "has no commas, tabs or semicolons between its columns" if head else "is empty"
        raise UserError(f"{where} {problem}. Save the table as CSV or TSV.")
    return best[1], best[2]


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
    """Leaves out a last row such as "Total", unless earlier rows begin with that word too."""
    beginnings = set()
    for row, following in pairwise(chain(rows, [None])):
        assert row is not None
        beginning = row[0].strip(" :").lower()
        if following is None and beginning in _SUMMARIES and beginning not in beginnings:
            notes.append(f"Skipped the last row, {row[0]!r}, as a summary.")
        else:
            beginnings.add(beginning)
            yield row
