"""The tables of other tools: the AutoML Benchmark, scikit-learn's searches and tsml-eval."""

import re

import numpy as np
import pandas as pd

from widebench.analysis.inputs.columns import Hints, numbers, texts
from widebench.analysis.inputs.long_table import ColumnFinder, fold_labels
from widebench.analysis.inputs.scales import known_direction
from widebench.errors import UserError

_SPLIT = re.compile(r"split(\d+)_test_(.+)")
# Both the model's name and the metric's may hold underscores.
_FILE_NAME = re.compile(
    r"(?i)(.+?)_(balanced_accuracy|(?:macro|micro|weighted)_f1|f1_\w+|log_loss|roc_auc|average_precision"
    r"|(?:neg|mean|root_mean)_\w+|[^_]+)"
)


def is_amlb(frame: pd.DataFrame) -> bool:
    """Return whether the table is the AutoML Benchmark's."""
    return {"task", "framework", "fold", "result"} <= set(frame.columns)


def amlb_rows(frame: pd.DataFrame, where: str, hints: Hints) -> pd.DataFrame:
    """Return the score rows of the AutoML Benchmark's results, with or without a metric column."""
    rows = pd.DataFrame({"dataset": texts(frame["task"]), "model": texts(frame["framework"])})
    rows = rows.assign(fold=fold_labels(frame["fold"]), value=numbers(frame["result"], where))
    if "constraint" in frame:
        rows["model"] += "@" + texts(frame["constraint"])
    rows["metric"] = texts(frame["metric"]) if "metric" in frame else _metric_behind_result(frame, rows, where)
    if hints.metric in frame:  # for the datasets that have it
        chosen = numbers(frame[hints.metric], where)
        present = chosen.groupby(rows["dataset"]).transform("count")
        scored = rows["value"].groupby(rows["dataset"]).transform("count")
        has_it = present > scored / 2
        rows = rows.assign(value=rows["value"].mask(has_it, chosen), metric=rows["metric"].mask(has_it, hints.metric))
    if "type" in frame:
        rows["task"] = texts(frame["type"]).replace(["binary", "multiclass"], "classification")
    if seconds := next((name for name in ("training_duration", "duration") if name in frame), None):
        rows["fit_seconds"] = numbers(frame[seconds], where)
    if "utc" in frame:
        rows["written"] = texts(frame["utc"])  # ISO times, so they sort as text
    return rows


def _metric_behind_result(frame: pd.DataFrame, rows: pd.DataFrame, where: str) -> pd.Series:
    """Return each row's metric. The early layout does not name it, but `result` repeats that metric's own column."""
    columns = pd.DataFrame({name: numbers(frame[name], where) for name in frame if known_direction(name)}, rows.index)
    results = rows[["value"]].to_numpy()
    agrees = pd.DataFrame(np.isclose(columns, results, rtol=1e-5, atol=0), rows.index, columns.columns)
    # By majority: the published files have the odd value in the wrong column.
    by_dataset = agrees.groupby(rows["dataset"].where(rows["value"].notna())).mean()
    if (unknown := ~(by_dataset > 0.5).any(axis=1)).any():
        raise UserError(
            f"In {where}, the result of {unknown.idxmax()} repeats no metric's column, so its direction is not "
            "certain. Pass --value-column result, with --direction higher or lower."
        )
    return rows["dataset"].map(by_dataset.idxmax(axis=1))


def is_cv_results(frame: pd.DataFrame) -> bool:
    """Return whether the table is the `cv_results_` of a scikit-learn search."""
    return any(map(_SPLIT.fullmatch, frame.columns))


def cv_results_rows(frame: pd.DataFrame, where: str, hints: Hints) -> pd.DataFrame:
    """Return score rows with each candidate as a model. Columns of models and datasets tell several searches apart."""
    columns = ColumnFinder(frame, where, hints)
    estimator, dataset = columns.for_role("model"), columns.for_role("dataset")
    datasets = pd.Series(None, frame.index, object) if dataset is None else texts(dataset)
    # A halving search tries a candidate again with more resources.
    settings = [name for name in frame if name.startswith("param_") or name == "n_resources"]
    described = pd.DataFrame({name: texts(frame[name].map(str, na_action="ignore")) for name in settings}, frame.index)
    names = pd.Series(
        [
            "; ".join(f"{name.removeprefix('param_')}={value}" for name, value in row.items() if value) or "default"
            for _, row in described.iterrows()
        ]
    )
    names = names if estimator is None else texts(estimator) + ": " + names
    alike = names.groupby([datasets.fillna(""), names])
    names = names.mask(alike.transform("size") > 1, names + " #" + (alike.cumcount() + 1).astype(str))
    candidates = pd.DataFrame({"dataset": datasets, "model": names})
    if "mean_fit_time" in frame:
        candidates["fit_seconds"] = numbers(frame["mean_fit_time"], where)
    splits = [
        candidates.assign(fold=found[1], metric=found[2], value=numbers(frame[name], where))
        for name in frame
        if (found := _SPLIT.fullmatch(name))
    ]
    # scikit-learn's scorers always reward the higher value.
    return pd.concat(splits, ignore_index=True).assign(direction="higher")


def is_tsml(frame: pd.DataFrame) -> bool:
    """Return whether the table is tsml-eval's."""
    return len(frame.columns) > 1 and frame.columns[0].lower() in ("folds:", "resamples:")


def tsml_rows(frame: pd.DataFrame, where: str, stem: str) -> pd.DataFrame:
    """Return the score rows of <model>_<metric>.csv, which has a row a dataset and a column a resample."""
    model, metric = found.groups() if (found := _FILE_NAME.fullmatch(stem)) else (stem, "value")
    datasets = texts(frame.iloc[:, 0])
    folds = [
        pd.DataFrame({"dataset": datasets, "fold": fold, "value": numbers(column, where)})
        for fold, column in frame.iloc[:, 1:].items()
    ]
    return pd.concat(folds, ignore_index=True).assign(model=model, metric=metric)
