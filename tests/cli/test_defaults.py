"""What the plain command means for one table and for a benchmark, and what a run's folder remembers."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from support import cohort

import widebench as wb
from widebench.models.catalogue import SETS
from widebench.protocol.eligibility import eligible
from widebench.store.description import describe

pytestmark = pytest.mark.usefixtures("no_page")

FIXTURES = Path(__file__).parents[1] / "compatibility"
RUN = ["run", "t.csv", "--target", "y"]
QUICK = ["--models", "knn", "--folds", 3, "--repeats", 1]


def table(**sizes):
    """Noise, with classes of these sizes."""
    labels = [label for label, size in sizes.items() for _ in range(size)]
    return pd.DataFrame(np.random.default_rng(0).normal(size=(len(labels), 6))).add_prefix("gene").assign(y=labels)


def survival(rows=60):
    rng = np.random.default_rng(0)
    return table(a=rows).drop(columns="y").assign(months=rng.uniform(1, 50, rows), died=np.arange(rows) % 3 > 0)


def planned_models(cli, *arguments):
    outcome = cli(*arguments, "--dry-run", "--format", "json")
    assert outcome.code == 0, outcome.err
    return {row["model"] for row in json.loads(outcome.out)["models"]} - {"constant"}


@pytest.fixture
def no_trials(monkeypatch):
    monkeypatch.setattr("widebench.engine.estimates.trial_fits", lambda *_: [])


@pytest.mark.usefixtures("no_trials")
def test_one_table_gets_auto_and_a_benchmark_the_standard_models(cli):
    table(a=20, b=20).to_csv("t.csv", index=False)
    table(a=21, b=20).to_csv("u.csv", index=False)
    Path("one.toml").write_text('target = "y"\ndatasets = ["t.csv"]')
    standard = set(SETS["standard"]) - {"constant"}
    assert "blend" in planned_models(cli, *RUN) == planned_models(cli, "run", "one.toml")
    assert planned_models(cli, *RUN, "u.csv") == planned_models(cli, *RUN, "--grid", "paper") == standard


@pytest.mark.parametrize(
    ("sizes", "more", "metric", "classes"),
    [
        ({"a": 30, "b": 6}, [], "auroc", ["a", "b"]),
        ({"a": 20, "b": 20, "c": 5, "d": 4}, [], "macro_f1", ["a", "b", "c"]),
        ({"a": 20, "b": 20, "c": 9}, ["--smallest-class", 10], "auroc", ["a", "b"]),
        ({"a": 20, "b": 20, "c": 9}, ["--grid", "paper", "--samples", "full"], "macro_f1", ["a", "b"]),
        ({"a": 20, "b": 20}, ["--metric", "mcc"], "mcc", ["a", "b"]),
    ],
)
def test_the_metric_and_the_classes_follow_from_what_is_run(cli, sizes, more, metric, classes):
    table(**sizes).to_csv("t.csv", index=False)
    assert json.loads(cli(*RUN, *QUICK, *more, "--format", "json").out)["settings"]["metric"] == metric
    about = describe([wb.open_run("runs/t")])["datasets"]["t"]
    assert [one["label"] for one in about["classes"]] == classes
    assert about.get("left_out_classes", []) == [label for label in sizes if label not in classes]


class LabelsOnly(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[(X[:, 0] < 0.75).astype(int)]


def test_a_model_that_gives_only_labels_is_not_ranked_by_auroc():
    run = wb.benchmark(wb.load(cohort(), "y"), [LabelsOnly(), "knn"], repeats=1, progress=False)
    assert wb.analyze(run).settings["metric"] == "macro_f1"


def test_a_small_class_counts_its_groups_and_needs_two_cohorts():
    rows = table(a=30, b=30, c=6)
    X, y, each = rows.drop(columns="y"), rows["y"], np.arange(66)
    assert eligible(wb.Dataset(X, y, each)).classes.tolist() == ["a", "b", "c"]
    assert eligible(wb.Dataset(X, y, cohorts=each % 2)).classes.tolist() == ["a", "b", "c"]
    paired = eligible(wb.Dataset(X, y, each // 2))
    assert paired.classes.tolist() == ["a", "b"]
    assert "'c' (6 rows in 3 groups)" in paired.findings[-1].message
    assert eligible(wb.Dataset(X, y, cohorts=np.where(y == "c", 0, each % 2))).classes.tolist() == ["a", "b"]


def test_classes_that_are_left_out_are_said_in_one_line_with_the_way_to_keep_them(cli):
    table(a=30, b=30, c=3, d=3).to_csv("t.csv", index=False)
    (line,) = [line for line in cli(*RUN, *QUICK).err.splitlines() if "'c' (3 rows)" in line]
    assert "--classes rare=c+d,a,b" in line


@pytest.mark.parametrize(
    ("sizes", "why"),
    [({"a": 12, "b": 12, "c": 4, "d": 4}, "25% of the table"), ({"a": 30, "b": 30, "Normal": 4}, "class of controls")],
)
def test_it_asks_before_it_answers_another_question_and_each_answer_works(cli, sizes, why):
    table(**sizes).to_csv("t.csv", index=False)
    asked = cli(*RUN, *QUICK)
    assert (asked.code, why in asked.err, Path("runs").exists()) == (2, True, False)
    assert cli(*RUN, "--dry-run").code == 2
    commands = [shlex.split(line)[1:] for line in asked.err.splitlines() if line.startswith("    widebench run")]
    assert len(commands) == 1 + ("d" in sizes)
    for number, command in enumerate(commands):
        assert cli(*command, "--out", number).code == 0


def test_a_folder_goes_on_as_it_was_begun(cli):
    table(a=30, b=30, c=7).to_csv("t.csv", index=False)
    begun = ["--seed", 4, "--metric", "mcc", "--samples", "20,full", "--smallest-class", 8, "--positive", "a"]
    first = cli(*RUN, *QUICK, *begun)
    units = wb.open_run("runs/t").units()
    for _ in range(2):
        again = cli(*RUN)
        assert "goes on with --models knn --samples 20,full --folds 3 --repeats 1 --seed 4 --metric mcc" in again.err
        assert again.out == first.out
    pd.testing.assert_frame_equal(wb.benchmark(wb.load("t.csv", "y"), progress=False).units(), units)
    assert "--smallest-class was 8 and is 5" in cli(*RUN, "--smallest-class", 5).err
    assert cli(*RUN, "--models", "linear").code == 0
    assert wb.open_run("runs/t").units().groupby("model").size().to_dict() == {"constant": 6, "knn": 6, "linear": 6}


@pytest.mark.parametrize("version", [1, 2])
def test_a_folder_of_an_older_version_keeps_the_papers_protocol(cli, version):
    shutil.copytree(FIXTURES / f"format-{version}", ".", dirs_exist_ok=True)
    table(a=20, b=20, c=9).to_csv("t.csv", index=False)
    run = wb.benchmark(wb.load("t.csv", "y"), "ridge-cv", out="run", progress=False)
    assert (run.settings.metric, run.settings.folds, run.datasets["t"].classes) == (None, 3, ["a", "b"])


def test_a_run_keeps_its_threshold_through_resuming_merging_exporting_and_a_baseline(cli):
    cohort().to_csv("t.csv", index=False)
    assert cli(*RUN, *QUICK, "--threshold", 0.3, "--prevalence", 0.1).code == 0
    assert cli(*RUN, "--specificity", 0.8).code == cli(*RUN).code == 0
    other = wb.benchmark(wb.load("t.csv", "y"), "linear", folds=3, repeats=1, out="other", progress=False)
    merged = wb.merge([other, "runs/t"], "merged")
    wb.export(merged, "release")
    added = wb.benchmark(models="ridge-cv", baseline="release", progress=False)
    point = {"specificity": 0.8, "prevalence": 0.1}
    assert [describe([run])["point"] for run in (wb.open_run("runs/t"), merged, added)] == [point] * 3
    assert (
        json.loads(wb.export(merged, "bare", samples=False).joinpath("manifest.json").read_text())["run"]["point"]
        == point
    )
    wb.benchmark(wb.load("t.csv", "y"), threshold=0.4, out="other", progress=False)
    with pytest.raises(wb.UserError, match="differ in their --specificity and --threshold"):
        wb.merge(["other", "runs/t"], "disputed")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("t.csv --target y --threshold 50", "Give a share between 0 and 1"),
        ("t.csv --target y --threshold 0.5 --specificity 0.9", "Give one of them"),
        ("t.csv --target y --prevalence 0.1", "without a positive class"),
        ("t.csv --target y --horizon 12", "needs a time to an event"),
        ("t.csv --target y --time-unit days", "needs a time to an event"),
        ("s.csv --time months --event died --horizon 365", "outside the follow-up"),
        ("s.csv --time months --event died --horizon nan", "Give a time above 0"),
    ],
)
def test_a_point_that_cannot_be_used_is_refused_before_any_fit(cli, arguments, message):
    table(a=20, b=20, c=20).to_csv("t.csv", index=False)
    survival().to_csv("s.csv", index=False)
    outcome = cli("run", *arguments.split())
    assert (outcome.code, message in outcome.err, Path("runs").exists()) == (2, True, False)


def test_a_batch_that_spoils_a_run_is_not_forgotten_by_resuming_or_merging(cli):
    table(a=30, b=30).assign(when=["spring"] * 30 + ["autumn"] * 30).to_csv("t.csv", index=False)
    assert cli(*RUN, *QUICK, "--ignore", "when", "--out", "unaware").code == 0
    assert cli(*RUN, *QUICK, "--batch", "when").code == cli(*RUN, "--ignore", "when").code == 0
    assert not wb.open_run("unaware").datasets["t"].is_spoilt
    for results in ("runs/t", ["runs/t", "unaware"], ["unaware", "runs/t"], wb.merge(["unaware", "runs/t"], "both")):
        assert wb.analyze(results).estimate["spoilt_by"].item() == "batch_confounding"


def test_an_older_folder_whose_data_is_now_put_right_is_refused_with_the_reason(cli, monkeypatch):
    cohort(groups=20).to_csv("t.csv", index=False)
    with monkeypatch.context() as patch:
        patch.setattr("widebench.store.writer.__version__", "0.1.0")
        assert cli(*RUN, *QUICK, "--accept", "all").code == 0
    outcome = cli(*RUN)
    refusal = outcome.err.partition("Error: ")[2]
    assert outcome.code == 2
    assert all(words in refusal for words in ("older widebench", "'patient'", "another --out"))


def test_a_run_keeps_its_unit_of_time(cli):
    survival().to_csv("s.csv", index=False)
    command = ["run", "s.csv", "--time", "months", "--event", "died", "--models", "linear", "--repeats", 1]
    assert cli(*command, "--time-unit", "months").code == 0
    assert "--time-unit months" in cli(*command).err
    assert describe([wb.merge(["runs/s"], "merged")])["point"] == {"time_unit": "months"}
