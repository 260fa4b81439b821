"""The corrected estimate on made-up predictions. benchmarks/estimate_coverage.py tries it on real fits."""

from dataclasses import replace
from itertools import compress

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from sklearn import metrics as oracle

from widebench.analysis.cohort.correction import estimate
from widebench.analysis.cohort.racing import decide
from widebench.analysis.constants import Constants
from widebench.tasks import METRICS, TASK_OF_METRIC
from widebench.tasks.hazards import outcomes
from widebench.tasks.predictions import Predictions
from widebench.tasks.task import HeldOut, fixed_chance


def classified(truth, margins, fold_of_row=None, groups=None):
    """One repeat's folds, from margins shaped (candidates, rows)."""
    fold_of_row = np.arange(len(truth)) // 2 % 5 if fold_of_row is None else fold_of_row
    groups = np.arange(len(truth)) if groups is None else groups
    folds = []
    for fold in np.unique(fold_of_row):
        rows = fold_of_row == fold
        fits = [Predictions((own > 0) * 1, decisions=np.column_stack([-own, own])) for own in margins[:, rows]]
        folds.append(HeldOut(truth[rows], 2, fits, groups[rows], 1))
    return folds


def cohort(shifts, rows=100, seed=0):
    truth = np.arange(rows) % 2
    noise = np.random.default_rng(seed).normal(size=(len(shifts), rows))
    return truth, noise + np.array(shifts)[:, None] * (truth - 0.5)


def measured(truth, predicted):
    folds = np.array_split(np.arange(len(truth)), 5)
    return [HeldOut(truth[rows], 0, [Predictions(own) for own in predicted[:, rows]], rows) for rows in folds]


@pytest.mark.parametrize("shift", [0, 1])
def test_the_best_of_twenty_equal_candidates_is_brought_back_to_their_true_score(shift):
    true = stats.norm.cdf(shift / np.sqrt(2))
    found = [estimate([classified(*cohort([shift] * 20, seed=seed))], METRICS["auroc"]) for seed in range(30)]
    assert np.mean([one.apparent for one in found]) > true + 0.08
    # Made-up predictions lack the noise of training, for which the correction allows, so it takes off a little more.
    assert true - 0.05 < np.mean([one.corrected for one in found]) < true + 0.01
    assert sum(one.low <= true <= one.high for one in found) >= 29
    assert np.mean([one.better_than_chance for one in found]) == pytest.approx(shift, abs=0.1)


@pytest.mark.parametrize("shifts", [[0.3], [3, 0, 0]])
def test_without_a_real_choice_nothing_is_taken_off(shifts):
    found = estimate([classified(*cohort(shifts, rows=400))], METRICS["auroc"])
    assert found.chosen == 0
    assert found.corrected == pytest.approx(found.apparent, abs=1e-4)


def test_neither_further_repeats_nor_copies_within_a_group_add_evidence():
    truth, margins = cohort([1, 1, 0.5])
    folds, metric = np.arange(100) // 2 % 5, METRICS["auroc"]
    once = estimate([classified(truth, margins)] * 3, metric)
    assert estimate([classified(truth, margins)] * 9, metric) == pytest.approx(once)
    assert estimate([classified(truth, margins)], metric).low < once.low
    copies = np.tile(truth, 3), np.tile(margins, 3), np.tile(folds, 3)
    assert estimate([classified(*copies, np.arange(300) % 100)] * 3, metric) == pytest.approx(once, abs=0.005)
    apart = estimate([classified(*copies)] * 3, metric)
    assert apart.high - apart.low < 0.7 * (once.high - once.low)


def test_unequal_folds_do_not_fool_it():
    truth = np.arange(200) % 2
    folds = np.repeat(np.arange(5), [4, 4, 2, 2, 188])
    lucky = np.where((folds == 4) & (np.arange(200) % 10 < 2), 1 - truth, truth)  # perfect on the small folds
    sound = np.where(np.arange(200) % 20 < 2, 1 - truth, truth)
    groups = np.where(folds == 4, 200, np.arange(200))
    repeat, metric = classified(truth, np.array([lucky, sound]) - 0.5, folds, groups), METRICS["macro_f1"]
    assert np.mean([metric.score(fold) for fold in repeat], axis=0).argmax() == 0
    found = estimate([repeat], metric)
    assert found.chosen == 1
    assert found.apparent == pytest.approx(oracle.f1_score(truth, sound, average="macro"))
    assert found.too_few_data  # it is hardly more than one group


def test_a_perfect_score_is_not_certain_and_less_so_with_few_cases():
    lows = []
    for cases in (100, 10):
        truth = (np.arange(200) < cases) * 1
        found = estimate([classified(truth, truth[None] - 0.5, np.arange(200) % 5)], METRICS["auroc"])
        assert found.corrected == found.high == 1
        lows.append(found.low)
    assert 0.99 > lows[0] > 0.95 > lows[1] > 0.8


def test_a_coin_is_not_better_than_chance_on_macro_f1_and_enough_rows_rule_out_a_useful_score():
    few, many = (estimate([classified(*cohort([0], rows))], METRICS["macro_f1"]) for rows in (30, 2000))
    assert (few.chance, few.better_than_chance, few.too_few_data) == (0.5, False, True)
    assert (many.better_than_chance, many.too_few_data) == (False, False)


@pytest.mark.parametrize(
    ("name", "true"),
    [("r2", 0.8), ("rmse", 1), ("mae", np.sqrt(2 / np.pi)), ("pearson", np.sqrt(0.8)), ("spearman", 0.885)],
)
def test_regression_intervals_cover_the_truth(name, true):
    rng, found = np.random.default_rng(0), []
    for _ in range(40):
        signal, noise = rng.normal(size=(2, 150))
        found.append(estimate([measured(2 * signal + noise, 2 * signal[None])], METRICS[name]))
    assert sum(one.low <= true <= one.high for one in found) >= 37
    assert all(one.better_than_chance for one in found)


def test_a_loss_is_set_against_chance_on_the_same_rows():
    rng = np.random.default_rng(0)
    signal, noise = rng.normal(size=400), 2 * rng.standard_t(3, 400)
    found = estimate([measured(1.5 * signal + noise, 1.5 * signal[None])], METRICS["rmse"])
    assert found.low < found.chance < found.high
    assert found.better_than_chance


def test_a_candidate_without_a_score_is_not_counted():
    truth, margins = cohort([1])
    folds = classified(truth, margins)
    bare = [HeldOut(fold.truth, 2, [Predictions(fold.truth), *fold.fits], fold.groups, 1) for fold in folds]
    assert estimate([bare], METRICS["auroc"])[:2] == (1, 1)
    assert estimate([bare], METRICS["brier"]) is None


def raced(repeats, folds_had):
    """The repeats with each candidate's fits on only so many first folds, and the mask that says so."""
    fitted = np.arange(sum(map(len, repeats))) < np.array(folds_had)[:, None]
    columns = iter(fitted.T)
    return [[replace(fold, fits=list(compress(fold.fits, next(columns)))) for fold in own] for own in repeats], fitted


@pytest.mark.parametrize("name", ["auroc", "macro_f1", "average_precision"])
def test_dropping_the_candidates_that_are_clearly_behind_hardly_moves_the_estimate(name):
    metric = METRICS[name]
    for seed in range(5):
        repeats = [classified(*cohort([0, 1.5, 1.4, 0.5, 0.8, 1], rows=200, seed=seed))] * 3
        behind = decide(repeats[:1], metric).behind
        assert behind.any()
        cut, fitted = raced(repeats, np.where(behind, 5, 15))
        assert estimate(cut, metric, fitted) == pytest.approx(estimate(repeats, metric), abs=0.005)


def test_a_dropped_candidate_is_counted_but_never_chosen():
    repeats = [classified(*cohort([3, 0.5, 1]))] * 2
    cut, fitted = raced(repeats, [7, 10, 10])
    assert estimate(cut, METRICS["auroc"], fitted)[:2] == (2, 3)
    assert estimate(cut, METRICS["brier"], fitted) is None
    cut, fitted = raced(repeats, [7, 7, 7])
    assert estimate(cut, METRICS["auroc"], fitted) is None


def test_a_held_out_cohort_without_a_score_does_not_disturb_the_dropped():
    truth, margins = cohort([1, 0.8, 0])
    sites = np.arange(100) // 20
    truth[sites == 1] = 0
    folds = [replace(fold, is_cohort=True) for fold in classified(truth, margins, sites)]
    (with_it, fitted), (without, fewer) = raced([folds], [5, 5, 3]), raced([folds[:1] + folds[2:]], [4, 4, 2])
    assert estimate(with_it, METRICS["auroc"], fitted) == pytest.approx(estimate(without, METRICS["auroc"], fewer))


def test_repeats_take_up_to_a_ninth_off_the_luck_of_a_metric_on_labels():
    folds = classified(*cohort([0] * 20))
    by_labels = replace(METRICS["macro_f1"], chance=fixed_chance(1))  # so that nothing is gained by refitting
    no_flips = Constants(label_flips=0)
    for repeats, share in [(1, 1), (2, 11 / 12), (3, 8 / 9), (6, 8 / 9)]:
        less, full = estimate([folds] * repeats, by_labels), estimate([folds] * repeats, by_labels, constants=no_flips)
        assert (less.apparent - less.corrected) / (full.apparent - full.corrected) == pytest.approx(share)


def hopeless_values(truth, sound, rng):
    """A sound candidate's predictions, made worse throughout, and wild on one to three rows."""
    spoilt = sound + 3 * rng.normal(size=len(truth))
    rows = rng.choice(len(truth), rng.integers(1, 4), replace=False)
    spoilt[rows] = rng.choice([-1, 1]) * 10 ** rng.uniform(1.5, 8)
    return spoilt


def three_candidates_and_a_hopeless_one(task, rng, rows=120):
    """One repeat's folds. The last candidate is wildly wrong on a few rows, and for classes sure of itself."""
    signal, noise = rng.normal(size=(2, rows))
    truth = signal + 0.5 * noise
    outputs = signal + 0.4 * rng.normal(size=(3, rows))
    outputs = np.vstack([outputs, hopeless_values(truth, outputs[0], rng)])
    folds = []
    for fold in np.array_split(np.arange(rows), 5):
        if task == "regression":
            folds.append(HeldOut(truth[fold], 0, list(map(Predictions, outputs[:, fold])), fold))
        elif task == "classification":
            fits = [Predictions((odds > 0) * 1, expit(3 * np.column_stack([-odds, odds]))) for odds in outputs[:, fold]]
            folds.append(HeldOut((truth[fold] > 0) * 1, 2, fits, fold, 1))
        else:
            times, y = np.exp(np.linspace(-3, 3, 20)), outcomes(np.arange(rows) % 4 > 0, np.exp(-truth))
            curves = expit(-3 * (np.log(times) + outputs[:, fold, None]))
            fits = [
                Predictions(risks, times=times, survival=curve)
                for risks, curve in zip(outputs[:, fold], curves, strict=True)
            ]
            folds.append(HeldOut(y[fold], 0, fits, fold, training=np.delete(y, fold)))
    return folds


@pytest.mark.parametrize("name", METRICS)
def test_adding_a_hopeless_candidate_hardly_moves_the_estimate(name):
    moved = []
    for seed in range(12):
        folds = three_candidates_and_a_hopeless_one(TASK_OF_METRIC[name], np.random.default_rng(seed))
        without = estimate([[replace(fold, fits=fold.fits[:-1]) for fold in folds]], METRICS[name])
        found = estimate([folds], METRICS[name])
        assert (found.chosen, found.better_than_chance) == (without.chosen, without.better_than_chance)
        moved.append(np.abs(np.subtract(found[3:6], without[3:6])).max() / (without.high - without.low))
    assert np.median(moved) < 0.01
    assert max(moved) < 0.06


@pytest.mark.parametrize("size", [10, 30, 999, 1e9])
def test_a_copy_of_the_winner_with_one_wild_prediction_is_not_charged_to_it(size):
    signal, noise = np.random.default_rng(0).normal(size=(2, 120))
    both = np.array([signal, np.append(size, signal[1:])])
    alone, found = (estimate([measured(signal + noise, some)], METRICS["rmse"]) for some in (both[:1], both))
    assert found[3:6] == pytest.approx(alone[3:6], abs=0.06 * (alone.high - alone.low))


def test_a_benchmark_can_vary_the_constants():
    repeats, metric = [classified(*cohort([0.5] * 5))], METRICS["auroc"]
    usual, quiet = estimate(repeats, metric), estimate(repeats, metric, constants=Constants(paired_variance=0))
    assert usual.corrected < quiet.corrected == quiet.apparent


def test_five_cases_among_many_controls_are_five_pieces_of_evidence():
    truth, rng = (np.arange(150) < 5) * 1, np.random.default_rng(0)
    draws = (classified(truth, rng.normal(size=(10, 150)), np.arange(150) % 5) for _ in range(100))
    found = [estimate([folds] * 3, METRICS["auroc"]) for folds in draws]
    assert np.mean([one.apparent for one in found]) > 0.68
    assert np.mean([one.corrected for one in found]) == pytest.approx(0.5, abs=0.05)
    assert np.mean([one.better_than_chance for one in found]) <= 0.05


def test_the_interval_of_rmse_allows_for_outliers_that_a_cohort_may_lack():
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        signal, noise = rng.normal(size=(2, 60))
        noise[rng.random(60) < 0.05] *= 4
        found = estimate([measured(signal + noise, signal[None])] * 3, METRICS["rmse"])
        covered.append(found.low <= np.sqrt(0.95 + 0.05 * 16) <= found.high)
    assert np.mean(covered) >= 0.9
