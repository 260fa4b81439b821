"""Keeps local workers busy, and replaces those that are lost."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from math import inf
from multiprocessing.connection import wait
from pathlib import Path
from typing import Self

from loky import cpu_count

from widebench.engine.fitting import Fit
from widebench.engine.staging import StagedData
from widebench.engine.worker import Worker
from widebench.models.shipping import pickled
from widebench.models.spec import ModelSpec
from widebench.store.records import FitRecord

_TICK_SECONDS = 0.1


def worker_count(jobs: int | None) -> int:
    """At most the cores that this process may use, going by its affinity and cgroup."""
    return min(jobs or cpu_count(), cpu_count())


class LocalPool:
    def __init__(self, size: int) -> None:
        self.size = size
        self._workers: list[Worker] = []

    def __enter__(self) -> Self:
        self._workers.append(Worker())  # warms up while the plan is made
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.stop()

    def in_flight(self) -> list[tuple[Fit, float]]:
        """The fits under way, each with its seconds so far."""
        return [(worker.fit, worker.seconds_at_work) for worker in self._workers if worker.fit]

    def run(
        self,
        fits: Sequence[Fit],
        models: Sequence[ModelSpec],
        data: Mapping[str, StagedData],
        timeout: float,
        log: Path,
    ) -> Iterator[list[FitRecord]]:
        """Yields the fits that have just ended, and at least ten times a second even if none has."""
        shipped = {model.name: pickled(model) for model in models}
        # The baseline scores the failures of the others, so a short timeout must not fail it too.
        timeouts = {model.name: inf if model.role == "baseline" else timeout for model in models}
        queue = deque(fits)
        while queue or self.in_flight():
            wait([worker.channel for worker in self._workers if worker.alive], _TICK_SECONDS)
            ended = [record for worker in self._workers if worker.alive and (record := worker.poll())]
            # The next fits start before the caller stores these, so workers never wait for the disk.
            for worker in self._workers:
                if queue and worker.alive and worker.ready and worker.fit is None:
                    fit = queue[0]
                    if worker.submit(fit, shipped[fit.model], data[fit.dataset], timeouts[fit.model], log):
                        queue.popleft()
            self._workers = [worker for worker in self._workers if worker.alive]
            while len(self._workers) < min(self.size, len(queue) + len(self.in_flight())):
                self._workers.append(Worker())
            yield ended
