"""One version of one dataset."""

from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, PositiveInt, SerializeAsAny, StringConstraints, model_validator

from widebench.data.findings import ALL
from widebench.data.options import DatasetOptions, ReadOptions
from widebench.datasets.sources.source import Settings, Sha256, Source, Text
from widebench.errors import UserError
from widebench.tasks import TASKS, TaskName

Id = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.+-]*$", max_length=100)]


class Expected(Settings):
    """The table as a run evaluates it, which is without its classes of fewer than ten rows."""

    samples: PositiveInt
    features: PositiveInt
    classes: PositiveInt | None = None
    class_counts: dict[str, PositiveInt] | None = None
    groups: PositiveInt | None = None
    digest: Sha256 | None = None  # of the whole dataset, as `Dataset.digest` gives it


class Reading(ReadOptions):
    """An entry's [reading] table: every reading option but those that the entry itself states."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, str_min_length=1, coerce_numbers_to_str=True)

    @model_validator(mode="after")
    def _repeats_no_setting_of_the_entry(self) -> Self:
        if misplaced := [name for name in self.given() if name in Entry.model_fields]:
            raise UserError(f"'reading.{misplaced[0]}' is not a setting. Move it to the top of the entry.")
        return self


class Entry(Settings):
    """What a dataset is, where it is fetched from, and how it is read."""

    id: Id
    version: PositiveInt = 1
    title: Text
    modality: Text
    task: TaskName
    target: Text | None = None
    time: Text | None = None  # with the event, in the place of the target
    event: Text | None = None
    group: Text | None = None
    group_copies: bool = False  # rows with the same features also stay together
    split_unit: Text
    licence: Text
    citation: Text
    warning: Text | None = None  # shown with every result
    remarks: list[Text] = Field(default_factory=list)
    least_nonzero_share: Annotated[float, Field(ge=0, le=1)] = 0
    source: SerializeAsAny[Source]
    reading: Reading = Reading()
    expect: Expected | None = None

    @model_validator(mode="after")
    def _has_an_outcome(self) -> Self:
        needed = TASKS[self.task].outcome_options
        for key in ("target", "time", "event"):
            if key in needed and getattr(self, key) is None:
                raise UserError(f"{key!r} is missing, which the task {self.task} needs. Add it above [source].")
            if key not in needed and getattr(self, key) is not None:
                raise UserError(f"{key!r} is not a setting for the task {self.task}. Give {' and '.join(needed)}.")
        return self

    @property
    def pinned_id(self) -> str:
        return f"{self.id}@{self.version}"

    def options(self, name: str | None = None) -> DatasetOptions:
        """Return all its reading options, for a dataset of this name. It states its own groups and columns."""
        stated = {key: getattr(self, key) for key in ("target", "time", "event", "group", "task")}
        return DatasetOptions.model_validate(self.reading.given() | stated | {"name": name or self.id, "accept": [ALL]})

    def as_table(self) -> dict[str, Any]:
        """Return it as a registry file would have it."""
        table = self.model_dump(exclude_defaults=True)
        first = {"id": self.id, "version": self.version}
        return first | table | {"source": {"kind": self.source.kind} | table["source"]}
