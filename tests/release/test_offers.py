"""What an author meets on joining a leaderboard, and the review of what they then offer."""

import shutil
import sqlite3
import sys
from contextlib import chdir, closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomli_w
from release.keeper import ABOUT, resealed
from support import cohort

import widebench as wb
from widebench.report.tables import to_csv
from widebench.store.checksums import seal
from widebench.store.writer import Writer

pytestmark = pytest.mark.usefixtures("no_page")
MINE = """import widebench as wb
from helper_of_mine import Bayes
model = wb.Model("mine", classifier=Bayes())
"""
HELPER = "from sklearn.naive_bayes import GaussianNB\nclass Bayes(GaussianNB): pass\n"
GRID = {"samples": [20, "full"], "folds": 3, "repeats": 1, "jobs": 1, "progress": False}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A leaderboard of two entries, a classifier that has joined it, and a third entry with the same models."""
    with chdir(folder := tmp_path_factory.mktemp("offers")), pytest.MonkeyPatch.context() as patch:
        entries = []
        for seed, (name, task) in enumerate(
            {"one": "classification", "two": "regression", "new": "regression"}.items()
        ):
            cohort(classes=2 * (task == "classification"), seed=seed).to_csv(f"{name}.csv", index=False)
            entries.append(ABOUT | {"id": name, "task": task, "source": {"kind": "file", "path": f"{name}.csv"}})
        Path("lab.toml").write_text(tomli_w.dumps({"datasets": entries}))
        patch.setenv("WIDEBENCH_REGISTRY", "lab.toml")
        patch.setenv("WIDEBENCH_CACHE", str(folder / "cache"))
        wb.export(wb.benchmark(["one", "two"], ["knn", "linear"], out="lab", **GRID), "board", compact=True)
        wb.offer(wb.benchmark("new", ["knn", "linear"], out="third", **GRID), "dataset", baseline="board")
        patch.delenv("WIDEBENCH_REGISTRY")
        Path("mine.py").write_text(MINE)
        Path("helper_of_mine.py").write_text(HELPER)
        wb.benchmark(models="mine.py:model", baseline="board", out="joined", jobs=1, progress=False)
        wb.offer("joined", "model", baseline="board")
    return folder


@pytest.fixture
def here(made, monkeypatch):
    shutil.copytree(made, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("cache"))
    monkeypatch.delitem(sys.modules, "helper_of_mine", raising=False)
    monkeypatch.setattr("sys.path", [path for path in sys.path if "pytest-" not in path])


def edited(folder, *statements):
    """As a careful forger would leave it: with its checksums, its scores and its manifest made again."""
    with closing(sqlite3.connect(Path(folder, "run.sqlite"))) as db, db:
        for statement in statements:
            db.execute(statement)
        seal(db)
    Path(folder, "scores.csv").write_text(to_csv(wb.open_run(folder).scores()))
    resealed(Path(folder))


@pytest.mark.usefixtures("here")
def test_sound_offers_pass_and_merge_into_the_next_leaderboard(cli):
    for file in ("mine.py", "helper_of_mine.py", "lab.toml"):
        Path(file).unlink()
    outcome = cli("review", "model", "--baseline", "board/release.zip", "--units", 4)
    assert (outcome.code, outcome.out.split("\n")[0]) == (
        0,
        "The offer of mine has all 6 units, on the leaderboard's folds.",
    )
    assert set(wb.open_run("model").models) == {"constant", "mine"}
    found = wb.review("dataset", baseline="board", units=1, progress=False)
    assert (found.problems, found.offered, found.refitted) == ([], ["new"], 3)

    merged = wb.merge(["board", "model", "dataset"], "next")
    earlier = merged.scores().query("dataset != 'new'").reset_index(drop=True)
    pd.testing.assert_frame_equal(earlier, wb.open_run("joined").scores())
    assert 'id = "new"' in (wb.export(merged, "site") / "released-entries.toml").read_text()
    assert "adds both, or neither" in wb.review("model", baseline="site", progress=False).problems[0]


MINES = "key IN (SELECT key FROM fits WHERE model = 'mine')"


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize(
    ("offer", "statements", "message"),
    [
        ("model", ["DELETE FROM units WHERE model = 'mine' AND fold = 2"], "2 units are missing or unfinished"),
        ("model", ["UPDATE units SET fit = NULL WHERE model = 'mine' AND fold = 2"], "2 units are missing"),
        ("dataset", ["DELETE FROM units WHERE model = 'knn'"], "6 units are missing"),
        (
            "model",
            [
                "UPDATE units SET fit = (SELECT fit FROM units AS u WHERE (u.dataset, u.fold, u.model, u.samples)"
                " = (units.dataset, units.fold, 'mine', 'full')) WHERE model = 'mine'"
            ],
            "3 units are fitted on other rows",
        ),
        (
            "model",
            ["UPDATE datasets SET partitions = CAST(substr(partitions, 5) || substr(partitions, 1, 4) AS BLOB)"],
            "the folds of 'one'",
        ),
        ("dataset", ["UPDATE datasets SET truth = CAST(substr(truth, 9) || substr(truth, 1, 8) AS BLOB)"], "Its data"),
        ("dataset", ["UPDATE units SET samples = 7 WHERE samples = 20 AND fold = 0"], "3 units are no part of"),
        ("model", ["INSERT INTO left_out VALUES ('model', 'a rival')"], "published unchecked"),
        ("model", ["UPDATE models SET family = 'other' WHERE name = 'mine'"], "not the model that gave"),
        ("model", [f"UPDATE predictions SET predicted = zeroblob(80) WHERE {MINES}"], "gives other predictions"),
        (
            "model",
            [f"DELETE FROM predictions WHERE {MINES}", f"UPDATE fits SET status = 'failed' WHERE {MINES}"],
            "does not fail here",
        ),
    ],
)
def test_a_forged_offer_is_found_out(offer, statements, message):
    edited(offer, *statements)
    assert message in " ".join(wb.review(offer, baseline="board", units=1, progress=False).problems)


@pytest.mark.usefixtures("here")
def test_scores_that_do_not_follow_are_found_out(cli):
    Path("model/scores.csv").write_text(to_csv(wb.open_run("model").scores().assign(auroc=1.0)))
    resealed(Path("model"))
    outcome = cli("review", "model", "--baseline", "board")
    assert (outcome.code, outcome.out.startswith("scores.csv does not follow from the predictions")) == (1, True)
    resealed(Path("model"), samples=False)
    assert "lacks its predictions" in cli("review", "model", "--baseline", "board").out


@pytest.mark.usefixtures("here")
def test_ties_that_were_broken_by_the_truth_are_found_out():
    Path("flat.py").write_text("from sklearn.dummy import DummyClassifier as model\n")
    run = wb.benchmark(models="flat.py:model", baseline="board", out="flat", jobs=1, progress=False)
    wb.offer(run, "tied", baseline="board")
    dataset, statements = run.datasets["one"], []
    for unit in run.units().query("model not in ('constant', 'knn', 'linear') and status == 'ok'").itertuples():
        hint = 1e-8 * np.eye(2)[dataset.truth[dataset.splits.test(unit.fold)]]
        hinted = run.read_fits(dataset, [unit.fit])[unit.fit].probabilities + hint
        statements.append(
            f"UPDATE predictions SET probabilities = x'{hinted.tobytes().hex()}' WHERE key = '{unit.fit}'"
        )
    edited("tied", *statements)
    assert wb.open_run("tied").scores()["auroc"].max() == 1
    assert "gives other scores" in wb.review("tied", baseline="board", units=1, progress=False).problems[0]


@pytest.mark.usefixtures("here")
def test_failures_that_cannot_be_checked_are_counted(cli):
    first = "key IN (SELECT fit FROM units WHERE model = 'mine' AND fold = 0)"
    failed = f"UPDATE fits SET status = 'failed', reason = 'timeout' WHERE {first}"
    edited("model", f"DELETE FROM predictions WHERE {first}", failed)
    outcome = cli("review", "model", "--baseline", "board", "--units", 1)
    assert (outcome.code, "Not fitted again: 2 units" in outcome.out) == (0, True)


@pytest.mark.usefixtures("here")
def test_an_offer_has_its_code_once_and_nothing_that_cannot_be_reviewed():
    Path("one_file.py").write_text(f"{HELPER}model = Bayes()\n")
    run = wb.benchmark(models="one_file.py:model", baseline="board", out="own", jobs=1, progress=False)
    assert [file.name for file in wb.offer(run, "code", baseline="board").glob("*.py")] == ["one_file.py"]

    wb.signature("joined", model="mine", dataset="one", progress=False)
    with closing(Writer(Path("joined"), wb.open_run("joined").settings)) as writer:
        writer.note_left_out({"dataset": ["my-patients"]})
    offered = wb.open_run(wb.offer("joined", "again", baseline="board"))
    assert (offered.signatures(), offered.left_out()) == ([], [])


@pytest.mark.usefixtures("here")
def test_offers_pass_where_blocks_and_covariates_bring_models_of_their_own(monkeypatch):
    parts = 'reading.blocks = ["a=gene1*", "b=gene2", "b=gene3"]\nreading.covariates = ["gene0"]'
    Path("parts.toml").write_text(Path("lab.toml").read_text().replace('id = "one"', f'id = "one"\n{parts}'))
    monkeypatch.setenv("WIDEBENCH_REGISTRY", "parts.toml")
    boards = {name: wb.benchmark([name], "knn", out=name, smallest_class=10, **GRID) for name in ("one", "two")}
    assert {"knn@a", "covariates-only"} <= boards["one"].models.keys()
    joined = wb.benchmark(models="pls", baseline="one", out="parts", jobs=1, progress=False)
    for number, (run, board) in enumerate([(joined, "one"), (boards["one"], "two"), (boards["two"], "one")]):
        folder = wb.offer(run, f"offer-{number}", baseline=board)
        assert wb.review(folder, baseline=board, units=1, progress=False).problems == []


@pytest.mark.usefixtures("here")
def test_an_author_with_other_libraries_fits_only_what_is_new_and_can_merge(cli, monkeypatch):
    monkeypatch.setattr("widebench.models.builtin.installed_versions", lambda _: {"scikit-learn": "99"})
    outcome = cli("run", "--baseline", "board", "--models", "knn,linear,pls", "--jobs", 1, "--out", "mine")
    assert "knn and linear, or one with other libraries. Those results stand" in outcome.err
    assert (outcome.code, outcome.out.count("takes place"), "pls takes place" in outcome.out) == (0, 1, True)
    wb.benchmark(wb.load("new.csv", "y"), "svm", out="apart", **GRID)
    assert "svm" in wb.merge(["lab", "apart"], "both").models  # though their constant models' libraries differ


@pytest.mark.usefixtures("here")
def test_a_dataset_that_cannot_be_had_or_reads_otherwise_is_left_out_and_named(cli, monkeypatch):
    join = ["run", "--baseline", "board", "--models", "pls", "--jobs", 1, "--out"]
    assert cli(*join, "part", "--only", "regression").code == 0
    assert list(wb.open_run("part").datasets) == ["two"]
    Path("two.csv").rename("away.csv")
    outcome = cli(*join, "mine")
    assert (outcome.code, "could not be had and took no part: two@1" in outcome.err) == (0, True)

    Path("away.csv").rename("two.csv")
    entries = Path("lab.toml").read_text().replace('id = "two"', 'id = "two"\nreading.ignore = ["gene3"]')
    Path("lab.toml").write_text(entries)
    outcome = cli(*join, "mine", "--registry", "lab.toml")
    assert (outcome.code, "two took no part, as it is not the baseline's table" in outcome.err) == (0, True)
    assert cli(*join, "mine").code == 0
    assert list(wb.open_run("mine").datasets) == ["one", "two"]
