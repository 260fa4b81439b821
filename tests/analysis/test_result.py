"""Python has all that the command has, and each question has one answer."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from report.runs import change_fits
from support import Broken, cohort, long_errors

import widebench as wb
from widebench.analysis.result import TABLES
from widebench.report.tables import to_json

QUICK = {"folds": 3, "repeats": 1, "jobs": 1, "progress": False}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    table = cohort(80).assign(age=np.arange(80) % 37)
    data = wb.load(table, "y", covariates=["age"], blocks="a=gene?,b=gene1?", name="c")
    models = ["linear", wb.Model("broken", Broken())]
    return wb.benchmark(data, models, select=[3], samples=[30, "full"], out=tmp_path_factory.mktemp("run"), **QUICK)


def test_every_key_of_the_json_is_an_attribute(run, cli):
    printed, result = json.loads(cli("analyze", run.folder, "--format", "json").out), wb.analyze(run)
    assert all(printed[key] for key in ("verdict", "added_value", "block_value", "signature", "panel_sizes"))
    assert printed == json.loads(to_json({key: getattr(result, key) for key in printed}))


def test_python_marks_the_stand_in_for_a_failed_fit(run):
    result = wb.analyze(run)
    scores = result.scores.set_index("model")
    assert scores.loc["broken", ["failed_fits", "standing", "tied_with_best"]].tolist() == [3, "failed", False]
    assert scores.at["linear", "failed_fits"] == 0
    assert result.failed_fits.query("model == 'broken'").to_numpy().tolist() == [["c", "broken", "exception", 3]]


def test_reading_a_table_does_not_change_the_warnings(run):
    result = wb.analyze(run)
    before = result.warnings
    result.grid(), result.curves()
    assert result.warnings == before
    assert any("In other cells, fits failed for broken" in warning for warning in before)


def test_the_manual_names_every_table():
    manual = (Path(__file__).parents[2] / "docs/results.md").read_text("utf-8")
    assert [name for name in TABLES if f"`{name}`" not in manual and f"`{name.replace('_', '-')}`" not in manual] == []


def test_a_figure_is_that_of_the_report(run):
    result = wb.analyze(run)
    wb.write_report(result, figures="f")
    figure = result.figure("roc")
    assert figure.caption == pd.read_csv("f/captions.csv", index_col="figure").at["datasets/01-c/roc", "caption"]
    assert figure.save("roc.svg").read_bytes() == Path("f/datasets/01-c/roc.svg").read_bytes()
    assert len(figure.numbers) == len(pd.read_csv("f/datasets/01-c/roc-numbers.csv"))
    with pytest.raises(wb.UserError, match="Did you mean 'roc'"):
        result.figure("rock")
    with pytest.raises(wb.UserError, match="no figure format 'gif'"):
        figure.save("roc.gif")


def test_a_model_has_one_standing(run):
    result = wb.analyze(run)
    in_verdict = result.comparisons.set_index("model")["standing"].replace("chosen", "best")
    assert result.scores.set_index("model")["standing"].to_dict() == in_verdict.to_dict()


def test_the_frontier_is_by_the_strictest_test_with_the_papers_counts_beside_it(small_run):
    assert wb.analyze(small_run).settings["test"] == "calibrated"
    errors = long_errors(np.array([[0.2], [0.212]]) + np.random.default_rng(0).normal(0, 0.02, (8, 2, 15)))
    assert wb.analyze(errors).settings["test"] == "wilcoxon"
    strict, papers = (wb.analyze(errors, test_share=0.25, test=test).leaderboard for test in (None, "wilcoxon"))
    counts = ["irreplaceable", "sufficient", "redundant", "fallible"]
    assert strict[[f"paper_{name}" for name in counts]].to_numpy().tolist() == papers[counts].to_numpy().tolist()
    assert strict["irreplaceable"].tolist() == papers["confirmed"].tolist() != papers["irreplaceable"].tolist()


def test_the_methods_say_what_the_fits_did():
    def methods(data, out):
        wb.write_report(wb.benchmark(data, "ridge-cv", out=out, **QUICK), figures="f")
        return Path("f/methods.txt").read_text("utf-8")

    by_row = methods(wb.load(cohort(classes=0), "y"), "rows")
    grouped = methods(wb.load(cohort(classes=0, groups=20), "y", "patient"), "groups")
    assert ("each training sample" in by_row, "each training sample" in grouped) == (True, False)
    assert "whole groups" in grouped
    assert "The chosen model was ridge-cv." in grouped
    assert "averaged over folds" not in grouped


def test_the_constant_is_worse_exactly_when_the_score_is_better_than_chance():
    rng, answers = np.random.default_rng(0), []
    for number, strength in enumerate(np.linspace(0.1, 0.9, 6)):
        X = rng.normal(size=(60, 3))
        data = wb.Dataset(X, strength * X[:, 0] + rng.normal(size=60), np.arange(60) // 4)
        result = wb.analyze(wb.benchmark(data, "linear", metric="pearson", out=f"run{number}", **QUICK), alpha=0.001)
        constant = result.comparisons.set_index("model").loc["constant"]
        answers.append((result.estimate["better_than_chance"].item(), constant["standing"] == "worse", constant["p"]))
    assert {(better, worse) for better, worse, _ in answers} == {(True, True), (False, False)}
    assert any(better and p > 0.001 for better, _, p in answers)  # where the paired test alone would say "tied"


def test_a_look_at_another_cell_leaves_the_anchor_of_the_grid(small_run):
    result = wb.analyze(small_run, anchor="knn", test="wilcoxon")
    assert result.varied(cell=result.result_set.cells[0], anchor=None).standings.anchor == "mean"
    assert set(result.grid()["anchor"]) == {"knn"}


def test_a_model_whose_fits_failed_is_never_the_fastest_near_the_best():
    data = wb.load(cohort().assign(y=np.random.default_rng(0).permutation(cohort()["y"])), "y")
    folder = wb.benchmark(data, ["knn", wb.Model("broken", Broken())], out="run", **QUICK).folder
    change_fits(folder, "UPDATE fits SET fit_seconds = 0 WHERE model = 'broken'")
    cost = wb.analyze(folder, metric="brier").cost().set_index("model")
    assert cost.loc["broken", "within_two_points"]
    assert not cost.loc["broken", "fastest_within_two_points"]


def test_folds_and_a_report_need_neither_scikit_learn_nor_scipys_statistics(run):
    program = (
        "import sys, widebench as wb, widebench.workflows.report, widebench.protocol.splits as splits;"
        "splits.make_splits(wb.Dataset([[row] for row in range(20)], ['a', 'b'] * 10), 5, 2, 0);"
        "wb.analyze(sys.argv[1]).verdict; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program, run.folder], text=True).split()
    assert "widebench.report.page.html" in loaded
    assert not {"sklearn", "scipy.stats"}.intersection(loaded)
