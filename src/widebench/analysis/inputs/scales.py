"""Which way a metric points, and what its perfect score is."""

import re
from typing import Any, Literal

import pandas as pd

from widebench.errors import UserError
from widebench.tasks import METRICS

Direction = Literal["higher", "lower"]

# Other tools' names for their metrics.
_HIGHER = re.compile(
    r"neg_.+|(macro_|micro_|weighted_|balanced_)?(acc|accuracy|f1|precision|recall)(_score)?(_macro|_micro|_weighted)?"
    r"|bal_?acc|(roc_|pr_)?auc(_ov[ro](_weighted)?)?|auroc|auprc|average_precision|mcc|matthews_corrcoef|r2(_score)?"
    r"|(cohen_)?kappa|pearson|spearman|sensitivity|specificity"
)
_LOWER = re.compile(r"(?!neg_)(r?mse|rmsle|mae|mape|nll|brier(_score)?|error_rate|1_.+|(.+_)?(error|(log)?loss))")
_NO_RESULT = re.compile("(std|standard|sd|se|train|training)_")  # an error bar, or a score on the training rows
_MOST_PERCENTAGES_UNDER_ONE = 0.01
_SPELLINGS = {
    **dict.fromkeys(["auc", "roc", "roc_auc", "auc_roc"], "auroc"),
    **dict.fromkeys(["bacc", "balacc", "bal_acc", "bal_accuracy"], "balanced_accuracy"),
    **dict.fromkeys(["rsq", "rsquared", "r_squared"], "r2"),
    **{"acc": "accuracy", "sens": "sensitivity", "spec": "specificity", "prec": "precision", "logloss": "log_loss"},
    **{"f1_score": "f1", "f_meas": "f1", "prauc": "pr_auc", "ce": "error_rate"},
    **{"aucpr": "pr_auc", "kap": "kappa", "brier_class": "brier", "mn_log_loss": "log_loss"},
}
# Any words before "error" or "loss" make a loss. Only these are sure to hold no model's name as well.
_WHOLE_LOSS = re.compile(r"(log_|per_class_|(root_)?(mean|median)_(squared|absolute)(_percentage|_log)?_)?(error|loss)")
_ABOUT_A_METRIC = re.compile(r"^(std|sd|se|train|training|neg)_|_(std|sd|se|train|test|val)$")


def known_direction(metric: str) -> Direction | None:
    """Return which values of a metric are better, if its name settles that."""
    name = _plain(metric)
    if _NO_RESULT.match(name):
        return None
    if name in METRICS:
        return "higher" if METRICS[name].higher_is_better else "lower"
    if _HIGHER.fullmatch(name):
        return "higher"
    return "lower" if _LOWER.fullmatch(name) else None


def direction_by_any_name(metric: str) -> Direction | None:
    """Return `known_direction`, also of short forms such as caret's ROC and Sens, and of mean_accuracy."""
    return known_direction(metric) or known_direction(_spelled_out(metric))


def same_metric(one: str, other: str) -> bool:
    """Return whether two names are spellings of one metric, as AUC and auroc are."""
    return one == other or _spelled_out(one) == _spelled_out(other) != ""


def is_metric_name(name: str) -> bool:
    """Return whether the name is a metric's and no more, be it that of its spread or on the training rows."""
    bare = _spelled_out(_ABOUT_A_METRIC.sub("", _plain(name)))
    if bare.endswith(("error", "loss")):
        return bool(_WHOLE_LOSS.fullmatch(bare))
    return known_direction(bare) is not None


def _spelled_out(metric: str) -> str:
    name = _plain(re.sub(r"^(classif|regr)_|^(mean|avg)_(?!squared|absolute)|_(mean|avg)$", "", _plain(metric)))
    return _SPELLINGS.get(name, name)


def has_the_targets_unit(metric: str) -> bool:
    """Return whether the metric's name is that of an error in the target's own unit."""
    return bool(re.search(r"mse|mae|squared|absolute_error", _plain(metric)))


def is_log_loss(metric: str) -> bool:
    """Return whether the name is one of log loss."""
    return bool(re.fullmatch(r"(neg_)?(log_?loss|nll)", _plain(metric)))


def _plain(metric: str) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", metric.lower().replace("²", "2")).strip("_")
    return re.sub("^(test|val|valid)_", "", name)


def scale_of(metric: str, values: pd.Series, stated: Direction | None, asked: Direction | None) -> dict[str, Any]:
    """Return the metric's columns of the table of datasets. The format `stated` a direction, the user `asked`."""
    by_name = direction_by_any_name(metric)
    # A loss below zero, or a negated loss above it, is not what its name says.
    belied = (values < 0).any() if by_name == "lower" else _plain(metric).startswith("neg_") and (values > 0).any()
    known = stated or (None if belied else by_name)
    if known and asked and known != asked:
        raise UserError(
            f"For {metric!r}, {known} is better, but --direction is {asked}. Leave it out, or rename the metric."
        )
    if (direction := known or asked) is None:
        raise UserError(
            f"It is not certain whether a higher or a lower {metric!r} is better (its values run from "
            f"{values.min():g} to {values.max():g}). Pass --direction higher or --direction lower."
        )
    if direction == "lower":
        return {"metric": metric, "higher_is_better": False, "perfect_score": 0.0}
    top = values.max()
    if _plain(metric).startswith("neg_") or (top <= 0 and by_name != "higher"):
        perfect = 0.0
    elif top <= 1 + 1e-9:
        perfect = 1.0
    elif by_name != "higher":  # no known ceiling, so the errors are negative and have no improvability
        perfect = 0.0
    elif top > 100 or values.between(0, 1, inclusive="right").mean() > _MOST_PERCENTAGES_UNDER_ONE:
        raise UserError(
            f"The values of {metric!r} run from {values.min():g} to {top:g}, which fits neither fractions nor "
            "percentages. Put them all on one scale."
        )
    else:
        perfect = 100.0
    return {"metric": metric, "higher_is_better": True, "perfect_score": perfect}
