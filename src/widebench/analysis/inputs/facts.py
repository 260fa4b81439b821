"""What a run knows of a dataset."""

from typing import Any

from pydantic import BaseModel, field_validator

from widebench.data.findings import Finding
from widebench.tasks import TaskName


class Class(BaseModel):
    label: Any
    samples: int


class Filter(BaseModel):
    column: str | None
    left_out: int


class DatasetFacts(BaseModel):
    """One dataset's part of a run's description."""

    digest: str
    task: TaskName
    modality: str | None
    samples: int
    features: int
    groups: int | None
    events: int | None = None
    classes: list[Class]
    positive: Any = None
    provenance: dict[str, Any] = {}
    splits: str
    folds: int
    repeats: int
    fold_names: list[str] = []
    seed: int
    findings: list[Any]
    filters: list[Filter] = []
    small_class_samples: int = 0
    smallest_class: int = 10
    transform: str | None = None
    block_transforms: dict[str, str] = {}
    least_nonzero_share: float = 0
    blocks: dict[str, int] = {}
    lacking_block: dict[str, int] = {}
    covariates: list[str] = []
    covariate_summary: dict[str, Any] = {}

    @field_validator("findings")
    @classmethod
    def _stored(cls, findings: list[Any]) -> list[Finding]:
        return [Finding.stored(**finding) for finding in findings]
