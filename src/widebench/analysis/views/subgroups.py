"""A leaderboard for each kind of dataset."""

import numpy as np
import pandas as pd

from widebench.analysis.standings import Standings
from widebench.errors import UserError


def leaderboards_by(standings: Standings, column: str) -> pd.DataFrame:
    kinds = standings.compared.datasets[column]
    if kinds.isna().all():
        raise UserError(
            f"No dataset has a {column}. Give a table with the columns dataset and {column} as --dataset-info."
        )
    kinds, boards = kinds.astype(object).where(kinds.notna(), "unknown"), {}
    for kind in sorted(set(kinds)):
        part = standings.compared.take(datasets=(kinds == kind).to_numpy())
        own = Standings(part.take(models=np.flatnonzero(part.present.any(0))), standings.options)
        boards[kind] = own.leaderboard.assign(anchor=own.anchor, metric=own.metric)
    return pd.concat(boards, names=[column]).reset_index(column).reset_index(drop=True)
