"""The tables of a release, which `export` writes and `verify` makes again."""

from collections.abc import Callable, Iterator

import pandas as pd

from widebench.analysis.benchmark.standings import PAPERS_TEST
from widebench.analysis.inputs.fallbacks import adaptive_units
from widebench.analysis.inputs.scored import SCORES_FILE, UNITS_FILE
from widebench.analysis.result import Result
from widebench.protocol.grid import main_cell
from widebench.report.tables import file_names
from widebench.store.run import Run

LEADERBOARDS_FILE = "leaderboards.csv"


def summary_tables(run: Run, analysis: Result) -> dict[str, pd.DataFrame]:
    """Return the tables by file name. None says anything of a single sample.

    They are the record that `verify` repeats, so they follow the paper's protocol whatever an analysis's defaults are.
    """
    analysis = analysis.varied(test=PAPERS_TEST, every_unit=True, cell=main_cell(analysis.result_set.cells))
    fallbacks = [adaptive_units(analysis.result_set, cell)[1] for cell in analysis.result_set.cells]
    needed = [table for table in fallbacks if len(table)]
    analyses = {"strict": analysis}
    if needed:
        analyses["adaptive"] = analysis.varied(failures="adaptive")

    def under_each_policy(table: Callable[[Result], pd.DataFrame]) -> pd.DataFrame:
        tables = {policy: table(under) for policy, under in analyses.items()}
        return pd.concat(tables, names=["failures"]).reset_index("failures").reset_index(drop=True)

    return {
        SCORES_FILE: run.scores(),
        UNITS_FILE: run.units().drop(columns="message"),  # which can quote the data
        LEADERBOARDS_FILE: under_each_policy(Result.grid),
        "frontiers.csv": under_each_policy(Result.grid_frontier),
        "fallbacks.csv": pd.concat(needed) if needed else fallbacks[0],
    }


def prediction_files(run: Run) -> dict[str, str]:
    """Return the path of each dataset's predictions within a release."""
    return {name: f"predictions/{stem}.parquet" for name, stem in file_names(run.datasets).items()}


def prediction_blocks(run: Run, dataset: str) -> Iterator[pd.DataFrame]:
    """Yield a dataset's predictions a cell at a time, to bound memory. Sizes are text: numbers, or 'full'."""
    for cell in run.cells():
        if len(block := run.predictions(cell, dataset=dataset)):
            yield block.astype({"features": str, "samples": str})
