"""From a study to a finished run."""

import shutil
import time
from collections.abc import Collection, Sequence
from contextlib import ExitStack, closing, nullcontext
from math import inf
from pathlib import Path
from typing import Any

from widebench.data.dataset import Dataset
from widebench.engine.cluster.connecting import connected, started
from widebench.engine.cluster.dask_pool import DaskPool
from widebench.engine.plan import Plan
from widebench.engine.pool import LOG, LocalPool, Pool, execute, worker_count
from widebench.engine.staging import staged
from widebench.errors import UserError
from widebench.models.devices import choose_gpus
from widebench.protocol.grid import Cell, main_cell
from widebench.report.terminal.printing import Terminal
from widebench.report.terminal.progress import announce_plan, announce_workers, show_progress, what_is_left
from widebench.store.run import Run
from widebench.store.writer import Writer, locked
from widebench.workflows.analyze import Analysis, analyze
from widebench.workflows.run.amounts import parse_bytes, parse_duration
from widebench.workflows.run.prepare import PreparedStudy, prepare
from widebench.workflows.run.racing import Race, Stage
from widebench.workflows.run.study import Study
from widebench.workflows.signatures.signature import store_signatures


class Stopped(KeyboardInterrupt):
    """Ctrl-C, once the plan was in the run's folder."""

    def __init__(self, folder: Path, plan: Plan) -> None:
        super().__init__()
        self.folder, self.plan = folder, plan


def run_study(
    study: Study,
    terminal: Terminal,
    refit: Collection[str] = (),
    retry_failed: bool = False,
    loaded: Sequence[Dataset] = (),
    client: Any = None,
) -> tuple[Run, Plan]:
    """Do the fits that a study's run lacks, and return the run with the plan that was followed.

    `loaded` are datasets besides those that the study names, and `client` is a Dask client to fit on.
    """
    deadline = time.monotonic() + (parse_duration(study.time_budget) if study.time_budget else inf)
    on_cluster = uses_cluster(study, client)
    with ExitStack() as held:
        # A local worker warms up while the data is read. A cluster is not started until there is work for it.
        local = LocalPool(1) if on_cluster else held.enter_context(local_pool(study))
        if study.out:  # so that a folder in use is refused before any data is read
            held.enter_context(locked(Path(study.out).expanduser()))
        prepared = held.enter_context(prepare(study, terminal, loaded))
        folder = prepared.folder
        if not study.out:
            held.enter_context(locked(folder))
        if not on_cluster:
            assign_gpus(local, prepared, terminal)
        plan = prepared.plan(refit, retry_failed, terminal)
        pool: Pool = local
        if on_cluster and plan.fits:
            pool = held.enter_context(_dask_pool(prepared, client, terminal))

        writer = held.enter_context(closing(Writer(folder, plan.settings)))
        if prepared.baseline:
            writer.copy_from(prepared.baseline, [dataset.name for dataset in plan.datasets], prepared.cells)
        writer.start(plan.datasets, plan.models, plan.units, plan.refit, plan.retried)
        writer.note_left_out(prepared.left_out)
        prepared.save()
        shutil.rmtree(folder / ".widebench-scratch", ignore_errors=True)  # the data, if an earlier release was killed
        # No file holds these, so `freeze` finds them on the run.
        from_python = [dataset for dataset in prepared.datasets if not dataset.study_entry]
        try:
            announce_plan(terminal, plan, prepared.models, folder)
            _carry_out(plan, prepared, pool, writer, terminal, deadline)
        except KeyboardInterrupt:
            raise Stopped(folder, plan) from None
    run = Run(folder)
    run.given_datasets = from_python
    run.given_models = [model for model in study.models if not isinstance(model, str)]
    if time.monotonic() >= deadline and not study.shard and (left := what_is_left(run.units())):
        terminal.warn_at_the_end(f"The time budget ran out. {left} The same command goes on from here.")
    terminal.close()
    return run, plan


def _carry_out(
    plan: Plan, prepared: PreparedStudy, pool: Pool, writer: Writer, terminal: Terminal, deadline: float
) -> None:
    """Do the plan's fits, and store them, until they are done or the time is up."""
    study, folder, models = prepared.study, prepared.folder, prepared.models
    candidates = prepared.candidates_to_race
    stages = Race(plan, candidates, folder, writer).stages() if candidates else [Stage(plan.fits)]
    needed = {fit.dataset for fit in plan.fits}
    with ExitStack() as held:
        data = held.enter_context(staged(one for one in prepared.datasets if one.digest in needed))
        if not study.select:  # whose signature needs the data again
            prepared.datasets.clear()  # the workers map the staged copy, which is then the only one
        held.callback(pool.stop)  # before the data goes
        progress = held.enter_context(show_progress(terminal, plan, models, pool, study.timeout, folder))
        for stage in stages:
            progress.call_off(stage.called_off, stage.news)
            batches = pool.run(stage.fits, models, data, study.timeout, folder.resolve() / LOG)
            execute(batches, writer, progress.on_tick, deadline)
            if stage.fits and time.monotonic() >= deadline:
                break
    if study.select and not study.shard and time.monotonic() < deadline:
        store_signatures(writer, Run(folder), prepared.datasets, models, terminal)


def analyze_main_cell(run: Run, plan: Plan) -> Analysis:
    """Return the analysis at the main one of the plan's cells, or in an unfinished run, of those furthest along."""
    units = run.units().loc[lambda units: units["status"].isin(["ok", "pending"])]
    shares = units["status"].eq("ok").groupby([units["features"], units["samples"]], sort=False).mean()
    done = {Cell(*sizes): share for sizes, share in shares.items()}
    cells = {Cell(unit.features, unit.samples) for unit in plan.units}.intersection(run.cells())
    furthest = max((done.get(cell, 0) for cell in cells), default=0)
    cell = main_cell(cell for cell in cells if done.get(cell, 0) == furthest)
    only_constant = all(model.role == "baseline" for model in run.models.values())
    return analyze(run, cell=str(cell), include=list(run.models) if only_constant else ())


def uses_cluster(study: Study, client: Any = None) -> bool:
    """Return whether the fits are to run on a Dask cluster. Raise `UserError` if more than one is named."""
    clusters = [place for place in (client, study.scheduler, study.cluster) if place not in (None, "")]
    if len(clusters) > 1:
        raise UserError("The fits can run in one place. Give only one of a client, --scheduler and [cluster].")
    return bool(clusters)


def local_pool(study: Study) -> LocalPool:
    """Return the study's pool on this machine. If its fits run on a cluster, this serves only for trial fits."""
    memory = parse_bytes(study.memory) if study.memory else None
    return LocalPool(worker_count(study.jobs), hide_gpus=study.device == "cpu", memory=memory)


def assign_gpus(pool: LocalPool, prepared: PreparedStudy, terminal: Terminal) -> None:
    """Give the pool the GPUs that the study's models can use, and say where they will run."""
    study = prepared.study
    on_cluster = uses_cluster(study)
    pool.gpus = choose_gpus("auto" if on_cluster and study.device != "cpu" else study.device, prepared.asked)
    if not on_cluster:
        announce_workers(terminal, prepared.asked, pool.gpus, pool.size, study.jobs)


def _dask_pool(prepared: PreparedStudy, client: Any, terminal: Terminal) -> DaskPool:
    study = prepared.study
    if study.cluster:
        expects_gpus = study.cluster.gpu is not None and study.device != "cpu"
        cluster = study.cluster.lasting(prepared.time_limits.values(), terminal.say)
        return DaskPool(started(cluster, prepared.folder), terminal.say, expects_gpus)
    connection = connected(study.scheduler) if study.scheduler else nullcontext(client)
    return DaskPool(connection, terminal.say, None if study.device in (None, "auto") else study.device != "cpu")
