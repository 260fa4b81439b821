"""The model behind some of a run's results, found again."""

from widebench.engine.outdated import earlier_versions
from widebench.errors import UserError
from widebench.models.builtin import ModelSetup
from widebench.models.catalogue import named, plugins
from widebench.models.spec import ModelSpec
from widebench.models.user.code import split_reference
from widebench.models.variants import split_steps, stored_variant
from widebench.store.run import Run
from widebench.workflows.run.study import Study, saved_study


def stored_model(run: Run, name: str, given: ModelSpec | None = None) -> ModelSpec:
    """Return the model or variant that gave the run's results under this name, unchanged and ready to be fitted."""
    identity, study = run.models[name].identity, saved_study(run.folder) or Study()
    base = given.base if given else builtin_behind(run, name)
    if base is None:
        base = _users_model(run, identity.get("variant of", name), study)
    model = ModelSetup(study.weights, study.offline).ready(stored_variant(identity, base))
    if name in earlier_versions(run, [model]):
        raise UserError(
            f"widebench has changed {name} since {run.folder} was run, so its scores are those of an earlier version. "
            f"Repeat the command that made the run, with --refit {base.name} or with another --out."
        )
    if model.identity() != identity:
        raise UserError(
            f"The code or the settings of model {name!r} have changed since {run.folder} was run, so its scores are "
            f"those of another model. Restore it, or run again with --refit {base.name}."
        )
    return model


def builtin_behind(run: Run, name: str) -> ModelSpec | None:
    """Return the built-in model behind a name in the run, without a variant's steps. A user's namesake has none."""
    identity = run.models[name].identity
    return named([identity.get("variant of", name)])[0] if "adapter revision" in identity else None


def _users_model(run: Run, name: str, study: Study) -> ModelSpec:
    files = [request for request in study.models if isinstance(request, str) and split_reference(request)]
    for request in (*run.given_models, *(split_steps(file)[0] for file in files)):
        if (model := named([request])[0]).name == name:
            return model
    if name in plugins():
        return named([name])[0]
    raise UserError(
        f"{run.folder} does not say where model {name!r} is, as happens when it was given in Python. "
        "Pass the same estimator or wb.Model as model=, or use the run that wb.benchmark returned."
    )
