"""How much of the work has ended, and what failed."""

from collections.abc import Iterator

import pandas as pd

from widebench.analysis.result import Result
from widebench.report.page.sections.blocks import Block, Text, plain_table

_STATUSES = {
    "ok": "ended well",
    "failed": "failed",
    "imputed": "were imputed",
    "dropped": "were dropped by racing",
    "pending": "are still to do",
    "absent": "have no value",
}


def completeness(result: Result) -> Iterator[Block]:
    """Yield how many units have ended, and the causes of failures."""
    result_set = result.stored
    units = result_set.every_unit()
    if not result_set.metrics:
        units["status"] = units["status"].mask((units["status"] == "ok") & units["error"].isna(), "absent")
    counts = units["status"].value_counts()
    if len(result_set.datasets) == 1 and result.is_one_cohort and set(counts.index) <= {"ok", "dropped"}:
        return  # its verdict and its methods say all that there is
    said = [f"{counts[status]:,} {words}" for status, words in _STATUSES.items() if status in counts]
    paragraph = "A unit is one model on one fold of one dataset"
    paragraph += ", in one cell. " if len(result_set.cells) > 1 else ". "
    if counts.get("ok") == len(units):
        paragraph += f"All {len(units):,} have a result."
    else:
        paragraph += f"Of {len(units):,}, {', '.join(said)}."
    failed = units[units["status"] == "failed"]
    if (failed["reason"] == "out_of_memory").any():
        paragraph += (
            " In the strict view a failed unit takes the constant model's score. In the adaptive view, one that ran "
            "out of memory takes its model's score with fewer training samples."
        )
    elif result_set.for_metric:
        paragraph += " No fit ran out of memory, so the strict and the adaptive view of failures are the same."
    yield Text([paragraph])
    if len(result_set.cells) > 1 and counts.get("ok") != len(units):
        by_cell = pd.crosstab(units["cell"], units["status"]).reindex(map(str, result_set.cells), fill_value=0)
        yield plain_table(
            "completeness", "Units in each cell", by_cell.rename_axis(columns=None).reset_index(), folded=True
        )
    if len(failed):  # not their messages, which can quote the data
        by_cause = failed.fillna({"reason": "unknown"}).groupby(["model", "reason"])
        causes = by_cause["dataset"].agg(units="size", datasets="nunique")
        yield plain_table("failures", "Failures", causes.reset_index(), "'widebench status' gives the messages.")
