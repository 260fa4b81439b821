"""Scores from predictions. Each function scores many models on one fold at once.

`truth` has shape (rows,), `predicted` (models, rows) and class evidence (models, rows, classes).
Classes are coded 0 to classes - 1.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Task = Literal["classification", "regression"]
TASKS: tuple[Task, ...] = ("classification", "regression")


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    task: Task
    higher_is_better: bool

    def flip(self, values: Any) -> Any:
        """Scores to errors (lower is better, 0 is perfect), or errors back to scores."""
        return 1 - values if self.higher_is_better else values


METRICS = {
    metric.name: metric
    for metric in (
        Metric("macro_f1", "macro-F1", "classification", True),
        Metric("balanced_accuracy", "balanced accuracy", "classification", True),
        Metric("mcc", "MCC", "classification", True),
        Metric("auroc", "AUROC", "classification", True),
        Metric("log_loss", "log loss", "classification", False),
        Metric("rmse", "RMSE", "regression", False),
        Metric("r2", "R²", "regression", True),
    )
}


def metric_for(task: str, chosen: str | None) -> Metric:
    """The chosen metric if it fits the task, or else the task's default."""
    if chosen is not None and METRICS[chosen].task == task:
        return METRICS[chosen]
    return METRICS["macro_f1" if task == "classification" else "rmse"]


def confusion(truth: NDArray, predicted: NDArray, classes: int) -> NDArray:
    """Counts with shape (models, true class, predicted class)."""
    models = len(predicted)
    cells = (np.arange(models)[:, None] * classes + truth) * classes + predicted
    counts = np.bincount(cells.ravel(), minlength=models * classes**2)
    return counts.reshape(models, classes, classes).astype(float)


def macro_f1(counts: NDArray) -> NDArray:
    """The mean over the classes seen in the truth or the predictions."""
    hits, actual, called = _margins(counts)
    return _ratio(2 * hits, actual + called).sum(-1) / np.count_nonzero(actual + called, axis=-1)


def balanced_accuracy(counts: NDArray) -> NDArray:
    hits, actual, _ = _margins(counts)
    return _ratio(hits, actual).sum(-1) / np.count_nonzero(actual, axis=-1)


def mcc(counts: NDArray) -> NDArray:
    hits, actual, called = _margins(counts)
    rows = actual.sum(-1)
    covariance = hits.sum(-1) * rows - (actual * called).sum(-1)
    variances = (rows**2 - (actual**2).sum(-1)) * (rows**2 - (called**2).sum(-1))
    return _ratio(covariance, np.sqrt(variances))


LABEL_METRICS = {"macro_f1": macro_f1, "balanced_accuracy": balanced_accuracy, "mcc": mcc}


def auroc(truth: NDArray, evidence: NDArray) -> NDArray:
    """One against the rest, weighted by prevalence. NaN if the fold lacks a class."""
    from scipy.stats import rankdata  # slow to import, and workers never need it

    models, rows, classes = evidence.shape
    members = truth[:, None] == np.arange(classes)
    if not members.any(0).all():
        return np.full(models, np.nan)
    if classes == 2:
        members, evidence = members[:, 1:], evidence[..., 1:]
    sizes = members.sum(0)
    rank_sums = (rankdata(evidence, axis=1) * members).sum(1)
    areas = (rank_sums - sizes * (sizes + 1) / 2) / (sizes * (rows - sizes))
    return areas @ (sizes / sizes.sum())


def row_log_losses(truth: NDArray, probabilities: NDArray) -> NDArray:
    eps = np.finfo(float).eps
    return -np.log(np.clip(probabilities[:, np.arange(len(truth)), truth], eps, 1 - eps))


def rmse(truth: NDArray, predicted: NDArray) -> NDArray:
    return np.sqrt(((predicted - truth) ** 2).mean(-1))


def r2(truth: NDArray, predicted: NDArray) -> NDArray:
    """NaN if the fold's truth does not vary."""
    if np.ptp(truth) == 0:
        return np.full(len(predicted), np.nan)
    return 1 - ((predicted - truth) ** 2).mean(-1) / truth.var()


def _margins(counts: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    return np.diagonal(counts, axis1=-2, axis2=-1), counts.sum(-1), counts.sum(-2)


def _ratio(above: NDArray, below: NDArray) -> NDArray:
    return np.divide(above, below, out=np.zeros(np.shape(below)), where=below != 0)
