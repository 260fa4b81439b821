"""Made-up tables of the shapes that `sizes.py` times, each saved as such a table usually is.

The features share hidden factors. The outcome follows one factor, thirty features, and the product of two.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

FACTORS, CAUSES, NEW_SAMPLES = 12, 30, 8
FRESH_VALUES = 450_000_000


def made_up(rows, columns, fresh=0):
    """Return features of unit spread, and a table of the three kinds of outcome and of the true chance of a case.

    With `fresh`, they are of so many other samples from the same population.
    """
    rng = np.random.default_rng([rows, columns])
    factors = rng.standard_normal((rows, FACTORS), np.float32)
    loadings = rng.standard_normal((FACTORS, columns), np.float32) * np.float32(0.6 / FACTORS**0.5)
    X = _features(factors, loadings, rng)
    effects = 0.7 * rng.choice([-1, 1], CAUSES) / np.sqrt(1 + np.arange(CAUSES))
    if fresh:
        rows, factors = fresh, rng.standard_normal((fresh, FACTORS), np.float32)
        X = _features(factors, loadings, rng)
    causes = X[:, :: columns // CAUSES][:, :CAUSES]
    risk = factors[:, 0] + causes @ effects
    risk += 0.4 * causes[:, 0] * causes[:, 1]
    event, leaves = rng.exponential(np.exp(-risk / 2)), rng.exponential(1, rows)
    outcomes = {
        "sample": [f"S{row}" for row in range(rows)],
        "status": np.where(rng.random(rows) < expit(risk - 1), "case", "control"),
        "time": np.minimum(event, leaves).round(4) + 1e-4,
        "event": (event <= leaves).astype(int),
        "chance": expit(risk - 1),
    }
    return X, pd.DataFrame(outcomes)


def _features(factors, loadings, rng):
    X = factors @ loadings
    for part in np.array_split(X, 1 + X.size // 10**7):
        part += 0.8 * rng.standard_normal(part.shape, np.float32)
    return X


def values(kind, rows, columns, fresh=0):
    """Return a table as its instrument would give it, with its outcomes. Of counts, 95% are zero."""
    X, outcomes = made_up(rows + NEW_SAMPLES * (kind == "methylation"), columns, fresh)
    rng = np.random.default_rng(0)
    if kind == "methylation":
        X += rng.normal(0, 2, columns).astype(np.float32)
        expit(X, out=X)
    elif kind == "cells":
        levels = rng.normal(-4.4, 1.5, columns)
        levels[:: columns // CAUSES] = 0
        for row in X:
            row[:] = rng.poisson(np.exp(row + levels + rng.normal(0, 0.3)))
    return X, outcomes


def names(prefix, count):
    return [f"{prefix}{number:07}" for number in range(count)]


def measurements(path, X, samples):
    pd.DataFrame(X, samples, names("G", X.shape[1])).reset_index().to_parquet(path)


def methylation(path, X, samples):
    """Probes are in rows. A few more samples are saved as text, to be predicted."""
    table = pd.DataFrame(X.T, pd.Index(names("cg", X.shape[1]), name="probe"), samples.tolist())
    table.iloc[:, :-NEW_SAMPLES].reset_index().to_parquet(path, use_dictionary=False)
    table.iloc[:, -NEW_SAMPLES:].to_csv(path.with_suffix(".new.csv"), float_format="%.3f")


def cells(path, X, samples):
    import anndata
    from scipy.sparse import csr_matrix

    axes = {"obs": pd.DataFrame(index=samples.to_numpy()), "var": pd.DataFrame(index=names("G", X.shape[1]))}
    anndata.AnnData(csr_matrix(X), **axes).write_h5ad(path)


KINDS = {"measurements": (measurements, "parquet"), "methylation": (methylation, "parquet"), "cells": (cells, "h5ad")}


def saved(folder: Path, kind, rows, columns):
    """Return the files of a table's values, of its classes and of its times, which are made once."""
    save, ending = KINDS[kind]
    path = folder / f"{kind}-{rows}x{columns}.{ending}"
    classes, times = path.with_suffix(".classes.csv"), path.with_suffix(".times.csv")
    if not times.exists():
        X, outcomes = values(kind, rows, columns)
        save(path, X, outcomes["sample"])
        outcomes[["sample", "status"]][:rows].to_csv(classes, index=False)
        outcomes[["sample", "time", "event"]][:rows].to_csv(times, index=False)
    return path, classes, times


def true_auroc(model, kind, rows, columns):
    """Return the AUROC on fresh samples of a model that is fitted to the whole table.

    Each counts as a case by its true chance, which is far steadier than by a drawn outcome.
    """
    from sklearn.metrics import roc_auc_score

    import widebench as wb

    X, outcomes = values(kind, rows, columns)
    fitted = wb.estimator(model, "classification").fit(X[:rows], outcomes["status"][:rows].eq("case").to_numpy(int))
    X, outcomes = values(kind, rows, columns, fresh=min(4_000, FRESH_VALUES // columns))
    risks, chances = np.tile(fitted.predict_proba(X)[:, 1], 2), outcomes["chance"].to_numpy()
    return roc_auc_score(np.repeat([1, 0], len(X)), risks, sample_weight=np.append(chances, 1 - chances))


if __name__ == "__main__":
    print(true_auroc(*sys.argv[1:3], *map(int, sys.argv[3:])))
