"""Which of a run's models widebench has changed since, so that their results must not be mixed with new ones."""

from collections.abc import Collection, Mapping, Sequence

from widebench.data.findings import Answer, OpenQuestions, question
from widebench.errors import listed
from widebench.models.builtin import BuiltinModel
from widebench.models.catalogue import plain_name
from widebench.models.spec import ModelSpec
from widebench.store.records import ModelRecord
from widebench.store.run import Run

_REVISION = "adapter revision"  # in the identity of every built-in model


def present_name(record: ModelRecord) -> str:
    """Return the name that a stored model has today. A user's model keeps its own, whatever that is."""
    return plain_name(record.name) if _REVISION in record.identity else record.name


def earlier_versions(run: Run, models: Sequence[ModelSpec]) -> dict[str, ModelSpec]:
    """Return the built-in models of which the run holds an earlier version, by the run's name for each."""
    by_name = {model.name: model for model in models if isinstance(model.base, BuiltinModel)}
    found = {}
    for name, record in run.models.items():
        model = by_name.get(present_name(record)) if _REVISION in record.identity else None
        if model and (model.name != name or record.identity[_REVISION] < model.identity()[_REVISION]):
            found[name] = model
    return found


def earlier_variants(run: Run, models: Sequence[ModelSpec]) -> dict[str, ModelSpec]:
    """Return the same for the run's variants of these models, such as the blend@log that `auto` once tried."""
    by_name = {model.name: model for model in models if isinstance(model, BuiltinModel)}
    found: dict[str, ModelSpec] = {}
    for name, record in run.models.items():
        model = by_name.get(plain_name(record.identity.get("variant of", ""))) if _REVISION in record.identity else None
        if model and record.identity[_REVISION] < model.revision:
            found[name] = model
    return found


def ask_before_replacing(run: Run, outdated: Mapping[str, ModelSpec], refit: Collection[str]) -> None:
    """Raise `OpenQuestions` unless all the outdated models are to be refitted. Their results may be published."""
    if not (unasked := {name: model for name, model in outdated.items() if model.name not in refit}):
        return
    changed = []
    for name, model in unasked.items():
        fault = model.fault_of(run.models[name].identity) if isinstance(model, BuiltinModel) else None
        changed.append(f"{name} (as {fault})" if fault else name)
    names = ",".join(dict.fromkeys([*refit, *(model.base.name for model in unasked.values())]))
    message = (
        f"widebench has changed {listed(changed, most=30)} since {run.folder} was run, and old results cannot be "
        "mixed with new ones."
    )
    replace = Answer("To replace the old results, in every cell of the folder", ("--refit", names), ("--refit",))
    keep = Answer("To keep them, and begin a new run", ("--out", f"{run.folder.resolve()}-new"), ("--out",))
    raise OpenQuestions([question("changed_models", message, replace, keep)])


def fitted_without_groups(run: Run, models: Sequence[ModelSpec]) -> list[str]:
    """Return the users' models that take groups and that widebench 0.1 fitted, as it did not always pass them."""
    if all(record.groups is None for record in run.datasets.values()):
        return []
    environments = run.environments_by_model()
    return [
        model.name
        for model in models
        if model.base.takes_groups
        and any(made.get("widebench") == "0.1.0" for made in environments.get(model.name, ()))
    ]
