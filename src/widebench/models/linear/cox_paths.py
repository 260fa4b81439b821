"""Penalised Cox regression along a series of penalties, each solved by Newton's method from the last.

The first `covariates` columns are not penalised. `rows` picks those to learn from, so that folds share one table.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular
from scipy.sparse.linalg import LinearOperator, cg

from widebench.models.estimators.covariates import GUARD
from widebench.models.estimators.parts import gram
from widebench.models.estimators.sharing import SHARED
from widebench.models.linear.axes import eigen
from widebench.tasks.hazards import CoxFit, PartialLikelihood

_MOST_STEPS, _MOST_GUESSES = 100, 12
_EXACT, _CLOSE = 1e-9, 1e-2  # gains in log likelihood after which to stop; the next would be about their square
_DAMPING = 1e-4  # on a Newton step, for collinear columns. It does not move the optimum.
_ROWS_FOR_A_BOUND = 1_000
_ROUNDING = 1e-4  # of a product in single precision, with room to spare
_NULL = 1e-11  # of the largest eigenvalue, in double precision


def principal_axes(X: NDArray) -> tuple[NDArray, Callable[[NDArray], NDArray]]:
    """Return the rows on their principal axes, and the function that turns weights on these into the columns'.

    A ridge penalty is the same on both, and there are no more axes than rows.
    """
    wide = X.shape[1] > len(X)
    values, vectors = eigen(X @ X.T if wide else X.T @ X, null=_NULL)
    lengths = np.sqrt(values)
    if wide:
        return vectors * lengths, lambda weights: X.T @ (vectors @ (weights / lengths))
    return X @ vectors, lambda weights: vectors @ weights


@dataclass(frozen=True)
class _Problem:
    """The negative log partial likelihood, with a ridge and a lasso penalty on each weight."""

    X: NDArray
    likelihood: PartialLikelihood
    ridges: NDArray
    lassos: NDArray

    def _at(self, weights: NDArray) -> tuple[CoxFit, float]:
        fit = self.likelihood.at(self.X @ weights)
        return fit, fit.loss + self.ridges @ weights**2 / 2 + self.lassos @ np.abs(weights)

    def solve(self, weights: NDArray, direction: Callable[[CoxFit, NDArray], NDArray], enough: float) -> NDArray:
        """Return the best weights, stepping in the given direction for as long as that gains enough."""
        fit, cost = self._at(weights)
        for _ in range(_MOST_STEPS):
            step, before = direction(fit, weights), cost
            fit, cost = self._at(weights + step)
            while cost > before + _EXACT:
                step = step / 2
                fit, cost = self._at(weights + step)
            weights = weights + step
            if before - cost < enough:
                break
        return weights

    def smooth_step(self, fit: CoxFit, weights: NDArray) -> NDArray:
        """Return Newton's step by conjugate gradients, of which few are needed on principal axes."""
        X, shape = self.X, (len(weights), len(weights))
        diagonal = np.einsum("i,ij,ij->j", fit.expected, X, X) + self.ridges + _DAMPING

        def curvature(step: NDArray) -> NDArray:
            return fit.curvature_times((X @ step)[:, None])[:, 0] @ X + (self.ridges + _DAMPING) * step

        slope = fit.residuals @ X - self.ridges * weights
        scaling = LinearOperator(shape, lambda step: step / diagonal, dtype=float)
        return cg(LinearOperator(shape, curvature, dtype=float), slope, rtol=1e-2, atol=_EXACT, M=scaling)[0]

    def sparse_step(self, fit: CoxFit, weights: NDArray) -> NDArray:
        """Return the step to the best weights under the likelihood's quadratic expansion, which is a plain lasso."""
        information = self._information(fit) + _DAMPING * np.eye(len(weights))
        quadratic = _Quadratic(
            information + np.diag(self.ridges), information @ weights + fit.residuals @ self.X, self.lassos
        )
        best = quadratic.by_signs(weights)
        return (quadratic.by_descent(weights) if best is None else best) - weights

    def _information(self, fit: CoxFit) -> NDArray:
        """Return the likelihood's curvature or, on a large table, a bound above it that takes a quarter of the time.

        That centres on the mean of all rows and not of each risk set. It shortens steps, and leaves the optimum.
        """
        if len(self.X) < _ROWS_FOR_A_BOUND or not self.lassos.any():
            return fit.information(self.X)
        weighted = np.subtract(self.X, fit.expected @ self.X / fit.expected.sum(), dtype=np.float32)
        weighted *= np.sqrt(fit.expected, dtype=np.float32)[:, None]
        bound = gram(weighted.T)
        return bound + np.diag(_ROUNDING * bound.diagonal())


@dataclass(frozen=True)
class _Quadratic:
    """The cost w'(curvature)w / 2 - (pull)'w + (lassos)'|w|. The lassos are 0 at first, and then all the same."""

    curvature: NDArray
    pull: NDArray
    lassos: NDArray

    def by_signs(self, weights: NDArray) -> NDArray | None:
        """Return the best weights by guessing their signs and mending the guess, or None if that does not settle.

        On correlated columns this is many times as quick as descent.
        """
        free, signs = self.lassos == 0, np.sign(weights)
        for guess in range(_MOST_GUESSES):
            slope, before = self.pull - self.curvature @ weights, signs
            signs = np.where(
                before == 0, np.sign(slope) * (np.abs(slope) > self.lassos), before * (weights * before > 0)
            )
            signs[free] = 1
            if guess and np.array_equal(signs, before):
                return weights
            used, weights = signs != 0, np.zeros(len(weights))
            if used.any():
                root = cho_factor(self.curvature[used][:, used], check_finite=False)
                weights[used] = cho_solve(root, (self.pull - self.lassos * signs)[used], check_finite=False)
        return None

    def by_descent(self, weights: NDArray) -> NDArray:
        """Return the best weights by coordinate descent from these."""
        with SHARED.off_the_clock():  # few fits come here
            from sklearn.exceptions import ConvergenceWarning
            from sklearn.linear_model import lasso_path

        root = cholesky(self.curvature)
        target = solve_triangular(root, self.pull, trans="T")
        # The root is triangular, so the free weights can always meet its first rows, and the lasso has the rest.
        free, best = np.count_nonzero(self.lassos == 0), weights.copy()
        alphas = [self.lassos[-1] / (len(weights) - free)]
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            path = lasso_path(root[free:, free:], target[free:], alphas=alphas, coef_init=best[free:], tol=1e-5)
        best[free:] = path[1][:, 0]
        best[:free] = np.linalg.solve(root[:free, :free], target[:free] - root[:free, free:] @ best[free:])
        return best


def covariates_alone(X: NDArray, likelihood: PartialLikelihood) -> tuple[NDArray, float]:
    """Return the weights of an unpenalised fit, and the ridge that it needed: none, unless a weight runs off."""
    axes, back = principal_axes(X)
    if not axes.size:
        return np.zeros(X.shape[1]), 0
    for ridge in (0, GUARD**-2):
        problem = _Problem(axes, likelihood, np.full(axes.shape[1], ridge), np.zeros(axes.shape[1]))
        weights = back(problem.solve(np.zeros(axes.shape[1]), problem.sparse_step, _EXACT))
        if np.abs(weights).max() < GUARD:
            break
    return weights, ridge


def ridge_path(
    X: NDArray, y: NDArray, covariates: int, penalties: Iterable[float], rows: NDArray | slice = slice(None)
) -> Iterator[NDArray]:
    """Yield the weights at which the log likelihood, less half of a penalty times their squares, is highest."""
    X, likelihood = X[rows], PartialLikelihood(y[rows])
    weights, is_covariate = np.zeros(X.shape[1]), np.arange(X.shape[1]) < covariates
    weights[:covariates], guard = covariates_alone(X[:, :covariates], likelihood)
    for penalty in penalties:
        if not is_covariate.all():
            problem = _Problem(X, likelihood, np.where(is_covariate, guard, penalty), np.zeros(len(weights)))
            weights = problem.solve(weights, problem.smooth_step, _CLOSE**2)
        yield weights


def penalties_for(X: NDArray, y: NDArray, covariates: int, l1_share: float) -> list[float]:
    """Return 20 falling penalties of the elastic net, from just under the one that admits no feature, as in glmnet."""
    likelihood = PartialLikelihood(y)
    risks = X[:, :covariates] @ covariates_alone(X[:, :covariates], likelihood)[0]
    empty = np.abs(likelihood.at(risks).residuals @ X[:, covariates:]).max(initial=0) / len(X) / l1_share
    return (max(empty, 1e-9) * np.geomspace(1, 0.01, 21)[1:]).tolist()


def elastic_net_path(
    X: NDArray,
    y: NDArray,
    covariates: int,
    penalties: Iterable[float],
    l1_share: float,
    rows: NDArray | slice = slice(None),
) -> Iterator[NDArray]:
    """Yield the weights at each penalty, which is on glmnet's scale: against the mean log likelihood of a row.

    Each is solved on the columns that are in use or pull hardest, and again if another turns out to matter.
    """
    likelihood, count = PartialLikelihood(y[rows]), len(y[rows])
    weights, is_covariate = np.zeros(X.shape[1]), np.arange(X.shape[1]) < covariates
    weights[:covariates], guard = covariates_alone(X[rows, :covariates], likelihood)

    def pulls(columns: NDArray, their_weights: NDArray) -> NDArray:
        residuals = np.zeros(len(X))
        residuals[rows] = likelihood.at(columns @ their_weights).residuals
        return np.abs(residuals @ X)

    pull = pulls(X[rows, :covariates], weights[:covariates])
    for penalty in penalties:
        ridges = np.where(is_covariate, guard, count * penalty * (1 - l1_share))
        lassos = np.where(is_covariate, 0, count * penalty * l1_share)
        weights, active = weights.copy(), is_covariate | (weights != 0)
        while True:
            wanting = np.flatnonzero(~active & (pull > lassos))
            active[wanting[np.argsort(-pull[wanting])[: max(100, active.sum())]]] = True
            if not active.any():
                break
            problem = _Problem(X[:, active][rows], likelihood, ridges[active], lassos[active])
            weights[active] = problem.solve(weights[active], problem.sparse_step, _CLOSE)
            pull = pulls(problem.X, weights[active])
            if (active | (pull <= lassos * 1.002)).all():
                break
        yield weights
