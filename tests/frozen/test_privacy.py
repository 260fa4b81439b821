"""A model file holds no patient's row or value, unless that was asked for."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.stats import zscore
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from support import cohort

import widebench as wb
from widebench.frozen.known_samples import KnownSamples

QUICK = {"folds": 3, "repeats": 1, "out": "run", "progress": False}
GENES = [f"gene{n}" for n in range(12)]


def patients(task):
    """A table of 61 rows, so that a median is one patient's, in which no two values of a column are the same."""
    rng = np.random.default_rng(0)
    table = cohort(61, classes=2 if task == "classification" else 0)
    table[GENES] += rng.uniform(20, 21, (61, 12))
    table["private_taxon"] = np.where(table.index == 7, 1234.567, 0)
    table["age"] = rng.normal(60, 8, 61)
    table["histology"] = np.where(table.index == 3, "one-of-a-kind", rng.choice(["ductal", "lobular"], 61))
    table["sample_id"] = "person-" + table["sample_id"]
    table["patient"] = [f"family-{n // 2}" for n in range(61)]
    if task == "survival":
        table["months"] = rng.exponential(30 * np.exp((50 - table.pop("y")) / 9))
        table["dead"] = np.arange(61) % 4 > 0
    elif task == "regression":
        table["y"] += rng.random(61)
    return table


def contents(file):
    """Return all the bytes of a file's parts, and all the numbers in its arrays and its JSON."""
    numbers = []
    with zipfile.ZipFile(file) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    for name, part in parts.items():
        if name.endswith(".npy"):
            array = np.load(io.BytesIO(part))
            numbers += array.ravel().tolist() if array.dtype.kind == "f" else []
        else:
            json.loads(part, parse_float=numbers.append)
    return b"".join(parts.values()), np.array(numbers, float)


def values_in(file, values):
    """Return how many of the values the file has, in single precision."""
    return int(np.isin(np.asarray(values, np.float32), contents(file)[1].astype(np.float32)).sum())


def columns_in(file, table):
    """Return how many of a table's columns the file has whole, in any order of the rows and on any linear scale."""

    def profiles(vectors):
        return zscore(np.sort(vectors[np.ptp(vectors, axis=1) > 0].astype(float)), axis=1)

    wanted, found = profiles(table.to_numpy().T), np.zeros(table.shape[1], bool)
    with zipfile.ZipFile(file) as archive:
        arrays = [np.load(archive.open(name)) for name in archive.namelist() if name.endswith(".npy")]
    for array in arrays:
        if array.dtype.kind == "f" and len(table) in array.shape:
            vectors = np.moveaxis(array, array.shape.index(len(table)), -1).reshape(-1, len(table))
            found |= (cdist(wanted, profiles(vectors), "chebyshev") < 1e-3).any(1)
    return int(found.sum())


def run_of(task, models, **options):
    outcome = {"time": "months", "event": "dead"} if task == "survival" else {"target": "y"}
    data = wb.load(table := patients(task), **outcome, group="patient", covariates=["age", "histology"])
    return table, wb.benchmark(data, models, **QUICK | options)


@pytest.mark.parametrize(
    ("task", "models"),
    [
        ("classification", ["ridge-cv", "lasso@top5", "shrunken-centroid", "covariates-only", "wide-forest"]),
        ("regression", ["pls", "elastic-net@log", "lightgbm"]),
        ("survival", ["ridge-cv", "linear"]),
    ],
)
def test_no_value_of_any_patient_is_in_the_file(task, models):
    table, run = run_of(task, models)
    values = table.select_dtypes(float).to_numpy().ravel()
    # A rare feature's one value would follow from its mean or its spread.
    private = [table["private_taxon"].mean(), table["private_taxon"].std(), table["private_taxon"].std(ddof=0)]
    for name in models:
        wb.freeze(run, "model.wb", model=name, progress=False)
        # A tree's threshold lies midway between two values, where a third may be by chance.
        assert values_in("model.wb", values[values != 0]) <= (20 if name == "wide-forest" else 0), name
        assert values_in("model.wb", private) == columns_in("model.wb", table[GENES]) == 0, name
        content, _ = contents("model.wb")
        names = [
            text.encode(code) for text in ("person-", "family-", "one-of-a-kind") for code in ("utf-8", "utf-32-le")
        ]
        assert not [text for text in names if text in content]


def test_the_search_finds_the_rows_that_were_asked_for():
    table, run = run_of("regression", ["knn"])
    assert wb.freeze(run, "model.wb", keep_rows=True, progress=False).card.holds == "rows"
    assert columns_in("model.wb", table[GENES]) == values_in("model.wb", table[GENES].median()) == len(GENES)
    assert b"one-of-a-kind" in contents("model.wb")[0]


def test_what_is_taken_out_changes_no_prediction_for_a_whole_row():
    table, run = run_of("survival", ["ridge-cv"], horizon=20)
    common = table[table["histology"] != "one-of-a-kind"]
    sent, kept = (wb.freeze(run, "model.wb", keep_rows=keep, progress=False) for keep in (False, True))
    with pytest.warns(UserWarning, match="'one-of-a-kind', which the model does not know"):
        sent.predict(table, insist=True)
    pd.testing.assert_frame_equal(sent.predict(common[8:]), kept.predict(common[8:]))
    assert (sent.card.holds, kept.card.holds) == ("summaries", "values")
    assert "survival_at_20" in sent.predict(common[8:])
    for horizon in (3, 11, 47):
        both = (model.predict(common[8:], horizon=horizon).iloc[:, 2].mean() for model in (sent, kept))
        assert_allclose(*both, atol=0.04)


@pytest.mark.parametrize(
    ("task", "model", "why"),
    [
        ("classification", "blend", "predicts from the patients' rows"),
        ("classification", "knn", "predicts from the patients' rows"),
        ("classification", "linear", "keeps many of the patients' values"),  # of a skewed feature
        ("regression", "wide-forest", "keeps many of the patients' values"),
        (
            "classification",
            wb.Model("mine", make_pipeline(Nystroem(n_components=20), LogisticRegression())),
            "may keep",
        ),
    ],
)
def test_a_model_that_keeps_rows_is_asked_about(task, model, why):
    table = cohort(classes=2 if task == "classification" else 0)
    run = wb.benchmark(wb.load(table.assign(gene5=np.exp(table["gene5"])), "y"), [model], **QUICK)
    for options in ({}, {"model": model}):
        with pytest.raises(wb.UserError, match=f"{why}.*--keep-rows"):
            wb.freeze(run, "model.wb", **options, progress=False)
    assert not Path("model.wb").exists()
    assert "Share it as you would the data" in str(wb.freeze(run, "model.wb", keep_rows=True, progress=False))


def test_the_best_tied_model_without_rows_takes_the_winner_s_place(cli):
    table = cohort(classes=2)
    table[GENES[:3]] -= (table[["y"]] == "control").to_numpy()
    table[GENES[3:6]] *= np.where(table[["y"]] == "case", 1.5, 1)  # which only a kernel can use
    table.to_csv("train.csv", index=False)
    run = wb.benchmark(wb.load("train.csv", "y"), ["wide-svm", "ridge-cv", "lasso"], **QUICK)
    assert wb.analyze(run).estimate["model"].item() == "wide-svm"
    (expected,) = wb.analyze(run, exclude=["wide-svm"]).estimate.itertuples()

    outcome = cli("freeze", "run", "--out", "model.wb")
    card = wb.open_model("model.wb").card
    assert (card.model, card.holds, card.estimate.candidates) == (expected.model, "summaries", 2)
    assert (card.estimate.corrected, card.estimate.low) == (expected.corrected, expected.low)
    assert f"is frozen: {expected.model}. (--keep-rows undoes this.)" in outcome.err
    assert "The run chose wide-svm" in outcome.out

    named = cli("freeze", "run", "--out", "model.wb", "--model", "wide-svm")
    assert named.code == 2
    assert "--keep-rows" in named.err
    assert cli("freeze", "run", "--out", "model.wb", "--keep-rows").code == 0
    assert wb.open_model("model.wb").card.model == "wide-svm"


def test_a_model_that_is_clearly_worse_does_not():
    X = np.random.default_rng(0).normal(size=(150, 2))
    run = wb.benchmark(wb.Dataset(X, X[:, 0] * X[:, 1] > 0), ["wide-svm", "ridge-cv"], **QUICK)
    with pytest.raises(wb.UserError, match="No model that does without them is tied.*--model ridge-cv"):
        wb.freeze(run, "model.wb", progress=False)


def test_trying_many_ids_finds_far_more_wrong_ones_than_right():
    guesses = np.random.default_rng(0).integers(2**64, size=5_000_000, dtype=np.uint64)
    known = KnownSamples.of_digests(guesses[:5], guesses[:5], guesses[:0])
    assert known.ids.contains(guesses[:5]).all()
    assert 25 < known.ids.contains(guesses[5:]).sum() < 100  # 1 in 100,000
