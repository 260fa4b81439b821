"""How well a measurement is predicted among the samples of one group, as when a breeder selects within a family."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.analysis.cohort.pooling import Interval, scored
from widebench.tasks import METRICS
from widebench.tasks.predictions import Predictions
from widebench.tasks.task import HeldOut

MEASURE = "pearson_within_groups"
_FEWEST_GROUPS = 5
_LEAST_SHARE = 0.5  # of the samples. With fewer, it would describe the exceptions and not the table.


def correlation(repeats: Sequence[Sequence[HeldOut]], inflation: float) -> Interval:
    """Return Pearson's correlation once the truth and the predictions have lost their groups' means.

    It is NaN unless enough of the samples are in groups whose outcome varies. Its interval rests on those groups.
    """
    groups, samples = evidence(repeats[0])
    if groups < _FEWEST_GROUPS or samples < _LEAST_SHARE * sum(len(fold.truth) for fold in repeats[0]):
        return Interval(np.nan, np.nan, np.nan)
    metric = METRICS["pearson"]
    return scored(map(_centred, repeats), metric).inflated(inflation).interval(0, metric.bounds)


def evidence(folds: Sequence[HeldOut]) -> tuple[int, int]:
    """Return the number of groups whose outcome varies, and of their samples."""
    groups = np.concatenate([fold.groups[_varies(fold)] for fold in folds])
    return len(np.unique(groups)), len(groups)


def _varies(fold: HeldOut) -> NDArray:
    """Return which rows have a group with several outcomes. Single rows and replicates leave nothing to order."""
    return pd.Series(fold.truth).groupby(fold.groups).transform("nunique").to_numpy() > 1


def _centred(folds: Sequence[HeldOut]) -> list[HeldOut]:
    """Return the rows that vary, less their groups' means. Folds stay apart, as each has its own model."""
    parts = []
    for fold in folds:
        if (kept := _varies(fold)).any():
            groups = fold.groups[kept]
            truth, predicted = (_less_means(values[kept], groups) for values in (fold.truth, fold.fits[0].predicted))
            parts.append(replace(fold, truth=truth, fits=[Predictions(predicted)], groups=groups))
    return parts


def _less_means(values: NDArray, groups: NDArray) -> NDArray:
    _, first, codes, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    shifted = values - values[first][codes]  # so that equal values give exactly 0
    return shifted - (np.bincount(codes, shifted) / sizes)[codes]
