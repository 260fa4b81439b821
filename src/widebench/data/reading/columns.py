"""Which columns of a table are features, and why the others are not."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import compress, pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.findings import Finding
from widebench.data.names import EXCEL_DATE, ID, OF_SAMPLES, R_ROW_NUMBER, in_a_scheme, matching
from widebench.data.reading.bookkeeping import bookkeeping
from widebench.data.reading.metadata import judge_columns
from widebench.data.reading.samples import MOST_COLUMNS_FOR_CHECKS
from widebench.data.reading.tables.precision import lost_precision
from widebench.data.reading.tables.table import Table, as_fields, column_blocks, is_word, row_blocks
from widebench.errors import UserError, counted, listed

_FEWEST_ROWS_TO_SEE_A_PATTERN = 10
_SHARE_THAT_MAKES_A_COLUMN_NUMERIC = 0.05  # of numbers to words: most of a column can be "<LOD"
_BEYOND_A_LIMIT = re.compile(r"(?i)[<>].*[a-z].*")  # not the band "<50"
_ENDS = 50  # the first and last columns of a table, where its ids stand
_SHARE_IN_A_SCHEME = 0.7
# Ids whatever they hold, such as 12.1 for a second biopsy. In radiomics, Id and glcm_Id are textures.
_PLAIN_ID = re.compile(
    r"|id|ID|(?i:#?iid|mrn|accession|barcode|#?(sample|specimen|patient|subject|participant|donor|individual"
    r"|case|batch|plate)[ _.-]?(no\.?|nr|num|number|name|code|#)?"
    r"|(.*[ _.-])?(sample|specimen|patient|pat|pt|subject|subj|participant|donor|individual|person|animal|mouse|case"
    r"|record|row|study|batch|plate|site|lab|tube|biopsy|visit)[ _.-]?(id|barcode))"
)
_FORMATTED_NUMBER = re.compile(r"[+-]?([\d.,]+\s?%|\d{1,3}([.,'\s])\d{3}(\2\d{3})*((?!\2)[.,]\d+)?)")


@dataclass
class Features:
    """A matrix for a Dataset to take over without a copy."""

    matrix: NDArray[np.float32]
    names: list[str]
    rows: NDArray[np.intp]  # their positions in the input
    notes: list[str] = field(default_factory=list)
    aside: dict[str, pd.Series] = field(default_factory=dict)  # other columns that the checks read, for all rows
    ids: list[str] | None = None  # of the samples, for all rows
    findings: list[Finding] = field(default_factory=list)
    blocks: dict[str, NDArray[np.intp]] = field(default_factory=dict)  # the positions of each one's features
    kept: list[str] = field(default_factory=list)  # the features that --keep names
    doubtful: list[str] = field(default_factory=list)  # those that may describe the samples


def choose_features(
    table: Table,
    taken: Collection[int],
    rows: NDArray[np.intp],
    where: str,
    kept: Collection[int] | None = None,
    may_be_none: bool = False,
    is_curated: bool = True,
) -> Features:
    """Return the numeric columns that are not `taken`, with notes that name every other column left out.

    Given `kept`, the columns to use whatever their names, it also leaves out those that are named like metadata.
    Unless the table `is_curated`, it leaves out the bookkeeping of tools too.
    """
    every = np.arange(len(table.names))
    free, is_kept = ~np.isin(every, list(taken)), np.isin(every, list(kept or ()))
    is_id, is_text = (_numbered(table) | _named_as_ids(table)) & ~is_kept, table.count_words(rows) > 0
    for_checks = np.flatnonzero(free & (is_id | is_text))[:MOST_COLUMNS_FOR_CHECKS].tolist()
    of_tools = bookkeeping(table.names, is_curated)
    kinds = {
        "the format's own metadata": np.isin(every, table.metadata) & ~is_kept,
        **{f"{kind} (--keep overrides this)": found & ~is_kept for kind, found in of_tools.items()},
        "ids": is_id,
        "text": is_text,
    }
    is_metadata, is_doubtful = np.zeros((2, len(every)), bool)
    if kept is not None and not table.all_features:
        numeric = free & ~np.any(list(kinds.values()), axis=0)
        for position in np.flatnonzero(free & is_text & ~is_id).tolist():  # an age may be "newborn"
            numeric[position] = not np.isnan(table.numbers[:, position]).all()
        is_metadata[numeric], is_doubtful[numeric] = judge_columns(list(compress(table.names, numeric.tolist())))
        kinds["empty"] = np.zeros(len(every), bool)  # there is nothing to ask about those
        for position in np.flatnonzero(is_doubtful & ~is_kept).tolist():
            kinds["empty"][position] = np.isnan(table.numbers[rows, position]).all()
    notes = []
    for kind, is_kind in {"metadata, by their names (--keep overrides this)": is_metadata & ~is_kept, **kinds}.items():
        found = np.flatnonzero(free & is_kind).tolist()
        free &= ~is_kind
        if kind == "text":
            for position in found:
                _refuse_spoilt_numbers(table, position, rows, where)
        if found:
            names = [table.names[position] or f"unnamed column {position + 1}" for position in found]
            notes.append(f"Set aside as {kind}: {listed(names, most=30)}.")
    if not free.any() and not may_be_none:
        raise UserError(" ".join([f"{where} has no numeric feature column.", *notes, "Give it columns of numbers."]))

    positions = np.flatnonzero(free)
    names, about_names = distinct_names([table.names[position] for position in positions.tolist()])
    for_checks += np.flatnonzero(~free & matching(OF_SAMPLES, table.names)).tolist()
    is_whole = free.all() and np.array_equal(rows, np.arange(len(table.numbers)))
    needs_no_copy = is_whole and table.is_spare and table.numbers.flags.c_contiguous
    return Features(
        table.numbers.view() if needs_no_copy else copy_values(table.numbers, rows, positions),
        names,
        rows,
        notes + about_names,
        aside={table.names[position]: table.column(position) for position in sorted(for_checks)},
        findings=lost_precision([table.names[at] for at in table.blurred if free[at]], len(names), where),
        kept=[names[at] for at in np.flatnonzero(is_kept[positions])],
        doubtful=[names[at] for at in np.flatnonzero((is_doubtful & ~is_kept)[positions])],
    )


def copy_values(numbers: NDArray, rows: NDArray, columns: NDArray) -> NDArray[np.float32]:
    """Return these rows and columns, copied a block at a time in the order in which `numbers` lies in memory."""
    matrix = np.empty((len(rows), len(columns)), np.float32)
    if numbers.strides[0] > numbers.strides[1]:
        for part in row_blocks(matrix):
            matrix[part] = numbers[rows[part]].take(columns, 1)
    else:
        for part in column_blocks(matrix):
            matrix[:, part] = numbers.T[columns[part]].take(rows, 1).T
    return matrix


def _named_as_ids(table: Table) -> NDArray[np.bool_]:
    names, found = table.names, np.zeros(len(table.names), bool)
    if not table.all_features:
        for position in np.flatnonzero(matching(ID, names) | matching(OF_SAMPLES, names)).tolist():
            name, values = names[position], table.numbers[:, position]
            # A fraction is a measurement under a name such as PT or Mouse, and so is a count of the gene PID.
            is_gene = name.isalpha() and name.isupper() and _ENDS <= position < len(names) - _ENDS
            is_whole = np.all(np.isnan(values) | (values == np.round(values)))
            found[position] = bool(_PLAIN_ID.fullmatch(name)) or (is_whole and not is_gene)
        for position in np.flatnonzero(matching(R_ROW_NUMBER, names)).tolist():
            found[position] = _distinct_whole_numbers(table.numbers[:, position])
    found[list(table.ids)] = True
    return found


def _numbered(table: Table) -> NDArray[np.bool_]:
    """Return which columns number the rows, whatever they are called. A table with ids of its own has none."""
    numbers = table.numbers
    numbered = np.full(numbers.shape[1], table.facts is None and len(numbers) >= _FEWEST_ROWS_TO_SEE_A_PATTERN)
    if not numbered.any():
        return numbered
    for above, row in pairwise(numbers):
        numbered &= row > above
        if not numbered.any():
            break
    if fractional := [at for at in np.flatnonzero(numbered).tolist() if not _distinct_whole_numbers(numbers[:, at])]:
        # The table may be sorted by a measurement, so its name must stand out from the features'.
        is_usual = in_a_scheme(table.names)
        stands_out = len(numbers) >= 2 * _FEWEST_ROWS_TO_SEE_A_PATTERN and is_usual.mean() > _SHARE_IN_A_SCHEME
        numbered[fractional] = stands_out & ~is_usual[fractional]
    if _distinct_whole_numbers(numbers[:, 0]):
        # A leading column of distinct whole numbers could be counts, but then others look the same.
        others = numbers[:, 1:50].T
        numbered[0] |= not (any(map(_distinct_whole_numbers, others)) and np.mean(others == np.round(others)) > 0.9)
    return numbered


def _distinct_whole_numbers(values: NDArray) -> bool:
    return bool(np.all(values == np.round(values))) and len(np.unique(values)) == len(values)


def _refuse_spoilt_numbers(table: Table, position: int, rows: NDArray, where: str) -> None:
    values = table.numbers[rows, position]
    spoilt = np.flatnonzero(is_word(values))
    (word,) = as_fields(values[spoilt[:1]], table.words)
    numbers = np.count_nonzero(~np.isnan(values))
    if (
        numbers >= len(spoilt) * _SHARE_THAT_MAKES_A_COLUMN_NUMERIC
        or (numbers and _BEYOND_A_LIMIT.fullmatch(word))
        or all(map(_FORMATTED_NUMBER.fullmatch, as_fields(values[spoilt], table.words)))
    ):
        row = rows[spoilt[0]]
        plain = ", with no % or thousands separator" if _FORMATTED_NUMBER.fullmatch(word) else ""
        has_ids = table.facts is not None and not isinstance(table.facts.index, pd.RangeIndex)
        sample = repr(str(table.facts.index[row])) if table.facts is not None and has_ids else row + 1
        declare = "" if plain else f" If it stands for a value, add {word!r} to --missing, or to --below-limit."
        raise UserError(
            f"{'Column' if table.facts is None else 'Feature'} {table.names[position]!r} of {where} holds numbers, "
            f"but sample {sample} has {word!r} ({len(spoilt):,} such in all). Put a number or nothing in those "
            f"fields{plain}, or add the column to --ignore.{declare}"
        )


def distinct_names(names: list[str]) -> tuple[list[str], list[str]]:
    """Return the names with repeats numbered, and notes. Models never see names, so a bad one costs no column."""
    notes = []
    if dates := [names[position] for position in np.flatnonzero(matching(EXCEL_DATE, names))]:
        notes.append(
            f"Kept {counted(len(dates), 'feature')} named like a date: {listed(dates, most=4)}. If Excel made these "
            "from gene names such as SEPT2, restore them in the file; the scores do not depend on names."
        )
    if len(set(names)) == len(names):
        return names, notes
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    repeated = [name for name, count in seen.items() if count > 1]
    return numbered, [*notes, f"Kept and numbered the features that share a name: {listed(repeated)}."]
