"""From a file or a registry id to a dataset."""

from collections.abc import Iterable
from numbers import Integral
from os import PathLike
from pathlib import Path

import pandas as pd

from widebench.data.dataset import Dataset
from widebench.data.readers.formats import read_table, stem_and_format
from widebench.data.registry.entries import entries, suites
from widebench.data.registry.fetch import fetch
from widebench.data.table import table_from_frame
from widebench.errors import UserError, suggestion
from widebench.metrics import Task


def load(
    source: str | PathLike[str] | pd.DataFrame,
    target: str | None = None,
    group: str | None = None,
    *,
    ignore: Iterable[str] = (),
    task: Task | None = None,
    name: str | None = None,
    modality: str | None = None,
) -> Dataset:
    """Read a table with samples in rows.

    Parameters
    ----------
    source : path, registry id or data frame
        A CSV, TSV or Parquet file. A registry entry brings its own target and groups.
    target : str
        The column to predict.
    group : str, optional
        A column, such as the patient, whose rows must stay on one side of every split.
    ignore : list of str
        Columns that are not features. Id and text columns are set aside without being listed here.
    task, name, modality
        As for `Dataset`. The name defaults to the file's.

    Examples
    --------
    >>> data = load("cohort.csv", target="response", group="patient")  # doctest: +SKIP
    """
    target, group = _column_name(target, "target"), _column_name(group, "group")
    ignore = [str(column) for column in ([ignore] if isinstance(ignore, str | int) else ignore)]
    if isinstance(source, str) and is_registry_id(source):
        if target or group or ignore or task:
            raise UserError(f"{source} is a registry entry, which sets its own columns and task. Leave them out.")
        dataset = fetch(entries()[source])
        dataset.name, dataset.modality = name or dataset.name, modality or dataset.modality
        dataset.origin = {"data": source, "name": name, "modality": modality}
        return dataset

    path = None if isinstance(source, pd.DataFrame) else _existing_file(source)
    name = name or (stem_and_format(path)[0] if path else "dataset")
    if target is None:
        raise UserError(f"No target was given for {name}. Name the column to predict with --target.")
    if target == group:
        raise UserError(f"{target!r} is both the target and the group of {name}. Group by another column.")
    keep = [target, *([] if group is None else [group])]
    table = read_table(path, keep, [*keep[1:], *ignore]) if path else table_from_frame(source, keep)
    dataset = Dataset.from_table(table, target, group, ignore, name=name, task=task, modality=modality)
    if path:
        columns = {"target": target, "group": group, "ignore": ignore}
        dataset.origin = {"data": str(path.resolve()), "name": name, "task": task, "modality": modality, **columns}
    return dataset


def _column_name(value: object, argument: str) -> str | None:
    """A data frame's columns may be labelled with numbers."""
    if value is not None and not isinstance(value, str | Integral):
        raise UserError(
            f"{argument} must name one column, but is a {type(value).__name__}. To pass values, use wb.Dataset."
        )
    return None if value is None else str(value)


def is_registry_id(source: str) -> bool:
    return source in entries() and not Path(source).is_file()


def _existing_file(source: str | PathLike[str]) -> Path:
    path = Path(source).expanduser()
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name the table inside it.")
    if not path.is_file():
        nearby = [str(file) for file in path.parent.glob("*") if file.is_file()]
        hint = suggestion(str(path), [*nearby, *([] if path.suffix and nearby else [*suites(), *entries()])])
        raise UserError(f"There is no file or registry entry {str(source)!r}. {hint}")
    return path
