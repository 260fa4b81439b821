"""Signs that a dataset gives its answer away."""

import numpy as np
from numpy.typing import NDArray

from widebench.data.dataset import Dataset
from widebench.errors import listed

_BLOCK = 4096  # columns at a time, to bound memory
_COPY_CORRELATION = 0.9999


def leak_warnings(dataset: Dataset) -> list[str]:
    is_copy = _codes_classes if dataset.task == "classification" else _rescales_target
    starts = range(0, dataset.X.shape[1], _BLOCK)
    copies = np.concatenate([is_copy(dataset.X[:, start : start + _BLOCK], dataset.truth) for start in starts])
    if not copies.any():
        return []
    names = listed(repr(dataset.feature_names[position]) for position in np.flatnonzero(copies))
    return [
        f"{dataset.name}: the target can be read straight from {names}, so the scores may mean nothing. "
        "Unless that is a real measurement, leave it out with --ignore."
    ]


def _codes_classes(X: NDArray, truth: NDArray) -> NDArray[np.bool_]:
    """Columns that vary, but never within a class."""
    by_class = X[np.unique(truth, return_index=True)[1]]
    return (by_class[truth] == X).all(0) & (by_class != by_class[0]).any(0)


def _rescales_target(X: NDArray, truth: NDArray) -> NDArray[np.bool_]:
    columns, target = X - X.mean(0, dtype=float), truth - truth.mean()
    return np.abs(target @ columns) > _COPY_CORRELATION * np.linalg.norm(columns, axis=0) * np.linalg.norm(target)
