"""The Gene Expression Omnibus. Its files can be rewritten in place, so nothing pins them."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, ClassVar, Literal
from urllib.parse import quote, unquote

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from widebench.data.options import DatasetOptions
from widebench.data.reading.formats.geo import open_series
from widebench.data.reading.tables.streams import open_lines
from widebench.data.reading.tables.table import find_column
from widebench.data.reading.targets import as_text
from widebench.datasets.access import Unavailable
from widebench.datasets.download.downloader import Downloader
from widebench.datasets.sources.geo_files import Block, Supplement, all_probes, lowest_hashes, read_soft
from widebench.datasets.sources.recipe import Built, Recipe, dropped
from widebench.datasets.sources.source import Text, accession
from widebench.errors import UserError, counted, listed


class Geo(Recipe):
    kind: Literal["geo"] = "geo"
    series: Annotated[str, accession("GSE")]
    platform: Annotated[str, accession("GPL")] | None = None
    values: Text = "matrix"  # or "soft", or the name of a supplementary file
    probes: PositiveInt | None = None  # keep this many of the complete ones, by a hash of their ids
    labels: dict[str, Text] = Field(default_factory=dict)  # other names for values of the target
    group_before: Text | None = None  # cut the group's value where this first occurs
    takes_groups: ClassVar[bool] = True
    revision: ClassVar[int] = 2

    @property
    def address(self) -> str:
        return f"https://ftp.ncbi.nlm.nih.gov/geo/series/{re.sub(r'[0-9]{1,3}$', 'nnn', self.series)}/{self.series}"

    def build(self, options: DatasetOptions, downloader: Downloader) -> Built:
        options.required_target("It is one of the characteristics on a sample's page at GEO.")  # before gigabytes
        if self.values == "soft":
            path = downloader.file(f"{self.address}/soft/{self.series}_family.soft.gz")
            samples, probes, values, empty = read_soft(path, self.platform)
            built = self._table(options, samples, [(probes, values)])
            built.notes[:0] = dropped(empty, "sample", "without a table of values")
            return built
        with open_series(self._matrix(downloader)) as matrix:
            if self.values == "matrix":
                if set(matrix.samples.get("data_row_count", [""])) == {"0"}:
                    raise self._no_values(matrix.series.get("supplementary_file", []))
                built = self._table(options, matrix.samples, matrix.blocks())
            else:
                built = self._from_supplement(options, matrix.samples, downloader)
        about = {key: "; ".join(matrix.series.get(key, [])) for key in ("title", "last_update_date", "pubmed_id")}
        built.facts |= {"title": about["title"], "release": about["last_update_date"]}
        if about["pubmed_id"]:
            built.facts["citation"] = f"PubMed {about['pubmed_id']}"
        return built

    def _matrix(self, downloader: Downloader) -> Path:
        """Return the series matrix. A series of several platforms has one for each."""
        folder = f"{self.address}/matrix/"
        try:
            names = self._listed_matrices(folder, downloader)
        except Unavailable:  # GEO has refused its listings while it served their files
            path = self._matrix_by_usual_name(folder, downloader)
        else:
            by_platform = {name.removeprefix(self.series).partition("_")[0].lstrip("-"): name for name in names}
            if len(names) > 1 and self.platform not in by_platform:
                uris = " or ".join(f"geo:{self.series}-{platform}" for platform in by_platform)
                raise UserError(f"{self.series} has a table for each of {listed(by_platform)}. Choose one: {uris}.")
            path = downloader.file(folder + by_platform.get(self.platform or "", names[0]))
        if self.platform and f"-{self.platform}_" not in path.name:
            with open_series(path) as matrix:
                if self.platform not in (platforms := matrix.series.get("platform_id", [])):
                    raise UserError(f"{self.series} is on {listed(platforms)}, not {self.platform}. Leave that out.")
        return path

    def _listed_matrices(self, folder: str, downloader: Downloader) -> list[str]:
        def ask() -> list[str]:
            names = {link.rpartition("/")[2] for link in downloader.client.links(folder)}
            pattern = re.compile(rf"{self.series}(-GPL\d+)?_series_matrix\.txt\.gz")
            if not (found := sorted(filter(pattern.fullmatch, names))):
                raise Unavailable(f"{folder} lists no series matrix.")
            return found

        return downloader.answer(folder, f"{self.series}-listing", ask)

    def _matrix_by_usual_name(self, folder: str, downloader: Downloader) -> Path:
        stems = [f"{self.series}-{self.platform}", self.series] if self.platform else [self.series]
        try:
            return downloader.first_of([f"{folder}{stem}_series_matrix.txt.gz" for stem in stems])
        except Unavailable as error:
            if self.platform:
                raise
            raise Unavailable(
                f"{error} No listing of its folder could be had either. If {self.series} has several platforms, name "
                f"one from its page at GEO: geo:{self.series}-GPLnnn."
            ) from error

    def _from_supplement(self, options: DatasetOptions, samples: pd.DataFrame, downloader: Downloader) -> Built:
        _column(samples, options.required_target(), options)  # a mistake here should not cost a download
        with open_lines(downloader.file(f"{self.address}/suppl/{quote(self.values, safe='')}")) as lines:
            table = Supplement(lines, self.values, samples)
            built = self._table(options, table.samples, table.blocks())
        built.notes[:0] = table.notes + dropped(len(samples) - len(table.samples), "sample", f"not in {self.values}")
        return built

    def _table(self, options: DatasetOptions, samples: pd.DataFrame, blocks: Iterable[Block]) -> Built:
        written = _column(samples, options.required_target(), options).map(lambda label: self.labels.get(label, label))
        labels = as_text(written)
        keep = labels != ""
        groups = _column(samples, options.group, options)[keep].tolist() if options.group else None
        if groups and self.group_before:
            groups = [group.partition(self.group_before)[0] for group in groups]
        notes = dropped(int((~keep).sum()), "sample", f"without a {options.target}")
        labelled = ((probes, values[:, keep]) for probes, values in blocks)
        if self.probes:
            names, values = lowest_hashes(labelled, self.probes)
            notes.append(f"Kept {counted(len(names), 'probe')} that every sample has, chosen by a hash of their ids.")
        else:
            names, values = all_probes(labelled, options.name)
            if not (measured := ~np.isnan(values).all(1)).all():
                notes += dropped(int((~measured).sum()), "probe", "without any value")
                names, values = np.array(names, object)[measured].tolist(), values[measured]
        return Built(
            values.T,
            names,
            labels[keep].tolist(),
            groups,
            ids=samples.index[keep].tolist(),
            about=samples[keep].to_dict("list"),
            unlabelled=written[~keep].tolist(),
            notes=notes,
        )

    def _no_values(self, urls: list[str]) -> UserError:
        name = f"{self.series}-{self.platform}" if self.platform else self.series
        files = [unquote(url.rpartition("/")[2]) for url in urls]
        return UserError(
            f"The matrix of {self.series} describes its samples but holds no values, as is usual for sequencing. "
            f"Its supplementary files are {listed(files) or 'listed on its page at GEO'}. To read a table among "
            f"them, run 'geo:{name}?values=FILE'."
        )


def _column(samples: pd.DataFrame, name: str, options: DatasetOptions) -> pd.Series:
    return samples.iloc[:, find_column(samples.columns.tolist(), name, options.name)]
