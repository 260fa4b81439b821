"""Ranking features by how they go with the outcome, beside any covariates."""

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from widebench.models.estimators.covariates import covariate_fill, solver
from widebench.models.estimators.scaling import column_parts, skewed_columns
from widebench.models.forms import Fill
from widebench.tasks import TASKS, TaskName

_NOTHING_LEFT = 1e-4  # of a feature's spread, once the covariates are taken out


def tamed(features: NDArray) -> NDArray:
    """Return a copy in which skewed columns hold their ranks, so that a few large counts decide no ranking."""
    result = np.empty(features.shape, np.float32)
    for part in column_parts(features):
        values = features[:, part].astype(float)
        if (skewed := skewed_columns(values)).any():
            counts = values[:, skewed]
            gaps = np.isnan(counts)
            values[:, skewed] = np.where(gaps, np.nan, rankdata(np.where(gaps, np.inf, counts), axis=0))
        result[:, part] = values
    return result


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
