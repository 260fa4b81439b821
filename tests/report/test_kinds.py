"""What is said of covariates, blocks, signatures and survival, and the methods text's counts for each kind of run."""

import html
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from report.runs import followed
from sklearn.neighbors import KNeighborsClassifier
from support import Broken, cohort, long_errors

import widebench as wb
from widebench.report.page.sections import methods
from widebench.report.verdict import verdict

pytestmark = pytest.mark.usefixtures("opening_settings_only")
QUICK = {"folds": 3, "repeats": 1, "jobs": 1, "progress": False}


def clinical_table():
    """Two classes. The block rna has the signal, and the block dust and the covariates have none."""
    table, rng = cohort(100, columns=40), np.random.default_rng(2)
    table = table.rename(columns={f"gene{n}": f"dust{n}" for n in range(30, 40)})
    table = table.assign(age=rng.normal(60, 9, 100).round(1), stage=rng.choice(["I", "II", "III"], 100))
    table.loc[:3, "age"] = np.nan
    return table


@pytest.fixture(scope="module")
def clinical(tmp_path_factory):
    data = wb.load(clinical_table(), "y", covariates=["age", "stage"], blocks="rna=gene*,dust=dust*", name="clinic")
    return wb.benchmark(data, "linear", select=[3, 8], out=tmp_path_factory.mktemp("clinical"), **QUICK)


@pytest.fixture(scope="module")
def survival(tmp_path_factory):
    data = wb.load(followed(), time="years", event="died", covariates=["age"], name="followed")
    return wb.benchmark(data, "linear", select=[3], out=tmp_path_factory.mktemp("survival"), **QUICK)


def everywhere(cli, run, *flags):
    """Return the JSON and the captions, once the terminal and the page are seen to have the JSON's sentences."""
    result = json.loads(cli("analyze", run.folder, *flags, "--format", "json").out)
    out = cli("analyze", run.folder, *flags).out
    assert cli("report", run.folder, *flags, "--out", "r.html", "--figures", "f").code == 0
    page = html.unescape(Path("r.html").read_text("utf-8"))
    assert [text for text in result["verdict"] if text not in out or text not in page] == []
    captions = pd.read_csv("f/captions.csv", index_col="figure")["caption"]
    return result, captions.rename(lambda stem: stem.rpartition("/")[2])


def numbers(name):
    return pd.read_csv(next(Path("f/datasets").glob(f"*/{name}.csv")))


def test_covariates_blocks_and_the_signature_are_said_alike_everywhere(clinical, cli):
    result, captions = everywhere(cli, clinical)
    answers, (added,) = verdict(wb.analyze(clinical)).answers, result["added_value"]
    assert answers["Covariates"].startswith("The features add to age and stage.")
    assert (
        f"{added['difference']:.3f} (95% interval {added['low']:.3f} to {added['high']:.3f})" in answers["Covariates"]
    )
    assert re.search(r"shown in rna \(.*but not in dust \(.*not shown to improve on rna\.", answers["Blocks"])
    assert answers["Covariates"] in captions["added-value"]
    assert answers["Blocks"] in captions["blocks"]
    assert "best of 9 candidates, from 1 model and 8 variants" in answers["Score to quote"]

    features = wb.signature(clinical)
    assert {"gene0", "gene1", "gene2"} <= set(re.findall(r"gene\d+", answers["Which features"]))
    assert [row["feature"] for row in result["signature"]] == features["feature"].tolist()
    drawn = numbers("signature-numbers")
    np.testing.assert_allclose(drawn["value"], features["weight"][features["in_model"]], atol=1e-3)
    assert set(drawn["direction"][drawn["feature"].isin(["gene0", "gene1", "gene2"])]) == {"control"}
    assert numbers("panel-sizes-numbers")["size"].tolist()[:2] == [3, 8]
    assert [row["model"].partition("@top")[2] for row in result["panel_sizes"]] == ["3", "8", ""]


def test_table_1_describes_the_covariates_by_class(clinical):
    wb.write_report(clinical, figures="f")
    table, cases = numbers("table-1").set_index("Covariate"), clinical_table().query("y == 'case'")
    low, median, high = cases["age"].quantile([0.25, 0.5, 0.75])
    shown = [float(text) for text in re.findall(r"[\d.]+", table.at["age", "case (n = 50)"])]
    assert shown == pytest.approx([median, low, high], abs=0.051)
    count = (cases["stage"] == "II").sum()
    assert table.at["stage: II", "case (n = 50)"] == f"{count} ({2 * count}%)"
    assert table.at["age is missing", "All (n = 100)"] == "4 (4%)"


def test_features_that_echo_a_covariate_are_not_said_to_add():
    rng = np.random.default_rng(0)
    age = rng.normal(size=120)
    X, y = age[:, None] + rng.normal(size=(120, 10)), (age + rng.normal(0, 0.5, 120) > 0) * 1
    run = wb.benchmark(wb.Dataset(X, y, covariates=pd.DataFrame({"age": age})), "linear", **QUICK)
    answers = verdict(wb.analyze(run)).answers
    assert not answers["Covariates"].startswith("The features add")
    assert "covariates alone may do as well" in answers["What to use"]


def test_survival_is_said_alike_everywhere_and_its_curves_are_those_of_the_held_out_rows(survival, cli):
    result, captions = everywhere(cli, survival, "--horizon", 3)
    table, said = followed(), " ".join(result["verdict"])
    assert f"120 samples with {table['died'].sum()} events" in said
    assert "has concordance" in said
    assert "The horizon is at time 3." in said
    assert "by time 3," in captions["calibration"]

    curves = numbers("risk-groups-numbers")
    at_risk = curves.query("time in (0, 2, 4, 6)").groupby("time")["at_risk"].sum()
    assert at_risk.tolist() == [(table["years"] >= time).sum() for time in at_risk.index]
    low, high = curves.query("time <= 3").groupby("group")["survival"].last()[["low", "high"]]
    assert re.search(rf"At time 3, .* {low:.2f} \(.* of low risk, and {high:.2f} \(", said)
    assert low > high
    texts = re.findall(">([^<]+)</text>", next(Path("f/datasets").glob("*/risk-groups.svg")).read_text("utf-8"))
    assert texts[:7] == ["0", "2", "4", "6", "8", "10", "Time"]
    assert {"At risk", *curves.query("time == 2")["at_risk"].astype(str)} <= set(texts)
    ratios = numbers("signature-numbers")["value"]
    np.testing.assert_allclose(ratios, np.exp(wb.signature(survival)["weight"][:3]), rtol=1e-3)
    assert "hazard ratio" in captions["signature"]


def test_run_takes_a_horizon_and_panel_sizes_and_refuses_a_wrong_horizon_before_any_fit(cli):
    followed().to_csv("t.csv", index=False)
    command = ["run", "t.csv", "--time", "years", "--event", "died", "--models", "linear", "--repeats", 1]
    assert (cli(*command, "--horizon", -1).code, Path("runs").exists()) == (2, False)
    for horizon in (2, 4):
        out = cli(*command, "--select", 3, "--horizon", horizon).out
        assert "linear@top3" in out
        assert f"horizon is at time {horizon}." in out
        assert f"horizon is at time {horizon}." in Path("runs/t/report.html").read_text("utf-8")


def test_with_everything_at_once_the_answer_fits_one_screen(clinical, cli, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "120")
    out = cli("analyze", clinical.folder).out
    assert len(out.splitlines()) <= 40
    assert "2 more on the page" in out


def test_survival_has_its_figures_beside_other_tasks():
    data = [wb.load(followed(), time="years", event="died", name="followed"), wb.load(cohort(), "y", name="classes")]
    run = wb.benchmark(data, ["linear", "ridge-cv"], **QUICK)
    wb.write_report(run, figures="f")
    drawn = {(path.parent.name[3:], path.stem) for path in Path("f/datasets").glob("*/*.svg")}
    assert {("followed", "risk-groups"), ("followed", "calibration"), ("classes", "roc")} <= drawn
    assert "stratified by class or event" in Path("f/methods.txt").read_text("utf-8")


def test_a_release_without_samples_still_shows_its_signature(clinical):
    page = (wb.export(clinical, "release", samples=False) / "index.html").read_text("utf-8")
    assert all(f'data-name="{name}"' in page for name in ("signature", "panel-sizes", "table-1"))


def test_the_samples_of_a_class_too_small_to_keep_are_counted():
    table = cohort()
    table.loc[:3, "y"] = "rare"
    analysis = wb.analyze(wb.benchmark(wb.load(table, "y"), "linear", **QUICK))
    assert "4 samples in classes of fewer than 5" in verdict(analysis).answers["Doubts"]
    assert re.search("had 56 samples.* left out 4 samples", next(methods.methods(analysis)).paragraphs[0])


def run_of(kind, request):
    if kind in ("clinical", "survival"):
        return request.getfixturevalue(kind)
    if kind == "benchmark":
        return request.getfixturevalue("small_run")
    if kind == "40 models":
        models = [wb.Model(f"knn-{k}", KNeighborsClassifier(k)) for k in range(1, 41)]
        datasets = [wb.load(cohort(66, seed=seed), "y", name=f"d{seed}") for seed in range(2)]
        return wb.benchmark(datasets, models, **QUICK)
    if kind == "sites":
        data = wb.load(cohort().assign(site=["north", "south", "west"] * 20), "y", cohort="site")
        return wb.benchmark(data, "linear", jobs=1, progress=False)
    data = wb.load(cohort(classes={"many classes": 4, "regression": 0}[kind]), "y")
    return wb.benchmark(data, ["knn", wb.Model("broken", Broken())], **QUICK)


@pytest.mark.parametrize(
    "kind", ["clinical", "survival", "many classes", "regression", "sites", "benchmark", "40 models"]
)
def test_the_methods_count_as_the_store_does_and_list_what_they_cite(kind, request):
    run = run_of(kind, request)
    text, _, references = " ".join(next(methods.methods(wb.analyze(run))).paragraphs).partition("References")
    units = run.units().query("status != 'skipped'")
    failed = (units["status"] == "failed").sum()
    assert f"made {len(units)} evaluations" in text
    assert re.findall(r"(\d+) failed", text) == ([str(failed)] if failed else [])

    ranked = [name for name in set(units["model"]) if run.models[name].role == "ranked"]
    variants = sum("@" in name for name in ranked)
    counts = re.search(r"(?:compared|evaluated) (\d+) models?(?: and (\d+) variants?)? on (\d+) dataset", text)
    assert [int(count or 0) for count in counts.groups()] == [len(ranked) - variants, variants, len(run.datasets)]
    for name, record in run.datasets.items():
        sentence = re.search(rf"The dataset {name} had ([^.]*)\.", text)[1]
        facts = [f"{len(record.truth)} samples", f"{record.facts.features} features"]
        if record.task == "survival":
            facts += [f"{record.truth['event'].sum()} events", f"{(~record.truth['event']).sum()} censored"]
        facts += [f"{(record.truth == code).sum()} {label}" for code, label in enumerate(record.classes)]
        assert [fact for fact in facts if fact not in sentence] == []
    for author, year in re.findall(r"([A-Z]\w+)(?: et al\.| and \w+)? (\d{4})[);.]", text):
        assert re.search(rf"{author} [^()]*\({year}\)", references)
    assert not re.search("settings and tuning of (?!broken|knn-1)", text)


@pytest.mark.parametrize("view", ["horizons", "risk-groups", "added-value", "block-value", "signature", "panel-sizes"])
def test_each_table_of_features_or_survival_prints_or_is_empty(view, cli, clinical, survival):
    run = clinical if view == "block-value" else survival
    header, *rows = cli("analyze", run.folder, "--show", view, "--format", "csv").out.splitlines()
    assert header.startswith("dataset,")
    assert {row.partition(",")[0] for row in rows} == set(run.datasets)
    long_errors(np.ones((1, 2, 3))).to_csv("t.csv", index=False)
    assert "None." in cli("analyze", "t.csv", "--show", view).out
