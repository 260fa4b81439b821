"""More classes than a model has outputs for."""

from math import ceil, log
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, clone

from widebench.models.estimators.prepared import fit_with_groups

_CODES_A_DIGIT = 3
_LEAST_PROBABILITY = 1e-12


def codebook(classes: int, symbols: int, seed: int) -> NDArray[np.intp]:
    """Return symbols, shaped (codes, classes). Each code uses every symbol, and no two classes agree in all codes."""
    rng = np.random.default_rng(seed)
    digits = ceil(round(log(classes, symbols), 9))
    # In base `symbols`, with the last digit added to the others so that those use every symbol too.
    written = np.arange(classes) // symbols ** np.arange(digits)[:, None] % symbols
    written[1:] = (written[1:] + written[0]) % symbols
    return np.concatenate([written[:, rng.permutation(classes)] for _ in range(_CODES_A_DIGIT)])


class OutputCodes(BaseEstimator):
    """Up to `limit` classes, the estimator itself. Above, one fit for each of several mergings of the classes."""

    def __init__(self, estimator: Any, limit: int, seed: int) -> None:
        self.estimator = estimator
        self.limit = limit
        self.seed = seed

    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        self.sizes_ = np.bincount(y)
        classes = len(self.sizes_)
        self.codes_ = codebook(classes, self.limit, self.seed) if classes > self.limit else np.arange(classes)[None]
        self.estimators_ = [fit_with_groups(clone(self.estimator), X, code[y], groups) for code in self.codes_]
        return self

    def chosen_settings(self) -> dict[str, Any]:
        """Return what the estimator chose for itself, in the first of its fits."""
        return getattr(self.estimators_[0], "chosen_settings", dict)()

    def predict_proba(self, X: NDArray) -> NDArray:
        if len(self.estimators_) == 1:
            return self.estimators_[0].predict_proba(X)
        # A symbol's probability is divided among its classes by their sizes; the codes are averaged geometrically.
        shares = [
            estimator.predict_proba(X)[:, code] * self.sizes_ / np.bincount(code, self.sizes_)[code]
            for estimator, code in zip(self.estimators_, self.codes_, strict=True)
        ]
        return softmax(np.log(np.maximum(shares, _LEAST_PROBABILITY)).mean(0), axis=1)
