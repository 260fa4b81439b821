from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import long_errors, shared

import widebench as wb
from widebench.analysis.significance import Wilcoxon, corrected_t


@pytest.mark.parametrize(
    "name", ["tabarena_816splits_13", "amlb_2019_4h", "amlb_autogluon_v1", "tsml_regression", "tsml_ucr_112"]
)
def test_statuses_and_ranks_match_the_oracle(name):
    expected = pd.read_csv(shared(f"results/expected/{name}.status.csv"), dtype={"significant_rank": "Int64"})
    ours = wb.analyze(shared(f"results/long/{name}.parquet")).frontier
    pd.testing.assert_frame_equal(ours[list(expected)], expected)


@given(st.lists(st.integers(-3, 3), min_size=1, max_size=9), st.sampled_from([0.01, 0.05, 0.25, 0.75]))
def test_wilcoxon_is_exact_given_the_ties(differences, alpha):
    nonzero = np.array([value for value in differences if value])
    ranks = stats.rankdata(np.abs(nonzero))
    exact = np.mean([ranks @ signs <= ranks @ (nonzero > 0) for signs in product((0, 1), repeat=len(ranks))])
    test = Wilcoxon(np.array([np.add(differences, 5), np.full(len(differences), 5)]) / 10)
    assert test.p_value(0, 1) == exact
    assert test.beats(0, 1, alpha) == (exact < alpha)


@pytest.mark.parametrize(("folds", "method"), [(50, "exact"), (300, "asymptotic")])
def test_wilcoxon_agrees_with_scipy_on_many_folds(folds, method):
    errors = np.random.default_rng(0).random((2, folds))
    expected = stats.wilcoxon(*errors, alternative="less", method=method).pvalue
    assert Wilcoxon(errors).p_value(0, 1) == pytest.approx(expected)


def test_the_corrected_t_is_the_paired_t_with_a_wider_variance():
    errors = np.random.default_rng(0).random((2, 15)) + np.array([[0], [0.3]])
    t = stats.ttest_rel(*errors).statistic / np.sqrt(1 + 15 * 0.25)
    assert corrected_t(errors, 0.25).p_value(0, 1) == pytest.approx(2 * stats.t.cdf(t, 14))


@pytest.mark.parametrize("test", ["wilcoxon", "corrected-t"])
def test_float_noise_and_identical_models_are_ties(test):
    errors = np.random.default_rng(0).random(15)
    result = wb.analyze(long_errors([[errors, errors, errors * (1 + 1e-15)]]), test=test, test_share=0.25)
    assert set(result.frontier["status"]) == {"sufficient"}
    assert result.leaderboard["mean_rank"].tolist() == [2, 2, 2]
    assert result.scores["p_value"].tolist()[1:] == [1, 1]


def test_the_four_statuses_and_a_missing_model():
    noise = np.random.default_rng(0).normal(0, 0.001, (5, 10))
    errors = np.array([[0.1], [0.2], [0.3], [0.4], [0.05]]) + noise
    errors[4, 0] = np.nan
    result = wb.analyze(long_errors([errors]), test_share=0.25)
    assert result.frontier["status"].tolist() == ["irreplaceable", "redundant", "fallible", "fallible", "missing"]
    assert result.frontier["confirmed"].tolist() == [True, pd.NA, pd.NA, pd.NA, pd.NA]
    assert result.leaderboard["sufficient"].tolist() == [1, 0, 0, 0, 0]


def test_a_crown_is_left_unchecked_without_the_test_share():
    result = wb.analyze(long_errors([[np.zeros(6), np.ones(6)]]))
    assert result.frontier["confirmed"].isna().all()
    assert "--test-share" in result.warnings[-1]


def test_too_few_folds_are_called_no_finding():
    assert "no finding" in wb.analyze(long_errors([[np.zeros(4), np.ones(4)]])).warnings[-1]
