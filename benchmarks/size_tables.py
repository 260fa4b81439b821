"""Made-up tables of the shapes that `sizes.py` times, each saved as such a table usually is.

The features share hidden factors. The outcome follows one factor, thirty features, and the product of two.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

FACTORS, CAUSES, NEW_SAMPLES = 12, 30, 8


def made_up(rows, columns):
    """Return features of unit spread, and a table of the three kinds of outcome."""
    rng = np.random.default_rng([rows, columns])
    factors = rng.standard_normal((rows, FACTORS), np.float32)
    X = factors @ (rng.standard_normal((FACTORS, columns), np.float32) * np.float32(0.6 / FACTORS**0.5))
    for part in np.array_split(X, 1 + X.size // 10**7):
        part += 0.8 * rng.standard_normal(part.shape, np.float32)
    causes = X[:, :: columns // CAUSES][:, :CAUSES]
    risk = factors[:, 0] + causes @ (0.7 * rng.choice([-1, 1], CAUSES) / np.sqrt(1 + np.arange(CAUSES)))
    risk += 0.4 * causes[:, 0] * causes[:, 1]
    event, leaves = rng.exponential(np.exp(-risk / 2)), rng.exponential(1, rows)
    outcomes = {
        "sample": [f"S{row}" for row in range(rows)],
        "status": np.where(rng.random(rows) < expit(risk - 1), "case", "control"),
        "time": np.minimum(event, leaves).round(4) + 1e-4,
        "event": (event <= leaves).astype(int),
    }
    return X, pd.DataFrame(outcomes)


def names(prefix, count):
    return [f"{prefix}{number:07}" for number in range(count)]


def measurements(path, rows, columns):
    X, outcomes = made_up(rows, columns)
    pd.DataFrame(X, outcomes["sample"], names("G", columns)).reset_index().to_parquet(path)
    return outcomes


def methylation(path, rows, columns):
    """Probes are in rows. A few more samples are saved as text, to be predicted."""
    X, outcomes = made_up(rows + NEW_SAMPLES, columns)
    X += np.random.default_rng(0).normal(0, 2, columns).astype(np.float32)
    table = pd.DataFrame(expit(X, out=X).T, pd.Index(names("cg", columns), name="probe"), outcomes["sample"].tolist())
    table.iloc[:, :rows].reset_index().to_parquet(path, use_dictionary=False)
    table.iloc[:, rows:].to_csv(path.with_suffix(".new.csv"), float_format="%.3f")
    return outcomes[:rows]


def cells(path, rows, columns):
    """Counts, of which 95% are zero."""
    import anndata
    from scipy.sparse import csr_matrix

    X, outcomes = made_up(rows, columns)
    rng = np.random.default_rng(0)
    levels = rng.normal(-4.4, 1.5, columns)
    levels[:: columns // CAUSES] = 0
    for row in X:
        row[:] = rng.poisson(np.exp(row + levels + rng.normal(0, 0.3)))
    axes = {"obs": pd.DataFrame(index=outcomes["sample"].to_numpy()), "var": pd.DataFrame(index=names("G", columns))}
    anndata.AnnData(csr_matrix(X), **axes).write_h5ad(path)
    return outcomes


KINDS = {"measurements": (measurements, "parquet"), "methylation": (methylation, "parquet"), "cells": (cells, "h5ad")}


def saved(folder: Path, kind, rows, columns):
    """Return the files of a table's values, of its classes and of its times, which are made once."""
    make, ending = KINDS[kind]
    path = folder / f"{kind}-{rows}x{columns}.{ending}"
    classes, times = path.with_suffix(".classes.csv"), path.with_suffix(".times.csv")
    if not times.exists():
        outcomes = make(path, rows, columns)
        outcomes[["sample", "status"]].to_csv(classes, index=False)
        outcomes[["sample", "time", "event"]].to_csv(times, index=False)
    return path, classes, times
