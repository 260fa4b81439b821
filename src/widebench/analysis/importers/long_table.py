"""A table with a row for each dataset, model and fold."""

import pandas as pd

from widebench.analysis.source import DATASET_COLUMNS, MODEL_COLUMNS, UNIT_COLUMNS, Source, with_columns
from widebench.errors import UserError, listed


def long_source(table: pd.DataFrame, name: str) -> Source:
    if absent := [column for column in ("dataset", "model", "fold", "error") if column not in table]:
        raise UserError(
            f"{name} lacks {listed(map(repr, absent))}. It needs the columns dataset, model, fold and error."
        )
    units = with_columns(table.astype({"dataset": str, "model": str}), UNIT_COLUMNS)
    if units.duplicated(["dataset", "model", "fold"]).any():
        raise UserError(f"{name} has several rows for one dataset, model and fold. Keep one of each.")
    datasets = with_columns(pd.DataFrame(index=units["dataset"].unique()), DATASET_COLUMNS)
    models = with_columns(pd.DataFrame(index=units["model"].unique()), MODEL_COLUMNS)
    return Source(name, datasets, models, lambda cell: units)
