"""Every feature's correlation with the outcome in each of several sets of rows, from one pass over the table."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from widebench.models.estimators.covariates import solver
from widebench.models.estimators.parts import by_columns
from widebench.tasks import TaskName
from widebench.tasks.hazards import martingale_residuals


def targets_of(task: TaskName, y: NDArray) -> NDArray:
    """Return the centred columns that stand for the outcome in least squares."""
    if task == "classification":
        indicators = np.eye(y.max() + 1)[y][:, int(y.max() == 1) :]  # of two classes, the second is enough
        return indicators - indicators.mean(0)
    values = martingale_residuals(y) if task == "survival" else y
    return (values - values.mean())[:, None]


class Subsets:
    """Some sets of rows, each with the targets `Y` less what the covariates explain in it. Those have no gaps."""

    def __init__(self, subsets: Sequence[NDArray], Y: NDArray, covariates: NDArray) -> None:
        self._covariates = covariates - covariates.mean(0, dtype=float)
        # Each row's factor in a subset's mean and covariances. It is 0 outside, which saves a copy of the table.
        self._factors = np.zeros((len(subsets), 1 + Y.shape[1], len(Y)), np.float32)
        for factors, rows in zip(self._factors, subsets, strict=True):
            centred, targets = (values[rows] - values[rows].mean(0) for values in (self._covariates, Y))
            targets -= centred @ (solver(centred) @ targets)
            factors[0, rows], factors[1:, rows] = 1, (targets / (targets.std(0) + 1e-9)).T
            factors /= len(rows)

    def moments(self, features: NDArray) -> NDArray:
        """Return the squared covariances with the targets, added up, and the variances. Each is subsets x features.

        The features have no gaps, and means that are not far from 0.
        """
        subsets, terms, rows = self._factors.shape
        sums = (self._factors.reshape(-1, rows) @ features).reshape(subsets, terms, -1)
        variances = np.maximum(self._factors[:, 0] @ np.square(features) - np.square(sums[:, 0]), 0)
        return np.array([np.square(sums[:, 1:]).sum(1), variances])

    def strongest(self, features: NDArray, count: int) -> list[NDArray]:
        """Return the features that correlate most in each subset, beside the covariates. A gap counts as the mean."""
        solve, covariates = solver(self._covariates).astype(np.float32), self._covariates.astype(np.float32)

        def squared_correlations(values: NDArray) -> NDArray:
            centred = values - values.mean(0)
            if (gappy := np.isnan(centred[0])).any():
                some = values[:, gappy]
                present = np.count_nonzero(~np.isnan(some), axis=0).clip(1)
                centred[:, gappy] = np.nan_to_num(some - np.nansum(some, 0) / present)
            if covariates.size:
                centred -= covariates @ (solve @ centred)
            centred /= np.abs(centred).max(0).clip(np.finfo(np.float32).tiny)
            squares, variances = self.moments(centred)
            return squares / (variances + 1e-6)  # as one that hardly varies in a subset would correlate by rounding

        return [largest(scores, count) for scores in by_columns(squared_correlations, features)]


def largest(values: NDArray, count: int) -> NDArray:
    """Return the positions of the largest values, in ascending order."""
    return np.sort(np.argpartition(values, -count)[-count:]) if len(values) > count else np.arange(len(values))
