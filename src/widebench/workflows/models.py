"""Listing the models, fetching their weights, and trying or testing them."""

import shlex
from collections.abc import Sequence
from typing import Any

import pandas as pd

from widebench.engine.pool import LocalPool, worker_count
from widebench.errors import UserError, listed
from widebench.models.builtin import BuiltinModel, ModelSetup, Unavailable
from widebench.models.catalogue import BUILTIN, SETS, named, plugins, resolve
from widebench.models.devices import choose_gpus
from widebench.models.faults import MachineFault
from widebench.models.pretrained import AutoML
from widebench.models.requirements import unmet, weights_folder
from widebench.models.spec import ModelSpec
from widebench.report.terminal.printing import Terminal
from widebench.workflows.contract import check_contract, trial_fits

_COLUMNS = [
    "model",
    "family",
    "tasks",
    "sets",
    "gpu",
    "feature_limit",
    "class_limit",
    "licence",
    "ready",
    "next_step",
    "summary",
]
_AUTOML_SECONDS_IN_A_TEST = 60


def list_models(requests: Sequence[str], weights: str | None) -> pd.DataFrame:
    """Return a row of facts for each model: by default, every built-in model and those of other packages."""
    if requests:
        rows = [_facts(model, weights) for model in named(requests)]
    else:
        rows = [*(_facts(model, weights) for model in BUILTIN.values()), *map(_plugin_facts, plugins())]
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"feature_limit": "Int64", "class_limit": "Int64"})


def fetch_weights(requests: Sequence[str], weights: str | None, terminal: Terminal) -> dict[str, str]:
    """Fetch weights, by default of every installed model. Return the models that are left without, and why."""
    installed = [name for name, model in BUILTIN.items() if model.weights and not unmet(model.requires)]
    if not requests and not installed:
        raise UserError('No model with pretrained weights is installed. First run: pip install ".[foundation]"')
    setup = ModelSetup(weights, say=terminal.say)
    models, left_out = resolve(requests, setup, optional=[] if requests else installed)
    terminal.introduce(models, left_out)
    terminal.say(f"The weights are in {weights_folder(weights)}. Elsewhere, pass a copy of it as --weights.")
    return left_out


def contract_results(
    requests: Sequence[str], weights: str | None, device: str | None, terminal: Terminal
) -> pd.DataFrame:
    """Return a row for each of the contract's checks of each model."""
    if not requests:
        raise UserError("Name the model to test: widebench models --test NAME, or file.py:name.")
    setup = ModelSetup(weights, say=terminal.say)
    models = [setup.ready(model) for model in named(requests)]
    gpus = choose_gpus(device, models)
    results = []
    for model in models:
        terminal.say(f"Testing {model.name}.")
        if warning := model.group_warning():
            terminal.say(warning)
        results.append(check_contract(_brief(model), LocalPool(worker_count(None), gpus, hide_gpus=device == "cpu")))
    return pd.concat(results, ignore_index=True)


def trial_results(requests: Sequence[str], weights: str | None, device: str | None, terminal: Terminal) -> pd.DataFrame:
    """Return a row for each model: whether it `passed` a tiny fit of each task here, and if not, the `problem`.

    By default, every built-in model that is ready is tried.
    """
    models = named(requests) if requests else [model for model in BUILTIN.values() if _facts(model, weights)["ready"]]
    setup = ModelSetup(weights, say=terminal.say)
    try:
        gpus, gpu_fault = choose_gpus(device, models), None
    except MachineFault as fault:  # the models that need no GPU can still be tried
        gpus, gpu_fault = [], str(fault)
    rows = []
    for model in models:
        terminal.say(f"Trying {model.name}.")
        if model.gpu and gpu_fault:
            outcome: dict[str, Any] = {"device": "cuda", "problem": gpu_fault}
        else:
            outcome = _trial(model, setup, LocalPool(1, gpus, hide_gpus=device == "cpu"))
        rows.append({"model": model.name, "passed": "problem" not in outcome, **outcome})
    return pd.DataFrame(rows, columns=["model", "device", "passed", "seconds", "problem"])


def _trial(model: ModelSpec, setup: ModelSetup, pool: LocalPool) -> dict[str, Any]:
    device = "cuda" if model.gpu and pool.gpus else "cpu"
    try:
        records = trial_fits(_brief(setup.ready(model)), pool)
    except (Unavailable, MachineFault) as error:
        return {"device": device, "problem": str(error)}
    for record in records:
        if record.reason:
            problem = f"Its {record.key} failed ({record.reason}: {record.message})."
            return {
                "device": device,
                "problem": f"{problem} A run would score it as a loss. Fix it or leave it out.",
            }
        if failed := record.artifacts.get("members failed"):
            problem = f"In its {record.key}, members failed ({listed(failed)})."
            return {"device": device, "problem": f"{problem} Check that each of them is installed whole."}
    seconds = sum((record.fit_seconds or 0) + (record.predict_seconds or 0) for record in records)
    return {"device": device, "seconds": round(seconds, 2)}


def _brief(model: ModelSpec) -> ModelSpec:
    return model.within(_AUTOML_SECONDS_IN_A_TEST) if isinstance(model, AutoML) else model


def _facts(model: ModelSpec, weights: str | None) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "model": model.name,
        "family": model.family,
        "tasks": ", ".join(model.tasks),
        "gpu": model.gpu,
    }
    if not isinstance(base := model.base, BuiltinModel):
        return facts | {"ready": True}
    steps = []
    if unmet(base.requires):
        steps.append(base.install_command())
    if base.weights and base.absent_weights(weights_folder(weights)):
        option = f" --weights {shlex.quote(weights)}" if weights else ""
        steps.append(f"widebench models --fetch {base.name}{option}")
    facts |= {key: getattr(base, key) for key in ("feature_limit", "class_limit", "licence", "summary")}
    sets = [name for name, members in SETS.items() if model.name in members]
    return facts | {"sets": ", ".join(sets), "ready": not steps, "next_step": " && ".join(steps) or None}


def _plugin_facts(name: str) -> dict[str, Any]:
    try:
        facts = _facts(named([name])[0], None)
    except UserError as error:
        facts = {"model": name, "ready": False, "next_step": str(error)}
    if package := plugins()[name].dist:
        facts |= {"summary": f"From {package.name}", "licence": package.metadata.json.get("license_expression")}
    return facts
