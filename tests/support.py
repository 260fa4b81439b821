"""Made-up tables, and the way to the real ones."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from widebench.models.catalogue import BUILTIN
from widebench.models.requirements import unmet

SHARED = Path(__file__).resolve().parents[2] / "shared"


class Hungry(LogisticRegression):
    """Runs out of memory above 20 rows, with a message that quotes the data."""

    def fit(self, X, y):
        if len(y) > 20:
            raise MemoryError(f"at the value {X[0, 0]}")
        return super().fit(X, y)


class Broken(LogisticRegression):
    def fit(self, X, y):
        raise ValueError("never fits")


def shared(relative):
    if not (path := SHARED / relative).exists():
        pytest.skip(f"needs ../shared/{relative}")
    return path


def needs(model):
    if lacking := unmet(BUILTIN[model].requires):
        pytest.skip(f"needs {', '.join(lacking)}: run 'make test-heavy'")


def wait_for(condition):
    """Whether it comes true. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + 300
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def cohort(rows=60, columns=12, classes=2, groups=0, seed=0):
    """A table whose first three columns carry the signal. `classes=0` makes a regression."""
    rng = np.random.default_rng(seed)
    hidden = np.arange(rows) % classes if classes else rng.normal(size=rows)
    X = rng.normal(size=(rows, columns))
    X[:, :3] += 1.5 * hidden[:, None]
    table = pd.DataFrame(X.round(4), columns=[f"gene{n}" for n in range(columns)])
    table.insert(
        0, "y", np.array(["case", "control", "other", "rare"])[hidden] if classes else (50 + 9 * hidden).round(3)
    )
    if groups:
        table.insert(0, "patient", [f"p{n}" for n in rng.permutation(rows) % groups])
    table.insert(0, "sample_id", [f"s{n}" for n in range(rows)])
    return table


def long_errors(errors, models=None):
    """The long table of an array of dataset x model x fold."""
    errors = np.asarray(errors, float)
    models = models or [f"m{n}" for n in range(errors.shape[1])]
    rows = [(f"d{d:02}", models[m], f, errors[d, m, f]) for d, m, f in np.ndindex(errors.shape)]
    return pd.DataFrame(rows, columns=["dataset", "model", "fold", "error"])
