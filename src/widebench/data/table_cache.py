"""A cache of the datasets made from text files and workbooks.

An entry is named by the file's content, all else that went into it, and the source of the readers, so it is never out
of date. It holds the matrix as .npy, to be mapped, then a checksum, then the rest of the dataset as JSON.
"""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widebench.data.cache import cache_folder, file_state, remembered_digest, replacing
from widebench.data.covariates import Covariate
from widebench.data.dataset import Dataset
from widebench.data.findings import Answer, Finding, Identifying, anonymous, revealed, sentence
from widebench.version import __version__

_SMALLEST_FILE = 2_000_000  # bytes; a smaller one is read again as quickly
_MOST_BYTES = 10_000_000_000  # for all entries together
_LARGEST_FILE = 8_000_000_000  # hashing one this large would hold up its refusal
_CHECKSUM_BYTES = 32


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
    about = {name: value for name, value in vars(dataset).items() if name != "X"}
    about["guarded_notes"] = list(zip(dataset.notes, dataset.anonymous_notes, strict=True))
    about["findings"] = [
        found._replace(message=(revealed(found.message), anonymous(found.message)))  # type: ignore[arg-type]
        for found in dataset.findings
    ]
    about["covariates"] = [covariate.model_dump() for covariate in dataset.covariates]
    text = json.dumps(about, default=_as_fields).encode()
    with replacing(entry) as draft:
        draft.touch(0o600)
        with draft.open("wb") as file:
            np.save(file, dataset.X)
            file.write(_checksum(dataset.X, text) + text)


def _load(entry: Path) -> Dataset:
    mapped = np.lib.format.open_memmap(entry, "r")
    with entry.open("rb") as file:
        file.seek(mapped.offset + mapped.nbytes)
        checksum, text = file.read(_CHECKSUM_BYTES), file.read()
    if checksum != _checksum(X := np.asarray(mapped), text):
        raise ValueError(f"{entry} is damaged.")
    with suppress(OSError):
        os.utime(entry)
    about = json.loads(text, object_hook=_as_array)
    about["guarded_notes"] = [sentence(Identifying(*wordings)) for wordings in about["guarded_notes"]]
    about["findings"] = [
        Finding(
            kind,
            severity,
            sentence(Identifying(*wordings)),
            action,
            tuple(Answer(when, tuple(add), tuple(remove)) for when, add, remove in answers),
        )
        for kind, severity, wordings, action, answers in about["findings"]
    ]
    about["covariates"] = tuple(Covariate(**fields) for fields in about["covariates"])
    return Dataset.restored(about | {"X": X})


def _checksum(X: NDArray, text: bytes) -> bytes:
    """Return a digest of the text and the rows' sums, which show damage in a fraction of a full hash's time."""
    sums = X.view(np.uint32).sum(1, np.uint32)
    return hashlib.sha256(f"{X.dtype.str}{X.shape}".encode() + sums.tobytes() + text).digest()


def _as_fields(array: NDArray) -> dict[str, Any]:
    return {"array of": np.lib.format.dtype_to_descr(array.dtype), "values": array.tolist()}


def _as_array(fields: dict[str, Any]) -> Any:
    if fields.keys() != {"array of", "values"}:
        return fields
    if isinstance(fields["array of"], str):
        return np.array(fields["values"], fields["array of"])
    return np.array([*map(tuple, fields["values"])], [*map(tuple, fields["array of"])])  # events with their times


def _trim(folder: Path) -> None:
    """Remove the entries used longest ago, until the rest fit."""
    total = 0
    for entry in sorted(folder.iterdir(), key=lambda entry: -entry.stat().st_mtime):
        total += entry.stat().st_size
        if total > _MOST_BYTES:
            entry.unlink()
