"""Whole runs with covariates and blocks, and what is concluded from them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import widebench as wb
from widebench.errors import UserError

QUIET = {"repeats": 1, "progress": False}
BLOCKS = {name: f"{name}:*" for name in "abc"}


def patients(seed=0, effect=0.0, rows=120):
    """Age and stage decide the outcome, and `a:0` to `a:4` echo age. With an `effect`, `b:0` and `c:0` add to them."""
    rng = np.random.default_rng(seed)
    names = [f"{block}:{number}" for block in "abc" for number in range(10)]
    table = pd.DataFrame(rng.normal(size=(rows, 30)), columns=names)
    age, stage = rng.normal(size=rows), rng.integers(3, size=rows)
    table.iloc[:, :5] += 3 * age[:, None]
    score = 1.5 * age + stage - 1 + effect * (table["b:0"] + table["c:0"])
    y = np.where(rng.random(rows) < expit(score), "case", "control")
    return table.assign(y=y, age=60 + 9 * age, stage=np.array(["I", "II", "III"])[stage])


def adjusted(table, **options):
    return wb.load(table, "y", covariates=["age", "stage"], **options)


def test_features_that_echo_a_covariate_add_nothing_and_are_not_stable():
    stable = []
    for seed in range(4):
        run = wb.benchmark(adjusted(patients(seed)), "linear", select=3, out=str(seed), **QUIET)
        assert not wb.analyze(run).added_value["adds"].item()
        stable.append(wb.signature(run)["stable"].sum())
    assert np.mean(stable) <= 1


def test_features_that_add_are_said_to_and_lead_the_signature():
    table = patients(effect=2.5)
    table.loc[::9, ["age", "stage"]] = None
    run = wb.benchmark(adjusted(table), "linear", select=2, **QUIET)
    assert run.models["covariates-only"].role == "reference"
    (row,) = wb.analyze(run).added_value.to_dict("records")
    means = wb.analyze(run).comparisons.set_index("model")["score"]
    by_fold = run.scores().query("model == 'covariates-only'")["auroc"]
    assert means["covariates-only"] == pytest.approx(by_fold.mean(), abs=0.01)
    assert (row["adds"], row["metric"]) == (True, "auroc")
    assert row["covariates_score"] == pytest.approx(means["covariates-only"])
    assert 0 < row["low"] < row["difference"] <= means[row["model"]] - means["covariates-only"] + 1e-12
    assert set(wb.signature(run)["feature"][:2]) == {"b:0", "c:0"}


@settings(max_examples=3)
@given(st.integers(0, 59))
def test_a_held_out_rows_label_never_changes_its_prediction(tmp_path_factory, row):
    table = patients(effect=1, rows=60).assign(site=np.arange(60) % 2)  # sites are folds that no label moves
    table.loc[::7, "stage"] = None

    def predictions():
        data, out = adjusted(table, cohort="site", blocks={"a": "a:*"}), tmp_path_factory.mktemp("run")
        made = wb.benchmark(data, ["ridge-cv@top4", "knn@a@top2"], out=out, progress=False).predictions()
        return made.set_index(["row", "model"])["probability_case"]

    before = predictions()
    table.loc[row, "y"] = {"case": "control", "control": "case"}[table.loc[row, "y"]]
    after = predictions()
    assert after[row].tolist() == before[row].tolist()
    assert not after.equals(before)


@pytest.mark.workers
def test_a_preview_tries_the_variants_in_a_worker_and_says_that_a_cap_is_random(cli):
    patients().to_csv("table.csv", index=False)
    reading = "--target", "y", "--covariates", "age,stage", "--blocks", "a=a:*"
    outcome = cli(
        "run",
        "table.csv",
        *reading,
        "--models",
        "linear@top2",
        "--features",
        "20",
        "--jobs",
        "1",
        "--dry-run",
        "--format",
        "json",
    )
    tried = {row["model"] for row in json.loads(outcome.out)["models"] if row["trial"]}
    assert tried == {"constant", "covariates-only", "linear@top2", "linear@a@top2", "linear@other@top2"}
    assert "at random" in outcome.err


def test_a_cap_leaves_the_covariates_and_their_model_is_fitted_once():
    data = [adjusted(patients(), name="with"), wb.load(patients(1), "y", name="without")]
    run = wb.benchmark(data, "ridge-cv", features=[1, "full"], **QUIET)
    own = run.units().query("model == 'covariates-only'")
    assert own.groupby("dataset")["fit"].nunique().to_dict() == {"with": 5, "without": 0}
    assert run.scores().query("dataset == 'with' and model == 'ridge-cv' and features == 1")["auroc"].mean() > 0.75
    assert wb.analyze(run).added_value["dataset"].tolist() == ["with"]


def test_a_new_model_on_a_baseline_is_compared_with_its_reference():
    data = adjusted(patients(effect=2.5))
    release = wb.export(wb.benchmark(data, "knn", out="first", **QUIET), "release")
    run = wb.benchmark(data, "linear@top2", baseline=release, out="second", progress=False)
    assert wb.analyze(run).added_value["model"].item() == "linear@top2"


def test_other_covariates_are_named_as_the_change():
    wb.benchmark(adjusted(patients()), "linear", out="run", **QUIET)
    with pytest.raises(UserError, match="--covariates was age and stage and is age"):
        wb.benchmark(wb.load(patients(), "y", covariates="age"), "linear", out="run", **QUIET)


def test_blocks_are_tried_alone_and_joined():
    table = patients().drop(columns=["age", "stage"])
    table["y"] = table["b:0"] + table["c:0"] > 0
    run = wb.benchmark(wb.load(table, "y", blocks=BLOCKS), "lasso", metric="auroc", **QUIET)
    value = wb.analyze(run).block_value
    assert value["block"].tolist() == ["a", "b", "c", None]
    assert value["model"].tolist() == ["lasso@a", "lasso@b", "lasso@c", "lasso"]
    assert value["signal"].tolist() == [False, True, True, True]
    assert value["joining_helps"].all()
    assert run.units().groupby("model")["columns"].max()[["lasso@a", "lasso"]].tolist() == [10, 30]


def test_a_blocks_model_learns_from_the_samples_that_have_it_and_predicts_for_all():
    table = patients(effect=3)
    table.loc[:79, "b:0":"b:9"] = np.nan
    run = wb.benchmark(adjusted(table, blocks=BLOCKS), ["linear@b", "pls@b@top2"], **QUIET)
    units = run.units().query("model == 'linear@b'")
    assert (units["train_rows"].sum(), set(units["columns"])) == (4 * 40, {10})
    assert set(run.units()["status"]) == {"ok"}
    assert wb.signature(run, progress=False)["feature"][0] == "b:0"
    with pytest.raises(UserError, match="no block 'd'"):
        wb.benchmark(adjusted(table, blocks=BLOCKS), "linear@d", **QUIET)


def test_a_block_that_a_whole_cohort_lacks_fails_no_fit_and_has_a_signature():
    table = patients(effect=3).drop(columns=["age", "stage"]).assign(site=np.arange(120) // 60)
    table.loc[:59, "b:0":"b:9"] = np.nan
    run = wb.benchmark(wb.load(table, "y", cohort="site", blocks=BLOCKS), "knn@b@top2", progress=False)
    assert set(run.units()["status"]) == {"ok"}
    assert wb.analyze(run).block_value["lacking"].tolist() == [60]
    assert "b:0" in wb.signature(run, progress=False)["feature"].tolist()


def test_a_run_with_a_blocks_file_and_a_users_variant_resumes_from_its_study(cli):
    table = patients(effect=3).rename_axis("sample_id").rename("s{}".format)
    table.filter(like="b:").to_csv("proteins.csv")
    table.drop(columns=table.filter(like="b:")).to_csv("table.csv")
    Path("mine.py").write_text("from sklearn.linear_model import LogisticRegression\nmodel = LogisticRegression()\n")
    data = wb.load("table.csv", "y", covariates=["age", "stage"], blocks={"protein": "proteins.csv"})
    run = wb.benchmark(data, "mine.py:model@protein@top2", out="runs/one", **QUIET)
    before = run.fit_statuses()
    assert cli("run", "runs/one/study.toml", "--format", "json").code == 0
    assert run.fit_statuses() == before
    assert wb.signature("runs/one", progress=False)["feature"][0] == "protein:b:0"
