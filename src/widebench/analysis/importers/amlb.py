"""Results of the AutoML Benchmark, with or without a metric column."""

import numpy as np
import pandas as pd

from widebench.analysis.importers.long_table import fold_labels
from widebench.analysis.importers.scales import known_direction
from widebench.analysis.importers.sheets import Hints, numbers, texts
from widebench.errors import UserError


def is_amlb(frame: pd.DataFrame) -> bool:
    return {"task", "framework", "fold", "result"} <= set(frame.columns)


def amlb_sheet(frame: pd.DataFrame, where: str, hints: Hints) -> pd.DataFrame:
    sheet = pd.DataFrame({"dataset": texts(frame["task"]), "model": texts(frame["framework"])})
    sheet = sheet.assign(fold=fold_labels(frame["fold"]), value=numbers(frame["result"], where))
    if "constraint" in frame:
        sheet["model"] += "@" + texts(frame["constraint"])
    sheet["metric"] = texts(frame["metric"]) if "metric" in frame else _metric_behind_result(frame, sheet, where)
    if hints.metric in frame:  # for the datasets that have it
        chosen = numbers(frame[hints.metric], where)
        present, scored = (
            column.notna().groupby(sheet["dataset"]).transform("sum") for column in (chosen, sheet["value"])
        )
        has_it = present > scored / 2
        sheet = sheet.assign(
            value=sheet["value"].mask(has_it, chosen), metric=sheet["metric"].mask(has_it, hints.metric)
        )
    if "type" in frame:
        sheet["task"] = texts(frame["type"]).replace(["binary", "multiclass"], "classification")
    if seconds := next((name for name in ("training_duration", "duration") if name in frame), None):
        sheet["fit_seconds"] = numbers(frame[seconds], where)
    if "utc" in frame:
        sheet["written"] = texts(frame["utc"])  # ISO times, so they sort as text
    return sheet


def _metric_behind_result(frame: pd.DataFrame, sheet: pd.DataFrame, where: str) -> pd.Series:
    """The early layout does not name the metric, but `result` repeats that metric's own column."""
    columns = pd.DataFrame({name: numbers(frame[name], where) for name in frame if known_direction(name)}, sheet.index)
    results = sheet[["value"]].to_numpy()
    agrees = pd.DataFrame(np.isclose(columns, results, rtol=1e-5, atol=0), sheet.index, columns.columns)
    # By majority: the published files have the odd value in the wrong column.
    by_dataset = agrees.groupby(sheet["dataset"].where(sheet["value"].notna())).mean()
    if (unknown := ~(by_dataset > 0.5).any(axis=1)).any():
        raise UserError(
            f"In {where}, the result of {unknown.idxmax()} repeats no metric's column, so its direction is not "
            "certain. Pass --value-column result, with --direction higher or lower."
        )
    return sheet["dataset"].map(by_dataset.idxmax(axis=1))
