"""The one writer of a run."""

import json
import platform
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from widebench.errors import UserError
from widebench.protocol.grid import Cell
from widebench.store.checksums import AMONG, FITS, PLAN, seal
from widebench.store.database import DATABASE, MANIFEST, create, insert, open_for_writing, put_point, require_locks
from widebench.store.merging import copy_results
from widebench.store.records import (
    DatasetRecord,
    FitRecord,
    ModelRecord,
    Settings,
    UnitRecord,
    pack_artifact,
)
from widebench.store.rounding import rounded, rounded_predictions
from widebench.store.run import Run
from widebench.tasks import TASKS, TaskName
from widebench.tasks.task import Blobs, Task
from widebench.version import __version__

_LOCK = "run.lock"
_PUT_UNIT = "INSERT OR REPLACE INTO units VALUES (?, ?, ?, ?, ?, ?, ?, ?)"


@contextmanager
def resumable(folder: Path) -> Iterator[None]:
    """Make an error of the disk name its file, and say that the run in the folder can go on."""
    try:
        with naming_the_database(folder):
            yield
    except OSError as error:
        if error.filename:
            error.add_note("Finished fits are kept, and the same command resumes once that is put right.")
        raise


@contextmanager
def naming_the_database(folder: Path) -> Iterator[None]:
    """Turn SQLite's errors of the disk, which name no file, into an `OSError` that names the run's."""
    try:
        yield
    except sqlite3.OperationalError as error:
        cause = f"{error}. Check the free space, your quota and the permissions"
        raise OSError(None, cause, str(folder / DATABASE)) from error


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder against other writers. If no run comes of it, leave no folder behind."""
    if (folder / MANIFEST).is_file():
        raise UserError(f"{folder} is a release, which must not change. Pass it as --baseline, with another --out.")
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    lock = FileLock(folder / _LOCK)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        require_locks(folder)
        lock.acquire(timeout=0)
    except Timeout:
        created.clear()  # it is theirs
        raise UserError(f"Another widebench is writing to {folder}. Wait for it, or pass another --out.") from None
    except OSError as error:
        raise UserError(f"Cannot write a run to {folder} ({error.strerror}). Pass another --out.") from error
    else:
        with resumable(folder):
            yield
    finally:
        lock.release()
        if created and not (folder / DATABASE).exists():
            with suppress(OSError):
                (folder / _LOCK).unlink(missing_ok=True)
                for path in created:
                    path.rmdir()


class Writer:
    """Adds to a run, after bringing it to the present format. Use it inside `locked`. A method is a transaction."""

    def __init__(self, folder: Path, settings: Settings, environment: Mapping[str, str] | None = None) -> None:
        """`environment` is what made the fits, if not this process."""
        if not (folder / DATABASE).exists():
            create(folder / DATABASE, settings)
        self._settings = settings
        self._connection = open_for_writing(folder / DATABASE)
        self._made_by = json.dumps(environment or _environment())
        self._environment = 0
        self._tasks: dict[str, TaskName] = {}  # by the key of a fit

    def close(self) -> None:
        self._connection.close()

    def start(
        self,
        datasets: Sequence[DatasetRecord],
        models: Sequence[ModelRecord],
        units: Iterable[UnitRecord],
        refit: Collection[str] = (),
        retried: Collection[str] = (),
    ) -> None:
        """Record a plan. Results of the `refit` models and the fits whose keys are `retried` are removed."""
        with self._connection as db:
            db.execute("UPDATE settings SET name = ?, metric = ?", (self._settings.name, self._settings.metric))
            put_point(db, self._settings.point)
            removed = list(retried)
            for model in refit:
                removed += [key for (key,) in db.execute("SELECT key FROM fits WHERE model = ?", (model,))]
                for table in ("predictions", "artifacts"):
                    db.execute(f"DELETE FROM {table} WHERE key IN (SELECT key FROM fits WHERE model = ?)", (model,))
                for table in ("fits", "signatures", "units"):
                    db.execute(f"DELETE FROM {table} WHERE model = ?", (model,))
            db.executemany("DELETE FROM fits WHERE key = ?", [(key,) for key in retried])
            # Work that waits on a model that is no longer asked for is called off. What racing dropped stays dropped.
            db.execute(
                "DELETE FROM units WHERE fit IS NOT NULL AND fit NOT IN (SELECT key FROM fits)"
                f" AND skip_reason IS NULL AND model NOT {AMONG}",
                (json.dumps([model.name for model in models]),),
            )
            for dataset in datasets:
                for table, row in dataset.to_rows().items():
                    insert(db, table, row)
            for record in models:
                insert(db, "models", record.to_row())
            db.executemany(_PUT_UNIT, units)
            db.execute("DELETE FROM models WHERE name NOT IN (SELECT model FROM units UNION SELECT model FROM fits)")
            self._record_environment()
            seal(db, PLAN)
            seal(db, FITS, removed)

    def drop(self, units: Iterable[UnitRecord]) -> None:
        """Record units that racing dropped, each with its reason."""
        with self._connection as db:
            db.executemany(_PUT_UNIT, units)
            seal(db, PLAN)

    def note_left_out(self, names: Mapping[str, Iterable[str]]) -> None:
        """Record the names, by "dataset" and "model", of those that could not be had."""
        with self._connection as db:
            rows = [(kind, name) for kind, of_kind in names.items() for name in of_kind]
            db.executemany("INSERT OR IGNORE INTO left_out VALUES (?, ?)", rows)
            seal(db, ["left_out"])

    def add_signature(self, dataset: str, model: str, content: Mapping[str, Any]) -> None:
        """Store a model's signature, given as JSON data, in the place of any earlier one."""
        with self._connection as db:
            insert(db, "signatures", {"dataset": dataset, "model": model, "content": json.dumps(content)})
            seal(db, ["signatures"])

    def copy_from(
        self,
        other: Run,
        datasets: Collection[str] | None = None,
        cells: Collection[Cell] | None = None,
        models: Collection[str] | None = None,
    ) -> None:
        """Copy the results of another run, which must agree with this one. None stands for all."""
        copy_results(self._connection, other, datasets, cells, models)

    def remove_private_details(self) -> None:
        """Remove what can hold a sample's id, a value of the data, or a path on this machine."""
        with self._connection as db:
            db.execute("UPDATE fits SET traceback = NULL, message = NULL WHERE status = 'failed'")
            db.execute("UPDATE datasets SET notes = '[]'")
            seal(db, ["dataset"])
            seal(db, FITS, [key for (key,) in db.execute("SELECT key FROM fits WHERE status = 'failed'")])
        self._connection.execute("VACUUM")

    def keep_only_fits(self) -> None:
        """Remove the signatures, and the names of what was left out."""
        with self._connection as db:
            for table in (tables := ["signatures", "left_out"]):
                db.execute(f"DELETE FROM {table}")
            seal(db, tables)

    def round_results(self, run: Run) -> None:
        """Round every prediction, time and size of this run, so that the file compresses well."""
        errors = dict(run.scored_units()[["fit", "rmse"]].dropna().to_numpy())
        with self._connection as db:
            for key, *blobs in db.execute("SELECT * FROM predictions").fetchall():
                task = self._task_of(key)
                shorter = task.pack(rounded_predictions(task.unpack(Blobs(*blobs)), errors.get(key, np.inf)))
                db.execute(
                    "UPDATE predictions SET (predicted, probabilities, decisions) = (?, ?, ?) WHERE key = ?",
                    (*shorter, key),
                )
            db.create_function("short", 1, lambda cost: cost and float(rounded(cost, cost, 6)))
            for cost in ("fit_seconds", "predict_seconds", "peak_memory_mb"):
                db.execute(f"UPDATE fits SET {cost} = short({cost})")
            seal(db, FITS)

    def add(self, fits: Sequence[FitRecord]) -> None:
        """Store fits that have ended."""
        with self._connection as db:
            if not self._environment:
                self._record_environment()
            for fit in fits:
                row = vars(fit) | {"environment": self._environment, "status": "failed"}
                del row["predictions"], row["artifacts"]
                if (made := fit.predictions) is not None:
                    constant = len(made.predicted) > 1 and np.ptp(made.predicted) == 0
                    row |= {"status": "ok", "constant_prediction": bool(constant)}
                    insert(db, "predictions", {"key": fit.key, **self._task_of(fit.key).pack(made)._asdict()})
                    for name, value in fit.artifacts.items():
                        insert(db, "artifacts", {"key": fit.key, "name": name, "content": pack_artifact(value)})
                insert(db, "fits", row)
            seal(db, FITS, [fit.key for fit in fits])

    def _task_of(self, key: str) -> Task:
        if key not in self._tasks:
            self._tasks = dict(self._connection.execute("SELECT fit, task FROM units JOIN datasets ON name = dataset"))
        return TASKS[self._tasks[key]]

    def _record_environment(self) -> None:
        db, versions = self._connection, (self._made_by,)
        db.execute("INSERT OR IGNORE INTO environments (versions) VALUES (?)", versions)
        (self._environment,) = db.execute("SELECT id FROM environments WHERE versions = ?", versions).fetchone()
        seal(db, ["environments"])


def _environment() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "pandas", "scikit-learn")}
    system = {"python": platform.python_version(), "platform": f"{platform.system()} {platform.machine()}"}
    return {"widebench": __version__, **system, **libraries}
