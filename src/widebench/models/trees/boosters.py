"""Gradient-boosted trees, through each library's own training interface."""

import json
from collections.abc import Iterator
from functools import partial
from itertools import count
from types import SimpleNamespace
from typing import Any

from numpy.typing import NDArray

from widebench.models.estimators.early_stopping import ROUNDS_WITHOUT_A_HOLDOUT, Learner, Patience, SteppedLearner
from widebench.models.forms import Foreign, Form
from widebench.models.forms.converters import lightgbm_form, xgboost_form


class LightGBM(SteppedLearner):
    def __init__(self, classes: int, seed: int, learning_rate: float) -> None:
        self.classes = classes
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

    def form(self) -> Form:
        return lightgbm_form(self._booster.model_to_string())


class XGBoost(SteppedLearner):
    def __init__(self, classes: int, seed: int, learning_rate: float) -> None:
        self.classes = classes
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

    def form(self) -> Form:
        return xgboost_form(json.loads(self._booster.save_raw("json")))


class CatBoost(Learner):
    def __init__(self, classes: int, seed: int, learning_rate: float) -> None:
        self.classes = classes
        self._settings = {
            "loss_function": {0: "RMSE", 2: "Logloss"}.get(classes, "MultiClass"),
            "learning_rate": learning_rate,
            "random_seed": seed,
            "thread_count": 1,
            "allow_writing_files": False,
            "verbose": False,
        }

    def best_round(self, X: NDArray, y: NDArray, holdout: NDArray, most_rounds: int) -> int:
        patience = Patience.for_boosting(int((~holdout).sum()))
        metric = "TotalF1:average=Macro" if self.classes else "RMSE"

        def after_iteration(progress: Any) -> bool:
            score = progress.metrics["validation"][metric][-1]
            return patience.lasts(1 - score if self.classes else score)

        if len(set(y[~holdout])) == 1 or (X[~holdout] == X[~holdout][0]).all():  # which CatBoost refuses
            return ROUNDS_WITHOUT_A_HOLDOUT
        self._new(most_rounds, eval_metric=metric).fit(
            X[~holdout],
            y[~holdout],
            eval_set=(X[holdout], y[holdout]),
            callbacks=[SimpleNamespace(after_iteration=after_iteration)],
        )
        return patience.best

    def fit(self, X: NDArray, y: NDArray, rounds: int) -> None:
        self._model = self._new(rounds).fit(X, y)

    def predict(self, X: NDArray) -> Any:
        return (self._model.predict_proba if self.classes else self._model.predict)(X, thread_count=1)

    def form(self) -> Form:
        return Foreign(partial(self._model.predict_proba if self.classes else self._model.predict, thread_count=1))

    def _new(self, rounds: int, **settings: Any) -> Any:
        import catboost

        kind = catboost.CatBoostClassifier if self.classes else catboost.CatBoostRegressor
        return kind(iterations=rounds, **self._settings, **settings)
