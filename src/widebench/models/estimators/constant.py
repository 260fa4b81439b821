"""The estimator that ignores the features."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from widebench.models.estimators.freezing import Formed
from widebench.models.forms import Constant


class Featureless(Formed):
    """Predicts the class shares, the mean, or one risk for all, whose survival curve is Kaplan and Meier's."""

    is_shared = False

    def fit(self, X: NDArray, y: NDArray) -> Self:
        if self.task == "classification":
            self.form_ = Constant(np.bincount(y) / len(y))
        else:
            self.form_ = Constant(np.full(1, 0 if self.task == "survival" else y.mean(), float))
        return self
