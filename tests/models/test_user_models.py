import pickle
import random
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import loguniform
from sklearn.feature_selection import SelectKBest, f_classif, mutual_info_classif
from sklearn.model_selection import RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC, SVR

import widebench as wb
from widebench.models.catalogue import named
from widebench.models.user.code import pickled
from widebench.workflows.run.study import read_study

NOTEBOOK = """
from sklearn.base import BaseEstimator, RegressorMixin
SHIFT = 1
def helper(value): return value + SHIFT
class Mine(RegressorMixin, BaseEstimator):
    def fit(self, X, y): return self
    def predict(self, X): return helper(X[:, 0]) * 2
"""


def identity(estimator):
    return named(["constant", estimator])[1].identity()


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


@pytest.fixture(autouse=True)
def _forget_helpers(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    for name in [name for name in sys.modules if name.startswith("my_")]:
        del sys.modules[name]


@pytest.mark.parametrize(
    ("statement", "file"),
    [
        ("import my_shift", "my_shift.py"),
        ("from my_shift import SHIFT", "my_shift.py"),
        ("import my_tools.shift", "my_tools/shift.py"),
        ("def later():\n    from my_tools import shift", "my_tools/shift.py"),
    ],
)
def test_a_file_counts_with_the_files_that_it_imports(statement, file):
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).write_text("SHIFT = 1\n")
    Path("mine.py").write_text(NOTEBOOK.replace("SHIFT = 1", statement))
    before = identity("mine.py:Mine")
    assert identity("mine.py:Mine") == before
    Path(file).write_text("SHIFT = 2\n")
    (changed,) = [key for key, value in identity("mine.py:Mine").items() if before[key] != value]
    assert "shift" in changed


def test_files_of_one_name_in_two_folders_are_told_apart():
    for folder in ("one", "two"):
        Path(folder).mkdir()
        Path(folder, "model.py").write_text(f"{NOTEBOOK}\n{folder} = Mine()")
    together = named(["constant", "one/model.py:one", "two/model.py:two"])[1].identity()
    assert together == identity("one/model.py:one")

    for folder in ("one", "two"):
        Path(folder, "my_helpers.py").touch()
        Path(folder, "model.py").write_text(f"import my_helpers\n{NOTEBOOK}\n{folder} = Mine()")
    with pytest.raises(wb.UserError, match="my_helpers.*one"):
        named(["constant", "one/model.py:one", "two/model.py:two"])


def test_the_state_of_the_global_generators_is_no_part_of_a_model():
    def identities():
        random.random(), np.random.random()  # noqa: NPY002
        source = NOTEBOOK.replace("SHIFT = 1", "from random import random as one\nfrom numpy.random import random")
        search = RandomizedSearchCV(SVC(), {"C": loguniform(0.01, 10)})
        return in_a_notebook(source.replace("SHIFT", "one() + random()")), identity(search)

    assert identities() == identities()
    assert pickle.loads(pickled(np.random.permutation)).__self__ is np.random.permutation.__self__


def test_a_studys_model_file_may_be_in_the_home_folder(monkeypatch):
    (home := Path("home").resolve()).mkdir()
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(home))
    (home / "mine.py").write_text("from sklearn.svm import SVC\nsvc = SVC()\n")
    Path("trial.toml").write_text('models = "~/mine.py:svc"\ndatasets = "cohort.csv"')
    assert [model.name for model in named(read_study(Path("trial.toml"), {}).models)] == ["svc"]


def test_a_file_may_hold_a_model_an_estimator_or_a_factory():
    Path("mine.py").write_text(
        "import widebench as wb\nfrom sklearn.svm import SVC, SVR\n"
        "both = wb.Model('svm', SVC(), SVR())\nplain = SVC()\ndef make(): return SVR()\n"
    )
    models = named(["constant", "mine.py:both", "mine.py:plain", "mine.py:make", "mine.py:plain"])
    assert [(model.name, len(model.tasks)) for model in models] == [
        ("constant", 3),
        ("svm", 2),
        ("plain", 1),
        ("make", 1),
    ]


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ("lightgmb", "'lightgmb'.*'lightgbm'"),
        ("absent.py:model", "file 'absent.py'"),
        ("mine.py", "mine.py:name"),
        ("mine.py:modle", "'modle'.*'model'"),
        ("mine.py:model", "'model'.*classifier or regressor"),
        ("broken.py:model", "ZeroDivisionError"),
        (wb.Model("constant", SVC()), "named 'constant'"),
        (wb.Model("locked", SVC(kernel=threading.Lock())), "'locked'.*worker"),
    ],
)
def test_a_model_that_cannot_be_had_is_refused(request_, message):
    Path("mine.py").write_text("model = 3")
    Path("broken.py").write_text("1 / 0")
    with pytest.raises(wb.UserError, match=message):
        named(["constant", request_])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((), "no estimator"), ((SVC,), r"SVC\(\)"), ((SVR(),), "regressor=")],
)
def test_a_model_checks_its_estimators(arguments, message):
    with pytest.raises(wb.UserError, match=message):
        wb.Model("mine", *arguments)
