"""widebench beside a bare scikit-learn loop that does the same fits.

    python benchmarks/overhead.py TABLE.parquet [ROUNDS]

Random forest, 10,000 features x 100 samples, 5 x 3 folds, one worker. Each side is a whole process, timed from
start to exit. The loop is handed its rows and columns ready made, and stores and reports nothing.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import widebench as wb
from widebench.engine.plan import make_plan
from widebench.models.catalogue import BUILTIN
from widebench.protocol.grid import Cell
from widebench.store.records import Settings

BARE_LOOP = """
import sys, numpy as np, pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score

table = pd.read_parquet(sys.argv[1])
X, y = table.drop(columns=["sample_id", "target"]).to_numpy(np.float32), table["target"].to_numpy()
scores = []
for train, test, columns, seed in np.load(sys.argv[2], allow_pickle=True):
    forest = RandomForestClassifier(300, max_leaf_nodes=15_000, random_state=seed)
    shares = forest.fit(X[np.ix_(train, columns)], y[train]).predict_proba(X[np.ix_(test, columns)])
    scores.append(f1_score(y[test], forest.classes_[shares.argmax(1)], average="macro"))
print(np.mean(scores))
"""


def timed(*arguments):
    started = time.perf_counter()
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, *map(str, arguments)], env=one_thread, capture_output=True, check=True)
    return time.perf_counter() - started, done.stdout


def save_fits(table, path):
    from widebench.models.estimators.prepared import informative_columns

    data = wb.load(table, "target")
    plan = make_plan([data], [BUILTIN["random-forest"]], [Cell(10_000, 100)], Settings("", 5, 0, None), repeats=3)
    fits = [
        (fit.train, fit.test, fit.columns[informative_columns(data.X[np.ix_(fit.train, fit.columns)])], fit.seed)
        for fit in plan.fits
    ]
    np.save(path, np.array(fits, object))


def main(table, rounds=5):
    options = ["--target", "target", "--models", "random-forest", "--features", 10_000, "--samples", 100, "--jobs", 1]
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        save_fits(table, fits := Path(folder, "fits.npy"))
        for number in range(int(rounds)):
            bare, printed = timed("-c", BARE_LOOP, table, fits)
            ours, _ = timed("-m", "widebench", "run", table, *options, "--out", out := Path(folder, str(number)))
            score = wb.analyze(out).leaderboard["mean_score"].item()
            if not np.isclose(score, float(printed)):
                sys.exit(f"The fits were not the same: macro-F1 {score} against {float(printed)}.")
            ratios.append(ours / bare)
            print(f"bare loop {bare:.1f} s, widebench {ours:.1f} s, ratio {ratios[-1]:.2f}")
    print(f"median ratio {statistics.median(ratios):.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
