"""The page of a benchmark, as a visitor meets it."""

import re
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from support import Broken, cohort, long_errors

import widebench as wb
from widebench.models.catalogue import BUILTIN
from widebench.report.page import settings
from widebench.report.page.layout import Layout
from widebench.report.page.sections import comparing
from widebench.report.page.sections.blocks import Chart, Facts, SortableTable, Text
from widebench.workflows.analyze import Analysis

LONG = [f"(Prep)RealTabPFN-2.{n} ({kind})" for n in (0, 5) for kind in ("default", "tuned + ensemble")]
NOISE = np.random.default_rng(0).normal(0, 0.05, (51, 5, 8))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Both tasks, two modalities, a dataset without signal, a model of one task and one that always fails."""
    tables = [cohort(classes=classes, seed=seed) for seed, classes in enumerate([2, 2, 2, 2, 2, 0])]
    tables[4]["y"] = np.random.default_rng(0).permutation(tables[4]["y"])
    data = [wb.load(table, "y", name=f"d{n}", modality="rna" if n < 3 else "dna") for n, table in enumerate(tables)]
    models = ["linear", "knn", "shrunken-centroid", wb.Model("broken", Broken())]
    options = {"samples": [20, "full"], "folds": 3, "repeats": 1, "jobs": 1, "progress": False}
    return wb.benchmark(data, models, out=tmp_path_factory.mktemp("run"), **options)


def contents(layout, name):
    (slot,) = (slot for section in layout.sections() for slot in section.slots if slot.name == name)
    return [(states, list(blocks)) for states, blocks in slot.contents()]


def test_every_setting_has_the_words_of_analyze(run):
    analysis = wb.analyze(run)
    layout = Layout(Analysis(replace(analysis.stored, metrics=("macro_f1", "auroc")), analysis.options))
    shown = [(state, blocks) for states, blocks in contents(layout, "answer") for state in states]
    doubted = 0
    for state, blocks in shown:
        if state["test"] == "calibrated" and state["modality"] != "rna":
            fresh = wb.analyze(run, cell=state["cell"], metric=state["metric"], modality=state["modality"] or None)
            words = [text for block in blocks if isinstance(block, Text) for text in block.paragraphs]
            assert {*fresh.verdict, *fresh.cautions} <= set(words)
            doubted += any(re.search("d4.* chance", text) for text in words)
    assert doubted == 8


def test_each_model_has_its_licence_cost_failures_and_crowns(run):
    ((_, blocks),) = contents(Layout(wb.analyze(run), opening_only=True), "models")
    shown = {block.title: block.pairs for block in blocks if isinstance(block, Facts)}
    assert (shown["knn"]["Licence"], shown["broken"]["Licence"]) == (BUILTIN["knn"].licence, "Not stated")
    assert shown["broken"]["Failures"] == "30 of 30 fits, on d0, d1, d2, d3, d4. The causes: exception."
    assert shown["knn"]["Failures"] == "None in 36 fits."
    assert shown["shrunken-centroid"]["Tasks"] == "classification"
    seconds = run.units().query("model == 'knn' and samples == 'full'").groupby("dataset")["fit_seconds"].median()
    knn = wb.analyze(run).models().set_index("model").loc["knn"]
    assert (knn["fit_seconds"], knn["most_fit_seconds"]) == pytest.approx((seconds.median(), seconds.max()))

    errors = 0.5 + NOISE[:5, :3] / 10
    errors[[1, 3], 2] -= 0.3
    crowns = wb.analyze(long_errors(errors), test_share=0.25, alpha=0.001).models().set_index("model")
    assert crowns["irreplaceable_on"].dropna().to_dict() == {"m2": "d01, d03"}


def test_a_model_that_may_have_seen_the_data_is_marked_wherever_it_is_ranked():
    errors = np.array([[0.1], [0.3], [0.5]]) + NOISE[:6, :3]
    table = long_errors(errors, ["TabDPT", "other", "third"]).assign(fit_seconds=1.0, features="full")
    analysis = wb.analyze(pd.concat(table.assign(samples=size) for size in (20, 50)), test_share=0.25)
    assert not re.search("TabDPT(?!†)", " ".join(analysis.verdict))
    assert any(re.search("Pretrained on .*TabDPT†", warning) for warning in analysis.warnings)
    naming = 0
    for section in Layout(analysis, opening_only=True).sections():
        for block in (block for slot in section.slots for _, blocks in slot.contents() for block in blocks):
            if isinstance(block, Chart | SortableTable):
                is_chart = isinstance(block, Chart)
                shown = str(block.spec["data"]) if is_chart else block.text.fields.to_csv()
                assert not re.search("TabDPT(?!†)", shown), block.name
                assert "†" not in shown or "† marks" in (block.caption if is_chart else block.text.note), block.name
                naming += "†" in shown
    assert naming > 10


def test_the_mark_follows_the_catalogue_or_what_the_user_says(run, monkeypatch):
    monkeypatch.setitem(BUILTIN, "knn", replace(BUILTIN["knn"], saw_real_tables=True))
    info = pd.DataFrame({"model": ["broken"], "pretrained_on": ["TCGA"], "licence": ["GPL"]})
    models = wb.analyze(run, model_info=info).models().set_index("model")
    assert models["pretrained_on"].dropna().to_dict() == {"knn": "real public tables", "broken": "TCGA"}
    assert models.at["broken", "licence"] == "GPL"


def test_cost_does_not_rest_on_a_minority_of_the_datasets():
    table = long_errors(0.5 + NOISE[:4]).assign(fit_seconds=1.0).rename(columns={"error": "value"})
    analysis = wb.analyze(table.assign(metric=np.where(table["dataset"] == "d00", "macro_f1", "rmse")))
    assert set(analysis.cost()["basis"]) == {"improvability"}


def test_level_models_are_not_said_to_lead_and_one_dataset_has_no_empty_columns(cli):
    errors = np.array([[0.1, 0.2], [0.2, 0.1]] * 10)[..., None] + np.zeros(3)
    (pairs,) = comparing.head_to_head(wb.analyze(long_errors(errors)), ["m0", "m1"])
    assert pairs.sentences["0,1"].endswith("Their Elo ratings are level.")
    long_errors(errors[:1]).to_csv("one.csv", index=False)
    assert re.findall("elo|wins", cli("analyze", "one.csv", "--show", "pairs").out) == ["wins"]


def test_a_visitor_picks_their_data_and_size_by_keyboard(run, open_report, monkeypatch):
    monkeypatch.setattr(settings, "_MOST_RESULTS_IN_FULL", 0)
    analysis = wb.analyze(run)
    page = wb.write_report(Analysis(replace(analysis.stored, metrics=("macro_f1",)), analysis.options), "page.html")
    report = open_report(page)
    report.page.get_by_role("link", name="What to try first").press("Enter")
    report.page.wait_for_function("() => document.activeElement.id === 'try-first'")
    report.settled().page.keyboard.press("Tab")
    assert report.page.evaluate("document.activeElement.name") == "kind"
    row = analysis.try_first().query("modality == 'dna' and task == 'regression' and samples == 20").iloc[0]
    said = report.choose(kind="dna, regression", size="20").text("try-first")
    assert re.search(rf"Try first\s+{row['first']}\..*1 dataset of this kind.* mostly on the 5 ", said, re.DOTALL)
    assert report.page.locator("#datasets").inner_text().count("does not follow the controls") == 1


CUT_OR_COVERED = """figure => {
  const frame = figure.querySelector("svg").getBoundingClientRect();
  return [...figure.querySelectorAll(".vega-embed .role-legend-label text, .vega-embed .mark-text.role-mark text")]
    .map(text => text.getBoundingClientRect())
    .map(box => [box.left - frame.left, box.top, box.right - frame.left, box.bottom, frame.width]);
}"""


@pytest.mark.parametrize("width", [1280, 390])
@pytest.mark.usefixtures("opening_settings_only")
def test_long_names_and_many_datasets_are_shown_whole(open_report, width):
    table = long_errors(0.5 + NOISE, [*LONG, "TabM"]).assign(fit_seconds=1.0)
    page = open_report(wb.write_report(table, "page.html"), width=width).page
    for figure in page.locator("figure").all():
        boxes = figure.evaluate(CUT_OR_COVERED)
        assert all(left > -1 and right < frame + 1 for left, _, right, _, frame in boxes)
        assert not any(
            min(a[2], b[2]) > max(a[0], b[0]) and min(a[3], b[3]) > max(a[1], b[1]) + 3
            for a, b in combinations(boxes, 2)
        )
    assert page.locator(".chart").evaluate_all("all => all.every(one => one.scrollHeight <= one.clientHeight + 1)")
    names = page.locator("figure[data-name=frontier-bars] .role-axis-label text").all_text_contents()
    assert all(any(re.match(rf".Prep.RealTabPFN-2.{n} .def", name) for name in names) for n in (0, 5))
    for chart in page.locator("figure[data-name=frontier-map] .chart, [data-name=metric-correlations] .chart").all():
        chart.evaluate("one => { one.scrollLeft = 999 }")
        assert chart.locator(".names").bounding_box()["x"] == chart.bounding_box()["x"]
    widths = page.locator("tbody th:visible").evaluate_all("all => all.map(one => one.offsetWidth)")
    assert min(widths) > 100
