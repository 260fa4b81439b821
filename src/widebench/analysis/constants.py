"""The constants of the statistics, and the formula of the corrected score. docs/methods.md explains both."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    """What simulation set."""

    interval_variance: float = 1.6
    paired_variance: float = 2.1
    share_of_degrees: float = 0.5


CONSTANTS = Constants()
