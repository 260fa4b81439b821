"""Reading the forms of scikit-learn's estimators, and of those that look like them."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble._forest import BaseForest
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

from widebench.models.estimators.freezing import NoForm, form_of
from widebench.models.forms import Affine, Chain, Constant, Fill, Form, Predictor, Scale, Shares, Softmax, Take
from widebench.models.forms.converters import scikit_learn_trees
from widebench.models.forms.predictor import Output
from widebench.tasks import TASKS, TaskName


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


def read_form(estimator: Any) -> Form:
    """Return the form of a fitted estimator or transformer that is not ours, or raise `NoForm`.

    A classifier's gives probabilities if it has them, and otherwise decision values. That of a linear model is read
    off its coefficients, so for a user's it is a guess until it has been checked.
    """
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
