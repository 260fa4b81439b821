"""A fit, the data that it reads, and the one function that carries it out, wherever it runs."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from widebench.engine.staging import StagedData
from widebench.errors import is_out_of_memory
from widebench.models.estimators.sharing import SHARED
from widebench.models.faults import remedy
from widebench.models.inputs import Inputs
from widebench.models.layout import PLAIN, Layout
from widebench.models.refitting import Learner, seeded
from widebench.models.spec import Device, ModelSpec, Workload
from widebench.store.records import FailureReason, FitRecord
from widebench.tasks.predictions import InvalidPredictions

Phase = Literal["loading", "fitting", "predicting"]
WORKER_BYTES = 150e6  # of an idle one
_LONGEST_MESSAGE = 500
_SHARED_BYTES = 24  # for each training value of a large fold: the table, its log, its scaled copy and their products
_MANY_VALUES = 100_000_000  # in training. Beyond that, memory matters more than what models of two families share.


@dataclass(frozen=True, slots=True)
class Fit:
    """One model to train on some rows and columns, and to test on other rows."""

    key: str  # a digest of everything that decides the result
    content: str  # and of the part that the models of a fold share: all but the model
    dataset: str  # the dataset's digest
    model: str
    train: NDArray
    test: NDArray
    columns: NDArray
    seed: int
    work: Workload
    expected_seconds: float
    expected_bytes: float  # of its worker
    layout: Layout = PLAIN
    by_fold: bool = False  # as `ModelSpec.runs_by_fold`

    @classmethod
    def of(
        cls,
        model: ModelSpec,
        key: str,
        content: str,
        dataset: str,
        train: NDArray,
        test: NDArray,
        columns: NDArray,
        seed: int,
        work: Workload,
        layout: Layout = PLAIN,
    ) -> Self:
        """Return the model's fit, with the time and memory that its formulas expect."""
        costs = model.expected_seconds(work), WORKER_BYTES + model.expected_bytes(work)
        return cls(
            key, content, dataset, model.name, train, test, columns, seed, work, *costs, layout, model.runs_by_fold
        )

    def record(self, **results: Any) -> FitRecord:
        """Return the record of this fit, with these results."""
        return FitRecord(self.key, self.model, len(self.train), len(self.columns), **results)


def run_fit(
    fit: Fit, model: ModelSpec, data: StagedData, begin: Callable[[Phase], None], device: Device = "cpu"
) -> FitRecord:
    """Fit and predict, calling `begin` before each. What the model raises from then on is a result.

    A fault of the machine, such as a missing library or a broken GPU, is no loss of the model's, and is raised.
    """
    with seeded(fit.seed):
        learner = Learner(model, data.task, data.load(), Inputs(fit.train, fit.columns, fit.layout), fit.seed, device)
        return _recorded(fit, learner, data, begin)


def _recorded(fit: Fit, learner: Learner, data: StagedData, begin: Callable[[Phase], None]) -> FitRecord:
    def design(positions: NDArray) -> NDArray:
        return learner.design(positions, data.load())  # a mapping of its own, whose pages are let go at once

    def rows(part: str, positions: NDArray) -> NDArray:
        if learner.model.is_constant:
            return np.empty((len(positions), 0), np.float32)
        name, room = f"{part} by site" if learner.by_site else part, fit.by_fold * _SHARED_BYTES * fit.work.values
        shared = SHARED.rows(fit.content, name, partial(design, positions), room)
        return shared if learner.model.shares_work or shared.flags.writeable else shared.copy()

    record = fit.record()
    try:
        begin("fitting")
        # The test rows too, as their mapped pages would otherwise come on top of all that the fit keeps.
        X_train, X_test = rows("train", fit.train), rows("test", fit.test)
        if fit.work.values > _MANY_VALUES:
            SHARED.hand_over(learner.model.family)
        started = SHARED.clock()
        learner.fit(X_train)
        record.fit_seconds = SHARED.clock() - started

        begin("predicting")
        started = SHARED.clock()
        record.predictions = learner.predictions(learner.estimator, X_test)
        record.predict_seconds = SHARED.clock() - started
        record.artifacts = learner.model.artifacts(learner.estimator)
    except BaseException as error:  # a model may call sys.exit
        if remedy(error):
            raise
        record.reason = _reason(error)
        name = "" if isinstance(error, InvalidPredictions) else f"{type(error).__name__}: "
        record.message = f"{name}{' '.join(str(error).split())}"[:_LONGEST_MESSAGE]
        record.traceback = traceback.format_exc()
    return record


def _reason(error: BaseException) -> FailureReason:
    if isinstance(error, InvalidPredictions):
        return "invalid_predictions"
    return "out_of_memory" if is_out_of_memory(error) else "exception"
