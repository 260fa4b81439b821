"""Per-fold errors from anywhere, in one shape."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from widebench.data.facts import DatasetFacts
from widebench.data.findings import Action, Finding
from widebench.protocol.grid import FULL, Cell
from widebench.protocol.splits import COHORTS
from widebench.tasks.task import HeldOut

# Each table's columns, with the value that stands for "not known".
DATASET_COLUMNS: dict[str, Any] = {
    "metric": "error",
    "higher_is_better": False,
    "perfect_score": 0.0,  # the score whose error is 0
    "task": None,
    "modality": None,
    "test_share": np.nan,  # held-out rows over training rows
}
MODEL_COLUMNS: dict[str, Any] = {
    "role": "ranked",
    **dict.fromkeys(["family", "released", "method", "variant", "summary", "licence"]),
    "pretrained_on": None,  # the real data that its weights have seen, which may include a benchmark's
}
UNIT_COLUMNS: dict[str, Any] = {
    "dataset": None,
    "fold": None,
    "model": None,
    "error": np.nan,
    "status": "ok",  # or failed (the error is then the constant model's), substituted, pending, dropped, imputed
    "reason": None,
    "mcc": np.nan,  # whatever the metric, since this one is 0 for every way of guessing
    "fit_seconds": np.nan,
    "train_rows": np.nan,
    "columns": np.nan,
    "over_feature_limit": False,
    "constant_prediction": False,
    "fit": None,  # the key of the predictions behind the error
}

ReadFold = Callable[[str, int, Sequence[str]], HeldOut]  # from a dataset, a fold and the keys of some fits


@dataclass(frozen=True)
class ResultSet:
    """The results of a run, a release or some tables: their datasets, their models and each cell's units."""

    name: str
    datasets: pd.DataFrame  # by name, with DATASET_COLUMNS
    models: pd.DataFrame  # by name, with MODEL_COLUMNS
    units: Callable[[Cell | None], pd.DataFrame]  # one cell's, with UNIT_COLUMNS
    cells: Sequence[Cell] = ()  # none if the results do not come from a grid
    warnings: list[str] = field(default_factory=list)
    held_out: ReadFold | None = None  # only if the predictions, and the groups, are known
    for_metric: "Callable[[str | None], ResultSet] | None" = None  # only of results that widebench scored
    description: Mapping[str, Any] | None = None  # only of results that widebench made; see store.description
    metrics: Sequence[str] = ()  # that `for_metric` takes, beside `BY_TASK`
    chosen_metric: str | None = None  # what it was given, or else the run's
    kept_metric: str | None = None  # the run's
    facts: Mapping[str, DatasetFacts] = field(default_factory=dict)  # the description's datasets
    unscored: Callable[[], pd.DataFrame] | None = None  # the `statuses` of a run, which need no predictions to be read

    @property
    def ranked(self) -> pd.Index:
        """The names of the ranked models."""
        return self.models.index[self.models["role"] == "ranked"]

    def every_unit(self) -> pd.DataFrame:
        """Return the units of all cells, with the column `cell`."""
        by_cell = [self.units(cell).assign(cell=str(cell)) for cell in self.cells]
        return pd.concat(by_cell or [self.units(None)], ignore_index=True)

    def statuses(self) -> pd.DataFrame:
        """Return the cell, dataset, model and status of every stored unit of these datasets and models."""
        units = self.unscored() if self.unscored else self.every_unit()
        return units[units["dataset"].isin(self.datasets.index) & units["model"].isin(self.models.index)]

    def findings(self, action: Action) -> list[Finding]:
        """Return the findings of these datasets that have this action."""
        described = [about for name, about in self.facts.items() if name in self.datasets.index]
        return [found for about in described for found in about.findings if found.action == action]

    def spoiling(self, dataset: str) -> list[Finding]:
        """Return the findings that keep a dataset's scores from being quoted."""
        return [found for found in self.facts[dataset].findings if found.spoils] if self.facts else []

    def identity(self, model: str) -> Mapping[str, Any]:
        """Return what a run stored about a model, or nothing for results that widebench did not make."""
        return self.description["models"][model]["identity"] if self.description else {}

    def preference(self, model: str) -> int:
        """Return a model's claim to be chosen over others that are not clearly ahead of it. Most have 0."""
        return self.identity(model).get("preference", 0)

    def holds_out_cohorts(self, dataset: str) -> bool:
        """Return whether each of a dataset's folds is a cohort."""
        return dataset in self.facts and self.facts[dataset].splits == COHORTS

    def has_fixed_folds(self, dataset: str, cell: Cell | None) -> bool:
        """Return whether no draw made the folds: they are cohorts, and no sample budget picks their training rows."""
        return self.holds_out_cohorts(dataset) and cell is not None and cell.samples == FULL


def with_columns(table: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    """Return the table with exactly these columns, absent ones set to their defaults."""
    return table.assign(**{name: default for name, default in columns.items() if name not in table})[list(columns)]


def to_errors(scores: pd.Series, scales: pd.DataFrame) -> pd.Series:
    """Return the scores as errors. `scales` holds each score's row of the table of datasets."""
    flipped = scales["perfect_score"].to_numpy(float) - scores
    return flipped.where(scales["higher_is_better"].to_numpy(bool), scores)


def flip(values: Any, dataset: Any) -> Any:
    """Return one dataset's errors as scores, or its scores as errors, given its row of the table of datasets."""
    return dataset["perfect_score"] - values if dataset["higher_is_better"] else values
