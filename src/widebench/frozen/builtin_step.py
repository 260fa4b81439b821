"""A built-in model inside a user's estimator. Only such a file needs scikit-learn in order to predict."""

from typing import Any, Self

from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from widebench.models.forms import Predictor
from widebench.models.user import ARGUMENT_OF_TASK
from widebench.tasks import TaskName
from widebench.tasks.predictions import Predictions


class BuiltinStep(BaseEstimator):
    """Stands for a built-in model inside a user's estimator. One that was never fitted has no predictor."""

    predictor: Predictor | None
    task: TaskName
    classes_: NDArray

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = ARGUMENT_OF_TASK[self.task]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return self.predictor is not None

    def fit(self, X: Any, y: Any) -> Self:
        raise TypeError("A frozen model cannot be fitted again.")

    def predict(self, X: Any) -> NDArray:
        predictions = self._predictions(X)
        return predictions.predicted if predictions.evidence is None else self.classes_[predictions.predicted]

    def predict_proba(self, X: Any) -> NDArray | None:
        return self._predictions(X).probabilities

    def _predictions(self, X: Any) -> Predictions:
        assert self.predictor is not None
        return self.predictor.predict(X)
