"""The checks that are cheap enough for every run."""

from widebench.data.checks.batches import batch_findings
from widebench.data.checks.clinical import covariate_findings, follow_up_leaks, missing_blocks
from widebench.data.checks.duplicates import duplicates
from widebench.data.checks.leaks import perfect_splits, target_copies
from widebench.data.checks.people import lookalike_groups, repeated_people
from widebench.data.checks.size import few_events, imbalance
from widebench.data.checks.values import (
    constant_features,
    extreme_targets,
    missing_values,
    mixed_scales,
    placeholders,
    thousands_points,
)
from widebench.data.dataset import Dataset
from widebench.data.findings import Finding, sentence

_LEAKS = (target_copies, perfect_splits, repeated_people, lookalike_groups, batch_findings, duplicates)
_FAULTS = (missing_values, constant_features, mixed_scales, placeholders, extreme_targets, thousands_points, imbalance)
_OF_A_COHORT = (follow_up_leaks, covariate_findings, missing_blocks, few_events)


def quick_findings(dataset: Dataset) -> list[Finding]:
    """Return what was found in reading the dataset, and by the checks that fit nothing."""
    if dataset.is_checked:
        return dataset.findings
    found = [finding for check in (*_LEAKS, *_FAULTS, *_OF_A_COHORT) for finding in check(dataset)]
    return [unless_accepted(finding, dataset) for finding in (*dataset.findings, *found)]


def unless_accepted(finding: Finding, dataset: Dataset) -> Finding:
    """Return the finding, or a mere warning of it if the user has said that it is no fault."""
    if finding.spoils and dataset.accepts(finding.kind):
        return Finding(finding.kind, "warning", sentence(finding.message, " It was left as it is, as asked."))
    return finding
