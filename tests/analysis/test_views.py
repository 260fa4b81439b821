import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import long_errors, shared

import widebench as wb
from widebench.analysis.benchmark.diagnostics import fold_errors_at
from widebench.analysis.benchmark.frontier import FrontierTest
from widebench.analysis.inputs.fallbacks import fallback_chain
from widebench.analysis.options import AnalysisOptions
from widebench.workflows.analyze import Analysis


def planted(levels, names=None, folds=10):
    """Dataset x model levels of error. Equal levels tie on every fold, and others differ on every fold."""
    wobble = np.random.default_rng(0).random(folds) / 100
    return long_errors(np.array(levels)[..., None] / 10 * (1 + wobble), names)


def rows(table, *columns):
    return table[list(columns)].astype(object).where(table.notna(), None).to_numpy().tolist()


def on_grid(levels_by_cell):
    parts = [planted(levels).assign(features=cell[0], samples=cell[1]) for cell, levels in levels_by_cell.items()]
    return pd.concat(parts).dropna()


def test_pairs_give_the_papers_win_score():
    # 22 wins, a tie and 16 losses: 57.7% with an interval of [43.6%, 71.8%] in TabBench-Bio.
    result = wb.analyze(planted([[1, 2]] * 22 + [[1, 1]] + [[2, 1]] * 16))
    pair, reverse = (row for _, row in result.pairs().iterrows())
    assert pair[["model", "wins", "ties", "losses"]].tolist() == ["m0", 22, 1, 16]
    assert pair["win_score"] == pytest.approx(0.577, abs=5e-4)
    assert pair[["win_low", "win_high"]].tolist() == pytest.approx([0.436, 0.718], abs=0.02)
    assert pair["elo_difference"] == pytest.approx(400 * np.log10(22.5 / 16.5), abs=0.01)
    assert pair["elo_low"] == pytest.approx(400 * np.log10(pair["win_low"] / (1 - pair["win_low"])), abs=0.1)
    assert pair["share_above_zero"] == pytest.approx(stats.norm.cdf(6 / np.sqrt(38 - 36 / 39)), abs=0.04)
    assert reverse["elo_high"] == pytest.approx(-pair["elo_low"])


def test_a_paired_difference_does_not_depend_on_the_anchor():
    table = long_errors(np.random.default_rng(0).random((12, 4, 1)))
    pd.testing.assert_frame_equal(
        wb.analyze(table, anchor="m0").pairs(), wb.analyze(table, anchor="m3").pairs(), atol=1e-3
    )


def test_each_subgroup_is_ranked_as_if_alone():
    table = long_errors(np.random.default_rng(0).random((12, 3, 6)))
    info = pd.DataFrame({"dataset": [f"d{n:02}" for n in range(6)], "modality": "genes"})
    boards = wb.analyze(table, dataset_info=info).by_modality()
    alone = wb.analyze(table[table["dataset"] < "d06"]).leaderboard
    pd.testing.assert_frame_equal(boards.query("modality == 'genes'")[list(alone)], alone, check_dtype=False)
    assert set(boards["modality"]) == {"genes", "unknown"}


def test_the_pareto_front_and_the_fastest_model_within_two_points():
    facts = {"quick": (0.70, 1), "wasteful": (0.69, 2), "near": (0.78, 5), "best": (0.80, 50), "twin": (0.80, 60)}
    table = pd.DataFrame(
        [("d", m, 0, *v) for m, v in facts.items()], columns=["dataset", "model", "fold", "f1", "fit_seconds"]
    )
    cost = wb.analyze(table).cost().set_index("model")
    assert cost.index[cost["pareto"]].tolist() == ["quick", "near", "best"]
    assert cost.index[cost["fastest_within_two_points"]].tolist() == ["near"]


def test_fallback_chains_match_the_reference():
    for size, chain in json.loads(shared("vectors/synthetic_splits.json").read_text())["fallback_chains"].items():
        assert fallback_chain(int(size), [20, 50, 100, 200, 500, 1000]) == chain


def test_only_memory_failures_fall_back_to_a_smaller_budget(small_run):
    result_set = wb.analyze(small_run).result_set

    def failing(cell):
        units = result_set.units(cell).copy()
        chosen = (units["dataset"] == "three") & (units["model"] == "linear")
        reasons = (
            {0: "out_of_memory", 1: "out_of_memory", 2: "timeout"} if cell.samples == "full" else {1: "out_of_memory"}
        )
        for fold, reason in reasons.items():
            units.loc[chosen & (units["fold"] == fold), ["status", "reason", "error"]] = ["failed", reason, 0.9]
        return units

    adaptive = Analysis(replace(result_set, units=failing, unscored=None), AnalysisOptions(failures="adaptive"))
    assert "failed for linear (5 of 90): with 5 features x 20 training samples, all features" in adaptive.warnings[-1]
    assert rows(adaptive.fallbacks(), "dataset", "fold", "used_samples") == [["three", 0, 20], ["three", 1, None]]
    scores = small_run.scores().query("dataset == 'three' and model == 'linear' and features == 'full'")
    by_budget = {budget: part["macro_f1"].tolist() for budget, part in scores.groupby("samples")}
    expected = np.mean([by_budget[20][0], 0.1, 0.1, *by_budget["full"][3:]])
    assert adaptive.scores.query("dataset == 'three' and model == 'linear'")["mean_score"].item() == pytest.approx(
        expected
    )


def test_cells_are_compared_on_their_common_datasets():
    nan = np.nan
    # m2 would lead the small cell, but only by datasets that the large one lacks.
    table = on_grid({(10, 20): [[1, 2, 3]] * 2 + [[3, 2, 1]] * 3, (10, 50): [[2, 1, 3]] * 2 + [[nan] * 3] * 3})
    result = wb.analyze(table)
    assert "no results in this cell, and are left out: d02, d03 and d04" in " ".join(result.warnings)
    assert result.grid().query("samples == 20")["model"].iat[0] == "m2"
    assert rows(result.rank_paths(), "samples", "model", "datasets") == [
        *([20, model, 2] for model in ("m0", "m1", "m2")),
        *([50, model, 2] for model in ("m1", "m0", "m2")),
    ]
    assert result.cell_correlations()["10x50"].tolist() == pytest.approx([stats.spearmanr([1, 2, 3], [2, 1, 3])[0], 1])
    crowns = result.grid_frontier(["10x50"]).query("status == 'irreplaceable'")
    assert rows(crowns, "samples", "dataset", "model") == [[50, "d00", "m1"], [50, "d01", "m1"]]


def test_a_trend_is_the_last_doubling_and_needs_evidence():
    result = wb.analyze(
        on_grid({(10, 20): [[9, 9, 1]], (10, 50): [[5, 4, 2]], (10, 90): [[3, 4, 3]], (10, 100): [[3, 4, 3]]}),
        test_share=0.25,
    )
    trends = result.trends()
    assert rows(trends, "from_size", "to_size", "trend") == [
        [50, 100, word] for word in ("improving", "unclear", "worsening")
    ]
    assert trends["gain"].tolist() == pytest.approx([0.2, 0, -0.1], abs=0.002)


def test_curves_have_true_sizes_and_corrected_intervals(small_run):
    curves = wb.analyze(small_run).curves().query("dataset == 'amount' and model == 'knn'")
    assert rows(curves, "axis", "size") == [["samples", 20], ["samples", 48], ["features", 5], ["features", 12]]
    rmse = small_run.scores().query("dataset == 'amount' and model == 'knn' and features == 'full' and samples == 20")[
        "rmse"
    ]
    expected = stats.t.interval(0.95, 9, rmse.mean(), rmse.std() * np.sqrt(1 / 10 + 1 / 4))
    assert curves[["low", "high"]].iloc[0].tolist() == pytest.approx(expected)


def test_significant_normalised_ranks():
    board = wb.analyze(planted([[1, 1, 2], [1, 2, 3]])).leaderboard
    assert board["significant_normalized_rank"].tolist() == [1, 0.75, 0]


def test_correlations_are_over_the_leading_models():
    result = wb.analyze(shared("results/long/tsml_ucr_112.parquet"))
    board = result.leaderboard
    leading = board.nlargest(10, "elo").index.union(board.nsmallest(10, "improvability").index)
    for count in ("irreplaceable", "sufficient"):
        leading = leading.union(board[board[count] > 0].nlargest(10, count, keep="all").index)
    assert len(leading) < len(board)
    expected = stats.pearsonr(board.loc[leading, "elo"], board.loc[leading, "irreplaceable"])[0]
    assert result.metric_correlations().set_index("metric").at["elo", "irreplaceable"] == pytest.approx(expected)


def test_a_hypothetical_model_scores_as_a_real_one_with_its_errors_would():
    errors = np.random.default_rng(0).random((6, 4, 5))
    result = wb.analyze(long_errors(errors))
    ordered = np.sort(errors, 1)
    expected = {1: 0.99 * ordered[:, :1], 3: ordered[:, 1:3].mean(1, keepdims=True), 5: 1.01 * ordered[:, 3:]}
    by_rank, by_wins = result.hypothetical_rank().set_index("rank"), result.hypothetical_wins()
    averages = ["elo", "mean_rank", "harmonic_rank", "win_rate", "normalized_score", "improvability"]
    for rank, own in expected.items():
        np.testing.assert_allclose(fold_errors_at(result.standings.results, rank), own)
        board = wb.analyze(long_errors(np.hstack([errors, own]))).leaderboard.set_index("model")
        assert by_rank.loc[rank, averages].tolist() == pytest.approx(board.loc["m4", averages].tolist())
        assert by_rank.at[rank, "mean_rank_place"] == board["mean_rank"].rank(method="min")["m4"]
    assert by_wins["mean_rank"].tolist() == pytest.approx(5 - 4 * np.arange(7) / 6)


def test_each_level_of_alpha_is_the_analysis_at_that_level():
    table = long_errors(np.random.default_rng(0).random((10, 3, 8)))
    for alpha, counts in wb.analyze(table).alpha_sensitivity().query("alpha < 1").groupby("alpha"):
        board = wb.analyze(table, alpha=alpha).leaderboard
        assert rows(counts, "model", "irreplaceable", "fallible") == rows(board, "model", "irreplaceable", "fallible")


@pytest.mark.parametrize(
    ("p_values", "peak"), [([0.01, 0.02, 0.04], [0]), ([0.01, 0.03, 0.04], [0, 2, 3]), ([0.02] * 3, [0, 1, 2, 3])]
)
def test_holm_steps_down(p_values, peak):
    class Given:
        def p_value(self, a, b):
            return p_values[b - 1]

    results = wb.analyze(planted([[1, 2, 3, 4]])).standings.results
    assert FrontierTest(results, "wilcoxon", lambda dataset: Given(), 0.05, holm=True).peak(0) == peak


def test_tuning_and_ensembling_are_counted_apart():
    info = pd.DataFrame({"model": ["m0", "m1", "m2"], "method": "gbm", "variant": ["default", "tuned", "ensembled"]})
    table = planted([[1, 1, 1], [1, 2, 2], [2, 1, 1], [2, 1, 2], [2, 1, 3], [3, 2, 1]])
    assert wb.analyze(table, model_info=info, test_share=0.25).tuning().iloc[0].tolist() == ["gbm", 6, 2, 3, 1, 4]


def test_tabarenas_variants_are_read_from_its_files():
    tuning = wb.analyze(shared("results/native/tabarena_tabprep")).tuning().set_index("method")
    assert tuning.loc["(Prep)LightGBM", "datasets"] == 51
    assert "(Prep)TabM" not in tuning.index  # its default lacks folds everywhere


def test_the_frontier_with_and_without_automl():
    counts = wb.analyze(planted([[2, 3, 1], [1, 2, 3]]), reference=["m2"]).automl()
    assert rows(counts.query("irreplaceable > 0"), "automl", "model", "irreplaceable") == [
        ["without", "m0", 2],
        ["with", "m0", 1],
        ["with", "m2", 1],
    ]


def test_a_family_is_irreplaceable_if_it_holds_the_whole_peak():
    info = pd.DataFrame({"model": ["m0", "m1", "m2", "m3", "m4"], "family": ["tree", "tree", "net", "net", None]})
    families = wb.analyze(
        planted([[1, 1, 2, 3, 4], [1, 5, 1, 5, 2], [1, 2, 4, 5, 3]]), model_info=info, test_share=0.25
    ).families()
    assert rows(families, "family", "irreplaceable", "confirmed", "sufficient", "redundant", "fallible") == [
        ["tree", 2, 2, 3, 0, 0],
        ["net", 0, 0, 1, 1, 1],
        ["m4", 0, 0, 0, 2, 1],
    ]


def test_history_credits_the_model_that_got_there_first():
    info = pd.DataFrame({"model": ["m0", "m1", "m2"], "released": ["2001", "2016-03", "2024-05-01"]})
    result = wb.analyze(planted([[2, 1, 1], [3, 2, 1], [1, 1, 1]]), model_info=info)
    columns = [
        "model",
        "irreplaceable_on_arrival",
        "sufficient_on_arrival",
        "irreplaceable_now",
        "previously_irreplaceable",
    ]
    assert rows(result.history(), *columns) == [["m0", 3, 3, 0, 0], ["m1", 2, 3, 0, 1], ["m2", 1, 3, 1, 0]]
    assert rows(result.history(since="2020"), *columns)[0] == ["m0", 0, 1, 0, 0]


def test_what_a_model_adds():
    result = wb.analyze(planted([[2, 3, 1], [1, 2, 1], [2, 1, 3], [1, 2, np.nan]]), reference=["m2"], test_share=0.25)
    assert rows(result.contribution("m2"), "effect", "confirmed", "best_other") == [
        ["extends", True, "m0"],
        ["reaches", None, "m0"],
        ["misses", None, "m1"],
        ["missing", None, "m0"],
    ]


@given(seed=st.integers(0, 10**6))
def test_no_smaller_set_reaches_the_frontier_everywhere(seed):
    levels = 1 + (np.random.default_rng(seed).random((12, 6)) > 0.35)
    at_peak = levels == levels.min(1, keepdims=True)
    chosen = [int(name[1:]) for name in wb.analyze(planted(levels)).smallest_set()["model"]]
    assert at_peak[:, chosen].any(1).all()
    assert not any(at_peak[:, list(fewer)].any(1).all() for fewer in combinations(range(6), len(chosen) - 1))


def test_the_strategy_goes_from_robust_to_sufficient_to_irreplaceable():
    levels = [[2, 1, 4, 3]] * 3 + [[2, 4, 1, 3]] * 2 + [[2, 4, 3, 1]]
    assert rows(wb.analyze(planted(levels)).strategy(), "model", "why", "datasets_reached") == [
        ["m0", "robust default", 0],
        ["m1", "most often sufficient", 3],
        ["m2", "irreplaceable", 5],
        ["m3", "irreplaceable", 6],
    ]


@pytest.mark.parametrize(
    ("view", "message"),
    [
        *[(view, "--model-info") for view in ("tuning", "families", "history")],
        *[(view, "no grid") for view in ("grid", "rank_paths", "curves")],
        ("by_modality", "--dataset-info"),
        ("automl", "--reference"),
        ("cost", "fit_seconds"),
    ],
)
def test_a_table_with_nothing_to_show_says_what_it_needs(view, message):
    with pytest.raises(wb.UserError, match=message):
        getattr(wb.analyze(planted([[1, 2]])), view)()


def test_no_shortlist_is_made_from_too_few_folds():
    with pytest.raises(wb.UserError, match="at most 3 folds"):
        wb.analyze(planted([[1, 2]], folds=3)).smallest_set()


def test_ranking_on_some_datasets_is_ranking_their_rows_alone():
    table = long_errors(np.random.default_rng(0).random((6, 3, 5)))
    some = ["d01", "d03", "d04"]
    alone = wb.analyze(table[table["dataset"].isin(some)]).leaderboard
    pd.testing.assert_frame_equal(wb.analyze(table, datasets=some[::-1]).leaderboard, alone)
    with pytest.raises(wb.UserError, match="d9"):
        wb.analyze(table, datasets="d9")
