"""A batch that goes with the target: it is held out where that is possible, and otherwise no score is offered."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from widebench.data.checks.association import NOTABLE, Association, association, cross_table, observed_and_expected
from widebench.data.checks.repairs import Repair, divided_rows, kept_together
from widebench.data.dataset import Dataset
from widebench.data.findings import Answer, Finding, Identifying, accepting, sentence
from widebench.data.names import BATCH
from widebench.errors import counted
from widebench.tasks import TASKS
from widebench.tasks.task import FEWEST_ROWS

_KIND = "batch_confounding"
_DECISIVE = 0.8
_MOST_COHORTS = 10  # more batches are dealt into ordinary folds
_RARE_CLASS = 5  # fewer rows take no part


def held_out_batches(dataset: Dataset) -> Iterator[Repair]:
    """Yield a repair for a batch that goes with the target, but not so closely that nothing else is left to learn."""
    if dataset.cohorts is not None:
        return
    for column, labels in batches_of(dataset).items():
        tie = association(labels, dataset)
        if not tie.exceeds(NOTABLE) or tie.exceeds(_DECISIVE):
            continue
        found, count = _found(dataset, column, labels, tie), len(np.unique(labels))
        if count > _MOST_COHORTS:
            done = f"Each of its {count:,} batches is kept in one fold, so no model is tested on one that it has seen."
            yield Repair(_KIND, found, done, partial(kept_together, ids=labels))
            return
        if can_be_cohorts(labels, dataset):
            done = f"Each of its {count} batches is held out in turn, as with --cohort, and scored by itself."
            yield Repair(_KIND, found, done, partial(Dataset.changed, cohorts=labels))
            return


def batch_findings(dataset: Dataset) -> list[Finding]:
    """Return whether the cohort, or a batch that models are still trained and tested on, predicts the target."""
    findings = []
    has_been_said = any(found.kind == _KIND for found in dataset.findings)
    if dataset.cohorts is not None and not has_been_said:
        findings.append(_of_the_cohort(dataset, dataset.cohorts))
    for column, labels in batches_of(dataset).items():
        is_held_out = any(
            codes is not None and not divided_rows(labels, codes)
            for codes in (dataset.group_codes, dataset.cohort_codes)
        )
        if not is_held_out and (tie := association(labels, dataset)).exceeds(NOTABLE):
            if not (has_been_said and dataset.accepts(_KIND)):
                findings.append(_confounded(dataset, column, labels, tie))
        elif labels is dataset.batch and not has_been_said:
            verdict = "is held out whole, so no model is tested on one that it has seen"
            findings.append(_unrelated(dataset, labels, "batch", verdict if is_held_out else _says_little(tie)))
    return findings


def batches_of(dataset: Dataset) -> dict[str | None, NDArray]:
    """Return the batch that was given, under its column's name if it has one, and the columns named like one."""
    given = {} if dataset.batch is None else {dataset.options.batch: dataset.batch}
    known = [dataset.batch, dataset.y.astype(str) if dataset.has_classes else None]  # "cohort" may repeat the classes
    named = {name: labels for name, labels in dataset.aside.items() if BATCH.fullmatch(name)}
    return given | {name: labels for name, labels in named.items() if not _is_among(labels, known)}


def _is_among(labels: NDArray, columns: list[NDArray | None]) -> bool:
    return any(column is not None and np.array_equal(labels, column) for column in columns)


def _of_the_cohort(dataset: Dataset, cohorts: NDArray) -> Finding:
    if not (tie := association(cohorts, dataset)).exceeds(NOTABLE):
        return _unrelated(dataset, cohorts, "cohort", _says_little(tie))
    message = sentence(
        f"{dataset.name}: the cohort alone predicts the target ({tie.worded}).",
        _example(dataset, cohorts, "cohort"),
        " Each cohort is held out whole, so the score gains nothing from that. Read each cohort's own score.",
    )
    return Finding(_KIND, "warning", message)


def _confounded(dataset: Dataset, column: str | None, labels: NDArray, tie: Association) -> Finding:
    answers = [accepting(_KIND, "If it is part of the biology and no batch")]
    if column and dataset.groups is None and len(np.unique(labels)) > _MOST_COHORTS:
        answers.insert(0, Answer("To test on batches that a model has not seen", ("--group", column)))
    elif column and dataset.cohorts is None and can_be_cohorts(labels, dataset):
        answers.insert(0, Answer("To hold out each batch in turn", ("--cohort", column)))
    remedy = "Keep only batches with a like mix of targets (--where)."
    if not _in_mixed_batches(labels, dataset).any():
        remedy = "No batch has two targets, so no split can tell them apart."
    found = _found(dataset, column, labels, tie)
    message = sentence(f"{dataset.name}: ", found, " Models may learn the batch and not the biology. ", remedy)
    return Finding(_KIND, "error", message, "withhold", tuple(answers))


def _found(dataset: Dataset, column: str | None, labels: NDArray, tie: Association) -> str:
    what = f"the column {column!r}" if column else "the batch"
    return sentence(f"{what} alone predicts the target ({tie.worded}).", _example(dataset, labels, "batch"))


def _says_little(tie: Association) -> str:
    return f"says little of the target: {tie.worded}"


def _unrelated(dataset: Dataset, labels: NDArray, noun: str, verdict: str) -> Finding:
    message = f"{dataset.name}: the {noun} ({len(np.unique(labels)):,} values) {verdict}."
    return Finding("batch_unrelated", "info", message)


def can_be_cohorts(labels: NDArray, dataset: Dataset) -> bool:
    """Return whether each batch can be held out, and most rows then have another target in theirs to be told from.

    A test holds this to `protocol.splits`, which decides what --cohort accepts.
    """
    names, task = np.unique(labels), TASKS[dataset.task]
    if "" in names or len(names) < 2 or _in_mixed_batches(labels, dataset).mean() < 0.5:
        return False
    groups = np.arange(len(labels)) if dataset.group_codes is None else dataset.group_codes
    classes = np.array([label for label, size in task.class_sizes(dataset.y).items() if size >= _RARE_CLASS])
    for name in names:
        left = dataset.y[~np.isin(groups, groups[labels == name])]
        if len(left) < FEWEST_ROWS or task.lacks_to_learn(left, classes):
            return False
    return any(task.can_score(dataset.y[labels == name]) for name in names)


def _in_mixed_batches(labels: NDArray, dataset: Dataset) -> NDArray[np.bool_]:
    """Return the rows whose batch has more than one target."""
    _, first, batches = np.unique(labels, return_index=True, return_inverse=True)
    return np.isin(batches, batches[dataset.truth != dataset.truth[first[batches]]])


def _example(dataset: Dataset, labels: NDArray, noun: str) -> str:
    """Return a sentence on the batch that has most of a class, for its size."""
    names, batches = np.unique(labels, return_inverse=True)
    if dataset.is_censored:
        events, expected = observed_and_expected(batches, dataset.truth)
        batch = (np.abs(events - expected) / np.sqrt(expected + 1)).argmax()
        has = f"{counted(int(events[batch]), 'event')}, where about {expected[batch]:,.0f} would be expected"
    elif dataset.has_classes:
        counts = cross_table(batches, dataset.truth)
        excess = counts / counts.sum(0) - counts.sum(1, keepdims=True) / counts.sum()
        batch, code = np.unravel_index(excess.argmax(), counts.shape)
        has = (
            f"{counts[batch, code]:,} of the {counts[:, code].sum():,} rows of {dataset.classes.tolist()[code]!r}, "
            f"and {counts[batch].sum():,} of all {counts.sum():,}"
        )
    else:
        return ""
    # A batch may be a donor or a family, so a run does not keep its name.
    return sentence(Identifying(f" {str(names[batch])!r}", f" One {noun}"), f" has {has}.")
