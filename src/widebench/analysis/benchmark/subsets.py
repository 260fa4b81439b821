"""How the ranking and the frontier move from cell to cell, and between kinds of dataset."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd

from widebench.analysis.benchmark.aggregates import aggregates
from widebench.analysis.benchmark.standings import Standings
from widebench.errors import UserError, listed
from widebench.protocol.grid import Cell


def _by_cell(tables: Mapping[Cell, pd.DataFrame]) -> pd.DataFrame:
    parts = []
    for cell, table in tables.items():
        sizes = pd.DataFrame({"features": cell.features, "samples": cell.samples}, table.index, dtype=object)
        parts.append(pd.concat([sizes, table], axis=1))
    return pd.concat(parts, ignore_index=True)


def _labelled_board(standings: Standings) -> pd.DataFrame:
    return standings.leaderboard.assign(anchor=standings.anchor, metric=standings.metric)


def grid_frontier(grid: Mapping[Cell, Standings]) -> pd.DataFrame:
    """Return each cell's frontier, in one table."""
    return _by_cell({cell: standings.frontier for cell, standings in grid.items()})


def grid_leaderboards(grid: Mapping[Cell, Standings]) -> pd.DataFrame:
    """Return each cell's leaderboard, in one table."""
    return _by_cell({cell: _labelled_board(standings) for cell, standings in grid.items()})


def rank_paths(grid: Mapping[Cell, Standings]) -> pd.DataFrame:
    """Return each cell's ranking on only the (dataset, model) results that all of the cells have."""
    if len(grid) < 2:
        raise UserError("There is only one cell with results. Run more with --features or --samples.")
    present = [pd.DataFrame(s.results.present, s.results.datasets.index, s.results.models.index) for s in grid.values()]
    common = reduce(lambda a, b: np.logical_and(*a.align(b, join="inner")), present)
    common = common.loc[common.any(axis=1), common.any(axis=0)]
    if common.empty:
        raise UserError(f"No dataset has a model's results in all of {listed(grid)}. Choose fewer with --cells.")

    tables = {}
    for cell, standings in grid.items():
        results = standings.results
        part = results.take(
            results.datasets.index.get_indexer(common.index), results.models.index.get_indexer(common.columns)
        )
        errors = np.where(common.to_numpy()[..., None], part.errors, np.nan)
        alike = Standings(replace(part, errors=errors), standings.options)
        mean_rank = aggregates(alike.errors)["mean_rank"]
        merit = -mean_rank if len(common) == 1 else pd.Series(alike.elo.ratings)  # one dataset has no Elo
        rank = merit.round(4).rank(ascending=False)
        table = {"model": common.columns, "rank": rank, "elo": alike.elo.ratings, "mean_rank": mean_rank}
        ranking = pd.DataFrame(table).assign(datasets=common.sum().to_numpy())
        tables[cell] = alike.with_failed_fits(ranking).sort_values(["rank", "model"])
    return _by_cell(tables)


def cell_correlations(grid: Mapping[Cell, Standings]) -> pd.DataFrame:
    """Return the Spearman correlations between the cells' rankings."""
    paths = rank_paths(grid)
    cell = paths["features"].astype(str) + "x" + paths["samples"].astype(str)
    ranks = paths.assign(cell=cell).pivot(index="model", columns="cell", values="rank")[list(map(str, grid))]
    return ranks.corr("spearman").rename_axis(index="cell", columns=None).reset_index()


def leaderboards_by(standings: Standings, column: str) -> pd.DataFrame:
    """Return a leaderboard for each value in a column of the table of datasets."""
    kinds = standings.compared.datasets[column]
    if kinds.isna().all():
        raise UserError(
            f"No dataset has a {column}. Give a table with the columns dataset and {column} as --dataset-info."
        )
    kinds, boards = kinds.astype(object).where(kinds.notna(), "unknown"), {}
    for kind in sorted(set(kinds)):
        part = standings.compared.take(datasets=(kinds == kind).to_numpy())
        part = part.take(models=np.flatnonzero(part.present.any(0)))
        boards[kind] = _labelled_board(Standings(part, standings.options))
    return pd.concat(boards, names=[column]).reset_index(column).reset_index(drop=True)
