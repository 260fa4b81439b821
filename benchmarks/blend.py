"""`blend` in the field of the paper's `standard` models, and beside the `blend` of release 3b0cec9, on real tables.

    python benchmarks/blend.py fit WORK --models blend linear ... [--draws 5] [--samples 100] [--features 10000]
    python benchmarks/blend.py fit WORK --models released        with release 3b0cec9 on PYTHONPATH
    python benchmarks/blend.py fit WORK --models blend --shuffled
    python benchmarks/blend.py report WORK
    python benchmarks/blend.py time WORK

`blend_tables.py` has the tables, their halves and the draws. WORK keeps every score, so nothing is fitted twice. Two
models are compared by their mean over the draws that both have, so the dear ones can have fewer. Times are CPU seconds.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import json
import time
import timeit
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from blend_tables import halves, read
from joblib import Memory
from sklearn.metrics import f1_score, roc_auc_score

import widebench as wb
from widebench.tasks.concordance import concordance
from widebench.tasks.hazards import outcomes

FIELD = ["linear", "knn", "random-forest", "extra-trees", "lightgbm", "xgboost"]
MEASURES = {
    "macro-F1": ("classification", "score"),
    "AUROC": ("classification", "auroc"),
    "log loss saved": ("classification", "log_likelihood"),
    "RMSE saved, over the spread": ("regression", "score"),
    "concordance": ("survival", "score"),
}
CELL = {"samples": 100, "features": 10_000}


def scores(task, model, X, truth):
    """Return the scores, the higher the better. `score` is macro-F1, minus RMSE over the spread, or concordance."""
    if task == "survival":
        return {"score": concordance(truth, model.predict(X)[None])[0]}
    if task == "regression":
        return {"score": -np.sqrt(np.mean((model.predict(X) - truth) ** 2)) / truth.std()}
    shares = pd.DataFrame(model.predict_proba(X.copy()), columns=model.classes_)
    shares = shares.reindex(columns=range(max(truth.max(), *model.classes_) + 1), fill_value=0).to_numpy()
    present = np.unique(truth)
    return {
        "score": f1_score(truth, model.predict(X), average="macro"),
        "auroc": np.mean([roc_auc_score(truth == c, shares[:, c]) for c in present]) if len(present) > 1 else None,
        "log_likelihood": np.log(shares[np.arange(len(truth)), truth].clip(1e-6)).mean(),
    }


def released_blend(X):
    """Return the name of release 3b0cec9's blend, with the log that its `auto` gives it."""
    from widebench.models.portfolio import kind_of, portfolio

    return next(model.name for model in portfolio(0, {None: kind_of(X)}) if model.name.startswith("blend"))


def drawn(name, number, samples, features):
    return read(name).draw(number, samples, features)


def draws_of(options):
    """Return `drawn`, remembered in WORK."""
    return Memory(options.work / "draws", verbose=0).cache(drawn)


def results(work):
    path = work / "scores.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def fit(options):
    done, draw = results(options.work), draws_of(options)
    cell = {"samples": options.samples, "features": options.features, "shuffled": options.shuffled}
    for name in options.tables:
        table = read(name)
        if 0.8 * len(table.X) < 0.6 * options.samples > 100 or options.features > 10_000 >= table.X.shape[1]:
            continue  # too small for a cell that is larger than the usual one
        y = np.random.default_rng(0).permutation(table.y) if options.shuffled else table.y
        for number in range(options.draws):
            train, outer, columns = draw(name, number, options.samples, options.features)
            groups = None if table.groups is None else table.groups[train]
            for model in options.models:
                key = {"table": name, "draw": number, "model": model} | cell
                is_in_field = table.task != "survival" or model not in FIELD[1:]
                if not is_in_field or any(key.items() <= result.items() for result in done):
                    continue
                request = released_blend(table.X) if model == "released" else model
                estimator = wb.estimator(request, table.task, seed=number, device="cpu")
                X, started = table.X[np.ix_(train, columns)], time.process_time()
                estimator.fit(X, y[train], groups=groups)
                facts = {"task": table.task, "columns": len(columns), "seconds": time.process_time() - started}
                facts |= scores(table.task, estimator, table.X[np.ix_(outer, columns)], y[outer])
                with (options.work / "scores.jsonl").open("a") as file:
                    print(json.dumps(key | facts), file=file)


def differences(table, model, rival, measure="score"):
    """Return a model's mean lead over a rival on each table, over the draws that both have."""
    wide = table.pivot(index=["table", "draw"], columns="model", values=measure).astype(float)
    return (wide[model] - wide[rival]).groupby("table").mean().dropna().round(12)


def with_interval(values, digits=3):
    """Return the mean over tables, with a 95% interval from resampling them."""
    low, high = np.percentile(np.random.default_rng(0).choice(values, (2000, len(values))).mean(1), [2.5, 97.5])
    return f"{np.mean(values):+.{digits}f} ({low:+.{digits}f} to {high:+.{digits}f}) on {len(values)} tables"


def ratings(table, newcomer):
    """Print the Elo ratings of the field and one more model. A table is one game for each pair."""
    from widebench.analysis.benchmark.elo import Elo, interval

    models = [*FIELD, newcomer]
    leads = np.array([[differences(table, model, rival) for rival in models] for model in models])
    elo = Elo((np.sign(leads.transpose(2, 0, 1)) + 1 - np.eye(len(models))) / 2, FIELD.index("random-forest"))
    low, high = interval(elo.draws[:, -1] - elo.draws[:, 0])
    print(f"{newcomer} over linear: {elo.ratings[-1] - elo.ratings[0]:.0f} Elo ({low:.0f} to {high:.0f})", end="; ")
    print(f"{leads.shape[2]} tables;", ", ".join(f"{m} {r:.0f}" for m, r in zip(models, elo.ratings, strict=True)))


def against_released(table, model):
    rated = table[table["task"] != "survival"]
    print(f"  tables won, a tie as half: {with_interval((np.sign(differences(rated, model, 'released')) + 1) / 2, 2)}")
    print("  won, tied, lost:", [int((np.sign(differences(rated, model, "released")) == s).sum()) for s in (1, 0, -1)])
    for label, (task, measure) in MEASURES.items():
        if len(rows := table[table["task"] == task]):
            print(f"  {label}: {with_interval(differences(rows, model, 'released', measure))}")


def report(options):
    table = pd.DataFrame(results(options.work))
    table = table[table["table"].isin(options.tables)]
    for (samples, features), cell in table[~table["shuffled"]].groupby(["samples", "features"]):
        print(
            f"\n{features:,} features x {samples} samples. Most draws:",
            cell.groupby("model")["draw"].nunique().to_dict(),
        )
        for model in sorted(set(cell["model"]) - set(FIELD)):
            if set(FIELD) <= set(cell["model"]):
                ratings(cell[cell["task"] != "survival"], model)
            seconds = cell[cell["model"] == model].groupby(["table", "columns"])["seconds"].median()
            print(
                f"{model}: a fit takes {seconds.median():.2f} s on the median table, and at most {seconds.max():.2f} s"
            )
            if model != "released":
                against_released(cell, model)
    for (model, task), rows in table[table["shuffled"]].groupby(["model", "task"]):
        measure = "auroc" if task == "classification" else "score"
        print(f"Shuffled {task}, {model}, {measure}: {with_interval(rows.groupby('table')[measure].mean().dropna())}")


def times(options):
    """Print the median CPU seconds of three fits to 100 made-up rows, at each width."""
    rng = np.random.default_rng(0)
    y = rng.normal(size=100)
    targets = {"classification": y > 0, "regression": y, "survival": outcomes(rng.random(100) < 0.7, np.exp(-y))}
    wb.estimator("blend", "regression").fit(rng.normal(size=(100, 10)), y)  # which loads the compiled trees
    for task, target in targets.items():
        seconds = {}
        for columns in (1_000, 10_000, 100_000) if task == "classification" else (10_000,):
            X = rng.standard_normal((100, columns), np.float32)
            X[:, :50] += y[:, None] / 3
            fit_once = partial(wb.estimator("blend", task).fit, X, target)
            seconds[columns] = round(
                float(np.median(timeit.repeat(fit_once, timer=time.process_time, repeat=3, number=1))), 2
            )
        print(task, seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=ACTIONS)
    parser.add_argument("work", type=Path)
    parser.add_argument("--half", choices=["settling", "other"], default="other")
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--models", nargs="+", default=["blend"])
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--samples", type=int, default=CELL["samples"])
    parser.add_argument("--features", type=int, default=CELL["features"])
    parser.add_argument("--shuffled", action="store_true")
    options = parser.parse_args()
    options.tables = options.tables or halves()[options.half]
    options.work.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings(action="ignore"):
        ACTIONS[options.action](options)


ACTIONS = {"fit": fit, "report": report, "time": times}

if __name__ == "__main__":
    main()
