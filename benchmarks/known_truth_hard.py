"""Made-up cohorts with the troubles of real ones, ten learners' held-out predictions, and their true scores.

The troubles are heavy tails and outliers, in the features or the target, a wild candidate, rare classes, and more than
two classes. Features are 80 positive intensities that share eight hidden factors. A learner's true score is that of
its refit to the whole cohort, on 2,100 new rows of the same kind.
"""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import softmax
from scipy.stats import rankdata

COLUMNS, FACTORS, NEW_ROWS, FOLDS, REPEATS = 80, 8, 2100, 5, 3
OUTLYING = 0.05  # the share of the samples, or of the targets, that are outliers

# Each twin sees one half of the features. The halves are alike, so the twins of a pair are equally good.
LEARNERS = (
    *("ridge", "strong ridge", "kernel ridge", "ridge twin 1", "ridge twin 2"),
    *("log ridge", "log ridge twin 1", "log ridge twin 2", "neighbours", "top 10"),
)
BALANCED = np.isin(LEARNERS, ["strong ridge", "neighbours", "top 10"])  # these weigh the classes equally
IN_FEATURES = ("heavy features", "outlying samples", "wild candidate")
TROUBLES = {
    "regression": (*IN_FEATURES, "one cell of 999", "heavy target", "skewed target", "outlying targets"),
    "classification": (*IN_FEATURES, "wrong labels", "5 cases", "10 cases", "3 classes", "5 classes", "3rd class of 5"),
}


@dataclass(frozen=True)
class Setting:
    task: str
    trouble: str
    signal: bool
    samples: int

    @property
    def class_sizes(self):
        rows = self.samples
        return {
            "5 cases": [rows - 5, 5],
            "10 cases": [rows - 10, 10],
            "3 classes": [rows // 3] * 3,
            "5 classes": [rows * tenths // 10 for tenths in (3, 3, 2, 1, 1)],
            "3rd class of 5": [rows // 2, rows // 2 - 5, 5],
        }.get(self.trouble, [rows * 3 // 5, rows * 2 // 5])


def draw(setting, rows, rng):
    """Return the features and the target of some rows."""
    factors = rng.normal(size=(rows, FACTORS))
    outlying = rng.random(rows) < OUTLYING
    if setting.task == "classification":
        sizes = setting.class_sizes
        y = np.repeat(np.arange(len(sizes)), np.multiply(sizes, rows // setting.samples))
        looks_like = np.where(outlying, 1 - y, y) if setting.trouble == "wrong labels" else y
        factors[np.arange(rows), looks_like] += 1.2 * setting.signal
    else:
        noise = rng.standard_t(5, rows) * 0.6**0.5 if setting.trouble == "heavy target" else rng.normal(size=rows)
        if setting.trouble == "outlying targets":
            noise[outlying] *= 4
        y = setting.signal * factors[:, :2].sum(1) / 2**0.5 + noise
        if setting.trouble == "skewed target":
            y = np.exp(y / 2 / (1 + setting.signal) ** 0.5)
    logs = 0.6 * np.tile(factors, COLUMNS // FACTORS) + 0.8 * rng.normal(size=(rows, COLUMNS))
    X = np.exp(logs * (1.2 if setting.trouble == "heavy features" else 0.3))
    if setting.trouble == "outlying samples":
        X[outlying] *= 10
    return X, y


def ridge(X, Y, new, penalty):
    """Return a ridge fit's predictions, for centred features and targets."""
    return new @ np.linalg.solve(X.T @ X + penalty * np.eye(X.shape[1]), X.T @ Y)


def standardised(X, new):
    return (X - X.mean(0)) / X.std(0), (new - X.mean(0)) / X.std(0)


def outputs(X, Y, new, wild):
    """Return each learner's predictions of the columns of `Y`. If `wild`, the last sees the features' 8th powers."""
    mean = Y.mean(0)
    Y = Y - mean
    raw, logged = standardised(X, new), standardised(np.log(X), np.log(new))

    def whole_and_twins(known, unknown):
        halves = np.split(np.arange(COLUMNS), 2)
        return ridge(known, Y, unknown, 150), *(ridge(known[:, half], Y, unknown[:, half], 75) for half in halves)

    def distances(rows):
        return ((rows**2).sum(1)[:, None] + (logged[0] ** 2).sum(1) - 2 * rows @ logged[0].T) / (2 * COLUMNS)

    within, across = map(distances, logged)
    kernel = np.exp(-across) @ np.linalg.solve(np.exp(-within) + np.eye(len(X)), Y)
    neighbours = softmax(-8 * across, axis=1) @ Y
    known, unknown = standardised(X**8, new**8) if wild else raw
    top = np.argsort(-((known.T @ Y) ** 2).sum(1))[:10]
    plain, *twins = whole_and_twins(*raw)
    strong, top_ten = ridge(raw[0], Y, raw[1], 1000), ridge(known[:, top], Y, unknown[:, top], 10)
    return mean + np.array([plain, strong, kernel, *twins, *whole_and_twins(*logged), neighbours, top_ten])


def predictions(setting, X, y, new):
    """Return values shaped (learners, rows), or probabilities shaped (learners, rows, classes)."""
    wild = setting.trouble == "wild candidate"
    if setting.task == "regression":
        return outputs(X, y[:, None], new, wild)[..., 0]
    members = np.eye(y.max() + 1)[y]
    shares = members.mean(0)
    # To first order, this is the log of a class's share over its usual one.
    logs = (outputs(X, members, new, wild) - shares) / shares
    return softmax(logs + ~BALANCED[:, None, None] * np.log(shares), axis=2)


def true_scores(y, predicted):
    """Return the scores by metric, from formulas that share no code with widebench."""
    if predicted.ndim == 2:
        return {"rmse": np.sqrt(((predicted - y) ** 2).mean(1))}
    classes, called = predicted.shape[2], predicted.argmax(2)
    f1 = [2 * ((called == c) & (y == c)).sum(1) / ((called == c).sum(1) + (y == c).sum()) for c in range(classes)]
    sought = [1] if classes == 2 else range(classes)
    sizes = np.bincount(y)[sought]
    rank_sums = np.array([rankdata(predicted[..., c], axis=1)[:, y == c].sum(1) for c in sought]).T
    areas = (rank_sums - sizes * (sizes + 1) / 2) / (sizes * (len(y) - sizes))
    return {"auroc": np.average(areas, axis=1, weights=sizes), "macro_f1": np.mean(f1, axis=0)}


def cross_validate(setting, rng):
    """Return a cohort's truth and folds, the held-out predictions, and the refits' true scores."""
    (X, y), (X_new, y_new) = draw(setting, setting.samples, rng), draw(setting, NEW_ROWS, rng)
    if setting.trouble == "one cell of 999":  # a slip in this table, which new samples do not share
        X[0, rng.integers(COLUMNS)] = 999
    refitted = predictions(setting, X, y, X_new)
    strata = y if setting.task == "classification" else np.zeros(len(y))
    partitions = np.array([np.lexsort((rng.random(len(y)), strata)).argsort() % FOLDS for _ in range(REPEATS)])
    held = np.zeros((len(LEARNERS), REPEATS, len(y), *refitted.shape[2:]))
    for repeat, partition in enumerate(partitions):
        for test in partition == np.arange(FOLDS)[:, None]:
            held[:, repeat][:, test] = predictions(setting, X[~test], y[~test], X[test])
    return y, partitions, held, true_scores(y_new, refitted)


def cohorts(setting, seed, draws, cache):
    """Return arrays with a first axis of draws. They are kept in the folder `cache`, as fitting is the slow part."""
    path = Path(cache) / f"{setting.task}-{setting.trouble}-{setting.signal}-{setting.samples}-{seed}-{draws}.npz"
    if not path.exists():
        rng = np.random.default_rng([seed, zlib.crc32(repr(setting).encode())])
        y, partitions, held, truths = zip(*(cross_validate(setting, rng) for _ in range(draws)), strict=True)
        true = {metric: [truth[metric] for truth in truths] for metric in truths[0]}
        groups = np.tile(np.arange(setting.samples), (draws, 1))
        np.savez(path, y=y, groups=groups, partitions=np.int8(partitions), held=np.float32(held), **true)
    return dict(np.load(path))


SETTINGS = [
    Setting(task, trouble, signal, samples)
    for task, troubles in TROUBLES.items()
    for trouble in troubles
    for signal in (False, True)
    for samples in (60, 150)
]
