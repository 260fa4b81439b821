"""Mitra. Each fit fine-tunes the network, and so reads the weights afresh."""

import copy
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

from autogluon.tabular.models.mitra.sklearn_interface import MitraClassifier, MitraRegressor, Tab2D
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from widebench.models.estimators.holdout import holdout_mask
from widebench.models.neural.seeding import seeded
from widebench.tasks import TaskName


def estimator(task: TaskName, seed: int, checkpoint: Path, **settings: Any) -> "FineTuned":
    _check_readable(checkpoint)
    return FineTuned(task, seed, settings | {"hf_model": str(checkpoint), "seed": seed, "verbose": False})


@cache
def _check_readable(checkpoint: Path) -> None:
    Tab2D.from_pretrained(str(checkpoint), device="cpu")


class _GivesUp:
    """Mitra halves its context whenever the GPU's memory runs out, and would be scored as if it had had every row."""

    training_rows: int

    def _create_config(self, *arguments: Any) -> tuple[Any, Any]:
        config, network = super()._create_config(*arguments)  # type: ignore[misc]
        needed = min(self.training_rows, config.hyperparams["max_samples_support"])

        def load(*where: Any, **options: Any) -> Any:  # the first step of each try
            if config.hyperparams["max_samples_support"] < needed:
                raise MemoryError(f"Mitra ran out of memory on the GPU with {needed} training rows as its context")
            return network.from_pretrained(*where, **options)

        return config, SimpleNamespace(from_pretrained=load)


class _Classifier(_GivesUp, MitraClassifier):
    pass


class _Regressor(_GivesUp, MitraRegressor):
    pass


class FineTuned(BaseEstimator):
    def __init__(self, task: TaskName, seed: int, settings: dict[str, Any]) -> None:
        self.task = task
        self.seed = seed
        self.settings = settings

    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        classifies = self.task == "classification"
        # Ours in place of its own, which would split a patient's rows.
        holdout = holdout_mask(len(y), y if classifies else None, groups, self.seed)
        self.model_ = (_Classifier if classifies else _Regressor)(fine_tune=holdout is not None, **self.settings)
        self.model_.training_rows = len(y)
        with seeded(self.seed):
            if holdout is None:
                self.model_.fit(X, y, X, y)
            else:
                self.model_.fit(X[~holdout], y[~holdout], X[holdout], y[holdout])
        self.model_.X, self.model_.y = X, y  # every training row is context
        for trainer in self.model_.trainers:
            trainer.post_fit_optimize()  # frees the optimizer's memory
        self._generators = [copy.deepcopy(trainer.rng) for trainer in self.model_.trainers]
        return self

    def predict(self, X: NDArray) -> NDArray:
        return self._rewound().predict(X)

    def predict_proba(self, X: NDArray) -> NDArray:
        return self._rewound().predict_proba(X)

    def _rewound(self) -> Any:
        """Return the model with its generators as the fit left them, so that no prediction depends on its batch."""
        for trainer, generator in zip(self.model_.trainers, self._generators, strict=True):
            trainer.rng = copy.deepcopy(generator)
        return self.model_
