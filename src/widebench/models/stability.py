"""Stability selection on complementary half samples (Meinshausen and Bühlmann 2010; Shah and Samworth 2013)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from widebench.models.estimators.holdout import inner_folds
from widebench.models.estimators.medians import medians
from widebench.models.estimators.scaling import column_parts
from widebench.models.steps.ranking import added_scores, strongest_first
from widebench.tasks import TASKS, TaskName

PAIRS = 50
STABLE_SHARE = 0.75
# On these rests the bound of one false stable feature. Print them wherever it is printed.
BOUND_ASSUMES = (
    "the samples or their groups are independent, features unrelated to the outcome are all about equally likely to "
    "be picked, and how often each is picked has a distribution with one peak"
)
_FEWEST_UNUSUAL = 10  # samples that differ from a feature's median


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
    picked, values = _most_picked(len(candidates)), features[:, candidates]
    times_picked, times_listed = np.zeros((2, features.shape[1]))
    for pair in range(PAIRS):
        half_of_row = inner_folds(len(truth), TASKS[task].strata(truth), groups, 2, seed + pair)
        for rows in (half_of_row == 0, half_of_row == 1):
            if len(candidates) and rows.sum() > 2:
                scores = added_scores(task, covariates[rows], values[rows], truth[rows])
                # Or features that say nothing would be picked by their places in the table, and so every time.
                order = candidates[strongest_first(scores)[: np.count_nonzero(scores)]]
                times_picked[order[:picked]] += 1
                times_listed[order[:list_size]] += 1
    of_list = nogueira(times_listed[candidates] / (2 * PAIRS), 2 * PAIRS)
    return Stability(times_picked / (2 * PAIRS), picked, len(candidates), of_list)


def _with_a_chance(features: NDArray) -> NDArray:
    """Return the features that are not nearly constant. The bound needs noise features to be picked about equally."""
    fewest, counts = min(_FEWEST_UNUSUAL, len(features) / 5), [np.empty(0, int)]
    for part in column_parts(features):
        values = features[:, part]
        counts.append((np.abs(values - medians(values)) > 0).sum(0))
    return np.flatnonzero(np.concatenate(counts) >= fewest)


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
