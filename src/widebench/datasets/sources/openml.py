"""OpenML. An id names one version of a dataset."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pydantic import PositiveInt

from widebench.data.options import DatasetOptions
from widebench.data.reading.tables.streams import open_lines
from widebench.data.reading.tables.table import find_column
from widebench.datasets.access import Unavailable
from widebench.datasets.download.checks import BadReply, Digests
from widebench.datasets.download.downloader import Downloader
from widebench.datasets.sources.arff import read_arff
from widebench.datasets.sources.recipe import Built, Recipe, numbers
from widebench.errors import UserError, listed

_API = "https://www.openml.org/api/v1/json/data"

_Columns = tuple[NDArray[np.float32], list[list[str]]]  # the features, and the other columns asked for
_Reader = Callable[[Path, list[str], list[int], list[int]], _Columns]


class OpenML(Recipe):
    kind: Literal["openml"] = "openml"
    id: PositiveInt
    takes_groups: ClassVar[bool] = True

    @property
    def address(self) -> str:
        return f"{_API}/{self.id}"

    def other_columns(self, options: DatasetOptions) -> list[str]:
        return [*filter(None, [options.event]), *(options.covariates or ())]

    def build(self, options: DatasetOptions, downloader: Downloader) -> Built:
        about = downloader.answer(self.address, "description")["data_set_description"]
        described = downloader.answer(f"{_API}/features/{self.id}", "features")["data_features"]["feature"]
        columns = sorted(described, key=lambda column: int(column["index"]))
        names = [column["name"] for column in columns]
        defaults = [name for name in about.get("default_target_attribute", "").split(",") if name]
        if options.target is None and len(defaults) == 1:
            wanted = defaults[0]
        else:
            wanted = options.required_target(f"It has the targets {listed(defaults)}." if defaults else "")
        roles = [find_column(names, name, options.name) for name in (wanted, options.group) if name]
        if len(set(roles)) < len(roles):
            raise UserError(f"{wanted!r} is both the target and the group of {options.name}. Group by another column.")
        others = [find_column(names, name, options.name) for name in self.other_columns(options)]
        if roles[0] in others:
            raise UserError(f"{wanted!r} is the target of {options.name}. Leave it out of --covariates.")
        features, notes = _features(columns, roles + others, defaults if names[roles[0]] in defaults else [])

        path, read, about_file = self._file(about, downloader)
        X, fields = read(path, names, features, roles + others)
        y, *groups = fields[: len(roles)]
        return Built(
            X,
            [names[at] for at in features],
            y,
            groups[0] if groups else None,
            task="regression" if columns[roles[0]]["data_type"] == "numeric" else "classification",
            about={names[at]: values for at, values in zip(others, fields[len(roles) :], strict=True)},
            notes=about_file + notes,
            warnings=["OpenML has deactivated it, usually for a fault."] if about["status"] == "deactivated" else [],
            facts={
                "title": about["name"],
                "licence": about.get("licence"),
                "citation": about.get("citation"),
                "release": f"version {about['version']}",
            },
        )

    def _file(self, about: dict[str, Any], downloader: Downloader) -> tuple[Path, _Reader, list[str]]:
        """Return the ARFF file, which OpenML's checksum covers, or else the Parquet copy; its reader; and notes."""
        try:
            return downloader.file(about["url"], f"{self.id}.arff", Digests(md5=about["md5_checksum"])), _arff, []
        except Unavailable as error:
            if not about.get("parquet_url"):
                raise
            path = downloader.file(about["parquet_url"], f"{self.id}.parquet", check=_require_parquet)
            downloader.access.say(str(error))  # not in the note, which a run keeps: a mirror's reply may hold a secret
            return path, _parquet, ["Read OpenML's Parquet copy, which has no checksum, as its ARFF could not be had."]


def _features(columns: list[Any], roles: list[int], targets: list[str]) -> tuple[list[int], list[str]]:
    """Return the features' positions, and notes that name the other columns."""
    aside: dict[str, list[str]] = {"OpenML asks": [], "other targets": [], "not numeric": []}
    features = []
    for at, column in enumerate(columns):
        if at in roles:
            continue
        if "true" in (column["is_ignore"], column["is_row_identifier"]):
            aside["OpenML asks"].append(column["name"])
        elif column["name"] in targets:
            aside["other targets"].append(column["name"])
        elif column["data_type"] != "numeric":
            aside["not numeric"].append(column["name"])
        else:
            features.append(at)
    return features, [f"Set aside as {why}: {listed(names, most=30)}." for why, names in aside.items() if names]


def _arff(path: Path, names: list[str], features: list[int], keep: list[int]) -> _Columns:
    X, kept = [], []
    with open_lines(path, errors="replace") as lines:
        attributes, rows = read_arff(lines)
        if len(attributes) != len(names):
            raise ValueError(f"{path.name} has {len(attributes):,} columns, and its description {len(names):,}")
        for row in rows:
            X.append(numbers([row[at] for at in features], path.name))
            kept.append([row[at] for at in keep])
    return np.array(X, np.float32).reshape(len(X), len(features)), [[*column] for column in zip(*kept, strict=True)]


def _parquet(path: Path, names: list[str], features: list[int], keep: list[int]) -> _Columns:
    frame: pd.DataFrame = pq.read_table(path).to_pandas(ignore_metadata=True)
    kept = [frame[names[at]].astype("string").fillna("").tolist() for at in keep]
    return frame[[names[at] for at in features]].to_numpy(np.float32, na_value=np.nan), kept


def _require_parquet(path: Path) -> None:
    try:
        pq.read_metadata(path)
    except (ValueError, OSError) as error:
        raise BadReply("gave a damaged Parquet file") from error
