"""Whether one sample is like the training data, judged from each feature's mean and spread alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from widebench.data.reading.tables.table import row_blocks
from widebench.frozen.summary import FAR, describe_columns
from widebench.models.forms.form import Plain

# What is said of a sample that passes the limit of each sign.
REASONS = (
    "its values lie far from the usual ones",
    "its values are unusually small or few",
    "its features do not have their usual proportions",
)
_FOLDS, _MOST_ROWS = 5, 2_000
_QUANTILE, _LEAST_SPREADS = 0.99, 3  # of the training samples; a limit is the farther of the two
_FEWEST_FOR_A_PROFILE = 20  # features


@dataclass(frozen=True, eq=False)
class Likeness(Plain):
    """The usual values of some features, and how far from them a training sample lay when it was held out."""

    kind = "likeness"
    mean: NDArray
    sd: NDArray
    limits: NDArray  # one for each of `REASONS`

    @classmethod
    def of(cls, X: NDArray, groups: NDArray | None) -> Self:
        """Return it for these rows. Those of one group are held out together."""
        step = 1 + len(X) // _MOST_ROWS
        X, codes = X[::step], (np.arange(len(X)) if groups is None else groups)[::step]
        folds = np.unique(codes, return_inverse=True)[1] % _FOLDS
        if not folds.any():
            folds = np.arange(len(X)) % _FOLDS
        signs = np.vstack([_signs(X[folds == fold], *_usual(X[folds != fold])) for fold in np.unique(folds)])
        low, middle, high, top = np.quantile(signs, [0.25, 0.5, 0.75, _QUANTILE], axis=0, method="weibull")
        limits = np.maximum(top, middle + _LEAST_SPREADS * (high - low) / 1.35)
        return cls(*_usual(X), np.ceil(limits * 1000) / 1000)

    def notes(self, X: NDArray) -> list[str]:
        """Return for each row why it is unlike the training data, or nothing."""
        beyond = _signs(X, self.mean, self.sd) > self.limits
        return [f"Unlike the training data: {REASONS[row.argmax()]}." if row.any() else "" for row in beyond]


def _usual(X: NDArray) -> tuple[NDArray, NDArray]:
    _, mean, sd, *_ = describe_columns(X)
    return mean, sd


def _signs(X: NDArray, mean: NDArray, sd: NDArray) -> NDArray:
    """Return for each row a number for each of `REASONS`, which is higher the more that holds."""
    parts = []
    for part in row_blocks(X):
        values = np.where(np.isnan(X[part]), mean, X[part])
        with np.errstate(divide="ignore", invalid="ignore"):  # a feature that hardly varied is far wherever it differs
            distances = np.nan_to_num(np.minimum(np.abs((values - mean) / sd), FAR))
        sizes, usual_size = np.linalg.norm(values, axis=1), np.sqrt((mean**2 + sd**2).sum()) or 1
        centred, profile = values - values.mean(1, keepdims=True), mean - mean.mean()
        correlations = centred @ profile / np.maximum(np.linalg.norm(centred, axis=1) * np.linalg.norm(profile), 1e-30)
        signs = np.column_stack([np.sqrt((distances**2).mean(1)), -sizes / usual_size, -correlations])
        parts.append(signs if len(mean) >= _FEWEST_FOR_A_PROFILE else signs * [1, 0, 0])
    return np.vstack(parts)
