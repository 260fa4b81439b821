"""Grows one tree after another on a table that is binned once."""

from copy import copy, deepcopy
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import helmert

from widebench.models.forms.trees import Tree
from widebench.models.trees import compiled

_VALUES_AT_ONCE = 200_000
_MOST_CONTRASTS = 8
_BOTH_CHILDREN = np.arange(2, dtype=np.int32)  # the right one follows the left


class Rules(NamedTuple):
    """How a tree is grown. Sizes are sums of the rows' weights."""

    covariates: int  # the leading columns, which every node tries
    tries: int  # of the other columns, drawn anew for each node; more, while all were constant there
    most_depth: int = -1  # no limit
    least_split: float = 0.0
    least_leaf: float = 0.5
    penalty: float = 0.0  # added to a leaf's weight, which shrinks its value


class Grower:
    """Grows least-squares trees. For classes as indicators, that is Gini's criterion. Tied columns win at random."""

    def __init__(self, X: NDArray, most_bins: int, rules: Rules, rng: np.random.Generator) -> None:
        self.rules, self._rng = rules, rng
        self._X = np.ascontiguousarray(X, np.float32)
        rows, columns = X.shape
        bins, rare_rows, rare_counts = np.empty((columns, rows), np.uint8), [], [np.zeros(1, np.int64)]
        width = max(16, _VALUES_AT_ONCE // rows)
        for start in range(0, columns, width):
            block, its_bins = np.ascontiguousarray(self._X[:, start : start + width].T), bins[start : start + width]
            compiled.fill_bins(block, np.sort(block), min(most_bins, compiled.MISSING), its_bins)
            # Most of a fingerprint, or of abundances, is in the lowest bin. A list of the other rows is read faster.
            is_above = its_bins > 0
            counts = is_above.sum(1)
            is_sparse = counts < rows / 4
            rare_rows.append((np.flatnonzero(is_above[is_sparse]) % rows).astype(np.uint32))
            rare_counts.append(np.where(is_sparse, counts, 0))
        self._table = (bins, np.concatenate(rare_counts).cumsum(), np.concatenate(rare_rows))
        self._pool = np.arange(columns, dtype=np.uint32)
        self._state = rng.integers(2**64, size=1, dtype=np.uint64)
        self._links, self._thresholds = np.empty((2 * rows, 3), np.int32), np.empty(2 * rows, np.float32)

    def twin(self) -> Self:
        """Return a grower of the same table that starts from the same random state, for use in another thread."""
        twin = copy(self)
        for name in ("_rng", "_pool", "_state", "_links", "_thresholds"):
            setattr(twin, name, deepcopy(getattr(self, name)))
        return twin

    def grow(self, weights: NDArray, weighted_targets: NDArray) -> tuple[Tree, NDArray]:
        """Return a tree of the rows that have weight, and the leaf of every row."""
        terms, leaves = np.empty((len(weights), 1 + weighted_targets.shape[1])), np.empty(len(weights), np.int32)
        terms[:, 0], terms[:, 1:] = weights, weighted_targets
        made = (self._links, self._thresholds, leaves)
        nodes = compiled.grow(self._X, self._table, terms, tuple(self.rules), self._pool, self._state, made)
        columns, left, gaps_left = self._links[:nodes].T.copy()
        return Tree(columns, self._thresholds[:nodes].copy(), left[:, None] + _BOTH_CHILDREN, gaps_left), leaves

    def contrasts(self, classes: int) -> NDArray:
        """Return a point for each class, to stand for its indicators in one tree's search.

        Up to nine classes are equally far apart, which loses nothing. More get random points, so that a search costs
        no more than for nine (Iosipoi and Vakhrushev 2022).
        """
        if classes - 1 > _MOST_CONTRASTS:
            return self._rng.normal(size=(classes, _MOST_CONTRASTS))
        return _equally_far(classes)


@cache
def _equally_far(classes: int) -> NDArray:
    return helmert(classes).T
