"""Every feature's own test: against R, by simulation, and through the command."""

import io
import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import cohort, shared
from survival_data import from_r

import widebench as wb
from widebench.analysis.cohort.effects import Groups, linear_effects, spanning
from widebench.analysis.cohort.feature_tests import feature_tests
from widebench.report.verdict.feature_tests import methods
from widebench.tasks.hazards import outcomes

SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/feature_tests.py"))


def table_of(X, y, groups=None, **more):
    data = wb.Dataset(X, y, groups, **more)
    return feature_tests(data, data.positive).features.set_index("feature").loc[data.feature_names]


def in_r(expression, X, library="stats", **columns):
    """Return a row of numbers for each column of X, which the expression finds as `x` in the frame `d`."""
    features = {f"f{at}": column.astype(float) for at, column in enumerate(X.T)}
    each = f'sapply(grep("^f[0-9]", names(d)), function(at) {{ d$x <- d[[at]]; {expression} }})'
    y = columns.pop("survival", outcomes(np.ones(len(X)), np.ones(len(X))))
    return from_r(each, y, library, **features, **columns).reshape(X.shape[1], -1)


def even(rng, *shape):
    """Return noise that has no far values to be drawn in."""
    return rng.uniform(-1, 1, shape).astype(np.float32)


def test_two_classes_get_the_larger_p_of_welchs_test_and_the_score_test_and_gaps_are_left_out():
    rng, y = np.random.default_rng(0), (np.arange(60) < 20).astype(int)
    X = even(rng, 60, 12) * np.where(y[:, None], np.linspace(0.5, 1.2, 12), 1).astype(np.float32) + y[:, None] / 4
    X[rng.random(X.shape) < 0.1] = np.nan
    ours = table_of(X, y, positive=1)
    r = """t <- t.test(x ~ I(1 - k), d); z2 <- (sum(!is.na(d$x)) - 1) * cor(d$x, d$k, use = "complete")^2
        c(-diff(t$estimate), t$conf.int, t$p.value, pchisq(z2, 1, lower.tail = FALSE))"""
    effect, low, high, welch, score = in_r(r, X, k=y).T
    assert 0 < (welch > score).sum() < 12
    np.testing.assert_allclose(ours[["effect", "p"]].T, [effect, np.maximum(welch, score)], rtol=1e-5)
    assert (ours["low"] <= low + 1e-6).all()
    assert (ours["high"] >= high - 1e-6).all()
    np.testing.assert_allclose(ours["q"], in_r("p.adjust(d$x, 'BH')", ours[["p"]].to_numpy())[0])


def test_pairs_are_compared_within_the_patient():
    rng, y, patient = np.random.default_rng(1), np.arange(40) % 2, np.arange(40) // 2
    X = even(rng, 40, 6) + 20 * even(rng, 20, 6)[patient] + y[:, None].astype(np.float32) / 2
    order = rng.permutation(40)
    ours = table_of(X[order], y[order], patient[order], positive=1)
    r = """e <- d$x[d$k == 1] - d$x[d$k == 0]
        c(mean(e), max(t.test(e)$p.value, 2 * pnorm(-abs(sum(e)) / sqrt(sum(e^2)))))"""
    np.testing.assert_allclose(ours[["effect", "p"]], in_r(r, X, k=y), rtol=1e-4)


def test_a_mixed_design_with_gaps_has_the_effect_of_generalised_least_squares():
    rng, patient = np.random.default_rng(2), np.repeat(np.arange(30), [1, 2, 4] * 10)
    y, age = rng.integers(2, size=70), rng.normal(size=70)
    X = rng.normal(size=(70, 4)) + rng.normal(size=(30, 4))[patient] + (y + age)[:, None]
    X[rng.random(X.shape) < 0.15] = np.nan
    ours = linear_effects(X.T, y[None] * 1.0, spanning(np.array([np.ones(70), age])), Groups(patient), 0.6)
    r = "coef(gls(x ~ k + age, d, corCompSymm(0.6, ~ 1 | patient, fixed = TRUE), na.action = na.omit))[2]"
    np.testing.assert_allclose(ours.effect, in_r(r, X, "nlme", k=y, age=age, patient=patient)[:, 0], rtol=1e-6)


def test_a_measurement_has_the_slope_beside_covariates_and_cohorts_and_samples_without_a_covariate_are_left_out():
    rng, site = np.random.default_rng(3), np.arange(50) % 2
    age = even(rng, 50).astype(float)
    y = age + even(rng, 50)
    X = even(rng, 50, 5) + (age + site + y)[:, None].astype(np.float32) / 4
    age[:3] = np.nan
    X[5] = 6
    ours = table_of(X, y, covariates=pd.DataFrame({"age": age}), cohorts=site)
    r = """d <- na.omit(d); ends <- sort(d$x)[c(6, 42)]; fences <- ends + c(-1, 1) * diff(ends) / 2
        coef(lm(pmin(pmax(x, fences[1]), fences[2]) ~ scale(k) + age + site, d))[2]"""
    theirs = in_r(r, X, k=y, age=age, site=site)
    np.testing.assert_allclose(ours["effect"], theirs[:, 0], rtol=1e-5)
    assert set(ours["samples"]) == {47}


def test_survival_has_the_hazard_ratio_and_the_score_tests_of_coxph():
    rng, family = np.random.default_rng(4), np.arange(90) // 2
    X, age = even(rng, 90, 5), even(rng, 90)
    X[:, 1], X[:, 2] = X[:, 1] + age, rng.random(90) < 0.15
    time = np.ceil(200 * rng.exponential(size=90) / np.exp(2 * X[:, 0] + X[:, 2] + age)) * 2 + np.arange(90) % 2
    event = rng.random(90) < 0.8
    ours = table_of(X, time, family, event=event)
    r = """m <- coxph(Surv(time, event) ~ scale(x), d, cluster = family)
        c(coef(m), pchisq(min(m$score, m$rscore), 1, lower.tail = FALSE))"""
    theirs = in_r(r, X, "survival", survival=outcomes(event, time), family=family)
    np.testing.assert_allclose(ours[["effect", "p"]], theirs, rtol=1e-3)
    ours = table_of(X, time, family, event=event, covariates=pd.DataFrame({"old": age > 0}), cohorts=family % 3)
    r = """d$site <- factor(d$family %% 3)
        coef(coxph(Surv(time, event) ~ x + I(age > 0) + site, d))[1] * sigma(lm(x ~ site, d))"""
    theirs = in_r(r, X, "survival", survival=outcomes(event, time), family=family, age=age)
    np.testing.assert_allclose(ours["effect"], theirs[:, 0], atol=2e-3)


def test_a_hazard_ratio_without_end_is_left_empty_and_a_patients_copies_add_nothing():
    rng, time = np.random.default_rng(5), np.arange(1.0, 61)
    X, event = even(rng, 60, 3), np.arange(60) % 3 > 0
    X[:, 0] = ~event & (time > 20)
    once = table_of(X, time, event=event)
    assert once["effect"].isna().tolist() == [True, False, False]
    assert once["p"].iat[0] < 0.01
    rows = np.arange(60).repeat(3)
    pd.testing.assert_series_equal(table_of(X[rows], time[rows], rows, event=event[rows])["p"], once["p"])


def test_of_several_classes_a_feature_gets_the_one_that_it_sets_apart():
    rng, y = np.random.default_rng(6), np.array(list("abc"))[np.arange(90) % 3]
    X = even(rng, 90, 3) + np.column_stack([y == "c", -1 * (y == "a"), y == "b"]).astype(np.float32)
    ours, alone = table_of(X, y), table_of(X, y == "a", positive=True)
    assert ours["class"].tolist() == ["c", "a", "b"]
    np.testing.assert_allclose(ours[["effect", "p"]].iloc[1], alone[["effect", "p"]].iloc[1] * [1, 3])


def test_counts_give_log2_fold_changes_whatever_the_depth_and_the_large_features_do():
    rng, y = np.random.default_rng(7), np.arange(80) % 2
    means = np.exp(rng.normal(6, 1.5, 300)) * np.exp(rng.normal(size=(80, 1)) / 2 + y[:, None] / 2)
    means[:, 0] = means[:, 1:].sum(1) * 4.0**y
    ours = table_of(rng.poisson(means), y, positive=1)
    assert ours["effect"].iat[0] == pytest.approx(2, abs=0.05)
    assert (set(ours["scale"]), (ours["q"] < 0.05).sum() < 4) == ({"log2"}, True)


def test_what_cannot_be_tested_has_no_p_and_does_not_count():
    rng, y, patient = np.random.default_rng(8), np.arange(40) % 2, np.arange(40) // 2
    X = even(rng, 40, 5)
    X[:, 0], X[y == 1, 1], X[:, 2], X[:, 3] = 0.1, np.nan, np.nan, X[2 * patient, 3]
    ours = table_of(X, y, patient)
    assert ours["p"].isna().tolist() == [True, True, True, False, False]
    assert ours["p"].iat[3] > 0.99
    np.testing.assert_allclose(ours["q"][3:], stats.false_discovery_control(ours["p"][3:]))
    with pytest.raises(wb.UserError, match="No feature of dataset can be tested.*the batch"):
        table_of(X, y, batch=y)


@pytest.mark.parametrize("design", SIMULATION["DESIGNS"])
def test_few_discoveries_are_false_and_the_interval_agrees_with_p(design):
    false = []
    for seed, noise in enumerate(SIMULATION["NOISES"]):
        data = SIMULATION["made"](np.random.default_rng(seed), design, noise, 0)
        table = feature_tests(data).features.dropna(subset="effect")
        assert (((table["low"] > 0) | (table["high"] < 0)) == (table["p"] < 0.05)).all()
        false.append([(table["p"] < 0.01).mean(), (table["q"] < 0.05).sum()])
    assert np.mean(false, 0)[0] < 0.02
    assert np.sum(false, 0)[1] <= 2


def test_the_simulation_would_catch_a_test_that_ignores_the_groups():
    design = "40 patients, 4 samples each"
    false, found, _ = np.mean([SIMULATION["trial"](seed, design, "outliers", 50) for seed in range(10)], 0)
    assert (false < 0.06, found > 0.6) == (True, True)
    data = SIMULATION["made"](np.random.default_rng(0), design, "outliers", 0)
    assert (table_of(data.X, data.y)["q"] < 0.05).sum() > 10


def test_paired_biopsies_agree_with_the_signed_rank_test():
    data = wb.load(shared("tables/kostic_crc.parquet"), "target", "group")
    tests = feature_tests(data)
    assert (tests.paired, tests.classes) == (86, ("Tumor", "Healthy"))
    found = tests.features[tests.features["q"] < 0.05]
    shares = pd.DataFrame(data.X / data.X.sum(1, keepdims=True), [data.y, data.groups], data.feature_names)
    changes = (shares.loc["Tumor"] - shares.loc["Healthy"])[found["feature"]]
    rising = stats.wilcoxon(changes * np.sign(found["effect"].to_numpy()), alternative="greater", method="approx")
    assert len(found) > 30
    assert np.mean(rising.pvalue < 0.025) > 0.9


def test_the_command_and_python_give_the_same_and_the_run_is_unchanged(cli):
    cohort(60, 30, groups=30).rename(columns={"gene0": "=<b>gene0"}).to_csv("a.csv", index=False)
    run = wb.benchmark(wb.load("a.csv", "y", "patient"), ["ridge-cv"], repeats=1, out="run", progress=False)
    before = Path("run/run.sqlite").read_bytes()
    table = wb.signature(run, all=True, figures="figures", progress=False)
    assert (len(table), set(table["feature"][:3])) == (30, {"=<b>gene0", "gene1", "gene2"})
    printed = json.loads(cli("signature", "run", "--all", "--format", "json").out)
    pd.testing.assert_frame_equal(pd.DataFrame(printed["features"]), table, check_dtype=False)
    assert len(pd.read_csv(io.StringIO(cli("signature", "run", "--all", "--format", "csv").out))) == 30
    assert len(pd.read_csv("figures/feature-tests.csv")) == len(pd.read_csv("figures/volcano-numbers.csv")) == 30
    assert "&lt;b&gt;gene0" in Path("figures/volcano.svg").read_text("utf-8")
    assert "3 of 30 features have q < 0.05" in cli("signature", "run", "--all").out
    assert "Volcano plot" in Path("run/features.html").read_text("utf-8")
    assert Path("run/run.sqlite").read_bytes() == before
    assert "Leave out --model" in cli("signature", "run", "--all", "--model", "ridge-cv").err
    assert "are for --all" in cli("signature", "run", "--figures", "figures").err


def test_one_folder_takes_the_figures_of_the_run_the_tests_and_a_validation(cli):
    table = cohort(120, 30)
    table[:60].to_csv("a.csv", index=False)
    table[60:].to_csv("b.csv", index=False)
    wb.benchmark(wb.load("a.csv", "y"), ["ridge-cv"], repeats=1, out="run", progress=False)
    cli("freeze", "run", "--out", "a.wb")
    assert "are in paper" in cli("report", "run", "--figures", "paper").err
    before = {path: path.read_bytes() for path in Path("paper").rglob("*") if path.is_file()}
    for _ in range(2):
        cli("signature", "run", "--all", "--figures", "paper")
        cli("validate", "a.wb", "b.csv", "--figures", "paper")
        assert {path: path.read_bytes() for path in before} == before
    cli("report", "run", "--figures", "paper")
    assert {path.parent.name for path in Path("paper").rglob("methods.txt")} == {"paper", "features", "validation"}
    assert "Benjamini" in Path("paper/features/methods.txt").read_text("utf-8")


def test_the_methods_say_where_gaps_leave_samples_out():
    X, y = np.random.default_rng(0).normal(size=(40, 5)), np.arange(40) % 2
    said = [" ".join(methods(feature_tests(wb.Dataset(one, y), None))) for one in (X, np.where(X > 2, np.nan, X))]
    assert ["was left out of that feature's test" in text for text in said] == [False, True]
    times = wb.Dataset(np.where(X > 2, np.nan, X), np.arange(1.0, 41), event=y == 1, task="survival")
    of_survival = " ".join(methods(feature_tests(times, None)))  # whose Cox model keeps every sample
    assert ("expected value" in of_survival, "was left out" in of_survival) == (True, False)
