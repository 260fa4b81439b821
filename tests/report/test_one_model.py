"""One cohort has one model and one value for each quantity, whichever command or figure shows it."""

import html
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from engine.test_stopping import posix_only, stopped_in_the_second_repeat
from report.runs import followed
from support import Broken, cohort, long_errors

import widebench as wb
from widebench.models.catalogue import named
from widebench.report.terminal.printing import Terminal
from widebench.report.terminal.progress import announce_estimates
from widebench.report.verdict import verdict

QUICK = {"folds": 3, "repeats": 1, "jobs": 1, "progress": False}


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    """Unequal sites with unequal shares of cases, a covariate, and a panel that is worse than all the features."""
    table, folder = cohort(180, columns=8), tmp_path_factory.mktemp("sites")
    rng, cases = np.random.default_rng(0), table["y"] == "case"
    table.iloc[:, 2:] = rng.normal(size=(180, 8)) + 0.8 * cases.to_numpy()[:, None]
    site = np.where(cases, *(rng.choice(list("abc"), 180, p=p) for p in ([0.6, 0.3, 0.1], [0.2, 0.3, 0.5])))
    table.assign(site=site, age=rng.normal(60, 9, 180).round()).to_csv(folder / "t.csv", index=False)
    data = wb.load(folder / "t.csv", "y", cohort="site", covariates=["age"])
    models = ["linear", wb.Model("broken", Broken())]
    return wb.benchmark(data, models, select=[1], out=folder / "run", jobs=1, progress=False).folder


@pytest.mark.usefixtures("opening_settings_only")
@pytest.mark.parametrize(("flags", "model"), [([], "linear"), (["--model", "linear@top1"], "linear@top1")])
def test_every_command_names_the_same_model_and_score(sites, cli, flags, model):
    assert json.loads(cli("signature", sites, *flags, "--format", "json").out)["model"] == model
    result = json.loads(cli("analyze", sites, *flags, "--format", "json").out)
    tables = ("estimate", "clinical", "cohort_measures", "added_value", "signature")
    assert [{row["model"] for row in result[name]} for name in tables] == [{model}] * len(tables)

    assert cli("report", sites, *flags, "--out", "r.html", "--figures", "f").code == 0
    captions = pd.read_csv("f/captions.csv")["caption"]
    assert captions.str.contains(re.escape(model) + "[ ,]").all()
    page = html.unescape(Path("r.html").read_text("utf-8"))
    assert [text for text in result["verdict"] if text not in page] == []
    assert not re.search(r"widebench \w+ RUN", page)
    assert str(sites) not in page

    frozen = cli(*shlex.split(cli("analyze", sites, *flags).out.rpartition("widebench ")[2])).out
    assert f"{model} has AUROC {result['estimate'][0]['corrected']:.3f}" in " ".join(frozen.split())


def test_a_model_that_was_asked_for_is_set_against_the_rest_and_not_called_corrected(sites):
    analysis = wb.analyze(sites, model="linear@top1")
    answers = verdict(analysis).answers
    assert re.match(
        r"The run chose linear, but .* feature \(linear@top1\)\. .* behind linear\.", answers["What to use"]
    )
    assert "not corrected for your choice" in answers["Score to quote"]
    assert analysis.comparisons.set_index("model")["standing"]["linear"] == "better"
    pd.testing.assert_frame_equal(analysis.scores, wb.analyze(sites).scores)
    pd.testing.assert_frame_equal(wb.analyze(sites, model="linear").estimate, wb.analyze(sites).estimate)


@pytest.mark.parametrize(("model", "fact"), [("lasso", "no ranked model"), ("broken", "has not finished")])
def test_a_model_without_a_score_is_refused(sites, model, fact):
    with pytest.raises(wb.UserError, match=fact):
        wb.analyze(sites, model=model)
    with pytest.raises(wb.UserError, match="needs a run's predictions"):
        wb.analyze(long_errors(np.ones((1, 2, 3))), model="m0")


def test_the_verdict_says_where_freeze_would_keep_another_model():
    run = wb.benchmark(wb.load(cohort(), "y"), "knn", **QUICK)
    assert "(knn does, and needs --keep-rows)" in verdict(wb.analyze(run)).next_step


@pytest.mark.parametrize("point", [{}, {"threshold": 0.8}, {"specificity": 0.9}])
def test_the_figures_have_the_values_of_the_tables(sites, point):
    analysis = wb.analyze(sites, **point)
    measures, (found,) = analysis.clinical.set_index("measure")["value"], analysis.estimate.itertuples()
    right = analysis.figure("confusion").numbers.query("true == predicted").set_index("true")["share"]
    np.testing.assert_allclose(right[["case", "control"]], measures[["sensitivity", "specificity"]], atol=1e-4)

    curve = analysis.figure("roc").numbers
    assert curve["auroc"].iat[0] == pytest.approx(found.apparent, abs=1e-4)
    assert np.trapezoid(*curve[["true", "false"]].to_numpy(float).T) == pytest.approx(found.apparent, abs=0.005)
    assert "slope" not in analysis.figure("calibration").caption


def test_each_site_stands_beside_the_covariates_alone_and_all_of_them_are_the_score_to_quote(sites):
    analysis = wb.analyze(sites)
    alone, (found,) = analysis.cohorts.query("model == 'covariates-only'")["score"], analysis.estimate.itertuples()
    figure = analysis.figure("cohorts")
    np.testing.assert_allclose(figure.numbers["covariates_alone"][:3], alone, atol=1e-4)
    assert f">{found.corrected:.3f} ({found.low:.3f} to {found.high:.3f})<" in figure.save("f.svg").read_text("utf-8")
    said = re.findall(r"covariates alone ([\d.]+)", verdict(analysis).answers["Other sites"])
    assert len(said) == 2
    assert set(said) <= set(alone.map("{:.3f}".format))


def test_a_cohort_has_the_figures_of_its_paper_and_none_of_a_benchmark(sites):
    figures = {"differences", "added-value", "cohorts", "calibration", "net-benefit", "confusion", "roc"}
    assert set(wb.analyze(sites).figures) == {*figures, "signature", "panel-sizes"}


def test_the_figures_follow_the_winner_and_every_setting_has_a_verdict(open_report):
    run = wb.benchmark(wb.load(cohort(), "y"), ["linear", "knn", "ridge-cv"], samples=[12, "full"], **QUICK)
    report, winners = open_report(wb.write_report(run), width=390), set()
    for cell, metric in [("fullx12", "log_loss"), ("fullx12", "macro_f1"), ("fullxfull", "auroc")]:
        (found,) = wb.analyze(run, cell=cell, metric=metric).estimate.itertuples()
        report.choose(cell=cell).choose(metric=metric)
        assert re.search(rf"{found.model} has [\w -]+ {found.corrected:.3f}", report.text("answer"))
        assert report.text("predictions").count(f"{found.model} on ") == 2
        winners.add(found.model)
    assert len(winners) > 1
    assert report.page.evaluate("document.documentElement.scrollWidth") == 390


@pytest.mark.usefixtures("opening_settings_only")
def test_times_are_given_in_their_unit_and_at_the_horizon():
    data = wb.load(followed().assign(days=lambda table: table.pop("years") * 365), time="days", event="died")
    run = wb.benchmark(data, "linear", horizon=1825, time_unit="days", **QUICK)
    wb.write_report(run, figures="f")
    texts = {path.name: path.read_text("utf-8") for path in Path("f").rglob("*.*")}
    assert all("1,825 days" in texts[name] for name in ("captions.csv", "methods.txt", "clinical.tex"))
    assert "Time (days)" in texts["risk-groups.svg"]
    assert not any(re.search(r"time \d", texts[name]) for name in ("captions.csv", "methods.txt", "clinical.tex"))


@pytest.mark.usefixtures("opening_settings_only")
def test_a_tiny_target_keeps_its_digits_and_weights_have_one_precision():
    table = cohort(classes=0, columns=30)
    run = wb.benchmark(wb.load(table.assign(y=table["y"] * 1e-9), "y"), ["ridge-cv", "knn"], **QUICK)
    wb.signature(run, progress=False)
    wb.write_report(run, figures="f")
    texts = {path.name: path.read_text("utf-8") for path in Path("f").rglob("*.tex")}
    assert re.search(r"RMSE 0\.0{8}[1-9]\d\d ", verdict(wb.analyze(run)).answers["Score to quote"])
    assert not re.search(r"& 0\.0+ ", texts["clinical.tex"] + texts["differences.tex"].replace("0.000 \\", ""))
    assert len({len(digits) for digits in re.findall(r"& -?0\.(\d+) ", texts["signature.tex"])}) == 1


def test_the_signatures_caption_counts_the_stable_points_that_are_drawn():
    table = cohort(120, columns=60)
    run = wb.benchmark(wb.load(table, "y"), "linear@top2", **QUICK)
    stable = wb.signature(run, progress=False)["stable"].sum()
    figure = wb.analyze(run).figure("signature")
    assert stable > figure.numbers["stable"].sum() == 2
    assert re.search(rf"{stable} features are stable.* shows 2 of them", figure.caption)


@pytest.mark.parametrize(("slow", "advice"), [("blend", "let it run"), ("random-forest", "--models linear.")])
def test_the_advice_on_a_slow_run_drops_neither_the_blend_nor_features(capsys, slow, advice):
    costs = pd.DataFrame({"model": [slow, "linear"], "seconds": [9000, 10], "memory_mb": 1})
    announce_estimates(Terminal(), costs, {}, named([slow, "linear"]), 1, 1e9)
    said = capsys.readouterr().err
    assert (advice in said, "--features" in said) == (True, False)


@posix_only
@pytest.mark.workers
def test_the_page_of_an_interrupted_run_opens_and_says_so_under_every_figure(open_report):
    with stopped_in_the_second_repeat() as running:
        running.communicate(timeout=300)
    assert running.returncode == 130
    report, analysis = open_report(Path("runs/cohort/report.html")), wb.analyze("runs/cohort")
    assert [text for text in analysis.verdict if text not in report.text("answer")] == []
    assert report.figure("roc")[0]["auroc"] == pytest.approx(analysis.estimate["apparent"].item(), abs=1e-4)
    captions = report.page.locator("figcaption").all_inner_texts()
    assert [analysis.partial.basis in text for text in captions] == [True] * 5
    assert "are still to do" in report.text("completeness")
