import hashlib
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from support import Hungry, cohort

import widebench as wb
from widebench.store.checksums import seal
from widebench.store.manifest import read_manifest, write_manifest

QUICK = {"folds": 3, "repeats": 1, "jobs": 1, "progress": False}
DATA = wb.load(cohort(), "y", name="cohort")


@pytest.fixture(scope="module")
def release(small_run, tmp_path_factory):
    return wb.export(small_run, tmp_path_factory.mktemp("release") / "v1")


def digests(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def test_a_release_holds_the_runs_tables_and_traces_them_to_its_data(release, small_run):
    manifest = json.loads((release / "manifest.json").read_text())
    assert manifest["files"] | (others := {"manifest.json": None, "release.zip": None}) == digests(release) | others
    assert manifest["run"]["datasets"]["three"]["digest"] == wb.load(cohort(classes=3), "y").digest

    # From its files alone, with other people's tools.
    made = pd.read_parquet(release / manifest["predictions"]["three"])
    made = made.query("model == 'knn' and features == '5' and samples == 'full' and fold == 7")
    scores = pd.read_csv(release / "scores.csv", dtype={"features": str, "samples": str})
    row = scores.query("dataset == 'three' and model == 'knn' and features == '5' and samples == 'full' and fold == 7")
    assert row["macro_f1"].item() == pytest.approx(f1_score(made["truth"], made["prediction"], average="macro"))
    boards = pd.read_csv(release / "leaderboards.csv", dtype={"features": str, "samples": str})
    expected = wb.analyze(small_run, cell="5x20").leaderboard
    np.testing.assert_allclose(boards.query("features == '5' and samples == '20'")["elo"], expected["elo"])
    pd.testing.assert_frame_equal(wb.open_run(release).predictions(), small_run.predictions())


def test_the_same_run_exports_the_same_bytes(release, small_run, cli):
    assert cli("export", small_run.folder, "--out", "again").code == 0
    assert digests("again") == digests(release)


def test_verify_recomputes_and_changes_nothing(release, cli):
    before, outcome = digests(release), cli("verify", release)
    assert (outcome.code, digests(release)) == (0, before)
    assert "follow from the predictions" in outcome.out


def test_one_changed_byte_anywhere_makes_verify_name_the_file(release, cli):
    copy, rng = Path(shutil.copytree(release, "copy")), np.random.default_rng(0)
    for name in sorted(digests(copy).keys() - {"release.zip"}):
        whole = (copy / name).read_bytes()
        for position in [0, len(whole) - 1, *rng.integers(len(whole), size=40 if name == "manifest.json" else 2)]:
            (copy / name).write_bytes(whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :])
            assert list(wb.verify(copy).problems) == [name]
        (copy / name).write_bytes(whole)
    (copy / "scores.csv").unlink()
    outcome = cli("verify", copy)
    assert (outcome.code, outcome.out) == (1, "scores.csv is missing.\n")


@pytest.mark.parametrize("name", ["leaderboards.csv", "predictions/03-three.parquet"])
def test_a_table_that_was_edited_and_given_a_new_digest_is_found_out(release, name):
    copy = Path(shutil.copytree(release, "copy"))
    if name.endswith("csv"):
        table = pd.read_csv(copy / name)
        table.assign(elo=table["elo"] + (table.index == 3)).to_csv(copy / name, index=False)
    else:
        table = pd.read_parquet(copy / name)
        table.assign(prediction=table["truth"]).to_parquet(copy / name, row_group_size=len(table) // 4)
    write_manifest(copy, {key: value for key, value in read_manifest(copy).items() if key not in ("sha256", "files")})
    assert list(wb.verify(copy).problems) == [name]


@pytest.mark.usefixtures("no_page")
def test_a_release_without_samples_is_analysed_alike_and_says_what_it_cannot_do(cli):
    names = ["=1+1", "'=1+1", "NA"]
    table = cohort().assign(sample_id=[f"patient-{n}" for n in range(60)])
    models = [
        wb.Model(name, Hungry() if name == "NA" else LogisticRegression(C=10**-at)) for at, name in enumerate(names)
    ]
    run = wb.benchmark(wb.load(table, "y", name="007"), models, samples=[20, "full"], **QUICK)
    assert "cannot be recomputed" in cli("export", run.folder, "--out", "public", "--no-samples").err
    assert not {"run.sqlite", "predictions"} & {path.name for path in Path("public").iterdir()}
    assert not any(b"at the value" in path.read_bytes() for path in wb.export(run, "whole").glob("*.*"))
    assert pd.read_csv("public/fallbacks.csv")["used_samples"].tolist() == [20] * 3
    assert "\n=" not in Path("public/scores.csv").read_text().replace(",", "\n")

    for options in ({}, {"failures": "adaptive", "metric": "auroc"}):
        theirs, ours = (wb.analyze(source, test="corrected-t", **options).frontier for source in (run, "public"))
        pd.testing.assert_frame_equal(ours.drop(columns="confirmed"), theirs.drop(columns="confirmed"))
    assert "nothing could be recomputed" in cli("verify", "public").out
    for command in (["run", "--baseline", "public"], ["merge", "public", "--out", "merged"]):
        outcome = cli(*command)
        assert (outcome.code, "without per-sample rows" in outcome.err) == (2, True)


def test_nothing_is_written_over_or_into_a_release(release, small_run):
    with pytest.raises(wb.UserError, match="not an empty folder"):
        wb.export(small_run, release)
    with pytest.raises(wb.UserError, match="is a release, which must not change"):
        wb.benchmark(DATA, "knn", out=release, **QUICK)
    assert wb.verify(release).unlisted == ()


@pytest.mark.usefixtures("no_page")
def test_merged_runs_are_the_run_that_had_it_all(cli):
    other = wb.load(cohort(classes=0), "y", name="amount")
    whole = wb.benchmark([DATA, other], ["linear", "knn"], samples=[20, "full"], out="whole", **QUICK)
    wb.benchmark([DATA, other], ["linear"], samples=[20, "full"], out="a", **QUICK)
    wb.benchmark([DATA], ["knn"], samples=[20, "full"], out="b", **QUICK)
    wb.export(wb.benchmark([other], ["knn", "linear"], samples=[20, "full"], out="c", **QUICK), "c-release")
    assert cli("merge", "a", "b", "c-release", "--out", "merged").code == 0
    merged = wb.open_run("merged")
    pd.testing.assert_frame_equal(merged.predictions(), whole.predictions())
    before = merged.units()
    resumed = wb.benchmark([DATA, other], ["linear", "knn"], samples=[20, "full"], out="merged", **QUICK)
    pd.testing.assert_frame_equal(resumed.units(), before)  # times and all, so nothing was fitted again


def edited(folder, statement):
    with closing(sqlite3.connect(Path(folder, "run.sqlite"))) as db, db:
        db.execute(statement)
        seal(db)


def test_a_merge_takes_a_result_over_a_failure_and_the_most_repeats():
    wb.benchmark(DATA, "knn", out="a", **QUICK)
    edited("a", "UPDATE fits SET status = 'failed', reason = 'timeout' WHERE model = 'knn'")
    edited("a", "DELETE FROM predictions WHERE key IN (SELECT key FROM fits WHERE model = 'knn')")
    more = wb.benchmark(DATA, "knn", out="b", **QUICK | {"repeats": 2})
    for order in ("ab", "ba"):
        pd.testing.assert_frame_equal(wb.merge(list(order), order).scores(), more.scores())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("UPDATE datasets SET digest = 'other'", "the data of 'cohort'"),
        (
            "UPDATE datasets SET partitions = CAST(substr(partitions, 5) || substr(partitions, 1, 4) AS BLOB)",
            "the folds of 'cohort'",
        ),
        ("UPDATE models SET versions = '{}' WHERE name = 'knn'", "the library versions of model 'knn'"),
        ("UPDATE units SET fit = 'other' WHERE model = 'knn' AND fold = 1", "knn on cohort at fullxfull, fold 1"),
    ],
)
def test_a_merge_refuses_by_name_and_leaves_nothing(change, message):
    shutil.copytree(wb.benchmark(DATA, "knn", out="a", **QUICK).folder, "b")
    edited("b", change)
    with pytest.raises(wb.UserError, match=message):
        wb.merge(["a", "b"], "merged")
    assert not list(Path().glob("*merged*"))
