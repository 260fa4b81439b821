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


def timed(rounds, *sides):
    """Each side's median time and result. The sides take turns, so that a busy spell slows both."""
    times, results = [[] for _ in sides], [None for _ in sides]
    for _ in range(rounds):
        for position, work in enumerate(sides):
            _share_of_signs.cache_clear()  # or later rounds would start with the first one's p-values
            started = time.perf_counter()
            results[position] = work()
            times[position].append(time.perf_counter() - started)
    return *map(statistics.median, times), *results


def bencheval_leaderboard(table):
    evaluator = BenchmarkEvaluator("model", "dataset", "error", columns_to_agg_extra=None, seed_column="fold")
    options = {"include_mrr": True, "include_rank_counts": True, "elo_kwargs": {"BOOTSTRAP_ROUNDS": 2_000}}
    return evaluator.leaderboard(table, average_seeds=True, **options)


def compare(path, oracle):
    table = pd.read_parquet(path, columns=["dataset", "fold", "model", "error"])
    ours, theirs, board, expected = timed(
        7, lambda: wb.analyze(table, anchor="mean").leaderboard, lambda: bencheval_leaderboard(table)
    )
    gap = np.abs(board.set_index("model")["elo"] - expected["elo"]).max()
    print(
        f"{path.stem}: bencheval {theirs:.2f} s, widebench {ours:.2f} s, {theirs / ours:.1f} times; Elo gap {gap:.2f}"
    )
    if oracle:
        ours, theirs, frontier, expected = timed(3, lambda: wb.analyze(table).frontier, lambda: oracle(table))
        same = frontier["status"].tolist() == expected["status"].tolist()
        print(f"{path.stem}: oracle {theirs:.2f} s, widebench {ours:.2f} s, {theirs / ours:.1f} times; same: {same}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--oracle", help="a file that defines frontier(table)")
    arguments = parser.parse_args()
    for table_path in arguments.tables:
        compare(table_path, arguments.oracle and runpy.run_path(arguments.oracle)["frontier"])
