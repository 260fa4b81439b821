"""Imputation by the training rows' medians."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from widebench.models import forms
from widebench.models.estimators.estimator import Transformer
from widebench.models.estimators.sharing import SHARED


def medians(X: NDArray) -> NDArray:
    """Return each column's median, or 0 if it is empty. scikit-learn's masked arrays take five times as long."""
    ordered = np.sort(X.T, axis=1)  # NaN last
    present = np.count_nonzero(~np.isnan(ordered), axis=1)[:, None]
    below, above = (np.take_along_axis(ordered, place, 1)[:, 0] for place in ((present - 1) // 2, present // 2))
    return np.nan_to_num((below + above) / 2)


class MedianImputer(Transformer):
    def fit(self, X: NDArray, y: None = None) -> Self:
        self.medians_ = SHARED.once(medians, X)
        return self

    def transform(self, X: NDArray) -> NDArray:
        return np.where(np.isnan(X), self.medians_, X)

    def form(self) -> forms.Form:
        return forms.Fill(self.medians_)
