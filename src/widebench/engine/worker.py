"""The coordinator's handle on one worker process.

No pool library would do. Fitting and predicting need separate deadlines, a timeout must also end the processes that a
model has started, and users' scripts must work without a `__main__` guard. Pebble 5.2 has one deadline a task, and
does not notice a worker that exits with status 0 until that deadline has passed.
"""

import re
import signal
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, Self

import psutil
from loky.backend.process import LokyProcess

from widebench.engine.fitting import Fit, Phase
from widebench.engine.staging import StagedData
from widebench.engine.worker_main import READY, GpuTaken, Unusable, serve
from widebench.models.faults import MachineFault
from widebench.models.requirements import NO_TELEMETRY
from widebench.models.spec import Device, GpuUse, ModelSpec
from widebench.models.user.code import pickled
from widebench.store.records import FailureReason, FitRecord

# One thread a worker: the cores are never oversubscribed, and predictions do not depend on --jobs.
_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
)
_CUDA_ERROR = re.compile(r"\b(CUDA|CUBLAS|cuDNN|CUDNN)")
# A processor that lacks an instruction, and a mapped file that cannot be read.
_MACHINES_ENDINGS = ("was ended by SIGILL", "was ended by SIGBUS")
_LEAST_SECONDS_TO_LOAD = 600
_SECONDS_TO_END = 2
_SECONDS_BETWEEN_MEASURES = 0.05
_SECONDS_BETWEEN_SEARCHES = 2


@dataclass(frozen=True)
class PickledModel:
    """A model as the workers get it."""

    pickled: bytes
    gpu: GpuUse | None
    seconds: float  # allowed for fitting, and again for predicting

    @classmethod
    def of(cls, model: ModelSpec, timeout: float) -> Self:
        return cls(pickled(model), model.gpu, model.seconds_allowed(timeout))


class Worker:
    """A process that does one fit at a time. It sees only `gpu`: "" stands for none, and None for all."""

    def __init__(self, gpu: str | None = None) -> None:
        self.gpu = gpu
        self.channel, their_channel = Pipe()
        their_lifeline, self._lifeline = Pipe(duplex=False)
        # Unlike multiprocessing's, loky's processes do not run the user's script again, so scripts need
        # no __main__ guard, and they never fork a process that has threads.
        environment = dict.fromkeys(_THREAD_LIMITS, "1") | {"PYTHONHASHSEED": "0", "PYTHONUNBUFFERED": "1"}
        environment |= NO_TELEMETRY | ({} if gpu is None else {"CUDA_VISIBLE_DEVICES": gpu})
        self._device: Device = "cuda" if gpu else "cpu"
        self._process = LokyProcess(target=serve, args=(their_channel, their_lifeline, self._device), env=environment)
        self._process.start()
        their_channel.close()
        their_lifeline.close()
        self._usage = psutil.Process(self._process.pid)
        self.alive = True
        self.ready = False
        self.fit: Fit | None = None
        self.killed = False  # perhaps through no fault of its fit
        self.gpu_taken: str | None = None  # what others held, if its fit ran out of memory beside them
        self._fits = 0
        self.private = self.peak_private = 0.0  # bytes now, and the most during the last fit
        self._children: list[psutil.Process] = []
        self._measured_at = self._children_due = 0.0
        self._kills_for_memory = kills_for_memory()
        self._has_log = False
        self._phase: Phase = "loading"
        self._timeout = self._phase_began = self._fit_seconds = self._peak_bytes = 0.0

    @property
    def seconds_at_work(self) -> float:
        """The time spent on the current fit, leaving out the loading of libraries."""
        return 0.0 if self._phase == "loading" else self._fit_seconds + time.monotonic() - self._phase_began

    def submit(self, fit: Fit, model: PickledModel, data: StagedData, log: Path, threads: int = 1) -> bool:
        """Start a fit. Return False if the process turns out to be gone, which is not the fit's doing."""
        try:
            if not self._has_log:
                self.channel.send(str(log))
                self._has_log = True
            self.channel.send((fit, model.pickled, data, threads))
        except OSError:
            self.stop()
            return False
        self.fit, self._timeout = fit, model.seconds
        self._fit_seconds = self._peak_bytes = self.peak_private = 0.0
        self._fits += 1
        self._phase, self._phase_began = "loading", time.monotonic()
        return True

    def poll(self) -> FitRecord | None:
        """Return the current fit's record if it has ended in any way, without waiting."""
        self._measure()
        exited = not self._process.is_alive()  # asked first, so that its last words are still read
        try:
            while self.channel.poll():
                if record := self._receive(self.channel.recv()):
                    return record
        except (EOFError, OSError):
            exited = True
        if exited:
            return self._died()
        limit = max(self._timeout, _LEAST_SECONDS_TO_LOAD) if self._phase == "loading" else self._timeout
        if self.fit is not None and time.monotonic() - self._phase_began > limit:
            self.stop()
            if self._phase == "loading":
                raise self._fault(f"its libraries and weights were not loaded after {limit:g} s")
            return self._failure("timeout", f"stopped after {limit:g} s of {self._phase}")
        return None

    def stop_for_memory(self, limit: float) -> FitRecord:
        """Kill the process, and return the record of a fit that ran out of memory."""
        self.stop()
        self.killed = self._fits > 1  # what earlier fits left behind may be to blame
        sizes = f"{self.private / 1e9:.2f} GB, where the workers have {limit / 1e9:.2f} GB"
        return self._failure("out_of_memory", f"stopped while {self._phase}, at {sizes}")

    def _measure(self) -> None:
        if (now := time.monotonic()) < self._measured_at + _SECONDS_BETWEEN_MEASURES and self._peak_bytes:
            return
        self._measured_at = now
        if now >= self._children_due:  # which takes a look at every process of the machine
            self._children, self._children_due = self._descendants(), now + _SECONDS_BETWEEN_SEARCHES
        with suppress(psutil.Error):
            self._peak_bytes = max(self._peak_bytes, self._usage.memory_info().rss)
            self.private = private_bytes(self._usage)
            self.private += sum(private_bytes(child) for child in self._children if child.is_running())
            self.peak_private = max(self.peak_private, self.private)

    def dismiss(self) -> None:
        """Let an idle process end by itself: one that is killed leaves semaphores behind, and a warning."""
        children = []
        if self.alive and self.ready and self.fit is None:
            children = self._descendants()
            self.channel.close()
            self._process.join(_SECONDS_TO_END)
        self.stop()
        _kill(children)

    def stop(self) -> None:
        """Kill the process and any that a model has started."""
        if not self.alive:
            return
        self.alive = False
        _kill([self._usage, *self._descendants()])
        self._process.join()
        self.channel.close()
        self._lifeline.close()

    def _descendants(self) -> list[psutil.Process]:
        try:
            return self._usage.children(recursive=True)
        except psutil.Error:
            return []

    def _receive(self, message: Any) -> FitRecord | None:
        if isinstance(message, FitRecord):
            return self._finish(message)
        if isinstance(message, Unusable):
            raise self._fault(*message)
        if isinstance(message, GpuTaken):
            self.gpu_taken = message
        elif message == READY:
            self.ready = True
        else:
            self._fit_seconds = self.seconds_at_work
            self._phase, self._phase_began = message, time.monotonic()
        return None

    def _died(self) -> FitRecord | None:
        self._process.join(1)  # the channel can close a moment before the exit code is known
        self.stop()
        ending = _ending(self._process.exitcode)
        self.killed = self._process.exitcode == -getattr(signal, "SIGKILL", signal.SIGTERM)
        if not self.ready and not self.killed:
            raise ChildProcessError(f"A worker process {ending} as it started.")
        if self.fit is None:
            return None
        if self.killed and kills_for_memory() > self._kills_for_memory:
            return self._failure("out_of_memory", f"the system killed the process while {self._phase}")
        message = f"the process {ending} while {self._phase}"
        if self._phase == "loading" and self._fits > 1:
            self.killed = True  # what earlier fits left behind may be to blame
        if not self.killed and (self._phase == "loading" or ending in _MACHINES_ENDINGS):
            raise self._fault(message)
        return self._failure("crash", message)

    def _fault(self, cause: str, remedy: str | None = None) -> MachineFault:
        assert self.fit is not None
        trouble = "cannot be set up in a worker" if self._phase == "loading" else "cannot run on this machine"
        remedy = remedy or "Install or fix what it needs, or leave it out with --models."
        return MachineFault(f"Model {self.fit.model!r} {trouble} ({cause}). That is not scored as a loss. {remedy}")

    def _failure(self, reason: FailureReason, message: str) -> FitRecord:
        assert self.fit is not None
        record = self.fit.record(reason=reason, message=message, fit_seconds=self.seconds_at_work)
        if self._phase == "predicting":
            record.fit_seconds = self._fit_seconds
            record.predict_seconds = time.monotonic() - self._phase_began
        return self._finish(record)

    def _finish(self, record: FitRecord) -> FitRecord:
        record.peak_memory_mb = self._peak_bytes / 1e6
        record.device = self._device
        self.fit = None
        if self.gpu and record.reason == "out_of_memory" and self._fits > 1:
            self.killed = True  # the weights of earlier fits' models are still on the GPU
        # After a CUDA error, every later call in the process can fail too.
        if record.reason and (self.gpu or _CUDA_ERROR.search(record.message or "")):
            self.stop()
        return record


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def _ending(exit_code: int) -> str:
    if exit_code >= 0:
        return f"exited with status {exit_code}"
    name = next((known.name for known in signal.Signals if known == -exit_code), f"signal {-exit_code}")
    return f"was ended by {name}"


def private_bytes(process: psutil.Process) -> int:
    """Return a process's memory without mapped files, such as the datasets, which all workers share."""
    usage = process.memory_info()
    return usage.rss - getattr(usage, "shared", 0)


def kills_for_memory() -> int:
    """Return how many processes the system has killed for want of memory, where it tells."""
    if sys.platform == "linux":
        with suppress(OSError):
            return int(dict(map(str.split, Path("/proc/vmstat").read_text().splitlines())).get("oom_kill", 0))
    return 0
