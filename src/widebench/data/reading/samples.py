"""A table with samples in rows, and everything else that is known of them."""

import shlex
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.facts import Provenance
from widebench.data.names import ID, SAMPLE_ID, describes_samples
from widebench.data.reading.tables.fields import parse_fields
from widebench.data.reading.tables.frames import field_texts
from widebench.data.reading.tables.table import Table, columns_like, columns_named, find_column, is_pattern
from widebench.errors import UserError, suggestion
from widebench.tasks import TaskName

MOST_COLUMNS_FOR_CHECKS = 50  # beside those that their names mark


@dataclass
class Samples:
    """A table with samples in rows, and their labels, ids and groups."""

    table: Table
    where: str
    labels: pd.DataFrame | None = None  # a row for each sample
    has_partner: NDArray[np.bool_] | None = None  # among the labels
    ids: list[str] | None = None
    taken: set[int] = field(default_factory=set)  # the table's columns that have a role, so are no features
    default_target: str | None = None
    groups: list[str] | None = None  # where the source gives them
    task: TaskName | None = None  # likewise
    provenance: Provenance = field(default_factory=Provenance)

    def take(self, name: str) -> pd.Series:
        """Return a column of the labels, or else of the format's facts, or else of the table. It is then no feature."""
        self.set_aside(name)
        return self.peek(name)

    def peek(self, name: str) -> pd.Series:
        """Return the column that `take` does, which may still be a feature."""
        for frame in self._frames():
            if columns_named(names := list(frame.columns), name):
                return frame.iloc[:, find_column(names, name, self.where)].reset_index(drop=True)
        return self.table.column(find_column(self.table.names, name, self.where))

    def peek_if_one(self, name: str) -> pd.Series | None:
        """Return the same, or None if several columns have that name, so that no option could name it."""
        try:
            return self.peek(name)
        except UserError:
            return None

    def set_aside(self, name: str) -> None:
        """Keep a column out of the features."""
        positions = columns_named(self.table.names, name)
        described = any(columns_named(list(frame.columns), name) for frame in self._frames())
        if not positions and not described:
            raise UserError(f"{self.where} has no column {name!r}. {self._hint(name)}")
        if described:
            # A gene may share its name with a characteristic, as AR does. Only the same spelling is the same thing.
            positions = [at for at in positions if not self.table.all_features or self.table.names[at] == name]
            if set(positions) - self.taken:
                self.table.notes.append(f"The data has a column {name!r} too, which is not used.")
        self.taken.update(positions)

    def ignore(self, name: str) -> list[str]:
        """Keep a column, or all that match a pattern, out of the features. Return their names."""
        described = [column for frame in self._frames() for column in frame.columns] + self.table.dropped
        if columns_named(self.table.dropped, name):
            return [name]
        if not is_pattern(name) or columns_named([*described, *self.table.names], name):
            self.set_aside(name)
            return [name]
        positions = [] if columns_like(described, [name]) else self.find(name)
        positions = [at for at in positions or columns_like(self.table.names, [name]) if at not in self.taken]
        self.taken.update(positions)
        return [self.table.names[position] for position in positions]

    def find(self, pattern: str) -> list[int]:
        """Return the table's columns of this name or pattern, or raise `UserError` if there is none."""
        if not (positions := columns_like(self.table.names, [pattern])):
            hint = suggestion(pattern, self.table.names)
            raise UserError(f"{self.where} has no column of measurements that matches {pattern!r}. {hint}")
        return positions

    def choices(self) -> list[str]:
        """Return the columns' names, with the likeliest targets first."""
        table = self.table
        text = [] if table.all_features else [table.names[at] for at in np.flatnonzero(table.count_words())]
        named = [name for frame in self._frames() for name in frame.columns]
        return [name for name in dict.fromkeys([*named, *text, *([] if table.all_features else table.names)]) if name]

    def sample_ids(self, id_column: str | None) -> list[str] | None:
        """Return each sample's id, or None if the table has none."""
        table = self.table
        if self.ids is not None:
            return self.ids
        if id_column:
            return field_texts(self.take(id_column))
        if table.facts is not None:
            return None if isinstance(table.facts.index, pd.RangeIndex) else [str(name) for name in table.facts.index]
        names = {position: table.names[position] for position in table.exact}
        named = [position for position, name in names.items() if SAMPLE_ID.fullmatch(name)]
        if 0 in names and ID.fullmatch(names[0]) and not describes_samples(names[0]):
            named.append(0)
        return field_texts(table.column(named[0])) if named else None

    def for_checks(self, roles: Collection[str]) -> dict[str, pd.Series]:
        """Return the labels' columns that may tell people or batches apart: by name, or as text without a role."""
        columns = {str(name): column for frame in reversed(self._frames()) for name, column in frame.items()}
        taken = {role.casefold() for role in roles}
        free = (name for name in columns if name.casefold() not in taken)
        text = (name for name in free if ID.fullmatch(name) or parse_fields(field_texts(columns[name]))[1].any())
        names = [*filter(describes_samples, columns), *islice(text, MOST_COLUMNS_FOR_CHECKS)]
        return {name: columns[name].reset_index(drop=True) for name in names}

    def _frames(self) -> list[pd.DataFrame]:
        return [frame for frame in (self.labels, self.table.facts) if frame is not None]

    def _hint(self, name: str) -> str:
        table = self.table
        if columns_named(table.dropped, name):
            return "The file's column of that name holds several values for each sample. Name a column that holds one."
        if table.facts is None and table.names and columns_named(field_texts(table.column(0)), name):
            return "It has a row of that name: if its features are in rows, pass --transpose."
        if table.facts is not None and name in table.facts.index and "sample_id" in table.facts:
            row = table.facts.index.tolist().index(name)
            if self.has_partner is not None and not self.has_partner[row]:
                return "It has a sample of that name, which takes no part, as it has no labels. Leave the name out."
            condition = shlex.quote(
                f"sample_id!={self.peek('sample_id').iloc[row]}"
            )  # the labels may spell it otherwise
            return f"It has a sample of that name, which --where {condition} leaves out."
        elsewhere = " If it is in another file, give that as --labels." if self.labels is None else ""
        return suggestion(name, self.choices()) + elsewhere if self.choices() else elsewhere.strip()
