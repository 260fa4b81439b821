"""What a Dask worker is sent, and what it runs. `token` tells one run's processes and files from another's."""

import errno
import multiprocessing
import os
import pickle
import platform
import shutil
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import invalidate_caches
from pathlib import Path
from typing import Any, Self

from widebench.data.cache import cache_folder, remembered_digest
from widebench.engine.fitting import Fit
from widebench.engine.pool import LOG, LocalPool, memory_for_workers
from widebench.engine.staging import StagedData
from widebench.engine.worker import PickledModel
from widebench.errors import UserError, listed
from widebench.models.builtin import BuiltinModel
from widebench.models.devices import choose_gpus
from widebench.models.requirements import installed_versions
from widebench.models.spec import ModelSpec
from widebench.models.user import Model
from widebench.store.records import FitRecord
from widebench.tasks import TaskName
from widebench.version import __version__

GPU = "GPU"  # the Dask resource
_IDLE_SECONDS = 600  # after which a run's processes end, in case its coordinator was killed
_ALWAYS = ("numpy", "scipy", "scikit-learn", "cloudpickle")


def _base_versions() -> dict[str, str]:
    python = ".".join(platform.python_version_tuple()[:2])
    return {"widebench": __version__, "Python": python} | installed_versions(_ALWAYS)


@dataclass(frozen=True)
class Requirements:
    """What a machine must have to fit a model as the coordinator would."""

    versions: Mapping[str, str]
    files: Mapping[str, str]  # the digests of weights, by path

    def unmet(self) -> Iterator[str]:
        """Yield a phrase for each that this machine does not meet."""
        present = _base_versions()
        present |= installed_versions(self.versions.keys() - present.keys())
        for name, version in self.versions.items():
            if present.get(name) != version:
                yield f"{name} {present[name]}, not {version}" if name in present else f"no {name}"
        for path, digest in self.files.items():
            if not Path(path).is_file() or remembered_digest(Path(path)) != digest:
                yield f"not the same weights at {path}"


@dataclass(frozen=True)
class RemoteModel:
    """A model for another machine: with its code, and with what that machine must have."""

    pickled: PickledModel
    requirements: Requirements

    @classmethod
    def of(cls, model: ModelSpec, timeout: float) -> Self:
        sent = PickledModel.of(model, timeout)
        files = {}
        base = model.base
        if isinstance(base, Model) and (sources := base.source_files()):
            sent = replace(sent, pickled=pickle.dumps(_WithSources(sources, sent.pickled)))
        if isinstance(base, BuiltinModel) and base.weights_folder:
            files = {str(base.weights_folder / name): digest for name, digest in base.weights_digests.items()}
        return cls(sent, Requirements(_base_versions() | model.versions(), files))


@dataclass(frozen=True)
class _WithSources:
    sources: Mapping[str, bytes]  # by path on sys.path
    pickled: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (self.sources, self.pickled)


def _unpack(sources: Mapping[str, bytes], pickled: bytes) -> Any:
    folder = Path(os.environ["WIDEBENCH_SCRATCH"], f"code-{os.getpid()}")
    for name, text in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text)
    sys.path.insert(0, str(folder))
    invalidate_caches()
    return pickle.loads(pickled)


@dataclass(frozen=True)
class LacksData:
    """The answer of a worker that has not been sent the fit's dataset."""

    address: str  # of the worker


class _Session:
    """One run's worker processes on this machine, kept warm between fits."""

    def __init__(self, memory: float) -> None:
        self.memory = memory  # bytes for each thread's process
        self.checked: set[str] = set()  # models
        self.ended = threading.Event()
        self._idle: dict[bool, list[LocalPool]] = {False: [], True: []}  # by use of the GPU
        self._used = time.monotonic()
        threading.Thread(target=self._watch, daemon=True).start()

    def take(self, on_gpu: bool) -> LocalPool:
        with _lock:
            if self._idle[on_gpu]:
                return self._idle[on_gpu].pop()
        return LocalPool(1, choose_gpus("cuda", [])[:1] if on_gpu else ())

    def put_back(self, pool: LocalPool, on_gpu: bool) -> None:
        with _lock:
            self._idle[on_gpu].append(pool)
            self._used = time.monotonic()
        if self.ended.is_set():
            self.close_idle()

    def close_idle(self) -> None:
        with _lock:
            pools = [*self._idle[False], *self._idle[True]]
            self._idle = {False: [], True: []}
        for pool in pools:
            pool.stop()

    def _watch(self) -> None:
        while not self.ended.wait(_IDLE_SECONDS):
            if time.monotonic() - self._used >= _IDLE_SECONDS:
                self.close_idle()


_sessions: dict[str, _Session] = {}
_lock = threading.Lock()


def _folder(token: str) -> Path:
    return cache_folder("cluster") / token


def differences(requirements: Requirements) -> list[str]:
    """Return the requirements that this machine does not meet."""
    return list(requirements.unmet())


def has_data(token: str, digest: str) -> bool:
    """Return whether this machine has the whole dataset."""
    return (_folder(token) / digest).is_dir()


def receive(token: str, digest: str, name: str, offset: int, content: bytes) -> None:
    """Write a part of one of a dataset's files."""
    _folder(token).mkdir(mode=0o700, exist_ok=True)
    (draft := _folder(token) / f"{digest}.draft").mkdir(exist_ok=True)
    with (draft / name).open("r+b" if offset else "wb") as file:
        file.seek(offset)
        file.write(content)


def accept(token: str, digest: str) -> None:
    """Mark the dataset as whole, unless a machine that shares this cache has, which NFS may show only now."""
    draft = _folder(token) / f"{digest}.draft"
    try:
        draft.rename(_folder(token) / digest)
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST) and not has_data(token, digest):
            raise
        shutil.rmtree(draft, ignore_errors=True)


def fit_here(token: str, fit: Fit, model: RemoteModel, task: TaskName, on_gpu: bool) -> FitRecord | LacksData | None:
    """Do a fit in a supervised process, and return its record, or None if the run has ended meanwhile."""
    from distributed import get_worker

    worker = get_worker()
    with _lock:
        if token not in _sessions:
            multiprocessing.current_process().daemon = False  # as Dask starts it, it could have no children
            limit = worker.memory_manager.memory_limit
            _sessions[token] = _Session(memory_for_workers(limit) / worker.state.nthreads)
        session = _sessions[token]
    if fit.model not in session.checked and (found := differences(model.requirements)):
        raise UserError(f"The worker {worker.address} has {listed(found)}. Give every machine the same environment.")
    session.checked.add(fit.model)
    if not has_data(token, fit.dataset):
        return LacksData(worker.address)

    pool = session.take(on_gpu)
    data = {fit.dataset: StagedData(_folder(token) / fit.dataset, task)}
    try:
        log = cache_folder("cluster") / LOG
        for ended in pool.run_pickled([fit], {fit.model: model.pickled}, data, log, session.memory):
            if ended or session.ended.is_set():
                break
    except BaseException:
        pool.stop()
        raise
    session.put_back(pool, on_gpu)
    return ended[0] if ended else None


def end(token: str) -> None:
    """Stop the run's fits, and remove its copy of the data."""
    with _lock:
        if token not in _sessions:
            _sessions[token] = _Session(0)  # for a fit that has yet to start
    _sessions[token].ended.set()
    _sessions[token].close_idle()
    with suppress(OSError):
        shutil.rmtree(_folder(token))
