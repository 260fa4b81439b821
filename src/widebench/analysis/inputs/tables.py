"""One result set from any number of tables of per-fold results.

Each format's reader turns a table into score rows: a data frame with the columns dataset, model, fold, value and
metric, and any others of a result set's that the table can fill. `direction` is set where the format settles it.
"""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from widebench.analysis.inputs.columns import Hints, NotScores
from widebench.analysis.inputs.layouts import as_long
from widebench.analysis.inputs.long_table import REPEATS, is_own_table, long_rows
from widebench.analysis.inputs.other_tools import (
    amlb_rows,
    cv_results_rows,
    is_amlb,
    is_cv_results,
    is_tsml,
    tsml_rows,
)
from widebench.analysis.inputs.result_set import (
    DATASET_COLUMNS,
    MODEL_COLUMNS,
    UNIT_COLUMNS,
    ResultSet,
    to_errors,
    with_columns,
)
from widebench.analysis.inputs.scales import same_metric, scale_of
from widebench.errors import UserError, counted, listed
from widebench.protocol.grid import Cell, parse_cell

_KEY = ["dataset", "model", "fold", "cell"]


def score_rows(
    frame: pd.DataFrame, where: str, stem: str, hints: Hints, was_named: bool, notes: list[str]
) -> pd.DataFrame:
    """Return a table's score rows, whichever format it has, and add to `notes` how it was understood."""
    if frame.empty:
        raise NotScores(f"{where} has no rows. Check that it is whole.")
    if is_tsml(frame):
        return tsml_rows(frame, where, stem)
    if is_cv_results(frame):
        return cv_results_rows(frame, where, hints)
    if is_amlb(frame) and not hints.columns:
        return amlb_rows(frame, where, hints)
    if is_own_table(frame):
        notes.append(
            f"{where} has the scores of a widebench run, but not its predictions or its models' roles. So the constant "
            "model is ranked too, and the tests differ. For the run's own results, analyse the run or its release."
        )
    elif was_named:  # in a folder, a table of the datasets' sizes would look like one with a column for each model
        frame, hints = as_long(frame, where, hints, notes)
    return long_rows(frame, where, hints)


def table_results(tables: Mapping[str, pd.DataFrame], name: str, hints: Hints, warnings: list[str]) -> ResultSet:
    """Return the results in tables of score rows, each keyed by the name of the table that it came from."""
    rows = pd.concat([table.assign(origin=origin) for origin, table in tables.items()], ignore_index=True)
    if (unnamed := rows["dataset"].isna()).any():
        if rows.loc[unnamed, "origin"].nunique() > 1:
            raise UserError(
                f"{listed(rows.loc[unnamed, 'origin'].unique(), most=3)} name no dataset, so they could be one dataset "
                "or several. Give each a column called dataset, and give a search a column called model too."
            )
        rows["dataset"] = rows["dataset"].mask(unnamed, rows["origin"])
    rows["value"] = rows["value"].where(np.isfinite(rows["value"]))
    if rows["value"].isna().all():
        raise UserError(f"{name} has no scores: every value is missing. Check the column of values.")
    everyone = rows["model"].unique()
    rows["metric"] = _spelled_as_chosen(rows["metric"], hints.metric)
    rows = _one_metric_a_dataset(rows, name, hints.metric)
    rows["cell"] = _cells(rows)
    notes = _left_behind(rows, everyone, hints.metric) if hints.metric else []
    for repeat in REPEATS:  # folds that start again in each repeat
        if repeat in rows and rows[repeat].notna().all() and rows.duplicated(_KEY).any():
            rows["fold"] = rows[repeat] + "/" + rows["fold"]
    rows, repeated = _without_repeats(rows)
    notes += repeated + _uncommon_folds(rows)

    datasets = _described(rows, "dataset", DATASET_COLUMNS)
    for metric, part in rows.filter(["metric", "dataset", "value", "direction"]).groupby("metric"):
        stated = next(iter(part["direction"].dropna()), None) if "direction" in part else None
        for column, value in scale_of(metric, part["value"], stated, hints.direction).items():
            datasets.loc[part["dataset"].unique(), column] = value
    rows["error"] = to_errors(rows["value"], datasets[["perfect_score", "higher_is_better"]].loc[rows["dataset"]])
    if "status" in rows:
        rows["status"] = rows["status"].fillna("ok")
    units = with_columns(rows, UNIT_COLUMNS)
    cells = {parse_cell(text): text for text in rows["cell"].unique() if text}

    def units_of(cell: Cell | None) -> pd.DataFrame:
        return units[rows["cell"] == cells[cell]] if cell else units

    models = _described(rows, "model", MODEL_COLUMNS)
    notes += _lookalikes(datasets.index, "datasets") + _lookalikes(models.index, "models")
    return ResultSet(name, datasets, models, units_of, sorted(cells, key=lambda cell: cell.order), warnings + notes)


def _spelled_as_chosen(metrics: pd.Series, chosen: str | None) -> pd.Series:
    alike = [name for name in metrics.dropna().unique() if chosen and same_metric(name, chosen)]
    return metrics.replace(alike[0], chosen) if len(alike) == 1 else metrics


def _one_metric_a_dataset(rows: pd.DataFrame, name: str, chosen: str | None) -> pd.DataFrame:
    # A row without a value says nothing about the metric.
    scored = rows.loc[rows["value"].notna(), ["dataset", "metric"]].drop_duplicates()
    wanted = {chosen, f"{chosen} error"}
    if chosen and not wanted & set(scored["metric"]):
        raise UserError(
            f"{name} has no metric {chosen!r}, only {listed(map(repr, scored['metric'].unique()))}. Change --metric."
        )
    if scored["metric"].nunique() == 1:
        return rows.assign(metric=scored["metric"].iat[0])
    picked = {}
    for dataset, metrics in scored.groupby("dataset")["metric"].unique().items():
        if len(options := wanted.intersection(metrics) or set(metrics)) > 1:
            raise UserError(f"{dataset} has several metrics: {listed(sorted(metrics))}. Choose one with --metric.")
        picked[dataset] = options.pop()
    metric = rows["dataset"].map(picked)
    named_otherwise = rows["metric"].isin(set(scored["metric"])) & metric.notna() & (rows["metric"] != metric)
    return rows.assign(metric=metric)[~named_otherwise]


def _left_behind(rows: pd.DataFrame, everyone: Iterable[str], chosen: str) -> list[str]:
    dropped = sorted(set(everyone) - set(rows["model"]))
    others = sorted(set(rows.loc[~rows["metric"].isin([chosen, f"{chosen} error"]), "dataset"]))
    notes = [f"Left out, as they have no {chosen}: {listed(dropped)}."] if dropped else []
    if others:
        notes.append(f"These datasets have no {chosen}, and keep their own metric: {listed(others)}.")
    return notes


def _cells(rows: pd.DataFrame) -> pd.Series | str:
    """Return each row's cell. Columns called features and samples are a grid only if they vary within a dataset."""
    if "features" not in rows:
        return ""
    cells = rows["features"].fillna("full") + "x" + rows["samples"].fillna("full")
    is_grid = (cells.groupby([rows["dataset"], rows["model"], rows["fold"]]).nunique() > 1).any()
    return cells if is_grid else ""


def _without_repeats(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    notes: list[str] = []
    if not rows.duplicated(_KEY).any():
        return rows, notes
    count = len(rows)
    if "written" in rows:
        rows = rows.sort_values(["written", "value"], kind="stable")
        rows = rows[rows["written"].isna() | ~rows.duplicated([*_KEY, "origin"], keep="last")]
        if count > len(rows):
            notes.append(f"{counted(count - len(rows), 'row')} had been run again; the latest of each counts.")
    count = len(rows)
    rows = rows.drop_duplicates([*_KEY, "origin", "value"])
    if (clash := rows.duplicated([*_KEY, "origin"])).any():
        row = rows[clash].iloc[0]
        raise UserError(
            f"{row['origin']} has differing values for model {row['model']!r} on dataset {row['dataset']!r}, fold "
            f"{row['fold']} ({counted(int(clash.sum()), 'such row')}). Keep one row for each, add a column called "
            "repeat, or name the right columns with --dataset-column and --fold-column."
        )
    if shared := sorted(set(rows.loc[rows.duplicated(_KEY) & ~rows.duplicated([*_KEY, "value"]), "model"])):
        notes.append(f"Tables disagree about {listed(shared)}, so each table's is ranked as a model of its own.")
        rows = rows.assign(model=rows["model"].mask(rows["model"].isin(shared), rows["model"] + "@" + rows["origin"]))
    # Only now, since two tables' different models may well have the same score on some fold.
    rows = rows.drop_duplicates(_KEY)
    if count > len(rows):
        notes.append(f"Counted once: {counted(count - len(rows), 'row')} that repeat another, value and all.")
    return rows, notes


def _uncommon_folds(rows: pd.DataFrame) -> list[str]:
    """Return a warning about folds that few models have: a model counts only with every fold."""
    models = rows.groupby(["dataset", "cell"])["model"].transform("nunique")
    rare = rows[2 * rows.groupby(["dataset", "cell", "fold"])["model"].transform("size") < models]
    if rare.empty:
        return []
    owners = sorted(set(rare["model"]))
    return [
        f"Only {listed(owners)} {'has' if len(owners) == 1 else 'have'} some folds, such as {rare['fold'].iat[0]} of "
        f"{rare['dataset'].iat[0]}, and a model that lacks a fold is left out of that dataset. Give all models the "
        "same folds, or --exclude those."
    ]


def _described(rows: pd.DataFrame, key: str, columns: dict[str, object]) -> pd.DataFrame:
    """Return a row for each dataset or model, with what its rows say about it."""
    described = pd.DataFrame(index=rows[key].unique())
    for name in (name for name in columns if name in rows and name != "metric"):
        described[name] = rows[name].mask(rows[name] == "").groupby(rows[key]).first()
    return with_columns(described, columns)


def _lookalikes(names: pd.Index, kind: str) -> list[str]:
    alike = sorted(names[names.str.casefold().duplicated(keep=False)], key=str.casefold)
    return [f"These {kind} differ only in case, and are kept apart: {listed(alike)}."] if alike else []
