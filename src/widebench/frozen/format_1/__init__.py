"""The migration of model files of format 1, which kept a model as the attributes of widebench's classes."""

import io
import json
import pickle
import random
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widebench.frozen import objects
from widebench.frozen.contents import Fitted, usable
from widebench.frozen.estimators import UsersEstimator
from widebench.frozen.format_1.states import TASK_OF_CLASS, predictor_of, steps_of
from widebench.frozen.known_samples import KnownSamples
from widebench.frozen.probes import Probes
from widebench.frozen.summary import CovariateSummary, Summary
from widebench.frozen.trained_on import TrainedOn
from widebench.models.forms import Affine, Chain, Curves, Fill, Logs, NormalScores, Predictor, Rounded, Softmax, Take

Arrays = Mapping[str, NDArray]
_ANY_CLASS = ("",)
_OUR_CLASSES = ("widebench.models.estimators.", "widebench.tasks.survival.")


def card(facts: dict[str, Any]) -> dict[str, Any]:
    """Return the card's facts in the present format."""
    is_builtin = facts["predicts_likeliest_class"]
    facts = {key: value for key, value in facts.items() if key not in ("coded_labels", "predicts_likeliest_class")}
    if not is_builtin and facts["holds"] != "rows":  # which was guessed from the names of a user's attributes
        facts["holds"] = "unknown"
    is_forest = facts["model"].startswith(("random-forest", "extra-trees", "wide-forest"))
    if facts["holds"] == "summaries" and (facts["task"] == "survival" or (is_forest and facts["task"] == "regression")):
        facts["holds"] = "values"  # the times of events, or each patient's outcome in leaves
    missing = [*facts["reading"].get("missing", ()), "<*", ">*", "≤*", "≥*"]  # as "<0.05" was read in its training
    return facts | {"reading": facts["reading"] | {"missing": missing}}


def needs_trust(facts: dict[str, Any], arrays: Arrays) -> str | None:
    """Return the name of a part that is kept as a pickle, if any is."""
    return (facts["needs_trust"] or "a pickle") if "pickle/estimator" in arrays else None


def fitted(facts: dict[str, Any], arrays: Arrays) -> Fitted:
    """Return what was learned, with a model that is ready to predict. If it needs trust, this runs its code."""
    groups: dict[str, dict[str, NDArray]] = {}
    for path, array in arrays.items():
        group, name = path.split("/")
        groups.setdefault(group, {})[name] = array
    trained = TrainedOn(
        CovariateSummary(**groups["covariates"]),
        tuple(Summary(**group) for name, group in groups.items() if name.startswith("summary-")),
        KnownSamples.of_digests(**groups["known"]),
    )
    probes = Probes(**groups["probes"]) if "probes" in groups else None
    formula = _formula(groups["formula"]) if "formula" in groups else None
    if facts["predicts_likeliest_class"]:  # which every built-in model does, and no user's
        return Fitted(trained, usable(lambda: predictor_of(_loaded(groups, _ANY_CLASS)), formula, probes), None, probes)
    fallback = formula or _users_forest(groups, probes)
    model = usable(lambda: _users_estimator(_loaded(groups, _OUR_CLASSES), facts), fallback, probes)
    return Fitted(trained, model, fallback, probes)


def _users_forest(groups: Mapping[str, Arrays], probes: Probes | None) -> Predictor | None:
    """Return a user's estimator as forms, if it has only parts that built-in models have, as a plain forest does."""
    if probes and "pickle" not in groups:
        with suppress(LookupError, AttributeError, TypeError, ValueError):
            if probes.are_passed_by(predictor := predictor_of(_loaded(groups, _ANY_CLASS))):
                return predictor
    return None


def _loaded(groups: Mapping[str, Arrays], standing_in_for: tuple[str, ...]) -> Any:
    """Return the stored estimator. In a pickle, only widebench's classes get stand-ins."""
    if "pickle" in groups:
        return _Unpickler(io.BytesIO(groups["pickle"]["estimator"].tobytes())).load()
    return _decoded(groups["estimator"], standing_in_for)


def _users_estimator(estimator: Any, facts: dict[str, Any]) -> UsersEstimator:
    steps, estimator = steps_of(estimator)
    labels = np.arange(len(facts["classes"])) if facts["coded_labels"] else np.array(facts["classes"])
    if facts["task"] != "survival":
        return UsersEstimator(steps, estimator, facts["task"], labels)
    curves = Curves(**vars(estimator.curves_))
    return UsersEstimator(steps, estimator.estimator, "survival", labels, curves, estimator.has_curves_)


def _decoded(arrays: Arrays, standing_in_for: tuple[str, ...]) -> Any:
    """Return the stored estimator, with stand-ins for the classes whose paths begin in one of these ways."""

    stand_in = partial(_stand_in, may_predict=standing_in_for == _OUR_CLASSES)

    def definition(name: str) -> Any:
        return stand_in(name) if name.startswith(standing_in_for) else objects.MAKERS["name"](name)

    def instance(name: str, arguments: Any, state: Any, items: Any) -> Any:
        if not name.startswith(standing_in_for):
            return objects.MAKERS["instance"](name, arguments, state, items)
        made = stand_in(name)()
        vars(made).update(state if isinstance(state, dict) else {})
        return made

    makers: dict[str, Any] = objects.MAKERS | {
        "array": arrays.__getitem__,
        "name": definition,
        "instance": instance,
        "lightgbm": lambda text: text.tobytes().decode(),
        "xgboost": lambda raw: import_module("xgboost").Booster({"nthread": 1}, model_file=bytearray(raw.tobytes())),
    }
    return objects.decode(json.loads(arrays["tree"].tobytes()), makers)


@cache
def _stand_in(path: str, may_predict: bool) -> type:
    """Return a class that has the name of this one, and only holds attributes, unless it is a whole model."""
    if (name := path.rpartition(".")[2]) not in (*TASK_OF_CLASS, "Selecting") or not may_predict:
        return type(name, (), {})
    from widebench.frozen.format_1.whole_model import WholeModel  # which loads scikit-learn

    return type(name, (WholeModel,), {})


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("widebench.models.user_code", "_global_generator"):
            return (random.shuffle.__self__, np.random.permutation.__self__).__getitem__  # type: ignore[attr-defined]
        return (
            _stand_in(name, may_predict=True)
            if f"{module}.".startswith(_OUR_CLASSES)
            else super().find_class(module, name)
        )


def _formula(stored: Arrays) -> Predictor:
    """Return a stored formula as a model."""
    units = stored.get("log_units", np.zeros(len(stored["columns"]))).astype(np.float32)
    steps = [
        Take(stored["columns"]),
        Fill(stored["fill"]),
        *([Logs(units, units > 0, per_million=False, covariates=0)] if "log_units" in stored else []),
        NormalScores(np.flatnonzero(stored["ranked"]), stored["quantiles"]),
        Affine(stored["weights"], stored["intercept"]),
    ]
    if curves := {name.removeprefix("curves_"): array for name, array in stored.items() if name.startswith("curves_")}:
        return Predictor(Chain((*steps, Rounded())), "risks", Curves(**curves))  # type: ignore[arg-type]
    if stored["link"] == "softmax":
        return Predictor(Chain((*steps, Softmax())), "probabilities")
    return Predictor(Chain(tuple(steps)), "decisions" if stored["link"] == "margin" else "values")
