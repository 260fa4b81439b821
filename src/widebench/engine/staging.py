"""Datasets as files that workers map into memory. They are never in a run's folder, which people pass on."""

from __future__ import annotations

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from glob import escape
from pathlib import Path
from socket import gethostname
from tempfile import gettempdir, mkdtemp
from types import SimpleNamespace
from typing import TYPE_CHECKING

import numpy as np

from widebench.data.cache import naming
from widebench.models.refitting import Arrays
from widebench.tasks import TaskName

if TYPE_CHECKING:
    from widebench.data.dataset import Dataset

_NO_LOCK = (OSError, NotImplementedError)  # another process has it, or the file system has none


@dataclass(frozen=True)
class StagedData:
    """A dataset as files that workers memory-map, so that all of them share one copy."""

    folder: Path
    task: TaskName

    def load(self) -> Arrays:
        """Return the dataset's arrays, mapped into memory."""
        arrays = (np.asarray(np.load(self.folder / f"{name}.npy", mmap_mode="r")) for name in Arrays._fields)
        return Arrays._make(array if array.ndim else None for array in arrays)


@contextmanager
def staged(datasets: Iterable[Dataset]) -> Iterator[dict[str, StagedData]]:
    """Yield each dataset's files, by digest, in a temporary folder that only this user can read."""
    from filelock import FileLock  # which a worker does without

    prefix = f"widebench-scratch-{gethostname()}-"  # a lock may not be seen from another machine
    for data in list(Path(gettempdir()).glob(f"{escape(prefix)}*/data")):
        with suppress(*_NO_LOCK), FileLock(data.with_name("lock"), timeout=0):  # so its run was killed
            shutil.rmtree(data.parent, ignore_errors=True)
    scratch = Path(mkdtemp(prefix=prefix))
    lock = FileLock(scratch / "lock")
    try:
        with suppress(*_NO_LOCK):
            lock.acquire()
        yield {dataset.digest: _stage(dataset, scratch / "data" / dataset.digest[:16]) for dataset in datasets}
    finally:
        lock.release()
        shutil.rmtree(scratch, ignore_errors=True)


def _stage(dataset: Dataset, folder: Path) -> StagedData:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, array in Arrays.of(dataset)._asdict().items():
            with naming(path := folder / f"{name}.npy"), path.open("wb") as file:
                # Given a real file, NumPy loses the cause of a failed write. An array that the dataset lacks gets a
                # file too, so that one which the system has cleared away is an error.
                np.save(SimpleNamespace(write=file.write), 0 if array is None else array)
    except OSError as error:
        error.add_note("The workers' copy of the data goes there, unless TMPDIR names another folder.")
        raise
    return StagedData(folder, dataset.task)
