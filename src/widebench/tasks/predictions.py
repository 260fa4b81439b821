"""A fit's predictions, and the checks on what an estimator returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widebench.errors import is_out_of_memory

INTEGERS, FLOATS, SHORT_FLOATS = "<i4", "<f8", "<f4"  # as a run stores them
_LARGEST_VALUE = 1e100  # beyond it, squared errors overflow


class InvalidPredictions(Exception):
    """An estimator returned something that cannot be scored."""


@dataclass(frozen=True)
class Predictions:
    """One fit's predictions for its held-out rows, in ascending order of the rows."""

    predicted: NDArray  # values, class codes or risks
    probabilities: NDArray | None = None  # rows x classes
    decisions: NDArray | None = None  # rows x classes, from a classifier that has no probabilities
    times: NDArray | None = None  # ascending: where the survival curves step down
    survival: NDArray | None = None  # rows x times
    percentiles: NDArray | None = None  # the share of training rows with a lower risk

    @property
    def evidence(self) -> NDArray | None:
        """The probabilities, or else the decision values: what ranks the rows for each class."""
        return self.decisions if self.probabilities is None else self.probabilities

    def survival_at(self, times: NDArray | float) -> NDArray:
        """Return each row's probability of having no event by a time, or for several times a column each."""
        assert self.times is not None
        assert self.survival is not None
        steps = self.times.searchsorted(times, "right")
        return np.where(steps > 0, self.survival[:, steps - 1].astype(float), 1)


def concatenated(parts: Sequence[Predictions]) -> Predictions:
    """Return one model's predictions for several folds as one.

    What any fold lacks is left out, and so are survival curves that step at different times.
    """

    def whole(name: str) -> Any:
        arrays = [getattr(part, name) for part in parts]
        return None if any(array is None for array in arrays) else np.concatenate(arrays)

    by_row = {name: whole(name) for name in ("predicted", "probabilities", "decisions", "percentiles")}
    times = parts[0].times
    if times is not None and all(part.times is not None and np.array_equal(times, part.times) for part in parts):
        return Predictions(**by_row, times=times, survival=whole("survival"))
    return Predictions(**by_row)


def as_bytes(array: NDArray | None, dtype: Any) -> bytes | None:
    """Return an array as a run stores it."""
    return None if array is None else array.astype(dtype).tobytes()


def in_batches(method: Callable[[NDArray], Any], X: NDArray) -> NDArray:
    """Return `method(X)`, halving the batch of rows for as long as memory runs out."""
    # An estimator may transform its input in place, and is called twice. Read-only rows go only to one that does not.
    size, copy = len(X), X.flags.writeable or None
    while True:
        try:
            parts = (np.array(X[start : start + size], copy=copy, order="C") for start in range(0, len(X), size))
            batches = [method(part) for part in parts]
            return np.concatenate([np.atleast_1d(batch) for batch in batches])
        except Exception as error:
            if size == 1 or not is_out_of_memory(error):
                raise
            size = (size + 1) // 2


def predict_each_row(estimator: Any, X: NDArray) -> NDArray:
    """Return `estimator.predict(X)`, checked to hold one value for each row."""
    values = in_batches(estimator.predict, X)
    if values.shape not in ((len(X),), (len(X), 1)):
        raise InvalidPredictions(f"predict returned shape {values.shape} for {len(X)} rows")
    return values.ravel()


def as_finite(values: NDArray, method: str) -> NDArray:
    """Return what `method` gave as floats, checked to be finite."""
    try:
        numbers = values.astype(float, casting="unsafe" if values.dtype == object else "same_kind")
    except (TypeError, ValueError) as error:
        raise InvalidPredictions(f"{method} returned {values.dtype} values, not numbers") from error
    if not (np.abs(numbers) < _LARGEST_VALUE).all():
        raise InvalidPredictions(f"{method} returned NaN or infinite values")
    return numbers
