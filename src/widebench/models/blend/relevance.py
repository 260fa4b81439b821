"""Which features take part in a member of the blend, and how much each counts, as some training rows' outcomes say."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from widebench.models.builtin import MOST_LANDMARKS
from widebench.models.estimators.correlations import Subsets, largest
from widebench.models.estimators.covariates import covariate_fill
from widebench.models.estimators.parts import gram
from widebench.models.forms import Fill

Emphasis = Literal["equal", "relevant", "most relevant", "sparse"]

_MOST_RELEVANT = 2_000  # features, beyond which the weights are too small to be worth their time
_ROWS_TO_BE_SURE = 1_000  # of the relevance, so that the features which have least can be left out
_SPARSE_STEPS = (1_500, 400, 150)  # the features that each round of adaptive ridge starts with
_SPARSE_PENALTY = 0.3  # in a row's mean square
MANY_ROWS = 400  # above which `sparse` is the lasso itself
_ADMISSIONS, _ADMITTED, _ROUNDS_OF_THE_LASSO = 3, 200, 15
_PENALTY_OF_THE_LASSO = 0.45  # of the pull of the strongest feature of noise
_LEAST = 1e-12  # of the largest weight. Smaller numbers slow single precision down.
_VALUES_SAMPLED, _FEATURES_SAMPLED = 5_000_000, (3_000, 20_000)  # of a block that is screened


class Screen(NamedTuple):
    """What the blend takes of a very wide table. No set of training rows gets a feature for other rows' outcomes."""

    features: NDArray  # their positions
    sampled: NDArray  # which of them were drawn at random
    allowed: list[NDArray]  # for each set of training rows: those, and its own strongest


def screen(
    X: NDArray, Y: NDArray, trainings: Sequence[NDArray], covariates: int, blocks: NDArray | None
) -> Screen | None:
    """Return the features to go on with, or None if no block is too wide to have whole."""
    features, count = X[:, covariates:], int(np.clip(_VALUES_SAMPLED // len(X), *_FEATURES_SAMPLED))
    codes = np.zeros(features.shape[1], int) if blocks is None else blocks
    if not len(too_wide := np.flatnonzero(np.bincount(codes) > 2 * count)):
        return None
    sampled = ~np.isin(codes, too_wide)
    for block in too_wide:
        sampled[np.random.default_rng(0).choice(np.flatnonzero(codes == block), count, replace=False)] = True
    subsets = Subsets(trainings, Y, Fill(covariate_fill(X[:, :covariates]))(X[:, :covariates]))
    allowed = np.tile(sampled, (len(trainings), 1))
    np.put_along_axis(allowed, np.array(subsets.strongest(features, _MOST_RELEVANT)), True, axis=1)
    kept = np.flatnonzero(allowed.any(0))
    return Screen(kept, sampled[kept], list(allowed[:, kept]))


def relevance_of(squares: NDArray, variances: NDArray, weights: NDArray) -> NDArray:
    """Return each feature's squared correlations, as a share of the largest. Only those with a weight have any."""
    variances = weights * variances
    # A feature that hardly varies in these rows would correlate by rounding.
    return _relative(weights * squares / (variances + 1e-3 * variances.mean() + 1e-30))


def emphasised(
    emphasis: Emphasis, features: NDArray, weights: NDArray, relevance: NDArray, trained: NDArray, targets: NDArray
) -> tuple[NDArray | slice, NDArray]:
    """Return the features that take part under an emphasis other than `equal`, and their weights.

    `weights` are the view's. `targets` are those of the rows that are `trained` on, less what covariates explain.
    """
    if emphasis != "sparse":
        weights, is_sure = weights * relevance ** (1 if emphasis == "relevant" else 2), len(trained) > _ROWS_TO_BE_SURE
        if emphasis == "relevant" and not is_sure:
            return slice(None), _relative(weights)
        columns = largest(weights, MOST_LANDMARKS if is_sure else _MOST_RELEVANT)
        return columns, _relative(weights[columns])
    if len(features) > MANY_ROWS:
        return _lasso(features, relevance, trained, targets)
    return _sparse(features, weights, np.sqrt(relevance), trained, targets)


def _sparse(
    features: NDArray, weights: NDArray, shares: NDArray, trained: NDArray, targets: NDArray
) -> tuple[NDArray, NDArray]:
    """Return a few features, weighted by the size of their coefficients in one ridge fit after another.

    This tends to the lasso (Grandvalet 1998). Unlike correlations, it finds features that help only beside others.
    """
    columns = np.arange(len(shares))
    for count in _SPARSE_STEPS:
        kept = largest(shares, count)
        columns, shares = columns[kept], shares[kept]
        table = features.take(columns, axis=1)[trained]
        table -= table.mean(0)
        table *= np.sqrt(weights[columns] * shares)
        is_wide = len(columns) > len(trained)
        product = (table @ table.T if is_wide else table.T @ table).astype(float)
        product += np.eye(len(product)) * (_SPARSE_PENALTY * product.trace() / len(trained) + 1e-30)
        fit = table.T @ np.linalg.solve(product, targets) if is_wide else np.linalg.solve(product, table.T @ targets)
        shares = _relative(np.sqrt(shares) * np.linalg.norm(fit, axis=1))
    return columns, _relative(weights[columns] * shares)


def _lasso(features: NDArray, relevance: NDArray, trained: NDArray, targets: NDArray) -> tuple[NDArray, NDArray]:
    """Return the features that the lasso keeps, weighted by the size of their coefficients.

    It starts from the most relevant, and then admits those that go most with what is left to explain.
    """
    noise = np.sqrt(np.mean(targets**2) * (targets.shape[1] - 1 + 2 * np.log(1 + features.shape[1])))
    columns, pulls = np.empty(0, int), relevance
    residuals = np.zeros((len(features), targets.shape[1]), np.float32)
    for _ in range(_ADMISSIONS):
        columns = np.union1d(columns, largest(pulls, min(_ADMITTED, int(np.count_nonzero(pulls)) or 1)))
        table = features.take(columns, axis=1)[trained]
        table -= table.mean(0)
        table /= (norms := np.linalg.norm(table, axis=0) + 1e-15)
        fit = _reweighted(gram(table.T), table.T @ targets.astype(np.float32), _PENALTY_OF_THE_LASSO * noise)
        residuals[trained] = targets - table @ fit.astype(np.float32)
        pulls = np.linalg.norm(residuals.T @ features, axis=0) * (relevance > 0)
        sizes = np.linalg.norm(fit, axis=1)
        columns, weights = columns[sizes > 0], (sizes / norms.astype(float) ** 2)[sizes > 0]
    return columns, _relative(weights)


def _reweighted(product: NDArray, pulls: NDArray, penalty: float) -> NDArray:
    """Return nearly the lasso's coefficients, by ridge fits whose penalties follow the fit before."""
    kept, fit = np.arange(len(pulls)), pulls.astype(float) + 1e-15
    for _ in range(_ROUNDS_OF_THE_LASSO):
        system = product.take(kept, 0).take(kept, 1)
        system.flat[:: len(kept) + 1] += penalty / np.linalg.norm(fit[kept], axis=1) + 1e-6
        fit[kept] = np.linalg.solve(system, pulls[kept]) + 1e-15
        sizes = np.linalg.norm(fit, axis=1)
        fit[sizes < 2e-3 * sizes.max()] = 0
        kept = np.flatnonzero(fit.any(1))
    return fit


def _relative(weights: NDArray) -> NDArray:
    shares = weights / (weights.max(initial=0) or 1)
    return np.where(shares > _LEAST, shares, 0).astype(np.float32)
