"""The tuning inside a user's estimator: giving it the groups, and reading what it chose."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import RFECV
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from widebench.models.estimators.estimator import takes_groups


def group_arguments(estimator: Any) -> list[str]:
    """Return the arguments of `fit` by which the groups reach the parts of an estimator that take them.

    scikit-learn's metadata routing is not used: it is a global switch, which would change the user's own code too.
    """
    if takes_groups(estimator):
        return ["groups"]
    if isinstance(estimator, TransformedTargetRegressor):
        return group_arguments(estimator.regressor)
    names = []
    if isinstance(estimator, Pipeline):
        for name, step in estimator.steps:
            names += [f"{name}__{argument}" for argument in group_arguments(step)]
            if hasattr(step, "fit_resample"):  # later steps get other rows
                break
    if isinstance(estimator, BaseSearchCV | RFECV) and _splits_by_group(estimator.cv):
        names.append("groups")
    if isinstance(estimator, BaseSearchCV):
        # A search keeps "groups" for its splitter, and a step that it swaps may take none.
        swapped = tuple(f"{name}__" for name in _searched(estimator))
        inner = group_arguments(estimator.estimator)
        names += [name for name in inner if name != "groups" and not name.startswith(swapped)]
    return names


def _searched(search: Any) -> set[str]:
    grids = getattr(search, "param_grid", getattr(search, "param_distributions", {}))
    return set(grids) if isinstance(grids, Mapping) else {name for grid in grids for name in grid}


def _splits_by_group(cv: Any) -> bool:
    """Return whether it is one of scikit-learn's group splitters, or a user's own splitter, which may be one."""
    if type(cv).__module__.startswith("sklearn."):
        return bool(get_routing_for_object(cv).consumes("split", ["groups"]))
    return hasattr(cv, "get_n_splits")


def splitting_by_row(estimator: Any) -> list[str]:
    """Return the class names of the parts that cross-validate without regard to groups."""
    parts = [estimator, *getattr(estimator, "get_params", dict)().values()]
    tuners = [part for part in parts if hasattr(part, "cv") and not takes_groups(part)]
    return [type(part).__name__ for part in tuners if str(part.cv) != "prefit" and not _splits_by_group(part.cv)]


def best_parameters(fitted: Any) -> dict[str, Any]:
    """Return the `best_params_` of the searches in a fitted estimator, as values that a run can store."""
    if isinstance(fitted, TransformedTargetRegressor):
        return best_parameters(fitted.regressor_)
    found = {str(name): _storable(value) for name, value in getattr(fitted, "best_params_", {}).items()}
    if isinstance(fitted, Pipeline):
        for step_name, step in fitted.steps:
            for name, value in best_parameters(step).items():
                found[f"{step_name}__{name}" if name in found else name] = value
    return found


def _storable(value: Any) -> Any:
    """Return a number, a text or a sequence of them. Anything else may hold data, so only its name is kept."""
    items = value if isinstance(value, list | tuple) else [value]
    if all(map(np.isscalar, items)) and np.asarray(value).dtype.kind in "biufU":
        return value
    return "None" if value is None else str(getattr(value, "__name__", type(value).__name__))
