"""From the attributes that format 1 stored to forms, class by class.

The classes are known by their names alone, and none is imported: each is read into a stand-in. Nothing here changes
when the models do.
"""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from widebench.models import forms
from widebench.models.forms import Affine, Chain, Fill, Foreign, Form, Predictor, Scale, Softmax, Take
from widebench.models.forms.converters import lightgbm_form, scikit_learn_trees, support_vector_form, xgboost_form
from widebench.tasks import TaskName

TASK_OF_CLASS: dict[str, TaskName] = {
    "PreparedClassifier": "classification",
    "PreparedRegressor": "regression",
    "PreparedSurvival": "survival",
}


def steps_of(estimator: Any) -> tuple[Form, Any]:
    """Return a variant's steps, which may be none, and the estimator behind them."""
    if _name(estimator) != "Selecting":
        return Chain(()), estimator
    covariates, steps = estimator.n_covariates, list[Form]()
    if estimator.features_ is not None:
        steps.append(Take(np.append(np.arange(covariates), covariates + estimator.features_)))
    steps.append(Fill(estimator.fill_.astype(np.float32)))
    if estimator.logs_:
        steps.append(forms.Logs(**estimator.logs_, covariates=covariates))
    return Chain(tuple(steps)), estimator.estimator_


def predictor_of(estimator: Any) -> Predictor:
    """Return a stored estimator as forms. Raise `KeyError` if a part of it has none."""
    steps, model = steps_of(estimator)
    if _name(model) not in TASK_OF_CLASS:  # a user's, of the few parts that built-in models have too
        last = model.steps[-1][1] if _name(model) == "Pipeline" else model
        return Predictor(_chain(steps, _form(model)), "probabilities" if hasattr(last, "classes_") else "values")
    form = _chain(steps, Take(model.columns_), _form(model.estimator_))
    if _name(model) == "PreparedClassifier":
        return Predictor(form, "probabilities")
    if _name(model) == "PreparedRegressor":
        return Predictor(_chain(form, _times(model.scale_, np.full(1, model.mean_))), "values")
    return Predictor(form, "risks", forms.Curves(**vars(model.curves_)))


def _name(part: Any) -> str:
    return type(part).__name__


def _form(part: Any) -> Form:
    return _chain() if part == "passthrough" else _FORMS[_name(part)](part)


def _chain(*steps: Form) -> Form:
    return Chain(steps)


def _times(factor: float, plus: Any) -> Form:
    """Return the form that multiplies each output by the factor, and adds its value of `plus`."""
    return Affine(factor * np.eye(len(plus)), plus)


def _link(model: Any) -> Form:
    return Softmax() if model.task == "classification" else forms.Rounded()


def _skew_aware(scaler: Any) -> Form:
    known = scaler.statistics_
    scale = Scale(np.where(known.skewed, 0, known.means), np.where(known.skewed, 1, known.scales))
    return _chain(Fill(known.medians), forms.NormalScores(np.flatnonzero(known.skewed), known.quantiles), scale)


def _linear(model: Any) -> Form:
    return Affine(np.atleast_2d(model.coef_).T, np.atleast_1d(model.intercept_))


def _tuned(model: Any) -> Form:
    inputs, scorer = _form(model.inputs_), _form(model.scorer_)
    if model.task != "classification":
        return _chain(inputs, scorer)
    classes = len(model.scorer_.intercept if _name(model.scorer_) == "Affine" else model.scorer_.fitted.classes_)
    return _chain(inputs, scorer, _times(model.sharpness_, np.zeros(classes)), Softmax())


def _support_vectors(machine: Any) -> Form:
    fit = machine.fitted
    solution = fit._n_support, fit.dual_coef_, fit.intercept_, len(getattr(fit, "classes_", ()))
    covariate_weight = 4 * (1 + 1 / fit.C)
    return support_vector_form(
        machine.kernel_name, machine.X[fit.support_], machine.covariates, covariate_weight, *solution
    )


def _neighbours(model: Any, kind: str, method: str) -> Form:
    """Return scikit-learn's search of the same rows. No other settles ties as it does."""
    from sklearn import neighbors

    search = getattr(neighbors, kind)(min(model.n_neighbors, len(model._fit_X))).fit(model._fit_X, model._y)
    return Foreign(getattr(search, method))


def _forest(forest: Any, leaf_values: Any = None) -> Form:
    trees = [estimator.tree_.__getstate__() for estimator in forest.estimators_]
    values = leaf_values or [tree["values"][:, 0] / len(trees) for tree in trees]
    return scikit_learn_trees([tree["nodes"] for tree in trees], values)


def _survival_forest(model: Any) -> Form:
    sizes = [estimator.tree_.node_count for estimator in model.forest_.estimators_]
    events = [
        np.pad(found, ((0, size - len(found)), (0, 0))) for found, size in zip(model.leaf_events_, sizes, strict=True)
    ]
    return _chain(_forest(model.forest_, events), forms.EventRatio())


def _lightgbm(learner: Any) -> Form:
    booster = learner._booster  # which only a pickle holds as the library's object
    return lightgbm_form(booster if isinstance(booster, str) else booster.model_to_string())


def _xgboost(booster: Any) -> Form:
    return xgboost_form(json.loads(booster.save_raw("json")))


def _catboost(learner: Any) -> Form:
    return Foreign(partial(learner._model.predict_proba if learner.classes else learner._model.predict, thread_count=1))


def _perceptron(learner: Any) -> Form:
    steps = [_form(learner._scaler)]
    for layer in learner._network:
        if _name(layer) == "Linear":
            steps += [Affine(layer.weight.numpy(force=True).T, layer.bias.numpy(force=True)), forms.Relu()]
    return _chain(*steps[:-1], *([Softmax()] if learner.classes else []))


def _pytabkit(model: Any) -> Form:
    predict = model.network_.predict_proba if model.task == "classification" else model.network_.predict
    return Foreign(lambda X: predict(model.imputer_.transform(X)))


def _wide_trees(trees: Any) -> Form:
    values = csr_array(trees.values, shape=(len(trees.columns), trees.outputs))
    children = np.column_stack([trees.children, trees.children + 1])
    nodes = trees.roots, trees.columns, trees.thresholds, children, trees.gaps_left
    return forms.Trees(*nodes, values.data, values.indices, values.indptr, trees.outputs)


def _wide_boosting(model: Any) -> Form:
    return _chain(_form(model.trees_), _times(1, model.start_))


def _wide_svm(model: Any) -> Form:
    kernel = model.kernel_.name.lower(), model.landmarks_, model.squares_
    scorer = Affine(model.scorer_.weights, model.scorer_.intercept)
    centres = model.scaling_.centres[model.n_covariates :]
    return _chain(_form(model.scaling_), forms.Kernel(*kernel, scorer, model.kernel_.width, centres), _link(model))


def _wide_neighbours(model: Any) -> Form:
    weights, order = np.arange(model.count_, 0, -1), model.order_
    known = model.table_[order], model.squares_[order], model.targets_[order]
    neighbours = forms.Neighbours(*known, weights / weights.sum(), model.n_covariates, model.emphasis_)
    prior = 1 / (1 + 2 * model.count_) if model.task == "classification" else 0
    return _chain(_form(model.scaling_), neighbours, _times(1 - prior, prior * model.targets_.mean(0)))


def _wide_linear(model: Any) -> Form:
    return _chain(Fill(model.fill_), _form(model.scorer_), _link(model))


_FORMS: dict[str, Callable[[Any], Form]] = {
    # Steps
    "Pipeline": lambda pipeline: _chain(*(_form(step) for _, step in pipeline.steps)),
    "MedianImputer": lambda imputer: Fill(imputer.medians_),
    "Scaling": lambda scaling: _chain(Fill(scaling.centres), Scale(scaling.centres, scaling.scales)),
    "SkewAwareScaler": _skew_aware,
    **dict.fromkeys(["StandardScaler", "BalancedScaler"], lambda scaler: Scale(scaler.mean_, scaler.scale_)),
    # Constant and linear models
    "DummyClassifier": lambda model: forms.Constant(model.class_prior_),
    "DummyRegressor": lambda model: forms.Constant(model.constant_[0]),
    "EqualRisks": lambda _: forms.Constant(np.zeros(1)),
    "Affine": lambda scorer: Affine(scorer.weights, scorer.intercept),
    "LogisticRegression": lambda model: _chain(_linear(model), Softmax()),
    "Ridge": _linear,
    "Tuned": _tuned,
    "Cox": lambda model: _chain(_form(model.inputs_), Affine(model.weights_[:, None], np.zeros(1)), forms.Rounded()),
    "WideLasso": lambda model: _chain(Take(model.columns_), _wide_linear(model)),
    **dict.fromkeys(["WideRidge", "WidePls"], _wide_linear),
    # Kernels and neighbours
    "_Machine": _support_vectors,
    "WideSvm": _wide_svm,
    "WideNeighbours": _wide_neighbours,
    "NeighboursClassifier": partial(_neighbours, kind="KNeighborsClassifier", method="predict_proba"),
    "NeighboursRegressor": partial(_neighbours, kind="KNeighborsRegressor", method="predict"),
    # Trees
    **dict.fromkeys(
        ["RandomForestClassifier", "ExtraTreesClassifier"], lambda model: _chain(_forest(model), forms.Shares())
    ),
    **dict.fromkeys(["RandomForestRegressor", "ExtraTreesRegressor"], _forest),
    "SurvivalForest": _survival_forest,
    "Ensemble": _wide_trees,
    "ForestClassifier": lambda model: _chain(_form(model.trees_), forms.Shares()),
    "ForestRegressor": lambda model: _form(model.trees_),
    "ForestSurvival": lambda model: _chain(_form(model.trees_), forms.EventRatio()),
    "BoostedClassifier": lambda model: _chain(_wide_boosting(model), Softmax()),
    **dict.fromkeys(["BoostedRegressor", "BoostedSurvival"], _wide_boosting),
    "EarlyStopped": lambda model: _form(model.learner_),
    "LightGBM": _lightgbm,
    "XGBoost": lambda learner: _xgboost(learner._booster),
    "BoostedCox": lambda model: _xgboost(model.booster_),
    "CatBoost": _catboost,
    # Networks, and the blend
    "Perceptron": _perceptron,
    "HoldoutNetwork": _pytabkit,
    "Blend": lambda blend: forms.Mean(tuple(map(_form, blend.members_))),
}
