"""Fitted trees as plain arrays, and their predictions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from widebench.models import forms

_PATHS_AT_ONCE = 50_000


class Tree(NamedTuple):
    """A tree's nodes, the root first."""

    links: NDArray  # a node's column (-1 for a leaf), its left child, which the right follows, and whether gaps go left
    thresholds: NDArray  # values above it go right


def first_nodes(trees: Sequence[Tree]) -> NDArray:
    """Return where each tree starts when their nodes are joined, and last the number of nodes."""
    return np.cumsum([0, *(len(tree.thresholds) for tree in trees)])


class Ensemble:
    """Trees whose leaves' values are added up."""

    def __init__(self, trees: Sequence[Tree], values: csr_array) -> None:
        """Join the trees. `values` has a row for each node; it is sparse, as a leaf holds few of many classes."""
        starts = first_nodes(trees)
        columns, children, gaps_left = np.concatenate([tree.links for tree in trees]).T
        self.roots, self.columns, self.gaps_left = starts[:-1], columns.copy(), gaps_left.astype(bool)
        self.children = (children + np.repeat(self.roots, np.diff(starts))).astype(np.int32)
        self.thresholds = np.concatenate([tree.thresholds for tree in trees])
        self.values, self.outputs = (values.data, values.indices, values.indptr), values.shape[1]

    def predict(self, X: NDArray) -> NDArray:
        """Return the sum over the trees, for each row and output."""
        sums, step = np.empty((len(X), self.outputs)), 1 + _PATHS_AT_ONCE // len(self.roots)
        for start in range(0, len(X), step):
            leaves = self._leaves(np.ascontiguousarray(X[start : start + step], np.float32))
            ends = np.arange(0, len(leaves) + 1, len(self.roots))
            reached = csr_array((np.ones(len(leaves)), leaves, ends), shape=(len(ends) - 1, len(self.columns)))
            sums[start : start + step] = self.sum_over(reached)
        return sums

    def form(self) -> forms.Form:
        children = np.column_stack([self.children, self.children + 1])
        return forms.Trees(
            self.roots, self.columns, self.thresholds, children, self.gaps_left, *self.values, self.outputs
        )

    def sum_over(self, reached: csr_array) -> NDArray:
        """Return the sums of the nodes' values, for a matrix with each row's weight on each node."""
        return (reached @ csr_array(self.values, shape=(len(self.columns), self.outputs))).toarray()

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
            nodes = self.children[nodes].astype(np.intp) + goes_right
        return leaves
