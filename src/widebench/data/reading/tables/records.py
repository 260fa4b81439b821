"""From lines of delimited text to a header and rows, among the titles, comments and totals that tools save with them.

A record is one string, with `SEPARATOR` between its unquoted fields. A list of fields would cost more than the parsing.
"""

import csv
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import accumulate, chain, islice
from pathlib import Path

from widebench.data.reading.size_limits import require_room
from widebench.data.reading.tables.fields import parse_fields
from widebench.data.reading.tables.streams import Lines, open_lines
from widebench.errors import UserError, counted, listed

SEPARATOR = "\x1f"  # ASCII's unit separator, which str.isspace counts as space
LINES_TO_SEE_THE_LAYOUT = 40
_CHARACTERS_TO_SEE_THE_LAYOUT = 10_000_000
_CHARACTERS_AT_AN_END = 1_500
_DELIMITERS = "\t;,|"

Numbered = tuple[int, str]  # a record, and the number of its first line
HeaderTest = Callable[[list[str]], bool]
_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average", "median", "sd", "std", "stdev", "min", "max")


class OneColumn(UserError):
    """Nothing divides the lines."""


def first_lines(lines: Iterator[str]) -> list[str]:
    """Return enough lines to see the layout."""
    head, filled, characters = [], 0, 0
    for line in lines:
        head.append(line)
        filled += not line.isspace()
        characters += len(line)
        if filled >= LINES_TO_SEE_THE_LAYOUT or (filled > 4 and characters > _CHARACTERS_TO_SEE_THE_LAYOUT):
            break
    return head


def pack(lines: Iterable[str], delimiter: str, where: str, width: int = 0) -> Iterator[Numbered]:
    """Yield the records that are not blank. Given the table's `width`, it notices a quote that is not closed."""
    remaining, number = iter(lines), 1
    for line in remaining:
        if (record := _pack_line(line.rstrip("\n"), delimiter)) is not None:
            spans = 1
        else:
            reader = csv.reader(chain([line], remaining), delimiter=delimiter, skipinitialspace=True)
            try:
                fields = next(reader)
            except csv.Error as error:
                raise _unclosed_quote(number, where) from error
            if width and any(_has_swallowed_rows(field, delimiter, width) for field in fields if "\n" in field):
                raise _unclosed_quote(number, where)
            record, spans = SEPARATOR.join(fields), reader.line_num
        if record and not record.isspace():
            yield number, record
        number += spans


def _pack_line(line: str, delimiter: str) -> str | None:
    """Return a line's record, or None if a quote runs on. Only the part up to the last quote needs a CSV parser."""
    if delimiter == " ":
        line = line.strip()
    quoted, quote, rest = line.rpartition('"')
    if delimiter == " ":
        lead = SEPARATOR if rest[:1].isspace() else ""
        rest = lead + SEPARATOR.join(rest.split())
    else:
        rest = rest.replace(delimiter, SEPARATOR)
    if not quote:
        return rest
    try:
        fields = next(csv.reader([quoted + quote], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return None
    return SEPARATOR.join(fields) + rest


def _has_swallowed_rows(field: str, delimiter: str, width: int) -> bool:
    counts = [line.count(delimiter) for line in field.splitlines()]
    return width - 1 in counts or (any(counts) and not sum(counts) % (width - 1))


def _unclosed_quote(number: int, where: str) -> UserError:
    return UserError(
        f"A quotation mark on line {number} of {where} is not closed, and takes in the rows below it. Remove it."
    )


def layout(head: list[str], where: str) -> tuple[str, int]:
    """Return the delimiter that splits the most lines alike, and into how many fields."""

    def layouts(delimiter: str) -> list[tuple[int, bool, int, str]]:
        widths: Counter[int] = Counter()
        with suppress(UserError):  # a field too long: an unclosed quote, or this is not what separates them
            for _, record in pack(head, delimiter, where):
                widths[width_of(record)] += 1
        return [(count, delimiter == "\t", width, delimiter) for width, count in widths.items() if width > 1]

    # On a tie: tabs, which text rarely holds, then the most fields.
    best = max(chain.from_iterable(map(layouts, _DELIMITERS)), default=None)
    # Spaces divide R's and PLINK's tables, but also any title, so they count only where all else fails.
    half = sum(not line.isspace() and not line.startswith("#") for line in head) / 2
    if best is None or best[0] < half:
        spaced = max(layouts(" "), default=None)
        best = spaced if spaced and spaced[0] >= max(half, 2) else best
    if best is None:
        problem = "has no commas, tabs or semicolons between its columns" if "".join(head).strip() else "is empty"
        raise OneColumn(f"{where} {problem}. Save the table as CSV or TSV.")
    return best[3], best[2]


def width_of(record: str) -> int:
    return record.count(SEPARATOR) + 1


def first_field(record: str) -> str:
    end = record.find(SEPARATOR)
    return (record if end < 0 else record[:end]).strip()


def last_field(record: str) -> str:
    return record[record.rfind(SEPARATOR) + 1 :].strip()


def fields_of(record: str) -> list[str]:
    return [field.strip() for field in record.split(SEPARATOR)]


@dataclass
class Records:
    """A table's header, and its rows still to be read."""

    names: list[str]
    packed: Iterator[str]  # each with a field for every name
    notes: list[str]
    preamble: list[str]  # the records above the header

    @property
    def rows(self) -> Iterator[list[str]]:
        return map(fields_of, self.packed)


@contextmanager
def open_records(
    path: Path,
    target: str | None = None,
    *,
    encoding: str | None = None,
    is_header: HeaderTest | None = None,
    may_be_trimmed: bool = False,
    choose: Callable[[Lines, str, int], Iterator[str]] | None = None,
) -> Iterator[Records]:
    """Yield a delimited file's records.

    `target` is a name that the header is expected to hold, and `is_header` knows the headers of some formats. With
    `may_be_trimmed`, short rows are filled with empty fields. Given the lines after the first few, the delimiter and
    the width, `choose` yields those to read.
    """
    with open_lines(path, encoding=encoding) as lines:
        head = first_lines(lines)
        delimiter, width = layout(head, path.name)
        require_room(1, width, path.name, at_least=True)

        def fills_last_column() -> bool:
            with open_lines(path, encoding=encoding) as again:
                return any(
                    width_of(text) == width and last_field(text) for _, text in pack(again, delimiter, path.name)
                )

        numbered = pack(chain(head, choose(lines, delimiter, width) if choose else lines), delimiter, path.name, width)
        lines.width = 1 if choose else width
        # Spaces cannot mark an empty field, so a short row there may lack any of them.
        trimming = Trimming(lines, delimiter) if may_be_trimmed and delimiter != " " else None
        yield find_records(numbered, width, path.name, target, fills_last_column, is_header, trimming)


@dataclass
class Trimming:
    """Restores the empty fields at the ends of rows, which editors and some tools remove."""

    lines: Lines
    delimiter: str

    def undo(self, numbered: Iterable[Numbered], width: int, where: str, notes: list[str]) -> Iterator[Numbered]:
        """Yield the records, the short ones filled. Raise `UserError` at the end if they look damaged instead."""
        fewest = min(2, width - 1) if self.delimiter == "\t" else width // 2 + 1  # fewer fields are a footnote
        short: list[tuple[int, int]] = []
        has_full_row = keeps_empty_ends = lacks_empty_end = is_last_short = False
        for number, record in numbered:
            found = record.count(SEPARATOR) + 1
            is_last_short = fewest <= found < width and not record.startswith("#")
            if is_last_short:
                short.append((number, found))
                lacks_empty_end |= not record.endswith(SEPARATOR)
                record += SEPARATOR * (width - found)
            elif found >= width:
                has_full_row = True
                keeps_empty_ends |= record.endswith(SEPARATOR)
            yield number, record
        if not short:
            return
        is_like_the_one_above = len(short) > 1 and short[-2] == (short[-1][0] - 1, short[-1][1])
        if is_last_short and self.lines.is_unfinished and not is_like_the_one_above:
            raise _wrong_width(*short[-1], width, where, "The file seems to be cut off there. Copy it again.")
        # What trims one row trims all. Nothing trims commas as it does tabs, so one such row is more likely a slip.
        if not has_full_row or (keeps_empty_ends and lacks_empty_end) or (self.delimiter != "\t" and len(short) == 1):
            raise _wrong_width(*short[0], width, where)
        notes.append(
            f"Filled the ends of {counted(len(short), 'short row')} with missing values: "
            f"{'lines' if len(short) > 1 else 'line'} {listed(number for number, _ in short)}."
        )


def find_records(
    numbered: Iterator[Numbered],
    width: int,
    where: str,
    target: str | None,
    fills_last_column: Callable[[], bool] = bool,
    is_header: HeaderTest | None = None,
    trimming: Trimming | None = None,
) -> Records:
    """Return the header and the rows below it, without titles, comments and totals."""
    head = list(islice(numbered, LINES_TO_SEE_THE_LAYOUT if width < 10_000 else 8))
    records = [record for _, record in head]
    at = _header_position(records, width, target)
    has_banner = False
    if at is not None and is_header:
        known = (position for position in range(at, len(records)) if is_header(_outer_fields(records[position])))
        if (found := next(known, None)) is None:
            has_banner = _is_banner(records[at : at + 2], target)
        at = at + has_banner if found is None else found
    if at is None:
        raise UserError(f"{where} has no header line. Put the columns' names above the first sample.")
    notes = []
    if skipped := [number for number, _ in head[:at]]:
        notes.append(f"Skipped above the header: {'lines' if len(skipped) > 1 else 'line'} {listed(skipped)}.")
    names = fields_of(records[at])
    if at and is_header:
        names = _with_names_from_above(names, fields_of(records[at - 1]))
    if has_banner:
        names = _with_groups(names, fields_of(records[at - 1]))
        # pandas puts the name of the index on a line of its own.
        if not names[0] and at + 1 < len(records) and not any(fields_of(records[at + 1])[1:]):
            names[0] = first_field(head.pop(at + 1)[1])
    # R's write.table gives the column of row names no heading. Rows that end in a separator only look like that.
    if len(names) == width - 1 and fills_last_column():
        names.insert(0, "")
    while len(names) > width and not names[-1]:
        names.pop()
    below: Iterable[Numbered] = chain(head[at + 1 :], numbered)
    if trimming:
        below = trimming.undo(below, len(names), where, notes)
    return Records(names, _without_summary(_rows(below, names, where, notes), notes), notes, records[:at])


def _outer_fields(record: str) -> list[str]:
    """Return a record's first and last fields, which are enough to know a header by."""
    if len(record) > 2 * _CHARACTERS_AT_AN_END:
        record = record[:_CHARACTERS_AT_AN_END] + SEPARATOR + record[-_CHARACTERS_AT_AN_END:]
    return fields_of(record)


def _is_banner(records: list[str], target: str | None) -> bool:
    """Return whether the first of two records only groups the columns, and the second names them."""
    upper = records[0].split(SEPARATOR)
    repeats = 2 * len(set(upper[1:])) <= len(upper)
    if (
        len(records) < 2
        or not (repeats or "" in upper[1:])
        or upper[0].strip().casefold() == (target or "\n").casefold()
    ):
        return False
    fields = fields_of(records[1])
    lower = [name for name in fields if name]
    if 2 * len(lower) <= len(upper) or not parse_fields(lower)[1].all():
        return False
    if repeats:
        return len(set(lower)) >= len(set(upper[1:])) + 2
    return not fields[0] and all(above or below for above, below in zip(upper, fields, strict=False))


def _with_names_from_above(names: list[str], above: list[str]) -> list[str]:
    """Return the names of a header of two rows, whose upper row alone names the ids and the labels."""
    if len(above) != len(names) or sum(map(bool, above)) < 2 or above[0].startswith("#"):
        return names
    return [name or upper for name, upper in zip(names, above, strict=True)]


def _with_groups(names: list[str], banner: list[str]) -> list[str]:
    """Return the names, with its group before each that occurs twice. A merged field covers the blanks after it."""
    if len(banner) != len(names):
        return names
    counts = Counter(names)
    groups: Iterator[str] = accumulate(banner, lambda last, group: group or last)
    return [
        f"{group} {name}".strip() if name and name != group and counts[name] > 1 else name
        for group, name in zip(groups, names, strict=True)
    ]


def _header_position(head: list[str], width: int, target: str | None) -> int | None:
    for position, record in enumerate(head):
        fields = fields_of(record)
        filled = sum(map(bool, fields))
        if len(fields) < width - 1:
            continue
        if fields[0].startswith("#"):
            # A header may begin with '#' too, but it names every column. So do cBioPortal's comments.
            below = next((record for record in head[position:] if not record.startswith("#")), "")
            if filled >= width and "PATIENT_ID" not in below.split(SEPARATOR):
                return position
        elif filled + (not fields[0] and width == 2) > max(1, width / 2) or (width == 2 and fields == [target]):
            return position
    return None


def full_rows(numbered: Iterable[Numbered], width: int, where: str, notes: list[str]) -> Iterator[Numbered]:
    """Yield the records of `width` fields. Skip comments, and raise `UserError` for any other."""
    for number, record in numbered:
        found = width_of(record)
        if found > width and not "".join((fields := record.rsplit(SEPARATOR, found - width))[1:]).strip():
            record, found = fields[0], width
        if found == width and not record.startswith("#q2:"):  # QIIME 2 gives the columns' types below the header
            yield number, record
        elif record.startswith("#"):
            notes.append(f"Skipped the comment on line {number}.")
        else:
            raise _wrong_width(number, found, width, where)


def _wrong_width(number: int, found: int, width: int, where: str, advice: str = "") -> UserError:
    advice = advice or "Remove the line if it is not data, or else check it for a stray or missing separator."
    return UserError(f"Line {number} of {where} has {counted(found, 'field')} but the header has {width:,}. {advice}")


def _rows(numbered: Iterable[Numbered], names: list[str], where: str, notes: list[str]) -> Iterator[str]:
    for number, record in full_rows(numbered, len(names), where, notes):
        if last_field(record) == names[-1] and fields_of(record) == names:
            notes.append(f"Skipped the repeated header on line {number}.")
        else:
            yield record


def _without_summary(rows: Iterator[str], notes: list[str]) -> Iterator[str]:
    """Yield all but closing rows such as "Total", unless earlier rows begin with that word too. MAX is a gene."""
    seen: set[str] = set()
    held: list[str] = []
    for row in rows:
        held.append(row)
        first = first_field(row)
        is_summary = (word := first.strip(" :").lower()) in _SUMMARIES and (first != "MAX" or len(held) > 1)
        if not is_summary or word in seen:
            yield from held
            held = []
        if is_summary:
            seen.add(word)
    if held:
        notes.append(f"Skipped as summaries, at the end: {listed(repr(first_field(row)) for row in held)}.")
