"""The models that biologists use, each tuned inside the training rows."""

from functools import partial
from pkgutil import resolve_name
from typing import Any

from widebench.models.builtin import BuiltinModel, for_tasks
from widebench.models.classical import cox
from widebench.models.spec import Workload
from widebench.tasks import TaskName


def _tuned(method: str, task: TaskName, seed: int) -> Any:
    from widebench.models.estimators.tuned.search import Tuned

    return Tuned(resolve_name(f"widebench.models.estimators.tuned.{method}"), task, seed)


def _path_seconds(work: Workload) -> float:
    return 0.3 + (3e-3 * work.rows + 2e-6 * work.values) * max(1, work.classes - 1)


LASSO = BuiltinModel(  # in no set, as the released sets keep their members
    name="lasso",
    family="linear",
    summary="The lasso, with the penalty tuned",
    released="1996",
    forms=for_tasks(partial(_tuned, "elastic_net:Lasso")) | {"survival": partial(cox, l1_share=1.0)},
    takes_shared_arrays=True,
    seconds=_path_seconds,
)
BIO = (
    BuiltinModel(
        name="elastic-net",
        family="linear",
        summary="Half lasso, half ridge, with the penalty tuned",
        released="2005",
        forms=for_tasks(partial(_tuned, "elastic_net:ElasticNet")) | {"survival": partial(cox, l1_share=0.5)},
        takes_shared_arrays=True,
        seconds=_path_seconds,
    ),
    BuiltinModel(
        name="svm",
        family="kernel",
        holds_rows=True,
        summary="Support vectors, with the kernel (linear or radial) and C tuned",
        released="1995",
        forms=for_tasks(partial(_tuned, "svm:SupportVectors")),
        takes_shared_arrays=True,
        memory=lambda work: 30 * work.rows**2,
        seconds=lambda work: 0.1 + 3e-7 * work.values + work.rows**2 * (2e-6 + 1e-10 * work.columns),
    ),
    BuiltinModel(
        name="pls",
        family="linear",
        summary="Partial least squares (PLS-DA for classes), with up to 15 components",
        released="1983",
        forms=for_tasks(partial(_tuned, "pls:PartialLeastSquares")),
        takes_shared_arrays=True,
        revision=2,
        seconds=lambda work: 0.05 + 8e-7 * work.values * max(1, work.classes - 1),
    ),
    BuiltinModel(
        name="ridge-cv",
        family="linear",
        summary="Ridge (GBLUP), with the penalty tuned",
        released="1970",
        forms=for_tasks(partial(_tuned, "ridge:Ridge")) | {"survival": cox},
        takes_shared_arrays=True,
        seconds=lambda work: 0.03 + work.values * (3e-7 + 5e-10 * min(work.rows, work.columns)),
    ),
    BuiltinModel(
        name="shrunken-centroid",
        family="linear",
        summary="Nearest shrunken centroids (PAM), with the threshold tuned",
        released="2002",
        forms=for_tasks(partial(_tuned, "centroids:ShrunkenCentroids"), ["classification"]),
        takes_shared_arrays=True,
        seconds=lambda work: 0.03 + 3e-7 * work.values,
    ),
)
