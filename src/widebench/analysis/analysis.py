"""The former name of `Result`, until its users import `Analysis` from widebench.workflows.analyze."""

from widebench.analysis.result import Result

Analysis = Result
