"""Support-vector machines, over kernels that are computed once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel
from sklearn.svm import SVC, SVR

from widebench.models.estimators.tuned.search import Affine, Method, Scorer
from widebench.models.forms import Form
from widebench.models.forms.converters import support_vector_form

Setting = tuple[str, float]  # a kernel and C


def kernel(name: str, A: NDArray, B: NDArray) -> NDArray:
    """Return the similarities of rows, scaled by the number of columns so that one range of C suits any width."""
    return linear_kernel(A, B) / A.shape[1] if name == "linear" else rbf_kernel(A, B, gamma=1 / A.shape[1])


@dataclass(frozen=True)
class _Machine:
    fitted: Any
    kernel_name: str
    X: NDArray
    covariates: int = 0

    def __call__(self, X: NDArray) -> NDArray:
        count = self.covariates
        similarities = kernel(self.kernel_name, X[:, count:], self.X[:, count:])
        if count:
            similarities += _covariate_weight(self.fitted.C) * X[:, :count] @ self.X[:, :count].T
        return _scores(self.fitted, similarities)

    def form(self) -> Form:
        fitted = self.fitted
        covariates = self.covariates, _covariate_weight(fitted.C)
        solution = fitted.n_support_, fitted.dual_coef_, fitted.intercept_, len(getattr(fitted, "classes_", ()))
        return support_vector_form(self.kernel_name, self.X[fitted.support_], *covariates, *solution)


def _covariate_weight(C: float) -> float:
    """Return the weight of the covariates' linear kernel: enough to free them at any C. More would slow the solver."""
    return 4 * (1 + 1 / C)


def _scores(fitted: Any, similarities: NDArray) -> NDArray:
    if isinstance(fitted, SVR):
        return fitted.predict(similarities)[:, None]
    margins = fitted.decision_function(similarities)
    return np.column_stack([-margins, margins]) if margins.ndim == 1 else margins


class SupportVectors(Method):
    settings = tuple((name, C) for C in (0.1, 1, 10, 100) for name in ("linear", "radial"))
    setting_names = ("kernel", "C")

    def __init__(self, X: NDArray, y: NDArray, classes: int, covariates: int = 0) -> None:
        super().__init__(X, y, classes, covariates)
        self._kernels = {name: kernel(name, self.X, self.X) for name in ("linear", "radial")}

    def _similarities(self, setting: Setting, rows: NDArray, others: NDArray) -> NDArray:
        name, C = setting
        similarities = self._kernels[name][np.ix_(rows, others)]
        if self.covariates.size:
            similarities += _covariate_weight(C) * self.covariates[rows] @ self.covariates[others].T
        return similarities

    def path(self, rows: NDArray, settings: Sequence[Setting]) -> Iterator[_Machine]:
        X, covariates = self.design[rows], self.covariates.shape[1]
        for name, C in settings:
            machine = (SVC if self.classes else SVR)(kernel="precomputed", C=C)
            machine.fit(self._similarities((name, C), rows, rows), self.y[rows])
            yield _Machine(machine, name, X, covariates)

    def final(self, position: int) -> Scorer:
        (machine,) = self.path(np.ones(len(self.y), bool), [self.settings[position]])
        if not machine.covariates or machine.kernel_name != "linear" or self.classes > 2:
            return machine
        scales = np.full(machine.X.shape[1], 1 / self.X.shape[1])
        scales[: machine.covariates] = _covariate_weight(machine.fitted.C)
        weights = (machine.X[machine.fitted.support_] * scales).T @ machine.fitted.dual_coef_.T
        signs = np.array([-1, 1] if self.classes else [1])
        return Affine(weights * signs, machine.fitted.intercept_ * signs)

    def held_out_scores(self, held: NDArray) -> NDArray:
        machines = zip(self.settings, self.path(~held, self.settings), strict=True)
        return np.array([_scores(one.fitted, self._similarities(setting, held, ~held)) for setting, one in machines])
