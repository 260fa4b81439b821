"""Which models to try, to reach the frontier."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.analysis.benchmark.standings import Standings


def _reaches(standings: Standings) -> NDArray[np.bool_]:
    """Return who is on the frontier, shaped (datasets, models), with the models in the leaderboard's order."""
    frontier = standings.frontier
    datasets, names = pd.factorize(frontier["dataset"])
    models = pd.Index(standings.leaderboard["model"])
    reaches = np.zeros((len(names), len(models)), bool)
    reaches[datasets, models.get_indexer(frontier["model"])] = frontier["status"].isin(["irreplaceable", "sufficient"])
    return reaches


def _cover(reaches: NDArray[np.bool_]) -> NDArray[np.bool_]:
    from scipy.optimize import Bounds, LinearConstraint, milp

    places = np.arange(models := reaches.shape[1])
    if len(reaches) and (everywhere := reaches.all(0)).any():
        return places == everywhere.argmax()
    costs = models**2 + places  # no sum of places outweighs one more model
    covering = LinearConstraint(reaches.astype(float), lb=1)
    return milp(costs, constraints=covering, integrality=1, bounds=Bounds(0, 1), options={"mip_rel_gap": 0}).x > 0.5


def smallest_set(standings: Standings) -> pd.DataFrame:
    """Return an exact set cover. Of several that are as small, the one highest on the leaderboard."""
    reaches = _reaches(standings)
    chosen = _cover(reaches := reaches[reaches.any(1)])
    own = reaches[:, chosen]
    table = standings.leaderboard.loc[chosen, ["model", "sufficient", "irreplaceable", "confirmed"]]
    return table.assign(only_one_in_set=own[own.sum(1) == 1].sum(0)).reset_index(drop=True)


def strategy(standings: Standings) -> pd.DataFrame:
    """Return the order of trial in Appendix B of Tschalzev et al. 2026. Ties go to the higher on the leaderboard."""
    board = standings.leaderboard
    # A model that cannot run on a dataset is no safer there than one that does badly.
    steps = {(board["fallible"] + board["missing"]).idxmin(): "robust default"}
    steps.setdefault(board["sufficient"].idxmax(), "most often sufficient")
    crowned = board[board["irreplaceable"] > 0].sort_values("irreplaceable", ascending=False, kind="stable")
    for position in crowned.index:
        steps.setdefault(position, "irreplaceable")
    table = board.loc[list(steps), ["model", "fallible", "sufficient", "irreplaceable", "confirmed"]]
    table.insert(1, "why", list(steps.values()))
    table.insert(0, "step", range(1, len(steps) + 1))
    reached = np.logical_or.accumulate(_reaches(standings)[:, list(steps)], axis=1).sum(0)
    return table.assign(datasets_reached=reached).reset_index(drop=True)
