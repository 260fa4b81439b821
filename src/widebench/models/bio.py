"""The models that biologists use, each tuned inside the training rows."""

from functools import partial
from pkgutil import resolve_name
from typing import Any

from widebench.models.builtin import BuiltinModel, for_tasks
from widebench.models.wide import ELASTIC_NET, LASSO, PLS, RIDGE
from widebench.tasks import TaskName


def _tuned(method: str, task: TaskName, seed: int) -> Any:
    from widebench.models.estimators.tuned.search import Tuned

    return Tuned(resolve_name(f"widebench.models.estimators.tuned.{method}"), task, seed)


BIO = (
    LASSO,
    ELASTIC_NET,
    BuiltinModel(
        name="svm",
        family="kernel",
        holds_rows=True,
        summary="Support vectors, with the kernel (linear or radial) and C tuned",
        method="a support-vector machine, with the kernel (linear or radial) and C chosen by {loss} in {folds}"
        "{calibrated}",
        released="1995",
        forms=for_tasks(partial(_tuned, "svm:SupportVectors")),
        takes_shared_arrays=True,
        revision=2,
        memory=lambda work: 30 * work.rows**2,
        seconds=lambda work: 0.1 + 3e-7 * work.values + work.rows**2 * (2e-6 + 1e-10 * work.columns),
    ),
    PLS,
    RIDGE,
    BuiltinModel(
        name="shrunken-centroid",
        family="linear",
        summary="Nearest shrunken centroids (PAM), with the threshold tuned",
        method="nearest shrunken centroids, with the threshold chosen by {loss} in {folds}{calibrated}",
        released="2002",
        forms=for_tasks(partial(_tuned, "centroids:ShrunkenCentroids"), ["classification"]),
        takes_shared_arrays=True,
        revision=2,
        seconds=lambda work: 0.03 + 3e-7 * work.values,
    ),
)
