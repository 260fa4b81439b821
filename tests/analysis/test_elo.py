import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from support import long_errors, shared

import widebench as wb
from widebench.analysis.benchmark.elo import RIDGE, strengths


def board(table, **options):
    return wb.analyze(table, **options).leaderboard.set_index("model")


@pytest.mark.parametrize(("unit", "key"), [("dataset", "fold_mean"), ("fold", "per_fold")])
def test_ratings_match_the_reference_vectors(unit, key):
    scores = pd.read_csv(shared("vectors/synthetic_scores.csv")).rename(columns={"target": "dataset"})
    expected = pd.DataFrame(json.loads(shared("vectors/synthetic_elo.json").read_text())[key]).T
    # D and RF both average exactly 0.598 on t31. The vector's means differ in the 16th digit and count as a
    # win for D, where we see a tie, so that win is put into the data. Without it, D is 3.1 points lower.
    if unit == "dataset":
        scores.loc[(scores["dataset"] == "t31") & (scores["model"] == "D"), "score"] += 1e-9
    ours = board(scores.assign(error=1 - scores.pop("score")), anchor="RF", unit=unit).loc[expected.index]
    np.testing.assert_allclose(ours["elo"], expected["plain_bt"], rtol=0, atol=0.5)
    assert ours["datasets"].tolist() == expected["targets"].tolist()
    # Their resamples are not ours, so the limits agree only to the noise of 2,000 draws.
    np.testing.assert_allclose(ours[["elo_low", "elo_high"]], expected[["peer_low", "peer_high"]], rtol=0, atol=15)


def test_means_that_differ_only_by_float_noise_are_a_draw():
    assert board(long_errors([[[0.1, 0.2], [0.3, 0.0]]] * 2))["elo"].tolist() == [1000, 1000]


def test_a_limit_that_only_the_ridge_sets_is_flagged():
    # m1 wins one dataset of six, which a third of the resamples do not draw.
    ours = board(long_errors([[[0], [1]]] * 5 + [[[1], [0]]]), anchor="m0").loc["m1"]
    assert ours[["elo_is_bound", "elo_low_is_bound", "elo_high_is_bound"]].tolist() == [False, True, False]


def test_ten_wins_to_one_are_400_points():
    ours = board(long_errors([[[0], [1]]] * 10 + [[[1], [0]]]), anchor="m1")
    assert ours["elo"].tolist() == pytest.approx([1400, 1000], abs=0.01)


@given(seed=st.integers(0, 10**6), models=st.integers(2, 8))
def test_no_general_optimiser_finds_a_better_fit(seed, models):
    rng = np.random.default_rng(seed)
    wins = rng.poisson(rng.choice([0.2, 1, 30]), (models, models)) * (1 - np.eye(models))

    def loss(strength):
        return (wins * np.logaddexp(0, strength - strength[:, None])).sum() + RIDGE / 2 * strength @ strength

    for start in (None, rng.normal(0, 10, models)):
        assert loss(strengths(wins[None], start)[0]) <= minimize(loss, np.zeros(models)).fun + 1e-7


def test_a_model_that_loses_everywhere_is_finite_and_flagged():
    errors = np.random.default_rng(0).random((12, 4, 1))
    errors[:, 3] += 1
    result = wb.analyze(long_errors(errors), anchor="m0")
    assert np.isfinite(result.leaderboard[["elo", "elo_low", "elo_high"]]).all(axis=None)
    assert result.leaderboard.query("elo_is_bound")["model"].tolist() == ["m3"]
    assert any("Elo of m3 is a bound" in warning for warning in result.warnings)


def test_a_strict_order_of_many_models_converges():
    ours = board(long_errors(np.tile(np.arange(40)[:, None], (5, 1, 1))))
    assert ours.index.tolist() == [f"m{n}" for n in range(40)]
    assert ours["elo_is_bound"].all()


@pytest.mark.parametrize(("datasets", "rated", "with_interval"), [(1, False, False), (4, True, False), (5, True, True)])
def test_few_datasets_get_no_interval_and_one_gets_no_elo(datasets, rated, with_interval):
    ours = board(long_errors(np.random.default_rng(0).random((datasets, 3, 5))))
    assert set(ours["elo"].notna()) == {rated}
    assert set(ours["elo_low"].notna()) == {with_interval}


def test_models_that_never_met_the_rest_get_no_rating():
    errors = np.random.default_rng(0).random((12, 5, 1))
    errors[:8, 3:] = errors[8:, :3] = np.nan
    result = wb.analyze(long_errors(errors))
    elo = result.leaderboard.set_index("model")["elo"]
    assert elo[["m0", "m1", "m2"]].mean() == pytest.approx(1000)
    assert elo[["m3", "m4"]].isna().all()
    assert any("No Elo for m3 and m4" in warning for warning in result.warnings)


def test_a_reference_is_rated_without_moving_the_ranked_models():
    errors = np.random.default_rng(0).random((20, 4, 1))
    errors[:, 3] = errors[:, 2]
    table = long_errors(errors)
    shown = wb.analyze(table, reference=["m3"], anchor="m0")
    pd.testing.assert_frame_equal(shown.leaderboard, wb.analyze(table, exclude=["m3"], anchor="m0").leaderboard)
    twin = shown.leaderboard.set_index("model").loc["m2"]  # the same results must earn the same rating
    for column in ("elo", "elo_low", "elo_high"):
        assert shown.references[column].item() == pytest.approx(twin[column], abs=0.01)


def test_the_baseline_of_a_run_is_ranked_only_if_asked_in(small_run):
    assert wb.analyze(small_run).references["model"].tolist() == ["constant"]
    assert board(small_run, include=["constant"]).index[-1] == "constant"


def test_a_name_gives_no_role_in_a_table():
    assert "constant" in board(long_errors(np.ones((2, 2, 1)), ["constant", "other"])).index
