"""A release as the starting point of a run, so that only new models are fitted."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from widebench.data.dataset import Dataset
from widebench.datasets.access import Access, using
from widebench.datasets.addresses import public_address
from widebench.datasets.registry.entries import matching, registry
from widebench.datasets.sources.uris import is_uri
from widebench.engine.changes import data_change
from widebench.engine.plan import model_record
from widebench.errors import UserError, listed
from widebench.models.spec import ModelSpec
from widebench.protocol.grid import Cell
from widebench.report.terminal.printing import Terminal
from widebench.store.database import DATABASE, MANIFEST
from widebench.store.manifest import read_manifest, require_intact
from widebench.store.records import same_data
from widebench.store.run import BaselineRun, Run
from widebench.store.tabbench_bio import RESULTS_FILE
from widebench.workflows.release.opening import local_path
from widebench.workflows.run.study import (
    DatasetSpec,
    Study,
    registries_of,
    repeat_settings,
    saved_datasets,
)
from widebench.workflows.run.tabbench_baseline import TabBenchBaseline


class _Kind(NamedTuple):
    name: str
    modality: str
    task: str


class ReleaseBaseline:
    """A release of widebench, or a run, as a baseline."""

    def __init__(self, path: Path) -> None:
        folder = path.parent if path.name == DATABASE else path
        sha256 = None
        if (folder / MANIFEST).is_file() and (folder / DATABASE).is_file():
            require_intact(folder, DATABASE)
            sha256 = read_manifest(folder)["sha256"]
        self._run = run = BaselineRun(folder, sha256=sha256)
        self.name, self.folds, self.seed = run.settings.name, run.settings.folds, run.settings.seed
        self.metric, self.point = run.settings.metric, run.settings.point
        self.repeats = {name: record.repeats for name, record in run.datasets.items()}
        self.cells, self.datasets = run.cells(), list(run.datasets)
        self.registries = registries_of(folder)

    def dataset_specs(self) -> list[DatasetSpec]:
        """Return where each of its datasets is, and how it was read."""
        saved = [DatasetSpec(**options) for options in saved_datasets(self._run.folder)]
        specs = {spec.dataset_name: spec for spec in saved}
        for name, record in self._run.datasets.items():
            origin = record.facts.provenance
            data = f"{origin.id}@{origin.version}" if origin.id else name
            # A stranger chose these words, so they must not pass for a path.
            specs.setdefault(name, DatasetSpec(data=re.sub(r"^[.~]|[/\\:]", "_", data), name=name))
        return [specs[name] for name in self.datasets]

    def among(self, only: Sequence[str]) -> list[str]:
        """Return those of its datasets that have any modality named, and any task named."""
        facts = {name: record.facts for name, record in self._run.datasets.items()}
        kinds = [_Kind(name, one.modality or "unknown", one.task) for name, one in facts.items()]
        return [kind.name for kind in matching(kinds, only, self.name)]

    def smallest_class(self, dataset: str) -> int:
        """Return the limit below which a class took no part."""
        return self._run.smallest_class(dataset)

    def lookalikes(self, dataset: Dataset) -> list[str]:
        """Return the names of its datasets with the same target, or of all of them if there is none."""
        alike = [name for name, record in self._run.datasets.items() if np.array_equal(record.truth, dataset.truth)]
        return alike or self.datasets

    def disagreement(self, dataset: Dataset, name: str) -> str | None:
        """Return how a dataset differs from its own of that name, or None if it does not."""
        record = self._run.datasets[name]
        return None if same_data(record, dataset) else data_change(record, dataset)

    def as_run(self, datasets: Sequence[Dataset], cells: Collection[Cell], scratch: Path) -> Run:
        """Return a run that holds its results, at least on these datasets and cells."""
        return self._run


Baseline = ReleaseBaseline | TabBenchBaseline


def open_baseline(place: str, offline: bool = False) -> Baseline:
    """Return the baseline in a folder, in a file or at an address."""
    path = local_path(place, offline)
    if not path.exists():
        raise UserError(
            f"There is no baseline {place!r}. Name a release's folder, archive or address, or tabbench-bio's "
            f"{RESULTS_FILE}."
        )
    path = path / RESULTS_FILE if (path / RESULTS_FILE).is_file() else path
    return TabBenchBaseline(path) if path.is_file() and path.name != DATABASE else ReleaseBaseline(path)


def on_baseline(study: Study, baseline: Baseline, has_data: bool, terminal: Terminal) -> Study:
    """Return the study with the baseline's folds, and with its data if the study names none."""
    _refuse_other_folds(study.model_dump(include={"folds", "repeats", "seed"}, exclude_unset=True), baseline)
    settings: dict[str, Any] = {"folds": baseline.folds, "seed": baseline.seed, **repeat_settings(baseline.repeats)}
    if isinstance(baseline, ReleaseBaseline):
        settings["registry"] = [*study.registry, *baseline.registries]
    if not has_data:
        specs = baseline.dataset_specs()
        if study.only and isinstance(baseline, ReleaseBaseline):
            chosen, settings["only"] = baseline.among(study.only), []
            specs = [spec for spec in specs if spec.dataset_name in chosen]
        with using(Access(tuple(settings.get("registry", study.registry)))):
            settings["datasets"] = _at_hand(specs, terminal)
    return study.model_copy(update=settings)


def _refuse_other_folds(asked: Mapping[str, Any], baseline: Baseline) -> None:
    theirs = {"folds": {baseline.folds}, "repeats": set(baseline.repeats.values()), "seed": {baseline.seed}}
    if clashes := [key for key, values in theirs.items() if asked.get(key) not in (None, *values)]:
        had = listed(f"--{key} {' or '.join(map(str, sorted(theirs[key])))}" for key in clashes)
        raise UserError(
            f"The baseline was run with {had}, and a new model must share its folds. "
            f"Leave out {listed(f'--{key} {asked[key]}' for key in clashes)}."
        )


def _at_hand(specs: list[DatasetSpec], terminal: Terminal) -> list[DatasetSpec]:
    """Return the datasets that are files or names. An address counts only in an entry, which pins it."""
    known = registry()
    found = [s for s in specs if "://" not in s.data and (s.data in known or is_uri(s.data) or Path(s.data).is_file())]
    if absent := [public_address(spec.data) for spec in specs if spec not in found]:
        lack = f"The baseline was run on {listed(absent)}, which {'is' if len(absent) == 1 else 'are'} neither here nor"
        if not found:
            raise UserError(
                f"{lack} in the registry. Name that table, and how to read it: widebench run FILE --target COLUMN "
                "--baseline ... If it is in its keeper's own registry, pass that as --registry."
            )
        terminal.warn_at_the_end(f"{lack} in the registry. The same command adds any that you put in this folder.")
    return found


def baseline_cells(study: Study, baseline: Baseline) -> list[Cell]:
    """Return all the baseline's cells, or those that --features, --samples and --grid leave."""
    cells = [
        cell
        for cell in baseline.cells
        if cell.features in (study.features or [cell.features])
        and cell.samples in (study.samples or [cell.samples])
        and (cell in study.cells or not study.grid)
    ]
    if not cells:
        raise UserError(
            f"The baseline has results only at {listed(baseline.cells, most=28)}. Change --features or --samples, "
            "or leave them out."
        )
    return sorted(cells, key=lambda cell: cell.order)


def as_in_baseline(dataset: Dataset, baseline: Baseline) -> Dataset:
    """Return the dataset under the baseline's name for it, or raise `UserError` if it is not the baseline's."""
    names = [dataset.name] if dataset.name in baseline.datasets else baseline.lookalikes(dataset)
    reasons = {name: baseline.disagreement(dataset, name) for name in names}
    if agreeing := [name for name, reason in reasons.items() if reason is None]:
        return dataset.changed(name=agreeing[0])
    if len(reasons) > 1:
        raise UserError(f"{dataset.name} is none of the baseline's datasets: {listed(names)}. Name one of those.")
    raise UserError(
        f"{dataset.name} is not the baseline's {names[0]}: {reasons[names[0]]}. Scores on it could not be compared. "
        "Read the same table with the same options, or name the version of the registry entry, as in ID@1."
    )


def refuse_namesakes(baseline: Run, models: Sequence[ModelSpec]) -> None:
    """Raise `UserError` if a model has the name of one of the baseline's, but is not the very same model."""
    for model in models:
        if baseline.models.get(model.name, record := model_record(model)) != record:
            raise UserError(
                f"The baseline has a model {model.name!r} too, with other code, settings or library versions. "
                "Leave it out of --models, or rename yours with wb.Model('name', ...)."
            )
