"""Copying what is sound in a damaged run."""

import json
import os
import shutil
import sqlite3
import tomllib
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from widebench.store.checksums import FITS, PLAN, has_checksums, seal, seal_the_unsealed
from widebench.store.database import DATABASE, connect, insert, lay_out, migrate
from widebench.store.faults import UNREADABLE, Fault, faults, has_sound_settings

_MOST_ROWS_SOUGHT = 5_000  # in a row, past a page that cannot be read
_NAMES = (
    "SELECT 'dataset', name FROM datasets UNION SELECT 'dataset', dataset FROM units"
    " UNION SELECT 'model', name FROM models UNION SELECT 'model', model FROM units"
)
_FITS_FROM_PREDICTIONS = (  # their times are lost, and a size of 0 is read as unknown
    "INSERT OR IGNORE INTO fits (key, model, environment, status, train_rows, columns, device)"
    " SELECT key, model, (SELECT min(id) FROM environments), 'ok', 0, 0, 'unknown'"
    " FROM predictions JOIN units ON fit = key"
)
_SQLITE_FAILS = (sqlite3.DatabaseError, MemoryError, *UNREADABLE)  # a garbled length can ask for any amount of memory


def copy_what_is_sound(folder: Path, db: sqlite3.Connection) -> int:
    """Fill an empty database with what is sound in a run, and return the number of fits. With none it is no run.

    A fit is named by its content, so it outlives the record of its dataset: the next plan finds it by its key.
    """
    with _whole_pages(folder / DATABASE) as (path, was_cut), closing(connect(path)) as damaged, db:
        try:
            damaged.execute("PRAGMA writable_schema = ON")  # which opens a file that was cut short. Nothing is written.
            is_format_1 = not has_checksums(damaged)
        except _SQLITE_FAILS:
            return 0
        lay_out(db)
        if not is_format_1:
            migrate(db, 1, "main")
        for (table,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
            for row in _readable_rows(damaged, table):
                with suppress(sqlite3.OperationalError):  # a row of another length
                    db.execute(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", row)
        if was_cut and not is_format_1:
            _replace_what_the_cut_took(db, damaged)
        if not has_sound_settings(db) and not _restore_settings(db, folder):
            return 0
        if is_format_1:  # which has no checksums, so whatever can be read is trusted
            migrate(db, 1, "main")
            seal(db)
        names = db.execute(_NAMES).fetchall()
        for fault in dict.fromkeys(faults(db)):
            _remove(db, fault)
        for table in ("predictions", "artifacts"):
            db.execute(f"DELETE FROM {table} WHERE key NOT IN (SELECT key FROM fits WHERE status = 'ok')")
        for (name,) in db.execute("SELECT name FROM datasets EXCEPT SELECT dataset FROM units").fetchall():
            _remove(db, Fault("dataset", name))
        db.execute("DELETE FROM signatures WHERE (dataset, model) NOT IN (SELECT dataset, model FROM units)")
        lost = {pair for pair in set(names) - set(db.execute(_NAMES)) if isinstance(pair[1], str)}
        # These count only while they are absent: the verdict names them until they are run again.
        db.executemany("INSERT OR IGNORE INTO left_out VALUES (?, ?)", sorted(lost))
        seal(db)
        return db.execute("SELECT count(*) FROM fits").fetchone()[0]


@contextmanager
def _whole_pages(path: Path) -> Iterator[tuple[Path, bool]]:
    """Yield the file, or a copy without a last part of a page, which SQLite fills with zeros; and whether it is cut."""
    with path.open("rb") as file:
        header, size = file.read(32), os.fstat(file.fileno()).st_size
    page, pages = int.from_bytes(header[16:18]), int.from_bytes(header[28:32])
    if size >= page * pages or not size % page:
        yield path, size < page * pages
        return
    with TemporaryDirectory() as folder:
        os.truncate(copy := shutil.copyfile(path, Path(folder, DATABASE)), size - size % page)
        yield copy, True


def _replace_what_the_cut_took(db: sqlite3.Connection, damaged: sqlite3.Connection) -> None:
    """Make anew the lost records and checksums of what comes before a cut, which a cut does not change.

    When a table outgrows its first page, SQLite moves all its rows to the end of the file.
    """
    keys = [key for (key,) in db.execute("SELECT key FROM predictions EXCEPT SELECT key FROM fits")]
    db.execute(_FITS_FROM_PREDICTIONS)
    seal(db, ["fit"], keys)
    with suppress(*_SQLITE_FAILS):
        deque(damaged.execute("SELECT * FROM artifacts"), 0)  # or nothing would show which fits have lost theirs
        seal_the_unsealed(db, FITS)
    seal_the_unsealed(db, PLAN)


def _readable_rows(db: sqlite3.Connection, table: str) -> Iterator[tuple[Any, ...]]:
    if table in ("units", "left_out"):  # which have no row numbers to go on from, and are of use only if whole
        with suppress(*_SQLITE_FAILS):
            yield from db.execute(f"SELECT * FROM {table}").fetchall()
        return
    number = failures = 0
    while failures < _MOST_ROWS_SOUGHT:
        try:
            row = db.execute(f"SELECT rowid, * FROM {table} WHERE rowid > ? LIMIT 1", (number,)).fetchone()
        except _SQLITE_FAILS:
            number, failures = number + 1, failures + 1
            continue
        if row is None:
            return
        number, failures = max(number + 1, row[0]), 0
        yield row[1:]


def _restore_settings(db: sqlite3.Connection, folder: Path) -> bool:
    """Take the settings from the study file beside the run, and return whether it has them."""
    try:
        study = {"metric": None} | tomllib.loads((folder / "study.toml").read_text("utf-8"))
        settings = {key: study[key] for key in ("name", "folds", "seed", "metric")}
    except (OSError, *UNREADABLE):
        return False
    db.execute("DELETE FROM settings")
    insert(db, "settings", settings)
    return True


def _remove(db: sqlite3.Connection, fault: Fault) -> None:
    """Remove a thing and what depends on it."""
    if fault.part in ("fit", "artifacts"):
        db.execute("DELETE FROM fits WHERE key = ?", (fault.name,))
    elif fault.part in ("dataset", "units"):
        for table, column in {"datasets": "name", "splits": "dataset", "units": "dataset"}.items():
            db.execute(f"DELETE FROM {table} WHERE {column} = ?", (fault.name,))
    elif fault.part == "model":  # its fits go too, as nothing shows any more which versions made them
        for table, column in {"models": "name", "units": "model", "fits": "model"}.items():
            db.execute(f"DELETE FROM {table} WHERE {column} = ?", (fault.name,))
    elif fault.part in ("left_out", "signatures", "point"):
        db.execute(f"DELETE FROM {fault.part}")
    elif fault.part == "environments":
        db.execute("DELETE FROM environments")
        insert(db, "environments", {"id": 1, "versions": json.dumps({"made by": "libraries whose record was lost"})})
        db.execute("UPDATE fits SET environment = 1")
