"""The short cuts for large tables give what the plain way gives."""

import numpy as np
import pytest
from scipy.stats import rankdata
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import KernelCenterer

import widebench as wb
from widebench.models import stability, weights
from widebench.models.catalogue import BUILTIN
from widebench.models.estimators import parts
from widebench.models.estimators.correlations import Subsets
from widebench.models.estimators.sharing import SHARED
from widebench.models.linear.axes import RidgeFits, axes_of_kernel
from widebench.models.refitting import refit
from widebench.models.steps.ranking import _ranks
from widebench.tasks.hazards import outcomes


def table(rows, columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 4)) @ rng.normal(size=(4, columns)) / 3 + rng.normal(size=(rows, columns))
    return X.astype(np.float32), X[:, :3].sum(1) + rng.normal(size=rows)


def test_products_in_parts_are_the_whole_product(monkeypatch):
    monkeypatch.setattr(parts, "_OPERATIONS_A_PART", 500)
    X, _ = table(23, 57)
    np.testing.assert_allclose(parts.gram(X), X @ X.T, atol=1e-4)
    np.testing.assert_allclose(parts.times(X, X[:5].T), X @ X[:5].T, atol=1e-4)


@pytest.mark.parametrize("model", ["blend", "ridge-cv", "wide-svm"])
def test_idle_cores_change_no_digit_of_a_prediction(monkeypatch, model):
    monkeypatch.setattr(parts, "_OPERATIONS_A_PART", 10**4)
    monkeypatch.setattr(parts, "_VALUES_A_PART", 500)
    X, y = table(40, 100)
    alone = wb.estimator(model, "regression").fit(X, y).predict(X)
    monkeypatch.setattr(SHARED, "threads", 3)
    np.testing.assert_array_equal(wb.estimator(model, "regression").fit(X, y).predict(X), alone)


def test_ridge_within_krylovs_subspace_is_kernel_ridge():
    X, y = table(700, 30)
    K, Y, none = rbf_kernel(X, X[:600], gamma=1 / 90), y[:600, None] - y[:600].mean(), np.empty((600, 0))
    axes = axes_of_kernel(none, K[:600], np.arange(600), Y)
    assert len(axes.variances) <= 128
    centred = KernelCenterer().fit(K[:600]).transform(K)
    assert axes.mean_square == pytest.approx(centred.diagonal().mean(), rel=1e-4)
    for penalty in (0.02, 2.0):
        plain = KernelRidge(penalty, kernel="precomputed").fit(centred[:600], Y).predict(centred[600:])
        np.testing.assert_allclose(RidgeFits(axes, Y, np.array([penalty])).scorer(0)(K[600:]), plain, atol=2e-3)


@pytest.mark.parametrize(("columns", "few_axes"), [(3000, True), (250, False)])
def test_the_search_for_axes_ends_early_only_where_every_fit_is_found(columns, few_axes):
    rng = np.random.default_rng(0)
    X, none = rng.standard_t(5, (350, columns)) + 2 * rng.normal(size=(350, 1)), np.empty((300, 0))
    Y = X[:300, :1] + rng.standard_t(3, (300, 1))
    axes = axes_of_kernel(none, (K := X @ X[:300].T / columns)[:300], np.arange(300), Y)
    assert (len(axes.variances) <= 32) if few_axes else (len(axes.variances) == columns)
    for penalty in (1e-4, 0.1, 10.0):
        plain = Ridge(penalty * columns).fit(X[:300], Y[:, 0]).predict(X[300:])
        ours = RidgeFits(axes, Y, np.array([penalty])).scorer(0)(K[300:])[:, 0]
        np.testing.assert_allclose(ours, plain, atol=1e-3 * Y.std())


def test_each_subsets_strongest_features_are_those_that_correlate_most_in_it():
    X, y = table(60, 300)
    subsets = [np.arange(30), np.arange(20, 60)]
    found = Subsets(subsets, y[:, None], np.empty((60, 0))).strongest(1e4 + X * np.arange(1, 301, dtype=np.float32), 10)
    for rows, strongest in zip(subsets, found, strict=True):
        assert set(strongest) == set(np.argsort(np.corrcoef(X[rows].T, y[rows])[-1, :-1] ** 2)[-10:])


def test_ranks_are_scipys():
    values = np.random.default_rng(0).integers(6, size=(40, 25)).astype(np.float32)
    values[values == 5] = np.nan
    np.testing.assert_array_equal(_ranks(values), rankdata(values, axis=1, nan_policy="omit"))


@pytest.mark.parametrize("task", ["classification", "regression", "survival"])
def test_shortlists_hardly_move_the_stability_of_features(monkeypatch, task):
    X, values = table(80, 600)
    X[::7, ::5] = np.nan
    times = outcomes(np.arange(80) % 3 > 0, np.exp(-values))
    truth = {"classification": np.digitize(values, [-1, 1]), "regression": values, "survival": times}[task]
    given = task, X[:, 2:3], X[:, 3:] + X[:, :1] / 2, truth, None, 20, 0
    plain = stability.stability(*given)
    monkeypatch.setattr(stability, "_VALUES_RANKED_IN_FULL", 0)
    np.testing.assert_allclose(stability.stability(*given).shares, plain.shares, atol=0.05)


@pytest.mark.parametrize("model", ["wide-boosting", "wide-forest"])
def test_walking_only_the_trees_that_use_a_shuffled_feature_gives_the_same_predictions(model):
    X, values = table(60, 40)
    X[:, 1] = 0
    fitted = refit(BUILTIN[model], wb.Dataset(X, values > 0), np.arange(40), "full", 0)
    predict, places, inputs, trees = weights._narrowed(fitted, X[40:])
    assert places[:4].tolist() == [0, -1, 1, 2]
    quick = weights._by_trees(predict, trees, inputs, [(places[at], X[40:, at][::-1]) for at in (0, 2, 3)])
    plain = weights._by_copies(fitted.predict, X[40:], [(at, X[40:, at][::-1]) for at in (0, 2, 3)])
    np.testing.assert_allclose([one.probabilities for one in quick], [one.probabilities for one in plain], atol=1e-9)
