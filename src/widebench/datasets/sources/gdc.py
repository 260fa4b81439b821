"""Gene expression from the Genomic Data Commons, which holds TCGA. Each file is a row."""

import hashlib
import io
import tarfile
import zlib
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from widebench.data.options import DatasetOptions
from widebench.datasets.access import Unavailable
from widebench.datasets.download.checks import BadReply
from widebench.datasets.download.downloader import Downloader
from widebench.datasets.sources import curation
from widebench.datasets.sources.recipe import Built, Recipe, all_pages, dropped
from widebench.datasets.sources.source import accession
from widebench.errors import UserError, counted, listed

FILES_A_PAGE = 1000
FILES_A_BATCH = 50
_API = "https://api.gdc.cancer.gov"
_TYPE, _PATIENT, _SAMPLE = "cases.samples.sample_type", "cases.submitter_id", "cases.samples.submitter_id"
_NORMAL = ("Solid Tissue Normal", "Blood Derived Normal", "Bone Marrow Normal", "Buccal Cell Normal")
_SUMMARY_ROWS = ("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous")
_WANTED = {
    "data_category": "Transcriptome Profiling",
    "data_type": "Gene Expression Quantification",
    "analysis.workflow_type": "STAR - Counts",
    "access": "open",
}


class Gdc(Recipe):
    kind: Literal["gdc"] = "gdc"
    project: Annotated[str, accession("", r"[a-z0-9][a-z0-9_.-]*")]
    files: Literal["all", "tabbench-bio"] = "all"  # the latter takes the paper's files, in its order
    revision: ClassVar[int] = 2

    @property
    def address(self) -> str:
        return f"{_API}/projects/{self.project}"

    def build(self, options: DatasetOptions, downloader: Downloader) -> Built:
        tumor_or_normal = options.target in (None, "sample_type")
        field = _TYPE if tumor_or_normal else str(options.target)
        listing = self._listing(field, downloader)
        chosen, notes = self._choose(listing, downloader)
        hits = [hit for hit in chosen if _field(hit, field) is not None and _field(hit, _PATIENT)]
        if not hits:
            raise UserError(
                f"GDC gives no {field} for the files of {self.project}. As --target, name sample_type or one of its "
                "fields in full, such as cases.samples.tissue_type."
            )
        notes += dropped(len(chosen) - len(hits), "file", f"without a {field} or a patient")
        samples = [sample for hit in hits if (sample := _field(hit, _SAMPLE))]
        if repeats := len(samples) - len(set(samples)):
            notes.append(f"Kept {counted(repeats, 'further file')} of a sample, each as a row in its patient's group.")
        labels = [_field(hit, field) for hit in hits]
        if tumor_or_normal:
            if tumors := Counter(label for label in labels if label not in _NORMAL).most_common():
                notes.append(f"Counted as Tumor: {listed((f'{kind} ({count:,})' for kind, count in tumors), most=30)}.")
            labels = ["Normal" if label in _NORMAL else "Tumor" for label in labels]
        X, genes = _matrix(hits, downloader)
        patients, ids = [_field(hit, _PATIENT) for hit in hits], [hit["file_id"] for hit in hits]
        return Built(X, genes, labels, patients, ids=ids, notes=notes, facts=self._facts(hits))

    def _facts(self, hits: list[Any]) -> dict[str, Any]:
        # A file carries the releases that it is part of, as "32.0 - 45.0".
        releases = {hit["data_release"].split()[-1] for hit in hits if hit.get("data_release")}
        return {"split_unit": "patient", "release": ", ".join(sorted(releases)) or None}

    def _listing(self, field: str, downloader: Downloader) -> list[Any]:
        wanted = {"cases.project.project_id": self.project, **_WANTED}
        tests = [{"op": "in", "content": {"field": key, "value": [value]}} for key, value in wanted.items()]
        fields = dict.fromkeys(["file_id", "md5sum", "data_release", _PATIENT, _SAMPLE, field])
        query = {"filters": {"op": "and", "content": tests}, "fields": ",".join(fields), "sort": "file_id:asc"}

        def ask() -> list[Any]:
            def page(_: int, offset: int) -> tuple[list[Any], int]:
                data = downloader.client.json(f"{_API}/files", query | {"size": FILES_A_PAGE, "from": offset})["data"]
                return data["hits"], data["pagination"]["total"]

            if not (hits := all_pages(page, "file_id", f"files of {self.project}")):
                raise UserError(f"GDC has no open STAR counts for {self.project}. Name a project, such as TCGA-BRCA.")
            return hits

        return downloader.answer(f"{_API}/files", f"{self.project}-files", ask, query)

    def _choose(self, listing: list[Any], downloader: Downloader) -> tuple[list[Any], list[str]]:
        if self.files == "all":
            return listing, []
        by_id = {hit["file_id"]: hit for hit in listing}
        pinned = curation.file_order(self.project, downloader)
        if gone := [file for file in pinned if file not in by_id]:
            raise Unavailable(
                f"GDC no longer lists {counted(len(gone), 'pinned file')} of {self.project} ({listed(gone, 2)}), so "
                f"the paper's table cannot be built. For today's files, use gdc:{self.project}."
            )
        notes = [f"The files and their order were {curation.CREDIT}."]
        return [by_id[file] for file in pinned], notes + dropped(len(by_id) - len(pinned), "file", "that it lacks")


def _field(record: Any, path: str) -> Any:
    """Return the value at a dotted path, taking the first item of each list on the way."""
    for key in path.split("."):
        record = record.get(key) if isinstance(record, dict) else None
        if isinstance(record, list):
            record = record[0] if record else None
    return None if isinstance(record, dict) else record


def _matrix(hits: list[Any], downloader: Downloader) -> tuple[NDArray[np.float32], list[str]]:
    row_of = {hit["file_id"]: row for row, hit in enumerate(hits)}
    by_id = sorted(hits, key=lambda hit: hit["file_id"])  # so that any order of rows shares the cached batches
    X = np.empty((0, 0), np.float32)
    genes: list[str] = []
    for start in range(0, len(hits), FILES_A_BATCH):
        md5_of = {hit["file_id"]: hit["md5sum"] for hit in by_id[start : start + FILES_A_BATCH]}
        name = f"files-{start + 1}-to-{start + len(md5_of)}-of-{len(hits)}"
        path = downloader.file(f"{_API}/data", name, body={"ids": [*md5_of]}, check=partial(_verify, md5_of))
        for file, content in _unpack(path, [*md5_of]):
            listed_genes, values = _expression(content)
            if not genes:
                X, genes = np.full((len(hits), len(listed_genes)), np.nan, np.float32), listed_genes
            if listed_genes != genes:
                raise UserError(f"GDC's file {file} lists other genes than the rest. Try again after its next release.")
            X[row_of[file]] = values
    return X, genes


def _unpack(path: Path, ids: list[str]) -> Iterator[tuple[str, bytes]]:
    """Yield each file's id and content. Several come as an archive with a folder for each, but one comes bare."""
    if len(ids) == 1 and not tarfile.is_tarfile(path):
        yield ids[0], path.read_bytes()
        return
    with tarfile.open(path, "r|*") as archive:
        for member in archive:
            if (file := PurePosixPath(member.name).parent.name) in ids and (content := archive.extractfile(member)):
                yield file, content.read()


def _verify(md5_of: dict[str, str], path: Path) -> None:
    try:
        files = _unpack(path, [*md5_of])
        found = {file: hashlib.md5(content, usedforsecurity=False).hexdigest() for file, content in files}
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise BadReply(f"gave a damaged archive ({error})") from error
    for file, md5 in md5_of.items():
        if found.get(file) != md5:
            raise BadReply(
                f"gave file {file} with MD5 {found[file]}, not {md5}" if file in found else f"left out {file}"
            )


def _expression(content: bytes) -> tuple[list[str], NDArray[np.float32]]:
    # Not pandas, whose last digit differs between its versions.
    types = {"gene_id": pa.string(), "tpm_unstranded": pa.float64()}
    table = csv.read_csv(
        io.BytesIO(content),
        csv.ReadOptions(skip_rows=int(content.startswith(b"#"))),
        csv.ParseOptions(delimiter="\t"),
        csv.ConvertOptions(column_types=types, include_columns=[*types]),
    )
    genes = table.filter(~pc.field("gene_id").isin(_SUMMARY_ROWS))
    return genes["gene_id"].to_pylist(), genes["tpm_unstranded"].to_numpy().astype(np.float32)
