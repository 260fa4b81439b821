"""The tables about each dataset's chosen model, from real runs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as oracle
from sklearn.linear_model import LogisticRegression
from support import cohort, long_errors

import widebench as wb
from widebench.analysis.caveats import unequal_folds
from widebench.protocol.grid import parse_cell
from widebench.tasks import METRICS, TASK_OF_METRIC

STORED = Path(__file__).parents[1] / "compatibility" / "format-1"
TABLES = (
    "estimate",
    "differences",
    "cohorts",
    "cohort_means",
    "clinical",
    "operating_points",
    "calibration",
    "net_benefit",
)


def by_repeat(run, chosen, score):
    made = run.predictions(parse_cell(chosen.cell), dataset=chosen.dataset).query("model == @chosen.model")
    return np.mean([score(rows) for _, rows in made.groupby(made["fold"] // run.settings.folds)])


def test_the_choice_is_the_best_over_all_rows_at_any_feature_cap(small_run):
    found = wb.analyze(small_run).estimate.set_index("dataset", drop=False)
    assert found["candidates"].tolist() == [4, 4, 4]
    scores = {
        "amount": lambda rows: -oracle.root_mean_squared_error(rows["truth"], rows["prediction"]),
        "grouped": lambda rows: oracle.f1_score(rows["truth"], rows["prediction"], average="macro"),
    }
    for name, score in scores.items():
        chosen = found.loc[name]
        tried = {
            (model, cell): by_repeat(small_run, pd.Series({"dataset": name, "model": model, "cell": cell}), score)
            for model in ("linear", "knn")
            for cell in ("5xfull", "fullxfull")
        }
        assert tried[chosen.model, chosen.cell] == max(tried.values())
        assert chosen.apparent == pytest.approx(abs(max(tried.values())))
        assert chosen.low < chosen.corrected < chosen.high
        assert chosen.better_than_chance
    assert set(wb.analyze(small_run, cell="5x20").estimate["cell"]) <= {"5x20", "fullx20"}
    assert (
        wb.analyze(small_run, reference="knn").estimate[["model", "candidates"]].values.tolist() == [["linear", 2]] * 3
    )


@pytest.mark.parametrize("metric", [name for name in METRICS if TASK_OF_METRIC[name] != "survival"])
def test_every_metric_has_an_estimate_within_its_bounds(small_run, metric):
    found = wb.analyze(small_run, metric=metric).estimate.query("metric == @metric")
    lowest, highest = METRICS[metric].bounds
    assert len(found)
    assert all(lowest <= row.low < row.corrected <= row.high <= highest for row in found.itertuples())
    optimism = (found["apparent"] - found["corrected"]) * (1 if METRICS[metric].higher_is_better else -1)
    # The signal is clear, so for these two the gain from refitting outweighs the luck.
    assert (optimism < 0 if metric in ("rmse", "r2") else optimism >= 0).all()


def score_of(rows, metric):
    if metric == "rmse":
        return oracle.root_mean_squared_error(rows["truth"], rows["prediction"])
    return oracle.f1_score(rows["truth"].astype(str), rows["prediction"].astype(str), average="macro")


@pytest.mark.parametrize("alpha", [0.05, 0.5])
def test_differences_are_those_of_the_scores_over_all_samples(small_run, alpha):
    result = wb.analyze(small_run, alpha=alpha)
    assert len(result.differences) == 6
    assert result.cohorts.empty
    for row in result.differences.itertuples():
        chosen = result.estimate.set_index("dataset").loc[row.dataset]
        assert chosen.model == (row.model if row.versus == "constant" else row.versus)
        made = small_run.predictions(parse_cell(chosen.cell), dataset=row.dataset)
        by_repeat = made.groupby(["model", made["fold"] // 5]).apply(score_of, row.metric, include_groups=False)
        assert row.difference == pytest.approx(by_repeat[row.model].mean() - by_repeat[row.versus].mean())
        assert (row.p < alpha) == (not row.low <= 0 <= row.high)


class FailsOnce(LogisticRegression):
    def fit(self, X, y):
        if not (X[:, 3] == 4.5).any():
            raise ValueError("the marked row is held out")
        return super().fit(X[:, :3], y)

    def decision_function(self, X):
        return super().decision_function(X[:, :3])


def test_a_model_with_a_failed_fit_is_never_chosen():
    table = cohort(columns=4)
    table.loc[0, "gene3"] = 4.5
    models = [wb.Model("flaky", classifier=FailsOnce()), wb.Model("timid", classifier=LogisticRegression(C=1e-9))]
    data = wb.Dataset(table.iloc[:, 2:], (table["y"] == "case") * 1)
    result = wb.analyze(wb.benchmark(data, models, repeats=1, out="run", progress=False), metric="brier")
    assert result.scores["model"].iat[0] == "flaky"
    assert result.estimate[["model", "candidates"]].values.tolist() == [["timid", 1]]
    with pytest.raises(wb.UserError, match="'flaky' has not finished every fold"):
        result.choice(data.name, "flaky")
    assert wb.analyze("run", exclude="timid").estimate.empty


def test_unequal_folds_get_a_warning_and_a_score_over_all_rows():
    table = cohort(rows=200).assign(patient=np.minimum(np.arange(200), 12))
    run = wb.benchmark(wb.load(table, "y", "patient"), ["knn"], repeats=1, out="run", progress=False)
    result = wb.analyze(run, metric="macro_f1")
    assert any("of its 200 rows" in warning for warning in result.warnings)
    made = run.predictions().query("model == 'knn'")
    over_rows = oracle.f1_score(made["truth"], made["prediction"], average="macro")
    assert result.estimate["apparent"].item() == pytest.approx(over_rows)
    assert result.differences[["low", "high"]].isna().all(axis=None)
    assert unequal_folds("even", [30, 40, 40, 40, 50]) is None


def test_clinical_measures_are_about_the_positive_class_at_the_threshold(small_run):
    result = wb.analyze(small_run, metric="auroc", threshold=0.3)
    chosen = result.estimate.set_index("dataset", drop=False).loc["grouped"]
    clinical = result.clinical.set_index(["dataset", "measure"])["value"]
    assert result.operating_points[["dataset", "positive", "threshold"]].values.tolist() == [["grouped", "case", 0.3]]
    expected = by_repeat(
        small_run, chosen, lambda rows: (rows.query("truth == 'case'")["probability_case"] >= 0.3).mean()
    )
    assert clinical["grouped", "sensitivity"] == pytest.approx(expected)
    assert clinical["grouped", "auroc"] == chosen.corrected
    assert list(clinical["three"].index) == ["auroc", "average_precision", "brier"]
    assert list(clinical["amount"].index) == ["pearson", "spearman", "mae", "r2"]
    assert set(result.calibration["dataset"]) == set(result.net_benefit["dataset"]) == {"grouped"}
    assert any("--threshold cannot be used on amount and three" in warning for warning in result.warnings)


def test_each_cohort_has_its_score_but_one_with_one_class_has_no_auroc():
    table = cohort(rows=90).assign(site=np.repeat(["a", "b", "c"], 30))
    table.loc[table["site"] == "c", "y"] = "control"
    run = wb.benchmark(wb.load(table, "y", cohort="site"), ["linear", "knn"], out="run", progress=False)
    result = wb.analyze(run, metric="auroc")
    cohorts = result.cohorts.query("model == 'linear'")
    expected = run.scores().query("model == 'linear'")["auroc"]
    np.testing.assert_allclose(cohorts["score"], expected)
    assert cohorts[["cohort", "samples"]].values.tolist() == [["a", 30], ["b", 30], ["c", 30]]
    mean = result.cohort_means.set_index("model").loc["linear"]
    assert tuple(mean[["cohorts", "mean", "sd"]]) == pytest.approx((2, expected.mean(), expected.std()))
    assert len(result.estimate) == 1
    assert result.differences.query("versus == 'constant'")["clear"].item()


def test_a_run_of_the_first_release_has_them_all_and_they_do_not_vary():
    one, other = wb.analyze(STORED / "run"), wb.analyze(STORED / "run")
    assert set(one.estimate["dataset"]) == set(one.clinical["dataset"]) == set(one.scores["dataset"])
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(one, name), getattr(other, name))


@pytest.mark.parametrize("results", [STORED / "release-without-samples", long_errors(np.arange(6).reshape(1, 2, 3))])
def test_without_predictions_the_tables_are_empty(results):
    result = wb.analyze(results, specificity=0.9)
    assert all(getattr(result, name).empty for name in TABLES)
    assert {"dataset", "model", "corrected"} < set(result.estimate.columns)
    assert any("--specificity cannot be used" in warning for warning in result.warnings)


@pytest.mark.parametrize(("rows", "shift", "expected"), [(300, 2, (True, True)), (3000, 0, (False, False))])
def test_a_useful_score_is_not_ruled_out_for_a_model_that_ranks_well_but_calls_no_case(rows, shift, expected):
    y = (np.arange(rows) % 20 == 0) * 1
    data = wb.Dataset(np.random.default_rng(0).normal(size=(rows, 2)) + shift * y[:, None], y)
    timid = wb.Model("timid", classifier=LogisticRegression(C=1e-4))
    run = wb.benchmark(data, [timid], metric="macro_f1", repeats=1, out="run", progress=False)
    (found,) = wb.analyze(run).estimate.itertuples()
    assert not found.better_than_chance
    assert (found.ranks_well, found.too_few_data) == expected
    assert found.ranking_score == wb.analyze("run", metric="auroc").estimate["corrected"].item()


def test_the_estimate_is_the_same_whichever_feature_cap_is_shown(small_run):
    one, other = (wb.analyze(small_run, cell=cell).estimate for cell in ("5xfull", "fullxfull"))
    pd.testing.assert_frame_equal(one, other, check_exact=True)


def test_a_specificity_beyond_the_controls_gets_a_warning():
    data = wb.load(cohort(rows=60).assign(y=["case"] * 21 + ["control"] * 39), "y")
    run = wb.benchmark(data, ["linear"], repeats=1, out="run", progress=False)
    (warning,) = [text for text in wb.analyze(run, specificity=0.99).warnings if "specificity" in text]
    assert all(fact in warning for fact in ("99 controls", "has 39", "97.5%"))
    within = wb.analyze(run, specificity=0.975)
    assert not any("specificity" in text for text in within.warnings)
    assert within.operating_points["most_specificity"].item() == 39 / 40


def test_a_difference_from_a_model_that_failed_is_marked_and_never_clear():
    found = wb.analyze(STORED / "run").differences
    hungry = found[(found["model"] == "hungry") & (found["failed_fits"] > 0)]
    assert (hungry["p"] < 0.001).any()
    assert not hungry["clear"].any()
    assert not found.query("versus == 'constant'")["failed_fits"].any()
