"""What is wrong with a dataset, and whether it is eligible for the registry."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from os import PathLike
from typing import Any, Self

from widebench.analysis.caveats import unequal_folds
from widebench.analysis.inputs.scored import SCORES_FILE
from widebench.data.checks.actions import put_right, quick_findings
from widebench.data.checks.duplicates import as_points
from widebench.data.checks.size import size_findings
from widebench.data.checks.values import outliers, raw_counts
from widebench.data.dataset import Dataset
from widebench.data.detection import is_gap
from widebench.data.findings import Finding, revealed
from widebench.engine.pool import worker_count
from widebench.errors import UserError
from widebench.models.signal import FOLDS, Signal, measure_signal, signal_findings
from widebench.protocol.eligibility import eligible
from widebench.protocol.splits import make_splits
from widebench.report.page.sections.checkup import check_sections
from widebench.store.database import DATABASE, MANIFEST
from widebench.tasks import TASKS, TaskName
from widebench.workflows.load import load
from widebench.workflows.report import page_path, write_sections

_GRAVEST_FIRST = ("error", "warning", "info")


@dataclass(frozen=True)
class Check:
    """What `check` found. The size and the classes are the dataset's as it was given."""

    name: str
    samples: int
    features: int
    task: TaskName
    classes: dict[str, int]
    missing_share: float
    findings: list[Finding]
    signal: Signal | None  # None if no forest was fitted
    events: int | None = None  # for survival

    @property
    def reasons(self) -> list[str]:
        """The kinds of the findings that keep it out of the registry."""
        return list(dict.fromkeys(finding.kind for finding in self.findings if finding.severity == "error"))

    @property
    def eligible(self) -> bool | None:
        """None if nothing speaks against it but the signal was not tested."""
        if self.reasons:
            return False
        return None if self.signal is None else True

    def with_ids(self) -> Self:
        """Return a copy whose findings name samples by their ids."""
        return replace(self, findings=[found._replace(message=revealed(found.message)) for found in self.findings])

    def to_dict(self) -> dict[str, Any]:
        """Return it as `widebench check --format json` prints it."""
        findings = [finding.as_dict() | {"message": revealed(finding.advice)} for finding in self.findings]
        facts = {name: value for name, value in asdict(self).items() if name != "events" or value is not None}
        return facts | {"findings": findings, "eligible": self.eligible, "reasons": self.reasons}


def check(
    data: Dataset | str, quick: bool = False, *, jobs: int | None = None, report: str | PathLike[str] | None = None
) -> Check:
    """Look for leaks and faults in a dataset, and test whether it has a signal.

    Parameters
    ----------
    data : Dataset or registry id
    quick : bool
        Fit nothing, which leaves out the random forest and its permutation test.
    jobs : int, optional
        Cores for the permutation test. The default is all of them.
    report : path, optional
        Also write a page that shows the samples and the findings. It names samples, so it cannot go in a run's folder.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(40, 2000))
    >>> check(Dataset(X, ["case", "control"] * 20), quick=True).reasons
    ['too_few_samples']
    """
    if not isinstance(data, Dataset | str):
        raise UserError(f"A {type(data).__name__} is not a dataset. Pass wb.Dataset(X, y) or wb.load(...).")
    return examine(load(data) if isinstance(data, str) else data, quick, jobs, lambda done: None, report).with_ids()


def examine(
    given: Dataset,
    quick: bool,
    jobs: int | None,
    on_progress: Callable[[int], None],
    report: str | PathLike[str] | None = None,
) -> Check:
    """Return the check, with its ids still guarded. `on_progress` gets the number of permutations done."""
    if jobs is not None and jobs < 1:
        raise UserError(f"jobs cannot be {jobs}. It should be at least 1.")
    if report is not None:
        require_a_place_apart(report)
    given = put_right(given)
    dataset, signal, findings = given, None, []
    try:
        dataset = eligible(given)
        splits = make_splits(dataset, FOLDS, repeats=1, seed=0)
    except UserError as error:
        findings.append(Finding("cannot_be_split", "error", str(error)))
    else:
        sizes = [len(test) for _, test in splits]
        if dataset.cohorts is None and (unequal := unequal_folds(dataset.name, sizes)):  # cohorts are scored by size
            findings.append(Finding("unequal_folds", "warning", unequal))
        if not quick:
            signal = measure_signal(dataset, worker_count(jobs), on_progress)
            findings += signal_findings(dataset, signal)
    findings += [*size_findings(dataset), *quick_findings(dataset)]
    findings += [*outliers(dataset, as_points(dataset.X)), *raw_counts(dataset)]
    task = TASKS[given.task]
    result = Check(
        name=given.name,
        samples=given.X.shape[0],
        features=given.X.shape[1],
        task=given.task,
        classes={str(label): size for label, size in task.class_sizes(given.y).items()},
        missing_share=float(is_gap(given.X).mean()),
        findings=sorted(findings, key=lambda finding: _GRAVEST_FIRST.index(finding.severity)),
        signal=signal,
        events=task.events(given.y),
    )
    if report is not None:
        sections = check_sections(given, result.findings, signal)
        write_sections("check", f"A look at {given.name}", sections, report, None, ())
    return result


def require_a_place_apart(report: str | PathLike[str]) -> None:
    """Raise `UserError` unless the path is that of a page outside any run or release."""
    for folder in page_path(report).resolve().parents:
        if (folder / DATABASE).is_file() or all((folder / name).is_file() for name in (MANIFEST, SCORES_FILE)):
            raise UserError(
                f"The page shows single samples, and {folder} is a run or a release, which is made to be shared. "
                "Choose another place for --report."
            )
