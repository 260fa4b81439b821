"""The parts of a model that are not plain arrays: users' estimators, and other libraries' objects."""

import contextlib
import io
import json
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from widebench.frozen import objects
from widebench.models.forms import Curves, Foreign, Form, Predictor
from widebench.models.forms.form import Plain
from widebench.models.user import declared_task
from widebench.tasks import TASKS, TaskName
from widebench.tasks.predictions import Predictions


@dataclass(frozen=True, eq=False)
class UsersEstimator(Plain):
    """A user's fitted estimator, behind a variant's steps. Its predictions are checked as a run checks them."""

    kind = "estimator"
    steps: Form
    estimator: Any
    task: TaskName
    labels: NDArray  # by which it knows the classes, in their order
    curves: Curves | None = None  # for survival
    gives_curves: bool = False  # itself, at the times of those

    def predict(self, X: NDArray) -> Predictions:
        """Return the predictions for rows of the covariates and features."""
        estimator = self.estimator
        if self.curves is not None:
            from widebench.models.user.survival import WithCurves

            estimator = WithCurves(estimator)
            estimator.curves_, estimator.has_curves_ = self.curves, self.gives_curves
        return TASKS[self.task].predict(estimator, self.steps(X).astype(np.float32), self.labels, self.labels, False)


Model: TypeAlias = Predictor | UsersEstimator


@dataclass(frozen=True, eq=False)
class _PackedStep(Plain):
    """What a file keeps of a built-in model inside a user's estimator."""

    kind = "built-in step"
    predictor: Model | None
    task: TaskName
    classes_: NDArray

    @classmethod
    def of(cls, part: Any) -> Self | None:
        """Return it for a built-in model, and None for anything else."""
        from sklearn.base import BaseEstimator

        if not (isinstance(part, BaseEstimator) and type(part).__module__.startswith("widebench.")):
            return None
        predictor = packed(part.frozen()) if hasattr(part, "n_features_in_") else None
        return cls(predictor, declared_task(part) or "survival", np.array(list(getattr(part, "classes_", ()))))

    def unpacked(self) -> Any:
        from widebench.frozen.builtin_step import BuiltinStep

        step = BuiltinStep()
        step.__dict__.update(vars(self))
        return step


@dataclass(frozen=True, eq=False)
class Packed(Plain):
    """An object as bytes: JSON that names only listed parts of scikit-learn, or else a pickle."""

    kind = "packed"
    content: NDArray
    referred_to: tuple[Any, ...]  # the arrays and built-in models that the content names by their places
    needs_trust: str | None  # for a pickle, the part that JSON could not keep

    @classmethod
    def of(cls, whole: Any, as_pickle: bool) -> Self:
        """Return the object as JSON if it can be, unless it is wanted `as_pickle`."""
        parts: list[Any] = []
        try:
            if as_pickle:
                raise objects.NotListed(type(whole).__name__)
            content, needs_trust = json.dumps(objects.encode(whole, parts, _PackedStep.of)).encode(), None
        except (objects.NotListed, RecursionError) as error:
            pickler = _Pickler(buffer := io.BytesIO())
            pickler.dump(whole)
            content, parts = buffer.getvalue(), pickler.steps
            needs_trust = str(error) if isinstance(error, objects.NotListed) else "a part that refers to itself"
        return cls(np.frombuffer(content, np.uint8), tuple(parts), needs_trust)

    def unpacked(self) -> Any:
        """Return the object. If it `needs_trust`, this runs whatever the pickle says."""
        if self.needs_trust is None:
            makers = objects.MAKERS | {"part": self.referred_to.__getitem__}
            return objects.decode(json.loads(self.content.tobytes()), makers)
        return _Unpickler(self).load()


class _Pickler(cloudpickle.Pickler):
    """Keeps built-in models out of the pickle, which would name their classes."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.steps: list[_PackedStep] = []

    def persistent_id(self, part: Any) -> int | None:
        if (step := _PackedStep.of(part)) is None:
            return None
        self.steps.append(step)
        return len(self.steps) - 1


class _Unpickler(pickle.Unpickler):
    def __init__(self, packed: Packed) -> None:
        super().__init__(io.BytesIO(packed.content.tobytes()))
        self._steps = packed.referred_to

    def persistent_load(self, place: int) -> Any:
        return self._steps[place]


def packed(model: Model, as_pickle: bool = False) -> Model:
    """Return the model as plain data, with a `Packed` in the place of each foreign object."""

    def pack(part: Plain) -> Plain:
        if isinstance(part, UsersEstimator):
            return replace(part, estimator=Packed.of(part.estimator, as_pickle))
        if isinstance(part, Foreign):
            return replace(part, function=Packed.of(part.function, as_pickle))  # type: ignore[arg-type]
        return part

    return _changed(model, pack)


def unpacked(model: Model) -> Model:
    """Return the model that `packed` was given. If it needs trust, this runs code from the file."""
    return _changed(model, lambda part: part.unpacked() if isinstance(part, Packed | _PackedStep) else part)


def needs_trust(whole: Plain) -> str | None:
    """Return the name of a part that is kept as a pickle, if any is."""
    pickles = (part for part in whole.parts() if isinstance(part, Packed) and part.needs_trust is not None)
    return next((str(part.needs_trust) or "a pickle" for part in pickles), None)


def _changed(value: Any, change: Callable[[Plain], Any]) -> Any:
    """Return plain data with `change` applied to each part, the innermost first."""
    if isinstance(value, tuple):
        return tuple(_changed(item, change) for item in value)
    if not isinstance(value, Plain):
        return value
    return change(type(value)(**{name: _changed(field, change) for name, field in vars(value).items()}))


@contextlib.contextmanager
def pickling_code_of(files: Iterable[str]) -> Iterator[None]:
    """Have pickles hold the code of these modules of the user's, so that the files need not be kept."""
    names = {file.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for file in files}
    with contextlib.ExitStack() as registered:
        for name in (names & sys.modules.keys()) - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            registered.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        yield
