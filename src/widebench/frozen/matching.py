"""Finding a model's features and covariates among new samples, by name."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.detection import as_gaps, is_gap
from widebench.data.features.molecules import bit_names, fingerprints
from widebench.data.reading.columns import Features
from widebench.data.reading.missing import Declared, known_covariates
from widebench.data.reading.tables.table import Table
from widebench.data.reading.targets import as_text
from widebench.data.schema import Schema
from widebench.data.transforms import works_across_features
from widebench.errors import UserError, counted, listed, require_known
from widebench.frozen.comparison import FEWEST_FOR_A_BATCH, Doubt
from widebench.frozen.identity import Located
from widebench.frozen.summary import Summary

Fill = Literal["zero", "median"]
# A table of counts lists only what was found, so a few samples may well lack half of the training data's taxa.
MOST_ABSENT: dict[Fill, float] = {"median": 0.2, "zero": 0.75}
_ALWAYS_FOUND, _MOST_ZEROED = 0.99, 0.05  # shares of the training samples, and of the features


@dataclass(frozen=True)
class Absence:
    """What to do about features that new samples lack. By default it follows from the training data."""

    fill: Fill | None = None
    most: float | None = None  # the share past which the samples are refused
    in_order: bool = False  # features that share a name are known to come as in training

    def __post_init__(self) -> None:
        if self.fill is not None:
            require_known("value for absent features", self.fill, MOST_ABSENT)
        if self.most is not None and not 0 <= self.most <= 1:
            raise UserError(f"--most-absent is {self.most}. Give a share from 0 to 1, such as 0.3 for 30%.")


class Matched:
    """A table's columns, matched by name to the features of one block that a model was given."""

    def __init__(
        self,
        table: Table,
        rows: NDArray,
        where: str,
        schema: Schema,
        located: Located,
        summary: Summary,
        used: NDArray,
        absence: Absence,
    ) -> None:
        """`used` are the positions in the schema of the features that can change a prediction."""
        self._table, self.summary = table, summary
        self._schema, read = schema.narrowed(summary.columns), schema.needed(summary.columns)
        self._block = self._schema.blocks[0].name if self._schema.blocks else None
        self.where = where if self._block is None else f"the block {self._block!r} of {where}"
        self._names, self.width = list(self._schema.features), len(read)
        self._given = read.searchsorted(summary.columns)
        self.features = [self._names[position] for position in self._given.tolist()]
        self._used, self._needed = np.isin(read, used), np.isin(read, schema.needed(used))
        self._places, self._swapped = located.places[read], located.swapped[read]
        self._notes = "".join(f" {note}" for note in located.notes)  # which may say why some are absent
        self._absent = self._places < 0
        # Their values still count in a sample's total, which does not depend on their order.
        self._unsure = located.by_position[read] & (not absence.in_order)
        if (self._unsure & self._used).any() and absence.fill is None:
            raise UserError(_about_order(self._names, self._unsure & self._used, self.where))
        # A block that is wholly absent was not measured, whatever it holds.
        usual: Fill = "zero" if summary.is_counts and not self._absent.all() else "median"
        self._fill = absence.fill or usual
        self._refuse_absence(where, MOST_ABSENT[self._fill] if absence.most is None else absence.most)
        _refuse_text(table, rows, self._places, self._names, self.where)
        self._zeros = self._absent & self._needed & (self._fill == "zero")
        self.measured = ((~self._absent | self._zeros) & ~self._unsure)[self._given]
        self.matters = bool((self.measured & self._used[self._given]).any())
        self._most_gaps = MOST_ABSENT["median"] if absence.most is None else absence.most
        self._always_zero = ~self._absent & self._needed & (summary.detected >= _ALWAYS_FOUND)  # so far

    def doubts(self) -> Iterator[Doubt]:
        """Yield what is absent, or was zero in all the rows whose `values` were taken."""
        if (self._absent & self._needed).any():
            yield Doubt(self._describe_absence())
        if (unsure := self._unsure & self._used).any():
            yield Doubt(f"Given their training medians, as only their order tells them apart: {self._listed(unsure)}.")
        if self._always_zero.sum() > _MOST_ZEROED * self._needed.sum():
            yield Doubt(
                f"Zero in every sample of {self.where}, and hardly ever in training: {self._always_zero.sum():,} of "
                f"{counted(int(self._needed.sum()), 'feature')} ({self._listed(self._always_zero)}). If they were not "
                "measured, leave them empty.",
                spoils=True,
                note="it has zeros where training had hardly any",
            )

    def lacks_too_much(self, values: NDArray) -> NDArray[np.bool_]:
        """Return which rows of `values` have no measurement, or far more gaps than the emptiest training sample."""
        gaps = np.isnan(values).sum(1)
        is_empty = gaps == self.measured.sum()
        extra_share = np.where(is_empty, 1, gaps / values.shape[1] - self.summary.gap_share)
        return extra_share > self._most_gaps

    def values(self, rows: NDArray, knows_limits: bool) -> NDArray[np.float32]:
        """Return these rows of the summary's columns, transformed as in training.

        Values beyond a limit are plainly missing, unless the model `knows_limits`.
        """
        X = _values(self._table, rows, self._places, self._swapped, self._names, self.where)
        X = X if knows_limits else as_gaps(X)
        self._always_zero &= (X == 0).all(0)
        X[np.ix_(~is_gap(X).all(1), self._zeros)] = 0  # but not for a sample that lacks the block
        self._schema.apply_transforms(Features(X, self._names, rows), self.where)
        X = X.take(self._given, 1)
        # Not left as gaps: trees that met none in training send them down an arbitrary side.
        X[:, ~self.measured] = self.summary.median[~self.measured]
        return X

    def _refuse_absence(self, where: str, most: float) -> None:
        if self._absent[self._given].all() and self._used.any() and (self._block is None or most < 1):
            self._refuse_whole_absence(where)
        reasons = {"the model uses": self._used}
        if transform := self._joint_transform():
            reasons[f"{transform} is computed from"] = self._needed
        for reason, members in reasons.items():
            weights = self.summary.detected * members if self._fill == "zero" else members
            share = weights[self._absent].sum() / (weights.sum() or 1)
            if share > most:
                how = ", counting each by how often it was found in training" if self._fill == "zero" else ""
                raise UserError(
                    f"Of the {counted(int(members.sum()), 'feature')} that {reason}, {members[self._absent].sum():,} "
                    f"are absent from {self.where}: {self._listed(members & self._absent)}. That is {share:.0%}{how}, "
                    f"and the limit is {most:.0%}. Give their other names with --rename, train a model on the "
                    f"features that both tables have, or raise the limit with --most-absent.{self._notes}"
                )

    def _refuse_whole_absence(self, where: str) -> None:
        whose, advice = "", ""
        if self._block is not None:
            whose = f" of the block {self._block!r}"
            advice = (
                f" If the block has a file of its own, pass --blocks {self._block}=FILE. If it was not measured, "
                "freeze a model of another block, or pass --most-absent 1 to use the training medians."
            )
        raise UserError(
            f"None of the model's {counted(len(self.features), 'feature')}{whose} is in {where}. It looks for "
            f"{listed(map(repr, self.features), most=3)}, and found {listed(map(repr, self._table.names), most=3)}. "
            f"Give their other names with --rename, or pass --transpose if they are in rows.{advice}{self._notes}"
        )

    def _describe_absence(self) -> str:
        absent = self._absent & self._needed
        text = (
            f"Absent from {self.where}: {absent.sum():,} of {counted(int(self._needed.sum()), 'feature')} "
            f"({self._listed(absent)})."
        )
        if transform := self._joint_transform():
            text += f" That changes the others too, as {transform} is computed from all of a sample's features."
        if self._fill == "zero":
            return f"{text} They count as zero, as for taxa or reads. If they were not measured, pass --absent median."
        if not self._used[absent].any():
            return text
        return f"{text} Each is given its training median, which weakens the predictions. --most-absent 0 forbids it."

    def _joint_transform(self) -> str | None:
        """Return its transform, if that makes each value depend on the sample's others."""
        return next((name for _, name in self._schema.transforms() if works_across_features(name)), None)

    def _listed(self, chosen: NDArray) -> str:
        return listed((self._names[position] for position in np.flatnonzero(chosen)), most=4)


def all_features(table: Table, schema: Schema, where: str) -> NDArray[np.float32]:
    """Return every row's values as the training rows had theirs: the same columns, order and transform."""
    names, rows = list(schema.features), np.arange(len(table.numbers))
    located = Located(schema, table.names, table.alleles, np.arange(len(names)))
    located.refuse_repeats(where)
    places = located.places
    if lacking := [name for name, place in zip(names, places, strict=True) if place < 0]:
        advice = "Add those columns, empty if they were not measured."
        if len(lacking) == len(names) and table.facts is None:  # or else its samples are known to be the rows
            advice += " If its features are in rows, pass transpose=True."
        raise UserError(
            f"Of {counted(len(names), 'feature')}, {len(lacking):,} cannot be found in {where}: "
            f"{listed(lacking, most=4)}. {advice}"
        )
    _refuse_text(table, rows, places, names, where)
    for note in located.notes:
        warnings.warn(note, stacklevel=3)
    if located.by_position.any():
        shared = listed((names[position] for position in np.flatnonzero(located.by_position)), most=4)
        problem = f"Only their order tells these features of {where} apart: {shared}."
        if (np.diff(places) < 0).any():
            raise UserError(f"{problem} Put all the features in the order that they had in training.")
        warnings.warn(f"{problem} They are taken in the order of training, which the others have.", stacklevel=3)
    X = _values(table, rows, places, located.swapped, names, where)
    schema.apply_transforms(Features(X, names, rows), where)
    return X


def fingerprint_table(smiles: pd.Series, where: str, gaps: bool = False) -> Table:
    """Return the molecules' fingerprints with the names of the bits, as a dataset may have set some of those aside.

    With `gaps`, one that cannot be read has only those.
    """
    return Table(bit_names(), fingerprints(as_text(smiles).tolist(), where, gaps))


def covariate_matrix(
    schema: Schema, column: Callable[[str], pd.Series], rows: NDArray, where: str, declared: Declared
) -> tuple[NDArray[np.float32], list[Doubt]]:
    """Return these rows' covariates, coded as in training, and doubts. `column` gives one by its name."""
    parts, doubts = [np.empty((len(rows), 0), np.float32)], []
    for covariate in schema.covariates:
        try:
            values = column(covariate.name)
        except (UserError, KeyError) as error:
            raise UserError(
                f"{where} lacks the covariate {covariate.name!r}, which the model needs. Add that column, empty "
                "where it is not known, or give a file that has it with --labels."
            ) from error
        text, _ = known_covariates(values.iloc[rows], covariate.name, declared, covariate.levels or ())
        parts.append(coded := covariate.code(text, rows, where))
        messages = covariate.describe_gaps(text, coded, where)
        unknown_levels = (np.isnan(coded[:, 0]) & (text != "")).sum() if covariate.levels else 0
        if unknown_levels >= max(FEWEST_FOR_A_BATCH, len(rows) / 2):
            note = f"{covariate.name} has other levels"
            doubts.append(Doubt(f"{messages.pop(0)} Spell its levels as in training.", spoils=True, note=note))
        doubts += map(Doubt, messages)
    return np.hstack(parts), doubts


def _about_order(names: list[str], chosen: NDArray, where: str) -> str:
    which = listed((repr(names[position]) for position in np.flatnonzero(chosen)), most=4)
    return (
        f"Only their order in the training table tells {counted(int(chosen.sum()), 'feature')} of the model apart, as "
        f"their names were repeated or blank: {which}. If {where} lists them in the same order, pass --insist. "
        "To do without them, pass --absent median."
    )


def _refuse_text(table: Table, rows: NDArray, places: NDArray, names: list[str], where: str) -> None:
    if (has_words := (places >= 0) & (table.count_words(rows)[places] > 0)).any():
        raise UserError(f"{names[has_words.argmax()]!r} of {where} holds text. Put a number or nothing in its fields.")


def _values(
    table: Table, rows: NDArray, places: NDArray, swapped: NDArray, names: list[str], where: str
) -> NDArray[np.float32]:
    """Return a copy of some rows of the columns at `places`, with gaps for those that are absent."""
    X = np.ascontiguousarray(table.numbers[np.ix_(rows, places)])
    X[:, places < 0] = np.nan
    X[:, swapped] = 2 - X[:, swapped]
    if (infinite := np.isinf(X).any(0)).any():
        name = names[infinite.argmax()]
        raise UserError(f"{name!r} of {where} has an infinite value. Put a number or nothing there.")
    return X
