"""How often each test crowns one of several equally good learners, and how often it finds a real gap.

    python benchmarks/false_crowns.py [TRIALS] [WORD IN THE SCENARIOS TO RUN]

Every learner is the same ridge fit, on its own 300 noisy copies of one hidden factor. With equal signal, none is
better. Folds, budgets, metrics and tests are widebench's own. 5 folds x 3 repeats, alpha = 0.05.
"""

import sys
import zlib
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

import widebench as wb
from widebench.analysis.calibrated import calibrated, calibrated_pooled
from widebench.analysis.significance import Wilcoxon, corrected_t
from widebench.protocol.budgets import budget_rows
from widebench.protocol.splits import make_splits
from widebench.tasks import METRICS
from widebench.tasks.predictions import Predictions
from widebench.tasks.task import HeldOut

COLUMNS, PENALTY, FOLDS, ALPHA = 300, 100, 5, 0.05
SEED = 21  # the constants were set on others


@dataclass(frozen=True)
class Scenario:
    title: str
    metric: str
    cases: float = 0.5  # the share of the rarer class
    rows_a_group: int = 1
    budget: int | str = "full"
    repeats: int = 3
    samples: int = 150
    signals: tuple = (0.2, 0.2)
    cohorts: int = 0  # folds that are tested as held-out cohorts
    heavy: bool = False  # log-normal features, and a target whose noise is Student's t with 3 degrees of freedom


KINDS = [
    Scenario("RMSE", "rmse"),
    Scenario("AUROC", "auroc"),
    Scenario("macro-F1", "macro_f1"),
    Scenario("RMSE, heavy tails", "rmse", heavy=True),
]
EQUAL = [
    *KINDS,
    Scenario("RMSE, no signal", "rmse", signals=(0, 0)),
    Scenario("AUROC, no signal", "auroc", signals=(0, 0)),
    Scenario("RMSE, no signal, 6 repeats", "rmse", signals=(0, 0), repeats=6),
    Scenario("RMSE, 1 repeat", "rmse", repeats=1),
    Scenario("RMSE, 3 rows a group", "rmse", rows_a_group=3, samples=50),
    Scenario("AUROC, 5 cases", "auroc", cases=0.1, samples=50),
    Scenario("AUROC, 10 cases, no signal", "auroc", cases=1 / 15, signals=(0, 0)),
    Scenario("RMSE, budget of 20", "rmse", budget=20, samples=600),
    Scenario("RMSE, 5 cohorts", "rmse", repeats=1, cohorts=5),
    Scenario("AUROC, 2 cohorts", "auroc", repeats=1, cohorts=2),
    Scenario("RMSE, ten learners", "rmse", signals=(0.2,) * 10, samples=50),
]
UNEQUAL = [replace(kind, signals=(0.2, 0.1)) for kind in KINDS]


def simulate(scenario, rng):
    """The dataset, and each learner's kernel."""
    groups = np.arange(scenario.samples) // scenario.rows_a_group
    count = groups.max() + 1
    factor = rng.normal(size=count)
    y = factor + 0.7 * (rng.standard_t(3, count) if scenario.heavy else rng.normal(size=count))
    if scenario.metric != "rmse":
        y = (y > np.quantile(y, 1 - scenario.cases)).astype(int)
    kernels = []
    for signal in scenario.signals:
        noise = rng.normal(size=(count, COLUMNS))[groups]
        if scenario.rows_a_group > 1:  # repeated measurements: mostly alike
            noise = 0.9 * noise + 0.19**0.5 * rng.normal(size=noise.shape)
        X = factor[groups, None] * signal + noise
        if scenario.heavy:
            X = (np.exp(X) - np.exp(0.5)) / 2  # of about the same mean and variance
        kernels.append(X @ X.T)
    return wb.Dataset(y[groups, None], y[groups], groups if scenario.rows_a_group > 1 else None), np.array(kernels)


def crowns(scenario, rng):
    """For each test, the learner that it calls irreplaceable, or -1."""
    data, kernels = simulate(scenario, rng)
    classes, seed = len(data.classes), int(rng.integers(1, 2**30))
    target = 2.0 * data.truth - 1 if classes else data.truth
    count, folds = scenario.cohorts or FOLDS, []
    for train, test in make_splits(data, count, scenario.repeats, seed):
        train = budget_rows(train, data.truth if classes else None, scenario.budget, int(rng.integers(2**30)))
        offset = target[train].mean() if scenario.cases != 0.5 else 0
        inner = kernels[:, train][:, :, train] + PENALTY * np.eye(len(train))
        weights = np.linalg.solve(inner, target[train] - offset)
        outputs = offset + np.einsum("mij,mj->mi", kernels[:, test][:, :, train], weights)
        fits = [
            Predictions((out > 0).astype(int), decisions=np.column_stack([-out, out])) if classes else Predictions(out)
            for out in outputs
        ]
        groups = test if data.groups is None else data.group_codes[test]
        folds.append(HeldOut(data.truth[test], classes, fits, groups, is_cohort=scenario.cohorts > 0))

    metric = METRICS[scenario.metric]
    scores = np.array([metric.score(fold) for fold in folds]).T
    errors = 1 - scores if classes else scores
    by_fold = calibrated(errors, folds, scenario.metric, fixed_folds=scenario.cohorts > 0)
    repeats = [folds[start : start + count] for start in range(0, len(folds), count)]
    _, pooled = calibrated_pooled(repeats, metric, all_rows=scenario.budget == "full")
    tests = Wilcoxon(errors), corrected_t(errors, 1 / (count - 1)), by_fold
    return [*(crowned_by(test, errors.mean(1)) for test in tests), crowned_by(pooled, pooled.errors)]


def crowned_by(test, errors):
    best, *rivals = np.argsort(errors).tolist()
    return best if all(test.beats(best, rival, ALPHA) for rival in rivals) else -1


def table_row(scenario, trials):
    rng = np.random.default_rng([SEED, zlib.crc32(repr(scenario).encode())])
    with threadpool_limits(1):
        crowned = np.array([crowns(scenario, rng) for _ in range(trials)])
    rates = (crowned == 0 if scenario in UNEQUAL else crowned >= 0).mean(0)
    # Half the width of Wilson's 95% interval.
    margins = 1.96 * np.sqrt(rates * (1 - rates) / trials + (0.98 / trials) ** 2) / (1 + 1.96**2 / trials)
    cells = [f"{100 * rate:.1f} ± {100 * margin:.1f}" for rate, margin in zip(rates, margins, strict=True)]
    return f"| {scenario.title} | {scenario.samples} | {' | '.join(cells)} |"


def main(trials=1000, word=""):
    for title, scenarios in {"False crowns": EQUAL, "Real gaps found": UNEQUAL}.items():
        print(f"\n| {title}, % | Samples | `wilcoxon` | `corrected-t` | `calibrated`, by fold | `calibrated`, pooled |")
        print("|---" * 6 + "|")
        for scenario in scenarios:
            if word in repr(scenario):
                print(table_row(scenario, int(trials)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
