"""What is wrong in a run's tables, once SQLite can read them."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from widebench.store.checksums import FITS, PLAN, changed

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


def faults(db: sqlite3.Connection) -> Iterator[Fault]:
    """Yield every part that differs from its checksum, or that lacks another which it depends on."""
    yield from (Fault(part, name) for part in PLAN + FITS for name in changed(db, part))
    for part, query in _BROKEN_LINKS.items():
        yield from (Fault(part, name) for (name,) in db.execute(query).fetchall())


def has_sound_settings(db: sqlite3.Connection) -> bool:
    """Return whether the settings can be trusted."""
    return not db.execute(_BROKEN_LINKS["settings"]).fetchall() and not changed(db, "settings")
