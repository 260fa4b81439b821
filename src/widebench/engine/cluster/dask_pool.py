"""The coordinator's side of a Dask cluster."""

import errno
import secrets
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Self

from widebench.engine.cluster import remote
from widebench.engine.cluster.jobs import Jobs
from widebench.engine.cluster.remote import RemoteModel
from widebench.engine.fitting import Fit
from widebench.engine.pool import TICK_SECONDS
from widebench.engine.staging import StagedData
from widebench.errors import UserError, listed
from widebench.models.spec import ModelSpec
from widebench.store.records import FitRecord

_TASKS_A_THREAD = 2  # one at work, and one ready for it
_SECONDS_BETWEEN_LOOKS = 2
_SECONDS_TO_COLLECT = 30
_BYTES_A_MESSAGE = 32_000_000
_MOST_LOSSES = 3  # of one task, each after Dask's own three tries


class DaskPool:
    """A `Pool` on the Dask client or the `Jobs` that `connection` yields. `expects_gpus` is None if not known."""

    def __init__(
        self, connection: AbstractContextManager[Any], say: Callable[[str], None], expects_gpus: bool | None
    ) -> None:
        self._connection, self._say, self._uses_gpus = connection, say, expects_gpus
        self._token = secrets.token_hex(8)
        self._exits = ExitStack()
        self._workers: dict[str, dict[str, Any]] = {}
        self._checked: set[str] = set()  # workers
        self._tasks: dict[Any, Fit] = {}  # by future
        self._done: SimpleQueue[Any] = SimpleQueue()
        self._losses: Counter[str] = Counter()

    @property
    def size(self) -> int:
        return max(1, sum(worker["nthreads"] for worker in self._workers.values()))

    def __enter__(self) -> Self:
        reached = self._exits.enter_context(self._connection)
        self._jobs = reached if isinstance(reached, Jobs) else None
        self._client = self._jobs.client if self._jobs else reached
        self._look()
        return self

    def __exit__(self, *_: object) -> None:
        with self._exits:
            self.stop()

    def stop(self) -> None:
        with suppress(OSError):
            if self._client.status == "running":
                self._client.cancel(list(self._tasks))
                self._client.run(remote.end, self._token, on_error="ignore")

    def in_flight(self) -> list[tuple[Fit, float]]:
        return []

    def run(
        self,
        fits: Sequence[Fit],
        models: Sequence[ModelSpec],
        data: Mapping[str, StagedData],
        timeout: float,
        log: Path,
    ) -> Iterator[list[FitRecord]]:
        remote_models = {model.name: RemoteModel.of(model, timeout) for model in models}
        could_use_gpu = {model.name for model in models if model.gpu}
        if fits and not self._workers:
            self._say("Waiting for the cluster's first worker.")
        while fits and not self._workers:
            time.sleep(TICK_SECONDS)
            yield []
            self._look(needs_gpu=bool(self._uses_gpus) and any(fit.model in could_use_gpu for fit in fits))
        if self._uses_gpus is None:
            self._uses_gpus = self._places(on_gpu=True) > 0
        on_gpu = {model.name: self._uses_gpus and model.name in could_use_gpu for model in models}
        queues = {side: deque(fit for fit in fits if on_gpu[fit.model] == side) for side in (False, True)}
        queue_of = {name: queues[side] for name, side in on_gpu.items()}
        look_due = 0.0
        while self._tasks or any(queues.values()):
            busy = Counter(on_gpu[fit.model] for fit in self._tasks.values())
            if time.monotonic() >= look_due:
                self._look(needs_gpu=bool(queues[True] or busy[True]))
                self._check_newcomers(remote_models, on_gpu)
                look_due = time.monotonic() + _SECONDS_BETWEEN_LOOKS
            for side, queue in queues.items():
                for _ in range(min(len(queue), _TASKS_A_THREAD * self._places(side) - busy[side])):
                    fit = queue.popleft()
                    self._submit(fit, remote_models[fit.model], data[fit.dataset], side)
            yield self._ended(queue_of, data)

    def _look(self, needs_gpu: bool = False) -> None:
        """See which workers there are now. Raise if those that the fits wait for will never come."""
        if self._client.status != "running":
            raise ConnectionError("The Dask scheduler was lost. Finished fits are kept: the same command resumes.")
        self._workers = self._client.scheduler_info(n_workers=-1)["workers"]
        if self._jobs:
            self._jobs.check(self._say, needs_gpu)

    def _places(self, on_gpu: bool) -> int:
        workers = self._workers.values()
        return int(sum(worker["resources"].get(remote.GPU, 0) for worker in workers)) if on_gpu else self.size

    def _check_newcomers(self, models: Mapping[str, RemoteModel], on_gpu: Mapping[str, bool]) -> None:
        """Raise `UserError` if a new worker lacks what any model needs, as a model's turn may be days away."""
        newcomers = self._workers.keys() - self._checked
        for name, model in models.items():
            theirs = [one for one in newcomers if remote.GPU in self._workers[one]["resources"] or not on_gpu[name]]
            if not theirs:
                continue
            answers = self._client.run(remote.differences, model.requirements, workers=theirs, on_error="return")
            for address, found in answers.items():
                if found and not isinstance(found, OSError):  # a worker that has just left is no matter
                    has = listed(found) if isinstance(found, list) else f"no usable widebench ({found!r})"
                    raise UserError(f"The worker {address} has {has}. Give every machine the same environment.")
        self._checked |= newcomers

    def _submit(self, fit: Fit, model: RemoteModel, data: StagedData, on_gpu: bool) -> None:
        future = self._client.submit(
            # Bound first, or Dask would search the arguments for tasks of its own.
            partial(remote.fit_here, self._token, fit, model, data.task, on_gpu),
            key=f"widebench-{secrets.token_hex(12)}",
            resources={remote.GPU: 1} if on_gpu else None,
        )
        self._tasks[future] = fit
        future.add_done_callback(self._done.put)

    def _ended(self, queue_of: Mapping[str, deque[Fit]], data: Mapping[str, StagedData]) -> list[FitRecord]:
        futures = []
        with suppress(Empty):
            futures.append(self._done.get(timeout=TICK_SECONDS))
            while True:
                futures.append(self._done.get_nowait())
        records = []
        for future in futures:
            fit, outcome = self._tasks.pop(future), _outcome(future)
            if isinstance(outcome, FitRecord):
                records.append(outcome)
                continue
            if isinstance(outcome, remote.LacksData):
                self._send(data[fit.dataset], fit.dataset, outcome.address)
            else:
                self._losses[fit.key] += 1
            if self._losses[fit.key] < _MOST_LOSSES:
                queue_of[fit.model].appendleft(fit)
            else:
                self._say(
                    f"A fit of {fit.model} keeps losing its worker ({outcome!r}). It is left for the next command."
                )
        return records

    def _send(self, data: StagedData, digest: str, address: str) -> None:
        """Send a dataset to a worker, unless another on its machine has had it meanwhile."""

        def call(function: Callable[..., Any], *arguments: Any) -> Any:
            answer = self._client.run(function, self._token, digest, *arguments, workers=[address], on_error="return")
            if isinstance(result := answer.get(address, ConnectionError()), Exception):
                raise result
            return result

        try:
            if call(remote.has_data):
                return
            for path in data.folder.glob("*.npy"):
                with path.open("rb") as file:
                    for number, content in enumerate(iter(partial(file.read, _BYTES_A_MESSAGE), b"")):
                        call(remote.receive, path.name, number * _BYTES_A_MESSAGE, content)
            call(remote.accept)
        except OSError as error:
            if error.filename or error.errno == errno.ENOSPC:  # its disk, and not the way to it
                raise OSError(f"The worker {address} cannot store the data in its cache: {error}") from error


def _outcome(future: Any) -> Any:
    """Return its result, or the error that lost it. A mistake of the user's is raised."""
    from distributed import KilledWorker

    try:
        # A result is lost with its worker, and Dask would then keep us waiting while it fits again.
        return future.result(timeout=_SECONDS_TO_COLLECT)
    except (KilledWorker, CancelledError, TimeoutError, ChildProcessError) as error:
        return error
