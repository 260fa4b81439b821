"""Predicting a measurement."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widebench.errors import UserError, counted
from widebench.tasks.predictions import FLOATS, Predictions, as_finite, predict_each_row
from widebench.tasks.screening import against_values
from widebench.tasks.task import FEWEST_ROWS, Task
from widebench.tasks.value_metrics import VALUE_METRICS
from widebench.tasks.value_metrics import rmse as rmse


class Regression(Task):
    metrics = VALUE_METRICS
    measures = ("pearson", "spearman", "mae", "r2")
    truth_dtype = FLOATS

    def numbers(self, truth: NDArray) -> dict[str, NDArray]:
        return {"target": truth}

    def require_enough(self, y: NDArray, dataset: str) -> None:
        if len(y) < FEWEST_ROWS:
            raise UserError(
                f"{dataset} has {counted(len(y), 'row')} with a target. "
                f"Add samples: a comparison needs at least {FEWEST_ROWS}."
            )
        if np.ptp(y) == 0:
            raise UserError(f"The target of {dataset} is {y[0]:g} in every row. Choose another.")

    def feature_scores(self, X: NDArray, truth: NDArray) -> NDArray:
        return against_values(X, truth)

    def predict(self, estimator: Any, X: NDArray, classes: NDArray, y_train: NDArray, likeliest: bool) -> Predictions:
        return Predictions(as_finite(predict_each_row(estimator, X), "predict"))

    def columns(self, truth: NDArray, fits: Sequence[Predictions], classes: list[Any]) -> dict[str, NDArray]:
        return {"truth": np.tile(truth, len(fits)), "prediction": np.concatenate([fit.predicted for fit in fits])}
