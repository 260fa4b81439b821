"""The built-in models, their sets, and the ways a user can name a model."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import cache
from importlib import metadata
from typing import Any

from widebench.errors import UserError, require_known
from widebench.models.blend import BLEND, BLEND_NO_ROWS
from widebench.models.builtin import BuiltinModel, ModelSetup, Unavailable, for_tasks, lazily
from widebench.models.kernel import KNN, SVM, WIDE_KNN, WIDE_SVM
from widebench.models.linear import ELASTIC_NET, LASSO, LINEAR, PLS, RIDGE, SHRUNKEN_CENTROID
from widebench.models.neural import MLP, REALMLP, TABM
from widebench.models.pretrained import AUTOGLUON, FOUNDATION, TABPFN_3_5
from widebench.models.spec import ModelSpec
from widebench.models.trees import CATBOOST, EXTRA_TREES, LIGHTGBM, RANDOM_FOREST, WIDE_BOOSTING, WIDE_FOREST, XGBOOST
from widebench.models.user import ARGUMENT_OF_TASK, Model, declared_task
from widebench.models.user.code import instantiate, load_object, split_reference
from widebench.models.variants import split_steps, with_steps
from widebench.tasks import TASKS

ENTRY_POINTS = "widebench.models"

CONSTANT = BuiltinModel(
    name="constant",
    family="baseline",
    role="baseline",
    summary="The class shares, the mean, or the Kaplan-Meier curve",
    method={
        "classification": "the training samples' class shares",
        "regression": "the training samples' mean",
        "survival": "the training samples' Kaplan-Meier curve",
    },
    makers=for_tasks(lazily("estimators.constant:Featureless"), TASKS),
    seconds=lambda work: 0.005,
)
_STANDARD = (CONSTANT, LINEAR, KNN, RANDOM_FOREST, EXTRA_TREES, LIGHTGBM, XGBOOST)
_PAPER = (*_STANDARD, CATBOOST, MLP, REALMLP, TABM, *FOUNDATION, AUTOGLUON)
_BIO = (LASSO, ELASTIC_NET, SVM, PLS, RIDGE, SHRUNKEN_CENTROID)
_IN_NO_SET = (WIDE_SVM, WIDE_KNN, WIDE_FOREST, WIDE_BOOSTING, BLEND, BLEND_NO_ROWS, TABPFN_3_5)
BUILTIN = {model.name: model for model in (*_PAPER, *_BIO, *_IN_NO_SET)}
COVARIATES_ONLY = replace(
    LINEAR,
    name="covariates-only",
    role="reference",
    summary="An unpenalised linear model of the covariates alone",
    method="unpenalised {regression} of the covariates alone",
    released=None,
    uses_features=False,
)
OTHER_NAMES = {
    "gblup": "ridge-cv",
    "wide-ridge": "ridge-cv",
    "wide-lasso": "lasso",
    "wide-elastic-net": "elastic-net",
    "wide-pls": "pls",
}
SETS = {
    name: [model.name for model in members]
    for name, members in {"standard": _STANDARD, "bio": _BIO, "paper": _PAPER}.items()
}


def builtin_named(name: str) -> BuiltinModel | None:
    """Return the built-in model that has this among its names, if any."""
    return COVARIATES_ONLY if name == COVARIATES_ONLY.name else BUILTIN.get(OTHER_NAMES.get(name, name))


def plain_name(name: str) -> str:
    """Return the name that a run gives to a model or a variant, from any of its names.

    >>> plain_name("gblup@top20")
    'ridge-cv@top20'
    """
    base, at, steps = name.partition("@")
    return OTHER_NAMES.get(base, base) + at + steps


def name_among(name: str, known: Collection[str]) -> str:
    """Return the one of some results' models that a name stands for, or the name itself if there is none.

    >>> name_among("wide-lasso", ["lasso"]), name_among("lasso", ["wide-lasso"])
    ('lasso', 'wide-lasso')
    """
    candidates = name, plain_name(name), *(other for other in known if plain_name(other) == plain_name(name))
    return next((candidate for candidate in candidates if candidate in known), name)


def plugins() -> dict[str, metadata.EntryPoint]:
    """Return other packages' models. None can take a built-in name."""
    points = metadata.entry_points(group=ENTRY_POINTS)
    return {point.name: point for point in points if not builtin_named(point.name) and point.name not in SETS}


def resolve(
    requests: Iterable[Any], setup: ModelSetup, optional: Iterable[str] = ()
) -> tuple[list[ModelSpec], dict[str, str]]:
    """Return the models for some names, sets, file.py:name references and estimators, the constant model first.

    Also return why each of the `optional` models and members of sets cannot run here. For any other, raise.
    """
    requests = list(requests)
    by_name = {plain_name(split_steps(request)[0]) for request in requests if isinstance(request, str)}
    wanted = named([CONSTANT.name, *requests, *optional])
    chosen, left_out = {}, {}
    # Those that can stop the run come first, so that it stops before any download for a set.
    for model in sorted(wanted, key=lambda model: model.base.name not in by_name):
        try:
            chosen[model.name] = setup.ready(model)
        except Unavailable as error:
            if model.base.name in by_name:
                raise
            left_out[model.name] = error.obstacle
    return [chosen[model.name] for model in wanted if model.name in chosen], left_out


def named(requests: Iterable[Any]) -> list[ModelSpec]:
    """Return each model once, whether or not it can run here."""
    models: dict[str, ModelSpec] = {}
    load = cache(_model)  # a user's file is run once
    for request in requests:
        for model in _members(request, load) if isinstance(request, str) else [_model(request)]:
            known = models.setdefault(model.name, model)
            if known is not model and (model.reference is None or model.reference != known.reference):
                raise UserError(f"Two models are named {model.name!r}. Rename one with wb.Model('name', ...).")
    return list(models.values())


def _members(request: str, load: Callable[[str], ModelSpec]) -> list[ModelSpec]:
    """Return the models that a name or a set stands for, with any steps that follow it."""
    name, steps = split_steps(request)
    if name in SETS:
        return [with_steps(model, **steps) if model.role == "ranked" else model for model in map(load, SETS[name])]
    model = load(name)
    if steps and model.role != "ranked":
        raise UserError(f"{request!r} cannot be, as {name} is not ranked and has no variants. Write {name} alone.")
    return [with_steps(model, **steps)]


def _model(request: Any) -> ModelSpec:
    if isinstance(request, type):
        raise UserError(f"{request.__name__} is a class. Pass an instance of it: {request.__name__}().")
    if not isinstance(request, str):
        return _as_model(request, type(request).__name__)
    if builtin := builtin_named(request):
        return builtin
    if reference := split_reference(request):
        model = _as_model(load_object(*reference), reference[1])
    else:
        require_known("model", request, [*BUILTIN, COVARIATES_ONLY.name, *OTHER_NAMES, *SETS, *plugins()])
        point = plugins()[request]
        model = _as_model(instantiate(point.load, f"model {request!r} from {point.value}"), request)
        model.name = request
    model.reference = request
    return model


def _as_model(candidate: Any, name: str) -> Model:
    if isinstance(candidate, Model):
        return candidate.snapshot()
    task = None if isinstance(candidate, type) else declared_task(candidate)
    if task is None:
        raise UserError(
            f"{name!r} is not an instance of a scikit-learn classifier or regressor. If it has fit and predict, "
            f"say which it is: wb.Model({name!r}, classifier=...)."
        )
    return Model(name, **{ARGUMENT_OF_TASK[task]: candidate}).snapshot()
