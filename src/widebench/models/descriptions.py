"""What a built-in model did on one dataset, and what the steps of variants did, in words for a paper's methods."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from widebench.data.facts import DatasetFacts
from widebench.models.builtin import MOST_LANDMARKS
from widebench.models.catalogue import builtin_named
from widebench.models.steps import KINDS, steps_in
from widebench.protocol.splits import COHORTS, tuning_groups
from widebench.tasks import TaskName

MOST_SHUFFLED = 50  # features of one fit
ZERO_MEANS = f"A weight is 0 if shuffling did no harm, or the feature was not among a fold's {MOST_SHUFFLED} strongest."
STABLE_SHARE = 0.75  # of the half samples, in which a stable feature is among the strongest
# On these rests the bound of one false stable feature. Print them wherever it is printed.
BOUND_ASSUMES = (
    "the samples or their groups are independent, features unrelated to the outcome are all about equally likely to "
    "be picked, and how often each is picked has a distribution with one peak"
)
_BY_TASK: dict[TaskName, dict[str, str]] = {
    "classification": {
        "regression": "logistic regression",
        "target": "the class indicators",
        "loss": "log loss",
        "watched": "macro-F1",
        "scaled": "; a slope, fitted on those held-out samples, gave the probabilities",
        "calibrated": "; a slope and intercepts, fitted on those held-out samples, gave the probabilities",
    },
    "regression": {
        "regression": "linear regression",
        "target": "the outcome",
        "loss": "squared error",
        "watched": "RMSE",
        "scaled": "",
        "calibrated": "",
    },
    "survival": {"regression": "Cox regression", "loss": "partial likelihood"},
}


def describe_fit(name: str, identity: Mapping[str, Any], dataset: DatasetFacts) -> str | None:
    """Return a phrase for a stored model, or for the one behind a variant, on one of a run's datasets.

    It is None for a user's model, for another revision than this version's, and for a task that the model lacks.
    """
    name, task = identity.get("variant of", name), dataset.task
    model = builtin_named(name)
    if model is None or model.name != name or identity.get("adapter revision") != model.revision:
        return None
    if task not in model.tasks:
        return None
    whole = _kept_whole(dataset)
    phrase = model.describe(task).format(
        folds="inner cross-validation" + (f" that kept {whole} whole" if whole else ""),
        left_out=f"leaving out folds of whole {whole}" if whole else "leaving out each training sample in turn",
        others=f" in other {whole}" if whole else "",
        holdout="a held-out part of the training samples" + (f" (whole {whole})" if whole else ""),
        **_BY_TASK[task],
    )
    if model.uses_landmarks and dataset.samples > MOST_LANDMARKS:
        phrase += f"; with many training samples, it could be approximated from {MOST_LANDMARKS:,} random ones"
    if model.class_limit and len(dataset.classes) > model.class_limit:
        phrase += f"; output codes merged the classes into {model.class_limit} at a time"
    return phrase


def describe_steps(identity: Mapping[str, Any]) -> str:
    """Return a phrase for the features that a stored variant gets.

    >>> describe_steps({"block": "mrna", "top": 20, "scale": "log"})
    'the 20 strongest features of mrna, on a log scale'
    """
    features = "the features"
    for step in steps_in(identity):
        features = step.described(features)
    return features


def describe_variants(identities: Iterable[Mapping[str, Any]]) -> list[str]:
    """Return the sentences on the steps of a run's variants."""
    steps = {step for identity in identities if "variant of" in identity for step in steps_in(identity)}
    values = {kind: sorted(step.value for step in steps if type(step) is kind) for kind in KINDS}
    given = [kind.method(values[kind]) for kind in KINDS if values[kind]]
    return [f"A variant was a model that was given {'; and/or '.join(given)}."] if given else []


def _kept_whole(dataset: DatasetFacts) -> str | None:
    """Return what a model's inner folds kept together: "cohorts", "groups" or nothing."""
    if dataset.splits == COHORTS:
        cohorts = np.arange(dataset.folds)
        if tuning_groups(None, cohorts, cohorts[1:]) is not None:
            return "cohorts"
    return "groups" if dataset.groups not in (None, dataset.samples) else None
