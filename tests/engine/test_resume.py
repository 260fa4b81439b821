from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.svm import SVC
from support import cohort

import widebench as wb
from widebench.engine.estimates import Forecast, dominant_models
from widebench.engine.fitting import Fit
from widebench.models.builtin import BuiltinModel
from widebench.models.catalogue import BUILTIN

DATA = wb.load(cohort(), "y", name="cohort")


def run(models="knn", data=DATA, **options):
    return wb.benchmark(data, models, **{"repeats": 1, "out": "run", "progress": False} | options)


def timings(stored):
    """Times differ between any two fits, so equal times mean that a fit was reused."""
    return stored.units().dropna(subset="fit").set_index("fit")["fit_seconds"].to_dict()


def test_a_revised_model_stops_the_run_until_it_is_to_be_refitted(monkeypatch):
    known = timings(run())
    monkeypatch.setitem(BUILTIN, "knn", replace(BUILTIN["knn"], revision=BUILTIN["knn"].revision + 1))
    with pytest.raises(wb.UserError, match="widebench has changed knn.*--refit knn"):
        run()
    assert timings(wb.open_run("run")) == known
    assert len(timings(run(refit="knn")).items() & known.items()) == 5  # the constant model's


def test_the_same_data_cannot_count_twice_under_another_name():
    copy = wb.load(cohort(), "y", name="copy")
    twice = "cohort and copy hold the same data, which would count twice"
    with pytest.raises(wb.UserError, match=twice):
        run(data=[DATA, copy])
    assert not Path("run").exists()
    run()
    with pytest.raises(wb.UserError, match=twice):
        run(data=copy)
    with pytest.raises(wb.UserError, match=twice):
        wb.merge(["run", run(data=copy, out="other")], "merged")


def test_a_new_model_cell_or_repeat_fits_only_what_is_new():
    known = timings(run())
    assert len(known) == 10
    steps = [
        ({}, 10),
        ({"features": [12, 5000]}, 10),  # as wide as the table, so the same fits
        ({"models": ["knn", "linear"]}, 15),
        ({"models": ["knn", "linear"], "samples": [20, 49]}, 30),  # 49 does not bind
        ({"models": ["knn", "linear"], "repeats": 2}, 45),
    ]
    for options, fits in steps:
        stored = run(**options)
        assert len(stored.fit_statuses()) == fits
        assert timings(stored).items() >= known.items()
        known = timings(stored)
    assert set(stored.units().query("samples == 49")["reason"]) == {"budget_does_not_bind"}


def test_fewer_repeats_hide_later_folds_without_losing_them():
    before = run(repeats=2).units()
    assert run(["knn", "linear"]).scores().groupby("model")["fold"].max().tolist() == [4, 4, 4]
    after = run(repeats=2).units()
    pd.testing.assert_frame_equal(after.query("model != 'linear'").reset_index(drop=True), before)


def test_stored_folds_are_replayed(monkeypatch):
    run()
    monkeypatch.setattr("widebench.protocol.splits.partition", lambda *arguments: np.arange(60) % 5)
    rows = run("linear").predictions().groupby("model")["row"].apply(list)
    assert rows["linear"] == rows["knn"]


def test_changes_stop_the_run_and_are_named(monkeypatch):
    before = run(["knn", wb.Model("svm", SVC(C=1))]).units()
    table = cohort()
    changes = [
        ({"data": wb.load(table.assign(gene0=0.5), "y", name="cohort")}, "cohort has changed .* feature values differ"),
        ({"data": wb.load(table[1:], "y", name="cohort")}, "had 60 samples x 12 features and has 59 x 12"),
        ({"data": wb.load(table, "y", "sample_id", name="cohort")}, "the groups differ"),
        ({"seed": 1}, "--seed 0, not 1"),
        ({"folds": 4}, "--folds 5, not 4"),
        ({"models": wb.Model("svm", SVC(C=2))}, r"'svm' has changed \(classification.C was 1 and is 2\).*--refit svm"),
    ]
    for options, message in changes:
        with pytest.raises(wb.UserError, match=message):
            run(**options)
    with monkeypatch.context() as patch:
        patch.setattr(BuiltinModel, "versions", lambda self: {"scikit-learn": "99"})
        with pytest.raises(wb.UserError, match="scikit-learn was .* and is 99.*--refit constant,knn"):
            run()
    pd.testing.assert_frame_equal(wb.open_run("run").units(), before)

    after = run(wb.Model("svm", SVC(C=2)), refit="svm").units()
    assert (after["fit"] != before["fit"]).groupby(after["model"]).mean().to_dict() == {
        "constant": 0,
        "knn": 0,
        "svm": 1,
    }
    assert len(wb.open_run("run").fit_statuses()) == 15


def test_refused_input_leaves_no_folder():
    with pytest.raises(
        wb.UserError, match="Every unit would be skipped: on cohort, the smallest training set has 48 rows"
    ):
        run(samples=100, out="runs/new")
    assert not Path("runs").exists()


def test_the_forecast_learns_from_finished_and_overdue_fits():
    fits = [Fit(f"{model}{n}", "", "data", model, [], [], [], 0, None, 1.0, 0) for model in "ab" for n in range(10)]
    forecast = Forecast(fits, timeout=3600)
    assert forecast.by_model(2) == {"a": 5, "b": 5}
    forecast.learn(fits[0].record(fit_seconds=3.0, predict_seconds=1.0))
    assert forecast.by_model(2, [(fits[10], 100.0)]) == {"a": 9 * 4 / 2, "b": 9 * 100 / 2}


@pytest.mark.parametrize(
    ("seconds", "slow"),
    [((9000, 100, 50), ["a"]), ((9000, 7000, 50), ["a", "b"]), ((900, 800, 700), []), ((60, 1, 1), [])],
)
def test_only_models_that_dominate_a_long_run_are_called_slow(seconds, slow):
    assert dominant_models(dict(zip("abc", seconds, strict=True))) == slow


def test_a_search_that_an_older_version_may_have_fitted_without_groups_is_fitted_again_once(monkeypatch):
    grouped = wb.load(cohort(groups=20), "y", "patient", name="cohort")
    models = ["knn", wb.Model("search", GridSearchCV(SVC(), {"C": [1]}, cv=GroupKFold(2)))]
    with monkeypatch.context() as patch:
        patch.setattr("widebench.store.writer.__version__", "0.1.0")
        older = run(models, grouped).units()
    again, third = (run(models, grouped).units() for _ in range(2))
    assert set(again["model"][again["fit_seconds"] != older["fit_seconds"]]) == {"search"}
    pd.testing.assert_frame_equal(again, third)
