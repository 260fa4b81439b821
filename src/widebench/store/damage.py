"""Reading a run so that any damage is an error, which says what can be saved."""

import shlex
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from widebench.errors import UserError, counted
from widebench.store.database import DATABASE, MANIFEST, reading
from widebench.store.faults import UNREADABLE, faults
from widebench.store.salvage import copy_what_is_sound

_MOST_BYTES_OF_A_SMALL_RUN = 8 * 2**20
_NO_DAMAGE = ("BUSY", "LOCKED", "CANTOPEN", "IOERR", "FULL", "PERM", "NOMEM")  # the machine's trouble


class DamagedRun(UserError):
    """A run whose file is not as it was written."""


class FaultFound(Exception):
    """Raised within `guarded`, which words it once the file is closed: a second reader could block a writer."""


def is_small(folder: Path) -> bool:
    """Return whether the run can be read whole in a moment."""
    return (folder / DATABASE).stat().st_size <= _MOST_BYTES_OF_A_SMALL_RUN


@contextmanager
def guarded(folder: Path) -> Iterator[sqlite3.Connection]:
    """Yield a reading connection. Whatever cannot be read or decoded meanwhile raises `DamagedRun`."""
    try:
        with reading(folder) as db:
            yield db
    except UserError:
        raise
    except FaultFound as fault:
        raise damaged(folder, str(fault)) from None
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_")
        if code.startswith((*_NO_DAMAGE, "READONLY_")):
            raise UserError(
                f"{folder / DATABASE} cannot be read ({error}). Check its disk and its permissions, and try again."
            ) from error
        raise damaged(folder, "part of it cannot be read") from error
    except UNREADABLE as error:
        raise damaged(folder, "a record in it is garbled") from error


def require_sound(folder: Path) -> None:
    """Raise `DamagedRun` unless every page and every record of the run is sound. It reads the whole file."""
    with guarded(folder) as db:
        if db.execute("PRAGMA main.integrity_check(1)").fetchone() != ("ok",):
            raise FaultFound("part of it cannot be read")
        if fault := next(faults(db), None):
            raise FaultFound(fault)


def damaged(folder: Path, cause: str) -> DamagedRun:
    """Return the error for a damaged run, with what can be saved and the command that saves it."""
    found = f"{folder / DATABASE} is damaged: {cause}."
    if (folder / MANIFEST).is_file():
        return DamagedRun(f"{found} Fetch the release again.")
    sound = "The fits that are still sound"
    if is_small(folder):
        with closing(sqlite3.connect(":memory:")) as scratch:
            if not (count := copy_what_is_sound(folder, scratch)):
                return nothing_to_save(found)
        sound = f"Of its results, {counted(count, 'fit')}"
    old, new = shlex.quote(str(folder)), shlex.quote(f"{folder.resolve()}-saved")
    return DamagedRun(
        f"{found} {sound} can be saved with: widebench merge {old} --salvage --out {new}\n"
        "Then repeat the command that made the run, with that --out. It fits only what was lost."
    )


def nothing_to_save(found: str) -> DamagedRun:
    """Return the error for a run with no sound fit, after the sentence `found`."""
    return DamagedRun(f"{found} No fit can be saved. Restore it from a copy, or run again with another --out.")
