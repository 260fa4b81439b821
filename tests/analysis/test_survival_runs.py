"""A time to an event, from the table to the analysis."""

import numpy as np
import pytest
from scipy.stats import CensoredData, ecdf
from sklearn.base import BaseEstimator
from support import cohort
from survival_data import censored, from_r

import widebench as wb
from widebench.analysis.cohort import clinical, time_to_event
from widebench.protocol.splits import make_splits
from widebench.tasks import TASKS
from widebench.tasks.concordance import concordance
from widebench.tasks.hazards import outcomes
from widebench.tasks.predictions import Predictions
from widebench.tasks.task import HeldOut

X, Y = censored(120, 10, signal=1)
SITES = np.arange(120) % 3


def trial(y=Y, **options):
    return wb.Dataset(X, y["time"], event=y["event"], name="trial", **options)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    datasets = [trial(), wb.load(cohort(), "y", name="cases")]
    return wb.benchmark(datasets, ["linear", "ridge-cv", "knn"], out=tmp_path_factory.mktemp("run"), progress=False)


def test_survival_is_ranked_beside_another_task_without_the_models_that_lack_it(run):
    result = wb.analyze(run)
    assert set(result.leaderboard["model"]) == {"linear", "ridge-cv", "knn"}
    assert set(result.scores.query("dataset == 'trial'")["model"]) == {"constant", "linear", "ridge-cv"}
    assert result.frontier.query("dataset == 'trial' and model == 'knn'")["status"].item() == "missing"
    assert result.scores.groupby("dataset")["metric"].first().to_dict() == {"cases": "macro_f1", "trial": "c_index"}
    assert set(result.risk_groups["dataset"]) == set(result.horizons["dataset"]) == {"trial"}


def test_the_stored_scores_are_those_of_the_stored_predictions(run):
    made = run.predictions(dataset="trial").query("model == 'linear' and fold == 2")
    assert outcomes(made["event"], made["truth"]).tolist() == Y[made["row"]].tolist()
    stored = run.scores().query("dataset == 'trial' and model == 'linear' and fold == 2")["c_index"].item()
    assert stored == concordance(Y[made["row"]], made["prediction"].to_numpy()[None])[0]


def test_folds_are_stratified_and_weighted_by_their_training_rows(run):
    splits = run.datasets["trial"].splits
    assert np.ptp([Y["event"][test].sum() for _, test in splits]) <= 1
    fold = wb.analyze(run).choice("trial", "linear").predictions[0][1]
    assert fold.training.tolist() == Y[splits.train(1)].tolist()


@pytest.mark.parametrize("metric", TASKS["survival"].metrics, ids=lambda metric: metric.name)
def test_every_metric_has_an_estimate_and_a_calibrated_test(run, metric):
    result = wb.analyze(run, metric=metric.name, test="calibrated")
    (found,) = result.estimate.query("dataset == 'trial'").itertuples()
    assert (found.metric, found.better_than_chance) == (metric.name, True)
    assert 0 < found.low < found.corrected < found.high < 1
    assert result.differences.query("dataset == 'trial' and versus == 'constant'")["clear"].item()


def test_the_horizon_sets_the_measures_and_one_past_follow_up_is_warned_of(run):
    near, far, past = (wb.analyze(run, horizon=horizon) for horizon in (2, 12, 500))
    assert far.horizons[["horizon", "given"]].values.tolist() == [[12, True]]
    assert wb.analyze(run).horizons["horizon"].item() == np.median(Y["time"][Y["event"]])
    means = [own.calibration.query("dataset == 'trial'")["predicted"].mean() for own in (near, far)]
    assert means[0] + 0.2 < means[1]
    assert "horizon_auroc" in set(far.clinical["measure"]) - set(past.clinical["measure"])
    assert any("--horizon 500" in warning for warning in past.warnings)
    assert not any("--horizon" in warning for warning in far.warnings)
    with pytest.raises(wb.UserError, match="--horizon is -1"):
        wb.analyze(run, horizon=-1)


def test_the_risk_groups_part_and_count_every_sample(run):
    curves = wb.analyze(run).risk_groups.set_index(["time", "group"])
    assert curves.loc[0, "at_risk"].sum() == 120
    assert curves.loc[5, "events"].sum() == (Y["event"] & (Y["time"] <= 5)).sum()
    assert curves.loc[(5, "high"), "high"] < curves.loc[(5, "low"), "low"]


def of_risks(y, risks):
    times = np.arange(0.0, 40)
    survival = np.exp(-(times + 1) / 10 * np.exp(risks)[:, None])
    fit = Predictions(risks, times=times, survival=survival, percentiles=(risks > 0) * 1.0)
    return HeldOut(y, 0, [fit], np.arange(len(y)))


def test_a_curve_of_very_many_times_is_exact_at_those_that_it_keeps():
    features, y = censored(4_000, 2, signal=1)
    y["time"] += np.random.default_rng(0).random(len(y))
    risks = features[:, 0].astype(float)
    curves = time_to_event.risk_groups(of_risks(y, risks), risks > 0, 1, horizon=3.21)
    high, own = curves.query("group == 'high'").dropna(), y[risks > 0]
    expected = ecdf(CensoredData.right_censored(own["time"], ~own["event"])).sf
    assert 500 < len(high) < 1_020
    assert high["survival"].to_numpy() == pytest.approx(expected.evaluate(high["time"]))
    assert time_to_event.groups_at(curves, 3.21)["survival"].iat[1] == pytest.approx(expected.evaluate(3.21))
    assert (high["censored"].sum(), high["events"].iat[-1]) == ((~own["event"]).sum(), own["event"].sum())


def test_the_curves_and_the_calibration_slope_equal_r():
    risks = X[:, 0].astype(float) / 2
    samples = of_risks(Y, risks)
    expression = """curve <- summary(survfit(Surv(time, event) ~ 1, d[d$risk > 0, ]), times = 5)
        fit <- coxph(Surv(time, event & time <= 5) ~ risk, d, robust = TRUE)
        c(curve$surv, curve$n.risk, curve$std.err, coef(fit), sqrt(fit$var))"""
    high = time_to_event.risk_groups(samples, risks > 0, 1).query("group == 'high' and time == 5")
    spread = time_to_event._kaplan_meier(Y[risks > 0], np.array([5])).shares
    slope = time_to_event._slope(Y, time_to_event.risks_by([samples], 5), 5)
    found = [
        *high[["survival", "at_risk"]].iloc[0],
        np.linalg.norm(spread),
        *slope.scores,
        np.linalg.norm(slope.shares),
    ]
    assert found == pytest.approx(from_r(expression, Y, risk=risks), abs=1e-6)


def test_true_curves_are_well_calibrated_and_bold_ones_are_not():
    features, y = censored(3000, 3, seed=1, signal=0.4)
    true = 0.4 * features.sum(1).astype(float)
    found, bold = (
        clinical.validation_measures(of_risks(y, risks), [], horizon=5).set_index("measure")
        for risks in (true, 2 * true)
    )
    assert found["value"][["observed_over_expected", "calibration_slope"]].tolist() == pytest.approx([1, 1], abs=0.1)
    assert bold["high"]["calibration_slope"] < 0.6
    curve = clinical.calibration_curve([[of_risks(y, true)]], cross_validated=False, horizon=5)
    assert (curve["predicted"] - curve["observed"]).abs().max() < 0.08


def test_shuffled_outcomes_score_chance():
    wide, y = censored(200, 100)
    rng = np.random.default_rng(0)
    shuffled = [wb.Dataset(wide, rng.permutation(y), name=f"shuffle {number}") for number in range(4)]
    result = wb.analyze(wb.benchmark(shuffled, ["linear"], select=[5], repeats=1, out="run", progress=False))
    assert result.scores.groupby("model")["mean_score"].mean().tolist() == pytest.approx([0.5] * 3, abs=0.05)


def test_held_out_outcomes_change_no_prediction_for_their_rows():
    changed = Y.copy()
    changed[SITES == 0] = Y[SITES == 0][::-1]
    changed["time"][SITES == 0] *= 3
    fits = []
    for name, y in {"one": Y, "other": changed}.items():
        run = wb.benchmark([trial(y, cohorts=SITES)], ["elastic-net"], out=name, progress=False)
        fits.append(wb.analyze(run).choice("trial", "elastic-net").predictions[0][0].fits[0])
    np.testing.assert_equal(*map(vars, fits))


def test_a_cohort_without_events_has_no_score_and_the_rest_are_scored():
    y = outcomes(Y["event"] & (SITES > 0), Y["time"])
    result = wb.analyze(wb.benchmark([trial(y, cohorts=SITES)], ["linear"], out="run", progress=False))
    assert result.cohorts.query("model == 'linear'")["score"].isna().tolist() == [True, False, False]
    assert result.cohort_means["cohorts"].tolist() == [2, 2]
    assert np.isfinite(result.estimate["corrected"].item())


@pytest.mark.parametrize(
    ("options", "folds", "fact"),
    [
        ({}, 15, "12 events, too few for 15 folds"),
        ({"groups": np.arange(120) // 4}, 5, "in 3 groups.*without a comparable pair"),
        ({"cohorts": np.arange(120) // 60}, 5, "Without the cohort '0'.*no event"),
    ],
)
def test_folds_that_cannot_be_scored_are_refused(options, folds, fact):
    with pytest.raises(wb.UserError, match=fact):
        make_splits(trial(outcomes(np.arange(120) < 12, np.arange(120)), **options), folds, 1, 0)


def test_a_failed_fit_takes_the_constant_models_scores():
    class Undefined(BaseEstimator):
        def fit(self, X, y):
            return self

        def predict(self, X):
            return np.full(len(X), np.nan)

    run = wb.benchmark([trial()], [wb.Model("mine", survival=Undefined())], repeats=1, out="run", progress=False)
    assert set(run.units().query("model == 'mine'")["reason"]) == {"invalid_predictions"}
    assert (run.scores()["c_index"] == 0.5).all()
