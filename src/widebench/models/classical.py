"""The classical models at fixed settings: the constant model, linear models, neighbours and forests."""

from functools import partial
from math import log2, sqrt
from pkgutil import resolve_name
from typing import Any

from widebench.models.builtin import BuiltinModel, for_tasks
from widebench.models.spec import Workload
from widebench.tasks import TASKS, TaskName

_FOREST = {"n_estimators": 300, "max_leaf_nodes": 15_000, "bootstrap": True}
_NORMALISED = "on features that were standardised or, if skewed, mapped to normal quantiles"


def _forest_methods(trees: str) -> dict[TaskName, str]:
    return {
        "classification": f"{trees}, each split trying the square root of the features",
        "regression": f"{trees}, each split trying every feature",
        "survival": f"{trees} on the log-rank scores, each split trying the square root of the features, with leaves "
        "of at least 5 samples",
    }


def _linear(kind: str, seed: int, **settings: Any) -> Any:
    from sklearn.pipeline import make_pipeline

    from widebench.models.estimators.scaling import SkewAwareScaler

    return make_pipeline(SkewAwareScaler(), resolve_name(f"sklearn.linear_model:{kind}")(**settings))


def cox(seed: int, **settings: Any) -> Any:
    """Return the survival form of a linear model."""
    from widebench.models.estimators.survival.cox import Cox

    return Cox(seed=seed, **settings)


def _knn(kind: str, seed: int, *, k: int) -> Any:
    from sklearn.pipeline import make_pipeline

    from widebench.models.estimators import medians, neighbours

    return make_pipeline(medians.MedianImputer(), getattr(neighbours, kind)(n_neighbors=k))


def _forest(kind: str, seed: int, **settings: Any) -> Any:
    return resolve_name(f"sklearn.ensemble:{kind}")(random_state=seed, **settings)


def _survival_forest(kind: str, seed: int, **settings: Any) -> Any:
    from widebench.models.estimators.survival.trees import SurvivalForest

    return SurvivalForest(_forest(kind, seed, max_features="sqrt", min_samples_leaf=5, **settings))


def _values_visited(work: Workload) -> float:
    """Return how many values one tree reads: every row, at every depth, in each column that a split tries."""
    return work.rows * log2(1 + work.rows) * (sqrt(work.columns) if work.classes or work.censored else work.columns)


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
    forms=for_tasks(lambda task, seed: TASKS[task].constant_model(), TASKS),
    seconds=lambda work: 0.005 + 2e-8 * work.values,
)
LINEAR = BuiltinModel(
    name="linear",
    takes_shared_arrays=True,
    family="linear",
    summary="Logistic or Cox regression (C = 1), or ridge (alpha = 1), on normalised columns",
    method={
        "classification": f"logistic regression with a ridge penalty (C = 1), {_NORMALISED}",
        "regression": f"ridge regression (alpha = 1), {_NORMALISED}",
        "survival": "Cox regression with a ridge penalty (C = 1), on standardised features",
    },
    released="1970",  # of ridge regression
    forms={
        # The default penalties are the paper's. The default tolerance stops short of the optimum on wide data.
        "classification": partial(_linear, "LogisticRegression", tol=1e-8, max_iter=10_000),
        "regression": partial(_linear, "Ridge"),
        "survival": partial(cox, penalty=1.0),
    },
    memory=lambda work: 40 * work.values,
    seconds=lambda work: 0.02 + 2e-5 * work.columns + 4e-7 * work.values,
)
KNN = BuiltinModel(
    name="knn",
    takes_shared_arrays=True,
    family="neighbours",
    holds_rows=True,
    summary="5 nearest neighbours by Euclidean distance, unscaled",
    released="1967",
    forms={"classification": partial(_knn, "NeighboursClassifier"), "regression": partial(_knn, "NeighboursRegressor")},
    parameters={"k": 5},
    seconds=lambda work: 0.01 + 1e-7 * work.values,
)
RANDOM_FOREST = BuiltinModel(
    name="random-forest",
    family="forest",
    summary="300 bootstrapped trees",
    method=_forest_methods("300 bootstrapped trees"),
    released="2001",
    forms={
        "classification": partial(_forest, "RandomForestClassifier", max_features="sqrt"),
        "regression": partial(_forest, "RandomForestRegressor", max_features=1.0),
        "survival": partial(_survival_forest, "RandomForestRegressor"),
    },
    parameters=_FOREST,
    seconds=lambda work: 0.4 + 1.3e-6 * (1.5 + log2(work.levels)) * _values_visited(work),
)
EXTRA_TREES = BuiltinModel(
    name="extra-trees",
    family="forest",
    summary="300 bootstrapped trees with random thresholds",
    method=_forest_methods("300 bootstrapped trees with random thresholds"),
    released="2006",
    forms={
        "classification": partial(_forest, "ExtraTreesClassifier", max_features="sqrt"),
        "regression": partial(_forest, "ExtraTreesRegressor", max_features=1.0),
        "survival": partial(_survival_forest, "ExtraTreesRegressor"),
    },
    parameters=_FOREST,
    seconds=lambda work: 0.35 + 3.5e-6 * _values_visited(work),
)
