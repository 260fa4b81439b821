"""The groups that a user's model is given, and the settings that a run keeps of each fit."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.feature_selection import RFECV, SelectKBest, f_classif
from sklearn.linear_model import LassoCV, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, RandomizedSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from support import cohort

import widebench as wb
from widebench.models.catalogue import BUILTIN
from widebench.store.records import pack_artifact, unpack_artifact

QUICK = {"folds": 2, "repeats": 1, "progress": False}
ALPHAS = {"alpha": [1, 10]}
PATIENTS = np.arange(120) % 30


def near_copies():
    """Each patient's rows are near copies with one meaningless value: only a leaking search would fit them closely."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 20))[PATIENTS] + 0.01 * rng.normal(size=(120, 20))
    return wb.Dataset(X, rng.normal(size=30)[PATIENTS], groups=PATIENTS, task="regression")


def fitted(model, data):
    estimator = model.build(data.task, 0)
    model.fit(estimator, data.X, data.y, data.group_codes)
    return estimator


@pytest.mark.parametrize("preprocess", [None, "standard"])
def test_a_search_with_a_group_splitter_is_not_fooled_by_a_patients_other_rows(preprocess):
    def searching(name, cv):
        search = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 30]}, cv=cv, scoring="neg_mean_squared_error")
        return wb.Model(name, regressor=make_pipeline(StandardScaler(), search), preprocess=preprocess)

    models = [searching("by row", KFold(3, shuffle=True, random_state=0)), searching("by patient", GroupKFold(3))]
    with pytest.warns(UserWarning, match="'by row'.*ignore groups"):
        chosen = wb.benchmark(near_copies(), models, **QUICK).artifacts()
    assert set(chosen["name"]) == {"n_neighbors"}
    assert chosen.groupby("model")["value"].agg(list).to_dict() == {"by row": [1, 1], "by patient": [30, 30]}


class NeedsGroups(RegressorMixin, TransformerMixin, BaseEstimator):
    """Fails unless it is given the group of each of its rows, which the first column repeats."""

    def fit(self, X, y, groups):
        assert np.array_equal(X[:, :1] == X[:, 0], groups[:, None] == groups)
        self.seen_ = True
        return self

    def transform(self, X):
        return X

    def predict(self, X):
        return X[:, 1]


class Halves(TransformerMixin, BaseEstimator):
    """Like imbalanced-learn's samplers, it leaves later steps other rows than those that the groups belong to."""

    def fit_resample(self, X, y):
        return X[::2], y[::2]


def with_step(step):
    return Pipeline([("step", step), ("ridge", Ridge())])


@pytest.mark.parametrize("preprocess", [None, "standard"])
@pytest.mark.parametrize(
    "estimator",
    [
        NeedsGroups(),
        with_step(NeedsGroups()),
        RandomizedSearchCV(Ridge(), ALPHAS, n_iter=2, cv=GroupKFold(2)),
        with_step(RFECV(Ridge(), step=10, cv=GroupKFold(2))),
        GridSearchCV(with_step(NeedsGroups()), {"ridge__alpha": [1]}, cv=GroupKFold(2), error_score="raise"),
        GridSearchCV(with_step(NeedsGroups()), [{"step": [StandardScaler()]}], cv=GroupKFold(2), error_score="raise"),
    ],
)
def test_groups_reach_every_part_that_cannot_do_without_them(estimator, preprocess):
    data = near_copies()
    data = wb.Dataset(np.column_stack([PATIENTS, data.X]), data.y, groups=PATIENTS, task="regression")
    model = wb.Model("mine", regressor=estimator, preprocess=preprocess)
    assert fitted(model, data).predict(data.X).shape == (120,)
    assert model.group_warning() is None
    assert model.takes_groups


@pytest.mark.parametrize(
    "estimator", [Ridge(), GridSearchCV(Ridge(), ALPHAS), make_pipeline(Halves(), NeedsGroups()), LassoCV()]
)
def test_other_models_are_given_no_groups(estimator):
    assert not wb.Model("mine", regressor=estimator).takes_groups


@pytest.mark.parametrize(
    ("estimator", "culprit"),
    [
        (GridSearchCV(SVC(), {"C": [1]}), "GridSearchCV"),
        (make_pipeline(RFECV(LogisticRegression(), cv=KFold()), SVC()), "RFECV"),
        (GridSearchCV(CalibratedClassifierCV(SVC()), {}, cv=GroupKFold()), "CalibratedClassifierCV"),
    ],
)
def test_inner_folds_that_ignore_groups_are_named(estimator, culprit):
    assert f"of {culprit} ignore" in wb.Model("mine", estimator).group_warning()


@pytest.mark.parametrize(("cv", "warned"), [("2", True), ("GroupKFold(2)", False)])
def test_the_contract_takes_a_search_and_says_if_it_ignores_groups(cli, cv, warned):
    Path("mine.py").write_text(
        "import widebench as wb\nfrom sklearn.linear_model import Ridge\n"
        "from sklearn.model_selection import GridSearchCV, GroupKFold\n"
        f"model = wb.Model('mine', regressor=GridSearchCV(Ridge(), {ALPHAS}, cv={cv}), preprocess='standard')"
    )
    outcome = cli("models", "--test", "mine.py:model")
    assert (outcome.code, "GroupKFold" in outcome.err) == (0, warned)


def test_a_run_keeps_what_each_built_in_model_chose():
    data = wb.load(cohort(columns=5), "y")
    kept = wb.benchmark(data, ["bio", "linear", "lightgbm"], **QUICK).artifacts()
    assert kept.groupby("model")["name"].agg(set).to_dict() == {
        "lasso": {"penalty"},
        "elastic-net": {"penalty"},
        "svm": {"kernel", "C"},
        "pls": {"components"},
        "ridge-cv": {"penalty"},
        "shrunken-centroid": {"threshold"},
        "lightgbm": {"rounds"},
    }
    assert set(kept.query("name == 'kernel'")["value"]) <= {"linear", "radial"}


def test_the_kept_penalty_gives_the_models_predictions():
    data = wb.load(cohort(classes=0), "y")
    ours = fitted(BUILTIN["ridge-cv"], data)
    alpha = BUILTIN["ridge-cv"].artifacts(ours)["penalty"] * data.X.shape[1]
    theirs = make_pipeline(StandardScaler(), Ridge(alpha)).fit(data.X, data.y)
    np.testing.assert_allclose(ours.predict(data.X), theirs.predict(data.X), rtol=1e-5)


def test_a_searchs_choices_are_kept_without_any_feature_values():
    data = wb.load(cohort(), "y")
    steps = Pipeline([("select", SelectKBest()), ("centres", KMeans(2, n_init=1)), ("final", SVC())])
    grid = {
        "select__k": ["all"],
        "select__score_func": [f_classif],
        "centres__init": [np.array(data.X[:2])],
        "final": [LogisticRegression()],
        "final__class_weight": [None],
        "final__C": [np.float64(2)],
    }
    model = wb.Model("mine", GridSearchCV(steps, grid, cv=2))
    kept = model.artifacts(fitted(model, data))
    assert {name: unpack_artifact(pack_artifact(value)) for name, value in kept.items()} == {
        "select__k": "all",
        "select__score_func": "f_classif",
        "centres__init": "ndarray",
        "final": "LogisticRegression",
        "final__class_weight": "None",
        "final__C": 2,
    }


@pytest.mark.parametrize(
    ("best", "kept"),
    [
        (3, {}),
        ({"huge": 10**30, "layers": (8, 4), "ragged": [1, [2]]}, {"huge": "int", "layers": [8, 4], "ragged": "list"}),
    ],
)
def test_odd_best_params_never_fail_a_fit(best, kept):
    class Odd(Ridge):
        best_params_ = best

    run = wb.benchmark(wb.load(cohort(classes=0), "y"), [Odd()], **QUICK)
    assert set(run.units()["status"]) == {"ok"}
    assert {row.name: np.asarray(row.value).tolist() for row in run.artifacts().itertuples()} == kept


def test_a_run_on_grouped_data_warns_of_a_search_that_ignores_groups():
    with pytest.warns(UserWarning, match="GridSearchCV ignore groups"):
        wb.benchmark(near_copies(), [GridSearchCV(Ridge(), ALPHAS, cv=2)], **QUICK)
