"""Gradient-boosted trees, through each library's own training interface."""

from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import Any

from numpy.typing import NDArray

from widebench.metrics import Task
from widebench.models.spec import BuiltinModel, Workload


class LightGBM:
    def __init__(self, classes: int, seed: int, learning_rate: float) -> None:
        self._settings = {
            "objective": {0: "regression", 2: "binary"}.get(classes, "multiclass"),
            "num_class": classes if classes > 2 else 1,
            "learning_rate": learning_rate,
            "seed": seed,
            "metric": "None",
            "verbosity": -1,
            # Left alone, LightGBM picks its histogram layout by timing both.
            "force_col_wise": True,
            "deterministic": True,
            "num_threads": 1,
        }

    def rounds(self, X: NDArray, y: NDArray, X_holdout: NDArray) -> Iterator[NDArray]:
        import lightgbm

        rows = lightgbm.Dataset(X, y, params=self._settings)
        booster = lightgbm.Booster(self._settings, rows)
        booster.add_valid(rows.create_valid(X_holdout, params=self._settings), "holdout")
        outputs = []

        def collect(output: NDArray, _: object) -> tuple[str, float, bool]:
            outputs.append(output.copy())
            return "", 0.0, False

        finished = False
        while not finished:
            finished = booster.update()  # true once no split is left, after which nothing changes
            booster.eval_valid(collect)  # hands over the running predictions, without walking old trees
            yield outputs.pop()

    def fit(self, X: NDArray, y: NDArray, rounds: int) -> None:
        import lightgbm

        self._booster = lightgbm.train(self._settings, lightgbm.Dataset(X, y, params=self._settings), rounds)

    def predict(self, X: NDArray) -> Any:
        return self._booster.predict(X, num_threads=1)


class XGBoost:
    def __init__(self, classes: int, seed: int, learning_rate: float) -> None:
        self._settings = {
            "objective": {0: "reg:squarederror", 2: "binary:logistic"}.get(classes, "multi:softprob"),
            "num_class": classes if classes > 2 else 0,
            "booster": "gbtree",
            "learning_rate": learning_rate,
            "seed": seed,
            "nthread": 1,
        }

    def rounds(self, X: NDArray, y: NDArray, X_holdout: NDArray) -> Iterator[NDArray]:
        import xgboost

        rows, holdout = xgboost.DMatrix(X, y), xgboost.DMatrix(X_holdout)
        booster = xgboost.Booster(self._settings, cache=[rows, holdout])  # cached, so only new trees are walked
        for number in count():
            booster.update(rows, number)
            yield booster.predict(holdout)

    def fit(self, X: NDArray, y: NDArray, rounds: int) -> None:
        import xgboost

        self._booster = xgboost.train(self._settings, xgboost.DMatrix(X, y), rounds)

    def predict(self, X: NDArray) -> Any:
        return self._booster.inplace_predict(X)


def _boosted(library: Any, task: Task, seed: int, *, learning_rate: float, most_rounds: int) -> Any:
    from widebench.models.estimators.early_stopping import EarlyStopped

    return EarlyStopped(partial(library, learning_rate=learning_rate), task, seed, most_rounds)


def _trees_a_round(work: Workload) -> int:
    return work.classes if work.classes > 2 else 1


def _lightgbm_seconds(work: Workload) -> float:
    leaves = min(31, work.rows / 25)
    a_column = 8e-7 * work.rows + 5e-6 * leaves * min(work.levels, work.rows / 3, 255)
    return 0.02 + _trees_a_round(work) * work.columns * a_column


def _xgboost_seconds(work: Workload) -> float:
    nodes = min(63, work.rows / (20 if work.classes else 3))
    a_column = 1e-6 * work.rows + 3e-6 * nodes * min(work.levels, 256)
    return 0.1 + _trees_a_round(work) * work.columns * a_column


LIGHTGBM = BuiltinModel(
    name="lightgbm",
    family="boosting",
    summary="Learning rate 0.05, stopped early",
    released="2017",
    library="lightgbm",
    estimator=partial(_boosted, LightGBM),
    parameters={"learning_rate": 0.05, "most_rounds": 10_000},
    seconds=_lightgbm_seconds,
)
XGBOOST = BuiltinModel(
    name="xgboost",
    family="boosting",
    summary="Learning rate 0.1, stopped early",
    released="2016",
    library="xgboost",
    estimator=partial(_boosted, XGBoost),
    parameters={"learning_rate": 0.1, "most_rounds": 10_000},
    seconds=_xgboost_seconds,
)
