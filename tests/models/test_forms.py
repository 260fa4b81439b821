"""Each built-in model's form predicts as its estimator does, and needs no model library."""

import json
import subprocess
import sys

import numpy as np
import pytest
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, RobustScaler
from sklearn.svm import SVC, LinearSVC

import widebench as wb
from widebench.models import forms
from widebench.models.catalogue import BUILTIN, named
from widebench.models.forms.converters import support_vector_form
from widebench.models.inputs import design
from widebench.models.refitting import refit
from widebench.tasks import TASKS

WITH_FORMS = [name for name, model in BUILTIN.items() if model.extra is None]
OUTCOMES = {"two": "classification", "three": "classification", "values": "regression", "times": "survival"}
TRAINING, NEW = np.split(np.arange(90), [60])


def table(outcome, laid_out=False, bits=False):
    """Skewed and plain columns with gaps. Column 1 has gaps only in the new rows, and column 2 is constant."""
    rng = np.random.default_rng(3)
    X = rng.normal(size=(90, 24))
    hidden = X[:, 0] + X[:, 1] ** 2 + X[:, 13] + 0.3 * rng.normal(size=90)
    X[:, 12:] = np.exp(2 * X[:, 12:])
    X = (np.quantile(X, 0.8, axis=0) < X).astype(float) if bits else X
    gaps = rng.random(X.shape) < 0.06
    gaps[TRAINING, 1], gaps[NEW[::3], 1] = False, True
    X[gaps], X[:, 2] = np.nan, 1
    extras = {}
    if laid_out:
        age = np.where(rng.random(90) < 0.1, np.nan, 50 + 3 * hidden + 9 * rng.normal(size=90))
        extras = {"covariates": {"age": age, "sex": rng.choice(["f", "m"], 90)}}
        extras["blocks"] = {"plain": [f"x{n}" for n in range(12)], "skewed": [f"x{n}" for n in range(12, 24)]}
    if outcome == "times":
        return wb.Dataset(X, np.ceil(50 * np.exp(-hidden / 2)), event=rng.random(90) < 0.7, **extras)
    classes = {"two": 2, "three": 3}.get(outcome)
    y = hidden.argsort().argsort() * classes // 90 if classes else 100 + 7 * hidden
    return wb.Dataset(X, y, task=OUTCOMES[outcome], **extras)


def outputs(predictions):
    parts = predictions.predicted, predictions.evidence, predictions.survival
    return np.column_stack([part for part in parts if part is not None])


def frozen_and_checked(model, dataset):
    """Return a model's form, after a round trip through plain data, and the new rows that it was held to."""
    fitted = refit(named([model])[0], dataset, TRAINING, "full", 1)
    whole = design(dataset.covariate_matrix, dataset.X, NEW, fitted.inputs.columns)
    expected = TASKS[dataset.task].predict(fitted.estimator, whole, dataset.classes, dataset.y[TRAINING], True)
    tree, arrays = forms.to_data(fitted.frozen())
    assert "widebench" not in json.dumps(tree)
    assert not any(array.dtype.hasobject for array in arrays.values())
    frozen = forms.from_data(json.loads(json.dumps(tree)), arrays)
    X = design(dataset.covariate_matrix, dataset.X, NEW, fitted.features)
    X.flags.writeable = False
    np.testing.assert_allclose(outputs(frozen.predict(X)), outputs(expected), rtol=1e-5, atol=1e-5)
    assert fitted.model.holds_rows is not False or not frozen.holds_rows
    if formula := frozen.formula():
        assert_formula_predicts(formula, X, expected)
    return frozen


def assert_formula_predicts(formula, X, expected):
    scores = formula.terms(X) @ formula.weights + formula.intercept
    if formula.link == "softmax":
        scores = np.exp(scores) / np.exp(scores).sum(1, keepdims=True)
    wanted = expected.predicted[:, None] if formula.link == "value" else expected.evidence
    np.testing.assert_allclose(scores, wanted, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("laid_out", [False, True])
@pytest.mark.parametrize(
    ("name", "outcome"),
    [(name, outcome) for name in WITH_FORMS for outcome, task in OUTCOMES.items() if task in BUILTIN[name].tasks],
)
def test_every_model(name, outcome, laid_out):
    frozen = frozen_and_checked(name, table(outcome, laid_out))
    if name != "svm":  # which is linear, and holds no rows, if it chooses that kernel
        assert (frozen.formula() is not None) == (BUILTIN[name].family == "linear")
        assert frozen.holds_rows == BUILTIN[name].holds_rows


@pytest.mark.parametrize("outcome", ["two", "values", "times"])
@pytest.mark.parametrize(
    ("name", "is_linear"),
    [
        ("lasso@top5@log", True),
        ("ridge-cv@log", True),
        ("ridge-cv@log-cpm", False),
        ("linear@skewed@prev10@top4", True),
        ("wide-forest@top6@log", False),
        ("covariates-only", True),
    ],
)
def test_steps(name, is_linear, outcome):
    assert (frozen_and_checked(name, table(outcome, laid_out=True)).formula() is not None) == is_linear


def test_tanimotos_kernel():
    parts = frozen_and_checked("wide-svm", table("two", bits=True)).parts()
    assert [part.name for part in parts if isinstance(part, forms.Kernel)] == ["tanimoto"]


@pytest.mark.parametrize("classes", [2, 3, 5])
@pytest.mark.parametrize("kernel", ["linear", "radial"])
def test_support_vectors_against_scikit_learn(kernel, classes):
    X, y = np.random.default_rng(0).normal(size=(70, 4)), np.arange(50) % classes
    machine = SVC(kernel="rbf", gamma=1 / 4) if kernel == "radial" else SVC(kernel=lambda A, B: A @ B.T / 4)
    margins = machine.fit(X[:50], y).decision_function(X[50:])
    solution = machine.n_support_, machine.dual_coef_, machine.intercept_
    form = support_vector_form(kernel, X[machine.support_], 0, 0, *solution, classes)
    np.testing.assert_allclose(form(X[50:]), margins if classes > 2 else np.column_stack([-margins, margins]))
    assert form.holds_rows == (kernel == "radial")


@pytest.mark.parametrize(
    ("outcome", "last", "is_linear"),
    [
        ("two", [RobustScaler(), SelectKBest(k=4), LogisticRegression()], True),
        ("two", [MinMaxScaler(), LinearSVC()], True),
        ("three", [MinMaxScaler(), LinearSVC()], True),
        ("values", [MinMaxScaler(), Ridge()], True),
        ("values", [MinMaxScaler(), PoissonRegressor()], False),  # it has coefficients, and a link
        ("values", [MinMaxScaler(), PolynomialFeatures(), Ridge()], False),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_a_users_pipeline_has_a_form_only_if_it_is_linear(outcome, last, is_linear):
    pipeline, dataset = make_pipeline(SimpleImputer(), *last), table(outcome)
    assert named([pipeline])[0].holds_rows is None
    if is_linear:
        assert frozen_and_checked(pipeline, dataset).formula() is not None
    else:
        assert refit(named([pipeline])[0], dataset, TRAINING, "full", 1).frozen() is None


def test_forms_import_no_model_library():
    code = "import sys, widebench.models.forms.converters; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "widebench.models.forms.trees" in modules
    assert not {"sklearn", "lightgbm", "xgboost", "numba", "torch"}.intersection(modules)


def test_damaged_data_is_refused():
    tree, arrays = forms.to_data(frozen_and_checked("wide-forest", table("values")))
    with pytest.raises(ValueError, match="unknown kind 'program'"):
        forms.from_data(tree | {"form": {"kind": "program"}}, arrays)
    with pytest.raises(ValueError, match="incomplete"):
        forms.from_data(tree, {})
    in_circles = {name: 0 * array if array.ndim == 2 else array for name, array in arrays.items()}
    with pytest.raises(ValueError, match="before its parent"):
        forms.from_data(tree, in_circles)
