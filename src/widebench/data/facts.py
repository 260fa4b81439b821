"""What a run knows of a dataset. None of it is a feature's value, a sample's id or a group's name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, Self

from widebench.data.findings import Finding
from widebench.data.kinds import Kind
from widebench.tasks import TaskName

Label = bool | int | float | str


@dataclass(frozen=True)
class Receipt:
    """A file that a dataset was made from."""

    name: str
    url: str | None = None
    sha256: str | None = None
    bytes: int | None = None


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """Where a dataset was fetched from. A table of the user's has none of this."""

    id: str | None = None  # of its registry entry
    version: int | None = None
    title: str | None = None
    source: str | None = None  # an address
    release: str | int | None = None  # as its host numbers them
    licence: str | None = None
    citation: str | None = None
    split_unit: str | None = None  # what a group is
    rdkit: str | None = None  # the version that made its fingerprints
    inputs: tuple[Receipt, ...] = ()

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Return the provenance in JSON data."""
        return _adapter(cls).validate_python(data)

    def as_json(self) -> dict[str, Any]:
        """Return what is known, as JSON data."""
        return _adapter(type(self)).dump_python(self, mode="json", exclude_defaults=True)


@dataclass(frozen=True)
class Filter:
    """What one --where or --classes did."""

    column: str | None  # None for --classes
    left_out: int  # rows


@dataclass(frozen=True, kw_only=True)
class Preparation:
    """How a dataset came to be: what cannot be told from its rows."""

    provenance: Provenance = Provenance()
    filters: tuple[Filter, ...] = ()
    merged_classes: dict[str, tuple[str, ...]] = field(default_factory=dict)  # each new class, with its labels
    unchosen_classes: tuple[str, ...] = ()  # the labels that --classes left out
    smallest_class: int = 10  # the rows that a class needed to take part
    left_out_classes: tuple[Label, ...] = ()  # for having fewer
    small_class_samples: int = 0
    below_limit: tuple[str, ...] = ()  # the words that were read as low values of features
    above_limit: tuple[str, ...] = ()
    missing_codes: tuple[str, ...] = ()  # such as -999, as --missing takes them
    transform: str | None = None  # with blocks, only if they all have it
    block_transforms: dict[str, str] = field(default_factory=dict)
    least_nonzero_share: float = 0.0  # of a fit's training rows, for it to use a column

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Return the facts in JSON data. Those that an older run lacks have their defaults."""
        return _adapter(cls).validate_python(data)

    def as_json(self) -> dict[str, Any]:
        """Return them as JSON data."""
        return _adapter(type(self)).dump_python(self, mode="json") | {"provenance": self.provenance.as_json()}


@dataclass(frozen=True)
class CovariateRow:
    """One covariate in a paper's Table 1. Each tuple has an item for each of the table's columns."""

    name: str
    missing: tuple[int, ...]
    quartiles: tuple[tuple[float, ...] | None, ...] | None = None  # of a number; None for too few samples
    levels: dict[str, tuple[int, ...]] | None = None  # of text


@dataclass(frozen=True)
class CovariateTable:
    """A paper's Table 1: the covariates in all the samples, and in each class."""

    columns: tuple[str, ...]
    samples: tuple[int, ...]
    covariates: tuple[CovariateRow, ...]


@dataclass(frozen=True)
class ClassSize:
    """A class, and how many samples it has."""

    label: Label
    samples: int


@dataclass(frozen=True, kw_only=True)
class DatasetFacts(Preparation):
    """All that is said of a dataset in a run's description, its report and its methods.

    >>> facts = DatasetFacts.from_json({"digest": "ab12", "task": "regression", "samples": 80, "features": 5000})
    >>> facts.features, facts.transform, facts.provenance.licence
    (5000, None, None)
    """

    digest: str
    task: TaskName
    samples: int
    features: int
    modality: str | None = None
    groups: int | None = None
    events: int | None = None
    classes: tuple[ClassSize, ...] = ()
    positive: Label | None = None  # where the user chose it
    covariates: tuple[str, ...] = ()
    covariate_summary: CovariateTable | None = None
    blocks: dict[str, int] = field(default_factory=dict)  # the features of each
    lacking_block: dict[str, int] = field(default_factory=dict)  # the samples without each
    kind: Kind | None = None  # of the values, after any transform; None with several blocks, and in older runs
    block_kinds: dict[str, Kind] = field(default_factory=dict)
    # What only a run can say:
    findings: tuple[Finding, ...] = ()
    splits: str = ""  # their kind
    folds: int = 0
    repeats: int = 0
    fold_names: tuple[str, ...] = ()
    seed: int = 0
    test_share: float | None = None

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Return the facts in JSON data. Those that an older run lacks have their defaults."""
        stored = data.get("findings", ())
        findings = [Finding.stored(one["kind"], one["severity"], one["message"], one.get("action")) for one in stored]
        return super().from_json({**data, "findings": findings})

    def as_json(self) -> dict[str, Any]:
        """Return them as JSON data, without any sample's id."""
        table = _adapter(CovariateTable | None).dump_python(self.covariate_summary, mode="json", exclude_none=True)
        findings = [finding.as_dict() for finding in self.findings]
        return super().as_json() | {"covariate_summary": table, "findings": findings}

    @classmethod
    def after(cls, preparation: Preparation, *, digest: str, task: TaskName, samples: int, features: int) -> Self:
        """Return the facts of a dataset that was prepared in this way."""
        known = {one.name: getattr(preparation, one.name) for one in fields(Preparation)}
        return cls(**known, digest=digest, task=task, samples=samples, features=features)


def _new_adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter  # at first use, as that takes time, and a worker has none

    return TypeAdapter(kind)


_adapter: Callable[[Any], Any] = cache(_new_adapter)
