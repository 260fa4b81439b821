"""The size of a dataset and of its classes."""

import numpy as np

from widebench.data.dataset import Dataset
from widebench.data.findings import Finding
from widebench.errors import counted
from widebench.tasks import TASKS

FEWEST_SAMPLES = 150
FEWEST_EVENTS = 75  # as many as each of two equal classes has
FEWEST_FEATURES = 1_000
_FEW_EVENTS = 50
_NOTABLE_RATIO = 3
_SEVERE_RATIO = 20


def size_findings(dataset: Dataset) -> list[Finding]:
    """Return errors if the dataset is too small for the registry."""
    findings = []
    count, what = TASKS[dataset.task].evidence(dataset.y)
    sizes = {
        "too_few_samples": (what, count, FEWEST_EVENTS if what == "events" else FEWEST_SAMPLES),
        "too_few_features": ("features", dataset.X.shape[1], FEWEST_FEATURES),
    }
    for kind, (what, count, fewest) in sizes.items():
        if count < fewest:
            message = (
                f"{dataset.name} has {count:,} {what}, and the registry asks for {fewest:,}. "
                f"You can still run it; to register it, add {what}."
            )
            findings.append(Finding(kind, "error", message))
    return findings


def imbalance(dataset: Dataset) -> list[Finding]:
    """Return a finding if one class is much larger than another."""
    if not dataset.has_classes:
        return []
    sizes, labels = np.bincount(dataset.truth), dataset.classes.tolist()
    if (ratio := sizes.max() / sizes.min()) < _NOTABLE_RATIO:
        return []
    message = (
        f"{dataset.name}: the class {labels[sizes.argmax()]!r} has {ratio:.1f} times the rows of "
        f"{labels[sizes.argmin()]!r} ({sizes.max():,} and {sizes.min():,}). Every score then turns on the few rows "
        "of the smaller class, and one of predicted labels also on the threshold."
    )
    return [Finding("imbalance", "warning" if ratio >= _SEVERE_RATIO else "info", message)]


def few_events(dataset: Dataset) -> list[Finding]:
    """Return a warning if few events were seen, however many samples there are."""
    if (events := TASKS[dataset.task].events(dataset.y)) is None or events >= _FEW_EVENTS:
        return []
    message = (
        f"{dataset.name} has only {counted(events, 'event')} in {counted(len(dataset.y), 'sample')}. What a model can "
        "learn, and how sure its score is, depend on the events. Longer follow-up or a commoner event would give more."
    )
    return [Finding("few_events", "warning", message)]
