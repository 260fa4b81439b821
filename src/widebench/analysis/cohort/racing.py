"""Which candidates are so clearly behind that they need no more folds (after Tsamardinos et al. 2018)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from widebench.analysis.calibrated import calibrated_pooled
from widebench.analysis.cohort.pooling import LEVEL, scored
from widebench.analysis.constants import CONSTANTS, Constants
from widebench.tasks import TASK_OF_METRIC, TASKS
from widebench.tasks.task import HeldOut, Metric

_FEWEST_GROUPS = 20  # as `effective_groups` counts them, so fewer if a class is rare
_GROUPS_FOR_AN_EARLY_LOOK = 100


class Decision(NamedTuple):
    """How the candidates stand at a checkpoint."""

    leader: int  # its position
    behind: NDArray[np.bool_]  # for each candidate


def checkpoints(groups_by_fold: Sequence[int], repeats: int) -> list[int]:
    """Return after how many folds to decide, given the samples or groups that the first repeat's folds hold out.

    That is after each repeat but the last, and on a large table also after 1, 2, 4, ... folds of the first.

    >>> checkpoints([20] * 5, repeats=3), checkpoints([60] * 5, repeats=3), checkpoints([400] * 10, repeats=1)
    ([5, 10], [2, 5, 10], [1, 2, 4])
    """
    folds = len(groups_by_fold)
    doublings = (2**power for power in range(folds.bit_length() - 1))  # up to half of the repeat
    early = [count for count in doublings if sum(groups_by_fold[:count]) >= _GROUPS_FOR_AN_EARLY_LOOK]
    return [*early, *range(folds, folds * repeats, folds)]


def decide(repeats: Sequence[Sequence[HeldOut]], metric: Metric, constants: Constants = CONSTANTS) -> Decision:
    """Return the leader and those that it beats by the calibrated test, on the folds so far, whose fits they are.

    The candidate that orders the samples best is never behind, as a threshold may be all that it lacks.
    """
    _, test = calibrated_pooled(repeats, metric, constants=constants)
    if test.effective_groups < _FEWEST_GROUPS or not np.isfinite(test.errors).any():
        return Decision(0, np.zeros(len(test.errors), bool))
    leader = int(np.nanargmin(test.errors))
    behind = np.array([test.beats(leader, rival, 1 - LEVEL) for rival in range(len(test.errors))])
    if behind.any():
        by_order = TASKS[TASK_OF_METRIC[metric.name]].by_order
        orders = np.nan_to_num(scored(repeats, by_order).scores, nan=-np.inf)
        if orders.max() > orders[~behind].max():
            behind[orders.argmax()] = False
    return Decision(leader, behind)
