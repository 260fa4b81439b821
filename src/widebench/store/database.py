"""The run folder's SQLite file: its formats, and how an older one is opened. docs/run-format.md describes it."""

import errno
import os
import re
import sqlite3
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from tempfile import TemporaryFile
from typing import Any

from widebench.data.cache import replacing
from widebench.errors import UserError
from widebench.store.checksums import FITS, PLAN, has_checksums, seal
from widebench.store.records import Settings

DATABASE = "run.sqlite"
MANIFEST = "manifest.json"  # which makes a folder a release
APPLICATION_ID = int.from_bytes(b"wdbn")

_FORMAT_1 = """
CREATE TABLE settings (name TEXT NOT NULL, folds INTEGER NOT NULL, seed INTEGER NOT NULL, metric TEXT);
CREATE TABLE datasets (
    name TEXT PRIMARY KEY,
    digest TEXT NOT NULL,
    task TEXT NOT NULL,
    modality TEXT,
    features INTEGER NOT NULL,
    repeats INTEGER NOT NULL,
    classes TEXT NOT NULL,
    rows BLOB NOT NULL,
    truth BLOB NOT NULL,
    groups BLOB,
    partitions BLOB NOT NULL,
    notes TEXT NOT NULL,
    findings TEXT NOT NULL,
    positive TEXT NOT NULL,
    provenance TEXT NOT NULL,
    preparation TEXT NOT NULL
);

CREATE TABLE models (
    name TEXT PRIMARY KEY,
    family TEXT NOT NULL,
    role TEXT NOT NULL,
    released TEXT,
    identity TEXT NOT NULL,
    versions TEXT NOT NULL,
    feature_limit INTEGER
);

-- Datasets and models that some command asked for and could not have. They count only while they are absent.
CREATE TABLE left_out (kind TEXT NOT NULL, name TEXT NOT NULL, PRIMARY KEY (kind, name)) WITHOUT ROWID;

CREATE TABLE environments (id INTEGER PRIMARY KEY, versions TEXT NOT NULL UNIQUE);

CREATE TABLE fits (
    key TEXT PRIMARY KEY,
    model TEXT NOT NULL,
    environment INTEGER NOT NULL,
    status TEXT NOT NULL,
    reason TEXT,
    message TEXT,
    traceback TEXT,
    train_rows INTEGER NOT NULL,
    columns INTEGER NOT NULL,
    fit_seconds REAL,
    predict_seconds REAL,
    peak_memory_mb REAL,
    device TEXT NOT NULL,
    constant_prediction INTEGER
);

-- Apart from fits, so that reading statuses and times touches none of the bulk.
CREATE TABLE predictions (key TEXT PRIMARY KEY, predicted BLOB NOT NULL, probabilities BLOB, decisions BLOB);

-- features and samples have no declared type: each holds an integer or 'full'.
CREATE TABLE units (
    dataset TEXT NOT NULL,
    features NOT NULL,
    samples NOT NULL,
    fold INTEGER NOT NULL,
    model TEXT NOT NULL,
    fit TEXT,
    skip_reason TEXT,
    skip_message TEXT,
    PRIMARY KEY (dataset, fold, features, samples, model)
) WITHOUT ROWID;
"""

_TO_FORMAT_2 = """
CREATE TABLE {db}.splits (dataset TEXT PRIMARY KEY, kind TEXT NOT NULL, folds INTEGER NOT NULL, names TEXT NOT NULL);
INSERT INTO {db}.splits SELECT name, 'cross-validation', (SELECT folds FROM settings), '[]' FROM datasets;
-- What a fit leaves beside its predictions, each as a .npy file.
CREATE TABLE {db}.artifacts (key TEXT NOT NULL, name TEXT NOT NULL, content BLOB NOT NULL, PRIMARY KEY (key, name));
CREATE TABLE {db}.checksums (part TEXT NOT NULL, name TEXT NOT NULL, crc INTEGER NOT NULL, PRIMARY KEY (part, name));
CREATE TABLE {db}.signatures (
    dataset TEXT NOT NULL, model TEXT NOT NULL, content TEXT NOT NULL, PRIMARY KEY (dataset, model)
);
DROP VIEW IF EXISTS {db}.current_units;
-- The units of the repeats last asked for. Later repeats stay stored until they are asked for again.
CREATE VIEW {db}.current_units AS
SELECT units.dataset, units.features, units.samples, units.fold, units.model,
       CASE WHEN units.fit IS NULL THEN 'skipped'
            WHEN fits.key IS NOT NULL THEN fits.status
            WHEN skip_reason IS NOT NULL THEN 'dropped'
            ELSE 'pending' END AS status,
       CASE WHEN fits.key IS NULL THEN skip_reason ELSE fits.reason END AS reason,
       CASE WHEN fits.key IS NULL THEN skip_message ELSE fits.message END AS message,
       fit_seconds, predict_seconds, peak_memory_mb, device, train_rows, columns,
       columns > coalesce(feature_limit, columns) AS over_feature_limit, constant_prediction, units.fit
FROM units
JOIN datasets ON datasets.name = units.dataset
JOIN splits ON splits.dataset = units.dataset
JOIN models ON models.name = units.model
LEFT JOIN fits ON fits.key = units.fit
WHERE units.fold < datasets.repeats * splits.folds;
"""

_TO_FORMAT_3 = """
-- The horizon, threshold, specificity and prevalence that every later command starts from.
CREATE TABLE {db}.point (name TEXT PRIMARY KEY, value REAL NOT NULL);
"""

# A writer runs these with {db} as the file. A reader runs them with {db} as SQLite's temporary schema, whose tables
# and views hide the file's own, so the file stays as it is. A released migration never changes.
MIGRATIONS = (_TO_FORMAT_2, _TO_FORMAT_3)
FORMAT_VERSION = 1 + len(MIGRATIONS)


def is_unreleased_run(folder: Path) -> bool:
    """Return whether the folder is a run and not a release, to which nothing may be added."""
    return (folder / DATABASE).is_file() and not (folder / MANIFEST).is_file()


def sqlite_uri(path: PurePath) -> str:
    """Return the path as a URI without a host, which SQLite refuses: a Windows share's server joins the path."""
    return re.sub("^file://(?!/)", "file:////", path.as_uri())


def create(path: Path, settings: Settings) -> None:
    """Write an empty run, under another name at first, so that the file either is whole or does not exist."""
    with replacing(path) as draft, closing(sqlite3.connect(draft)) as db, db:
        lay_out(db)
        insert(db, "settings", settings.to_row())
        migrate(db, 1, "main")
        put_point(db, settings.point)
        seal(db)


def put_point(db: sqlite3.Connection, point: Mapping[str, Any]) -> None:
    """Replace the horizon and the like that the run keeps. SQLite keeps the time unit as text, even there."""
    db.execute("DELETE FROM point")
    db.executemany("INSERT INTO point VALUES (?, ?)", sorted(point.items()))


def lay_out(db: sqlite3.Connection) -> None:
    """Begin a transaction that gives an empty database the tables of format 1."""
    db.executescript(f"BEGIN; PRAGMA application_id = {APPLICATION_ID}; {_FORMAT_1}")


def open_for_writing(path: Path) -> sqlite3.Connection:
    """Return a connection to the file, once it has been brought to the present format in one transaction."""
    db = connect(path)
    try:
        with db:
            db.execute("BEGIN")
            if (version := _format(db, path)) < FORMAT_VERSION:
                migrate(db, version, "main")
                seal(db, PLAN + FITS if version == 1 else ["layout"])  # or any damage would be sealed as sound
    except BaseException:
        db.close()
        raise
    return db


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """Yield a connection that sees one state of the run in the present format, even while a writer is at work.

    SQLite's errors pass through: `damage.guarded` words them.
    """
    path = folder / DATABASE
    if not path.is_file() and (folder / MANIFEST).is_file():
        raise UserError(
            f"{folder} is a release without per-sample rows. It can be analysed, but not recomputed, merged or used "
            "as a baseline. Ask its authors for a whole one."
        )
    if not path.is_file():
        raise UserError(f"{folder} is not a run: it has no {DATABASE}. Name the folder that 'widebench run' wrote.")
    with closing(connect(path)) as db:
        db.execute("BEGIN")
        migrate(db, _format(db, path), "temp")
        yield db


def insert(db: sqlite3.Connection, table: str, row: Mapping[str, Any]) -> None:
    """Add a row, in the place of any that has its key."""
    places = ", ".join("?" * len(row))
    db.execute(f"INSERT OR REPLACE INTO {table} ({', '.join(row)}) VALUES ({places})", [*row.values()])


def connect(path: Path) -> sqlite3.Connection:
    """Return a connection to a file that exists, whatever it holds."""
    return sqlite3.connect(address(path), uri=True, timeout=600)


def address(path: Path) -> str:
    """Return the URI that opens a file. Where the file system has no locks, it opens only for reading."""
    # Opened for writing even by readers, who may have to roll back what a killed run left half done.
    # SQLite falls back to reading if the file is write-protected. Its default journal, unlike WAL,
    # is safe on a network file system.
    uri = sqlite_uri(path.resolve())
    try:
        with closing(sqlite3.connect(f"{uri}?mode=rw", uri=True, timeout=0)) as db:
            db.execute("PRAGMA schema_version")
    except sqlite3.DatabaseError as error:  # any other fault shows again when the file is read
        if getattr(error, "sqlite_errorname", "") == "SQLITE_IOERR_LOCK":
            return f"{uri}?mode=ro&nolock=1"
    return f"{uri}?mode=rw"


def require_locks(folder: Path) -> None:
    """Raise `UserError` if the folder's file system has no locks. A reader could then undo a write under way."""
    if sys.platform != "win32":
        with TemporaryFile(dir=folder) as file:
            try:
                os.lockf(file.fileno(), os.F_TLOCK, 0)
            except OSError as error:
                if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                    raise
                raise UserError(
                    f"The file system of {folder} has no locks, as when Lustre is mounted without 'flock', and a run "
                    "needs them. Pass --out with a folder elsewhere, such as in your home folder. A finished run can "
                    "be moved here and read."
                ) from error


def _format(db: sqlite3.Connection, path: Path) -> int:
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise UserError(f"{path} was not written by widebench, or its start is lost. Name another folder, or a copy.")
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise UserError(
            f"{path} has format {version}, and this widebench reads up to format {FORMAT_VERSION}. Upgrade widebench."
        )
    if version < 1 or has_checksums(db) != (version > 1):
        raise sqlite3.DatabaseError(f"its tables are not those of format {version}")
    return version


def migrate(db: sqlite3.Connection, version: int, schema: str) -> None:
    """Run the migrations after `version` a statement at a time: `executescript` would end the transaction."""
    for reached, script in enumerate(MIGRATIONS[version - 1 :], version + 1):
        for statement in script.format(db=schema).split(";\n"):
            db.execute(statement)
        db.execute(f"PRAGMA {schema}.user_version = {reached}")
