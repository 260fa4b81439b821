"""The forests and boosted trees, as the catalogue lists them."""

from functools import partial
from math import log2, sqrt
from pkgutil import resolve_name
from typing import Any

from widebench.models.builtin import BuiltinModel, compiled_model, for_tasks, lazily
from widebench.models.spec import Workload
from widebench.tasks import TaskName

_FOREST = {"n_estimators": 300, "max_leaf_nodes": 15_000, "bootstrap": True}
_BINNED = "300 bootstrapped trees on 63 bins, each split trying the square root of the features"


def _forest_methods(trees: str) -> dict[TaskName, str]:
    return {
        "classification": f"{trees}, each split trying the square root of the features",
        "regression": f"{trees}, each split trying every feature",
        "survival": f"{trees} on the log-rank scores, each split trying the square root of the features, with leaves "
        "of at least 5 samples",
    }


def _forest(kind: str, seed: int, **settings: Any) -> Any:
    return resolve_name(f"sklearn.ensemble:{kind}")(random_state=seed, **settings)


def _survival_forest(kind: str, seed: int, **settings: Any) -> Any:
    from widebench.models.trees.survival import SurvivalForest

    return SurvivalForest(_forest(kind, seed, max_features="sqrt", min_samples_leaf=5, **settings))


def _values_visited(work: Workload) -> float:
    """Return how many values one tree reads: every row, at every depth, in each column that a split tries."""
    return work.rows * log2(1 + work.rows) * (sqrt(work.columns) if work.classes or work.censored else work.columns)


def _boosted(library: str, task: TaskName, seed: int, *, learning_rate: float, most_rounds: int) -> Any:
    from widebench.models.estimators.early_stopping import EarlyStopped
    from widebench.models.trees import boosters

    return EarlyStopped(partial(getattr(boosters, library), learning_rate=learning_rate), task, seed, most_rounds)


def _stopped_early(learning_rate: float) -> str:
    return (
        f"boosted trees with a learning rate of {learning_rate}, refitted for the number of rounds with the best "
        "{watched} on {holdout}"
    )


def _trees_a_round(work: Workload) -> int:
    return work.classes if work.classes > 2 else 1


def _lightgbm_seconds(work: Workload) -> float:
    leaves = min(31, work.rows / 25)
    a_column = 8e-7 * work.rows + 5e-6 * leaves * min(work.levels, work.rows / 3, 255)
    return 0.02 + _trees_a_round(work) * work.columns * a_column


def _xgboost_seconds(work: Workload) -> float:
    if work.censored:  # whose trees are shallow
        return 0.1 + work.columns * (3e-4 + 1e-6 * work.rows)
    nodes = min(63, work.rows / (20 if work.classes else 3))
    a_column = 1e-6 * work.rows + 3e-6 * nodes * min(work.levels, 256)
    return 0.1 + _trees_a_round(work) * work.columns * a_column


def _catboost_seconds(work: Workload) -> float:
    return 0.5 + _trees_a_round(work) * work.columns * (5e-6 * work.rows + 3e-4 * min(work.levels, 254))


RANDOM_FOREST = BuiltinModel(
    name="random-forest",
    family="forest",
    summary="300 bootstrapped trees",
    method=_forest_methods("300 bootstrapped trees"),
    released="2001",
    makers={
        "classification": partial(_forest, "RandomForestClassifier", max_features="sqrt"),
        "regression": partial(_forest, "RandomForestRegressor", max_features=1.0),
        "survival": partial(_survival_forest, "RandomForestRegressor"),
    },
    parameters=_FOREST,
    seconds=lambda work: 0.4 + 1.3e-6 * (1.5 + log2(work.levels)) * _values_visited(work),
)
EXTRA_TREES = BuiltinModel(
    name="extra-trees",
    family="forest",
    summary="300 bootstrapped trees with random thresholds",
    method=_forest_methods("300 bootstrapped trees with random thresholds"),
    released="2006",
    makers={
        "classification": partial(_forest, "ExtraTreesClassifier", max_features="sqrt"),
        "regression": partial(_forest, "ExtraTreesRegressor", max_features=1.0),
        "survival": partial(_survival_forest, "ExtraTreesRegressor"),
    },
    parameters=_FOREST,
    seconds=lambda work: 0.35 + 3.5e-6 * _values_visited(work),
)
WIDE_FOREST = compiled_model(
    name="wide-forest",
    family="forest",
    summary="300 bootstrapped trees on 63 bins, trying the square root of the columns",
    method={
        "classification": f"{_BINNED}, grown until pure",
        "regression": f"{_BINNED}, down to nodes of 5 samples",
        "survival": f"{_BINNED}, on the log-rank scores and with leaves of at least 5 samples",
    },
    released="2001",
    makers={
        "classification": lazily("trees.forest:ForestClassifier"),
        "regression": lazily("trees.forest:ForestRegressor"),
        "survival": lazily("trees.forest:ForestSurvival"),
    },
    parameters={"n_estimators": 300, "bins": 63},
    seconds=lambda work: 0.015 + 2e-8 * work.values + 7e-7 * work.rows * log2(1 + work.rows) * sqrt(work.columns),
    memory=lambda work: 3e4 * work.rows,  # the trees
)
LIGHTGBM = BuiltinModel(
    name="lightgbm",
    family="boosting",
    summary="Learning rate 0.05, stopped early",
    method=_stopped_early(0.05),
    released="2017",
    library="lightgbm",
    requires=("lightgbm",),
    licence="MIT",
    makers=for_tasks(partial(_boosted, "LightGBM")),
    parameters={"learning_rate": 0.05, "most_rounds": 10_000},
    seconds=_lightgbm_seconds,
    memory=lambda work: 16 * work.columns * min(work.levels, work.rows / 3, 255) * 31,  # a histogram a leaf
)
XGBOOST = BuiltinModel(
    name="xgboost",
    family="boosting",
    summary="Learning rate 0.1, stopped early",
    method={
        "classification": _stopped_early(0.1),
        "regression": _stopped_early(0.1),
        "survival": "boosted trees of depth 3 with Cox's loss and a learning rate of 0.1, the number of rounds being "
        "chosen by {folds}",
    },
    released="2016",
    library="xgboost",
    requires=("xgboost",),
    licence="Apache-2.0",
    makers=for_tasks(partial(_boosted, "XGBoost")) | {"survival": lazily("trees.survival:BoostedCox")},
    parameters={"learning_rate": 0.1, "most_rounds": 10_000},
    seconds=_xgboost_seconds,
    memory=lambda work: 16 * work.columns * min(work.levels, 256) * min(63, work.rows / 10),  # one a node
)
CATBOOST = BuiltinModel(
    name="catboost",
    family="boosting",
    summary="Learning rate 0.05, stopped early",
    method=_stopped_early(0.05),
    released="2017",
    library="catboost",
    requires=("catboost>=1.2.8",),
    extra="catboost",
    licence="Apache-2.0",
    makers=for_tasks(partial(_boosted, "CatBoost")),
    parameters={"learning_rate": 0.05, "most_rounds": 10_000},
    seconds=_catboost_seconds,
    memory=lambda work: 2e3 * work.columns * min(work.levels, 254),
)
WIDE_BOOSTING = compiled_model(
    name="wide-boosting",
    family="boosting",
    summary="Shallow trees on 16 bins and a few columns a node, stopped early on inner folds",
    method="boosted shallow trees on 16 bins, with a learning rate of 0.05; the boosters of an {folds} were stopped "
    "together by {loss} and averaged (from 2,500 training samples, there was one booster and one holdout)",
    released="2001",
    makers={
        "classification": lazily("trees.boosting:BoostedClassifier"),
        "regression": lazily("trees.boosting:BoostedRegressor"),
        "survival": lazily("trees.boosting:BoostedSurvival"),
    },
    parameters={"learning_rate": 0.05, "most_rounds": 3_000, "bins": 16},
    seconds=lambda work: 0.1 + 1e-8 * work.values + 1.2e-5 * work.rows * sqrt(work.columns),
)
