"""What is said of a chosen model of the time to an event."""

from collections.abc import Iterator
from typing import Any

from widebench.report.verdict.chosen import Chosen
from widebench.report.wording import number, span


def horizon_of(chosen: Chosen) -> Any:
    """Return the dataset's row of `Analysis.horizons`, or None if its task is another."""
    return next(chosen.rows(chosen.result.horizons).itertuples(), None)


def horizon_in_words(chosen: Chosen) -> str:
    """Return a sentence on the time at which predicted risks are judged, if there is one."""
    if (row := horizon_of(chosen)) is None:
        return ""
    origin = "" if row.given else ", which is about the median time of the events"
    return f"The horizon is at time {row.horizon:,g}{origin}."


def how_risk_groups_fare(chosen: Chosen) -> Iterator[str]:
    """Yield the Kaplan-Meier estimate of each risk group, at the last time of the curves up to the horizon."""
    if (row := horizon_of(chosen)) is None:
        return
    curves = chosen.rows(chosen.result.risk_groups)
    if curves["group"].nunique() < 2:
        yield f"{chosen.model} puts every held-out sample in one risk group."
        return
    known = curves[curves["time"] <= row.horizon].pivot(index="time", columns="group", values="survival").dropna()
    last = curves[curves["time"] == known.index[-1]]
    low, high = (f"{number(group.survival, 2)} ({span(group.low, group.high, 2)})" for group in last.itertuples())
    yield (
        f"At time {known.index[-1]:,g}, the share free of the event was {low} among held-out samples of low risk, "
        f"and {high} among those of high risk."
    )
