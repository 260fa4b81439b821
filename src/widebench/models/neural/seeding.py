"""For libraries that draw from the global generators."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from widebench.models import refitting


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the generators of Python, NumPy and PyTorch, and leave them afterwards as they were."""
    devices = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with refitting.seeded(seed), torch.random.fork_rng(devices=devices):
        torch.manual_seed(seed)
        yield
