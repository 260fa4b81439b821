"""The models for wide tables beside their peers, on the same folds.

    python benchmarks/wide_models.py forest TABLE.parquet...     beside ranger (Debian's r-cran-ranger)
    python benchmarks/wide_models.py path TABLE.parquet...       beside cv.glmnet (Debian's r-cran-glmnet)
    python benchmarks/wide_models.py boosting TABLE.parquet...   beside lightgbm and xgboost
    python benchmarks/wide_models.py products TABLE.parquet...   beside one pass and one product of the rows
    python benchmarks/wide_models.py scaling
    python benchmarks/wide_models.py start

Times are CPU seconds to fit and predict, on one thread. Scores are AUROC, or R2 for regression. A fit has at most
--rows training rows and --columns columns, and is scored on its fold's test rows.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, roc_auc_score

import widebench as wb
from widebench.models.catalogue import named
from widebench.models.estimators.sharing import SHARED
from widebench.models.linear import ELASTIC_NET
from widebench.models.trees import LIGHTGBM, WIDE_BOOSTING, WIDE_FOREST, XGBOOST
from widebench.protocol.splits import make_splits

# Like settings: 300 bootstrapped trees, the square root of the columns, and the same smallest node.
RANGER = """
run <- function(X, y, queries, seed) {
  forest <- ranger::ranger(x = X, y = y, num.trees = 300, mtry = floor(sqrt(ncol(X))), probability = is.factor(y),
    min.node.size = if (is.factor(y)) 1 else 5, oob.error = FALSE, num.threads = 1, seed = seed, verbose = FALSE)
  predict(forest, queries, num.threads = 1)$predictions
}
"""
# Like settings: half lasso and half ridge, 20 penalties down to a hundredth of the first, and 5 inner folds.
GLMNET = """
run <- function(X, y, queries, seed) {
  set.seed(seed)
  family <- if (!is.factor(y)) "gaussian" else if (nlevels(y) == 2) "binomial" else "multinomial"
  fit <- suppressWarnings(glmnet::cv.glmnet(X, y, family = family, alpha = 0.5, nlambda = 20, nfolds = 5,
    lambda.min.ratio = 0.01))
  made <- drop(predict(fit, queries, s = "lambda.min", type = "response"))
  if (family == "binomial") matrix(c(1 - made, made), ncol = 2, dimnames = list(NULL, levels(y))) else made
}
"""
SERVE = """
invisible(run(as.matrix(iris[1:4]), iris$Species, as.matrix(iris[1:4]), 1))  # loads the library
input <- file("stdin", "r")
while (length(folder <- readLines(input, 1))) {
  read <- function(name) readBin(file.path(folder, name), "double", file.size(file.path(folder, name)) / 8)
  about <- as.list(setNames(read("about"), c("columns", "classes", "seed")))
  table <- function(name) matrix(read(name), ncol = about$columns, byrow = TRUE, dimnames = list(NULL, 1:about$columns))
  X <- table("X"); queries <- table("queries"); y <- if (about$classes) factor(read("y")) else read("y")
  spent <- system.time(made <- run(X, y, queries, about$seed))
  if (about$classes) made <- made[, levels(y)]
  writeBin(c(spent[[1]] + spent[[2]], t(made)), file.path(folder, "made"))
  cat("done\\n")
}
"""


def in_r(session, task, X, y, groups, queries, seed):
    with tempfile.TemporaryDirectory() as folder:
        fill = np.nan_to_num(np.nanmedian(X, 0)) if np.isnan(X).any() else 0  # neither library takes gaps
        arrays = {"X": np.where(np.isnan(X), fill, X), "queries": np.where(np.isnan(queries), fill, queries), "y": y}
        arrays["about"] = np.array([X.shape[1], task == "classification", seed + 1])
        for name, values in arrays.items():
            values.astype(float).tofile(Path(folder, name))
        print(folder, file=session.stdin, flush=True)
        session.stdout.readline()
        made = np.fromfile(Path(folder, "made"))
    return made[0], made[1:].reshape(len(queries), -1).squeeze()


def ours(model):
    def run(task, X, y, groups, queries, seed):
        estimator = model.build(task, seed)
        started = time.process_time()
        model.fit(estimator, X, y, groups)
        made = estimator.predict_proba(queries) if task == "classification" else estimator.predict(queries)
        return time.process_time() - started, made

    return run


def score(truth, made):
    if made.ndim == 1:
        return r2_score(truth, made)
    return np.mean([roc_auc_score(truth == code, shares) for code, shares in enumerate(made.T)])


def folds(path, options):
    """Yield each fold's task, training rows, outcomes, groups and queries, and the queries' truth."""
    table = pd.read_parquet(path)
    features = table.drop(columns=["sample_id", "target", "group", "batch"], errors="ignore").select_dtypes("number")
    data = wb.Dataset(features.to_numpy(np.float32), table["target"], groups=table.get("group"))
    rng = np.random.default_rng(0)
    X = data.X[:, np.sort(rng.permutation(data.X.shape[1])[: options.columns])]
    for train, test in list(make_splits(data, 5, 3, 0))[: options.folds]:
        train = np.sort(rng.permutation(train)[: options.rows])
        groups = None if data.groups is None else data.groups[train]
        yield (data.task, X[train], data.truth[train], groups, X[test]), data.truth[test]


def compare(sides, options):
    print(f"{'table':24} {'model':16} {'seconds':>8} {'times ours':>10} {'score':>6} {'its lead':>9} {'SE':>6}")
    for path in options.tables:
        results = {name: [] for name in sides}
        for seed, (inputs, truth) in enumerate(folds(path, options)):
            for name, side in sides.items():
                seconds, made = side(*inputs, seed)
                results[name].append((seconds, score(truth, made)))
        own_seconds, own_scores = np.transpose(next(iter(results.values())))
        for name, pairs in results.items():
            seconds, scores = np.transpose(pairs)
            gaps = pd.Series(scores - own_scores)
            times = f"{seconds.mean():8.3f} {seconds.sum() / own_seconds.sum():10.1f}"
            print(
                f"{path.stem:24} {name:16} {times} {scores.mean():6.3f} {gaps.mean():+9.3f} {gaps.sem():6.3f}",
                flush=True,
            )


def beside_r(model, name, code, options):
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "peer.R")).write_text(code + SERVE)
        with subprocess.Popen(["Rscript", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as r:
            compare({model.name: ours(model), name: partial(in_r, r)}, options)


def pass_and_product(X):
    """Return the seconds that NumPy takes to standardise a table and to multiply its rows."""
    started = time.process_time()
    table = X - X.mean(0)
    table /= np.sqrt(np.einsum("ij,ij->j", table, table) / len(X)) + 1e-9
    table @ table.T
    return time.process_time() - started


def products(options):
    """Print the time of each fit in turn on a fold that they share, as a multiple of that limit."""
    models = named(["ridge-cv", "pls", "wide-svm", "wide-knn"])
    SHARED.most_bytes, table = 4e8, {}
    for path in options.tables:
        rows = []
        for seed, ((task, X, y, groups, _), _) in enumerate(folds(path, options)):
            shared, limit, row = SHARED.rows(f"{path} {seed}", "train", X.copy), pass_and_product(X), {}
            for model in models:
                estimator, started = model.build(task, seed), time.process_time()
                model.fit(estimator, shared, y, groups)
                row[model.name] = (time.process_time() - started) / limit
            rows.append({"limit, ms": 1000 * limit, **row, "all four": sum(row.values())})
        table[path.stem] = pd.DataFrame(rows).median()
    print(pd.DataFrame(table).T.round(1).to_string())


def made_up(rows, columns):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns), np.float32)
    y = np.arange(rows) % 2
    X[:, : columns // 20] += 0.5 * y[:, None]
    return "classification", X, y, None, X[:50], 0


def scaling():
    for model in named(["ridge-cv", "pls", "wide-svm", "wide-knn", "lasso", "wide-forest", "wide-boosting"]):
        times = [min(ours(model)(*made_up(100, columns))[0] for _ in range(2)) for columns in (1_000, 10_000, 100_000)]
        print(f"{model.name}: 1,000, 10,000 and 100,000 columns take {np.round(times, 2)} s,", end=" ")
        print(f"or {times[1] / times[0]:.1f} and {times[2] / times[1]:.1f} times as long")
        inputs = made_up(20_000, 100)
        tracemalloc.start()  # which sees Numba's arrays too
        seconds = ours(model)(*inputs)[0]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"  20,000 x 100: {seconds:.1f} s, {peak / 1e6:.0f} MB; an n x n matrix of float32 is 1,600 MB")


def start():
    code = "import sklearn.base, time; t = time.process_time(); import {}; print(round(time.process_time() - t, 2))"
    with tempfile.TemporaryDirectory() as cache:
        for label, module in (
            ("compiling", "widebench.models.trees.compiled"),
            ("cached", "widebench.models.trees.compiled"),
            ("lightgbm", "lightgbm"),
        ):
            print(f"{label}, in a fresh process:", end=" ", flush=True)
            subprocess.run(
                [sys.executable, "-c", code.format(module)], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["forest", "path", "boosting", "products", "scaling", "start"])
    parser.add_argument("tables", nargs="*", type=Path)
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument("--columns", type=int, default=10_000)
    parser.add_argument("--folds", type=int, default=5, help="up to 15")
    options = parser.parse_args()
    if options.part == "forest":
        beside_r(WIDE_FOREST, "ranger", RANGER, options)
    elif options.part == "path":
        beside_r(ELASTIC_NET, "cv.glmnet", GLMNET, options)
    elif options.part == "products":
        products(options)
    elif options.part == "boosting":
        compare({model.name: ours(model) for model in (WIDE_BOOSTING, LIGHTGBM, XGBOOST)}, options)
    elif options.part == "scaling":
        scaling()
    else:
        start()


if __name__ == "__main__":
    main()
