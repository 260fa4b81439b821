"""SomaScan's ADAT files: sections about the assay, then a table with the analytes' facts over the samples' rows."""

from itertools import chain, islice
from pathlib import Path

import pandas as pd

from widebench.data.reading.formats.delimited import parse_records
from widebench.data.reading.tables.frames import column_texts
from widebench.data.reading.tables.records import Records, fields_of, first_field, full_rows, pack
from widebench.data.reading.tables.streams import open_lines
from widebench.data.reading.tables.table import Request, Table
from widebench.errors import UserError, listed


def is_adat(path: Path) -> bool:
    """Return whether a text file begins as ADAT does."""
    with open_lines(path, errors="replace") as lines:
        return any("^HEADER" in line[:20].replace("\0", "") for line in islice(lines, 3))


def read_adat(path: Path, request: Request) -> Table:
    """Return the analytes by their SeqId, with the samples' own fields as facts."""
    where = path.name
    with open_lines(path, encoding=request.encoding) as lines:
        # The header's free text has stray quotes, so it is passed over unparsed.
        begin = next(((at, line) for at, line in enumerate(lines, 1) if "^TABLE_BEGIN" in line[:20]), None)
        if begin is None:
            raise UserError(f"{where} has no line ^TABLE_BEGIN, as an ADAT file does. Check that it is whole.")
        first = next(lines, "")
        delimiter = first[0] if first.startswith((",", ";")) else "\t"  # as when it was saved from a spreadsheet
        numbered = ((begin[0] + number, record) for number, record in pack(chain([first], lines), delimiter, where))
        about: dict[str, list[str]] = {}  # the analytes
        header: list[str] = []
        for _, record in numbered:
            if first_field(record):
                header = fields_of(record.rstrip())
                break
            name, *fields = fields_of(record.strip())
            about[name.casefold()] = fields
        if not (analytes := about.get("seqid")) or not header:
            raise UserError(f"The table of {where} lacks its row of SeqIds, or its samples. Check that it is whole.")
        names, start = [*header, "", *analytes], len(header) + 1
        notes = [f"The layout is that of SomaScan. Its row fields are no features: {listed(header, most=40)}."]
        rows = (record for _, record in full_rows(numbered, len(names), where, notes))
        grid = parse_records(Records(names, rows, notes, []), Request(exact=(*header,), as_typed=(*header,)), where)
    facts = pd.DataFrame({name: column_texts(grid, position) for position, name in enumerate(header)}, dtype=object)
    if "SampleId" in facts:
        facts = facts.set_axis(facts["SampleId"].tolist())
    table = Table(analytes, grid.numbers[:, start:], grid.words, notes=notes, facts=facts, all_features=True)
    table.metadata = _controls(about, len(analytes))
    if table.metadata:
        notes.append(
            f"{len(table.metadata):,} of its reagents are controls, or bind no human protein (--keep uses them)."
        )
    return table


def _controls(about: dict[str, list[str]], count: int) -> list[int]:
    """Return the reagents that are not for proteins of the menu's organism, such as spuriomers."""
    found: set[int] = set()
    for row, usual in (("type", "protein"), ("organism", "human")):
        fields = [field.casefold() for field in about.get(row, ())][:count]
        if 2 * fields.count(usual) > count:
            found.update(position for position, field in enumerate(fields) if field not in (usual, ""))
    return sorted(found)
