"""Built-in models as true scikit-learn estimators, for users. A run's tables were checked as they were read.

The classes keep the names of those that they extend, which are part of the identity of a user's model that holds one.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from widebench.models.estimators import prepared
from widebench.models.steps import stepped
from widebench.tasks.hazards import as_outcomes

_INPUT: dict[str, Any] = {"dtype": np.float32, "ensure_all_finite": "allow-nan", "ensure_min_features": 0}


class _Checked(BaseEstimator):
    """Checks what it is given, and passes arrays on to the `Wrapper` that follows it among a class's bases."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit, keeping the rows of each of the `groups` together wherever the model holds rows out for itself."""
        X, y = self._checked(X, y)
        check_consistent_length(X, y, groups)
        return super().fit(X, y, groups)

    def _checked(self, X: Any, y: Any) -> tuple[NDArray, NDArray]:
        return validate_data(self, X, **_INPUT), np.asarray(y)

    def _new(self, X: Any) -> NDArray:
        check_is_fitted(self)
        return super()._new(validate_data(self, X, reset=False, **_INPUT))


class PreparedClassifier(ClassifierMixin, _Checked, prepared.PreparedClassifier):
    """A built-in classifier, with its preprocessing."""

    def _checked(self, X: Any, y: Any) -> tuple[NDArray, NDArray]:
        X, y = validate_data(self, X, y, **_INPUT)
        check_classification_targets(y)
        return X, y


class PreparedRegressor(RegressorMixin, _Checked, prepared.PreparedRegressor):
    """A built-in regressor, with its preprocessing."""

    def _checked(self, X: Any, y: Any) -> tuple[NDArray, NDArray]:
        return validate_data(self, X, y, y_numeric=True, **_INPUT)


class PreparedSurvival(_Checked, prepared.PreparedSurvival):
    """A built-in survival model, with its preprocessing. It is fitted to a structured array of events and times."""

    def _checked(self, X: Any, y: Any) -> tuple[NDArray, NDArray]:
        return validate_data(self, X, **_INPUT), as_outcomes(y)


class Stepped(_Checked, stepped.Stepped):
    """A model with a variant's steps in front."""

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator) if isinstance(self.estimator, BaseEstimator) else super().__sklearn_tags__()

    def score(self, X: Any, y: Any) -> float:
        """Return the model's own score, which scikit-learn's searches use unless they are given another."""
        table = self.given(self._new(X))
        return float(self.estimator_.score(table, y))


_CHECKED = {kind.__bases__[-1]: kind for kind in (PreparedClassifier, PreparedRegressor, PreparedSurvival, Stepped)}


def checked(estimator: Any) -> Any:
    """Return an estimator that a model has built as one of scikit-learn's, which a user's own already is."""
    if type(estimator) not in _CHECKED:
        return estimator
    return _CHECKED[type(estimator)](**estimator.get_params(deep=False) | {"estimator": checked(estimator.estimator)})
