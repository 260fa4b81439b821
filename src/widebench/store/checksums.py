"""A CRC-32 of each part of a run, since SQLite keeps none and reads changed bytes as if they were right."""

import json
import sqlite3
import zlib
from collections.abc import Collection, Iterable

AMONG = "IN (SELECT value FROM json_each(?))"  # takes a JSON list of any length

# Each query's first column names the thing that a row belongs to. A released query never changes.
_OF_THE_PLAN = {
    "layout": "SELECT '', type, name, sql FROM main.sqlite_schema ORDER BY name",
    "settings": "SELECT '', * FROM settings",
    "point": "SELECT '', * FROM point ORDER BY name",
    "dataset": "SELECT name, * FROM datasets LEFT JOIN splits ON dataset = name",
    "units": "SELECT * FROM units ORDER BY dataset, fold, features, samples, model",
    "model": "SELECT * FROM models",
    "left_out": "SELECT '', * FROM left_out ORDER BY kind, name",
    "signatures": "SELECT '', * FROM signatures ORDER BY dataset, model",
    "environments": "SELECT '', * FROM environments ORDER BY id",
}
_OF_FITS = {
    "fit": (
        "SELECT key, model, environment, train_rows, columns, fit_seconds, predict_seconds, peak_memory_mb, device,"
        " constant_prediction, predicted, probabilities, decisions, iif(predicted IS NULL, reason, NULL),"
        " iif(predicted IS NULL, message, NULL) FROM fits LEFT JOIN predictions USING (key) WHERE {which}"
    ),
    "artifacts": "SELECT * FROM artifacts WHERE {which} ORDER BY key, name",
}
PLAN, FITS = tuple(_OF_THE_PLAN), tuple(_OF_FITS)


def has_checksums(db: sqlite3.Connection) -> bool:
    """Return whether the file itself has them, which one of format 1 does not."""
    return bool(db.execute("PRAGMA main.table_info(checksums)").fetchall())


def seal(db: sqlite3.Connection, parts: Iterable[str] = PLAN + FITS, keys: Collection[str] | None = None) -> None:
    """Store the checksums of some parts as they now are. `keys` limits that to some fits."""
    for part in parts:
        which, values = _among("name", keys)
        db.execute(f"DELETE FROM checksums WHERE part = ? AND {which}", [part, *values])
        rows = [(part, name, crc) for name, crc in _computed(db, part, keys).items()]
        db.executemany("INSERT INTO checksums VALUES (?, ?, ?)", rows)


def seal_the_unsealed(db: sqlite3.Connection, parts: Iterable[str]) -> None:
    """Store the checksums that are missing, and keep those that are there."""
    rows = [(part, name, crc) for part in parts for name, crc in _computed(db, part, None).items()]
    db.executemany("INSERT OR IGNORE INTO checksums VALUES (?, ?, ?)", rows)


def changed(db: sqlite3.Connection, part: str, keys: Collection[str] | None = None) -> list[str]:
    """Return the names of the things in a part that have changed, gone or appeared since they were sealed."""
    if not has_checksums(db):
        return []
    which, values = _among("name", keys)
    stored = dict(db.execute(f"SELECT name, crc FROM checksums WHERE part = ? AND {which}", [part, *values]))
    computed = _computed(db, part, keys)
    return [name for name in stored | computed if stored.get(name) != computed.get(name)]


def _computed(db: sqlite3.Connection, part: str, keys: Collection[str] | None) -> dict[str, int]:
    which, values = _among("key", keys)
    crcs: dict[str, int] = {}
    for row in db.execute((_OF_THE_PLAN | _OF_FITS)[part].format(which=which), values):
        crcs[row[0]] = zlib.crc32(_encode(row).encode(), crcs.get(row[0], 0))
    return crcs


_encode = json.JSONEncoder(default=lambda blob: [len(blob), zlib.crc32(blob)]).encode


def _among(column: str, keys: Collection[str] | None) -> tuple[str, list[str]]:
    return ("true", []) if keys is None else (f"{column} {AMONG}", [json.dumps(list(keys))])
