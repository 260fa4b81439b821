"""The bias and coverage of the score to quote, where the candidates are those of `auto` and the blend is preferred.

    python benchmarks/blend_coverage.py [--cohorts 40] [--repeats 1]

A cohort has 60 made-up samples of 200 correlated features, and two classes. The truth is the chosen model's AUROC, once
refitted, on 2,000 more samples. `estimate_coverage.py --prefer` tries the rule in more settings, on cheap models.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from widebench.analysis.cohort.correction import estimate
from widebench.models.estimators.sharing import SHARED
from widebench.models.portfolio import portfolio
from widebench.tasks import METRICS
from widebench.tasks.task import HeldOut

SAMPLES, NEW_SAMPLES, FEATURES = 60, 2_000, 200
SHIFTS = {"noise": (0, 0), "dense": (40, 0.45), "sparse": (3, 1.1)}  # the features that differ, and by how much
MODELS = portfolio(SAMPLES, FEATURES, {None: "measurements"})


def cohort(signal, rng):
    y, (count, shift) = np.arange(SAMPLES + NEW_SAMPLES) % 2, SHIFTS[signal]
    X = rng.normal(size=(len(y), FEATURES)) + rng.normal(size=(len(y), 5)) @ rng.normal(size=(5, FEATURES)) / 3
    X[:, :count] += shift * y[:, None]
    return X.astype(np.float32), y


def trial(signal, seed, repeats):
    X, y = cohort(signal, np.random.default_rng([seed, *SHIFTS[signal][:1]]))

    def held_out(train, test):
        rows = SHARED.rows(f"{signal} {seed} {test}", "train", lambda: X[train])
        fits = [model.build("classification", seed).fit(rows, y[train]).frozen().predict(X[test]) for model in MODELS]
        return HeldOut(y[test], 2, fits, test, positive=1)

    splitters = (StratifiedKFold(shuffle=True, random_state=repeat) for repeat in range(repeats))
    folds = [[held_out(*split) for split in splitter.split(X[:SAMPLES], y[:SAMPLES])] for splitter in splitters]
    found = estimate(folds, METRICS["auroc"], preferences=np.array([model.preference for model in MODELS]))
    refitted = MODELS[found.chosen].build("classification", seed).fit(X[:SAMPLES], y[:SAMPLES])
    true = roc_auc_score(y[SAMPLES:], refitted.predict_proba(X[SAMPLES:])[:, 1])
    row = {"signal": signal, "true": true, "bias": found.corrected - true, "covers": found.low <= true <= found.high}
    return row | {"better_than_chance": found.better_than_chance, "blend_chosen": found.chosen == 0}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cohorts", type=int, default=40, help="of each kind")
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    SHARED.most_bytes = 10**8  # as in a worker, so that the two blends share their members
    table = pd.DataFrame(trial(signal, seed, options.repeats) for signal in SHIFTS for seed in range(options.cohorts))
    kinds = pd.concat([table, table.assign(signal="all")]).groupby("signal", sort=False)
    print(kinds.mean().assign(error_of_bias=kinds["bias"].sem()).round(3).to_string())


if __name__ == "__main__":
    main()
