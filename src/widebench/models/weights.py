"""How much each feature counts in a fitted model: its weight, or what is lost when it is shuffled."""

from collections.abc import Callable, Iterator
from dataclasses import fields, replace

import numpy as np
from numpy.typing import NDArray

from widebench.models.descriptions import MOST_SHUFFLED
from widebench.models.forms import Chain, Formula, Take, Trees
from widebench.models.refitting import Refitted
from widebench.models.steps.ranking import ranking
from widebench.tasks.predictions import Predictions

Predict = Callable[[NDArray], Predictions]

SHUFFLES = 3
_MOST_ROWS_SHUFFLED, _MOST_VALUES_SHUFFLED = 200, 300_000  # more often than once
_VALUES_AT_A_TIME = 5_000_000


def standard_weights(fitted: Refitted) -> NDArray | None:
    """Return the features' weights for one standard deviation, shaped (features, outputs), or None if it has none."""
    predictor = fitted.frozen_last_step()
    if predictor is None or (formula := predictor.formula()) is None:
        return None
    table = fitted.table(fitted.inputs.rows)
    spreads = np.sqrt(sum(_squared_deviations(formula, table)) / len(table))
    if np.isnan(spreads).any():  # a user's model fills gaps in a way that the formula lacks
        return None
    weights = np.zeros((table.shape[1], formula.weights.shape[1]))
    weights[formula.columns] = formula.weights * spreads[:, None]
    return weights[fitted.inputs.layout.covariates :]


def _squared_deviations(formula: Formula, table: NDArray) -> Iterator[NDArray]:
    """Yield the sums of the terms' squared distances from their means, for a few rows at a time."""
    parts = np.array_split(table, min(len(table), 1 + len(table) * len(formula.columns) // _VALUES_AT_A_TIME))
    means = sum(formula.terms(part).sum(0) for part in parts) / len(table)
    return (np.square(formula.terms(part) - means).sum(0) for part in parts)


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
    predict, places, inputs, trees = _narrowed(fitted, table)
    shuffles = SHUFFLES if len(test) <= _MOST_ROWS_SHUFFLED and inputs.size <= _MOST_VALUES_SHUFFLED else 1
    tried = tried[places[covariates + tried] >= 0]
    shuffled = [(place, rng.permutation(inputs[:, place])) for place in places[covariates + tried].repeat(shuffles)]
    found = errors(
        _by_copies(predict, inputs, shuffled) if trees is None else _by_trees(predict, trees, inputs, shuffled)
    )
    losses[fitted.features[tried]] = (found[1:] - found[0]).reshape(-1, shuffles).mean(1)
    return losses


def _narrowed(fitted: Refitted, table: NDArray) -> tuple[Predict, NDArray, NDArray, Trees | None]:
    """Return how to predict, each column's place among those that the model reads (or -1), and those columns.

    If the model begins with trees, they come last, and it is their outputs that are predicted from.
    """
    columns = np.arange(table.shape[1])
    if (predictor := fitted.frozen_last_step()) is None:
        return fitted.predict, columns, table, None
    steps, places = Chain((predictor.form,)).flattened(), np.full(len(columns), -1)
    while isinstance(steps[0], Take):
        columns = columns[steps.pop(0).columns]
    places[columns] = np.arange(len(columns))
    trees = steps.pop(0) if isinstance(steps[0], Trees) else None
    return lambda X: predictor.from_outputs(Chain(tuple(steps))(X)), places, table.take(columns, axis=1), trees


def _by_copies(predict: Predict, table: NDArray, shuffled: list[tuple[int, NDArray]]) -> list[Predictions]:
    """Return the predictions for the table as it is, and then with each of these other values in a column."""
    made, at_a_time = [predict(table)], max(1, _VALUES_AT_A_TIME // max(1, table.size))
    for start in range(0, len(shuffled), at_a_time):
        some = shuffled[start : start + at_a_time]
        copies = np.tile(table, (len(some), 1, 1))
        for copy, (column, values) in zip(copies, some, strict=True):
            copy[:, column] = values
        made += _split(predict(copies.reshape(-1, table.shape[1])), len(some))
    return made


def _by_trees(predict: Predict, trees: Trees, table: NDArray, shuffled: list[tuple[int, NDArray]]) -> list[Predictions]:
    """Return the same from the outputs of trees, walking only those that use the column."""
    sums = [trees(table)]
    for column, values in shuffled:
        some, kept = trees.among(np.logical_or.reduceat(trees.columns == column, trees.roots)), table[:, column].copy()
        before = some(table)
        table[:, column] = values
        sums.append(sums[0] + (some(table) - before))
        table[:, column] = kept
    return [predict(one) for one in sums]


def _split(predictions: Predictions, count: int) -> list[Predictions]:
    by_row = {field.name: getattr(predictions, field.name) for field in fields(predictions) if field.name != "times"}
    parts = {name: np.split(array, count) for name, array in by_row.items() if array is not None}
    return [replace(predictions, **{name: split[part] for name, split in parts.items()}) for part in range(count)]
