"""A race that widebench 0.1 stored opens, and goes on without mixing the old versions of its models with the new."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import widebench as wb
from widebench.data.findings import OpenQuestions
from widebench.models.catalogue import CONSTANT


@pytest.fixture
def stored():
    shutil.copytree(Path(__file__).with_name("format-2"), ".", dirs_exist_ok=True)
    return wb.open_run("raced")


@pytest.fixture
def same_libraries(stored):
    if stored.models["constant"].versions != CONSTANT.versions():
        pytest.skip("a run is resumed only under the scikit-learn that it was made with")


def assert_as_written(units):
    written = pd.read_csv("raced-units.csv", keep_default_na=False)
    assert set(written["status"]) == {"ok", "dropped"}
    assert units[written.columns].fillna("").to_numpy().tolist() == written.to_numpy().tolist()


def test_a_stored_race_opens_with_its_dropped_models(stored):
    units = stored.units()
    assert_as_written(units)
    assert set(wb.analyze(stored).dropped["model"]) == set(units["model"][units["status"] == "dropped"])


def resume(models, **options):
    return wb.benchmark(wb.load("counts.csv", "y"), models, **{"out": "raced", "progress": False} | options)


def timings(run, model):
    """Times differ between any two fits, so equal times mean that a fit was reused."""
    return set(run.units().query("model == @model")["fit_seconds"].dropna())


@pytest.mark.usefixtures("same_libraries")
def test_resuming_asks_and_then_replaces_the_models_that_have_changed_and_no_others(stored):
    unchanged, changed = timings(stored, "wide-boosting"), timings(stored, "wide-knn")
    others = ["wide-pls@log", "wide-knn", "wide-elastic-net", "wide-boosting"]
    with pytest.raises(OpenQuestions, match="widebench has changed blend.*--refit .*--out") as asked:
        resume(["auto", *others])
    assert wb.open_run("raced").models == stored.models
    _, names = asked.value.questions[0].answers[0].add
    resumed = resume(["auto", *others], refit=names.split(","))
    afresh = resume(["auto", *others], folds=3, repeats=2, metric="macro_f1", out="afresh")
    assert timings(resumed, "wide-boosting") == unchanged
    assert timings(resumed, "wide-knn").isdisjoint(changed)
    assert resumed.models == afresh.models
    assert {"lasso@log-cpm", "pls@log", "elastic-net"} <= resumed.models.keys()
    ours, theirs = (run.units().query("model != 'wide-boosting'") for run in (resumed, afresh))
    assert ours["fit"].tolist() == theirs["fit"].tolist()


@pytest.mark.usefixtures("same_libraries")
@pytest.mark.parametrize("name", ["elastic-net", "wide-elastic-net"])
def test_either_name_refits_a_model(name):
    models = resume("elastic-net", refit=name).models
    assert ("elastic-net" in models, "wide-elastic-net" in models) == (True, False)


@pytest.mark.usefixtures("same_libraries")
def test_a_merge_and_a_baseline_never_hold_two_versions_of_a_model(stored):
    new = resume("wide-elastic-net", folds=3, repeats=2, metric="macro_f1", out="new")
    with pytest.raises(wb.UserError, match="wide-elastic-net in raced is an earlier version of elastic-net in new"):
        wb.merge([stored, new], "merged")
    added = resume(["elastic-net", "knn"], baseline="raced", out="added")
    assert added.models.keys() == {*stored.models, "knn"}
    with pytest.raises(wb.UserError, match="earlier version of wide-knn"):
        resume("wide-knn", baseline="raced", out="refused")


def test_an_earlier_version_is_not_frozen_under_the_present_ones_code(stored):
    with pytest.raises(wb.UserError, match="widebench has changed wide-elastic-net since"):
        wb.freeze(stored, "model.wb", model="wide-elastic-net", data=wb.load("counts.csv", "y"))
