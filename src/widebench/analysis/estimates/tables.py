"""Until freeze calls `Analysis.choice`."""

from typing import Any

from widebench.analysis.options import AnalysisOptions
from widebench.analysis.result import Result


def Estimates(result_set: Any, cell: Any, point: Any, alpha: float) -> Result:
    return Result(result_set, AnalysisOptions(cell, alpha=alpha, point=point))
