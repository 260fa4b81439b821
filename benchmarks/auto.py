"""`--models auto` beside `standard,bio` and AutoGluon: CPU time, and each one's score on rows that none of them saw.

    python benchmarks/auto.py run WORK [--rivals standard,bio autogluon]     the second needs the extra `autogluon`
    python benchmarks/auto.py report WORK
    python benchmarks/auto.py whole --tables NAME...                         `auto` on all of a table
    python benchmarks/auto.py scaling

`blend_tables.py` has the tables and the draws. `auto` was settled on the half named `settling`.
WORK keeps a result for each table, draw and contender, so that a run which is cut short can go on.

Times are the CPU seconds of `wb.benchmark` on one worker and of the verdict's estimate. They count the coordinator and
the worker with its start, but not reading the table or refitting the choice. "Fits" is the worker's time less that of a
worker which fits only the constant model, and so still counts the loading of the models' libraries.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import hashlib
import json
import resource
import shutil
import tempfile
import time
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from blend_tables import halves, read

import widebench as wb
from widebench.models.estimators.holdout import inner_folds
from widebench.models.refitting import refit
from widebench.tasks import METRICS, TASKS, score_fold
from widebench.tasks.predictions import Predictions
from widebench.tasks.task import HeldOut
from widebench.workflows.frozen.recovering import run_model

RELEASED, AUTOGLUON = "standard,bio", "autogluon"
FEWEST_WIDE_COLUMNS, AUTOGLUON_TIMES = 4000, 100
# Scales that can be averaged over tasks: the metric that ranks (R2 orders as RMSE does), and the same with AUROC.
SCALES = {"ranked": ["macro_f1", "r2", "c_index"], "ordering": ["auroc", "r2", "c_index"]}
PACKAGE = Path(wb.__file__).parent


@dataclass
class Draw:
    """Some rows of a table for the contenders, and the outer rows on which their choices are scored."""

    training: wb.Dataset
    X: np.ndarray
    truth: np.ndarray

    def scores(self, predictions):
        fold = HeldOut(
            self.truth, len(self.training.classes), [predictions], np.arange(len(self.X)), training=self.training.truth
        )
        values = score_fold(self.training.task, fold)[0]
        return {name: value for name, value in zip(METRICS, values, strict=True) if not np.isnan(value)}


def dataset(table, rows=slice(None)):
    groups = None if table.groups is None else table.groups[rows]
    return wb.Dataset(table.X[rows], table.y[rows], groups, table.name, task=table.task)


def draw(table, number):
    """Return the rows of one of `blend_tables`' draws, at full width."""
    train, outer, _ = table.draw(number)
    return Draw(dataset(table, train), table.X[outer], table.y[outer])


def workers_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)  # a run has waited for its workers by the time it returns
    return usage.ru_utime + usage.ru_stime


def last_compiled():
    return max((path.stat().st_mtime for path in PACKAGE.rglob("*.nbc")), default=0)


def timed_run(data, models, folder, **options):
    """Return a new run, its chosen model, and the CPU seconds that the coordinator and the worker took to find it."""
    shutil.rmtree(folder, ignore_errors=True)  # a resumed run would seem quick
    compiled, coordinator, worker = last_compiled(), time.process_time(), workers_seconds()
    run = wb.benchmark(data, models.split(","), jobs=1, out=folder, progress=False, **options)
    chosen = None if models == "constant" else wb.analyze(run).estimate["model"].item()
    seconds = {"coordinator": time.process_time() - coordinator, "worker": workers_seconds() - worker}
    if last_compiled() != compiled:  # Numba compiles once for an installation
        return timed_run(data, models, folder, **options)
    return run, chosen, seconds


def with_widebench(rows, models, **options):
    data = rows.training
    with tempfile.TemporaryDirectory() as folder:
        idle = timed_run(data, "constant", Path(folder, "run"), **options)[2]["worker"]
        run, chosen, seconds = timed_run(data, models, Path(folder, "run"), **options)
        model, units = run_model(run, chosen, None), run.units()["status"].value_counts().to_dict()
    fitted = refit(model, data, np.arange(len(data.X)), "full", 0)
    with warnings.catch_warnings(action="ignore"):
        made = TASKS[data.task].predict(
            fitted.estimator, rows.X[:, fitted.inputs.columns], data.classes, data.y, model.predicts_likeliest_class
        )
    facts = {"chosen": chosen, "idle_worker": idle, "units": units, "source": source_digest()}
    return facts | seconds | rows.scores(made)


def with_autogluon(rows, budget):
    """Fit AutoGluon's default CPU models, each bagged over eight folds, and their weighted ensemble."""
    from autogluon.tabular import TabularPredictor

    data, classes = rows.training, len(rows.training.classes)
    table, outer = pd.DataFrame(data.X).add_prefix("x").assign(y=data.truth), pd.DataFrame(rows.X).add_prefix("x")
    if by_group := data.groups is not None and len(set(data.group_codes)) < len(table):
        table["bag"] = inner_folds(len(table), data.truth if classes else None, data.group_codes, 8, 0).clip(0)
    task = {0: "regression", 2: "binary"}.get(classes, "multiclass")
    metric = {"binary": "roc_auc", "multiclass": "f1_macro", "regression": "root_mean_squared_error"}[task]
    started = time.process_time()
    # Its budget is read off the wall clock, by which a busy machine would give it less.
    with tempfile.TemporaryDirectory() as folder, patch("time.time", time.process_time):
        search = TabularPredictor("y", task, metric, folder, verbosity=0, groups="bag" if by_group else None)
        in_turn = {"fold_fitting_strategy": "sequential_local"}
        search.fit(
            table,
            presets="best_quality",
            hyperparameters="default",
            time_limit=budget,
            num_cpus=1,
            dynamic_stacking=False,
            num_stack_levels=0,
            ag_args_ensemble=in_turn,
        )
        facts = {"coordinator": time.process_time() - started, "worker": 0, "members": search.model_names()}
        shares = search.predict_proba(outer).to_numpy(float) if classes else None
        return facts | {"budget": budget} | rows.scores(Predictions(search.predict(outer).to_numpy(), shares))


@cache
def source_digest():
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(PACKAGE.rglob("*.py")))).hexdigest()[:12]


def cases(options):
    """Yield the key and the rows of each draw from each table."""
    for seed in range(options.draws):
        for name in options.tables:
            key = {"table": name, "draw": seed, "folds": options.folds, "repeats": options.repeats}
            yield key, draw(read(name), seed)


def path_of(work, key, contender):
    return work / "{table}-{draw}-{folds}x{repeats}-{contender}.json".format(**key, contender=contender)


def stored(work, key, contender):
    path = path_of(work, key, contender)
    return json.loads(path.read_text()) if path.exists() else None


def store(work, key, contender, rows, result):
    facts = {"contender": contender, "task": rows.training.task, "columns": rows.X.shape[1]}
    facts |= {"rows": len(rows.training.X), "outer_rows": len(rows.X)}
    work.mkdir(parents=True, exist_ok=True)
    path_of(work, key, contender).write_text(json.dumps(key | facts | result))
    seconds = result["coordinator"] + result["worker"]
    print(f"{key['table']}, draw {key['draw']}, {contender}: {seconds:.1f} s", flush=True)


def run(options):
    for key, rows in cases(options):
        for contender in (options.models, *options.rivals):
            if stored(options.work, key, contender):
                continue
            if contender != AUTOGLUON:
                result = with_widebench(rows, contender, folds=key["folds"], repeats=key["repeats"])
                store(options.work, key, contender, rows, result)
            elif rows.training.task != "survival":  # which it lacks
                ours = stored(options.work, key, options.models)
                budget = AUTOGLUON_TIMES * (ours["coordinator"] + ours["worker"])
                store(options.work, key, contender, rows, with_autogluon(rows, budget))


def results(options):
    """Return the stored results of the chosen tables, with a row for each contender, table and draw."""
    table = pd.DataFrame(json.loads(path.read_text()) for path in sorted(options.work.glob("*.json")))
    table = table[table["table"].isin(options.tables) & (table["repeats"] == options.repeats)]
    table = table.assign(seconds=table["coordinator"] + table["worker"], fits=table["worker"] - table["idle_worker"])
    for scale, metrics in SCALES.items():
        table[scale] = table.reindex(columns=metrics).sum(axis=1, min_count=1)  # each task has one of them
    return table.set_index(["contender", "table", "draw"]).sort_index()


def paired(ours, theirs):
    """Return two contenders' means for each table, over the draws that both have."""
    columns = ["columns", "seconds", "fits", *SCALES]
    both = ours[columns].join(theirs[columns], how="inner", rsuffix="_theirs").groupby("table")
    return both.mean().assign(draws=both.size())


def report(options):
    table = results(options)
    ours = table.loc[options.models]
    if ours["source"].nunique() > 1:
        print(f"The results of {options.models} are from several versions of the source. Run it again.")
    for rival in table.index.unique("contender").intersection([RELEASED, AUTOGLUON]):
        both = paired(ours, table.loc[rival])
        both["time_ratio"], both["fits_ratio"] = both.eval("seconds / seconds_theirs"), both.eval("fits / fits_theirs")
        print(f"\n{options.models} against {rival}\n{both.drop(columns='columns_theirs').round(3).to_string()}")
        wide = both[both["columns"] >= FEWEST_WIDE_COLUMNS]
        if rival == RELEASED:
            whole, fits = np.exp(np.log(wide[["time_ratio", "fits_ratio"]]).mean())
            print(f"Time, geometric mean over {len(wide)} wide tables: {whole:.3f}; of the fits alone: {fits:.3f}")
        else:
            times = table.loc[rival, "seconds"] / ours["seconds"]
            print(f"AutoGluon took from {times.min():.1f} to {times.max():.1f} times our CPU time")
        for scale in SCALES:
            lead = both[scale] - both[f"{scale}_theirs"]
            means = f"{both[scale].mean():.3f} against {both[f'{scale}_theirs'].mean():.3f}"
            print(f"{len(both)} tables, {scale:8} {means}: lead {lead.mean():+.3f}, SE {lead.sem():.3f}")


def time_whole(data, models):
    """Print and return the CPU seconds of a run with the default folds, and return the models that took part."""
    with tempfile.TemporaryDirectory() as folder:
        run, chosen, seconds = timed_run(data, models, Path(folder, "run"))
        units = run.units()["status"].value_counts().to_dict()
        print(f"{data.name}, {data.X.shape}: {sum(seconds.values()):.1f} s, units {units}, chose {chosen}", flush=True)
        return sum(seconds.values()), list(run.models)


def whole(options):
    for name in options.tables:
        data = dataset(read(name))
        _, models = time_whole(data, options.models)
        if options.unraced:
            print("The same models by name, which are never raced:")
            time_whole(data, ",".join(models))


def scaling(options):
    times = []
    for columns in (1_000, 10_000, 100_000):
        X, y = np.random.default_rng(0).standard_normal((100, columns), np.float32), np.arange(100) % 2
        X[:, :50] += 0.5 * y[:, None]
        times.append(time_whole(wb.Dataset(X, y, name="made up"), options.models)[0])
    print(f"Ten times the columns cost {times[1] / times[0]:.1f} and {times[2] / times[1]:.1f} times the time")


def main():
    parts = {"run": run, "report": report, "whole": whole, "scaling": scaling}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("work", nargs="?", type=Path, default=Path("runs/auto-benchmark"))
    parser.add_argument("--rivals", nargs="*", default=[RELEASED])
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--models", default="auto")
    parser.add_argument("--tables", nargs="+", default=["other"], help="names, `settling` or `other`")
    parser.add_argument("--draws", type=int, default=1, help="of training rows from each table")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--unraced", action="store_true", help="for `whole`: also time the same models without racing")
    options = parser.parse_args()
    options.tables = [name for given in options.tables for name in halves().get(given, [given])]
    parts[options.part](options)


if __name__ == "__main__":
    main()
