"""How often a frozen model withholds predictions from real held-out samples, as measured and on another scale.

    python benchmarks/false_alarms.py ../shared/cohorts

Each cohort of a table is held out in turn, and `predict` is given its samples as they are, and then with their logs
taken or, if they are logs already, undone.
"""

import json
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import widebench as wb


def rescaled(X):
    return np.exp2(X) if np.nanmax(np.abs(X)) < 30 and np.mean(X == 0) < 0.1 else np.log2(np.maximum(X, 0) + 1e-5)


def outcome(model, samples):
    try:
        predicted = model.predict(samples, most_absent=1)
    except wb.UserError as error:
        return f"refused ({str(error)[:150]})"
    return f"{predicted.iloc[:, 1].isna().sum()} of {len(predicted)} withheld"


def compare(entry, table, folder):
    features = table.columns.difference(entry["non_feature_columns"], sort=False)
    target = {"time": "time", "event": "event"} if entry["task"] == "survival" else {"target": "target"}
    for cohort in entry["cohorts"]:
        new = table[table["cohort"] == cohort]
        training = table.loc[table["cohort"] != cohort, [*target.values(), *entry["covariates"], *features]]
        data = wb.load(training.dropna(axis=1, how="all"), **target, covariates=entry["covariates"], accept=["all"])
        out = Path(folder, f"{entry['id']}-{cohort}")
        run = wb.benchmark(data, ["ridge-cv"], folds=2, repeats=1, jobs=1, out=out, progress=False)
        model = wb.freeze(run, out / "model.wb", progress=False)
        changed = pd.concat([new.drop(columns=features), rescaled(new[features])], axis=1)
        print(f"{entry['id']}, {cohort}: {outcome(model, new)}; rescaled: {outcome(model, changed)[:20]}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with TemporaryDirectory() as folder:
        for entry in json.loads(Path(sys.argv[1], "catalog.json").read_text()):
            if entry.get("cohorts"):
                compare(entry, pd.read_parquet(Path(sys.argv[1], entry["file"])), folder)
