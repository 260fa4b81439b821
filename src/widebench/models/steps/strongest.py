"""The step @top20: the 20 features that go most strongly with the outcome in the training rows."""

from typing import Any

import numpy as np

from widebench.errors import counted
from widebench.models.estimators.sharing import SHARED
from widebench.models.forms import Chain, Form, Take
from widebench.models.steps.ranking import ranking
from widebench.models.steps.step import FittedStep, Training, either, number_after


class Strongest(FittedStep):
    """Has the number of features."""

    key = "top"

    @classmethod
    def parse(cls, word: str) -> int | None:
        if (count := number_after("top", word)) == 0:
            raise ValueError("Write a number of features after top, as in top20.")
        return count

    @property
    def word(self) -> str:
        return f"top{self.value}"

    def fit(self, training: Training) -> Form:
        X, covariates = training.X, training.layout.covariates
        if self.value >= X.shape[1] - covariates:
            return Chain(())
        order = SHARED.once(ranking, X, task=training.task, covariates=covariates, truth=training.truth)
        return Take(np.append(np.arange(covariates), covariates + np.sort(order[: self.value])))

    def described(self, features: str) -> str:
        return features.replace("features", counted(self.value, "strongest feature"), 1)

    @classmethod
    def method(cls, values: list[Any]) -> str:
        return (
            f"the {either(values)} features with the strongest univariate association with the outcome in the "
            "training samples, after any covariates were regressed out"
        )
