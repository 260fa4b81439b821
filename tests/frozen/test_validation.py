"""A frozen model at another site: its verdict and report, what one sample gets, the step @site, and recalibration."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score, roc_auc_score
from support import cohort, shared
from survival_data import from_r

import widebench as wb

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
GENES = [f"gene{n}" for n in range(12)]


def frozen(table, *target, model="ridge-cv", **reading):
    run = wb.benchmark(wb.load(table, *target, **reading), [model], folds=3, repeats=1, out="run", progress=False)
    wb.freeze(run, "model.wb", model=model, keep_rows=model == "svm", progress=False)
    return wb.open_model("model.wb")


def samples(rows, seed, **options):
    table = cohort(rows, seed=seed, **options)
    return table.assign(sample_id=f"{seed}x" + table["sample_id"])


def followed(rows, seed):
    table, rng = samples(rows, seed, classes=0), np.random.default_rng(seed)
    times = np.ceil(rng.exponential(12 * np.exp((50 - table.pop("y")) / 12)))  # with many ties
    return table.assign(months=times, dead=rng.random(rows) < 0.7)


def values(table):
    return table.set_index("measure")["value"]


@pytest.mark.parametrize("grouped", [False, True])
def test_the_hazard_ratio_the_log_rank_test_and_the_curves_equal_r(grouped):
    model, new = frozen(followed(80, 0), time="months", event="dead"), followed(90, 1)
    new["family"] = [f"f{n // (1 + grouped)}" for n in range(90)]
    result = model.validate(new, group="family", time_unit="months")
    high = model.predict(new)["risk_group"] == "high"
    p = "summary(fit)$robscore[['pvalue']]" if grouped else "pchisq(survdiff(model, d)$chisq, 1, lower.tail = FALSE)"
    expected = from_r(
        f"""model <- Surv(time, event) ~ high; fit <- coxph(model, d{", cluster = family" * grouped})
        c(summary(fit)$conf.int[-2], log({p}), summary(survfit(model, d[d$high == 1, ]))$surv)""",
        {"time": new["months"], "event": new["dead"]},
        high=high * 1,
        family=new["family"],
    )
    found = result.measures.set_index("measure")
    steps = result.risk_groups.query("group == 'high'").drop_duplicates("events").query("events > 0")
    assert_allclose(
        [*found.loc["hazard_ratio"], np.log(found.at["log_rank_p", "value"]), *steps["survival"]], expected, 1e-5
    )
    assert result.risk_groups["censored"].sum() == (~new["dead"]).sum()
    assert "Time (months)" in json.dumps(result.figure("risk-groups").spec)


@pytest.mark.parametrize("time", ["months_to_death", "months_to_last_follow_up", "months_to_death,months_of_follow_up"])
def test_follow_up_in_two_columns_is_read_as_in_training(time):
    def as_at_gdc(table):
        months, dead = table.pop("months"), table["dead"]
        contact = months.mask(dead, (months / 2).where(table.index % 2 == 0))
        name = "months_of_follow_up" if "," in time else "months_to_last_follow_up"
        return table.assign(months_to_death=months.where(dead), **{name: contact})

    result = frozen(as_at_gdc(followed(80, 0)), time=time, event="dead").validate(as_at_gdc(followed(90, 1)))
    assert result.rows.truth.tolist() == list(followed(90, 1)[["dead", "months"]].itertuples(index=False, name=None))
    assert "the time is 'months_to_death' for the events" in " ".join(result.warnings)


def test_new_samples_are_not_dropped_in_passing_if_they_are_all_events():
    model, new = frozen(followed(80, 0), time="months", event="dead"), followed(90, 1)
    new["months"] = new["months"].mask(new["dead"] & (new.index < 50))
    with pytest.raises(wb.UserError, match="would not be a fair sample"):
        model.validate(new)
    assert model.validate(new, accept="lopsided_loss").samples == new["months"].count()


def test_the_cut_off_is_fixed_at_freeze():
    model, new = frozen(train := followed(80, 0), time="months", event="dead"), followed(90, 1)
    assert abs((model.predict(train)["risk_group"] == "high").mean() - 0.5) < 0.05
    ill = new[(model.predict(new)["risk_group"] == "high").to_numpy()]
    assert set(model.predict(ill)["risk_group"]) == {"high"}
    assert "hazard_ratio" not in values(model.validate(ill).measures)


def test_a_collapse_leads_the_verdict_with_its_cause_and_the_covariates_alone(cli):
    table = pd.read_parquet(file := shared("cohorts/t2d_2studies.parquet"))
    train, new = (table[table["cohort"] == name].drop(columns="cohort") for name in ("Qin2012", "Karlsson2013"))
    model = frozen(train, "target", covariates=["age", "bmi"], transform="log-abundance", positive="t2d")
    result = model.validate(new)
    assert result.verdict[0].startswith("The model calls every control positive: specificity 0.000")
    assert result.verdict[1].startswith("The mean (SD) of age is 70.4 (0.7) here, against 47.5")
    known = train.dropna(subset=["age", "bmi"])
    alone = LogisticRegression(C=np.inf).fit(known[["age", "bmi"]], known["target"])
    expected = roc_auc_score(new["target"], alone.decision_function(new[["age", "bmi"]]))
    (row,) = result.added_value.itertuples()
    assert_allclose([row.covariates_score, row.score], [expected, values(result.measures)["auroc"]], atol=0.005)
    assert row.low < row.score - row.covariates_score < row.high

    cli("validate", "model.wb", str(file), "--where", "cohort=Karlsson2013", "--report", "v.html", "--figures", "f")
    assert "The model calls every control positive" in Path("v.html").read_text("utf-8")
    assert any("'S421'" in warning for warning in result.warnings)
    assert "S421" not in Path("v.html").read_text("utf-8")
    assert "of t2d_2studies.parquet (cohort=Karlsson2013)" in Path("f/methods.txt").read_text("utf-8")
    written = {path.name for path in Path("f").iterdir()}
    assert {"roc.svg", "calibration.svg", "net-benefit.svg", "confusion.svg", "methods.txt", "table-1.tex"} <= written


def test_a_model_that_travels_has_no_failure():
    result = frozen(samples(90, 0), "y").validate(samples(90, 1))
    assert result.failures.empty
    assert "which is better than chance" in result.verdict[0]


def test_intervals_cover_and_terms_add_up_to_the_prediction():
    model, new = frozen(train := samples(300, 0, classes=0), "y"), samples(1000, 1, classes=0)
    found = model.predict(new, explain=12)
    assert 0.86 < new["y"].between(found["low"], found["high"]).mean() < 0.94
    usual = model.predict(train)["prediction"].mean()
    assert_allclose(found.filter(like="effect_").sum(axis=1), found["prediction"] - usual, atol=1e-3)
    assert found["reason_1"].isin(GENES[:3]).mean() > 0.9
    assert found["unlike_training"].mean() < 0.05


def test_a_strange_molecule_is_marked_and_an_unreadable_one_gets_a_reason():
    pytest.importorskip("rdkit")
    ligands = pd.read_parquet(shared("tables/chembl2034_ki.parquet"))[["smiles", "target"]].sample(260, random_state=0)
    model = frozen(ligands[:200], "target", model="ridge-cv@top20", smiles="smiles")
    Path("new.txt").write_text("\n".join(["CCO", "[Na+].[Cl-]", "no(", *ligands["smiles"][200:]]))
    found = model.predict("new.txt")
    assert found["unlike_training"][:3].tolist() == [True, True, False]
    assert found["unlike_training"][3:].mean() <= 0.05
    assert found["prediction"].isna().tolist() == [row == 2 for row in range(63)]
    assert "RDKit cannot read" in found["note"][2]


def test_a_sample_without_negative_values_is_ordinary_if_a_part_of_training_had_none():
    def merged(seed):
        table = cohort(60, 150, seed=seed)
        genes = table.filter(like="gene")
        genes = genes - genes.mean(axis=None)
        return table.assign(**genes.mask((table.index < 12)[:, None] & (genes < 0), -genes))

    assert frozen(merged(0), "y", accept=["all"]).predict(merged(1))["prediction"].notna().all()


def at_sites(shifts):
    parts = [samples(60, seed).assign(centre=f"c{seed}") for seed in range(len(shifts))]
    return pd.concat(
        [part.assign(**(part[GENES] + shift)) for part, shift in zip(parts, shifts, strict=True)], ignore_index=True
    )


def test_a_cohort_that_collapses_is_named_and_site_mends_it():
    data = wb.load(at_sites([0, 0, 0, 0, np.append([2.5] * 3, np.zeros(9))]), "y", cohort="centre", accept=["all"])
    run = wb.benchmark(data, ["lasso", "lasso@site"], out="run", progress=False)
    plain, by_site = (wb.analyze(run, exclude=other) for other in ("lasso@site", "lasso"))
    (collapsed,) = plain.cohort_measures.query("collapsed").itertuples()
    assert f"In c4, the {collapsed.measure} collapses" in " ".join(plain.verdict)
    rows = plain.choice(data.name, "lasso").predictions[0][4]
    assert collapsed.value == pytest.approx(recall_score(rows.truth, rows.fits[0].predicted, average=None).min())
    assert by_site.cohort_measures.query("measure in ('sensitivity', 'specificity')")["value"].min() > 0.7


def test_site_standardises_each_new_cohort_and_refuses_a_small_one():
    table = at_sites([0, 3, -2, 0, 0])
    model, new = frozen(table[:180], "y", model="ridge-cv@site", cohort="centre", accept=["all"]), table[180:]
    found = model.predict(new.assign(**new[GENES].mul(np.repeat([1, 50], 60), axis=0) + 9))
    z = new.groupby("centre")[GENES].transform(lambda column: (column - column.mean()) / column.std(ddof=0))
    weights = model.weights.set_index("feature")["weight"]
    positive = model.card.classes[model.card.positive]
    assert_allclose(logit(found[f"probability_{positive}"]), z @ weights[GENES] + weights["(intercept)"], atol=1e-3)
    assert set(model.validate(new).cohort_measures["cohort"]) == {"c3", "c4"}
    with pytest.raises(wb.UserError, match="at least 20 of each cohort"):
        model.predict(new[:70])


@pytest.mark.parametrize("name", ["ridge-cv", "wide-forest", "svm"])
def test_recalibration_is_a_logistic_regression_and_its_scores_are_held_out(name):
    model, new = frozen(samples(90, 0), "y", model=name), samples(200, 1)
    new[GENES[:3]] += np.random.default_rng(0).normal(0.8, 1, (200, 3))
    result, before = model.validate(new, recalibrate="new.wb"), model.predict(new)
    scores = (
        before["decision_case"] if "decision_case" in before else logit(before["probability_case"].clip(1e-8, 1 - 1e-8))
    )
    line = LogisticRegression(C=np.inf).fit(scores.to_frame(), new["y"])
    mended = wb.open_model("new.wb")
    assert_allclose(mended.predict(new)["probability_case"], line.predict_proba(scores.to_frame())[:, 0], atol=0.005)
    assert (mended.formula is None) == (model.formula is None)
    apparent = values(mended.validate(new, keep_trained=True).measures)["brier"]
    assert apparent < values(result.recalibrated)["brier"] < values(result.measures).get("brier", 1)
    with pytest.raises(wb.UserError, match="leaves none to validate on"):
        mended.validate(new)
    with pytest.raises(wb.UserError, match="is the model that is being validated"):
        model.validate(new, recalibrate="model.wb")


def test_a_measurement_is_recalibrated_with_its_interval():
    model, new = frozen(samples(90, 0, classes=0), "y"), samples(200, 1, classes=0)
    new["y"] = 3 * new["y"] + 40
    assert model.validate(new, recalibrate="new.wb").failures["kind"].tolist() == ["chance"]
    found, before = wb.open_model("new.wb").predict(new), model.predict(new)["prediction"]
    assert_allclose(found["prediction"], np.polyval(np.polyfit(before, new["y"], 1), before), rtol=1e-5)
    assert 0.87 < new["y"].between(found["low"], found["high"]).mean() < 0.95


def test_survival_is_recalibrated_and_keeps_its_risk_groups():
    model, new = frozen(followed(80, 0), time="months", event="dead"), followed(200, 1)
    new["months"] *= 3
    result = model.validate(new, horizon=12, recalibrate="new.wb")
    assert "calibration" in set(result.failures["kind"])
    assert values(result.recalibrated)["observed_over_expected"] == pytest.approx(1, abs=0.15)
    pd.testing.assert_series_equal(wb.open_model("new.wb").predict(new)["risk_group"], model.predict(new)["risk_group"])
