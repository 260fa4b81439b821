"""Samples that are the same or nearly, and the distances that show it."""

import hashlib
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from widebench.data.checks.repairs import Repair, components, divided_rows, kept_together
from widebench.data.dataset import Dataset
from widebench.data.detection import filled
from widebench.data.findings import Finding, sentence
from widebench.errors import counted

_KEPT_TOGETHER = "They are kept together, so that no model is tested on a copy of a sample that it has seen."
_FEWEST_FEATURES = 10  # with fewer, different samples agree by chance
_MANY_TWINS = 0.1  # of the molecules
_MOST_COLUMNS, _DIMENSIONS = 2_048, 256  # a random projection to so many keeps distances to within about a tenth
_NEIGHBOURS, _MOST_REPLICATES = 24, 8  # of a sample
_NEAR = 0.75  # the farthest replicate's distance, over that of the next sample
_NEAR_IN_GENOTYPES = 0.25  # as relatives are near, and predicting from them is the aim
_FALSE_SHARE = 0.01  # of the gaps that are taken for real
_MOST_OF_A_CLASS = 0.2  # a larger cluster is a kind of sample, and no person
_SOME_ROWS = 1_000
_DISTANCES_AT_ONCE, _FEWEST_ROWS_AT_ONCE = 2_000_000, 64


def copies(dataset: Dataset) -> Iterator[Repair]:
    """Yield a repair if a split can divide samples with the same features. A few molecules may share a fingerprint."""
    if not _can_be_compared(dataset):
        return
    first = first_copies(dataset.X)
    if (rows := divided_rows(first.astype(str), dataset.group_codes)) > _MANY_TWINS * len(first) * dataset.of_molecules:
        found = sentence(f"{rows:,} rows have the same features as another, such as ", _pair(dataset, first), ".")
        yield Repair("duplicates", found, _KEPT_TOGETHER, partial(kept_together, ids=first.astype(str)))


def harmless_copies(dataset: Dataset) -> list[Finding]:
    """Return a note of samples with the same features, unless `copies` has spoken of them."""
    if not _can_be_compared(dataset) or any(found.kind == "duplicates" for found in dataset.findings):
        return []
    first = first_copies(dataset.X)
    if not (count := int(np.count_nonzero(first != np.arange(len(first))))):
        return []
    if dataset.of_molecules:
        what = f"{counted(count, 'molecule')} with the same fingerprint as another"
        meaning = "ECFP4 cannot tell stereoisomers apart, nor some sizes of chain or ring."
    else:
        what = f"{counted(count, 'sample')} with the same features as an earlier one"
        meaning = "The folds keep them together."
        if disputed := np.count_nonzero(dataset.truth != dataset.truth[first]):
            meaning += f" The target differs in {disputed:,} of them, which no model can get right."
    message = sentence(f"{dataset.name} has {what}, such as ", _pair(dataset, first), f". {meaning}")
    return [Finding("duplicates", "info", message)]


def first_copies(X: NDArray[np.float32]) -> NDArray[np.intp]:
    """Return, for each row, the first row that equals it."""
    # Copies have the same sum of their bits, which is many times quicker to find than a hash.
    _, places, counts = np.unique(X.view(np.uint32).sum(1, dtype=np.uint64), return_inverse=True, return_counts=True)
    first = np.arange(len(X))
    seen: dict[bytes, int] = {}
    for row in np.flatnonzero(counts[places] > 1).tolist():
        first[row] = seen.setdefault(hashlib.sha256(X[row].tobytes()).digest(), row)
    return first


def replicates(dataset: Dataset) -> Iterator[Repair]:
    """Yield a repair if a split can divide samples that lie far closer to each other than to any of the rest."""
    # Close analogues are what a chemical series is made of.
    if dataset.of_molecules or not _can_be_compared(dataset) or len(dataset.X) <= _NEIGHBOURS:
        return
    some = _some_columns(dataset.X)
    are_genotypes = all(np.isin(row[~np.isnan(row)], (-1, 0, 1, 2)).all() for row in some[:_SOME_ROWS])
    clusters = _clusters(as_points(some, _tamed), _NEAR_IN_GENOTYPES if are_genotypes else _NEAR)
    kinds = dataset.truth if dataset.has_classes else np.zeros(len(clusters), int)
    is_small = np.bincount(clusters)[clusters] <= _MOST_OF_A_CLASS * np.bincount(kinds)[kinds]
    first = np.unique(clusters, return_index=True)[1][clusters]
    first = np.where(np.isin(clusters, clusters[~is_small]), np.arange(len(first)), first)
    if rows := divided_rows(first.astype(str), dataset.group_codes):
        found = sentence(
            f"{rows:,} rows are so like another that they may be replicates, such as ", _pair(dataset, first), "."
        )
        yield Repair("near_duplicates", found, _KEPT_TOGETHER, partial(kept_together, ids=first.astype(str)))


def _clusters(points: NDArray, near: float) -> NDArray:
    """Return a label for each point, which it shares with its replicates."""
    # The search is quadratic, so a long table gets it in full only if some rows across it have a replicate.
    rows = np.arange(len(points))
    if len(rows) > 2 * _SOME_ROWS and not _replicate_pairs(points, rows[:: len(rows) // _SOME_ROWS], near):
        return rows
    pairs = _replicate_pairs(points, rows, near)
    mutual = np.array([pair for pair in pairs if pair[::-1] in pairs])
    return components(mutual[:, 0], mutual[:, 1], len(rows)) if len(mutual) else rows


def _replicate_pairs(points: NDArray, rows: NDArray, near: float) -> set[tuple[int, int]]:
    """Return each of these rows with each of its neighbours that lie before a gap too wide for chance.

    Where points fill m dimensions evenly, the k-th neighbour's distance is under r times that of the next with the
    probability r to the power of k m. m is estimated from the farther neighbours, and the chance allows for its error.
    """
    norms, at_once = (points**2).sum(1), max(_FEWEST_ROWS_AT_ONCE, _DISTANCES_AT_ONCE // len(points))
    parts = [_neighbours(points, norms, part) for part in np.array_split(rows, -(-len(rows) // at_once))]
    nearest, logs = map(np.concatenate, zip(*parts, strict=True))
    farther = logs[:, -1:] - logs[:, _MOST_REPLICATES:-1]  # each is 1 / m on average
    gaps = np.diff(logs[:, : _MOST_REPLICATES + 1], axis=1)
    ranks = np.arange(1, _MOST_REPLICATES + 1)
    # Seen from its edge, a cloud's points are all about as far, as if it had more dimensions than it has.
    spreads = np.maximum(farther.sum(1, keepdims=True), max(1e-2, np.median(farther.sum(1))))
    chances = (1 + ranks * gaps / spreads) ** -farther.shape[1]
    chances[gaps < -np.log(near)] = 1
    # Benjamini and Hochberg's rule, by which a gap needs less evidence where many rows have one.
    ordered = np.sort(chances, axis=None)
    passing = ordered[ordered <= _FALSE_SHARE * np.arange(1, chances.size + 1) / chances.size]
    is_wide = chances <= passing.max(initial=-1)
    row, rank = np.nonzero(np.logical_or.accumulate(is_wide[:, ::-1], axis=1)[:, ::-1])
    return set(zip(rows[row].tolist(), nearest[row, rank].tolist(), strict=True))


def _neighbours(points: NDArray, norms: NDArray, rows: NDArray) -> tuple[NDArray, NDArray]:
    """Return these rows' nearest others in order, and the logs of their distances."""
    squares = norms[rows, None] + norms
    squares -= 2 * points[rows] @ points.T
    squares[np.arange(len(rows)), rows] = np.inf
    nearest = np.argpartition(squares, _NEIGHBOURS - 1, axis=1)[:, :_NEIGHBOURS]
    nearest = np.take_along_axis(nearest, np.take_along_axis(squares, nearest, 1).argsort(1), 1)
    rounding = 1e-5 * norms.mean() + 1e-30
    return nearest, np.log(np.maximum(np.take_along_axis(squares, nearest, 1), rounding)) / 2


def _some_columns(X: NDArray) -> NDArray:
    return filled(X[:, :: -(-X.shape[1] // _MOST_COLUMNS)])


def _tamed(X: NDArray) -> NDArray:
    """Return the columns with their far values drawn in, as on skewed data those would decide every distance."""
    ordered = np.sort(X[:: -(-len(X) // _SOME_ROWS)], axis=0)  # with the gaps last
    last = np.maximum(0, np.count_nonzero(~np.isnan(ordered), axis=0) - 1)
    low, median, high = np.take_along_axis(ordered, np.array([last // 4, last // 2, last - last // 4]), 0)
    tamed = X - median
    tamed /= np.where(high > low, high - low, 1)
    return np.arcsinh(tamed, out=tamed)


def as_points(X: NDArray, copied: Callable[[NDArray], NDArray] = np.copy) -> NDArray[np.float32]:
    """Return the samples in few dimensions, each column scaled to a range of 1 and with its mean where missing.

    Scaling by the standard deviation would let one rare taxon or fingerprint bit outweigh all the others. The columns
    are first `copied`, some at a time.
    """
    X = _some_columns(X)
    if X.shape[1] <= _DIMENSIONS:
        return _rescaled(copied(X))
    directions = np.random.default_rng(0).standard_normal((X.shape[1], _DIMENSIONS), np.float32)
    points = np.zeros((len(X), _DIMENSIONS), np.float32)
    for start in range(0, X.shape[1], _DIMENSIONS):
        part = slice(start, start + _DIMENSIONS)
        points += _rescaled(copied(X[:, part])) @ directions[part]
    return points


def _rescaled(X: NDArray) -> NDArray:
    """Give each column a range of 1 and a mean of 0, in place. A gap becomes 0."""
    lowest = np.fmin.reduce(X)
    spans = np.fmax.reduce(X) - lowest
    X -= lowest
    X /= np.where(spans > 0, spans, 1)
    if np.isnan(means := X.mean(0)).any():
        present = ~np.isnan(X)
        means = X.sum(0, where=present) / np.maximum(1, present.sum(0, dtype=np.float32))
        np.copyto(X, means, where=~present)
    X -= means
    return X


def _can_be_compared(dataset: Dataset) -> bool:
    """Return whether the features are enough, and no rounding may have made different samples alike."""
    return dataset.X.shape[1] >= _FEWEST_FEATURES and all(found.kind != "lost_precision" for found in dataset.findings)


def _pair(dataset: Dataset, first: NDArray) -> str:
    """Return the names of a row and of the `first` that is like it, from two groups if there is such a pair."""
    later = np.flatnonzero(first != np.arange(len(first)))
    groups = np.arange(len(first)) if dataset.group_codes is None else dataset.group_codes
    row = later[(groups[later] != groups[first[later]]).argmax()]
    return dataset.sample_names([first[row], row])
