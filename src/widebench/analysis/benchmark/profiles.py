"""What is known of each ranked model: its terms, its place, its cost, its failures, and where it stands out."""

import pandas as pd

from widebench.analysis.benchmark.advice import places
from widebench.analysis.benchmark.standings import Standings


def profiles(standings: Standings, units: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each ranked model, best first. Failures are those among `units`, of whichever cells."""
    results, board = standings.results, standings.leaderboard.set_index("model")
    table = results.models.loc[board.index, ["family", "summary", "licence", "pretrained_on"]].rename_axis("model")
    seconds = standings.fit_seconds[board.index]
    ended = units.loc[units["status"].isin(["ok", "failed"]), ["dataset", "model", "status", "reason"]]
    failed = ended[ended["status"] == "failed"]
    frontier = standings.frontier
    frontier = frontier[frontier["dataset"].isin(results.datasets.index[standings.test.can_reject()])]
    crowns = frontier[(frontier["status"] == "irreplaceable") & (frontier["failed_fits"] == 0)]
    ran = standings.frontier[standings.frontier["status"] != "missing"]

    def joined(rows: pd.DataFrame, values: pd.Series) -> list[str | None]:
        pairs = {pair for pair in zip(rows["model"].tolist(), values.tolist(), strict=True) if pd.notna(pair[1])}
        return [", ".join(sorted(value for own, value in pairs if own == name)) or None for name in board.index]

    return table.assign(
        tasks=joined(ran, ran["dataset"].map(results.datasets["task"])),
        place=places(standings).reindex(board.index).astype("Int64"),
        datasets=board["datasets"],
        fit_seconds=seconds.median(),
        most_fit_seconds=seconds.max(),
        fits=ended["model"].value_counts().reindex(board.index, fill_value=0),
        failed_fits=failed["model"].value_counts().reindex(board.index, fill_value=0),
        causes=joined(failed, failed["reason"]),
        failed_on=joined(failed, failed["dataset"]),
        irreplaceable_on=joined(crowns, crowns["dataset"]),
        fallible_on=joined(poor := frontier[frontier["status"] == "fallible"], poor["dataset"]),
    ).reset_index()
