"""What every layout declares, and the two wide shapes: features in rows, and samples in rows."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from widebench.data.names import matching
from widebench.data.reading.tables.frames import column_texts
from widebench.data.reading.tables.orientation import annotation_columns, facts_above, transposed
from widebench.data.reading.tables.table import Request, Table
from widebench.errors import UserError, counted, listed, suggestion


def columns_matching(names: Sequence[str], *patterns: str) -> list[int]:
    """Return the columns that match, in the order of the patterns. Case does not count, and a space is any separator.

    So a layout is still known after R has made Protein.IDs of "Protein IDs".
    """
    found = [np.flatnonzero(matching(_compiled(pattern), names)).tolist() for pattern in patterns]
    return list(dict.fromkeys(position for positions in found for position in positions))


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    spaced = pattern.replace(" ", "[ ._\N{NO-BREAK SPACE}]")
    return re.compile(f"(?i:{spaced})")


def without_unnamed_rows(table: Table, naming: list[int], values: list[int]) -> Table:
    """Return the table without rows that have neither a name nor a number, such as one of units."""
    empty = np.flatnonzero(np.isnan(table.numbers[:, values[0]]))
    for position in naming[:1]:
        empty = empty[[not text for text in column_texts(table, position, empty)]]
    kept = np.ones(len(table.numbers), bool)
    kept[empty] = ~np.isnan(table.numbers[empty][:, values]).all(1)
    return table.with_rows(kept) if kept.any() else table


def without_flagged(table: Table, flags: Mapping[str, str], where: str) -> Table:
    """Return the table without the rows in which such a column has such a value."""
    kept = np.ones(len(table.numbers), bool)
    reasons = []
    for column, value in flags.items():
        for position in columns_matching(table.names, column):
            flagged = kept & matching(_compiled(value), column_texts(table, position))
            if flagged.any():
                reasons.append(f"{table.names[position]!r} ({flagged.sum():,})")
                kept &= ~flagged
    if not kept.any():
        raise UserError(f"Every row of {where} is marked under {listed(reasons)}. Check the export.")
    if reasons:
        table.notes.append(f"Dropped {counted(int((~kept).sum()), 'row')} marked under {listed(reasons)}.")
    return table.with_rows(kept)


def choose_part(parts: Sequence[str], part: str | None, where: str) -> str:
    """Return the part that --sheet names, or else the first."""
    if part is None:
        return parts[0]
    if not (found := [name for name in parts if name.casefold() == part.casefold()]):
        raise UserError(f"{where} has no part {part!r}. {suggestion(part, parts)}")
    return found[0]


def part_note(chosen: str, parts: Sequence[str], part: str | None) -> str:
    """Return a sentence that says which part was read, and what the others are."""
    others = [name for name in parts if name != chosen]
    if part or not others:
        return f"Read {chosen!r}."
    return f"Read {chosen!r}, not {listed(map(repr, others))} (in a text file, --sheet chooses)."


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How to recognise a tool's table and bring its samples into rows. Columns are given as patterns."""

    tool: str
    known_by: tuple[str, ...]  # the header has all of these
    flags: Mapping[str, str] = field(default_factory=dict)  # a row is dropped if such a column has such a value
    undetected: tuple[str, ...] = ()  # as `Table.undetected`

    @property
    def has_parts(self) -> bool:
        """Whether --sheet can choose among its quantities."""
        return True

    def fits(self, names: Sequence[str]) -> bool:
        """Return whether a header is of this layout."""
        return all(any(map(_compiled(pattern).fullmatch, names)) for pattern in self.known_by)

    def read(self, table: Table, request: Request, part: str | None, where: str) -> Table:
        """Return the table with its samples in rows."""
        table.notes.append(f"The layout is that of {self.tool}.")
        table = self._arrange(without_flagged(table, self.flags, where), request, part, where)
        table.undetected = self.undetected
        return table

    def _arrange(self, table: Table, request: Request, part: str | None, where: str) -> Table:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class FeatureRows(Layout):
    """A row a feature, with annotations beside the samples' columns."""

    named_by: tuple[str, ...]  # later columns tell apart the features that share a name
    # Where each sample has several columns: for each quantity, best first, its heading with the id in brackets.
    quantities: Mapping[str, str] = field(default_factory=dict)
    annotations: str = ""  # the columns of numbers that are no samples
    totals: str = ""  # such a column is a sum, and no sample, if other headings begin with its own
    last_annotation: str = ""  # or the last of those before the samples
    summaries: str = ""  # a column is no sample if a row over the header says this of it
    # Makes counts of these columns, and returns each row's alleles as `Table.alleles` has them.
    genotypes: Callable[[Table, NDArray], list[str]] | None = None

    @property
    def has_parts(self) -> bool:
        return bool(self.quantities)

    def fits(self, names: Sequence[str]) -> bool:
        return super().fits(names) and (not self.quantities or bool(columns_matching(names, *self.quantities.values())))

    def _arrange(self, table: Table, request: Request, part: str | None, where: str) -> Table:
        ids = self._quantity(table, request, part, where) if self.quantities else self._samples(table, where)
        if not ids:
            raise UserError(f"{where} has the columns of {self.tool}, but none for a sample. Export it again.")
        naming = columns_matching(table.names, *self.named_by)
        table = without_unnamed_rows(table, naming, list(ids))
        pairs = self.genotypes(table, np.array(list(ids))) if self.genotypes else []
        others = [position for position in range(len(table.names)) if position not in ids]
        annotations = list(dict.fromkeys([*(position for position in naming if position not in ids), *others]))
        table = transposed(table, annotations, ids=list(ids.values()))
        return replace(table, all_features=True, alleles=dict(zip(table.names, pairs, strict=False)))

    def _quantity(self, table: Table, request: Request, part: str | None, where: str) -> dict[int, str]:
        """Return the id of each column of the quantity asked for, or spelt out in the labels, or else the best."""
        found: dict[str, dict[int, str]] = {}
        annotations = columns_matching(table.names, self.annotations)
        for at in columns_matching(table.names, self.totals) if self.totals else ():
            if columns_matching(table.names, re.escape(table.names[at]).replace("\\ ", " ") + " .+"):
                annotations.append(at)
        for quantity, heading in self.quantities.items():
            claimed = {position for columns in found.values() for position in columns} | set(annotations)
            matches = enumerate(map(_compiled(heading).fullmatch, table.names))
            if columns := {at: match[match.lastindex or 0] for at, match in matches if match and at not in claimed}:
                found[quantity] = columns
        if not found:
            return {}
        spelt_out = [name for name in found if any(table.names[at] in request.label_ids for at in found[name])]
        chosen = choose_part([*spelt_out, *found], part, where)
        table.notes.append(part_note(chosen, list(found), part))
        return found[chosen]

    def _samples(self, table: Table, where: str) -> dict[int, str]:
        start = max(columns_matching(table.names, self.last_annotation), default=-1) + 1 if self.last_annotation else 0
        others = set(columns_matching(table.names, self.annotations, *self.named_by))
        if not self.genotypes:
            others.update(annotation_columns(table, (), where))
        if self.summaries:
            for fields in facts_above(table, start).values():
                others.update(columns_matching(fields, self.summaries))
        return {at: name for at, name in enumerate(table.names) if at >= start and at not in others}


@dataclass(frozen=True, kw_only=True)
class SampleRows(Layout):
    """A row a sample, with the tool's own columns beside the features."""

    metadata: str
    stacked_by: str = ""  # the file holds a table for each value of this column

    @property
    def has_parts(self) -> bool:
        return bool(self.stacked_by)

    def _arrange(self, table: Table, request: Request, part: str | None, where: str) -> Table:
        if self.stacked_by:
            table = self._one_table(table, part, where)
        table.metadata += columns_matching(table.names, self.metadata)
        return table

    def _one_table(self, table: Table, part: str | None, where: str) -> Table:
        values = column_texts(table, columns_matching(table.names, self.stacked_by)[0])
        parts = [value for value, _ in Counter(filter(None, values)).most_common()] or [""]
        chosen = choose_part(parts, part, where)
        if len(parts) == 1:
            return table
        table.notes.append(part_note(chosen, parts, part))
        table = table.with_rows(np.array(values) == chosen)
        # The header is that of the widest table.
        width = max([*np.flatnonzero(~np.isnan(table.numbers).all(0)).tolist(), *table.exact]) + 1
        blurred = [position for position in table.blurred if position < width]
        return replace(table, names=table.names[:width], numbers=table.numbers[:, :width], blurred=blurred)
