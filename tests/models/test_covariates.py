"""Covariates and blocks inside the models, against independent solutions."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale

import widebench as wb
from widebench.models.catalogue import named
from widebench.models.estimators.covariates import covariate_fill
from widebench.models.estimators.scaling import BalancedScaler
from widebench.models.layout import Layout
from widebench.models.variants import with_layout

PENALISED = ["linear", "ridge-cv", "elastic-net", "lasso", "svm", "pls", "wide-svm", "shrunken-centroid"]
NAN = np.nan


def fitted(name, X, y, covariates=0, blocks=None):
    model = with_layout(named([name])[0], Layout(covariates, blocks))
    estimator = model.build("regression" if y.dtype.kind == "f" else "classification", 0)
    model.fit(estimator, X.astype(np.float32), y, None)
    return estimator


def clinic(rows, features, seed=0):
    """Age, a stage's three collinear indicators, and then noise. Also the score that age and stage give."""
    rng = np.random.default_rng(seed)
    age, stage = rng.normal(size=rows), np.eye(3)[rng.integers(3, size=rows)]
    return np.column_stack([60 + 9 * age, stage, rng.normal(size=(rows, features))]), 2 * age + stage @ [-1, 0, 1]


@pytest.mark.parametrize("name", [*PENALISED, "knn"])
def test_noise_does_not_drown_the_covariates(name):
    X, score = clinic(400, 1_000)
    y = (np.random.default_rng(1).random(400) < expit(score)).astype(int)
    shares = fitted(name, X[:100], y[:100], 4).predict_proba(X[100:])[:, 1]
    assert roc_auc_score(y[100:], shares) > roc_auc_score(y[100:], score[100:]) - (0.1 if name == "knn" else 0.06)


@pytest.mark.parametrize("name", PENALISED[:-1])
def test_an_exact_effect_of_covariates_is_not_shrunk(name):
    X, score = clinic(100, 300)
    errors = fitted(name, X[:60], score[:60], 4).predict(X[60:]) - score[60:]
    assert np.abs(errors).max() < (0.6 if name == "svm" else 1e-3)  # whose loss ignores small errors


@pytest.mark.parametrize("features", [0, 20])
@pytest.mark.parametrize("name", PENALISED)
def test_a_covariate_that_separates_the_classes_breaks_no_fit(name, features):
    X, _ = clinic(90, features)
    y = X[:, 1:4].argmax(1)
    assert (fitted(name, X[:60], y[:60], 4).predict(X[60:]) == y[60:]).mean() > 0.9


def test_the_reference_is_the_plain_regression():
    X, score = clinic(300, 0)
    rng = np.random.default_rng(1)
    amount, label = score + rng.normal(size=300), (rng.random(300) < expit(score)).astype(int)
    expected = LinearRegression().fit(X[:, :3], amount).predict(X[:, :3])
    np.testing.assert_allclose(fitted("covariates-only", X, amount, 4).predict(X), expected, atol=1e-4)
    expected = LogisticRegression(C=1e12, tol=1e-9).fit(scale(X[:, :3]), label).predict_proba(scale(X[:, :3]))
    np.testing.assert_allclose(fitted("covariates-only", X, label, 4).predict_proba(X), expected, atol=2e-3)


@pytest.mark.parametrize(
    ("name", "plain"),
    [
        ("lasso", lambda penalty: Lasso(penalty, tol=1e-10)),
        ("pls", lambda components: PLSRegression(components, scale=False)),
    ],
)
def test_a_fit_beside_covariates_is_the_plain_fit_of_what_they_leave(name, plain):
    X, score = clinic(50, 12)
    X, y = scale(X), scale(score + 2 * X[:, 5])

    def left(values):
        return values - LinearRegression().fit(X[:, :3], values).predict(X[:, :3])

    ours = fitted(name, X, y, 4)
    oracle = plain(**ours.estimator_.estimator_.chosen_settings())
    expected = y - left(y) + oracle.fit(left(X[:, 4:]), left(y)).predict(left(X[:, 4:]))
    np.testing.assert_allclose(ours.predict(X), expected, atol=1e-2)


def test_the_logistic_lasso_meets_its_optimality_conditions():
    X, score = clinic(150, 60)
    X, y = scale(X), (np.random.default_rng(1).random(150) < expit(score + 2 * X[:, 5])).astype(int)
    ours = fitted("lasso", X, y, 4)
    formula, penalty = ours.frozen().formula(), ours.estimator_.estimator_.chosen_settings()["penalty"]
    gradient = X.T @ (y - ours.predict_proba(X)[:, 1]) / 150
    assert np.abs(gradient[:4]).max() < 2e-3
    used, weights = formula.columns[formula.columns >= 4], formula.weights[formula.columns >= 4, 1]
    assert 5 in used
    np.testing.assert_allclose(gradient[used], penalty * np.sign(weights), atol=1e-3)
    assert np.abs(gradient[4:]).max() < 1.02 * penalty


def test_a_gap_in_a_text_becomes_its_commonest_level():
    stage = np.vstack([np.eye(3)[[0, 1, 1, 2]], [NAN] * 3])
    covariates = np.column_stack([[0, 0, 1, 0, NAN], stage, [1, NAN, 3, 5, 100]])
    assert covariate_fill(covariates).tolist() == [0, 0, 1, 0, 4]


class Witness(ClassifierMixin, BaseEstimator):
    def __init__(self, n_covariates=0):
        self.n_covariates = n_covariates

    def fit(self, X, y):
        self.classes_, self.seen_ = np.unique(y), X
        return self

    def predict(self, X):
        return self.classes_[np.zeros(len(X), int)]


def test_a_users_model_learns_which_columns_are_covariates():
    X, score = clinic(30, 5)
    X[0, 0] = X[0, 6] = NAN
    estimator = fitted(wb.Model("mine", Witness()), X, (score > 0).astype(int), 4)
    assert estimator.estimator_.n_covariates == 4
    assert estimator.estimator_.seen_[0, 0] == pytest.approx(np.nanmedian(X[:, 0]))
    assert np.isnan(estimator.estimator_.seen_[0, 6])
    assert not hasattr(estimator, "predict_proba")


def test_blocks_get_the_same_total_variance():
    X, blocks = np.random.default_rng(0).normal(size=(30, 105)) * np.arange(1, 106), np.repeat([0, 3], [100, 5])
    for standardises in (True, False):
        variances = BalancedScaler(0, blocks, standardises=standardises).fit_transform(X).var(0)
        assert variances[:100].sum() == pytest.approx(variances[100:].sum())


@pytest.mark.parametrize("name", ["linear", "ridge-cv", "svm", "pls", "knn"])
def test_a_wide_block_does_not_drown_a_narrow_one(name):
    X, y = np.random.default_rng(0).normal(size=(260, 2_005)), np.arange(260) % 2
    X[:, :5] += y[:, None]

    def auroc(blocks):
        return roc_auc_score(y[60:], fitted(name, X[:60], y[:60], 0, blocks).predict_proba(X[60:])[:, 1])

    assert auroc(np.repeat([0, 1], [5, 2_000])) > max(0.85, auroc(None) + 0.1)
