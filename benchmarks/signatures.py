"""Panels, signatures and covariates where the truth is known, on two real cohorts, and what --select costs.

    python benchmarks/signatures.py shuffled|planted|echo|cohorts|cost [DRAWS]

Fits run in this process, and times are its CPU seconds. The real tables are read from ../shared/cohorts.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import in_process
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import SHARED

import widebench as wb
from widebench.models.estimators.sharing import SHARED as SHARED_WORK
from widebench.models.stability import stability
from widebench.models.steps.ranking import tamed

WIRBEL = SHARED / "cohorts" / "crc_wirbel.parquet"
CLINICAL = ["Age", "Gender", "BMI", "Sampling"]
REPORTED = ["Parvimonas", "Fusobacterium", "Gemella", "Peptostreptococcus"]


def run(data, models, **options):
    return wb.benchmark(data, models, out=Path(SCRATCH, str(time.monotonic_ns())), progress=False, **options)


def mean_and_error(values):
    return f"{np.mean(values):.3f} +- {np.std(values, ddof=1) / np.sqrt(len(values)):.3f}"


def shuffled(draws=40):
    """Scores and stable features when the labels of real tables are shuffled."""
    taxa = wb.load(WIRBEL, "target", ignore=["cohort", *CLINICAL])
    genes = wb.load(SHARED / "cohorts" / "leukemia_golub.parquet", "target")
    for data in (taxa, genes):
        scores, counts = [], []
        for seed in range(draws):
            rng = np.random.default_rng(seed)
            X = data.X[rng.permutation(len(data.X))[:200]]
            y = rng.permutation(len(X)) % 2
            models = ["linear@top10", "ridge-cv@prev10@top50", "knn@top10"]
            scores.append(run(wb.Dataset(X, y), models, repeats=1).scores().groupby("model")["auroc"].mean())
            counts.append(stability("classification", X[:, :0], tamed(X), y, None, 10, seed).stable.sum())
        print(f"{data.name}, {len(X)} rows, {draws} shuffles: {mean_and_error(counts)} stable features")
        print(pd.DataFrame(scores).apply(mean_and_error).to_string())


def planted(draws=30):
    """10 of 5,000 features are shifted by one standard deviation, in 200 samples."""
    found, false = [], []
    for seed in range(draws):
        X, y = np.random.default_rng(seed).normal(size=(200, 5_000)), np.arange(200) % 2
        X[:, :10] += y[:, None]
        table = wb.signature(run(wb.Dataset(X, y), "linear@top10", repeats=1), top=None, progress=False)
        is_true = table["feature"][table["stable"]].isin([f"x{n}" for n in range(10)])
        found.append(is_true.sum())
        false.append((~is_true).sum())
    print(f"{draws} draws: {np.mean(found):.2f} of 10 stable (least {min(found)}), and {np.mean(false):.2f} false")


def echo(draws=100):
    """How often features are said to add to the covariates: when they only echo them, and when five do add."""
    for task, effect, count in (("classes", 0, draws), ("values", 0, draws), ("classes", 1, draws // 5)):
        said = []
        for seed in range(count):
            rng = np.random.default_rng(seed)
            rows, strength = (80, 200)[seed % 2], (0.5, 1.5)[seed // 2 % 2]
            age, new = rng.normal(size=(2, rows))
            stage, X = rng.integers(3, size=rows), rng.normal(size=(rows, 200))
            X[:, :20] += 2 * age[:, None]
            X[:, 20:40] += 2 * stage[:, None]
            X[:, 40:45] += 2 * new[:, None]
            score = strength * (age + 0.7 * (stage - 1)) + 1.5 * effect * new - 0.7
            y = (rng.random(rows) < expit(score)).astype(int) if task == "classes" else score + rng.normal(size=rows)
            covariates = pd.DataFrame({"age": 60 + 9 * age, "stage": np.array(["I", "II", "III"])[stage]})
            models = ["linear", "ridge-cv", "knn", "linear@top10", "ridge-cv@top10", "knn@top10"]
            done = run(wb.Dataset(X, y, covariates=covariates), models, repeats=1)
            said.append(wb.analyze(done).added_value["adds"].item())
        print(f"{task}, {'with' if effect else 'without'} a real addition: said to add in {sum(said)} of {count}")


def cohorts():
    """The signature of crc_wirbel beside its covariates, and the blocks of breast_tcga_multiomics."""
    data = wb.load(WIRBEL, "target", cohort="cohort", covariates=CLINICAL, transform="clr")
    done = run(data, ["lasso", "ridge-cv"], select=[10, 50], metric="auroc")
    table = wb.signature(done, top=None)
    print(wb.analyze(done).added_value.to_string(), table.attrs, table.head(20).to_string(), sep="\n")
    for genus in REPORTED:
        print(genus, "stable at", table.index[table["stable"] & table["feature"].str.contains(genus)].tolist())
    blocks = {name: f"{name}:*" for name in ("mrna", "mirna", "protein")}
    data = wb.load(SHARED / "cohorts" / "breast_tcga_multiomics.parquet", "target", ignore=["cohort"], blocks=blocks)
    print(wb.analyze(run(data, ["linear", "ridge-cv", "svm"], metric="balanced_accuracy")).block_value.to_string())


def cost():
    """The time that --select 10,50,200 adds on 200 x 20,000, its signature included, over that of the full fits."""
    X, y = np.random.default_rng(0).normal(size=(200, 20_000)), np.arange(200) % 2
    X[:, :10] += y[:, None]
    data, SHARED_WORK.most_bytes = wb.Dataset(X, y), 400_000_000  # as in a worker
    for models in ("standard", "bio"):
        seconds = []
        for select in (None, [10, 50, 200]):
            SHARED_WORK._folds.clear()
            started = time.process_time()
            wb.benchmark(data, models, select=select, repeats=1, out=Path(SCRATCH, models), progress=False)
            seconds.append(time.process_time() - started)
        print(f"{models}: full {seconds[0]:.1f} s, added {seconds[1]:.1f} s, ratio {seconds[1] / seconds[0]:.2f}")


if __name__ == "__main__":
    in_process.install(pytest.MonkeyPatch())
    sys.stdout.reconfigure(line_buffering=True)
    with TemporaryDirectory() as SCRATCH:
        parts = {part.__name__: part for part in (shuffled, planted, echo, cohorts, cost)}
        parts[sys.argv[1]](*map(int, sys.argv[2:]))
