"""The linear models, as the catalogue lists them."""

from functools import partial
from pkgutil import resolve_name
from typing import Any

from widebench.models.builtin import BuiltinModel, compiled_model, for_tasks, lazily, product_model
from widebench.models.spec import Workload
from widebench.tasks import TASKS

_NORMALISED = "on features that were standardised or, if skewed, mapped to normal quantiles"
_RIDGE = "ridge regression of {target}, with the penalty chosen by squared error on {left_out}{calibrated}"


def _linear(kind: str, seed: int, **settings: Any) -> Any:
    from sklearn.pipeline import make_pipeline

    from widebench.models.estimators.scaling import SkewAwareScaler

    return make_pipeline(SkewAwareScaler(), resolve_name(f"sklearn.linear_model:{kind}")(**settings))


def _path_seconds(work: Workload) -> float:
    return 0.02 + (3e-4 * min(work.rows, 1_000) + 3e-8 * work.values) * max(1, work.classes - 1)


_path_model = partial(
    compiled_model,
    family="linear",
    makers=for_tasks(lazily("linear.lasso:Lasso")) | {"survival": lazily("linear.cox:LassoCox")},
    revision=2,
    seconds=_path_seconds,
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
    makers={
        # The default penalties are the paper's. The default tolerance stops short of the optimum on wide data.
        "classification": partial(_linear, "LogisticRegression", tol=1e-8, max_iter=10_000),
        "regression": partial(_linear, "Ridge"),
        "survival": lambda seed: lazily("linear.cox:RidgeCox")(penalty=1.0),
    },
    memory=lambda work: 40 * work.values,
    seconds=lambda work: 0.02 + 2e-5 * work.columns + 4e-7 * work.values,
)
LASSO = _path_model(
    name="lasso",
    summary="The lasso, with the penalty tuned",
    method="{regression} with a lasso penalty, chosen by {loss} in {folds}",
    released="1996",
    parameters={"l1_share": 1.0},
)
ELASTIC_NET = _path_model(
    name="elastic-net",
    summary="Half lasso, half ridge, with the penalty tuned",
    method="{regression} with an elastic-net penalty (half lasso, half ridge), chosen by {loss} in {folds}",
    released="2005",
    parameters={"l1_share": 0.5},
)
RIDGE = product_model(
    name="ridge-cv",
    family="linear",
    summary="Ridge, which on markers is GBLUP, with the penalty tuned",
    method={
        "classification": _RIDGE,
        "regression": _RIDGE,
        "survival": "Cox regression with a ridge penalty, chosen by {loss} in {folds}",
    },
    revision=2,
    released="1970",
    makers=for_tasks(lazily("linear.ridge:Ridge"), TASKS),
)
PLS = product_model(
    name="pls",
    family="linear",
    summary="Partial least squares (PLS-DA for classes), with up to 15 components",
    method="partial least squares on {target}, with up to 15 components chosen by {loss} in {folds}{scaled}",
    released="1983",
    revision=3,
    makers=for_tasks(lazily("linear.pls:PartialLeastSquares")),
)
SHRUNKEN_CENTROID = BuiltinModel(
    name="shrunken-centroid",
    family="linear",
    summary="Nearest shrunken centroids (PAM), with the threshold tuned",
    method="nearest shrunken centroids, with the threshold chosen by {loss} in {folds}{scaled}",
    released="2002",
    makers=for_tasks(lazily("linear.centroids:ShrunkenCentroids"), ["classification"]),
    takes_shared_arrays=True,
    revision=2,
    seconds=lambda work: 0.03 + 3e-7 * work.values,
)
