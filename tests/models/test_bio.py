import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.neighbors import NearestCentroid
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from support import cohort, shared

import widebench as wb
from widebench.models.catalogue import SETS
from widebench.models.estimators.holdout import inner_folds
from widebench.models.kernel.svm import Machines
from widebench.models.linear.centroids import Thresholds
from widebench.models.linear.pls import Components

TRAIN = np.arange(60) < 45


def method_for(kind, classes, columns=80):
    data = wb.load(cohort(60, columns, classes), "y")
    y = data.truth if classes else (data.y - data.y.mean()) / data.y.std()
    return kind(StandardScaler().fit_transform(data.X.astype(float)), y, classes)


def assert_path(method, oracle, positions, atol=1e-8):
    ours = method.held_out_scores(~TRAIN)
    for position in positions:
        expected = oracle(method.settings[position])
        np.testing.assert_allclose(ours[position].squeeze(), expected.squeeze(), atol=atol)


@pytest.mark.parametrize("columns", [20, 80])
@pytest.mark.parametrize("classes", [0, 3])
def test_pls_is_scikit_learns(classes, columns):
    pls = method_for(Components, classes, columns)
    train, queries = (pls.X[TRAIN], pls.Y[TRAIN]), pls.X[~TRAIN]
    assert_path(pls, lambda count: PLSRegression(count, scale=False).fit(*train).predict(queries), [0, 3, 14], 5e-3)


@pytest.mark.parametrize("classes", [0, 3])
def test_svm_is_scikit_learns(classes):
    svm = method_for(Machines, classes)
    scaled = svm.X / np.sqrt(80)

    def oracle(setting):
        fitted = (SVC if classes else SVR)(kernel=setting[0].replace("radial", "rbf"), C=setting[1], gamma=1)
        fitted.fit(scaled[TRAIN], svm.y[TRAIN])
        return (fitted.decision_function if classes else fitted.predict)(scaled[~TRAIN])

    assert_path(svm, oracle, range(8), atol=2e-3)
    np.testing.assert_allclose(next(svm.path(TRAIN, [svm.settings[3]]))(svm.X[~TRAIN]), svm.held_out_scores(~TRAIN)[3])


def test_centroids_are_shrunk_as_by_scikit_learn_and_scored_as_in_the_paper():
    pam = method_for(Thresholds, 3)
    X, y = pam.X[TRAIN], pam.y[TRAIN]
    for position in (5, 20, 28):
        theirs = NearestCentroid(shrink_threshold=pam.settings[position]).fit(X, y)
        spread = theirs.within_class_std_dev_ + np.median(theirs.within_class_std_dev_)
        distances = (((pam.X[~TRAIN, None] - theirs.centroids_) / spread) ** 2).sum(2)
        expected = softmax(np.log(np.bincount(y) / len(y)) - distances / 2, axis=1)
        np.testing.assert_allclose(softmax(pam.held_out_scores(~TRAIN)[position], axis=1), expected, atol=1e-9)


def test_the_chosen_setting_is_a_grid_searchs_on_folds_of_whole_groups():
    # Each patient's rows are near copies with one meaningless value: only a leaking search would fit them closely.
    rng = np.random.default_rng(0)
    patients = np.arange(100) % 25
    X, y = rng.normal(size=(25, 200))[patients] + 0.1 * rng.normal(size=(100, 200)), rng.normal(size=25)[patients]
    by_row, by_patient = (
        wb.estimator("pls", "regression").fit(X, y, groups).estimator_.chosen_settings()["components"]
        for groups in (None, patients)
    )
    folds = PredefinedSplit(inner_folds(100, None, patients, 5, 0))
    grid = {"n_components": range(1, 16)}
    search = GridSearchCV(PLSRegression(scale=False), grid, cv=folds, scoring="neg_mean_squared_error")
    assert by_row > by_patient == search.fit(StandardScaler().fit_transform(X), y).best_params_["n_components"]


@given(seed=st.integers(0, 10**6), rows=st.integers(3, 60), groups=st.integers(1, 30))
def test_inner_folds_keep_groups_whole_and_every_class_in_training(seed, rows, groups):
    group, labels = np.random.default_rng(seed).integers([[groups], [4]], size=(2, rows))
    classes = np.unique(labels, return_inverse=True)[1]
    folds = inner_folds(rows, classes, group, 5, seed)
    for fold in set(folds) - {-1}:
        assert not set(group[folds == fold]) & set(group[folds != fold])
        assert set(classes[folds != fold]) == set(classes)


@pytest.mark.parametrize(("table", "metric", "margin"), [("tox171", "macro_f1", 0.4), ("riboflavin", "r2", 0.3)])
def test_each_beats_the_constant_on_real_tables(table, metric, margin):
    data = wb.load(shared(f"tables/{table}.parquet"), "target")
    run = wb.benchmark(data, "bio", features=500, folds=3, repeats=1, jobs=1, progress=False)
    scores = run.scores().groupby("model")[metric].mean()
    assert len(scores) == len(SETS["bio"]) + (data.task == "classification")
    assert (scores.drop("constant") > scores["constant"] + margin).all()


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_pls_stops_when_no_covariance_is_left(task):
    unrelated = wb.estimator("pls", task).fit([[0], [0], [1], [1]] * 3, [0, 1] * 6)
    np.testing.assert_allclose(getattr(unrelated, "predict_proba", unrelated.predict)([[0], [1]]), 0.5)
    for seed in range(25):
        X = np.random.default_rng(seed).random((20, 50)) < 0.01
        fitted = wb.estimator("pls", task).fit(X, np.arange(20) % 2)
        assert np.abs(getattr(fitted, "predict_proba", fitted.predict)(X)).max() < 3


def test_pls_learns_the_other_classes_when_the_first_is_unrelated_to_every_column():
    y = np.arange(12) % 3
    X = np.array([0.0, -1.0, 1.0])[y, None]
    (scorer,) = Components(X, y, 3).path(np.ones(12, bool), [1])
    design = np.column_stack([X, np.ones(12)])
    np.testing.assert_allclose(scorer(X), design @ np.linalg.lstsq(design, np.eye(3)[y])[0], atol=1e-12)
