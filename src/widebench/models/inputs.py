"""The rows and columns of a dataset that a model is fitted on. No outcome has a say in them."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from widebench.data.detection import filled_rows
from widebench.models.layout import Layout
from widebench.models.spec import ModelSpec
from widebench.protocol.budgets import cap_columns, usable_columns
from widebench.protocol.grid import Size

if TYPE_CHECKING:
    from widebench.data.dataset import Dataset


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
    """Return the training rows and the columns that a model can use."""
    if not model.uses_features:
        return rows, np.empty(0, np.int32)
    for step in model.view_steps:
        rows = step.rows(dataset, rows)
    columns = usable_columns(dataset.X, rows, dataset.least_nonzero_share)
    for step in model.view_steps:
        columns = step.columns(dataset, rows, columns)
    return rows, columns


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
