"""Held-out cohorts that differ in their share of cases and their offsets: recognising the site must earn nothing."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics as oracle
from support import cohort

import widebench as wb
from widebench.analysis.cohort.clinical import OperatingPoint, cross_validated_measures, net_benefit_curve
from widebench.analysis.cohort.correction import estimate
from widebench.tasks import METRICS, TASKS
from widebench.tasks.predictions import Predictions
from widebench.tasks.task import HeldOut


def sites(task, signal, shares=(0.2, 0.8, 0.25, 0.75), sizes=(300, 200, 100, 400), seed=0):
    """Return cohorts with the predictions of a model that knows each one's level, and sees `signal` within it."""
    rng, folds, start = np.random.default_rng(seed), [], 0
    for share, size in zip(shares, sizes, strict=True):
        seen, level, rows = rng.normal(size=size), 6 * (share - 0.5), np.arange(start, start + size)
        if task == "classification":
            truth = (rng.random(size) < expit(level + signal * seen)).astype(int)
            risk = expit(level + (signal or 0.5) * seen)
            fit = Predictions((risk > 0.5).astype(int), np.column_stack([1 - risk, risk]))
            folds.append(HeldOut(truth, 2, [fit], rows, 1, is_cohort=True))
        else:
            truth = level + signal * seen + rng.normal(size=size)
            folds.append(HeldOut(truth, 0, [Predictions(level + (signal or 0.1) * seen)], rows, is_cohort=True))
        start += size
    return folds


@pytest.mark.parametrize(
    ("task", "metric"), [(task, own.name) for task in ("classification", "regression") for own in TASKS[task].metrics]
)
def test_only_a_signal_within_the_cohorts_is_better_than_chance(task, metric):
    assert not estimate([sites(task, 0)], METRICS[metric]).better_than_chance
    assert estimate([sites(task, 2)], METRICS[metric]).better_than_chance


def test_the_score_is_the_mean_within_the_cohorts_that_have_one():
    folds = sites("classification", 1, shares=(0.2, 0.8, 0.5, -9))
    scores = {
        "macro_f1": lambda fold: oracle.f1_score(fold.truth, fold.predicted[0], average="macro"),
        "mcc": lambda fold: oracle.matthews_corrcoef(fold.truth, fold.predicted[0]),
        "average_precision": lambda fold: oracle.average_precision_score(fold.truth, fold.fits[0].evidence[:, 1]),
    }
    for name, score in scores.items():
        expected = np.average([score(fold) for fold in folds[:3]], weights=[300, 200, 100])
        assert estimate([folds], METRICS[name]).apparent == pytest.approx(expected)


def test_chance_for_average_precision_in_a_cohort_is_the_mean_over_all_orders():
    truth = np.array([1, 1, 0, 0, 0])
    expected = np.mean([oracle.average_precision_score(truth, order) for order in permutations(range(5))])
    chance = METRICS["average_precision"].chance(HeldOut(truth, 2, [], np.arange(5), 1, is_cohort=True))
    assert chance.scores == pytest.approx([expected])


def clinical(signal):
    folds = sites("classification", signal, sizes=(6000, 4000, 2000, 8000))
    return cross_validated_measures([folds], [], OperatingPoint()).set_index("measure")["value"], folds


def test_the_clinical_measures_of_a_model_that_only_knows_the_site_are_those_of_a_coin():
    found, folds = clinical(0)
    assert found["sensitivity"] + found["specificity"] == pytest.approx(1, abs=0.02)
    assert found["ppv"] == pytest.approx(np.concatenate([fold.truth for fold in folds]).mean(), abs=0.01)
    assert found["calibration_slope"] == pytest.approx(0, abs=0.1)
    curve = net_benefit_curve([folds])
    assert (curve["net_benefit"] - curve["treat_all"].clip(lower=0)).max() < 0.01
    assert clinical(1)[0]["calibration_slope"] == pytest.approx(1, abs=0.1)


def test_a_run_that_learns_only_the_site_is_not_better_than_chance():
    rng, site = np.random.default_rng(0), np.repeat(np.arange(6), 40)
    table = pd.DataFrame(rng.normal(size=(240, 5)) + 2 * (site % 2)[:, None]).add_prefix("gene")
    table = table.assign(site=site.astype(str), y=(rng.random(240) < 0.2 + 0.6 * (site % 2)) * 1)
    run = wb.benchmark(wb.load(table, "y", cohort="site"), ["linear"], out="run", metric="macro_f1", progress=False)
    made = run.predictions().query("model == 'linear'")
    assert oracle.f1_score(made["truth"], made["prediction"], average="macro") > 0.7
    for metric in ("macro_f1", "average_precision", "brier"):
        found = wb.analyze(run, metric=metric).estimate
        assert not found[["better_than_chance", "ranks_well"]].any(axis=None)


def test_a_cohort_of_one_class_has_no_macro_f1_anywhere():
    table = cohort(rows=90).assign(site=np.repeat(["a", "b", "c"], 30))
    table.loc[table["site"] == "c", "y"] = "control"
    run = wb.benchmark(wb.load(table, "y", cohort="site"), ["linear"], out="run", metric="macro_f1", progress=False)
    made = run.predictions().query("fold < 2")
    f1 = {
        model: np.mean(
            [oracle.f1_score(own["truth"], own["prediction"], average="macro") for _, own in rows.groupby("fold")]
        )
        for model, rows in made.groupby("model")
    }
    result = wb.analyze(run)
    assert result.cohorts.query("cohort == 'c'")["score"].isna().all()
    assert result.cohort_means.set_index("model")["mean"].to_dict() == pytest.approx(f1)
    assert result.scores.set_index("model")["mean_score"].to_dict() == pytest.approx(f1)
    assert result.estimate["apparent"].item() == pytest.approx(f1["linear"])
    assert result.differences["difference"].item() == pytest.approx(f1["linear"] - f1["constant"])
