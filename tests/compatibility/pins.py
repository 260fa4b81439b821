"""The digests, fit keys and predictions that a release gave.

`python tests/compatibility/pins.py` writes them. It was run at the release, e347bf7, and is never run again.
"""

import json
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from support import SHARED, cohort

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
    counts = cohort(classes=3, groups=20)
    counts.iloc[:, 3:] = (100 * counts.iloc[:, 3:].abs()).round()
    return {name: wb.load(counts, **{"target": "y"} | options).digest for name, options in READINGS.items()}


def real_digest(path):
    return wb.load(path, "target").digest


def identities():
    return {name: model.identity() for name, model in BUILTIN.items()}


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


def main():
    PINS.mkdir()
    with tempfile.TemporaryDirectory() as folder:
        facts = {
            "versions": library_versions(),
            "digests": digests(),
            "real digests": {
                name: real_digest(SHARED / "tables" / f"{name}.parquet")
                for name in ("arcene", "cirrhosis_qin", "maize_drops_flowering", "riboflavin", "tox171")
            },
            "identities": identities(),
            "fit keys": fit_keys(folder),
        }
        np.savez_compressed(PINS / "predictions.npz", **predictions(Path(folder, "all"), ["standard", "bio"]))
    (PINS / "facts.json").write_text(json.dumps(facts, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    main()
