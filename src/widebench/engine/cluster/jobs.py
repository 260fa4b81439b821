"""Keeps a cluster's batch jobs going. dask-jobqueue itself notices a job's end only if its worker had connected."""

import getpass
import re
import subprocess
import threading
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from widebench.errors import UserError

_SECONDS_BETWEEN_LOOKS = 30
_SECONDS_TO_ANSWER = 30
_FEWEST_DEATHS = 2  # to give a pool up, as one may be the fault of its node
_LOG_LINES = 15
# The command that lists the user's jobs, and the line of one that may yet run. qstat's fifth field is the state: it
# keeps jobs that are complete (C), finished (F), exiting or in error (E).
_QSTAT_LINE = r"^ *(\d+)\S*(?: +\S+){3} +[^CFE ]"
_QUEUES = {
    "slurm": (["squeue", "--all", "--noheader", "--format=%i", "--user={user}"], r"^ *(\d+)"),
    "pbs": (["qstat"], _QSTAT_LINE),
    "sge": (["qstat", "-u", "{user}"], _QSTAT_LINE),
    "lsf": (["bjobs"], r"^(\d+) "),
}


def job_name(pool: str, number: int) -> str:
    """Return the name of a job, and of its Dask worker."""
    return f"widebench-{pool}-{number}"


def _pool_of(name: str) -> str:
    return name.split("-")[1]


class Jobs:
    """Submits the jobs that a dask-jobqueue cluster specifies, and again those that end, unless none ever connects."""

    def __init__(self, cluster: Any, kind: str) -> None:
        self._cluster, self._kind = cluster, kind
        self._sizes = Counter(map(_pool_of, cluster.worker_spec))
        self._listed: set[str] = set()  # the ids that the queue has ever shown
        self._missing: set[str] = set()  # the ids that it lacked at the last look
        self._deaths: Counter[str] = Counter()  # by pool, since it last had a worker
        self._given_up: dict[str, str] = {}  # why, by pool
        self._news: dict[str, str] = {}  # the first trouble of each kind
        self._told: set[str] = set()
        self._stop = threading.Event()
        self._keeper = threading.Thread(target=self._keep_going, daemon=True)

    def __enter__(self) -> Self:
        from distributed import Client

        if refusal := self._submit():
            raise UserError(f"The {self._kind} jobs could not be submitted ({refusal}). Check [cluster].")
        self.client = Client(self._cluster, set_as_default=False)
        self._keeper.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._keeper.join()
        self.client.close()

    def check(self, say: Callable[[str], None], needs_gpu: bool) -> None:
        """Say what has gone wrong, once. Raise `UserError` if no job is left that could do the fits."""
        given_up = self._given_up.copy()
        for pool, why in given_up.items():
            if given_up.keys() == self._sizes.keys() or (pool == "gpu" and needs_gpu):
                raise UserError(
                    f"The jobs of [cluster.{pool}] keep ending before they connect. {why}\n"
                    "Check that the nodes can run this Python, read the run's folder and reach this machine "
                    "(see interface). Finished fits are kept: the same command resumes."
                )
        for trouble, text in self._news.copy().items():
            if trouble not in self._told:
                self._told.add(trouble)
                say(text)

    def _submit(self) -> str | None:
        """Submit each job that is specified and not under way. Return the batch system's refusal, if any."""

        async def start() -> None:
            await self._cluster

        try:
            self._cluster.sync(start)
        except (OSError, RuntimeError, ValueError) as error:
            return " ".join(str(error.__cause__ or error).split())
        return None

    def _keep_going(self) -> None:
        while True:
            self._clear_the_dead()
            if self._stop.wait(_SECONDS_BETWEEN_LOOKS):
                return
            if refusal := self._submit():  # a batch system that is busy now may answer next time
                self._news.setdefault("submit", f"A job could not be submitted again ({refusal}). Still trying.")

    def _clear_the_dead(self) -> None:
        """Forget the jobs that have ended without connecting, so that they are submitted again, or give up."""
        connected = {worker["name"] for worker in list(self._cluster.scheduler_info["workers"].values())}
        jobs = self._cluster.workers.copy()
        for pool in map(_pool_of, connected.intersection(jobs)):
            self._deaths[pool] = 0
            self._given_up.pop(pool, None)
        awaited = {name: job for name, job in jobs.items() if job.job_id and name not in connected}
        for name, job in self._ended(awaited).items():
            pool, why = _pool_of(name), _log_of(job)
            self._news.setdefault(pool, f"A job of [cluster.{pool}] ended before it connected. {why}")
            self._deaths[pool] += 1
            if self._deaths[pool] >= max(self._sizes[pool], _FEWEST_DEATHS):
                self._given_up.setdefault(pool, why)
            elif self._cluster.workers.pop(name, None):
                self._cluster.sync(job.close)  # one that is in error stays in the queue

    def _ended(self, jobs: dict[str, Any]) -> dict[str, Any]:
        """Return those of the jobs that the queue has lacked twice running, by when their logs have been written."""
        if not jobs:
            return {}
        try:
            queued = queued_ids(self._kind)
        except (OSError, subprocess.SubprocessError) as error:
            self._news.setdefault("queue", f"Cannot list the {self._kind} jobs, to notice any that die: {error}")
            return {}
        self._listed |= queued
        missed_before = self._missing
        self._missing = {job.job_id for job in jobs.values()} - queued
        gone = {name: job for name, job in jobs.items() if job.job_id in missed_before & self._missing}
        # One that was never listed and has no log may be waiting in a queue that we are not shown.
        return {name: job for name, job in gone.items() if job.job_id in self._listed or _log_files(job)}


def queued_ids(kind: str) -> set[str]:
    """Return the ids of the jobs that are waiting or running. Raise if the batch system does not say."""
    words, line = _QUEUES[kind]
    command = [word.format(user=getpass.getuser()) for word in words]
    done = subprocess.run(
        command, capture_output=True, text=True, errors="replace", timeout=_SECONDS_TO_ANSWER, check=False
    )
    if "No unfinished job found" not in done.stdout + done.stderr:  # which to LSF can be an error
        done.check_returncode()
    return set(re.findall(line, done.stdout, re.MULTILINE))


def _log_files(job: Any) -> list[Path]:
    """Return a job's logs, which are named like NAME-12.err, NAME.o12 or 12.SERVER.ER."""
    of_job = re.compile(rf"(^|-|\.[eo]){re.escape(job.job_id)}(\.|$)")
    return sorted(path for path in Path(job.log_directory).glob("*") if of_job.search(path.name))


def _log_of(job: Any) -> str:
    """Return the end of a job's logs, as a paragraph."""
    endings = []
    for path in _log_files(job):
        with suppress(OSError), path.open(encoding="utf-8", errors="replace") as lines:
            if ending := "".join(f"    {line}" for line in deque(lines, _LOG_LINES)).rstrip():
                endings.append(f"{path} ends:\n{ending}")
    return "\n".join(endings) or f"Job {job.job_id} left no output in {job.log_directory}."
