"""The equal average of several models."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone

from widebench.models import forms
from widebench.models.estimators.covariates import tell_layout
from widebench.models.estimators.prepared import fit_with_groups
from widebench.models.freezing import form_of
from widebench.tasks import TaskName


class Blend(BaseEstimator):
    """Averages its members' probabilities, values or log hazard ratios. It learns no weights, so it cannot overfit."""

    def __init__(
        self, task: TaskName, members: Sequence[Any], n_covariates: int = 0, feature_blocks: NDArray | None = None
    ) -> None:
        self.task = task
        self.members = members
        self.n_covariates = n_covariates
        self.feature_blocks = feature_blocks

    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        told = [tell_layout(clone(member), self.n_covariates, self.feature_blocks) for member in self.members]
        self.members_ = [fit_with_groups(member, X, y, groups) for member in told]
        if self.task == "survival":
            risks = [getattr(member, "training_risks_", None) for member in self.members_]
            self.training_risks_ = np.mean(
                [member.predict(X) if own is None else own for member, own in zip(self.members_, risks, strict=True)], 0
            )
        return self

    def predict(self, X: NDArray) -> NDArray:
        if self.task == "classification":
            return self.predict_proba(X).argmax(1)
        return np.mean([member.predict(X) for member in self.members_], 0)

    def predict_proba(self, X: NDArray) -> NDArray:
        return np.mean([member.predict_proba(X) for member in self.members_], 0)

    def form(self) -> forms.Form:
        return forms.Mean(tuple(map(form_of, self.members_)))
