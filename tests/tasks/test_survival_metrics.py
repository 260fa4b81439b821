"""The metrics of survival against a plain count of pairs, scikit-survival and R, on tied times and tied risks."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from survival_data import censored, from_r

from widebench.errors import UserError
from widebench.tasks import METRICS, TASKS
from widebench.tasks.concordance import concordance, horizon_auroc
from widebench.tasks.follow_up import brier_losses, follow_up_limit
from widebench.tasks.hazards import as_outcomes, outcomes
from widebench.tasks.predictions import Predictions, concatenated
from widebench.tasks.task import HeldOut

STEPS = np.arange(0.0, 40)


def predictions(risks):
    return Predictions(risks, times=STEPS, survival=np.exp(-(STEPS + 1) / 12 * np.exp(risks)[:, None]))


def fold_of(seed, rows=60, tied=True):
    X, y = censored(rows + 200, seed=seed, tied=tied)
    fits = [predictions(risks) for risks in (X[:rows, 0].round(), X[:rows, :3].sum(1).round(1), np.zeros(rows))]
    return HeldOut(y[:rows], 0, fits, np.arange(rows), training=y[rows:])


def followed(training, time):
    """The chance of not being censored by a time, straight from its definition."""
    chance = 1.0
    for step in np.unique(training["time"][training["time"] <= time]):
        leaving = np.sum((training["time"] == step) & ~training["event"])
        chance *= 1 - leaving / max(1, leaving + np.sum(training["time"] > step))
    return chance


def by_pairs(truth, risks, weights):
    won = met = 0
    for first, (event, time) in enumerate(truth):
        for second, (other_event, other_time) in enumerate(truth):
            if event and (time < other_time or (time == other_time and not other_event)):
                met += weights[first]
                won += weights[first] * (np.sign(risks[first] - risks[second]) + 1) / 2
    return won / met


def weights_of(name, fold):
    if name == "c_index":
        return np.ones(len(fold.truth))
    limit = follow_up_limit(fold)
    return np.array([followed(fold.training, time - 0.5) ** -2 if time < limit else 0 for time in fold.truth["time"]])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["c_index", "uno_c"])
def test_concordance_is_a_count_of_pairs(name, seed):
    fold = fold_of(seed, rows=40)
    expected = [by_pairs(fold.truth, risks, weights_of(name, fold)) for risks in fold.predicted]
    assert METRICS[name].score(fold) == pytest.approx(expected, abs=1e-12)
    assert METRICS[name].pooled([fold]).scores == pytest.approx(expected, abs=1e-12)
    assert METRICS[name].score(fold)[2] == 0.5


@pytest.mark.parametrize("name", ["c_index", "uno_c"])
def test_row_effects_are_the_jackknife(name):
    fold = fold_of(4, rows=20)
    arrays = fold.truth, fold.predicted[0], weights_of(name, fold)
    without = [by_pairs(*(np.delete(own, row) for own in arrays)) for row in range(20)]
    assert METRICS[name].row_effects(fold)[0] == pytest.approx(19 * np.array(without))


def test_the_brier_score_is_its_definition():
    fold = fold_of(5, rows=30)
    times, fit = np.linspace(0, follow_up_limit(fold), 51), fold.fits[1]

    def loss(row, at):
        (event, time), survival = fold.truth[row], fit.survival[row, int(at)]
        if time > at:
            return (1 - survival) ** 2 / followed(fold.training, at)
        return survival**2 / followed(fold.training, time - 0.5) if event else 0

    curve = [np.mean([loss(row, at) for row in range(30)]) for at in times]
    assert METRICS["integrated_brier"].score(fold)[1] == pytest.approx(np.trapezoid(curve, times) / times[-1])


@pytest.mark.parametrize("seed", range(3))
def test_all_metrics_equal_scikit_survival_where_no_times_tie(seed):
    oracle = pytest.importorskip("sksurv.metrics")
    fold = fold_of(seed, tied=False)  # on ties it weighs an event by 1 / G(T), which is too much
    fold.truth["time"][0] = 0  # or it would not integrate from 0
    # It refuses a held-out event after the training rows' last time, even one that it would not count.
    kept = fold.truth["time"] < fold.training["time"].max()
    fold = replace(fold, truth=fold.truth[kept], fits=[predictions(risks[kept]) for risks in fold.predicted])
    train, test, limit = fold.training, fold.truth, follow_up_limit(fold)
    times = np.linspace(0, limit, 51)
    for position, fit in enumerate(fold.fits):
        expected = {
            METRICS["c_index"]: oracle.concordance_index_censored(test["event"], test["time"], fit.predicted)[0],
            METRICS["uno_c"]: oracle.concordance_index_ipcw(train, test, fit.predicted, tau=limit)[0],
            METRICS["integrated_brier"]: oracle.integrated_brier_score(train, test, fit.survival_at(times), times),
            horizon_auroc(5): oracle.cumulative_dynamic_auc(train, test, fit.predicted, [5])[1],
        }
        for metric, value in expected.items():
            assert metric.score(fold)[position] == pytest.approx(value, abs=1e-9), metric.name
        at_five = oracle.brier_score(train, test, fit.survival_at(5), [5])[1][0]
        assert brier_losses(fold, np.array([5]), np.ones(1))[position].mean() == pytest.approx(at_five, abs=1e-9)


def test_unos_concordance_equals_r_on_tied_times():
    fold = replace(fold_of(3, rows=150), training=None)
    expression = f"""concordance(Surv(time, event) ~ risk, d, reverse = TRUE, timewt = "n/G2",
        ymax = {follow_up_limit(fold) - 0.5})$concordance"""
    expected = from_r(expression, fold.truth, risk=fold.predicted[1])
    assert METRICS["uno_c"].score(fold)[1] == pytest.approx(expected[0], abs=1e-9)


def test_with_times_in_whole_years_censoring_leaves_each_score_at_its_known_truth():
    rng, rows = np.random.default_rng(0), 40_000
    risks = rng.normal(size=rows)
    event_time, follow_up = np.ceil(rng.exponential(3 / np.exp(risks))), np.ceil(rng.exponential(4, rows))
    years = np.arange(1.0, 10)
    fit = Predictions(risks, times=years, survival=np.exp(-years / 3 * np.exp(risks)[:, None]))
    seen = HeldOut(outcomes(event_time <= follow_up, np.minimum(event_time, follow_up)), 0, [fit], np.arange(rows))

    def true_brier(time):
        return ((fit.survival_at(time) - (event_time > time)) ** 2).mean()

    limit = follow_up_limit(seen)
    times = np.linspace(0, limit, 51)
    assert brier_losses(seen, np.array([3]), np.ones(1)).mean() == pytest.approx(true_brier(3), abs=0.002)
    true_integral = np.trapezoid([true_brier(time) for time in times], times) / limit
    assert METRICS["integrated_brier"].score(seen)[0] == pytest.approx(true_integral, abs=0.002)
    assert horizon_auroc(3).score(seen)[0] == pytest.approx(roc_auc_score(event_time <= 3, risks), abs=0.003)
    true_concordance = concordance(outcomes(event_time < limit, event_time), risks[None])
    assert METRICS["uno_c"].score(seen) == pytest.approx(true_concordance, abs=0.003)


def test_concordance_its_variance_and_the_score_statistic_equal_r():
    fold = fold_of(6)
    risks = fold.predicted[0]
    expression = """fit <- concordance(Surv(time, event) ~ risk, d, reverse = TRUE)
        c(fit$concordance, fit$var, coxph(Surv(time, event) ~ risk, d)$score)"""
    pooled = METRICS["c_index"].pooled([fold])
    (score,) = TASKS["survival"].feature_scores(risks[:, None], fold.truth)
    found = [pooled.scores[0], (pooled.shares[0] ** 2).sum(), score**2]
    assert found == pytest.approx(from_r(expression, fold.truth, risk=risks), abs=1e-9)
    assert score > 0


@pytest.mark.parametrize("metric", TASKS["survival"].metrics, ids=lambda metric: metric.name)
def test_pooled_shares_say_how_far_leaving_a_row_out_moves_the_pooled_score(metric, monkeypatch):
    for module in ("concordance", "follow_up"):
        monkeypatch.setattr(f"widebench.tasks.{module}.follow_up_limit", lambda fold: 9)
    first, second = fold_of(1, rows=40), fold_of(2, rows=20)

    def without(row):
        fits = [predictions(np.delete(risks, row)) for risks in first.predicted]
        return replace(first, truth=np.delete(first.truth, row), fits=fits)

    whole = metric.pooled([first, second])
    moved = whole.scores - np.array([metric.pooled([without(row), second]).scores for row in range(40)])
    assert (whole.shares[:, :40] - moved.T).std() < 0.3 * moved.std()


def test_pairs_are_pooled_within_folds():
    folds = [fold_of(seed) for seed in (1, 2)]
    shifted = replace(folds[1], fits=[predictions(risks + 3) for risks in folds[1].predicted])
    pooled = METRICS["c_index"].pooled(folds).scores
    assert METRICS["c_index"].pooled([folds[0], shifted]).scores == pytest.approx(pooled)
    assert pooled[2] == 0.5


def test_a_cohort_with_few_events_counts_for_little():
    whole = replace(fold_of(1), is_cohort=True)
    one_event = outcomes(np.arange(60) == 0, np.arange(60))
    backwards = replace(whole, truth=one_event, fits=[predictions(np.arange(60.0) / 60)] * 3)
    metric = METRICS["c_index"]
    assert metric.score(backwards)[1] == 0
    assert metric.pooled([whole, backwards]).scores[1] > 0.9 * metric.score(whole)[1]


def test_no_single_curve_beats_the_chance_of_the_brier_score():
    fold, metric = fold_of(7), METRICS["integrated_brier"]
    guesses = replace(fold, fits=[predictions(np.full(60, risk)) for risk in np.linspace(-1, 1, 21)])
    best, (chance,) = metric.score(guesses).min(), metric.pooled_chance([fold]).scores
    assert best - 0.02 < chance < best


def test_a_fold_without_a_comparable_pair_has_no_concordance():
    assert np.isnan(concordance(outcomes([0, 0, 1], [1, 2, 3]), np.ones((1, 3)))).all()


def test_curves_are_joined_only_if_they_step_at_the_same_times():
    one = predictions(np.zeros(3))
    assert concatenated([one, one]).survival.shape == (6, 40)
    assert concatenated([one, replace(one, times=STEPS + 1)]).survival is None


@pytest.mark.parametrize(
    ("event", "time", "fact"),
    [([0] * 30, range(30), "no events"), ([1] * 9 + [0] * 21, range(30), "9 events"), ([1] * 30, [4] * 30, "time 4")],
)
def test_outcomes_that_cannot_be_scored_are_refused(event, time, fact):
    with pytest.raises(UserError, match=fact):
        TASKS["survival"].require_enough(outcomes(event, time), "trial")


def test_an_estimators_outcome_is_checked():
    named_otherwise = np.array([(True, 3)], [("dead", "?"), ("days", int)])
    assert as_outcomes(named_otherwise).tolist() == [(True, 3.0)]
    for wrong, fact in [([1.0, 2.0], "an event and a time"), (outcomes([1], [-1]), "negative")]:
        with pytest.raises(UserError, match=fact):
            as_outcomes(wrong)
