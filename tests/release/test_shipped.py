"""The results of the suite `open`, which come with the package."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from docs.files import ROOT

import widebench as wb
from widebench.datasets.registry.entries import registry
from widebench.store.run import UNIT
from widebench.workflows.release.opening import SHIPPED, local_path
from widebench.workflows.run.study import read_study


@pytest.fixture
def shipped():
    return wb.open_run(local_path("open"))


def test_they_are_small_and_follow_from_their_predictions():
    found = wb.verify("open")
    assert (found.recomputed, found.problems) == (True, {})
    assert (SHIPPED / "open.zip").stat().st_size < 10.5e6


def test_they_are_whole_and_of_todays_tables(shipped):
    entries = registry().members("open")
    assert set(shipped.datasets) == {entry.id for entry in entries}
    pinned = {entry.id: entry.expect.digest for entry in entries if entry.expect}  # the starter's pin their wheels
    assert {name: shipped.datasets[name].digest for name in pinned} == pinned
    study = read_study(SHIPPED / "open.toml", {})
    assert {(cell.features, cell.samples) for cell in shipped.cells()} == {
        (features, samples) for features in study.features for samples in study.samples
    }
    assert set(shipped.units()["status"]) == {"ok", "skipped"}


def test_our_own_models_still_score_as_they_did(shipped, originals):
    """If this fails because a model has changed, run `make results`."""
    tables = ["gastrectomy-metabolomics", "cassava-nir-pigment"]
    models = ["bio", "blend", "blend-no-rows", "wide-svm", "wide-knn", "wide-forest", "wide-boosting"]
    again = wb.benchmark(tables, models, features=[2000], samples=[50], repeats=1, progress=False).scores()
    again = again[again["status"] == "ok"].set_index(UNIT)[["auroc", "spearman"]]
    assert len(again) > 100
    gaps = (shipped.scores().set_index(UNIT).loc[again.index, again.columns] - again).abs().max(axis=1)
    assert gaps.groupby("model").median().max() < 0.002  # another processor's rounding may turn a fold or two


def test_they_are_read_with_no_network_and_ranked_on_the_unseen_tables(cli, monkeypatch):
    monkeypatch.setenv("WIDEBENCH_OFFLINE", "1")
    unseen = {name.removesuffix("@1") for name in registry().suites["open-unseen"]}
    ranked = set(wb.analyze("open", datasets="open-unseen", cell="10000x50").scores["dataset"])
    assert ranked == unseen
    assert cli("report", "open").code == 0
    assert "What to try first" in Path("report.html").read_text("utf-8")


def test_an_author_gets_a_place_and_only_that_model_is_fitted(cli, originals, shipped):
    shutil.copy(ROOT / "examples/mine.py", ".")
    line = "run --baseline open --models mine.py:model --only metabolomics --features 10000 --samples 50 --out mine"
    outcome = cli(*line.split())
    assert outcome.code == 0
    assert "top-20 takes place" in outcome.out
    joined = wb.open_run("mine").scores().set_index(UNIT)
    theirs = joined.drop("top-20", level="model")
    pd.testing.assert_frame_equal(theirs, shipped.scores().set_index(UNIT).loc[theirs.index, theirs.columns])


def test_the_answer_comes_first_and_says_where_our_models_were_settled(cli):
    outcome = cli("analyze", "open")
    said = " ".join((outcome.out + outcome.err).split())
    assert "were settled on 20 of the 36 datasets" in said
    assert "'--show findings' says what" in said
    for finding in ("had no partner", "may be replicates"):
        assert finding not in said
        assert wb.analyze("open").findings["message"].str.contains(finding).any()
    assert not [one for one in wb.analyze("open", datasets="open-unseen").warnings if "were settled on" in one]
