"""A run as a source of errors."""

from functools import cache

import numpy as np
import pandas as pd

from widebench.analysis.source import (
    DATASET_COLUMNS,
    MODEL_COLUMNS,
    UNIT_COLUMNS,
    Source,
    metric_columns,
    to_errors,
    with_columns,
)
from widebench.errors import require_known
from widebench.metrics import METRICS, metric_for
from widebench.protocol.grid import Cell
from widebench.store.run import Run


def run_source(run: Run, metric: str | None) -> Source:
    metric = metric or run.settings.metric
    if metric is not None:
        require_known("metric", metric, METRICS)
    described = {
        name: metric_columns(metric_for(dataset.task, metric))
        | {"task": dataset.task, "modality": dataset.modality, "test_share": 1 / (run.settings.folds - 1)}
        for name, dataset in run.datasets.items()
    }
    datasets = with_columns(pd.DataFrame.from_dict(described, orient="index"), DATASET_COLUMNS)
    models = pd.DataFrame([vars(model) for model in run.models.values()], index=list(run.models))

    @cache
    def units(cell: Cell | None) -> pd.DataFrame:
        return error_units(run.scored_units(cell), datasets)

    warnings = [warning for dataset in run.datasets.values() for warning in dataset.warnings]
    return Source(run.settings.name, datasets, with_columns(models, MODEL_COLUMNS), units, run.cells(), warnings)


def error_units(scored: pd.DataFrame, datasets: pd.DataFrame) -> pd.DataFrame:
    """From units with a column a metric to units with the error of each dataset's own metric."""
    scored = scored[scored["status"] != "skipped"].reset_index(drop=True)
    scales = datasets.loc[scored["dataset"]]
    chosen = pd.Index(METRICS).get_indexer(scales["metric"])
    scores = pd.Series(scored[list(METRICS)].to_numpy(float)[np.arange(len(scored)), chosen])
    return with_columns(scored.assign(error=to_errors(scores, scales)), UNIT_COLUMNS)
