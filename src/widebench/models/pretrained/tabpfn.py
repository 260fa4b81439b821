"""TabPFN v2, v2.5, v3 and v3.5."""

import warnings
from functools import cache, partial
from math import ceil
from pathlib import Path
from typing import Any, Self

from numpy.typing import NDArray
from tabpfn import TabPFNClassifier, TabPFNRegressor
from tabpfn.base import ModelSpecs, initialize_tabpfn_model

from widebench.models.neural.seeding import seeded
from widebench.models.pretrained.base import InContext
from widebench.tasks import TaskName


def estimator(task: TaskName, seed: int, checkpoint: Path, **settings: Any) -> InContext:
    _network(task, checkpoint)
    # Dealt out like cards. Drawn at random, as v2.5 would have them, many columns would reach no estimator.
    settings |= {"inference_config": {"FEATURE_SUBSAMPLING_METHOD": "balanced"}}
    return Covering(partial(_make, task, checkpoint, random_state=seed, **settings), seed)


class Covering(InContext):
    """Adds estimators until every column is seen by one.

    TabPFN's own count stops at 32, and overlooks the room that an estimator keeps for columns of its own making.
    """

    def fit(self, X: NDArray, y: NDArray) -> Self:
        with seeded(self.seed), warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"Running \d+ estimators covers at most|Auto-scaling n_estimators")
            self.model_ = self.make().fit(X, y)
            while (share := _share_seen(self.model_)) < 1:
                self.model_ = self.make(n_estimators=ceil(self.model_.n_estimators_ / share)).fit(X, y)
        return self

    def chosen_settings(self) -> dict[str, int]:
        return {"estimators": self.model_.n_estimators_}


def _share_seen(fitted: Any) -> float:
    subsets = fitted.ensemble_preprocessor_.subsample_feature_indices
    if any(subset is None for subset in subsets):  # which stands for all
        return 1
    return len(set().union(*subsets)) / fitted.inferred_feature_schema_.num_columns


@cache
def _network(task: TaskName, checkpoint: Path) -> Any:
    checkpoint.stat()  # or TabPFN would download it
    which = "classifier" if task == "classification" else "regressor"
    (network,), (architecture,), criterion, inference = initialize_tabpfn_model(checkpoint, which)
    return ModelSpecs(network, architecture, inference, criterion)


def _make(task: TaskName, checkpoint: Path, **settings: Any) -> Any:
    kind = TabPFNClassifier if task == "classification" else TabPFNRegressor
    return kind(model_path=_network(task, checkpoint), ignore_pretraining_limits=True, **settings)
