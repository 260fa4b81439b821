"""Pickles a model for its trip to a worker. Nothing pickled is ever stored."""

import io
import random
from typing import Any

import cloudpickle
import numpy as np


def global_generators() -> tuple[Any, Any]:
    """What `from random import shuffle` and `from numpy.random import permutation` are methods of."""
    return random.shuffle.__self__, np.random.permutation.__self__  # type: ignore[attr-defined]


def _global_generator(position: int) -> Any:
    return global_generators()[position]


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # The worker's own, which it seeds for each fit, and not a copy of this process's.
        for position, generator in enumerate(global_generators()):
            if value is generator:
                return _global_generator, (position,)
        return super().reducer_override(value)


def pickled(model: Any) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer).dump(model)
    return buffer.getvalue()
