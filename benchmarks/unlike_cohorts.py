"""The corrected estimate on held-out cohorts that differ, where the true scores are known.

    python benchmarks/unlike_cohorts.py [STUDIES A SETTING]

Each site has its own share of cases, or its own mean, and an offset in the features that goes with it. The truth is
the score of the chosen model's fits on many more samples of the sites that they did not see.
"""

import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import logit
from threadpoolctl import threadpool_limits

from widebench.analysis.cohort.correction import estimate
from widebench.tasks import METRICS
from widebench.tasks.predictions import Predictions
from widebench.tasks.task import HeldOut

FEATURES, PENALTIES, MORE = 20, (1, 30, 300, 3000), 20
SITES = {"3 of 100": (3, 100), "6 of 50": (6, 50), "12 of 25": (12, 25)}
METRICS_OF = {
    2: ("macro_f1", "balanced_accuracy", "auroc", "average_precision", "brier"),
    0: ("rmse", "r2", "pearson"),
}


def samples(classes, signal, share, offset, rows, rng):
    """Return a site's features, with a column of ones, and its targets. Five features carry the signal."""
    X = rng.normal(size=(rows, FEATURES)) + offset
    own = (rng.random(rows) < share) - share if classes else rng.normal(size=rows) / 2
    X[:, :5] += signal * own[:, None]
    y = np.rint(own + share).astype(int) if classes else own + share
    return np.column_stack([X, np.ones(rows)]), y


def held_out(classes, X, y, weights):
    """Return a site's rows with the predictions of each row of `weights`."""
    outputs, rows = weights @ X.T, np.arange(len(y))
    if not classes:
        return HeldOut(y, 0, list(map(Predictions, outputs)), rows, is_cohort=True)
    risks = outputs.clip(0.01, 0.99)
    fits = list(map(Predictions, (risks > 0.5).astype(int), np.stack([1 - risks, risks], axis=2)))
    return HeldOut(y, 2, fits, rows, positive=1, is_cohort=True)


def study(classes, signal, count, size, rng):
    """Return each site held out from ridge regressions, and the same fits on many more of its samples."""
    shares, sizes = rng.uniform(0.1, 0.9, count), np.rint(size * rng.uniform(0.5, 1.5, count)).astype(int)
    offsets = logit(shares)[:, None] * rng.normal(0, 0.5, FEATURES) + rng.normal(0, 0.3, (count, FEATURES))
    drawn = [samples(classes, signal, *site, rng) for site in zip(shares, offsets, sizes, strict=True)]
    penalised = np.diag([1] * FEATURES + [0])
    folds, larger = [], []
    for site in range(count):
        X, y = map(np.concatenate, zip(*drawn[:site], *drawn[site + 1 :], strict=True))
        weights = np.array([np.linalg.solve(X.T @ X + penalty * penalised, X.T @ y) for penalty in PENALTIES])
        fold = held_out(classes, *drawn[site], weights)
        folds.append(replace(fold, groups=fold.groups + sizes[:site].sum()))
        more = samples(classes, signal, shares[site], offsets[site], MORE * sizes[site], rng)
        larger.append(held_out(classes, *more, weights))
    return folds, larger


def trial(metric, folds, larger):
    """Return how the estimate fares, and whether it would beat chance with the cohorts taken for random folds."""
    found = estimate([folds], metric)
    scored = [
        replace(more, fits=[more.fits[found.chosen]])
        for fold, more in zip(folds, larger, strict=True)
        if np.isfinite(metric.score(fold)).any()
    ]
    true = metric.pooled(scored).scores[0]
    pooled = estimate([[replace(fold, is_cohort=False) for fold in folds]], metric)
    return {
        "bias": (found.corrected - true) * (1 if metric.higher_is_better else -1),
        "covers": found.low <= true <= found.high,
        "called_better": found.better_than_chance,
        "if_pooled": pooled.better_than_chance,
    }


def main(studies=200):
    rng, rows = np.random.default_rng(0), []
    with threadpool_limits(1):
        for classes, signal, sites, _ in product(METRICS_OF, (0, 0.8), SITES, range(int(studies))):
            folds, larger = study(classes, signal, *SITES[sites], rng)
            setting = {"signal": signal, "sites": sites}
            rows += [{"metric": name, **setting, **trial(METRICS[name], folds, larger)} for name in METRICS_OF[classes]]
    print(
        pd.DataFrame(rows).groupby(["metric", "signal", "sites"], sort=False).mean().sort_index().round(3).to_string()
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
