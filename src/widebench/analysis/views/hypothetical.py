"""What the averages make of an invented model (Figure 3 of Tschalzev et al. 2026)."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.analysis.aggregates import aggregates, evaluation_errors, win_shares
from widebench.analysis.elo import Elo
from widebench.analysis.results import Results
from widebench.analysis.standings import Standings

_HIGHER_IS_BETTER = {
    "elo": True,
    "mean_rank": False,
    "win_rate": True,
    "harmonic_rank": False,
    "normalized_score": True,
    "improvability": False,
}


def at_fixed_rank(standings: Standings) -> pd.DataFrame:
    """A model that has the same rank on every fold of every dataset."""
    ranks = range(1, standings.results.present.sum(1).max() + 2)
    return _table([{"rank": rank, **_placing(standings, _errors_at(standings, rank))} for rank in ranks])


def first_or_last(standings: Standings) -> pd.DataFrame:
    """A model that is first on some datasets, taken in a seeded random order, and last on the others."""
    datasets, models = standings.results.present.shape
    first, last = _errors_at(standings, 1), _errors_at(standings, models + 1)
    turn = np.random.default_rng(0).permutation(datasets)[:, None, None]
    rows = [
        {"datasets_first": count, **_placing(standings, np.where(turn < count, first, last))}
        for count in range(datasets + 1)
    ]
    return _table(rows)


def fold_errors_at(results: Results, rank: int) -> NDArray:
    """Dataset x 1 x fold: midway between its neighbours, or 1% beyond the best or the worst."""
    ordered = np.sort(results.errors, axis=1)  # absent models last
    rivals = results.present.sum(1)[:, None, None]
    ahead, behind = (np.take_along_axis(ordered, np.clip(place, 0, rivals - 1), 1) for place in (rank - 2, rank - 1))
    if rank == 1:
        return behind - 0.01 * np.abs(behind)
    return np.where(rank > rivals, ahead + 0.01 * np.abs(ahead), (ahead + behind) / 2)


def _table(rows: list[dict[str, float]]) -> pd.DataFrame:
    return pd.DataFrame(rows).astype({f"{name}_place": "Int64" for name in _HIGHER_IS_BETTER})


def _errors_at(standings: Standings, rank: int) -> NDArray:
    alone = replace(standings.results.take(models=slice(1)), errors=fold_errors_at(standings.results, rank))
    return evaluation_errors(alone, standings.options.unit)


def _placing(standings: Standings, errors: NDArray) -> dict[str, float]:
    """The newcomer's value on each average, and its place there among all the models."""
    joined = np.concatenate([standings.errors, errors], axis=2)
    elo = Elo(win_shares(joined), standings.elo.anchor)
    table = aggregates(joined).assign(elo=elo.ratings)
    placing = {name: table[name].iat[-1] for name in _HIGHER_IS_BETTER} | {"elo_is_bound": elo.bounds[-1]}
    for name, higher in _HIGHER_IS_BETTER.items():
        placing[f"{name}_place"] = (
            table[name].round(4 if name == "elo" else 12).rank(ascending=not higher, method="min").iat[-1]
        )
    return placing
