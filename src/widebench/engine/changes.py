"""Refuses to add to a run results that would not be comparable with those it holds."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from widebench.data.checks.actions import put_right
from widebench.data.dataset import Dataset
from widebench.data.facts import DatasetFacts
from widebench.errors import UserError, listed
from widebench.models.spec import ModelSpec
from widebench.protocol.eligibility import eligible
from widebench.protocol.splits import COHORTS
from widebench.store.records import DatasetRecord, Settings, same_data
from widebench.store.run import Run
from widebench.version import __version__


def refuse_changes(
    stored: Run, settings: Settings, datasets: Sequence[Dataset], models: Sequence[ModelSpec], refit: Collection[str]
) -> None:
    """Raise `UserError` if the folds, a dataset or a model that is not to be refitted differ from the run's."""
    for option in ("folds", "seed"):
        if (before := getattr(stored.settings, option)) != (now := getattr(settings, option)):
            raise UserError(
                f"{stored.folder} was run with --{option} {before}, not {now}. "
                f"Pass --{option} {before} to go on with it, or another --out for a new run."
            )
    for dataset in datasets:
        if (record := stored.datasets.get(dataset.name)) and not same_data(record, dataset):
            raise UserError(f"{why_other_data(stored, record, dataset)} Pass another --out for a new run.")
    changes = {}
    for model in models:
        if (known := stored.models.get(model.name)) and model.name not in refit:
            versions = _differences(known.versions, model.versions())
            if found := versions or _differences(known.identity, model.identity()):
                changes[model.name] = listed(found, most=3)
    if changes:
        raise UserError(
            f"Since {stored.folder} was run, "
            + "; ".join(f"model {name!r} has changed ({change})" for name, change in changes.items())
            + f". Pass --refit {','.join(changes)} to replace those results, or another --out to keep them."
        )


def as_in_run(run: Run, name: str, dataset: Dataset) -> Dataset:
    """Return the rows and columns that took part in a run under this name, or raise `UserError` if they differ."""
    record = run.datasets[name]
    dataset = eligible(put_right(dataset), record.facts.smallest_class)
    if not same_data(record, dataset):
        raise UserError(f"{why_other_data(run, record, dataset)} Run the comparison again with another --out.")
    return dataset


def why_other_data(run: Run, record: DatasetRecord, dataset: Dataset) -> str:
    """Return sentences that say why a dataset is not the one in a run."""
    change = f"The data of {record.name} has changed since {run.folder} was run: {data_change(record, dataset)}."
    if any(environment.get("widebench") == __version__ for environment in run.environments()):
        return change
    if fixes := [
        found.message for found in dataset.findings if found.action == "fix" and found.kind != "small_classes"
    ]:
        return (
            f"{run.folder} was begun by an older widebench, and its results cannot be mixed with new ones, as it did "
            f"not put this right:\n  {' '.join(fixes)}\nIts scores may therefore be wrong."
        )
    return f"{change} If the file is the same, the older widebench that began the run read it otherwise."


def data_change(record: DatasetRecord, dataset: Dataset) -> str:
    """Return a phrase that says how a dataset differs from the record of it."""
    then, now = record.facts, dataset.facts
    if then.task != now.task:
        return f"the task was {then.task} and is {now.task}"
    if then.classes != now.classes and then.smallest_class != now.smallest_class:
        return f"--smallest-class was {then.smallest_class} and is {now.smallest_class}"
    if (shape := (then.samples, then.features)) != dataset.X.shape:
        return "it had {:,} samples x {:,} features and has {:,} x {:,}".format(*shape, *dataset.X.shape)
    if then.classes != now.classes or not np.array_equal(record.truth, dataset.truth):
        return "the target differs"
    if not np.array_equal(np.asarray(record.groups), np.asarray(dataset.group_codes)):
        return "the groups differ"
    if record.splits.kind == COHORTS and not np.array_equal(record.partitions[0], np.asarray(dataset.cohort_codes)):
        return "the cohorts differ, or --cohort is now absent"
    if record.splits.kind != COHORTS and dataset.cohorts is not None:
        return "--cohort was absent"
    for option, before, after in (
        ("--covariates", listed(then.covariates), listed(now.covariates)),
        ("--blocks", listed(then.blocks), listed(now.blocks)),
        ("--transform", _transform(then), _transform(now)),
        ("least_nonzero_share", f"{then.least_nonzero_share:g}", f"{now.least_nonzero_share:g}"),
    ):
        if before != after:
            return f"{option} was {before or 'absent'} and is {after or 'absent'}"
    values = "feature or covariate values" if now.covariates else "feature values"
    return f"{values}, or the blocks' features, differ" if now.blocks else f"{values} differ"


def _transform(facts: DatasetFacts) -> str:
    return facts.transform or ",".join(f"{block}={name}" for block, name in facts.block_transforms.items())


def _differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    return [
        f"the {key} was edited"
        if key.startswith(("source of", "code of"))
        else f"{key} was {before.get(key, 'absent')} and is {now.get(key, 'absent')}"
        for key in sorted(before.keys() | now.keys())
        if before.get(key) != now.get(key)
    ]
