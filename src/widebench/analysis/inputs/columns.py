"""Reading a table of results, and its columns as text or as numbers."""

import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from widebench.analysis.inputs.headers import joined_names, with_one_header
from widebench.analysis.inputs.scales import Direction
from widebench.data.reading.formats.formats import DELIMITED, PARQUET, stem_and_format
from widebench.data.reading.formats.parquet import read_arrow
from widebench.data.reading.tables.fields import DecimalMarks
from widebench.data.reading.tables.records import fields_of, open_records
from widebench.errors import UserError

_NO_BREAK_SPACES = str.maketrans("\xa0\u202f", "  ")


class NotScores(UserError):
    """A table that holds no per-fold results. In a folder, it is passed over."""


@dataclass(frozen=True)
class Hints:
    """What the user says about their tables."""

    metric: str | None = None
    direction: Direction | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # by role: dataset, model, fold, value


def is_table(path: Path) -> bool:
    """Return whether the file's name is that of a table that can be read."""
    return stem_and_format(path)[1] in (*DELIMITED, *PARQUET)


def read_frame(path: Path) -> pd.DataFrame:
    """Return a file's table. A text file's fields stay text, so that a model called 'NA' or '1e3' keeps its name."""
    if not path.is_file():
        raise UserError(f"There is no file or folder {str(path)!r}. Check the path.")
    if not is_table(path):
        raise UserError(f"{path.name} is not a table that widebench reads. Save it as .csv, .tsv or .parquet.")
    if path.suffix.lower() in PARQUET:
        return flat(read_arrow(path).to_pandas())
    with open_records(path) as records:
        above = fields_of(records.preamble[-1]) if records.preamble else []
        return with_one_header(records.names, list(records.rows), above)


def flat(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame with one header, an index that has a name or text as columns, and rows numbered from 0."""
    if frame.columns.nlevels == 2:
        top, bottom = (frame.columns.get_level_values(level).map(str) for level in (0, 1))
        frame = frame.set_axis(joined_names(top, bottom), axis=1)
    index, frame = frame.index, frame.reset_index(drop=True).rename(columns=str)
    for level in reversed(range(index.nlevels)):
        labels, name = index.get_level_values(level), index.names[level]
        if name is None and (index.nlevels > 1 or labels.dtype.kind not in "iuf"):
            frame.insert(0, "", labels, allow_duplicates=True)
        elif name is not None and str(name) not in frame.columns:
            frame.insert(0, str(name), labels)
    return frame


def texts(column: pd.Series, tidy: Callable[[str], str] = str.strip) -> pd.Series:
    """Return the column as text, empty where missing. Names repeat, so each distinct one is converted once."""
    codes, distinct = pd.factorize(column)
    plain = (unicodedata.normalize("NFC", str(value)).translate(_NO_BREAK_SPACES) for value in distinct.tolist())
    converted = np.array([*map(tidy, plain), ""], object)
    return pd.Series(converted[codes], column.index, name=column.name, dtype=object)


def numbers(column: pd.Series, where: str) -> pd.Series:
    """Return the column as floats, or raise `UserError` at the first word in it."""
    if column.dtype.kind in "biuf":
        return pd.Series(column.to_numpy(float, na_value=np.nan), column.index)
    fields = texts(column).tolist()
    marks = DecimalMarks([str(column.name)], ())
    values, is_word = marks.parse(fields)
    if is_word.any():
        row = int(is_word.argmax())
        raise UserError(
            f"Column {column.name!r} of {where} should hold numbers, but row {row + 1} has {fields[row]!r}. "
            "Put a number or nothing there."
        )
    marks.settle((), where)
    return pd.Series(values.ravel(), column.index)
