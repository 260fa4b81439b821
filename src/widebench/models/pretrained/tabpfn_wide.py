"""TabPFN-Wide."""

import copy
from functools import cache, partial
from pathlib import Path
from typing import Any

from tabpfn.settings import settings as tabpfn_settings
from tabpfnwide.classifier import TabPFNWideClassifier

from widebench.models.pretrained.base import InContext
from widebench.tasks import TaskName


def estimator(task: TaskName, seed: int, checkpoint: Path, **settings: Any) -> InContext:
    _loaded(checkpoint, **settings)
    return InContext(partial(_make, checkpoint, seed, **settings), seed)


@cache
def _loaded(checkpoint: Path, **settings: Any) -> Any:
    # It builds on TabPFN v2, and looks for that in TabPFN's cache.
    usual, tabpfn_settings.tabpfn.model_cache_dir = tabpfn_settings.tabpfn.model_cache_dir, checkpoint.parent
    try:
        return TabPFNWideClassifier(model_path=str(checkpoint), **settings)
    finally:
        tabpfn_settings.tabpfn.model_cache_dir = usual


def _make(checkpoint: Path, seed: int, **settings: Any) -> Any:
    unfitted = copy.copy(_loaded(checkpoint, **settings))
    unfitted.random_state = seed
    return unfitted
