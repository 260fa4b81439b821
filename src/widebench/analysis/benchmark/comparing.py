"""One model against another, and against the time that it takes."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.analysis.benchmark.elo import FEWEST_DATASETS_FOR_INTERVALS, interval
from widebench.analysis.benchmark.frontier import FrontierTest
from widebench.analysis.benchmark.standings import Standings
from widebench.analysis.inputs.result_set import flip
from widebench.errors import UserError

_TWO_POINTS = 0.02


class Meeting(NamedTuple):
    """Two models on one dataset, by their positions."""

    ahead: int
    behind: int
    gap: float  # in the mean over folds
    p: float  # NaN if the folds are too few for the test
    is_clear: bool


def meetings(test: FrontierTest) -> Iterator[Meeting]:
    """Yield every two models of the test's only dataset, with no allowance for the number of pairs."""
    means, can_reject = test.results.means[0], test.can_reject()[0]
    for ahead, behind in combinations(test.order(0), 2):
        p = test.paired(0).p_value(ahead, behind) if can_reject else np.nan
        yield Meeting(ahead, behind, means[behind] - means[ahead], p, p < test.alpha)


def pairs(standings: Standings) -> pd.DataFrame:
    """Return a row for every two ranked models, in both orders: their Elo difference and win score."""
    results, elo = standings.results, standings.elo
    names = results.models.index
    order = names.get_indexer(standings.leaderboard["model"])
    model, rival = order[np.argwhere(~np.eye(len(order), dtype=bool)).T]
    means = np.where(results.measured, results.means, np.nan)
    ours, theirs = means[:, model], means[:, rival]
    wins, ties, losses = ours < theirs, ours == theirs, ours > theirs
    met, points = wins | ties | losses, wins + ties / 2
    # The resamples are gone through once for each pair, and then read from its other side too.
    first, rivals_of = model < rival, {pair: at for at, pair in enumerate(zip(model, rival, strict=True))}
    mirror = np.array([rivals_of[pair] for pair in zip(rival[first], model[first], strict=True)], int)

    def both_sides(one: NDArray, other: NDArray) -> NDArray:
        values = np.empty((*one.shape[:-1], len(model)))
        values[..., first], values[..., mirror] = one, other
        return values

    # Within each draw, where the anchor cancels. Rounded, so that equal ratings are not "above".
    gaps = np.round(elo.draws.T[model[first]] - elo.draws.T[rival[first]], 4).T
    with np.errstate(invalid="ignore"):  # 0 / 0 where two models never met
        drawn = ((points.T[first] @ elo.resamples.T) / (met.T[first].astype(float) @ elo.resamples.T)).T
        drawn[:, met.sum(0)[first] < FEWEST_DATASETS_FOR_INTERVALS] = np.nan
        gap_limits, win_limits, draws = interval(gaps), interval(drawn), np.isfinite(gaps).sum(0)
        columns = {
            "elo_difference": elo.ratings[model] - elo.ratings[rival],
            **dict(zip(("elo_low", "elo_high"), both_sides(gap_limits, 0 - gap_limits[::-1]), strict=True)),
            "share_above_zero": both_sides((gaps > 0).sum(0) / draws, (gaps < 0).sum(0) / draws),
            **{"wins": wins.sum(0), "ties": ties.sum(0), "losses": losses.sum(0)},
            "win_score": points.sum(0) / met.sum(0),
            **dict(zip(("win_low", "win_high"), both_sides(win_limits, 1 - win_limits[::-1]), strict=True)),
            "imputed": (results.present[:, model] & results.present[:, rival] & ~met).sum(0),
        }
    return pd.DataFrame({"model": names[model], "rival": names[rival], **columns})


def cost(standings: Standings) -> pd.DataFrame:
    """Return score against fit time, for the models that were measured on every dataset of the mean.

    Two points are 0.02 of a bounded score, or 2% of a loss.
    """
    results = standings.results
    board = standings.leaderboard.set_index("model").loc[results.models.index]
    counted = (results.datasets["metric"] == standings.metric).to_numpy()
    if board["mean_score"].notna().any() and counted.mean() > 1 / 2:
        basis, score, scale = standings.metric, board["mean_score"], results.datasets[counted].iloc[0]
        error = flip(score, scale)
        perfect = scale["perfect_score"]
    else:  # most of the datasets have no scale in common
        basis, score, counted = "improvability", board["improvability"], np.ones_like(counted)
        error, perfect = score, 1
    seconds = pd.DataFrame(results.fit_seconds[counted].transpose(1, 0, 2).reshape(len(board), -1)).median(axis=1)
    table = pd.DataFrame(
        {"basis": basis, "score": score, "median_fit_seconds": seconds.to_numpy(), "error": error.round(12)}
    )
    table = table[results.measured[counted].all(0)].dropna().sort_values(["median_fit_seconds", "error"], kind="stable")
    if table.empty:
        raise UserError("No model has fit times and a score on every dataset. A table gives times as fit_seconds.")

    error, seconds = table.pop("error").to_numpy(), table["median_fit_seconds"].to_numpy()
    no_worse = (error <= error[:, None]) & (seconds <= seconds[:, None])
    # Points of a bounded score, or else per cent of the best error.
    close = error <= error.min() + _TWO_POINTS * (perfect or abs(error.min())) + 1e-12
    earned = close & ~table.index.isin(standings.failed_fits())  # a failed fit is quick, and its score a stand-in
    return standings.with_failed_fits(
        table.assign(
            pareto=~(no_worse & ~no_worse.T).any(1),
            within_two_points=close,
            fastest_within_two_points=earned & (earned.cumsum() == 1),
        )
        .rename_axis("model")
        .reset_index()
    )
