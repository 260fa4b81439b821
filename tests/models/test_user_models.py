import threading
from pathlib import Path

import numpy as np
import pytest
from sklearn.feature_selection import SelectKBest, f_classif, mutual_info_classif
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC, SVR

import widebench as wb
from widebench.models.catalogue import resolve

NOTEBOOK = """
from sklearn.base import BaseEstimator, RegressorMixin
SHIFT = 1
def helper(value): return value + SHIFT
class Mine(RegressorMixin, BaseEstimator):
    def fit(self, X, y): return self
    def predict(self, X): return helper(X[:, 0]) * 2
"""


def identity(estimator):
    return resolve([estimator])[1].identity()


def in_a_notebook(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return identity(namespace["Mine"]())


def test_parameters_at_any_depth_are_part_of_a_models_identity():
    def pipeline(score=f_classif, k=5, scale=2, C=1):
        return make_pipeline(FunctionTransformer(lambda X: X * scale), SelectKBest(score, k=k), SVC(C=C))

    assert identity(pipeline()) == identity(pipeline())
    for change in ({"score": mutual_info_classif}, {"k": 6}, {"scale": 3}, {"C": np.float64(2)}):
        assert identity(pipeline(**change)) != identity(pipeline())


@pytest.mark.parametrize("edit", [("* 2", "* 3"), ("SHIFT = 1", "SHIFT = 2"), ("value +", "value -")])
def test_a_notebook_class_counts_with_what_it_calls(edit):
    assert in_a_notebook(NOTEBOOK.replace(*edit)) != in_a_notebook(NOTEBOOK)


def test_the_rest_of_a_notebook_does_not_count():
    assert in_a_notebook(f"# a remark\nrepeats = 4\n{NOTEBOOK}") == in_a_notebook(NOTEBOOK)


def test_a_file_counts_with_the_files_that_it_imports():
    Path("my_shift.py").write_text("SHIFT = 1\n")
    Path("mine.py").write_text(NOTEBOOK.replace("SHIFT = 1", "import my_shift"))
    before = identity("mine.py:Mine")
    assert identity("mine.py:Mine") == before
    Path("my_shift.py").write_text("SHIFT = 2\n")
    assert [key for key, value in identity("mine.py:Mine").items() if before[key] != value] == ["source of my_shift.py"]


def test_a_file_may_hold_a_model_an_estimator_or_a_factory():
    Path("mine.py").write_text(
        "import widebench as wb\nfrom sklearn.svm import SVC, SVR\n"
        "both = wb.Model('svm', SVC(), SVR())\nplain = SVC()\ndef make(): return SVR()\n"
    )
    models = resolve(["mine.py:both", "mine.py:plain", "mine.py:make", "mine.py:plain"])
    assert [(model.name, len(model.tasks)) for model in models] == [
        ("constant", 2),
        ("svm", 2),
        ("plain", 1),
        ("make", 1),
    ]


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ("lightgmb", "no model 'lightgmb'. Did you mean 'lightgbm'"),
        ("absent.py:model", "no model file 'absent.py'"),
        ("mine.py", "names a file but no model"),
        ("mine.py:modle", "Did you mean 'model'"),
        ("mine.py:model", "'model' is not an instance of a scikit-learn classifier or regressor"),
        ("broken.py:model", "raised ZeroDivisionError"),
        (wb.Model("constant", SVC()), "Two models are named 'constant'"),
        (wb.Model("locked", SVC(kernel=threading.Lock())), "cannot be copied to a worker"),
    ],
)
def test_a_model_that_cannot_be_had_is_refused(request_, message):
    Path("mine.py").write_text("model = 3")
    Path("broken.py").write_text("1 / 0")
    with pytest.raises(wb.UserError, match=message):
        resolve([request_])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((), "has no estimator"), ((SVC,), "Pass an instance"), ((SVR(),), "Pass it as regressor=")],
)
def test_a_model_checks_its_estimators(arguments, message):
    with pytest.raises(wb.UserError, match=message):
        wb.Model("mine", *arguments)


def test_a_library_that_is_not_installed_stops_the_run_before_it_starts(monkeypatch):
    monkeypatch.setattr("widebench.models.spec.find_spec", lambda name: name != "xgboost")
    with pytest.raises(wb.UserError, match="'xgboost' needs xgboost, which is not installed"):
        resolve(["standard"])
