"""A user's changes to a source: who is ranked, and what the table does not say."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from widebench.analysis.source import Source
from widebench.errors import UserError, listed, require_known
from widebench.protocol.grid import Cell


def with_roles(
    source: Source, include: Collection[str], exclude: Collection[str], reference: Collection[str]
) -> Source:
    named = [*set(include), *set(exclude), *set(reference)]
    for name in named:
        require_known("model", name, source.models.index)
    if twice := sorted({name for name in named if named.count(name) > 1}):
        raise UserError(f"{listed(twice)}: name a model in only one of --include, --exclude and --reference.")
    models = source.models.drop(index=list(exclude))
    models.loc[list(include), "role"] = "ranked"
    models.loc[list(reference), "role"] = "reference"

    def units(cell: Cell | None) -> pd.DataFrame:
        table = source.units(cell)
        return table[~table["model"].isin(exclude)]

    return replace(source, models=models, units=units)


def with_test_share(source: Source, share: float | None) -> Source:
    if share is None:
        return source
    if not 0 < share < float("inf"):
        raise UserError(f"--test-share is {share}. Give held-out rows over training rows, such as 0.25 for 5 folds.")
    return replace(source, datasets=source.datasets.fillna({"test_share": share}))
