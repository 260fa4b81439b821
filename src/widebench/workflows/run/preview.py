"""What a run would do, and how long it would take."""

from collections.abc import Collection
from math import inf
from pathlib import Path

import pandas as pd

from widebench.engine.estimates import Estimates, run_trials
from widebench.engine.plan import Plan
from widebench.engine.pool import memory_for_workers
from widebench.errors import listed
from widebench.models.builtin import BuiltinModel
from widebench.models.spec import ModelSpec
from widebench.report.terminal.printing import Terminal
from widebench.report.terminal.progress import announce_estimates, announce_plan
from widebench.store.database import DATABASE
from widebench.store.run import Run
from widebench.workflows.run.prepare import prepare
from widebench.workflows.run.run import assign_gpus, local_pool
from widebench.workflows.run.study import Study

_TOTALS = dict.fromkeys(["units", "skipped", "fits_to_do", "seconds"], "sum") | {"memory_mb": "max"}
_MOST_ROWS_SHOWN = 45


def preview_study(
    study: Study, terminal: Terminal, refit: Collection[str] = (), retry_failed: bool = False
) -> dict[str, pd.DataFrame]:
    """Return tables of the units and fits still to do, with their time and memory as brief trial fits suggest."""
    with local_pool(study) as pool, prepare(study, terminal, dry_run=True) as prepared:
        study = prepared.study
        assign_gpus(pool, prepared, terminal)
        plan = prepared.plan(refit, retry_failed, terminal)
        announce_plan(terminal, plan, prepared.models, prepared.folder, is_preview=True)
        if candidates := prepared.candidates_to_race:
            _allow_for_racing(plan, candidates, prepared.folder, terminal)
        estimates = run_trials(plan.fits, list(filter(_has_its_weights, prepared.models)), prepared.datasets, pool)
    tables = _tables(plan, estimates, prepared.time_limits)
    if study.cluster:
        for name, script in study.cluster.lasting(prepared.time_limits.values(), terminal.say).job_scripts().items():
            terminal.say(f"Each {name} job will be:\n{script}")
        cores, memory = sum(jobs.jobs * jobs.cores for jobs in study.cluster.pools().values()), inf
    elif study.scheduler:
        cores, memory = 1, inf
    else:
        cores, memory = pool.size, memory_for_workers(pool.memory)
    announce_estimates(terminal, tables["models"], estimates.failures, prepared.models, cores, memory)
    terminal.close()
    return tables


def _allow_for_racing(plan: Plan, candidates: Collection[str], folder: Path, terminal: Terminal) -> None:
    """Take out of the plan the fits that racing has dropped, and say that it may drop others."""
    if (folder / DATABASE).exists() and not plan.refit:
        units = Run(folder).units()
        dropped = set(units["model"][units["status"] == "dropped"]).intersection(candidates)
        plan.fits = [fit for fit in plan.fits if fit.model not in dropped]
        if dropped:
            terminal.say(f"Racing has dropped {listed(sorted(dropped), most=30)}.")
    if plan.fits:
        terminal.say("Racing stops any model that falls clearly behind, so the run may take less than this.")


def _has_its_weights(model: ModelSpec) -> bool:
    """Return False if weights are still to be fetched. Such a model has no trial, and keeps its rough formulas."""
    base = model.base
    return not isinstance(base, BuiltinModel) or len(base.weights_digests) == len(base.weights)


def in_brief(work: pd.DataFrame) -> pd.DataFrame:
    """Return the table summed over the models, and then over the cells, until it fits a screen."""
    for kept in (["dataset", "features", "samples"], ["dataset"]):
        if len(work) > _MOST_ROWS_SHOWN:
            work = work.groupby(kept, sort=False, as_index=False).agg(_TOTALS)
    return work


def _tables(plan: Plan, estimates: Estimates, allowed: dict[str, float]) -> dict[str, pd.DataFrame]:
    """Return `work`, by dataset, cell and model, and its sums by model. Seconds are those of one core."""
    units = pd.DataFrame(plan.units)
    costs = pd.DataFrame(
        [(min(estimates.seconds(fit), allowed[fit.model]), estimates.bytes(fit) / 1e6) for fit in plan.fits],
        [fit.key for fit in plan.fits],
        ["seconds", "memory_mb"],
        dtype=float,
    )
    to_do = costs.reindex(units["fit"].mask(units["fit"].duplicated())).set_axis(units.index)
    counts = units.assign(units=1, skipped=units["fit"].isna(), fits_to_do=to_do["seconds"].notna(), **to_do)
    work = counts.groupby(["dataset", "features", "samples", "model"], sort=False, as_index=False).agg(_TOTALS)
    by_model = work.groupby("model", sort=False, as_index=False).agg(_TOTALS)
    by_model["trial"] = by_model["model"].isin({model for model, _ in estimates.paces})
    decimals = {"seconds": 1, "memory_mb": 0}
    return {"work": work.round(decimals), "models": by_model.round(decimals)}
