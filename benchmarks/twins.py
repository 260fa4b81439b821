"""Two implementations of one method on the tables of the suite: their paired difference in score, and their times.

    python benchmarks/twins.py score FILE.csv MODEL...     with the version of widebench that is installed
    python benchmarks/twins.py compare FILE.csv:MODEL FILE.csv:MODEL

The tables are in the `shared` folder beside the checkout. Every model gets the same draws of training rows, and is
scored on the rest. Standard errors are over the tables.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, log_loss, r2_score, roc_auc_score
from sklearn.model_selection import GroupShuffleSplit, ShuffleSplit, StratifiedShuffleSplit

import widebench as wb

MOST_ROWS, MOST_COLUMNS, FEWEST_OF_A_CLASS = 120, 10_000, 8


def read(folder, entry):
    """Return a table's features, outcome and groups, without its smallest classes."""
    table = pd.read_parquet(folder / entry["file"])
    if entry["task"] == "classification":
        table = table[table.groupby("target")["target"].transform("size") >= FEWEST_OF_A_CLASS]
    X = table.drop(columns=entry["non_feature_columns"]).to_numpy(np.float32)
    X = X[:, np.sort(np.random.default_rng(0).permutation(X.shape[1])[:MOST_COLUMNS])]
    if entry["task"] == "survival":
        y = np.rec.fromarrays([table["event"].to_numpy(bool), table["time"].to_numpy(float)], names="event,time")
    else:
        y = table["target"].to_numpy(float) if entry["task"] == "regression" else pd.factorize(table["target"])[0]
    return X, y, pd.factorize(table["group"])[0] if "group" in table else None


def draws(task, y, groups, count):
    share = min(0.7, MOST_ROWS / len(y))
    kind = GroupShuffleSplit if groups is not None else ShuffleSplit if task == "regression" else StratifiedShuffleSplit
    strata = y["event"] if task == "survival" else y
    return kind(count, train_size=share, random_state=0).split(strata, strata, groups)


def scores(task, model, X, y):
    if task == "survival":
        return {"score": model.score(X, y)}
    if task == "regression":
        return {"score": r2_score(y, model.predict(X))}
    seen = np.isin(y, model.classes_)
    y, shares = y[seen], model.predict_proba(X[seen])
    aurocs = [roc_auc_score(y == code, shares[:, place]) for place, code in enumerate(model.classes_) if code in y]
    return {
        "score": np.mean(aurocs),
        "macro_f1": f1_score(y, model.classes_[shares.argmax(1)], average="macro"),
        "log_loss": log_loss(y, shares, labels=model.classes_),
    }


def score(options):
    rows = []
    for entry in json.loads((options.suite / "catalog.json").read_text()):
        if (task := entry["task"]) not in options.tasks:
            continue
        X, y, groups = read(options.suite, entry)
        for draw, (train, test) in enumerate(draws(task, y, groups, options.draws)):
            for name in options.models:
                try:
                    model = wb.estimator(name, task, seed=draw, device="cpu")
                except wb.UserError:  # it does not do this task
                    continue
                started = time.process_time()
                with warnings.catch_warnings(action="ignore"):
                    model.fit(X[train], y[train], groups=None if groups is None else groups[train])
                    facts = {"model": name, "table": entry["id"], "task": task, "draw": draw}
                    facts |= {"columns": X.shape[1], "seconds": time.process_time() - started}
                    rows.append(facts | scores(task, model, X[test], y[test]))
        pd.DataFrame(rows).to_csv(options.file, index=False)


def compare(options):
    sides = []
    for file, model in (side.rsplit(":", 1) for side in options.sides):
        table = pd.read_csv(file, index_col=["model", "task", "table", "draw"])
        sides.append(table.loc[model])
    # Below an R2 of -1 a fit is hopeless, and by how much would outweigh all the other tables.
    sides = [side.assign(score=side["score"].clip(lower=-1)) for side in sides]
    first, second = sides[0].align(sides[1], join="inner", axis=0)
    leads = (first - second).drop(columns=["columns", "seconds"]).groupby(["task", "table"]).mean()
    if options.each:
        print(leads.round(3).to_string())
    for task, tables in leads.groupby("task"):
        found = (f"{name} {lead.mean():+.4f} ({lead.sem():.4f})" for name, lead in tables.dropna(axis=1).items())
        print(f"{task}, {len(tables)} tables: the first leads in {', '.join(found)}")
    print(f"The second takes {np.exp(np.log(second['seconds'] / first['seconds']).mean()):.1f} times as long.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = parser.add_subparsers(required=True)
    scoring, comparing = parts.add_parser("score"), parts.add_parser("compare")
    scoring.add_argument("file", type=Path)
    scoring.add_argument("models", nargs="+")
    scoring.add_argument("--suite", type=Path, default=Path(__file__).resolve().parents[2] / "shared" / "suite")
    scoring.add_argument("--tasks", nargs="+", default=["classification", "regression", "survival"])
    scoring.add_argument("--draws", type=int, default=4)
    scoring.set_defaults(part=score)
    comparing.add_argument("sides", nargs=2)
    comparing.add_argument("--each", action="store_true", help="also print each table's differences")
    comparing.set_defaults(part=compare)
    options = parser.parse_args()
    options.part(options)


if __name__ == "__main__":
    main()
