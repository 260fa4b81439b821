"""What the page says where results are mixed, failed, imputed, sparse or borrowed."""

import json
import re
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from report.runs import change_fits
from sklearn.linear_model import LogisticRegression
from support import Broken, Hungry, cohort, long_errors, shared

import widebench as wb
from widebench.models.catalogue import BUILTIN
from widebench.report.figures.dataset import fold_scores, predicted_against_true
from widebench.report.page.layout import Layout
from widebench.report.page.sections import answer, comparing, datasets, grid, methods
from widebench.report.page.sections.blocks import Facts, Text
from widebench.report.page.settings import PageSettings
from widebench.report.verdict.statements import placement, scope, sentences

QUICK = {"folds": 3, "repeats": 1, "jobs": 1, "progress": False}
NOISE = np.random.default_rng(0).normal(0, 0.02, (8, 3, 15))
LEVELS = np.array([[0.1], [0.3], [0.5]])


def said(section, analysis):
    blocks = list(section(analysis))
    texts = [text for block in blocks if isinstance(block, Text) for text in block.paragraphs]
    return " ".join(texts + [text for block in blocks if isinstance(block, Facts) for text in block.pairs.values()])


@pytest.fixture(scope="module")
def failing_run(tmp_path_factory):
    models = [wb.Model("sound", LogisticRegression()), wb.Model("broken", Broken()), wb.Model("hungry", Hungry())]
    data = wb.load(cohort(), "y", name="cohort")
    return wb.benchmark(data, models, samples=[20, "full"], out=tmp_path_factory.mktemp("run"), **QUICK)


@pytest.mark.parametrize("modality", [None, "chemistry"])
@pytest.mark.parametrize(
    ("metric", "label"),
    [(None, "macro-F1, RMSE"), ("rmse", "macro-F1, RMSE"), ("r2", "macro-F1, R²"), ("auroc", "AUROC, RMSE")],
)
def test_each_metric_option_of_mixed_tasks_shows_the_metrics_that_it_names(small_run, modality, metric, label):
    settings = PageSettings(wb.analyze(small_run, metric=metric, modality=modality))
    control = settings.controls["metric"]
    assert control.options[control.opening] == label
    for state in settings.states("metric"):
        used = settings.at(state | {"modality": ""}).standings.results.datasets["metric"]
        assert (used["three"], used["amount"]) == (
            ("macro_f1", "r2") if state["metric"] == "r2" else (state["metric"], "rmse")
        )


def test_a_page_opens_on_a_cell_that_only_the_regression_enters():
    data = [wb.load(cohort(), "y", name="small"), wb.load(cohort(160, classes=0), "y", name="large")]
    analysis = wb.analyze(wb.benchmark(data, "knn", samples=[20, 100], **QUICK))
    assert Layout(analysis).opening["metric"] == "macro_f1"
    assert "Mean RMSE" in wb.write_report(analysis).read_text("utf-8")


def test_a_failed_fit_is_not_drawn_as_the_models_predictions(failing_run):
    strict = dict(datasets.predictions(wb.analyze(failing_run), 0))
    assert [block.name for block in strict["sound"]] == ["confusion", "roc"]
    (note,) = strict["broken"]
    assert "failed in 3 of 3 folds" in note.paragraphs[0]
    confusion = dict(datasets.predictions(wb.analyze(failing_run, failures="adaptive"), 0))["hungry"][0]
    assert re.search("3 of 3 folds.* memory.* 20 ", confusion.caption)
    (chart,) = datasets.fold_scores(wb.analyze(failing_run), 0)
    assert re.search(r"failed.* broken \(3 of 3.* hungry \(3 of 3", chart.caption)


@pytest.mark.parametrize("failures", ["strict", "adaptive"])
def test_a_stand_in_is_no_point_of_a_learning_curve(failing_run, failures):
    assert set(wb.analyze(failing_run, failures=failures).trends()["model"]) == {"constant", "sound"}
    alone = wb.analyze(failing_run, failures=failures, exclude=["sound", "broken"])
    assert "training samples" not in " ".join(sentences(alone))


@pytest.mark.parametrize(("alpha", "level"), [(0.05, "95%"), (0.025, "97.5%"), (0.001, "99.9%")])
def test_an_interval_is_named_by_its_exact_level(alpha, level):
    table = pd.concat(long_errors(LEVELS + NOISE[[n]]).assign(features="full", samples=n) for n in (2, 4))
    analysis = wb.analyze(table, alpha=alpha, test_share=0.25)
    (chart,) = grid.learning_curves(analysis, analysis.curves())
    assert f" {level} interval " in sentences(analysis)[-1]
    assert f" {level} interval " in chart.caption


def test_failures_without_a_constant_to_stand_in_are_not_said_to_be_scored(failing_run):
    copy = wb.merge(failing_run, "copy")
    change_fits("copy", "UPDATE fits SET status = 'failed', reason = 'crash' WHERE model = 'constant'")
    analysis = wb.analyze(copy)
    analysis.grid()
    text = " ".join([said(methods.methods, analysis), *analysis.warnings])
    assert "15 failed and had no score" in text
    assert not re.search("took the score|takes? the constant model's", text)
    assert scope(analysis).startswith("1 dataset, 1 ranked model,")


def test_a_release_without_samples_reads_its_failures_without_warnings(failing_run):
    release = wb.export(failing_run, "release", samples=False)
    with warnings.catch_warnings(action="error"):
        assert "Fits failed for broken (3 of 3)" in " ".join(wb.analyze(release).warnings)


@pytest.mark.usefixtures("opening_settings_only")
def test_the_status_of_a_release_lists_its_failures(failing_run, cli):
    status = json.loads(cli("status", wb.export(failing_run, "release"), "--format", "json").out)
    found = [(row["model"], row["reason"], row["message"], row["units"]) for row in status["failures"]]
    assert found == [("broken", "exception", None, 6), ("hungry", "out_of_memory", None, 3)]


@pytest.mark.parametrize("offset", [0, 1e6, -1e9])
def test_a_figure_keeps_the_spread_of_values_with_an_offset(offset):
    values = offset + np.random.default_rng(0).normal(size=(2, 20))
    rows = pd.DataFrame(predicted_against_true(*values, np.ones(20, int))["data"]["values"])
    np.testing.assert_allclose(rows[["true", "predicted"]].T, values, rtol=0, atol=0.01)
    rows = fold_scores(["a", "b"], values, values.mean(1), "RMSE")["data"]["values"]
    np.testing.assert_allclose([row["folds"] for row in rows], values, rtol=0, atol=0.05)


@pytest.mark.parametrize("lacking", ["absent", "imputed"])
def test_a_model_measured_on_one_dataset_is_not_recommended(lacking):
    table = long_errors(LEVELS + NOISE)
    elsewhere = (table["model"] == "m0") & (table["dataset"] != "d00")
    analysis = wb.analyze(table[~elsewhere] if lacking == "absent" else table.assign(imputed=elsewhere))
    assert re.search(r"start with m1.* too few .*m0 \(1 of 8", said(answer.answer, analysis))
    assert "Elo (which the data do not pin down)" in placement(analysis, "m0")[0]


def test_imputed_results_are_not_stated_as_measured():
    table = long_errors(LEVELS + NOISE).assign(fit_seconds=1.0)
    analysis = wb.analyze(table.assign(imputed=(table["model"] == "m0") & (table["dataset"] != "d00")))
    (pairs,) = comparing.head_to_head(analysis, ["m0", "m1", "m2"])
    assert re.search("1 dataset, m0 .*better than m1 on 1.* 7 datasets .*imputed", pairs.sentences["0,1"])
    assert "Elo" not in pairs.sentences["0,1"]
    assert pairs.scores[0][1:] == ["-"] * 7
    assert re.search("360 evaluations.* 105 .*1 model.* imputed", said(methods.methods, analysis))
    assert set(analysis.cost()["model"]) == {"m1", "m2"}


def test_elo_is_described_only_where_there_are_ratings():
    alone = wb.analyze(long_errors(NOISE[:6, :1] + 1))
    assert said(answer.answer, alone).count("m0 is the only ranked model") == 1
    errors = NOISE[:6, :2] + 1
    errors[:3, 0] = errors[3:, 1] = np.nan
    strangers = wb.analyze(long_errors(errors))
    assert sentences(strangers)[0].startswith("No model has an Elo rating")
    assert "Elo" not in said(methods.methods, alone) + said(methods.methods, strangers)
    assert "with 95% intervals" in said(methods.methods, wb.analyze(long_errors(NOISE + 1)))


@pytest.mark.usefixtures("opening_settings_only")
def test_methods_name_filters_and_transforms_but_no_value_of_a_condition():
    table = cohort(classes=3).assign(site=["Oslo"] * 57 + ["Bergen"] * 3)
    table.loc[:, "gene0":"gene11"] = table.loc[:, "gene0":"gene11"].abs()
    data = wb.load(table, "y", name="c", where="site!=Bergen", classes=["case", "control"], transform="clr")
    run = wb.benchmark(data, "knn", **QUICK)
    release = wb.export(run, "release")
    for results in (run, release, wb.export(release, "scores-only", samples=False)):
        analysis = wb.analyze(results)
        text = said(methods.methods, analysis)
        assert re.search("3 samples [^.]*site[^.]* 19 samples [^.]*classes", text)
        assert "centred log-ratio" in text
        assert next(datasets.facts(analysis, "c")).pairs["Transform"] == "centred log-ratio"
    assert not any(b"Bergen" in path.read_bytes() for path in release.glob("*.*"))


def test_methods_word_the_kind_of_split_that_the_run_describes(small_run):
    analysis = wb.analyze(small_run)
    assert "5-fold cross-validation, repeated 2 times" in said(methods.methods, analysis)
    facts = analysis.result_set.facts
    facts.update({name: replace(about, splits="validation by site") for name, about in facts.items()})
    assert "5-fold validation by site" in said(methods.methods, analysis)


def test_results_from_a_baseline_are_credited_to_it_and_their_times_not_compared():
    data = wb.load(cohort(), "y", name="first")
    twins = [wb.Model(name, LogisticRegression()) for name in ("old", "new")]
    together = wb.analyze(wb.benchmark(data, twins, out="together", **QUICK))
    assert "The quickest is" in said(answer.answer, together)
    base = wb.benchmark(data, twins[:1], **QUICK)
    joined = wb.export(wb.benchmark(data, twins[1:], baseline=base.folder, **QUICK), "joined")
    analysis = wb.analyze(joined)
    assert re.search(r"of old [^.]*release first \(1 dataset", said(methods.methods, analysis))
    assert "The quickest is" not in said(answer.answer, analysis)
    assert "timed in different runs" in next(comparing.cost(analysis)).caption


def test_tabbench_bios_models_are_not_said_to_have_run_here():
    path = shared("results/native/tabbench_bio/results.sqlite")
    data = wb.Dataset(np.random.default_rng(0).normal(size=(100, 10_000)), ["control", "case"] * 50)
    text = said(methods.methods, wb.analyze(wb.benchmark(data, "knn", baseline=path, jobs=1, progress=False)))
    assert re.search(r"LR and RF [^.]*release tabbench_bio \(1 dataset[^.]* by tabbench-bio", text)
    assert ". knn ran on Python" in text


def test_the_cost_chart_says_which_datasets_it_uses(small_run):
    quickest, chart = comparing.cost(wb.analyze(small_run))
    name = wb.analyze(small_run).cost().query("fastest_within_two_points")["model"].item()
    assert f" is {name}, at " in quickest.paragraphs[0]
    assert all("macro-F1 on the 2 of 3 datasets" in text for text in (quickest.paragraphs[0], chart.caption))


def test_the_digest_of_a_models_weights_is_in_the_methods_and_the_units(monkeypatch):
    pretrained = replace(BUILTIN["knn"], weights_digests={"tiny.ckpt": "ab" * 32})
    monkeypatch.setitem(BUILTIN, "knn", pretrained)
    run = wb.benchmark(wb.load(cohort(), "y"), "knn", **QUICK)
    assert re.search(f"knn [^.]*{'ab' * 32}", said(methods.methods, wb.analyze(run)))
    assert run.units().dropna(subset="weights_sha256").groupby("model")["weights_sha256"].first().to_dict() == {
        "knn": "ab" * 32
    }
