"""GCT expression files, versions 1.2 and 1.3, and the CLS files that label them."""

from itertools import islice
from pathlib import Path

import pandas as pd

from widebench.data.reading.formats.delimited import parse_records
from widebench.data.reading.size_limits import require_room
from widebench.data.reading.tables.orientation import ID_COLUMN, transposed
from widebench.data.reading.tables.records import Records, fields_of, full_rows, pack
from widebench.data.reading.tables.streams import open_lines
from widebench.data.reading.tables.table import Request, Table
from widebench.errors import UserError, counted, listed

_MISSING_FACT = "-666"


def read_gct(path: Path, request: Request) -> Table:
    where = path.name
    with open_lines(path, encoding=request.encoding) as lines:
        numbered = pack(lines, "\t", where)
        head = [record for _, record in islice(numbered, 3)]
        version, sizes, header = (*head, "", "", "")[:3]
        if len(sizes.split()) != {"#1.2": 2, "#1.3": 4}.get(version.strip()) or not "".join(sizes.split()).isdecimal():
            raise UserError(f"{where} does not begin as GCT does, with #1.2 or #1.3 and then its size. Save it again.")
        features, samples, annotations, fact_rows = (*map(int, sizes.split()), 1, 0)[:4]
        require_room(features, samples, where)
        names = fields_of(header.rstrip())
        notes: list[str] = []
        rows = (record for _, record in full_rows(numbered, len(names), where, notes))
        facts = {fields[0]: fields[1 + annotations :] for fields in map(fields_of, islice(rows, fact_rows))}
        table = parse_records(Records(names, rows, notes, []), Request(as_typed=tuple(names[: 1 + annotations])), where)
    if (found := (len(table.numbers), len(names) - 1 - annotations)) != (features, samples) or not samples:
        raise UserError(
            f"Line 2 of {where} promises {features:,} features x {samples:,} samples, but it has {found[0]:,} x "
            f"{found[1]:,}. If the file is whole, correct that line."
        )
    table = transposed(table, range(1 + annotations))
    ids = names[1 + annotations :]
    about = pd.DataFrame({ID_COLUMN: ids} | facts, ids, dtype=object)
    table.facts, table.all_features = about.mask(about == _MISSING_FACT, ""), True
    return table


def read_cls(path: Path, encoding: str | None) -> tuple[pd.DataFrame, list[str]]:
    """Return the samples' labels, in the order of the data, and notes."""
    with open_lines(path, encoding=encoding) as text:
        lines = [line.strip() for line in text if line.strip()]
    if lines and lines[0].lower() == "#numeric":
        traits = {
            name.lstrip("# "): pd.Series(row.split()) for name, row in zip(lines[1::2], lines[2::2], strict=False)
        }
        return pd.DataFrame(traits), []
    sizes = lines[0].split()[:2] if len(lines) > 1 else []
    if len(sizes) < 2 or not "".join(sizes).isdecimal():
        raise UserError(f"{path.name} does not begin as CLS does, with the numbers of samples and classes. Correct it.")
    has_names = lines[1].startswith("#")
    labels = " ".join(lines[2:] if has_names else lines[1:]).split()
    codes = list(dict.fromkeys(labels))
    names = lines[1][1:].split() if has_names else codes
    if (len(labels), len(names)) != tuple(map(int, sizes)) or len(codes) > len(names):
        raise UserError(
            f"{path.name} promises {sizes[0]} samples in {sizes[1]} classes, but has {counted(len(labels), 'label')} "
            f"of {counted(len(codes), 'kind')}, and {counted(len(names), 'class name')}. Correct it."
        )
    if set(codes) <= set(names):
        return pd.DataFrame({"class": labels}), []
    # GenePattern counts the names from 0. GSEA gives them out in order of first appearance, whatever the codes are.
    numbered = [str(position) for position in range(len(names))]
    name_of = dict(zip(numbered if set(codes) <= set(numbered) else codes, names, strict=False))
    note = f"In {path.name}, {listed(f'{code} is {name}' for code, name in name_of.items())}."
    return pd.DataFrame({"class": [name_of[label] for label in labels]}), [note]
