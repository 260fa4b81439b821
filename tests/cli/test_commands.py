import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import cohort, long_errors

import widebench as wb
from widebench.analysis.result import TABLES

RUN = ["run", "cohort.csv", "--target", "y"]


@pytest.fixture(autouse=True)
def _a_table(_work_in_a_scratch_folder):
    cohort(groups=20).assign(site=["a", "b", "c"] * 20).to_csv("cohort.csv", index=False)


def test_help_imports_no_model_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "widebench", "--help"], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"sklearn", "lightgbm", "xgboost", "scipy", "numpy", "pandas"}


def test_a_table_goes_in_and_a_verdict_comes_out(cli):
    outcome = cli(*RUN, "--group", "patient", "--models", "linear,knn")
    assert outcome.code == 0
    for statement in ("The task is classification", "by 20 groups"):
        assert statement in outcome.err
    best = wb.analyze("runs/cohort").estimate.iloc[0]
    sentence = f"{best.model} has AUROC {best.corrected:.3f} (95% interval {best.low:.3f} to {best.high:.3f})"
    assert sentence in outcome.out
    assert sentence in Path("runs/cohort/report.html").read_text("utf-8")

    again = cli("run", "runs/cohort/study.toml")
    assert again.out == outcome.out
    assert "45 of them are already in" in again.err


@pytest.mark.usefixtures("no_page")
def test_a_study_file_has_columns_for_each_dataset_and_paths_from_its_folder(cli):
    Path("project").mkdir()
    cohort(classes=0).rename(columns={"y": "dose"}).to_parquet("project/doses.parquet")
    Path("project/mine.py").write_text("from sklearn.svm import SVR\nsvr = SVR()\n")
    Path("project/trial.toml").write_text("""
target = "y"
models = ["knn", "mine.py:svr"]
repeats = 2
[[datasets]]
data = "../cohort.csv"
group = "patient"
ignore = ["gene11"]
[[datasets]]
data = "doses.parquet"
target = "dose"
""")
    outcome = cli("run", "project/trial.toml", "--repeats", 1)
    assert "Skipped on cohort: svr, as the model does not do classification." in outcome.err
    assert "Leaderboard" in outcome.out
    run = wb.open_run("runs/trial")
    mean = run.scores().query("dataset == 'cohort' and model == 'knn'")["macro_f1"].mean()
    assert f"cohort, knn: macro-F1 {mean:.3f}" in outcome.err
    described = {name: (d.task, d.facts.features, d.groups is not None, d.repeats) for name, d in run.datasets.items()}
    assert described == {"cohort": ("classification", 11, True, 1), "doses": ("regression", 12, False, 1)}


def test_reading_options_are_saved_with_the_run_and_its_warnings_reach_the_report(cli):
    Path("project").mkdir()
    table = cohort(rows=66, groups=22).assign(kind=["QC"] * 6 + ["sample"] * 60, plate=lambda t: t["y"].str[:2])
    table.set_index("sample_id").filter(like="gene").abs().T.to_csv("project/genes.tsv", sep="\t")
    table.drop(columns=table.filter(like="gene")).to_csv("project/about.csv", index=False)
    Path("project/trial.toml").write_text(
        'models = "knn"\nrepeats = 1\nlabels = "about.csv"\ntarget = "y"\nwhere = "kind!=QC"\n'
        '[[datasets]]\ndata = "genes.tsv"\ntransform = "log1p"\ntranspose = true\n'
    )
    first = cli("run", "project/trial.toml", "--batch", "plate", "--positive", "case", "--classes", "case,control")
    assert "genes: 60 samples x 12 features" in first.err
    for warning in ("Rows that share one are kept together", "No batch has two targets"):
        assert warning in first.err
        assert warning in Path("runs/trial/report.html").read_text("utf-8")
    assert wb.open_run("runs/trial").datasets["genes"].positive == "case"
    again = cli("run", "runs/trial/study.toml")
    assert (again.out, "10 of them are already in" in again.err) == (first.out, True)
    assert "No batch has two targets" in again.err
    assert wb.open_run("runs/trial").datasets["genes"].positive == "case"


def test_check_prints_the_published_json_and_its_findings(cli):
    command = ["check", "cohort.csv", "--target", "y", "--quick"]
    result = json.loads(cli(*command, "--format", "json").out)
    described = {"samples": 60, "features": 12, "task": "classification", "classes": {"case": 30, "control": 30}}
    assert result.items() >= {**described, "missing_share": 0, "eligible": False}.items()
    assert result["reasons"] == ["too_few_samples", "too_few_features"]
    assert pd.read_csv(io.StringIO(cli(*command, "--format", "csv").out)).to_dict("records") == result["findings"]
    outcome = cli(*command)
    assert "Put right: The column 'patient' has 20 values for 60 rows" in outcome.out
    assert "registry" not in outcome.out
    assert (outcome.code, "patient" in cli(*command, "--group", "patient").out) == (0, False)


@pytest.mark.usefixtures("no_page")
def test_a_users_own_study_file_is_never_overwritten(cli):
    text = '# mine\nout = "."\nmodels = "constant"\ntarget = "y"\ndatasets = ["cohort.csv"]\n'
    Path("study.toml").write_text(text)
    assert cli("run", "study.toml").code == 0
    assert Path("study.toml").read_text() == text


def test_a_dry_run_lists_the_work_and_writes_nothing(cli):
    work = pd.read_csv(io.StringIO(cli(*RUN, "--grid", "paper", "--dry-run", "--format", "csv").out))
    assert len(work) == 28 * 7
    # Only the budgets 20 and full bind, and every cap leaves all 12 columns.
    assert (work["skipped"].sum(), work["fits_to_do"].sum()) == (4 * 5 * 7 * 15, 2 * 7 * 15)
    assert work.loc[work["fits_to_do"] > 0, "memory_mb"].between(50, 2000).all()
    assert not Path("runs").exists()


def test_slow_forests_are_named_before_any_fit(cli, monkeypatch):
    # By the cost formulas alone: timed trials can put the two forests in either order.
    monkeypatch.setattr("widebench.engine.estimates.trial_fits", lambda *_: [])
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(3, size=(400, 4000), dtype=np.int8)).add_prefix("snp")
    table.assign(y=rng.normal(size=400)).to_parquet("snps.parquet")
    err = cli("run", "snps.parquet", "--target", "y", "--models", "standard", "--dry-run", "--jobs", 1).err
    assert "random-forest and extra-trees will take most of the time" in err
    assert "--models linear,knn,lightgbm,xgboost" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "cohort.csv"], "Name the column to predict with --target"),
        (["run", "cohrot.csv", "--target", "y"], "Did you mean 'cohort.csv'?"),
        (["run", "cohort.csv", "--target", "gene_1"], "no column 'gene_1'. Did you mean 'gene1'?"),
        (["run", "cohort.csv", "--target", "sample_id"], "0 classes of at least 5"),
        (["run", "cohort.csv", "cohort.csv", "--target", "y"], "Two datasets are named 'cohort'"),
        ([*RUN, "--group", "site", "--accept", "repeated_people"], "3 groups, too few for 5 folds"),
        ([*RUN, "--models", "randomforest"], "no model 'randomforest'. Did you mean 'random-forest'?"),
        ([*RUN, "--task", "regression"], "must be numbers for regression"),
        ([*RUN, "--task", "regress"], "no task 'regress'"),
        ([*RUN, "--metric", "auc"], "Did you mean 'auroc'?"),
        ([*RUN, "--features", "10,000"], "without a thousands separator"),
        ([*RUN, "--folds", "1"], "folds cannot be 1"),
        ([*RUN, "--out", "cohort.csv"], "Cannot write a run to cohort.csv"),
        ([*RUN, "--refit", "svm"], "no model in this study named 'svm'"),
        ([*RUN, "--labels", "cohrot.csv"], "no file of labels 'cohrot.csv'. Did you mean 'cohort.csv'?"),
        ([*RUN, "--transform", "log"], "no transform 'log'"),
        (["check", "cohort.csv"], "Name the column to predict with --target"),
        (["run", "absent.toml"], "Cannot read the study"),
        (["status", "absent"], "is not a run"),
    ],
)
def test_a_mistake_gets_exit_2_and_a_sentence(cli, arguments, message):
    outcome = cli(*arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('modles = ["knn"]', "'modles' is not a setting. Did you mean 'models'?"),
        ('[[datasets]]\ndata = "cohort.csv"\nfolds = 3', "Move it above the first [[datasets]]"),
        ('[[datasets]]\ntarget = "y"', "a dataset has no 'data'"),
        ("target = y", "not valid TOML"),
        ("folds = 3", "names no data"),
    ],
)
def test_a_mistake_in_a_study_is_named(cli, text, message):
    Path("study.toml").write_text(text)
    outcome = cli("run", "study.toml")
    assert (outcome.code, message in outcome.err) == (2, True)


def test_analyze_prints_the_published_json(cli, small_run):
    result = json.loads(cli("analyze", small_run.folder, "--cell", "5x20", "--metric", "auroc", "--format", "json").out)
    settings = {
        "cell": "5x20",
        "metric": "auroc",
        "test": "calibrated",
        "alpha": 0.05,
        "anchor": "mean",
        "unit": "dataset",
    }
    assert result["settings"].items() >= {**settings, "failures": "strict"}.items()
    assert set(result["leaderboard"][0]) >= {
        *("model", "family", "elo", "elo_low", "elo_high", "datasets", "mean_score", "mean_rank", "harmonic_rank"),
        *(
            "win_rate",
            "normalized_score",
            "improvability",
            "irreplaceable",
            "sufficient",
            "redundant",
            "fallible",
            "missing",
        ),
    }
    published = ["dataset", "model", "status", "significant_rank", "mean_error", "confirmed"]
    assert list(result["frontier"][0])[:6] == published
    scores = small_run.scores().query("features == 5 and samples == 20")
    for row in result["leaderboard"]:
        own = scores[scores["model"] == row["model"]]
        assert row["mean_score"] == pytest.approx(own.groupby("dataset")["auroc"].mean().mean())
    assert {row["metric"] for row in result["scores"]} == {"auroc", "rmse"}


def test_analyze_says_which_cell_it_took(cli, small_run):
    assert "all features and all training samples (one of 4 sizes tried)" in cli("analyze", small_run.folder).out
    assert "Choose from 5x20, fullx20, 5xfull and fullxfull" in cli("analyze", small_run.folder, "--cell", "5x500").err


def test_names_are_not_read_as_markup_or_split_at_a_bracketed_comma(cli):
    names = ["[red]one", "two (best, 4h)", "three"]
    long_errors(np.random.default_rng(0).random((6, 3, 5)), names).to_parquet("errors.parquet")
    out = cli("analyze", "errors.parquet", "--reference", "two (best, 4h),three").out
    assert "[red]one" in out
    assert "two (best, 4h) (reference)" in out


@pytest.mark.usefixtures("no_page")
def test_report_models_and_datasets_answer(cli, small_run):
    assert cli("report", small_run.folder, "--out", "page.html").out == "page.html\n"
    assert [row["model"] for row in json.loads(cli("models", "--format", "json").out)["models"]][:2] == [
        "constant",
        "linear",
    ]
    listed = json.loads(cli("datasets", "list", "--format", "json").out)["datasets"]
    assert sum("starter" in entry["suite"].split() for entry in listed) == 34
    assert 'licence = "BSD"' in cli("datasets", "show", "khan").out


def test_flags_hold_for_every_dataset_of_a_study_and_ignored_columns_add_up(cli):
    Path("study.toml").write_text('ignore = "gene1"\n[[datasets]]\ndata = "cohort.csv"\ntarget = "y"\nignore = "gene2"')
    err = cli("run", "study.toml", "--target", "gene0", "--ignore", "gene3", "--dry-run").err
    assert "The task is regression" in err
    assert "Ignored: gene1, gene3 and gene2." in err


@pytest.mark.usefixtures("no_page")
def test_a_metric_that_does_not_apply_is_pointed_out(cli):
    cohort(seed=1).to_csv("other.csv", index=False)
    err = cli(*RUN, "other.csv", "--models", "knn", "--repeats", 1, "--metric", "r2").err
    assert "r2 applies to none of the datasets, so the ranking is by macro_f1" in err


NEEDING_OTHER_RUNS = {
    *("tuning", "automl", "metric-correlations", "fallbacks", "dropped", "cohorts", "cohort-means"),
    *("horizons", "risk-groups", "added-value", "block-value", "signature", "panel-sizes", "failed-fits", "findings"),
    *("classes", "cohort-measures", "try-first"),
}


@pytest.mark.parametrize("view", sorted({name.replace("_", "-") for name in TABLES} - NEEDING_OTHER_RUNS))
def test_every_table_prints_in_every_format(cli, small_run, view):
    command = ["analyze", small_run.folder, "--show", view]
    records = json.loads(cli(*command, "--format", "json").out)[view.replace("-", "_")]
    table = pd.read_csv(io.StringIO(cli(*command, "--format", "csv").out))
    assert (len(table), list(table)) == (len(records), list(records[0]))
    assert str(table.iat[0, 0]) in cli(*command).out


def test_a_table_is_read_by_flags_and_a_model_is_asked_what_it_adds(cli):
    long_errors([[np.arange(6) + 1, np.arange(6) + 9]]).set_axis(list("abcd"), axis=1).to_csv("t.csv")
    flags = ["--dataset-column", "a", "--model-column", "b", "--fold-column", "c", "--value-column", "d"]
    outcome = cli(
        "analyze", "t.csv", *flags, "--direction", "higher", "--adds", "m1", "--format", "csv", "--report", "r.html"
    )
    assert outcome.out.splitlines()[1] == "d00,extends,,d,11.5,m0,3.5"
    assert "m1 scores best" in Path("r.html").read_text("utf-8")


def test_csv_is_utf_8_whatever_the_systems_encoding(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    long_errors([[[1, 2], [3, 4]]], ["λ-net", "forêt"]).to_csv("t.csv", index=False)
    printed = subprocess.check_output([sys.executable, "-m", "widebench", "analyze", "t.csv", "--format", "csv"])
    assert pd.read_csv(io.BytesIO(printed))["model"].tolist() == ["λ-net", "forêt"]


def test_an_option_that_no_table_uses_is_refused(cli, small_run):
    outcome = cli("analyze", small_run.folder, "--cells", "5x20")
    assert (outcome.code, "choose one cell with --cell" in outcome.err) == (2, True)
