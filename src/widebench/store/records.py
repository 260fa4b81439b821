"""What a run stores, and how its arrays become bytes: little-endian, with no pickles."""

from __future__ import annotations

import io
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from widebench.data.facts import ClassSize, DatasetFacts
from widebench.protocol.grid import Size
from widebench.protocol.splits import COHORTS, Splits
from widebench.tasks import TASKS, TaskName
from widebench.tasks.positive import positive_class
from widebench.tasks.predictions import INTEGERS, Predictions, as_bytes
from widebench.tasks.task import HeldOut

if TYPE_CHECKING:
    from widebench.data.dataset import Dataset

_PLAIN_FACTS = ("digest", "task", "modality", "features")
_JSON_FACTS = ("findings", "positive", "provenance")
# These follow from the truth, the groups and the splits.
_DERIVED_FACTS = (
    "samples",
    "groups",
    "events",
    "classes",
    "splits",
    "folds",
    "repeats",
    "fold_names",
    "seed",
    "test_share",
)
POINT = ("horizon", "threshold", "specificity", "prevalence", "time_unit")

FailureReason = Literal["timeout", "out_of_memory", "crash", "exception", "invalid_predictions"]


class Settings(NamedTuple):
    """What holds for a whole run."""

    name: str
    folds: int
    seed: int
    metric: str | None
    point: Mapping[str, Any] = {}  # those of `POINT` that it keeps

    def to_row(self) -> dict[str, Any]:
        return {key: value for key, value in self._asdict().items() if key != "point"}


@dataclass(frozen=True)
class DatasetRecord:
    """What a run keeps of a dataset: its truth and its splits, but no feature's value and no sample's id."""

    name: str
    facts: DatasetFacts
    rows: NDArray  # each sample's position in the input
    truth: NDArray  # values, or positions in `classes`
    groups: NDArray | None  # codes: the names may identify patients
    splits: Splits
    notes: list[str]

    @classmethod
    def of(cls, dataset: Dataset, splits: Splits) -> Self:
        """Return what a run keeps of a dataset."""
        facts = replace(_with_splits(dataset.facts, splits), findings=tuple(dataset.findings))
        return cls(
            dataset.name, facts, dataset.rows, dataset.truth, dataset.group_codes, splits, dataset.anonymous_notes
        )

    @property
    def digest(self) -> str:
        return self.facts.digest

    @property
    def task(self) -> TaskName:
        return self.facts.task

    @property
    def positive(self) -> Any:
        return self.facts.positive

    @property
    def least_nonzero_share(self) -> float:
        return self.facts.least_nonzero_share

    @cached_property
    def classes(self) -> list[Any]:
        return [one.label for one in self.facts.classes]

    @property
    def repeats(self) -> int:
        return self.splits.repeats

    @property
    def partitions(self) -> NDArray:
        return self.splits.partitions

    @property
    def is_spoilt(self) -> bool:
        """Whether a finding keeps its scores from being quoted."""
        return any(finding.spoils for finding in self.facts.findings)

    @property
    def warnings(self) -> list[str]:
        return [finding.message for finding in self.facts.findings if finding.severity != "info"]

    def held_out(self, fold: int, fits: list[Predictions]) -> HeldOut:
        """Return a fold's held-out rows, with these fits' predictions for them."""
        rows = self.splits.test(fold)
        groups = rows if self.groups is None else self.groups[rows]
        positive = None
        if self.classes:
            positive = positive_class(self.classes, [one.samples for one in self.facts.classes], self.positive)
        training = TASKS[self.task].for_censoring_weights(self.truth, self.splits.train(fold))
        is_cohort = self.splits.kind == COHORTS
        return HeldOut(self.truth[rows], len(self.classes), fits, groups, positive, training, is_cohort)

    def to_rows(self) -> dict[str, dict[str, Any]]:
        """Return its row of each table. The facts that have no column, and that follow from none, go in one."""
        facts = self.facts.as_json()
        row = {"name": self.name} | {key: facts.pop(key) for key in _PLAIN_FACTS}
        row |= {key: json.dumps(facts.pop(key)) for key in _JSON_FACTS}
        row["preparation"] = json.dumps({key: value for key, value in facts.items() if key not in _DERIVED_FACTS})
        row |= {"classes": json.dumps(self.classes), "notes": json.dumps(self.notes), "repeats": self.splits.repeats}
        row |= {key: as_bytes(getattr(self, key), INTEGERS) for key in ("rows", "groups", "partitions")}
        row["truth"] = as_bytes(self.truth, TASKS[self.task].truth_dtype)
        splits = {"kind": self.splits.kind, "folds": self.splits.folds, "names": json.dumps(self.splits.names)}
        return {"datasets": row, "splits": {"dataset": self.name, **splits}}

    @classmethod
    def from_row(cls, row: dict[str, Any], seed: int) -> Self:
        """Return the record of a row of `datasets`, joined with its row of `splits`."""
        rows = np.frombuffer(row["rows"], INTEGERS)
        truth = np.frombuffer(row["truth"], TASKS[row["task"]].truth_dtype)
        groups = None if row["groups"] is None else np.frombuffer(row["groups"], INTEGERS)
        partitions = np.frombuffer(row["partitions"], INTEGERS).reshape(-1, len(rows))
        splits = Splits(partitions, row["repeats"], seed, row["kind"], tuple(json.loads(row["names"])), groups)
        labels = json.loads(row["classes"])

        stored = json.loads(row["preparation"]) | {key: row[key] for key in _PLAIN_FACTS}
        stored |= {key: json.loads(row[key]) for key in _JSON_FACTS}
        facts = replace(
            DatasetFacts.from_json(with_actions(stored) | {"samples": len(truth)}),
            groups=None if groups is None else len(np.unique(groups)),
            events=TASKS[row["task"]].events(truth),
            classes=tuple(ClassSize(label, int(np.sum(truth == code))) for code, label in enumerate(labels)),
        )
        return cls(row["name"], _with_splits(facts, splits), rows, truth, groups, splits, json.loads(row["notes"]))


def _with_splits(facts: DatasetFacts, splits: Splits) -> DatasetFacts:
    return replace(
        facts,
        splits=splits.kind,
        folds=splits.folds,
        repeats=splits.repeats,
        fold_names=splits.names,
        seed=splits.seed,
        test_share=splits.test_share,
    )


def with_actions(facts: dict[str, Any]) -> dict[str, Any]:
    """Return a dataset's stored facts, where findings without an action are only notes if it is a registry entry."""
    if "id" not in facts["provenance"]:
        return facts
    return facts | {"findings": [{"action": "note"} | finding for finding in facts["findings"]]}


def same_data(one: Dataset | DatasetRecord, other: Dataset | DatasetRecord) -> bool:
    """Return whether the same folds of two datasets would give the same fits.

    The filter for rare columns is compared beside the digest, as released digests leave it out and cannot change.
    """
    return one.digest == other.digest and one.least_nonzero_share == other.least_nonzero_share


@dataclass(frozen=True)
class ModelRecord:
    """What a run keeps of a model: enough to rank it, and to tell whether it has changed."""

    name: str
    family: str
    role: str
    released: str | None
    identity: dict[str, Any]
    versions: dict[str, str]
    feature_limit: int | None = None

    @property
    def weights_digests(self) -> list[str]:
        return [digest for key, digest in sorted(self.identity.items()) if key.startswith("SHA-256 of ")]

    def to_row(self) -> dict[str, Any]:
        return vars(self) | {key: json.dumps(getattr(self, key), sort_keys=True) for key in ("identity", "versions")}

    @classmethod
    def from_row(cls, row: dict[str, Any]) -> Self:
        return cls(**row | {key: json.loads(row[key]) for key in ("identity", "versions")})


DROPPED_BY = "behind_in_"  # and a metric's name: the reason of a unit that racing dropped


class UnitRecord(NamedTuple):
    """A unit, with the key of its fit or the reason why it is skipped. One that racing dropped has both."""

    dataset: str
    features: Size
    samples: Size
    fold: int
    model: str
    fit: str | None
    skip_reason: str | None = None
    skip_message: str | None = None


@dataclass
class FitRecord:
    """How a fit ended."""

    key: str
    model: str
    train_rows: int
    columns: int
    predictions: Predictions | None = field(default=None, repr=False)  # None if the fit failed
    reason: FailureReason | None = None
    message: str | None = None
    traceback: str | None = None
    fit_seconds: float | None = None
    predict_seconds: float | None = None
    peak_memory_mb: float | None = None
    device: str = "cpu"
    artifacts: dict[str, Any] = field(default_factory=dict, repr=False)  # numbers, texts or arrays of them, by name


def pack_artifact(value: Any) -> bytes:
    """Return a number, a text or an array of them as a .npy file."""
    file = io.BytesIO()
    np.save(file, value, allow_pickle=False)
    return file.getvalue()


def unpack_artifact(content: bytes) -> Any:
    """Return the value that `pack_artifact` was given."""
    array = np.load(io.BytesIO(content), allow_pickle=False)
    return array if array.ndim else array.item()
