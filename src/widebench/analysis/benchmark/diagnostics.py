"""How the ways of ranking relate to each other and to the test's level, and what they make of an invented model."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.analysis.benchmark.aggregates import aggregates, evaluation_errors, win_shares
from widebench.analysis.benchmark.cell_results import CellResults
from widebench.analysis.benchmark.elo import Elo
from widebench.analysis.benchmark.frontier import frontier_counts, frontier_table
from widebench.analysis.benchmark.standings import Standings
from widebench.errors import UserError

ALPHAS = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 1.0)
_TOP = 10
_AVERAGES = ["elo", "mean_rank", "win_rate", "improvability", "normalized_score", "harmonic_rank"]
_COUNTS = ["rank_over_3_count", "rank_1_count"]
_FROM_TESTS = ["significant_normalized_rank", "fallible", "sufficient", "irreplaceable"]
_HIGHER_IS_BETTER = {
    "elo": True,
    "mean_rank": False,
    "win_rate": True,
    "harmonic_rank": False,
    "normalized_score": True,
    "improvability": False,
}


def metric_correlations(standings: Standings) -> pd.DataFrame:
    """Return Pearson's r over the models in the top 10 by Elo, improvability, irreplaceability or sufficiency."""
    board = standings.leaderboard.loc[lambda board: board["datasets"] > 0]
    tested = standings.test.can_reject().any()
    merits = [board["elo"].round(4), -board["improvability"].round(12)]
    merits += [board[count].where(board[count] > 0) for count in ("irreplaceable", "sufficient") if tested]
    in_top = pd.concat([merit.rank(ascending=False, method="min") <= _TOP for merit in merits], axis=1).any(axis=1)
    if in_top.sum() < 3:
        raise UserError("Correlations need at least three ranked models. Add models.")
    board = board.assign(elo=board["elo"].mask(board["elo_is_bound"]))  # a bound's size is the ridge's doing
    columns = _AVERAGES + _COUNTS + _FROM_TESTS if tested else _AVERAGES + _COUNTS
    correlations = board.loc[in_top, columns].astype(float).corr()
    return correlations.rename_axis("metric").reset_index()


def alpha_sensitivity(standings: Standings) -> pd.DataFrame:
    """Return the frontier counts at each level. The stricter test keeps its own, so `confirmed` means one thing."""
    tests = [replace(standings.test, alpha=alpha) for alpha in sorted({*ALPHAS, standings.test.alpha})]
    counts = {
        test.alpha: frontier_counts(frontier_table(test, standings.stricter, ranks=False), bool(standings.stricter))
        for test in tests
        if test.can_reject().any()
    }
    order = standings.leaderboard["model"]
    return pd.concat({alpha: table.loc[order] for alpha, table in counts.items()}, names=["alpha"]).reset_index()


def significant_ranks(standings: Standings) -> pd.DataFrame:
    """Return the bars of Figure 4 of Tschalzev et al. 2026. All but `confirmed` add up to the number of datasets."""
    frontier = standings.frontier
    status, rank = frontier["status"].to_numpy(), frontier["significant_rank"].to_numpy(int, na_value=0)
    bars = {
        "irreplaceable": status == "irreplaceable",
        "shared_first": status == "sufficient",
        "second": (status == "redundant") & (rank == 2),
        "third": (status == "redundant") & (rank == 3),
        "fourth_or_lower": (status == "redundant") & (rank > 3),
        "fallible": status == "fallible",
        "missing": status == "missing",
    }
    board = standings.leaderboard
    model = pd.Index(board["model"]).get_indexer(frontier["model"])
    counts = {name: np.bincount(model[chosen], minlength=len(board)) for name, chosen in bars.items()}
    return pd.DataFrame({"model": board["model"], **counts, "confirmed": board["confirmed"]})


def at_fixed_rank(standings: Standings) -> pd.DataFrame:
    """Return the places of an invented model with one rank on every fold (Figure 3 of Tschalzev et al. 2026)."""
    ranks = range(1, standings.results.present.sum(1).max() + 2)
    return _placings_table([{"rank": rank, **_placing(standings, _errors_at(standings, rank))} for rank in ranks])


def first_or_last(standings: Standings) -> pd.DataFrame:
    """Return the places of a model that is first on some datasets, in a seeded random order, and last on the rest."""
    datasets, models = standings.results.present.shape
    first, last = _errors_at(standings, 1), _errors_at(standings, models + 1)
    turn = np.random.default_rng(0).permutation(datasets)[:, None, None]
    rows = [
        {"datasets_first": count, **_placing(standings, np.where(turn < count, first, last))}
        for count in range(datasets + 1)
    ]
    return _placings_table(rows)


def fold_errors_at(results: CellResults, rank: int) -> NDArray:
    """Return errors shaped (datasets, 1, folds): midway between a rank's neighbours, or 1% beyond the end."""
    ordered = np.sort(results.errors, axis=1)  # absent models last
    rivals = results.present.sum(1)[:, None, None]
    ahead = np.take_along_axis(ordered, np.clip(rank - 2, 0, rivals - 1), 1)
    behind = np.take_along_axis(ordered, np.clip(rank - 1, 0, rivals - 1), 1)
    if rank == 1:
        return behind - 0.01 * np.abs(behind)
    return np.where(rank > rivals, ahead + 0.01 * np.abs(ahead), (ahead + behind) / 2)


def _placings_table(rows: list[dict[str, float]]) -> pd.DataFrame:
    return pd.DataFrame(rows).astype({f"{name}_place": "Int64" for name in _HIGHER_IS_BETTER})


def _errors_at(standings: Standings, rank: int) -> NDArray:
    alone = replace(standings.results.take(models=slice(1)), errors=fold_errors_at(standings.results, rank))
    return evaluation_errors(alone, standings.options.unit)


def _placing(standings: Standings, errors: NDArray) -> dict[str, float]:
    """Return the newcomer's value on each average, and its place there among all the models."""
    joined = np.concatenate([standings.errors, errors], axis=2)
    elo = Elo(win_shares(joined), standings.elo.anchor)
    table = aggregates(joined).assign(elo=elo.ratings)
    placing = {name: table[name].iat[-1] for name in _HIGHER_IS_BETTER} | {"elo_is_bound": elo.bounds[-1]}
    for name, higher in _HIGHER_IS_BETTER.items():
        placing[f"{name}_place"] = (
            table[name].round(4 if name == "elo" else 12).rank(ascending=not higher, method="min").iat[-1]
        )
    return placing
