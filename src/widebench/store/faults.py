"""What is wrong in a run's tables, once SQLite can read them."""

import json
import sqlite3
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from widebench.store.checksums import FITS, PLAN, changed
from widebench.store.records import DatasetRecord, ModelRecord, unpack_predictions
from widebench.tasks import TASKS
from widebench.tasks.predictions import Predictions

UNREADABLE = (ValueError, TypeError, LookupError, ArithmeticError)  # what garbled fields raise as they are decoded
_WORDS = {
    "layout": "the layout of its tables has changed",
    "settings": "its settings are garbled",
    "point": "its horizon or threshold is garbled",
    "dataset": "the record of a dataset is garbled or missing",
    "units": "the list of a dataset's units is garbled or incomplete",
    "model": "the record of a model is garbled or missing",
    "left_out": "the list of what was left out is garbled",
    "environments": "the record of its libraries is garbled or missing",
    "signatures": "a signature is garbled or missing",
    "fit": "the result of a fit is garbled or missing",
    "artifacts": "what a fit left is garbled or missing",
}
_BROKEN_LINKS = {
    "settings": "SELECT '' WHERE (SELECT count(*) FROM settings WHERE typeof(folds) = 'integer') != 1",
    "dataset": "SELECT DISTINCT dataset FROM units WHERE dataset NOT IN (SELECT name FROM datasets)",
    "units": (
        "SELECT DISTINCT dataset FROM units WHERE typeof(fold) != 'integer' OR fold < 0"
        " OR (typeof(features) != 'integer' AND features != 'full')"
        " OR (typeof(samples) != 'integer' AND samples != 'full')"
    ),
    "model": "SELECT model FROM units UNION SELECT model FROM fits EXCEPT SELECT name FROM models",
    "environments": "SELECT '' FROM fits WHERE environment NOT IN (SELECT id FROM environments) LIMIT 1",
    "fit": (
        "SELECT key FROM fits WHERE status != 'failed' AND (status != 'ok' OR key NOT IN (SELECT key FROM predictions))"
        " UNION ALL SELECT key FROM predictions WHERE key NOT IN (SELECT key FROM fits)"
    ),
}


class Fault(NamedTuple):
    """A thing that cannot be trusted: its part, as `checksums` names them, and its name or key."""

    part: str
    name: str

    def __str__(self) -> str:
        return _WORDS[self.part]


def faults(db: sqlite3.Connection, sealed: bool) -> Iterator[Fault]:
    """Yield every fault. Without checksums (`sealed`), only those show that make a record senseless."""
    if sealed:
        yield from (Fault(part, name) for part in PLAN + FITS for name in changed(db, part))
    for part, query in _BROKEN_LINKS.items():
        yield from (Fault(part, name) for (name,) in db.execute(query).fetchall())
    if not sealed:
        yield from _senseless(db)


def has_sound_settings(db: sqlite3.Connection, sealed: bool) -> bool:
    """Return whether the settings can be trusted."""
    return not db.execute(_BROKEN_LINKS["settings"]).fetchall() and not (sealed and changed(db, "settings"))


def table_rows(db: sqlite3.Connection, table: str) -> list[dict[str, Any]]:
    """Return a table's rows by their columns' names, in the order of `name`."""
    cursor = db.execute(f"SELECT * FROM {table} ORDER BY name")
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor]


def suits(dataset: DatasetRecord, held_out: int, made: Predictions) -> bool:
    """Return whether these can be predictions for so many rows of the dataset."""
    evidence = [matrix for matrix in (made.probabilities, made.decisions) if matrix is not None]
    if len(made.predicted) != held_out or any(own.shape != (held_out, len(dataset.classes)) for own in evidence):
        return False
    if dataset.classes:
        return made.predicted.min() >= 0 and made.predicted.max() < len(dataset.classes)
    return bool(np.isfinite(made.predicted).all())


def _senseless(db: sqlite3.Connection) -> Iterator[Fault]:
    for (versions,) in db.execute("SELECT versions FROM environments").fetchall():
        try:
            dict(json.loads(versions))
        except UNREADABLE:
            yield Fault("environments", "")
    for row in table_rows(db, "models"):
        try:
            ModelRecord.from_row(row)
        except UNREADABLE:
            yield Fault("model", row["name"])
    for row in table_rows(db, "datasets JOIN splits ON dataset = name"):
        try:
            dataset = DatasetRecord.from_row(row, 0)
            sound = makes_sense(dataset) and dataset.splits.folds == row["folds"]
        except UNREADABLE:
            sound = False
        if sound:
            yield from _misfits(db, dataset)
        else:
            yield Fault("dataset", row["name"])


def makes_sense(dataset: DatasetRecord) -> bool:
    """Return whether its arrays agree in their lengths, and hold every fold and every class."""
    rows = len(dataset.rows)
    if len(dataset.truth) != rows or (dataset.groups is not None and len(dataset.groups) != rows):
        return False
    if not 1 <= dataset.repeats <= len(dataset.partitions):
        return False
    if (folds := set(dataset.partitions.flat)) != set(range(len(folds))):
        return False
    if TASKS[dataset.task].has_classes:
        return set(dataset.truth) == set(range(len(dataset.classes)))
    return bool(np.isfinite(dataset.truth["time"] if TASKS[dataset.task].is_censored else dataset.truth).all())


def _misfits(db: sqlite3.Connection, dataset: DatasetRecord) -> Iterator[Fault]:
    sizes = np.concatenate([np.bincount(partition) for partition in dataset.partitions])
    query = "SELECT key, fold, predicted, probabilities, decisions FROM units JOIN predictions ON key = fit"
    for key, fold, *blobs in db.execute(f"{query} WHERE dataset = ?", (dataset.name,)):
        try:
            sound = suits(dataset, sizes[fold], unpack_predictions(dataset.task, *blobs))
        except UNREADABLE:
            sound = False
        if not sound:
            yield Fault("fit", key)
