"""The forms that prepare columns: choosing them, filling their gaps, and changing their scale."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from widebench.models.forms.form import Form
from widebench.models.forms.formula import Formula, normal_scores

_VALUES_AT_A_TIME = 250_000
_LARGEST_LOG = 100


@dataclass(frozen=True, eq=False)
class Take(Form):
    """Keeps some columns, in their order."""

    kind = "take"
    columns: NDArray

    def __call__(self, X: NDArray) -> NDArray:
        return X.take(self.columns, axis=1)

    def in_formula(self, formula: Formula) -> Formula:
        return replace(formula, columns=self.columns[formula.columns])


@dataclass(frozen=True, eq=False)
class Fill(Form):
    """Fills the gaps of the leading columns, each with its value."""

    kind = "fill"
    values: NDArray

    def __call__(self, X: NDArray) -> NDArray:
        gaps = np.isnan(X[:, : len(self.values)])
        if gaps.any():
            X = X.astype(np.result_type(X, self.values))
            np.copyto(X[:, : len(self.values)], self.values, where=gaps)
        return X

    def in_formula(self, formula: Formula) -> Formula:
        fill, is_filled = formula.fill.copy(), formula.columns < len(self.values)
        fill[is_filled] = self.values[formula.columns[is_filled]]
        return replace(formula, fill=fill)


@dataclass(frozen=True, eq=False)
class Scale(Form):
    """Takes each column's centre off it, and divides by its scale, in double precision."""

    kind = "scale"
    centres: NDArray
    scales: NDArray

    def __call__(self, X: NDArray) -> NDArray:
        scaled = np.subtract(X, self.centres, dtype=float)
        scaled /= self.scales
        return scaled

    def in_formula(self, formula: Formula) -> Formula | None:
        if not formula.has_plain_terms:
            return None
        centres, scales = self.centres[formula.columns], self.scales[formula.columns]
        weights = formula.weights / scales[:, None]
        intercept = formula.intercept - centres @ weights
        return replace(formula, weights=weights, intercept=intercept, fill=formula.fill * scales + centres)


@dataclass(frozen=True, eq=False)
class NormalScores(Form):
    """Replaces the values of some columns by the normal quantiles of their places among the training values."""

    kind = "normal scores"
    columns: NDArray  # ascending
    quantiles: NDArray  # those columns x evenly spaced levels

    def __call__(self, X: NDArray) -> NDArray:
        scores, step = X.astype(float), 1 + _VALUES_AT_A_TIME // max(1, len(X))
        for start in range(0, len(self.columns), step):
            columns = self.columns[start : start + step]
            scores[:, columns] = normal_scores(scores.T[columns], self.quantiles[start : start + step]).T
        return scores

    def in_formula(self, formula: Formula) -> Formula | None:
        if not formula.has_plain_terms:
            return None
        ranked, is_used = np.isin(formula.columns, self.columns), np.isin(self.columns, formula.columns)
        return replace(formula, ranked=ranked, quantiles=self.quantiles[is_used])


@dataclass(frozen=True, eq=False)
class Logs(Form):
    """Takes asinh(value / unit) of the features, in single precision. That is a log which also takes 0 and below."""

    kind = "logs"
    units: NDArray  # of each feature; 0 throughout a block that is left as it is
    blocks: NDArray | None  # each feature's code
    per_million: bool  # whether the values are first made counts per million of their block
    covariates: int  # the leading columns, which are left as they are

    def __call__(self, X: NDArray) -> NDArray:
        result = np.array(X, np.float32)
        logged = [members for members in block_members(self.blocks) if self.units[members].any()]
        step = 1 + _VALUES_AT_A_TIME // max(1, X.shape[1])
        for start, members in product(range(0, len(X), step), logged):
            features = result[start : start + step, self.covariates :]
            values = per_million(features[:, members]) if self.per_million else features[:, members]
            with np.errstate(over="ignore"):
                features[:, members] = np.arcsinh(values / self.units[members]).clip(-_LARGEST_LOG, _LARGEST_LOG)
        return result

    def in_formula(self, formula: Formula) -> Formula | None:
        if self.per_million or not formula.has_plain_terms:
            return None
        units = np.append(np.zeros(self.covariates), self.units)[formula.columns]
        fill = formula.fill.copy()
        fill[units > 0] = units[units > 0] * np.sinh(fill[units > 0])
        return replace(formula, fill=fill, log_units=units)


@dataclass(frozen=True)
class Clip(Form):
    """Brings values that are further from 0 back to a limit, in single precision."""

    kind = "clip"
    limit: float

    def __call__(self, X: NDArray) -> NDArray:
        return X.clip(-self.limit, self.limit).astype(np.float32, copy=False)


@dataclass(frozen=True, eq=False)
class Ranks(Form):
    """Replaces each feature by the share of its knots that it is above, less the share that it is below."""

    kind = "ranks"
    knots: NDArray  # fewer than 128, for each of the last columns

    def __call__(self, X: NDArray) -> NDArray:
        result = np.array(X, np.float32)
        features = result[:, X.shape[1] - self.knots.shape[1] :]
        balance = np.zeros(features.shape, np.int8)
        for knot in self.knots:
            balance += (features > knot).view(np.int8)
            balance -= (features < knot).view(np.int8)
        np.divide(balance, np.float32(len(self.knots)), out=features)
        return result


@dataclass(frozen=True, eq=False)
class Slopes(Form):
    """Replaces each point of a curve by the sum of some points from it on, less that of as many before it.

    Points too near an end for that become 0.
    """

    kind = "slopes"
    factors: NDArray  # for each of the last columns, which make the curve
    points: int

    def __call__(self, X: NDArray) -> NDArray:
        result, first, points = np.array(X, np.float32), X.shape[1] - len(self.factors), self.points
        totals = np.pad(np.cumsum(result[:, first:] * self.factors, axis=1, dtype=float), ((0, 0), (1, 0)))
        slopes = totals[:, 2 * points :] - 2 * totals[:, points:-points] + totals[:, : -2 * points]
        result[:, first:] = np.pad(slopes, ((0, 0), (points, points - 1)))
        return result


def block_members(blocks: NDArray | None) -> list[NDArray | slice]:
    """Return an index of each block's columns, from each column's code."""
    return [slice(None)] if blocks is None else [blocks == block for block in np.unique(blocks)]


def per_million(counts: NDArray) -> NDArray:
    """Return each value as a part of a million of its row's total."""
    totals = (sizes := np.abs(counts)).sum(1, dtype=float, keepdims=True)
    gappy = np.isnan(totals[:, 0])
    totals[gappy] = np.nansum(sizes[gappy], 1, dtype=float, keepdims=True)
    return counts * (1e6 / np.where(totals > 0, totals, 1)).astype(np.float32)
