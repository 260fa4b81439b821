"""Which model to try first on a new dataset of some task and modality. docs/report.md explains the rule."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.analysis.benchmark.elo import ELO_DECIMALS, FEWEST_DATASETS_FOR_INTERVALS, POINTS, strengths
from widebench.analysis.benchmark.standings import Standings
from widebench.errors import UserError
from widebench.protocol.grid import Cell

WORTH_OF_THE_REST = 5  # datasets of a kind that all the others together count as, at most
_COLUMNS = [
    *("modality", "task", "features", "samples", "datasets", "other_datasets"),
    *("first", "mean_rank", "models", "fit_seconds", "second", "second_wins", "best_on_these"),
]


class Start(NamedTuple):
    """The models to try on a new dataset of one kind."""

    datasets: NDArray[np.bool_]  # those of that kind
    ratings: pd.Series  # of the models that can be recommended, best first
    passed_over: dict[str, int]  # those rated higher, with the kind's datasets on which they were measured soundly

    @property
    def models(self) -> list[str]:
        """The first, or several if their ratings are the same."""
        return self.ratings.index[self.ratings == self.ratings.max()].tolist()


def tasks_of(standings: Standings, modality: str | None = None) -> list[str | None]:
    """Return the tasks of a modality's datasets, or of all. It is None alone unless each dataset's is known."""
    datasets = standings.results.datasets
    tasks = datasets["task"][datasets["modality"] == modality] if modality else datasets["task"]
    return [None] if tasks.isna().any() else sorted(set(tasks))


def where_to_start(standings: Standings, task: str | None = None, modality: str | None = None) -> Start:
    """Rate the models for one kind of dataset, and keep those that were measured, with no failure, on enough of it.

    The best model on a few datasets is mostly the luckiest, so the other datasets keep some weight in the rating.
    """
    results = standings.results
    own, weights = np.ones(len(results.datasets), bool), np.ones(len(results.datasets))
    for column, wanted in (("task", task), ("modality", modality)):
        if wanted is not None:
            own &= (results.datasets[column] == wanted).to_numpy()
            weights = np.where(own, 1, weights * WORTH_OF_THE_REST / max(weights[~own].sum(), WORTH_OF_THE_REST))
    sound = results.measured & ~results.failed.any(2)
    ratings = _ratings(standings, weights, own)
    here = pd.Series(sound[own].sum(0), results.models.index)
    is_tried = (sound.sum(0) >= FEWEST_DATASETS_FOR_INTERVALS) & (here >= own.sum() / 2)
    eligible = ratings[is_tried[ratings.index]]
    ahead = ratings.index[ratings > eligible.max()] if len(eligible) else ratings.index
    return Start(own, eligible, {name: int(here[name]) for name in ahead})


def _ratings(standings: Standings, weights: NDArray, own: NDArray) -> pd.Series:
    """Return the Elo, with these weights for the datasets, of the rated models that ran on any of `own`."""
    results = standings.results
    ratings = pd.Series(POINTS * strengths(np.tensordot(weights, standings.elo.wins, 1)[None])[0], results.models.index)
    rated = np.isfinite(standings.elo.ratings) & results.present[own].any(0)
    return ratings[rated].round(ELO_DECIMALS).sort_values(ascending=False, kind="stable")


def try_first(by_cell: Mapping[Cell | None, Standings], only: str | None) -> pd.DataFrame:
    """Return a row for each modality, task and cell. `only` keeps to one modality; otherwise None stands for any."""
    rows = [
        (modality, task, cell and cell.features, cell and cell.samples, *found)
        for cell, standings in by_cell.items()
        for modality in ([only] if only else [None, *_modalities(standings)])
        for task in tasks_of(standings, modality)
        for found in _evidence(standings, where_to_start(standings, task, modality))
    ]
    if not rows:
        raise UserError(
            f"Advice needs two models that were measured on {FEWEST_DATASETS_FOR_INTERVALS} datasets. Add datasets."
        )
    table = pd.DataFrame(rows, columns=_COLUMNS, dtype=object).infer_objects()
    return table.sort_values(["modality", "task"], na_position="first", kind="stable", ignore_index=True)


def _modalities(standings: Standings) -> list[str]:
    return sorted(set(standings.results.datasets["modality"].dropna()))


def _evidence(standings: Standings, start: Start) -> Iterator[tuple]:
    """Yield the first two models with how they fared on the datasets of their kind, unless there are not two."""
    if len(start.ratings) < 2:
        return
    results, own = standings.results, start.datasets
    errors = pd.DataFrame(np.where(results.measured, results.means, np.nan)[own], columns=results.models.index)
    first, second = start.ratings.index[:2]
    alone = _ratings(standings, own.astype(float), own)[start.ratings.index]
    seconds = standings.fit_seconds[first][own].dropna().median()
    ranks = errors.rank(axis=1)[first].mean(), int(errors.notna().any().sum())
    wins = int((errors[second] < errors[first]).sum())
    yield int(own.sum()), int((~own).sum()), first, *ranks, seconds, second, wins, alone.idxmax()
