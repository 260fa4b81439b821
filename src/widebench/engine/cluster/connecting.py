"""Reaches a Dask cluster, or starts one through a batch system."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from math import isfinite
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from widebench.engine.cluster.jobs import Jobs, job_name
from widebench.engine.cluster.remote import GPU
from widebench.engine.cluster.walltime import as_walltime, seconds_needed, walltime_seconds
from widebench.errors import UserError, import_extra


class JobPool(BaseModel):
    """Batch jobs of one shape. Any further key is an argument of dask-jobqueue's."""

    model_config = ConfigDict(extra="allow")

    jobs: Annotated[int, Field(ge=1, le=10_000)]
    cores: Annotated[int, Field(ge=1)]
    memory: str

    def options(self, on_gpu: bool) -> dict[str, Any]:
        """Return dask-jobqueue's arguments for one Dask worker a job, whose threads each supervise a process."""
        options = self.model_dump(exclude={"jobs"})
        arguments = list(options.get("worker_extra_args", ()))
        if on_gpu:
            arguments += ["--resources", f"{GPU}=1"]
        return options | {"processes": 1, "worker_extra_args": arguments}


class Cluster(BaseModel):
    """The [cluster] table of a study."""

    model_config = ConfigDict(extra="forbid")

    kind: Literal["slurm", "pbs", "sge", "lsf"]
    interface: str | None = None  # the network between this machine and the nodes
    tls: bool = True
    cpu: JobPool | None = None
    gpu: JobPool | None = None

    def pools(self) -> dict[str, JobPool]:
        """Return the jobs to start, under "cpu" and "gpu"."""
        if not (pools := {name: pool for name, pool in {"cpu": self.cpu, "gpu": self.gpu}.items() if pool}):
            raise UserError("[cluster] has no jobs to start. Add a [cluster.cpu] table with jobs, cores and memory.")
        return pools

    def lasting(self, time_limits: Iterable[float], say: Callable[[str], None]) -> Self:
        """Return the table with a walltime that outlasts fits of these time limits, wherever the user has set none."""
        needed = seconds_needed(max(filter(isfinite, time_limits), default=0))
        enough, changed = as_walltime(needed, self.kind), {}
        for name, pool in self.pools().items():
            options = pool.options(name == "gpu")
            self._job(name, options)  # which refuses wrong options, and loads dask-jobqueue's defaults
            walltime = options.get("walltime") or _configured_walltime(options.get("config_name") or self.kind)
            if (walltime_seconds(walltime, self.kind) or needed) >= needed:
                continue
            if options.get("walltime"):
                say(
                    f"The jobs of [cluster.{name}] end after {walltime}, before --timeout does. A longer fit is never "
                    f'scored, and stays pending. To allow for it, set walltime = "{enough}".'
                )
            else:
                say(f"The jobs of [cluster.{name}] ask for {enough}, to outlast --timeout. Set walltime to change it.")
                changed[name] = JobPool.model_validate(pool.model_dump() | {"walltime": enough})
        return self.model_copy(update=changed)

    def job_scripts(self) -> dict[str, str]:
        """Return the scripts as they will be submitted, but for the scheduler's address and the keys."""
        return {name: self._job(name, pool.options(name == "gpu")).job_script() for name, pool in self.pools().items()}

    def _kind(self) -> Any:
        return getattr(import_extra("dask_jobqueue", "cluster", "A [cluster]"), f"{self.kind.upper()}Cluster")

    def _job(self, name: str, options: dict[str, Any]) -> Any:
        try:
            return self._kind().job_cls("tcp://scheduler:8786", name=name, **{"interface": self.interface} | options)
        except (TypeError, ValueError) as error:
            raise UserError(f"dask-jobqueue refuses [cluster.{name}]: {error}. See its list of options.") from error


def _configured_walltime(config_name: str) -> object:
    import dask

    return dask.config.get(f"jobqueue.{config_name}.walltime", None)


@contextmanager
def connected(scheduler: str) -> Iterator[Any]:
    """Yield a client of the scheduler at an address, or at the one in a scheduler file."""
    distributed = import_extra("distributed", "cluster", "--scheduler")
    place = {"scheduler_file" if scheduler.endswith(".json") else "address": scheduler}
    if "scheduler_file" in place and not Path(scheduler).is_file():
        raise UserError(f"There is no scheduler file {scheduler!r}. Start the scheduler, or check the path.")
    try:
        client = distributed.Client(**place, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot reach a Dask scheduler at {scheduler} ({error}). Check the address.") from error
    with client:
        yield client


@contextmanager
def started(settings: Cluster, folder: Path) -> Iterator[Jobs]:
    """Yield new batch jobs, which are cancelled on the way out."""
    settings.job_scripts()  # refuses wrong options before anything starts
    pools = settings.pools()
    logs = {"log_directory": str(folder.resolve() / "cluster-logs")}
    # Whoever can reach a Dask scheduler can run code as its owner, and a cluster has many users.
    security = {"security": True, "shared_temp_directory": str(folder.resolve())} if settings.tls else {}
    first = next(iter(pools.values()))
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with settings._kind()(
        cores=first.cores, memory=first.memory, interface=settings.interface, scheduler_options=no_dashboard, **security
    ) as cluster:
        connection = {
            key: cluster.new_spec["options"][key] for key in ("config_name", "interface", "protocol", "security")
        }
        for name, pool in pools.items():
            job = {"cls": _closable(cluster.job_cls), "options": connection | logs | pool.options(name == "gpu")}
            cluster.worker_spec |= {job_name(name, number): job for number in range(pool.jobs)}
        with Jobs(cluster, settings.kind) as jobs:
            yield jobs


def _closable(job_class: Any) -> type:
    """Return the class of job, made to mark itself closed, which Dask asserts of every job at the end."""
    from distributed import Status

    class Job(job_class):
        async def close(self) -> None:
            with suppress(OSError):  # no command to cancel it with
                await super().close()
            self.status = Status.closed

    return Job
