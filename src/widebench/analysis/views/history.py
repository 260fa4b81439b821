"""The frontier as models arrived (Figures 8 and 9 of Tschalzev et al. 2026)."""

import re
from datetime import date

import numpy as np
import pandas as pd

from widebench.analysis.standings import Standings
from widebench.errors import UserError, listed


def parse_date(text: str) -> date:
    """A year or a month stands for its first day."""
    if found := re.fullmatch(r"(\d{4})(?:\.0|-(\d\d)(?:-(\d\d)(?:[ T][\d:]+)?)?)?", text):
        try:
            return date(*(int(part or 1) for part in found.groups()))
        except ValueError:
            pass
    raise UserError(f"{text!r} is not a date. Write it as 2024-03-31, 2024-03 or 2024.")


def history_by_dataset(standings: Standings, since: str | None) -> pd.DataFrame:
    results, judge, stricter = standings.results, standings.judge, standings.stricter
    released = results.models["released"]
    if released.isna().any():
        raise UserError(
            f"There is no date for {listed(released.index[released.isna()])}. "
            "Give a table with the columns model and released as --model-info, or use --exclude."
        )
    days = [parse_date(text) for text in released]
    start = min(days) if since is None else parse_date(since)
    arrival = np.array([max(day, start) for day in days])  # models of one day arrive together, so names decide nothing

    rows = []
    for dataset, name in enumerate(results.datasets.index):
        now = judge.statuses(dataset)
        for day in sorted(set(arrival)):
            among = arrival <= day
            then = judge.statuses(dataset, among)
            for model in np.flatnonzero(arrival == day).tolist():
                status, current = then.get(model, "missing"), now.get(model, "missing")
                confirmed = stricter.crowns(dataset, [model], among) if stricter and status == "irreplaceable" else None
                # A model with no rival yet displaced nobody.
                previously = status == "irreplaceable" and len(then) > 1 and current == "sufficient"
                rows.append((name, released.index[model], released.iat[model], status, confirmed, current, previously))
    columns = ["dataset", "model", "released", "status_on_arrival", "confirmed", "status", "previously_irreplaceable"]
    return pd.DataFrame(rows, columns=columns).astype({"confirmed": "boolean"})


def history(standings: Standings, since: str | None) -> pd.DataFrame:
    table = history_by_dataset(standings, since)
    counts = {
        "irreplaceable_on_arrival": table["status_on_arrival"] == "irreplaceable",
        "confirmed": table["confirmed"].fillna(False),
        "sufficient_on_arrival": table["status_on_arrival"].isin(["irreplaceable", "sufficient"]),
        "irreplaceable_now": table["status"] == "irreplaceable",
        "previously_irreplaceable": table["previously_irreplaceable"],
    }
    totals = pd.DataFrame(counts).groupby([table["model"], table["released"]], sort=False).sum().astype("Int64")
    return totals.assign(confirmed=totals["confirmed"].where([bool(standings.stricter)] * len(totals))).reset_index()
