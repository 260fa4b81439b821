"""From datasets, cells and models to units, and the fits behind them that are still to be done."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from widebench.data.dataset import Dataset
from widebench.engine.fitting import Fit
from widebench.errors import listed
from widebench.models.inputs import Inputs, layout_of, usable_inputs
from widebench.models.layout import Layout
from widebench.models.spec import ModelSpec, Workload
from widebench.protocol.budgets import budget_rows, cap_columns
from widebench.protocol.grid import FULL, Cell
from widebench.protocol.splits import Splits, make_splits
from widebench.store.records import DatasetRecord, ModelRecord, Settings, UnitRecord
from widebench.store.run import Run
from widebench.tasks import TASKS

_MOST_ROWS_SAMPLED, _MOST_COLUMNS_SAMPLED = 1_000, 200  # to judge how many levels a column has


@dataclass
class Plan:
    """All the units of a study, and the fits that a run still lacks for them."""

    settings: Settings
    datasets: list[DatasetRecord]
    models: list[ModelRecord]
    refit: Collection[str]
    units: list[UnitRecord] = field(default_factory=list)
    fits: list[Fit] = field(default_factory=list)  # still to do, in order
    retried: list[str] = field(default_factory=list)  # the keys of failed fits that are tried again
    elsewhere: set[str] = field(default_factory=set)  # the keys of fits that are other shards' to do

    def keep_shard(self, number: int, shards: int) -> None:
        """Keep one shard's fits. They are chosen by key alone, so that the shards need agree on nothing else."""
        self.elsewhere = {fit.key for fit in self.fits if int(fit.key, 16) % shards != number - 1}
        self.fits = [fit for fit in self.fits if fit.key not in self.elsewhere]
        self.retried = [key for key in self.retried if key not in self.elsewhere]


def make_plan(
    datasets: Sequence[Dataset],
    models: Sequence[ModelSpec],
    cells: Sequence[Cell],
    settings: Settings,
    repeats: int | Mapping[str, int],  # for all datasets, or by name
    stored: Sequence[Run] = (),
    refit: Collection[str] = (),
    retry_failed: bool = False,
    absent: Mapping[str, Collection[str]] | None = None,  # by dataset: the models that have no units on it
) -> Plan:
    """Return the plan that adds to the `stored` runs only the fits that they lack."""
    plan = Plan(settings, [], [model_record(model) for model in models], refit)
    comparisons: dict[tuple[str, Cell], list[Fit]] = {}
    repeat_of: dict[str, int] = {}
    for dataset in datasets:
        splits = _splits(dataset, settings, repeats if isinstance(repeats, int) else repeats[dataset.name], stored)
        plan.datasets.append(DatasetRecord.of(dataset, splits))
        present = [model for model in models if model.name not in (absent or {}).get(dataset.name, ())]
        for unit, fit in _units(dataset, splits, present, cells):
            plan.units.append(unit)
            if fit is not None:
                comparisons.setdefault((unit.dataset, Cell(unit.features, unit.samples)), []).append(fit)
                repeat_of[fit.key] = unit.fold // splits.folds

    ordered = list(_cheap_first(comparisons.values()))
    if len(datasets) == 1:  # a run that is stopped then has whole repeats to stand on
        ordered.sort(key=lambda fit: repeat_of[fit.key])
    statuses = {key: status for run in reversed(stored) for key, status in run.fit_statuses().items()}
    for fit in ordered:
        status = None if fit.model in refit else statuses.get(fit.key)
        if status == "failed" and retry_failed:
            plan.retried.append(fit.key)
        elif status is not None:
            continue
        plan.fits.append(fit)
    return plan


def model_record(model: ModelSpec) -> ModelRecord:
    """Return what a run keeps of a model."""
    facts = model.name, model.family, model.role, model.released
    return ModelRecord(*facts, model.identity(), model.versions(), model.feature_limit)


def _splits(dataset: Dataset, settings: Settings, repeats: int, stored: Sequence[Run]) -> Splits:
    known = [run.datasets[dataset.name].splits for run in stored if dataset.name in run.datasets]
    longest = max(known, key=lambda splits: len(splits.partitions), default=None)
    return make_splits(dataset, settings.folds, repeats, settings.seed, longest)


def _units(
    dataset: Dataset, splits: Splits, models: Sequence[ModelSpec], cells: Sequence[Cell]
) -> Iterator[tuple[UnitRecord, Fit | None]]:
    fewest = min(len(train) for train, _ in splits)
    binding = [cell for cell in cells if cell.samples == FULL or cell.samples <= fewest]
    identities = {model.name: json.dumps([model.name, model.identity()], sort_keys=True) for model in models}
    cells_of = {model.name: model.cells(cells) for model in models}
    slicer = _Slicer(dataset)
    for fold, (train, test) in enumerate(splits):
        seed = splits.fold_seed(fold)
        slices: dict[Hashable, dict[Cell, _Slice]] = {}
        for cell in cells:
            for model in models:
                unit = (dataset.name, cell.features, cell.samples, fold, model.name)
                if cell not in binding:
                    why = f"the smallest training set has {fewest:,} rows"
                    yield UnitRecord(*unit, None, "budget_does_not_bind", why), None
                elif unsuited := _why_unsuited(model, dataset):
                    yield UnitRecord(*unit, None, "task", unsuited), None
                elif cell not in cells_of[model.name]:
                    why = f"it runs only at {listed(sorted(map(str, cells_of[model.name])))}"
                    yield UnitRecord(*unit, None, "cell", why), None
                else:
                    if (view := model.view) not in slices:
                        slices[view] = slicer.slices(model, train, test, binding, seed)
                    (rows, columns, layout), content, work = slices[view][cell]
                    key = _digest(content.encode(), identities[model.name].encode())
                    fit = Fit.of(model, key, content, dataset.digest, rows, test, columns, seed, work, layout)
                    yield UnitRecord(*unit, key), fit


def _why_unsuited(model: ModelSpec, dataset: Dataset) -> str | None:
    if dataset.task not in model.tasks:
        return f"the model does not do {dataset.task}"
    if model.block is not None and model.block not in dataset.blocks:
        return f"the dataset has no block {model.block!r}"
    if not model.uses_features and dataset.covariate_matrix is None:
        return "the dataset has no covariates"
    return None


class _Slice(NamedTuple):
    inputs: Inputs
    content: str  # a digest of all the data that a fit sees
    work: Workload


class _Slicer:
    """Applies the budgets and caps to one dataset's folds."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._strata = TASKS[dataset.task].strata(dataset.truth)
        filtered = dataset.least_nonzero_share or np.isnan(dataset.X.min(initial=0))
        self._all_columns = None if filtered else np.arange(dataset.X.shape[1], dtype=np.int32)
        self._known: dict[str, tuple[NDArray, Layout]] = {}  # equal selections share their arrays
        rows, columns = dataset.X.shape
        sample = dataset.X[:: 1 + rows // _MOST_ROWS_SAMPLED, :: 1 + columns // _MOST_COLUMNS_SAMPLED]
        self._levels = float(np.mean([len(np.unique(column)) for column in sample.T]))

    def slices(
        self, model: ModelSpec, train: NDArray, test: NDArray, cells: Sequence[Cell], seed: int
    ) -> dict[Cell, _Slice]:
        """Return what a model is fitted on in each cell."""
        slices = {}
        for budget in {cell.samples for cell in cells}:
            rows, usable = budget_rows(train, self._strata, budget, seed), self._all_columns
            if usable is None or model.view:
                rows, usable = usable_inputs(model, self._dataset, rows)
            for cell in (cell for cell in cells if cell.samples == budget):
                columns = cap_columns(usable, cell.features, seed)
                if (columns_digest := _digest(_bytes(columns))) not in self._known:
                    self._known[columns_digest] = columns, layout_of(self._dataset, columns)
                inputs = Inputs(rows, *self._known[columns_digest])
                names = f"{self._dataset.digest} {columns_digest} {seed}".encode()
                width = len(columns) + inputs.layout.covariates
                levels = min(self._levels, len(rows))
                work = Workload(len(rows), width, len(self._dataset.classes), levels, self._dataset.is_censored)
                slices[cell] = _Slice(inputs, _digest(names, _bytes(rows), _bytes(test)), work)
        return slices


def _cheap_first(comparisons: Collection[list[Fit]]) -> Iterator[Fit]:
    """Yield each distinct fit once. Cheap comparisons come first, and within one, each model's folds in turn."""
    seen = set()
    for fits in sorted(comparisons, key=lambda fits: sum(fit.expected_seconds for fit in fits)):
        cost: dict[str, float] = defaultdict(float)
        for fit in fits:
            cost[fit.model] += fit.expected_seconds
        # The constant model leads, because a failed unit is scored by it.
        in_turn = sorted(fits, key=lambda fit: (fit.model != fits[0].model, cost[fit.model], fit.model))
        for fit in _sharing_together(in_turn):
            if fit.key not in seen:
                seen.add(fit.key)
                yield fit


def _sharing_together(fits: list[Fit]) -> list[Fit]:
    """Return the fits with those that run by fold in the place of the first of them, one fold after another."""
    by_content: dict[str, list[Fit]] = defaultdict(list)
    for fit in fits:
        if fit.by_fold:
            by_content[fit.content].append(fit)
    start = next((place for place, fit in enumerate(fits) if fit.by_fold), len(fits))
    return [*fits[:start], *chain(*by_content.values()), *(fit for fit in fits[start:] if not fit.by_fold)]


def _bytes(positions: NDArray) -> bytes:
    return positions.astype("<i4").tobytes()


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(len(part).to_bytes(8) + part for part in parts)).hexdigest()[:32]
