"""Facts and warnings about stored results that take knowledge of the models, which the analysis does without."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from widebench.analysis.inputs.result_set import ResultSet
from widebench.datasets.registry.entries import registry
from widebench.errors import counted, listed
from widebench.models.blend import BLEND
from widebench.models.catalogue import BUILTIN, builtin_named
from widebench.models.pretrained import AUTOGLUON
from widebench.store.database import DATABASE
from widebench.store.run import Run

_SAW_REAL_TABLES = re.compile(r"tabdpt|real.?tabpfn", re.IGNORECASE)  # as other tools name them


def with_model_warnings(results: ResultSet, inputs: Iterable[Any]) -> ResultSet:
    """Return the results with their models' licences, warning of faulty adapters and of members AutoGluon lacked."""
    models = results.description["models"] if results.description else {}
    found = [*_corrections(models), *_home_advantage(results)]
    if AUTOGLUON.name in models:
        found += _absent_members(_runs(inputs))
    facts = pd.DataFrame([_facts(name, results.identity(name)) for name in results.models.index], results.models.index)
    given = results.models[facts.columns].astype(object)
    described = results.models.assign(**given.where(given.notna(), facts))
    return replace(results, models=described, warnings=[*results.warnings, *found])


def _facts(name: str, identity: Mapping[str, Any]) -> dict[str, str | None]:
    ours = builtin_named(identity.get("variant of", name)) if "adapter revision" in identity else None
    seen = ours.saw_real_tables if ours else _SAW_REAL_TABLES.search(name)
    described = {key: getattr(ours, key, None) for key in ("summary", "licence")}
    return described | {"pretrained_on": "real public tables" if seen else None}


def _corrections(models: Mapping[str, Any]) -> Iterator[str]:
    for name, about in models.items():
        if name in BUILTIN and (fault := BUILTIN[name].fault_of(about["identity"])):
            yield (
                f"The results of {name} come from an adapter that has since been corrected: {fault}. "
                f"To replace them, run again with --refit {name}."
            )


def _home_advantage(results: ResultSet) -> Iterator[str]:
    """Warn where our blend is ranked on tables that it was settled on."""
    if len(results.datasets) > 1 and BLEND.name in results.models.index and results.identity(BLEND.name):
        known = registry()
        every, unseen = ({entry.id for entry in known.members(suite)} for suite in ("open", "open-unseen"))
        if seen := (every - unseen) & set(results.datasets.index):
            others = " '--datasets open-unseen' ranks on the others." if unseen <= set(results.datasets.index) else ""
            yield (
                f"widebench's own models, such as blend, were settled on {len(seen)} of the {len(results.datasets)} "
                f"datasets, which may flatter them.{others}"
            )


def _runs(inputs: Iterable[Any]) -> Iterator[Run]:
    for item in inputs:
        if isinstance(item, Run):
            yield item
        elif isinstance(item, str | PathLike):
            path = Path(item).expanduser()
            if path.name == DATABASE or (path / DATABASE).is_file():
                yield Run(path)


def _absent_members(runs: Iterable[Run]) -> Iterator[str]:
    units: dict[str, Counter[str]] = {"skipped": Counter(), "failed": Counter()}
    for run in runs:
        artifacts = run.artifacts()
        for fate, counts in units.items():
            lists = artifacts.loc[(artifacts["model"] == AUTOGLUON.name) & (artifacts["name"] == f"members {fate}")]
            counts.update(entry.partition(":")[0] for entries in lists["value"] for entry in entries)
    for fate, counts in units.items():
        if counts:
            members = listed(f"{member} in {counted(count, 'unit')}" for member, count in counts.items())
            why = "that failed" if fate == "failed" else "that it does not use on such a table"
            yield f"{AUTOGLUON.name} went without members {why}: {members}. A run's artifacts() say which it had."
