"""Stability selection on complementary half samples (Meinshausen and Bühlmann 2010; Shah and Samworth 2013)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from widebench.models.descriptions import STABLE_SHARE
from widebench.models.estimators.correlations import Subsets, targets_of
from widebench.models.estimators.covariates import covariate_fill
from widebench.models.estimators.holdout import inner_folds
from widebench.models.estimators.medians import medians
from widebench.models.estimators.parts import by_columns
from widebench.models.forms import Fill
from widebench.models.steps.ranking import added_scores, strongest_first
from widebench.tasks import TASKS, TaskName

PAIRS = 50
_FEWEST_UNUSUAL = 10  # samples that differ from a feature's median
_VALUES_RANKED_IN_FULL = 1_000_000
_SHORTLISTED = 4  # times as many features as are picked, in a larger table


class Stability(NamedTuple):
    """How the strongest features recur over half samples."""

    shares: NDArray  # for each feature, of the half samples in which it was among the `picked` strongest
    picked: int
    candidates: int
    of_list: float  # Nogueira's, for lists of the size asked for
    half_samples: int = 2 * PAIRS

    @property
    def stable(self) -> NDArray:
        """Which features are stable. Under `BOUND_ASSUMES`, at most one of them is expected to be false."""
        return self.shares >= STABLE_SHARE


def stability(
    task: TaskName,
    covariates: NDArray,
    features: NDArray,
    truth: NDArray,
    groups: NDArray | None,
    list_size: int,
    seed: int,
) -> Stability:
    """Return how often each feature is among the strongest, beside the covariates, in halves of whole groups."""
    candidates = _with_a_chance(features)
    picked, times_picked, times_listed = _most_picked(len(candidates)), *np.zeros((2, features.shape[1]))
    sides = [inner_folds(len(truth), TASKS[task].strata(truth), groups, 2, seed + pair) for pair in range(PAIRS)]
    halves = [rows for side in sides for half in (0, 1) if len(rows := np.flatnonzero(side == half)) > 2]
    shortlists, enough = [candidates] * len(halves), _SHORTLISTED * max(picked, list_size)
    if features.size > _VALUES_RANKED_IN_FULL and len(candidates) > enough and halves:
        # Correlations cost one pass for all the halves, and order the features nearly as the task's statistic does.
        subsets = Subsets(halves, targets_of(task, truth), Fill(covariate_fill(covariates))(covariates))
        strongest = subsets.strongest(
            features if len(candidates) == features.shape[1] else features[:, candidates], enough
        )
        shortlists = [candidates[places] for places in strongest]
    for rows, columns in zip(halves, shortlists, strict=True):
        some = features.T[columns].take(rows, axis=1).T  # quick where the columns are contiguous
        scores = added_scores(task, covariates[rows], some, truth[rows]) if len(columns) else np.empty(0)
        # Or features that say nothing would be picked by their places in the table, and so every time.
        order = columns[strongest_first(scores)[: np.count_nonzero(scores)]]
        times_picked[order[:picked]] += 1
        times_listed[order[:list_size]] += 1
    of_list = nogueira(times_listed[candidates] / (2 * PAIRS), 2 * PAIRS)
    return Stability(times_picked / (2 * PAIRS), picked, len(candidates), of_list)


def _with_a_chance(features: NDArray) -> NDArray:
    """Return the features that are not nearly constant. The bound needs noise features to be picked about equally."""
    fewest = min(_FEWEST_UNUSUAL, len(features) / 5)
    # Where a few rows all differ from each other, enough of them differ from any median.
    first = np.sort(features[: _FEWEST_UNUSUAL + 1], axis=0)
    has_chance: NDArray = np.asarray(
        (np.diff(first, axis=0) > 0).all(0) & (len(first) > fewest + 1 or len(first) > _FEWEST_UNUSUAL)
    )
    doubtful = np.flatnonzero(~has_chance)
    counts = by_columns(lambda values: (np.abs(values - medians(values)) > 0).sum(0), features[:, doubtful])
    has_chance[doubtful] = counts >= fewest
    return np.flatnonzero(has_chance)


def _most_picked(candidates: int) -> int:
    """Return how many may be picked in each half for one false feature to be expected, by the unimodal bound."""
    return int(np.sqrt(candidates * 2 * (2 * STABLE_SHARE - 1 - 1 / (2 * PAIRS))))


def nogueira(shares: NDArray, lists: int) -> float:
    """Return the stability of lists from each feature's share of them: 1 if all agree, and 0 if they are random.

    It is NaN if the lists hold every feature, or none (Nogueira, Sechidis and Brown 2018).

    >>> nogueira(np.array([1.0, 1.0, 0.0]), 10)
    1.0
    """
    if not len(shares) or not 0 < (mean := shares.mean()) < 1:
        return np.nan
    return float(1 - lists / (lists - 1) * (shares * (1 - shares)).mean() / (mean * (1 - mean)))
