"""The digests, fit keys and predictions that a release gave.

These functions wrote them at the release e347bf7, and give the same for the present code.
"""

from importlib.metadata import version
from pathlib import Path

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from support import cohort

import widebench as wb
from widebench.models.catalogue import BUILTIN

PINS = Path(__file__).with_name("format-1") / "pins"
READINGS = {
    "plain": {},
    "group": {"group": "patient"},
    "group pattern": {"group": "patient", "group_pattern": r"p(\d)"},
    "classes": {"classes": ["case", "other"]},
    "where": {"where": ["gene3>20"]},
    "ignore": {"ignore": ["gene0"]},
    "log1p": {"transform": "log1p"},
    "cpm": {"transform": "cpm"},
    "clr": {"transform": "clr"},
    "regression": {"target": "gene1", "ignore": ["y"]},
}


def library_versions():
    return {name: version(name) for name in ("scikit-learn", "lightgbm")} | BUILTIN["xgboost"].versions()


def datasets():
    gaps = cohort(45, 8, classes=3)
    gaps.iloc[::7, 3] = gaps.iloc[:30, 8] = np.nan
    return [
        wb.load(gaps, "y", name="gaps"),
        wb.load(cohort(44, 60, groups=22, seed=1), "y", "patient", name="grouped"),
        wb.load(cohort(44, 8, classes=0, seed=2), "y", name="amount"),
    ]


def digests():
    """Of tables read as the release read them, which grouped no rows unasked."""
    counts = cohort(classes=3, groups=20)
    counts.iloc[:, 3:] = (100 * counts.iloc[:, 3:].abs()).round()
    return {
        name: wb.load(counts, **{"target": "y", "accept": ["all"]} | options).digest
        for name, options in READINGS.items()
    }


def real_digest(path):
    return wb.load(path, "target", accept=["all"]).digest


def fit_keys(out):
    mine = wb.Model("mine", make_pipeline(StandardScaler(), SVC(C=2)), SVR(), preprocess="standard")
    keys = {}
    for seed in (0, 7):
        grid = {"features": [4, "full"], "samples": [15, "full"], "folds": 2, "repeats": 2, "seed": seed}
        run = wb.benchmark(datasets(), ["knn", mine], **grid, out=Path(out, str(seed)), progress=False)
        for model, rows in run.units().groupby("model"):
            keys[f"{model}, seed {seed}"] = " ".join(key[:8] for key in rows["fit"])
    return keys


def predictions(out, models):
    """By model: its predicted values, and its probabilities, over all the datasets."""
    table = wb.benchmark(datasets(), models, folds=2, repeats=1, out=out, progress=False).predictions()
    table["value"] = table["prediction"].where(table["dataset"] == "amount").astype(float)
    numbers = {model: rows.filter(regex="^(value|probability_)").to_numpy() for model, rows in table.groupby("model")}
    return {model: array[~np.isnan(array)] for model, array in numbers.items()}
