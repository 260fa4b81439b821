"""The methods' words follow the task, and what the inner folds kept together."""

from dataclasses import replace

import pytest

from widebench.data.facts import DatasetFacts
from widebench.models.catalogue import BUILTIN, COVARIATES_ONLY, named
from widebench.models.descriptions import describe_fit

PLAIN = DatasetFacts(digest="", task="regression", samples=90, features=9, splits="cross-validation", folds=5)


def described(name, **facts):
    (model,) = named([name])
    return describe_fit(model.name, model.identity(), replace(PLAIN, **facts))


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({}, "leaving out each training sample"),
        ({"groups": 90}, "leaving out each training sample"),
        ({"groups": 30}, "folds of whole groups"),
        ({"groups": 30, "splits": "cohorts", "folds": 4}, "folds of whole cohorts"),
        (
            {"groups": 30, "splits": "cohorts", "folds": 3},
            "folds of whole groups",
        ),  # two cohorts are too few to tune by
        ({"task": "survival", "groups": 30}, "Cox regression with a ridge penalty"),
        ({"task": "classification"}, "gave the probabilities"),
    ],
)
@pytest.mark.parametrize("name", ["gblup", "ridge-cv@top5"])
def test_ridge(name, facts, words):
    assert words in described(name, **facts)


@pytest.mark.parametrize("model", [*BUILTIN.values(), COVARIATES_ONLY], ids=lambda model: model.name)
def test_no_model_is_described_by_another_tasks_words(model):
    foreign = {"classification": ["Cox", "RMSE"], "regression": ["Cox", "logistic", "class", "F1"]}
    foreign["survival"] = ["logistic", "class", "F1", "RMSE", "squared error", "GBLUP"]
    for task, words in foreign.items():
        phrase = described(model.name, task=task, groups=30)
        if task not in model.tasks:
            assert phrase is None
        else:
            assert not [word for word in [*words, "{", "each training sample in turn"] if word in phrase]


def test_other_revisions_and_users_models_are_not_described():
    assert describe_fit("lasso", {"adapter revision": 1}, PLAIN) is None
    assert describe_fit("wide-ridge", {"adapter revision": 1}, PLAIN) is None
    assert describe_fit("lasso", {"regression": "Lasso"}, PLAIN) is None
