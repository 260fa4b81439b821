import itertools

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from widebench.models.estimators import compiling
from widebench.models.forms import Trees
from widebench.models.layout import Layout
from widebench.models.trees import WIDE_BOOSTING, WIDE_FOREST, boosting
from widebench.models.trees.growing import Grower, Rules
from widebench.models.trees.losses import CoxLoss, LogLoss, SquaredError
from widebench.models.variants import with_layout
from widebench.tasks.concordance import concordance
from widebench.tasks.hazards import outcomes

both = pytest.mark.parametrize("model", [WIDE_FOREST, WIDE_BOOSTING], ids=lambda model: model.name)


def normal(rows, columns, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, columns), np.float32)


def grower(X, seed=0, bins=63, **rules):
    return Grower(X, bins, Rules(0, X.shape[1], **rules), np.random.default_rng(seed))


def leaves_of(tree, X):
    numbers = csr_array(np.arange(len(tree.thresholds), dtype=float)[:, None])
    return Trees.of([tree], numbers)(X)[:, 0].astype(int)


def together(leaves):
    return leaves[:, None] == leaves


def bare(model, task, seed=0, **settings):
    return model.makers[task](seed, **model.parameters | settings)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("classes", [0, 2, 5])
def test_a_tree_is_scikit_learns_where_nothing_ties(classes, seed):
    rng = np.random.default_rng(seed)
    X, queries, weights = normal(60, 5, seed), normal(200, 5, 99), rng.uniform(1, 2, 60)
    y = rng.permutation(60) % classes if classes else rng.normal(size=60)
    each = grower(X, most_depth=3, least_leaf=0.08 * weights.sum())
    tree, leaves = each.grow(weights, weights[:, None] * (each.contrasts(classes)[y] if classes else y[:, None]))
    kind = DecisionTreeClassifier if classes else DecisionTreeRegressor
    theirs = kind(max_depth=3, min_weight_fraction_leaf=0.08, random_state=0).fit(X, y, sample_weight=weights)
    assert_array_equal(together(leaves), together(theirs.apply(X)))
    assert_array_equal(together(leaves_of(tree, queries)), together(theirs.apply(queries)))


def untidy(rows, seed):
    """Return fingerprint bits, genotypes, sparse counts and intensities, half of each with gaps."""
    rng = np.random.default_rng(seed)
    shape = (rows, 4)
    parts = [rng.random(shape) < 0.1, rng.binomial(2, 0.3, shape), rng.poisson(9, shape) * (rng.random(shape) < 0.12)]
    X = np.hstack([*parts, rng.normal(size=shape).round(1)]).astype(np.float32)
    X[:, ::2][rng.random((rows, 8)) < 0.08] = np.nan
    return X


def squared_error(y, weights, left):
    sides = [(y[side], weights[side]) for side in (left, ~left) if side.any()]
    return sum(each @ (values - np.average(values, weights=each)) ** 2 for values, each in sides)


@pytest.mark.parametrize("seed", range(4))
def test_every_split_is_the_best_of_all_with_gaps_ties_and_sparse_columns(seed):
    rng = np.random.default_rng(seed)
    X, y, weights = untidy(90, seed), rng.normal(size=90), rng.poisson(1, 90)
    tree, leaves = grower(X, most_depth=4).grow(weights, (weights * y)[:, None])
    assert_array_equal(leaves_of(tree, X), leaves)  # the rows that were not drawn too
    rows_of = {0: np.flatnonzero(weights)}
    for node in np.flatnonzero(tree.columns >= 0):
        column, child, gaps_left, rows = tree.columns[node], tree.children[node, 0], tree.gaps_left[node], rows_of[node]
        left = np.where(np.isnan(X[rows, column]), gaps_left == 1, X[rows, column] <= tree.thresholds[node])
        rows_of[child], rows_of[child + 1] = rows[left], rows[~left]
        errors = [
            squared_error(y[rows], weights[rows], np.where(np.isnan(values), side, values <= cut))
            for values in X[rows].T
            for cut, side in itertools.product(np.unique(values), (False, True))
        ]
        assert squared_error(y[rows], weights[rows], left) == pytest.approx(min(errors), abs=1e-9)
    assert len(rows_of) > 10


def test_values_that_are_neighbours_or_huge_are_told_apart():
    low = np.nextafter(np.float32(1), np.float32(2))
    X = np.array([[low], [np.nextafter(low, np.float32(2))], [3e38], [3.4e38], [-3e38], [np.nan]], np.float32)
    tree, leaves = grower(X).grow(np.ones(6), np.arange(6.0)[:, None])
    assert len(set(leaves)) == 6
    assert_array_equal(leaves_of(tree, X), leaves)


def test_bins_hold_equal_shares_of_the_distinct_values():
    X = np.append(np.zeros(500), np.arange(160)).astype(np.float32)[:, None]
    tree, _ = grower(X, bins=16).grow(np.ones(len(X)), X.astype(float))
    assert sorted(tree.thresholds[tree.columns >= 0]) == list(np.arange(9.5, 150, 10))


@pytest.mark.parametrize("covariates", [0, 2])
def test_columns_that_tie_win_equally_often(covariates):
    y = np.arange(20) % 2
    X = (normal(20, 4) + 20 * y[:, None]).astype(np.float32)
    each = Grower(X, 63, Rules(covariates, 4), np.random.default_rng(0))
    winners = [each.grow(np.ones(20), y[:, None])[0].columns[0] for _ in range(2_000)]
    assert_allclose(np.bincount(winners), 500, atol=70)


def test_the_forests_leaves_average_the_rows_drawn():
    X, y = untidy(40, 0), np.random.default_rng(0).normal(size=40)
    forest = bare(WIDE_FOREST, "regression", n_estimators=7)
    trees, leaves, draws = forest._grow(X, lambda _: y[:, None], csr_array(y[:, None]))
    means = [(together(each) * drawn) @ y / (together(each) @ drawn) for each, drawn in zip(leaves, draws, strict=True)]
    assert_allclose(trees(X)[:, 0], np.mean(means, 0))
    assert (draws.sum(1) == 40).all()


def test_boosting_is_scikit_learns_without_its_sampling_and_penalty(monkeypatch):
    X = normal(60, 3)
    y = X[:, 0] * X[:, 1] + normal(60, 1, 1)[:, 0].astype(float)
    monkeypatch.setattr(boosting, "_ROW_SHARE", 1.0)
    monkeypatch.setattr(boosting, "_holdouts", lambda *_: [])
    rules = Rules(0, 3, most_depth=2, least_leaf=3.0, penalty=1e-300)
    monkeypatch.setattr(boosting._Boosted, "_rules", lambda *_: rules)
    ours = bare(WIDE_BOOSTING, "regression", bins=63, learning_rate=0.1, most_rounds=30).fit(X, y)
    theirs = GradientBoostingRegressor(n_estimators=30, max_depth=2, min_samples_leaf=3, random_state=0).fit(X, y)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-9)


@pytest.mark.parametrize(
    "loss",
    [SquaredError(np.arange(9.0)), LogLoss(np.arange(9) % 3), CoxLoss(outcomes(np.arange(9) % 3, np.arange(9) // 2))],
    ids=lambda loss: type(loss).__name__,
)
def test_a_losss_slope_is_its_derivative(loss):
    scores = normal(9, len(loss.start())).astype(float)
    nudges = 1e-6 * np.eye(scores.size).reshape(-1, *scores.shape)
    slopes = [(loss.total(scores - nudge) - loss.total(scores + nudge)) / 2e-6 for nudge in nudges]
    assert_allclose(loss.derivatives(scores)[0].ravel(), slopes, atol=1e-6)


@pytest.mark.parametrize("rows", [90, 2_600])
def test_boosting_stops_by_whole_groups(rows):
    """Near copies of a row would let the booster learn noise for as long as it liked."""
    groups = np.arange(rows) // (rows // 30)
    X, y = normal(31, 40)[groups] + 0.01 * normal(rows, 40, 1), normal(31, 1, 2)[groups, 0].astype(float)
    grouped, ungrouped = (
        bare(WIDE_BOOSTING, "regression", most_rounds=100).fit(X, y, each).chosen_settings()["rounds"]
        for each in (groups, None)
    )
    assert grouped < ungrouped / 2


@both
def test_a_covariate_is_not_drowned_by_features(model):
    X = normal(260, 2_001)
    y = 2 * X[:, 0].astype(float)
    fitted = with_layout(model, Layout(1, None)).build("regression", 0).fit(X[:60], y[:60])
    assert np.mean((fitted.predict(X[60:]) - y[60:]) ** 2) < 0.15 * y.var()


@both
def test_covariates_alone_are_enough(model):
    X = normal(100, 2)
    y = (X[:, 1] > 0).astype(int)
    shares = bare(model, "classification", n_covariates=2).fit(X[:60], y[:60]).predict_proba(X[60:])
    assert np.mean(shares.argmax(1) == y[60:]) > 0.9


@both
def test_forty_classes_are_learned(model):
    y = np.arange(440) % 40
    X = 2 * normal(40, 30, 1)[y] + normal(440, 30)
    fewer = {"most_rounds": 60} if model is WIDE_BOOSTING else {"n_estimators": 60}
    shares = bare(model, "classification", **fewer).fit(X[:320], y[:320]).predict_proba(X[320:])
    assert np.mean(shares.argmax(1) == y[320:]) > 0.85


@both
def test_a_gap_can_be_the_signal(model):
    X, y = untidy(120, 0), np.arange(120) % 2
    X[:, 1] = np.where(y, np.nan, X[:, 13])
    assert np.mean(model.build("classification", 0).fit(X[:80], y[:80]).predict(X[80:]) == y[80:]) > 0.95


@both
def test_risks_order_new_rows(model):
    rng, X = np.random.default_rng(0), normal(400, 30)
    times, ends = rng.exponential(np.exp(-1.5 * X[:, 0])), rng.exponential(2, 400)
    y = outcomes(times < ends, np.minimum(times, ends))
    fitted = bare(model, "survival").fit(X[:150], y[:150])
    assert concordance(y[150:], fitted.predict(X[150:])[None])[0] > 0.72


@both
def test_training_risks_do_not_flatter_noise(model):
    scores = []
    for seed in range(8):
        rng, X = np.random.default_rng(seed + 100), normal(100, 30, seed)
        y = outcomes(rng.random(100) < 0.6, rng.random(100))
        fitted = bare(model, "survival").fit(X, y)
        scores.append(concordance(y, np.stack([fitted.training_risks_, fitted.predict(X)])))
    held_out, trained_on = np.mean(scores, 0)
    assert held_out < 0.56
    assert trained_on > 0.7


@both
def test_results_depend_on_the_seed_alone(model):
    X, y = untidy(50, 0), np.arange(50) % 3
    X.flags.writeable = False
    tables = ((0, X), (1, X), (0, np.asfortranarray(X)))
    first, other, again = (model.build("classification", seed).fit(each, y).predict_proba(X) for seed, each in tables)
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


@both
@pytest.mark.parametrize("groups", [None, np.zeros(12), np.arange(12) // 6], ids=["none", "one", "two"])
def test_few_rows_events_and_groups_give_finite_curves(model, groups):
    X, y = normal(12, 5), outcomes(np.arange(12) < 2, np.arange(12))
    made = model.build("survival", 0).fit(X, y, groups).predict_survival(X)
    assert np.isfinite(made.predicted).all()
    assert ((made.survival >= 0) & (made.survival <= 1)).all()


def test_the_loops_compile_where_no_cache_can_be_written(monkeypatch):
    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(cache=True)(lambda number: number + 1)
    assert compiling.compiled(numba.int64)(lambda number: number + 1)(2) == 3
