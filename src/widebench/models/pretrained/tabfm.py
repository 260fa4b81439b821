"""TabFM, in PyTorch."""

from functools import partial
from pathlib import Path
from typing import Any

from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from tabfm import TabFMClassifier, TabFMRegressor, tabfm_v1_0_0_pytorch

from widebench.models.pretrained.base import InContext
from widebench.models.spec import Device
from widebench.tasks import TaskName


def estimator(task: TaskName, seed: int, checkpoint: Path, **settings: Any) -> InContext:
    make = partial(_make, task, checkpoint, random_state=seed, **settings)
    make()  # TabFM keeps what it has loaded
    return InContext(make, seed)


def _make(task: TaskName, checkpoint: Path, device: Device, **settings: Any) -> Any:
    network = tabfm_v1_0_0_pytorch.load(task, str(checkpoint), device=device)
    kind = TabFMClassifier if task == "classification" else TabFMRegressor
    return make_pipeline(SimpleImputer(), kind(network, **settings))  # as it does itself, but only for data frames
