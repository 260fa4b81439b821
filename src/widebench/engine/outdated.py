"""Which of a run's models widebench has changed since, so that their results must not be mixed with new ones."""

from collections.abc import Collection, Sequence

from widebench.errors import UserError, listed
from widebench.models.builtin import BuiltinModel
from widebench.models.catalogue import plain_name
from widebench.models.spec import ModelSpec
from widebench.protocol.grid import Cell
from widebench.store.records import ModelRecord
from widebench.store.run import Run


def present_name(record: ModelRecord) -> str:
    """Return the name that a stored model has today. A user's model keeps its own, whatever that is."""
    return plain_name(record.name) if "adapter revision" in record.identity else record.name


def earlier_versions(run: Run, models: Sequence[ModelSpec]) -> dict[str, str]:
    """Return the run's names for earlier versions of these models, each with the model's name today."""
    by_name = {model.name: model for model in models}
    found = {}
    for name, record in run.models.items():
        model = by_name.get(present_name(record))
        if model and (model.name != name or _is_revised(record, model) or _lacked_groups(run, model)):
            found[name] = model.name
    return found


def _is_revised(record: ModelRecord, model: ModelSpec) -> bool:
    """Return whether a built-in model has a later revision. One with weights is too dear to fit again unasked."""
    base = model.base
    if not isinstance(base, BuiltinModel) or base.weights:
        return False
    return record.identity.get("adapter revision", base.revision) < base.revision


def _lacked_groups(run: Run, model: ModelSpec) -> bool:
    """Return whether widebench 0.1 fitted it, which did not always pass the groups to a user's model."""
    if not model.base.takes_groups or all(record.groups is None for record in run.datasets.values()):
        return False
    return any(made.get("widebench") == "0.1.0" for made in run.environments_by_model().get(model.name, ()))


def refuse_losing_results(
    run: Run, outdated: dict[str, str], datasets: Collection[str], cells: Collection[Cell]
) -> None:
    """Raise `UserError` if fitting these models again on the datasets and cells would not replace all their results."""
    units = run.units()
    units = units[units["model"].isin(outdated) & (units["status"] == "ok")]
    lost = {
        outdated[unit.model]
        for unit in units.itertuples()
        if unit.dataset not in datasets or Cell(unit.features, unit.samples) not in cells
    }
    if lost:
        raise UserError(
            f"widebench has changed {listed(sorted(lost))} since {run.folder} was run, and this command would not "
            f"replace all the old results. Pass --refit {','.join(sorted(lost))} to delete them on every dataset and "
            "in every cell, or another --out to keep them."
        )
