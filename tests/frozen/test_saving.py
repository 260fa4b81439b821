"""Fitted estimators in a file: every base model, plain pipelines, and what must not be opened."""

import zipfile
from dataclasses import replace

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

import widebench as wb
from widebench.frozen import objects
from widebench.frozen.contents import Unusable
from widebench.frozen.estimators import Packed, needs_trust
from widebench.frozen.making import fitted_of
from widebench.models.catalogue import BUILTIN, SETS
from widebench.models.forms import from_data, to_data
from widebench.models.refitting import refit
from widebench.tasks.hazards import outcomes

LINEAR = {"linear", "elastic-net", "lasso", "pls", "ridge-cv", "shrunken-centroid"}
BASE = [*SETS["standard"], *SETS["bio"], "wide-svm", "wide-knn", "wide-forest", "wide-boosting", "blend"]
SHORT = {"n_estimators": 5, "most_rounds": 5}


def saved(model, classes=2, gaps=False, censored=False):
    """Return a fit as a file would give it back, other rows, and the estimator's predictions for them."""
    table = cohort(rows=66, columns=6, classes=classes)
    X, y = table.filter(like="gene").to_numpy(np.float32, copy=True), table["y"].to_numpy()
    X[:, 1], X[:, 4] = np.exp(X[:, 1]), 7  # skewed, and constant
    if gaps:
        X[::7, 2] = np.nan
    data = wb.Dataset(X[:48], (outcomes(np.arange(66) % 3 > 0, y) if censored else y)[:48])
    refitted = refit(model, data, np.arange(48), "full", 0)
    X = X[48:, refitted.features]
    return from_data(*to_data(fitted_of(refitted, True, []))), X, refitted.predict(X)


def outputs(predictions):
    if predictions.survival is not None:
        return np.column_stack([predictions.predicted, predictions.survival])
    return predictions.predicted if predictions.evidence is None else predictions.evidence


@pytest.mark.parametrize("task", ["classification", "regression", "survival"])
@pytest.mark.parametrize("name", dict.fromkeys(BASE))
def test_every_base_model_is_plain_arrays(name, task):
    model = BUILTIN[name]
    if task not in model.tasks:
        pytest.skip("not one of its tasks")
    model = replace(model, parameters={key: SHORT.get(key, value) for key, value in model.parameters.items()})
    kept, X, expected = saved(model, 3 * (task == "classification"), gaps=True, censored=task == "survival")
    assert not [part for part in kept.parts() if isinstance(part, Packed)]
    assert_allclose(outputs(kept.usable_model().predict(X)), outputs(expected), rtol=1e-5, atol=1e-6)
    assert kept.formula is not None or name not in LINEAR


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
    kept, X, expected = saved(wb.Model(name, estimator))
    assert needs_trust(kept) is None
    assert_array_equal(outputs(kept.usable_model().predict(X)), outputs(expected))
    assert (kept.formula is not None) == is_linear


def test_a_function_of_the_user_s_needs_trust():
    kept, X, expected = saved(
        wb.Model("mine", make_pipeline(FunctionTransformer(lambda X: X * 2), LogisticRegression()))
    )
    assert "lambda" in needs_trust(kept)
    assert_array_equal(outputs(kept.usable_model().predict(X)), outputs(expected))


@pytest.mark.parametrize("first", [SimpleImputer(), FunctionTransformer(lambda X: X * 2)], ids=["listed", "pickled"])
@pytest.mark.parametrize("name", ["wide-svm", "lasso@top3"])
def test_a_file_names_no_class_of_ours_even_inside_a_pipeline(first, name):
    table, mine = cohort(), make_pipeline(first, wb.estimator(name, "classification"))
    data = wb.load(table, "y")
    run = wb.benchmark(data, [wb.Model("mine", mine)], folds=2, repeats=1, out="run", progress=False)
    wb.freeze(run, "model.wb", keep_rows=True, progress=False)
    with zipfile.ZipFile("model.wb") as archive:
        assert b"widebench." not in b"".join(map(archive.read, archive.namelist()))
    found = wb.open_model("model.wb", trust=True).predict(table)
    assert_allclose(found.filter(like="probability"), mine.fit(data.X, data.y).predict_proba(data.X), atol=1e-6)
    assert_array_equal(found["prediction"], mine.predict(data.X))


def rewritten(fitted, old, new):
    packed = fitted.model.estimator
    content = np.frombuffer(packed.content.tobytes().replace(old, new), np.uint8)
    return replace(fitted, model=replace(fitted.model, estimator=replace(packed, content=content)))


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
        with pytest.raises(objects.NotListed):
            objects.decode(node, objects.MAKERS)


def test_no_constructor_in_python_is_called():
    with pytest.raises(objects.NotListed, match="constructor"):
        objects.decode(["instance", "sklearn.pipeline.Pipeline", ["tuple", ["list"]], None, None], objects.MAKERS)


def test_an_attribute_cannot_name_any_method():
    kept, *_ = saved(wb.Model("stacked", PLAIN["stacked"][0]))
    with pytest.raises(Unusable, match="stack_method_"):
        rewritten(kept, b'"predict_proba"', b'"tofile"').usable_model()


def test_a_change_in_a_library_is_noticed_and_a_formula_outlasts_it(monkeypatch):
    forest, X, _ = saved(wb.Model("forest", ensemble.RandomForestClassifier(3, random_state=0)))
    linear, _, expected = saved(wb.Model("linear", LogisticRegression()))
    for kind in (ensemble.RandomForestClassifier, LogisticRegression):
        monkeypatch.setattr(kind, "predict_proba", lambda self, X: np.full((len(X), 2), 0.5))
    with pytest.raises(Unusable, match="does not give the predictions"):
        forest.usable_model()
    for changed in (linear, rewritten(linear, b"_logistic", b"_moved")):
        assert_allclose(changed.usable_model().predict(X).probabilities, expected.probabilities, atol=1e-5)
