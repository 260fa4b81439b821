"""A preferred candidate is chosen unless another is clearly ahead."""

import numpy as np
import pytest
from scipy.stats import norm

from widebench.analysis.cohort.correction import estimate
from widebench.analysis.constants import Constants
from widebench.tasks import METRICS
from widebench.tasks.predictions import Predictions
from widebench.tasks.task import HeldOut


def folds_of(errors):
    """Return one repeat, from the errors of each candidate for each row."""
    truth = np.linspace(0, 10, errors.shape[1])
    parts = np.array_split(np.arange(len(truth)), 5)
    return [[HeldOut(truth[rows], 0, list(map(Predictions, (truth + errors)[:, rows])), rows) for rows in parts]]


@pytest.mark.parametrize(("standard_errors", "chosen"), [(-1, 1), (0.8, 1), (1.2, 0)])
def test_a_rival_must_lead_by_a_standard_error_of_the_difference(standard_errors, chosen):
    gaps = np.random.default_rng(0).uniform(-1, 1, 200)
    error = 1.5 * gaps.std(ddof=1) / np.sqrt(len(gaps))  # the paired one, with the allowance for training
    errors = np.array([2 + gaps - gaps.mean() - standard_errors * error, np.full(200, 2)])
    found = estimate(folds_of(errors), METRICS["mae"], preferences=np.array([0, 1]))
    assert found.chosen == chosen
    assert found.apparent == pytest.approx(errors[chosen].mean())
    assert estimate(folds_of(errors), METRICS["mae"]).chosen == (standard_errors < 0)


def test_rivals_that_seldom_displace_the_preferred_one_bring_less_luck():
    folds = folds_of(np.random.default_rng(0).permuted(np.tile(np.linspace(0, 2, 100), (4, 1)), axis=1))
    plain, preferred = (estimate(folds, METRICS["mae"], preferences=given) for given in (None, np.array([2, 1, 0, 0])))
    assert plain.apparent == pytest.approx(preferred.apparent)
    assert preferred.apparent <= preferred.corrected < plain.corrected


def test_the_luck_from_an_equal_rival_is_that_of_reaching_the_lead_of_a_redraw():
    errors = np.random.default_rng(0).permuted(np.tile(np.linspace(0, 2, 400), (2, 1)), axis=1)
    found = estimate(folds_of(errors) * 3, METRICS["mae"], None, Constants(refit_gain=0), np.array([1, 0]))
    error = 1.5 * np.diff(errors, axis=0).std(ddof=1) / np.sqrt(400)
    assert found.corrected - found.apparent == pytest.approx(error * norm.pdf(1.7), rel=0.2)


@pytest.mark.parametrize("name", ["rmse", "r2", "mae"])
@pytest.mark.parametrize("wild", [50, 1e4])
def test_one_wild_prediction_does_not_shield_the_preferred_candidate(name, wild):
    errors = np.random.default_rng(0).normal(size=(2, 100))
    errors[0, 0] = wild
    found = estimate(folds_of(errors), METRICS[name], preferences=np.array([1, 0]))
    assert found.chosen == 1
    assert found.corrected == pytest.approx(estimate(folds_of(errors[1:]), METRICS[name]).corrected, rel=0.02)
