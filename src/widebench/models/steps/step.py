"""A step in front of a model. It owns its name, what it learns, what it does to a table, and its wording."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from numpy.typing import NDArray

from widebench.models.forms import Form
from widebench.models.layout import Layout
from widebench.tasks import TaskName

if TYPE_CHECKING:
    from widebench.data.dataset import Dataset


class Training(NamedTuple):
    """A fit's training rows, as the steps before have left them."""

    X: NDArray  # the covariates, their gaps filled, and then the features
    layout: Layout
    task: TaskName
    truth: NDArray


@dataclass(frozen=True)
class Step(ABC):
    """One kind of step, with the value that a model's name gives it."""

    value: Any
    key: ClassVar[str]  # under which a run stores the value, and so never to be changed

    @classmethod
    @abstractmethod
    def parse(cls, word: str) -> Any:
        """Return the value of a word after an @, or None. For a mistake, raise `ValueError` with advice."""

    @property
    def word(self) -> str:
        """What follows the @ in a model's name."""
        return str(self.value)

    def beside(self, steps: Mapping[str, Any]) -> Any:
        """Return the value that it has in a variant with these steps, which are given by their keys."""
        return self.value

    @abstractmethod
    def described(self, features: str) -> str:
        """Return a phrase for what it makes of some features. The first step is given "the features"."""

    @classmethod
    @abstractmethod
    def method(cls, values: list[Any]) -> str:
        """Return a phrase to follow "a model that was given", for all the values that a run's variants have."""


class ViewStep(Step):
    """Chooses among a dataset's rows and columns, before any feature cap. The outcome has no say."""

    def rows(self, dataset: Dataset, rows: NDArray) -> NDArray:
        """Return those of the training rows that the model learns from."""
        return rows

    @abstractmethod
    def columns(self, dataset: Dataset, rows: NDArray, columns: NDArray) -> NDArray:
        """Return those of the usable columns that the model gets."""


class FittedStep(Step):
    """Learns from the training rows of each fit."""

    @abstractmethod
    def fit(self, training: Training) -> Form:
        """Return the form that transforms every table, here and in a model file. `Take` chooses features."""


def number_after(prefix: str, word: str) -> int | None:
    """Return the number in a word such as top20, or None if it is no such word."""
    found = re.fullmatch(rf"{prefix}(\d{{1,9}})", word)
    return int(found[1]) if found else None


def either(values: list[Any]) -> str:
    """Return values as alternatives, in words."""
    return " or ".join(map(str, values))
