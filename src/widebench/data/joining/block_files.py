"""Joins the files of blocks to a table's samples by id. Their features are then named BLOCK:FEATURE."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.blocks import block_files
from widebench.data.findings import Identifying, sentence
from widebench.data.joining.labels import SHARED_ID, join
from widebench.data.joining.levels import coarser, tissue_of
from widebench.data.names import PERSON
from widebench.data.options import DatasetOptions
from widebench.data.reading.columns import Features, copy_values, distinct_names
from widebench.data.reading.formats.formats import read_table
from widebench.data.reading.formats.labels import Labels
from widebench.data.reading.layouts.arrange import arrange
from widebench.data.reading.missing import Declared
from widebench.data.reading.samples import Samples
from widebench.data.reading.table_words import read_words
from widebench.data.reading.tables.frames import column_texts
from widebench.data.reading.tables.table import Request, Table, is_word, word_places, words_at
from widebench.data.reading.targets import clean_texts
from widebench.errors import UserError, counted, listed

_ID = "sample_id"


@dataclass
class BlockFile:
    """A block's own table, and where in it each sample of the main table is."""

    name: str
    samples: Samples
    rows: NDArray[np.intp]  # -1 for a sample that it lacks
    notes: list[str]

    @property
    def alleles(self) -> dict[str, str]:
        """Those of its table, under the names that its features are given."""
        found = self.samples.table.alleles
        return dict(zip(self._prefixed(list(found)), found.values(), strict=True))

    def take_roles(self, options: DatasetOptions, roles: Iterable[str]) -> list[int]:
        """Keep the ignored columns, and those named as one of the `roles`, out of its features. Return the kept."""
        samples, names = self.samples, set(roles)
        samples.taken.update(position for position, name in enumerate(samples.table.names) if name in names)
        for pattern in self._its_patterns(options.ignore):
            samples.ignore(pattern)
        return [position for pattern in self._its_patterns(options.keep or ()) for position in samples.find(pattern)]

    def rows_of(self, rows: NDArray) -> NDArray[np.intp]:
        """Return its rows for those of these rows of the main table that it has."""
        if not (self.rows[rows] >= 0).any():
            where = self.samples.where
            raise UserError(f"The block {self.name!r} is empty: {where} has none of the samples that are used.")
        return self.rows[rows][self.rows[rows] >= 0]

    def aligned(self, found: Features, rows: NDArray) -> Features:
        """Return the features of `rows_of(rows)` with a row for each of `rows`, and the block's name before theirs."""
        shared = pd.Series([f"row {row + 1} of {self.name}" if row >= 0 else "" for row in self.rows.tolist()])
        return Features(
            _with_gaps(found.matrix, self.rows[rows] >= 0),
            self._prefixed(found.names),
            rows,
            [*self.notes, *(f"{self.samples.where}: {note}" for note in found.notes)],
            aside={SHARED_ID: shared} if shared[self.rows >= 0].duplicated().any() else {},
            findings=[*self.samples.table.findings, *found.findings],
            kept=self._prefixed(found.kept),
            doubtful=self._prefixed(found.doubtful),
        )

    def add_to(self, table: Table) -> Table:
        """Return the main table with all of this one's columns after its own."""
        added, present = self.samples.table, self.rows >= 0
        numbers = _with_gaps(copy_values(added.numbers, self.rows[present], np.arange(len(added.names))), present)
        words = is_word(numbers)
        numbers[words] = words_at(word_places(numbers[words]) + len(table.words))
        return replace(
            table,
            names=[*table.names, *self._prefixed(distinct_names(added.names)[0])],
            numbers=np.hstack([table.numbers, numbers]),
            words=[*table.words, *added.words],
            alleles=table.alleles | self.alleles,
        )

    def is_named_by(self, pattern: str) -> bool:
        """Return whether a pattern of --ignore or --keep is for this file."""
        return pattern.startswith(f"{self.name}:")

    def _its_patterns(self, patterns: Iterable[str]) -> list[str]:
        start = 0 if self._is_prefixed() else len(self.name) + 1
        return [pattern[start:] for pattern in patterns if self.is_named_by(pattern)]

    def _is_prefixed(self) -> bool:
        return any(map(self.is_named_by, self.samples.table.names))

    def _prefixed(self, names: list[str]) -> list[str]:
        return [name if self.is_named_by(name) else f"{self.name}:{name}" for name in names]


def read_block_files(samples: Samples, options: DatasetOptions) -> list[BlockFile]:
    """Return each file that --blocks names, joined to the samples."""
    if not (files := block_files(options.blocks or ())):
        return []
    if (ids := samples.sample_ids(options.id_column) or _patients(samples.table)) is None:
        raise UserError(
            f"{samples.where} has no sample ids, and the files of --blocks are never joined by position. "
            "Name its column of ids with --id-column."
        )
    return [_read(name, path, clean_texts(ids), options) for name, path in files.items()]


def _patients(table: Table) -> list[str] | None:
    """Return the column that names people, which in a table of patients serves as its ids."""
    found = (position for position in sorted(table.exact) if PERSON.fullmatch(table.names[position]))
    return next((column_texts(table, position) for position in found), None)


def _read(name: str, path: Path, ids: list[str], options: DatasetOptions) -> BlockFile:
    if not path.is_file():
        raise UserError(f"There is no file {str(path)!r} for the block {name!r}. Check the path.")
    labels = Labels(pd.DataFrame({_ID: list(dict.fromkeys(ids))}, dtype=object), options.name, of_the_data=True)
    named = tuple(filter(None, [options.id_column]))
    request = Request(exact=named, as_typed=named, encoding=options.encoding, label_ids=labels.first_fields())
    table = arrange(read_table(path, request), request, None, path.name)
    about_reading, findings = list(table.notes), list(table.findings)
    try:
        samples = join(table, labels, request, path.name)
    except UserError as error:
        raise UserError(f"The block {name!r} cannot be joined, with {options.name} as its labels. {error}") from error
    assert samples.labels is not None
    partners = samples.labels[_ID].tolist()
    rows, about_choice = _one_sample_each(partners, samples.ids or partners, path.name, options.name)
    notes = [f"Joined {counted(len(rows), 'sample')} of {path.name} by id, as the block {name!r}.", *about_choice]
    if strangers := [id for id, partner in zip(samples.ids or partners, partners, strict=True) if id and not partner]:
        unused = f"{path.name}: {counted(len(strangers), 'sample')} had no partner in {options.name}, so took no part"
        notes.append(sentence(unused, Identifying(f": {listed(strangers, most=5)}"), "."))
    samples.table.notes, samples.table.findings = about_reading, findings  # those of the join speak of labels
    read_words(samples.table, Declared.of(options), path.name, prefix=f"{name}:")
    notes += [sentence(f"{path.name}: ", note) for note in samples.table.notes]
    # Where the block is of patients, their ids stand for those of their samples.
    of_patients = {} if rows.keys() <= set(ids) else coarser(ids, rows)
    return BlockFile(name, samples, np.array([rows.get(of_patients.get(id, id), -1) for id in ids]), notes)


def _one_sample_each(partners: list[str], ids: list[str], where: str, data: str) -> tuple[dict[str, int], list[str]]:
    """Return the block's row for each id of the data, and a note if barcodes decided among a patient's samples."""
    rows: dict[str, int] = {}
    unused = []
    for row in sorted(range(len(ids)), key=lambda row: ids[row]):  # a primary tumour has the lowest code
        if not (partner := partners[row]):
            continue
        is_normal = tissue_of(ids[row]) == "normal" and not tissue_of(partner) and "tumour" in map(tissue_of, ids)
        if partner not in rows and not is_normal:
            rows[partner] = row
        elif tissue_of(ids[row]) and (is_normal or ids[row] != ids[rows[partner]]):
            unused.append(ids[row])
        elif (first := ids[rows[partner]]) == ids[row]:
            raise UserError(f"{where} has the sample {partner!r} more than once. Keep one row for each id.")
        else:
            raise UserError(
                f"{where} has both {first!r} and {ids[row]!r} for {partner!r} of {data}. Keep one of them. To use "
                f"both, give {where} as the data, and {data} as --labels."
            )
    if not unused:
        return rows, []
    note = f"{where}: used each patient's first tumour sample, and left out {counted(len(unused), 'other')}"
    note = sentence(note, Identifying(f": {listed(unused, most=5)}"))
    return rows, [sentence(note, ". To use all, give that file as the data.")]


def _with_gaps(values: NDArray, present: NDArray[np.bool_]) -> NDArray[np.float32]:
    if present.all():
        return values
    matrix = np.full((len(present), values.shape[1]), np.nan, np.float32)
    matrix[present] = values
    return matrix
