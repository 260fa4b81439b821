"""Runs and releases as released versions stored them. Their CSV and Parquet files say what they must still give."""

import shutil
import sqlite3
from contextlib import closing
from io import StringIO
from pathlib import Path

import pandas as pd
import pytest

import widebench as wb
from widebench.store.database import FORMAT_VERSION

since_format_3 = pytest.mark.parametrize("version", range(3, FORMAT_VERSION + 1), indirect=True)


@pytest.fixture(params=range(1, FORMAT_VERSION + 1), autouse=True)
def version(request):
    shutil.copytree(Path(__file__).with_name(f"format-{request.param}"), ".", dirs_exist_ok=True)
    return request.param


def assert_same(table, written, tolerance=1e-9):
    """In the columns that were written, as text would hold them."""
    again, written = (pd.read_csv(StringIO(one[written.columns].to_csv(index=False))) for one in (table, written))
    pd.testing.assert_frame_equal(again, written, rtol=tolerance)


@pytest.mark.parametrize("folder", ["run", "release"])
def test_it_opens_whole(folder):
    run = wb.open_run(folder)
    assert_same(run.scores(), pd.read_csv("release/scores.csv"))
    assert_same(run.units(), pd.read_csv("release/units.csv"))
    assert set(run.units()["status"]) == {"ok", "failed", "skipped"}
    files = list(Path("release/predictions").iterdir())
    assert len(files) == 3
    for written in map(pd.read_parquet, files):
        assert_same(run.predictions(dataset=written["dataset"][0]), written)


@pytest.mark.parametrize("folder", ["run", "release", "release-without-samples"])
def test_it_gives_its_leaderboard_and_a_report(folder):
    written = pd.read_csv("release/leaderboards.csv").query("samples == 'full' and failures == 'strict'")
    result = wb.analyze(folder)
    assert_same(result.leaderboard, written[["model", "mean_rank", "irreplaceable", "sufficient"]])
    assert "margins" in wb.write_report(result).read_text("utf-8")


@pytest.mark.parametrize("folder", ["release", "release-without-samples"])
def test_its_releases_verify(folder):
    found = wb.verify(folder)
    assert (found.problems, found.recomputed) == ({}, folder == "release")


def test_it_takes_a_new_model_and_can_be_merged():
    before = wb.open_run("run").scores()
    added = wb.benchmark(models="ridge-cv", baseline="release", progress=False)
    scores = wb.merge(["run", added], "merged").scores()
    assert_same(scores[scores["model"] != "ridge-cv"], before)
    assert scores["model"].value_counts()["ridge-cv"] == before["model"].value_counts()["linear"]


def test_it_keeps_the_threshold_that_it_was_run_with(version):
    for folder in ("run", "release", "release-without-samples"):
        assert wb.analyze(folder).settings["threshold"] == (0.4 if version >= 3 else None)


@pytest.mark.parametrize("version", [FORMAT_VERSION], indirect=True)
def test_the_fixture_of_the_present_format_has_the_tables_that_are_written_now():
    def schema(folder):
        with closing(sqlite3.connect(Path(folder, "run.sqlite"))) as db:
            return sorted(db.execute("SELECT name, sql FROM sqlite_master"))

    assert schema("run") == schema(wb.merge(["run"], "copy").folder)


@since_format_3
@pytest.mark.usefixtures("no_page")
@pytest.mark.parametrize(("archive", "tolerance"), [("whole.zip", 1e-9), ("compact.zip", 2e-3)])
def test_its_archives_verify_and_can_be_joined_through_their_entries(archive, tolerance):
    found = wb.verify(archive)
    assert (found.problems, found.recomputed) == ({}, True)
    shutil.unpack_archive("whole.zip", "whole")
    joined = wb.benchmark(models="ridge-cv", baseline=archive, progress=False)
    assert [record.facts.provenance.id for record in joined.datasets.values()] == ["amount", "classes"]
    written = pd.read_csv("whole/scores.csv")[["dataset", "fold", "model", "macro_f1", "auroc", "log_loss", "rmse"]]
    assert_same(joined.scores().query("model != 'ridge-cv'"), written, tolerance)


@since_format_3
def test_its_offer_passes_the_review_and_can_be_merged():
    found = wb.review("offer", baseline="compact.zip", progress=False)
    assert (found.problems, found.offered, found.refitted) == ([], ["Line"], 3)
    scores = wb.merge(["compact.zip", "offer"], "merged").scores()
    assert_same(scores.query("model == 'Line'"), pd.read_csv("offer/scores.csv").query("model == 'Line'"))
