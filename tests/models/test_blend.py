"""The blend: its members against plain implementations, and what it promises of its predictions and its file."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import rankdata
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import f1_score, r2_score, roc_auc_score
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.preprocessing import KernelCenterer, StandardScaler

import widebench as wb
from widebench.models import forms
from widebench.models.blend import members, relevance, ridges, trials, weighing
from widebench.models.blend.members import fitted_members
from widebench.models.blend.views import standardising, views_of
from widebench.models.blend.weighing import Blend
from widebench.models.catalogue import BUILTIN
from widebench.models.estimators import prepared, products
from widebench.models.estimators.sharing import SharedWork
from widebench.tasks.hazards import PartialLikelihood, outcomes

TASKS = ["classification", "regression", "survival"]


def table(rows=40, columns=60, seed=0):
    """Return features, and a value that three of them decide."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) * rng.uniform(0.5, 2, columns)
    return X.astype(np.float32), StandardScaler().fit_transform(X[:, :3]).sum(1) + rng.normal(size=rows) / 2


def outcome(task, values):
    events = np.arange(len(values)) % 4 > 0
    return {"classification": (values > 0) * 1, "regression": values, "survival": outcomes(events, np.exp(-values))}[
        task
    ]


def outputs(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)


@pytest.mark.parametrize("kernel", ["linear", "radial"])
@pytest.mark.parametrize(("emphasis", "power"), [("equal", 0), ("relevant", 2)])
def test_a_member_is_kernel_ridge_with_relevance_from_its_training_rows_alone(monkeypatch, kernel, emphasis, power):
    monkeypatch.setattr(ridges, "_PENALTIES", np.array([0.2]))
    X, y = table(50)
    y = y - y[:40].mean()
    Z = StandardScaler().fit(X[:40]).transform(X).astype(float)

    def plainly(trained, new):
        weighted = Z * np.abs(np.corrcoef(Z[trained].T, y[trained])[-1, :-1]) ** (power / 2)
        distances = euclidean_distances(weighted, weighted[trained], squared=True)
        K = weighted @ weighted[trained].T if kernel == "linear" else np.exp(-distances / distances[trained].mean())
        K = KernelCenterer().fit(K[trained]).transform(K)
        ridge = KernelRidge(0.2 * K[trained].diagonal().mean(), kernel="precomputed")
        return ridge.fit(K[trained], y[trained] - y[trained].mean()).predict(K[new])

    found = fitted_members(X[:40], y[:40], None, "regression", 0, 0, None)
    (member,) = [one for one in found.members if one.name == f"{kernel}, standardised, {emphasis}"]
    made = member.form(found.views[member.view](found.standardising(X[40:])))
    np.testing.assert_allclose(made[:, 0], plainly(np.arange(40), np.arange(40, 50)), atol=2e-3)
    expected = [plainly(np.delete(np.arange(40), held), held) for held in np.split(found.held, 10)]
    np.testing.assert_allclose(member.scores[:, 0], np.concatenate(expected), atol=2e-3)


@pytest.mark.parametrize("copies", [1, 3])
def test_no_member_predicts_noise_from_its_inner_folds_even_if_a_patient_has_several_rows(copies):
    rng, groups = np.random.default_rng(0), np.arange(40 * copies) // copies
    X = rng.normal(size=(40, 500))[groups] + rng.normal(size=(len(groups), 500)) / 10
    y = rng.normal(size=40)[groups]
    found = fitted_members(X.astype(np.float32), y, groups if copies > 1 else None, "regression", 0, 0, None)
    assert max(np.corrcoef(one.scores[:, 0], found.targets[:, 0])[0, 1] for one in found.members) < 0.45


def test_ranks_follow_the_order_of_the_values_and_slopes_their_differences():
    X = np.cumsum(np.random.default_rng(0).normal(size=(120, 30)) * np.append(30, np.ones(29)), 1).astype(np.float32)
    form, spreads = standardising(X, 0)
    views = views_of(form(X).astype(np.float32), spreads, None, ["ranks", "slopes"])
    np.testing.assert_allclose(views["ranks"].table, rankdata(X, axis=0) / 60 - 1, atol=2 / 24)
    differences = np.diff(X, axis=1)
    np.testing.assert_allclose(
        views["slopes"].table[:, 1:] * spreads.max(), differences - differences.mean(0), atol=1e-3
    )


def test_it_finds_a_peak_on_the_shifting_baselines_of_spectra():
    rng, at = np.random.default_rng(0), np.linspace(-1, 1, 200)
    y = rng.normal(size=100)
    baselines = 30 * np.cos(np.arange(40)[:, None] * at) / (1 + np.arange(40)[:, None]) ** 2
    X = rng.normal(size=(100, 40)) @ baselines + y[:, None] * np.exp(-((at * 60) ** 2)) / 10
    model = wb.estimator("blend", "regression").fit(X[:40], y[:40])
    assert r2_score(y[40:], model.predict(X[40:])) > 0.9
    assert sum(weight for name, weight in model.estimator_.chosen_settings().items() if "slopes" in name) > 0.5


def test_counts_are_scaled_so_that_the_depth_of_a_sample_tells_nothing():
    rng = np.random.default_rng(1)
    X = np.round(np.exp(2 * rng.normal(size=300) + rng.normal(size=(50, 300))) * 1000)
    model = wb.estimator("blend", "regression").fit(X[:40], np.log(X[:40, 0]))
    np.testing.assert_allclose(model.predict(7 * X[40:]), model.predict(X[40:]), atol=0.02)


def test_a_small_block_is_not_drowned_by_a_large_one():
    X, y = table(200, 1500)
    blocks = (np.arange(1500) >= 5) * 1
    told, untold = (Blend("regression", feature_blocks=codes).fit(X[:30], y[:30]) for codes in (blocks, None))
    assert r2_score(y[30:], told.predict(X[30:])) > 0.2 + r2_score(y[30:], untold.predict(X[30:]))


def test_a_covariate_is_not_shrunk_among_features_of_noise():
    X, _ = table(100, 400)
    y = 3 * X[:, 0] + np.random.default_rng(1).normal(size=100) / 10
    assert r2_score(y[40:], Blend("regression", n_covariates=1).fit(X[:40], y[:40]).predict(X[40:])) > 0.99


def test_probabilities_stay_calibrated_while_calls_allow_for_a_rare_class():
    X, values = table(3150, 20)
    y = (np.random.default_rng(1).random(len(X)) < expit(values - 2.5)) * 1
    model = wb.estimator("blend", "classification").fit(X[:150], y[:150])
    risks, calls, y, share = model.predict_proba(X[150:])[:, 1], model.predict(X[150:]), y[150:], y[:150].mean()
    assert risks.mean() == pytest.approx(share, abs=0.04)
    assert risks[risks > 0.3].mean() == pytest.approx(y[risks > 0.3].mean(), abs=0.1)
    threshold = model.estimator_.chosen_settings()["thresholds"][1]
    assert share < threshold < 0.4
    np.testing.assert_array_equal(calls, risks > threshold)
    assert f1_score(y, calls, average="macro") > f1_score(y, risks > 0.5, average="macro")


def test_risks_are_log_hazard_ratios_for_new_rows():
    X, values = table(1150, 20)
    rng = np.random.default_rng(1)
    y = outcomes(rng.random(len(X)) < 0.8, rng.exponential(np.exp(-values / 2)))
    risks, likelihood = (
        wb.estimator("blend", "survival").fit(X[:150], y[:150]).predict(X[150:]),
        PartialLikelihood(y[150:]),
    )
    assert min([0.5, 1, 2], key=lambda slope: likelihood.at(slope * risks).loss) == 1


@pytest.mark.parametrize("task", TASKS)
def test_the_blend_without_rows_shares_the_work_and_has_no_value_of_a_patient(monkeypatch, task):
    X, values = table(41)
    X[:, 5], X[:, 6] = 0, 0
    X[3, 5], X[::7, 7], y = 123.456, np.nan, outcome(task, values)
    alone = wb.estimator("blend-no-rows", task).fit(X, y)
    predictor = alone.frozen()
    assert not predictor.holds_rows
    assert (task != "regression") == any(isinstance(part, forms.Trees) for part in predictor.parts())
    fill, scale = (
        next(part for part in predictor.parts() if isinstance(part, kind)) for kind in (forms.Fill, forms.Scale)
    )
    assert (fill.values[5], scale.scales[5]) == (0, 1)
    knots = next(part.knots for part in predictor.parts() if isinstance(part, forms.Ranks))
    seen = scale(fill(np.delete(X, 6, 1))).astype(np.float32)
    assert ((seen[:, None] == knots).any(1).sum(0) != 1).all()

    shared, calls = SharedWork(), []
    shared.most_bytes = 10**8
    for module in (weighing, prepared):
        monkeypatch.setattr(module, "SHARED", shared)
    monkeypatch.setattr(members, "views_of", lambda *given: calls.append(1) or views_of(*given))
    rows = shared.rows("fold", "train", X.copy)
    both = [BUILTIN[name].build(task, 0).fit(rows, y) for name in ("blend", "blend-no-rows")]
    assert len(calls) == 1
    assert both[0].frozen().holds_rows
    np.testing.assert_array_equal(outputs(both[1], X), outputs(alone, X))


def test_a_file_has_the_rows_of_a_view_once_however_many_kernels_use_them():
    X, y = table()
    tree, arrays = forms.to_data((model := wb.estimator("blend", "regression").fit(X, y)).frozen())
    assert sum(array.shape == X.shape for array in arrays.values()) <= 2
    np.testing.assert_array_equal(forms.from_data(tree, arrays).predict(X).predicted, model.predict(X))


@pytest.fixture(params=[50, 10**4], ids=["held out for good", "fitted again"])
def few_rows_are_many(request, monkeypatch):
    monkeypatch.setattr(products, "MOST_LANDMARKS", 60)
    monkeypatch.setattr(relevance, "MANY_ROWS", 60)
    both = {"ROWS_FOR_ALL_FOLDS": 60, "ROWS_TO_SPARE": request.param}
    limits = {"MANY_ROWS": 60, "_ROWS_OF_THE_FOREST": 150, "_ENOUGH_HELD_OUT": 20, "_ENOUGH_OF_A_CLASS": 4}
    for module, settings in ((members, both | limits), (trials, both | {"_ROWS_OF_A_TRIAL": (60, 60)})):
        for name, value in settings.items():
            monkeypatch.setattr(module, name, value)


@pytest.mark.parametrize("task", TASKS)
def test_many_rows_get_a_few_members_and_one_inner_fold(few_rows_are_many, task):
    X, values = table(500, 30)
    y = outcome(task, values)
    found = fitted_members(X[:300], y[:300], None, task, 0, 0, None)
    assert len(found.members) <= 5
    assert len(found.held) <= 61
    made = outputs(wb.estimator("blend", task).fit(X[:300], y[:300]), X[300:]).reshape(200, -1)[:, -1]
    assert roc_auc_score(values[300:] > 0, made) > 0.93


@pytest.mark.parametrize(("truth", "kept"), [("two features", False), ("two factors", True)])
def test_a_dear_kernel_gets_all_the_rows_unless_a_few_features_clearly_beat_it(monkeypatch, truth, kept):
    monkeypatch.setattr(trials, "ROWS_TO_SPARE", 1000)
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(1600, 3))
    X = (factors @ rng.normal(size=(3, 600)) / 4 + rng.normal(size=(1600, 600))).astype(np.float32)
    signal = X[:, 0] + X[:, 1] + X[:, 0] * X[:, 1] if truth == "two features" else factors[:, 0] * factors[:, 1]
    Y = (signal + 0.3 * rng.standard_t(4, 1600))[:, None]
    race = trials.Trials(X, np.ones(600), None, Y, None, np.arange(1600) % 2 == 1, True, None, 0)
    plan = race.shortlist({"centred": [("equal", "radial")]})
    assert plan.pop("standardised") == [("sparse", "linear"), ("sparse", "radial")]
    assert plan == ({"centred": [("equal", "radial")]} if kept else {})


def test_a_rare_class_among_many_rows_gets_enough_inner_folds_to_be_calibrated():
    y = (np.arange(2000) % 20 == 0) * 1
    splits = members._splits(y[:, None] - y.mean(), y, None, 0)
    assert [y[split.held].sum() for split in splits] == [20, 20, 20, 0]


def test_the_lasso_of_many_rows_keeps_a_feature_that_helps_only_beside_another(monkeypatch):
    monkeypatch.setattr(relevance, "_ADMITTED", 10)
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 200)).astype(np.float32), rng.normal(size=600)
    X[:, 0] = (y + 2 * X[:, 1]) / np.sqrt(5)
    correlations = np.corrcoef(X.T, y)[-1, :-1] ** 2
    columns, weights = relevance._lasso(X, correlations, np.arange(600), (y - y.mean())[:, None])
    assert np.argsort(-correlations).tolist().index(1) > 10
    assert set(columns[weights > 0.1]) == {0, 1}


@pytest.fixture
def few_features_are_many(monkeypatch):
    monkeypatch.setattr(relevance, "_FEATURES_SAMPLED", (50, 50))
    monkeypatch.setattr(relevance, "_MOST_RELEVANT", 20)


def test_screening_a_very_wide_table_of_noise_flatters_no_member(few_features_are_many):
    rng, found = np.random.default_rng(0), []
    for _ in range(4):
        X, y = rng.normal(size=(60, 3000)).astype(np.float32), rng.normal(size=60)
        made = fitted_members(X, y, None, "regression", 0, 0, None)
        found.append([np.corrcoef(one.scores[:, 0], made.targets[:, 0])[0, 1] for one in made.members])
        assert made.standardising(X).shape[1] < 300
    assert np.mean(found, 0).max() < 0.2  # the strongest in all the rows would give 0.8


@pytest.mark.parametrize("task", TASKS)
def test_screening_keeps_the_few_features_that_matter_and_the_covariates(few_features_are_many, task):
    X, values = table(300, 2000)
    X[::9, 1] = np.nan
    blocks = (np.arange(1999) >= 1990) * 1
    model = Blend(task, n_covariates=1, feature_blocks=blocks).fit(X[:150], outcome(task, values)[:150])
    kept = next(part.columns for part in model.form().parts() if isinstance(part, forms.Take))
    assert {0, 1, 2, *range(1991, 2000)} <= set(kept)
    assert len(kept) < 200
    assert roc_auc_score(values[150:] > 0, model.predict_proba(X[150:])[:, -1]) > 0.85


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(("rows", "columns", "groups"), [(2, 3, None), (4, 1, None), (12, 5, 1), (12, 5, 2)])
def test_tiny_tables_and_few_groups_give_finite_predictions(task, rows, columns, groups):
    X, values = table(rows, 5)[0][:, :columns], np.linspace(-1, 1, rows)
    codes = None if groups is None else np.arange(rows) * groups // rows
    model = wb.estimator("blend", task).fit(X, outcome(task, values), groups=codes)
    assert np.isfinite(outputs(model, np.vstack([X, np.full(columns, np.nan), np.full(columns, 1e30)]))).all()
