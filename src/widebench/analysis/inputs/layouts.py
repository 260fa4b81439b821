"""Tables that are not long, made so: a column for each model, an unnamed index, or a row of means for each model."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from widebench.analysis.inputs.columns import Hints, numbers, texts
from widebench.analysis.inputs.headers import models_and_metrics
from widebench.analysis.inputs.long_table import USUAL_NAMES, ColumnFinder, fold_labels
from widebench.analysis.inputs.scales import direction_by_any_name, is_metric_name, known_direction, same_metric
from widebench.data.reading.tables.table import find_column
from widebench.errors import UserError, listed

_UNNAMED = re.compile(r"|Unnamed: \d+|\.\.\.\d+")  # as saved, and as pandas and readr save it again
_FOLD = re.compile(r"(?i)(fold|split|resample|rep(eat)?|bootstrap|cv|run|seed|iter(ation)?)[\s_.-]*\d+.*")
_WITH_SPREAD = re.compile(r"\s*(±|\+/?-|\().*")
_KEY_COLUMNS = {*USUAL_NAMES["dataset"], *USUAL_NAMES["fold"], "modality", "problem_type", "metric"}
_ORIGIN = "the column that a value came from"
_MEANS = ("mean", *USUAL_NAMES["value"])


def as_long(frame: pd.DataFrame, where: str, hints: Hints, notes: list[str]) -> tuple[pd.DataFrame, Hints]:
    """Return the table with a row for each model and fold, and the hints that then apply. A long one is unchanged."""
    frame = _with_tidymodels_keys(frame, where, hints)
    frame = _with_named_index(frame, where, hints, notes)
    table = ColumnFinder(frame, where, hints)
    keys = [str(column.name) for role in ("dataset", "fold") if (column := table.for_role(role)) is not None]
    if (model := table.for_role("model")) is None:
        long = _from_model_columns(frame, keys, where, hints, notes) if keys else None
    else:
        long = None if keys else _from_model_rows(frame, str(model.name), where, hints, notes)
    if long is None:
        return frame, hints
    columns = {role: name for role, name in hints.columns.items() if role in ("dataset", "fold")}
    long = _with_one_metric(long, where, hints, notes)
    # A column at a time, so that a message names the user's own column and row.
    values = [numbers(column.rename(name), where) for name, column in long["value"].groupby(long[_ORIGIN], sort=False)]
    return long.drop(columns=_ORIGIN).assign(value=pd.concat(values)), replace(hints, metric=None, columns=columns)


def _with_tidymodels_keys(frame: pd.DataFrame, where: str, hints: Hints) -> pd.DataFrame:
    """Return the table with its folds from `id` and `id2`, and a model for each `.config` of one that was tuned."""
    table = ColumnFinder(frame, where, hints)
    ids = [column for name in ("id", "id2") if (column := table.first(name)) is not None]
    are_folds = bool(ids) and all(_FOLD.fullmatch(label) for column in ids for label in set(texts(column)))
    if are_folds and table.for_role("fold") is None and not {column.name for column in ids} & {*hints.columns.values()}:
        folds = texts(ids[0]) if len(ids) == 1 else texts(ids[0]) + "/" + texts(ids[1])
        frame = frame.drop(columns=[column.name for column in ids]).assign(fold=folds)
    if (config := table.first(".config")) is None or "model" in hints.columns:
        return frame
    if (model := table.for_role("model")) is None:
        return frame.assign(model=config)
    models, configs = texts(model), texts(config)
    is_tuned = configs.groupby(models).transform("nunique") > 1
    return frame.assign(**{str(model.name): models.mask(is_tuned, models + "/" + configs)})


def _with_named_index(frame: pd.DataFrame, where: str, hints: Hints, notes: list[str]) -> pd.DataFrame:
    """Return the table with each unnamed column named for the role that it plays, or else dropped."""
    is_unnamed = [bool(_UNNAMED.fullmatch(name)) and name not in hints.columns.values() for name in frame]
    unnamed = [fold_labels(frame.iloc[:, at]) for at in range(frame.shape[1]) if is_unnamed[at]]
    frame = frame.loc[:, [not flag for flag in is_unnamed]]
    for labels in unnamed:
        if (labels != "").any() and not _counts_rows(labels) and (role := _role_of(labels, frame, where, hints)):
            frame = frame.assign(**{role: labels})
    table = ColumnFinder(frame, where, hints)
    if any(map(_counts_rows, unnamed)) and all(table.for_role(role) is None for role in ("model", "dataset", "fold")):
        notes.append(
            f"The rows of {where} have only numbers, and are taken as folds of one dataset. If they are datasets, "
            "head their column 'dataset'."
        )
        return frame.assign(fold=range(len(frame)))
    return frame


def _counts_rows(labels: pd.Series) -> bool:
    return any(labels.tolist() == [str(first + row) for row in range(len(labels))] for first in (0, 1))


def _role_of(labels: pd.Series, frame: pd.DataFrame, where: str, hints: Hints) -> str | None:
    """Return what an unnamed column names, or None if the other columns tell the rows apart without it."""
    table = ColumnFinder(frame, where, hints)
    found = {role: column for role in ("model", "dataset", "fold") if (column := table.for_role(role)) is not None}
    others = [name for name in frame if name.lower() not in _KEY_COLUMNS]
    are_folds = all(map(_FOLD.fullmatch, labels))
    if all(map(is_metric_name, labels)) and table.first("metric") is None:
        return "metric"
    has_model_columns = bool(models_and_metrics(others, hints.metric))
    has_value_columns = any(_holds_values(name, hints) or _FOLD.fullmatch(name) for name in others)
    if "model" not in found and has_value_columns and not (are_folds or has_model_columns):
        return "model"
    if found and not pd.DataFrame(found).duplicated().any():
        return None
    if "model" in found and len(found) > 1:  # a long table, whose row names mean nothing
        return None
    role = "fold" if are_folds or "dataset" in found else "dataset"
    return None if role in found else role


def _holds_values(name: str, hints: Hints) -> bool:
    is_chosen = name == hints.columns.get("value") or (hints.metric is not None and same_metric(name, hints.metric))
    return is_chosen or name.lower() in USUAL_NAMES["value"] or is_metric_name(name)


def _from_model_columns(
    frame: pd.DataFrame, named: Sequence[str], where: str, hints: Hints, notes: list[str]
) -> pd.DataFrame | None:
    """Return the long form of a table with a column for each model, or for each model and metric."""
    keys = [name for name in frame if name in named or name.lower() in _KEY_COLUMNS]
    others = [name for name in frame if name not in keys]
    frame = _with_distinct_names(frame, where).rename(
        columns={name: "metric" for name in keys if name.lower() == "metric"}
    )
    keys = [name for name in frame if name not in others]
    if pairs := models_and_metrics(others, hints.metric):
        if rest := [repr(name) for name in others if name not in pairs]:
            notes.append(f"Passed over in {where}, as they name no model and metric: {listed(rest)}.")
        parts = [
            frame[keys].assign(model=model, metric=metric, **_values(frame[name]))
            for name, (model, metric) in pairs.items()
        ]
        return pd.concat(parts, ignore_index=True)
    if not others or any(name.lower() in USUAL_NAMES["value"] or known_direction(name) for name in others):
        return None
    if "metric" not in keys and not (hints.metric or hints.direction):
        return None
    models = [name for name in others if texts(frame[name]).str.contains(r"\d").any()]
    if not models:
        return None
    if rest := [repr(name) for name in others if name not in models]:
        notes.append(f"Passed over in {where}, as they hold no number: {listed(rest)}.")
    long = pd.concat([frame[keys].assign(model=name, **_values(frame[name])) for name in models], ignore_index=True)
    return long if "metric" in keys else long.assign(metric=hints.metric or "score")


def _from_model_rows(
    frame: pd.DataFrame, model: str, where: str, hints: Hints, notes: list[str]
) -> pd.DataFrame | None:
    """Return the long form of a table with a row for each model, whose columns are metrics, folds or datasets."""
    metrics = ColumnFinder(frame, where, hints).first("metric", ".metric")
    rows = pd.DataFrame({"model": frame[model], "metric": hints.metric or "score"})
    if metrics is not None:
        rows["metric"] = metrics
    if rows.duplicated().any():
        return None
    frame = _with_distinct_names(frame, where)
    others = [name for name in frame if name != model and (metrics is None or name != metrics.name)]
    if folds := [name for name in others if _FOLD.fullmatch(name)]:
        return pd.concat([rows.assign(fold=name, **_values(frame[name])) for name in folds], ignore_index=True)
    if "value" in hints.columns:
        means = [str(frame.columns[find_column(list(frame), hints.columns["value"], where)])]
    else:
        means = [name for name in others if _holds_values(name, hints) or name.lower() == "mean"]
    if means:
        notes.append(f"{where} has one value for each model. That gives an order, but no test of the differences.")
        parts = [rows.assign(fold=0, **_values(_means(frame[name]))) for name in means]
        if metrics is None:
            parts = [part.assign(metric=name) for part, name in zip(parts, means, strict=True)]
        return pd.concat(parts, ignore_index=True)
    if not others or (metrics is None and not (hints.metric or hints.direction)):
        return None
    notes.append(f"The columns of {where} are taken as datasets: {listed(others, most=4)}.")
    return pd.concat([rows.assign(dataset=name, **_values(_means(frame[name]))) for name in others], ignore_index=True)


def _values(column: pd.Series) -> dict[str, object]:
    return {"value": column, _ORIGIN: column.name}


def _means(column: pd.Series) -> pd.Series:
    """Return the column without the spread in fields such as 0.85 ± 0.02."""
    return texts(column, lambda text: _WITH_SPREAD.sub("", text).strip())


def _with_distinct_names(frame: pd.DataFrame, where: str) -> pd.DataFrame:
    if len(repeated := frame.columns[frame.columns.duplicated()]):
        raise UserError(f"{where} has several columns named {repeated[0]!r}. Rename or remove all but one.")
    return frame


def _with_one_metric(long: pd.DataFrame, where: str, hints: Hints, notes: list[str]) -> pd.DataFrame:
    """Return the rows of the metric that was asked for, or else of the first whose direction is known."""
    metrics = texts(long["metric"])
    names = metrics.unique().tolist()
    means = [name for name in names if name.lower() in _MEANS]
    if hints.metric:
        asked = [name for name in names if name == hints.metric or same_metric(name, hints.metric)]
        if not asked and not means:
            raise UserError(
                f"{where} has no metric {hints.metric!r}, only {listed(map(repr, names))}. Name one of those."
            )
        kept = hints.metric if hints.metric in names else (asked or means)[0]
        return long[metrics == kept].assign(metric=hints.metric).reset_index(drop=True)
    dataset = ColumnFinder(long, where, replace(hints, columns={})).for_role("dataset")
    if dataset is not None and (metrics.groupby(texts(dataset)).nunique() == 1).all():  # each has its own metric
        return long
    directions = (hints.direction,) if hints.direction else ("higher", "lower")
    usable = [name for name in names if direction_by_any_name(name) in directions] or means
    if not usable and len(names) > 1:
        raise UserError(f"{where} has several metrics: {listed(names)}. Choose one with --metric.")
    kept = (usable or names)[0]
    if rest := [name for name in names if name != kept]:
        notes.append(f"{where} is ranked by {kept}. It also has {listed(rest)}: choose another with --metric.")
    return long[metrics == kept].reset_index(drop=True)
