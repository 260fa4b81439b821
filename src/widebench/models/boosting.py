"""Gradient-boosted trees."""

from functools import partial
from typing import Any

from widebench.models.builtin import BuiltinModel, for_tasks
from widebench.models.spec import Workload
from widebench.tasks import TaskName


def _boosted(library: str, task: TaskName, seed: int, *, learning_rate: float, most_rounds: int) -> Any:
    from widebench.models.estimators import boosters
    from widebench.models.estimators.early_stopping import EarlyStopped

    return EarlyStopped(partial(getattr(boosters, library), learning_rate=learning_rate), task, seed, most_rounds)


def _boosted_cox(seed: int, **settings: Any) -> Any:
    from widebench.models.estimators.survival.trees import BoostedCox

    return BoostedCox(seed, **settings)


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


LIGHTGBM = BuiltinModel(
    name="lightgbm",
    family="boosting",
    summary="Learning rate 0.05, stopped early",
    method=_stopped_early(0.05),
    released="2017",
    library="lightgbm",
    requires=("lightgbm",),
    licence="MIT",
    forms=for_tasks(partial(_boosted, "LightGBM")),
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
    forms=for_tasks(partial(_boosted, "XGBoost")) | {"survival": _boosted_cox},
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
    forms=for_tasks(partial(_boosted, "CatBoost")),
    parameters={"learning_rate": 0.05, "most_rounds": 10_000},
    seconds=_catboost_seconds,
    memory=lambda work: 2e3 * work.columns * min(work.levels, 254),
)
