"""Predicting one of several classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widebench.errors import UserError, listed
from widebench.tasks.class_metrics import CLASS_METRICS, LOG_LOSS
from widebench.tasks.predictions import (
    FLOATS,
    INTEGERS,
    InvalidPredictions,
    Predictions,
    as_bytes,
    as_finite,
    in_batches,
    predict_each_row,
)
from widebench.tasks.ranking import AUROC
from widebench.tasks.screening import against_classes
from widebench.tasks.task import Blobs, Metric, Task

_SUM_TOLERANCE = 1e-3  # half-precision models are this far out


class Classification(Task):
    metrics = CLASS_METRICS
    measures = ("auroc", "average_precision", "brier")
    has_classes = True
    truth_dtype = INTEGERS
    stratified_by = "class"

    def usual_metric(self, classes: int) -> Metric:
        return AUROC if classes == 2 else LOG_LOSS

    def classes(self, y: NDArray) -> NDArray:
        return np.unique(y)

    def class_sizes(self, y: NDArray) -> dict[Any, int]:
        labels, sizes = np.unique(y, return_counts=True)
        return dict(zip(labels.tolist(), sizes.tolist(), strict=True))

    def encode(self, y: NDArray) -> NDArray:
        return np.unique(y, return_inverse=True)[1]

    def strata(self, truth: NDArray) -> NDArray:
        return truth

    def require_enough_for(self, folds: int, y: NDArray, dataset: str) -> None:
        if (largest := max(self.class_sizes(y).values())) < folds:
            raise UserError(
                f"The largest class of {dataset} has {largest} rows, too few for {folds} folds. "
                f"Pass --folds {largest} or fewer."
            )

    def lacks_to_learn(self, y_train: NDArray, classes: NDArray) -> str | None:
        if not (lacking := np.setdiff1d(classes, y_train).tolist()):
            return None
        return (
            f"no row of {listed(map(repr, lacking))}, so that class cannot be told from the cohort. "
            "Choose other classes with --classes"
        )

    def describe(self, y: NDArray) -> str:
        sized = (f"{label} ({size:,})" for label, size in self.class_sizes(y).items())
        return f"classes {listed(sized, most=4)}"

    def feature_scores(self, X: NDArray, truth: NDArray) -> NDArray:
        return against_classes(X, truth)

    def predict(self, estimator: Any, X: NDArray, classes: NDArray, y_train: NDArray, likeliest: bool) -> Predictions:
        probabilities = decisions = None
        if hasattr(estimator, "predict_proba"):
            probabilities = _probabilities(estimator, X, classes, y_train)
        elif hasattr(estimator, "decision_function"):
            decisions = _decisions(estimator, X, classes, y_train)
        if likeliest and probabilities is not None:
            return Predictions(probabilities.argmax(1), probabilities)
        if probabilities is not None and (call := getattr(estimator, "called_from", None)):  # saves a second pass
            labels = call(probabilities[:, _learned_classes(estimator, classes, y_train)])
        else:
            labels = predict_each_row(estimator, X)
        codes = _codes(labels, classes, "predict returned")
        return Predictions(codes, probabilities, decisions)

    def pack(self, predictions: Predictions) -> Blobs:
        evidence = (as_bytes(matrix, FLOATS) for matrix in (predictions.probabilities, predictions.decisions))
        return Blobs(as_bytes(predictions.predicted, INTEGERS), *evidence)

    def unpack(self, blobs: Blobs) -> Predictions:
        codes = np.frombuffer(blobs.predicted or b"", INTEGERS)

        def matrix(blob: bytes | None) -> NDArray | None:
            return None if blob is None else np.frombuffer(blob, FLOATS).reshape(len(codes), -1)

        return Predictions(codes, matrix(blobs.probabilities), matrix(blobs.decisions))

    def new_columns(self, predictions: Predictions, classes: list[Any], horizon: float | None) -> dict[str, NDArray]:
        columns = {"prediction": np.array(classes)[predictions.predicted]}
        for name, matrix in {"probability": predictions.probabilities, "decision": predictions.decisions}.items():
            if matrix is not None:
                columns |= {f"{name}_{label}": matrix[:, code] for code, label in enumerate(classes)}
        return columns

    def columns(self, truth: NDArray, fits: Sequence[Predictions], classes: list[Any]) -> dict[str, NDArray]:
        labels = np.array(classes)
        absent = np.full((len(truth), len(labels)), np.nan)
        shares = np.concatenate([absent if fit.probabilities is None else fit.probabilities for fit in fits])
        return {
            "truth": labels[np.tile(truth, len(fits))],
            "prediction": labels[np.concatenate([fit.predicted for fit in fits])],
            **{f"probability_{label}": shares[:, code] for code, label in enumerate(classes)},
        }


def _codes(labels: NDArray, classes: NDArray, source: str) -> NDArray:
    code_of = {label: code for code, label in enumerate(classes.tolist())}
    try:
        return np.array([code_of[label] for label in labels.tolist()])
    except KeyError as error:
        raise InvalidPredictions(f"{source} {error.args[0]!r}, which is not one of the classes") from None


def _learned_classes(estimator: Any, classes: NDArray, y_train: NDArray) -> NDArray:
    """Return the class of each column of the estimator's output."""
    learned = np.asarray(estimator.classes_) if hasattr(estimator, "classes_") else np.unique(y_train)
    return _codes(learned, classes, "classes_ holds")


def _probabilities(estimator: Any, X: NDArray, classes: NDArray, y_train: NDArray) -> NDArray:
    learned = _learned_classes(estimator, classes, y_train)
    shares = as_finite(in_batches(estimator.predict_proba, X), "predict_proba")
    if shares.shape != (len(X), len(learned)):
        raise InvalidPredictions(f"predict_proba returned shape {shares.shape}, not {(len(X), len(learned))}")
    if shares.min() < 0 or np.abs(shares.sum(1) - 1).max() > _SUM_TOLERANCE:
        raise InvalidPredictions("predict_proba returned rows that are negative or do not sum to 1")
    aligned = np.zeros((len(X), len(classes)))
    aligned[:, learned] = shares
    return aligned


def _decisions(estimator: Any, X: NDArray, classes: NDArray, y_train: NDArray) -> NDArray | None:
    learned = _learned_classes(estimator, classes, y_train)
    margins = as_finite(in_batches(estimator.decision_function, X), "decision_function")
    if margins.ndim == 1:
        margins = np.column_stack([-margins, margins])
    elif _scores_pairs(estimator):
        return None
    if margins.shape != (len(X), len(learned)):
        return None
    aligned = np.full((len(X), len(classes)), margins.min())  # a class never seen ties on every row
    aligned[:, learned] = margins
    return aligned


def _scores_pairs(estimator: Any) -> bool:
    """Return whether its margins are one against one: of three classes, they only look like class scores."""
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    return any(key.endswith("decision_function_shape") and value == "ovo" for key, value in parameters.items())
