"""Covariates inside a fit: filling their gaps, taking them out of the features, and telling estimators of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from widebench.models.estimators.medians import medians

# In a logistic or Cox model, a covariate that separates the outcomes would have an infinite weight. So each has a
# normal prior this wide, in log odds for a standard deviation or for a level, which real effects do not feel.
GUARD = 5.0
_COLLINEAR = 1e-5  # single precision leaves about 1e-7 of a column that is a sum of others


def covariate_fill(covariates: NDArray) -> NDArray:
    """Return the value for each column's gaps: its median, or for a text's indicators, the commonest level.

    The medians of three levels' indicators may all be 0, and a model could then learn from the gap itself.
    """
    fill, start = medians(covariates), 0
    while start < len(fill):
        levels = _indicators_at_start(covariates[:, start:])
        if levels:
            counts = np.nansum(covariates[:, start : start + levels], 0)
            fill[start : start + levels] = np.arange(levels) == counts.argmax()
        start += max(1, levels)
    return fill


def _indicators_at_start(columns: NDArray) -> int:
    """Return how many leading columns hold exactly one 1 in each row that has the first, or else 0."""
    present = columns[~np.isnan(columns[:, 0])]
    is_binary = np.logical_and.accumulate(np.isin(present, (0, 1)).all(0))
    is_whole = is_binary & (present.cumsum(1) == 1).all(0)
    return int(is_whole.argmax()) + 1 if len(present) and is_whole.any() else 0


def solver(covariates: NDArray) -> NDArray:
    """Return the matrix that gives a centred column's least-squares weights on centred, perhaps collinear columns."""
    if not covariates.shape[1]:
        return np.empty((0, len(covariates)))
    norms = np.linalg.norm(covariates, axis=0)
    norms[norms < _COLLINEAR] = np.inf  # a level that these rows lack
    return np.linalg.pinv(covariates / norms, _COLLINEAR) / norms[:, None]


def tell_layout(estimator: Any, covariates: int, blocks: NDArray | None) -> Any:
    """Return the estimator, with `n_covariates` and `feature_blocks` set in every part that has those parameters."""
    known: dict[str, Any] = {}
    if covariates:
        known["n_covariates"] = covariates
    if blocks is not None:
        known["feature_blocks"] = blocks
    paths: dict[str, Any] = getattr(estimator, "get_params", dict)()
    if settings := {path: known[name] for path in paths if (name := path.rpartition("__")[2]) in known}:
        estimator.set_params(**settings)
    return estimator
