"""Support-vector machines, over kernels that are computed once."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel
from sklearn.svm import SVC, SVR

from widebench.models.estimators.tuning import Method, Tuned
from widebench.models.forms import Form
from widebench.models.forms.converters import support_vector_form

Setting = tuple[str, float]  # a kernel and C


def _covariate_weight(C: float) -> float:
    """Return the weight of the covariates' linear kernel: enough to free them at any C. More would slow the solver."""
    return 4 * (1 + 1 / C)


class Machines(Method):
    """The fits with each kernel and C. Kernels are scaled by the number of columns, so one range of C suits any."""

    settings = tuple((name, C) for C in (0.1, 1, 10, 100) for name in ("linear", "radial"))
    setting_names = ("kernel", "C")

    def __init__(self, X: NDArray, y: NDArray, classes: int, covariates: int = 0) -> None:
        super().__init__(X, y, classes, covariates)
        width = self.X.shape[1]
        self._kernels = {"linear": linear_kernel(self.X) / width, "radial": rbf_kernel(self.X, gamma=1 / width)}

    def path(self, rows: NDArray, settings: Sequence[Setting]) -> Iterator[Form]:
        for name, C in settings:
            machine = self._fitted((name, C), rows)
            support, covariates = self.design[rows][machine.support_], self.covariates.shape[1]
            solution = machine.n_support_, machine.dual_coef_, machine.intercept_
            yield support_vector_form(name, support, covariates, _covariate_weight(C), *solution, self.classes)

    def held_out_scores(self, held: NDArray) -> NDArray:
        return np.array([self._scores(setting, held) for setting in self.settings])

    def _scores(self, setting: Setting, held: NDArray) -> NDArray:
        """Return the scores of some rows by a fit to the rest, from the kernels that are at hand."""
        machine, similarities = self._fitted(setting, ~held), self._similarities(setting, held, ~held)
        if not self.classes:
            return machine.predict(similarities)[:, None]
        margins = machine.decision_function(similarities)
        return np.column_stack([-margins, margins]) if margins.ndim == 1 else margins

    def _fitted(self, setting: Setting, rows: NDArray) -> Any:
        machine = (SVC if self.classes else SVR)(kernel="precomputed", C=setting[1])
        return machine.fit(self._similarities(setting, rows, rows), self.y[rows])

    def _similarities(self, setting: Setting, rows: NDArray, others: NDArray) -> NDArray:
        name, C = setting
        similarities = self._kernels[name][np.ix_(rows, others)]
        if self.covariates.size:
            similarities += _covariate_weight(C) * self.covariates[rows] @ self.covariates[others].T
        return similarities


class SupportVectors(Tuned):
    """Is fitted with the kernel and C that inner folds choose."""

    method = Machines
