"""The built-in models, their sets, and the ways a user can name a model."""

from collections.abc import Iterable
from typing import Any

from widebench.errors import UserError, listed, require_known
from widebench.models.boosting import LIGHTGBM, XGBOOST
from widebench.models.constant import CONSTANT
from widebench.models.files import load_object, split_reference
from widebench.models.forests import EXTRA_TREES, RANDOM_FOREST
from widebench.models.linear import LINEAR
from widebench.models.neighbours import KNN
from widebench.models.spec import ModelSpec
from widebench.models.user import Model, declared_task

_STANDARD = (CONSTANT, LINEAR, KNN, RANDOM_FOREST, EXTRA_TREES, LIGHTGBM, XGBOOST)
BUILTIN = {model.name: model for model in _STANDARD}
SETS = {"standard": [model.name for model in _STANDARD]}


def resolve(requests: Iterable[Any]) -> list[ModelSpec]:
    """The models for some names, sets, file.py:name references and estimators. The baseline is always first."""
    chosen: dict[str, ModelSpec] = {CONSTANT.name: CONSTANT}
    for request in requests:
        for one in SETS.get(request, [request]) if isinstance(request, str) else [request]:
            if isinstance(one, str) and one in (model.reference for model in chosen.values()):
                continue
            model = _model(one)
            if model.name in chosen:
                raise UserError(f"Two models are named {model.name!r}. Rename one with wb.Model('name', ...).")
            if missing := model.missing_libraries():
                raise UserError(
                    f"Model {model.name!r} needs {listed(missing)}, which is not installed. "
                    f"Run 'pip install {' '.join(missing)}', or leave the model out with --models."
                )
            chosen[model.name] = model
    return list(chosen.values())


def _model(request: Any) -> ModelSpec:
    if not isinstance(request, str):
        return _as_model(request, type(request).__name__)
    if reference := split_reference(request):
        model = _as_model(load_object(*reference), reference[1])
        model.reference = request
        return model
    require_known("model", request, [*BUILTIN, *SETS])
    return BUILTIN[request]


def _as_model(candidate: Any, name: str) -> Model:
    if isinstance(candidate, Model):
        return candidate.frozen()
    task = None if isinstance(candidate, type) else declared_task(candidate)
    if task is None:
        raise UserError(
            f"{name!r} is not an instance of a scikit-learn classifier or regressor. If it has fit and predict, "
            f"say which it is: wb.Model({name!r}, classifier=...)."
        )
    return (
        Model(name, classifier=candidate) if task == "classification" else Model(name, regressor=candidate)
    ).frozen()
