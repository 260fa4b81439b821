"""Writes the fixture of the present format of frozen models, from made-up data. Run it once, when a format is new.

A released format's fixture is never written again: it is the evidence that old files still open.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import cohort

import widebench as wb
from widebench.frozen.file import FORMAT

LAYOUT = {"covariates": ["age", "stage"], "blocks": ["rna=gene*", "taxa=taxon*"], "transform": "taxa=clr"}
SURVIVAL = {"time": "months", "event": "dead"}
PIPELINE = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression())
# The classes of each model's table, how that is read, and how the model is frozen. Between them they have every form.
MODELS = {
    "linear": (2, {"target": "y"}, {"specificity": 0.9, "keep_rows": True}),
    "pls": (3, {"target": "y"}, {}),
    "constant": (3, {"target": "y"}, {}),
    "lightgbm": (2, {"target": "y"}, {}),
    "ridge-cv@top8": (2, {"target": "y", **LAYOUT}, {}),
    "lasso@rna": (0, SURVIVAL | LAYOUT, {"horizon": 12}),
    "lasso@log-cpm": (0, {"target": "y"}, {}),
    "svm": (3, {"target": "y"}, {"keep_rows": True}),
    "blend": (0, SURVIVAL | LAYOUT, {"horizon": 12, "keep_rows": True}),
    "wide-forest": (2, {"target": "y"}, {}),
    "wide-knn": (2, {"target": "y"}, {"keep_rows": True}),
    "blend-no-rows": (2, {"target": "y"}, {}),
    "lasso@site": (2, {"target": "y"}, {}),
    "random-forest": (2, {"target": "y"}, {}),
    "users-pipeline": (2, {"target": "y"}, {"keep_rows": True}),
}
RECALIBRATED, WITH_ALLELES = "random-forest", "lightgbm"


def table(rows, classes, reading, seed):
    made, rng = cohort(rows, 6, classes, seed=seed), np.random.default_rng(seed)
    made["gene2"] = np.exp(made["gene2"]).round(4)  # skewed
    made.loc[::9, "gene1"] = np.nan
    if "blocks" in reading:
        made[[f"taxon{n}" for n in range(4)]] = rng.poisson(3, (rows, 4)).astype(float)
        made["age"], made["stage"] = rng.normal(60, 8, rows).round(), rng.choice(["I", "II", "III"], rows)
        made.loc[1::10, ["age", "stage", *made.filter(like="taxon")]] = np.nan
    if "time" in reading:
        made["months"] = rng.exponential(20 * np.exp((50 - made.pop("y")) / 9)).round(1)
        made["dead"] = (rng.random(rows) < 0.7).astype(int)
    return made.assign(sample_id=f"{seed}-" + made["sample_id"])


def main():
    (folder := Path(__file__).resolve().with_name(f"model-{FORMAT}")).mkdir(exist_ok=True)
    assert not any(folder.iterdir()), f"{folder} is already written"
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name, (classes, reading, options) in MODELS.items():
            table(60, classes, reading, 0).to_csv(f"{name}.csv", index=False)
            data, new = wb.load(f"{name}.csv", **reading), table(20 if "@site" in name else 12, classes, reading, 1)
            data = data.changed(alleles={"gene0": "A/G"}) if name == WITH_ALLELES else data
            model = wb.Model(name, PIPELINE) if name.startswith("users") else name
            run = wb.benchmark(data, [model, "linear"], folds=3, repeats=1, jobs=1, progress=False)
            file = folder / f"{name}.wb"
            frozen = wb.freeze(run, "first.wb" if name == RECALIBRATED else file, model=name, **options)
            if name == RECALIBRATED:
                frozen.validate(table(60, classes, reading, 2), recalibrate=file)
            new.merge(wb.open_model(file).predict(new)).to_csv(folder / f"{name}.csv", index=False)
        os.chdir(folder)


if __name__ == "__main__":
    main()
