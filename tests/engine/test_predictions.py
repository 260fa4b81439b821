"""What is fitted, and on what."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR
from support import cohort
from xgboost import XGBClassifier

import widebench as wb
from widebench.engine.fitting import run_fit
from widebench.engine.plan import make_plan
from widebench.engine.staging import staged
from widebench.models.catalogue import BUILTIN, named
from widebench.protocol.grid import Cell
from widebench.store.records import Settings
from widebench.tasks import TASKS


def first_fit(dataset, model, seed=0):
    plan = make_plan([dataset], [model], [Cell(8, 45)], Settings("", 5, seed, None), repeats=1)
    return plan.fits[0]


def fit_here(dataset, model, fit):
    with staged([dataset]) as data:
        record = run_fit(fit, model, data[dataset.digest], lambda phase: None)
    assert record.traceback is None
    return record.predictions


@pytest.mark.parametrize("name", [name for name, model in BUILTIN.items() if not model.extra and len(model.tasks) >= 2])
@settings(max_examples=3)
@given(seed=st.integers(0, 10**6), classes=st.sampled_from([0, 2]))
def test_changing_held_out_rows_changes_nothing_that_is_fitted(name, seed, classes):
    rng = np.random.default_rng(seed)
    data = wb.load(cohort(rows=70, classes=classes, seed=seed), "y")
    X, y = np.exp(data.X), data.y.copy()  # skewed, and missing near the limit, so every step has work
    X[rng.random(X.shape) < np.linspace(0, 0.55, 12)] = np.nan
    before = wb.Dataset(X, y)
    fit = first_fit(before, BUILTIN[name], seed)

    kept, changed = fit.test[:4], fit.test[4:]
    X[changed] = np.where(rng.random((len(changed), 12)) < 0.5, np.nan, 1e4)
    again = first_fit(wb.Dataset(X, y), BUILTIN[name], seed)
    assert (again.train.tolist(), again.columns.tolist()) == (fit.train.tolist(), fit.columns.tolist())

    y[fit.test] = y[fit.test][::-1] if classes else 1e6  # after the folds, which are stratified by it
    one, other = (fit_here(table, BUILTIN[name], fit) for table in (before, wb.Dataset(X, y)))
    kind = "probabilities" if classes else "predicted"
    np.testing.assert_array_equal(getattr(one, kind)[: len(kept)], getattr(other, kind)[: len(kept)])


@pytest.mark.parametrize(("seed", "classes"), [(0, 3), (7, 0)])
@pytest.mark.workers
def test_one_worker_and_two_give_identical_predictions(seed, classes):
    data = wb.load(cohort(rows=150, columns=6, classes=classes, groups=50, seed=seed), "y", "patient")
    models = ["standard", wb.Model("unseeded", ExtraTreesClassifier(5))]
    one, two = (
        wb.benchmark(data, models, folds=3, repeats=1, seed=seed, jobs=jobs, out=f"jobs{jobs}").predictions()
        for jobs in (1, 2)
    )
    assert one["model"].nunique() == (8 if classes else 7)
    pd.testing.assert_frame_equal(one, two, check_exact=True)


def test_a_users_estimator_gives_what_cross_val_predict_gives():
    table = cohort(classes=3)
    table.loc[[0, 7], "y"] = None
    estimator = LogisticRegression(class_weight={"case": 5})  # needs the labels as they are
    ours = wb.benchmark(wb.load(table, "y"), [estimator], repeats=1).predictions()
    ours = ours[ours["model"] == "LogisticRegression"].set_index("row").sort_index()

    table = table.dropna()
    X, folds = table.filter(like="gene").to_numpy(np.float32), StratifiedKFold(5, shuffle=True, random_state=0)
    assert ours["truth"].to_dict() == table["y"].to_dict()
    assert ours["prediction"].tolist() == cross_val_predict(estimator, X, table["y"], cv=folds).tolist()
    estimator.set_params(class_weight={0: 5})  # for probabilities, cross_val_predict codes the labels
    shares = cross_val_predict(estimator, X, table["y"], cv=folds, method="predict_proba")
    np.testing.assert_allclose(
        ours[["probability_case", "probability_control", "probability_other"]], shares, atol=1e-5
    )


def test_selecting_columns_inside_a_pipeline_finds_nothing_in_noise():
    data = wb.Dataset(np.random.default_rng(0).normal(size=(100, 10_000)), np.arange(100) % 2)
    model = wb.Model("top50", make_pipeline(SelectKBest(k=50), LogisticRegression()))
    scores = wb.benchmark(data, [model]).scores()
    assert scores.loc[scores["model"] == "top50", "auroc"].mean() == pytest.approx(0.5, abs=0.13)


@pytest.mark.parametrize("classes", [0, 2])
def test_standard_preprocessing_copes_with_missing_values_and_units(classes):
    data = wb.load(cohort(rows=100, columns=4, classes=classes), "y")
    data = wb.Dataset(np.where(np.eye(100, 4), np.nan, data.X * [1e-3, 1e-3, 1e-3, 1e3]), data.y)
    model = named(["constant", wb.Model("svm", SVC(), SVR(), preprocess="standard")])[1]
    fit = first_fit(data, model)
    made = fit_here(data, model, fit)
    assert np.corrcoef(made.decisions[:, 1] if classes else made.predicted, data.truth[fit.test])[0, 1] > 0.7


def test_a_class_absent_from_training_gets_a_column_of_zeros():
    data = wb.load(cohort(rows=90, classes=3), "y")
    fit = first_fit(data, BUILTIN["linear"])
    made = fit_here(data, BUILTIN["linear"], replace(fit, train=fit.train[data.truth[fit.train] != 1]))
    assert made.probabilities.any(0).tolist() == [True, False, True]
    assert set(made.predicted) == {0, 2}


def test_pairwise_margins_are_not_taken_for_class_scores():
    data = wb.load(cohort(classes=3), "y")
    for shape, usable in {"ovr": True, "ovo": False}.items():
        svm = make_pipeline(SVC(decision_function_shape=shape)).fit(data.X, data.y)
        assert (
            TASKS["classification"].predict(svm, data.X, data.classes, data.y, False).decisions is not None
        ) == usable


def test_prediction_halves_its_batch_when_memory_runs_out():
    class Hungry:
        def predict(self, X):
            if len(X) > 2:
                raise MemoryError
            return X[:, 0]

    assert TASKS["regression"].predict(Hungry(), np.arange(9.0)[:, None], None, None, False).predicted.tolist() == list(
        range(9)
    )


def test_a_script_needs_no_main_guard_and_may_define_its_model():
    Path("script.py").write_text("""
import sys, numpy as np, widebench as wb
print("started")
class First:
    def fit(self, X, y): print("chatter")
    def predict(self, X): return X[:, 0]
X = np.arange(40.0).reshape(20, 2)
data = wb.Dataset(X, X[:, 0] + 2, accept="all")
run = wb.benchmark(data, [wb.Model("first", regressor=First())], repeats=int(sys.argv[1]))
print(run.scores().query("model == 'first'")["rmse"].tolist())
""")
    for repeats in (1, 2):
        done = subprocess.run([sys.executable, "script.py", str(repeats)], capture_output=True, text=True, check=True)
        assert done.stdout == f"started\n{[2.0] * 5 * repeats}\n"
    assert "as they are" in done.stderr
    assert "10 of them are already in" in done.stderr


def test_xgboosts_own_classifier_works_on_text_labels():
    data = wb.load(cohort(rows=100), "y")
    model = named(["constant", make_pipeline(XGBClassifier(n_estimators=5))])[1]
    fit = first_fit(data, model)
    assert (fit_here(data, model, fit).predicted == data.truth[fit.test]).mean() > 0.65


def test_a_library_that_fit_cannot_import_is_no_result():
    class Lazy(SVC):
        def fit(self, X, y):
            import a_library_that_is_not_installed  # noqa: F401

    data, model = wb.load(cohort(), "y"), named(["constant", Lazy()])[1]
    with pytest.raises(ImportError):
        fit_here(data, model, first_fit(data, model))
