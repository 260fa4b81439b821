"""A MGnify study's InterPro counts, through version 2 of its API. Each run or assembly is a row."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Annotated, Any, ClassVar, Literal
from urllib.parse import urlencode

import numpy as np
from pydantic import NonNegativeInt

from widebench.data.options import DatasetOptions
from widebench.datasets.download.downloader import Downloader
from widebench.datasets.sources import curation
from widebench.datasets.sources.linking import merge_identical
from widebench.datasets.sources.mgnify_tables import choose_summary, pipeline_version, read_counts
from widebench.datasets.sources.recipe import Built, Recipe, all_pages, dropped
from widebench.datasets.sources.source import Text, accession
from widebench.errors import UserError, counted, listed, suggestion

ITEMS_A_PAGE = 100  # also the most that BioSamples takes at once
_API = "https://www.ebi.ac.uk/metagenomics/api/v2"
_BIOSAMPLES = "https://www.ebi.ac.uk/biosamples/v2/samples/bulk-fetch"

_Attributes = dict[str, dict[str, Any]]  # by sample, then by name


class Mgnify(Recipe):
    kind: Literal["mgnify"] = "mgnify"
    study: Annotated[str, accession("MGYS")]
    pipeline: Text | None = None  # such as "4.1", where a study has tables from several
    columns: Literal["all", "accessions"] = "all"  # the latter leaves out those that are named in any other way
    groups: Literal["sample", "tabbench-bio", "none"] = "sample"
    least_class_rows: NonNegativeInt = 0
    takes_groups: ClassVar[bool] = True

    @property
    def address(self) -> str:
        return f"{_API}/studies/{self.study}"

    def build(self, options: DatasetOptions, downloader: Downloader) -> Built:
        study = downloader.answer(self.address, self.study)
        samples = {sample["accession"]: sample for sample in self._list("samples", downloader)}
        label_of = self._attribute(options.required_target(_known(_metadata(samples))), samples, downloader)
        analyses = self._list("analyses", downloader)
        summary, doubts = choose_summary(study["downloads"], self.study, self.pipeline)
        counts, notes = read_counts(summary.fetch(downloader))

        sample_at = self._samples_of_columns(counts.columns.tolist(), analyses, summary.pipeline, downloader)
        notes += dropped(sample_at.count(""), "run", "that no analysis ties to a sample")
        labels = {at: label_of[sample].lower() for at, sample in enumerate(sample_at) if sample in label_of}
        notes += dropped(len(sample_at) - sample_at.count("") - len(labels), "run", f"without a {options.target}")
        sizes = Counter(labels.values())
        rows = [at for at, label in labels.items() if sizes[label] >= self.least_class_rows]
        notes += dropped(len(labels) - len(rows), "run", f"in classes of fewer than {self.least_class_rows}")
        X = np.log1p(counts.to_numpy(float).T[rows]).astype(np.float32)

        groups, unit = self._groups([sample_at[at] for at in rows], options, samples, downloader)
        if self.groups == "tabbench-bio" and not options.group:
            notes.append(f"The groups were {curation.CREDIT}.")
        return Built(
            X,
            counts.index.tolist(),
            [labels[at] for at in rows],
            merge_identical(groups, X) if groups else None,
            ids=counts.columns[rows].tolist(),
            notes=notes,
            doubts=doubts,
            facts={"title": study["title"], "split_unit": unit, "release": summary.name},
        )

    def _list(self, what: str, downloader: Downloader) -> list[Any]:
        url = f"{self.address}/{what}/"

        def ask() -> list[Any]:
            def page(number: int, _: int) -> tuple[list[Any], int]:
                reply = downloader.client.json(f"{url}?{urlencode({'page': number + 1, 'page_size': ITEMS_A_PAGE})}")
                return reply["items"], reply["count"]

            return all_pages(page, "accession", f"{what} of {self.study}")

        return downloader.answer(url, f"{self.study}-{what}", ask)

    def _samples_of_columns(
        self, columns: list[str], analyses: list[Any], pipeline: str, downloader: Downloader
    ) -> list[str]:
        """Return the sample of each of a table's columns, or "" where no analysis ties it to one."""
        analyses = [analysis for analysis in analyses if analysis["sample"]]
        sample_of = _sample_by_name(analyses, _accessions)
        sample_at = [sample_of.get(column.removesuffix("_MERGED_FASTQ"), "") for column in columns]
        if self.columns == "accessions" or all(sample_at):
            return sample_at
        in_table = {name for column in columns for name in _plain_names(column)}

        def other_names(analysis: Any) -> list[str]:
            names = [name for accession in _accessions(analysis) for name in _plain_names(accession)]
            if in_table.intersection(names) or pipeline_version(analysis["pipeline_version"] or pipeline) != pipeline:
                return names
            # Old pipelines named a column after the analysis's files, such as OGXD01 for OGXD01_FASTA_I5.tsv.gz.
            details = downloader.answer(f"{_API}/analyses/{analysis['accession']}", analysis["accession"])
            paths = [details.get("results_dir"), *(download.get("url") for download in details["downloads"])]
            stems = {_plain_names(PurePosixPath(path).name)[0] for path in paths if path}
            return [*names, *in_table.intersection(stems)]

        sample_of = _sample_by_name(analyses, other_names)
        for at, column in enumerate(columns):
            found = {sample_of[name] for name in _plain_names(column) if name in sample_of}
            if not sample_at[at] and len(found) == 1:
                sample_at[at] = found.pop()
        return sample_at

    def _attribute(self, name: str, samples: dict[str, Any], downloader: Downloader) -> dict[str, str]:
        """Return an attribute by sample, from MGnify's fixed fields or else from what the study gave BioSamples."""
        if found := _values(name, _metadata(samples)):
            return found

        def ask() -> _Attributes:
            names = sorted(samples)
            submitted = {}
            for start in range(0, len(names), ITEMS_A_PAGE):
                query = urlencode({"accessions": ",".join(names[start : start + ITEMS_A_PAGE])}, safe=",")
                for sample, record in downloader.client.json(f"{_BIOSAMPLES}?{query}").items():
                    attributes = record.get("characteristics", {}).items()
                    submitted[sample] = {
                        key: "; ".join(value["text"] for value in values) for key, values in attributes
                    }
            return submitted

        submitted = downloader.answer(_BIOSAMPLES, f"{self.study}-biosamples", ask, sorted(samples))
        if not (found := _values(name, submitted)):
            known = [*_filled(_metadata(samples)), *_filled(submitted)]
            raise UserError(f"No sample of {self.study} has the attribute {name!r}. {suggestion(name, known)}")
        return found

    def _groups(
        self, sample_at: list[str], options: DatasetOptions, samples: dict[str, Any], downloader: Downloader
    ) -> tuple[list[str] | None, str]:
        if options.group:
            group_of, unit = self._attribute(options.group, samples, downloader), options.group
        elif self.groups == "tabbench-bio":
            # The authors' map names samples by their SRS accession, and the API by another.
            person_of, unit = curation.person_of_sample(self.study, downloader), "person"
            aliases = ((name, alias) for name, sample in samples.items() for alias in [name, *sample["ena_accessions"]])
            group_of = {name: person_of[alias] for name, alias in aliases if alias in person_of}
        else:
            return (sample_at, "sample") if self.groups == "sample" else (None, "row")
        if unknown := sorted(set(sample_at) - group_of.keys()):
            raise UserError(
                f"{counted(len(unknown), 'sample')} of {self.study} ({listed(unknown, 3)}) cannot be given a {unit}, "
                f"so a split could leak. Run mgnify:{self.study} with a --group that every sample has."
            )
        return [group_of[sample] for sample in sample_at], unit


def _accessions(analysis: Any) -> list[str]:
    """Return the accessions of the run and the assembly that were analysed."""
    analysed = filter(None, (analysis["run"], analysis["assembly"]))
    return [record["accession"] for record in analysed if record.get("accession")]


def _plain_names(name: str) -> list[str]:
    """Return the runs in a name, without the format of their reads.

    >>> _plain_names("ERR1_MERGED_FASTQ"), _plain_names("ERR2, ERR3"), _plain_names("ERS4_T_SFF")
    (['ERR1'], ['ERR2', 'ERR3'], ['ERS4_T'])
    """
    return re.split(r"\s*[,;]\s*", re.sub(r"(_MERGED)?_(FASTQ|FASTA|SFF).*", "", name))


def _sample_by_name(analyses: list[Any], names_of: Callable[[Any], list[str]]) -> dict[str, str]:
    sample_of: dict[str, str] = {}
    for analysis in analyses:
        sample = analysis["sample"]["accession"]
        for name in names_of(analysis):
            if sample_of.setdefault(name, sample) != sample:
                raise UserError(
                    f"MGnify ties {name} to both {sample_of[name]} and {sample}, so its label is in doubt. "
                    "Download the study's table, and run on that with labels of your own."
                )
    return sample_of


def _metadata(samples: dict[str, Any]) -> _Attributes:
    return {name: sample["metadata"] for name, sample in samples.items()}


def _values(name: str, attributes: _Attributes) -> dict[str, str]:
    """Return an attribute by sample. Only letters and digits count, as the API's versions punctuate differently."""

    def plain(key: str) -> str:
        return re.sub(r"[\W_]+", "", key.casefold())

    pairs = (
        (sample, value)
        for sample, of_sample in attributes.items()
        for key, value in of_sample.items()
        if plain(key) == plain(name)
    )
    return {sample: text for sample, value in pairs if value is not None and (text := str(value).strip())}


def _filled(attributes: _Attributes) -> list[str]:
    return sorted(
        {key for of_sample in attributes.values() for key, value in of_sample.items() if value not in (None, "")}
    )


def _known(attributes: _Attributes) -> str:
    return f"Its samples have {listed(names, most=20)}." if (names := _filled(attributes)) else ""
