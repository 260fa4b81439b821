"""Whole commands on small and large tables: release 3b0cec9, this checkout and the usual tools, in turn.

    git archive 3b0cec9 | tar -x -C OLD
    python benchmarks/sizes.py run WORK --released OLD [--jobs biobank ...] [--sides new] [--turns 3]
    python benchmarks/sizes.py report WORK

Times are the CPU seconds of all of a command's processes, with one worker. Memory is the peak of their proportional
sizes together, so a mapped file counts once. A true score is the chosen model's on fresh samples, and is not timed.
WORK keeps each result, and a side that is run again replaces its own.
The job `peers` needs R's glmnet, and follows `biobank-once`, whose folds it takes.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode

import argparse
import json
import resource
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil
import size_tables
from size_tables import saved

SMALL, WIDE = ("measurements", 100, 2_000), ("measurements", 2_000, 10_000)
BIOBANK, CELLS, ARRAY = ("measurements", 20_000, 1_500), ("cells", 5_000, 20_000), ("methylation", 300, 450_000)
RUN = "run {data} --labels {classes} --target status --jobs 1 --out {out} --metric auroc"
AUTO = f"{RUN} --models auto"
SURVIVAL = "run {data} --labels {times} --time time --event event --jobs 1 --out {out} --models auto --repeats 1"
CHECK = "check {data} --labels {classes} --target status"
PANEL = [f"{RUN} --models ridge-cv@top100 --repeats 1 --folds 3", "freeze {out} --out {out}/model.wb"]


class Job(NamedTuple):
    table: tuple
    command: str
    before: tuple = ()  # commands that are not timed


SHAPES = {"wide": WIDE, "biobank": BIOBANK, "cells": CELLS, "array": ARRAY}
JOBS = {
    # The first command compiles, which an installation does once.
    "small": Job(SMALL, f"{AUTO} --repeats 1", (f"{AUTO},wide-boosting --repeats 1 --out {{out}}/first",)),
    **{f"{name}-once": Job(table, f"{AUTO} --repeats 1") for name, table in SHAPES.items()},
    **{name: Job(table, AUTO) for name, table in SHAPES.items()},
    "wide-survival": Job(WIDE, SURVIVAL),
    "biobank-survival": Job(BIOBANK, SURVIVAL),
    "overhead": Job(SMALL, f"{RUN} --models wide-ridge,wide-lasso --repeats 1"),  # whose fits take next to no time
    "check": Job(("measurements", 200, 10_000), CHECK),
    "signature": Job(ARRAY, "signature {out}", (f"{RUN} --models lasso --repeats 1 --folds 3",)),
    "signature-of-booster": Job(WIDE, "signature {out}", (f"{RUN} --models wide-boosting --repeats 1 --folds 3",)),
    "predict": Job(ARRAY, "predict {out}/model.wb {new}", tuple(PANEL)),
}
# Each command on a table, and on one with ten times the rows or the columns.
for size, shape in {"base": (200, 2_000), "rows": (2_000, 2_000), "columns": (200, 20_000)}.items():
    table, made = ("measurements", *shape), (f"{RUN} --models ridge-cv --repeats 1",)
    frozen = (*made, PANEL[1])
    JOBS |= {
        f"run:{size}": Job(table, AUTO),
        f"check:{size}": Job(table, CHECK),
        f"analyze:{size}": Job(table, "analyze {out}", made),
        f"report:{size}": Job(table, "report {out}", made),
        f"signature:{size}": Job(table, "signature {out}", made),
        f"freeze:{size}": Job(table, PANEL[1], made),
        f"predict:{size}": Job(table, "predict {out}/model.wb {data}", frozen),
        f"validate:{size}": Job(table, "validate {out}/model.wb {data} --labels {classes} --keep-trained", frozen),
    }


def measured(command, environment=None):
    """Run a command, and return what it printed, its CPU seconds and its peak gigabytes."""
    before, peak = resource.getrusage(resource.RUSAGE_CHILDREN), 0
    with psutil.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        while True:
            with suppress(subprocess.TimeoutExpired):
                printed, said = process.communicate(timeout=0.25)
                break
            with suppress(psutil.Error):
                peak = max(peak, sum(one.memory_full_info().pss for one in [process, *process.children(True)]))
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{said}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return printed, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, peak / 1e9


def environment_of(side, options):
    source = (options.released if side == "released" else Path(__file__).parents[1]) / "src"
    return os.environ | {"PYTHONPATH": str(source), "WIDEBENCH_CACHE": str(options.work / f"cache-{side}")}


def with_widebench(name, side, options):
    job, out = JOBS[name], options.work / f"{side}-{name}"
    data, classes, times = saved(options.work, *job.table)
    files = {"data": data, "classes": classes, "times": times, "out": out, "new": data.with_suffix(".new.csv")}
    environment = environment_of(side, options)
    for folder in (out, options.work / f"cache-{side}" / "tables"):
        shutil.rmtree(folder, ignore_errors=True)
    for line in (*job.before, job.command + " --format json" * job.command.startswith("run")):
        words = [word.format(**files) for word in line.split()]
        printed, seconds, gigabytes = measured([sys.executable, "-m", "widebench", *words], environment)
    result = {"seconds": seconds, "gigabytes": gigabytes}
    if job.command.startswith("run"):
        (best,) = json.loads(printed)["estimate"]
        result |= {"model": best["model"], "score": best["apparent"]}
    return result


GLMNET = """
suppressMessages(library(glmnet)); files <- commandArgs(TRUE); known <- read.csv(files[2])
X <- matrix(readBin(files[1], "double", file.size(files[1]) / 4, size = 4), nrow(known), byrow = TRUE)
risks <- numeric(nrow(X)); set.seed(0)
for (fold in unique(known$fold)) {
  held <- known$fold == fold
  risks[held] <- predict(cv.glmnet(X[!held, ], known$y[!held], family = "binomial"), X[held, ], s = "lambda.min")
}
cat(risks)
"""


def with_peers(options):
    """Yield the results of cv.glmnet and LightGBM at their defaults, on the folds of a run. Reading is not timed."""
    from lightgbm import LGBMClassifier
    from sklearn.metrics import roc_auc_score

    import widebench as wb

    data, classes, _ = saved(options.work, *BIOBANK)
    X, y = pd.read_parquet(data).iloc[:, 1:].to_numpy(), pd.read_csv(classes)["status"].eq("case").to_numpy(int)
    (record,) = wb.open_run(options.work / "new-biobank-once").datasets.values()
    folds = record.splits.partitions[0]
    held_out = [folds == fold for fold in np.unique(folds)]

    def result(risks, seconds):
        return {"seconds": seconds, "score": np.mean([roc_auc_score(y[held], risks[held]) for held in held_out])}

    started, risks = time.process_time(), np.zeros(len(y))
    for held in held_out:
        risks[held] = LGBMClassifier(n_jobs=1, verbose=-1).fit(X[~held], y[~held]).predict_proba(X[held])[:, 1]
    yield "lightgbm", result(risks, time.process_time() - started)
    files = options.work / "X.bin", options.work / "known.csv"
    X.tofile(files[0])
    pd.DataFrame({"y": y, "fold": folds}).to_csv(files[1])
    printed, seconds, _ = measured(["Rscript", "-e", GLMNET, *map(str, files)])
    yield "cv.glmnet", result(np.array(printed.split(), float), seconds)


def in_turn(name, options):
    """Yield each side's result, with the median of its times and the highest of its peaks."""
    turns = [{side: with_widebench(name, side, options) for side in options.sides} for _ in range(options.turns)]
    for side, result in turns[0].items():
        seconds, gigabytes = ([turn[side][key] for turn in turns] for key in ("seconds", "gigabytes"))
        result |= {"seconds": np.median(seconds), "gigabytes": max(gigabytes), "turns": np.round(seconds, 1).tolist()}
        if name in ("small", *SHAPES):
            command = [sys.executable, size_tables.__file__, result["model"], *map(str, JOBS[name].table)]
            result["true score"] = float(measured(command, environment_of(side, options))[0])
        yield side, result


def run(options):
    options.work.mkdir(parents=True, exist_ok=True)
    for name in options.jobs:
        for side, result in with_peers(options) if name == "peers" else in_turn(name, options):
            with (options.work / "results.jsonl").open("a") as file:
                print(line := json.dumps({"job": name, "side": side} | result), file=file)
            print(line, flush=True)


def report(options):
    results = pd.read_json(options.work / "results.jsonl", lines=True).drop_duplicates(["job", "side"], keep="last")
    print(results[results["job"] == "peers"].dropna(axis=1).round(3).to_string(index=False))
    table = results[results["side"].isin(["released", "new"])].pivot(index="job", columns="side")
    table["times cheaper"] = table["seconds", "released"] / table["seconds", "new"]
    print(table[~table.index.str.contains(":")].round(3).to_string())
    if len(growth := table["seconds", "new"][table.index.str.contains(":")]):
        growth = growth.set_axis(growth.index.str.split(":", expand=True)).unstack()
        print(growth.assign(rows=growth["rows"] / growth["base"], columns=growth["columns"] / growth["base"]).round(1))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["run", "report"])
    parser.add_argument("work", type=Path)
    parser.add_argument("--released", type=Path, help="a copy of the source at 3b0cec9")
    parser.add_argument("--jobs", nargs="+", choices=[*JOBS, "peers"], default=[*JOBS, "peers"], metavar="JOB")
    parser.add_argument("--sides", nargs="+", choices=["released", "new"], default=["released", "new"])
    parser.add_argument("--turns", type=int, default=1, help="how often each side does each job")
    options = parser.parse_args()
    {"run": run, "report": report}[options.action](options)


if __name__ == "__main__":
    main()
