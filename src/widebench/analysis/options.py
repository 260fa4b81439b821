"""The choices that an analysis is made under."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from widebench.analysis.benchmark.aggregates import ComparisonUnit
from widebench.analysis.benchmark.frontier import TestName
from widebench.analysis.cohort.clinical import OperatingPoint
from widebench.errors import UserError, require_known
from widebench.protocol.grid import Cell

Failures = Literal["strict", "adaptive"]


@dataclass(frozen=True)
class AnalysisOptions:
    """The choices that an analysis is made under. `widebench.analyze` explains each."""

    cell: Cell | None = None
    test: TestName | None = None  # by default the strictest that the results allow
    alpha: float = 0.05
    anchor: str | None = None
    unit: ComparisonUnit = "dataset"
    failures: Failures = "strict"
    holm: bool = False
    exact_ties: bool = False
    modality: str | None = None
    point: OperatingPoint = field(default_factory=OperatingPoint)
    model: str | None = None  # to describe in place of the chosen one
    every_unit: bool = False  # also those of unfinished comparisons and spoilt datasets, as a release records them

    def __post_init__(self) -> None:
        if self.test is not None:
            require_known("test", self.test, get_args(TestName))
        require_known("unit", self.unit, get_args(ComparisonUnit))
        require_known("failure policy", self.failures, get_args(Failures))
        if not 0 < self.alpha < 1:
            raise UserError(f"alpha is {self.alpha}. Give a level between 0 and 1, such as 0.05.")
