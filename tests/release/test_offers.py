"""What an author meets on joining a leaderboard, and the review of what they then offer."""

import shutil
import sqlite3
import sys
from contextlib import chdir, closing
from pathlib import Path

import pandas as pd
import pytest
import tomli_w
from support import cohort

import widebench as wb
from widebench.report.tables import to_csv
from widebench.store.checksums import seal
from widebench.store.manifest import read_manifest, write_manifest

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
            about = {"id": name, "title": "t", "modality": "m", "task": task, "target": "y", "split_unit": "row"}
            entries.append(
                about | {"licence": "MIT", "citation": "c", "source": {"kind": "file", "path": f"{name}.csv"}}
            )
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
    manifest = {key: value for key, value in read_manifest(Path(folder)).items() if key not in ("sha256", "files")}
    with closing(sqlite3.connect(Path(folder, "run.sqlite"))) as db, db:
        for statement in statements:
            db.execute(statement)
        seal(db)
    Path(folder, "scores.csv").write_text(to_csv(wb.open_run(folder).scores()))
    write_manifest(Path(folder), manifest)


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
    manifest = {key: value for key, value in read_manifest(Path("model")).items() if key not in ("sha256", "files")}
    Path("model/scores.csv").write_text(to_csv(wb.open_run("model").scores().assign(auroc=1.0)))
    write_manifest(Path("model"), manifest)
    outcome = cli("review", "model", "--baseline", "board")
    assert (outcome.code, outcome.out.startswith("scores.csv does not follow from the predictions")) == (1, True)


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
