"""Breiman's random forest, for classes, values and times to an event."""

from collections.abc import Callable
from math import isqrt
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from widebench.models.estimators.freezing import Formed
from widebench.models.forms import Affine, Chain, EventRatio, Shares, Trees
from widebench.models.forms.trees import first_nodes
from widebench.models.trees.growing import Grower, Rules
from widebench.tasks import TaskName
from widebench.tasks.hazards import log_event_ratio, without_features


class _Forest(Formed):
    _least_split, _least_leaf = 2.0, 1.0  # in rows drawn

    def __init__(self, seed: int, n_estimators: int, bins: int, n_covariates: int = 0) -> None:
        self.seed = seed
        self.n_estimators = n_estimators
        self.bins = bins
        self.n_covariates = n_covariates

    def _grow(
        self, X: NDArray, targets: Callable[[Grower], NDArray], outputs: csr_array, groups: NDArray | None = None
    ) -> tuple[Trees, NDArray, NDArray]:
        """Grow trees that split on the targets, and whose leaves average `outputs`. Groups are drawn whole.

        Return the trees and, for each tree and row, its leaf and how often it was drawn.
        """
        rng, rows = np.random.default_rng(self.seed), len(X)
        tries = isqrt(X.shape[1] - self.n_covariates)
        rules = Rules(self.n_covariates, tries, least_split=self._least_split, least_leaf=self._least_leaf)
        grower = Grower(X, self.bins, rules, rng)
        trees, leaves = [], np.empty((self.n_estimators, rows), np.int32)
        draws = np.empty_like(leaves)
        groups = np.arange(rows) if groups is None else groups
        count = groups.max() + 1
        for number in range(self.n_estimators):
            draws[number] = np.bincount(rng.integers(count, size=count), minlength=count)[groups]
            tree, leaves[number] = grower.grow(draws[number], draws[number, :, None] * targets(grower))
            trees.append(tree)

        starts, drawn = first_nodes(trees), draws > 0
        leaves += starts[:-1, None]
        their_leaves, counts = leaves[drawn], draws[drawn]
        shares = counts / np.bincount(their_leaves, counts)[their_leaves] / self.n_estimators
        members = csr_array((shares, (their_leaves, drawn.nonzero()[1].astype(np.int32))), shape=(starts[-1], rows))
        return Trees.of(trees, members @ outputs), leaves, draws


class ForestClassifier(_Forest):
    """Grows each tree until its leaves are pure, and averages their shares of the classes."""

    def fit(self, X: NDArray, y: NDArray) -> Self:
        indicators = csr_array((np.ones(len(y)), (np.arange(len(y)), y)))
        trees, _, _ = self._grow(X, lambda grower: grower.contrasts(indicators.shape[1])[y], indicators)
        self.form_ = Chain((trees, Shares()))
        return self


class ForestRegressor(_Forest):
    """Splits nodes of more than five rows, and averages the leaves' means."""

    _least_split = 6.0

    def fit(self, X: NDArray, y: NDArray) -> Self:
        self.form_, _, _ = self._grow(X, lambda _: y[:, None], csr_array(y[:, None]))
        return self


class ForestSurvival(_Forest):
    """Splits on the log-rank scores. A risk is the log ratio of the events in a row's leaves to those expected."""

    _least_split, _least_leaf = 10.0, 5.0

    def fit(self, X: NDArray, y: NDArray) -> Self:
        baseline = without_features(y)
        events = csr_array(np.column_stack([y["event"], baseline.expected]))
        trees, leaves, draws = self._grow(X, lambda _: baseline.residuals[:, None], events)
        # Trees know their own rows too well for those to show the risks of new ones.
        self.training_risks_ = log_event_ratio(_out_of_bag(trees, leaves, draws))
        self.form_ = Chain((trees, EventRatio()))
        return self


class OutOfBagForest(_Forest):
    """The blend's forest. It fits centred targets, with the smallest nodes of the task's forest.

    Its `scores_` for the training rows are from the trees that were not given their groups, less those trees' means.
    One that `is_light` has fewer trees and bins, for a long table.
    """

    def __init__(self, task: TaskName, seed: int, n_covariates: int, is_light: bool) -> None:
        super().__init__(seed, 80 if is_light else 300, 31 if is_light else 63, n_covariates)
        self.task, self.is_light = task, is_light
        like = {"classification": ForestClassifier, "regression": ForestRegressor, "survival": ForestSurvival}[task]
        self._least_split, self._least_leaf = like._least_split, like._least_leaf

    def fit(self, X: NDArray, Y: NDArray, groups: NDArray | None) -> Self:
        # Without their lowest value, class indicators are sparse again, and so are the leaves.
        lowest = Y.min(0) if self.task == "classification" else np.zeros(1)
        outputs, classes = csr_array(Y - lowest), Y.shape[1]
        trees, leaves, draws = self._grow(
            X, lambda grower: outputs @ grower.contrasts(classes) if classes > 1 else Y - lowest, outputs, groups
        )
        left_out, means = draws == 0, draws @ outputs / draws.sum(1, keepdims=True)
        self.scores_ = _out_of_bag(trees, leaves, draws) - left_out.T @ means / left_out.sum(0).clip(1)[:, None]
        self.form_ = Chain((trees, Affine(np.eye(classes), lowest)))
        return self


def _out_of_bag(trees: Trees, leaves: NDArray, draws: NDArray) -> NDArray:
    """Return each training row's outputs, from the trees that did not draw it."""
    left_out = draws == 0
    rows = left_out.nonzero()[1]
    weights = len(draws) / np.bincount(rows)[rows]
    reached = csr_array((weights, (rows, leaves[left_out])), shape=(draws.shape[1], len(trees.columns)))
    return (reached @ trees.node_values).toarray()
