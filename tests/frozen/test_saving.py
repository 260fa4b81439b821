"""Fitted estimators in a file: every base model, plain pipelines, and what must not be opened."""

import json
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import (
    calibration,
    compose,
    decomposition,
    discriminant_analysis,
    ensemble,
    naive_bayes,
    neural_network,
    svm,
)
from sklearn.feature_selection import RFE, SelectKBest, mutual_info_classif
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, QuantileTransformer, StandardScaler
from support import cohort
from widebench.models.saving.fitted import Changed, restore, save
from widebench.models.saving.formula import Formula
from widebench.models.saving.objects import NotListed, from_arrays, to_arrays

import widebench as wb
from widebench.models.catalogue import BUILTIN, SETS
from widebench.tasks.hazards import outcomes
from widebench.workflows.frozen.model import predictions_of

LINEAR = {"linear", "elastic-net", "lasso", "pls", "ridge-cv", "shrunken-centroid"}
LINEAR |= {"wide-lasso", "wide-elastic-net", "wide-ridge", "wide-pls"}


def saved(model, classes=2, gaps=False, estimator=None):
    """Return the saved forms of a fit, the function that reads an estimator, other rows and their predictions."""
    table = cohort(rows=66, columns=6, classes=classes)
    X, y = table.filter(like="gene").to_numpy(np.float32), table["y"].to_numpy()
    X[:, 1], X[:, 4] = np.exp(X[:, 1]), 7  # skewed, and constant
    if gaps:
        X[::7, 2] = np.nan
    task = "classification" if classes else "regression"
    estimator = estimator or model.build(task, 0)
    model.fit(estimator, X[:48], y[:48], None)
    facts = {"classes": sorted(set(y)) if classes else [], "predicts_likeliest_class": model.predicts_likeliest_class}
    predict = partial(predictions_of, task=task, coded_labels=False, **facts)
    return save(model, estimator, predict, X[:48], X[48:52] + 0.5), predict, X[48:], predict(estimator, X[48:])


def outputs(predictions):
    return predictions.predicted if predictions.evidence is None else predictions.evidence


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("name", SETS["standard"] + SETS["bio"])
def test_every_base_model_comes_back_without_a_pickle(name, classes):
    model, task = BUILTIN[name], "classification" if classes else "regression"
    if task not in model.tasks:
        pytest.skip("not one of its tasks")
    estimator = model.build(task, 0)
    if model.family == "forest":
        estimator.set_params(estimator__n_estimators=5)
    if model.family == "boosting":
        estimator.set_params(estimator__most_rounds=5)
    kept, predict, X, expected = saved(model, classes, gaps=True, estimator=estimator)
    assert kept.needs_trust is None
    assert_array_equal(outputs(restore(kept.arrays, predict)(X)), outputs(expected))
    assert kept.holds == {"knn": "rows", "svm": "rows", "linear": "values"}.get(name, "summaries")

    is_linear = name in LINEAR or (name == "svm" and classes < 3 and estimator.estimator_.setting_[0] == "linear")
    assert ("formula" in kept.arrays) == is_linear
    if is_linear:
        assert_allclose(outputs(Formula.from_arrays(kept.arrays["formula"]).predict(X)), outputs(expected), atol=1e-6)


@pytest.mark.parametrize(
    "name",
    [name for name in SETS["standard"] + SETS["bio"] + ["constant", "lasso"] if "survival" in BUILTIN[name].tasks],
)
def test_every_survival_model_comes_back_without_a_pickle(name):
    table, model = cohort(rows=66, columns=6, classes=0), BUILTIN[name]
    X, y = table.filter(like="gene").to_numpy(np.float32), outcomes(np.arange(66) % 3 > 0, table["y"].to_numpy())
    X[::7, 2] = np.nan
    estimator = model.build("survival", 0)
    estimator.set_params(**{key: 5 for key in estimator.get_params() if key.endswith(("n_estimators", "most_rounds"))})
    model.fit(estimator, X[:48], y[:48], None)
    predict = partial(predictions_of, task="survival", classes=[], coded_labels=False, predicts_likeliest_class=False)
    kept, expected = save(model, estimator, predict, X[:48], X[50:54] + 0.5), predict(estimator, X[48:])
    assert (kept.needs_trust, kept.holds) == (None, "summaries")
    assert ("formula" in kept.arrays) == (name in LINEAR)
    forms = [restore(kept.arrays, predict)]
    if name in LINEAR:
        forms.append(Formula.from_arrays(kept.arrays["formula"]).predict)
    for form in forms:
        assert_allclose(form(X[48:]).predicted, expected.predicted, atol=1e-6)
        assert_allclose(form(X[48:]).survival, expected.survival, atol=1e-6)


PLAIN = {
    "scaled": (make_pipeline(SimpleImputer(), StandardScaler(), SelectKBest(k=3), LogisticRegression()), True),
    "margins": (make_pipeline(MinMaxScaler(), RidgeClassifier()), True),
    "search": (GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=StratifiedKFold(2), scoring="roc_auc"), True),
    "sgd": (SGDClassifier(random_state=0), True),
    "lda": (discriminant_analysis.LinearDiscriminantAnalysis(), True),
    "eliminated": (make_pipeline(RFE(RidgeClassifier()), svm.LinearSVC()), True),
    "kernel": (make_pipeline(FunctionTransformer(np.arcsinh), decomposition.PCA(2), svm.SVC()), False),
    "neighbours": (make_pipeline(SelectKBest(mutual_info_classif, k=3), KNeighborsClassifier()), False),
    "boosted": (ensemble.GradientBoostingClassifier(n_estimators=3), False),
    "binned": (ensemble.HistGradientBoostingClassifier(max_iter=3), False),
    "stacked": (
        ensemble.StackingClassifier([("a", naive_bayes.GaussianNB()), ("b", svm.SVC())], LogisticRegression(), cv=2),
        False,
    ),
    "calibrated": (calibration.CalibratedClassifierCV(svm.LinearSVC(), method="isotonic", cv=2), False),
    "network": (neural_network.MLPClassifier(3, max_iter=3), False),
    "process": (GaussianProcessClassifier(), False),
    "columns": (
        make_pipeline(compose.make_column_transformer((QuantileTransformer(n_quantiles=9), slice(0, 3))), svm.SVC()),
        False,
    ),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", PLAIN)
def test_plain_scikit_learn_parts_need_no_trust(name):
    estimator, is_linear = PLAIN[name]
    kept, predict, X, expected = saved(wb.Model(name, estimator))
    assert kept.needs_trust is None
    assert_array_equal(outputs(restore(kept.arrays, predict)(X)), outputs(expected))
    assert ("formula" in kept.arrays) == is_linear
    if name in ("kernel", "neighbours", "process"):
        assert kept.holds == "rows"


def test_a_function_of_the_user_s_needs_trust():
    model = wb.Model("own", make_pipeline(FunctionTransformer(lambda X: X * 2), LogisticRegression()))
    kept, predict, X, expected = saved(model)
    assert "lambda" in kept.needs_trust
    assert_array_equal(outputs(restore(kept.arrays, predict)(X)), outputs(expected))


def with_tree(arrays, change):
    text = change(arrays["tree"].tobytes().decode())
    return {**arrays, "tree": np.frombuffer(text.encode(), np.uint8)}


@pytest.mark.parametrize(
    "name",
    [
        "os.getcwd",
        "builtins.eval",
        "numpy.load",
        "pathlib.Path",
        "sklearn.pipeline.Parallel",  # imported there, not defined
        "sklearn.pipeline.make_pipeline",
        "sklearn.datasets._base.load_files",
        "sklearn.svm.tests.test_svm.Anything",
        "widebench.models.estimators.pretrained.base.Anything",
    ],
)
def test_nothing_unlisted_is_made(name):
    for node in (["name", name], ["instance", name, ["tuple"], None, None]):
        with pytest.raises(NotListed):
            from_arrays(with_tree(to_arrays(None), lambda _, node=node: json.dumps(node)))


def test_no_constructor_in_python_is_called():
    node = ["instance", "sklearn.pipeline.Pipeline", ["tuple", ["list"]], None, None]
    with pytest.raises(NotListed, match="constructor"):
        from_arrays(with_tree(to_arrays(None), lambda _: json.dumps(node)))


def test_an_attribute_cannot_name_any_method():
    kept, *_ = saved(wb.Model("stacked", PLAIN["stacked"][0]))
    with pytest.raises(NotListed, match="stack_method_"):
        from_arrays(with_tree(kept.arrays["estimator"], lambda text: text.replace('"predict_proba"', '"tofile"')))


def test_a_change_in_a_library_is_noticed_and_a_formula_outlasts_it(monkeypatch):
    forest, predict, X, _ = saved(wb.Model("forest", ensemble.RandomForestClassifier(3, random_state=0)))
    linear, _, _, expected = saved(wb.Model("linear", LogisticRegression()))
    for kind in (ensemble.RandomForestClassifier, LogisticRegression):
        monkeypatch.setattr(kind, "predict_proba", lambda self, X: np.full((len(X), 2), 0.5))
    with pytest.raises(Changed, match="no longer gives"):
        restore(forest.arrays, predict)
    assert_allclose(restore(linear.arrays, predict)(X).probabilities, expected.probabilities, atol=1e-5)
    moved = with_tree(linear.arrays["estimator"], lambda text: text.replace("_logistic", "_moved"))
    found = restore({**linear.arrays, "estimator": moved}, predict)(X)
    assert_allclose(found.probabilities, expected.probabilities, atol=1e-5)
