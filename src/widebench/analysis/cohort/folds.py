"""One dataset's units and held-out predictions, fold by fold."""

from collections.abc import Iterator

import pandas as pd

from widebench.analysis.inputs.result_set import ResultSet
from widebench.errors import UserError
from widebench.protocol.grid import Cell
from widebench.tasks.task import HeldOut


class Folds:
    """The folds that one dataset has in a cell. In an unfinished run, another cell may have more or fewer."""

    def __init__(self, result_set: ResultSet, dataset: str, cell: Cell) -> None:
        self.result_set, self.dataset, self.cell = result_set, dataset, cell
        self.facts = result_set.facts[dataset]
        self.labels = sorted(set(self._units(cell)["fold"]))

    def _units(self, cell: Cell) -> pd.DataFrame:
        units = self.result_set.units(cell)
        return units[units["dataset"] == self.dataset]

    def table(self, cell: Cell, column: str) -> pd.DataFrame:
        """Return a column of a cell's units as models x folds, with gaps."""
        return self._units(cell).pivot(index="model", columns="fold", values=column).reindex(columns=self.labels)

    def fits(self, cell: Cell) -> pd.DataFrame:
        """Return the keys of the fits that ended well, as models x folds."""
        return self.table(cell, "fit").where(self.table(cell, "status") == "ok")

    def held_out(self, fold: int, keys: pd.Series) -> HeldOut:
        """Return a fold's held-out rows, with the predictions of these fits."""
        assert self.result_set.held_out is not None
        return self.result_set.held_out(self.dataset, int(fold), keys.tolist())

    def repeats(self, keys: pd.DataFrame) -> Iterator[list[HeldOut]]:
        """Yield each repeat's folds, with the predictions of the fits in a table of models x folds."""
        repeat_of_fold = keys.columns // self.facts.folds
        for repeat in repeat_of_fold.unique():
            yield [self.held_out(fold, keys[fold].dropna()) for fold in keys.columns[repeat_of_fold == repeat]]

    def predictions(self, model: str, cell: Cell) -> list[list[HeldOut]]:
        """Return one model's held-out predictions, as repeats of folds."""
        keys = self.fits(cell).reindex([model]).dropna()
        if keys.empty:
            raise UserError(
                f"{model} has no predictions for every fold of {self.dataset} at {cell}. "
                "Finish the run, or choose a model whose fits did not fail."
            )
        return list(self.repeats(keys))
