from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from support import cohort, long_errors, shared

import widebench as wb

TABLE = long_errors(np.random.default_rng(0).random((5, 3, 6)).round(3) / 2)
SCORES = TABLE.drop(columns="error")
ACCURACY = 1 - TABLE["error"]


def ranking(results, **options):
    board = wb.analyze(results, **options).leaderboard
    return board.drop(columns="mean_score")


def random_table(seed):
    """With ties, holes and imputed rows."""
    rng = np.random.default_rng(seed)
    table = long_errors(rng.integers(4, size=(6, 4, 7)) / 20 + rng.integers(3, size=(6, 4, 1)) / 5)
    return table.assign(imputed=rng.random(len(table)) < 0.01)[rng.random(len(table)) > 0.01]


@given(seed=st.integers(0, 10**6), unit=st.sampled_from(["dataset", "fold"]), holm=st.booleans())
def test_row_order_and_the_direction_of_a_metric_change_nothing(seed, unit, holm):
    table, options = random_table(seed), {"unit": unit, "holm": holm, "test_share": 0.25}
    other = table.assign(accuracy=1 - table["error"]).drop(columns="error").sample(frac=1, random_state=seed)
    pd.testing.assert_frame_equal(ranking(other, **options), ranking(table, **options))
    pd.testing.assert_frame_equal(wb.analyze(other, **options).frontier, wb.analyze(table, **options).frontier)


@given(seed=st.integers(0, 10**6))
def test_model_names_change_nothing(seed):
    table = random_table(seed)
    table["error"] += np.random.default_rng(seed).random(len(table)) / 100  # names may break an exact tie
    names = {"m0": "zeta", "m1": "Alpha", "m2": "9", "m3": "beta"}
    renamed = ranking(table.replace({"model": names}), test_share=0.25).set_index("model")
    original = ranking(table, test_share=0.25).set_index("model").rename(names)
    pd.testing.assert_frame_equal(renamed, original, check_like=True, atol=1e-3)


@given(seed=st.integers(0, 10**6), test=st.sampled_from(["wilcoxon", "corrected-t"]), holm=st.booleans())
def test_the_counts_add_up(seed, test, holm):
    result = wb.analyze(random_table(seed), test=test, holm=holm, test_share=0.25)
    board = result.leaderboard
    assert set(board[["sufficient", "redundant", "fallible", "missing"]].sum(axis=1)) == {6}
    assert ((board["confirmed"] <= board["irreplaceable"]) & (board["irreplaceable"] <= board["sufficient"])).all()
    assert board["rank_1_count"].sum() == pytest.approx(6)
    assert set(result.significant_ranks().drop(columns=["model", "confirmed"]).sum(axis=1)) == {6}


SAME_RESULTS = {
    "usual synonyms": (TABLE.set_axis(["Task", "Method", "Split", "Loss"], axis=1), {}),
    "named columns": (
        TABLE.set_axis(list("abcd"), axis=1),
        {"columns": {"dataset": "a", "model": "b", "fold": "c", "value": "d"}, "direction": "lower"},
    ),
    "score with a direction": (SCORES.assign(score=ACCURACY), {"direction": "higher"}),
    "score with a metric": (SCORES.assign(score=ACCURACY, metric="roc_auc"), {}),
    "per cent": (SCORES.assign(Accuracy=100 * ACCURACY), {}),
    "negated": (SCORES.assign(neg_log_loss=-TABLE["error"]), {}),
    "one of two columns": (SCORES.assign(auc=ACCURACY, rmse=0.5), {"metric": "auc"}),
    "one of two metrics": (
        pd.concat([SCORES.assign(value=ACCURACY, metric="f1"), SCORES.assign(value=0.5, metric="mae")]),
        {"metric": "f1"},
    ),
    "repeats": (TABLE.assign(repeat=TABLE["fold"] // 3, fold=TABLE["fold"] % 3), {}),
    "an empty column of messages": (SCORES.assign(accuracy=ACCURACY, error=None), {}),
    "negated on the test rows": (SCORES.assign(test_neg_log_loss=-TABLE["error"]), {}),
    "a table a seed": (
        [part.assign(seed=n, fold=part["fold"] % 3) for n, part in TABLE.groupby(TABLE["fold"] // 3)],
        {},
    ),
    "copies": (pd.concat([TABLE, TABLE[:7]]), {}),
    "an index": (TABLE.set_index(["dataset", "model"]), {}),
    "sizes of datasets": (TABLE.assign(features=TABLE.index // 18 + 5, samples=100), {}),
    "in parts": ([TABLE[:40], TABLE[40:].astype({"fold": float})], {}),
}


@pytest.mark.parametrize("form", SAME_RESULTS)
def test_results_read_the_same_in_any_layout(form):
    results, options = SAME_RESULTS[form]
    pd.testing.assert_frame_equal(ranking(results, **options), ranking(TABLE))


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t", "encoding": "utf-8-sig"}])
def test_results_read_the_same_from_text(options):
    table = TABLE.replace({"model": {"m0": "NA", "m1": "1e3"}})
    table.to_csv("results.csv", **options)
    pd.testing.assert_frame_equal(ranking("results.csv"), ranking(table))


@pytest.mark.parametrize(
    ("results", "options", "message"),
    [
        (SCORES.assign(score=ACCURACY), {}, "not certain whether a higher or a lower 'score' is better.*--direction"),
        (SCORES.assign(score=-ACCURACY, metric="logloss"), {}, "not certain"),
        (SCORES.assign(auc=ACCURACY), {"direction": "lower"}, "For 'auc', higher is better"),
        (SCORES.assign(auc=ACCURACY, rmse=1), {}, "several metrics: auc and rmse"),
        (SCORES.assign(auc=ACCURACY.mask(TABLE["model"] == "m0", 90)), {}, "neither fractions nor percentages"),
        (SCORES.assign(accuracy=ACCURACY, loss=0.5), {}, "several metrics: accuracy and loss"),
        (SCORES.assign(merit=ACCURACY, std_error=0.01), {}, "--value-column"),
        (TABLE.assign(fold=TABLE["fold"].replace(5, "mean")), {}, "include 'mean', which are no folds"),
        ([TABLE[:18].drop(columns="dataset")] * 2, {}, "could be one dataset or several"),
        (TABLE, {"metric": "auroc"}, "no metric 'auroc'"),
        (SCORES, {}, "--value-column"),
        (TABLE.drop(columns="model"), {}, "--model-column"),
        (TABLE.drop(columns="fold"), {}, "differing values for model 'm0' on dataset 'd00'"),
        (TABLE.assign(error="crashed"), {}, "row 1 has 'crashed'"),
        (TABLE.assign(error=np.inf), {}, "every value is missing"),
        (TABLE.assign(model=None), {}, "Row 1 of The data frame has no model"),
        (TABLE[:0], {}, "has no rows"),
        (TABLE, {"test": "corrected-t"}, "--test-share"),
        (TABLE, {"test": "calibrated"}, "only a widebench run has"),
        (TABLE, {"anchor": "m9"}, "no ranked model 'm9'"),
        (TABLE, {"exclude": ["m0", "m1", "m2"]}, "no ranked model has a score"),
        (TABLE, {"cell": "10x10"}, "no grid"),
        (TABLE, {"alpha": 5}, "between 0 and 1"),
        (TABLE, {"model_info": pd.DataFrame({"model": ["m0"], "released": ["03/04/2024"]})}, "is not a date"),
        (TABLE, {"model_info": pd.DataFrame({"model": ["x"], "family": ["y"]})}, "names none of the models"),
        ("absent.csv", {}, "no file or folder"),
        (".", {}, "holds no run and no table"),
    ],
)
def test_what_cannot_be_read_with_certainty_is_refused(results, options, message):
    with pytest.raises(wb.UserError, match=message):
        wb.analyze(results, **options)


def test_a_score_with_no_known_ceiling_has_no_improvability():
    board = wb.analyze(
        SCORES.assign(reward=ACCURACY * 500), columns={"value": "reward"}, direction="higher"
    ).leaderboard
    assert board["model"].tolist() == ranking(TABLE)["model"].tolist()
    assert board["improvability"].isna().all()


def test_a_hole_makes_a_model_absent_from_that_dataset():
    result = wb.analyze(TABLE.drop(index=0))
    assert result.leaderboard.set_index("model").loc["m0", ["datasets", "missing"]].tolist() == [4, 1]
    assert "m0 has 4" in result.warnings[0]


def test_one_model_has_no_rating_and_no_confirmed_crown():
    result = wb.analyze(TABLE.query("model == 'm0'"), test_share=0.25)
    assert result.leaderboard["elo"].isna().all()
    assert result.leaderboard["confirmed"].item() == 0
    assert "want of a rival" in result.warnings[0]


def test_a_tsml_file_with_an_unknown_metric_needs_the_direction():
    for model, rows in TABLE.groupby("model"):
        rows.pivot(index="dataset", columns="fold", values="error").rename_axis("folds:").to_csv(f"{model}_wobble.csv")
    with pytest.raises(wb.UserError, match="'wobble'"):
        wb.analyze(Path())
    pd.testing.assert_frame_equal(ranking(Path(), direction="lower"), ranking(TABLE))


def test_a_scikit_learn_search_is_ranked_as_it_ranks_itself():
    data = wb.load(cohort(classes=0), "y")
    scoring = ["r2", "neg_mean_absolute_error"]
    search = GridSearchCV(Ridge(), {"alpha": [0.1, 30, 1000]}, scoring=scoring, refit="r2").fit(data.X, data.y)
    pd.DataFrame(search.cv_results_).to_csv("search.csv")
    for results in (search, search.cv_results_, "search.csv"):
        scores = wb.analyze(results, metric="r2").scores
        assert float(scores["model"][0].removeprefix("alpha=")) == search.best_params_["alpha"]
        np.testing.assert_allclose(scores["mean_score"], np.sort(search.cv_results_["mean_test_r2"])[::-1])


def test_a_runs_own_scores_give_its_ranking(small_run):
    options = {"cell": "5x20", "metric": "mcc"}
    from_table = wb.analyze(small_run.scores(), reference=["constant"], **options).leaderboard
    columns = ["model", "elo", "mean_score", "paper_sufficient"]
    pd.testing.assert_frame_equal(from_table[columns], wb.analyze(small_run, **options).leaderboard[columns])


def test_runs_on_the_same_folds_are_analysed_together(small_run):
    data = wb.load(cohort(classes=3), "y", name="three")
    other = wb.benchmark(data, [wb.Model("twin", KNeighborsClassifier())], repeats=2)
    scores = wb.analyze([small_run, other]).scores.query("dataset == 'three'").set_index("model")
    pd.testing.assert_series_equal(
        *(scores.loc[name, ["mean_score", "sd"]] for name in ("twin", "knn")), check_names=False
    )
    with pytest.raises(wb.UserError, match="disagree about the folds of 'three'"):
        wb.analyze([small_run, wb.benchmark(data, "knn", repeats=1, seed=1, out="reseeded")])
    with pytest.raises(wb.UserError, match="cannot be mixed"):
        wb.analyze([small_run, TABLE])


@pytest.mark.parametrize(
    ("name", "averaged"), [("RMSE", False), ("test_mean_absolute_error", False), ("logloss", True), ("f1", True)]
)
def test_only_scores_on_one_scale_are_averaged_over_datasets(name, averaged):
    assert set(wb.analyze(SCORES.assign(**{name: ACCURACY})).leaderboard["mean_score"].notna()) == {averaged}


def test_tsml_metrics_may_hold_underscores():
    for (model, rows), metric in product(TABLE.groupby("model"), ["accuracy", "balanced_accuracy"]):
        rows.pivot(index="dataset", columns="fold", values="error").rename_axis("folds:").to_csv(
            f"my_{model}_{metric}.csv"
        )
    assert sorted(wb.analyze(".", metric="balanced_accuracy").leaderboard["model"]) == ["my_m0", "my_m1", "my_m2"]


def test_searches_in_one_table_are_told_apart():
    search = pd.DataFrame(
        {"param_a": [1, 2], "param_b": "x", "split0_test_score": [0.1, 0.2], "split1_test_score": 0.3}
    )
    table = pd.concat(
        search.assign(dataset=dataset, model=model) for dataset, model in product("pq", ["ridge", "lasso"])
    )
    board = wb.analyze(table).leaderboard.set_index("model")
    assert board["datasets"].to_dict() == {f"{model}: a={a}; b=x": 2 for model in ("ridge", "lasso") for a in (1, 2)}


def test_what_a_chosen_metric_leaves_behind_is_named():
    metric = np.where((TABLE["model"] == "m2") | (TABLE["dataset"] == "d04"), "acc", "auc")
    table = SCORES.assign(value=ACCURACY, metric=metric).query("model != 'm2' or dataset != 'd04'")
    assert wb.analyze(table, metric="auc").warnings[:2] == [
        "Left out, as they have no auc: m2.",
        "These datasets have no auc, and keep their own metric: d04.",
    ]


def test_headers_in_words_and_no_break_spaces_are_read_as_they_look():
    plain = TABLE.assign(dataset="cohort " + TABLE["dataset"], fit_seconds=2.0)
    pasted = plain.rename(columns={"model": "Model Name", "fit_seconds": "Fit Seconds"})
    pasted.loc[0, "dataset"] = "cohort\xa0d00"
    pasted.to_csv("pasted.csv", index=False)
    pd.testing.assert_frame_equal(wb.analyze("pasted.csv").scores, wb.analyze(plain).scores)


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_namesakes_in_two_tables_keep_a_fold_on_which_they_agree(order):
    other = TABLE.assign(error=TABLE["error"].where((TABLE["fold"] == 0) | (TABLE["model"] == "m2"), 0.7))
    TABLE.to_csv("a.csv", index=False)
    other.to_csv("b.csv", index=False)
    board = wb.analyze([f"{name}.csv" for name in order]).leaderboard.set_index("model").sort_index()
    assert board["datasets"].to_dict() == dict.fromkeys(["m0@a", "m0@b", "m1@a", "m1@b", "m2"], 5)
    assert board["mean_score"]["m0@b"] == pytest.approx(other.query("model == 'm0'")["error"].mean())


def test_a_column_for_each_model_is_read_once_its_values_are_named():
    wide = TABLE.assign(error=ACCURACY).pivot(index=["dataset", "fold"], columns="model", values="error")
    wide.to_csv("wide.csv")
    for given_as in (wide, "wide.csv"):
        pd.testing.assert_frame_equal(ranking(given_as, metric="accuracy"), ranking(TABLE))
    assert ranking(wide, direction="lower")["model"].tolist() == ranking(TABLE)["model"].tolist()[::-1]
    with pytest.raises(wb.UserError, match="If each model has a column"):
        wb.analyze(wide)
    with pytest.raises(wb.UserError, match="no column of models"):
        wb.analyze(wide.set_axis(["auc", "f1", "mcc"], axis=1), metric="auc")
    with pytest.raises(wb.UserError, match="no table of per-fold results"):
        wb.analyze(".", metric="accuracy")


def test_mlr3s_column_names_are_known():
    theirs = TABLE.set_axis(["task_id", "learner_id", "iteration", "error"], axis=1)
    pd.testing.assert_frame_equal(ranking(theirs), ranking(TABLE))


def test_the_model_with_folds_of_its_own_is_named():
    own = TABLE["model"] == "m1"
    extra = pd.concat([TABLE, TABLE[own & (TABLE["fold"] == 0)].assign(fold=6)])
    assert "Only m1 has some folds, such as 6 of d00" in wb.analyze(extra).warnings[0]
    with pytest.raises(wb.UserError, match="Only m1 has some folds, such as 6 of d00"):
        wb.analyze(TABLE.assign(fold=TABLE["fold"] + own))


def test_a_test_share_given_in_per_cent_is_pointed_out():
    assert "more held-out rows than training rows" in wb.analyze(TABLE, test_share=25).warnings[0]
    assert not wb.analyze(TABLE, test_share=0.25).warnings


def by_model(values, index=("dataset", "fold")):
    return TABLE.assign(error=values).pivot_table("error", list(index), "model").rename_axis(columns=None)


WIDE = by_model(ACCURACY)
BOTH = pd.concat({"Accuracy": WIDE, "Kappa": by_model(TABLE["error"])}, axis=1).swaplevel(axis=1).sort_index(axis=1)


def named(pattern):
    return BOTH.set_axis([pattern.format(*pair) for pair in BOTH], axis=1)


SEVERAL_METRICS = {
    **{pattern: named(pattern) for pattern in ("{}~{}", "{}_{}", "{}.{}", "{} ({})", "{1}_{0}", "{}_test_{}")},
    "spreads, times and training scores": named("{}_{}").assign(m0_Accuracy_sd=1, m1_time=2, m2_train_Accuracy=1),
    "two rows": BOTH,
    "two named rows": BOTH.rename_axis(columns=["model", "metric"]),
    "the metric above": BOTH.swaplevel(axis=1).sort_index(axis=1),
    "a metric column": pd.concat({"Accuracy": WIDE, "Kappa": 1 - WIDE}, names=["Metric"]),
    "an unnamed index": named("{}~{}").rename_axis(index=[None, None]),
}


@pytest.mark.parametrize("form", SEVERAL_METRICS)
def test_several_metrics_never_become_several_models(form):
    (table := SEVERAL_METRICS[form]).to_csv("scores.csv")
    expected = ranking(TABLE)
    for results, options in (("scores.csv", {"metric": "accuracy"}), (table, {"direction": "higher"})):
        pd.testing.assert_frame_equal(ranking(results, **options), expected)
    assert "Kappa" in wb.analyze("scores.csv").warnings[0]
    with pytest.raises(wb.UserError, match="no metric 'rmse', only"):
        wb.analyze("scores.csv", metric="rmse")


@pytest.mark.parametrize("header", ["dataset,a,,b,\n,auc,f1,auc,f1", ",a,,b,\ndataset,auc,f1,auc,f1"])
def test_a_spreadsheets_merged_header_names_the_columns_under_it(header):
    Path("scores.csv").write_text(f"{header}\nx,0.9,0.1,0.8,0.2\ny,0.7,0.3,0.6,0.4\n")
    board = wb.analyze("scores.csv", metric="f1").leaderboard
    assert dict(zip(board["model"], board["mean_score"], strict=True)) == pytest.approx({"a": 0.2, "b": 0.3})


@pytest.mark.parametrize(
    ("columns", "models"),
    [
        (["svm_linear", "svm_rbf", "knn_mean"], None),
        (["random_forest_log_loss", "svm_log_loss", "svm_rbf_log_loss"], ["random_forest", "svm", "svm_rbf"]),
    ],
)
def test_a_models_own_underscores_stay_in_its_name(columns, models):
    board = wb.analyze(WIDE.set_axis(columns, axis=1), metric="log_loss").leaderboard
    assert set(board["model"]) == set(models or columns)


def test_an_unnamed_index_names_datasets_or_folds_unless_it_counts_the_rows():
    means = by_model(ACCURACY, ["dataset"])
    expected = ranking(means, metric="accuracy")
    for table in (means.rename_axis(None), means.reset_index()):
        table.to_csv("scores.csv")
        for results in (table, "scores.csv"):
            pd.testing.assert_frame_equal(ranking(results, metric="accuracy"), expected)
    for labels in (range(5), [f"Fold{n}" for n in range(5)]):
        means.set_axis(labels).to_csv("scores.csv")
        assert wb.analyze("scores.csv", metric="accuracy").scores["folds"].tolist() == [5] * 3
    pd.testing.assert_frame_equal(ranking(means.T.rename_axis("model"), metric="accuracy"), expected)


@pytest.mark.parametrize(
    "text",
    [
        ",Model,Accuracy,AUC,Prec.,TT (Sec)\nlr,a,0.7,0.9,0.1,3\nrf,b,0.9,0.8,0.1,2\nnb,c,0.8,0.7,0.1,1",
        ",accuracy,f1\na,0.7,0.9\nb,0.9,0.8\nc,0.8,0.7",
        "model,accuracy_std,accuracy_mean\na,0.3,0.7\nb,0.1,0.9\nc,0.2,0.8",
        "model,accuracy\na,0.7 ± 0.3\nb,0.9 (0.1)\nc,0.8 +/- 0.2",
        "model,.metric,mean,std_err\na,accuracy,0.7,1\nb,accuracy,0.9,1\nc,accuracy,0.8,1\na,roc_auc,1,1",
        ",accuracy,accuracy\n,mean,std\nmodel,,\na,0.7,0.3\nb,0.9,0.1\nc,0.8,0.2",
    ],
)
def test_a_table_of_means_gives_an_order_and_no_test(text):
    Path("means.csv").write_text(text + "\n", "utf-8")
    for options in ({}, {"metric": "accuracy", "test_share": 0.25}):
        result = wb.analyze("means.csv", **options)
        assert result.scores["model"].tolist() == ["b", "c", "a"]
        assert result.scores["mean_score"].tolist() == pytest.approx([0.9, 0.8, 0.7])
        assert "an order, but no test" in result.warnings[0]
        assert result.leaderboard["irreplaceable"].sum() == 0


def test_a_word_among_scores_is_named_by_its_own_column_and_a_column_of_notes_is_passed_over():
    with pytest.raises(wb.UserError, match="Column 'm1' .* row 2 has 'crashed'"):
        wb.analyze(WIDE.assign(m1=[0.5, "crashed"] * 15), metric="accuracy")
    assert "no number: 'notes'" in wb.analyze(WIDE.assign(notes="checked"), metric="accuracy").warnings[0]


def test_the_exports_of_caret_and_pandas():
    scores = wb.analyze(shared("exports/caret-resamples/resamples.csv")).scores
    assert (scores["model"][0], set(scores["model"]), set(scores["folds"])) == (
        "glmnet",
        {"rf", "glmnet", "svmRadial"},
        {15},
    )
    for name in ("scores", "scores-numbered"):
        board = wb.analyze(shared(f"exports/scores-pandas-index/{name}.csv"), metric="accuracy").leaderboard
        assert board.set_index("model")["datasets"].to_dict() == dict.fromkeys(["ridge", "forest", "svm", "knn"], 12)


@pytest.mark.parametrize("name", ["release", "release-without-samples"])
def test_a_releases_scores_agree_with_it_and_a_copy_points_to_it(name):
    release = Path(__file__).parents[1] / "compatibility" / "format-1" / name
    pd.testing.assert_frame_equal(ranking(release / "scores.csv"), ranking(release))
    Path("scores.csv").write_bytes((release / "scores.csv").read_bytes())
    assert "analyse the run or its release" in wb.analyze("scores.csv").warnings[0]


def test_a_cut_or_garbled_table_gives_a_result_or_a_clear_error():
    tables = [TABLE[:36], WIDE[:8], BOTH[:8], named("{}_{}")[:8], WIDE.mean().to_frame("auc"), WIDE[:6].droplevel(0).T]
    outcomes = set()
    for seed in range(120):
        rng = np.random.default_rng(seed)
        content = bytearray(tables[seed % len(tables)].to_csv().encode())
        for at in (len(content) * rng.random(rng.integers(1, 4)) ** 3).astype(int):  # mostly near the header
            content[at : at + rng.integers(8)] = rng.choice([b"", b",", b"\n", b'"', b"~", b"_", b"\xff", b"1", b"-"])
        Path("scores.csv").write_bytes(content[: rng.integers(len(content))] if rng.random() < 0.3 else content)
        try:
            outcomes.add(len(wb.analyze("scores.csv", metric=[None, "accuracy"][rng.integers(2)]).scores) > 0)
        except wb.UserError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


@pytest.mark.parametrize("repeated", [False, True])
def test_tidymodels_metrics_are_read_by_fold_and_configuration(repeated):
    rng = np.random.default_rng(0)
    fits = [("rf", "Model1"), ("rf", "Model2"), ("glm", "Model1")]
    keys = [
        (f"Fold{fold:02}", *fit, metric) for fold in range(6) for fit in fits for metric in ("roc_auc", "brier_class")
    ]
    table = pd.DataFrame(keys, columns=["id", "wflow_id", ".config", ".metric"])
    table = table.assign(**{".estimator": "binary", ".estimate": rng.random(36)})
    if repeated:
        table = table.assign(id=np.repeat(["Repeat1", "Repeat2"], 18), id2=np.tile(table["id"][:18], 2))
    with pytest.raises(wb.UserError, match="several metrics.*--metric"):
        wb.analyze(table)
    for metric in ("roc_auc", "brier_class"):
        means = table[table[".metric"] == metric].groupby(["wflow_id", ".config"])[".estimate"].mean()
        board = wb.analyze(table, metric=metric).leaderboard.set_index("model")
        assert board.loc[["glm", "rf/Model1", "rf/Model2"], "mean_score"].tolist() == pytest.approx(means.tolist())


@pytest.mark.parametrize(("metric", "best"), [("aucpr", "b"), ("mean_per_class_error", "a")])
def test_h2os_leaderboard_is_ranked_by_any_of_its_metrics(metric, best):
    table = pd.DataFrame({"model_id": ["a", "b"], "auc": 0.7, "aucpr": [0.5, 0.6], "mean_per_class_error": [0.1, 0.2]})
    assert wb.analyze(table, metric=metric).leaderboard["model"].iat[0] == best
