"""Excel workbooks. A sheet is read by the same rules as a CSV file."""

import zipfile
from functools import partial
from pathlib import Path
from typing import Any

from widebench.data.names import describes_samples
from widebench.data.reading.formats.delimited import parse_records
from widebench.data.reading.formats.libraries import library, named_part, reading, which_part
from widebench.data.reading.layouts.arrange import is_known_header
from widebench.data.reading.size_limits import require_memory
from widebench.data.reading.tables.records import SEPARATOR, Records, find_records
from widebench.data.reading.tables.table import Request, Table, columns_named
from widebench.errors import UserError, listed

_MEMORY_FOR_A_BYTE_OF_XML = 3


def read_excel(path: Path, request: Request) -> Table:
    return parse_records(sheet_records(path, request), request, path.name)


def sheet_records(path: Path, request: Request, *, of_labels: bool = False) -> Records:
    """Return a sheet's records. Unasked, one is taken only if it alone has the target and, for data, is the largest."""
    calamine = library("python_calamine", path)
    with reading(path, "a workbook"):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
            require_memory(size * _MEMORY_FOR_A_BYTE_OF_XML, f"{path.name} unpacks to {size / 1e9:,.1f} GB")
        with calamine.CalamineWorkbook.from_path(path) as book:
            asked = request.sheet and [named_part(book.sheet_names, request.sheet, "sheet", path.name)]
            read = partial(book.get_sheet_by_name, load_merged_cells=path.suffix.lower() != ".ods")
            sheets = {name: sheet for name in asked or book.sheet_names if (sheet := read(name)).height}
    if not sheets:
        which = f"sheet {request.sheet!r}" if asked else "sheet"
        raise UserError(f"{path.name} has no filled {which}. Check the file.")
    # A single column or row is a remark, not a table.
    sheets = {name: sheet for name, sheet in sheets.items() if min(sheet.height, sheet.width) > 1} or sheets
    if len(sheets) == 1:
        return _records(next(iter(sheets.values())), path.name, request)

    largest = max(sheets, key=lambda name: sheets[name].height * sheets[name].width)
    with_target = [name for name, sheet in sheets.items() if _has_target(sheet, request)]
    if len(with_target) != 1 or not (of_labels or with_target == [largest]):
        raise which_part(list(sheets), "sheet", path.name, "--labels-sheet" if of_labels else "--sheet")
    records = _records(sheets.pop(with_target[0]), path.name, request)
    records.notes.insert(0, f"Read the sheet {with_target[0]!r}, not {listed(map(repr, sheets))}.")
    return records


def _has_target(sheet: Any, request: Request) -> bool:
    try:
        return bool(request.target and columns_named(_records(sheet, sheet.name, request).names, request.target))
    except UserError:  # a sheet of notes
        return False


def _records(sheet: Any, where: str, request: Request) -> Records:
    rows = _unmerged(sheet, request)
    # Empty columns, as between a table and a remark at its side, would hide the header.
    used = [position for position, column in enumerate(zip(*rows, strict=True)) if any(field != "" for field in column)]
    packed = (SEPARATOR.join([_text(row[position]) for position in used]) for row in rows)
    numbered = ((number, record) for number, record in enumerate(packed, sheet.start[0] + 1) if record.strip())
    records = find_records(numbered, len(used), where, request.target, is_header=is_known_header)
    if _merged_ranges(sheet) is None and any("" in row for row in rows):
        records.notes.append(
            "Merged cells cannot be seen in this format, so all but the first count as empty. "
            "If the sheet has any, save it as .xlsx."
        )
    return records


def _merged_ranges(sheet: Any) -> list[Any] | None:
    """Return the corners of each merged cell, or None in a format where they cannot be seen."""
    from python_calamine import MergedCellsNotSupported

    try:
        return sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        return None


def _unmerged(sheet: Any, request: Request) -> list[list[Any]]:
    """Return the rows, with a merged cell's value in all the samples that it spans. A title is not repeated."""
    rows: list[list[Any]] = sheet.to_python()
    asked = {name.casefold() for name in (*request.exact, *filter(None, [request.target]))}
    for corners in _merged_ranges(sheet) or ():
        (top, left), (bottom, right) = ((row - sheet.start[0], column - sheet.start[1]) for row, column in corners)
        if not (0 <= top < len(rows) and 0 <= left < len(rows[top])):  # it is empty
            continue
        value, heading = rows[top][left], str(rows[top][0]).strip()
        if str(value).strip().casefold() in asked and 2 * rows[top].count("") < len(rows[top]):
            continue  # a heading that reaches into a row of units
        of_samples = left > 0 and (heading.casefold() in asked or describes_samples(heading))
        if left != right and not of_samples:
            continue
        # The lower part of a title must not become a row.
        filled = [row for row in rows[top : bottom + 1] if any(field != "" for field in row)]
        for row in filled:
            row[left : right + 1] = [value] * len(row[left : right + 1])
    return rows


def _text(field: object) -> str:
    return repr(field).removesuffix(".0") if isinstance(field, float) else str(field)
