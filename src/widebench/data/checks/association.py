"""How well a label such as the batch, or a gap, predicts the target by itself."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from widebench.data.dataset import Dataset
from widebench.tasks.concordance import concordance
from widebench.tasks.hazards import martingale_residuals

NOTABLE = 0.15
_SHUFFLES = 199
_ALPHA = 0.01


class Association(NamedTuple):
    """The score of predicting from the labels alone: 0 is what so many labels get by chance, and 1 is perfect."""

    strength: float
    p_value: float
    worded: str  # the score with its name

    def exceeds(self, strength: float) -> bool:
        """Return whether it is at least this strong, and no accident."""
        return self.strength >= strength and self.p_value <= _ALPHA


class Shuffler:
    """Each group takes the targets of another, in random order, repeated or cut to its own size.

    So a patient with one diagnosis keeps one diagnosis, and a pair of tumour and normal stays such a pair.
    """

    def __init__(self, truth: NDArray, groups: NDArray | None) -> None:
        self._truth = truth
        self._groups = np.arange(len(truth)) if groups is None else np.unique(groups, return_inverse=True)[1]
        self._sizes = np.bincount(self._groups)
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._place_in_group = np.empty(len(truth), int)
        self._place_in_group[np.argsort(self._groups, kind="stable")] = np.arange(len(truth)) - np.repeat(
            self._starts, self._sizes
        )

    def __call__(self, rng: np.random.Generator) -> NDArray:
        while True:
            by_group = np.lexsort((rng.random(len(self._truth)), self._groups))
            donors = rng.permutation(len(self._sizes))[self._groups]
            shuffled = self._truth[by_group[self._starts[donors] + self._place_in_group % self._sizes[donors]]]
            # Cutting can leave a single value, which has no score.
            if (shuffled != shuffled[0]).any() or (self._truth == self._truth[0]).all():
                return shuffled


def association(labels: NDArray, dataset: Dataset) -> Association:
    """Return how well the labels predict the target, against shuffles that keep the groups whole."""
    codes, truth = np.unique(labels, return_inverse=True)[1], dataset.truth
    score = _concordance if dataset.is_censored else _balanced_accuracy if dataset.has_classes else _explained_variance
    strength, p_value = 0.0, 1.0
    if (truth != truth[0]).any():
        shuffle, rng = Shuffler(truth, dataset.group_codes), np.random.default_rng(0)
        observed = score(codes, truth)
        shuffled = np.array([score(codes, shuffle(rng)) for _ in range(_SHUFFLES)])
        strength = max(0.0, (observed - shuffled.mean()) / max(1 - shuffled.mean(), 1e-6))
        p_value = (1 + np.count_nonzero(shuffled >= observed - 1e-12)) / (1 + _SHUFFLES)
    if dataset.is_censored:
        return Association(strength, p_value, f"concordance {(1 + strength) / 2:.2f}")
    name = "adjusted balanced accuracy" if dataset.has_classes else "R²"
    return Association(strength, p_value, f"{name} {strength:.2f}")


def cross_table(codes: NDArray, truth: NDArray) -> NDArray:
    """Return the number of rows of each label and class."""
    classes = truth.max() + 1
    return np.bincount(codes * classes + truth, minlength=(codes.max() + 1) * classes).reshape(-1, classes)


def observed_and_expected(codes: NDArray, truth: NDArray) -> tuple[NDArray, NDArray]:
    """Return each label's events, and those that it would have if all labels were alike."""
    return np.bincount(codes, truth["event"]), np.bincount(codes, truth["event"] - martingale_residuals(truth))


def _balanced_accuracy(codes: NDArray, truth: NDArray) -> float:
    """Return the score of the best rule that gives each label one class."""
    counts = cross_table(codes, truth)
    sizes = counts.sum(0)
    return (counts / np.maximum(1, sizes)).max(1).sum() / np.count_nonzero(sizes)


def _concordance(codes: NDArray, truth: NDArray) -> float:
    """Return the score of giving each row its label's hazard ratio."""
    events, expected = observed_and_expected(codes, truth)
    ratios = events / np.maximum(expected, 1e-12)
    return float(np.nan_to_num(concordance(truth, ratios[codes][None])[0], nan=0.5))


def _explained_variance(codes: NDArray, truth: NDArray) -> float:
    means = np.bincount(codes, truth) / np.bincount(codes)
    return means[codes].var() / truth.var()
