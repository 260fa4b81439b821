"""The options that a command does not name: those of its run's folder, or of its baseline, or else the defaults."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from widebench.analysis.cohort.time_to_event import is_within_follow_up
from widebench.data.dataset import Dataset
from widebench.errors import UserError, listed
from widebench.models.catalogue import BUILTIN, plain_name
from widebench.models.portfolio import AUTO
from widebench.models.spec import ModelSpec
from widebench.models.user import Model
from widebench.models.variants import split_steps
from widebench.store.records import DatasetRecord
from widebench.store.run import Run
from widebench.tasks import TASKS
from widebench.tasks.positive import positive_class
from widebench.workflows.run.study import Study, repeat_settings, saved_study

# What a command does not take from elsewhere once it names any one of the same line.
_NAMED_TOGETHER = (
    {"features", "samples", "grid"},
    {"repeats", "repeats_by_dataset"},
    {"threshold", "specificity"},
)
# The rest of a saved study describes one command or one machine.
_RESUMED = ("features", "samples", "grid", "select", "timeout", "automl_seconds")
_OF_A_BATCH = "batch_confounding"
_MANY_GROUPS, _MANY_OF_A_CLASS, _MANY_VALUES = 1_000, 100, 50_000_000


def with_defaults(study: Study, defaults: Mapping[str, Any]) -> Study:
    """Return the study with those of these options that it does not name itself."""
    named = {key for key in study.model_fields_set if getattr(study, key) is not None}
    named.update(*(keys for keys in _NAMED_TOGETHER if keys & named))
    return study.model_copy(update={key: value for key, value in defaults.items() if key not in named})


def begun_with(run: Run) -> dict[str, Any]:
    """Return the options with which a run goes on."""
    settings, saved = run.settings, saved_study(run.folder) or Study()
    options = {"folds": settings.folds, "seed": settings.seed, "metric": settings.metric, **settings.point}
    if "repeats" in saved.model_fields_set:  # widebench 0.1 stored fewer where the time ran out
        options |= saved.model_dump(include={"repeats", "repeats_by_dataset"})
    elif run.datasets:
        options |= repeat_settings({name: record.repeats for name, record in run.datasets.items()})
    options |= saved.model_dump(include=set(_RESUMED), exclude_defaults=True)
    for models in (saved.models, _models_held(run)):
        if rivals := [name for name in models if name != "constant"]:
            return options | {"models": rivals}
    return options


def as_begun(dataset: Dataset, record: DatasetRecord) -> Dataset:
    """Return the dataset with what an earlier command's --positive and --batch gave it, unless this one names them."""
    if dataset.positive is None and record.positive in dataset.classes.tolist():
        dataset = dataset.changed(positive=record.positive)
    if dataset.batch is None and not (dataset.accepts(_OF_A_BATCH) or any(found.spoils for found in dataset.findings)):
        known = [found for found in record.facts.findings if found.kind == _OF_A_BATCH and found.spoils]
        dataset = dataset.changed(findings=[*dataset.findings, *known])
    return dataset


def _models_held(run: Run) -> list[str]:
    """Return what asks again for a run's built-in models, going by its results alone."""
    names = builtin_models(run)
    return [AUTO] if any(split_steps(name)[0] == "blend" for name in names) else names


def builtin_models(run: Run) -> list[str]:
    """Return the names of the models in a run that any widebench can fit again."""
    identities = {name: record.identity for name, record in run.models.items() if "adapter revision" in record.identity}
    return [name for name, identity in identities.items() if plain_name(identity.get("variant of", name)) in BUILTIN]


def as_flags(before: Study, after: Study) -> str:
    """Return the flags that would make the one study into the other."""
    flags = []
    for key, value in after:
        if value != getattr(before, key) and key != "repeats_by_dataset":
            text = ",".join(map(str, value)) if isinstance(value, list) else value
            flags += [f"--{key.replace('_', '-')}", f"{text:g}" if isinstance(text, float) else str(text)]
    return shlex.join(flags)


def metric_of_one_table(dataset: Dataset, models: Sequence[ModelSpec]) -> str | None:
    """Return AUROC for two classes, unless a model gives only labels. None stands for the task's default."""
    classifiers = [model.base.estimators.get("classification") for model in models if isinstance(model.base, Model)]
    all_rank = all(
        classifier is None or hasattr(classifier, "predict_proba") or hasattr(classifier, "decision_function")
        for classifier in classifiers
    )
    return "auroc" if len(dataset.classes) == 2 and all_rank else None


def needs_one_repeat(dataset: Dataset) -> bool:
    """Return whether further repeats would add too little for their time. The score's interval allows for that."""
    if dataset.cohorts is not None:  # each is held out once anyway
        return False
    groups = np.arange(len(dataset.X)) if dataset.group_codes is None else dataset.group_codes
    strata = TASKS[dataset.task].strata(dataset.truth)
    sizes = [len(np.unique(groups[strata == code])) for code in (() if strata is None else np.unique(strata))]
    is_long = groups.max() + 1 >= _MANY_GROUPS and min(sizes, default=_MANY_GROUPS) >= _MANY_OF_A_CLASS
    return bool(is_long or dataset.X.size >= _MANY_VALUES)


def refuse_useless_point(study: Study, datasets: Sequence[Dataset]) -> None:
    """Raise `UserError` if the horizon, threshold, specificity or prevalence applies to none of the datasets."""
    if study.horizon is not None:
        if not (outcomes := [dataset.y for dataset in datasets if dataset.is_censored]):
            raise UserError("--horizon needs a time to an event. Name one with --time and --event, or leave it out.")
        if not any(is_within_follow_up(outcome, study.horizon) for outcome in outcomes):
            first = min(outcome["time"][outcome["event"]].min() for outcome in outcomes)
            last = max(outcome["time"].max() for outcome in outcomes)
            raise UserError(
                f"--horizon {study.horizon:g} is outside the follow-up, which runs from the first event at {first:g} "
                f"to {last:g}. Give a time between those, in the unit of --time."
            )
    if study.time_unit and not any(dataset.task == "survival" for dataset in datasets):
        raise UserError("--time-unit needs a time to an event. Name one with --time and --event, or leave it out.")
    shares = [f"--{name}" for name in study.point if name not in ("horizon", "time_unit")]
    if shares and not any(map(_has_positive_class, datasets)):
        raise UserError(
            f"{listed(shares)} cannot be used without a positive class. With more than two classes, name one with "
            "--positive. For a measurement or for survival, leave that out."
        )


def _has_positive_class(dataset: Dataset) -> bool:
    if not dataset.has_classes:
        return False
    return positive_class(dataset.classes.tolist(), np.bincount(dataset.truth).tolist(), dataset.positive) is not None
