"""The effects of many features at once, each with its interval and p.

Each feature must pass two tests, and gets the larger p. One pools the samples' spread, and is misled by classes of
unequal spread or by a few large values in a small class. The other takes each group's own, and is misled where a small
class happens to be all zeros. Samples lie along the last axis, with the rows of a group side by side.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from widebench.analysis.cohort.scales import centred, standardised
from widebench.tasks.hazards import PartialLikelihood

ALPHA = 0.05
_NOTHING = 1e-10  # of a sum of squares: what is left of it is rounding
_CORRELATIONS = (0.25, 0.99)  # at the least, so that no large group can outweigh the rest
_MOST_STEPS, _CLOSE_ENOUGH, _LARGEST_STEP = 40, 1e-3, 2
_dot = partial(np.einsum, "...n,...n->...")


class Effects(NamedTuple):
    """An entry for each feature, which is NaN where it has no test."""

    effect: NDArray
    low: NDArray
    high: NDArray
    p: NDArray
    contrast: NDArray  # the position of the one that the rest refers to


class Groups:
    """The rows that share a patient, from their codes in ascending order."""

    def __init__(self, codes: NDArray) -> None:
        _, self._starts, self._sizes = np.unique(codes, return_index=True, return_counts=True)
        self.count, self.repeat = len(self._starts), len(self._starts) < len(codes)

    def sums(self, values: NDArray) -> NDArray:
        return np.add.reduceat(values, self._starts, -1, dtype=float) if self.repeat else values

    def to_rows(self, values: NDArray) -> NDArray:
        return values.repeat(self._sizes, -1)

    def means(self, values: NDArray) -> NDArray:
        """Return each group's mean of the values that it has."""
        with np.errstate(invalid="ignore"):
            return self.sums(np.nan_to_num(values)) / self.sums(~np.isnan(values))


def spanning(rows: NDArray) -> NDArray:
    """Return orthonormal rows that span these, which may depend on each other."""
    _, sizes, directions = np.linalg.svd(rows, full_matrices=False)
    return directions[sizes > 1e-5]


def usual_correlation(values: NDArray, design: NDArray, groups: Groups) -> float:
    """Return how alike a group's rows are in the median feature, beyond what the design explains."""

    def variances(values: NDArray, design: NDArray, rows: int) -> NDArray:
        basis = spanning(design)
        return ((values - values @ basis.T @ basis) ** 2).sum(1) / max(1, rows - len(basis))

    rows, values = values.shape[1], centred(values)
    within = [np.nan_to_num(one - groups.to_rows(groups.means(one))) for one in (values, design)]
    own, total = variances(within[0], within[1], rows - groups.count), variances(np.nan_to_num(values), design, rows)
    return float(np.clip(1 - np.median(own[total > 0] / total[total > 0]), *_CORRELATIONS)) if total.any() else 0


def _present(values: NDArray) -> NDArray:
    """Return which samples each feature has, shaped (features, 1, samples). Without gaps, one stands for all."""
    present = ~np.isnan(values)[:, None]
    return present[:1] if present.all() else present


def _orthonormal(rows: NDArray) -> NDArray:
    """Return the same as `spanning` for a stack of designs, with zeros for what a feature's samples lack."""
    return np.linalg.inv(np.linalg.cholesky(rows @ rows.mT + _NOTHING * np.eye(rows.shape[1]))) @ rows


@np.errstate(divide="ignore", invalid="ignore")  # where a feature has no test
def linear_effects(values: NDArray, contrasts: NDArray, nuisance: NDArray, groups: Groups, alike: float) -> Effects:
    """Return each feature's slope on the contrast with the least p, with Bonferroni's allowance for that choice.

    The slope is that of generalised least squares, in which a group's rows have the correlation `alike`.
    """
    present, alpha = _present(values), ALPHA / len(contrasts)
    counts = groups.sums(present)
    shrinking = (1 - np.sqrt((1 - alike) / (1 + (counts - 1) * alike))) / np.maximum(1, counts) if alike else None

    def whitened(rows: NDArray) -> NDArray:
        rows = np.where(present, rows, 0)
        return rows if shrinking is None else rows - groups.to_rows(shrinking * groups.sums(rows)) * present

    def by_stratum(one: NDArray, other: NDArray) -> NDArray:
        """Return the sums of products between the groups, and within them."""
        total = _dot(one, other)
        between = _dot(groups.sums(one) / np.maximum(1, counts), groups.sums(other)) if groups.repeat else total
        return np.array([between, total - between])

    basis, y = _orthonormal(whitened(nuisance)), whitened(centred(values)[:, None])
    before = _dot(y, y)
    y -= y @ basis.mT @ basis
    left = _dot(y, y)
    sizes = np.array([(counts > 0).sum(-1), present.sum(-1) - (counts > 0).sum(-1)])
    freedom = np.maximum(1, sizes - by_stratum(basis, basis).sum(-1, keepdims=True))
    found = []
    for contrast in contrasts:
        x = whitened(contrast)
        whole = _dot(x, x)
        x -= x @ basis.mT @ basis
        squares = _dot(x, x)
        effect = np.where((squares > _NOTHING * whole) & (left > _NOTHING * before), _dot(x, y) / squares, np.nan)
        errors = y - effect[..., None] * x

        # Each group's own spread: Welch's test for two classes, and the paired t test for pairs.
        weights = groups.sums(x * x)
        unfitted = weights - weights**2 / squares[..., None] - (groups.sums(basis * x) ** 2).sum(1, keepdims=True)
        inflation = np.where(unfitted > 1e-6 * weights, weights / unfitted, 0)
        spreads, is_high = groups.sums(x * errors) ** 2 * inflation, groups.sums(x) > 1e-4 * np.sqrt(weights)
        sides = np.stack([is_high, ~is_high], -2).astype(float)  # of the contrast, which may differ in their spread
        own, weight, rest, square = (_dot(sides, one[:, :, None]) for one in (spreads, weights, unfitted, weights**2))
        degrees = np.fmax(1, own.sum(-1) ** 2 / np.nansum(own**2 * square / (weight * rest), -1))  # Satterthwaite's
        error = np.sqrt(own.sum(-1)) / squares
        p, reach = 2 * stdtr(degrees, -np.abs(effect) / error), -stdtrit(degrees, alpha / 2) * error

        # The pooled spread: a score test, whose variance is quadratic in the distance from the estimate.
        of_x = by_stratum(x, x)
        terms = of_x, by_stratum(x, errors), by_stratum(errors, errors) + _NOTHING * left
        a, b, c = ((of_x / freedom * term).sum(0) for term in terms)
        p = np.fmax(p, 2 * ndtr(-np.abs(effect) * squares / np.sqrt(a * effect**2 + 2 * b * effect + c)))
        room = (squares / ndtri(alpha / 2)) ** 2 - a  # under 0 with so few samples that no effect can be ruled out
        down, up = (np.maximum(reach, (np.sqrt(b**2 + room * c) + sign * b) / room) for sign in (1, -1))
        found.append(np.where(room > 0, [effect, effect - down, effect + up, p], np.nan)[..., 0])
    best = np.nan_to_num(np.array(found)[:, -1], nan=2).argmin(0)
    effect, low, high, p = np.array(found)[best, :, np.arange(len(best))].T
    return Effects(effect, low, high, np.minimum(1, p * len(contrasts)), best)


class HazardEffects:
    """Gives each feature's log hazard ratio in a Cox model beside the nuisance.

    It is for one standard deviation within the `sites`, which span the cohorts and are part of the nuisance.
    """

    def __init__(self, truth: NDArray, nuisance: NDArray, sites: NDArray, groups: Groups) -> None:
        self._likelihood, self._nuisance, self._sites, self._groups = PartialLikelihood(truth), nuisance, sites, groups
        self._risks, columns = np.zeros(len(truth)), nuisance.T
        for _ in range(_MOST_STEPS):
            self._fit = self._likelihood.at(self._risks)
            # The ridge stops the weight of a cohort without events, which has no end.
            self._solver = np.linalg.solve(self._fit.information(columns) + 1e-7 * np.eye(len(nuisance)), nuisance)
            step = columns @ (self._solver @ self._fit.residuals)
            self._risks = self._risks + step / max(1, np.ptp(step) / _LARGEST_STEP)
        self._explaining = self._fit.curvature_times(self._solver.T).T

    @np.errstate(divide="ignore", invalid="ignore")  # where a feature has no test
    def __call__(self, values: NDArray) -> Effects:
        """Return the effects with the lesser of the plain and the robust score test, from which the interval follows.

        A gap counts as the value that the nuisance would lead one to expect.
        """
        present, rows = _present(values), np.nan_to_num(standardised(values))[:, None]
        basis, sites = _orthonormal(self._nuisance * present), _orthonormal(self._sites * present)
        freedom = present.sum((1, 2)) - (sites**2).sum((1, 2))
        spread = np.sqrt((_dot(rows, rows)[:, 0] - ((rows @ sites.mT) ** 2).sum((1, 2))) / freedom)
        x = (rows - rows @ basis.mT @ basis)[:, 0].T / np.where(spread > 1e-5, spread, np.inf)
        x = x - self._nuisance.T @ (self._explaining @ x)
        score, information = self._fit.residuals @ x, self._fit.information_of_each(x)
        robust = (self._groups.sums(self._fit.score_residuals(x).T) ** 2).sum(1)
        z = np.where(information > _NOTHING * len(x), score / np.sqrt(np.maximum(information, robust)), np.nan)
        effect = self._most_likely(x, np.where(np.isnan(z), np.nan, score / information))
        reach = -ndtri(ALPHA / 2) * np.abs(effect / z)
        return Effects(effect, effect - reach, effect + reach, 2 * ndtr(-np.abs(z)), np.zeros(len(z), int))

    def _most_likely(self, X: NDArray, steps: NDArray) -> NDArray:
        """Return each column's weight by Newton's steps, of which the first is given. It is NaN if it has no end."""
        likelihood, weights, longest = self._likelihood, np.zeros(len(steps)), _LARGEST_STEP / np.ptp(X, 0)
        weights[np.isnan(steps)] = np.nan
        moving, risks = np.arange(len(steps)), np.broadcast_to(self._risks[:, None], X.shape)
        for _ in range(_MOST_STEPS):
            goes_on, steps = np.abs(steps) > _CLOSE_ENOUGH, steps.clip(-longest[moving], longest[moving])
            weights[moving] += steps
            if not len(moving := moving[goes_on]):
                break
            X = X.compress(goes_on, 1)
            risks = risks.compress(goes_on, 1) + X * steps[goes_on]
            hazards = np.exp(risks - risks.max(0))
            totals = likelihood.over_rows_at_risk(hazards)
            expected = hazards * likelihood.over_events_faced(1 / totals)
            residuals, means = likelihood.events[:, None] - expected, likelihood.over_rows_at_risk(hazards * X) / totals
            information = (expected * X * X).sum(0) - (means * means).sum(0)
            steps = np.where(information > 1e-6, (residuals * X).sum(0) / information, np.nan)
            risks += self._nuisance.T @ (self._solver @ residuals)
        weights[moving] = np.nan
        return weights
