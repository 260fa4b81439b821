"""The CPU time of the tuned Cox elastic net beside R's cv.glmnet, and how that of concordance grows with the rows.

    python benchmarks/survival_speed.py breast_nki.parquet

Both get the same standardised table, penalties and five folds. It needs R, with glmnet.
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import widebench as wb
from widebench.models.estimators.holdout import inner_folds
from widebench.models.linear.cox import best_penalty
from widebench.models.linear.cox_paths import elastic_net_path, penalties_for
from widebench.tasks import METRICS
from widebench.tasks.hazards import outcomes
from widebench.tasks.predictions import Predictions
from widebench.tasks.task import HeldOut

NOT_FEATURES = 11  # leading columns
IN_R = """
suppressMessages(library(glmnet))
numbers <- function(name) readBin(name, "double", file.size(name) / 8)
y <- cbind(time = numbers("time"), status = numbers("event"))
X <- matrix(numbers("X"), nrow(y), byrow = TRUE)
taken <- system.time(fit <- cv.glmnet(
    X, y, family = "cox", alpha = 0.5, lambda = numbers("penalties"), foldid = numbers("folds"), standardize = FALSE
))
cat(taken[1] + taken[2], fit$lambda.min, length(fit$lambda))
"""


def timed(work):
    started = time.process_time()
    return work(), time.process_time() - started


def against_glmnet(path):
    table = pd.read_parquet(path)
    X, y = table.iloc[:, NOT_FEATURES:].to_numpy(float), outcomes(table["event"], table["time"])
    X = (X - X.mean(0)) / X.std(0)
    penalties, folds = penalties_for(X, y, 0, 0.5), inner_folds(len(y), y["event"].astype(int), None, 5, 0)
    with tempfile.TemporaryDirectory() as folder:
        given = {"X": X, "time": y["time"], "event": y["event"], "penalties": penalties, "folds": folds + 1}
        for name, values in given.items():
            np.asarray(values, float).tofile(Path(folder, name))
        printed = subprocess.run(["Rscript", "-e", IN_R], cwd=folder, capture_output=True, check=True).stdout
    peer_seconds, peer_penalty, peer_count = map(float, printed.split())

    def whole_path():
        fits = partial(elastic_net_path, X, y, 0, l1_share=0.5)
        best, _ = best_penalty(fits, penalties, X, y, None, 0, hopeless=np.inf)  # on the same folds
        list(fits(penalties))  # as cv.glmnet also fits all rows at every penalty
        return penalties[best]

    model = wb.estimator("elastic-net", "survival")
    found = {
        f"cv.glmnet, {peer_count:g} penalties": (peer_penalty, peer_seconds),
        f"All {len(penalties)} penalties": timed(whole_path),
        "elastic-net, as it runs": timed(lambda: model.fit(X, y).estimator_.chosen_settings()["penalty"]),
    }
    print("| Fit | Chosen penalty | CPU seconds | Over cv.glmnet |", "|---" * 4 + "|", sep="\n")
    for name, (penalty, seconds) in found.items():
        print(f"| {name} | {penalty:.4f} | {seconds:.2f} | {seconds / peer_seconds:.2f} |")


def growth():
    print("| Rows | CPU seconds of concordance | Over a tenth of the rows |", "|---" * 3 + "|", sep="\n")
    rng, before = np.random.default_rng(0), np.nan
    for rows in (1_000, 10_000, 100_000):
        truth = outcomes(rng.random(rows) < 0.7, rng.exponential(size=rows))
        fold = HeldOut(truth, 0, [Predictions(rng.normal(size=rows))], np.arange(rows))
        seconds = min(timed(partial(METRICS["c_index"].score, fold))[1] for _ in range(3))
        print(f"| {rows:,} | {seconds:.3f} | {seconds / before:.0f} |")
        before = seconds


if __name__ == "__main__":
    with threadpool_limits(1):
        against_glmnet(sys.argv[1])
        print()
        growth()
