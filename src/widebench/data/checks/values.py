"""Missing, constant, inconsistent and outlying values."""

import numpy as np
from numpy.typing import NDArray

from widebench.data.dataset import Dataset
from widebench.data.detection import filled, have_enough_values, is_gap
from widebench.data.findings import Answer, Finding, Identifying, accepting, question, sentence
from widebench.data.kinds import are_counts
from widebench.data.reading.tables.table import column_blocks, row_blocks
from widebench.errors import counted
from widebench.tasks import TASKS

_MUCH_MISSING = 0.2
_FEWEST_FEATURES_TO_SEE_A_SCALE = 20
_GAP_BETWEEN_SCALES, _GAP_BETWEEN_TYPICAL_VALUES = 10, 3
_FEW_ROWS = 0.05  # a share
_OUTLYING = 6  # robust standard deviations


def missing_values(dataset: Dataset) -> list[Finding]:
    """Return findings on the share of missing values, and on samples that lack most of theirs."""
    X, name = dataset.X, dataset.name
    by_row, by_column = np.zeros(len(X), int), np.zeros(X.shape[1], int)
    for part in row_blocks(X):
        if np.isnan(X[part]).any():
            missing = is_gap(X[part])
            by_row[part] = missing.sum(1)
            by_column += missing.sum(0)
    findings = []
    if share := by_row.sum() / X.size:
        unused = int(np.count_nonzero(~have_enough_values(by_column, len(X))))
        mostly = f" No model gets the {counted(unused, 'feature')} missing in over half the samples." if unused else ""
        if unused < np.count_nonzero(2 * by_column > len(X)):
            mostly = " Hardly any feature is present in half the samples, so models get all that have five values."
        message = (
            f"{name}: {_percent(share)} of the values are missing.{mostly} Do not impute them first: that would "
            "let held-out rows shape the training rows, and the built-in models cope with gaps."
        )
        findings.append(Finding("missing_values", "warning" if share > _MUCH_MISSING else "info", message))
    # Sparse formats and proteomics miss half of everything, so a sample must also stand out from the others.
    if len(empty := np.flatnonzero(2 * (X.shape[1] - by_row) < np.median(X.shape[1] - by_row))):
        message = sentence(
            f"{name} has {counted(len(empty), 'sample')} with under half the usual number of values: ",
            dataset.sample_names(empty),
            ". Check whether their measurement failed, and remove them if so.",
        )
        findings.append(Finding("incomplete_samples", "warning", message))
    return findings


def constant_features(dataset: Dataset) -> list[Finding]:
    """Return a finding if some features never vary."""
    X = filled(dataset.X)
    constant = np.flatnonzero(~(np.fmax.reduce(X) > np.fmin.reduce(X)))
    if not len(constant):
        return []
    if len(constant) == X.shape[1]:
        message = f"{dataset.name}: no feature varies, so there is nothing to learn from them. Check the table."
        return [Finding("constant_features", "warning", message)]
    first = dataset.feature_names[constant[0]]
    message = (
        f"{dataset.name}: the value never varies in {len(constant):,} of {X.shape[1]:,} features, such as {first!r}. "
        "These take up places under a --features cap, so remove them if you use one."
    )
    return [Finding("constant_features", "info", message)]


def mixed_scales(dataset: Dataset) -> list[Finding]:
    """Return a question if the samples' largest values leave a wide gap, as when only some are logged.

    It is only a warning where a few stray values, a few faint samples or whole held-out cohorts make the gap.
    """
    X = dataset.X
    largest = largest_values(X)
    order = np.array([row for row in np.argsort(largest) if largest[row] > 0], int)
    if X.shape[1] < _FEWEST_FEATURES_TO_SEE_A_SCALE or len(order) < 2:
        return []
    gaps = largest[order[1:]] / largest[order[:-1]]
    if gaps.max() < _GAP_BETWEEN_SCALES:
        return []
    low, high = np.split(order, [gaps.argmax() + 1])
    message = sentence(
        f"{dataset.name} seems to mix two scales: the values of {counted(len(low), 'sample')} stay within "
        f"{largest[low[-1]]:,.4g}, and those of {len(high):,} reach {largest[high[0]]:,.4g} or more. Check ",
        dataset.sample_names(np.sort(min(low, high, key=len))),
        " for a missing logarithm, another unit or a failed measurement.",
    )
    by_cohort = dataset.cohorts is not None and not set(dataset.cohorts[low]) & set(dataset.cohorts[high])
    is_whole_samples = _typical_size(X, high) > _GAP_BETWEEN_TYPICAL_VALUES * _typical_size(X, low)
    if by_cohort or not is_whole_samples or len(low) <= _FEW_ROWS * len(X):
        return [Finding("inconsistent_values", "warning", message)]
    ranks = Answer("To use only the order of each sample's values", ("--transform", "rank"), ("--transform",))
    real = accepting("inconsistent_values", "If the samples truly differ so much")
    return [question("inconsistent_values", message, ranks, real)]


def largest_values(X: NDArray) -> NDArray:
    """Return the size of each sample's largest value."""
    return np.fmax(np.abs(np.fmax.reduce(X, 1)), np.abs(np.fmin.reduce(X, 1))).astype(float)


def _typical_size(X: NDArray, rows: NDArray) -> float:
    sizes = np.abs(X[rows[:: -(-len(rows) // 20)]])
    return float(np.median(sizes[sizes > 0]))


def extreme_targets(dataset: Dataset) -> list[Finding]:
    """Return a question on a few targets so far from the rest that they alone decide a squared error."""
    if (y := TASKS[dataset.task].numbers(dataset.truth).get("target")) is None:  # concordance takes only an order
        return []
    distances = np.abs(y - np.median(y))
    order = np.argsort(-distances, kind="stable")[: max(2, int(_FEW_ROWS * len(distances))) + 1]
    farthest = distances[order]
    gaps = np.flatnonzero((farthest[:-1] > _GAP_BETWEEN_SCALES * farthest[1:]) & (farthest[1:] > 0))
    if not len(gaps):
        return []
    rows = order[: gaps[-1] + 1]
    rest = np.delete(y, rows)
    message = sentence(
        f"{dataset.name} has {counted(len(rows), 'extreme target')}, in ",
        dataset.sample_names(rows),
        Identifying(f": about {_rounded(y[rows[0]])}", ""),
        f", while the others lie from {_rounded(rest.min())} to {_rounded(rest.max())}. Such an outlier alone "
        "decides the scores and the ranking. Is it a mistake?",
    )
    answers = [accepting("extreme_target", "If it is real")]
    if name := dataset.options.target:
        bounds = [f"{name}<{_between(rest.max(), y[rows])}"] if y[rows].max() > rest.max() else []
        bounds += [f"{name}>{-_between(-rest.min(), -y[rows])}"] if y[rows].min() < rest.min() else []
        answers.insert(0, Answer("To leave it out", tuple(word for bound in bounds for word in ("--where", bound))))
    return [question("extreme_target", message, *answers)]


def _between(highest: float, outliers: NDArray) -> float:
    """Return a round number that parts the highest usual value from the outliers above it."""
    gap = outliers[outliers > highest].min() - highest
    return round(float(highest + gap / 2), 1 - int(np.floor(np.log10(gap))))


def _rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.12g}"


def thousands_points(dataset: Dataset) -> list[Finding]:
    """Return a question on counts written as 870 and 1.234: whole numbers below 1,000, beside three decimals."""
    block = dataset.X[:, next(column_blocks(dataset.X))]
    values = block[(block > 0) & (block != 999)].astype(float)  # which is a code, and has its own check
    whole, broken = values[values == np.round(values)], values[values != np.round(values)]
    if min(len(whole), len(broken)) < max(1, len(values) / 100) or whole.max() >= 1_000 or broken.min() < 1:
        return []
    places = [np.allclose(broken, np.round(broken, decimals), rtol=1e-6, atol=0) for decimals in (2, 3)]
    if places != [False, True] or np.quantile(whole, 0.9) < _GAP_BETWEEN_SCALES * np.median(broken):
        return []
    mixed = ((block == np.round(block)) & (block > 0)).any(0) & (block % 1 > 0).any(0)
    if 2 * mixed.sum() < (block % 1 > 0).any(0).sum():  # counts beside measurements
        return []
    message = (
        f"{dataset.name}: points seem to separate thousands, but are read as decimal points, so 1.234 is less than 2. "
        "If so, save the file with no thousands separator."
    )
    return [question("inconsistent_values", message, accepting("inconsistent_values", "If they are decimal points"))]


def raw_counts(dataset: Dataset) -> list[Finding]:
    """Return a finding if the values look like counts that were not transformed."""
    if not are_counts(dataset.X):
        return []
    depths = np.nansum(dataset.X, 1, dtype=float)
    message = (
        f"{dataset.name} looks like raw counts, with totals from {depths.min():,.0f} to {depths.max():,.0f} a sample. "
        "Models may learn the depth: try --transform clr, or cpm. --transform log1p tames the skew but keeps the depth."
    )
    return [Finding("raw_counts", "info", message)]


def outliers(dataset: Dataset, points: NDArray) -> list[Finding]:
    """Return a finding if some samples lie far from all the rest."""
    distances = np.log(from_the_middle(points) + 1e-12)
    excess = distances - np.median(distances)
    # In very wide data all distances are alike, so a tiny excess can be many deviations.
    far = np.flatnonzero(excess > max(_OUTLYING * 1.4826 * np.median(np.abs(excess)), np.log(1.5)))
    if not len(far):
        return []
    message = sentence(
        f"{dataset.name} has {counted(len(far), 'sample')} far from all the rest: ",
        dataset.sample_names(far[np.argsort(-excess[far])]),
        ". Look for a technical fault, and remove them only for one.",
    )
    return [Finding("outliers", "info", message)]


def from_the_middle(points: NDArray) -> NDArray:
    """Return each point's distance from the median point."""
    return np.linalg.norm(points - np.median(points, 0), axis=1)


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else "under 0.1%"
