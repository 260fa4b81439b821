"""Work on a fold's rows that several models need, done once in a worker."""

import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
_FOLDS = 5  # of a usual repeat
_LEAST_BYTES = 4096  # that a fold counts for, so that empty ones are forgotten too


class _Result(NamedTuple):
    value: Any
    seconds: float  # that it took


@dataclass
class _Fold:
    """The results of one fold. Each has a key, which says what work made it from what."""

    results: dict[Hashable, _Result] = field(default_factory=dict)
    size: int = 0
    owner: str | None = None

    def key_of(self, X: NDArray) -> Hashable:
        """Return the key of the result that is this very array, or None."""
        return next((key for key, result in self.results.items() if result.value is X), None)


class SharedWork:
    """A cache of results by fold. Only work on an array that it holds is kept, and such arrays are read-only."""

    def __init__(self) -> None:
        self.most_bytes = 0  # outside a worker, nothing is kept
        self.threads = 1  # more while the other workers have nothing to do
        self.seconds_saved = 0.0  # so that a fit's time does not depend on which model came first
        self._folds: OrderedDict[str, _Fold] = OrderedDict()
        self._current = _Fold()
        self._room = 0.0  # for the current fold

    def clock(self) -> float:
        """Return the time in seconds, as if no work had been shared."""
        return time.perf_counter() + self.seconds_saved

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        """Leave some time out of a fit's: that of importing a library which it could not know that it would need."""
        started = time.perf_counter()
        yield
        self.seconds_saved -= time.perf_counter() - started

    def rows(self, fold: str, part: str, make: Callable[[], NDArray], room: float = 0) -> NDArray:
        """Turn to a fold, and return the table of its training or its test rows.

        A large fold may take as many bytes as `room`, until a fit comes that offers less.
        """
        self._room = self.most_bytes and max(self.most_bytes, room)
        if fold not in self._folds or self._folds[fold].size > self._room:
            self._folds[fold] = _Fold()
        if self._current is not self._folds[fold] and self._current.size * _FOLDS > self.most_bytes:
            self._current.results, self._current.size = {}, 0  # it would be gone before its turn came again
        self._current = self._folds[fold]
        self._folds.move_to_end(fold)
        self._forget()
        return self._result(part, make)

    def hand_over(self, owner: str) -> None:
        """Forget all of the fold but its rows, if the work was another owner's."""
        fold = self._current
        if fold.owner != owner:
            fold.results = {key: result for key, result in fold.results.items() if isinstance(key, str)}
            fold.size, fold.owner = sum(result.value.nbytes for result in fold.results.values()), owner

    def once(self, work: Callable[..., T], X: NDArray, **settings: Any) -> T:
        """Return `work(X, **settings)`. Each setting must be an array, which counts by its values, or hashable."""
        if (source := self._current.key_of(X)) is None:
            return work(X, **settings)
        values = {name: value.tobytes() if isinstance(value, np.ndarray) else value for name, value in settings.items()}
        return self._result((work, source, *values.items()), lambda: work(X, **settings))

    def _result(self, key: Hashable, make: Callable[[], Any]) -> Any:
        if known := self._current.results.get(key):
            self.seconds_saved += known.seconds
            return known.value
        started = self.clock()
        value = make()
        self._keep(key, _Result(value, self.clock() - started))
        return value

    def _keep(self, key: Hashable, result: _Result) -> None:
        """Keep a result if its fold has room."""
        fold = self._current
        size = _bytes_in(result.value) if fold.key_of(result.value) is None else 0
        if fold.size + size <= self._room:
            fold.results[key] = result
            fold.size += size
            if isinstance(result.value, np.ndarray):
                result.value.flags.writeable = False
        self._forget()

    def _forget(self) -> None:
        """Forget the folds that were used longest ago, until the rest fit."""
        while len(self._folds) > 1 and self._size() > self.most_bytes:
            self._folds.popitem(last=False)

    def _size(self) -> int:
        return sum(max(fold.size, _LEAST_BYTES) for fold in self._folds.values())


def _bytes_in(value: Any) -> int:
    """Return the size of an array, or of all those inside an object."""
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, type):
        return 0
    return sum(map(_bytes_in, value if isinstance(value, tuple) else getattr(value, "__dict__", {}).values()))


SHARED = SharedWork()
