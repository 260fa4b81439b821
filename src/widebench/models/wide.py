"""The models that are made for tables with far more columns than rows, and their blend."""

from functools import partial
from importlib import import_module
from math import log2, sqrt
from pkgutil import resolve_name
from typing import Any

from widebench.models.builtin import BuiltinModel, for_tasks
from widebench.models.classical import KNN, cox
from widebench.models.estimators.wide import MOST_LANDMARKS
from widebench.models.spec import Workload
from widebench.tasks import TASKS, TaskName

_HOME = "widebench.models.estimators.wide"


def _estimator(name: str, *arguments: Any, **settings: Any) -> Any:
    return resolve_name(f"{_HOME}.{name}")(*arguments, **settings)


def _path_seconds(work: Workload) -> float:
    return 0.02 + (3e-4 * work.rows + 3e-8 * work.values) * max(1, work.classes - 1)


def _product_seconds(work: Workload) -> float:
    landmarks = min(work.rows, MOST_LANDMARKS)
    return 0.005 + work.values * (5e-9 + 2e-11 * landmarks) + 3e-10 * work.rows * landmarks**2


_wide_model = partial(BuiltinModel, licence="MIT", takes_shared_arrays=True, runs_by_fold=True)
_compiled_model = partial(_wide_model, library=f"{_HOME}.compiled", requires=("numba", "numpy"))
_path_model = partial(
    _compiled_model,
    family="linear",
    library=f"{_HOME}.descent",
    forms=for_tasks(partial(_estimator, "lasso:WideLasso")) | {"survival": cox},
    seconds=_path_seconds,
)
_product_model = partial(
    _wide_model,
    library=f"{_HOME}.kernels",
    requires=("numpy", "scipy"),
    seconds=_product_seconds,
    memory=lambda work: 60 * work.rows * min(work.rows, MOST_LANDMARKS),
)

WIDE_FOREST = _compiled_model(
    name="wide-forest",
    family="forest",
    summary="300 bootstrapped trees on 63 bins, trying the square root of the columns",
    released="2001",
    forms={
        "classification": partial(_estimator, "forest:ForestClassifier"),
        "regression": partial(_estimator, "forest:ForestRegressor"),
        "survival": partial(_estimator, "forest:ForestSurvival"),
    },
    parameters={"n_estimators": 300, "bins": 63},
    seconds=lambda work: 0.015 + 2e-8 * work.values + 7e-7 * work.rows * log2(1 + work.rows) * sqrt(work.columns),
    memory=lambda work: 3e4 * work.rows,  # the trees
)
WIDE_BOOSTING = _compiled_model(
    name="wide-boosting",
    family="boosting",
    summary="Shallow trees on 16 bins and a few columns a node, stopped early on inner folds",
    released="2001",
    forms={
        "classification": partial(_estimator, "boosting:BoostedClassifier"),
        "regression": partial(_estimator, "boosting:BoostedRegressor"),
        "survival": partial(_estimator, "boosting:BoostedSurvival"),
    },
    parameters={"learning_rate": 0.05, "most_rounds": 3_000, "bins": 16},
    seconds=lambda work: 0.1 + 1e-8 * work.values + 1.5e-5 * min(work.rows, 2_500) * sqrt(work.columns),
)
WIDE_LASSO = _path_model(
    name="wide-lasso",
    summary="The lasso, with the penalty tuned along a screened path that stops early",
    released="1996",
    parameters={"l1_share": 1.0},
)
WIDE_ELASTIC_NET = _path_model(
    name="wide-elastic-net",
    summary="Half lasso, half ridge, with the penalty tuned along a screened path that stops early",
    released="2005",
    parameters={"l1_share": 0.5},
)
WIDE_RIDGE = _product_model(
    name="wide-ridge",
    family="linear",
    summary="Ridge (GBLUP), with the penalty tuned by leaving out each row",
    released="1970",
    forms=for_tasks(partial(_estimator, "kernels:WideRidge"), TASKS),
)
WIDE_SVM = _product_model(
    name="wide-svm",
    family="kernel",
    holds_rows=True,
    summary="Least-squares support vectors, with a radial kernel, or Tanimoto's for bits",
    released="1999",
    forms=for_tasks(partial(_estimator, "kernels:WideSvm"), TASKS),
)
WIDE_PLS = _product_model(
    name="wide-pls",
    family="linear",
    summary="Partial least squares on the rows' own axes, with up to 15 components",
    released="1983",
    forms=for_tasks(partial(_estimator, "kernels:WidePls")),
)
WIDE_KNN = _product_model(
    name="wide-knn",
    family=KNN.family,
    holds_rows=True,
    summary="Nearest neighbours, with their number tuned",
    released=KNN.released,
    forms=for_tasks(partial(_estimator, "nearest:WideNeighbours")),
    library=f"{_HOME}.nearest",
)
BLENDED = (WIDE_RIDGE, WIDE_LASSO, WIDE_SVM, WIDE_FOREST)


def _blend(task: TaskName, seed: int, members: str) -> Any:
    by_name = {model.name: model for model in BLENDED}
    estimators = [by_name[name].forms[task](seed, **by_name[name].parameters) for name in members.split(", ")]
    for model in BLENDED:
        import_module(model.library)  # before the fit is timed
    return _estimator("blend:Blend", task, estimators)


BLEND = _compiled_model(
    name="blend",
    family="ensemble",
    holds_rows=True,
    summary="The equal average of wide-ridge, wide-lasso, wide-svm and wide-forest",
    forms=for_tasks(_blend, TASKS),
    parameters={"members": ", ".join(model.name for model in BLENDED)},
    seconds=lambda work: sum(model.seconds(work) for model in BLENDED),
    memory=lambda work: sum(model.memory(work) for model in BLENDED if model.memory),
)
WIDE = (WIDE_RIDGE, WIDE_PLS, WIDE_SVM, WIDE_KNN, WIDE_LASSO, WIDE_ELASTIC_NET, WIDE_FOREST, WIDE_BOOSTING, BLEND)
