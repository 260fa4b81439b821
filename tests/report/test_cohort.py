"""One cohort's verdict, in the terminal, the JSON, the page and the files for a paper."""

import html
import io
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from report.runs import change_fits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score
from support import Broken, cohort, long_errors

import widebench as wb
from widebench.analysis.cohort.evidence import mean_roc
from widebench.report.figures.dataset import confusion_matrix
from widebench.report.figures.estimates import calibration
from widebench.report.figures.ranking import ranges
from widebench.report.figures.style import family_colours
from widebench.report.page.files import picture
from widebench.report.page.sections import datasets, methods
from widebench.report.page.settings import PageSettings
from widebench.report.verdict import verdict
from widebench.report.verdict.tables import best_by_dataset
from widebench.tasks import METRICS
from widebench.tasks.predictions import Predictions
from widebench.tasks.task import HeldOut

pytestmark = pytest.mark.usefixtures("opening_settings_only")
QUICK = {"folds": 3, "repeats": 1, "jobs": 1, "progress": False}
NOISE = np.random.default_rng(0).normal(0, 0.02, (8, 3, 15))


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    """Three sites with both classes and one with controls alone, ranked by AUROC, with a model that always fails."""
    table = cohort(90).assign(site=np.repeat(["north", "south", "west"], 30)).replace({"y": {"case": "tumour"}})
    table.loc[table.index[table["y"] == "control"][:6], "site"] = "clinic"
    models = ["linear", "knn", wb.Model("broken", Broken())]
    data, out = wb.load(table, "y", cohort="site", name="sites"), tmp_path_factory.mktemp("sites")
    return wb.benchmark(data, models, metric="auroc", out=out, jobs=1, progress=False)


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    data, out = wb.load(cohort(), "y", name="grid"), tmp_path_factory.mktemp("grid")
    models = ["linear", wb.Model("broken", Broken())]
    return wb.benchmark(data, models, features=[5, 2000], samples=[20, "full"], out=out, **QUICK)


def methods_of(results):
    return " ".join(next(methods.methods(wb.analyze(results))).paragraphs)


def test_the_terminal_the_json_and_the_page_say_the_same(sites, cli):
    flags = ["--specificity", 0.9, "--prevalence", 0.02]
    result = json.loads(cli("analyze", sites.folder, *flags, "--format", "json").out)
    out = cli("analyze", sites.folder, *flags).out
    assert cli("report", sites.folder, *flags, "--out", "r.html").code == 0
    page = html.unescape(Path("r.html").read_text("utf-8"))
    assert [text for text in result["verdict"] if text not in out or text not in page] == []

    (best,) = result["estimate"]
    assert result["verdict"][0].startswith(f"Use {best['model']}.")
    assert f"{best['corrected']:.3f} (95% interval {best['low']:.3f} to {best['high']:.3f})" in result["verdict"][1]
    assert "within a held-out cohort, corrected for being the best of 2 candidates" in result["verdict"][1]
    ppv = next(row for row in result["clinical"] if row["measure"] == "ppv")
    assert f"positive predictive value {ppv['value']:.3f} ({ppv['low']:.3f} to {ppv['high']:.3f})" in out
    assert (ppv["positive"], "positive class is tumour" in out, "prevalence of 2%" in out) == ("tumour", True, True)
    assert "no AUROC for clinic" in out
    assert "p is not adjusted" in out
    assert shlex.split(out.rpartition("widebench ")[2])[:-2] == ["freeze", str(sites.folder), *map(str, flags)]


def test_results_without_predictions_have_the_same_keys(cli):
    long_errors(NOISE[:1] + 1).to_csv("t.csv", index=False)
    outcome = cli("analyze", "t.csv", "--threshold", 0.3, "--format", "json")
    assert [json.loads(outcome.out)[key] for key in ("estimate", "differences", "cohorts", "clinical")] == [[]] * 4
    assert "--threshold cannot be used" in outcome.err


def test_every_difference_is_of_the_scores_over_all_samples(sites):
    analysis, made = wb.analyze(sites), sites.predictions().query("model != 'broken'")
    scored = made.groupby(["model", "fold"]).filter(lambda fold: fold["truth"].nunique() > 1)

    def pooled(rows):  # the cohorts' areas, weighed by their pairs over their rows
        folds = [(fold["truth"] == "tumour", fold["probability_tumour"]) for _, fold in rows.groupby("fold")]
        weights = [cases.sum() * (~cases).mean() for cases, _ in folds]
        return np.average([roc_auc_score(*fold) for fold in folds], weights=weights)

    areas = pd.Series({model: pooled(rows) for model, rows in scored.groupby("model")})
    table = analysis.comparisons.set_index("model")
    np.testing.assert_allclose(table["score"][areas.index], areas)
    assert table["score"].iat[0] == pytest.approx(analysis.estimate["apparent"].item())
    others = table.iloc[1:]
    np.testing.assert_allclose(others["difference"], others["score"] - table["score"].iat[0])
    assert ((others["low"] <= others["difference"]) & (others["difference"] <= others["high"])).all()
    assert table["standing"][["broken", "constant"]].tolist() == ["failed", "worse"]


def test_the_figures_have_captions_and_numbers_and_failed_fits_are_marked(sites):
    analysis = wb.analyze(sites)
    wb.write_report(analysis, figures="f")
    captions = pd.read_csv("f/captions.csv", index_col="figure")["caption"]
    assert all(len(pd.read_csv(f"f/{stem}-numbers.csv")) and Path(f"f/{stem}.svg").is_file() for stem in captions.index)
    model, own = analysis.estimate["model"].item(), "datasets/01-sites"
    for name in ("differences", "cohorts", "calibration", "net-benefit", "confusion", "roc"):
        assert f"{model} on sites (12 features" in captions[f"{own}/{name}"]

    made = sites.predictions().query("model == @model").groupby("fold").filter(lambda fold: fold["truth"].nunique() > 1)
    areas = [roc_auc_score(fold["truth"] == "tumour", fold["probability_tumour"]) for _, fold in made.groupby("fold")]
    drawn = pd.read_csv(f"f/{own}/cohorts-numbers.csv")
    np.testing.assert_allclose(drawn["value"], [np.nan, *areas, analysis.estimate["corrected"].item()], atol=1e-4)
    assert f"AUROC {analysis.estimate['apparent'].item():.3f}" in Path(f"f/{own}/roc.svg").read_text("utf-8")
    assert "not for the next one" in captions[f"{own}/cohorts"]

    assert pd.read_csv(f"f/{own}/differences.csv", index_col="model")["failed_fits"].to_dict().items() >= {
        ("broken", 4),
        ("knn", 0),
    }
    for name in (f"{own}/differences.tex", f"{own}/differences.svg"):
        assert "broken (3 fits failed)" in Path("f", name).read_text("utf-8")


def test_figures_replace_their_own_files_and_remove_no_others():
    errors = long_errors(NOISE[:2] + 1)
    wb.write_report(errors, figures="f")
    Path("outside.txt").write_text("")
    Path("f/notes.txt").write_text("mine")
    Path("f/leaderboard.tex").write_text("edited")
    with Path("f/.widebench-files").open("a") as written:
        written.write("e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855  ../outside.txt\n")
    wb.write_report(errors[errors["dataset"] == "d00"], figures="f")
    assert [path.name for path in Path("f/datasets").iterdir()] == ["01-d00"]
    assert not Path("f/leaderboard.csv").exists()
    assert [Path(name).read_text() for name in ("f/notes.txt", "f/leaderboard.tex", "outside.txt")] == [
        "mine",
        "edited",
        "",
    ]


def test_control_characters_reach_neither_a_figure_nor_a_terminal(cli, monkeypatch):
    names = ["a\x1b[31m", "b\x00\x07"]
    assert rb"a\x1b[31m" in picture(confusion_matrix(np.eye(2, dtype=int), np.eye(2), names), "svg")
    long_errors(NOISE[:1, :2] + 1, names).to_parquet("t.parquet")
    assert "\x07" in cli("analyze", "t.parquet", "--format", "csv").out
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    shown = pd.read_csv(io.StringIO(cli("analyze", "t.parquet", "--format", "csv").out))
    assert set(shown["model"]) == {r"a\x1b[31m", r"b\x00\x07"}


def test_long_names_are_never_cut_until_they_look_the_same():
    names = [f"Invasive ductal carcinoma of type {kind}, treated before the biopsy" for kind in "AB"]
    drawn = picture(confusion_matrix(np.eye(2, dtype=int), np.eye(2), names), "svg").decode()
    assert len(set(re.findall(r">(Invasive[^<]*)</text>", drawn))) == 2


def test_a_model_is_never_recommended_on_scores_that_stand_in_for_failures():
    noise = wb.Dataset(np.random.default_rng(3).normal(size=(60, 20)), np.arange(60) % 2)
    run = wb.benchmark(noise, [wb.Model("sound", LogisticRegression()), wb.Model("broken", Broken())], **QUICK)
    release = wb.export(run, "release", samples=False)
    assert wb.analyze(run, metric="log_loss").standings.ranked_scores["model"].iat[0] == "broken"
    with_predictions, without = (verdict(wb.analyze(results, metric="log_loss")) for results in (run, release))
    assert with_predictions.answers["Score to quote"].startswith("sound has")
    assert "sound scores best" in " ".join(without.sentences)
    assert re.findall(r"[^.]*broken", " ".join(without.sentences)) == [" Passed over for failed fits: broken"]
    assert "as each has failed fits" in " ".join(verdict(wb.analyze(run, exclude="sound")).sentences)


def test_four_groups_are_too_few_to_tell_and_unequal_folds_are_warned_of(cli):
    table = cohort(80).assign(patient=np.repeat(list("abcd"), [56, 8, 8, 8]))
    table["y"] = np.random.default_rng(0).permutation(table["y"])
    run = wb.benchmark(wb.load(table, "y", "patient"), ["linear", "knn"], **QUICK)
    outcome = cli("analyze", run.folder)
    assert "4 groups are too few to tell" in outcome.out
    assert "No model can be recommended" in outcome.out
    assert "56 of its 80 rows" in cli("analyze", run.folder, "--show", "scores").err


def test_captions_give_the_features_used_and_not_the_cap(grid):
    analysis = wb.analyze(grid)
    assert "with 12 features and 40 training samples" in verdict(analysis).scope
    assert "(12 features and 40" in dict(datasets.predictions(analysis, 0))["linear"][0].caption


def test_the_verdict_names_the_candidates_that_failed_at_another_cap(grid):
    assert re.search("at most 5 features[^.]* kept broken out", verdict(wb.analyze(grid)).answers["Doubts"])


def test_a_page_that_opens_on_one_modality_has_its_corrected_score(small_run):
    page = wb.write_report(wb.analyze(small_run, modality="chemistry")).read_text("utf-8")
    assert re.search(r"has RMSE [\d.]+ \(95% interval", page)


@pytest.mark.parametrize(("most_cells", "held"), [(4, 4 * 5), (3, 4 + 5 - 1)])
def test_every_setting_that_a_page_holds_has_a_verdict(grid, monkeypatch, most_cells, held):
    monkeypatch.setattr("widebench.report.page.settings._MOST_CELLS_IN_FULL", most_cells)
    settings = PageSettings(wb.analyze(grid))
    assert [bool(settings.at(state).only_choice) for state in settings.states("cell", "metric")] == [True] * held


@pytest.mark.parametrize("stopped", [False, True])
def test_the_methods_count_the_whole_run_as_the_store_does(grid, stopped):
    shutil.copytree(grid.folder, "run")
    if stopped:
        change_fits("run", "DELETE FROM fits WHERE key IN (SELECT fit FROM units WHERE samples = 20 AND fold = 0)")
    units, text = wb.open_run("run").units(), methods_of("run")
    counts = units["status"].value_counts()
    done = [str(len(units) - counts["pending"])] if stopped else []
    assert re.findall(rf"has done (\d+) of {len(units)} fits", text) == done
    used = units.query("samples == 'full'") if stopped else units
    assert f"{len(used)} evaluations" in text
    assert f"{(used['status'] == 'failed').sum()} failed" in text
    sizes = f"5 to 12 features and {'40' if stopped else '20 to 40'} samples"
    for fact in ("60 samples (30 case and 30 control)", "capped at 5 and 2,000", sizes):
        assert fact in text
    assert "settings and tuning of broken" in text


def test_the_methods_describe_cohorts_and_list_every_work_that_they_cite(sites):
    text, _, references = methods_of(sites).partition("References")
    assert "90 samples (45 control and 45 tumour) from 4 cohorts" in text
    assert "stratified" not in text
    assert "of a repeat" not in text
    assert "pairs over their samples" in text  # as test_every_difference_is_of_the_scores_over_all_samples finds
    assert "no AUROC for clinic" in text
    assert "we preferred" not in text
    cited = re.findall(r"\(([A-Z]\w+)[^()]* (\d{4})\)", text)
    assert len(cited) > 2
    assert all(re.search(rf"{author} [^()]*\({year}\)", references) for author, year in cited)


def test_exact_ties_are_all_named_and_a_winless_model_has_no_rating():
    errors = np.array([[0.2], [0.2], [0.5]]) + NOISE[:, :1]
    analysis = wb.analyze(long_errors(errors))
    assert set(best_by_dataset(analysis).fields["Best"]) == {"m0 = m1"}
    shown = verdict(analysis)
    assert "any of m0 and m1" in shown.sentences[0]
    assert shown.tables[0].fields["Elo"].iat[2] == "below all"


@pytest.mark.parametrize("samples", [True, False])
def test_a_release_links_its_files_and_its_scores_point_back_to_it(grid, cli, samples):
    release = wb.export(grid, "release", samples=samples)
    links = re.findall(r'<li><a href="([^"]+)"', (release / "index.html").read_text("utf-8"))
    files = {path.relative_to(release).as_posix() for path in release.rglob("*") if path.is_file()}
    assert set(links) == files
    assert "name its folder: release" in cli("analyze", "release/scores.csv").err


def test_a_report_is_marked_when_a_later_command_breaks_off(cli, monkeypatch):
    cohort().to_csv("c.csv", index=False)
    command, report = ["run", "c.csv", "--target", "y", "--repeats", 1, "--models"], Path("runs/c/report.html")

    def refuse(*_):
        raise wb.UserError("The disk is full.")

    cli(*command, "knn")
    with monkeypatch.context() as patch:
        patch.setattr("widebench.workflows.run.run.execute", refuse)
        assert cli(*command, "knn,linear").code == 2
    assert "may be out of date" in report.read_text("utf-8")
    cli(*command, "knn,linear")
    assert "may be out of date" not in report.read_text("utf-8")


def test_a_release_without_samples_has_too_few_groups_to_tell():
    table = cohort(80).assign(patient=np.repeat(list("abcd"), 20))
    table["y"] = np.random.default_rng(0).permutation(table["y"])
    run = wb.benchmark(wb.load(table, "y", "patient"), ["linear", "knn"], **QUICK)
    said = " ".join(verdict(wb.analyze(wb.export(run, "release", samples=False))).sentences)
    assert "too few groups to tell" in said
    assert "not clearly better" not in said


def test_failed_fits_are_counted_in_every_table_of_scores(grid, cli):
    release = wb.export(grid, "release")
    tables = [pd.read_csv(release / name) for name in ("leaderboards.csv", "frontiers.csv")]
    shown = json.loads(cli("analyze", release, "--show", "grid,by-task,cost", "--format", "json").out)
    tables += [pd.DataFrame(shown[name]) for name in ("grid", "by_task", "cost", "frontier")]
    for table in tables:
        assert table["failed_fits"].tolist() == table["model"].map({"linear": 0, "broken": 3}).tolist()
    scores = pd.read_csv(release / "scores.csv")
    assert (scores["status"] == "failed").equals(scores["model"] == "broken")
    assert wb.verify(release).ok


def test_no_two_of_many_families_have_the_same_mark():
    families = ["linear", "forest", *(f"family {n}" for n in range(20))]
    points = pd.DataFrame({"model": families, "family": families, "value": 1, "low": 0, "high": 2, "hollow": False})
    drawn = picture(ranges(points, "Elo", family_colours(families)), "svg").decode()
    legend = re.findall(r'role-legend-symbol[^>]*><path[^>]* d="([^"]+)" fill="([^"]+)"', drawn)
    assert len(legend) == len(set(legend)) == len(families)


def test_a_page_can_open_on_the_usual_metric_of_each_task(small_run):
    settings = PageSettings(wb.analyze(small_run, metric="by_task"))
    assert set(settings.controls["metric"].options["by_task"].split(", ")) == {"AUROC", "log loss", "RMSE"}
    states = [state for state in settings.states("metric", "modality") if state["metric"] == "by_task"]
    assert set(settings.at(states[-1]).scores["metric"]) == {"auroc", "log_loss"}


def test_the_next_command_freezes_the_estimate_that_was_quoted(cli):
    cohort().to_csv("c.csv", index=False)
    cli("run", "c.csv", "--target", "y", "--models", "linear,lasso", "--repeats", 1)
    out = cli("analyze", "runs/c", "--metric", "log_loss").out
    frozen = cli(*shlex.split(out.rpartition("widebench ")[2]))
    assert re.search(r"has log loss ([\d.]+)", out)[1] in frozen.out


def test_the_verdict_names_the_cap_that_its_numbers_are_from(grid):
    shown = [verdict(wb.analyze(grid, cell=cell)) for cell in ("5xfull", "2000xfull")]
    words, features = " on 5 features drawn at random", 5
    if wb.analyze(grid).estimate["cell"].item() != "5xfull":
        words, features = " with no cap on features", 12
    for own in shown:
        assert f"with {features} features" in own.scope
        assert own.answers["Score to quote"].startswith(f"linear{words} has")
        assert words in own.tables[0].title
    assert sum("among all the caps" in own.answers["Score to quote"] for own in shown) == 1


def test_what_ignores_the_threshold_says_so(grid):
    analysis = wb.analyze(grid, threshold=0.3, metric="macro_f1")
    assert "called at the threshold" in dict(datasets.predictions(analysis, 0))["linear"][0].caption
    assert "ignores the threshold" in verdict(analysis).answers["Score to quote"]
    for other in (wb.analyze(grid, metric="macro_f1"), wb.analyze(grid, threshold=0.3, metric="auroc")):
        assert "threshold" not in verdict(other).answers["Score to quote"]


def test_patients_at_two_sites_are_pointed_out_and_the_frontier_is_not(cli):
    table = cohort(90).assign(site=np.repeat(["north", "south", "west"], 30), patient=np.arange(90) % 84)
    table.to_csv("c.csv", index=False)
    flags = ["--target", "y", "--cohort", "site", "--group", "patient", "--models", "linear"]
    err = cli("run", "c.csv", *flags).err
    assert "6 groups lie in several cohorts" in err
    assert "irreplaceable" not in err + Path("runs/c/report.html").read_text("utf-8")
    assert "irreplaceable there" in cli("analyze", "runs/c", "--show", "frontier").err


def test_a_useful_score_is_not_ruled_out_where_a_model_ranks_a_rare_class_well(cli):
    rng = np.random.default_rng(0)
    y = np.arange(300) < 15
    X = rng.normal(size=(300, 10)) + 0.7 * y[:, None]
    run = wb.benchmark(wb.Dataset(X, y), [wb.Model("timid", LogisticRegression(C=0.001))], metric="macro_f1", **QUICK)
    out = cli("analyze", run.folder).out
    assert re.search(r"timid ranks the samples better than chance: AUROC 0\.[89]", out)
    assert not re.search("ruled? out|too few", out)
    assert len(re.findall(r"AUROC 0\.", out)) == 1  # and so with one interval
    assert "Use timid" in cli(*shlex.split(out.rpartition("widebench ")[2])).out


def test_the_methods_state_the_preference_the_variants_and_the_pairs_that_count():
    run = wb.benchmark(wb.load(cohort(), "y"), ["blend", "ridge-cv", "ridge-cv@log"], **QUICK)
    wb.signature(run, model="ridge-cv", progress=False)
    text = methods_of(run)
    assert "we preferred blend to any candidate that did not lead by more than one standard error" in text
    assert "The variant was ridge-cv@log." in text
    assert "Only samples of the same fold were compared." in text
    assert ("was called stable" in text, "regressed out" in text, "A weight is 0" in text) == (True, False, False)
    wb.signature(run, model="blend", progress=False)
    assert "A weight is 0 if shuffling did no harm" in " ".join(
        next(methods.methods(wb.analyze(run, model="blend"))).paragraphs
    )


def test_the_area_on_the_roc_curve_is_the_auroc_whichever_class_is_positive():
    probabilities = np.float32([[1, 1e-9], [1, 2e-9], [0.4, 0.6], [0.7, 0.3]])  # the first two tie in one column only
    fold = HeldOut(np.array([0, 1, 1, 0]), 2, [Predictions(probabilities.argmax(1), probabilities)], np.arange(4))
    assert [mean_roc([[fold]], code)[1] for code in (0, 1)] == [METRICS["auroc"].score(fold).item()] * 2


def test_a_measurement_has_its_r2_whatever_it_is_ranked_by():
    table = cohort().assign(y=lambda rows: rows["gene0"] + rows["gene5"] ** 2)
    run = wb.benchmark(wb.load(table, "y"), "ridge-cv", **QUICK)
    made, measures = run.predictions().query("model == 'ridge-cv'"), wb.analyze(run).clinical.set_index("measure")
    assert measures["value"]["r2"] == pytest.approx(r2_score(made["truth"], made["prediction"]))


@pytest.mark.parametrize(("high", "top"), [(0.33, 0.5), (0.97, 1)])
def test_the_calibration_of_a_rare_outcome_fills_its_figure(high, top):
    table = pd.DataFrame({"predicted": [0.05, 0.2], "observed": [0.04, 0.25], "low": 0, "high": [0.1, high]})
    points = calibration(table)["layer"][-1]["encoding"]
    assert points["x"]["scale"]["domain"] == points["y"]["scale"]["domain"] == pytest.approx([0, top])
