"""Reads the results.sqlite of a tabbench-bio release."""

import csv
import json
import re
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.errors import UserError
from widebench.protocol.grid import Cell, parse_cell
from widebench.store.database import sqlite_uri
from widebench.tasks import TASKS
from widebench.tasks.predictions import Predictions

RESULTS_FILE = "results.sqlite"
BASELINE = "DUMMY"

_ROLES = {BASELINE: "baseline", "AUTOGLUON": "reference"}
_FAMILIES = {
    "baseline": BASELINE,
    "linear": "LR",
    "neighbours": "KNN",
    "forest": "RF|XT",
    "boosting": "CAT|GBM|XGB",
    "neural": "NN_TORCH|REALMLP|TABM",
    "foundation": "MITRA|(REAL)?TABPFN.*|TABFM|TABDPT|TABICL.*",
    "automl": "AUTOGLUON",
}
_STATUSES = {"pass": "ok", "fail": "failed", "skip": "skipped"}
_REASONS = {
    "time_limit": "timeout",
    "fit_oom": "out_of_memory",
    "inference_oom": "out_of_memory",
    "fit_error": "exception",
}
_MEASURES = {"fit_seconds": "train_time_s", "train_rows": "n_train_samples", "columns": "n_features"}
# Of several attempts at a unit, an exclusion counts first, then a pass, then the latest.
_DECIDING_ATTEMPTS = """
SELECT * FROM (
    SELECT cell, seed AS fold, dataset, model, status, reason, attempt_id AS fit,
           prediction_sha256 AS predicted, probability_sha256 AS probabilities, ground_truth_sha256 AS truth,
           record_json,
           row_number() OVER (
               PARTITION BY cell, seed, dataset, model
               ORDER BY status = 'skip' AND reason IN ('benchmark_exclusion', 'dummy_unavailable') DESC,
                        status = 'pass' DESC, timestamp DESC, attempt_id
           ) AS precedence
    FROM attempts WHERE cell = ?
) WHERE precedence = 1
"""


@dataclass(frozen=True)
class Attempt:
    """One unit's held-out rows, in ascending order. Labels and values are as written."""

    rows: NDArray
    truth: list[str]
    predicted: list[str]
    labels: list[str]  # of the columns of `shares`
    shares: NDArray | None

    def as_values(self) -> Predictions:
        return Predictions(as_numbers(self.predicted))

    def as_codes(self, classes: pd.Index) -> Predictions:
        probabilities = None
        if self.shares is not None:
            probabilities = np.zeros((len(self.rows), len(classes)))
            probabilities[:, classes.get_indexer(self.labels)] = self.shares
        return Predictions(classes.get_indexer(self.predicted), probabilities)


def as_numbers(texts: list[str]) -> NDArray:
    return np.array([text or "nan" for text in texts], float)


def label(text: str) -> str:
    """Return a class's label, with 1.0 as 1."""
    return text[:-2] if text.endswith(".0") and text[:-2].removeprefix("-").isdecimal() else text


class TabBenchBio:
    """The datasets, models, units and predictions of one results.sqlite."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.resolve().parent.name
        with self._reading() as db:
            configs = {name: json.loads(config) for name, config in db.execute("SELECT cell, config_json FROM cells")}
            entered = db.execute("SELECT DISTINCT cell FROM attempts WHERE status != 'skip'")
            self.cells = {_cell(name): name for (name,) in entered}
            names = [name for (name,) in db.execute("SELECT DISTINCT model FROM attempts")]
            passes = db.execute(
                "SELECT dataset, cell, record_json FROM attempts WHERE status = 'pass' GROUP BY dataset"
            )
            self.datasets = {
                _dataset_name(dataset): {
                    "task": json.loads(record)["task_type"],
                    "folds": configs[cell].get("cv_folds"),
                }
                for dataset, cell, record in passes
            }
        self.models = {name: {"role": _ROLES.get(name, "ranked"), "family": _family(name)} for name in names}
        if not self.datasets:
            raise UserError(f"{path} holds no finished unit. Check that it is the whole release.")

    def units(self, cell: Cell) -> pd.DataFrame:
        """Return a row for each unit of the cell, from the attempt that counts."""
        with self._reading() as db:
            units = pd.read_sql(_DECIDING_ATTEMPTS, db, params=(self.cells[cell],))
            records = [json.loads(record) for record in units.pop("record_json")]
        units = units.assign(
            dataset=units["dataset"].map(_dataset_name),
            status=units["status"].map(_STATUSES),
            reason=units["reason"].replace(_REASONS),
            features=cell.features,
            samples=cell.samples,
            **{
                name: pd.Series([record.get(key) for record in records], dtype=float) for name, key in _MEASURES.items()
            },
        )
        return units[units["dataset"].isin(self.datasets)]

    def attempts(self, units: pd.DataFrame) -> Iterator[tuple[Any, Attempt]]:
        """Yield each of the units that passed, with its predictions."""
        with self._reading() as db:
            for _, passed in units[units["status"] == "ok"].groupby(["dataset", "fold", "truth"]):
                truth = _blob(db, passed["truth"].iat[0])[1:]
                for unit in passed.itertuples():
                    yield unit, self._attempt(db, unit, truth)

    def _attempt(self, db: sqlite3.Connection, unit: Any, truth: list[list[str]]) -> Attempt:
        classifies = TASKS[self.datasets[unit.dataset]["task"]].has_classes
        predicted = _blob(db, unit.predicted)[1:]
        header, *shares = _blob(db, unit.probabilities) if classifies and pd.notna(unit.probabilities) else [["row"]]
        rows = [row[0] for row in truth]
        if any([row[0] for row in table] != rows for table in (predicted, shares or truth)):
            raise UserError(
                f"The rows that {unit.model} predicted on {unit.dataset} are not its fold's. Download the file again."
            )
        texts = ([label(row[1]) for row in table] for table in (truth, predicted))
        numbers = np.array([row[1:] for row in shares], float) if shares else None
        return Attempt(np.array(rows, int), next(texts), next(texts), [*map(label, header[1:])], numbers)

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        # A release does not change. Without a journal beside it, saying so lets it open in a read-only folder.
        flag = "mode=ro" if Path(f"{self.path}-wal").exists() else "immutable=1"
        try:
            with closing(sqlite3.connect(f"{sqlite_uri(self.path.resolve())}?{flag}", uri=True)) as db:
                yield db
        except (sqlite3.DatabaseError, zlib.error, KeyError, json.JSONDecodeError) as error:
            raise UserError(
                f"{self.path} cannot be read as tabbench-bio's results ({error!r}). Download it again."
            ) from error


def _blob(db: sqlite3.Connection, digest: str) -> list[list[str]]:
    """Return a stored table: its header, then the rows in the order of their numbers."""
    if (found := db.execute("SELECT payload FROM blobs WHERE sha256 = ?", (digest,)).fetchone()) is None:
        raise KeyError(digest)
    header, *rows = csv.reader(zlib.decompress(found[0]).decode().splitlines())
    return [header, *sorted(rows, key=lambda row: int(row[0]))]


def _cell(name: str) -> Cell:
    features, _, samples = name.removeprefix("cap_").partition("_n")
    return parse_cell(f"{features}x{samples or 'full'}")


def _dataset_name(stored: str) -> str:
    return stored.removesuffix("_0")


def _family(model: str) -> str | None:
    return next((family for family, names in _FAMILIES.items() if re.fullmatch(names, model)), None)
