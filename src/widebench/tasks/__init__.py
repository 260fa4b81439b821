"""What differs between kinds of target, a file each, and the metrics that score them."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from widebench.tasks.classification import Classification
from widebench.tasks.regression import Regression
from widebench.tasks.survival import Survival
from widebench.tasks.task import HeldOut, Metric, Task

TaskName = Literal["classification", "regression", "survival"]
TASKS: dict[TaskName, Task] = {"classification": Classification(), "regression": Regression(), "survival": Survival()}

METRICS = {metric.name: metric for task in TASKS.values() for metric in task.metrics}
TASK_OF_METRIC = {metric.name: name for name, task in TASKS.items() for metric in task.metrics}
BY_TASK = "by_task"  # in place of a metric: each dataset is scored as the frontier paper scores its kind
METRIC_CHOICES = (*METRICS, BY_TASK)


def metric_for(task: TaskName, chosen: str | None, classes: int = 0) -> Metric:
    """Return the chosen metric if it fits the task, or else the task's default. `BY_TASK` needs the count of classes.

    >>> [metric_for("classification", BY_TASK, classes).name for classes in (2, 3)]
    ['auroc', 'log_loss']
    """
    if chosen == BY_TASK:
        return TASKS[task].usual_metric(classes)
    if chosen is not None and TASK_OF_METRIC[chosen] == task:
        return METRICS[chosen]
    return TASKS[task].metrics[0]


def score_fold(task: TaskName, fold: HeldOut) -> NDArray:
    """Return a row for each of the fold's fits and a column for each of `METRICS`, NaN where one does not apply."""
    scores = np.full((len(fold.fits), len(METRICS)), np.nan)
    for column, metric in enumerate(METRICS.values()):
        if TASK_OF_METRIC[metric.name] == task:
            scores[:, column] = metric.score(fold)
    return scores
