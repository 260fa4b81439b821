"""What every built-in model does around its estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils.validation import has_fit_parameter


def informative_columns(X: NDArray) -> NDArray[np.intp]:
    """The columns that are neither constant nor a copy of an earlier one. Missing counts as a value."""
    first_copy: dict[bytes, int] = {}
    bits = X.view(f"u{X.itemsize}")
    varying = np.flatnonzero((bits != bits[0]).any(0))
    for position, column in zip(varying.tolist(), bits.T[varying], strict=True):
        first_copy.setdefault(column.tobytes(), position)
    return np.fromiter(first_copy.values(), np.intp)


class _Prepared(BaseEstimator):
    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def _fit(self, X: NDArray, target: NDArray, groups: NDArray | None, fallback: Any) -> Self:
        self.columns_ = informative_columns(X)
        nothing_to_learn = not len(self.columns_) or np.ptp(target) == 0
        self.estimator_ = fallback if nothing_to_learn else clone(self.estimator)
        extra = {"groups": groups} if has_fit_parameter(self.estimator_, "groups") else {}
        self.estimator_.fit(self._columns(X), target, **extra)
        return self

    def _columns(self, X: NDArray) -> NDArray:
        return X if len(self.columns_) == X.shape[1] else X.take(self.columns_, axis=1)


class PreparedClassifier(ClassifierMixin, _Prepared):
    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        return self._fit(X, codes, groups, DummyClassifier())

    def predict_proba(self, X: NDArray) -> NDArray:
        return self.estimator_.predict_proba(self._columns(X))

    def predict(self, X: NDArray) -> NDArray:
        return self.classes_[self.predict_proba(X).argmax(1)]


class PreparedRegressor(RegressorMixin, _Prepared):
    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        self.mean_, self.scale_ = y.mean(), y.std() or 1.0
        return self._fit(X, (y - self.mean_) / self.scale_, groups, DummyRegressor())

    def predict(self, X: NDArray) -> NDArray:
        return self.estimator_.predict(self._columns(X)).astype(float) * self.scale_ + self.mean_
