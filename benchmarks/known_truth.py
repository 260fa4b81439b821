"""Cohorts drawn from large tables, with ten learners' held-out predictions and their true scores.

A learner's true score is that of its refit to the whole cohort, on the rest of the table: the rows of all other
groups. Tens of thousands of cross-validations are needed, so the learners are written for speed: features are 256
columns of 0 and 1, kernels are computed once a table, and the forest is compiled with Numba.
"""

# ruff: noqa: NPY002  (inside Numba, np.random is its own fast generator)

import zlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path

import numba
import numpy as np
import pandas as pd
from scipy.linalg.lapack import dpotrf, dpotri
from scipy.special import expit

COLUMNS, FOLDS, REPEATS = 256, 5, 3
MOST_ROWS, LARGEST_GROUP = 5000, 6
TREES, DEPTH, TRIED = 25, 10, 32

# A twin sees its own damaged copy of the features, so the twins of a pair are equally good.
LEARNERS = (
    *("ridge", "strong ridge", "kernel ridge", "ridge twin 1", "ridge twin 2"),
    *("forest", "forest twin 1", "forest twin 2", "neighbours", "top 10"),
)
BALANCED = np.isin(LEARNERS, ["strong ridge", "neighbours", "top 10"])  # these call a case above the prevalence
TABLES = {
    "classification": ("bbbp", "deeploc_membrane_seq", "lipophilicity", "noise"),
    "regression": ("aqsoldb", "lipophilicity", "tem1_dms_seq", "noise"),
}


@dataclass(frozen=True)
class Setting:
    task: str
    table: str
    grouped: bool
    samples: int

    @property
    def signal(self):
        return self.table != "noise"


@dataclass(frozen=True)
class Population:
    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray

    @cached_property
    def copies(self):
        """The features, and the twins' two copies, in which a third of the values come from other rows."""
        rng = np.random.default_rng(1)
        damaged = [np.where(rng.random(self.X.shape) < 1 / 3, rng.permuted(self.X, axis=0), self.X) for _ in range(2)]
        return [self.X, *damaged]

    @cached_property
    def kernels(self):
        """The five ridge learners' kernels, each over its penalty, and then the neighbours' weights."""
        linear = []
        for X in self.copies:
            centred = (X - X.mean(0)).astype(np.float32)
            linear.append(centred @ centred.T / (centred**2).sum(1).mean())
        distance = linear[0].diagonal() + linear[0].diagonal()[:, None] - 2 * linear[0]
        return [linear[0] * 2, linear[0] / 4, np.exp(-distance / 2) * 3, linear[1], linear[2], np.exp(-5 * distance)]

    @cached_property
    def members(self):
        return list(pd.Series(self.groups).groupby(self.groups).indices.values())


@lru_cache(maxsize=1)
def population(folder, task, table, grouped):
    """Return a table's rows. Groups are its own (scaffolds, positions), or else three measurements of each sample."""
    rng = np.random.default_rng(0)
    if table == "noise":
        X, y, groups = rng.random((MOST_ROWS, COLUMNS)) < 0.3, rng.normal(size=MOST_ROWS), None
    else:
        X, y, groups = read_table(Path(folder) / f"{table}.parquet", grouped)
    X = X[:, rng.permutation(np.resize(np.argsort(-X.var(0), kind="stable"), COLUMNS))]
    if task == "classification" and len(np.unique(y)) > 2:
        y = y > np.quantile(y, 0.6)
    if not grouped:
        groups = np.arange(len(y))
    elif groups is None:
        groups = np.arange(min(3 * len(y), MOST_ROWS)) // 3
        X, y = X[groups] ^ (rng.random((len(groups), COLUMNS)) < 0.05), y[groups]
    return Population(np.ascontiguousarray(X, np.uint8), y.astype(float), groups)


def read_table(path, grouped):
    frame = pd.read_parquet(path).sample(frac=1, random_state=0)
    if grouped and "group" in frame:  # or a single scaffold would be the whole cohort
        frame = frame.groupby("group", dropna=False).head(LARGEST_GROUP)
    frame = frame.head(MOST_ROWS)
    groups = pd.factorize(frame["group"], use_na_sentinel=False)[0] if "group" in frame else None
    y = frame["target"].to_numpy() if frame["target"].dtype.kind == "f" else pd.factorize(frame["target"], sort=True)[0]
    if "sequence" not in frame:
        return frame.drop(columns=["sample_id", "target", "group", "smiles"]).to_numpy() > 0, y, groups
    if groups is None:
        return rich_in_pairs(frame["sequence"]), y, groups
    return substitutions(frame["sequence"]), y, groups


def rich_in_pairs(sequences):
    """Return whether each protein has more than the median share of each pair of residues."""
    shares = pd.DataFrame([pd.Series(map("".join, pairwise(one))).value_counts(normalize=True) for one in sequences])
    shares = shares.fillna(0)
    return (shares > shares.median()).to_numpy()


def substitutions(sequences):
    """Return where each mutant differs from the usual sequence, and from which residue to which."""
    letters = np.array([list(one.encode()) for one in sequences])
    usual = np.array([np.bincount(column).argmax() for column in letters.T])
    place = (letters != usual).argmax(1)[:, None]
    residues = np.unique(letters)
    new = np.take_along_axis(letters, place, 1)
    return np.hstack([place // 4 == np.arange(70), usual[place] == residues, new == residues])


@numba.njit(cache=True, fastmath=True)
def forest(X, y, train, test, seed):
    """Return a random forest's predictions. A node tries a random run of the shuffled columns."""
    np.random.seed(seed)
    total = np.zeros(len(test))
    sums, counts = np.zeros(TRIED, np.float32), np.zeros(TRIED, np.float32)
    for _ in range(TREES):
        bag = train[np.random.randint(0, len(train), len(train))]
        asked = np.arange(len(test))
        rows = test.copy()
        nodes = [(0, len(bag), 0, len(test), 0)]
        while nodes:
            start, stop, first, last, depth = nodes.pop()
            offset = np.random.randint(0, COLUMNS - TRIED + 1)
            sums[:], counts[:], whole, size = 0, 0, 0.0, stop - start
            for at in range(start, stop):
                target, values = np.float32(y[bag[at]]), X[bag[at], offset : offset + TRIED]
                whole += target
                for column in range(len(values)):
                    sums[column] += target * np.float32(values[column])
                    counts[column] += np.float32(values[column])
            best, best_gain = -1, 1e-4
            if depth < DEPTH:
                for column in range(TRIED):
                    if 2 <= counts[column] <= size - 2:
                        excess = sums[column] - whole * counts[column] / size
                        gain = excess**2 * size / (counts[column] * (size - counts[column]))
                        if gain > best_gain:
                            best, best_gain = offset + column, gain
            if best < 0:
                for at in range(first, last):
                    total[asked[at]] += whole / size
                continue
            middle, between = start, first
            for at in range(start, stop):
                bag[at], bag[middle] = bag[middle], bag[at]
                middle += X[bag[middle], best]
            for at in range(first, last):
                asked[at], asked[between] = asked[between], asked[at]
                between += X[rows[asked[between]], best]
            if between > first:
                nodes.append((start, middle, first, between, depth + 1))
            if last > between:
                nodes.append((middle, stop, between, last, depth + 1))
    return total / TREES


def top_ten(X, y, new):
    """Return the predictions of a ridge fit to the ten columns that correlate most with the target."""
    means = X.mean(0)
    covariance = (y - y.mean()).astype(np.float32) @ X
    kept = np.argsort(-(covariance**2) / (means * (1 - means) + 0.01))[:10]
    centred = X[:, kept] - means[kept]
    return y.mean() + (new[:, kept] - means[kept]) @ np.linalg.solve(
        centred.T @ centred + 3 * np.eye(10), covariance[kept]
    )


def draw_cohort(people, setting, rng):
    """Return whole groups' rows, the last cut short, and the rows of other groups."""
    while True:
        drawn = rng.choice(len(people.members), min(setting.samples, len(people.members)), replace=False)
        rows = np.concatenate([people.members[group] for group in drawn])[: setting.samples]
        if setting.task == "regression" or 10 <= people.y[rows].sum() <= len(rows) - 10:
            return rows, np.flatnonzero(~np.isin(people.groups, people.groups[rows]))


def deal_folds(y, groups, stratified, rng):
    """Return each row's fold: groups are shuffled, sorted by their share of cases, and dealt out."""
    order = rng.permutation(groups.max() + 1)
    if stratified:
        order = order[np.argsort((np.bincount(groups, y) / np.bincount(groups))[order], kind="stable")]
    return (np.argsort(order) % FOLDS)[groups]


def cross_validate(people, setting, rng):
    """Return a cohort's truth, groups and folds, the held-out outputs, and the refits' outputs on the rest."""
    rows, rest = draw_cohort(people, setting, rng)
    y, groups = people.y[rows], np.unique(people.groups[rows], return_inverse=True)[1]
    classes = setting.task == "classification"
    partitions = np.array([deal_folds(y, groups, classes, rng) for _ in range(REPEATS)])
    tests = [np.flatnonzero(partition == fold) for partition in partitions for fold in range(FOLDS)]
    held, unseen = np.zeros((len(LEARNERS), REPEATS, len(y))), np.zeros((len(LEARNERS), len(rest)))

    for learner, kernel in enumerate(people.kernels[:5]):
        # One inverse gives every fold's residuals. The constant 100 is a nearly free intercept.
        near = kernel[rows]
        lower = dpotri(dpotrf(near[:, rows] + np.eye(len(y)) + 100, lower=True)[0], lower=True)[0]
        inverse = lower + np.tril(lower, -1).T
        weights = inverse @ y
        unseen[learner] = (weights.astype(np.float32) @ near)[rest] + 100 * weights.sum()
        for fold, test in enumerate(tests):
            held[learner, fold // FOLDS, test] = y[test] - np.linalg.solve(inverse[test][:, test], weights[test])

    near, X = people.kernels[5][rows], people.X[rows].astype(np.float32)
    within = near[:, rows]

    def others(train, new, closeness):
        forests = [forest(copy, people.y, rows[train], new, rng.integers(2**31)) for copy in people.copies]
        mean = y[train].mean()
        neighbours = mean + (train * (y - mean)).astype(np.float32) @ closeness / (train @ closeness + 1e-3)
        return [*forests, neighbours, top_ten(X[train], y[train], people.X[new])]

    unseen[5:] = others(np.ones(len(y), bool), rest, near[:, rest])
    for fold, test in enumerate(tests):
        train = partitions[fold // FOLDS] != fold % FOLDS
        held[5:, fold // FOLDS, test] = others(train, rows[test], within[:, test])
        if classes:
            held[:, fold // FOLDS, test] -= np.where(BALANCED, y[train].mean(), 0.5)[:, None]
    if classes:
        unseen -= np.where(BALANCED, y.mean(), 0.5)[:, None]
        held, unseen = expit(4 * held), expit(4 * unseen)
    return y, groups, partitions, held, true_scores(people.y[rest], unseen, classes)


def true_scores(y, outputs, classes):
    """Return the scores by metric, from formulas that share no code with widebench."""
    if not classes:
        return {"rmse": np.sqrt(((outputs - y) ** 2).mean(1))}
    cases, controls = np.sort(outputs[:, y == 1]), np.sort(outputs[:, y == 0])
    wins = [
        (b.searchsorted(a, "left") + b.searchsorted(a, "right")).mean() for a, b in zip(cases, controls, strict=True)
    ]
    found, cleared = (cases > 0.5).sum(1), (controls <= 0.5).sum(1)
    wrong = len(y) - found - cleared
    macro_f1 = found / (2 * found + wrong) + cleared / (2 * cleared + wrong)
    return {"auroc": np.array(wins) / 2 / controls.shape[1], "macro_f1": macro_f1}


def cohorts(folder, setting, seed, draws, cache):
    """Return arrays with a first axis of draws. They are kept in the folder `cache`, as fitting is the slow part."""
    path = Path(cache) / f"{setting.task}-{setting.table}-{setting.grouped}-{setting.samples}-{seed}-{draws}.npz"
    if not path.exists():
        people = population(folder, setting.task, setting.table, setting.grouped)
        rng = np.random.default_rng([seed, zlib.crc32(repr(setting).encode())])
        y, groups, partitions, held, truths = zip(
            *(cross_validate(people, setting, rng) for _ in range(draws)), strict=True
        )
        true = {metric: [truth[metric] for truth in truths] for metric in truths[0]}
        np.savez(path, y=y, groups=groups, partitions=np.int8(partitions), held=np.float32(held), **true)
    return dict(np.load(path))


SETTINGS = [
    Setting(task, table, grouped, samples)
    for task, tables in TABLES.items()
    for table in tables
    for grouped in (False, True)
    for samples in (60, 150, 400)
]
