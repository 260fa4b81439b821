"""Writes the fixture of the present store format, from made-up data. Run it once, when a format is new.

A released format's fixture is never written again: it is the evidence that old runs still open.
"""

import os
import re
import shutil
import sqlite3
import sys
from contextlib import chdir, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parents[1]))
os.environ["PYTHONPATH"] = sys.path[0]  # for the workers

import tomli_w
from release.keeper import ABOUT
from sklearn.svm import SVC
from support import Hungry, cohort

import widebench as wb
from widebench.store.database import DATABASE, FORMAT_VERSION

TABLES = {"classes": {"classes": 3}, "grouped": {"groups": 21, "seed": 1}, "amount": {"classes": 0, "seed": 2}}

BARE_PAGE = patch(
    "widebench.workflows.release.export.render_page", return_value="The page is left out, for its size.\n"
)
MINE = """import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin


class Line(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.line_ = np.polyfit(X[:, 0], y, 1)
        return self

    def predict(self, X):
        return np.polyval(self.line_, X[:, 0])
"""


def main():
    (folder := Path(__file__).with_name(f"format-{FORMAT_VERSION}")).mkdir()
    os.chdir(folder)
    for name, shape in TABLES.items():
        cohort(42, 6, **shape).to_csv(f"{name}.csv", index=False)
    datasets = [wb.load(f"{name}.csv", "y", "patient" if name == "grouped" else None, modality=name) for name in TABLES]
    # Between them: probabilities, margins alone, a failure, and skips for the task and for the budget.
    models = ["linear", "knn", wb.Model("margins", SVC()), wb.Model("hungry", Hungry())]
    run = wb.benchmark(datasets, models, samples=[20, 500, "full"], folds=3, repeats=2, threshold=0.4, out="run")
    wb.signature(run, model="linear", dataset="amount")
    with BARE_PAGE:
        wb.export(run, "release")
        wb.export(run, "release-without-samples", samples=False)
    remove_local_paths(run.folder)
    for archive in folder.glob("*/release.zip"):
        archive.unlink()
    publish(folder)


def publish(folder):
    """Writes a leaderboard of registry entries as an archive and as a compact one, and an offer to it."""
    tasks = {"classes": "classification", "amount": "regression"}
    sources = {name: {"kind": "file", "path": str(folder / f"{name}.csv")} for name in tasks}
    entries = [ABOUT | {"id": name, "task": task, "source": sources[name]} for name, task in tasks.items()]
    os.environ["WIDEBENCH_REGISTRY"] = "lab.toml"
    with TemporaryDirectory() as scratch, chdir(scratch), BARE_PAGE:
        Path("lab.toml").write_text(tomli_w.dumps({"datasets": entries}))
        Path("mine.py").write_text(MINE)
        run = wb.benchmark(list(tasks), ["linear", "knn"], folds=3, repeats=1, out="board")
        for name in ("whole", "compact"):
            shutil.copy(wb.export(run, name, compact=name == "compact") / "release.zip", folder / f"{name}.zip")
        wb.offer(wb.benchmark(models="mine.py:Line", baseline="compact"), folder / "offer", baseline="compact")


def remove_local_paths(run):
    for path in set(run.iterdir()) - {run / DATABASE}:
        path.unlink()
    with closing(sqlite3.connect(run / DATABASE, isolation_level=None)) as db:
        db.create_function("bare", 1, lambda text: text and re.sub(r'File "[^"]*/', 'File "', text))
        db.executescript("UPDATE fits SET traceback = bare(traceback); VACUUM")


if __name__ == "__main__":
    main()
