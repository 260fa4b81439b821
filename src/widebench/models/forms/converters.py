"""Forms from the plain state of other libraries' models. None of those libraries is needed to read it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from widebench.models.forms.form import Chain, Form
from widebench.models.forms.kernels import Kernel, squares_of
from widebench.models.forms.scores import Affine, Softmax, Votes
from widebench.models.forms.trees import Tree, Trees, first_nodes

# The bits of LightGBM's decision_type.
_GAPS_GO_LEFT, _KIND_OF_GAP, _GAPS_WERE_SEEN = 0b10, 0b1100, 0b1000


def scikit_learn_trees(nodes: Sequence[NDArray], values: Iterable[NDArray]) -> Trees:
    """Return the sum of scikit-learn's trees, from each one's array of nodes and its values for (nodes, outputs)."""
    trees, leaf_values = [], []
    for fields, of_nodes in zip(nodes, values, strict=True):
        children = np.column_stack([fields["left_child"], fields["right_child"]])
        trees.append(Tree(fields["feature"], fields["threshold"], children, fields["missing_go_to_left"]))
        leaf_values.append(csr_array(of_nodes * (fields["feature"] < 0)[:, None]))
    return Trees.of(trees, vstack(leaf_values))


def lightgbm_form(text: str) -> Form:
    """Return the form of a booster's `model_to_string()`. It gives values, or probabilities."""
    header, *sections = (
        dict(line.split("=", 1) for line in section.splitlines() if "=" in line)
        for section in text.partition("end of trees")[0].split("\nTree=")
    )
    trees, values = zip(*map(_lightgbm_tree, sections), strict=True)
    outputs = int(header["num_tree_per_iteration"])
    summed = _boosted(trees, values, np.arange(len(trees)) % outputs, outputs)
    return summed if header["objective"].startswith("regression") else Chain((summed, Softmax()))


def _lightgbm_tree(fields: Mapping[str, str]) -> tuple[Tree, NDArray]:
    """Return a tree with its leaves after its splits, and its nodes' values."""

    def array(name: str, dtype: type) -> NDArray:
        return np.array(fields[name].split(), dtype)

    thresholds, rules, leaves = array("threshold", float), array("decision_type", int), array("leaf_value", float)
    children = np.column_stack([array("left_child", int), array("right_child", int)])
    children = np.where(children < 0, len(thresholds) + ~children, children)
    # In a column that had no gaps in training, a gap counts as 0.
    gaps_left = np.where(rules & _KIND_OF_GAP == _GAPS_WERE_SEEN, rules & _GAPS_GO_LEFT > 0, thresholds >= 0)
    after = (0, len(leaves))
    columns = np.pad(array("split_feature", int), after, constant_values=-1)
    tree = Tree(columns, np.pad(thresholds, after), np.pad(children, (after, (0, 0))), np.pad(gaps_left, after))
    return tree, np.pad(leaves, (len(thresholds), 0))


def xgboost_form(model: Mapping[str, Any]) -> Form:
    """Return the form of a booster's parsed JSON or UBJSON. It gives values, probabilities or log hazard ratios."""
    learner = model["learner"]
    booster, settings = learner["gradient_booster"]["model"], learner["learner_model_param"]
    trees, values = zip(*map(_xgboost_tree, booster["trees"]), strict=True)
    outputs = max(1, int(settings["num_class"]))
    summed = _boosted(trees, values, np.asarray(booster["tree_info"]), outputs)

    objective = learner["objective"]["name"]
    start = np.broadcast_to(np.asarray(json.loads(settings["base_score"]), float), outputs).copy()
    if objective == "binary:logistic":
        start = np.log(start / (1 - start))
    elif objective == "survival:cox":
        start = np.log(start)
    link = [Softmax()] if objective.startswith(("binary:", "multi:")) else []
    return Chain((summed, Affine(np.eye(outputs), start), *link))


def _xgboost_tree(fields: Mapping[str, Any]) -> tuple[Tree, NDArray]:
    children = np.column_stack([fields["left_children"], fields["right_children"]])
    is_leaf, conditions = children[:, 0] < 0, np.asarray(fields["split_conditions"], np.float32)
    thresholds = np.nextafter(conditions, np.float32(-np.inf))  # as a value that equals the condition goes right
    tree = Tree(np.where(is_leaf, -1, fields["split_indices"]), thresholds, children, np.array(fields["default_left"]))
    return tree, np.where(is_leaf, conditions, 0).astype(float)


def _boosted(trees: Sequence[Tree], values: Sequence[NDArray], output_of_tree: NDArray, outputs: int) -> Trees:
    """Return the sum of trees that each add to one output."""
    output_of_node = np.repeat(output_of_tree, np.diff(first_nodes(trees)))
    places = np.arange(len(output_of_node)), output_of_node
    return Trees.of(trees, csr_array((np.concatenate(values), places), shape=(len(output_of_node), outputs)))


def support_vector_form(
    kernel: str,
    support: NDArray,
    covariates: int,
    covariate_weight: float,
    n_support: NDArray,
    dual_coef: NDArray,
    intercept: NDArray,
    classes: int,
) -> Form:
    """Return the scores of scikit-learn's SVC, or with no classes of its SVR, on the kernels of the model `svm`.

    Those are "linear" or "radial" in the features over their number, plus a weighted linear one in the covariates.
    `support` holds the rows that are support vectors.
    """
    on_rows = _weights_of_pairs(n_support, dual_coef) if classes > 2 else dual_coef.T
    if classes == 2:
        on_rows, intercept = on_rows * [-1, 1], intercept * [-1, 1]
    features, width = support[:, covariates:], support.shape[1] - covariates
    on_covariates = covariate_weight * support[:, :covariates].T @ on_rows
    margins: Form
    if kernel == "linear":
        margins = Affine(np.vstack([on_covariates, features.T @ on_rows / width]), intercept)
    else:
        scorer = Affine(np.vstack([on_covariates, on_rows]), intercept)
        margins = Kernel("radial", features, squares_of(features), scorer, width)
    return Chain((margins, Votes(classes))) if classes > 2 else margins


def _weights_of_pairs(n_support: NDArray, dual_coef: NDArray) -> NDArray:
    """Return each support vector's weight in each pair of classes. libsvm keeps a row for each class but its own."""
    class_of_row = np.repeat(np.arange(len(n_support)), n_support)
    pairs = zip(*np.triu_indices(len(n_support), 1), strict=True)
    return np.column_stack(
        [(class_of_row == i) * dual_coef[j - 1] + (class_of_row == j) * dual_coef[i] for i, j in pairs]
    )
