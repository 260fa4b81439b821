"""Ranking features by how they go with the outcome, beside any covariates."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from widebench.models.estimators.covariates import covariate_fill, solver
from widebench.models.estimators.parts import column_parts, in_parts
from widebench.models.estimators.scaling import skewed_columns
from widebench.models.forms import Fill
from widebench.tasks import TASKS, TaskName

_NOTHING_LEFT = 1e-4  # of a feature's spread, once the covariates are taken out


def tamed(features: NDArray, order: Literal["C", "F"] = "C") -> NDArray:
    """Return a copy in which skewed columns hold their ranks, so that a few large counts decide no ranking."""
    result = np.empty(features.shape, np.float32, order)

    def fill(part: slice) -> None:
        columns = features[:, part].T.copy()
        skewed = skewed_columns(columns.T.astype(float))
        columns[skewed] = _ranks(columns[skewed])
        result[:, part] = columns.T

    in_parts(fill, column_parts(features))
    return result


def _ranks(rows: NDArray) -> NDArray:
    """Return each value's rank in its row, from 1 and shared among ties. Gaps stay. SciPy's is five times as slow."""
    width, gaps = rows.shape[1], np.isnan(rows)
    order = (np.argsort(np.where(gaps, np.inf, rows)) + width * np.arange(len(rows))[:, None]).ravel()
    ordered, is_first = rows.take(order), np.ones(rows.size, bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    is_first[::width] = True
    starts = np.flatnonzero(is_first).astype(np.int32)
    ties, ranks = np.diff(starts, append=np.int32(rows.size)), np.empty(rows.size, np.float32)
    ranks[order] = np.repeat(starts % width + (ties + 1) / np.float32(2), ties)
    return np.where(gaps, rows, ranks.reshape(rows.shape))


def added_scores(task: TaskName, covariates: NDArray, features: NDArray, truth: NDArray) -> NDArray:
    """Return each feature's signed statistic against the outcome, for the part that no covariate explains."""
    if not covariates.shape[1]:
        return TASKS[task].feature_scores(features, truth)
    centred = Fill(covariate_fill(covariates))(covariates).astype(float)
    centred -= centred.mean(0)
    solve, scores = solver(centred), []
    for part in column_parts(features):
        values = features[:, part].astype(float)
        gaps = np.isnan(values)
        values[gaps] = 0
        values -= values.sum(0) / np.maximum(1, len(values) - gaps.sum(0))
        values[gaps] = 0
        before = np.einsum("ij,ij->j", values, values)
        values -= centred @ (solve @ values)
        values[:, np.einsum("ij,ij->j", values, values) <= _NOTHING_LEFT**2 * before] = 0
        scores.append(TASKS[task].feature_scores(values, truth))
    return np.concatenate(scores)


def strongest_first(scores: NDArray) -> NDArray:
    """Return the positions of features in the order of their statistics."""
    return np.argsort(-np.abs(scores), kind="stable")


def ranking(X: NDArray, *, task: TaskName, covariates: int, truth: NDArray) -> NDArray:
    """Return the positions of the features that follow the covariates, strongest first."""
    return strongest_first(added_scores(task, X[:, :covariates], tamed(X[:, covariates:]), truth))
