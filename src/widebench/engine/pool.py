"""Running fits on a pool of workers within the machine's cores and memory, and storing each as it ends."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import inf
from multiprocessing.connection import wait
from pathlib import Path
from typing import Protocol, Self

import psutil
from loky import cpu_count

from widebench.data.reading.size_limits import memory as memory_limit
from widebench.engine.fitting import Fit
from widebench.engine.scheduling import Schedule, Slot
from widebench.engine.staging import StagedData
from widebench.engine.worker import PickledModel, Worker, private_bytes
from widebench.models.faults import MachineFault
from widebench.models.spec import ModelSpec
from widebench.store.records import FitRecord
from widebench.store.writer import Writer

TICK_SECONDS = 0.1
LOG = "workers.log"
_SECONDS_BETWEEN_COMMITS = 0.2  # each waits for the disk, which takes longer than a quick fit
_HEADROOM = 0.9  # a fit is looked at ten times a second, and can grow in between


class Pool(Protocol):
    """Workers that carry out fits, on this machine or on a cluster."""

    @property
    def size(self) -> int:
        """How many fits it runs at a time."""

    def stop(self) -> None:
        """End the fits under way, which leave no record."""

    def in_flight(self) -> list[tuple[Fit, float]]:
        """Return the fits under way, each with its seconds so far, where those are known."""

    def run(
        self,
        fits: Sequence[Fit],
        models: Sequence[ModelSpec],
        data: Mapping[str, StagedData],
        timeout: float,
        log: Path,
    ) -> Iterator[list[FitRecord]]:
        """Yield the fits that have just ended, and at least ten times a second even if none has."""


def worker_count(jobs: int | None) -> int:
    """Return `jobs`, but at most the cores that this process may use, going by its affinity and cgroup."""
    return min(jobs or cpu_count(), cpu_count())


class LocalPool:
    """A `Pool` of processes on this machine, which replaces those that are lost."""

    def __init__(
        self, size: int, gpus: Sequence[str] = (), hide_gpus: bool = False, memory: float | None = None
    ) -> None:
        self.size = size
        self.gpus = gpus
        self.memory = memory  # bytes for all workers together, if less than is free
        self._unassigned = "" if hide_gpus else None  # the GPUs that a CPU worker sees
        self._workers: dict[Slot, Worker] = {}

    def __enter__(self) -> Self:
        self._worker(Slot(None, 0))  # warms up while the plan is made
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        for worker in self._workers.values():
            worker.dismiss()

    def in_flight(self) -> list[tuple[Fit, float]]:
        return [(worker.fit, worker.seconds_at_work) for worker in self._workers.values() if worker.fit]

    def run(
        self,
        fits: Sequence[Fit],
        models: Sequence[ModelSpec],
        data: Mapping[str, StagedData],
        timeout: float,
        log: Path,
    ) -> Iterator[list[FitRecord]]:
        pickled = {model.name: PickledModel.of(model, timeout) for model in models}
        return self.run_pickled(fits, pickled, data, log, memory_for_workers(self.memory))

    def run_pickled(
        self,
        fits: Sequence[Fit],
        models: Mapping[str, PickledModel],
        data: Mapping[str, StagedData],
        log: Path,
        memory: float,
    ) -> Iterator[list[FitRecord]]:
        """Do as `run` does, with models that are pickled already, and within `memory` bytes."""
        schedule = Schedule(fits, {name: model.gpu for name, model in models.items()}, self.size, self.gpus, memory)
        waiting: dict[Slot, Fit] = {}  # for a worker to be ready
        ended: list[FitRecord] = []
        while schedule:
            # The next fits start before the caller stores the last, so workers never wait for the disk.
            waiting.update(schedule.starts())
            for slot, fit in list(waiting.items()):
                worker = self._worker(slot)
                if worker.ready and worker.submit(fit, models[fit.model], data[fit.dataset], log, schedule.threads):
                    del waiting[slot]
            yield ended
            wait([worker.channel for worker in self._workers.values() if worker.alive], TICK_SECONDS)
            endings = {slot: worker.poll() for slot, worker in self._workers.items() if worker.alive}
            endings |= self._keep_within(memory, waiting)
            ended = []
            for slot, record in endings.items():
                worker = self._workers[slot]
                if record and schedule.ended(slot, record, worker.killed, worker.peak_private):
                    if worker.gpu_taken:
                        yield ended
                        raise MachineFault(
                            f"Model {record.model!r} ran out of memory on GPU {slot.gpu}, where other processes hold "
                            f"{worker.gpu_taken}. That is not scored as a loss. Wait for them, or choose another GPU "
                            "with --device."
                        )
                    ended.append(record)
        yield ended

    def _keep_within(self, memory: float, waiting: Mapping[Slot, Fit]) -> dict[Slot, FitRecord]:
        """End a worker if they use too much together: an idle one first, and otherwise the largest."""
        living = {slot: worker for slot, worker in self._workers.items() if worker.alive and worker.ready}
        if sum(worker.private for worker in living.values()) <= memory:
            return {}
        busy = {slot: worker for slot, worker in living.items() if worker.fit}
        if idle := [worker for slot, worker in living.items() if slot not in busy and slot not in waiting]:
            max(idle, key=lambda worker: worker.private).stop()
        elif busy:
            slot = max(busy, key=lambda slot: busy[slot].private)
            return {slot: busy[slot].stop_for_memory(memory)}
        return {}

    def _worker(self, slot: Slot) -> Worker:
        if slot not in self._workers or not self._workers[slot].alive:
            self._workers[slot] = Worker(slot.gpu or self._unassigned)
        return self._workers[slot]


def execute(
    batches: Iterator[list[FitRecord]], writer: Writer, on_tick: Callable[[list[FitRecord]], None], deadline: float
) -> None:
    """Store a pool's fits as they end, and only then report them to `on_tick`. `deadline` is by time.monotonic."""
    unstored: list[FitRecord] = []
    due = 0.0

    def store() -> None:
        ended = unstored.copy()
        unstored.clear()
        if ended:
            writer.add(ended)
        on_tick(ended)

    with _deferred_stop() as stop_asked:
        try:
            for ended in batches:
                unstored += ended
                if stop_asked.is_set():
                    raise KeyboardInterrupt
                if (now := time.monotonic()) >= deadline:
                    break
                if now >= due:
                    store()
                    due = time.monotonic() + _SECONDS_BETWEEN_COMMITS
        finally:
            store()


@contextmanager
def _deferred_stop() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into a flag, so that neither lands between a result and its storing."""
    asked = threading.Event()
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, lambda *_: asked.set()) for number in signals}
    try:
        yield asked
    except ChildProcessError:
        if asked.is_set():  # a worker that was just starting got the signal too
            raise KeyboardInterrupt from None
        raise
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def memory_for_workers(asked: float | None = None) -> float:
    """Return the bytes that are free now, within the limits of the control group, of Slurm and of --memory."""
    coordinator = private_bytes(psutil.Process())
    free = min(memory_limit() - coordinator, _slurm_limit() - coordinator, psutil.virtual_memory().available)
    return min(_HEADROOM * free, asked or inf)


def _slurm_limit() -> float:
    """Return the bytes that Slurm allows, which it enforces whether or not it uses control groups."""

    def setting(name: str) -> int:
        text = os.environ.get(f"SLURM_{name}", "")
        return int(text) if text.isdecimal() else 0

    # Slurm sets one of the two, and the other may be inherited from the job that submitted this one. Too low a limit
    # would score fits as failures. Too high a one at worst ends the job, which can resume.
    return 2**20 * max(setting("MEM_PER_NODE"), setting("MEM_PER_CPU") * setting("CPUS_ON_NODE")) or inf
