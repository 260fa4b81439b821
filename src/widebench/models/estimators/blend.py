"""The equal average of several models."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from widebench.models.estimators.covariates import tell_layout
from widebench.models.estimators.freezing import Formed
from widebench.models.estimators.prepared import fit_with_groups, training_risks
from widebench.models.forms import Mean
from widebench.tasks import TaskName


class Blend(Formed):
    """Averages its members' probabilities, values or log hazard ratios. It learns no weights, so it cannot overfit."""

    is_shared = False

    def __init__(
        self, task: TaskName, members: Sequence[Any], n_covariates: int = 0, feature_blocks: NDArray | None = None
    ) -> None:
        self.task = task
        self.members = members
        self.n_covariates = n_covariates
        self.feature_blocks = feature_blocks

    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        told = [tell_layout(clone(member), self.n_covariates, self.feature_blocks) for member in self.members]
        fitted = [fit_with_groups(member, X, y, groups) for member in told]
        self.form_ = Mean(tuple(member.form() for member in fitted))
        if self.task == "survival":
            self.training_risks_ = np.mean([training_risks(member, X) for member in fitted], 0)
        return self
