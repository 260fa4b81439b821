"""Features that give the answer away. A true marker stays, however well it splits the classes."""

import re
import shlex
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import compress
from math import comb, lgamma, log

import numpy as np
from numpy.typing import NDArray

from widebench.data.checks.repairs import Repair
from widebench.data.dataset import Dataset
from widebench.data.detection import is_gap
from widebench.data.findings import MOST_PICTURED, Answer, Finding, question
from widebench.data.names import in_a_scheme
from widebench.data.reading.follow_up import follow_up_columns
from widebench.data.reading.tables.table import column_blocks
from widebench.errors import listed
from widebench.tasks import TASKS

_COPY_CORRELATION = 0.9999
# Shares of the target's variance that one column explains.
_NEARLY_ALL, _MOST, _HALF = 0.9, 0.7, 0.5
_BY_CHANCE = 0.001  # the most, that any feature of a table of noise is said to restate or split its target
_FEW_SPLITTERS = 20  # more than this are no stray columns
_MOST_CODES = 10  # a column with more distinct values is a measurement
_SMALLEST_CLASS = 5
_COLUMNS_TO_JUDGE_A_TABLE_BY = 200

Mask = NDArray[np.bool_]


def follow_up_features(dataset: Dataset) -> Iterator[Repair]:
    """Yield a repair for features that are named like follow-up."""
    later = np.zeros(dataset.X.shape[1], bool)
    later[follow_up_columns(dataset.feature_names, dataset.options.target)] = True
    if (later := later & ~_kept(dataset)).any():
        found = f"{_names(dataset, later)} is named like follow-up, which is not known when a sample is taken."
        yield _set_aside("follow_up_leak", found, dataset, later)


def target_copies(dataset: Dataset) -> Iterator[Repair]:
    """Yield a repair for features that restate the target, but for those that are like the other features."""
    if dataset.has_classes and np.bincount(dataset.truth).max() < _SMALLEST_CLASS:  # any column tells those apart
        return
    copies = restating_columns(dataset.X, dataset) & ~_kept(dataset)
    if not copies.any():
        return
    is_usual = in_a_scheme(dataset.feature_names)
    # One SNP or mutation among many may well decide a class, but no intensity is the same in all of a class.
    may_be_marker = dataset.has_classes and _holds_codes(dataset.X)
    for column in np.flatnonzero(copies & is_usual):
        is_luck = _log_chance(dataset.X[:, column], dataset) > log(_BY_CHANCE / len(copies))
        is_rare = not dataset.has_classes and np.mean(dataset.X[:, column] == 0) > 0.5  # as a taxon of the extremes is
        copies[column] = not (may_be_marker or is_luck or is_rare)
    if copies.any():
        found = f"the target can be read straight from {_names(dataset, copies)}."
        yield _set_aside("target_leak", found, dataset, copies)


def _set_aside(kind: str, found: str, dataset: Dataset, columns: Mask) -> Repair:
    names = [*compress(dataset.feature_names, columns)]
    done = "It is set aside." if len(names) == 1 else "They are set aside."
    undo = shlex.join(["--keep", ",".join(names)]) if len(names) <= 3 else "--keep"
    return Repair(kind, found, done, partial(Dataset.without, columns=columns), undo, _first(dataset, columns))


def stray_proxies(dataset: Dataset) -> list[Finding]:
    """Return questions on columns that are named unlike the features, and nearly restate the target.

    A measurement that parts the classes is left alone, unless it is named after the target.
    """
    is_usual = in_a_scheme(dataset.feature_names)
    outcome = [getattr(dataset.options, option) or "" for option in TASKS[dataset.task].outcome_options]
    stray = np.flatnonzero(~is_usual & ~_kept(dataset))
    namesakes = np.array([bool(_words(dataset.feature_names[at]) & _words(*outcome)) for at in stray], bool)
    if is_usual.mean() < _MOST:  # then no name stands out
        stray, namesakes = stray[namesakes], namesakes[namesakes]
    if not len(stray) or len(dataset.X) < 2 * _MOST_CODES:
        return []
    X, targets = dataset.X[:, stray], _as_numbers(dataset)
    explained = _best_squared_correlation(X, targets) * _mostly_present(X)
    if dataset.has_classes:
        explained = np.maximum(explained, _splits(X, dataset).any(0))
        are_codes = _distinct_values(X) <= _MOST_CODES
        by_value = (explained > _MOST) & (namesakes | are_codes)
    else:
        by_value = explained > np.where(namesakes, _HALF, _NEARLY_ALL)
    by_absence = _best_squared_correlation(is_gap(X).astype(np.float32), targets) > _MOST
    findings = []
    for columns, seen in ((by_value, "can almost be read from"), (by_absence & ~by_value, "shows in who lacks")):
        if names := [dataset.feature_names[at] for at in stray[columns]]:
            message = f"{dataset.name}: the target {seen} {listed(map(repr, names))}. Is that a true marker?"
            derived = Answer(
                "If it follows from the target, or is known only afterwards", ("--ignore", ",".join(names))
            )
            asked = question("target_proxy", message, derived, Answer("If it is", ("--keep", ",".join(names))))
            findings.append(asked._replace(features=tuple(names[:MOST_PICTURED])))
    return findings


def perfect_splits(dataset: Dataset) -> list[Finding]:
    """Return a note if a threshold on one feature parts a class from all the rest, beyond what chance explains."""
    splits = _splits(dataset.X, dataset)
    if not (columns := np.asarray(splits.any(0))).any():
        return []
    what = "the classes"
    if len(dataset.classes) > 2:
        what = f"a class ({listed(map(repr, dataset.classes[splits.any(1)].tolist()), most=3)}) from the rest"
    if columns.sum() > _FEW_SPLITTERS:
        message = (
            f"{dataset.name}: each of {columns.sum():,} features alone splits {what} perfectly, such as "
            f"{dataset.feature_names[columns.argmax()]!r}. Distinct tissues do that, and so do separate batches."
        )
        return [Finding("target_proxy", "info", message, features=_first(dataset, columns))]
    message = (
        f"{dataset.name}: one feature alone splits {what} perfectly: {_names(dataset, columns)}. It is used as a true "
        "marker. If the classes were assigned by it, the score only shows that, and --ignore leaves it out."
    )
    is_vouched_for = not (columns & ~_kept(dataset)).any()
    return [
        Finding("target_proxy", "info" if is_vouched_for else "warning", message, features=_first(dataset, columns))
    ]


def restating_columns(X: NDArray, dataset: Dataset) -> Mask:
    """Return the columns that are the target in another code or unit, where one column is unlikely to be so by luck."""
    found = np.zeros(X.shape[1], bool)
    for part in column_blocks(X):
        block = X[:, part]
        if dataset.has_classes:
            lowest, highest = _ranges(block, dataset.truth)
            found[part] = (lowest == highest).all(0) & (lowest != lowest[0]).any(0)
        for values in TASKS[dataset.task].numbers(dataset.truth).values():
            found[part] |= _follows(block, values) | (_best_squared_correlation(block, [values]) > _COPY_CORRELATION**2)
    for column in np.flatnonzero(found):
        found[column] = _mostly_present(X[:, column]) and _log_chance(X[:, column], dataset) < log(_BY_CHANCE)
    return found


def _follows(X: NDArray, values: NDArray) -> Mask:
    """Return the columns that only rise, or only fall, with the values, as their logarithm or their bands do."""
    order = np.argsort(values, kind="stable")
    ordered, tied = X[order], np.diff(values[order].astype(float)) == 0
    rises = ~(ordered < np.fmax.accumulate(ordered)).any(0)
    falls = ~(ordered > np.fmin.accumulate(ordered)).any(0)
    return (rises ^ falls) & ~(np.abs(np.diff(ordered, axis=0)[tied]) > 0).any(0)


def _log_chance(column: NDArray, dataset: Dataset) -> float:
    """Return the log of the probability that the column's values, shuffled, meet the target's just as they do."""

    def log_orders(*variables: NDArray) -> float:
        counts = np.unique(np.column_stack(variables)[~np.isnan(column)], axis=0, return_counts=True)[1]
        return sum(lgamma(count + 1) for count in counts.tolist())

    everyone = lgamma(np.count_nonzero(~np.isnan(column)) + 1)
    targets = TASKS[dataset.task].numbers(dataset.truth).values() or [dataset.truth]
    return min(log_orders(column) + log_orders(y) - log_orders(column, y) - everyone for y in targets)


def _splits(X: NDArray, dataset: Dataset) -> Mask:
    """Return, for each class and column, whether the class's values lie wholly above or below all others."""
    classes = len(dataset.classes)
    splits = np.zeros((classes, X.shape[1]), bool)
    if classes < 2:
        return splits
    groups = np.arange(len(X)) if dataset.group_codes is None else dataset.group_codes
    tries = X.shape[1] * (1 if classes == 2 else classes)
    for part in column_blocks(X):
        lowest, highest = _ranges(X[:, part], dataset.truth)
        for code in range(classes):
            above = lowest[code] > np.fmax.reduce(np.delete(highest, code, 0))
            below = highest[code] < np.fmin.reduce(np.delete(lowest, code, 0))
            splits[code, part] = above | below
    for column in np.flatnonzero(splits.any(0)):
        present = ~np.isnan(X[:, column])
        for code in np.flatnonzero(splits[:, column]).tolist():
            ways = _arrangements(dataset.truth[present] == code, groups[present])
            splits[code, column] = present.mean() >= 0.5 and ways > 2 * tries / _BY_CHANCE  # two ways are a split
    return splits


def _arrangements(inside: Mask, groups: NDArray) -> int:
    """Return at least how many ways there are to label the rows alike, by swaps of whole groups and within groups."""
    ours, theirs = set(groups[inside].tolist()), set(groups[~inside].tolist())
    return comb(len(ours ^ theirs), len(ours - theirs)) * 2 ** len(ours & theirs)


def _as_numbers(dataset: Dataset) -> list[NDArray]:
    """Return what a column may restate: each class, or the measurement, or the time and the event."""
    sizes = TASKS[dataset.task].class_sizes(dataset.y)
    classes = [dataset.y == label for label, size in sizes.items() if size >= _SMALLEST_CLASS]
    return [*TASKS[dataset.task].numbers(dataset.truth).values(), *classes] or [dataset.truth]


def _kept(dataset: Dataset) -> Mask:
    kept = set(dataset.kept)
    return np.array([name in kept for name in dataset.feature_names]) if kept else np.zeros(dataset.X.shape[1], bool)


def _first(dataset: Dataset, columns: Mask) -> tuple[str, ...]:
    return tuple(compress(dataset.feature_names, columns))[:MOST_PICTURED]


def _names(dataset: Dataset, columns: Mask) -> str:
    return listed(map(repr, compress(dataset.feature_names, columns)), most=5)


def _words(*names: str) -> set[str]:
    return {word for name in names for word in re.findall(r"[^\W_]+", name.casefold()) if not word.isdecimal()}


def _holds_codes(X: NDArray) -> bool:
    """Return whether most features have but a few values, as genotypes and fingerprints do."""
    some = X[:, :: -(-X.shape[1] // _COLUMNS_TO_JUDGE_A_TABLE_BY)]
    return bool(np.median(_distinct_values(some)) <= 3)


def _distinct_values(X: NDArray) -> NDArray:
    return 1 + np.count_nonzero(np.diff(np.sort(X, axis=0), axis=0) > 0, axis=0)


def _ranges(X: NDArray, truth: NDArray) -> tuple[NDArray, NDArray]:
    """Return each class's lowest and highest value in each column."""
    classes = [X[truth == code] for code in np.unique(truth)]
    return np.array([*map(np.fmin.reduce, classes)]), np.array([*map(np.fmax.reduce, classes)])


def _best_squared_correlation(X: NDArray, targets: Sequence[NDArray]) -> NDArray:
    """Return each column's highest squared correlation with a target, over the rows where it is present."""
    present = (~np.isnan(X)).astype(float)
    counts = np.maximum(1, present.sum(0))
    columns = np.nan_to_num(X).astype(float)
    columns = (columns - columns.sum(0) / counts) * present
    Y = np.array(targets, float)
    Y -= Y.mean(1, keepdims=True)
    spread = (columns**2).sum(0) * (Y**2 @ present - (Y @ present) ** 2 / counts)
    varies = spread > 1e-9 * (columns**2).sum(0) * (Y**2).sum(1, keepdims=True)
    return np.divide((Y @ columns) ** 2, spread, out=np.zeros(spread.shape), where=varies).max(0)


def _mostly_present(X: NDArray) -> Mask:
    """Return the columns that reach a model. In the others, a handful of values can match the target by chance."""
    return np.isnan(X).mean(0) <= 0.5
