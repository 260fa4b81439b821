"""From results to an analysis."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from widebench.analysis.aggregates import Unit
from widebench.analysis.analysis import Analysis
from widebench.analysis.frontier import TestName
from widebench.analysis.importers.long_table import long_source
from widebench.analysis.run_source import run_source
from widebench.analysis.selection import with_roles, with_test_share
from widebench.analysis.settings import Failures, Options
from widebench.analysis.source import Source
from widebench.data.readers.parquet import read_arrow
from widebench.protocol.grid import parse_cell
from widebench.store.run import Run, open_run

ResultsLike: TypeAlias = Run | pd.DataFrame | str | PathLike[str]


def analyze(
    results: ResultsLike,
    *,
    cell: str | None = None,
    metric: str | None = None,
    test: TestName = "wilcoxon",
    alpha: float = 0.05,
    anchor: str | None = None,
    unit: Unit = "dataset",
    failures: Failures = "strict",
    include: Iterable[str] = (),
    exclude: Iterable[str] = (),
    reference: Iterable[str] = (),
    test_share: float | None = None,
) -> Analysis:
    """Rank models by Elo and place them on the frontier."""
    options = Options(parse_cell(cell) if cell else None, test, alpha, anchor, unit, failures)
    source = with_roles(_source(results, metric), list(include), list(exclude), list(reference))
    return Analysis(with_test_share(source, test_share), options)


def _source(results: ResultsLike, metric: str | None) -> Source:
    if isinstance(results, pd.DataFrame):
        return long_source(results, "the data frame")
    if not isinstance(results, Run) and Path(results).suffix == ".parquet":
        return long_source(read_arrow(Path(results)).to_pandas(), Path(results).stem)
    return run_source(results if isinstance(results, Run) else open_run(results), metric)
