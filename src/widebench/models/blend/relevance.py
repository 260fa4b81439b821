"""How much each feature counts in a member of the blend, as some training rows' outcomes say."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Emphasis = Literal["equal", "relevant", "most relevant", "sparse"]

_MOST_RELEVANT = 2_000  # features, beyond which the weights are too small to be worth their time
_SPARSE_STEPS = (1_500, 400, 150)  # the features that each round of adaptive ridge starts with
_SPARSE_PENALTY = 0.3  # in a row's mean square
_LEAST = 1e-12  # of the largest weight. Smaller numbers slow single precision down.


def emphasised(
    features: NDArray, weights: NDArray, trained: NDArray, targets: NDArray, emphases: Sequence[Emphasis]
) -> Iterator[tuple[NDArray | slice, NDArray]]:
    """Yield the features that take part under each emphasis, and their weights.

    `weights` are the view's. `targets` are those of the rows that are `trained` on, less what covariates explain.
    """
    if any(emphasis != "equal" for emphasis in emphases):
        relevance = _squared_correlations(features, weights, trained, targets)
    for emphasis in emphases:
        if emphasis == "equal":
            yield slice(None), weights
        elif emphasis == "relevant":
            yield slice(None), _relative(weights * relevance)
        elif emphasis == "most relevant":
            columns = _largest(weights * relevance**2, _MOST_RELEVANT)
            yield columns, _relative(weights[columns] * relevance[columns] ** 2)
        else:
            yield _sparse(features, weights, np.sqrt(relevance), trained, targets)


def _squared_correlations(features: NDArray, weights: NDArray, trained: NDArray, targets: NDArray) -> NDArray:
    """Return each feature's squared correlations with the targets, added up, as a share of the largest."""
    rows = np.zeros((1 + targets.shape[1], len(features)), np.float32)  # 0 for the others, which saves a copy
    rows[0, trained], rows[1:, trained] = 1, (targets / (targets.std(0) + 1e-9)).T
    rows /= len(trained)
    means, *covariances = rows @ features
    variances = weights * np.maximum(np.einsum("i,ij,ij->j", rows[0], features, features) - means**2, 0)
    # A feature that hardly varies in these rows would correlate by rounding.
    return _relative(weights * np.square(covariances).sum(0) / (variances + 1e-3 * variances.mean() + 1e-30))


def _sparse(
    features: NDArray, weights: NDArray, shares: NDArray, trained: NDArray, targets: NDArray
) -> tuple[NDArray, NDArray]:
    """Return a few features, weighted by the size of their coefficients in one ridge fit after another.

    This tends to the lasso (Grandvalet 1998). Unlike correlations, it finds features that help only beside others.
    """
    columns = np.arange(len(shares))
    for count in _SPARSE_STEPS:
        kept = _largest(shares, count)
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


def _largest(values: NDArray, count: int) -> NDArray:
    """Return the positions of the largest values, in ascending order."""
    return np.sort(np.argpartition(values, -count)[-count:]) if len(values) > count else np.arange(len(values))


def _relative(weights: NDArray) -> NDArray:
    shares = weights / (weights.max(initial=0) or 1)
    return np.where(shares > _LEAST, shares, 0).astype(np.float32)
