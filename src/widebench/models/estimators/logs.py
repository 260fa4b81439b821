"""The log steps in front of a model. They learn from the training rows' values, and never from the outcome."""

import numpy as np
from numpy.typing import NDArray

from widebench.data.kinds import sizes_in, span_magnitudes

_LOW = 0.05  # the quantile of the values that are not zero, below which the log turns into a straight line


def log_units(X: NDArray, *, covariates: int, blocks: NDArray | None, per_million: bool) -> NDArray:
    """Return the value that counts as small in each feature's block. It is 0 in a block that needs no log."""
    features, units = X[:, covariates:], np.zeros(X.shape[1] - covariates, np.float32)
    for members in _members(blocks):
        values = features[:, members]
        if blocks is None or span_magnitudes(values):
            sizes = sizes_in(_per_million(values) if per_million else values)
            units[members] = np.quantile(sizes, _LOW) if len(sizes) else 1
    return units


def logged(X: NDArray, *, units: NDArray, blocks: NDArray | None, per_million: bool) -> NDArray:
    """Return the table with the inverse hyperbolic sine of its features: a log that also takes 0 and values below."""
    result = np.array(X, np.float32)
    features = result[:, X.shape[1] - len(units) :]
    for members in _members(blocks):
        if units[members].any():
            values = _per_million(features[:, members]) if per_million else features[:, members]
            with np.errstate(over="ignore"):
                features[:, members] = np.arcsinh(values / units[members]).clip(-100, 100)
    return result


def _members(blocks: NDArray | None) -> list[NDArray | slice]:
    return [slice(None)] if blocks is None else [blocks == block for block in np.unique(blocks)]


def _per_million(counts: NDArray) -> NDArray:
    totals = np.nansum(np.abs(counts), 1, dtype=float, keepdims=True)
    return counts * (1e6 / np.where(totals > 0, totals, 1)).astype(np.float32)
