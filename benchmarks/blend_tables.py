"""The real tables on which `blend` was settled and tested: their two halves, and the rows and columns of each draw.

The halves were fixed before any model was fitted. Tables that share people, or may, form one family. The families were
sorted by the task, the number of features and the name of their first table, and each in turn went to the half with
fewer tables of that task, or to `settling` where they had as many. The two tables of sequences have no features.
"""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

from widebench.protocol.budgets import budget_rows, cap_columns, usable_columns
from widebench.tasks.hazards import outcomes

SHARED = Path(__file__).resolve().parents[2] / "shared"
FAMILIES = [
    ["adenoma_kim_genera", "adenoma_kim_metabolomics"],
    ["crc_yachida_metabolomics", "gastrectomy_metabolomics"],
    ["cirrhosis_multistudy", "cirrhosis_qin", "crc_wirbel", "plaque_hmp_site", "t2d_2studies"],
    ["breast_gse1992_survival", "breast_sorlie"],
    ["dlbcl_lenz", "lymphoma_alizadeh"],
]
FOLDS, SMALLEST_CLASS, MOST_OUTER_ROWS = 5, 9, 400


@cache
def catalogue():
    """Return each table's entry, with the path of its file."""
    return {
        entry["id"]: entry | {"path": SHARED / part / entry["file"]}
        for part in ("suite", "tables", "cohorts")
        for entry in json.loads((SHARED / part / "catalog.json").read_text())
        if entry["features"]
    }


@cache
def halves():
    """Return the names in each half, by the rule above."""
    entries, made = catalogue(), {"settling": [], "other": []}
    families = FAMILIES + [[name] for name in entries if not any(name in family for family in FAMILIES)]
    for family in sorted(families, key=lambda names: [entries[names[0]][key] for key in ("task", "features", "id")]):
        task = entries[family[0]]["task"]
        min(made.values(), key=lambda names: sum(entries[name]["task"] == task for name in names)).extend(family)
    return made


@dataclass
class Table:
    """Features, outcome and groups. Covariates and cohorts are left out, and so are the rows of tiny classes."""

    name: str
    task: str
    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None

    def draw(self, number, samples=100, features=10_000):
        """Return the training rows, the outer rows and the columns of one of a series of 5-fold splits.

        The training rows are cut to the budget as in a run. Those that are left over join the outer rows, unless their
        group is trained on, so that few draws give steady scores.
        """
        rows, (repeat, fold) = np.arange(len(self.X)), divmod(number, FOLDS)
        groups = rows if self.groups is None else self.groups
        strata = {"classification": lambda y: y, "survival": lambda y: y["event"].astype(int)}.get(self.task)
        strata = strata and strata(self.y)
        splitter = (GroupKFold if strata is None else StratifiedGroupKFold)(FOLDS, shuffle=True, random_state=repeat)
        train = list(splitter.split(rows, strata, groups))[fold][0]
        train = np.sort(budget_rows(train, strata, min(samples, len(train)), number))
        outer = np.random.default_rng(number).permutation(rows[~np.isin(groups, groups[train])])[:MOST_OUTER_ROWS]
        return train, np.sort(outer), cap_columns(usable_columns(self.X, train), features, number)


def read(name):
    """Return a table by its name."""
    entry = catalogue()[name]
    frame, task = pd.read_parquet(entry["path"]), entry["task"]
    if task == "classification":
        frame = frame[frame["target"].map(frame["target"].value_counts()).astype(int) >= SMALLEST_CLASS]
        y = np.unique(frame["target"].astype(str), return_inverse=True)[1]
    else:
        y = outcomes(frame["event"], frame["time"]) if task == "survival" else frame["target"].to_numpy(float)
    groups = pd.factorize(frame["group"], use_na_sentinel=False)[0] if "group" in frame else None
    return Table(name, task, frame.drop(columns=entry["non_feature_columns"]).to_numpy(np.float32), y, groups)
