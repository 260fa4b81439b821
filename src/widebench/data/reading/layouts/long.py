"""Long tables, with a row for each sample and analyte: how to know one, and how to pivot it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.findings import Answer, Finding, OpenQuestions, question
from widebench.data.names import BATCH, ID, PERSON, SAMPLE_ID, matching
from widebench.data.reading.layouts.layout import (
    Layout,
    choose_part,
    columns_matching,
    part_note,
    without_flagged,
    without_unnamed_rows,
)
from widebench.data.reading.size_limits import require_room
from widebench.data.reading.tables.frames import column_texts
from widebench.data.reading.tables.orientation import ID_COLUMN, feature_names
from widebench.data.reading.tables.table import Request, Table, as_patterns, columns_like, columns_named, is_word
from widebench.errors import UserError, counted, listed

_WIDEST = 200
_MOST_KEYS_TO_TRY, _MOST_UNNAMED_KEYS_TO_TRY = 4, 20
_SHARE_OF_A_FULL_GRID = 0.8
_MOST_QUANTITIES = 10  # with more columns that vary in every row, those are the features
_FEWEST_ANALYTES, _FEWEST_UNNAMED_ANALYTES = 3, 10

_ANALYTE = (
    r"(analyte|assay|gene|protein|peptide|metabolite|compound|molecule|lipid|biochemical|(bio)?marker|cytokine|antigen"
    r"|feature|probe|transcript|mirna|taxon|taxa|otu|asv|species|genus|clade|snp|cpg|variable|component|detector|seq)"
    r"( ?(id|name|accession|(modified ?)?sequence))?|target( ?name)?|.*symbol|entrez.*|key|paramcd|lbtestcd"
)
_RUN = re.compile(r"(?i:(replicate|run|(raw.?)?file).?name|run|(raw.?)?file|.*sample.?(id|name))")
# Best first.
_VALUES = (
    r"value|npx|aval|lbstresn|result",
    r".*(conc|concentration|abundance|expression|quantity|amount|level)( ?[(\[].*)?",
    r"(.* )?(intensity|area|rfu|mfi|signal|tpm|fpkm|cpm|counts?|reads|c[tqp]|beta|dosage|measurement)( ?[(\[].*)?",
)
_OCCASION = r".*(visit|time|day|week|month|year|date|period|session|cycle|dose|tissue|replicate|rep)( ?\w+)?"
_WELL = r"well( ?(position|pos|id|name|no|number))?|location|c[tqp]"  # each Ct is of one well
_OF_A_WELL = r"(tech\w* ?)?rep(licate|orter)?( ?(no|number|id))?|.*(threshold|baseline|quantification).*"
# The wells that a plate's software marks as failed, or as no specimen.
_UNUSED_WELLS = {"Omit|Omitted|Excluded?": "true|yes|1", "Task|Content": "NTC.*|NRT.*|standard|std.*|(neg|pos) ctrl.*"}


@dataclass(frozen=True, kw_only=True)
class Long(Layout):
    """A row for each sample and analyte."""

    sample: str
    analyte: str
    named_by: tuple[str, ...] = ()  # where other columns have better names for the analytes
    values: tuple[str, ...]  # best first

    def fits(self, names: Sequence[str]) -> bool:
        needed = (self.sample, self.analyte, "|".join(self.values))
        return super().fits(names) and all(columns_matching(names, pattern) for pattern in needed)

    def _arrange(self, table: Table, request: Request, part: str | None, where: str) -> Table:
        sample, analyte = (columns_matching(table.names, pattern)[0] for pattern in (self.sample, self.analyte))
        values = columns_matching(table.names, *self.values)
        values = [at for at in values if at not in columns_like(table.names, request.ignore)] or values
        grid = _Grid(without_unnamed_rows(table, [sample], values), sample, analyte)
        value = _choose_value(table, values, part, where)
        grid.separate_repeats(value)
        return grid.pivot(value, columns_matching(table.names, *self.named_by, self.analyte), where)


def pivot_if_long(table: Table, request: Request, part: str | None, where: str) -> Table | None:
    """Return a long table of no known tool with a row a sample, or None if the table is not long."""
    if len(table.names) > _WIDEST or request.transpose or not (grid := _likeliest_grid(table, request)):
        return None
    names = table.names
    asked = {*columns_like(names, (*request.exact, *request.ignore)), grid.sample, grid.analyte}
    numeric = [at for at in range(len(names)) if at not in asked and not np.isnan(table.numbers[:, at]).all()]
    values = [at for at in numeric if not ID.fullmatch(names[at]) and grid.varies_in_both(at)]
    if not 0 < len(values) <= _MOST_QUANTITIES or set(values) & set(columns_like(names, request.keep)):
        return None
    named = [at for at in columns_matching(names, *_VALUES) if at in values]
    of_analytes = grid.analyte in columns_matching(names, _ANALYTE)
    is_plain = len(values) == 1 and (bool(named) or grid.analytes.max() + 1 >= _FEWEST_UNNAMED_ANALYTES)
    if not (of_analytes or is_plain or grid.is_full()):
        return None
    values = list(dict.fromkeys([*named, *values]))
    if of_analytes and grid.has_wells:
        table = without_flagged(table, _UNUSED_WELLS, where)
    grid = _Grid(without_unnamed_rows(table, [grid.sample], values), grid.sample, grid.analyte)
    grid.separate_repeats(values[0])
    # Where each row has a target of its own, the rows are the samples.
    if not all(grid.describes_samples(at) for at in columns_named(names, request.target or "\n")):
        return None
    if not of_analytes and len(grid.clashes(values[0])):
        return None
    if not (of_analytes or is_plain or part) and named != values:
        _ask_whether_long(table, grid, values, request, where)
        return None
    if len(values) > 1 and not named and not part:
        raise OpenQuestions([_which_values(table, grid, values, where)])
    return grid.pivot(_choose_value(table, values, part, where), [grid.analyte], where)


def _ask_whether_long(table: Table, grid: "_Grid", values: list[int], request: Request, where: str) -> None:
    """Ask about what may be analytes or repeated measures, unless --group says that a sample's rows repeat."""
    asked = _which_values(table, grid, values, where)
    if grid.sample not in columns_named(table.names, request.group or "\n"):
        raise OpenQuestions([asked])
    table.findings.append(Finding("long_table", "warning", asked.advice))


def _which_values(table: Table, grid: "_Grid", values: list[int], where: str) -> Finding:
    names = [table.names[position] for position in values]
    return question(
        "long_table",
        f"{where} looks like a long table, with a row for each {table.names[grid.sample]!r} and "
        f"{table.names[grid.analyte]!r}, and the values could be {listed(map(repr, names))}.",
        *(
            Answer(f"To pivot it on {name!r}", ("--ignore", as_patterns(others)) if others else ("--sheet", name))
            for name, others in ((name, [other for other in names if other != name]) for name in names)
        ),
        Answer("If each row is a sample", ("--keep", as_patterns(names))),
    )


def _choose_value(table: Table, values: list[int], part: str | None, where: str) -> int:
    parts = [table.names[position] for position in values]
    chosen = choose_part(parts, part, where)
    table.notes.append(part_note(chosen, parts, part))
    return values[parts.index(chosen)]


def _likeliest_grid(table: Table, request: Request) -> "_Grid | None":
    """Return the columns of samples and of analytes that come nearest to giving each row a place of its own."""
    names = table.names
    text = np.flatnonzero(2 * table.count_words() > len(table.numbers)).tolist()
    target = columns_named(names, request.target or "\n")
    batches = np.flatnonzero(matching(BATCH, names) & ~matching(_RUN, names)).tolist()
    unfit = {*target, *columns_matching(names, "group|fold|split"), *batches}
    ids = [at for pattern in (SAMPLE_ID, _RUN, PERSON, ID) for at, name in enumerate(names) if pattern.fullmatch(name)]
    given = columns_named(names, request.id_column or "\n")

    def repeating(positions: Iterable[int], most: int = _MOST_KEYS_TO_TRY) -> list[int]:
        return list(islice((at for at in dict.fromkeys(positions) if at not in unfit and _repeats(table, at)), most))

    def grids(samples: list[int], analytes: list[int]) -> list[_Grid]:
        every = [_Grid(table, sample, analyte) for sample, analyte in product(samples, analytes) if sample != analyte]
        return [grid for grid in every if grid.analytes.max() + 1 >= _FEWEST_ANALYTES and grid.is_crossed()]

    def merit(grid: _Grid) -> tuple[int, bool, bool, bool]:
        """Two columns fill as many places either way round, so the options say which holds the samples."""
        has_labels = not request.label_ids.isdisjoint(column_texts(table, grid.sample, _first_rows(grid.samples)))
        return grid.places_filled(), grid.sample in given, has_labels, all(map(grid.describes_samples, target))

    named = [at for at in columns_matching(names, _ANALYTE) if at in text or re.search("(?i)id$|entrez", names[at])]
    samples = repeating(at for at in (*ids, *text[:2], *given) if at not in named)
    if samples and (found := grids(samples, repeating(named))):
        return max(found, key=merit)

    # No name gives the analytes away, so any column may hold them, unless it is plainly of samples or of visits.
    of_samples = [at for at in ids if any(pattern.fullmatch(names[at]) for pattern in (SAMPLE_ID, _RUN, PERSON))]
    occasions = columns_matching(names, _OCCASION)
    unnamed = [at for at in text if at not in unfit and at not in occasions][:2]
    if not (samples := repeating([*given, *(of_samples or [*ids, *unnamed])])):
        return None
    others = {*of_samples, *given, *occasions, *columns_like(names, (*request.exact, *request.keep))}
    analytes = repeating((at for at in (*text, *range(len(names))) if at not in others), _MOST_UNNAMED_KEYS_TO_TRY)
    found = [grid for grid in grids(samples, analytes) if grid.analyte in text or grid.is_full()]
    return max(found, key=merit, default=None)


def _repeats(table: Table, position: int) -> bool:
    return 1 < _codes(table, position).max(initial=0) + 1 <= len(table.numbers) / 2


def _codes(table: Table, position: int) -> NDArray[np.intp]:
    """Return a column's values numbered in order of first appearance."""
    if position not in table.exact:
        return pd.factorize(table.numbers[:, position].view(np.int32))[0]
    codes = pd.factorize(table.exact[position].astype(str))[0] + 1  # a missing value has -1
    codes = pd.factorize(codes)[0]
    return pd.factorize(np.array(column_texts(table, position, _first_rows(codes)), object))[0][codes]


def _first_rows(codes: NDArray) -> NDArray[np.intp]:
    """Return where each code first comes, given that they are numbered in that order."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def _crossed(first: NDArray, second: NDArray) -> NDArray[np.intp]:
    return pd.factorize(first * (second.max() + 1) + second)[0]


class _Grid:
    """The sample and the analyte of each row of a long table."""

    def __init__(self, table: Table, sample: int, analyte: int) -> None:
        self.table, self.sample, self.analyte = table, sample, analyte
        self.samples, self.analytes = _codes(table, sample), _codes(table, analyte)
        self.also_by: int | None = None
        self.has_wells = bool(columns_matching(table.names, _WELL))  # then a repeat is a replicate

    def places_filled(self) -> int:
        return int(_crossed(self.samples, self.analytes).max()) + 1

    def is_crossed(self) -> bool:
        """Return whether a sample has several analytes, and an analyte several samples."""
        return bool(self.places_filled() >= 2 * (max(self.samples.max(), self.analytes.max()) + 1))

    def is_full(self) -> bool:
        """Return whether there are many analytes, and nearly every sample has exactly one row for each."""
        samples, analytes, rows = self.samples.max() + 1, self.analytes.max() + 1, len(self.samples)
        is_dense = rows >= _SHARE_OF_A_FULL_GRID * samples * analytes
        return bool(analytes >= _FEWEST_UNNAMED_ANALYTES and is_dense and self.places_filled() == rows)

    def describes_samples(self, position: int) -> bool:
        """Return whether a column has one value for each sample."""
        return not self._differing(position, self.samples).any()

    def varies_in_both(self, position: int) -> bool:
        return not self.describes_samples(position) and bool(self._differing(position, self.analytes).any())

    def clashes(self, value: int) -> NDArray[np.intp]:
        """Return the rows that give a sample and analyte a second, different value."""
        return np.flatnonzero(self._differing(value, _crossed(self.samples, self.analytes)))

    def separate_repeats(self, value: int) -> None:
        """Make several samples of one that was measured twice, if a column such as the visit tells them apart."""
        if not len(clashes := self.clashes(value)):
            return
        samples = self.samples
        is_repeated = np.isin(samples, samples[clashes])
        names = self.table.names
        if self.has_wells:
            of_a_well = columns_matching(names, _OF_A_WELL)
            names = ["" if position in of_a_well else name for position, name in enumerate(names)]
        for position in columns_matching(names, _OCCASION, "plate ?(id)?|batch|run"):
            self.samples = _crossed(samples, _codes(self.table, position) * is_repeated)
            if self.is_crossed() and not len(self.clashes(value)):
                self.also_by = position
                return
        for position in columns_matching(names, _OCCASION) if self.has_wells else ():
            self.samples = _crossed(samples, _codes(self.table, position))
            if self.is_crossed() and self.samples.max() > samples.max():  # wells are never averaged across visits
                self.also_by = position
                return
        self.samples = samples

    def pivot(self, value: int, naming: list[int], where: str) -> Table:
        """Return a row a sample and a column an analyte. Columns with one value a sample become its facts."""
        table, names = self.table, self.table.names
        if len(clashes := self.clashes(value)) and not self.has_wells:
            sample = column_texts(table, self.sample, clashes[:1])[0]
            analyte = column_texts(table, self.analyte, clashes[:1])[0]
            raise UserError(
                f"{where} is a long table, but has several values of {names[value]!r} for {sample!r} and {analyte!r} "
                f"({len(clashes):,} such in all). Keep one or average them, or give each replicate an id of its own."
            )
        of_samples, of_analytes = _first_rows(self.samples), _first_rows(self.analytes)
        require_room(len(of_samples), len(of_analytes), where)
        numbers = np.full((len(of_samples), len(of_analytes)), np.nan, np.float32)
        numbers[self.samples, self.analytes] = table.numbers[:, value]
        if len(clashes):
            self._average_wells(numbers, table.numbers[:, value])
        features = feature_names([column_texts(table, position, of_analytes) for position in naming], numbers.T)

        others = [at for at in range(len(names)) if at not in (value, self.analyte)]
        described = [at for at in others if self.describes_samples(at)]
        ids = column_texts(table, self.sample, of_samples)
        columns = {ID_COLUMN: ids} | {names[at]: column_texts(table, at, of_samples) for at in described}
        keys = listed(repr(names[at]) for at in (self.sample, self.also_by) if at is not None)
        notes = [
            f"Pivoted a long table of {counted(len(table.numbers), 'row')} to {counted(len(ids), 'sample')} "
            f"(by {keys}) x {counted(len(features), 'feature')} (by {names[self.analyte]!r})."
        ]
        if len(clashes):
            notes.append("Averaged the replicate wells that have a number. To keep them apart, give each its own id.")
        if unused := [names[at] for at in others if at != self.sample and names[at]]:
            notes.append(f"Its other columns are no features: {listed(unused, most=30)}.")
        if absent := numbers.size - self.places_filled():
            notes.append(f"{counted(absent, 'pair')} of sample and feature had no row. Those are gaps, not 0.")
        pivoted = Table(features, numbers, table.words, notes=[*table.notes, *notes], findings=table.findings)
        pivoted.quantity = names[value]
        pivoted.facts, pivoted.all_features = pd.DataFrame(columns, ids, dtype=object), True
        pivoted.blurred = list(range(len(features))) if value in table.blurred else []
        pivoted.dropped = [names[at] for at in (*others, self.analyte) if at not in described]
        return pivoted

    def _average_wells(self, numbers: NDArray, values: NDArray) -> None:
        """Give each place the mean of its wells. One without a number keeps its word, such as Undetermined."""
        words, rows = is_word(values), ~np.isnan(values)
        numbers[self.samples[words], self.analytes[words]] = values[words]
        means = pd.Series(values[rows], dtype=float).groupby([self.samples[rows], self.analytes[rows]]).mean()
        numbers[means.index.get_level_values(0), means.index.get_level_values(1)] = means.to_numpy()

    def _differing(self, position: int, groups: NDArray) -> NDArray[np.bool_]:
        codes = _codes(self.table, position)
        return codes != codes[_first_rows(groups)][groups]
