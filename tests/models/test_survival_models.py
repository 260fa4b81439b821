"""The survival forms of the models, against R and scikit-survival where they are installed."""

from functools import partial

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone
from survival_data import censored, from_r

import widebench as wb
from widebench.models.catalogue import BUILTIN, named
from widebench.models.linear.cox import LassoCox, RidgeCox
from widebench.models.linear.cox_paths import elastic_net_path, penalties_for
from widebench.tasks.concordance import concordance
from widebench.tasks.hazards import PartialLikelihood, kaplan_meier, outcomes

LEARNERS = ["linear", "ridge-cv", "elastic-net", "lasso", "random-forest", "extra-trees", "xgboost"]


def estimator(name):
    model = wb.estimator(name, "survival")
    return model.set_params(estimator__forest__n_estimators=30) if BUILTIN[name].family == "forest" else model


def standardised(X):
    X = X.astype(float)
    return (X - X.mean(0)) / X.std(0)


def test_the_models_with_a_survival_form():
    wide = {"wide-svm", "wide-forest", "wide-boosting", "blend", "blend-no-rows"}  # with tests of their own
    assert {name for name, model in BUILTIN.items() if "survival" in model.tasks} == {"constant", *LEARNERS, *wide}


@pytest.mark.parametrize("name", LEARNERS)
def test_a_model_learns_and_gives_curves_that_fall(name):
    X, y = censored(500, 8)
    X[::7, 1] = np.nan
    made = estimator(name).fit(X[:200], y[:200]).predict_survival(X[200:])
    assert concordance(y[200:], made.predicted[None])[0] > 0.66
    assert (np.diff(made.survival, prepend=1, append=0) <= 0).all()
    times, survival = kaplan_meier(y[:200])
    assert made.survival_at(5).mean() == pytest.approx(survival[times == 5][0], abs=0.08)
    assert 0.35 < (made.percentiles > 0.5).mean() < 0.65


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("events", [[1] * 12, [1] + [0] * 11, [0] * 12], ids=["all", "one", "none"])
def test_a_model_copes_with_few_rows_and_any_share_of_events(name, events):
    X = censored(12, 30)[0]
    made = estimator(name).fit(X, outcomes(events, range(12))).predict_survival(X)
    assert np.isfinite(made.survival_at(np.arange(20))).all()


def test_the_constant_model_is_kaplan_meier_on_at_most_100_steps():
    X, y = censored(400, tied=False)
    made, (times, survival) = estimator("constant").fit(X, y).predict_survival(X[:2]), kaplan_meier(y)
    assert len(made.times) == 100
    assert made.survival[0] == pytest.approx(survival[np.isin(times, made.times)], abs=1e-6)
    assert not made.predicted.any()


def test_an_unpenalised_fit_and_its_curve_equal_coxph():
    X, y = censored(150, 3)
    level = np.arange(150) % 3
    table = np.column_stack([X, np.eye(3)[level]])  # collinear, as a text covariate is
    model = estimator("linear").set_params(n_covariates=6).fit(table, y)
    expression = """fit <- coxph(Surv(time, event) ~ a + b + c + factor(level), d, eps = 1e-11)
        c(coef(fit), summary(survfit(fit, d[1, ]), times = c(2, 9))$surv)"""
    expected = from_r(expression, y, **dict(zip("abc", X.T.astype(float), strict=True)), level=level)
    weights = model.frozen().formula().weights[:, 0]
    found = [*weights[:3], *(weights[4:] - weights[3]), *model.predict_survival(table[:1]).survival_at([2, 9])[0]]
    assert found == pytest.approx(expected, abs=1e-6)


def test_ridge_on_a_wide_table_equals_coxph():
    X, y = censored(30, 45)
    columns = {f"x{number}": column for number, column in enumerate(standardised(X).T)}
    expression = """M <- as.matrix(d[, -(1:3)])
        coef(coxph(Surv(time, event) ~ M[, 1] + ridge(M[, -1], theta = 5, scale = FALSE), d))"""
    found = RidgeCox(penalty=5, n_covariates=1).fit(X, y).weights_
    assert found == pytest.approx(from_r(expression, y, **columns), abs=1e-4)


@pytest.mark.parametrize(("samples", "steps"), [(60, 15), (1_500, 13)])  # many take another way to it
@pytest.mark.parametrize(("l1_share", "covariates"), [(0.5, 0), (1, 2)])
def test_the_path_meets_the_conditions_of_its_optimum(l1_share, covariates, samples, steps):
    X, y = censored(samples, 300)
    X, rows = standardised(X), np.arange(samples) % 5 > 0
    penalties = penalties_for(X, y, covariates, l1_share)[:steps]
    for penalty, weights in zip(penalties, elastic_net_path(X, y, covariates, penalties, l1_share, rows), strict=True):
        slope = PartialLikelihood(y[rows]).at(X[rows] @ weights).residuals @ X[rows] / rows.sum() / penalty
        free, slope, weights = slope[:covariates], slope[covariates:], weights[covariates:]
        slope = (slope - (1 - l1_share) * weights) / l1_share
        assert free == pytest.approx(0, abs=0.03)
        assert slope[weights != 0] == pytest.approx(np.sign(weights[weights != 0]), abs=0.03)
        assert np.abs(slope).max() < 1.03
    assert 10 < np.count_nonzero(weights) < 150


@pytest.mark.parametrize("covariates", [0, 2])
def test_descent_finds_the_same_weights_where_guessing_their_signs_does_not_settle(covariates, monkeypatch):
    X, y = censored(60, 100)
    path = partial(elastic_net_path, standardised(X), y, covariates, [0.2, 0.1], 0.5)
    *_, guessed = path()
    monkeypatch.setattr("widebench.models.linear.cox_paths._MOST_GUESSES", 2)  # too few to mend a guess
    *_, descended = path()
    assert descended == pytest.approx(guessed, abs=2e-3)


def test_the_elastic_net_equals_glmnet():
    X, y = censored(60, 100, tied=False)
    X = standardised(X)
    expression = """fit <- glmnet(as.matrix(d[, -(1:3)]), cbind(time = d$time, status = d$event), "cox", alpha = 0.5,
        lambda = c(0.4, 0.2, 0.1), standardize = FALSE, thresh = 1e-12); coef(fit)[, 3]"""
    expected = from_r(expression, y, "glmnet", **{f"x{number}": column for number, column in enumerate(X.T)})
    *_, found = elastic_net_path(X, y, 0, [0.4, 0.2, 0.1], 0.5)
    assert found == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("model", [RidgeCox(10, n_covariates=1), LassoCox(l1_share=0.5, n_covariates=1)])
def test_a_covariate_that_separates_the_events_keeps_a_finite_weight(model):
    X, y = censored(80, 10)
    X[:, 0] = ~y["event"]
    assert -10 < model.fit(X, y).weights_[0] < -2


class FirstColumn(BaseEstimator):
    def fit(self, X, y, groups=None):
        self.groups_ = groups
        return self

    def predict(self, X):
        return 1000 + 50 * X[:, 0]


def test_a_users_risk_on_any_scale_gets_the_curves_of_a_cox_model():
    X, y = censored()
    model = wb.Model("mine", survival=FirstColumn())
    fitted = model.build("survival", 0)
    model.fit(fitted, X, y, np.arange(len(y)))
    cox = estimator("linear").set_params(n_covariates=1).fit(X[:, :1], y)
    assert fitted.predict_survival(X).survival == pytest.approx(cox.predict_survival(X[:, :1]).survival, abs=1e-4)
    assert fitted.estimator.groups_ is not None


def test_scikit_survivals_estimators_keep_their_own_curves_and_direction():
    linear = pytest.importorskip("sksurv.linear_model")
    trees = pytest.importorskip("sksurv.tree")
    X, y = censored(tied=False)
    tree = trees.SurvivalTree(max_depth=2, random_state=0)
    made = wb.Model("tree", survival=tree, preprocess="standard").build("survival", 0).fit(X, y).predict_survival(X)
    own = clone(tree).fit(X, y).predict_survival_function(X)
    assert made.survival == pytest.approx(np.array([curve(made.times) for curve in own]), abs=1e-6)
    for model in named([linear.IPCRidge(), linear.CoxnetSurvivalAnalysis()]):  # a time, and a risk without curves
        made = model.build("survival", 0).fit(X, y).predict_survival(X)
        assert concordance(y, made.predicted[None])[0] > 0.65
    with pytest.raises(wb.UserError, match="survival="):
        wb.Model("tree", regressor=tree)
