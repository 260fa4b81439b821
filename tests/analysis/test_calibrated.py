from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as oracle

import widebench as wb
from widebench.analysis.calibrated import calibrated, calibrated_by_fold, calibrated_pooled, row_effects, sign_flip_z
from widebench.analysis.cohort.pooling import scored
from widebench.analysis.constants import CONSTANTS
from widebench.tasks import METRICS, TASK_OF_METRIC
from widebench.tasks.predictions import Predictions
from widebench.tasks.task import HeldOut

R2_VARIANCE = np.random.default_rng(0).integers(50, size=(2, 24))[0].var()  # of the whole fold, which is held fixed
ERRORS = {
    "macro_f1": lambda y, labels, shares: 1 - oracle.f1_score(y, labels, average="macro"),
    "balanced_accuracy": lambda y, labels, shares: 1 - oracle.balanced_accuracy_score(y, labels),
    "mcc": lambda y, labels, shares: 1 - oracle.matthews_corrcoef(y, labels),
    "auroc": lambda y, labels, shares: 1 - oracle.roc_auc_score(y, shares[:, 1]),
    "log_loss": lambda y, labels, shares: oracle.log_loss(y, shares),
    "rmse": lambda y, labels, shares: oracle.root_mean_squared_error(y, labels),
    "r2": lambda y, labels, shares: oracle.mean_squared_error(y, labels) / R2_VARIANCE,
}


@pytest.mark.parametrize("metric", ERRORS)
def test_row_effects_are_the_jackknife_of_scikit_learns_metric(metric):
    rng = np.random.default_rng(0)
    classes = {"rmse": 0, "r2": 0, "auroc": 2}.get(metric, 3)
    truth, labels = rng.integers(classes or 50, size=(2, 24))
    shares = rng.multinomial(5, [1 / (classes or 1)] * (classes or 1), 24) / 5
    without = np.array([ERRORS[metric](*(np.delete(a, row, 0) for a in (truth, labels, shares))) for row in range(24)])
    (effects,) = row_effects(HeldOut(truth, classes, [Predictions(labels, shares)], np.arange(24)), metric)
    np.testing.assert_allclose(effects, 23 * (without.mean() - without), atol=1e-9)


def log_loss_test(losses, folds, groups, fixed_folds=False):
    """A test of two models whose log loss on each row is given, and the same in every repeat."""
    shares = np.stack([1 - np.exp(-losses), np.exp(-losses)], axis=2)
    held = [
        HeldOut(np.ones(len(rows), int), 2, [Predictions(rows * 0, s[rows]) for s in shares], groups[rows])
        for rows in folds
    ]
    return calibrated(np.array([losses[:, rows].mean(1) for rows in folds]).T, held, "log_loss", fixed_folds).p_value(
        0, 1
    )


LOSSES = np.random.default_rng(3).random((2, 40)) + np.array([[0.1], [0.3]])
# Dealt by size of difference, so the folds are alike and show no sign of training noise.
FOLDS = np.argsort(LOSSES[0] - LOSSES[1]).reshape(8, 5).T


def test_on_a_mean_loss_it_is_the_paired_t_over_samples_with_the_variance_inflated():
    t = stats.ttest_rel(*LOSSES).statistic / np.sqrt(CONSTANTS.paired_variance)
    assert log_loss_test(LOSSES, FOLDS, np.arange(40)) == pytest.approx(2 * stats.t.cdf(t, 39 / 2))


def test_neither_repeats_nor_copies_within_a_group_add_evidence():
    once = log_loss_test(LOSSES, FOLDS, np.arange(40))
    assert log_loss_test(LOSSES, [*FOLDS] * 6, np.arange(40)) == pytest.approx(once)
    copies = np.tile(LOSSES, 3), np.hstack([FOLDS, FOLDS + 40, FOLDS + 80])
    assert log_loss_test(*copies, np.arange(120) % 40) == pytest.approx(once)
    assert log_loss_test(*copies, np.arange(120)) < once / 10


def test_one_group_a_fold_is_five_pieces_of_evidence():
    groups = np.arange(40) // 8
    by_group = LOSSES.reshape(2, 5, 8).mean(2)
    plain = stats.ttest_rel(*by_group).pvalue
    assert log_loss_test(LOSSES, np.arange(40).reshape(5, 8), groups) > plain


def test_two_cohorts_that_both_favour_a_model_need_not_agree_on_how_much():
    cohorts, groups = np.arange(40).reshape(2, 20), np.arange(40)
    losses = LOSSES + np.array([np.zeros(40), np.repeat([0.3, 2], 20)])
    assert log_loss_test(losses, cohorts, groups, fixed_folds=True) < 0.001
    assert log_loss_test(losses, cohorts, groups) > 0.05


def test_one_group_shows_nothing():
    assert log_loss_test(LOSSES, [np.arange(40)], np.zeros(40, int)) == 1


def test_aurocs_effects_add_up_to_the_jackknife_of_whole_groups():
    truth, groups = np.arange(24) // 3 % 2, np.arange(24) // 3
    risk = np.random.default_rng(0).random(24)
    fold = HeldOut(truth, 2, [Predictions(truth, np.column_stack([1 - risk, risk]))], groups)
    without = np.array([oracle.roc_auc_score(truth[groups != group], risk[groups != group]) for group in range(8)])
    by_group = np.bincount(groups, row_effects(fold, "auroc")[0]) / 23
    np.testing.assert_allclose(by_group, without - without.mean(), atol=1e-9)


def test_identical_models_are_no_different():
    assert log_loss_test(LOSSES[[0, 0]], FOLDS, np.arange(40)) == 1


@pytest.mark.parametrize("metric", [name for name in METRICS if TASK_OF_METRIC[name] != "survival"])
def test_a_runs_verdict_rests_on_it_for_every_metric(small_run, metric):
    result = wb.analyze(small_run, metric=metric, test="calibrated", include=["constant"])
    assert result.settings["stricter_test"] == "calibrated"
    constant = result.scores.query("model == 'constant' and metric == @metric")
    assert len(constant)
    assert (constant["p_value"] < 0.05).any()
    tied = result.scores.set_index(["dataset", "model"])["tied_with_best"].to_dict()
    assert (
        tied
        == result.frontier.set_index(["dataset", "model"])["status"].isin(["irreplaceable", "sufficient"]).to_dict()
    )


def measured(truth, predicted):
    folds = np.array_split(np.arange(len(truth)), 5)
    return [HeldOut(truth[rows], 0, [Predictions(values) for values in predicted[:, rows]], rows) for rows in folds]


def good_and_poor(seed):
    signal, noise, good, poor = np.random.default_rng(seed).normal(size=(4, 150))
    return signal + 0.5 * noise, signal + np.array([0.1 * good, 0.8 * poor])


def both_tests(folds, name):
    scores = np.array([METRICS[name].score(fold) for fold in folds]).T
    errors = 1 - scores if METRICS[name].higher_is_better else scores
    return calibrated(errors, folds, name), calibrated_pooled([folds], METRICS[name])[1]


@pytest.mark.parametrize("size", [10, 1e3, 1e8])
@pytest.mark.parametrize("name", ["rmse", "r2", "mae", "pearson"])
def test_a_wild_prediction_does_not_turn_a_worse_model_into_a_tie(name, size):
    for seed in range(5):
        truth, predicted = good_and_poor(seed)
        predicted[1, seed] = -size
        for test in both_tests(measured(truth, predicted), name):
            low, high = test.interval(1, 0, 0.05)
            assert test.beats(0, 1, 0.05)
            assert 0 < low < test.difference(1, 0) < high
            assert test.interval(0, 1, 0.05) == (-high, -low)


def test_one_wild_prediction_alone_is_one_samples_evidence():
    truth, predicted = good_and_poor(0)
    predicted[1] = np.append(1e6, predicted[0, 1:])
    assert not any(test.beats(0, 1, 0.2) for test in both_tests(measured(truth, predicted), "rmse"))


def test_a_wild_model_leaves_the_other_pairs_as_they_were():
    truth, predicted = good_and_poor(0)
    with_wild = np.vstack([predicted, np.append(1e9, predicted[0, 1:])])
    for before, after in zip(
        *(both_tests(measured(truth, both), "rmse") for both in (predicted, with_wild)), strict=True
    ):
        assert after.interval(0, 1, 0.05) == pytest.approx(before.interval(0, 1, 0.05))


@pytest.mark.parametrize("as_cohorts", [False, True])
@pytest.mark.parametrize("name", ["rmse", "r2", "mae", "pearson", "spearman"])
def test_the_pooled_test_is_of_the_estimates_scores_and_its_interval_agrees_with_p(name, as_cohorts):
    truth, predicted = good_and_poor(1)
    predicted[1, 0] = 30
    repeats = [
        [replace(fold, is_cohort=as_cohorts) for fold in measured(truth, predicted + shift)] for shift in (0, 0.1)
    ]
    scores, test = calibrated_pooled(repeats, METRICS[name])
    assert scores == pytest.approx(scored(repeats, METRICS[name]).scores)
    assert test.difference(1, 0) == pytest.approx(abs(scores[1] - scores[0]))
    assert test.interval(1, 0, test.p_value(0, 1))[0] == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("seed", range(10))
def test_the_sign_flip_deviate_bounds_the_exact_share_of_signs(seed):
    parts = np.random.default_rng(seed).standard_cauchy(12) + 1.5
    parts *= np.sign(parts.sum())
    sums = np.array(list(product((-1, 1), repeat=12))) @ parts
    exact = np.mean(sums >= parts.sum() - 1e-9)
    assert exact <= np.exp(-(sign_flip_z(parts) ** 2) / 2) * (1 + 1e-9) < 10 * exact


def test_under_a_sample_budget_the_pooled_test_allows_for_lucky_draws_of_training_rows():
    truth, predicted = good_and_poor(2)
    predicted[1] = predicted[0] + 2 * (np.arange(150) < 30)  # only the first fold's fit is worse
    repeats = [measured(truth, predicted)]
    assert calibrated_pooled(repeats, METRICS["rmse"])[1].beats(0, 1, 0.05)
    assert not calibrated_pooled(repeats, METRICS["rmse"], all_rows=False)[1].beats(0, 1, 0.05)


@pytest.mark.parametrize("name", ["auroc", "average_precision"])
def test_with_one_case_a_fold_repeats_do_not_part_equal_models(name):
    rng, truth, parted = np.random.default_rng(0), (np.arange(100) < 5) * 1, []
    for _ in range(60):
        fits, folds = rng.normal(size=(2, 100)), []
        for _ in range(3):
            fold_of_row = np.append(np.arange(5), rng.permutation(95) % 5)
            for rows in (np.flatnonzero(fold_of_row == fold) for fold in range(5)):
                made = [Predictions(truth[rows], decisions=np.column_stack([-odds, odds])) for odds in fits[:, rows]]
                folds.append(HeldOut(truth[rows], 2, made, rows, 1))
        test = calibrated_by_fold(folds, METRICS[name])
        parted.append(test.beats(0, 1, 0.05) or test.beats(1, 0, 0.05))
    assert np.mean(parted) <= 0.05
