"""A user's estimator in scikit-survival's convention."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from widebench.models.estimators.searches import group_arguments
from widebench.models.forms import Curves
from widebench.models.linear.cox_paths import covariates_alone
from widebench.tasks.hazards import PartialLikelihood, stepped
from widebench.tasks.predictions import InvalidPredictions, Predictions, as_finite, in_batches, predict_each_row

_TOLERANCE = 1e-6


class WithCurves(BaseEstimator):
    """Gives a risk and a survival curve: the estimator's own, or else that of a Cox model of its risk."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        names = [] if groups is None else group_arguments(self.estimator)
        self.estimator.fit(X.copy(), y.copy(), **dict.fromkeys(names, groups))  # it may write to them
        risks = self.predict(X)
        spread = risks.std() or 1
        (weight,), _ = covariates_alone((risks - risks.mean())[:, None] / spread, PartialLikelihood(y))
        self.curves_ = Curves.of(y, risks, weight / spread)
        self.has_curves_ = _gives_curves(self.estimator, X[:1].copy())
        return self

    def predict(self, X: NDArray) -> NDArray:
        """Return the risks. Some of scikit-survival's estimators predict a time, and say so."""
        values = as_finite(predict_each_row(self.estimator, X), "predict")
        final = getattr(self.estimator, "best_estimator_", self.estimator)
        while hasattr(final, "steps"):
            final = getattr(final[-1], "best_estimator_", final[-1])
        return values if getattr(final, "_predict_risk_score", True) else -values

    def predict_survival(self, X: NDArray) -> Predictions:
        """Return the risks, with their survival curves."""
        return self.curves_.predictions(self.predict(X), in_batches(self._survival, X) if self.has_curves_ else None)

    def _survival(self, X: NDArray) -> NDArray:
        functions = _predictor(self.estimator).predict_survival_function(X)
        if len(functions) != len(X) or not all(callable(curve) and hasattr(curve, "x") for curve in functions):
            raise InvalidPredictions("predict_survival_function did not return a step function for each row")
        curves = [stepped(np.asarray(curve.x), curve(curve.x), self.curves_.times, start=1) for curve in functions]
        survival = as_finite(np.array(curves), "predict_survival_function")
        if (np.diff(survival, prepend=1, append=0) > _TOLERANCE).any():
            raise InvalidPredictions("predict_survival_function returned curves that rise, or are not from 0 to 1")
        return survival.clip(0, 1)


def _predictor(estimator: Any) -> Any:
    """Return what has the curves: a search does not pass that method on."""
    return getattr(estimator, "best_estimator_", estimator)


def _gives_curves(estimator: Any, row: NDArray) -> bool:
    if not hasattr(_predictor(estimator), "predict_survival_function"):
        return False
    try:
        _predictor(estimator).predict_survival_function(row)
    except ValueError:  # as Coxnet's does, unless it was asked to fit a baseline
        return False
    return True
