"""The adaptive view: after a memory failure, the result at a smaller sample budget stands in."""

from collections.abc import Collection
from functools import cache
from typing import Any

import pandas as pd

from widebench.analysis.inputs.result_set import ResultSet
from widebench.protocol.grid import FULL, Cell

_MANIFEST = ["dataset", "features", "samples", "fold", "model", "used_samples"]
_TAKEN_OVER = ["error", "mcc", "fit"]


def fallback_chain(rows: int, budgets: Collection[int]) -> list[int]:
    """Return the budgets to try in turn: each the nearest to half the one before, ties going to the smaller."""
    chain: list[int] = []
    while smaller := [budget for budget in budgets if budget < rows]:
        rows = min((abs(2 * budget - rows), budget) for budget in smaller)[1]
        chain.append(rows)
    return chain


def adaptive_units(result_set: ResultSet, cell: Cell | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a cell's units with the stand-ins in place, and the manifest: a row for each memory failure."""
    units = result_set.units(cell)
    if cell is None:
        return units, pd.DataFrame(columns=_MANIFEST)

    @cache
    def finished(budget: int) -> dict[tuple[str, int, str], Any]:
        smaller = result_set.units(Cell(cell.features, budget))
        return {(unit.dataset, unit.fold, unit.model): unit for unit in smaller.itertuples() if unit.status == "ok"}

    budgets = [other.samples for other in result_set.cells if other.features == cell.features and other.samples != FULL]
    # A failed unit may not know its size, but the others of its fold do.
    sizes = units.groupby(["dataset", "fold"])["train_rows"].max()
    starved = units[(units["status"] == "failed") & (units["reason"] == "out_of_memory")]
    manifest, stand_ins = [], {}
    for unit in starved.sort_values(["dataset", "model", "fold"]).itertuples():
        key = (unit.dataset, unit.fold, unit.model)
        rows = sizes[unit.dataset, unit.fold] if cell.samples == FULL else cell.samples
        chain = [] if pd.isna(rows) else fallback_chain(int(rows), budgets)
        used = next((budget for budget in chain if key in finished(budget)), None)
        if used is not None:
            stand_ins[unit.Index] = finished(used)[key]
        manifest.append((unit.dataset, cell.features, cell.samples, unit.fold, unit.model, used))
    if stand_ins:
        units = units.copy()
        units.loc[list(stand_ins), "status"] = "substituted"
        for column in _TAKEN_OVER:
            units.loc[list(stand_ins), column] = [getattr(unit, column) for unit in stand_ins.values()]
    return units, pd.DataFrame(manifest, columns=_MANIFEST).astype({"used_samples": "Int64"})
