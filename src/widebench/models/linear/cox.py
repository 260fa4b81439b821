"""The Cox models of the columns themselves, and the tuning that every Cox model shares."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from widebench.models.estimators.freezing import Formed
from widebench.models.estimators.holdout import FOLDS, enough_folds, inner_folds
from widebench.models.estimators.scaling import BalancedScaler
from widebench.models.forms import Affine, Chain, Rounded
from widebench.models.linear.cox_paths import elastic_net_path, penalties_for, principal_axes, ridge_path
from widebench.tasks.hazards import PartialLikelihood

_RIDGES = np.geomspace(1e3, 1e-2, 16)  # for each feature. A fit passes through them, which is quicker than a leap.
HOPELESS = 10  # in log likelihood: so far past its best, a path is not followed further


class _Cox(Formed):
    """A Cox model of standardised columns. It predicts the log hazard ratio against the mean training row."""

    is_sparse = False

    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        table, inputs = BalancedScaler(self.n_covariates, self.feature_blocks, self.is_sparse).after_medians(X)
        self.weights_ = self._weights(table, y, groups)
        self.form_ = Chain((inputs, Affine(self.weights_[:, None], np.zeros(1)), Rounded()))
        return self

    def _weights(self, X: NDArray, y: NDArray, groups: NDArray | None) -> NDArray:
        raise NotImplementedError


class RidgeCox(_Cox):
    """Has a fixed ridge penalty on the features."""

    def __init__(self, penalty: float, n_covariates: int = 0, feature_blocks: NDArray | None = None) -> None:
        super().__init__("survival", 0, n_covariates, feature_blocks)
        self.penalty = penalty

    def _weights(self, X: NDArray, y: NDArray, groups: NDArray | None) -> NDArray:
        covariates, features = np.hsplit(X, [self.n_covariates])
        axes, back = principal_axes(features)
        larger = [penalty for penalty in _RIDGES * features.shape[1] if penalty > self.penalty]
        *_, weights = ridge_path(np.hstack([covariates, axes]), y, self.n_covariates, [*larger, self.penalty])
        return np.append(weights[: self.n_covariates], back(weights[self.n_covariates :]))


class LassoCox(_Cox):
    """Has a tuned elastic-net penalty on the features, of which `l1_share` is the lasso's."""

    is_sparse = True

    def __init__(
        self, seed: int = 0, l1_share: float = 1.0, n_covariates: int = 0, feature_blocks: NDArray | None = None
    ) -> None:
        super().__init__("survival", seed, n_covariates, feature_blocks)
        self.l1_share = l1_share

    def _weights(self, X: NDArray, y: NDArray, groups: NDArray | None) -> NDArray:
        path = partial(elastic_net_path, X, y, self.n_covariates, l1_share=self.l1_share)
        penalties = penalties_for(X, y, self.n_covariates, self.l1_share)
        best, _ = best_penalty(path, penalties, X, y, groups, self.seed)
        self.settings_ = {"penalty": penalties[best]}
        *_, weights = path(penalties[: best + 1])
        return weights


def best_penalty(
    path: Callable[..., Iterator[NDArray]],
    penalties: Sequence[float],
    X: NDArray,
    y: NDArray,
    groups: NDArray | None,
    seed: int,
    hopeless: float = HOPELESS,
) -> tuple[int, float]:
    """Return the position and the loss of the penalty with the best cross-validated partial likelihood.

    A fold's part is what its rows add to that of the rest (Verweij and van Houwelingen 1993), so it needs few events.
    """
    fold_of_row = inner_folds(len(y), y["event"].astype(int), groups, FOLDS, seed)
    trained = [~held for held in enough_folds(fold_of_row, y["event"])]
    whole, parts = PartialLikelihood(y), [PartialLikelihood(y[rows]) for rows in trained]
    losses = []
    for weights in zip(*(path(penalties, rows=rows) for rows in trained), strict=True):
        folds = zip(np.stack(weights) @ X.T, parts, trained, strict=True)
        losses.append(sum(whole.at(risks).loss - part.at(risks[rows]).loss for risks, part, rows in folds))
        if losses[-1] > min(losses) + hopeless:
            break
    return (int(np.argmin(losses)), min(losses)) if losses else (len(penalties) // 2, 0)
