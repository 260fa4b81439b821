"""The models that compare a sample with training samples, as the catalogue lists them."""

from functools import partial
from typing import Any

from widebench.models.builtin import BuiltinModel, for_tasks, lazily, product_model
from widebench.tasks import TASKS

_KERNEL = "a radial kernel, or Tanimoto's for sparse bits"
_SVM = (
    f"a least-squares support-vector machine with {_KERNEL}, its penalty and any width chosen by squared error on "
    "{left_out}{calibrated}"
)


def _knn(kind: str, seed: int, *, k: int) -> Any:
    from sklearn.pipeline import make_pipeline

    from widebench.models.estimators import medians
    from widebench.models.kernel import neighbours

    return make_pipeline(medians.MedianImputer(), getattr(neighbours, kind)(n_neighbors=k))


KNN = BuiltinModel(
    name="knn",
    takes_shared_arrays=True,
    family="neighbours",
    holds_rows=True,
    summary="5 nearest neighbours by Euclidean distance, unscaled",
    released="1967",
    makers={
        "classification": partial(_knn, "NeighboursClassifier"),
        "regression": partial(_knn, "NeighboursRegressor"),
    },
    parameters={"k": 5},
    seconds=lambda work: 0.01 + 1e-7 * work.values,
)
WIDE_KNN = product_model(
    name="wide-knn",
    family=KNN.family,
    holds_rows=True,
    summary="Nearest neighbours, with their number tuned",
    method="nearest neighbours weighted by rank, their number (1 to 64) chosen by the squared error of predicting "
    "each training sample from the rest{others}",
    revision=2,
    released=KNN.released,
    makers=for_tasks(lazily("kernel.neighbours:TunedNeighbours")),
)
SVM = BuiltinModel(
    name="svm",
    family="kernel",
    holds_rows=True,
    summary="Support vectors, with the kernel (linear or radial) and C tuned",
    method="a support-vector machine, with the kernel (linear or radial) and C chosen by {loss} in {folds}{scaled}",
    released="1995",
    makers=for_tasks(lazily("kernel.svm:SupportVectors")),
    takes_shared_arrays=True,
    revision=2,
    memory=lambda work: 30 * work.rows**2,
    seconds=lambda work: 0.1 + 3e-7 * work.values + work.rows**2 * (2e-6 + 1e-10 * work.columns),
)
WIDE_SVM = product_model(
    name="wide-svm",
    family="kernel",
    holds_rows=True,
    summary="Least-squares support vectors, with a radial kernel, or Tanimoto's for sparse bits",
    method={
        "classification": _SVM,
        "regression": _SVM,
        "survival": "Cox regression on " + _KERNEL + ", with a ridge penalty chosen by {loss} in {folds}",
    },
    revision=2,
    released="1999",
    makers=for_tasks(lazily("kernel.least_squares:LeastSquaresSvm"), TASKS),
)
