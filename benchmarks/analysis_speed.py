"""The analysis beside bencheval 0.1.0 (pip install bencheval==0.1.0), and the frontier beside a plain oracle.

    python benchmarks/analysis_speed.py TABLE.parquet... [--oracle frontier_oracle.py]

Each table has the columns dataset, fold, model and error. Both sides start from the same data frame, with imports
done. Both leaderboards have 2,000 resamples, and ours includes the frontier counts, which bencheval lacks.
"""

import argparse
import runpy
import statistics
import time
from pathlib import Path

import numpy as np
import pandas as pd
from bencheval.evaluator import BenchmarkEvaluator

import widebench as wb
from widebench.analysis.significance import _share_of_signs


def timed(work, rounds):
    times = []
    for _ in range(rounds):
        _share_of_signs.cache_clear()  # or later rounds would start with the first one's p-values
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return statistics.median(times), result


def bencheval_leaderboard(table):
    evaluator = BenchmarkEvaluator("model", "dataset", "error", columns_to_agg_extra=None, seed_column="fold")
    options = {"include_mrr": True, "include_rank_counts": True, "elo_kwargs": {"BOOTSTRAP_ROUNDS": 2_000}}
    return evaluator.leaderboard(table, average_seeds=True, **options)


def compare(path, oracle):
    table = pd.read_parquet(path, columns=["dataset", "fold", "model", "error"])
    ours, board = timed(lambda: wb.analyze(table, anchor="mean").leaderboard.set_index("model"), 5)
    theirs, expected = timed(lambda: bencheval_leaderboard(table), 3)
    gap = np.abs(board["elo"] - expected["elo"]).max()
    print(
        f"{path.stem}: bencheval {theirs:.2f} s, widebench {ours:.2f} s, {theirs / ours:.1f} times; Elo gap {gap:.2f}"
    )
    if oracle:
        ours, frontier = timed(lambda: wb.analyze(table).frontier, 5)
        theirs, expected = timed(lambda: oracle(table), 3)
        same = frontier["status"].tolist() == expected["status"].tolist()
        print(f"{path.stem}: oracle {theirs:.2f} s, widebench {ours:.2f} s, {theirs / ours:.1f} times; same: {same}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--oracle", help="a file that defines frontier(table)")
    arguments = parser.parse_args()
    for table_path in arguments.tables:
        compare(table_path, arguments.oracle and runpy.run_path(arguments.oracle)["frontier"])
