"""The inputs of the linear model."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler

SKEW_LIMIT = 0.99
_MOST_QUANTILES = 1_000
_TAIL = 1e-7  # the probability at which the normal scores are clipped


class SkewAwareScaler(TransformerMixin, BaseEstimator):
    """Imputes medians, maps skewed columns to normal quantiles and standardises the others.

    The mapping is that of scikit-learn's QuantileTransformer, whose calls into scipy.stats for every
    column take longer on a wide table than the rest of the fit.
    """

    def fit(self, X: NDArray, y: None = None) -> Self:
        X = X.astype(float)
        self.skewed_ = skewed_columns(X)
        self.imputer_ = SimpleImputer(strategy="median", keep_empty_features=True).fit(X)
        X = self.imputer_.transform(X)
        self.scaler_ = StandardScaler().fit(X)
        self.levels_ = np.linspace(0, 1, min(_MOST_QUANTILES, len(X)))
        self.quantiles_ = np.percentile(X[:, self.skewed_], self.levels_ * 100, axis=0).T.copy()
        return self

    def transform(self, X: NDArray) -> NDArray:
        X = self.imputer_.transform(X.astype(float))
        scaled = self.scaler_.transform(X)
        scaled[:, self.skewed_] = self._normal_scores(X.T[self.skewed_]).T
        return scaled

    def _normal_scores(self, columns: NDArray) -> NDArray:
        levels, mirrored = self.levels_, -self.levels_[::-1]
        shares = np.empty_like(columns)
        for share, values, quantiles in zip(shares, columns, self.quantiles_, strict=True):
            # From both ends, so that tied values land in the middle of their run of quantiles.
            share[:] = (np.interp(values, quantiles, levels) - np.interp(-values, -quantiles[::-1], mirrored)) / 2
        shares[columns >= self.quantiles_[:, -1:]] = 1
        shares[columns <= self.quantiles_[:, :1]] = 0
        return ndtri(np.clip(shares, _TAIL, 1 - _TAIL))


def skewed_columns(X: NDArray) -> NDArray[np.bool_]:
    """Judged on the values present, by the bias-corrected sample skewness."""
    present = ~np.isnan(X)
    count = present.sum(0)
    lowest, highest = np.fmin.reduce(X), np.fmax.reduce(X)
    three_values = ((lowest < X) & (highest > X)).any(0)
    with np.errstate(divide="ignore", invalid="ignore"):  # only where there are fewer than three values
        centred = np.where(present, X - np.nansum(X, 0) / count, 0)
        squares = centred * centred
        skew = count * np.sqrt(count - 1) / (count - 2) * (squares * centred).sum(0) / squares.sum(0) ** 1.5
    return three_values & (np.abs(skew) > SKEW_LIMIT)
