"""The results.sqlite of a tabbench-bio release, scored from its predictions."""

import csv
import json
import re
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from widebench.analysis.run_source import dataset_table, error_units
from widebench.analysis.source import MODEL_COLUMNS, Source, with_columns
from widebench.errors import UserError
from widebench.metrics import METRICS
from widebench.protocol.grid import Cell, parse_cell
from widebench.store.records import Predictions
from widebench.store.scoring import score_fold, strict_fits

_ROLES = {"DUMMY": "baseline", "AUTOGLUON": "reference"}
_FAMILIES = {
    "baseline": "DUMMY",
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


def tabbench_bio_source(path: Path, metric: str | None) -> Source:
    with _reading(path) as db:
        configs = {name: json.loads(config) for name, config in db.execute("SELECT cell, config_json FROM cells")}
        names = {
            _cell(name): name for (name,) in db.execute("SELECT DISTINCT cell FROM attempts WHERE status != 'skip'")
        }
        models = [name for (name,) in db.execute("SELECT DISTINCT model FROM attempts")]
        examples = db.execute("SELECT dataset, cell, record_json FROM attempts WHERE status = 'pass' GROUP BY dataset")
        facts = {
            _dataset_name(dataset): {"task": json.loads(record)["task_type"], "test_share": _test_share(configs[cell])}
            for dataset, cell, record in examples
        }
    if not facts:
        raise UserError(f"{path} holds no finished unit. Check that it is the whole release.")
    datasets = dataset_table(facts, metric)
    about = {"role": [_ROLES.get(name, "ranked") for name in models], "family": [_family(name) for name in models]}

    @cache
    def units(cell: Cell | None) -> pd.DataFrame:
        assert cell is not None
        with _reading(path) as db:
            return error_units(_scored_units(db, names[cell], cell, datasets), datasets)

    cells = sorted(names, key=lambda cell: cell.order)
    return Source(
        path.resolve().parent.name, datasets, with_columns(pd.DataFrame(about, models), MODEL_COLUMNS), units, cells
    )


@contextmanager
def _reading(path: Path) -> Iterator[sqlite3.Connection]:
    # A release does not change. Without a journal beside it, saying so lets it open in a read-only folder.
    flag = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{flag}", uri=True)) as db:
            yield db
    except (sqlite3.DatabaseError, zlib.error, KeyError, json.JSONDecodeError) as error:
        raise UserError(f"{path} cannot be read as tabbench-bio's results ({error!r}). Download it again.") from error


def _cell(name: str) -> Cell:
    features, _, samples = name.removeprefix("cap_").partition("_n")
    return parse_cell(f"{features}x{samples or 'full'}")


def _dataset_name(stored: str) -> str:
    return stored.removesuffix("_0")


def _test_share(config: dict[str, Any]) -> float:
    return 1 / (config["cv_folds"] - 1) if (config.get("cv_folds") or 0) > 1 else np.nan


def _family(model: str) -> str | None:
    return next((family for family, names in _FAMILIES.items() if re.fullmatch(names, model)), None)


def _scored_units(db: sqlite3.Connection, name: str, cell: Cell, datasets: pd.DataFrame) -> pd.DataFrame:
    @cache
    def blob(digest: str) -> list[list[str]]:
        """The header, then the rows in the order of their numbers."""
        found = db.execute("SELECT payload FROM blobs WHERE sha256 = ?", (digest,)).fetchone()
        if found is None:
            raise KeyError(digest)
        header, *rows = csv.reader(zlib.decompress(found[0]).decode().splitlines())
        return [header, *sorted(rows, key=lambda row: int(row[0]))]

    units = pd.read_sql(_DECIDING_ATTEMPTS, db, params=(name,))
    records = [json.loads(record) for record in units.pop("record_json")]
    units = units.assign(
        dataset=units["dataset"].map(_dataset_name),
        status=units["status"].map(_STATUSES),
        reason=units["reason"].replace(_REASONS),
        features=cell.features,
        samples=cell.samples,
        **{
            column: pd.Series([record.get(key) for record in records], dtype=float)
            for column, key in {
                "fit_seconds": "train_time_s",
                "train_rows": "n_train_samples",
                "columns": "n_features",
            }.items()
        },
    )
    units = units[units["dataset"].isin(datasets.index)]
    scores = {}
    for (dataset, _), passed in units[units["status"] == "ok"].groupby(["dataset", "fold"]):
        for unit in passed.itertuples():
            scores[unit.fit] = _score(unit, blob, datasets.at[dataset, "task"] == "regression")
        blob.cache_clear()
    units["fit"] = strict_fits(units, ["DUMMY"])
    return units.join(pd.DataFrame.from_dict(scores, orient="index", columns=list(METRICS)), on="fit")


def _score(unit: Any, blob: Callable[[str], list[list[str]]], is_regression: bool) -> np.ndarray:
    truth, predicted = blob(unit.truth)[1:], blob(unit.predicted)[1:]
    header, *shares = [["row"]] if pd.isna(unit.probabilities) or is_regression else blob(unit.probabilities)
    if any([row[0] for row in table] != [row[0] for row in truth] for table in (predicted, shares or truth)):
        raise UserError(
            f"The rows that {unit.model} predicted on {unit.dataset} are not its fold's. Download the file again."
        )
    if is_regression:
        values = [np.array([row[1] or "nan" for row in table], float) for table in (truth, predicted)]
        return score_fold(values[0], 0, [Predictions(values[1])])[0]

    label = cache(lambda text: re.sub(r"^(-?\d+)\.0$", r"\1", text))
    columns, *labels = (
        [label(text) for text in texts] for texts in (header[1:], *([row[1] for row in t] for t in (truth, predicted)))
    )
    classes = pd.Index(sorted({*columns, *labels[0], *labels[1]}))
    probabilities = None
    if shares:
        probabilities = np.zeros((len(truth), len(classes)))
        probabilities[:, classes.get_indexer(columns)] = np.array([row[1:] for row in shares], float)
    codes = [classes.get_indexer(texts) for texts in labels]
    return score_fold(codes[0], len(classes), [Predictions(codes[1], probabilities)])[0]
