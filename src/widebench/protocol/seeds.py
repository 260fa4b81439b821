"""Random streams. The first repeat of seed 0 is TabBench-Bio's; every other has streams of its own."""

import numpy as np


def is_reference_repeat(seed: int, repeat: int) -> bool:
    return seed == 0 and repeat == 0


def partition_seed(seed: int, repeat: int) -> int:
    return 0 if is_reference_repeat(seed, repeat) else _stream(seed, repeat, 0)


def fold_seed(seed: int, fold: int, folds: int) -> int:
    """Seeds a fold's row draw, column order and models. `fold` counts on through the repeats."""
    repeat, position = divmod(fold, folds)
    return position if is_reference_repeat(seed, repeat) else _stream(seed, repeat, 1 + position)


def _stream(seed: int, *path: int) -> int:
    # 31 bits, which every model library accepts.
    return int(np.random.SeedSequence(seed, spawn_key=path).generate_state(1)[0] >> 1)
