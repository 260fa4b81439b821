"""Data frames, matrices and lists of them that R saved with saveRDS or save."""

import bz2
import gzip
import lzma
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from widebench.data.names import SAMPLE_ID
from widebench.data.reading.formats.bioconductor import each_experiment, is_experiment, read_experiment, taxa_in_rows
from widebench.data.reading.formats.libraries import library, named_part, reading, which_part
from widebench.data.reading.size_limits import require_memory
from widebench.data.reading.tables.frames import field_texts, table_from_frame
from widebench.data.reading.tables.table import Request, Table, columns_named
from widebench.errors import UserError, listed

_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
_MEMORY_FOR_A_BYTE = 4
_BYTES_A_READ = 64_000_000
_TIMES_LARGER = 3


def read_r(path: Path, request: Request) -> Table:
    """Return the one table in a file of R data, or the one asked for, with what is said of its samples."""
    content = _content(path)
    if request.sheet:
        content = _with_splits_joined(content, request.sheet)
    if experiments := {name: value for name, value in _members(content) if is_experiment(value)}:
        assays = {
            f"{name}${assay}".strip("$"): (experiment, assay)
            for name, value in experiments.items()
            for experiment in [read_experiment(value, path)]
            for assay in experiment.assays
        }
        chosen = _choose_assay(list(assays), len(experiments), request, list(_frames(content)), path.name)
        if chosen:
            experiment, assay = assays[chosen]
            table = experiment.table(assay, path.name)
            if len(assays) > 1 and not request.sheet:
                table.notes.append(f"Read the assay {chosen}. --sheet chooses among {listed(assays)}.")
            return table
    frames = _frames(content)
    if name := _main_table(frames, request):
        table = _with_neighbours(name, frames[name], content, request, path.name)
        if table.facts is not None:
            return table
    name = _choose(frames, request, path.name, "--sheet")
    return _with_neighbours(name, frames[name], content, request, path.name)


def r_labels(path: Path, request: Request) -> pd.DataFrame:
    """Return the table of labels in a file of R data. A vector is a table of one column."""
    content = _content(path)
    frames = _frames(content)
    frames |= {name: read_experiment(value, path).samples for name, value in _members(content) if is_experiment(value)}
    if request.sheet or not frames:
        frames |= {name: _vector_frame(name, value) for name, value in _members(content) if _is_vector(value)}
    if request.target and not request.sheet:
        frames = {k: v for k, v in frames.items() if columns_named(list(map(str, v.columns)), request.target)} or frames
    return frames[_choose(frames, request, path.name, "--labels-sheet")]


def _content(path: Path) -> Any:
    rdata = library("rdata", path)

    def data_frame(columns: Any, attributes: Mapping[str, Any]) -> pd.DataFrame:
        if len(columns) != len(attributes.get("names", columns)):  # rdata would keep only the last of each name
            raise UserError(
                f"A data frame in {path.name} repeats a column's name. In R, apply make.unique to its names."
            )
        # What scale() and cbind() leave in a data frame is a matrix of one column.
        plain = {name: np.ravel(one) if getattr(one, "shape", ())[1:] == (1,) else one for name, one in columns.items()}
        return rdata.conversion.DEFAULT_CLASS_MAP["data.frame"](plain, attributes)

    class Converter(rdata.conversion.SimpleConverter):  # type: ignore[name-defined]
        def _convert_next(self, data: Any) -> Any:
            # rdata stops at a promise, which is how an ExpressionSet may hold its matrix, and has no use for code.
            kind = data.info.type.name if isinstance(data, rdata.parser.RObject) else ""
            if kind == "PROM":
                return self._convert_next(data.value[0])
            return None if kind in ("CLO", "UNBOUNDVALUE") else super()._convert_next(data)

    classes = {**rdata.conversion.DEFAULT_CLASS_MAP, "data.frame": data_frame, "integer64": _integer64}
    classes |= {"Date": lambda days, _: _dates(days, "D"), "POSIXct": lambda seconds, _: _dates(seconds, "s")}
    classes |= {"sample_data": data_frame, "otu_table": taxa_in_rows, "MultiAssayExperiment": each_experiment}
    with reading(path, "R data"):
        return Converter(classes).convert(rdata.parser.parse_data(_unpack(path)))


def _with_splits_joined(content: Any, sheet: str) -> Any:
    """Return Xtrain and Xtest as one X, and likewise their labels, if `sheet` names such an X. Else return all."""
    members, joined = dict(_members(content)), {}
    for name, first in members.items():
        if not (found := re.fullmatch(r"(.*[^._$])([._]?)train", name)) or found[1] in members:
            continue
        parts = first, members.get(f"{found[1]}{found[2]}test")
        if all(getattr(part, "ndim", 0) in (1, 2) for part in parts):
            train, test = (_vector_frame(found[1], part) if _is_vector(part) else _as_frame(part) for part in parts)
            if train.columns.equals(test.columns):
                joined[found[1]] = pd.concat([train, test], ignore_index=not (_has_names(train) and _has_names(test)))
    return joined if sheet in joined else content


def _main_table(frames: dict[str, pd.DataFrame], request: Request) -> str | None:
    """Return the table that is far larger than the rest, which then may describe its samples or its features."""
    if request.sheet or len(frames) < 2:
        return None
    largest, second = sorted(frames, key=lambda name: -frames[name].size)[:2]
    return largest if frames[largest].size >= _TIMES_LARGER * frames[second].size else None


def _choose(frames: dict[str, pd.DataFrame], request: Request, where: str, flag: str) -> str:
    if not frames:
        raise UserError(
            f"{where} holds no data frame or matrix, nor an ExpressionSet, a SummarizedExperiment or a phyloseq. "
            "In R, save one of those with saveRDS."
        )
    if request.sheet:
        return named_part(list(frames), request.sheet, "table", where)
    names = list(frames)
    if len(names) > 1:
        raise which_part(names, "table", where, flag)
    return names[0]


def _choose_assay(assays: list[str], objects: int, request: Request, tables: list[str], where: str) -> str | None:
    """Return the assay to read, or None if a plain table is asked for."""
    if request.sheet:
        short = [name for name in assays if name.rpartition("$")[2] == request.sheet]
        chosen = short[0] if len(short) == 1 else named_part([*assays, *tables], request.sheet, "table", where)
        return chosen if chosen in assays else None
    if objects > 1 or tables:
        raise which_part([*assays, *tables], "table", where)
    return assays[0]


def _with_neighbours(name: str, frame: pd.DataFrame, content: Any, request: Request, where: str) -> Table:
    """Return the table. If the target is not in it but beside it, the members with a value a sample become facts."""
    table = table_from_frame(frame, request, where, with_index=True)
    owner = name.rpartition("$")[0]
    beside = {key: value for key, value in _members(content) if key != name and key.rpartition("$")[0] == owner}
    neighbours = [_vector_frame(key, value) for key, value in beside.items() if _is_vector(value)]
    neighbours += [other for key, other in _frames(content).items() if key in beside]
    neighbours = [_by_ids(other.rename(columns=str), frame) for other in neighbours if len(other) in frame.shape]
    target = request.target or "y"
    holder = next((other for other in neighbours if columns_named(list(other.columns), target)), None)
    if holder is None or columns_named(table.names, target) or request.label_ids:
        return table
    if any(map(SAMPLE_ID.fullmatch, holder.columns)) and not _has_names(holder):
        return table  # it has ids, but not this table's
    by_names = _has_names(holder) and set(holder.index) == set(frame.columns)
    if request.transpose or by_names or len(holder) != len(frame):
        frame = frame.T
        table = table_from_frame(frame.infer_objects(), request, where, with_index=True)
    aligned = [_aligned(other, frame) for other in neighbours if len(other) == len(frame)]
    facts = pd.concat(
        [pd.DataFrame(index=range(len(frame))), *(other for other in aligned if other is not None)], axis=1
    )
    if not columns_named(list(facts.columns), target):
        raise UserError(f"In {where}, {target!r} is of other samples than {name} has. Give both the same names.")
    facts = facts.loc[:, ~facts.columns.duplicated()]
    table.facts = facts.set_axis(list(map(str, frame.index))) if _has_names(frame) else facts
    table.default_target = target
    table.notes.append(f"Read {name}, with {listed(facts.columns)} from beside it.")
    return table


def _by_ids(other: pd.DataFrame, frame: pd.DataFrame) -> pd.DataFrame:
    """Return the table indexed by any column that holds the frame's names, so that it is not matched by position."""
    names = {*frame.columns, *(frame.index if _has_names(frame) else ())}
    for _, column in other.items():
        ids = field_texts(column)
        if 2 * len(names.intersection(ids)) > len(ids):
            return other.set_axis(ids)
    return other


def _aligned(other: pd.DataFrame, frame: pd.DataFrame) -> pd.DataFrame | None:
    """Return the rows in the order of the frame's: by name where both have names, and else as R would, by position."""
    if not (_has_names(other) and _has_names(frame)) or other.index.equals(frame.index):
        return other.reset_index(drop=True)
    if list(other.index) == [str(row + 1) for row in range(len(other))] and set(other.index).isdisjoint(frame.index):
        return other.reset_index(drop=True)  # R's own row numbers, saved as text
    if other.index.is_unique and set(other.index) == set(frame.index):
        return other.loc[frame.index].reset_index(drop=True)
    return None


def _has_names(frame: pd.DataFrame) -> bool:
    return frame.index.dtype.kind not in "iu" and list(frame.index[:2]) != ["V1", "V2"]


def _is_vector(value: Any) -> bool:
    return getattr(value, "ndim", 0) == 1


def _vector_frame(name: str, vector: Any) -> pd.DataFrame:
    values = vector.to_pandas().rename_axis(None) if hasattr(vector, "to_pandas") else pd.Series(vector)
    return values.to_frame(name.rpartition("$")[2] or "label")


def _unpack(path: Path) -> bytes:
    """Return the file's bytes, measured first, as rdata would unpack it with no limit."""
    with path.open("rb") as file:
        stream = _UNPACKERS.get(file.peek(2)[:2], lambda plain: plain)(file)
        size = 0
        while part := stream.read(_BYTES_A_READ):
            size += len(part)
            require_memory(size * _MEMORY_FOR_A_BYTE, f"{path.name} unpacks to at least {size / 1e9:,.1f} GB")
        stream.seek(0)
        return stream.read()


def _members(content: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the objects by name, with list$member for those inside a list."""
    if isinstance(content, dict):
        for key, value in content.items():
            yield from _members(value, f"{name}${key}".lstrip("$"))
    else:
        yield name, content


def _frames(content: Any) -> dict[str, pd.DataFrame]:
    return {name: _as_frame(value) for name, value in _members(content) if getattr(value, "ndim", 0) == 2}


def _as_frame(table: Any) -> pd.DataFrame:
    if isinstance(table, np.ndarray):
        return pd.DataFrame(table).rename(columns=lambda position: f"V{position + 1}")
    return table if isinstance(table, pd.DataFrame) else table.to_pandas().rename_axis(index=None)


def _integer64(doubles: Any, _: object) -> Any:
    """Return the large integers that data.table keeps in the bits of doubles."""
    values = np.asarray(doubles, np.float64).view(np.int64)
    return pd.arrays.IntegerArray(values, values == np.iinfo(np.int64).min)


def _dates(values: Any, unit: str) -> Any:
    return pd.to_datetime(np.ma.filled(np.ma.asarray(values, float), np.nan), unit=unit).array
