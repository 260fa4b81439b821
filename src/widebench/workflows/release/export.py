"""From a run to a release."""

import os.path
import re
from contextlib import closing
from copy import copy
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from zipfile import ZIP_DEFLATED, ZIP_LZMA

import pyarrow
import pyarrow.parquet
import tomli_w

from widebench.data.blocks import with_block_files
from widebench.data.options import FLAGS
from widebench.datasets.access import Access, using
from widebench.datasets.addresses import public_address
from widebench.datasets.registry.entries import BUILT_IN, entry_in, registry
from widebench.datasets.registry.released import RELEASED_ENTRIES, can_be_fetched, public_table
from widebench.datasets.sources.uris import is_uri, parse_uri
from widebench.errors import UserError
from widebench.report.page.html import render_page
from widebench.report.page.release import WITHOUT_SAMPLES, guide, readme
from widebench.report.tables import to_csv
from widebench.store.archive import PAGE, README, pack
from widebench.store.database import DATABASE, MANIFEST
from widebench.store.description import describe
from widebench.store.manifest import release_files, write_manifest
from widebench.store.records import DatasetRecord
from widebench.store.run import Run
from widebench.store.writer import Writer
from widebench.version import __version__
from widebench.workflows.analyze import analyze
from widebench.workflows.release.merge import RunLike, as_run, new_folder
from widebench.workflows.release.tables import LEADERBOARDS_FILE, prediction_blocks, prediction_files, summary_tables
from widebench.workflows.run.study import DatasetSpec, registries_of, saved_datasets

PUBLIC_OPTIONS = {"name", "modality", *(name for name, flag in FLAGS.items() if not flag.private)}
_ENTRY_OR_ACCESSION = re.compile(r"[\w.-]+@\d+|\w+:\w[\w./ -]*(\?[\w.,=&+ -]*)?")
_PLAIN_PATH = re.compile(r"[^:?#]+")
_COMPACT = "This release holds each sample's truth, and its predictions to about three digits. It has no page."


def export(run: RunLike, out: str | PathLike[str], *, samples: bool = True, compact: bool = False) -> Path:
    """Write a release: the run's tables, its page, a manifest of digests, and release.zip with all of them.

    With `samples=False`, it has no sample's truth or prediction. It then cannot be recomputed, or be a baseline.
    A `compact` one has its predictions to about three digits, and none of the large files that follow from them.
    """
    if compact and not samples:
        raise UserError("A compact release is little more than its predictions. Leave out --compact or --no-samples.")
    original = with_public_addresses(as_run(run))
    with new_folder(out) as draft:
        # Everything is made from one copy, so that it agrees even if the run is still being written.
        with closing(Writer(draft, original.settings)) as writer:
            writer.copy_from(original)
            if compact:
                writer.round_results(Run(draft))
            writer.remove_private_details()
        snapshot = Run(draft)
        analysis = analyze(snapshot)
        for name, table in summary_tables(snapshot, analysis).items():
            if not compact or name == LEADERBOARDS_FILE:
                (draft / name).write_bytes(to_csv(table).encode())
        content: dict[str, Any] = {
            "widebench": __version__,
            "name": snapshot.settings.name,
            "metric": snapshot.settings.metric,
            "complete": "pending" not in set(snapshot.units()["status"]),
            "run": describe([snapshot]),
            "samples": samples,
        }
        reading, entries = _public_reading(original), public_entries(snapshot, original.folder)
        if compact:
            content["note"] = _COMPACT
        if entries:
            write_entries(entries, draft)
        if samples:
            content |= {"predictions": {} if compact else _write_predictions(snapshot, draft), "reading": reading}
        else:
            content["note"] = WITHOUT_SAMPLES
        files = [name for name in release_files(draft) if samples or name != DATABASE] + [PAGE] * (not compact)
        told = guide(files, content.get("predictions", {}), _not_fetched(snapshot, reading, entries))
        (draft / README).write_bytes(readme(content["name"], len(snapshot.datasets), told).encode())
        if not compact:
            (draft / PAGE).write_bytes(render_page(analysis, told).encode())
        if not samples:
            (draft / DATABASE).unlink()
        write_manifest(draft, content)
        pack(draft, [MANIFEST, *release_files(draft)], ZIP_LZMA if compact else ZIP_DEFLATED)
    return Path(out).expanduser()


def write_entries(entries: dict[str, dict[str, Any]], folder: Path) -> None:
    """Write some `public_entries` as a release's registry."""
    (folder / RELEASED_ENTRIES).write_bytes(tomli_w.dumps({"datasets": list(entries.values())}).encode())


def public_entries(run: Run, origin_folder: Path) -> dict[str, dict[str, Any]]:
    """Return each dataset's entry as it may be published, from the registries of the run in `origin_folder`."""
    places = [place for place in registries_of(origin_folder) if Path(place).exists()]
    with using(Access(tuple(places))):
        known = registry()
    tables = {}
    for record in run.datasets.values():
        origin = record.facts.provenance
        if entry := known.versions.get(origin.id or "", {}).get(origin.version or 0):
            is_ours = known.homes[entry.pinned_id].is_relative_to(BUILT_IN)
            if table := entry.as_table() if is_ours else public_table(entry, origin):
                tables[entry.pinned_id] = table
    return tables


def _not_fetched(run: Run, reading: list[dict[str, Any]], entries: dict[str, dict[str, Any]]) -> list[str]:
    """Return the datasets that a reader of the release has no way to fetch."""
    by_accession = {DatasetSpec(**spec).dataset_name for spec in reading if is_uri(spec["data"])}
    remote = {name for name, table in entries.items() if can_be_fetched(entry_in(table, Path(RELEASED_ENTRIES)))}
    origins = {name: record.facts.provenance for name, record in run.datasets.items() if name not in by_accession}
    return [name for name, origin in origins.items() if f"{origin.id}@{origin.version}" not in remote]


def _write_predictions(run: Run, folder: Path) -> dict[str, str]:
    (folder / "predictions").mkdir()
    written = {}
    for dataset, name in prediction_files(run).items():
        writer = None
        for block in prediction_blocks(run, dataset):
            table = pyarrow.Table.from_pandas(block, preserve_index=False).replace_schema_metadata()
            writer = writer or pyarrow.parquet.ParquetWriter(folder / name, table.schema, compression="zstd")
            writer.write_table(table, row_group_size=len(table))  # a group a cell
        if writer:
            writer.close()
            written[dataset] = name
    return written


def with_public_addresses(run: Run) -> Run:
    """Return the run without its downloads' query strings, which runs of format 1 kept, tokens and all."""
    public = copy(run)
    public.datasets = {name: _public_record(record) for name, record in run.datasets.items()}
    return public


def _public_record(record: DatasetRecord) -> DatasetRecord:
    provenance = record.facts.provenance
    public = {file.url: public_address(file.url) for file in provenance.inputs if file.url}
    provenance = replace(
        provenance,
        source=provenance.source and public.get(provenance.source, provenance.source),
        inputs=tuple(replace(file, url=file.url and public[file.url]) for file in provenance.inputs),
    )
    return replace(record, facts=replace(record.facts, provenance=provenance))


def _public_reading(run: Run) -> list[dict[str, Any]]:
    """Return how each dataset was read, leaving out any that has an option which is not known to be public."""
    entries = []
    for options in saved_datasets(run.folder):
        given = {key: value for key, value in options.items() if value != []}
        if not given.keys() <= {"data", "labels", "blocks", *PUBLIC_OPTIONS}:
            continue
        given["data"] = _public_source(options)
        if "labels" in given:
            given["labels"] = _file_name(given["labels"])
        if "blocks" in given:
            given["blocks"] = with_block_files(given["blocks"], lambda path: _file_name(path) or "file.csv")
        if None not in given.values():
            entries.append(given)
    return entries


def _public_source(options: dict[str, Any]) -> str | None:
    """Return a file's name, a registry id or a name such as geo:GSE42861. Any part of an address may be a secret."""
    data = options["data"]
    if _ENTRY_OR_ACCESSION.fullmatch(unquote(data)) and not data.lower().startswith(("http:", "https:")):
        return data
    if is_uri(data):
        return options.get("name") or parse_uri(data)[1]
    return _file_name(data)


def _file_name(place: str) -> str | None:
    """Return a file's name without its folders, or None if this may be an address."""
    path = Path(place)
    if os.path.isfile(path):  # noqa: PTH113 (pathlib raises for an address too long to be a file's name)
        return path.name
    return path.name if _PLAIN_PATH.fullmatch(place.removeprefix(path.drive)) else None
