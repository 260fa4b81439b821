"""Each class's measures, and the correlation within groups."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr
from sklearn.metrics import multilabel_confusion_matrix
from support import cohort, shared

import widebench as wb
from widebench.analysis.cohort import clinical, within_groups
from widebench.tasks.predictions import Predictions
from widebench.tasks.task import HeldOut

QUICK = {"folds": 3, "jobs": 1, "progress": False}


def test_each_class_has_the_measures_of_scikit_learn_everywhere(cli):
    run = wb.benchmark(wb.load(cohort(80, classes=4, groups=40), "y", "patient"), "knn", repeats=2, **QUICK)
    made, table = run.predictions().query("model == 'knn'"), wb.analyze(run).classes
    labels = sorted(set(made["truth"]))
    (tn, fp), (fn, tp) = multilabel_confusion_matrix(made["truth"], made["prediction"], labels=labels).transpose(
        1, 2, 0
    )
    expected = {
        "sensitivity": tp / (tp + fn),
        "specificity": tn / (tn + fp),
        "ppv": tp / (tp + fp),
        "npv": tn / (tn + fn),
    }
    found = table.pivot(index="class", columns="measure", values="value")
    np.testing.assert_allclose(found.loc[labels, list(expected)], pd.DataFrame(expected))
    assert ((table["low"] < table["value"]) & (table["value"] < table["high"])).all()
    assert set(table["samples"]) == {20}

    printed, first = json.loads(cli("analyze", run.folder, "--format", "json").out), table.iloc[0]
    assert printed["classes"] == table.to_dict("records")
    text = f"{first['value']:.3f} ({first['low']:.3f} to {first['high']:.3f})"
    assert f"{text} for {first['class']}" in " ".join(printed["verdict"])
    assert f'<td class="number">{text}</td>' in wb.write_report(run).read_text("utf-8")


def test_two_classes_and_a_measurement_have_no_such_table(small_run):
    assert set(wb.analyze(small_run).classes["dataset"]) == {"three"}


def test_a_class_interval_holds_where_each_patients_samples_err_together():
    rng, groups, covered = np.random.default_rng(0), np.arange(240) // 4, []
    for _ in range(100):
        truth = groups % 3
        predicted = np.where((rng.random(60) < 0.7)[groups], truth, (truth + 1) % 3)
        for table in clinical.measures_by_class([[HeldOut(truth, 3, [Predictions(predicted)], groups)]]):
            covered.append((table["low"] <= [0.7, 0.85, 0.7, 0.85]) & (table["high"] >= [0.7, 0.85, 0.7, 0.85]))
    assert np.mean(covered, axis=0).min() >= 0.94  # counting rows, it would be about 0.8


def test_a_model_that_only_knows_the_site_finds_no_class():
    truths = [np.repeat([0, 1, 2], sizes) for sizes in ([40, 5, 5], [5, 40, 5], [5, 5, 40])]
    folds = [
        HeldOut(truth, 3, [Predictions(np.full(50, site))], np.arange(50) + 50 * site, is_cohort=True)
        for site, truth in enumerate(truths)
    ]
    for table in clinical.measures_by_class([folds]):
        assert table["value"][:2].sum() == pytest.approx(1)  # pooled, 0.8 and 0.9


def families(rng, groups, signal, noise):
    """Predictions that know each family's level, and correlate by `signal` within it."""
    level, seen = 2 * rng.normal(size=groups.max() + 1)[groups], noise(len(groups))
    truth = level + signal * seen + np.sqrt(1 - signal**2) * noise(len(groups))
    return HeldOut(truth, 0, [Predictions(level + seen)], groups)


@pytest.mark.parametrize("signal", [0, 0.4])
@pytest.mark.parametrize("sizes", [[15] * 20, [2] * 40, [1] * 40 + [2] * 10 + [5] * 6 + [40]])
@pytest.mark.parametrize("tails", [50, 3])
def test_the_interval_within_groups_holds(signal, sizes, tails):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    draws = [families(rng, groups, signal, lambda rows: rng.standard_t(tails, rows)) for _ in range(60)]
    values, lows, highs = np.transpose([within_groups.correlation([[fold]], 1.6) for fold in draws])
    assert values.mean() == pytest.approx(signal, abs=0.06)
    assert np.mean((lows <= signal) & (signal <= highs)) >= 0.9


@pytest.mark.parametrize("sizes", [[1] * 100, [1] * 80 + [2] * 10, [30] * 4])
def test_there_is_none_where_few_samples_or_groups_allow_it(sizes):
    rng = np.random.default_rng(0)
    fold = families(rng, np.repeat(np.arange(len(sizes)), sizes), 0.5, rng.standard_normal)
    assert np.isnan(within_groups.correlation([[fold]], 1).value)


def test_replicates_of_one_outcome_have_none_and_a_prediction_of_the_group_scores_0():
    groups, values = np.arange(60) // 3, np.random.default_rng(0).normal(size=60) / 3
    assert np.isnan(within_groups.correlation([[HeldOut(values[groups], 0, [Predictions(values)], groups)]], 1).value)
    assert within_groups.correlation([[HeldOut(values, 0, [Predictions(values[groups])], groups)]], 1).value == 0


def test_within_soybean_families_it_is_that_of_scipy():
    table = pd.read_parquet(shared("tables/soynam_yield.parquet"))
    table = table[["target", "group", *table.columns.difference(["sample_id", "target", "group"])[::20]]]
    run = wb.benchmark(wb.load(table, "target", "group"), "ridge-cv", repeats=1, **QUICK)
    made, analysis = run.predictions().query("model == 'ridge-cv'"), wb.analyze(run)
    both = made[["truth", "prediction"]]
    centred = both - both.groupby(table["group"].to_numpy()[made["row"]]).transform("mean")
    found = analysis.clinical.set_index("measure")["value"]["pearson_within_groups"]
    assert found == pytest.approx(pearsonr(centred["truth"], centred["prediction"]).statistic)
    assert any(f"is {found:.3f} (95%" in text and "600 samples in 39 groups" in text for text in analysis.verdict)
