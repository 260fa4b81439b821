"""How much each feature counts in a fitted model: its weight, or what is lost when it is shuffled."""

from collections.abc import Callable
from dataclasses import fields, replace

import numpy as np
from numpy.typing import NDArray

from widebench.models.refitting import Refitted
from widebench.models.steps.ranking import ranking
from widebench.tasks.predictions import Predictions

SHUFFLES = 3
MOST_SHUFFLED = 50  # features of one fit
_MOST_ROWS_SHUFFLED = 200
_VALUES_AT_A_TIME = 5_000_000


def standard_weights(fitted: Refitted) -> NDArray | None:
    """Return the features' weights for one standard deviation, shaped (features, outputs), or None if it has none."""
    predictor = fitted.frozen_last_step()
    if predictor is None or (formula := predictor.formula()) is None:
        return None
    table = fitted.table(fitted.inputs.rows)
    if np.isnan(terms := formula.terms(table)).any():  # a user's model fills gaps in a way that the formula lacks
        return None
    weights = np.zeros((table.shape[1], formula.weights.shape[1]))
    weights[formula.columns] = formula.weights * terms.std(0)[:, None]
    return weights[fitted.inputs.layout.covariates :]


def shuffled_losses(fitted: Refitted, test: NDArray, errors: Callable[[list[Predictions]], NDArray]) -> NDArray:
    """Return, for each of the dataset's features, how far the error on held-out rows rises when it is shuffled.

    Only the features that are strongest in the training rows are shuffled; the rest have 0. `errors` scores
    predictions for the rows `test`.
    """
    dataset, covariates = fitted.dataset, fitted.inputs.layout.covariates
    losses = np.zeros(dataset.X.shape[1])
    if not len(fitted.features):  # as when no training row has the block
        return losses
    table, rng = fitted.table(test), np.random.default_rng(0)
    tried = np.arange(len(fitted.features))
    if len(tried) > MOST_SHUFFLED:
        rows = fitted.inputs.rows
        order = ranking(fitted.table(rows), task=dataset.task, covariates=covariates, truth=dataset.truth[rows])
        tried = order[:MOST_SHUFFLED]
    shuffles = SHUFFLES if len(test) <= _MOST_ROWS_SHUFFLED else 1
    columns = np.repeat(covariates + tried, shuffles)
    made = [fitted.predict(table)]
    at_a_time = max(1, _VALUES_AT_A_TIME // table.size)
    for start in range(0, len(columns), at_a_time):
        shuffled = columns[start : start + at_a_time]
        copies = np.tile(table, (len(shuffled), 1, 1))
        for copy, column in zip(copies, shuffled, strict=True):
            copy[:, column] = rng.permutation(copy[:, column])
        made += _split(fitted.predict(copies.reshape(-1, table.shape[1])), len(shuffled))
    found = errors(made)
    losses[fitted.features[tried]] = (found[1:] - found[0]).reshape(-1, shuffles).mean(1)
    return losses


def _split(predictions: Predictions, count: int) -> list[Predictions]:
    by_row = {field.name: getattr(predictions, field.name) for field in fields(predictions) if field.name != "times"}
    parts = {name: np.split(array, count) for name, array in by_row.items() if array is not None}
    return [replace(predictions, **{name: split[part] for name, split in parts.items()}) for part in range(count)]
