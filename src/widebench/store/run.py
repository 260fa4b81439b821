"""Reading a run."""

import hashlib
import json
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from widebench.data.dataset import Dataset
from widebench.errors import require_known
from widebench.protocol.eligibility import PAPERS_SMALLEST_CLASS
from widebench.protocol.grid import Cell
from widebench.store.checksums import AMONG, changed
from widebench.store.damage import FaultFound, damaged, guarded, is_small, require_sound
from widebench.store.database import DATABASE
from widebench.store.faults import Fault
from widebench.store.records import DatasetRecord, ModelRecord, Settings, unpack_artifact
from widebench.tasks import METRICS, TASKS, score_fold
from widebench.tasks.predictions import Predictions
from widebench.tasks.task import Blobs

UNIT = ["dataset", "features", "samples", "fold", "model"]
_MOST_BYTES_IN_MEMORY = 200 * 2**20
_UNIT_DTYPES = {
    **dict.fromkeys(["features", "samples"], object),
    **dict.fromkeys(["fit_seconds", "predict_seconds", "peak_memory_mb"], float),
    **dict.fromkeys(["train_rows", "columns"], "Int64"),
    **dict.fromkeys(["over_feature_limit", "constant_prediction"], "boolean"),
    "fold": int,
}


class Run:
    """A folder of results. Its tables need neither the data nor the models.

    In each of them, `features` and `samples` hold a number or "full", and `fold` counts on through the repeats.
    """

    # What `benchmark` was given in Python, which no folder stores and `freeze` needs again.
    given_datasets: Sequence[Dataset] = ()
    given_models: Sequence[Any] = ()

    def __init__(self, folder: str | PathLike[str]) -> None:
        path = Path(folder).expanduser()
        self.folder = path.parent if path.name == DATABASE else path
        self._path = self.folder.resolve()  # the working directory may change
        with guarded(self.folder) as db:
            for part in ("layout", "settings", "point", "dataset", "units", "model", "environments"):
                _require_unchanged(db, part)
            name, folds, seed, metric = db.execute("SELECT name, folds, seed, metric FROM settings").fetchone()
            self.settings = Settings(name, folds, seed, metric, dict(db.execute("SELECT name, value FROM point")))
            datasets = _table_rows(db, "datasets JOIN splits ON dataset = name")
            self.datasets = {row["name"]: DatasetRecord.from_row(row, self.settings.seed) for row in datasets}
            self.models = {row["name"]: ModelRecord.from_row(row) for row in _table_rows(db, "models")}
        self.fits_in_memory = (self._path / DATABASE).stat().st_size <= _MOST_BYTES_IN_MEMORY
        if is_small(self.folder):  # a larger run is checked in the parts that are read
            require_sound(self.folder)

    def __repr__(self) -> str:
        return f"<Run {str(self.folder)!r}: {len(self.datasets)} datasets, {len(self.models)} models>"

    def smallest_class(self, dataset: str) -> int:
        """Return the limit below which a class of this dataset takes no part. A new dataset gets the others'."""
        records = [self.datasets[dataset]] if dataset in self.datasets else self.datasets.values()
        return max((record.facts.smallest_class for record in records if record.classes), default=PAPERS_SMALLEST_CLASS)

    def require_sound(self) -> None:
        """Raise `UserError` if any part of the run is damaged. It reads the whole file."""
        require_sound(self._path)

    def units(self, cell: Cell | None = None) -> pd.DataFrame:
        """Return a row for each unit: its status (ok, failed, skipped, dropped by racing, or pending) and its cost."""
        where, values = "", []
        if cell:
            where, values = "WHERE features = ? AND samples = ?", [cell.features, cell.samples]
        # SQLite sorts numbers before text, which puts "full" last.
        query = f"SELECT * FROM current_units {where} ORDER BY dataset, samples, features, fold, model"
        with guarded(self._path) as db:
            cursor = db.execute(query, values)
            table = pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description])
        digests = {name: " ".join(model.weights_digests) or None for name, model in self.models.items()}
        table["weights_sha256"] = table["model"].map(digests).astype(object)
        sizes = table[["train_rows", "columns"]]
        table[sizes.columns] = sizes.mask(sizes["train_rows"] == 0)  # not known, as of a fit saved from a cut file
        return table.astype(_UNIT_DTYPES)

    def scores(self, cell: Cell | None = None) -> pd.DataFrame:
        """Return a row for each unit that is ok or failed, and a column for each metric.

        A failed unit has the constant model's scores on its fold. A metric that does not apply is NaN.
        """
        units = self.scored_units(cell)
        ended = units["status"].isin(["ok", "failed"])
        return units.loc[ended, [*UNIT, "status", *METRICS]].reset_index(drop=True)

    def scored_units(self, cell: Cell | None = None, kept: dict[str, Predictions] | None = None) -> pd.DataFrame:
        """Return `units` with the columns of `scores`. Here `fit` is the fit that gave the scores.

        `kept` has predictions that need not be read again, and gains those that are read.
        """
        units = self.units(cell)
        units["fit"] = scoring_fits(units, [name for name, model in self.models.items() if model.role == "baseline"])
        scores = np.full((len(units), len(METRICS)), np.nan)
        for dataset, fold, keys, fits in self._folds(units, kept):
            by_fit = score_fold(dataset.task, dataset.held_out(fold, list(fits.values())))
            scores[keys.index] = by_fit[pd.factorize(keys)[0]]
        return pd.concat([units, pd.DataFrame(scores, columns=list(METRICS))], axis=1)

    def predictions(self, cell: Cell | None = None, *, dataset: str | None = None) -> pd.DataFrame:
        """Return a row for each held-out sample of each unit that is ok.

        `row` is the sample's position in the input table, from 0. Probabilities are in the columns
        `probability_<label>`.
        """
        units = self.units(cell)
        if dataset is not None:
            require_known("dataset", dataset, self.datasets)
            units = units[units["dataset"] == dataset]
        units = units[units["status"] == "ok"].reset_index(drop=True)
        blocks = []
        for record, fold, keys, fits in self._folds(units):
            test = record.splits.test(fold)
            columns = TASKS[record.task].columns(record.truth[test], [fits[key] for key in keys], record.classes)
            rows = np.tile(record.rows[test], len(keys)).astype(int)
            blocks.append(units.loc[keys.index.repeat(len(test)), UNIT].assign(row=rows, **columns))
        if not blocks:
            return pd.DataFrame(columns=[*UNIT, "row", "truth", "prediction"])
        if len({block["truth"].dtype for block in blocks}) > 1:  # or the label 1 would become 1.0
            blocks = [block.astype({"truth": object, "prediction": object}) for block in blocks]
        return pd.concat(blocks).sort_index(kind="stable").reset_index(drop=True)

    def artifacts(self, cell: Cell | None = None) -> pd.DataFrame:
        """Return a row for each thing that a unit's fit left, such as a tuned setting: its `name` and `value`."""
        units = self.units(cell)
        query = f"SELECT key, name, content FROM artifacts WHERE key {AMONG} ORDER BY name"
        keys = units["fit"].dropna().tolist()
        with guarded(self._path) as db:
            _require_unchanged(db, "artifacts", keys)
            found = db.execute(query, (json.dumps(keys),))
            rows = [(key, name, unpack_artifact(content)) for key, name, content in found]
        values = pd.DataFrame(rows, columns=["fit", "name", "value"], dtype=object)
        return units[[*UNIT, "fit"]].astype({"fit": object}).merge(values).drop(columns="fit")

    def cells(self) -> list[Cell]:
        """Return the cells that some dataset enters, smallest first."""
        with guarded(self._path) as db:
            sizes = db.execute("SELECT DISTINCT features, samples FROM current_units WHERE fit IS NOT NULL")
            return sorted((Cell(*pair) for pair in sizes), key=lambda cell: cell.order)

    def environments(self) -> list[dict[str, str]]:
        """Return the versions of Python and the base libraries that the run was written with."""
        with guarded(self._path) as db:
            return [json.loads(text) for (text,) in db.execute("SELECT versions FROM environments ORDER BY id")]

    def environments_by_model(self) -> dict[str, list[dict[str, str]]]:
        """Return the environments of each model's fits. One with the key "baseline" is that baseline's."""
        query = "SELECT DISTINCT model, versions FROM fits JOIN environments ON id = environment ORDER BY 1, 2"
        found: dict[str, list[dict[str, str]]] = {}
        with guarded(self._path) as db:
            for model, text in db.execute(query):
                found.setdefault(model, []).append(json.loads(text))
        return found

    def left_out(self) -> list[tuple[str, str]]:
        """Return each "dataset" or "model" that was asked for and could not be had, with its name."""
        with guarded(self._path) as db:
            asked = db.execute("SELECT kind, name FROM left_out ORDER BY kind, name").fetchall()
        present: dict[str, Collection[str]] = {"model": self.models, "dataset": self.datasets}
        return [(kind, name) for kind, name in asked if name not in present[kind]]

    def signatures(self) -> list[tuple[str, str, dict[str, Any]]]:
        """Return the dataset, the model and the content of each stored signature."""
        with guarded(self._path) as db:
            _require_unchanged(db, "signatures")
            rows = db.execute("SELECT dataset, model, content FROM signatures ORDER BY dataset, model")
            return [(dataset, model, json.loads(content)) for dataset, model, content in rows]

    def state(self) -> str:
        """Return a digest that changes with anything that a report shows."""
        digest = hashlib.sha256()
        with guarded(self._path) as db:
            for table in ("settings", "point", "datasets", "models", "left_out", "fits", "units", "signatures"):
                digest.update(repr(db.execute(f"SELECT * FROM {table} ORDER BY 1").fetchall()).encode())
        return digest.hexdigest()

    def fit_statuses(self) -> dict[str, str]:
        """Return "ok" or "failed" for the key of each fit that has ended."""
        with guarded(self._path) as db:
            return dict(db.execute("SELECT key, status FROM fits"))

    def read_fits(self, dataset: DatasetRecord, keys: Collection[str]) -> dict[str, Predictions]:
        """Return the predictions of those of the fits that have any, by key."""
        query = f"SELECT key, predicted, probabilities, decisions FROM predictions WHERE key {AMONG}"
        with guarded(self._path) as db:
            _require_unchanged(db, "fit", keys)
            found = db.execute(query, (json.dumps(list(keys)),))
            return {key: TASKS[dataset.task].unpack(Blobs(*blobs)) for key, *blobs in found}

    def _folds(
        self, units: pd.DataFrame, kept: dict[str, Predictions] | None = None
    ) -> Iterator[tuple[DatasetRecord, int, pd.Series, dict[str, Predictions]]]:
        """Yield each fold of each dataset, with its units' fit keys and those fits, in the order of the keys."""
        for name, own in units.loc[units["fit"].notna(), ["dataset", "fold", "fit"]].groupby("dataset"):
            dataset, fits = self.datasets[name], {} if kept is None else kept
            if unread := set(own["fit"].tolist()).difference(fits):
                fits.update(self.read_fits(dataset, unread))
                if not unread <= fits.keys():
                    raise damaged(self._path, str(Fault("fit", "")))
            for fold, keys in own.groupby("fold")["fit"]:
                yield dataset, fold, keys, {key: fits[key] for key in keys.tolist()}


class BaselineRun(Run):
    """A run that others' results are taken from. A run that copies them records where they came from."""

    def __init__(self, folder: Path, datasets: int | None = None, sha256: str | None = None) -> None:
        """`datasets` and `sha256` are the count of datasets and the digest of the whole release."""
        super().__init__(folder)
        self.mark = {"baseline": self.settings.name, "baseline datasets": str(datasets or len(self.datasets))}
        if sha256:
            self.mark["baseline sha256"] = sha256

    def require_sound(self) -> None:
        if "baseline sha256" not in self.mark:  # which has shown more
            super().require_sound()


def _require_unchanged(db: sqlite3.Connection, part: str, keys: Collection[str] | None = None) -> None:
    if names := changed(db, part, keys):
        raise FaultFound(Fault(part, names[0]))


def _table_rows(db: sqlite3.Connection, table: str) -> list[dict[str, Any]]:
    """Return a table's rows by their columns' names, in the order of `name`."""
    cursor = db.execute(f"SELECT * FROM {table} ORDER BY name")
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor]


def scoring_fits(units: pd.DataFrame, constant_models: Collection[str]) -> pd.Series:
    """Return the key of the fit that scores each unit: its own, or if it failed, the constant model's on its fold."""
    passed = units["fit"].astype(object).where(units["status"] == "ok")
    folds = units.groupby(["dataset", "features", "samples", "fold"], sort=False).ngroup()
    is_constant = units["model"].isin(constant_models)
    of_constant = dict(zip(folds[is_constant], passed[is_constant], strict=True))
    return passed.where(units["status"] != "failed", folds.map(of_constant))
