"""Genomic prediction: a file of genotypes and a file of traits on Zenodo, each with a plant line's id first."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import PositiveInt

from widebench.data.options import DatasetOptions
from widebench.data.reading.tables.fields import parse_fields
from widebench.data.reading.tables.streams import open_lines
from widebench.data.reading.tables.table import find_column
from widebench.datasets.download.checks import Digests
from widebench.datasets.download.downloader import Downloader
from widebench.datasets.sources.files import ZENODO, zenodo_url
from widebench.datasets.sources.recipe import Built, Recipe, dropped, numbers, require_distinct
from widebench.datasets.sources.source import Md5, Settings, Text


class PanelFile(Settings):
    file: Text
    md5: Md5


class CropPanel(Recipe):
    kind: Literal["crop-panel"] = "crop-panel"
    record: PositiveInt
    genotypes: PanelFile
    traits: PanelFile

    @property
    def address(self) -> str:
        return f"{ZENODO}/{self.record}"

    def build(self, options: DatasetOptions, downloader: Downloader) -> Built:
        trait_of = _trait(self._fetch(self.traits, downloader), options)
        path = self._fetch(self.genotypes, downloader)
        rows = _rows(path)
        _, markers = next(rows)
        lines, X = [], []
        for line, fields in rows:
            lines.append(line)
            if line in trait_of:
                X.append(numbers(fields, path.name))
        require_distinct(lines, "line", path.name)
        ids = [line for line in lines if line in trait_of]
        y = [trait_of[line] for line in ids]
        notes = dropped(len(lines) - len(y), "line", f"without a {options.target}")
        return Built(np.array(X).reshape(len(y), len(markers)), markers, y, ids=ids, notes=notes)

    def _fetch(self, part: PanelFile, downloader: Downloader) -> Path:
        return downloader.file(zenodo_url(self.record, part.file), part.file, Digests(md5=part.md5))


def _trait(path: Path, options: DatasetOptions) -> dict[str, float]:
    """Return the trait by line, for the lines where it is a number."""
    (_, names), *rows = _rows(path)
    require_distinct((line for line, _ in rows), "line", path.name)
    position = find_column(names, options.required_target(), path.name)
    values, _ = parse_fields([fields[position] for _, fields in rows])
    return {line: value for (line, _), value in zip(rows, values.tolist(), strict=True) if not np.isnan(value)}


def _rows(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Yield each row's id and other fields, beginning with the header, to which R gives no field for the ids."""
    with open_lines(path) as lines:
        rows = filter(None, csv.reader(lines))
        header, first = next(rows, []), next(rows, [])
        if len(first) - len(header) not in (0, 1) or len(first) < 2:
            raise ValueError(f"the header of {path.name} does not fit its rows")
        yield "", header[1 - len(first) :]
        yield first[0], first[1:]
        for row in rows:
            if len(row) != len(first):
                raise ValueError(f"line {row[0]} of {path.name} has {len(row):,} fields, not {len(first):,}")
            yield row[0], row[1:]
