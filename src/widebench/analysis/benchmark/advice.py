"""What to use, where it is decided by means over folds: for many datasets, or for one without predictions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from widebench.analysis.benchmark.elo import FEWEST_DATASETS_FOR_INTERVALS, interval
from widebench.analysis.benchmark.standings import Standings
from widebench.analysis.inputs.origins import timed_apart
from widebench.analysis.inputs.result_set import ResultSet

_ELO_DECIMALS = 4  # beyond which ratings differ only by the solver's noise


class Start(NamedTuple):
    """The models to start with on a new dataset."""

    models: list[str]  # several if their ratings are the same
    passed_over: dict[str, int]  # those rated higher, with the datasets on which they were measured without failure


class Lead(NamedTuple):
    """How the rated models stand against the first of them, when the datasets are resampled."""

    leaders: list[str]  # several if their ratings are the same
    close: list[str]  # it might not lead these
    untested: list[str]  # which share too few datasets with it


def where_to_start(standings: Standings) -> Start:
    """Return the best rated of the models that were measured, with no failure, on enough of the datasets."""
    results = standings.results
    measured = dict(zip(results.models.index, (results.measured & ~results.failed.any(2)).sum(0), strict=True))
    ratings = standings.leaderboard.set_index("model")["elo"].dropna()
    enough = max(FEWEST_DATASETS_FOR_INTERVALS, len(results.datasets) / 2)
    eligible = ratings[[name for name in ratings.index if measured[name] >= enough]]
    best = eligible.index[eligible >= eligible.max() - 10**-_ELO_DECIMALS].tolist()
    ahead = ratings.loc[: best[0]].index[:-1] if best else ratings.index
    return Start(best, {name: int(measured[name]) for name in ahead})


def elo_lead(standings: Standings) -> Lead | None:
    """Return who leads by Elo and how surely, or None unless two models are rated."""
    board = standings.leaderboard.dropna(subset="elo")
    if len(board) < 2:
        return None
    models, ratings = board["model"], board["elo"]
    draws = standings.elo.draws[:, standings.results.models.index.get_indexer(models)]
    least_gaps = np.round(interval(draws[:, :1] - draws[:, 1:])[0], _ELO_DECIMALS)
    leaders, rivals = models[ratings >= ratings.max() - 10**-_ELO_DECIMALS], models.iloc[1:]
    return Lead(leaders.tolist(), rivals[least_gaps <= 0].tolist(), rivals[np.isnan(least_gaps)].tolist())


def quickest(standings: Standings, result_set: ResultSet, models: Sequence[str]) -> tuple[str, float] | None:
    """Return the quickest of these models on one dataset, and its seconds a fit, if their times can be compared."""
    results = standings.results
    seconds = standings.ranked_scores.set_index("model")["fit_seconds"].reindex(models)
    columns = results.models.index.get_indexer(models)
    cut_short = (results.failed | results.substituted)[0, columns].any()  # their times are those until they failed
    if seconds.isna().any() or cut_short or timed_apart(result_set.description, models):
        return None
    return seconds.idxmin(), seconds.min()
