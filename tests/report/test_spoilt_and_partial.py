"""What is said of a run that a finding spoils, of one that was stopped, and of what was put right."""

import html
import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from report.runs import change_fits, followed
from support import cohort

import widebench as wb
from widebench.store.checksums import seal

pytestmark = pytest.mark.usefixtures("opening_settings_only")
QUICK = {"folds": 3, "jobs": 1, "progress": False}
MODELS = ["linear", "knn", "ridge-cv"]
FAULT = "c: the plate alone predicts the target. Hold out each plate in turn."


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return wb.benchmark(wb.load(cohort(), "y", name="c"), MODELS, out=tmp_path_factory.mktemp("run"), **QUICK)


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    data = [wb.load(cohort(seed=seed), "y", name=name) for seed, name in enumerate("abc")]
    return wb.benchmark(data, MODELS[:2], repeats=1, out=tmp_path_factory.mktemp("three"), **QUICK)


def with_finding(run, **finding):
    """A copy in which the dataset c has this finding."""
    shutil.copytree(run.folder, "run")
    with closing(sqlite3.connect("run/run.sqlite")) as db, db:
        stored = json.dumps([{"kind": "batch_confounding", "message": FAULT, **finding}])
        db.execute("UPDATE datasets SET findings = ? WHERE name = 'c'", [stored])
        seal(db)
    return "run"


def without(run, units):
    """A copy in which these units are pending."""
    shutil.copytree(run.folder, "run")
    change_fits("run", f"DELETE FROM fits WHERE key IN (SELECT fit FROM units WHERE {units})")
    return "run"


def written(cli, run):
    """The page and each file for a paper, as text."""
    assert cli("report", run, "--out", "r.html", "--figures", "f").code == 0
    page = re.sub(r"<(script|style).*?</\1>", "", Path("r.html").read_text("utf-8"), flags=re.DOTALL)
    return {"page": html.unescape(page)} | {path.name: path.read_text("utf-8") for path in Path("f").rglob("*.*")}


@pytest.mark.parametrize("finding", [{"severity": "error", "action": "withhold"}, {"severity": "error"}])
def test_a_spoilt_score_is_offered_nowhere(finished, cli, finding):
    run, sound = with_finding(finished, **finding), wb.analyze(finished)
    result = json.loads(cli("analyze", run, "--format", "json", "--show", "cost,calibration").out)
    (row,) = result["estimate"]
    assert (row["recommended"], row["better_than_chance"], row["spoilt_by"]) == (False, False, "batch_confounding")
    assert (result["verdict"][0], result["clinical"], result["calibration"]) == (FAULT, [], [])

    out, files = cli("analyze", run).out, written(cli, run)
    assert out.index(FAULT) < out.index("No model can be recommended")
    assert "freeze" not in out
    assert FAULT in files["page"]
    assert "No score on c may be reported" in files["methods.txt"]
    assert not any(name.endswith(".svg") for name in files)
    texts = [out, json.dumps(result), cli("analyze", run, "--format", "csv").out, *files.values()]
    scores = [*sound.leaderboard["mean_score"], *sound.estimate[["apparent", "corrected", "low"]].iloc[0]]
    spoilt = {text for score in scores for text in (f"{score:.3f}", str(score)[:5], str(1 - score)[:7])}
    assert [(score, text[:60]) for score in spoilt for text in texts if score in text] == []


def test_a_spoilt_dataset_is_left_out_of_a_ranking_but_its_release_verifies(three):
    run = with_finding(three, severity="error", action="withhold")
    result = wb.analyze(run)
    assert result.estimate.set_index("dataset")["recommended"].to_dict() == {"a": True, "b": True, "c": False}
    assert set(result.scores["dataset"]) == set(result.clinical["dataset"]) == {"a", "b"}
    expected = three.scores().query("dataset != 'c'").groupby("model")["macro_f1"].mean()
    means = result.leaderboard.set_index("model")["mean_score"]
    assert means.to_dict() == pytest.approx(expected[means.index].to_dict())
    assert result.verdict[0] == FAULT
    assert not any(name.startswith("c/") for name in result.figures)
    assert wb.verify(wb.export(run, "release")).ok


def test_a_fix_is_said_above_the_answer_and_in_the_methods_and_is_no_doubt(finished, cli):
    message = "c: each patient has two rows. They are kept in one fold. (--accept repeated_people undoes this.)"
    run = with_finding(finished, severity="info", action="fix", message=message)
    outcome, files = cli("analyze", run), written(cli, run)
    assert outcome.out.index(f"Put right: {message[3:]}\n") < outcome.out.index("What to use")
    assert (outcome.err, "raised warnings" in outcome.out) == ("", False)
    assert f"Put right: {message[3:]}" in files["page"]
    assert "They are kept in one fold." in files["methods.txt"]
    assert "--accept" not in files["methods.txt"]


def test_a_stopped_run_gives_the_verdict_of_its_whole_repeats_marked_everywhere(finished, cli):
    run = without(finished, "fold > 4 OR (fold = 4 AND model = 'knn')")
    short = wb.analyze(wb.benchmark(wb.load(cohort(), "y", name="c"), MODELS, repeats=1, out="short", **QUICK))
    result = wb.analyze(run)
    assert (short.partial, result.partial.repeats, result.partial.models_left_out) == (None, {"c": 1}, [])
    pd.testing.assert_frame_equal(result.estimate, short.estimate.assign(partial=True))
    pd.testing.assert_frame_equal(result.comparisons, short.comparisons)

    mark = "the run has done 19 of 36 fits, so this result rests on 1 of 3 repeats"
    out, files = cli("analyze", run).out, written(cli, run)
    assert out.index(mark) < out.index("Use ")
    assert "freeze" not in out
    assert mark in json.loads(cli("analyze", run, "--format", "json").out)["partial"]["message"]
    assert mark in cli("analyze", run, "--format", "csv").err
    assert all(mark in files[name] for name in ("page", "methods.txt", "differences.tex"))
    assert pd.read_csv("f/captions.csv")["caption"].str.contains(mark).all()
    assert "3-fold cross-validation, run once" in files["methods.txt"]


@pytest.mark.parametrize(
    ("pending", "repeats", "left_out"),
    [
        ("model = 'knn' AND fold > 0", 3, ["knn"]),  # a model is being added
        ("model = 'knn' AND fold > 2", 3, ["knn"]),
        ("model = 'knn' AND fold > 5", 2, []),
        ("fold > 5 AND model != 'constant'", 2, []),  # a repeat is being added
        ("model = 'knn' OR fold > 3", 1, ["knn"]),
    ],
)
def test_the_verdict_is_on_the_models_that_are_whole(finished, pending, repeats, left_out):
    result = wb.analyze(without(finished, pending))
    assert (result.partial.repeats["c"], result.partial.models_left_out) == (repeats, left_out)
    assert result.estimate[["repeats", "candidates"]].iloc[0].tolist() == [repeats, 3 - len(left_out)]
    assert set(result.scores["folds"]) == {3 * repeats}
    assert all(f"leaves out {name}" in result.verdict[0] for name in left_out)
    assert result.verdict[1].startswith("Of the models that have finished, use" if left_out else "Use")


def test_with_no_whole_repeat_nothing_is_concluded(finished, cli):
    outcome = cli("analyze", without(finished, "fold > 1 AND model != 'constant'"))
    assert outcome.code == 2
    assert re.search("no model has finished a whole repeat.* says nothing.* command again", outcome.err)
    assert "--include" not in outcome.err


def test_an_unfinished_run_rules_nothing_out():
    table = cohort(400, columns=3).assign(gene0=range(400), gene1=0.5, gene2=1.5)[["y", "gene0"]]
    noise = wb.load(table.assign(gene0=table["gene0"] // 2 % 7), "y", name="c")
    run = wb.benchmark(noise, ["linear", "knn"], repeats=1, out="whole", **QUICK)
    assert "is ruled out" in " ".join(wb.analyze(run).verdict)
    assert "ruled out" not in " ".join(wb.analyze(without(run, "model = 'knn'")).verdict)


@pytest.mark.parametrize(
    ("pending", "datasets", "models"),
    [("dataset = 'c' AND model = 'knn' AND fold = 2", "ab", 2), ("model = 'knn' AND fold = 2", "abc", 1)],
)
def test_a_stopped_benchmark_stands_on_whole_comparisons(three, pending, datasets, models):
    result = wb.analyze(without(three, pending))
    assert result.frontier.groupby("dataset").size().to_dict() == dict.fromkeys(datasets, models)
    assert result.verdict[0].startswith("Partial")


def test_a_stopped_grid_opens_at_a_cell_that_is_whole():
    run = wb.benchmark(wb.load(cohort(), "y"), "knn", samples=[20, "full"], repeats=1, out="whole", **QUICK)
    result = wb.analyze(without(run, "samples = 'full' AND fold > 0"))
    assert (result.settings["cell"], result.partial.fits_done) == ("fullx20", 8)


def test_an_analysis_starts_from_the_options_that_the_run_keeps(cli):
    run = wb.benchmark(wb.load(cohort(), "y"), "linear", repeats=1, specificity=0.8, prevalence=0.1, **QUICK)

    def point(**given):
        return [wb.analyze(run, **given).settings[name] for name in ("threshold", "specificity", "prevalence")]

    assert (point(), point(threshold=0.3)) == ([None, 0.8, 0.1], [0.3, None, 0.1])
    assert point(specificity=0.9, prevalence=0.2) == [None, 0.9, 0.2]
    assert cli("analyze", run.folder).out.endswith(f"widebench freeze {run.folder} --out model.wb\n")
    assert "--threshold 0.3 --out" in cli("analyze", run.folder, "--threshold", 0.3).out

    data = wb.load(followed(), time="years", event="died")
    run = wb.benchmark(data, "linear", repeats=1, horizon=4, out="survival", **QUICK)
    assert "The horizon is at time 4." in written(cli, run.folder)["page"]
