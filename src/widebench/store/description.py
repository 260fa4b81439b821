"""What can be said about a run without showing any sample."""

from collections.abc import Sequence
from typing import Any

from widebench.store.merging import shared_point
from widebench.store.run import Run


def describe(runs: Sequence[Run]) -> dict[str, Any]:
    """Return their datasets, models, signatures and environments as JSON data. They must agree where they overlap."""
    datasets = {}
    for name in dict.fromkeys(name for run in runs for name in run.datasets):
        records = [run.datasets[name] for run in runs if name in run.datasets]
        facts = max(records, key=lambda record: record.is_spoilt).facts  # a fault that one run knows of spoils all
        datasets[name] = facts.as_json() | {"repeats": max(record.repeats for record in records)}
    environments = [environment for run in runs for environment in run.environments()]
    models = {
        name: vars(record) | {"weights": record.weights_digests, "environments": []}
        for run in runs
        for name, record in run.models.items()
    }
    for run in runs:
        for name, used in run.environments_by_model().items():
            models[name]["environments"] += [one for one in used if one not in models[name]["environments"]]
    absent = {pair for run in runs for pair in run.left_out()}
    signatures: dict[str, dict[str, Any]] = {}
    for run in runs:
        for dataset, model, content in run.signatures():
            signatures.setdefault(dataset, {}).setdefault(model, content)
    return {
        "datasets": datasets,
        "point": shared_point(runs),
        "signatures": signatures,
        "models": models,
        "left_out": {
            kind: sorted(name for its_kind, name in absent if its_kind == kind and name not in present)
            for kind, present in {"dataset": datasets, "model": models}.items()
        },
        "environments": [one for position, one in enumerate(environments) if one not in environments[:position]],
    }
