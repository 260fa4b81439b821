"""What to use, where it is decided by means over folds: for many datasets, or for one without predictions."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.analysis.benchmark.elo import ELO_DECIMALS, FEWEST_DATASETS_FOR_INTERVALS, interval
from widebench.analysis.benchmark.standings import Standings
from widebench.analysis.inputs.origins import timed_apart
from widebench.analysis.inputs.result_set import ResultSet
from widebench.analysis.significance import corrected_t
from widebench.tasks.task import FEWEST_ROWS


class Lead(NamedTuple):
    """How the rated models stand against the first of them, when the datasets are resampled."""

    leaders: list[str]  # several if their ratings are the same
    close: list[str]  # it might not lead these
    untested: list[str]  # which share too few datasets with it


class Unproven(NamedTuple):
    """A dataset on which the best model is not clearly better than a way of predicting without learning."""

    dataset: str
    rival: Literal["constant", "guessing"]
    too_few_groups: bool  # to tell


def unproven(standings: Standings, result_set: ResultSet) -> list[Unproven]:
    """Return those datasets. With predictions there are none: the corrected score decides, allowing for the choice."""
    if result_set.held_out is not None:
        return []

    def has_few_groups(name: str) -> bool:
        groups = result_set.facts[name].groups if result_set.facts else None
        return groups is not None and groups < FEWEST_ROWS

    scores = standings.scores
    is_constant = scores["model"].map(standings.compared.models["role"]) == "baseline"
    constant = scores["dataset"][is_constant & scores["standing"].isin(["tied", "better"])].tolist()
    guessed = [name for name in _no_better_than_guessing(standings) if name not in constant]
    return [
        *(Unproven(name, "constant", has_few_groups(name)) for name in constant),
        *(Unproven(name, "guessing", has_few_groups(name)) for name in guessed),
    ]


def _no_better_than_guessing(standings: Standings) -> Iterator[str]:
    """Yield the datasets ranked by macro-F1 on which the best model's MCC is not clearly above 0.

    On macro-F1 a coin beats a constant: 0.50 to 0.33, for two equal classes. The MCC of both is 0.
    """
    results = standings.results
    for dataset, about in enumerate(results.datasets.itertuples()):
        mcc = results.mcc[dataset, np.nanargmin(results.means[dataset]), : about.folds]
        if about.metric == "macro_f1" and _could_be_zero(mcc, about.test_share, standings.options.alpha):
            yield about.Index


def _could_be_zero(mcc: NDArray, test_share: float, alpha: float) -> bool:
    if len(mcc) < 2 or np.isnan([*mcc, test_share]).any():
        return False
    return not corrected_t(np.stack([1 - mcc, np.ones_like(mcc)]), test_share).beats(0, 1, alpha)


def tied_with_best(standings: Standings) -> list[str]:
    """Return the models of one dataset that are the best or cannot be told from it, and had no failed fit."""
    scores = standings.earned_scores
    return scores["model"][scores["tied_with_best"].fillna(False)].tolist()


def leaders(standings: Standings) -> list[str]:
    """Return the first model, or those that are level: by score on one dataset, mean rank on a few, or else Elo."""
    datasets = len(standings.results.datasets)
    if datasets == 1:
        return standings.best_earned["model"].tolist()
    board = standings.leaderboard
    is_rated = datasets >= FEWEST_DATASETS_FOR_INTERVALS
    merit = board["elo"].round(ELO_DECIMALS) if is_rated else -board["mean_rank"].round(9)
    return board["model"][merit == merit.max()].tolist()


def places(standings: Standings) -> pd.Series:
    """Return the place of each model that has one, from 1: by score on one dataset, or else by Elo."""
    board = standings.leaderboard.loc[lambda board: board["datasets"] > 0].set_index("model")
    merit = -board["mean_rank"] if len(standings.results.datasets) == 1 else board["elo"]
    return merit.round(ELO_DECIMALS).rank(ascending=False, method="min").dropna()


def elo_lead(standings: Standings) -> Lead | None:
    """Return who leads by Elo and how surely, or None unless two models are rated."""
    board = standings.leaderboard.dropna(subset="elo")
    if len(board) < 2:
        return None
    models, ratings = board["model"], board["elo"]
    draws = standings.elo.draws[:, standings.results.models.index.get_indexer(models)]
    least_gaps = np.round(interval(draws[:, :1] - draws[:, 1:])[0], ELO_DECIMALS)
    leaders, rivals = models[ratings >= ratings.max() - 10**-ELO_DECIMALS], models.iloc[1:]
    return Lead(leaders.tolist(), rivals[least_gaps <= 0].tolist(), rivals[np.isnan(least_gaps)].tolist())


def quickest(standings: Standings, result_set: ResultSet, models: Sequence[str]) -> tuple[str, float] | None:
    """Return the quickest of these models on one dataset, and its seconds a fit, if their times can be compared."""
    results = standings.results
    seconds = standings.fit_seconds.iloc[0].reindex(models)
    columns = results.models.index.get_indexer(models)
    cut_short = (results.failed | results.substituted)[0, columns].any()  # their times are those until they failed
    if seconds.isna().any() or cut_short or timed_apart(result_set.description, models):
        return None
    return seconds.idxmin(), seconds.min()
