"""TabDPT v1.2, whose ensemble is asked for when predicting."""

import copy
from functools import cache, partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from sklearn.base import clone
from tabdpt import TabDPTClassifier, TabDPTRegressor

from widebench.models.pretrained.base import InContext
from widebench.models.spec import Device
from widebench.tasks import TaskName


def estimator(task: TaskName, seed: int, checkpoint: Path, device: Device, n_ensembles: int) -> InContext:
    _loaded(task, checkpoint, device)
    return InContext(partial(_Ensemble, task, checkpoint, device, seed=seed, n_ensembles=n_ensembles), seed)


@cache
def _loaded(task: TaskName, checkpoint: Path, device: Device) -> Any:
    kind = TabDPTClassifier if task == "classification" else TabDPTRegressor
    # Compiling would be done again for each shape of table.
    flash = device == "cuda" and _has_flash_attention()
    return kind(model_weight_path=str(checkpoint), device=device, compile=False, use_flash=flash, verbose=False)


def _has_flash_attention() -> bool:
    """Return whether the GPU is recent enough, and PyTorch was built with it, as it is not for Windows."""
    import torch

    return torch.backends.cuda.is_flash_attention_available() and torch.cuda.get_device_capability() >= (8, 0)


class _Ensemble:
    def __init__(self, task: TaskName, checkpoint: Path, device: Device, **prediction: int) -> None:
        self._model = copy.copy(_loaded(task, checkpoint, device))
        self._model.scaler = clone(self._model.scaler)  # the one part that is fitted in place
        self._prediction = prediction

    def fit(self, X: NDArray, y: NDArray) -> None:
        self._model.fit(X, y)

    def predict(self, X: NDArray) -> NDArray:
        return self._model.predict(X, **self._prediction)

    def predict_proba(self, X: NDArray) -> NDArray:
        return self._model.ensemble_predict_proba(X, **self._prediction)
