"""Predicting the time to an event, which may not have been seen by the end of follow-up."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widebench.errors import UserError, counted
from widebench.tasks.concordance import C_INDEX, UNO_C, has_comparable_pair
from widebench.tasks.follow_up import INTEGRATED_BRIER
from widebench.tasks.hazards import OUTCOME, without_features
from widebench.tasks.predictions import FLOATS, SHORT_FLOATS, Predictions, as_bytes
from widebench.tasks.screening import by_blocks, standardised
from widebench.tasks.task import FEWEST_ROWS, Blobs, Task


class Survival(Task):
    metrics = (C_INDEX, UNO_C, INTEGRATED_BRIER)
    measures = ("c_index", "uno_c", "integrated_brier")
    is_censored = True
    truth_dtype = OUTCOME
    outcome_options = ("time", "event")
    stratified_by = "event"
    linear_scale = "log hazard"
    higher_means = "risk"

    def events(self, y: NDArray) -> int:
        return int(y["event"].sum())

    def evidence(self, y: NDArray) -> tuple[int, str]:
        return self.events(y), "events"

    def numbers(self, truth: NDArray) -> dict[str, NDArray]:
        return {"time": truth["time"], "event": truth["event"]}

    def strata(self, truth: NDArray) -> NDArray:
        return truth["event"].astype(int)

    def require_enough_for(self, folds: int, y: NDArray, dataset: str) -> None:
        if (events := self.events(y)) < folds:
            raise UserError(
                f"{dataset} has {counted(events, 'event')}, too few for {folds} folds, as each needs one. "
                f"Pass --folds {events} or fewer."
            )

    def lacks_to_learn(self, y_train: NDArray, classes: NDArray) -> str | None:
        if has_comparable_pair(y_train):
            return None
        return "no event that another row outlasts, so there is nothing to learn from. Check --event"

    def can_score(self, y_test: NDArray) -> bool:
        return has_comparable_pair(y_test)

    def for_censoring_weights(self, truth: NDArray, train: NDArray) -> NDArray:
        return truth[train]

    def require_enough(self, y: NDArray, dataset: str) -> None:
        if (events := self.events(y)) < FEWEST_ROWS:
            raise UserError(
                f"{dataset} has {counted(events, 'event') if events else 'no events'} in {counted(len(y), 'row')}, and "
                f"a comparison needs at least {FEWEST_ROWS}. Check that --event marks the rows that had the event, "
                "or choose a commoner one."
            )
        if not has_comparable_pair(y):
            raise UserError(
                f"All events of {dataset} are at the time {y['time'].max():g}, and no row outlasts them, "
                "so no two rows can be compared. Check --time."
            )

    def describe(self, y: NDArray) -> str:
        return counted(self.events(y), "event")

    def feature_scores(self, X: NDArray, truth: NDArray) -> NDArray:
        """Return the score test of a Cox model of each column, which for two groups is the log-rank test."""
        fit = without_features(truth)
        return by_blocks(X, lambda block: standardised(fit.residuals @ block, fit.information_of_each(block)))

    def predict(self, estimator: Any, X: NDArray, classes: NDArray, y_train: NDArray, likeliest: bool) -> Predictions:
        return estimator.predict_survival(X)

    def pack(self, predictions: Predictions) -> Blobs:
        """Return the risks, then the curves, and then the percentiles followed by the curves' times."""
        percentiles_and_times = np.append(np.asarray(predictions.percentiles), np.asarray(predictions.times))
        return Blobs(
            as_bytes(predictions.predicted, FLOATS),
            as_bytes(predictions.survival, SHORT_FLOATS),
            as_bytes(percentiles_and_times, FLOATS),
        )

    def unpack(self, blobs: Blobs) -> Predictions:
        packed_risks, curves, percentiles_and_times = (blob or b"" for blob in blobs)
        risks = np.frombuffer(packed_risks, FLOATS)
        percentiles, times = np.split(np.frombuffer(percentiles_and_times, FLOATS), [len(risks)])
        survival = np.frombuffer(curves, SHORT_FLOATS).reshape(len(risks), len(times))
        return Predictions(risks, times=times, survival=survival, percentiles=percentiles)

    def new_columns(self, predictions: Predictions, classes: list[Any], horizon: float | None) -> dict[str, NDArray]:
        columns = {"risk": predictions.predicted}
        if horizon is not None:
            columns[f"survival_at_{horizon:g}"] = predictions.survival_at(horizon)
        return columns

    def columns(self, truth: NDArray, fits: Sequence[Predictions], classes: list[Any]) -> dict[str, NDArray]:
        return {
            "truth": np.tile(truth["time"], len(fits)),
            "event": np.tile(truth["event"], len(fits)),
            "prediction": np.concatenate([fit.predicted for fit in fits]),
        }
