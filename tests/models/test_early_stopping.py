from itertools import chain, islice, repeat, takewhile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import cohort

import widebench as wb
from widebench.models.estimators.early_stopping import Patience
from widebench.models.estimators.holdout import holdout_mask
from widebench.models.trees.boosters import LightGBM, XGBoost


@pytest.mark.parametrize(("rows", "held"), [(100, 20), (2_499, 500), (4_000, 500), (8_000, 800), (30_000, 2_500)])
def test_the_holdout_has_the_protocols_size(rows, held):
    assert holdout_mask(rows, None, None, 0).sum() == held


def test_the_holdout_is_stratified_and_leaves_tiny_classes_to_train_on():
    classes = np.repeat([0, 1, 2], [60, 30, 1])
    assert np.bincount(classes[holdout_mask(91, classes, None, 0)], minlength=3).tolist() == [12, 6, 0]


@given(seed=st.integers(0, 10**6))
def test_the_holdout_takes_whole_groups(seed):
    groups, classes = np.random.default_rng(seed).integers([[20], [2]], size=(2, 100))
    held = holdout_mask(100, classes, groups, seed)
    assert not set(groups[held]) & set(groups[~held])
    assert set(classes[~held]) == {0, 1}
    assert 10 <= held.sum() <= 30


def test_there_is_no_holdout_from_too_little():
    assert holdout_mask(4, np.array([0, 0, 1, 1]), None, 0) is None
    assert holdout_mask(40, None, np.repeat([0, 1], 20), 0) is None


@pytest.mark.parametrize(("best", "rows", "patience"), [(5, 100, 300), (2_000, 100, 620), (10, 60_000, 50)])
def test_stopping_waits_for_the_protocols_patience(best, rows, patience):
    watcher = Patience.for_boosting(rows)
    rounds = len(list(takewhile(watcher.lasts, chain(np.linspace(2, 1, best), repeat(1.0))))) + 1
    assert (watcher.best, rounds) == (best, best + patience)


def test_the_mlp_keeps_its_last_best_epoch_but_waits_from_its_last_gain():
    watcher = Patience(least=0, growth=0.5, takes_last_tie=True)
    epochs = len(list(takewhile(watcher.lasts, chain(np.linspace(1, 0, 10), [0.5, 0, 0], repeat(0.5))))) + 1
    assert (watcher.best, epochs) == (13, 10 + 25)


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("library", [LightGBM, XGBoost])
def test_each_rounds_holdout_output_is_that_of_a_model_with_so_many_rounds(library, classes):
    data = wb.load(cohort(rows=150, classes=classes), "y")
    X, y, holdout = data.X[:120], data.truth[:120], data.X[120:]
    booster = library(classes, 0, 0.1)
    outputs = list(islice(booster.rounds(X, y, holdout), 7))
    for rounds in (1, 7):
        booster.fit(X, y, rounds)
        np.testing.assert_allclose(outputs[rounds - 1], booster.predict(holdout), rtol=1e-5)
