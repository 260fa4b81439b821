"""A dataset's check, for the terminal."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, TimeElapsedColumn
from rich.table import Table

from widebench.data.findings import Finding, revealed
from widebench.errors import listed
from widebench.models.signal import PERMUTATIONS, Signal
from widebench.report.terminal.printing import plain, progress_bar
from widebench.report.wording import capitalised

_STYLES = {"error": "red", "warning": "yellow", "info": "dim"}
_ACTIONS = {"fix": "Put right", "ask": "Question", "withhold": "No score"}
_REASONS = {
    "too_few_samples": "it has too few samples",
    "too_few_features": "it has too few features",
    "cannot_be_split": "it cannot be split into folds",
    "no_signal": "it has no signal",
    "weak_signal": "its signal is too weak",
    "too_easy": "it is too easy",
    "target_leak": "a feature restates the target",
    "batch_confounding": "the batch predicts the target",
}


@contextmanager
def counting_permutations(output: Console) -> Iterator[Callable[[int], None]]:
    """Yield the function to call with the number of permutations done. Nothing shows before the first call."""
    bar = progress_bar(output, MofNCompleteColumn(), "permutations in", TimeElapsedColumn())
    task = bar.add_task("", total=PERMUTATIONS, visible=False)

    def on_progress(done: int) -> None:
        if not done:
            output.print("Testing the signal, which takes minutes on a large table. --quick leaves that out.")
        bar.update(task, completed=done, visible=True)

    with bar:
        yield on_progress


def for_own_use(findings: Sequence[Finding]) -> list[Finding]:
    """Return the findings without the registry's limits on size, and with its limits on the score as warnings."""
    kept = (found for found in findings if found.kind not in ("too_few_samples", "too_few_features"))
    return [
        found._replace(severity="warning") if found.kind in ("weak_signal", "too_easy") else found for found in kept
    ]


def worded(name: str, finding: Finding) -> tuple[str, str]:
    """Return a finding's heading, and its message without the dataset's name in front."""
    message = revealed(finding.advice)
    if message.startswith(f"{name}: "):
        message = capitalised(message.removeprefix(f"{name}: "))
    return _ACTIONS.get(finding.action, finding.severity.capitalize()), message


def print_findings(name: str, findings: Sequence[Finding], output: Console) -> None:
    grid = Table.grid(padding=(0, 1))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for finding in findings:
        heading, message = worded(name, finding)
        severity = plain(f"{heading}:", _STYLES[finding.severity])
        if output.is_terminal:
            grid.add_row(severity, plain(message))
        else:  # a grid would pad every line to the longest
            output.print(severity, plain(message))
    if grid.row_count or not findings:
        output.print(grid if findings else "Nothing was found.")


def describe_signal(signal: Signal) -> str:
    early = ", stopped once the test could not pass" if signal.permutations < PERMUTATIONS else ""
    return (
        f"Random forest: {signal.metric} {signal.score:.3f}; p = {signal.p_value:.3f} from {signal.permutations} "
        f"permutations{early}. Guessing scores {0.5 if signal.metric == 'concordance' else 0}."
    )


def describe_eligibility(name: str, eligible: bool | None, reasons: Sequence[str]) -> str:
    if eligible is None:
        return f"Nothing so far keeps {name} out of the registry. Run without --quick to test its signal."
    if eligible:
        return f"{name} is eligible for the registry: its size and its signal are within the limits."
    said = (_REASONS.get(kind, f"its question on {kind} is open") for kind in reasons)
    return f"{name} is not eligible for the registry: {listed(said)}."
