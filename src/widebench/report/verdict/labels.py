"""Marking the scores that stand in for failed fits, wherever they are shown."""

from widebench.analysis.result import Result
from widebench.errors import counted, listed


def passed_over(result: Result) -> list[str]:
    """Return a sentence that names the ranked models with failed fits, if there are any."""
    units = result.result_set.units(result.options.cell) if result.is_one_cohort else result.units
    failed = result.result_set.ranked.intersection(units["model"][units["status"] == "failed"]).sort_values()
    return [f"Passed over for failed fits: {listed(failed)}."] if len(failed) else []


def model_labels(result: Result) -> dict[str, str]:
    """Return each model's name, with its role if it is not ranked, and its failed fits if it has any."""
    failed, labels = result.standings.failed_fits(), {}
    for name, role in result.result_set.models["role"].items():
        remarks = [] if role == "ranked" else [role]
        if name in failed:
            remarks.append(f"{counted(failed[name], 'fit')} failed")
        labels[name] = f"{name} ({', '.join(remarks)})" if remarks else name
    return labels


def failures_note(result: Result) -> str:
    """Return what a table of `model_labels` must add if any fit failed, with a space before it."""
    return " A failed fit has the score of a constant prediction." if result.standings.compared.failed.any() else ""
