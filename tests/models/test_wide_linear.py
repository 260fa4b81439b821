"""The models on the shared product of the rows and the screened path, against plain implementations."""

import tracemalloc

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import ElasticNet, LogisticRegression, Ridge
from sklearn.metrics import pairwise_distances, r2_score, roc_auc_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler

from widebench.models.catalogue import named
from widebench.models.estimators import products
from widebench.models.estimators.calibration import calibration
from widebench.models.estimators.sharing import SharedWork
from widebench.models.kernel.least_squares import LeastSquaresSvm
from widebench.models.kernel.neighbours import TunedNeighbours
from widebench.models.linear import ridge
from widebench.models.linear.axes import RidgeFits, axes_of_columns, axes_of_kernel
from widebench.models.linear.cox import RidgeCox
from widebench.models.linear.lasso import Lasso
from widebench.models.linear.pls import PartialLeastSquares
from widebench.models.linear.ridge import Ridge as OurRidge
from widebench.tasks.hazards import outcomes

WIDE = named(["ridge-cv", "pls", "wide-svm", "wide-knn", "lasso", "wide-forest"])


def table(rows=40, columns=90, seed=0):
    """Return training rows, a target, and new rows."""
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(rows + 10, columns)) * rng.uniform(0.1, 9, columns) + 5).astype(np.float32)
    y = StandardScaler().fit_transform(X[:, :6]).sum(1) + rng.normal(size=rows + 10)
    return X[:rows], y[:rows].astype(float), X[rows:]


def standardised(X, new):
    scaler = StandardScaler().fit(X.astype(float))
    return scaler.transform(X.astype(float)), scaler.transform(new.astype(float))


@pytest.mark.parametrize("columns", [12, 90])
def test_ridge_is_scikit_learns_at_the_penalty_with_the_least_error_on_rows_left_out(columns):
    X, y, new = table(columns=columns)
    Z, new_Z = standardised(X, new)

    def error(penalty):
        others = ~np.eye(len(y), dtype=bool)
        made = [Ridge(penalty * columns).fit(Z[rest], y[rest]).predict(Z[~rest])[0] for rest in others]
        return np.mean((made - y) ** 2)

    model = OurRidge("regression").fit(X, y)
    best = min(ridge.PENALTIES, key=error)
    assert model.chosen_settings() == {"penalty": best}
    np.testing.assert_allclose(model.predict(new), Ridge(best * columns).fit(Z, y).predict(new_Z), atol=1e-4)


@pytest.mark.parametrize(("columns", "held"), [(60, 6), (4, 12)])
def test_the_errors_of_a_block_are_those_of_a_fit_without_it_beside_free_covariates(columns, held):
    rng = np.random.default_rng(1)
    covariates, X, Y = rng.normal(size=(30, 2)), rng.normal(size=(30, columns)), rng.normal(size=(30, 3))
    axes = axes_of_columns(covariates, X) if columns < 30 else axes_of_kernel(covariates, X @ X.T, np.arange(30))
    found = RidgeFits(axes, Y, np.array([30.0, 2.0])).errors_without_all(np.arange(held))
    design = np.hstack([1e4 * covariates, X])  # so large that their penalty is nothing
    for errors, penalty in zip(found, (30, 2), strict=True):
        plain = Ridge(penalty, solver="svd").fit(design[held:], Y[held:])
        np.testing.assert_allclose(errors, Y[:held] - plain.predict(design[:held]), atol=1e-3)


@pytest.mark.parametrize("kind", [OurRidge, LeastSquaresSvm, TunedNeighbours])
def test_copies_of_a_patient_do_not_tune_a_model_to_memorise(kind):
    rng = np.random.default_rng(2)
    groups = np.arange(120) // 3
    X = (rng.normal(size=(40, 200))[groups] + 0.05 * rng.normal(size=(120, 200))).astype(np.float32)
    y = rng.normal(size=40)[groups]
    apart, together = (r2_score(y, kind("regression").fit(X, y, each).predict(X)) for each in (None, groups))
    assert apart > 0.95
    assert together < 0.8


def test_partial_least_squares_is_scikit_learns():
    X, y, new = table()
    model = PartialLeastSquares("regression").fit(X, y)
    plain = PLSRegression(model.chosen_settings()["components"]).fit(X.astype(float), y)
    np.testing.assert_allclose(model.predict(new), plain.predict(new.astype(float)).ravel(), atol=1e-4)


@pytest.mark.parametrize("bits", [False, True])
def test_the_support_vector_machine_solves_its_linear_system(bits):
    X, y, new = table()
    if bits:
        X, new = (np.float32(each > 9) for each in (X, new))
    model = LeastSquaresSvm("regression").fit(X, y)
    settings = model.chosen_settings()
    if bits:
        assert settings["kernel"] == "Tanimoto"
        known, asked = (1 - pairwise_distances(each > 0, X > 0, metric="jaccard") for each in (X, new))
    else:
        Z, new_Z = standardised(X, new)
        squares = [pairwise_distances(each, Z) ** 2 for each in (Z, new_Z)]
        known, asked = (np.exp(-each / (settings["width"] * squares[0].mean())) for each in squares)
    penalty = settings["penalty"] * (1 - known.mean())
    system = np.block([[np.zeros(1), np.ones(len(y))], [np.ones((len(y), 1)), known + penalty * np.eye(len(y))]])
    intercept, *weights = np.linalg.solve(system, np.append(0, y))
    np.testing.assert_allclose(model.predict(new), asked @ weights + intercept, atol=2e-3)


def test_neighbours_are_scikit_learns_with_weights_by_rank():
    X, y, new = table(rows=80, columns=8)
    model = TunedNeighbours("regression").fit(X, y)
    count = model.chosen_settings()["neighbours"]
    Z, new_Z = standardised(X, new)
    plain = KNeighborsRegressor(count, weights=lambda far: np.broadcast_to(np.arange(count, 0, -1.0), far.shape))
    assert count > 1
    np.testing.assert_allclose(model.predict(new), plain.fit(Z, y).predict(new_Z), atol=1e-9)


def test_ridge_for_survival_is_the_cox_model_at_its_penalty():
    X, risk, new = table(rows=80)
    rng = np.random.default_rng(3)
    y = outcomes(rng.exponential(np.exp(-risk)), rng.random(80) < 0.7)
    model = OurRidge("survival").fit(X, y)
    plain = RidgeCox(penalty=model.chosen_settings()["penalty"] * X.shape[1]).fit(X, y)
    np.testing.assert_allclose(model.predict(new), plain.predict(new), atol=5e-3)


@pytest.mark.parametrize("l1_share", [1, 0.5])
def test_the_screened_path_ends_at_scikit_learns_elastic_net(l1_share):
    X, y, new = table(columns=400)
    Z, new_Z = standardised(X, new)
    model = Lasso("regression", l1_share=l1_share).fit(X, y)
    plain = ElasticNet(model.chosen_settings()["penalty"], l1_ratio=l1_share, tol=1e-10, max_iter=100_000).fit(Z, y)
    assert np.count_nonzero(plain.coef_) > 1
    np.testing.assert_allclose(model.predict(new), plain.predict(new_Z), atol=0.02)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.filterwarnings("ignore")  # of the penalty's name, which differs among scikit-learn's versions
def test_the_screened_path_ends_at_scikit_learns_logistic_lasso(classes):
    X, y, new = table(rows=90, columns=40)
    y = np.searchsorted(np.quantile(y, np.arange(1, classes) / classes), y)
    Z, new_Z = standardised(X, new)
    model = Lasso("classification").fit(X, y)
    settings = {"penalty": "elasticnet", "l1_ratio": 1, "solver": "saga", "tol": 1e-7, "max_iter": 20_000}
    plain = LogisticRegression(C=1 / (len(y) * model.chosen_settings()["penalty"]), random_state=0, **settings).fit(
        Z, y
    )
    np.testing.assert_allclose(model.predict_proba(new), plain.predict_proba(new_Z), atol=0.01)


def test_the_lasso_ranks_rows_even_where_its_folds_find_nothing():
    rng = np.random.default_rng(0)
    for _ in range(5):
        X, y = rng.standard_normal((40, 200), np.float32), np.arange(40) % 2
        assert np.ptp(Lasso("classification").fit(X, y).predict_proba(X)[:, 1]) > 1e-3


def test_markers_that_are_coded_0_and_1_are_standardised_as_any_other_values():
    X, y, new = table()
    markers, new = (np.float32(values > 5) for values in (X, new))
    as_bits, rescaled = (OurRidge("regression").fit(k * markers, y).predict(k * new) for k in (1, 3))
    np.testing.assert_allclose(as_bits, rescaled, atol=1e-4)


@pytest.mark.parametrize("kind", [OurRidge, Lasso, LeastSquaresSvm, TunedNeighbours])
def test_gaps_are_filled_with_the_training_median(kind):
    X, y, new = table(columns=12)
    X, new = np.exp(X / 9), np.exp(new / 9)
    X[::3, :4] = new[::2, :4] = np.nan
    filled, new_filled = (np.where(np.isnan(values), np.nanmedian(X, 0), values) for values in (X, new))
    expected = kind("regression").fit(filled, y).predict(new_filled)
    np.testing.assert_allclose(kind("regression").fit(X, y).predict(new), expected, atol=1e-4)


def test_calibration_finds_the_slope_and_intercepts_that_made_the_classes():
    rng = np.random.default_rng(4)
    scores, intercepts = rng.normal(size=(20_000, 3)), np.array([1.0, 0, -1])
    truth = np.eye(3)[(2 * scores + intercepts + rng.gumbel(size=scores.shape)).argmax(1)]
    slope, found, _ = calibration(scores, truth)
    assert slope == pytest.approx(2, abs=0.08)
    np.testing.assert_allclose(found - found.mean(), intercepts, atol=0.08)


@pytest.mark.parametrize("classes", [2, 3, 12])
@pytest.mark.parametrize("size", [1e-5, 1, 1e4])
def test_the_slope_without_intercepts_is_that_of_an_exhaustive_search(classes, size):
    rng = np.random.default_rng(classes)
    truth = np.eye(classes)[rng.integers(classes, size=60)]
    scores = 0.5 + size * (rng.normal(size=truth.shape) + 2 * truth)
    softened, slopes = (truth * 60 + 1) / (60 + classes), np.geomspace(0.1, 20, 2_000) / size
    losses = [-(np.log(softmax(slope * scores, axis=1)) * softened).sum() for slope in slopes]
    found = calibration(scores, truth, with_intercepts=False)
    assert found.slope == pytest.approx(slopes[np.argmin(losses)], rel=0.01)
    assert found.intercepts == pytest.approx(0, abs=1e-9)


def test_scores_that_point_the_wrong_way_give_about_the_shares_of_the_classes():
    truth = np.eye(2)[np.arange(100) % 4 // 3]
    slope, intercepts, _ = calibration(-truth, truth)
    assert slope > 0
    np.testing.assert_allclose(softmax(-slope * truth + intercepts, axis=1)[:, 1], 0.25, atol=0.05)


@pytest.mark.parametrize("kind", [OurRidge, LeastSquaresSvm, PartialLeastSquares, TunedNeighbours])
def test_many_rows_use_landmarks_and_no_square_matrix(kind, monkeypatch):
    for module in (products, ridge):
        monkeypatch.setattr(module, "MOST_LANDMARKS", 50)
    rng = np.random.default_rng(5)
    hidden = rng.normal(size=(4_200, 5))
    X, y = np.float32(hidden @ rng.normal(size=(5, 60)) + rng.normal(size=(4_200, 60))), np.int64(hidden[:, 0] > 0)
    tracemalloc.start()
    model = kind("classification").fit(X[:4_000], y[:4_000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 4_000**2 / 2
    assert roc_auc_score(y[4_000:], model.predict_proba(X[4_000:])[:, 1]) > 0.95


def test_models_that_share_a_fold_predict_as_they_do_alone_and_make_one_product(monkeypatch):
    X, y, new = table()
    alone = [model.build("regression", 0).fit(X, y).predict(new) for model in WIDE]
    shared, made = SharedWork(), []
    shared.most_bytes = 10**8
    for name in ("estimators.prepared", "estimators.products", "linear.ridge"):
        monkeypatch.setattr(f"widebench.models.{name}.SHARED", shared)
    multiply = products._products
    monkeypatch.setattr(products, "_products", lambda X, rows: made.append(1) or multiply(X, rows))
    rows = shared.rows("fold", "train", X.copy)
    for model, expected in zip(WIDE, alone, strict=True):
        np.testing.assert_array_equal(model.build("regression", 0).fit(rows, y).predict(new), expected)
    assert len(made) == 1
    reversed_fit = WIDE[0].build("regression", 0).fit(rows, -y)  # the same rows with another outcome share no fit
    np.testing.assert_allclose(reversed_fit.predict(new), -alone[0], atol=1e-6)
