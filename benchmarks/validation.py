"""How often a 90% interval covers a real held-out measurement, and how many ordinary samples are marked as unlike.

    python benchmarks/validation.py ../shared

A third of each table is held out in turn, by whole groups where it has them and also by rows. For a measurement,
`ridge-cv` is run and frozen on the rest, and predicts that third. At most 2,000 features and 900 rows are used.
"""

import json
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import in_process
import numpy as np
import pandas as pd
import pytest

import widebench as wb
from widebench.frozen.comparison import Comparison, notes_of
from widebench.frozen.likeness import Likeness
from widebench.frozen.summary import Summary

THIRDS, MOST_ROWS, MOST_FEATURES = 3, 900, 2_000


def marks(data, X):
    """The marks that a model of all the features would give, without the time that its run takes."""
    every, ids = np.arange(X.shape[1]), list(range(len(X)))
    comparison = Comparison(Summary.of(data, every, data.X), np.ones(len(every), bool))
    comparison.add(X)
    notes = notes_of(comparison.doubts("", ids, data.feature_names), len(X))
    return pd.DataFrame({"unlike_training": notes + Likeness.of(data.X, data.group_codes).notes(X) != ""})


def predictions(table, features, outcome, group):
    codes = pd.factorize(table[group])[0] if group else np.arange(len(table))
    third = np.random.default_rng(0).permutation(codes.max() + 1)[codes] % THIRDS
    columns = [*outcome.values(), *filter(None, [group]), *features]
    for held_out in range(THIRDS):
        data = wb.load(table.loc[third != held_out, columns], **outcome, group=group, accept=["all"])
        new = table[third == held_out]
        if data.task != "regression":
            yield marks(data, new[data.feature_names].to_numpy(np.float32))
            continue
        with TemporaryDirectory() as folder:
            run = wb.benchmark(data, ["ridge-cv"], repeats=1, jobs=1, out=Path(folder, "run"), progress=False)
            model = wb.freeze(run, Path(folder, "model.wb"), progress=False)
        yield model.predict(new[features], insist=True).assign(truth=new[columns[0]].to_numpy())


def measure(entry, file):
    table = pd.read_parquet(file).rename(columns=str.strip)
    table = table.sample(min(len(table), MOST_ROWS), random_state=0).reset_index(drop=True)
    features = [name for name in table if name not in entry["non_feature_columns"]][:MOST_FEATURES]
    is_survival = entry["task"] == "survival"
    outcome = {"time": "time", "event": "event"} if is_survival else {"target": "target"}
    groups = [None] if "group" not in table else ["group", None] if entry["task"] == "regression" else ["group"]
    for group in groups:
        found = pd.concat(predictions(table, features, outcome, group))
        line = f"{entry['id']}, by {group or 'row'}, {len(found)} rows: {found['unlike_training'].mean():.1%} marked"
        if "low" in found:
            line += f", {found['truth'].between(found['low'], found['high']).mean():.1%} covered"
        print(line, flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    in_process.install(patch := pytest.MonkeyPatch())
    patch.setattr("widebench.workflows.report.render_page", lambda *_, **__: "")
    shared, wanted = Path(sys.argv[1]), sys.argv[2:]
    for folder in ("tables", "suite", "cohorts"):
        for entry in json.loads((shared / folder / "catalog.json").read_text()):
            if (entry["id"] in wanted or not wanted) and not entry["id"].endswith("_seq"):
                measure(entry, shared / folder / entry["file"])
