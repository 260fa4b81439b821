"""What the step @site gains on held-out cohorts, and what it loses where a cohort has another mix of classes.

    python benchmarks/site_step.py ../shared

Each cohort is held out in turn, and `ridge-cv` is fitted to the others with and without the step. With two classes, the
cohort is then thinned until one class is a tenth of it, and cut to batches of several sizes. It measured:

    without and with the step          macro-F1     AUROC        accuracy at 9 to 1
    Stem cells, four studies           0.40  0.62
    Diabetes, gut microbes             0.49  0.58   0.55  0.60   0.50  0.48
    Colorectal cancer, gut microbes    0.74  0.76   0.82  0.83   0.77  0.58
    Sex of cell lines, RNA counts      0.51  0.52   0.59  0.61   0.44  0.74
    Breast cancer subtypes             0.93  0.93
    Leukaemia                          0.97  0.89   1.00  0.99   0.96  0.85
    Alzheimer's disease, spinal fluid  0.75  0.56   0.80  0.81   0.80  0.59
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, recall_score, roc_auc_score

import widebench as wb
from widebench.models.steps import site

DRAWS, BATCHES = 20, (5, 10, 20, 40)


def scores(models, X, y):
    for step, model in models.items():
        table = site.within_cohorts(X, None, 0) if step else X
        called = model.predict(table)
        row = {"step": step, "macro-F1": f1_score(y, called, average="macro"), "accuracy": np.mean(called == y)}
        if len(model.classes_) == 2 == len(set(y)):
            row["AUROC"] = roc_auc_score(y, model.predict_proba(table)[:, 1])
            row["recall of the commoner"] = recall_score(y, called, pos_label=pd.Series(y).mode()[0])
        yield row


def compare(data):
    rng, rows = np.random.default_rng(0), []
    for cohort in np.unique(data.cohorts):
        new = data.cohorts == cohort
        X, y = data.X[new], data.y[new]
        tables = {"": data.X[~new], "@site": site.within_cohorts(data.X[~new], data.cohort_codes[~new], 0)}
        models = {step: wb.estimator("ridge-cv", data.task).fit(table, data.y[~new]) for step, table in tables.items()}
        rows += [row | {"samples": "all"} for row in scores(models, X, y)]
        for _ in range(DRAWS if len(data.classes) == 2 else 0):
            common = np.flatnonzero(is_common := y == pd.Series(y).mode()[0])
            thinned = np.append(common, rng.permutation(np.flatnonzero(~is_common))[: max(1, len(common) // 9)])
            rows += [row | {"samples": "9 to 1"} for row in scores(models, X[thinned], y[thinned])]
            for size in BATCHES:
                some = rng.permutation(len(y))[:size]
                rows += [row | {"samples": f"batch of {size:2}"} for row in scores(models, X[some], y[some])]
    return pd.DataFrame(rows).groupby(["samples", "step"]).mean().unstack().round(3)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    site.FEWEST_IN_A_COHORT = 1  # to show why there is a limit
    for folder in (Path(sys.argv[1], "cohorts"), Path(sys.argv[1], "suite")):
        for entry in json.loads((folder / "catalog.json").read_text()):
            if entry["task"] == "classification" and "cohort" in entry["non_feature_columns"]:
                others = [name for name in entry["non_feature_columns"] if name not in ("target", "cohort")]
                table = pd.read_parquet(folder / entry["file"]).drop(columns=others)
                transform = "log-abundance" if entry["modality"] == "metagenomics" else None
                data = wb.load(table, "target", cohort="cohort", transform=transform, accept=["all"])
                print(entry["id"], compare(data).to_string(), sep="\n", flush=True)
