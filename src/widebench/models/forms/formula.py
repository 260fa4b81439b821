"""A model that is linear in its prepared features, written as a weight for each of them."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from widebench.models.estimators.sharing import SHARED
from widebench.models.forms.curves import Curves

_TAIL = 1e-7  # the probability at which normal scores are clipped


@dataclass(frozen=True)
class Formula:
    """Scores that are `intercept + terms @ weights`. A term is a column's value, its normal score, or its log."""

    columns: NDArray  # ascending
    weights: NDArray  # columns x outputs
    intercept: NDArray
    fill: NDArray  # for each column's gaps; NaN if the model takes none
    ranked: NDArray  # whether each column's term is its normal score
    quantiles: NDArray  # ranked columns x evenly spaced levels
    link: Literal["value", "softmax", "margin"] = "value"  # scores as they are, for probabilities, or as decisions
    log_units: NDArray | None = None  # where one is not 0, the term is asinh(value / unit)
    curves: Curves | None = None  # for survival, where the value is the risk

    @classmethod
    def of(cls, weights: NDArray, intercept: NDArray) -> Self:
        """Return the formula of plain values, without the columns that have no weight."""
        columns = np.flatnonzero(weights.any(1))
        fill, ranked = np.full(len(columns), np.nan), np.zeros(len(columns), bool)
        return cls(columns, weights[columns].astype(float), intercept.astype(float), fill, ranked, np.empty((0, 0)))

    @property
    def has_plain_terms(self) -> bool:
        """Whether every term is a column's value."""
        return self.log_units is None and not self.ranked.any()

    def times(self, factors: NDArray) -> Self:
        """Return the formula of its one score times each of the factors."""
        return replace(self, weights=self.weights * factors, intercept=self.intercept * factors)

    def terms(self, X: NDArray) -> NDArray:
        """Return what the weights multiply, for rows of the columns that the model was given."""
        terms = X[:, self.columns].astype(float)
        np.copyto(terms, self.fill, where=np.isnan(terms))
        if self.log_units is not None:
            logged = self.log_units > 0
            terms[:, logged] = np.arcsinh(terms[:, logged] / self.log_units[logged])
        if self.ranked.any():
            terms[:, self.ranked] = normal_scores(terms.T[self.ranked], self.quantiles).T
        return terms


def normal_scores(columns: NDArray, quantiles: NDArray) -> NDArray:
    """Return the normal quantile of each value's place in its column. Both arrays have a row for each column."""
    levels = np.linspace(0, 1, quantiles.shape[1])
    mirrored = -levels[::-1]
    # From both ends, so that tied values land in the middle of their run of quantiles.
    upward = [np.interp(values, known, levels) for values, known in zip(columns, quantiles, strict=True)]
    downward = [np.interp(values, known, mirrored) for values, known in zip(-columns, -quantiles[:, ::-1], strict=True)]
    shares = (np.reshape(upward, columns.shape) - np.reshape(downward, columns.shape)) / 2
    shares[columns >= quantiles[:, -1:]] = 1
    shares[columns <= quantiles[:, :1]] = 0
    with SHARED.off_the_clock():
        from scipy.special import ndtri

    return ndtri(np.clip(shares, _TAIL, 1 - _TAIL))
