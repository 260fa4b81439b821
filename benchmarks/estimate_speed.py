"""The CPU time and memory of the corrected estimate, beside scoring the same folds once on every metric.

python benchmarks/estimate_speed.py
"""

import time
import tracemalloc

import numpy as np
from scipy.special import expit

from widebench.analysis.cohort.correction import estimate
from widebench.tasks import METRICS, score_fold
from widebench.tasks.predictions import Predictions
from widebench.tasks.task import HeldOut

FOLDS, REPEATS = 5, 3


def made_up_folds(rows, models):
    rng, folds = np.random.default_rng(0), []
    for fold in np.array_split(np.arange(rows), FOLDS):
        risks = expit(rng.normal(fold % 2 - 0.5, size=(models, len(fold))))
        fits = [Predictions((risk > 0.5) * 1, np.column_stack([1 - risk, risk])) for risk in risks]
        folds.append(HeldOut(fold % 2, 2, fits, fold, 1))
    return folds


def main():
    print("| Rows | Models | Metric | CPU seconds | Over scoring | Peak MB |", "|---" * 6 + "|", sep="\n")
    for rows, models in ((200, 10), (200, 40), (100_000, 40)):
        folds = made_up_folds(rows, models)
        started = time.process_time()
        for fold in folds:
            score_fold("classification", fold)
        scoring = REPEATS * (time.process_time() - started)
        for metric in ("auroc", "macro_f1"):
            started = time.process_time()
            estimate([folds] * REPEATS, METRICS[metric])
            seconds = time.process_time() - started
            tracemalloc.start()
            estimate([folds], METRICS[metric])
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            print(f"| {rows:,} | {models} | {metric} | {seconds:.2f} | {seconds / scoring:.1f} | {peak:.0f} |")


if __name__ == "__main__":
    main()
