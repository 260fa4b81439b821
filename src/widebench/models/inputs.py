"""The rows and columns of a dataset that a model is fitted on. No outcome has a say in them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from widebench.data.blocks import lacks_block
from widebench.data.dataset import Dataset
from widebench.data.detection import filled_rows, is_above
from widebench.models.layout import Layout
from widebench.models.spec import ModelSpec
from widebench.protocol.budgets import cap_columns, usable_columns
from widebench.protocol.grid import Size

_ROWS_AT_A_TIME = 64  # never a copy of the whole matrix


class Inputs(NamedTuple):
    """Training rows and features, as positions in a dataset."""

    rows: NDArray
    columns: NDArray
    layout: Layout


def training_inputs(model: ModelSpec, dataset: Dataset, rows: NDArray, cap: Size, seed: int) -> Inputs:
    """Return what a model is fitted on, given the training rows and the feature cap."""
    rows, usable = usable_inputs(model, dataset, rows)
    columns = cap_columns(usable, cap, seed)
    return Inputs(rows, columns, layout_of(dataset, columns))


def usable_inputs(model: ModelSpec, dataset: Dataset, rows: NDArray) -> tuple[NDArray, NDArray]:
    """Return the training rows and the columns that a model can use. A block's own model learns from those with it."""
    if not model.uses_features:
        return rows, np.empty(0, np.int32)
    if model.block is None:
        columns = usable_columns(dataset.X, rows, dataset.least_nonzero_share)
    else:
        members = np.asarray(dataset.blocks[model.block], np.int32)
        has_block = ~lacks_block(dataset.X, members)[rows]
        if has_block.sum() > 1:  # or else no column is usable, and the model is left with the covariates
            rows = rows[has_block]
        columns = np.intersect1d(members, usable_columns(dataset.X, rows, dataset.least_nonzero_share))
    if model.least_prevalence:
        columns = columns[100 * _times_present(dataset, rows)[columns] >= model.least_prevalence * len(rows)]
    return rows, columns


def _times_present(dataset: Dataset, rows: NDArray) -> NDArray:
    """Return in how many rows each feature is present: not 0, nor the sample's lowest value, as 0 is after a log."""
    counts = np.zeros(dataset.X.shape[1], int)
    for members in dataset.blocks.values() or [slice(None)]:
        for part in _parts(rows):
            values = dataset.X[part][:, members]
            lowest, highest = (extreme.reduce(values, 1, keepdims=True) for extreme in (np.fmin, np.fmax))
            is_measured = (np.abs(values) > 0) & ((values > lowest) | (lowest == highest))
            counts[members] += (is_measured | is_above(values)).sum(0)
    return counts


def _parts(rows: NDArray) -> list[NDArray]:
    return np.array_split(rows, 1 + len(rows) // _ROWS_AT_A_TIME)


def layout_of(dataset: Dataset, columns: NDArray) -> Layout:
    """Return the layout of a dataset's covariates followed by these features."""
    covariates = 0 if dataset.covariate_matrix is None else dataset.covariate_matrix.shape[1]
    if len(dataset.blocks) < 2:
        return Layout(covariates)
    codes = np.full(dataset.X.shape[1], len(dataset.blocks), np.int16)
    for code, members in enumerate(dataset.blocks.values()):
        codes[members] = code
    return Layout(covariates, codes[columns] if len(np.unique(codes[columns])) > 1 else None)


def design(
    covariates: NDArray | None, X: NDArray, rows: NDArray, columns: NDArray, training: NDArray | None = None
) -> NDArray:
    """Return the table that a model is given for some rows: the covariates, and then its features.

    Values beyond an assay's limits are filled from the `training` rows, which by default are these.
    """
    training = rows if training is None else training
    features = filled_rows(X, rows, columns, training)
    if covariates is None:
        return features
    return np.hstack([filled_rows(covariates, rows, np.arange(covariates.shape[1]), training), features])
