"""What a run stores, and how its arrays become bytes: little-endian, with no pickles."""

import io
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from widebench.data.dataset import Dataset
from widebench.data.findings import Finding
from widebench.protocol.eligibility import PAPERS_SMALLEST_CLASS
from widebench.protocol.grid import Size
from widebench.protocol.splits import COHORTS, Splits
from widebench.tasks import TASKS, TaskName
from widebench.tasks.positive import positive_class
from widebench.tasks.predictions import INTEGERS, Predictions, as_bytes
from widebench.tasks.task import HeldOut

_PLAIN_FACTS = ("name", "digest", "task", "modality", "features")
_JSON_FACTS = ("classes", "notes", "positive", "provenance", "preparation")
POINT = ("horizon", "threshold", "specificity", "prevalence")

FailureReason = Literal["timeout", "out_of_memory", "crash", "exception", "invalid_predictions"]


class Settings(NamedTuple):
    """What holds for a whole run."""

    name: str
    folds: int
    seed: int
    metric: str | None
    point: Mapping[str, float] = {}  # those of `POINT` that it keeps

    def to_row(self) -> dict[str, Any]:
        return {key: value for key, value in self._asdict().items() if key != "point"}


@dataclass(frozen=True)
class DatasetRecord:
    """What a run keeps of a dataset: its truth and its splits, but no feature's value and no sample's id."""

    name: str
    digest: str
    task: TaskName
    modality: str | None
    features: int
    classes: list[Any]
    rows: NDArray  # each sample's position in the input
    truth: NDArray  # values, or positions in `classes`
    groups: NDArray | None  # codes: the names may identify patients
    splits: Splits
    notes: list[str]
    findings: list[Finding]
    positive: Any = None  # one of `classes`
    provenance: dict[str, Any] = field(default_factory=dict)
    preparation: dict[str, Any] = field(default_factory=dict)  # its filters and its transform

    @property
    def repeats(self) -> int:
        return self.splits.repeats

    @property
    def partitions(self) -> NDArray:
        return self.splits.partitions

    @property
    def smallest_class(self) -> int:
        """The limit below which a class took no part. widebench 0.1 knew only the paper's."""
        return self.preparation.get("smallest_class", PAPERS_SMALLEST_CLASS)

    @property
    def warnings(self) -> list[str]:
        return [finding.message for finding in self.findings if finding.severity != "info"]

    def held_out(self, fold: int, fits: list[Predictions]) -> HeldOut:
        """Return a fold's held-out rows, with these fits' predictions for them."""
        rows = self.splits.test(fold)
        groups = rows if self.groups is None else self.groups[rows]
        positive = None
        if self.classes:
            positive = positive_class(self.classes, np.bincount(self.truth).tolist(), self.positive)
        training = TASKS[self.task].for_censoring_weights(self.truth, self.splits.train(fold))
        is_cohort = self.splits.kind == COHORTS
        return HeldOut(self.truth[rows], len(self.classes), fits, groups, positive, training, is_cohort)

    def to_rows(self) -> dict[str, dict[str, Any]]:
        """Return its row of each table."""
        findings = [finding.as_dict() for finding in self.findings]
        row = {key: getattr(self, key) for key in _PLAIN_FACTS}
        row |= {key: json.dumps(getattr(self, key)) for key in _JSON_FACTS}
        row |= {key: as_bytes(getattr(self, key), INTEGERS) for key in ("rows", "groups", "partitions")}
        row |= {"truth": as_bytes(self.truth, TASKS[self.task].truth_dtype), "findings": json.dumps(findings)}
        splits = {"kind": self.splits.kind, "folds": self.splits.folds, "names": json.dumps(self.splits.names)}
        return {
            "datasets": row | {"repeats": self.splits.repeats},
            "splits": {"dataset": self.name, **splits},
        }

    @classmethod
    def from_row(cls, row: dict[str, Any], seed: int) -> Self:
        """Return the record of a row of `datasets`, joined with its row of `splits`."""
        rows = np.frombuffer(row["rows"], INTEGERS)
        partitions = np.frombuffer(row["partitions"], INTEGERS).reshape(-1, len(rows))
        groups = None if row["groups"] is None else np.frombuffer(row["groups"], INTEGERS)
        return cls(
            **{key: row[key] for key in _PLAIN_FACTS},
            **{key: json.loads(row[key]) for key in _JSON_FACTS},
            findings=stored_findings(json.loads(row["findings"]), json.loads(row["provenance"])),
            rows=rows,
            truth=np.frombuffer(row["truth"], TASKS[row["task"]].truth_dtype),
            groups=groups,
            splits=Splits(partitions, row["repeats"], seed, row["kind"], tuple(json.loads(row["names"])), groups),
        )


def stored_findings(rows: list[dict[str, Any]], provenance: Mapping[str, Any]) -> list[Finding]:
    """Return a dataset's findings, each with an action. Those of widebench 0.1 were stored without one."""
    default = {"action": "note"} if "id" in provenance else {}  # a registry entry runs as it says
    return [Finding.stored(**default | row) for row in rows]


def same_data(one: Dataset | DatasetRecord, other: Dataset | DatasetRecord) -> bool:
    """Return whether the same folds of two datasets would give the same fits.

    The filter for rare columns is compared beside the digest, as released digests leave it out and cannot change.
    """
    return one.digest == other.digest and least_nonzero_share(one) == least_nonzero_share(other)


def least_nonzero_share(dataset: Dataset | DatasetRecord) -> float:
    """Return the share of training rows in which a column must be non-zero to be used."""
    return dataset.preparation.get("least_nonzero_share", 0)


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
