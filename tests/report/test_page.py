"""The page in a real browser, beside what `analyze` says."""

import base64
import gzip
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from report.runs import change_fits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from support import Hungry, cohort, long_errors, shared

import widebench as wb
from widebench.report.page import settings
from widebench.report.tables import escaped
from widebench.workflows.analyze import Analysis

HOSTILE = ["</script><b>", "=1+1", "a_b & 50%"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Seven datasets of two modalities and both tasks, on two cells, with a model that runs out of memory."""
    datasets = [
        wb.load(
            cohort(columns=30, classes=classes, seed=seed), "y", name=f"d{seed}", modality="rna" if seed < 5 else "dna"
        )
        for seed, classes in enumerate([2, 3, 2, 3, 2, 2, 0])
    ]
    models = ["linear", "knn", "pls", wb.Model("hungry", Hungry())]
    return wb.benchmark(
        datasets, models, samples=[20, "full"], folds=3, repeats=2, out=tmp_path_factory.mktemp("run"), progress=False
    )


def write_with_metrics(results, path, *metrics):
    """A page that offers only these metrics, as each adds the same time. test_statements.py renders the others."""
    analysis = wb.analyze(results)
    return wb.write_report(Analysis(replace(analysis.stored, metrics=metrics), analysis.options), path)


@pytest.fixture(scope="module")
def page(run):
    return write_with_metrics(run, run.folder / "report.html", "macro_f1", "mcc", "auroc")


def assert_shows(report, analysis):
    board, shown = analysis.leaderboard, report.table("leaderboard")
    ranked = {title: texts[: len(board)] for title, texts in shown.items()}
    assert [label.partition(" (")[0] for label in ranked["Model"]] == board["model"].tolist()
    in_words = board["win_rate"].map({0: "below all", 1: "above all"})
    assert [text.lstrip("~") for text in ranked["Elo"]] == in_words.fillna(board["elo"].map("{:.0f}".format)).tolist()
    for status in ("irreplaceable", "sufficient", "redundant", "fallible"):
        counts = board[status].astype(str)
        if analysis.settings["test"] != "wilcoxon":
            counts += board[f"paper_{status}"].map(" ({})".format)
        elif status == "irreplaceable":
            counts += board["confirmed"].map(" ({})".format)
        assert ranked[status.capitalize()] == counts.tolist()
    (mean,) = (texts for title, texts in ranked.items() if title.startswith("Mean"))
    np.testing.assert_allclose(np.array(mean, float), board["mean_score"], atol=6e-4)
    for text, row in zip(ranked.get("95% interval", []), board.itertuples(), strict=False):
        assert " to " not in text or text == f"{row.elo_low:.0f} to {row.elo_high:.0f}"
    tiles = {
        (tile["dataset"], tile["model"]): (tile["status"], tile["confirmed"]) for tile in report.figure("frontier-map")
    }
    frontier = analysis.frontier.astype(object).where(analysis.frontier.notna(), None)
    assert tiles == {(row.dataset, row.model): (row.status, row.confirmed) for row in frontier.itertuples()}


def test_each_control_shows_what_analyze_gives_and_the_address_keeps_it(run, page, open_report):
    report, options = open_report(page), {}
    assert_shows(report, wb.analyze(run))
    seen = [(report.table("leaderboard"), report.figure("frontier-map"))]
    for name, value in [
        ("failures", "adaptive"),
        ("test", "wilcoxon"),
        ("metric", "auroc"),
        ("modality", "rna"),
        ("cell", "fullx20"),
    ]:
        options[name] = value
        assert_shows(report.choose(**{name: value}), wb.analyze(run, **options))
        seen.append((report.table("leaderboard"), report.figure("frontier-map")))
        assert seen[-1] != seen[-2]
    assert "subsampled to 20 and all samples" in report.text("methods")
    assert "does not follow the controls" in report.text("methods")
    assert report.page.locator("select[name=dataset] option:enabled").count() == 5

    report.page.get_by_role("link", name="Methods").click()
    again = open_report(page, "#" + report.page.url.partition("#")[2])
    assert_shows(again, wb.analyze(run, **options))
    assert again.page.locator("select[name=metric]").input_value() == "auroc"
    assert_shows(open_report(page, "#cell=nonsense&constructor=1"), wb.analyze(run))


def test_tables_sort_by_keyboard_and_stay_sorted(page, open_report):
    report = open_report(page)
    report.page.locator("table[data-name=leaderboard] button", has_text="Fallible").press("Enter")
    for _ in range(2):
        counts = [int(text.split()[0]) for text in report.table("leaderboard")["Fallible"] if text != "-"]
        assert counts == sorted(counts, reverse=True) != sorted(counts)
        report.choose(metric="mcc")
    report.page.locator("table[data-name=leaderboard] button", has_text="Model").click()
    assert (names := report.table("leaderboard")["Model"]) == sorted(names)


def test_head_to_head_for_any_two_models(run, page, open_report):
    report, analysis = open_report(page).choose(one="knn", other="pls"), wb.analyze(run)
    pair = analysis.pairs().query("model in ['knn', 'pls'] and rival in ['knn', 'pls']").iloc[0]
    said = report.text("pairs")
    assert f"{pair.model} scores better than {pair.rival} on {pair.wins}, the same on {pair.ties} and" in said
    means = analysis.scores.set_index(["dataset", "model"])["mean_score"]
    assert f"d1\t{means['d1', 'knn']:.3f}\t{means['d1', 'pls']:.3f}" in said
    assert "two different models" in report.choose(other="knn").text("pairs")


def test_a_datasets_figures_are_its_own_scores_and_predictions(run, page, open_report):
    report = open_report(page).choose(dataset="d1", model="knn", cell="fullx20")
    made = run.predictions().query("dataset == 'd1' and model == 'knn' and samples == 20")
    counts = [tile["predictions"] for tile in report.figure("confusion")]
    assert counts == confusion_matrix(made["truth"], made["prediction"]).ravel().tolist()
    scores = run.scores().query("dataset == 'd1' and model == 'knn' and samples == 20")
    folds = next(row["folds"] for row in report.figure("fold-scores") if row["model"] == "knn")
    np.testing.assert_allclose(folds, scores["macro_f1"], atol=1e-4)
    areas = [np.trapezoid(curve["true"], curve["false"]) for curve in report.figure("roc")]
    assert np.mean(areas) == pytest.approx(scores["auroc"].mean(), abs=0.01)
    curve = wb.analyze(run).curves().query("dataset == 'd1' and model == 'knn'")
    drawn = [point["score"] for point in report.figure("curve-samples") if point["model"] == "knn"]
    np.testing.assert_allclose(drawn, curve["mean_score"], atol=1e-4)

    assert sum(dot["predictions"] for dot in report.choose(dataset="d6").figure("predicted-against-true")) == 120
    assert "Regression" in report.text("facts")
    report.page.locator("figure[data-name=fold-scores] summary").press("Enter")
    assert "linear" in report.page.locator("figure[data-name=fold-scores] table").inner_text()


def test_on_a_phone_nothing_is_wider_than_the_screen(page, open_report):
    report = open_report(page, width=375)
    assert report.page.evaluate("document.documentElement.scrollWidth") == 375
    assert report.page.locator("figure .vega-embed svg").count() == report.page.locator("figure").count() > 10


def test_links_work_every_time_and_back_returns_to_the_section(page, open_report):
    report = open_report(page, "#no-such-part", width=375)
    assert "lacks part of what the address asks for" in report.page.locator("#notice").inner_text()

    def is_at(section):
        report.page.wait_for_function(f"() => Math.abs({section}.getBoundingClientRect().top - 110) < 110")

    link = report.page.locator("nav a", has_text="Cost")
    for _ in range(2):
        link.click()
        is_at("cost")
    report.choose(test="wilcoxon").page.locator("nav a", has_text="Frontier").click()
    is_at("frontier")
    report.page.go_back()
    is_at("cost")
    assert report.settled().page.input_value("select[name=test]") == "wilcoxon"


def test_a_large_report_says_which_settings_it_lacks(run, open_report, monkeypatch):
    monkeypatch.setattr(settings, "_MOST_RESULTS_IN_FULL", 0)
    report = open_report(write_with_metrics(run, "large.html", "macro_f1", "auroc")).choose(metric="auroc")
    assert_shows(report, wb.analyze(run, metric="auroc"))
    assert_shows(report.choose(cell="fullx20"), wb.analyze(run, cell="fullx20"))
    assert "--cell fullx20 --metric auroc" in report.page.locator("#notice").inner_text()
    assert_shows(report.choose(modality="rna"), wb.analyze(run, cell="fullx20", modality="rna"))
    assert_shows(report.choose(test="wilcoxon"), wb.analyze(run, test="wilcoxon"))


def test_an_unfinished_run_has_a_page_that_says_so(run, open_report):
    shutil.copytree(run.folder, "half")
    change_fits(
        "half",
        "DELETE FROM fits WHERE key IN (SELECT fit FROM units WHERE samples = 20 OR (model = 'knn' AND fold = 0))",
    )
    report = open_report(write_with_metrics("half", "half.html", "macro_f1"))
    assert re.search("Partial: .* leaves out knn", report.text("answer"))
    assert "are still to do" in report.text("completeness")
    assert "no model has a score" in report.choose(cell="fullx20").text("answer")
    assert not report.page.locator("#leaderboard").is_visible()


@pytest.mark.parametrize("table", ["tabarena_fold0_all78", "amlb_2019_4h"])
def test_other_peoples_results_have_a_page_without_the_views_that_they_cannot_fill(table, open_report):
    path = shared(f"results/long/{table}.parquet")
    report, board = open_report(wb.write_report(path, "t.html")), wb.analyze(path).leaderboard
    assert [label.partition(" (")[0] for label in report.table("leaderboard")["Model"]] == [
        name.partition(" (")[0] for name in board["model"]
    ]
    assert report.page.locator("#grid, select[name=cell], figure[data-name=roc]").count() == 0
    assert report.page.locator("#frontier").count() == (table == "amlb_2019_4h")  # one fold is no evidence


def everything_in(page):
    html = Path(page).read_text("utf-8")
    packs = json.loads(re.search(r'<script id="report" type="application/json">(.*?)</script>', html)[1])["packs"]
    return html + "".join(gzip.decompress(base64.b64decode(pack)).decode() for pack in packs)


def test_no_sample_or_patient_is_named_on_the_page_or_in_a_release(cli):
    table = cohort(groups=20).assign(
        sample_id=lambda t: "SECRET" + t["sample_id"], patient=lambda t: "SECRET" + t["patient"]
    )
    genes = table.columns[3:]
    table.loc[1, genes] = table.loc[0, genes]
    table.loc[2, genes] *= 500
    table.loc[3, genes[2:]] = np.nan
    table.loc[5, "sample_id"] = table.loc[4, "sample_id"]
    table.drop(columns="y").drop(index=5).to_csv("x.csv", index=False)
    pd.concat(
        [table[["sample_id", "y"]].drop(index=[5, 9]), pd.DataFrame({"sample_id": ["SECRETextra"], "y": "case"})]
    ).to_csv("labels.csv", index=False)
    table.to_csv("whole.csv", index=False)
    for name, arguments in {"x": ["x.csv", "--labels", "labels.csv"], "whole": ["whole.csv"]}.items():
        assert "SECRET" in cli("check", *arguments, "--target", "y", "--quick").out
        assert cli("run", *arguments, "--target", "y", "--models", "knn", "--repeats", 1, "--jobs", 1).code == 0
        assert "Before you quote this" in (page := everything_in(f"runs/{name}/report.html"))
        assert "SECRET" not in page
        files = [path for path in wb.export(f"runs/{name}", f"{name}-release").rglob("*") if path.is_file()]
        assert [path.name for path in files if b"SECRET" in path.read_bytes()] == []


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    labels = dict(zip(["case", "control", "other"], HOSTILE, strict=True))
    datasets = [
        wb.load(cohort(classes=3, seed=at).replace({"y": labels}), "y", name=name, modality=name)
        for at, name in enumerate(HOSTILE)
    ]
    models = [wb.Model(name, LogisticRegression(C=100.0**-at), family=name) for at, name in enumerate(HOSTILE)]
    return wb.benchmark(datasets, models, repeats=1, out=tmp_path_factory.mktemp("hostile"), progress=False)


def test_names_stay_text_in_the_page(hostile, open_report):
    report = open_report(wb.write_report(hostile, "page.html"))
    for name in HOSTILE:
        report.choose(modality=name, dataset=name, model=name).choose(modality="")
        assert set(HOSTILE) <= set(report.table("leaderboard")["Model"])
        assert set(HOSTILE) <= set(report.page.locator("figure[data-name=confusion] svg text").all_text_contents())
        assert f"{name} on {name}" in report.text("predictions")
    report.page.locator("figure[data-name=frontier-map] .vega-embed .mark-rect path").first.hover()
    assert "</script><b>" in report.page.locator("#vg-tooltip-element").inner_text()
    assert report.page.locator("b").count() == 0
    assert "</script><b>" not in wb.analyze(hostile)._repr_html_()


@pytest.mark.usefixtures("opening_settings_only")
def test_figures_and_tables_are_written_for_a_paper_with_names_as_text(hostile, cli):
    assert (
        cli("report", hostile.folder, "--out", "r.html", "--figures", "f", "--figure-format", "svg,png,pdf").code == 0
    )
    starts = {"svg": b"<svg", "png": b"\x89PNG", "pdf": b"%PDF"}
    for stem in ("frontier-map", "cost", "datasets/01-_script_b_/roc"):
        assert all(Path(f"f/{stem}.{kind}").read_bytes().startswith(start) for kind, start in starts.items())
    assert "&lt;/script&gt;&lt;b&gt;" in Path("f/frontier-map.svg").read_text()

    table, board = pd.read_csv("f/leaderboard.csv")[:3], wb.analyze(hostile).leaderboard
    assert table["model"].tolist() == board["model"].replace("=1+1", "'=1+1").tolist()
    np.testing.assert_allclose(table["elo"], board["elo"], rtol=1e-12)
    latex = Path("f/leaderboard.tex").read_text()
    assert r"a\_b \& 50\%" in latex
    assert r"\textless{}/script\textgreater{}\textless{}b\textgreater{}" in latex
    assert escaped(r"[x] \input{a} ~#$^") == r"{[}x] \textbackslash{}input\{a\} \textasciitilde{}\#\$\textasciicircum{}"
    assert "We compared 3 models" in Path("f/methods.txt").read_text()


def test_in_a_notebook_results_show_their_answer(small_run):
    analysis = wb.analyze(long_errors(np.random.default_rng(0).random((6, 3, 5)) + np.arange(3)[:, None]))
    assert "start with m0" in analysis._repr_html_()
    assert "<table" in small_run._repr_html_()
    assert "<script" not in small_run._repr_html_()
