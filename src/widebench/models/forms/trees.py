"""Forests and boosted trees, whichever library grew them."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from widebench.models.forms.form import Form

_PATHS_AT_ONCE = 50_000


class Tree(NamedTuple):
    """One tree's nodes. The root is first, and children come after their parents."""

    columns: NDArray  # negative for a leaf
    thresholds: NDArray  # values above it go to the second child
    children: NDArray  # nodes x 2
    gaps_left: NDArray  # whether a gap goes to the first child


@dataclass(frozen=True, eq=False)
class Trees(Form):
    """The sum of the values of a row's leaf in each tree. The nodes of all the trees are joined, as in `Tree`.

    The nodes' values are compressed sparse rows, as a leaf holds few of many classes.
    """

    kind = "trees"
    roots: NDArray
    columns: NDArray
    thresholds: NDArray
    children: NDArray
    gaps_left: NDArray
    values: NDArray
    value_outputs: NDArray
    value_starts: NDArray
    outputs: int

    def __post_init__(self) -> None:
        """Refuse arrays, as from a damaged file, in which a path might never end or a value lie out of bounds."""
        splits = np.flatnonzero(self.columns >= 0)
        if (self.children[splits] <= splits[:, None]).any():
            raise ValueError("a tree has a node that comes before its parent")
        self.node_values.check_format()

    @classmethod
    def of(cls, trees: Sequence[Tree], values: NDArray | csr_array) -> Self:
        """Join the trees. `values` has a row for each of their nodes, and a column for each output."""
        starts = first_nodes(trees)
        columns, thresholds, children, gaps_left = map(np.concatenate, zip(*trees, strict=True))
        children = (children + np.repeat(starts[:-1], np.diff(starts))[:, None]).astype(np.int32)
        nodes = columns.astype(np.int32), thresholds, children, gaps_left.astype(bool)
        sparse = csr_array(values)
        return cls(starts[:-1], *nodes, sparse.data, sparse.indices, sparse.indptr, sparse.shape[1])

    @property
    def node_values(self) -> csr_array:
        """The values, shaped (nodes, outputs)."""
        return csr_array((self.values, self.value_outputs, self.value_starts), shape=(len(self.columns), self.outputs))

    def among(self, kept: NDArray) -> Self:
        """Return the sum of only some of the trees."""
        some = copy(self)
        object.__setattr__(some, "roots", self.roots[kept])
        return some

    def __call__(self, X: NDArray) -> NDArray:
        if not len(self.roots):
            return np.zeros((len(X), self.outputs))
        sums, step = np.empty((len(X), self.outputs)), 1 + _PATHS_AT_ONCE // len(self.roots)
        for start in range(0, len(X), step):
            leaves = self._leaves(np.ascontiguousarray(X[start : start + step], np.float32))
            ends = np.arange(0, len(leaves) + 1, len(self.roots))
            reached = csr_array((np.ones(len(leaves)), leaves, ends), shape=(len(ends) - 1, len(self.columns)))
            sums[start : start + step] = (reached @ self.node_values).toarray()
        return sums

    def _leaves(self, X: NDArray) -> NDArray:
        """Return the leaf of each row in each tree, row by row. All paths take a step at once."""
        leaves = np.tile(self.roots, len(X))
        paths, nodes, has_gaps = np.arange(len(leaves)), leaves, np.isnan(X).any()
        row_starts = paths // len(self.roots) * X.shape[1]
        while len(paths):
            columns = self.columns[nodes]
            if (ended := columns < 0).any():
                leaves[paths[ended]] = nodes[ended]
                going = ~ended
                paths, nodes, columns, row_starts = paths[going], nodes[going], columns[going], row_starts[going]
            values = X.take(row_starts + columns)
            goes_right = values > self.thresholds[nodes]
            if has_gaps:
                goes_right |= np.isnan(values) & ~self.gaps_left[nodes]
            nodes = self.children.take(2 * nodes + goes_right).astype(np.intp)
        return leaves


def first_nodes(trees: Sequence[Tree]) -> NDArray:
    """Return where each tree starts when their nodes are joined, and last the number of nodes."""
    return np.cumsum([0, *(len(tree.columns) for tree in trees)])
