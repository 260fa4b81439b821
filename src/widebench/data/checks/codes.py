"""Codes for a missing value, such as -999, that stand among numbers.

A code is put right where no measurement could be it, asked about where one might, and otherwise left alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from widebench.data.checks.repairs import Repair
from widebench.data.dataset import Dataset
from widebench.data.findings import Answer, Finding, accepting, question
from widebench.data.reading.limit_words import look_like_cycles
from widebench.data.reading.missing import NINES
from widebench.data.reading.tables.fields import parse_fields
from widebench.data.reading.tables.table import row_blocks
from widebench.errors import counted, listed

_FAR = 4  # times the largest size of the column's other values
_REPEATED = 3  # times in one column, which chance does not explain
_FEWEST_OTHERS = 10  # values in a column, to judge it by
_HEAVY_TAIL = 8  # times the median, which the column's largest value exceeds
_WIDE = 100  # among more features, some outlier may hit a code by chance
_MOST_COLUMNS_TO_NAME = 5

Role = Literal["feature", "covariate", "target"]


class _Suspect(NamedTuple):
    """A number that may be a code in one column."""

    role: Role
    position: int
    name: str
    code: int
    times: int
    is_plain: bool


def missing_codes(dataset: Dataset) -> Iterator[Repair]:
    """Yield a repair for the numbers that plainly are codes."""
    if not (plain := [suspect for suspect in _suspects(dataset) if suspect.is_plain]):
        return
    found = f"{_worded(plain)} lies far from all the other values, so it is a code."
    done = "It is read as missing."
    if any(suspect.role == "target" for suspect in plain):
        done = "It is read as missing, and a sample without an outcome is left out."
    yield Repair("missing_code", found, done, partial(_without_codes, suspects=plain))


def doubtful_codes(dataset: Dataset) -> list[Finding]:
    """Return a question on the numbers that may be codes. The dataset must not have been transformed yet."""
    if not (doubtful := [suspect for suspect in _suspects(dataset) if not suspect.is_plain]):
        return []
    entries = ",".join(_as_options(dataset, doubtful))
    answers = [Answer("If it means unknown", (f"--missing={entries}",)), accepting("doubtful_code", "If it is real")]
    if all(suspect.role == "feature" and suspect.code > 0 for suspect in doubtful):
        answers.insert(1, Answer("If it means too high to measure, as for a Ct", (f"--above-limit={entries}",)))
    message = f"{dataset.name}: {_worded(doubtful)} stands apart from the other values. Is it a code?"
    return [question("doubtful_code", message, *answers)]


def _suspects(dataset: Dataset) -> list[_Suspect]:
    """Return each number that stands apart in a column, with whether it plainly is a code."""
    found = [*_in_features(dataset)]
    for role, position, name, values in _clinical_columns(dataset):
        for code, count, is_plain in _standing_apart(values):
            # One count among skewed ones may be real, and it would cost its whole sample.
            is_doubtful = role == "target" and code > 0 and count < _REPEATED and _has_heavy_tail(values)
            found.append(_Suspect(role, position, name, code, count, is_plain and not is_doubtful))
    if dataset.has_classes and not (dataset.options.classes or dataset.positive is not None):
        found += _among_classes(dataset)
    return found


def _clinical_columns(dataset: Dataset) -> Iterator[tuple[Role, int, str, NDArray]]:
    if dataset.covariate_matrix is not None:
        for position, name in enumerate(dataset.covariate_columns):
            yield "covariate", position, name, dataset.covariate_matrix[:, position]
    if not dataset.has_classes:
        yield "target", 0, _outcome_name(dataset), _outcome_numbers(dataset)


def _in_features(dataset: Dataset) -> Iterator[_Suspect]:
    X = dataset.X
    is_usual = cache(partial(_is_usual, X))
    positions = np.flatnonzero(np.isin([np.fmin.reduce(X), np.fmax.reduce(X)], NINES).any(0)).tolist()
    found = [(position, *one) for position in positions for one in _standing_apart(X[:, position])]
    # Some PCR machines write 999 where nothing was amplified.
    high = [position for position, code, _, _ in found if code > 0]
    may_be_cycles = len(high) > _MOST_COLUMNS_TO_NAME and look_like_cycles(_others(X[:, high]))
    for position, code, count, is_plain in found:
        is_tame = X.shape[1] <= _WIDE and not _has_heavy_tail(X[:, position])
        if (is_plain and (count >= _REPEATED or (is_tame and code > 0))) or not is_usual(code):
            name, may_be_high = dataset.feature_names[position], may_be_cycles and code > 0
            yield _Suspect("feature", position, name, code, count, is_plain and not may_be_high)


def _among_classes(dataset: Dataset) -> Iterator[_Suspect]:
    numbers, sizes = parse_fields([str(label) for label in dataset.classes])[0], np.bincount(dataset.truth)
    is_code = np.isin(numbers, NINES)
    if (~is_code).sum() < 2:  # then it is what the other class is told from
        return
    others = _others(numbers)
    for code, count in zip(numbers[is_code].astype(int).tolist(), sizes[is_code].tolist(), strict=True):
        if abs(code) > 2 * np.abs(others).max(initial=0) or (code < 0 and (others >= 0).all()):
            yield _Suspect("target", 0, _outcome_name(dataset), code, count, code != 99)  # 99 may be "other"


def _standing_apart(values: NDArray) -> Iterator[tuple[int, int, bool]]:
    """Yield each code that stands apart from a column's other values, its count, and whether it is far from them."""
    others = _others(values)
    if len(others) < _FEWEST_OTHERS:
        return
    least, most = float(others.min()), float(others.max())
    codes, counts = np.unique(values[np.isin(values, NINES)], return_counts=True)
    for code, count in zip(codes.astype(int).tolist(), counts.tolist(), strict=True):
        gap, span = max(least - code, code - most), most - least
        if code < 0 <= least or abs(code) > _FAR * max(most, -least) > 0:
            yield code, count, True
        # Below values that are all negative, -9 is the logarithm of a floor.
        elif count >= _REPEATED and most > 0 and gap > (span / 5 if code > 0 else span * 3 / 4):
            yield code, count, False


def _others(values: NDArray) -> NDArray:
    return values[~np.isnan(values) & ~np.isin(values, NINES)]


def _has_heavy_tail(values: NDArray) -> bool:
    sizes = np.abs(_others(values))
    return bool(sizes.max() > _HEAVY_TAIL * np.median(sizes))


def _is_usual(X: NDArray, code: int) -> bool:
    """Return whether a table holds a number about as often as it holds those around it, as a table of counts does."""
    low, high = sorted((code / 2, code * 2))
    near = whole = exact = 0
    for part in row_blocks(X):
        values = X[part][(X[part] > low) & (X[part] < high)]
        near, whole, exact = near + len(values), whole + (values % 1 == 0).sum(), exact + (values == code).sum()
    return bool(near > exact and exact < _REPEATED + 4 * (whole - exact) / (high - low))


def _without_codes(dataset: Dataset, suspects: Sequence[_Suspect]) -> Dataset:
    codes = _as_options(dataset, suspects)
    dataset = dataset.changed(
        X=_blanked(dataset.X, suspects, "feature"),
        covariate_matrix=_blanked(dataset.covariate_matrix, suspects, "covariate"),
        prepared=replace(dataset.prepared, missing_codes=tuple(codes)),
    )
    lost = np.isin(_outcome_numbers(dataset), [suspect.code for suspect in suspects if suspect.role == "target"])
    if not lost.any():
        return dataset
    return dataset.take(~lost, f"Dropped {counted(int(lost.sum()), 'row')} whose outcome is a code for unknown.")


def _blanked(matrix: NDArray | None, suspects: Sequence[_Suspect], role: Role) -> NDArray | None:
    if matrix is None or not (suspects := [suspect for suspect in suspects if suspect.role == role]):
        return matrix
    matrix = matrix.copy()
    for suspect in suspects:
        matrix[matrix[:, suspect.position] == suspect.code, suspect.position] = np.nan
    return matrix


def _as_options(dataset: Dataset, suspects: Sequence[_Suspect]) -> list[str]:
    """Return the entries of --missing for these codes: the code alone, or COLUMN=CODE if it is real elsewhere."""
    columns = [dataset.X, *(values for *_, values in _clinical_columns(dataset))]
    entries = []
    for code in sorted({suspect.code for suspect in suspects}):
        coded = [suspect for suspect in suspects if suspect.code == code]
        as_far = sum(int((values <= code if code < 0 else values >= code).sum()) for values in columns)
        farther = sum(one.times for one in suspects if one.code / code >= 1 and not _is_a_class(dataset, one))
        entries += [str(code)] if as_far == farther else [f"{one.name}={code}" for one in coded]
    return entries


def _is_a_class(dataset: Dataset, suspect: _Suspect) -> bool:
    return suspect.role == "target" and dataset.has_classes


def _outcome_name(dataset: Dataset) -> str:
    return dataset.options.target or dataset.options.time or "target"


def _outcome_numbers(dataset: Dataset) -> NDArray:
    """Return the target or the time, with NaN for a label that is a word."""
    if dataset.has_classes:
        return parse_fields([str(label) for label in dataset.classes])[0][dataset.truth]
    return dataset.y["time"] if dataset.is_censored else dataset.y


def _worded(suspects: Sequence[_Suspect]) -> str:
    """Return a phrase such as "-999 (12 times, in 'age' and 'bmi')"."""
    phrases = []
    for code in sorted({suspect.code for suspect in suspects}):
        coded = sorted((one for one in suspects if one.code == code), key=lambda one: one.role == "feature")
        names = listed((repr(one.name) for one in coded), most=_MOST_COLUMNS_TO_NAME)
        phrases.append(f"{code} ({counted(sum(one.times for one in coded), 'time')}, in {names})")
    return " or ".join(phrases)
