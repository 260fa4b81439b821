"""MetAML's table of marker presence: lines about the samples, then a line of 0 and 1 for each marker."""

from collections.abc import Iterator
from itertools import chain
from typing import Annotated, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from widebench.data.options import DatasetOptions
from widebench.data.reading.tables.streams import open_lines
from widebench.datasets.download.downloader import Downloader
from widebench.datasets.sources.recipe import Built, Recipe, require_distinct
from widebench.datasets.sources.source import Text
from widebench.errors import UserError, require_known

_MARKER = "gi|"
_OTHER_MARKER = "GeneID"  # the paper leaves these out


class Metaml(Recipe):
    kind: Literal["metaml"] = "metaml"
    cohort: Text | None = None  # a dataset_name; all of them if absent
    bodysite: Text | None = None
    labels: dict[str, Text] = Field(default_factory=dict)  # names for the target's values; others are left out
    least_share_of_file: Annotated[float, Field(ge=0, le=1)] = 0  # that has a marker, for the marker to be kept
    takes_groups: ClassVar[bool] = True

    @property
    def address(self) -> str:
        return "https://raw.githubusercontent.com/segatalab/metaml/master/data/marker_presence.txt.bz2"

    def build(self, options: DatasetOptions, downloader: Downloader) -> Built:
        target = options.target or "disease"
        with open_lines(path := downloader.file(self.address), errors="replace") as lines:
            wanted = (line.rstrip("\r\n") for line in lines if not line.startswith(_OTHER_MARKER))
            about, markers = _split(filter(None, wanted))
            for name in filter(None, (target, options.group)):
                require_known(f"attribute of {options.name} named", name, about)
            keep = self._chosen(about, target)
            names, columns = [], []
            for name, present in _presence(markers, len(keep)):
                if np.count_nonzero(present) / len(present) >= self.least_share_of_file:
                    names.append(name)
                    columns.append(present[keep])
        require_distinct(names, "marker", path.name)
        X = np.ascontiguousarray(np.array(columns, np.uint8).reshape(len(names), -1).T)
        kept = {key: values[keep].tolist() for key, values in about.items()}
        labels = [self.labels.get(label, label) for label in kept[target]]
        return Built(X, names, labels, kept.get(options.group or ""), ids=kept["sampleID"], about=kept)

    def _chosen(self, about: dict[str, NDArray], target: str) -> NDArray[np.bool_]:
        keep = np.isin(about[target], [*self.labels]) if self.labels else np.ones(len(about[target]), bool)
        for key, wanted in (("dataset_name", self.cohort), ("bodysite", self.bodysite)):
            if wanted:
                require_known(f"{key} in MetAML called", wanted, np.unique(about[key]).tolist())
                keep &= about[key] == wanted
        if not keep.any():
            raise UserError("No sample in MetAML has that cohort, body site and label. Choose others.")
        return keep


def _split(lines: Iterator[str]) -> tuple[dict[str, NDArray], Iterator[str]]:
    about: dict[str, NDArray] = {}
    for line in lines:
        if line.startswith(_MARKER):
            if len({len(values) for values in about.values()}) != 1:
                raise ValueError("the lines about the samples differ in length")
            return about, chain([line], lines)
        name, *values = line.split("\t")
        about[name] = np.array(values)
    raise ValueError("it has no markers")


def _presence(lines: Iterator[str], samples: int) -> Iterator[tuple[str, NDArray[np.uint8]]]:
    """Yield each marker's name and values. There are a billion of one character, so they are read as bytes."""
    for line in lines:
        name, _, rest = line.partition("\t")
        present = np.frombuffer(rest.encode(), np.uint8)[::2] - np.uint8(ord("0"))
        if len(rest) != 2 * samples - 1 or rest.count("\t") != samples - 1 or present.max() > 1:
            fields = np.array(rest.split(), float)  # such as 1.0
            if len(fields) != samples or not np.isin(fields, (0, 1)).all():
                raise ValueError(f"the line {name} is not a 0 or 1 for each of {samples:,} samples")
            present = fields.astype(np.uint8)
        yield name, present
