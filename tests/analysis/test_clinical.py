from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit, logit
from sklearn import metrics as oracle
from sklearn.linear_model import LogisticRegression

from widebench.analysis.cohort.clinical import (
    OperatingPoint,
    calibration_curve,
    calls_at,
    cross_validated_measures,
    kept_threshold,
    net_benefit_curve,
    validation_measures,
)
from widebench.errors import UserError
from widebench.tasks import TASKS
from widebench.tasks.predictions import Predictions
from widebench.tasks.task import HeldOut

MEASURES = TASKS["classification"].measures


def samples(cases, risk, groups=None, positive=1):
    columns = np.column_stack([1 - risk, risk] if positive else [risk, 1 - risk])
    truth = np.where(cases, positive, 1 - positive)
    groups = np.arange(len(risk)) if groups is None else groups
    return HeldOut(truth, 2, [Predictions(columns.argmax(1), columns)], groups, positive)


def drawn(rows, rng):
    """Outcomes, and predictions whose true calibration slope is 0.5."""
    odds = rng.normal(-0.7, 1.5, rows)
    return rng.random(rows) < expit(odds), expit(2 * odds)


def measures(*arguments, **options):
    return validation_measures(*arguments, **options).set_index("measure")


CASES, RISK = drawn(300, np.random.default_rng(0))


@pytest.mark.parametrize("positive", [0, 1])
def test_the_measures_agree_with_scikit_learn_and_scipy(positive):
    ours, called = measures(samples(CASES, RISK, positive=positive), MEASURES, 0.3), RISK >= 0.3
    line = LogisticRegression(C=np.inf, tol=1e-10).fit(logit(RISK)[:, None], CASES)
    assert ours["value"].to_dict() == pytest.approx(
        {
            "auroc": oracle.roc_auc_score(CASES, RISK),
            "average_precision": oracle.average_precision_score(CASES, RISK),
            "brier": oracle.brier_score_loss(CASES, RISK),
            "calibration_slope": line.coef_.item(),
            "calibration_intercept": optimize.brentq(lambda a: (CASES - expit(a + logit(RISK))).sum(), -5, 5),
            "sensitivity": oracle.recall_score(CASES, called),
            "specificity": oracle.recall_score(~CASES, ~called),
            "ppv": oracle.precision_score(CASES, called),
            "npv": oracle.precision_score(~CASES, ~called),
        },
        abs=1e-6,
    )
    wilson = stats.binomtest(int(called[CASES].sum()), int(CASES.sum())).proportion_ci(method="wilson")
    assert tuple(ours.loc["sensitivity", ["low", "high"]]) == pytest.approx(wilson, abs=0.002)


def test_every_interval_covers_its_truth_with_three_copies_of_each_patient():
    rng, options = np.random.default_rng(1), {"threshold": 0.3, "prevalence": 0.05}
    true = measures(samples(*drawn(100_000, rng)), MEASURES, **options)["value"]
    assert true["calibration_slope"] == pytest.approx(0.5, abs=0.02)
    covered = 0
    for _ in range(100):
        groups = np.arange(300) % 100
        cases, risk = drawn(100, rng)
        found = measures(samples(cases[groups], risk[groups], groups), MEASURES, **options)
        covered += (found["low"] <= true) & (true <= found["high"])
    assert covered.between(89, 99).all(), covered


@pytest.mark.parametrize("prevalence", [None, 0.01])
def test_intervals_do_not_collapse_for_a_perfect_test(prevalence):
    cases = np.arange(40) < 15
    found = measures(samples(cases, cases * 1.0), MEASURES, prevalence=prevalence)
    perfect = found.loc[["auroc", "average_precision", "sensitivity", "specificity", "ppv", "npv"]]
    assert (perfect[["value", "high"]] == 1).all(axis=None)
    assert (perfect["low"] < 1).all()
    assert found.loc["sensitivity", "low"] == pytest.approx(stats.binomtest(15, 15).proportion_ci().low, abs=0.03)
    assert found.loc["brier", "high"] > 0.02
    assert "calibration_slope" not in found.index  # it has no finite value


def test_predictive_values_follow_bayes_rule_at_another_prevalence():
    found = measures(samples(CASES, RISK), [], prevalence=0.02)["value"]
    found_cases, cleared = 0.02 * found["sensitivity"], 0.98 * found["specificity"]
    assert found["ppv"] == pytest.approx(found_cases / (found_cases + 0.98 - cleared))
    assert found["npv"] == pytest.approx(cleared / (cleared + 0.02 - found_cases))


def test_new_samples_of_one_class_get_the_measures_that_they_can():
    found = measures(samples(np.ones(20, bool), RISK[:20]), MEASURES)
    assert {"brier", "sensitivity"} <= set(found.index)
    assert not {"auroc", "average_precision", "specificity", "calibration_slope"} & set(found.index)


def in_folds(cases, risk):
    return [samples(cases[rows], risk[rows], rows) for rows in np.array_split(np.arange(len(risk)), 5)]


def test_a_folds_threshold_comes_from_the_other_folds():
    """In the first fold every control is above all others', so a threshold that saw them would clear some."""
    cases, risk = np.arange(100) % 2 == 1, np.linspace(0.9, 0.1, 100)
    found = cross_validated_measures([in_folds(cases, risk)], [], OperatingPoint(specificity=0.97))
    assert found.set_index("measure").loc["specificity", "value"] == 0.8


def test_the_kept_threshold_gives_new_controls_the_wanted_specificity():
    rng, point = np.random.default_rng(2), OperatingPoint(specificity=0.9)
    cases, risk = drawn(20_000, rng)
    new = samples(cases, risk)
    thresholds = [kept_threshold([in_folds(*drawn(60, rng))] * 3, point) for _ in range(200)]
    assert 0.9 <= np.mean([1 - calls_at(new, threshold)[~cases].mean() for threshold in thresholds]) < 0.93


def test_a_model_without_probabilities_has_no_calibration_and_no_probability_threshold():
    margins = np.column_stack([-logit(RISK), logit(RISK)])
    folds = [
        replace(fold, fits=[Predictions(fold.fits[0].predicted, decisions=margins[fold.groups])])
        for fold in in_folds(CASES, RISK)
    ]

    def given(**point):
        return set(cross_validated_measures([folds], MEASURES, OperatingPoint(**point))["measure"])

    assert given(threshold=0.3) == {"auroc", "average_precision"}
    assert (
        given() == given(specificity=0.9) == {"auroc", "average_precision", "sensitivity", "specificity", "ppv", "npv"}
    )
    assert calibration_curve([folds]).empty
    assert net_benefit_curve([folds]).empty


def test_the_calibration_curve_agrees_with_scikit_learn():
    from sklearn.calibration import calibration_curve as theirs

    ours = calibration_curve([in_folds(CASES, RISK)])
    np.testing.assert_allclose(ours[["observed", "predicted"]].T, theirs(CASES, RISK, n_bins=10, strategy="quantile"))
    assert ((ours["low"] < ours["high"]) & (ours["samples"] == 30)).all()


def test_net_benefit_is_true_less_weighted_false_positives():
    curve = net_benefit_curve([in_folds(CASES, RISK)] * 2).set_index("threshold")
    _, alarms, _, found = oracle.confusion_matrix(CASES, RISK >= 0.2).ravel() / 300
    assert tuple(curve.loc[0.2]) == pytest.approx((found - alarms / 4, CASES.mean() - (1 - CASES.mean()) / 4))
    same = net_benefit_curve([in_folds(CASES, RISK)], prevalence=CASES.mean()).set_index("threshold")
    np.testing.assert_allclose(same, curve)
    assert net_benefit_curve([in_folds(CASES, RISK)], prevalence=0.05)["net_benefit"].max() <= 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 50}, "--threshold is 50"),
        ({"prevalence": 0}, "--prevalence is 0"),
        ({"specificity": float("nan")}, "--specificity is nan"),
        ({"threshold": 0.5, "specificity": 0.9}, "Give one"),
    ],
)
def test_an_impossible_operating_point_is_refused(options, message):
    with pytest.raises(UserError, match=message):
        OperatingPoint(**options)
