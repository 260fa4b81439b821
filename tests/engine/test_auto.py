"""`--models auto`: what it chooses, and how racing shows in a run."""

import json
from itertools import count

import numpy as np
import pandas as pd
import pytest
from support import shared

import widebench as wb
from widebench.data.kinds import kind_of
from widebench.engine.pool import LocalPool
from widebench.errors import UserError
from widebench.models.catalogue import named
from widebench.models.portfolio import portfolio
from widebench.models.refitting import refit
from widebench.tasks.hazards import outcomes

RIVALS, BLENDS = {"ridge-cv", "lasso", "wide-svm", "wide-forest"}, {"blend", "blend-no-rows"}
PLAIN = RIVALS | BLENDS
UNIT = ["fold", "model", "status", "reason", "message"]


def made_up(seed=0, **columns):
    """Return a cohort in which one feature of 400 tells the classes apart, which ridge and the kernel hardly find."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(80, 400)), np.arange(80) % 2
    X[:, 0] += 3.5 * y
    return wb.Dataset(X, y, name="cohort", **columns)


def race(out, data=None, models="auto", **options):
    return wb.benchmark(data or made_up(), models, out=out, progress=False, **options)


def dropped_in(run):
    units = run.units()
    return set(units["model"][units["status"] == "dropped"])


@pytest.fixture(scope="module")
def raced(tmp_path_factory):
    return race(tmp_path_factory.mktemp("raced") / "run")


def values(kind):
    rng, shape = np.random.default_rng(0), (40, 300)
    sizes = np.exp(2 * rng.normal(size=300) + rng.normal(size=shape))
    return {
        "fingerprints": rng.random(shape) < 0.1,
        "genotypes": rng.integers(3, size=shape),
        "counts": rng.poisson(5 * sizes),
        "abundances": sizes / sizes.sum(1, keepdims=True),
        "intensities": 100 * sizes,
        "measurements": np.log(sizes) + 8,
    }[kind].astype(np.float32)


@pytest.mark.parametrize("kind", ["fingerprints", "genotypes", "counts", "abundances", "intensities", "measurements"])
def test_each_kind_of_values_is_recognised_despite_gaps(kind):
    X = values(kind)
    X[::9, 7] = np.nan
    assert kind_of(X) == kind


@pytest.mark.parametrize(
    ("file", "kind"),
    [
        ("cohorts/crc_wirbel", "abundances"),
        ("cohorts/leukemia_golub", "intensities"),
        ("cohorts/ovarian_3studies", "measurements"),
        ("tables/kostic_crc", "counts"),
        ("tables/bbbp", "fingerprints"),
        ("tables/soynam_yield", "genotypes"),
        ("tables/riboflavin", "measurements"),
    ],
)
def test_real_tables_are_recognised(file, kind):
    path = shared(f"{file}.parquet")
    (entry,) = [own for own in json.loads(path.with_name("catalog.json").read_text()) if own["id"] == path.stem]
    assert kind_of(pd.read_parquet(path).drop(columns=entry["non_feature_columns"]).to_numpy(np.float32)) == kind


def test_counts_are_scaled_so_that_the_depth_of_a_sample_tells_nothing():
    rng, y = np.random.default_rng(1), np.arange(60) % 2
    X = np.round(np.exp(2 * rng.normal(size=100) + rng.normal(size=(60, 100))) * 1000 * (1 + 9 * y[:, None]))
    run = race("run", wb.Dataset(X, y), ["auto", "ridge-cv@log"], repeats=1)
    assert set(run.models) == {"constant", "ridge-cv@log", *BLENDS, *(f"{name}@log-cpm" for name in RIVALS)}
    scores = run.scores().groupby("model")["auroc"].mean()
    assert scores["ridge-cv@log"] > 0.95
    assert scores["ridge-cv@log-cpm"] < 0.7


def test_only_the_block_that_needs_a_log_gets_one_and_a_panel_needs_no_totals():
    X = np.hstack([values("counts")[:, :60], values("measurements")[:, :20]])
    table = pd.DataFrame(X, columns=[f"{'r' if column < 60 else 'p'}{column}" for column in range(80)])
    data = wb.Dataset(table, np.arange(40) % 2, blocks={"rna": "r*", "protein": "p*"})
    names = set(race("run", data, folds=2, repeats=1, select=[5]).models)
    assert {name for name in names if name.startswith("lasso")} == {
        *("lasso@log-cpm", "lasso@rna@log-cpm", "lasso@protein"),
        *("lasso@top5@log", "lasso@rna@top5@log", "lasso@protein@top5"),
    }


def test_the_log_is_learned_from_the_training_rows_and_takes_zeros_and_gaps():
    X, y = values("intensities"), np.arange(40) % 2
    X[0, :3] = 0, -5, np.nan
    model = wb.estimator("ridge-cv@log", "classification").fit(X[:30], y[:30])
    logs = np.arcsinh(X / np.nanquantile(np.abs(X[:30][X[:30] != 0]), 0.05))
    plain = wb.estimator("ridge-cv", "classification").fit(logs[:30], y[:30])
    np.testing.assert_allclose(model.predict_proba(X), plain.predict_proba(logs), atol=1e-4)


@pytest.mark.parametrize(("name", "words"), [("auto", "chooses among"), ("svm@top5@log-cpm", "no panel")])
def test_what_cannot_be_one_estimator_is_refused(name, words):
    with pytest.raises(UserError, match=words):
        wb.estimator(name, "classification")


def test_a_dropped_model_is_shown_as_dropped_and_counted_as_tried(raced, cli):
    behind, analysis = dropped_in(raced), wb.analyze(raced)
    assert {"ridge-cv", "wide-svm"} <= behind < PLAIN
    assert set(raced.units()["status"]) == {"ok", "dropped"}
    assert analysis.estimate["candidates"].item() == len(PLAIN)
    assert analysis.estimate["model"].item() not in behind
    assert set(analysis.dropped["model"]) == behind
    printed = json.loads(cli("analyze", raced.folder, "--show", "dropped", "--format", "json").out)["dropped"]
    assert {row["model"] for row in printed} == behind
    assert not any(name in warning for name in behind for warning in analysis.warnings)

    scores = raced.scores().query("fold < 5").groupby("model")["auroc"].mean()
    row = analysis.dropped.set_index("model").loc["ridge-cv"]
    assert (row["folds"], row["difference"]) == (5, pytest.approx(scores["ridge-cv"] - scores[row["versus"]]))
    (line,) = [line for line in cli("analyze", raced.folder).out.splitlines() if line.startswith("ridge-cv ")]
    assert line.split()[1] == "dropped"
    assert "racing dropped" in " ".join(wb.analyze(raced, metric="macro_f1").warnings)


@pytest.mark.parametrize("command", [["freeze", "--out", "model.wb"], ["signature"]])
def test_asking_for_a_dropped_model_says_how_to_finish_it(raced, cli, command):
    outcome = cli(*command, raced.folder, "--model", "wide-svm")
    assert "Racing dropped wide-svm. Run again with --models auto,wide-svm" in " ".join(outcome.err.split())


def test_the_page_of_a_race_with_one_model_left_compares_it_with_no_other(raced):
    finished = sorted(PLAIN - dropped_in(raced))
    page = wb.write_report(wb.analyze(raced, exclude=finished[1:]), "page.html").read_text()
    assert "Racing dropped" in page
    assert "does not confirm this lead" not in page


def test_a_dry_run_counts_no_fit_that_racing_has_dropped(cli):
    pd.DataFrame(made_up().X).assign(y=made_up().y).to_csv("table.csv", index=False)
    command = "run", "table.csv", "--target", "y", "--models", "auto", "--format", "json"
    assert "may take less" in " ".join(cli(*command, "--dry-run").err.split())
    assert "Dropped after" in cli(*command).err
    assert sum(row["fits_to_do"] for row in json.loads(cli(*command, "--dry-run").out)["work"]) == 0


def test_models_that_are_named_are_never_dropped_and_predict_the_same(raced):
    by_name = race("named", models=["auto", *sorted(PLAIN)])
    assert set(by_name.units()["status"]) == {"ok"}
    both = raced.predictions().merge(by_name.predictions(), on=["fold", "model", "row"])
    assert len(both) == len(raced.predictions())
    assert both["probability_1_x"].equals(both["probability_1_y"])


def test_where_no_fit_is_cheap_only_the_blends_go_ahead_of_the_first_look(monkeypatch):
    monkeypatch.setattr("widebench.workflows.run.racing._SECONDS_OF_A_CHEAP_FIT", 0)
    monkeypatch.setattr("widebench.analysis.cohort.racing._GROUPS_FOR_AN_EARLY_LOOK", 30)
    run, stages = LocalPool.run, []
    monkeypatch.setattr(LocalPool, "run", lambda pool, fits, *rest: stages.append(fits) or run(pool, fits, *rest))
    race("run", repeats=1)
    folds = pd.Series([fit.model for fit in stages[0]]).value_counts().to_dict()
    assert folds == dict.fromkeys(PLAIN, 2) | dict.fromkeys(["constant", "blend", "blend-no-rows"], 5)


@pytest.mark.parametrize("fits", [3, 31])
def test_a_run_that_is_resumed_decides_the_same(raced, fits, monkeypatch):
    run, done = LocalPool.run, count()

    def interrupted(*arguments):
        for batch in run(*arguments):
            if next(done) == fits:
                raise KeyboardInterrupt
            yield batch

    monkeypatch.setattr(LocalPool, "run", interrupted)
    with pytest.raises(KeyboardInterrupt):
        race("run")
    assert race("run").units()[UNIT].equals(raced.units()[UNIT])
    assert next(done) == 2 + (raced.units()["status"] == "ok").sum() - 1  # only the lost fit was done twice


@pytest.mark.workers
def test_any_number_of_workers_decides_and_predicts_the_same():
    one, two = (race(f"run{jobs}", jobs=jobs) for jobs in (1, 2))
    assert dropped_in(one)
    assert one.units()[UNIT].equals(two.units()[UNIT])
    assert one.predictions().equals(two.predictions())


def test_drops_outlast_other_commands_and_naming_a_model_finishes_it(raced):
    behind = dropped_in(race("run"))
    assert dropped_in(race("run", models="knn")) == behind
    assert dropped_in(race("run", models="ridge-cv")) == behind - {"ridge-cv"}
    assert dropped_in(race("run")) == behind - {"ridge-cv"}


@pytest.mark.usefixtures("no_page")
def test_a_release_and_a_merge_keep_the_drops(raced, cli):
    assert cli("export", raced.folder, "--out", "release").code == 0
    assert cli("verify", "release").code == 0
    assert cli("merge", raced.folder, race("other", models="knn").folder, "--out", "merged").code == 0
    for folder in ("release", "merged"):
        assert set(wb.analyze(folder).dropped["model"]) == dropped_in(raced)


def test_a_time_budget_that_finishes_no_repeat_claims_none(recwarn):
    run = race("run", time_budget="0.001s")
    assert "pending" in set(run.units()["status"])
    assert "time budget ran out" in " ".join(str(warning.message) for warning in recwarn)
    with pytest.raises(UserError):
        wb.analyze(run).estimate.iloc[0]


def test_held_out_cohorts_and_grids_are_not_raced():
    by_cohort = race("cohorts", made_up(cohorts=np.arange(80) // 20))
    grid = race("grid", samples=[30, "full"], repeats=2)
    assert set(by_cohort.units()["status"]) == set(grid.units()["status"]) == {"ok"}


@pytest.mark.parametrize("task", ["classification", "regression", "survival"])
def test_the_blend_is_frozen_with_its_covariates_and_its_log(task):
    rng, X = np.random.default_rng(2), values("abundances")[:, :50]
    age = rng.normal(size=40)
    risk = age + np.log(X[:, 0]) - np.log(X[:, 0]).mean()
    y = {"classification": risk > 0, "regression": risk, "survival": outcomes(np.exp(-risk), np.arange(40) % 5 > 0)}
    data = wb.Dataset(X / X.sum(1, keepdims=True), y[task], covariates=pd.DataFrame({"age": age}), task=task)
    run = race("run", data, folds=3, repeats=1)
    assert "covariates-only" in run.models
    wb.freeze(run, "model.wb", model="blend", keep_rows=True)
    new = pd.DataFrame(data.X, columns=data.feature_names).assign(age=age)
    direct = refit(named(["blend"])[0], data, np.arange(40), "full", 0)
    expected = direct.predict(direct.table(np.arange(40)))
    made = wb.open_model("model.wb").predict(new)
    column = {"classification": "probability_True", "regression": "prediction", "survival": "risk"}[task]
    own = expected.probabilities[:, 1] if task == "classification" else expected.predicted
    np.testing.assert_allclose(made[column], own, atol=1e-6)


def test_a_linear_model_of_logs_has_a_formula_that_gives_its_predictions():
    X = values("intensities")[:, :30]
    table = pd.DataFrame(X).add_prefix("gene")
    run = race("run", wb.Dataset(table, np.log(X[:, 0] * X[:, 1])), "lasso@top5@log", repeats=1)
    model = wb.freeze(run, "model.wb")
    table.loc[0, "gene0"] = np.nan
    intercept, terms = model.weights["weight"].iat[0], model.weights.iloc[1:].set_index("feature")
    logs = np.arcsinh(table[terms.index].fillna(terms["if_missing"]) / terms["log_unit"])
    assert "asinh(gene0 / " in model.formula
    np.testing.assert_allclose(model.predict(table)["prediction"], intercept + logs @ terms["weight"], atol=1e-4)


def test_the_blends_threshold_is_shown_and_is_the_one_by_which_its_file_calls(cli):
    rng = np.random.default_rng(3)
    table = pd.DataFrame(rng.normal(size=(70, 12))).add_prefix("gene")
    y = table["gene0"] + 0.7 * rng.normal(size=70) > 0.8
    table.assign(y=y).to_csv("table.csv", index=False)
    run = race("run", wb.load("table.csv", target="y"), ["blend", "blend-no-rows"], folds=3, repeats=1)
    by_fold = [value[1] for value in run.artifacts().query("name == 'thresholds' and model == 'blend'")["value"]]
    shown = wb.analyze(run).operating_points["model_threshold"].item()
    assert shown == pytest.approx(np.mean(by_fold), abs=0.07)
    assert f"from a probability of about {shown:.2f}" in " ".join(cli("analyze", "run").out.split())

    frozen = cli("freeze", "run", "--out", "model.wb")
    assert frozen.code == 0, frozen.err
    printed, model = frozen.out, wb.open_model("model.wb")
    assert (model.card.model, model.card.holds) == ("blend-no-rows", "summaries")
    threshold = model.card.model_thresholds[1]
    assert f"from a probability of {threshold:.3g}." in " ".join(printed.split())
    made = model.predict(pd.DataFrame(rng.normal(size=(200, 12))).add_prefix("gene"))
    assert made["probability_True"].between(threshold, 0.5).any()
    assert (made["prediction"] == (made["probability_True"] > threshold)).all()


@pytest.mark.parametrize(
    ("options", "rarest", "groups", "repeats"),
    [
        ({}, 40, 80, 1),
        ({}, 10, 80, 3),
        ({}, 40, 40, 3),
        ({"repeats": 2}, 40, 80, 2),
        ({"models": ["auto", "knn"]}, 40, 80, 3),
    ],
)
def test_many_samples_of_each_class_get_one_repeat_unless_more_is_asked_for(
    monkeypatch, options, rarest, groups, repeats
):
    monkeypatch.setattr("widebench.workflows.run.defaults._MANY_GROUPS", 80)
    monkeypatch.setattr("widebench.workflows.run.defaults._MANY_OF_A_CLASS", 20)
    monkeypatch.setattr("widebench.workflows.run.auto.portfolio", lambda *_: named(["ridge-cv"]))
    data = wb.Dataset(made_up().X[:, :5], np.arange(80) < rarest, np.arange(80) * groups // 80)
    for given in (options, {}):  # and so it stays when it is resumed
        run = wb.benchmark(data, **{"models": "auto"} | given, out="run", progress=False)
        assert run.units()["fold"].nunique() == 5 * repeats


def test_a_large_table_leaves_the_kernel_and_the_forest_to_the_blend_unless_it_has_fingerprints():
    def names(columns, kind):
        return {model.name for model in portfolio(2_000, columns, {None: kind})}

    assert names(1_000, "measurements") == names(10_000, "fingerprints") == PLAIN | {"wide-boosting"}
    assert names(10_000, "genotypes") == BLENDS | {"ridge-cv", "lasso", "wide-boosting"}
    assert names(10_000, "measurements") == names(10_000, "intensities") == BLENDS | {"lasso", "wide-boosting"}


@pytest.mark.parametrize("model", ["blend-no-rows", "linear"])
def test_a_table_whose_every_feature_is_mostly_missing_is_not_said_to_have_no_signal(model):
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    X = (rng.random((60, 200)) < 0.3 + 0.4 * y[:, None]).astype(float)
    X[rng.random(X.shape) < 0.8] = np.nan
    run = race("patchy", wb.Dataset(X, y), model, repeats=1)
    assert wb.analyze(run).estimate["corrected"].item() > 0.9
