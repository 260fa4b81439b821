"""Digests by which a model knows its training samples again, without holding them."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.dataset import Dataset
from widebench.data.names import PERSON
from widebench.models.forms.form import Plain

# A digest is cut so short that one in so many guesses fits it. So trying every possible row, or every hospital
# number, gives far more wrong ones than right ones.
_GUESSES_A_ROW, _GUESSES_A_NAME = 1_000_000, 100_000
_LEAST_BITS = 32  # of surprise in a row. With fewer, two people may have the same one, and guessing finds it
_COLUMNS_AT_A_TIME = 200
_PATTERNS, _PATTERN_WIDTH = 2, 48
_LEAST_DIFFERENCES = 8  # between a pattern and any other, for it to be one sample's alone
_MOST_PATTERNS_COMPARED = 500


@dataclass(frozen=True, eq=False)
class Digests(Plain):
    """A set of digests, each cut to its remainder after a division."""

    kind = "digests"
    remainders: NDArray  # sorted
    divisor: int

    @classmethod
    def of(cls, digests: NDArray, guesses: int) -> Self:
        """Return the set that one in so many other digests seems to be in."""
        divisor = max(1, len(digests)) * guesses
        return cls(np.unique(digests % np.uint64(divisor)), divisor)

    def contains(self, digests: NDArray) -> NDArray[np.bool_]:
        """Return which of the digests are in it."""
        return np.isin(digests % np.uint64(self.divisor), self.remainders)


@dataclass(frozen=True, eq=False)
class KnownSamples(Plain):
    """Digests of the training samples' values, ids and groups, salted with the digest of the data."""

    kind = "known samples"
    rows: Digests
    ids: Digests
    groups: Digests
    earlier: "KnownSamples | None" = None  # of a model that was recalibrated on these

    @classmethod
    def of(cls, dataset: Dataset, features: NDArray, used: NDArray, means: NDArray, salt: str = "") -> Self:
        """Return the digests for a model of these features, which have these means. `used` are places among them."""
        salt, rows = salt or dataset.digest, []
        # Rounding leaves whole numbers as they are, and relatives or analogues may share a pattern of them.
        are_whole = np.array_equal(features, features.round(), equal_nan=True)
        for name, view in _views(features, used, means):
            if view.dtype == bool and are_whole:
                continue
            is_distinctive = _has_rare_pattern(view) if view.dtype == bool else _has_rare_values(view)
            is_distinctive |= dataset.of_molecules and not name  # a whole fingerprint is one structure's
            rows.append(_row_digests(view[is_distinctive], salt + name))
        ids = _name_digests(_distinct(dataset.sample_ids), salt)
        people = {name for names in people_in(named_groups(dataset), dataset.aside) for name in _distinct(names)}
        groups = _name_digests(people, salt)
        return cls.of_digests(np.concatenate(rows), ids, groups)

    @classmethod
    def of_digests(cls, rows: NDArray, ids: NDArray, groups: NDArray) -> Self:
        """Return them from digests at full length."""
        return cls(
            Digests.of(rows, _GUESSES_A_ROW), Digests.of(ids, _GUESSES_A_NAME), Digests.of(groups, _GUESSES_A_NAME)
        )

    def has_rows(self, X: NDArray, used: NDArray, means: NDArray, salt: str) -> NDArray[np.bool_]:
        """Return which rows of the model's features are those of a training sample, even if they were rounded."""
        digests = (_row_digests(view, salt + name) for name, view in _views(X, used, means))
        found = [self._contains("rows", some) for some in digests]
        return np.any(found, axis=0)

    def has_ids(self, ids: NDArray, salt: str) -> NDArray[np.bool_]:
        """Return which of the ids a training sample had."""
        return self._contains("ids", _name_digests(ids.tolist(), salt))

    def has_groups(self, groups: NDArray, salt: str) -> NDArray[np.bool_]:
        """Return which of the groups a training sample had."""
        return self._contains("groups", _name_digests(groups.tolist(), salt))

    def _contains(self, field: str, digests: NDArray) -> NDArray[np.bool_]:
        sets = (getattr(part, field) for part in self.parts() if isinstance(part, KnownSamples))
        return np.any([known.contains(digests) for known in sets], axis=0)


def people_in(groups: NDArray | None, aside: Mapping[str, NDArray]) -> list[NDArray]:
    """Return each naming of the rows' people: their groups, and any column that is named like patients."""
    columns = [values for name, values in aside.items() if PERSON.fullmatch(name) and len(set(values)) > 2]
    return columns if groups is None else [groups, *columns]


def named_groups(dataset: Dataset) -> NDArray | None:
    """Return the groups, with a blank for any that widebench named by a row's number. Scaffolds are no people."""
    if dataset.groups is None or dataset.of_molecules:
        return None
    is_numbered = np.char.startswith(dataset.groups, "ungrouped row ")
    if any(found.kind.endswith("duplicates") and found.action == "fix" for found in dataset.findings):
        is_numbered |= np.char.isdigit(dataset.groups)
    return np.where(is_numbered, "", dataset.groups)


def _views(X: NDArray, used: NDArray, means: NDArray) -> Iterator[tuple[str, NDArray]]:
    """Yield the ways in which rows are compared, each with a name: by their values, and by patterns.

    A pattern is which of some values are above their means, and outlasts rounding. New samples need have only the
    features that are used, so each view is taken of those too.
    """
    choices = {"": np.arange(X.shape[1])} | ({"used": used} if len(used) < X.shape[1] else {})
    for name, columns in choices.items():
        yield name, X if len(columns) == X.shape[1] else X[:, columns]
        count = np.clip(len(columns) // _PATTERN_WIDTH, 1, _PATTERNS)
        spaced = columns[:: max(1, len(columns) // (count * _PATTERN_WIDTH))]
        for number in range(count):
            some = spaced[number::count][:_PATTERN_WIDTH]
            yield f"{name} pattern {number}", X[:, some] > means[some]


def _has_rare_values(X: NDArray) -> NDArray[np.bool_]:
    """Return the rows that another sample would hardly have by chance, going by how often each value recurs."""
    bits = np.zeros(len(X))
    for start in range(0, X.shape[1], _COLUMNS_AT_A_TIME):
        part = pd.DataFrame(X[:, start : start + _COLUMNS_AT_A_TIME])
        others = part.rank(method="max") - part.rank(method="min")
        # If n values do not recur, there are about n x n to choose from.
        bits += np.log2(len(X) / (others + 1 / len(X))).sum(axis=1).to_numpy()
        if bits.min() >= _LEAST_BITS:
            break
    return bits >= _LEAST_BITS


def _has_rare_pattern(patterns: NDArray) -> NDArray[np.bool_]:
    """Return the patterns that are unlike the others, and unlike those of a sample that is all high or all low."""
    from scipy.spatial.distance import cdist

    width, step = patterns.shape[1], 1 + len(patterns) // _MOST_PATTERNS_COMPARED
    others = np.vstack([patterns[::step], np.zeros(width), np.ones(width)])
    differences = cdist(patterns, others, "cityblock")
    compared = np.arange(0, len(patterns), step)
    differences[compared, compared // step] = width  # each with itself
    return differences.min(1) >= _LEAST_DIFFERENCES


def _distinct(names: NDArray | None) -> set[str]:
    """Return the names, or none if they only number the rows, as they do in any table."""
    listed = [] if names is None else names.tolist()
    are_row_numbers = any(listed == [str(start + row) for row in range(len(listed))] for start in (0, 1))
    return set() if are_row_numbers else set(filter(None, listed))


def _row_digests(rows: NDArray, salt: str) -> NDArray[np.uint64]:
    return _digests((np.where(np.isnan(row), np.nan, row + 0).astype("<f4").tobytes() for row in rows), salt)


def _name_digests(names: Iterable[str], salt: str) -> NDArray[np.uint64]:
    return _digests((name.strip().encode() for name in names), salt)


def _digests(contents: Iterable[bytes], salt: str) -> NDArray[np.uint64]:
    return np.frombuffer(b"".join(hashlib.sha256(salt.encode() + one).digest()[:8] for one in contents), "<u8")
