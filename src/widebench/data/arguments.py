"""What a caller passes to `Dataset`, as arrays, series or data frames, checked against `X`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.blocks import block_files, find_blocks
from widebench.data.names import describes_samples
from widebench.data.options import as_list, as_pairs
from widebench.data.reading.columns import Features, choose_features
from widebench.data.reading.missing import Declared
from widebench.data.reading.outcomes import read_outcome
from widebench.data.reading.samples import Samples
from widebench.data.reading.size_limits import require_room
from widebench.data.reading.table_words import read_words
from widebench.data.reading.tables.frames import field_texts, index_columns, table_from_frame
from widebench.data.reading.tables.precision import blurred_columns, lost_precision
from widebench.data.reading.tables.table import Request, as_float32, find_column
from widebench.data.reading.targets import read_target
from widebench.errors import UserError
from widebench.tasks import TASKS, TaskName
from widebench.tasks.hazards import as_outcomes


def target_given(
    y: Any, event: Any, event_value: Any, task: TaskName | None, X: Any, rows: int, name: str
) -> tuple[NDArray, NDArray, TaskName, str]:
    """Return which rows have a target, their targets, the task, and a sentence that states the task."""
    if event is None and isinstance(y, np.ndarray) and y.dtype.names:
        both = as_outcomes(y)
        y, event = both["time"], both["event"]
    if event is None:
        if event_value is not None:
            raise UserError(f"{name} has an event_value but no event. Pass event= too.")
        return read_target(column_given(y, "y", X, rows), task, name)
    if task is not None and "event" not in TASKS[task].outcome_options:
        raise UserError(f"{name} has an event, so its task is survival and not {task}. Leave out one of the two.")
    time, seen = column_given(y, "y", X, rows), column_given(event, "event", X, rows)
    happened = [] if event_value is None else [str(value) for value in as_list(event_value)]
    column = seen.name if isinstance(seen.name, str) else None
    known, outcomes, statement = read_outcome(time, seen, name, column=column, happened=happened)
    return known, outcomes, "survival", statement


def covariates_given(covariates: Any, X: Any, name: str) -> list[tuple[str, Any]]:
    """Return each covariate's name and values."""
    if covariates is None:
        return []
    if isinstance(covariates, pd.Series):
        return [(str(covariates.name or "covariate"), covariates)]
    if isinstance(covariates, pd.DataFrame | Mapping):
        return [(str(column).strip(), values) for column, values in covariates.items()]
    if isinstance(covariates, np.ndarray) and covariates.dtype.kind in "biuf":
        return [(f"covariate {place + 1}", values) for place, values in enumerate(np.atleast_2d(covariates.T))]
    wanted = as_list(covariates)
    if wanted and not (isinstance(X, pd.DataFrame) and all(isinstance(column, str) for column in wanted)):
        raise UserError(f"The covariates of {name} must be a data frame, or names of the columns of a data frame X.")
    names = [str(column).strip() for column in getattr(X, "columns", ())]
    return [(names[at], X.iloc[:, at]) for at in (find_column(names, column, name) for column in wanted)]


def divide(features: Features, blocks: Any, name: str) -> None:
    """Set the blocks of the features."""
    entries = [str(entry) for entry in as_pairs(blocks)]
    if files := block_files(entries):
        raise UserError(f"The block {next(iter(files))!r} of {name} is a file. Use wb.load to join files.")
    features.blocks, notes = find_blocks(entries, features.names, {}, name)
    features.notes += notes


def features_given(X: Any, covariates: list[str], name: str) -> Features:
    """Return the features in `X`. A data frame's columns that are named as `covariates` are none."""
    if isinstance(X, Features):
        return X
    if isinstance(X, pd.DataFrame):
        table = table_from_frame(X, Request(), name)
        taken = [position for position, column in enumerate(table.names) if column in covariates]
        read_words(table, Declared(), name, taken)
        features = choose_features(table, taken, np.arange(len(X)), name)
        features.notes[:0], features.findings[:0] = table.notes, table.findings
        levels = index_columns(X, X.columns).reset_index(drop=True)
        features.aside |= {str(level): values for level, values in levels.items() if describes_samples(str(level))}
        features.ids = Samples(table, name).sample_ids(None)
        if features.ids is None and levels.shape[1] == 1 and X.index.dtype.kind not in "biuf":
            features.ids = field_texts(levels.iloc[:, 0])
        return features
    if hasattr(X, "toarray"):
        require_room(X.shape[0], X.shape[-1], name)
    try:
        matrix = as_float32(X.toarray() if hasattr(X, "toarray") else X)
    except (TypeError, ValueError) as error:
        raise UserError(f"X of {name} must be numbers ({error}). Pass a data frame to set text aside.") from error
    if matrix.ndim != 2 or not matrix.size:
        raise UserError(f"X of {name} has shape {matrix.shape}. Pass a matrix of samples x features.")
    features = Features(matrix, [f"x{position}" for position in range(matrix.shape[1])], np.arange(len(matrix)))
    if isinstance(X, np.ndarray) and X.dtype.kind in "iuf":
        blurred = [features.names[position] for position in blurred_columns(np.asarray(X))]
        features.findings = lost_precision(blurred, matrix.shape[1], name)
    return features


def column_given(values: Any, argument: str, X: Any, rows: int) -> pd.Series:
    """Return one value for each row of `X`, or raise `UserError` if they do not line up."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if np.shape(values) not in ((rows,), (rows, 1)):
        raise UserError(f"{argument} has shape {np.shape(values)} but X has {rows:,} rows. Pass one value a row.")
    if not isinstance(values, pd.Series):
        return pd.Series(np.ravel(values)).infer_objects()  # a masked value becomes missing
    if not isinstance(X, pd.DataFrame) or values.index.equals(X.index):
        return values
    ours, theirs = set(X.index), set(values.index)
    # Numbers that partly agree are usual after reset_index; names that do are other samples.
    if ours == theirs or (ours & theirs and X.index.dtype.kind not in "iu"):
        how = "the same index in a different order" if ours == theirs else "indexes that only partly agree"
        raise UserError(
            f"X and {argument} have {how}. Pass {argument}.loc[X.index] to "
            f"match rows by index, or {argument}.to_numpy() to match them by position."
        )
    return values
