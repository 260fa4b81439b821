"""Runs as a source of errors."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from widebench.analysis.calibrated import HeldOut
from widebench.analysis.source import (
    DATASET_COLUMNS,
    MODEL_COLUMNS,
    UNIT_COLUMNS,
    Source,
    to_errors,
    with_columns,
)
from widebench.errors import UserError, listed, require_known
from widebench.metrics import METRICS, metric_for
from widebench.protocol.grid import Cell
from widebench.store.records import DatasetRecord
from widebench.store.run import Run


def run_source(runs: Sequence[Run], metric: str | None) -> Source:
    _refuse_disagreement(runs)
    homes = {name: run for run in runs for name in run.datasets}
    facts = {
        name: {"task": run.datasets[name].task, "modality": run.datasets[name].modality}
        | {"test_share": 1 / (run.settings.folds - 1)}
        for name, run in homes.items()
    }
    chosen = {run.settings.metric for run in runs} - {None}
    if metric is None and len(chosen) > 1:
        raise UserError(f"The runs are ranked by different metrics, {listed(sorted(map(str, chosen)))}. Pass --metric.")
    metric = metric or next(iter(chosen), None)
    datasets = dataset_table(facts, metric)
    models = pd.DataFrame.from_dict({name: vars(model) for run in runs for name, model in run.models.items()}, "index")
    cells = {run: run.cells() for run in runs}

    @cache
    def units(cell: Cell | None) -> pd.DataFrame:
        table = pd.concat([error_units(run.scored_units(cell), datasets) for run in runs if cell in cells[run]])
        # Runs that agree have the same result wherever both have one.
        table = table.sort_values("status", key=lambda status: status.map({"ok": 0, "failed": 1, "pending": 2}))
        return table.drop_duplicates(["dataset", "fold", "model"]).reset_index(drop=True)

    def held_out(name: str, fold: int, keys: Sequence[str]) -> HeldOut:
        holders = [run for run in runs if name in run.datasets]
        dataset = max((run.datasets[name] for run in holders), key=lambda record: len(record.partitions))
        fits = {key: fit for run in holders for key, fit in run.read_fits(dataset, keys).items()}
        rows = dataset.split(fold, holders[0].settings.folds)[1]
        groups = rows if dataset.groups is None else dataset.groups[rows]
        return HeldOut(dataset.truth[rows], len(dataset.classes), groups, [fits[key] for key in keys])

    return Source(
        listed(dict.fromkeys(run.settings.name for run in runs), most=3),
        datasets,
        with_columns(models, MODEL_COLUMNS),
        units,
        sorted({cell for own in cells.values() for cell in own}, key=lambda cell: cell.order),
        _warnings([run.datasets[name] for name, run in homes.items()], datasets, metric),
        held_out,
    )


def dataset_table(facts: Mapping[str, Mapping[str, Any]], metric: str | None) -> pd.DataFrame:
    """The datasets of a source that has every metric. `facts` must give each one's task."""
    if metric is not None:
        require_known("metric", metric, METRICS)
    rows = {}
    for name, known in facts.items():
        own = metric_for(known["task"], metric)
        higher = own.higher_is_better
        rows[name] = {**known, "metric": own.name, "higher_is_better": higher, "perfect_score": float(higher)}
    return with_columns(pd.DataFrame.from_dict(rows, orient="index"), DATASET_COLUMNS)


def error_units(scored: pd.DataFrame, datasets: pd.DataFrame) -> pd.DataFrame:
    """From units with a column a metric to units with the error of each dataset's own metric."""
    scored = scored[scored["status"] != "skipped"].reset_index(drop=True)
    scales = datasets.loc[scored["dataset"]]
    chosen = pd.Index(METRICS).get_indexer(scales["metric"])
    scores = pd.Series(scored[list(METRICS)].to_numpy(float)[np.arange(len(scored)), chosen])
    return with_columns(scored.assign(error=to_errors(scores, scales)), UNIT_COLUMNS)


def _warnings(records: Sequence[DatasetRecord], datasets: pd.DataFrame, metric: str | None) -> list[str]:
    warnings = [warning for record in records for warning in record.warnings]
    for digest in sorted({record.digest for record in records}):
        if len(names := [record.name for record in records if record.digest == digest]) > 1:
            warnings.append(f"{listed(names)} hold the same data, which therefore counts more than once.")
    if metric and metric not in set(datasets["metric"]):
        warnings.append(f"{metric} applies to none of the datasets, so the ranking is by {datasets['metric'].iat[0]}.")
    return warnings


def _refuse_disagreement(runs: Sequence[Run]) -> None:
    for one, other in combinations(runs, 2):
        differing = [
            f"model {name!r}"
            for name in one.models.keys() & other.models.keys()
            if one.models[name] != other.models[name]
        ]
        for name in one.datasets.keys() & other.datasets.keys():
            ours, theirs = one.datasets[name], other.datasets[name]
            same_folds = all(map(np.array_equal, ours.partitions, theirs.partitions))
            if ours.digest != theirs.digest or one.settings.seed != other.settings.seed or not same_folds:
                differing.append(f"the data or folds of {name!r}")
        if differing:
            raise UserError(
                f"{one.folder} and {other.folder} disagree about {listed(sorted(differing))}. Analyse them apart."
            )
