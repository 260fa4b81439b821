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


_FOREST = "300 bootstrapped trees on 63 bins, each split trying the square root of the features"
_RIDGE = "ridge regression of {target}, with the penalty chosen by squared error on {left_out}{calibrated}"
_KERNEL = "a radial kernel, or Tanimoto's for sparse bits"
_SVM = (
    f"a least-squares support-vector machine with {_KERNEL}, its penalty and any width chosen by squared error on "
    "{left_out}{calibrated}"
)
_wide_model = partial(BuiltinModel, licence="MIT", takes_shared_arrays=True, runs_by_fold=True)
_compiled_model = partial(_wide_model, library=f"{_HOME}.compiled", requires=("numba", "numpy"))
_path_model = partial(
    _compiled_model,
    family="linear",
    library=f"{_HOME}.descent",
    forms=for_tasks(partial(_estimator, "lasso:WideLasso")) | {"survival": cox},
    revision=2,
    seconds=_path_seconds,
)
_product_model = partial(
    _wide_model,
    library=f"{_HOME}.kernels",
    requires=("numpy", "scipy"),
    revision=2,
    uses_landmarks=True,
    seconds=_product_seconds,
    memory=lambda work: 60 * work.rows * min(work.rows, MOST_LANDMARKS),
)

WIDE_FOREST = _compiled_model(
    name="wide-forest",
    family="forest",
    summary="300 bootstrapped trees on 63 bins, trying the square root of the columns",
    method={
        "classification": f"{_FOREST}, grown until pure",
        "regression": f"{_FOREST}, down to nodes of 5 samples",
        "survival": f"{_FOREST}, on the log-rank scores and with leaves of at least 5 samples",
    },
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
    method="boosted shallow trees on 16 bins, with a learning rate of 0.05; the boosters of an {folds} were stopped "
    "together by {loss} and averaged (from 2,500 training samples, there was one booster and one holdout)",
    released="2001",
    forms={
        "classification": partial(_estimator, "boosting:BoostedClassifier"),
        "regression": partial(_estimator, "boosting:BoostedRegressor"),
        "survival": partial(_estimator, "boosting:BoostedSurvival"),
    },
    parameters={"learning_rate": 0.05, "most_rounds": 3_000, "bins": 16},
    seconds=lambda work: 0.1 + 1e-8 * work.values + 1.5e-5 * min(work.rows, 2_500) * sqrt(work.columns),
)
LASSO = _path_model(
    name="lasso",
    summary="The lasso, with the penalty tuned",
    method="{regression} with a lasso penalty, chosen by {loss} in {folds}",
    released="1996",
    parameters={"l1_share": 1.0},
)
ELASTIC_NET = _path_model(
    name="elastic-net",
    summary="Half lasso, half ridge, with the penalty tuned",
    method="{regression} with an elastic-net penalty (half lasso, half ridge), chosen by {loss} in {folds}",
    released="2005",
    parameters={"l1_share": 0.5},
)
RIDGE = _product_model(
    name="ridge-cv",
    family="linear",
    summary="Ridge, which on markers is GBLUP, with the penalty tuned",
    method={
        "classification": _RIDGE,
        "regression": _RIDGE,
        "survival": "Cox regression with a ridge penalty, chosen by {loss} in {folds}",
    },
    released="1970",
    forms=for_tasks(partial(_estimator, "kernels:WideRidge"), TASKS),
)
WIDE_SVM = _product_model(
    name="wide-svm",
    family="kernel",
    holds_rows=True,
    summary="Least-squares support vectors, with a radial kernel, or Tanimoto's for sparse bits",
    method={
        "classification": _SVM,
        "regression": _SVM,
        "survival": "Cox regression on " + _KERNEL + ", with a ridge penalty chosen by {loss} in {folds}",
    },
    released="1999",
    forms=for_tasks(partial(_estimator, "kernels:WideSvm"), TASKS),
)
PLS = _product_model(
    name="pls",
    family="linear",
    summary="Partial least squares (PLS-DA for classes), with up to 15 components",
    method="partial least squares on {target}, with up to 15 components chosen by {loss} in {folds}{calibrated}",
    released="1983",
    revision=3,
    forms=for_tasks(partial(_estimator, "kernels:WidePls")),
)
WIDE_KNN = _product_model(
    name="wide-knn",
    family=KNN.family,
    holds_rows=True,
    summary="Nearest neighbours, with their number tuned",
    method="nearest neighbours weighted by rank, their number (1 to 64) chosen by the squared error of predicting "
    "each training sample from the rest{others}",
    released=KNN.released,
    forms=for_tasks(partial(_estimator, "nearest:WideNeighbours")),
    library=f"{_HOME}.nearest",
)
BLENDED = (RIDGE, LASSO, WIDE_SVM, WIDE_FOREST)
_BLENDED_OUTPUTS: dict[TaskName, str] = {
    "classification": "probabilities",
    "regression": "predictions",
    "survival": "log hazard ratios",
}


def _blend(task: TaskName, seed: int, members: str) -> Any:
    by_name = {model.name: model for model in BLENDED}
    estimators = [by_name[name].forms[task](seed, **by_name[name].parameters) for name in members.split(", ")]
    for model in BLENDED:
        import_module(model.library)  # before the fit is timed
    return _estimator("blend:Blend", task, estimators)


BLEND = _compiled_model(
    name="blend",
    family="ensemble",
    revision=2,
    uses_landmarks=True,
    holds_rows=True,
    summary="The equal average of ridge-cv, lasso, wide-svm and wide-forest",
    method={
        task: f"the mean of the {outputs} of " + ", ".join(f"{one.name} ({one.describe(task)})" for one in BLENDED)
        for task, outputs in _BLENDED_OUTPUTS.items()
    },
    forms=for_tasks(_blend, TASKS),
    parameters={"members": ", ".join(model.name for model in BLENDED)},
    seconds=lambda work: sum(model.seconds(work) for model in BLENDED),
    memory=lambda work: sum(model.memory(work) for model in BLENDED if model.memory),
)
WIDE = (WIDE_SVM, WIDE_KNN, WIDE_FOREST, WIDE_BOOSTING, BLEND)
