import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import cohort, shared

import widebench as wb
from widebench.protocol.splits import make_splits
from widebench.report.page.html import render_page

MINE = "from sklearn.naive_bayes import GaussianNB\nmodel = GaussianNB()\n"
GRID = ["--features", "5,full", "--samples", "20,full", "--folds", 3, "--repeats", 2, "--seed", 7, "--jobs", 1]


@pytest.fixture
def release(cli, no_page):
    Path("mine.py").write_text(MINE)
    cohort().to_csv("c.csv", index=False)
    assert cli("run", "c.csv", "--target", "y", "--models", "linear,knn", *GRID).code == 0
    return wb.export("runs/c", "release")


def test_only_the_new_model_is_fitted_and_it_scores_as_if_it_had_been_there(cli, release, monkeypatch):
    cli("run", "c.csv", "--target", "y", "--models", "linear,knn,mine.py:model", *GRID, "--out", "together")
    monkeypatch.setattr("widebench.protocol.splits.partition", None)  # the folds must come from the release
    command = ["run", "--baseline", release, "--models", "mine.py:model", "--jobs", 1]
    assert "24 units need 24 fits" in cli(*command, "--dry-run").err
    outcome = cli(*command, "--out", "joined")
    assert outcome.code == 0
    assert "model takes place" in outcome.out
    assert "Of 1 dataset, it extends the frontier on" in outcome.out
    joined = wb.open_run("joined")
    pd.testing.assert_frame_equal(joined.predictions(), wb.open_run("together").predictions())
    theirs = joined.units().query("model != 'model'").reset_index(drop=True)
    pd.testing.assert_series_equal(theirs["fit_seconds"], wb.open_run(release).units()["fit_seconds"])
    assert "24 of them are already in" in cli("run", "joined/study.toml").err
    assert wb.verify(release)
    assert str(Path.cwd()) not in (release / "manifest.json").read_text()


def test_a_baseline_takes_its_table_under_another_name_and_refuses_what_is_not_comparable(cli, release):
    Path("c.csv").rename("copy.csv")
    command = ["run", "--baseline", release, "--models", "mine.py:model", "--dry-run"]
    assert "Name that table" in cli(*command).err
    assert "12 units" in cli(*command, "copy.csv", "--target", "y", "--features", 5).err
    assert "only at 5x20" in cli(*command, "copy.csv", "--target", "y", "--features", 6).err
    cohort(seed=1).to_csv("other.csv", index=False)
    assert "other is not the baseline's c: feature values differ" in cli(*command, "other.csv", "--target", "y").err
    Path("mine.py").write_text(MINE.replace("model =", "knn ="))
    namesake = cli("run", "copy.csv", "--target", "y", "--baseline", release, "--models", "mine.py:knn")
    assert "has a model 'knn' too" in namesake.err


def toy100(labels=("control", "case")):
    rng = np.random.default_rng(0)
    rng.normal(size=(125, 10_000))
    X = rng.normal(size=(100, 10_000)).astype(np.float32)
    X[1::2, :100] += 0.6
    return X, np.array([*labels] * 50)


@pytest.mark.parametrize("labels", [("control", "case"), (0, 1)])
def test_a_model_joins_tabbench_bios_release_on_its_own_folds(labels):
    path = shared("results/native/tabbench_bio/results.sqlite")
    run = wb.benchmark(wb.Dataset(*toy100(labels), name="toy100"), "linear", baseline=path, jobs=1, progress=False)
    means = run.scores().groupby("model")[["macro_f1", "auroc"]].mean()
    assert means.index.tolist() == ["DUMMY", "LR", "RF", "linear"]
    for metric in means:
        theirs = wb.analyze(path, metric=metric).scores.set_index("model")["mean_score"]
        np.testing.assert_allclose(means.loc[theirs.index, metric], theirs)
    made = run.predictions().pivot(index="row", columns="model", values="prediction")
    assert made["linear"].tolist() == made["LR"].tolist()  # the same model, so only if it had the same rows
    assert wb.analyze(run).settings["stricter_test"] == "calibrated"
    assert "the feature values could not be checked" in " ".join(wb.analyze(run).warnings)


def test_tabbench_bios_truth_must_agree_row_by_row():
    path = shared("results/native/tabbench_bio/results.sqlite")
    X, y = toy100()
    swapped = np.concatenate([y[:10], y[11:9:-1], y[12:]])
    for data, message in [
        (wb.Dataset(X, swapped, name="toy100"), "differs in 2 rows, first in row 11"),
        (wb.Dataset(X, y[::-1], name="toy100"), "differs in 100 rows"),
        (wb.Dataset(X[:90], y[:90], name="toy100"), "100 samples there, and 90 here"),
    ]:
        with pytest.raises(wb.UserError, match=message):
            wb.benchmark(data, "linear", baseline=path, progress=False)
    assert not Path("runs").exists()


def test_a_foreign_regression_with_failures_and_budgets_is_taken_over():
    data = wb.load(cohort(classes=0), "y", name="amount")
    ours = wb.benchmark(data, "knn", features=5, samples=[20, "full"], repeats=1, jobs=1, progress=False)
    with closing(sqlite3.connect("results.sqlite")) as db, db:
        db.executescript(
            "CREATE TABLE cells (cell, config_json); CREATE TABLE blobs (sha256, payload); CREATE TABLE attempts (cell,"
            " seed, dataset, model, status, reason, attempt_id, prediction_sha256, probability_sha256,"
            " ground_truth_sha256, record_json, timestamp)"
        )
        db.executemany("INSERT INTO cells VALUES (?, '{\"cv_folds\": 5}')", [("cap_5_n20",), ("cap_5",)])
        for (samples, fold, model), made in ours.predictions().groupby(["samples", "fold", "model"]):
            cell, key = "cap_5_n20" if samples == 20 else "cap_5", f"{samples} {fold} {model}"
            for column in ("truth", "prediction"):
                text = made.set_index("row")[[column]].astype("float32" if column == "truth" else float).to_csv()
                db.execute("INSERT INTO blobs VALUES (?, ?)", (key + column, zlib.compress(text.encode())))
            outcome = ("fail", "fit_oom") if (samples, fold, model) == ("full", 2, "knn") else ("pass", "")
            name = {"constant": "DUMMY", "knn": "KNN"}[model]
            blobs = (key + "prediction", None, key + "truth")
            row = (cell, int(fold), "amount_0", name, *outcome, key, *blobs, '{"task_type": "regression"}', 0)
            db.execute(f"INSERT INTO attempts VALUES ({', '.join('?' * 12)})", row)
    run = wb.benchmark(data, "knn", baseline="results.sqlite", out="joined", jobs=1, progress=False)
    rmse = run.scores().pivot(index=["samples", "fold"], columns="model", values="rmse")
    assert rmse.loc[("full", 2), "KNN"] == rmse.loc[("full", 2), "DUMMY"]
    np.testing.assert_allclose(*rmse.drop(index=("full", 2))[["KNN", "knn"]].T.to_numpy())


def test_tabbench_bios_sizes_and_folds_must_be_those_that_the_table_gives_here():
    path = shared("results/native/tabbench_bio/results.sqlite")
    X, y = toy100()
    for data, message in [
        (wb.Dataset(X[:, :12], y), "models had 10,000 features there, and would have 12 here"),
        (wb.Dataset(X, y, np.arange(100) // 4), "split 25 of the 25 groups"),
    ]:
        with pytest.raises(wb.UserError, match=message):
            wb.benchmark(data, "linear", baseline=path, progress=False)


@pytest.mark.parametrize(
    ("option", "theirs"), [("--folds 10", "--folds 3"), ("--repeats 3", "--repeats 2"), ("--seed 0", "--seed 7")]
)
def test_other_folds_than_the_baselines_are_refused(cli, option, theirs):
    wb.benchmark(wb.load(cohort(), "y"), "knn", folds=3, repeats=2, seed=7, out="base", jobs=1, progress=False)
    said = " ".join(cli("run", "--baseline", "base", *option.split()).err.split())
    assert f"run with {theirs}, and" in said
    assert f"Leave out {option}." in said
    with pytest.raises(wb.UserError, match="Leave out --seed 4"):
        wb.benchmark(models="linear", baseline="base", seed=4)


@pytest.mark.usefixtures("no_page")
def test_a_merged_run_keeps_its_data_metric_and_repeats_as_a_baseline_and_when_extended(cli):
    for name, repeats in {"a": 2, "c": 1}.items():
        cohort(seed=repeats).to_csv(f"{name}.csv", index=False)
        options = {"folds": 3, "repeats": repeats, "metric": "auroc", "jobs": 1, "progress": False}
        wb.benchmark(wb.load(f"{name}.csv", "y"), "knn", **options)
    published = wb.merge(["runs/a", wb.export("runs/c", "of-c")], "merged").scores()
    release = wb.export("merged", "release")

    joined = wb.benchmark(models="linear", baseline=release, out="joined", jobs=1, progress=False)
    assert wb.analyze(joined).settings["metric"] == "auroc"
    scores = joined.scores()
    pd.testing.assert_frame_equal(scores.query("model != 'linear'").reset_index(drop=True), published)
    assert scores.query("model == 'linear'").groupby("dataset").size().to_dict() == {"a": 6, "c": 3}

    assert "18 of them are already in" in cli("run", "merged/study.toml", "--dry-run").err
    assert cli("run", "merged/study.toml", "--models", "linear", "--jobs", 1).code == 0
    pd.testing.assert_frame_equal(wb.open_run("merged").scores(), scores)


@pytest.mark.usefixtures("no_page")
def test_merged_shards_are_finished_by_their_study_file(cli):
    cohort().to_csv("c.csv", index=False)
    options = {"folds": 3, "repeats": 2, "samples": [20, "full"], "jobs": 1, "progress": False}
    part = wb.benchmark(wb.load("c.csv", "y"), "knn", shard="1/2", **options)
    assert set(wb.merge(part, "merged").units()["status"]) == {"ok", "pending"}
    whole = wb.benchmark(wb.load("c.csv", "y"), "knn", **options)
    assert cli("run", "merged/study.toml", "--jobs", 1).code == 0
    pd.testing.assert_frame_equal(wb.open_run("merged").scores(), whole.scores())


@pytest.fixture
def keepers_release(cli, no_page):
    """Of two entries of the keeper's own registry."""
    Path("mine.py").write_text(MINE)
    about = ["--title", "t", "--modality", "m", "--licence", "MIT", "--citation", "c", "--quick"]
    for name, classes in {"one": 2, "two": 3}.items():
        table = cohort(classes=classes)
        table.assign(**table.filter(like="gene").abs()).to_csv(f"{name}-file.csv", index=False)
        reading = ["--target", "y", "--transform", "clr"]
        assert cli("datasets", "propose", f"{name}-file.csv", "--id", name, *reading, *about).code == 0
    options = ["--registry", "registry", "--models", "knn", "--repeats", 1, "--jobs", 1]
    assert cli("run", "one", "two", *options, "--out", "lab").code == 0
    return wb.export("lab", "lab-v1")


def test_joining_a_keepers_release_says_what_is_lacking_and_what_is_left_out(cli, keepers_release):
    command = ["run", "--baseline", keepers_release, "--models", "mine.py:model", "--jobs", 1, "--out", "mine"]
    assert "10 units need 10 fits" in cli(*command, "--dry-run").err
    table = ["two-file.csv", "--target", "y"]
    assert "not the baseline's two: --transform was clr and is absent" in cli(*command, *table).err
    assert cli(*command, *table, "--transform", "clr").code == 0
    assert "has 2 datasets. These results are on only 1 of them." in " ".join(wb.analyze("mine").warnings)
    assert f"2 datasets; SHA-256 {wb.verify(keepers_release).sha256}" in render_page(wb.analyze("mine"))


def test_a_second_release_keeps_its_entries_and_keeps_a_guests_times_apart(cli, keepers_release):
    joining = ["--baseline", keepers_release, "--registry", "registry", "--models", "mine.py:model", "--jobs", 1]
    assert cli("run", *joining, "--out", "mine").code == 0
    warnings = " ".join(wb.analyze(wb.merge([keepers_release, "mine"], "second")).warnings)
    assert "Do not compare their times" in warnings
    assert "on only" not in warnings
    assert "30 of them are already in" in cli("run", "second/study.toml").err


@pytest.mark.usefixtures("no_page")
def test_a_dataset_with_its_own_number_of_folds_serves_as_a_baseline_and_merges(cli, monkeypatch):
    def four_folds_once_for_b(dataset, folds, repeats, seed, stored):
        return make_splits(dataset, *((4, 1) if dataset.name == "b" else (folds, repeats)), seed, stored)

    monkeypatch.setattr("widebench.engine.plan.make_splits", four_folds_once_for_b)
    for seed, name in enumerate("ab"):
        cohort(seed=seed).to_csv(f"{name}.csv", index=False)
        wb.benchmark(wb.load(f"{name}.csv", "y"), "knn", folds=3, repeats=2, progress=False)
    release = wb.export(wb.merge(["runs/a", "runs/b"], "merged"), "release")
    assert "20 of them are already in" in cli("run", "merged/study.toml").err
    said = cli("run", "--baseline", release, "--models", "linear", "--out", "joined").err
    assert ("3-fold" in said, "4-fold" in said) == (True, True)
    folds = wb.open_run("joined").scores().groupby(["dataset", "model"]).size()
    assert (folds["a"].tolist(), folds["b"].tolist()) == ([6] * 3, [4] * 3)
