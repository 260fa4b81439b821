import sqlite3
import zlib
from contextlib import closing
from io import BytesIO

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import QuantileTransformer, StandardScaler
from support import cohort, shared

import widebench as wb
from widebench.models.catalogue import BUILTIN
from widebench.models.estimators.checked import checked
from widebench.models.estimators.prepared import informative_columns
from widebench.models.estimators.scaling import SkewAwareScaler
from widebench.protocol.splits import make_splits

BASE = [name for name, model in BUILTIN.items() if not model.extra]
LEARNERS = [
    (name, classes) for name in BASE[1:] for classes in (0, 2, 3) if classes or "regression" in BUILTIN[name].tasks
]


def fitted(name, X, y, task="classification"):
    return checked(BUILTIN[name].build(task, 0)).fit(np.asarray(X, np.float32), y)


@pytest.mark.parametrize(("name", "classes"), LEARNERS)
def test_every_model_learns_despite_missing_values(name, classes):
    data = wb.load(cohort(rows=240, columns=6, classes=classes), "y")
    X = np.where(np.random.default_rng(0).random(data.X.shape) < 0.05, np.nan, data.X)
    model = fitted(name, X[:180], data.y[:180], data.task)
    assert model.score(X[180:], data.y[180:]) > 0.65  # accuracy or R2


@pytest.mark.parametrize("name", BASE)
@pytest.mark.parametrize("case", ["all constant", "a column all missing", "no columns", "three rows", "one class"])
def test_degenerate_training_sets_give_finite_probabilities(name, case):
    X, y = np.random.default_rng(0).normal(size=(20, 3)).astype(np.float32), np.arange(20) % 2
    train = {
        "all constant": (np.ones_like(X), y),
        "a column all missing": (X * [np.nan, 1, 1], y),
        "no columns": (X[:, :0], y),
        "three rows": (X[:3], y[:3]),
        "one class": (X, y * 0),
    }[case]
    shares = fitted(name, *train).predict_proba(X[:, : train[0].shape[1]])
    np.testing.assert_allclose(shares.sum(1), np.ones(20), atol=1e-6)


def test_constant_and_repeated_columns_are_removed():
    X = np.array([[1, 5, 5, np.nan, 7, np.nan], [1, 6, 6, np.nan, np.nan, 7]], np.float32)
    assert informative_columns(X).tolist() == [1, 4, 5]
    assert informative_columns(np.array([[0.0, 0.0, -0.0], [-0.0, 1, 1]], np.float32)).tolist() == [1]


def test_regression_does_not_depend_on_the_targets_unit():
    data = wb.load(cohort(rows=100, classes=0), "y")
    in_grams, in_tonnes = (fitted("xgboost", data.X, data.y * k, data.task).predict(data.X) for k in (1, 2.0**-20))
    np.testing.assert_allclose(in_tonnes * 2**20, in_grams)


def test_the_linear_models_inputs_are_scikit_learns_transforms():
    rng = np.random.default_rng(0)
    X = np.column_stack(
        [rng.lognormal(size=(90, 4)), rng.poisson(0.3, (90, 4)), rng.normal(size=(90, 3)), rng.random(90) < 0.1]
    )
    X[rng.random(X.shape) < 0.05] = np.nan
    train, test = pd.DataFrame(X[:60]), pd.DataFrame(X[60:])
    skewed = (train.skew().abs() > 0.99) & (train.nunique() > 2)
    assert 4 <= skewed.sum() <= 8
    filled, test_filled = train.fillna(train.median()), test.fillna(train.median())
    quantiles = QuantileTransformer(n_quantiles=60, output_distribution="normal").fit(filled).transform(test_filled)
    expected = np.where(skewed, quantiles, StandardScaler().fit(filled).transform(test_filled))
    np.testing.assert_allclose(SkewAwareScaler().fit(X[:60]).transform(X[60:]), expected, atol=1e-8)


def test_logistic_regression_is_run_to_convergence():
    data = wb.load(cohort(rows=50, columns=400), "y")
    scaled = SkewAwareScaler().fit_transform(data.X)
    exact = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(scaled[:50], data.y)
    ours = fitted("linear", data.X, data.y).estimator_[-1]
    np.testing.assert_allclose(ours.coef_, exact.coef_, atol=1e-4)


def test_linear_gives_the_labels_that_tabbench_bio_stored():
    rng = np.random.default_rng(0)
    rng.normal(size=(125, 10_000))
    X = rng.normal(size=(100, 10_000)).astype(np.float32)
    X[1::2, :100] += 0.6
    data = wb.Dataset(X, ["control", "case"] * 50)
    path = shared("results/native/tabbench_bio/results.sqlite")
    query = "SELECT seed, payload FROM attempts JOIN blobs ON sha256 = prediction_sha256 WHERE model = 'LR'"
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as db:
        stored = {fold: pd.read_csv(BytesIO(zlib.decompress(blob)), index_col=0) for fold, blob in db.execute(query)}
    assert len(stored) == 5
    for fold, theirs in stored.items():
        train, test = list(make_splits(data, 5, 1, 0))[fold]
        assert theirs.index.tolist() == test.tolist()
        assert fitted("linear", X[train], data.y[train]).predict(X[test]).tolist() == theirs["target"].tolist()


@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
def test_boosting_is_the_librarys_own_model_refitted_on_all_rows(name):
    data = wb.load(cohort(rows=200, classes=3), "y")
    ours = fitted(name, data.X, data.y)
    rounds = ours.estimator_.rounds_
    direct = {
        "lightgbm": lightgbm.LGBMClassifier(n_estimators=rounds, learning_rate=0.05, verbosity=-1, n_jobs=1),
        "xgboost": xgboost.XGBClassifier(n_estimators=rounds, learning_rate=0.1, n_jobs=1),
    }[name].fit(data.X, data.truth)
    np.testing.assert_allclose(ours.predict_proba(data.X), direct.predict_proba(data.X), atol=1e-6)
