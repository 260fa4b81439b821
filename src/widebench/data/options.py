"""Every option that says how to read a table, declared once for flags, study files, registry entries and Python.

The command's help is made from these fields, so this module imports neither NumPy nor pandas.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from widebench.data.findings import ACCEPTABLE
from widebench.errors import UserError, require_known

if TYPE_CHECKING:
    from widebench.tasks import TaskName
else:
    TaskName = str  # widebench.tasks imports NumPy, so a validator checks the name instead


@dataclass(frozen=True)
class Flag:
    """How the command line shows an option, and where it applies. Its name is the field's, with hyphens."""

    metavar: str | None
    help: str
    splits_at_commas: bool = False
    for_files: bool = False  # so a recipe, which builds its own table, refuses it
    private: bool = False  # its value may be a sample's id or an address, so a release does not repeat it


def _option(metavar: str | None, help: str, default: Any = None, **facts: bool) -> Any:
    field = Field(default)
    field.metadata.append(Flag(metavar, help, **facts))
    return field


def as_list(value: Any) -> list[Any]:
    """Return the items of a collection, or a single value as a list of one."""
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable) or hasattr(value, "fit"):
        return [value]
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return list(value)


def as_pairs(value: Any) -> list[Any]:
    """Return a mapping, or text with commas, as a list of NAME=VALUE. A value that is a list gives one an item."""
    if isinstance(value, str):
        return value.split(",")
    if isinstance(value, Mapping):
        if frames := [name for name, items in value.items() if hasattr(items, "columns")]:
            raise UserError(f"The block {frames[0]!r} is a data frame. Join it to the data, and name its columns.")
        return [f"{name}={item}" for name, items in value.items() for item in as_list(items)]
    return as_list(value)


def as_classes(value: Any) -> list[Any]:
    """Return the entries of --classes. A mapping gives each class's name with its label or labels."""
    return as_pairs(value) if isinstance(value, Mapping) else as_list(value)


def as_transform(value: Any) -> Any:
    """Return a mapping from blocks to transforms as the text that --transform takes."""
    return ",".join(as_pairs(value)) if isinstance(value, Mapping) else value


def _known_transform(name: str) -> str:
    from widebench.data.transforms import TRANSFORMS

    require_known("transform", name, TRANSFORMS)
    return name


def _known_transforms(text: str) -> str:
    from widebench.data.transforms import parse_transform

    return ",".join(f"{block}={name}" if block else name for block, name in parse_transform(text).items())


def _known_blocks(entries: list[str]) -> list[str]:
    from widebench.data.blocks import block_files

    block_files(entries)
    return entries


def checked_kinds(entries: list[str]) -> list[str]:
    """Return the kinds of finding that --accept names, or raise `UserError` if one is unknown."""
    for kind in entries:
        require_known("finding to accept named", kind, ACCEPTABLE)
    return entries


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise UserError(f"There is no text encoding {name!r}. Name one such as utf-8, cp1251 or shift_jis.") from None
    return name


Encoding = Annotated[str, AfterValidator(_known_encoding)]
TransformName = Annotated[str, AfterValidator(_known_transform)]
Transforms = Annotated[str, BeforeValidator(as_transform), AfterValidator(_known_transforms)]
Blocks = Annotated[list[str], BeforeValidator(as_pairs), AfterValidator(_known_blocks)]
Label = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, int | float) else value)]
Texts = Annotated[list[str], BeforeValidator(as_list)]
Labels = Annotated[list[Label], BeforeValidator(as_list)]
Classes = Annotated[list[Label], BeforeValidator(as_classes)]


class ReadOptions(BaseModel):
    """How to read a table. `widebench.load` describes each option."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    target: str | None = _option("C", "The column to predict.")
    time: str | None = _option("C", "For survival, in the place of --target: the follow-up time, or its columns: C,C.")
    event: str | None = _option("C", "For survival: whether the event was seen, as 0/1 or dead/alive.")
    event_value: Labels | None = _option("L,L", "The values of --event that mean the event, if that is unclear.")
    covariates: Texts | None = _option("C,C", "Clinical columns that every model gets.", splits_at_commas=True)
    blocks: Blocks | None = _option(
        "NAME=P,...",
        "Parts of the features, by pattern or file: 'rna=ENSG*,protein=olink.csv'.",
        splits_at_commas=True,
        private=True,
    )
    group: str | None = _option("C", "Rows that share this column's value stay together.")
    group_pattern: str | None = _option("REGEX", "Take the group out of a longer id, such as '(.*)[AB]$'.")
    cohort: str | None = _option("C", "Hold out each study, site or year of this column once.")
    batch: str | None = _option("C", "A column, such as the plate, to check against the target.")
    ignore: Texts = _option("C,C", "Columns that are not features, or patterns: 'qc_*'.", [], splits_at_commas=True)
    keep: Texts | None = _option("C,C", "Columns that are features, whatever their names.", splits_at_commas=True)
    missing: Labels | None = _option(
        "TEXT,TEXT", "More words or numbers that mean a missing value.", splits_at_commas=True, for_files=True
    )
    below_limit: Labels | None = _option(
        "TEXT,TEXT", "More words or numbers that mean too low to measure.", splits_at_commas=True, for_files=True
    )
    above_limit: Labels | None = _option(
        "TEXT,TEXT", "More words or numbers that mean too high to measure.", splits_at_commas=True, for_files=True
    )
    encoding: Encoding | None = _option("NAME", "Of text files, such as cp1251. Default: detected.", for_files=True)
    task: TaskName | None = _option("T", "classification, regression or survival. Default: inferred.")
    labels: str | None = _option("FILE", "A second file with the target, joined by id.", for_files=True, private=True)
    id_column: str | None = _option("C", "The column of sample ids. Default: the one that matches.", for_files=True)
    transpose: bool | None = _option(None, "The features are in rows.", for_files=True)
    sheet: str | None = _option("NAME", "Which sheet, R table, layer, matrix or quantity.", for_files=True)
    labels_sheet: str | None = _option("NAME", "The same, for the file of labels.", for_files=True)
    classes: Classes | None = _option("L,L", "Keep only the rows with these labels. 'cancer=A+B,C' merges A and B.")
    where: Texts | None = _option("C=V", "Keep only rows such as 'type!=QC' or 'age>=18'. Repeatable.", private=True)
    positive: Label | None = _option("L", "The class that curves and sensitivity refer to.")
    transform: Transforms | None = _option(
        "T", "Of each sample by itself: log1p, cpm, clr, log-abundance or rank; or BLOCK=T,BLOCK=T."
    )
    smiles: str | None = _option("C", "Use this column's molecules: ECFP4, grouped by scaffold.", for_files=True)
    accept: Annotated[Texts, AfterValidator(checked_kinds)] | None = _option(
        "KIND,KIND", "Findings that are no fault here, so that they are left as they are.", splits_at_commas=True
    )

    def given(self) -> dict[str, Any]:
        """Return the reading options that have a value."""
        values = {name: getattr(self, name) for name in FLAGS}
        unset = [name for name, value in values.items() if value is None or (isinstance(value, list) and not value)]
        return {name: value for name, value in values.items() if name not in unset}

    @field_validator("task")
    @classmethod
    def _known_task(cls, task: str | None) -> str | None:
        from widebench.tasks import TASKS

        if task is not None:
            require_known("task", task, TASKS)
        return task


FLAGS = {
    name: next(note for note in field.metadata if isinstance(note, Flag))
    for name, field in ReadOptions.model_fields.items()
}
LIST_OPTIONS = [name for name, field in ReadOptions.model_fields.items() if "list[" in str(field.annotation)]


@dataclass(frozen=True)
class Origin:
    """The call of `load` that made a dataset, so that a study file can make it again."""

    data: str  # a file, an address or a registry id
    given: ReadOptions  # without those that a registry entry sets
    modality: str | None = None
    default_name: str | None = None  # the name that needs no saying


class DatasetOptions(ReadOptions):
    """The reading options of one dataset, with its name."""

    name: str
    labels: Any = None  # from Python, it may be a data frame or a series

    @property
    def outcome_column(self) -> str | None:
        """The column of the target, or for survival that of the time."""
        return self.target or self.time

    def without_values(self) -> ReadOptions:
        """Return the reading options alone, and without labels that are a data frame."""
        given = {name: value for name, value in self.given().items() if name != "labels" or isinstance(value, str)}
        return ReadOptions.model_construct(**given)

    def required_target(self, hint: str = "") -> str:
        """Return the target, or raise `UserError` if none was given."""
        if self.target is None:
            raise UserError(f"No target was given for {self.name}. Name what to predict with --target. {hint}".strip())
        return self.target
