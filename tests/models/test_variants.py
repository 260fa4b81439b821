import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from support import cohort

import widebench as wb
from widebench.data.detection import BELOW
from widebench.errors import UserError
from widebench.models.catalogue import named
from widebench.models.descriptions import describe_steps, describe_variants
from widebench.models.estimators.sharing import SHARED
from widebench.models.inputs import design, training_inputs
from widebench.models.steps import ranking, strongest
from widebench.workflows.run.study import read_study

QUIET = {"repeats": 1, "progress": False}


def test_names():
    models = named(["svm@top20@mrna@prev5", "gblup", "ridge-cv", "gblup@top3", "bio@top3"])
    assert [model.name for model in models[:3]] == ["svm@mrna@prev5@top20", "ridge-cv", "ridge-cv@top3"]
    assert len(models) == 8
    assert models[0].identity().items() >= {"variant of": "svm", "block": "mrna", "top": 20}.items()


@pytest.mark.parametrize(
    ("options", "fact"),
    [
        ({"models": "svm@top0"}, "top0"),
        ({"models": "svm@prev101"}, "1 to 100"),
        ({"models": "svm@top2@top3"}, "two steps"),
        ({"models": "svm@"}, "nothing after"),
        ({"models": "svm@20"}, "svm@top20"),
        ({"models": "constant@top2"}, "not ranked"),
        ({"models": "covariates-only"}, "--covariates"),
        ({"select": [0]}, "--select cannot be '0'"),
        ({"select": "full"}, "--select cannot be 'full'"),
    ],
)
def test_mistakes_are_named(options, fact):
    with pytest.raises(UserError, match=fact):
        wb.benchmark(wb.load(cohort(), "y"), **{"models": "linear"} | options, **QUIET)


@pytest.mark.parametrize(("classes", "statistic"), [(2, f_classif), (3, f_classif), (0, f_regression)])
def test_a_panel_is_scikit_learns_selection_in_front_of_the_model(classes, statistic):
    data = wb.load(cohort(200, 40, classes), "y")
    ours = wb.estimator("ridge-cv@top7", data.task).fit(data.X, data.y)
    theirs = make_pipeline(SelectKBest(statistic, k=7), wb.estimator("ridge-cv", data.task)).fit(data.X, data.y)
    assert ours.features_.tolist() == theirs[0].get_support(indices=True).tolist()
    assert (pickle.loads(pickle.dumps(ours)).predict(data.X) == theirs.predict(data.X)).all()


def test_a_panel_is_a_scikit_learn_estimator():
    data, model = wb.load(cohort(), "y"), wb.estimator("linear@top3", "classification")
    assert is_classifier(clone(model))
    assert cross_val_score(model, data.X, data.y, scoring="roc_auc").mean() > 0.9


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_panel_has_the_default_score_of_its_model(task):
    data, model = wb.load(cohort(), "y"), wb.estimator("linear@top3", task)
    scoring = "accuracy" if task == "classification" else "r2"
    scores = [cross_val_score(model, data.X, data.truth, scoring=name).tolist() for name in (None, scoring)]
    assert scores[0] == scores[1]


def test_selection_finds_what_adds_to_the_covariates_and_is_not_swayed_by_a_large_count():
    rng = np.random.default_rng(0)
    age, new, noise = rng.normal(size=(3, 200))
    y = 2 * age + new + noise
    features = np.column_stack([age, age + 0.2 * rng.normal(size=200), np.exp(4 * new), rng.normal(size=(200, 50))])
    features[::9, 2] = np.nan
    options = {"task": "regression", "truth": y}
    assert ranking.ranking(features, covariates=0, **options)[:3].tolist() == [0, 1, 2]
    adjusted = ranking.ranking(np.column_stack([age, features]), covariates=1, **options)
    assert (adjusted[0], adjusted[-1]) == (2, 0)


@pytest.mark.parametrize("transform", [None, "clr"])
def test_prevalence_is_counted_in_the_training_rows(transform):
    table = cohort(40, 4)
    table.iloc[:, 2:] = 5.0 * (np.arange(40)[:, None] >= np.array([0, 16, 17, 40]))
    data = wb.load(table, "y", transform=transform)
    inputs = training_inputs(named(["linear@prev20"])[0], data, np.arange(20), "full", 0)
    assert [data.feature_names[column] for column in inputs.columns] == ["gene0", "gene1"]


def test_select_adds_variants_that_share_a_ranking_and_resume(monkeypatch, tmp_path):
    calls, rank = [], ranking.ranking
    monkeypatch.setattr(strongest, "ranking", lambda X, **options: calls.append(len(X)) or rank(X, **options))
    monkeypatch.setattr(SHARED, "most_bytes", 10**7)
    cohort().to_csv("table.csv", index=False)
    data = wb.load("table.csv", "y")
    plain = wb.benchmark(data, ["linear", "knn"], out="run", **QUIET).units()
    units = wb.benchmark(data, ["linear", "knn"], select=[2, 5, 12], out="run", **QUIET).units()
    assert set(units["model"]) - set(plain["model"]) == {"linear@top2", "linear@top5", "knn@top2", "knn@top5"}
    assert set(plain["fit"]) < set(units["fit"])
    assert set(units["status"]) == {"ok"}
    assert calls.count(48) == 5
    study = read_study(tmp_path / "run" / "study.toml", {})
    assert (study.models, study.select) == (["constant", "linear", "knn"], [2, 5, 12])


@settings(max_examples=4)
@given(st.integers(0, 39), st.floats(20, 70))
def test_a_held_out_rows_target_never_changes_its_prediction(tmp_path_factory, row, value):
    table = cohort(40, 30, classes=0)

    def predictions():
        models = ["linear@top3", "ridge-cv@prev10@top8"]
        made = wb.benchmark(wb.load(table, "y"), models, folds=2, out=tmp_path_factory.mktemp("run"), **QUIET)
        return made.predictions().set_index(["row", "model"])["prediction"]

    before = predictions()
    table.loc[row, "y"] = value
    after = predictions()
    assert after[row].tolist() == before[row].tolist()
    assert not after.equals(before)


@pytest.mark.parametrize("name", ["ridge-cv", "linear@top3", "wide-forest"])
def test_a_kept_estimator_takes_values_below_a_limit_for_low(name):
    rng = np.random.default_rng(0)
    X, y = rng.normal(10, 1, (200, 6)).astype(np.float32), np.arange(200) % 2
    X[y == 1, 0] = BELOW  # all that tells the classes apart, and the mean or the median would hide it
    assert (wb.estimator(name, "classification").fit(X[:100], y[:100]).predict(X[100:]) == y[100:]).mean() > 0.9


def test_values_below_a_limit_are_filled_from_the_training_rows_alone():
    X = np.float32([[20], [28], [40], [BELOW], [1]])
    assert design(None, X, np.array([3, 4]), np.array([0]), np.arange(3)).tolist() == [[16], [1]]


def test_a_users_model_behind_a_step_may_write_to_its_input(monkeypatch):
    class Scribbler(DummyClassifier):
        def fit(self, X, y):
            X[:] = 0
            return super().fit(X, y)

    monkeypatch.setattr(SHARED, "most_bytes", 10**7)
    data = wb.load(cohort(), "y")
    units = wb.benchmark(data, [wb.Model("mine", Scribbler())], select=[3], **QUIET).units()
    assert set(units["status"][units["model"] == "mine@top3"]) == {"ok"}


def test_steps_in_words():
    identities = [model.identity() for model in named(["svm@mrna@prev10@top20", "svm@top5@log", "svm@log-cpm"])]
    assert [*map(describe_steps, identities)] == [
        "the 20 strongest features of mrna that are present in 10% of samples or more",
        "the 5 strongest features, on a log scale",
        "log counts per million",
    ]
    assert "the 5 or 20 features" in describe_variants(identities)[0]
