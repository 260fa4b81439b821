"""What the engine needs to know about a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Literal

from numpy.typing import NDArray

from widebench.metrics import TASKS, Task
from widebench.models.libraries import library_version

Role = Literal["ranked", "baseline", "reference"]


@dataclass(frozen=True)
class Workload:
    """The size of one fit."""

    rows: int
    columns: int
    classes: int  # 0 for regression
    levels: float  # the mean number of distinct values in a column

    @property
    def values(self) -> int:
        return self.rows * self.columns


class ModelSpec(ABC):
    name: str
    family: str
    role: Role = "ranked"
    released: str | None = None  # an ISO date, month or year
    tasks: tuple[Task, ...] = TASKS
    reference: str | None = None  # how --models names it; None for a model given in Python
    predicts_likeliest_class = False  # if so, labels follow from probabilities with no second pass
    needs_coded_labels = False  # 0, 1, 2 in place of the labels as they are

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """Everything but library versions that decides its predictions, as JSON data."""

    @abstractmethod
    def versions(self) -> dict[str, str]:
        """The versions of the libraries that implement it."""

    @abstractmethod
    def build(self, task: Task, seed: int) -> Any:
        """A fresh estimator. Loads the model's libraries."""

    @abstractmethod
    def fit(self, estimator: Any, X: NDArray, y: NDArray, groups: NDArray | None) -> None: ...

    @abstractmethod
    def expected_seconds(self, work: Workload) -> float:
        """A rough time for one fit on one core. It orders the work and seeds the forecast."""

    def missing_libraries(self) -> list[str]:
        return []


@dataclass(frozen=True, kw_only=True)
class BuiltinModel(ModelSpec):
    name: str
    family: str
    summary: str
    estimator: Callable[..., Any]  # (task, seed, **parameters)
    seconds: Callable[[Workload], float]
    parameters: Mapping[str, Any] = field(default_factory=dict)
    library: str = "sklearn"
    revision: int = 1  # raise it with any change to the adapter that can alter a prediction
    role: Role = "ranked"
    released: str | None = None
    predicts_likeliest_class = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "reference", self.name)

    def identity(self) -> dict[str, Any]:
        return {"adapter revision": self.revision, **self.parameters}

    def versions(self) -> dict[str, str]:
        return library_version(self.library)

    def build(self, task: Task, seed: int) -> Any:
        from widebench.models.estimators.prepared import PreparedClassifier, PreparedRegressor

        import_module(self.library)
        wrapper = PreparedClassifier if task == "classification" else PreparedRegressor
        return wrapper(self.estimator(task, seed, **self.parameters))

    def fit(self, estimator: Any, X: NDArray, y: NDArray, groups: NDArray | None) -> None:
        estimator.fit(X, y, groups=groups)

    def expected_seconds(self, work: Workload) -> float:
        return self.seconds(work)

    def missing_libraries(self) -> list[str]:
        return [] if find_spec(self.library) else [self.library]
