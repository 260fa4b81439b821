"""What every form can do, the forms that join others, and their plain data.

Model files store each form's `kind` and the names of its fields. A change to either needs a migration.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from widebench.models.forms.formula import Formula

_KINDS: dict[str, type["Plain"]] = {}


class Plain:
    """A dataclass whose fields are arrays, numbers, texts, others of its sort, or tuples of those."""

    kind: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            _KINDS[cls.kind] = cls

    def parts(self) -> Iterator["Plain"]:
        """Yield it, and everything of its sort inside it."""
        yield self
        for field in vars(self).values():
            for part in field if isinstance(field, tuple) else [field]:
                if isinstance(part, Plain):
                    yield from part.parts()

    @property
    def holds_rows(self) -> bool:
        """Whether it keeps any training row."""
        return any(isinstance(part, KeepsRows) for part in self.parts())


class Form(Plain, ABC):
    """A fitted function from a table to a table with the same rows. It never writes to its input."""

    @abstractmethod
    def __call__(self, X: NDArray) -> NDArray: ...

    def in_formula(self, formula: "Formula") -> "Formula | None":
        """Return a formula of this form's outputs as one of its inputs, or None if it would not be linear in them."""
        return None


class KeepsRows(Form):
    """A form that compares new rows with training rows."""


@dataclass(frozen=True, eq=False)
class Chain(Form):
    """One step after another."""

    kind = "chain"
    steps: tuple[Callable[[NDArray], NDArray], ...]

    def __call__(self, X: NDArray) -> NDArray:
        for step in self.steps:
            X = step(X)
        return X

    def flattened(self) -> list[Any]:
        """Return the steps, with those of each inner chain in its place."""
        return [inner for step in self.steps for inner in (step.flattened() if isinstance(step, Chain) else [step])]


@dataclass(frozen=True, eq=False)
class Mean(Form):
    """The equal average of its members' outputs."""

    kind = "mean"
    members: tuple[Form, ...]

    def __call__(self, X: NDArray) -> NDArray:
        return np.mean([member(X) for member in self.members], 0)


@dataclass(frozen=True, eq=False)
class Sum(Form):
    """The sum of its members' outputs, each times its weight."""

    kind = "sum"
    members: tuple[Form, ...]
    weights: NDArray

    def __call__(self, X: NDArray) -> NDArray:
        return np.sum([weight * member(X) for member, weight in zip(self.members, self.weights, strict=True)], 0)


@dataclass(frozen=True, eq=False)
class Foreign(Form):
    """Another library's fitted function, for a model that has no plain form. Only a pickle can keep it."""

    kind = "foreign"
    function: Callable[[NDArray], Any]

    def __call__(self, X: NDArray) -> NDArray:
        return np.asarray(self.function(X), float).reshape(len(X), -1)


def to_data(whole: Plain) -> tuple[dict[str, Any], dict[str, NDArray]]:
    """Return JSON data, and the arrays that it refers to by name. One that several parts have is there once."""
    arrays: dict[str, NDArray] = {}

    def encoded(value: Any) -> Any:
        if isinstance(value, Plain):
            return {"kind": value.kind} | {name: encoded(field) for name, field in vars(value).items()}
        if isinstance(value, tuple):
            return [encoded(item) for item in value]
        if isinstance(value, np.ndarray):
            name = next((name for name, known in arrays.items() if known is value), str(len(arrays)))
            arrays[name] = value
            return {"array": name}
        if value is None or isinstance(value, str | int | float | np.generic):
            return value.item() if isinstance(value, np.generic) else value
        raise TypeError(f"A {type(value).__name__} is not plain data.")

    return encoded(whole), arrays


def from_data(tree: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> Any:
    """Return what `to_data` was given, or raise `ValueError`."""

    def decoded(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(decoded, value))
        if not isinstance(value, Mapping):
            return value
        if "array" in value:
            return arrays[value["array"]]
        if value["kind"] not in _KINDS:
            raise ValueError(f"it has a part of the unknown kind {value['kind']!r}")
        return _KINDS[value["kind"]](**{name: decoded(field) for name, field in value.items() if name != "kind"})

    try:
        return decoded(tree)
    except (LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"a part of it is incomplete ({error})") from error
