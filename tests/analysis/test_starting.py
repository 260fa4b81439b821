"""What to try first, and what is known of each model."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from support import long_errors

import widebench as wb
from widebench.analysis.benchmark.starting import where_to_start


def results(errors, modalities, tasks="classification", models=None):
    """From errors shaped (datasets, models), in which NaN is a model that was not run."""
    table = long_errors(np.repeat(np.asarray(errors)[..., None], 2, 2), models).dropna()
    about = pd.DataFrame({"dataset": table["dataset"].unique(), "modality": modalities, "task": tasks})
    return table.merge(about)


def test_the_rating_for_a_kind_is_a_weighted_logistic_regression_on_the_wins():
    errors = np.random.default_rng(0).random((14, 4))
    analysis = wb.analyze(results(errors, ["rna"] * 4 + ["dna"] * 10))
    pairs = [(d, a, b) for d, a, b in np.ndindex(14, 4, 4) if a != b]
    X = [np.eye(4)[a] - np.eye(4)[b] for _, a, b in pairs]
    won, weights = [errors[d, a] < errors[d, b] for d, a, b in pairs], [1 if d < 4 else 5 / 10 for d, _, _ in pairs]
    strengths = LogisticRegression(C=1e6, fit_intercept=False, tol=1e-9).fit(X, won, weights).coef_[0]
    ours = where_to_start(analysis.standings, "classification", "rna").ratings.sort_index()
    np.testing.assert_allclose(ours, 400 / np.log(10) * (strengths - strengths.mean()), atol=0.1)


@pytest.mark.parametrize(("own", "first"), [(1, "m0"), (12, "m2")])
def test_a_kind_gets_its_own_answer_only_from_enough_datasets(own, first, cli):
    table = results([[0.3, 0.2, 0.1]] * own + [[0.1, 0.2, 0.3]] * 20, ["rna"] * own + ["dna"] * 20)
    table.to_csv("t.csv", index=False)
    printed = cli("analyze", "t.csv", "--modality", "rna", "--show", "try-first", "--format", "json")
    (row,) = json.loads(printed.out)["try_first"]
    expected = {"first": first, "best_on_these": "m2", "datasets": own, "other_datasets": 20, "second": "m1"}
    assert {key: row[key] for key in expected} == expected
    assert (row["mean_rank"], row["second_wins"]) == ((3, 1) if first == "m0" else (1, 0))
    if own > 1:
        assert re.search("start with m2. .* 20 datasets of other", " ".join(wb.analyze(table, modality="rna").verdict))


def test_it_chooses_better_than_a_kinds_own_datasets_or_all_datasets_alone():
    rng, regret = np.random.default_rng(0), []
    kinds = np.repeat(np.arange(8), [1, 2, 2, 3, 4, 5, 6, 8])
    for _ in range(12):
        truth = rng.normal(size=12) + 0.6 * rng.normal(size=(8, 12))
        analysis = wb.analyze(results(20 + truth[kinds] + rng.standard_t(3, (len(kinds), 12)), kinds.astype(str)))
        overall, *rows = analysis.try_first().itertuples()
        for row, of_kind in zip(rows, truth - truth.min(1, keepdims=True), strict=True):
            regret.append([of_kind[int(name[1:])] for name in (row.first, row.best_on_these, overall.first)])
    ours, own_alone, all_alike = np.mean(regret, 0)
    assert ours < min(own_alone, all_alike)


def test_a_model_is_not_recommended_for_a_task_that_it_was_not_run_on():
    errors = [[0.1, 0.2, 0.3]] * 8 + [[np.nan, 0.2, 0.3]] * 3
    analysis = wb.analyze(results(errors, "rna", ["classification"] * 8 + ["regression"] * 3))
    assert "start with m0 for classification; m1 for regression." in analysis.verdict[0]
    assert analysis.try_first().query("task == 'regression'")["first"].tolist() == ["m1", "m1"]
    (coverage,) = (text for text in analysis.warnings if "m0" in text and "task" in text)
    assert coverage.endswith("m0 (not on regression).")
    assert analysis.models()["tasks"].tolist() == ["classification"] + ["classification, regression"] * 2


def test_each_number_of_samples_has_its_own_answer():
    small, large = (results([errors] * 5, "rna") for errors in ([0.1, 0.2], [0.2, 0.1]))
    cells = [(small, 10, 20), (large, 99, 20), (large, 10, 100), (small, 99, 100)]
    table = pd.concat(part.assign(features=features, samples=samples) for part, features, samples in cells)
    found = wb.analyze(table, cell="10x100", modality="rna").try_first()
    assert found[["features", "samples", "first"]].to_numpy().tolist() == [[10, 20, "m0"], [10, 100, "m1"]]


def test_too_few_datasets_give_no_advice():
    with pytest.raises(wb.UserError, match="5 datasets"):
        wb.analyze(results([[0.1, 0.2]] * 4, "rna")).try_first()
