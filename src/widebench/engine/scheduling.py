"""Which fit starts next, and where. It knows nothing of processes."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, takewhile
from math import inf

from widebench.engine.fitting import Fit
from widebench.models.spec import GpuUse
from widebench.store.records import FitRecord

SHARES_OF_A_GPU = 3
TRIES_WHEN_KILLED = 3
_LOOKAHEAD = 40  # jobs for each worker


@dataclass(frozen=True)
class Slot:
    """The place of one worker."""

    gpu: str | None
    number: int


@dataclass(frozen=True, eq=False)
class _Job:
    position: int  # in the plan
    fit: Fit
    use: GpuUse | None
    alone: bool = False  # with the machine's memory to itself


class Schedule:
    """At most `size` fits at a time, within `memory`. A GPU runs one exclusive fit or a few shared ones.

    Fits for the CPU, and those for the GPUs, each keep their order, except that a fold whose fits share work stays
    with one worker.
    """

    def __init__(
        self,
        fits: Iterable[Fit],
        uses: Mapping[str, GpuUse | None],
        size: int,
        gpus: Sequence[str],
        memory: float = inf,
    ) -> None:
        self._size, self._gpus, self._memory = size, gpus, memory
        self._on_cpu: deque[_Job] = deque()
        self._on_gpu: deque[_Job] = deque()
        self._running: dict[Slot, _Job] = {}
        self._last_content: dict[Slot, str] = {}
        self._crowded: set[Slot] = set()  # those whose fit has had company
        self._peaks: dict[tuple[object, ...], float] = {}  # bytes seen, by kind of fit
        self._kills: Counter[str] = Counter()
        for position, fit in enumerate(fits):
            job = _Job(position, fit, uses[fit.model] if gpus else None)
            self._queue(job).append(job)

    def __bool__(self) -> bool:
        return bool(self._on_cpu or self._on_gpu or self._running)

    @property
    def threads(self) -> int:
        """The cores that each fit may use: more than one if the fits that are left are fewer than the workers."""
        return max(1, self._size // max(1, len(self._running) + len(self._on_cpu) + len(self._on_gpu)))

    def starts(self) -> Iterator[tuple[Slot, Fit]]:
        """Yield the fits that can start now. Each holds its slot until it has `ended`."""
        while len(self._running) < self._size and (found := self._next()):
            slot, job = found
            if self._running and sum(map(self._bytes, [job, *self._running.values()])) > self._memory:
                return
            self._queue(job).remove(job)
            self._running[slot], self._last_content[slot] = job, job.fit.content
            if len(self._running) > 1:
                self._crowded.update(self._running)
            yield slot, job.fit

    def ended(self, slot: Slot, record: FitRecord, killed: bool = False, private_bytes: float = 0) -> bool:
        """Free the slot. Return False, and queue the fit again, if the result may not be the model's doing."""
        job, crowded = self._running.pop(slot), slot in self._crowded
        self._crowded.discard(slot)
        self._peaks[_kind(job.fit)] = max(private_bytes, self._peaks.get(_kind(job.fit), 0))
        if record.reason == "out_of_memory" and crowded:
            self._queue(job).appendleft(replace(job, alone=True))
            return False
        if killed:  # by a person, a batch system or the model itself: only the last does it every time
            self._kills[job.fit.key] += 1
            if self._kills[job.fit.key] < TRIES_WHEN_KILLED:
                self._queue(job).appendleft(job)
                return False
        return True

    def _queue(self, job: _Job) -> deque[_Job]:
        return self._on_gpu if job.use else self._on_cpu

    def _bytes(self, job: _Job) -> float:
        return inf if job.alone else self._peaks.get(_kind(job.fit)) or job.fit.expected_bytes

    def _next(self) -> tuple[Slot, _Job] | None:
        cpu = self._on_cpu[0] if self._on_cpu else None
        gpu = self._on_gpu[0] if self._on_gpu else None
        # GPUs are served first, being scarcer, but never by the last core while earlier CPU work waits.
        last_core = len(self._running) == self._size - 1 and all(slot.gpu for slot in self._running)
        cpu_is_due = cpu and gpu and (cpu.alone or last_core) and cpu.position < gpu.position
        if gpu and not cpu_is_due:
            if slot := self._gpu_slot(gpu.use):
                return slot, gpu
            if gpu.alone:  # it waits for the machine to empty
                return None
        if cpu is None:
            return None
        slot = self._free_slot(None)
        return slot, self._of_its_fold(slot) or cpu

    def _of_its_fold(self, slot: Slot) -> _Job | None:
        """Return an early job of the fold that the slot last had, or else of one that no other slot has."""
        ahead = islice(self._on_cpu, _LOOKAHEAD * self._size)
        jobs = list(takewhile(lambda job: job.fit.by_fold and not job.alone, ahead))
        same_fold = (job for job in jobs if job.fit.content == self._last_content.get(slot))
        untaken = (job for job in jobs if job.fit.content not in self._last_content.values())
        return next(chain(same_fold, untaken), None)

    def _gpu_slot(self, use: GpuUse | None) -> Slot | None:
        loads = dict.fromkeys(self._gpus, 0)
        for slot, job in self._running.items():
            if slot.gpu:
                loads[slot.gpu] += SHARES_OF_A_GPU if job.use == "exclusive" else 1
        gpu = min(loads, key=loads.__getitem__)
        # An exclusive fit thus always has a GPU's first slot, whose worker has its weights loaded.
        return self._free_slot(gpu) if loads[gpu] < (1 if use == "exclusive" else SHARES_OF_A_GPU) else None

    def _free_slot(self, gpu: str | None) -> Slot:
        return next(slot for number in range(self._size) if (slot := Slot(gpu, number)) not in self._running)


def _kind(fit: Fit) -> tuple[object, ...]:
    return fit.model, fit.dataset, fit.work.rows, fit.work.columns
