from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import widebench as wb
from widebench.protocol.eligibility import eligible
from widebench.protocol.folds import partition, seed_stream
from widebench.protocol.splits import Splits


def dataset(y, groups=None, task=None):
    return wb.Dataset(np.zeros((len(y), 1)), y, groups, task=task)


def is_valid(fold_of_row, y, groups, folds):
    return all(
        (fold_of_row == fold).any()
        and not set(groups[fold_of_row == fold]) & set(groups[fold_of_row != fold])
        and set(y[fold_of_row != fold]) == set(y)
        for fold in range(folds)
    )


@given(seed=st.integers(0, 10**6), repeat=st.integers(0, 3), folds=st.integers(2, 6), classify=st.booleans())
def test_no_group_crosses_a_split(seed, repeat, folds, classify):
    rng = np.random.default_rng(seed)
    groups = np.concatenate([np.arange(12), rng.geometric(0.25, 68) % 12])
    y = np.arange(80) % 3 if classify else rng.normal(size=80)
    fold_of_row = partition(dataset(y, groups), folds, seed % 3, repeat)
    assert is_valid(fold_of_row, y if classify else np.zeros(80), groups, folds)


@pytest.mark.parametrize("seed", range(60))
def test_a_partition_is_refused_only_if_none_exists(seed):
    rng = np.random.default_rng(seed)
    # Each class lies in two or three of five groups, which the splitter often gets wrong.
    homes = [rng.choice(5, rng.integers(2, 4), replace=False) for _ in range(4)]
    pairs = [(label, group) for label, home in enumerate(homes) for group in home for _ in range(rng.integers(2, 20))]
    y, groups = np.array(pairs).T
    exists = any(is_valid(np.array(choice)[groups], y, groups, 2) for choice in product(range(2), repeat=5))
    if exists:
        assert is_valid(partition(dataset(y, groups), 2, 0, 0), y, groups, 2)
    else:
        with pytest.raises(wb.UserError, match="cannot be put into 2 folds"):
            partition(dataset(y, groups), 2, 0, 0)


def test_three_classes_on_a_triangle_of_groups_cannot_be_halved():
    y, groups = np.repeat([[0, 0, 1, 1, 2, 2], [0, 1, 1, 2, 2, 0]], 5, axis=1)
    with pytest.raises(wb.UserError, match="3 groups of dataset cannot be put into 2 folds that leave all 3 classes"):
        partition(dataset(y, groups), 2, 0, 0)


@pytest.mark.parametrize(("seed", "task"), list(product(range(5), ["classification", "regression"])))
def test_five_uneven_groups_make_a_fold_each(seed, task):
    groups = np.repeat(np.arange(5), [40, 2, 3, 9, 6])
    fold_of_row = partition(dataset(np.arange(60) % 2, groups, task), 5, seed, 0)
    assert sorted(np.bincount(fold_of_row)) == [2, 3, 6, 9, 40]


@pytest.mark.parametrize("seed", range(20))
def test_one_class_groups_are_dealt_evenly(seed):
    groups = np.repeat(np.arange(10), 4)
    y = groups % 2
    fold_of_row = partition(dataset(y, groups), 5, seed, 0)
    assert all(np.bincount(y[fold_of_row == fold]).tolist() == [4, 4] for fold in range(5))


def test_too_few_groups_are_refused_with_the_counts():
    with pytest.raises(wb.UserError, match="3 groups, too few for 5 folds. Pass --folds 3"):
        partition(dataset(np.arange(30) % 2, np.arange(30) % 3), 5, 0, 0)


def test_a_class_inside_one_group_is_named():
    y = np.repeat(["a", "b"], 15)
    with pytest.raises(wb.UserError, match="All 15 rows of class 'b' in dataset are in one group, 'site'"):
        partition(dataset(y, [*map(str, range(15)), *["site"] * 15]), 5, 0, 0)


def test_every_repeat_and_seed_has_streams_of_its_own():
    def fold_seed(seed, fold):
        return Splits(np.tile(np.arange(5), (4, 1)), 4, seed).fold_seed(fold)

    assert [fold_seed(0, fold) for fold in range(5)] == [0, 1, 2, 3, 4]
    streams = [fold_seed(seed, fold) for seed in range(4) for fold in range(20)]
    streams += [seed_stream(seed, repeat, 0, 0) for seed, repeat in product(range(4), repeat=2) if seed or repeat]
    assert len(set(streams)) == len(streams)


def test_small_classes_are_dropped_and_named():
    kept = eligible(dataset(["rare"] * 9 + ["a"] * 10 + ["b"] * 11), smallest_class=10)
    assert kept.classes.tolist() == ["a", "b"]
    assert kept.rows.tolist() == list(range(9, 30))
    assert "'rare' (9 rows)" in kept.findings[-1].message


def test_one_class_left_is_refused():
    with pytest.raises(wb.UserError, match=r"1 class of at least 10 rows.*'a' \(20 rows\) and 'b' \(9 rows\)"):
        eligible(dataset(["a"] * 20 + ["b"] * 9), smallest_class=10)
