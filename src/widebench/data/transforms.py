"""Transforms of the features. Each uses one sample at a time, so nothing passes from held-out rows to training rows."""

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.detection import is_above, is_below, is_beyond, settled
from widebench.data.reading.columns import Features
from widebench.data.reading.tables.table import as_float32, row_blocks
from widebench.errors import UserError, require_known

_LEAST_SHARE = 1e-5  # about what a metagenome can detect; as in Wirbel et al. 2019


def _cpm(counts: NDArray) -> NDArray:
    totals = np.nansum(counts, 1, keepdims=True)
    return counts * 1e6 / np.where(totals > 0, totals, 1)


def _clr(counts: NDArray) -> NDArray:
    # The pseudocount is one read. In a table of shares, the sample's smallest share stands for that.
    logs = np.log(counts + np.min(counts, 1, where=counts > 0, initial=1, keepdims=True))
    return logs - np.nansum(logs, 1, keepdims=True) / np.maximum(1, (~np.isnan(logs)).sum(1, keepdims=True))


def _log_abundance(counts: NDArray) -> NDArray:
    return np.log10(_cpm(counts) / 1e6 + _LEAST_SHARE)


def _rank(values: NDArray) -> NDArray:
    """Return the share of the sample's values that lie below each, with ties, and the value itself, counting half."""
    ranks = pd.DataFrame(values).rank(axis=1).to_numpy()
    return (ranks - 0.5) / np.maximum(1, (~np.isnan(values)).sum(1, keepdims=True))


TRANSFORMS: dict[str, Callable[[NDArray], NDArray]] = {
    "log1p": np.log1p,
    "cpm": _cpm,
    "clr": _clr,
    "log-abundance": _log_abundance,
    "rank": _rank,
}


def takes_counts(name: str | None) -> bool:
    """Return whether a transform is for counts or abundances, which are never negative."""
    return name not in (None, "rank")


def works_across_features(name: str | None) -> bool:
    """Return whether a feature's transformed value depends on the sample's other features."""
    return name not in (None, "log1p")


def parse_transform(text: str) -> dict[str | None, str]:
    """Return the transform of each block that --transform names, and under None that of all the rest.

    >>> parse_transform("rank"), parse_transform("rna=cpm, taxa=clr")
    ({None: 'rank'}, {'rna': 'cpm', 'taxa': 'clr'})
    """
    chosen: dict[str | None, str] = {}
    for entry in text.split(","):
        block, _, name = (part.strip() for part in entry.rpartition("="))
        require_known("transform", name, TRANSFORMS)
        if chosen.setdefault(block or None, name) != name:
            raise UserError(f"--transform {text} gives the same features two transforms. Give them one.")
    return chosen


def block_transforms(text: str | None, blocks: Collection[str]) -> dict[str, str]:
    """Return the transform of each block that has one, or raise `UserError` if --transform names another block."""
    chosen = parse_transform(text) if text else {}
    for block in filter(None, chosen):
        if not blocks:
            raise UserError(f"--transform names the block {block!r}, but there are none. Name them with --blocks.")
        require_known("block", block, blocks)
    return {block: name for block in blocks if (name := chosen.get(block, chosen.get(None)))}


def transform(features: Features, name: str, where: str, columns: NDArray | slice = slice(None)) -> None:
    """Transform these columns of each sample in place, or raise `UserError` if the values do not suit that."""
    for part in row_blocks(features.matrix):
        block = features.matrix[part, columns]
        unfit = np.isinf(block)
        if takes_counts(name):
            unfit |= block < 0
        if unfit.any():
            row, column = np.unravel_index(unfit.argmax(), unfit.shape)
            feature = features.names[np.arange(len(features.names))[columns][column]]
            raise UserError(
                f"--transform {name} is for {'counts' if takes_counts(name) else 'finite numbers'}, but {feature!r} of "
                f"{where} is {block[row, column]:g} in sample {features.rows[part][row] + 1}. If the values are "
                "already transformed, leave the option out."
            )
        values = block.astype(float)
        if not takes_counts(name):  # a value beyond a limit has no share of a total, but it has a rank
            values[is_below(block)], values[is_above(block)] = -np.inf, np.inf
        transformed = settled(as_float32(TRANSFORMS[name](values)))
        features.matrix[part, columns] = np.where(is_beyond(block), block, transformed)
