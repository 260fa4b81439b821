"""Bringing columns to one scale, for the models that need it."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from widebench.models.estimators.estimator import Transformer
from widebench.models.estimators.medians import MedianImputer, medians
from widebench.models.estimators.parts import column_parts
from widebench.models.estimators.sharing import SHARED
from widebench.models.forms import Chain, Fill, Form, NormalScores, Scale

SKEW_LIMIT = 0.99
_MOST_QUANTILES = 1_000


class SkewAwareScaler(Transformer):
    """Imputes medians, maps skewed columns to normal quantiles and standardises the others.

    The mapping is that of scikit-learn's QuantileTransformer, whose calls into scipy.stats for every
    column take longer on a wide table than the rest of the fit. Covariates are only standardised.
    """

    def __init__(self, n_covariates: int = 0) -> None:
        self.n_covariates = n_covariates

    def fit(self, X: NDArray, y: None = None) -> Self:
        self.form_ = SHARED.once(_statistics, X, covariates=self.n_covariates)
        return self

    def transform(self, X: NDArray) -> NDArray:
        return SHARED.once(self.form_, X)

    def form(self) -> Form:
        return self.form_


class BalancedScaler(Transformer):
    """Standardises columns without gaps, and gives each block of features the same total variance.

    Parameters
    ----------
    n_covariates, feature_blocks
        A covariate with two values is scaled by their distance, so that a rare level is not blown up.
    sparse : bool
        For a model that picks few features. The best of p columns of noise grows only as the root of log p, so a
        wide block is scaled down by just that.
    standardises : bool
        If not, the features of a block keep their sizes relative to each other.
    emphasis : float, optional
        The spread of each covariate over that of all the features together. By default its spread is 1.
    """

    def __init__(
        self,
        n_covariates: int = 0,
        feature_blocks: NDArray | None = None,
        sparse: bool = False,
        standardises: bool = True,
        emphasis: float | None = None,
    ) -> None:
        self.n_covariates = n_covariates
        self.feature_blocks = feature_blocks
        self.sparse = sparse
        self.standardises = standardises
        self.emphasis = emphasis

    def fit(self, X: NDArray, y: None = None) -> Self:
        self.mean_, variances, self.scale_ = _moments(X)
        covariate_scales, scales = np.split(self.scale_, [self.n_covariates])  # views
        if not self.standardises:
            scales[:] = 1
        variances = variances[self.n_covariates :] / scales**2
        if self.feature_blocks is not None and variances.any():
            scales *= self._excess(variances)
        for position, column in enumerate(X.T[: self.n_covariates]):
            if len(np.unique(column)) == 2:
                covariate_scales[position] = np.ptp(column)
        if self.emphasis is not None:
            covariate_scales /= self.emphasis * np.sqrt(variances.sum() or 1)
        return self

    def transform(self, X: NDArray) -> NDArray:
        centred = X - self.mean_.astype(X.dtype)
        return np.divide(centred, self.scale_.astype(X.dtype), out=centred)

    def form(self) -> Form:
        return Scale(self.mean_, self.scale_)

    def after_medians(self, X: NDArray) -> tuple[NDArray, Form]:
        """Fit to a table whose gaps are filled by medians. Return it scaled, and the form that does both."""
        imputer = MedianImputer()
        return self.fit_transform(imputer.fit_transform(X.astype(float))), Chain((imputer.form(), self.form()))

    def _excess(self, variances: NDArray) -> NDArray:
        """Return the factor by which each feature is too large. Dividing by it leaves the total variance as it is."""
        _, block, widths = np.unique(self.feature_blocks, return_inverse=True, return_counts=True)  # type: ignore[call-overload]
        totals = np.bincount(block, variances)
        excess = np.where(totals > 0, totals / widths * np.log(2 * widths) if self.sparse else totals, 1)
        return np.sqrt(excess * (totals / excess).sum() / totals.sum())[block]


def _moments(X: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Return the mean, the variance and the scale of columns without gaps. One that varies by rounding alone has 1."""
    count, means = len(X), X.mean(0, dtype=float)
    deviations = X - means
    drift = deviations.sum(0)  # which corrects the rounding of the mean (Chan, Golub and LeVeque, 1983)
    variances = (np.square(deviations, out=deviations).sum(0) - drift**2 / count) / count
    rounding = count * np.finfo(float).eps
    is_constant = variances <= rounding * variances + (rounding * means) ** 2
    return means, variances, np.sqrt(np.where(is_constant, 1, variances))


def _statistics(X: NDArray, covariates: int = 0) -> Form:
    """Return the form of `SkewAwareScaler` for these training rows."""
    levels, parts = np.linspace(0, 1, min(_MOST_QUANTILES, len(X))), []
    for columns in column_parts(X):
        block = X[:, columns].astype(float)
        skewed, middles = skewed_columns(block), medians(block)
        skewed[: max(0, covariates - columns.start)] = False
        block = np.where(np.isnan(block), middles, block)
        quantiles = np.percentile(np.sort(block.T[skewed], axis=1), levels * 100, axis=1).T
        means, _, scales = _moments(block)
        parts.append((skewed, middles, means, scales, quantiles))
    skewed, middles, means, scales, quantiles = map(np.concatenate, zip(*parts, strict=True))
    scores = NormalScores(np.flatnonzero(skewed), np.ascontiguousarray(quantiles))
    return Chain((Fill(middles), scores, Scale(np.where(skewed, 0, means), np.where(skewed, 1, scales))))


def skewed_columns(X: NDArray) -> NDArray[np.bool_]:
    """Return which columns are skewed, by the bias-corrected sample skewness of the values present."""
    gaps = np.isnan(X)
    count = len(X) - np.count_nonzero(gaps, axis=0)
    lowest, highest = np.fmin.reduce(X), np.fmax.reduce(X)
    three_values = ((lowest < X) & (highest > X)).any(0)
    with np.errstate(divide="ignore", invalid="ignore"):  # only where there are fewer than three values
        centred = np.where(gaps, 0, X - np.nansum(X, 0) / count) if gaps.any() else X - X.mean(0)
        squares = centred * centred
        cubes = np.einsum("ij,ij->j", squares, centred)
        skew = count * np.sqrt(count - 1) / (count - 2) * cubes / squares.sum(0) ** 1.5
    return three_values & (np.abs(skew) > SKEW_LIMIT)
