"""Fitting a model in this process, as a run fits it in a worker."""

import random
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widebench.data.dataset import Dataset
from widebench.models.forms import Chain, Fill, Form, Logs, Predictor
from widebench.models.inputs import Inputs, design, training_inputs
from widebench.models.spec import Device, ModelSpec
from widebench.models.variants import with_layout
from widebench.protocol.grid import Size
from widebench.protocol.splits import tuning_groups
from widebench.tasks import TASKS
from widebench.tasks.predictions import Predictions

_ROWS_CHECKED = 50


@dataclass(frozen=True)
class Refitted:
    """A fitted estimator, with what it was fitted on."""

    model: ModelSpec
    estimator: Any
    dataset: Dataset
    inputs: Inputs

    @property
    def features(self) -> NDArray:
        """The positions in the dataset of the features that reach the model, after any selection."""
        chosen = self.estimator.features_ if self.model.top else None
        return self.inputs.columns if chosen is None else self.inputs.columns[chosen]

    @property
    def last_step(self) -> Any:
        """The estimator without a variant's steps, which takes the tables of `table`."""
        return self.estimator if self.model.base is self.model else self.estimator.estimator_

    def table(self, rows: NDArray) -> NDArray:
        """Return some rows of the covariates, their gaps filled, and of `features`."""
        whole = design(self.dataset.covariate_matrix, self.dataset.X, rows, self.inputs.columns)
        return whole if self.last_step is self.estimator else self.estimator.given(whole)

    def frozen(self) -> Predictor | None:
        """Return the model as plain arrays, for tables of the covariates and `features`, or None if it has no form.

        A user's model has one only if it is linear.
        """
        last = self.frozen_last_step()
        return last and last.after(self.steps())

    def steps(self) -> Form:
        """Return a variant's steps, from tables of the covariates and `features` to those of `table`."""
        if self.last_step is self.estimator:
            return Chain(())
        known = self.estimator.logs_
        logs = [Logs(**known, covariates=self.inputs.layout.covariates)] if known else []
        return Chain((Fill(self.estimator.fill_), *logs))

    def frozen_last_step(self) -> Predictor | None:
        """Return the same without a variant's steps, for the tables of `table`."""
        some = self.inputs.rows[:: 1 + len(self.inputs.rows) // _ROWS_CHECKED]
        return self.model.base.frozen(self.last_step, self.dataset.task, self.table(some))

    def predict(self, table: NDArray) -> Predictions:
        """Return the predictions for rows like those of `table`."""
        task, y = TASKS[self.dataset.task], _targets(self.model, self.dataset)
        likeliest = self.model.predicts_likeliest_class
        with warnings.catch_warnings(action="ignore"):
            return task.predict(self.last_step, table.copy(), task.classes(y), y[self.inputs.rows], likeliest)


def refit(model: ModelSpec, dataset: Dataset, rows: NDArray, cap: Size, seed: int, device: Device = "cpu") -> Refitted:
    """Return the model fitted on some rows. The global generators are left as they were."""
    inputs = training_inputs(model, dataset, rows, cap, seed)
    model = with_layout(model, inputs.layout)
    groups = tuning_groups(dataset.group_codes, dataset.cohort_codes, inputs.rows)
    states = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(seed)  # for estimators that leave random_state unset
    np.random.seed(seed)  # noqa: NPY002
    try:
        estimator = model.build(dataset.task, seed, device)
        X = design(dataset.covariate_matrix, dataset.X, inputs.rows, inputs.columns)
        with warnings.catch_warnings(action="ignore"):
            model.fit(estimator, X, _targets(model, dataset)[inputs.rows], groups)
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])  # noqa: NPY002
    return Refitted(model, estimator, dataset, inputs)


def _targets(model: ModelSpec, dataset: Dataset) -> NDArray:
    return dataset.truth if model.needs_coded_labels else dataset.y
