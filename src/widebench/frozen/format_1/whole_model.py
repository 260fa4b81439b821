"""A built-in model that format 1 stored inside a user's estimator."""

from functools import cached_property
from typing import Any

from widebench.frozen.builtin_step import BuiltinStep
from widebench.frozen.format_1.states import TASK_OF_CLASS, predictor_of
from widebench.models.forms import Predictor
from widebench.tasks import TaskName


class WholeModel(BuiltinStep):
    """The stand-in for a built-in model, which can go on predicting inside a user's estimator."""

    @cached_property
    def predictor(self) -> Predictor | None:  # type: ignore[override]
        return predictor_of(self) if "estimator_" in vars(self) else None

    @cached_property
    def task(self) -> TaskName:  # type: ignore[override]
        return TASK_OF_CLASS[type(self).__name__]

    def __getattr__(self, name: str) -> Any:
        if name == "classes_" and type(self).__name__ == "Selecting":
            return self.estimator_.classes_
        raise AttributeError(name)
