"""The Cox models: ridge, lasso and elastic net, with a penalty that is fixed or tuned."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline

from widebench.models import forms
from widebench.models.estimators.holdout import enough_folds, inner_folds
from widebench.models.estimators.medians import MedianImputer
from widebench.models.estimators.scaling import BalancedScaler
from widebench.models.estimators.survival.paths import elastic_net_path, penalties_for, principal_axes, ridge_path
from widebench.models.estimators.tuned.search import FOLDS
from widebench.models.freezing import form_of
from widebench.tasks.hazards import PartialLikelihood

_RIDGES = np.geomspace(1e3, 1e-2, 16)  # for each feature: 1 over the variance expected of the log hazard
HOPELESS = 10  # in log likelihood: so far past its best, a path is not followed further


class Cox(BaseEstimator):
    """A Cox model of standardised columns. It predicts the log hazard ratio against the mean training row.

    Parameters
    ----------
    l1_share : float
        Of the penalty: 0 is ridge, and 1 the lasso.
    penalty : float, optional
        By default, the one with the best cross-validated partial likelihood.
    n_covariates, feature_blocks
        How many leading columns are not penalised, and each other column's block.
    """

    is_shared = True

    def __init__(
        self,
        l1_share: float = 0,
        penalty: float | None = None,
        seed: int = 0,
        n_covariates: int = 0,
        feature_blocks: NDArray | None = None,
    ) -> None:
        self.l1_share = l1_share
        self.penalty = penalty
        self.seed = seed
        self.n_covariates = n_covariates
        self.feature_blocks = feature_blocks

    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        covariates = self.n_covariates
        scaler = BalancedScaler(covariates, self.feature_blocks, sparse=self.l1_share > 0)
        self.inputs_ = make_pipeline(MedianImputer(), scaler)
        X = self.inputs_.fit_transform(X.astype(float))
        if self.l1_share:
            path = partial(elastic_net_path, X, y, covariates, l1_share=self.l1_share)
            self.weights_ = self._best(path, penalties_for(X, y, covariates, self.l1_share), X, y, groups)
        else:
            axes, back = principal_axes(X[:, covariates:])
            design, penalties = np.hstack([X[:, :covariates], axes]), _RIDGES * (X.shape[1] - covariates)
            weights = self._best(partial(ridge_path, design, y, covariates), penalties.tolist(), design, y, groups)
            self.weights_ = np.append(weights[:covariates], back(weights[covariates:]))
        return self

    def _best(
        self,
        path: Callable[..., Iterator[NDArray]],
        penalties: list[float],
        X: NDArray,
        y: NDArray,
        groups: NDArray | None,
    ) -> NDArray:
        """Return the weights at the chosen penalty. They are reached along the path, which is quicker than a leap."""
        if self.penalty is not None:
            self.penalty_ = self.penalty
        else:
            fold_of_row = inner_folds(len(y), y["event"].astype(int), groups, FOLDS, self.seed)
            losses = held_out_losses(path, penalties, X, y, fold_of_row)
            self.penalty_ = penalties[int(np.argmin(losses)) if losses else len(penalties) // 2]
        *_, weights = path([*(penalty for penalty in penalties if penalty > self.penalty_), self.penalty_])
        return weights

    def chosen_settings(self) -> dict[str, float]:
        """Return the penalty, if the inner folds chose it."""
        return {"penalty": self.penalty_} if self.penalty is None else {}

    def form(self) -> forms.Form:
        return forms.Chain((form_of(self.inputs_), forms.Affine(self.weights_[:, None], np.zeros(1)), forms.Rounded()))

    def predict(self, X: NDArray) -> NDArray:
        # Rounded, since a matrix product's last digit depends on the row's place, and equal rows must tie.
        return (self.inputs_.transform(X.astype(float)) @ self.weights_).round(10)


def held_out_losses(
    path: Callable[..., Iterator[NDArray]],
    penalties: Sequence[float],
    X: NDArray,
    y: NDArray,
    fold_of_row: NDArray,
    hopeless: float = HOPELESS,
) -> list[float]:
    """Return the cross-validated negative log partial likelihood of the penalties, as far as they are worth trying.

    A fold's part is what its rows add to that of the rest (Verweij and van Houwelingen 1993), so it needs few events.
    """
    trained = [~held for held in enough_folds(fold_of_row, y["event"])]
    whole, parts = PartialLikelihood(y), [PartialLikelihood(y[rows]) for rows in trained]
    losses = []
    for weights in zip(*(path(penalties, rows=rows) for rows in trained), strict=True):
        folds = zip(np.stack(weights) @ X.T, parts, trained, strict=True)
        losses.append(sum(whole.at(risks).loss - part.at(risks[rows]).loss for risks, part, rows in folds))
        if losses[-1] > min(losses) + hopeless:
            break
    return losses
