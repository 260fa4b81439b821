"""A tabbench-bio release as a run of ours, on datasets whose truth agrees with it row by row."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.dataset import Dataset
from widebench.datasets.registry.entries import registry
from widebench.errors import UserError, counted
from widebench.protocol.budgets import budget_rows, cap_columns, usable_columns
from widebench.protocol.eligibility import PAPERS_SMALLEST_CLASS
from widebench.protocol.grid import Cell
from widebench.protocol.splits import Splits
from widebench.store.records import DatasetRecord, FitRecord, ModelRecord, Settings, UnitRecord
from widebench.store.run import BaselineRun, Run
from widebench.store.tabbench_bio import Attempt, TabBenchBio, as_numbers, label
from widebench.store.writer import Writer
from widebench.tasks import TASKS
from widebench.tasks.predictions import Predictions
from widebench.workflows.run.study import DatasetSpec

_PAPER_SUITE = "tabbench-bio-paper"
_VALUE_TOLERANCE = 1e-6  # their tables may have held single precision


@dataclass(frozen=True)
class _Alignment:
    """How one of their datasets lies on one of ours."""

    rows: NDArray  # their number for each of our samples
    partition: NDArray
    classes: pd.Index  # their label for each of our classes


class TabBenchBaseline:
    """A release of tabbench-bio, with the methods of `ReleaseBaseline`."""

    seed = 0  # whose rows and columns are tabbench-bio's
    metric = None
    point: Mapping[str, float] = MappingProxyType({})

    def __init__(self, path: Path) -> None:
        self._release = TabBenchBio(path)
        self.name = self._release.name
        self.cells, self.datasets = list(self._release.cells), list(self._release.datasets)
        folds = {about["folds"] for about in self._release.datasets.values()}
        if len(folds) > 1 or not all(folds):
            raise UserError(
                f"{path} was not run with one number of cross-validation folds, so it cannot be a baseline."
            )
        self.folds: int = folds.pop()
        self.repeats = dict.fromkeys(self.datasets, 1)

    def dataset_specs(self) -> list[DatasetSpec]:
        papers = {entry.id: entry.pinned_id for entry in registry().members(_PAPER_SUITE)}  # the versions that it ran
        return [DatasetSpec(data=papers.get(name, name)) for name in self.datasets]

    def smallest_class(self, dataset: str) -> int:
        return PAPERS_SMALLEST_CLASS

    def lookalikes(self, dataset: Dataset) -> list[str]:
        return self.datasets

    def disagreement(self, dataset: Dataset, name: str) -> str | None:
        found = self._align(dataset, name)
        if isinstance(found, str):
            return found
        return _split_groups(dataset, found.partition) or self._other_sizes(dataset, name, found.partition)

    def as_run(self, datasets: Sequence[Dataset], cells: Collection[Cell], scratch: Path) -> Run:
        settings = Settings(self.name, self.folds, self.seed, None)
        identity = {"run by": "tabbench-bio"}
        models = [
            ModelRecord(name, about["family"] or "other", about["role"] or "ranked", None, identity, {})
            for name, about in self._release.models.items()
        ]
        with closing(Writer(scratch, settings, {"made by": "tabbench-bio"})) as writer:
            for dataset in datasets:
                aligned = self._align(dataset, dataset.name)
                assert not isinstance(aligned, str)
                units = self._units[self._units["dataset"] == dataset.name]
                units = units[units["cell"].isin([self._release.cells[cell] for cell in cells])]
                record = DatasetRecord.of(dataset, Splits(aligned.partition[None], 1, self.seed))
                writer.start([record], models, map(_unit_record, units.itertuples()))
                for _, of_cell in units.groupby("cell"):
                    writer.add(list(self._fits(of_cell, dataset, aligned)))
        return BaselineRun(scratch, len(self.datasets))

    @cached_property
    def _units(self) -> pd.DataFrame:
        return pd.concat(
            [self._release.units(cell).astype({"features": object, "samples": object}) for cell in self.cells]
        )

    def _passed(self, name: str) -> pd.DataFrame:
        return self._units[(self._units["dataset"] == name) & (self._units["status"] == "ok")]

    def _align(self, dataset: Dataset, name: str) -> _Alignment | str:
        """Return how their dataset of that name lies on ours, or else why the two differ."""
        if (task := self._release.datasets[name]["task"]) != dataset.task:
            return f"its task there is {task}, and here {dataset.task}"
        passed = self._passed(name)
        folds = {unit.fold: made for unit, made in self._release.attempts(passed.drop_duplicates("fold"))}
        if sorted(folds) != list(range(self.folds)):
            return f"only {len(folds)} of its {self.folds} folds have results there"
        rows = np.concatenate([made.rows for made in folds.values()])
        order = np.argsort(rows)
        # They number rows either as in the table or among those that take part.
        if not any(np.array_equal(rows[order], ours) for ours in (dataset.rows, np.arange(len(dataset.y)))):
            sizes = f"it has {counted(len(rows), 'sample')} there, and {len(dataset.y):,} here"
            return sizes if len(rows) != len(dataset.y) else "other rows of the table take part there"
        truth = [text for made in folds.values() for text in made.truth]
        classes, differing = _compare(dataset, [truth[position] for position in order])
        if differing.any():
            first = dataset.rows[differing.argmax()] + 1
            return f"the truth differs in {counted(int(differing.sum()), 'row')}, first in row {first}"
        partition = np.repeat(list(folds), [len(made.rows) for made in folds.values()])[order]
        return _Alignment(rows[order], partition, classes)

    def _other_sizes(self, dataset: Dataset, name: str, partition: NDArray) -> str | None:
        """Return how their training sets differ in size from ours, which is all that they record of the features."""
        passed = self._passed(name)
        strata, splits = TASKS[dataset.task].strata(dataset.truth), Splits(partition[None], 1, self.seed)
        for (budget, fold), units in passed.groupby(["samples", "fold"], sort=False):
            seed = splits.fold_seed(int(fold))
            rows = budget_rows(splits.train(int(fold)), strata, budget, seed)
            usable = usable_columns(dataset.X, rows, dataset.least_nonzero_share)
            for cap, of_cap in units.groupby("features", sort=False):
                for measure, noun, ours in (
                    ("train_rows", "training row", len(rows)),
                    ("columns", "feature", len(cap_columns(usable, cap, seed))),
                ):
                    # One model may have cut its own input, so any that had our size will do.
                    if len(theirs := of_cap[measure].dropna()) and not (theirs == ours).any():
                        return (
                            f"in fold {fold} at {Cell(cap, budget)}, models had {counted(int(theirs.max()), noun)} "
                            f"there, and would have {ours:,} here"
                        )
        return None

    def _fits(self, units: pd.DataFrame, dataset: Dataset, aligned: _Alignment) -> Iterator[FitRecord]:
        for unit in units[units["status"] == "failed"].itertuples():
            yield replace(_fit_record(unit), reason=unit.reason, message="as tabbench-bio recorded it")
        for unit, made in self._release.attempts(units):
            if not np.array_equal(made.rows, aligned.rows[aligned.partition == unit.fold]):
                raise UserError(f"In {self._release.path}, the cells or models of {unit.dataset} have different folds.")
            predictions = made.as_codes(aligned.classes) if len(aligned.classes) else made.as_values()
            if _is_valid(made, predictions, aligned.classes):
                yield replace(_fit_record(unit), predictions=predictions)
            else:
                yield replace(_fit_record(unit), reason="invalid_predictions", message="as tabbench-bio stored them")


def _split_groups(dataset: Dataset, partition: NDArray) -> str | None:
    if dataset.group_codes is None:
        return None
    spread = pd.Series(partition).groupby(dataset.group_codes).nunique() > 1
    if not spread.any():
        return None
    return f"its folds there split {spread.sum():,} of the {counted(len(spread), 'group')} here, so --group cannot hold"


def _compare(dataset: Dataset, truth: list[str]) -> tuple[pd.Index, NDArray[np.bool_]]:
    """Return their label for each of our classes, and the rows that disagree."""
    if not TASKS[dataset.task].has_classes:
        scale = _VALUE_TOLERANCE * np.abs(dataset.y).max()
        return pd.Index([]), ~np.isclose(as_numbers(truth), dataset.y, rtol=0, atol=scale)
    classes = [label(str(value)) for value in dataset.classes.tolist()]
    if set(classes).isdisjoint(truth):  # the same classes may go by other names, such as codes
        named = pd.Series(truth).groupby(dataset.truth).agg(lambda labels: labels.mode().iat[0])
        classes = named.tolist() if named.is_unique else classes
    return pd.Index(classes), np.array(classes)[dataset.truth] != np.array(truth)


def _is_valid(made: Attempt, predictions: Predictions, classes: pd.Index) -> bool:
    known = not len(classes) or {*made.predicted, *made.labels} <= set(classes)
    return known and all(np.isfinite(array).all() for array in vars(predictions).values() if array is not None)


def _unit_record(unit: Any) -> UnitRecord:
    place = unit.dataset, unit.features, unit.samples, unit.fold, unit.model
    if unit.status == "skipped":
        return UnitRecord(*place, None, unit.reason, "skipped by tabbench-bio")
    return UnitRecord(*place, f"tabbench-bio {unit.fit}")


def _fit_record(unit: Any) -> FitRecord:
    rows = 0 if pd.isna(unit.train_rows) else int(unit.train_rows)
    columns = 0 if pd.isna(unit.columns) else int(unit.columns)
    seconds = None if pd.isna(unit.fit_seconds) else unit.fit_seconds
    return FitRecord(f"tabbench-bio {unit.fit}", unit.model, rows, columns, fit_seconds=seconds, device="unknown")
