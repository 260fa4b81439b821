"""Numbers with fewer binary digits, which compress to a fraction of their size."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from widebench.tasks.predictions import Predictions

_DIGITS, _MORE_DIGITS = 9, 4


def rounded(values: NDArray, scale: NDArray | float, digits: NDArray | int = _DIGITS) -> NDArray:
    """Return values to within `scale` / 2**digits. Where the scale is 0 or not finite, they stay as they are.

    >>> rounded(np.array([0.1, 0.1]), np.array([1, 0]))
    array([0.1015625, 0.1      ])
    """
    with np.errstate(all="ignore"):
        step = np.ldexp(1.0, np.frexp(scale)[1] - digits)
        result = np.round(values / step) * step
    return np.where(np.isfinite(result) & np.isfinite(scale) & (scale != 0), result, values)


def rounded_predictions(fit: Predictions, error: float = np.inf) -> Predictions:
    """Return predictions to about three digits, with more wherever two rows would otherwise tie or change places.

    So a fold's labels and all its scores that go by rank stay exactly as they are. Predictions of a measurement also
    keep three digits of their `error`, which in a very good fit is far less than their spread.
    """

    def by_spread(values: NDArray) -> NDArray:
        return _in_the_same_order(values, min(error, np.median(np.abs(values - np.median(values)))))

    def by_nearer_end(values: NDArray) -> NDArray:  # a log loss needs the digits of 1 - p as well as those of p
        return _in_the_same_order(values, np.minimum(values, 1 - values))

    return replace(
        fit,
        predicted=by_spread(fit.predicted) if fit.predicted.dtype.kind == "f" else fit.predicted,
        probabilities=None if fit.probabilities is None else np.apply_along_axis(by_nearer_end, 0, fit.probabilities),
        decisions=None if fit.decisions is None else np.apply_along_axis(by_spread, 0, fit.decisions),
        survival=None if fit.survival is None else rounded(fit.survival, 0.5),
    )


def _in_the_same_order(values: NDArray, scale: NDArray | float) -> NDArray:
    levels, first, level_of = np.unique(values, return_index=True, return_inverse=True)
    scales, digits = np.broadcast_to(scale, values.shape)[first], np.full(len(levels), _DIGITS)
    while (clash := np.diff(result := rounded(levels, scales, digits)) <= 0).any():
        digits[np.append(clash, False) | np.append(False, clash)] += _MORE_DIGITS
    return result[level_of]
