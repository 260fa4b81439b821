"""Boosting with shallow trees, a few columns a node, and one booster for each inner fold."""

from collections.abc import Iterator
from math import ceil, log2, sqrt
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from widebench.models.estimators.early_stopping import ROUNDS_WITHOUT_A_HOLDOUT, Patience
from widebench.models.estimators.freezing import Formed
from widebench.models.estimators.holdout import FOLDS, held_out_by, holdout_mask, inner_folds
from widebench.models.forms import Affine, Chain, Softmax, Trees
from widebench.models.forms.trees import Tree
from widebench.models.trees.growing import Grower, Rules
from widebench.models.trees.losses import CoxLoss, LogLoss, Loss, SquaredError

_ROWS_FOR_ONE_HOLDOUT = 2_500
_PATIENCE = 40  # rounds: the loss is smooth, unlike a count of errors
_DECIMALS = 3  # of the loss of a row; a smaller gain is not worth more rounds
_LEAST_CURVATURE = 1e-6
_ROW_SHARE = 0.7  # that each tree is grown on
_LEAST_ROWS = 3  # in a leaf, at the curvature that rows start with; it takes more rows once they are well fitted


class _Round(NamedTuple):
    tree: Tree
    values: NDArray  # of its nodes
    held_scores: NDArray  # so far, of the rows held out


class _Boosted(Formed):
    """Boosters that each leave out an inner fold stop together, when the held rows' loss is lowest, and are averaged.

    So every row has a say in the number of rounds, and nothing is fitted again.
    """

    _loss: type[Loss]

    def __init__(self, seed: int, learning_rate: float, most_rounds: int, bins: int, n_covariates: int = 0) -> None:
        self.seed = seed
        self.learning_rate = learning_rate
        self.most_rounds = most_rounds
        self.bins = bins
        self.n_covariates = n_covariates

    def _boost(self, X: NDArray, y: NDArray, strata: NDArray | None, groups: NDArray | None) -> NDArray:
        """Fit, and return each row's scores by the booster that held it out, or NaN if none did."""
        rng = np.random.default_rng(self.seed)
        grower = Grower(X, self.bins, self._rules(X, y), rng)
        holdouts = _holdouts(len(y), strata, groups, self.seed)
        parts = holdouts or [np.zeros(len(y), bool)]
        losses = [self._loss(y[held]) for held in holdouts]
        held_rows = sum(held.sum() for held in holdouts)

        patience, kept = Patience(_PATIENCE, growth=0.1), []
        for made in zip(*(self._rounds(grower, y, held, rng) for held in parts), strict=True):
            kept.append([(one.tree, one.values) for one in made])
            if holdouts:
                total = sum(loss.total(one.held_scores) for loss, one in zip(losses, made, strict=True))
                lasts = patience.lasts(round(total / held_rows, _DECIMALS))
                rounds = patience.best
            else:
                lasts, rounds = len(kept) < ROUNDS_WITHOUT_A_HOLDOUT, len(kept)
            if rounds == len(kept):
                best = made
            if not lasts:
                break

        trees, values = zip(*(pair for pairs in kept[:rounds] for pair in pairs), strict=True)
        start = np.mean([self._loss(y[~held]).start() for held in parts], 0)
        self.form_ = Chain((Trees.of(trees, np.concatenate(values) / len(parts)), Affine(np.eye(len(start)), start)))
        self.settings_ = {"rounds": rounds}
        scores = np.full((len(y), len(start)), np.nan)
        for held, one in zip(parts, best, strict=True):
            scores[held] = one.held_scores
        return scores

    def _rules(self, X: NDArray, y: NDArray) -> Rules:
        loss = self._loss(y)
        row_weight = float(loss.derivatives(np.tile(loss.start(), (len(y), 1)))[1].mean())
        tries = ceil(2 * sqrt(X.shape[1] - self.n_covariates))
        depth = int(np.clip(log2(len(y) / 16), 3, 8))  # 4 from 256 rows, 8 from 4,096
        least_leaf = _LEAST_ROWS * row_weight
        penalty = sqrt(row_weight)  # the usual 1 would stall many classes, whose rows have little curvature
        return Rules(self.n_covariates, tries, depth, 2 * least_leaf, least_leaf, penalty)

    def _rounds(self, grower: Grower, y: NDArray, held: NDArray, rng: np.random.Generator) -> Iterator[_Round]:
        """Yield the rounds of Newton's boosting on the rows that are not held out."""
        rows, loss = np.flatnonzero(~held), self._loss(y[~held])
        scores = np.tile(loss.start(), (len(y), 1))
        outputs = scores.shape[1]
        slopes, curvatures = np.zeros_like(scores), np.zeros_like(scores)
        for _ in range(self.most_rounds):
            slope, curvature = loss.derivatives(scores[rows])
            drawn = rng.random((len(rows), 1)) < _ROW_SHARE
            slopes[rows], curvatures[rows] = drawn * slope, drawn * np.maximum(curvature, _LEAST_CURVATURE)
            targets = slopes @ grower.contrasts(outputs) if outputs > 1 else slopes
            tree, leaves = grower.grow(curvatures.sum(1) / outputs, targets)
            places, size = (leaves[:, None] * outputs + np.arange(outputs)).ravel(), len(tree.thresholds) * outputs
            sums = np.bincount(places, slopes.ravel(), size)
            weights = np.bincount(places, curvatures.ravel(), size) + grower.rules.penalty
            values = self.learning_rate * (sums / weights).reshape(-1, outputs)
            scores += values[leaves]
            yield _Round(tree, values, scores[held])


def _holdouts(rows: int, strata: NDArray | None, groups: NDArray | None, seed: int) -> list[NDArray]:
    """Return the rows that each booster leaves out. Many rows need only one holdout, and very few allow none."""
    if rows >= _ROWS_FOR_ONE_HOLDOUT and (held := holdout_mask(rows, strata, groups, seed)) is not None:
        return [held]
    return list(held_out_by(inner_folds(rows, strata, groups, FOLDS, seed)))


class BoostedClassifier(_Boosted):
    """Minimises the log loss. One tree a round serves all classes."""

    _loss = LogLoss

    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        self._boost(X, y, y, groups)
        self.form_ = Chain((self.form_, Softmax()))
        return self


class BoostedRegressor(_Boosted):
    """Minimises the squared error."""

    _loss = SquaredError

    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        self._boost(X, y, None, groups)
        return self


class BoostedSurvival(_Boosted):
    """Maximises Cox's partial likelihood, and predicts a log hazard ratio."""

    _loss = CoxLoss

    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        risks = self._boost(X, y, y["event"].astype(int), groups)[:, 0]
        never_held = np.isnan(risks)
        risks[never_held] = self.predict(X[never_held])
        self.training_risks_ = risks
        return self
