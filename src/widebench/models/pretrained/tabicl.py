"""TabICL v2."""

from functools import cache, partial
from pathlib import Path
from typing import Any

from tabicl import TabICLClassifier, TabICLRegressor

from widebench.models.pretrained.base import InContext
from widebench.tasks import TaskName


def estimator(task: TaskName, seed: int, checkpoint: Path, **settings: Any) -> InContext:
    _loaded(str(checkpoint))
    kind = _Classifier if task == "classification" else _Regressor
    settings |= {"model_path": str(checkpoint), "allow_auto_download": False, "random_state": seed}
    return InContext(partial(kind, **settings), seed)


@cache
def _loaded(checkpoint: str) -> dict[str, Any]:
    reader = TabICLRegressor(model_path=checkpoint, allow_auto_download=False)  # it reads either task's checkpoint
    reader._load_model()
    return {name: getattr(reader, name) for name in ("model_", "model_config_", "model_path_")}


class _LoadsOnce:
    model_path: str

    def _load_model(self) -> None:
        vars(self).update(_loaded(self.model_path))


class _Classifier(_LoadsOnce, TabICLClassifier):
    pass


class _Regressor(_LoadsOnce, TabICLRegressor):
    pass
