"""Acting on what the checks find: putting faults right, and stopping for questions."""

from collections.abc import Callable, Iterable

from widebench.data.checks.quick import quick_findings
from widebench.data.checks.repairs import Repair
from widebench.data.dataset import Dataset
from widebench.data.findings import Finding, OpenQuestions, sentence

_REPAIRS: tuple[Callable[[Dataset], Iterable[Repair]], ...] = ()


def put_right(dataset: Dataset) -> Dataset:
    """Return the dataset without the faults whose remedy is known, and with a finding for each.

    Each check sees what those before it have left. A dataset that has been put right is returned as it is.
    """
    if dataset.is_put_right:
        return dataset
    for check in _REPAIRS:
        for repair in check(dataset):
            found = sentence(f"{dataset.name}: ", repair.found)
            if dataset.accepts(repair.kind):
                finding = Finding(repair.kind, "warning", sentence(found, " It was left as it is, as asked."))
            else:
                undo = repair.undo or f"--accept {repair.kind}"
                finding = Finding(repair.kind, "info", sentence(found, f" {repair.done} ({undo} undoes this.)"), "fix")
                dataset = repair.apply(dataset)
            dataset = dataset.changed(findings=[*dataset.findings, finding])
    return dataset.changed(is_put_right=True)


def require_answers(dataset: Dataset) -> Dataset:
    """Return the dataset with all its findings, or raise `OpenQuestions` if a run must not begin."""
    findings = quick_findings(dataset)
    if questions := [found for found in findings if found.action == "ask"]:
        raise OpenQuestions(questions)
    return dataset.changed(findings=findings, is_checked=True)
