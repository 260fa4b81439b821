"""Acting on what the checks find: putting faults right, and stopping for questions."""

from collections.abc import Callable, Iterable

from widebench.data.checks.batches import batch_findings, held_out_batches
from widebench.data.checks.clinical import covariate_findings, missing_blocks
from widebench.data.checks.codes import doubtful_codes, missing_codes
from widebench.data.checks.duplicates import copies, harmless_copies, replicates
from widebench.data.checks.leaks import follow_up_features, perfect_splits, stray_proxies, target_copies
from widebench.data.checks.people import lookalike_groups, repeated_people
from widebench.data.checks.repairs import Repair
from widebench.data.checks.size import few_events, imbalance
from widebench.data.checks.values import (
    constant_features,
    extreme_targets,
    missing_values,
    mixed_scales,
    thousands_points,
)
from widebench.data.dataset import Dataset
from widebench.data.findings import Finding, OpenQuestions, sentence

_OF_PEOPLE = (lookalike_groups, repeated_people, copies, replicates)
# In this order: copies may differ in a column that is set aside, and a batch is judged on whole groups.
_REPAIRS = (missing_codes, follow_up_features, target_copies, *_OF_PEOPLE, held_out_batches)
_CHECKS = (
    *(stray_proxies, perfect_splits, batch_findings, harmless_copies, covariate_findings, missing_blocks),
    *(missing_values, constant_features, mixed_scales, extreme_targets, thousands_points, imbalance, few_events),
)


def put_right(dataset: Dataset) -> Dataset:
    """Return the dataset without the faults whose remedy is known, and with a finding for each.

    Each check sees what those before it have left. A dataset that has been put right is returned as it is.
    """
    if dataset.is_put_right:
        return dataset
    dataset = _repaired(dataset, _REPAIRS)
    # A transform, which comes next, would hide a code.
    return dataset.changed(findings=[*dataset.findings, *doubtful_codes(dataset)], is_put_right=True)


def _repaired(dataset: Dataset, checks: Iterable[Callable[[Dataset], Iterable[Repair]]]) -> Dataset:
    for check in checks:
        for repair in check(dataset):
            found = sentence(f"{dataset.name}: ", repair.found)
            if dataset.accepts(repair.kind):
                finding = _accepted(repair.kind, found)
            else:
                undo = repair.undo or f"--accept {repair.kind}"
                finding = Finding(repair.kind, "info", sentence(found, f" {repair.done} ({undo} undoes this.)"), "fix")
                dataset = repair.apply(dataset)
            dataset = dataset.changed(findings=[*dataset.findings, finding._replace(features=repair.features)])
    return dataset


def quick_findings(dataset: Dataset) -> list[Finding]:
    """Return what was found in reading the dataset and putting it right, and by the checks that fit nothing."""
    if dataset.is_checked:
        return dataset.findings
    findings = [*dataset.findings, *(finding for check in _CHECKS for finding in check(dataset))]
    return [
        _accepted(one.kind, one.message, one.features) if one.spoils and dataset.accepts(one.kind) else one
        for one in findings
    ]


def require_answers(dataset: Dataset) -> Dataset:
    """Return the dataset with all its findings, or raise `OpenQuestions` if a run must not begin."""
    findings = quick_findings(dataset)
    if questions := [found for found in findings if found.action == "ask"]:
        raise OpenQuestions(questions)
    return dataset.changed(findings=findings, is_checked=True)


def with_people_together(dataset: Dataset) -> Dataset:
    """Return the dataset with each person's rows, and each sample's copies, in one group, and a finding for that."""
    return _repaired(dataset, _OF_PEOPLE)


def _accepted(kind: str, message: str, features: tuple[str, ...] = ()) -> Finding:
    return Finding(kind, "warning", sentence(message, " This was accepted as no fault."), features=features)
