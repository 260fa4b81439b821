"""What the engine needs to know about a model."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import NDArray

from widebench.models.forms import Predictor
from widebench.models.steps.step import Step, ViewStep
from widebench.protocol.grid import Cell
from widebench.tasks import TaskName

Role = Literal["ranked", "baseline", "reference"]  # as runs store them: "baseline" is the constant model's
GpuUse = Literal["shared", "exclusive"]
Device = Literal["cpu", "cuda"]


@dataclass(frozen=True)
class Workload:
    """The size of one fit."""

    rows: int
    columns: int
    classes: int  # 0 for regression and survival
    levels: float  # the mean number of distinct values in a column
    censored: bool = False  # whether the task is survival

    @property
    def values(self) -> int:
        return self.rows * self.columns


class ModelSpec(ABC):
    """A model: its facts, and how to build and fit its estimator."""

    name: str
    family: str
    role: Role = "ranked"
    released: str | None = None  # an ISO date, month or year
    tasks: tuple[TaskName, ...] = ("classification", "regression")
    gpu: GpuUse | None = None  # how it uses a GPU, where there is one
    feature_limit: int | None = None  # as its makers declare it; recorded, and exceeded on purpose
    reference: str | None = None  # how --models names it; None for a model given in Python
    predicts_likeliest_class = False  # if so, labels follow from probabilities with no second pass
    shares_work = False  # if so, it is given read-only arrays, and may reuse what others computed from them
    runs_by_fold = False  # if so, it gains much from a worker that has just done others of its kind on the same fold
    needs_coded_labels = False  # 0, 1, 2 in place of the labels as they are
    uses_features: bool = True  # if not, it gets the covariates alone
    holds_rows: bool | None = None  # whether a fit may keep training rows; of a user's model that is not known
    steps: tuple[Step, ...] = ()  # a variant's

    @property
    def base(self) -> "ModelSpec":
        """The model without a variant's steps."""
        return self

    @property
    def step_values(self) -> dict[str, Any]:
        """The values of its steps, by their keys."""
        return {step.key: step.value for step in self.steps}

    @property
    def block(self) -> str | None:
        """The one block that it gets, if any."""
        return self.step_values.get("block")

    @property
    def top(self) -> int | None:
        """The number of features of its panel, if it is one."""
        return self.step_values.get("top")

    @property
    def view_steps(self) -> tuple[ViewStep, ...]:
        """Those of its steps that choose among a dataset's rows and columns."""
        return tuple(step for step in self.steps if isinstance(step, ViewStep))

    @property
    def view(self) -> Hashable:
        """What decides the rows and columns that it is given. It is None if it gets them all."""
        return (self.view_steps or None) if self.uses_features else "no features"

    @property
    def is_constant(self) -> bool:
        """Whether it is the constant model, which is shown but not ranked, and scores the failures of the others."""
        return self.role == "baseline"

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """Return everything but library versions that decides its predictions, as JSON data."""

    @property
    def takes_groups(self) -> bool:
        """Whether it is a user's model to which a dataset's groups are passed."""
        return False

    def group_warning(self) -> str | None:
        """Return a warning if its own tuning would split a group's rows."""
        return None

    @abstractmethod
    def versions(self) -> dict[str, str]:
        """Return the versions of the libraries that implement it."""

    @abstractmethod
    def build(self, task: TaskName, seed: int, device: Device = "cpu") -> Any:
        """Return a fresh estimator. Load the model's libraries and weights, so that no fit is blamed for them."""

    @abstractmethod
    def fit(self, estimator: Any, X: NDArray, y: NDArray, groups: NDArray | None) -> None:
        """Fit an estimator that `build` gave."""

    @abstractmethod
    def expected_seconds(self, work: Workload) -> float:
        """Return a rough time for one fit on one core. It orders the work and seeds the forecast."""

    def artifacts(self, estimator: Any) -> dict[str, Any]:
        """Return what a run should keep of a fitted estimator: numbers, texts or arrays of them, by name."""
        return {}

    def frozen(self, estimator: Any, task: TaskName, X: NDArray) -> Predictor | None:
        """Return a fitted estimator as plain arrays, if it can be. `X` has some of its training rows."""
        return None

    def expected_bytes(self, work: Workload) -> float:
        """Return a rough peak for one fit, beyond that of an idle worker. It decides how many start side by side."""
        return 40 * work.values

    def cells(self, asked: Collection[Cell]) -> Collection[Cell]:
        """Return those of a study's cells that it runs at."""
        return asked

    def seconds_allowed(self, timeout: float) -> float:
        """Return a fit's time limit. The constant model has none, as it must be there to score a failure."""
        return float("inf") if self.is_constant else timeout
