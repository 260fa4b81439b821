"""A frozen model's card: all that is known of it but its arrays."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from widebench.tasks import TaskName

# What a file has of the training data: whole rows, single patients' values, who knows what, or none of those.
Holds = Literal["rows", "values", "unknown", "summaries"]


class _Facts(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Estimate(_Facts):
    """What cross-validation said of the model. A score that a finding has spoilt is None."""

    metric: str
    cell: str
    candidates: int  # among which the choice is corrected for
    apparent: float | None
    corrected: float | None
    low: float | None
    high: float | None
    chance: float | None = None
    better_than_chance: bool
    chosen: str | None  # the run's choice, which may be another model
    by_cohort: bool = False  # whole cohorts were held out
    in_place_of_chosen: bool = False  # it is the best of the candidates that keep no patient's row
    spoilt_by: str | None = None  # the kinds of finding
    partial: str | None = None  # how far the run had got, if it was not finished


class FollowUp(_Facts):
    """The times of a survival model, in the unit of its training data."""

    events: int
    longest: float  # rounded up, as it is one patient's
    usual_horizon: float  # the run's default
    horizon: float | None  # as given to the run or to `freeze`
    unit: str | None = None  # such as "months"


class Card(_Facts):
    """What a frozen model is, how good it is expected to be, and what its file holds."""

    model: str
    dataset: str
    digest: str  # of the training data
    task: TaskName
    samples: int
    features: int  # that it was given, after any selection
    seed: int
    classes: list[bool | int | float | str]
    class_sizes: dict[str, int] = {}
    merged_classes: dict[str, tuple[str, ...]] = {}  # by --classes: each class that is several labels of the table
    unseen_classes: list[str] = []  # of the training table, left out as small or by --classes
    positive: int | None  # a position in `classes`
    gives_probabilities: bool
    threshold: float | None  # on the positive class's probability, or else its decision value
    specificity: float | None  # that the threshold was set for, as far as the controls allow
    model_thresholds: list[float] | None = None  # by class, of a model that does not just call the likeliest one
    prevalence: float | None
    follow_up: FollowUp | None  # for survival
    reading: dict[str, Any]  # the options for the training table that hold for new samples too, such as the target
    estimate: Estimate
    rates: dict[str, float] = {}  # the run's sensitivity and specificity, at the file's threshold
    recalibrated_on: str | None = None  # the samples to which its intercept and slope were fitted again
    needs_trust: str | None  # the part that can be kept only as a pickle
    holds: Holds
    versions: dict[str, str]
