"""One dataset's units and held-out predictions, fold by fold."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
import pandas as pd

from widebench.analysis.inputs.result_set import ResultSet
from widebench.protocol.grid import Cell
from widebench.tasks.task import HeldOut


class Folds:
    """The folds that one dataset has in a cell. In an unfinished run, another cell may have more or fewer."""

    def __init__(self, result_set: ResultSet, dataset: str, cell: Cell) -> None:
        self.result_set, self.dataset, self.cell = result_set, dataset, cell
        self.facts = result_set.facts[dataset]
        self._own: dict[Cell, pd.DataFrame] = {}
        self._tables: dict[tuple[Cell, str], pd.DataFrame] = {}
        self.labels = sorted(set(self._units(cell)["fold"]))

    def _units(self, cell: Cell) -> pd.DataFrame:
        if cell not in self._own:
            units = self.result_set.units(cell)
            self._own[cell] = units[units["dataset"] == self.dataset]
        return self._own[cell]

    def table(self, cell: Cell, column: str) -> pd.DataFrame:
        """Return a column of a cell's units as models x folds, with gaps."""
        if (cell, column) not in self._tables:  # pandas' pivot takes several times as long
            units, folds = self._units(cell), pd.Index(self.labels, name="fold")
            (row, models), place = pd.factorize(units["model"], sort=True), folds.get_indexer(units["fold"])
            values = np.full((len(models), len(folds)), np.nan, object)
            values[row[place >= 0], place[place >= 0]] = units[column].to_numpy()[place >= 0]
            self._tables[cell, column] = pd.DataFrame(values, models.rename("model"), folds, dtype=object)
        return self._tables[cell, column]

    def fits(self, cell: Cell) -> pd.DataFrame:
        """Return the keys of the fits that ended well, as models x folds."""
        return self.table(cell, "fit").where(self.table(cell, "status") == "ok")

    def held_out(self, fold: int, keys: Iterable[str]) -> HeldOut:
        """Return a fold's held-out rows, with the predictions of these fits."""
        assert self.result_set.held_out is not None
        return self.result_set.held_out(self.dataset, int(fold), list(keys))

    def repeats(self, keys: pd.DataFrame) -> Iterator[list[HeldOut]]:
        """Yield each repeat's folds, with the predictions of the fits in a table of models x folds."""
        by_fold = zip(keys.columns, keys.to_numpy().T, strict=True)
        for _, folds in groupby(by_fold, lambda pair: pair[0] // self.facts.folds):
            yield [self.held_out(fold, of_fold[pd.notna(of_fold)]) for fold, of_fold in folds]

    def predictions(self, model: str, cell: Cell) -> list[list[HeldOut]]:
        """Return the held-out predictions of a model whose fits all ended well, as repeats of folds."""
        return list(self.repeats(self.fits(cell).loc[[model]]))
