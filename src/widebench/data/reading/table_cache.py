"""A cache of the datasets made from text files and workbooks.

An entry is named by the file's content, all else that went into it, and the source of the readers, so it is never out
of date. It holds the matrix as .npy, to be mapped, then a checksum, then the rest of the dataset as JSON.
"""

import base64
import hashlib
import io
import json
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from tokenize import TokenError
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

from widebench.data.cache import cache_folder, file_state, remembered_digest, replacing
from widebench.data.covariates import Covariate
from widebench.data.dataset import Dataset
from widebench.data.facts import Label, Preparation
from widebench.data.findings import Answer, Finding, Identifying, anonymous, revealed, sentence
from widebench.data.options import ReadOptions
from widebench.tasks import TaskName
from widebench.version import __version__

_SMALLEST_FILE = 2_000_000  # bytes; a smaller one is read again as quickly
_MOST_BYTES = 10_000_000_000  # for all entries together
_LARGEST_FILE = 8_000_000_000  # hashing one this large would hold up its refusal
_CHECKSUM_BYTES = 32


def _packed(array: NDArray) -> str:
    np.save(file := io.BytesIO(), array, allow_pickle=False)
    return base64.b64encode(file.getvalue()).decode()


def _wordings(text: str) -> tuple[str, str]:
    return revealed(text), anonymous(text)


def _finding(parts: list[Any]) -> Finding:
    kind, severity, wordings, action, answers, features = parts
    answers = tuple(Answer(when, tuple(add), tuple(remove)) for when, add, remove in answers)
    return Finding(kind, severity, sentence(Identifying(*wordings)), action, answers, tuple(features))


_Array = Annotated[
    Any, PlainSerializer(_packed), PlainValidator(lambda text: np.load(io.BytesIO(base64.b64decode(text))))
]
_Note = Annotated[str, PlainSerializer(_wordings), PlainValidator(lambda wordings: sentence(Identifying(*wordings)))]
_Finding = Annotated[
    Any, PlainSerializer(lambda found: (*found[:2], _wordings(found.message), *found[3:])), PlainValidator(_finding)
]


class _About(BaseModel):
    """All of a dataset but its matrix."""

    model_config = ConfigDict(defer_build=True)

    name: str
    modality: str | None
    task: TaskName
    options: ReadOptions
    loaded_as: None
    prepared: Preparation
    feature_names: list[str]
    kept: list[str]
    alleles: dict[str, str]
    blocks: dict[str, _Array]
    covariates: tuple[Covariate, ...]
    covariate_matrix: _Array | None
    y: _Array
    positive: Label | None
    rows: _Array
    groups: _Array | None
    cohorts: _Array | None
    batch: _Array | None
    sample_ids: _Array | None
    aside: dict[str, _Array]
    removed: dict[str, _Array]
    guarded_notes: list[_Note]
    findings: list[_Finding]
    is_put_right: bool
    is_checked: bool


def cached(path: Path, recipe: Callable[[], object], make: Callable[[], Dataset]) -> Dataset:
    """Return what `make` would, from the cache if it can. `recipe` gives its other inputs, as JSON data."""
    if not _SMALLEST_FILE <= path.stat().st_size <= _LARGEST_FILE:
        return make()
    try:
        before = file_state(path)
        key = json.dumps([remembered_digest(path), path.name, _code_digest(), recipe()], sort_keys=True, default=str)
        entry = cache_folder("tables") / hashlib.sha256(key.encode()).hexdigest()
    except OSError:  # a home folder that cannot be written only costs time
        return make()
    with suppress(OSError, EOFError, ValueError, TypeError, SyntaxError, TokenError):  # absent or damaged
        return _load(entry)
    dataset = make()
    with suppress(OSError):
        if file_state(path) == before and dataset.X.nbytes < _MOST_BYTES / 2:
            _save(dataset, entry)
            _trim(entry.parent)
    return dataset


@cache
def _code_digest() -> str:
    """Return a digest of all the source that can shape a dataset: this package and the tasks, however laid out."""
    folders = [Path(str(files(package))) for package in ("widebench.data", "widebench.tasks")]
    sources = [file.read_bytes() for folder in folders for file in sorted(folder.rglob("*.py"))]
    return hashlib.sha256(b"".join([__version__.encode(), *sources])).hexdigest()


def _save(dataset: Dataset, entry: Path) -> None:
    text = _About.model_construct(**{name: getattr(dataset, name) for name in _About.model_fields}).model_dump_json()
    with replacing(entry) as draft:
        draft.touch(0o600)
        with draft.open("wb") as file:
            np.save(file, dataset.X)
            file.write(_checksum(dataset.X, text.encode()) + text.encode())


def _load(entry: Path) -> Dataset:
    mapped = np.lib.format.open_memmap(entry, "r")
    with entry.open("rb") as file:
        file.seek(mapped.offset + mapped.nbytes)
        checksum, text = file.read(_CHECKSUM_BYTES), file.read()
    if checksum != _checksum(X := np.asarray(mapped), text):
        raise ValueError(f"{entry} is damaged.")
    with suppress(OSError):
        os.utime(entry)
    return Dataset.restored(dict(_About.model_validate_json(text), X=X))


def _checksum(X: NDArray, text: bytes) -> bytes:
    """Return a digest of the text and the rows' sums, which show damage in a fraction of a full hash's time."""
    sums = X.view(np.uint32).sum(1, np.uint32)
    return hashlib.sha256(f"{X.dtype.str}{X.shape}".encode() + sums.tobytes() + text).digest()


def _trim(folder: Path) -> None:
    """Remove the entries used longest ago, until the rest fit."""
    total = 0
    for entry in sorted(folder.iterdir(), key=lambda entry: -entry.stat().st_mtime):
        total += entry.stat().st_size
        if total > _MOST_BYTES:
            entry.unlink()
