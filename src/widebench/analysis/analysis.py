"""The result of `analyze`."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from widebench.analysis.caveats import caveats
from widebench.analysis.results import Results
from widebench.analysis.settings import Options
from widebench.analysis.source import Source
from widebench.analysis.standings import Standings
from widebench.errors import UserError, listed, require_known
from widebench.protocol.grid import main_cell


class Analysis:
    """Tables about one set of results. Each is computed when first asked for."""

    def __init__(self, source: Source, options: Options) -> None:
        self.source = source
        self.options = replace(options, cell=_choose_cell(source, options))
        self.units = source.units(self.options.cell)
        self.standings = Standings(Results.from_units(self.units, source.datasets, source.models), self.options)
        self._refuse_impossible()

    def __repr__(self) -> str:
        datasets, models = self.standings.results.present.shape
        return f"<Analysis of {self.source.name!r}: {datasets} datasets, {models} ranked models>"

    @property
    def settings(self) -> dict[str, Any]:
        options, standings = self.options, self.standings
        return {
            "cell": options.cell and str(options.cell),
            "metric": standings.metric,
            "test": options.test,
            "alpha": options.alpha,
            "anchor": standings.anchor,
            "unit": options.unit,
            "failures": options.failures,
            "stricter_test": standings.stricter_test,
        }

    @property
    def leaderboard(self) -> pd.DataFrame:
        """A row for each ranked model, best first: Elo, the averages and the frontier counts."""
        return self.standings.leaderboard

    @property
    def frontier(self) -> pd.DataFrame:
        """A row for each dataset and ranked model: its status and significant rank."""
        return self.standings.frontier

    @property
    def references(self) -> pd.DataFrame:
        """Baselines and references: rated against the ranked models, but not among them."""
        return self.standings.references

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each dataset and model: mean, spread, and whether the stricter test ties it with the best."""
        return self.standings.scores

    @cached_property
    def warnings(self) -> list[str]:
        return [*self.source.warnings, *caveats(self.standings, self.units)]

    def _refuse_impossible(self) -> None:
        results, options = self.standings.results, self.options
        if not results.present.any():
            where = f"{self.source.name} at {options.cell}" if options.cell else self.source.name
            raise UserError(
                f"In {where}, no ranked model has a score on every fold of a dataset. Finish the run, choose "
                "another --metric or --cell, or rank a baseline with --include."
            )
        if options.anchor not in (None, "mean"):
            require_known("ranked model", options.anchor, ["mean", *results.models.index[results.present.any(0)]])
        if options.test == "corrected-t" and results.datasets["test_share"].isna().any():
            raise UserError(
                "The corrected-t test needs the ratio of held-out rows to training rows. "
                "Pass it as --test-share: 0.25 for 5-fold cross-validation."
            )


def _choose_cell(source: Source, options: Options) -> Any:
    if options.cell is None:
        return main_cell(source.cells) if source.cells else None
    if options.cell not in source.cells:
        others = (
            f"Choose from {listed(source.cells, most=28)}." if source.cells else "It has no grid: leave out --cell."
        )
        raise UserError(f"{source.name} has no results at the cell {options.cell}. {others}")
    return options.cell
