"""From a fitted estimator to its form. Ours give their own; those of scikit-learn are read here."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble._forest import BaseForest
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

from widebench.models.estimators.parts import by_rows
from widebench.models.forms import Affine, Chain, Constant, Fill, Form, Predictor, Scale, Shares, Softmax, Take
from widebench.models.forms.converters import scikit_learn_trees
from widebench.models.forms.predictor import Output
from widebench.tasks import TASKS, TaskName
from widebench.tasks.survival import EqualRisks

_VALUES_PREDICTED_AT_A_TIME = 4_000_000  # as forms work in double precision


class Formed(BaseEstimator):
    """An estimator whose fit ends in a form, through which it predicts. A classifier's form gives probabilities.

    Parameters
    ----------
    n_covariates, feature_blocks
        How many leading columns are covariates, and each other column's block.
    """

    is_shared = True  # so `fit_with_groups` does each fit once
    form_: Form

    def __init__(
        self, task: TaskName, seed: int = 0, n_covariates: int = 0, feature_blocks: NDArray | None = None
    ) -> None:
        self.task = task
        self.seed = seed
        self.n_covariates = n_covariates
        self.feature_blocks = feature_blocks

    def form(self) -> Form:
        return self.form_

    def chosen_settings(self) -> dict[str, Any]:
        """Return the settings that held-out rows chose, by name."""
        return getattr(self, "settings_", {})

    def predict(self, X: NDArray) -> NDArray:
        return self.predict_proba(X)[:, 0]

    def predict_proba(self, X: NDArray) -> NDArray:
        steps = Chain((self.form_,)).flattened()
        while isinstance(steps[0], Take):  # which may leave few enough values for one part
            X = steps.pop(0)(X)
        return by_rows(Chain(tuple(steps)), X, float, _VALUES_PREDICTED_AT_A_TIME)


class NoForm(Exception):
    """A part of an estimator cannot be given as plain arrays. The message is its name."""


def linear_predictor(estimator: Any, task: TaskName, X: NDArray) -> Predictor | None:
    """Return a user's estimator as plain arrays, if it looks linear and those predict as it does for the rows `X`."""
    if TASKS[task].is_censored:
        return None
    output: Output = "values"
    if TASKS[task].has_classes:
        output = "probabilities" if hasattr(estimator, "predict_proba") else "decisions"
    try:
        with warnings.catch_warnings(action="ignore"):
            guess = Predictor(form_of(estimator), output)
            if guess.formula() is None:
                return None
            classes = np.asarray(getattr(estimator, "classes_", []))
            ours, theirs = guess.predict(X), TASKS[task].predict(estimator, X.copy(), classes, classes, False)
    except Exception:  # a user's parts may be set up in any way
        return None
    if theirs.evidence is None:
        return guess if _alike(ours.predicted, theirs.predicted) else None
    return guess if _alike(ours.evidence, theirs.evidence) and (ours.predicted == theirs.predicted).all() else None


def _alike(ours: Any, theirs: NDArray) -> bool:
    return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=1e-4, atol=1e-3 * np.ptp(theirs))


def form_of(estimator: Any) -> Form:
    """Return the form of a fitted estimator or transformer, or raise `NoForm`.

    A classifier's gives probabilities if it has them, and otherwise decision values. That of a linear model is read
    off its coefficients, so for a user's it is a guess until it has been checked.
    """
    if type(estimator).__module__.startswith("widebench.") and hasattr(estimator, "form"):
        return estimator.form()
    if isinstance(estimator, Pipeline):
        return Chain(tuple(form_of(step) for _, step in estimator.steps if step not in (None, "passthrough")))
    if hasattr(estimator, "best_estimator_"):
        return form_of(estimator.best_estimator_)
    if isinstance(estimator, TransformedTargetRegressor) and isinstance(estimator.transformer_, StandardScaler):
        scaler = estimator.transformer_
        return Chain((form_of(estimator.regressor_), Affine(scaler.scale_[None], scaler.mean_)))
    return _transformer(estimator) or _model(estimator)


def _transformer(step: Any) -> Form | None:
    if isinstance(step, SelectorMixin):
        return Take(step.get_support(indices=True))
    if isinstance(step, SimpleImputer):
        return Fill(step.statistics_.astype(float))
    if isinstance(step, StandardScaler) and step.with_mean and step.with_std:
        return Scale(step.mean_, step.scale_)
    if isinstance(step, StandardScaler | RobustScaler | MinMaxScaler):
        # Each is x * factor + shift, which two rows show whatever its options.
        shift, unit = step.transform(np.array([[0.0], [1.0]]).repeat(step.n_features_in_, 1))
        return Scale(-shift / (unit - shift), 1 / (unit - shift))
    return None


def _model(model: Any) -> Form:
    if isinstance(model, EqualRisks):
        return Constant(np.zeros(1))
    if isinstance(model, DummyClassifier):
        return Constant(model.class_prior_)
    if isinstance(model, DummyRegressor):
        return Constant(model.constant_[0].astype(float))
    if isinstance(model, BaseForest):
        trees = [tree.tree_ for tree in model.estimators_]
        mean = scikit_learn_trees([nodes_of(tree) for tree in trees], (tree.value[:, 0] / len(trees) for tree in trees))
        return Chain((mean, Shares())) if hasattr(model, "classes_") else mean
    if not (hasattr(model, "coef_") and hasattr(model, "intercept_")):
        raise NoForm(type(model).__name__)
    weights = np.atleast_2d(model.coef_).T.astype(float)
    scores = Affine(weights, np.broadcast_to(model.intercept_, weights.shape[1]).astype(float))
    if hasattr(model, "predict_proba"):
        return Chain((scores, Softmax()))
    if hasattr(model, "classes_") and weights.shape[1] == 1:  # the margin of the second of two classes
        return Affine(scores.weights * [-1, 1], scores.intercept * [-1, 1])
    return scores


def nodes_of(tree: Any) -> NDArray:
    """Return the array of nodes of one of scikit-learn's `tree_` attributes."""
    return tree.__getstate__()["nodes"]
