"""Faults in the covariates and the blocks. The user chose those, so a fault is asked about and not put right."""

import numpy as np
from numpy.typing import NDArray

from widebench.data.checks.association import NOTABLE, association
from widebench.data.checks.leaks import restating_columns
from widebench.data.covariates import each_covariate
from widebench.data.dataset import Dataset
from widebench.data.detection import is_gap, lacks_block
from widebench.data.findings import Answer, Finding, accepting, question, sentence
from widebench.data.reading.follow_up import follow_up_columns
from widebench.errors import counted


def covariate_findings(dataset: Dataset) -> list[Finding]:
    """Return questions on covariates that are follow-up, or that restate the target by their values or their gaps."""
    findings = []
    for covariate, columns in each_covariate(dataset.covariates, dataset.covariate_matrix):
        what = f"the covariate {covariate.name!r}"
        if restating_columns(columns, dataset).any():
            kind, seen = "target_leak", f"the target can be read straight from {what}"
            harmless = "If it is known before the target is"
        elif follow_up_columns([covariate.name], dataset.options.target):
            kind, seen = "follow_up_leak", f"{what} is named like follow-up, which would give the outcome away"
            harmless = "If it is known when a sample is taken"
        elif told := _told_by_gaps(dataset, is_gap(columns[:, 0])):
            kind, seen = "telling_gaps", f"models can score on the gaps in {what}, as {told}"
            harmless = "If new samples will lack it for the same reasons"
        else:
            continue
        others = ",".join(other.name for other in dataset.covariates if other is not covariate)
        rest = ("--covariates", others) if others else ()
        without = Answer("To go on without it", (*rest, "--ignore", covariate.name), ("--covariates",))
        findings.append(question(kind, f"{dataset.name}: {seen}.", without, accepting(kind, harmless)))
    return findings


def missing_blocks(dataset: Dataset) -> list[Finding]:
    """Return warnings that count and name the samples without a block, and ask if that gives the target away."""
    findings = []
    for block, positions in dataset.blocks.items():
        if not (lacking := lacks_block(dataset.X, positions)).any():
            continue
        message = sentence(
            f"{dataset.name}: the whole block {block!r} is missing in {lacking.sum():,} of "
            f"{counted(len(lacking), 'sample')}: ",
            dataset.sample_names(np.flatnonzero(lacking)),
            ". They still take part, so that block's own score understates what it can do where it is measured.",
        )
        findings.append(Finding("missing_block", "warning", message))
        if told := _told_by_gaps(dataset, lacking):
            message = (
                f"{dataset.name}: models can score on who has the block {block!r}, as {told}. Keep only the samples "
                "that have it (--where), or leave the block out."
            )
            harmless = accepting("telling_gaps", "If new samples will lack it for the same reasons")
            findings.append(question("telling_gaps", message, harmless))
    return findings


def _told_by_gaps(dataset: Dataset, gaps: NDArray[np.bool_]) -> str | None:
    """Return a phrase on how well the gaps alone predict the target, or None if they do not."""
    if not gaps.any() or not (tie := association(gaps, dataset)).exceeds(NOTABLE):
        return None
    if not dataset.has_classes:
        return f"it is missing in {counted(int(gaps.sum()), 'sample')}, which predicts the target ({tie.worded})"
    missing, sizes = np.bincount(dataset.truth, gaps).astype(int), np.bincount(dataset.truth)
    labels, shares = dataset.classes.tolist(), missing / sizes
    most, least = (f"{missing[at]:,} of {sizes[at]:,} {labels[at]!r}" for at in (shares.argmax(), shares.argmin()))
    return f"it is missing in {most}, but in {least}"
