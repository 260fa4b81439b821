"""Turns a table with features in rows."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.findings import Identifying, sentence
from widebench.data.names import ANNOTATION, NOT_A_SPECIMEN, PERSON, SAMPLE_ID
from widebench.data.reading.bookkeeping import companions
from widebench.data.reading.tables.frames import column_texts
from widebench.data.reading.tables.table import Table, as_fields, columns_named, word_places
from widebench.errors import UserError, counted, listed

ID_COLUMN = "sample_id"
_SHARE_OF_WORDS_IN_AN_ANNOTATION = 0.95
_ROWS_OF_METADATA = 20


def annotation_columns(table: Table, known_samples: Collection[int], where: str) -> list[int]:
    """Return the columns that are no samples: the first, and those of text or with a name such as Entrez_Gene_Id."""
    words, is_companion = table.count_words(), companions(table.names)

    def is_text(position: int) -> bool:
        numbers = np.count_nonzero(~np.isnan(table.numbers[:, position]))
        return words[position] >= _SHARE_OF_WORDS_IN_AN_ANNOTATION * (words[position] + numbers)

    # Beside a block of numbered samples, a name without a number is no sample that lost its label.
    is_numbered = bool(known_samples) and all(_has_digit(table.names[position]) for position in known_samples)
    block = range(min(known_samples), max(known_samples)) if is_numbered else range(len(table.names))

    def is_annotation(position: int, name: str) -> bool:
        stands_apart = position not in block and not _has_digit(name) and not NOT_A_SPECIMEN.fullmatch(name)
        is_named = bool(is_companion[position] or ANNOTATION.fullmatch(name))
        return not position or stands_apart or is_named or is_text(position)

    found = [at for at, name in enumerate(table.names) if at not in known_samples and is_annotation(at, name)]
    if len(found) == len(table.names):
        raise UserError(f"{where} has no column of numbers, so no sample. Check that its features are in rows.")
    return found


def _has_digit(name: str) -> bool:
    return any(map(str.isdigit, name))


def has_target_in_a_row(table: Table, target: str | None) -> bool:
    """Return whether the target is a row, so that the features must be rows too. In LEfSe's input it is the first."""
    if target is None:
        return False
    if columns := columns_named(table.names, target):
        if columns != [0] or 4 * len(set(table.names[1:])) > len(table.names):
            return False
        return 2 * len(set(column_texts(table, 0))) > len(table.numbers)
    starts = [fields[0].strip() for fields in (*table.exact_rows.values(), *table.above)]
    return bool(columns_named(starts, target))


def without_second_header(table: Table) -> Table:
    """Return the table without a first row of descriptions: words, not all alike, in its columns of numbers."""
    if len(table.numbers) < 3 or not np.isnan(first := table.numbers[0]).all():
        return table
    below = table.numbers[1:20]
    places = word_places(first[~np.isnan(below).all(0)])
    if len(set(places[places >= 0].tolist())) < 2 or 2 * (places >= 0).sum() <= len(places):
        return table
    table.notes.append("Skipped the first row as a second header: it has words where the others have numbers.")
    return table.with_rows(np.arange(len(table.numbers)) > 0)


def facts_above(table: Table, first_sample: int) -> dict[str, list[str]]:
    """Return the rows over the header that have a name to the left of the samples, and a value for most columns."""
    facts = {}
    for fields in table.above:
        named = [field for field in fields[:first_sample] if field]
        if len(named) == 1 and 2 * sum(map(bool, fields[first_sample:])) > len(fields) - first_sample:
            facts[named[0]] = fields
    return facts


def transposed(
    table: Table, annotations: Sequence[int], target: str | None = None, ids: list[str] | None = None
) -> Table:
    """Return the table with its samples in rows. The first `annotations` name its features."""
    samples = np.setdiff1d(np.arange(len(table.names)), annotations)
    ids = ids or [table.names[position] for position in samples]
    # A slice is a view, and these tables are large.
    columns = slice(samples[0], samples[-1] + 1) if np.ptp(samples) == len(samples) - 1 else samples
    # The header is a row like any other, so its first field names it.
    facts = pd.DataFrame({table.names[0] if 0 in annotations else ID_COLUMN: ids, ID_COLUMN: ids}, ids, dtype=object)
    for name, fields in facts_above(table, samples[0]).items():
        if name not in facts:
            facts[name] = [fields[position] for position in samples]
    features = feature_names([column_texts(table, position) for position in annotations[:3]], table.numbers)
    if target and columns_named(table.names[:1], target) and len(set(ids)) < len(ids):
        facts = _with_ids_from_a_row(facts.drop(columns=ID_COLUMN), features, table, samples)
    names = [table.names[position] or f"column {position + 1}" for position in sorted(annotations)]
    # A sample whose fields are all text is among them.
    annotated = Identifying(listed(dict.fromkeys(names), most=12), counted(len(names), "column"))
    note = "Features are in rows."
    if names:
        note = sentence(note, " Annotations, not samples: ", annotated, ".")
    return Table(
        features,
        table.numbers[:, columns].T,
        table.words,
        {
            row: pd.Series(fields, dtype=object)[samples].reset_index(drop=True)
            for row, fields in table.exact_rows.items()
        },
        notes=[*table.notes, note],
        findings=table.findings,
        facts=facts,
        is_spare=True,
        dropped=[table.names[position] for position in annotations if position],
        blurred=table.blurred_rows,
    )


def _with_ids_from_a_row(facts: pd.DataFrame, rows: list[str], table: Table, samples: NDArray) -> pd.DataFrame:
    """Return the facts of a table whose header holds the classes. Its ids are a row that names each sample, or none."""
    for row, name in enumerate(rows[:_ROWS_OF_METADATA]):
        if SAMPLE_ID.fullmatch(name) or PERSON.fullmatch(name):
            ids = as_fields(table.numbers[row, samples], table.words)
            if len(set(ids)) == len(ids):
                return facts.set_axis(ids)
    return facts.reset_index(drop=True)


def feature_names(columns: Sequence[list[str]], values: NDArray) -> list[str]:
    """Return a name for each row of `values`, from the first column. A blank or repeated one gets the next too."""
    names = [""] * len(values)
    for column in columns:
        counts = Counter(names)
        names = [
            name if name and counts[name] == 1 else "|".join(filter(None, (name, field)))
            for name, field in zip(names, column, strict=True)
        ]
        if all(names) and len(set(names)) == len(names):
            break
    # A row with neither a name nor a number, such as one of units, stays unnamed and is set aside.
    for row, name in enumerate(names):
        if not name and np.isfinite(values[row]).any():
            names[row] = f"feature {row + 1}"
    return names
