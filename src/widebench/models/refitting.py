"""Fitting a model to some rows of a dataset: in a run's worker, or again for a signature or a model file."""

from __future__ import annotations

import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from widebench.models.forms import Chain, Form, Predictor
from widebench.models.inputs import Inputs, design, training_inputs
from widebench.models.spec import Device, ModelSpec
from widebench.models.steps.site import Site, within_cohorts
from widebench.models.variants import with_layout
from widebench.protocol.grid import Size
from widebench.protocol.splits import tuning_groups
from widebench.tasks import TASKS, TaskName
from widebench.tasks.predictions import Predictions

if TYPE_CHECKING:
    from widebench.data.dataset import Dataset

_ROWS_CHECKED = 50


class Arrays(NamedTuple):
    """All that a fit reads of a dataset."""

    X: NDArray
    y: NDArray
    covariates: NDArray | None
    groups: NDArray | None
    cohorts: NDArray | None

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        """Return those of a dataset."""
        return cls(dataset.X, dataset.y, dataset.covariate_matrix, dataset.group_codes, dataset.cohort_codes)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the global generators, for estimators that leave random_state unset, and restore them afterwards."""
    states = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])  # noqa: NPY002


class Learner:
    """A fresh estimator of a model, with the rows and columns that it is to learn from. Use it inside `seeded`."""

    def __init__(
        self, model: ModelSpec, task: TaskName, arrays: Arrays, inputs: Inputs, seed: int, device: Device
    ) -> None:
        self.model, self.inputs = with_layout(model, inputs.layout), inputs
        self.estimator = self.model.build(task, seed, device)
        self._task, self._arrays = TASKS[task], arrays
        self._y = self._task.encode(arrays.y) if model.needs_coded_labels else arrays.y

    def design(self, rows: NDArray, arrays: Arrays | None = None) -> NDArray:
        """Return the table that the estimator is given for some rows. `arrays` may be a copy of its own."""
        return self.table_of(rows, self.inputs.columns, arrays)

    @property
    def by_site(self) -> bool:
        """Whether its features are standardised within each cohort."""
        return Site.key in self.model.step_values

    def table_of(self, rows: NDArray, columns: NDArray, arrays: Arrays | None = None) -> NDArray:
        """Return the `design` of some rows, with only these features."""
        arrays = arrays or self._arrays
        if not self.by_site:
            return design(arrays.covariates, arrays.X, rows, columns, self.inputs.rows)
        cohorts = np.zeros(len(arrays.X)) if arrays.cohorts is None else arrays.cohorts
        members = np.flatnonzero(np.isin(cohorts, cohorts[rows]))
        whole = design(arrays.covariates, arrays.X, members, columns, self.inputs.rows)
        return within_cohorts(whole, cohorts[members], self.inputs.layout.covariates)[members.searchsorted(rows)]

    def fit(self, X: NDArray) -> None:
        """Fit the estimator to the `design` of the training rows."""
        groups = tuning_groups(self._arrays.groups, self._arrays.cohorts, self.inputs.rows)
        self.model.fit(self.estimator, X, self._y[self.inputs.rows], groups)

    def predictions(self, estimator: Any, X: NDArray) -> Predictions:
        """Return the checked predictions of the estimator, or of a part of it."""
        classes, trained_on = self._task.classes(self._y), self._y[self.inputs.rows]
        return self._task.predict(estimator, X, classes, trained_on, self.model.predicts_likeliest_class)


class Refitted(Learner):
    """A model that has been fitted in this process, with what it was fitted on."""

    def __init__(self, model: ModelSpec, dataset: Dataset, inputs: Inputs, seed: int, device: Device) -> None:
        self.dataset = dataset
        with seeded(seed):
            super().__init__(model, dataset.task, Arrays.of(dataset), inputs, seed, device)
            with warnings.catch_warnings(action="ignore"):
                self.fit(self.design(inputs.rows))

    @property
    def features(self) -> NDArray:
        """The positions in the dataset of the features that reach the model, after any selection."""
        chosen = None if self.last_step is self.estimator else self.estimator.features_
        return self.inputs.columns if chosen is None else self.inputs.columns[chosen]

    @property
    def last_step(self) -> Any:
        """The estimator without a variant's steps, which takes the tables of `table`."""
        return self.estimator if self.model.base is self.model else self.estimator.estimator_

    def table(self, rows: NDArray) -> NDArray:
        """Return some rows of the covariates, their gaps filled, and of `features`."""
        whole = self.design(rows)
        return whole if self.last_step is self.estimator else self.estimator.given(whole)

    def frozen(self) -> Predictor | None:
        """Return the model as plain arrays, for tables of the covariates and `features`, or None if it has no form.

        A user's model has one only if it is linear.
        """
        last = self.frozen_last_step()
        return last and last.after(self.steps())

    def steps(self) -> Form:
        """Return a variant's steps, from tables of the covariates and `features` to those of `table`."""
        return Chain(()) if self.last_step is self.estimator else self.estimator.after_choosing()

    def frozen_last_step(self) -> Predictor | None:
        """Return the same without a variant's steps, for the tables of `table`."""
        some = self.inputs.rows[:: 1 + len(self.inputs.rows) // _ROWS_CHECKED]
        return self.model.base.frozen(self.last_step, self.dataset.task, self.table(some))

    def predict(self, table: NDArray) -> Predictions:
        """Return the predictions for rows like those of `table`."""
        with warnings.catch_warnings(action="ignore"):
            return self.predictions(self.last_step, table.copy())


def refit(model: ModelSpec, dataset: Dataset, rows: NDArray, cap: Size, seed: int, device: Device = "cpu") -> Refitted:
    """Return the model fitted on some rows, as a run fits it."""
    return Refitted(model, dataset, training_inputs(model, dataset, rows, cap, seed), seed, device)
