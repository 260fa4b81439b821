import numpy as np
import pytest

from widebench.analysis.cohort.racing import decide
from widebench.tasks import METRICS
from widebench.tasks.predictions import Predictions
from widebench.tasks.task import HeldOut


def repeat(truth, scores, groups=None):
    """Return five folds in which each row of `scores` is a candidate's evidence for class 1."""
    groups = np.arange(len(truth)) if groups is None else groups
    folds = []
    for fold in range(5):
        rows = groups % 5 == fold
        fits = [Predictions((own > 0).astype(int), None, np.column_stack([-own, own])) for own in scores[:, rows]]
        folds.append(HeldOut(truth[rows], 2, fits, groups[rows], 1))
    return folds


def candidates(rng, signals, rows=100):
    truth = np.arange(rows) % 2
    return truth, np.outer(signals, 2 * truth - 1) + rng.normal(size=(len(signals), rows))


@pytest.mark.parametrize("metric", ["macro_f1", "auroc"])
def test_a_clearly_worse_candidate_is_behind_and_equal_ones_rarely(metric):
    rng = np.random.default_rng(0)
    draws = [candidates(rng, [1.2] * 8 + [0]) for _ in range(100)]
    behind = np.array([decide([repeat(*draw)], METRICS[metric]).behind for draw in draws])
    assert behind[:, -1].mean() > 0.9
    assert behind[:, :-1].mean() < 0.03


def test_copies_of_a_patient_are_no_more_evidence():
    truth, scores = candidates(np.random.default_rng(1), [1, 0.45], rows=40)
    copied = np.tile(truth, 30), np.tile(scores, 30)
    assert decide([repeat(*copied)], METRICS["auroc"]).behind.any()
    assert not decide([repeat(*copied, np.tile(np.arange(40), 30))], METRICS["auroc"]).behind.any()


def test_the_candidate_that_orders_best_stays_though_its_threshold_is_off():
    truth, scores = candidates(np.random.default_rng(2), [1, 3, 0.8], rows=200)
    scores[1:] -= 20
    leader, behind = decide([repeat(truth, scores)], METRICS["macro_f1"])
    assert (leader, behind.tolist()) == (0, [False, False, True])


def test_too_few_samples_drop_no_one():
    truth, scores = candidates(np.random.default_rng(3), [9, -9], rows=18)
    assert not decide([repeat(truth, scores)], METRICS["macro_f1"]).behind.any()
