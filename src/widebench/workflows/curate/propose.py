"""From a table to its registry entry and a report of its curation."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from widebench.data.blocks import with_block_files
from widebench.data.cache import file_digest, write_whole
from widebench.data.dataset import Dataset
from widebench.data.reading.load import absolute
from widebench.datasets.access import Access, using
from widebench.datasets.load import fetch, is_entry, is_remote, measure
from widebench.datasets.registry.entries import entry_in, registry
from widebench.datasets.registry.entry import Entry, Reading
from widebench.datasets.sources.source import validated
from widebench.datasets.sources.uris import parse_uri
from widebench.errors import UserError, listed
from widebench.report.terminal.checkup import counting_permutations, describe_eligibility, describe_signal
from widebench.report.terminal.printing import Terminal
from widebench.version import __version__
from widebench.workflows.check import Check, examine
from widebench.workflows.load import load

_FOR_THE_REVIEWER = (
    "The data is measured, not synthetic.",
    "The target is a real endpoint, and no feature is derived from it.",
    "Rows from one person, batch or family are in one group.",
    "The licence allows this use, and the citation is the one that the authors ask for.",
)


@dataclass(frozen=True)
class Description:
    """What only the proposer knows."""

    title: str
    modality: str
    licence: str
    citation: str
    id: str | None = None
    split_unit: str | None = None
    url: str | None = None  # where a file is published
    labels_url: str | None = None


@dataclass(frozen=True)
class Proposal:
    """An entry, its check, and the files that were written."""

    entry: Entry
    check: Check
    entry_file: Path
    report_file: Path
    not_rebuilt: str | None  # why the entry did not give the same table again


def propose(
    data: str,
    options: Mapping[str, Any],
    about: Description,
    folder: Path,
    quick: bool,
    jobs: int | None,
    terminal: Terminal,
) -> Proposal:
    """Write a dataset's entry and its curation report. `options` are the arguments of `load` that were given."""
    _refuse_muddles(data, options, about)
    with using(Access(output=terminal.output)):
        dataset = load(data, **options, name=about.id)
        id = about.id or re.sub(r"[^A-Za-z0-9_.+-]+", "-", dataset.name).strip("-_.+")
        table = _table(id, data, options, about, dataset, folder)
        entry_file, report_file = folder / f"{id}.toml", folder / f"{id}.md"
        entry = entry_in(table, entry_file)
        if id in registry() or entry_file.exists() or report_file.exists():
            raise UserError(f"The id {id} is taken, in the registry or in {folder}. Choose another with --id.")
        terminal.describe(dataset)
        not_rebuilt = _why_not_rebuilt(entry, dataset)
    with counting_permutations(terminal.output) as on_progress:
        check = examine(dataset, quick, jobs, on_progress)
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(entry_file, tomli_w.dumps(table).encode())
    write_whole(report_file, curation_report(entry, dataset, check, not_rebuilt).encode())
    return Proposal(entry, check, entry_file, report_file, not_rebuilt)


def _refuse_muddles(data: str, options: Mapping[str, Any], about: Description) -> None:
    if is_entry(data):
        raise UserError(f"{data} is in the registry already. Name a file, or a source such as openml:1458.")
    if "target" not in options and "time" not in options:
        raise UserError("An entry must state its target. Name it with --target, or give --time and --event.")
    if about.url and is_remote(data):
        raise UserError(f"{data} has an address already. Leave out --url.")
    if about.labels_url and "labels" not in options:
        raise UserError("--labels-url says where the file of --labels is published. Give that file as well.")
    if "labels" in options and (about.url or is_remote(data)) and not about.labels_url:
        raise UserError("Others could fetch the data but not its labels. Say where they are with --labels-url.")


def _table(
    id: str, data: str, options: Mapping[str, Any], about: Description, dataset: Dataset, folder: Path
) -> dict[str, Any]:
    """Return the entry, as its file will have it."""
    if (expected := measure(dataset)) is None:
        raise UserError(f"{dataset.name} has no class that is large enough to evaluate. Check --target.")
    reading = {key: value for key, value in options.items() if key not in Entry.model_fields}
    if "labels" in reading:
        reading["labels"] = about.labels_url or _relative(reading["labels"], folder)
    if "blocks" in reading:
        reading["blocks"] = with_block_files(reading["blocks"], lambda path: _relative(path, folder))
    unit = "scaffold" if "smiles" in options else options.get("group", "group")
    if dataset.groups is None:
        unit = "row"
    table = {
        "id": id,
        "version": 1,
        "title": about.title,
        "modality": about.modality,
        "task": dataset.task,
        **{key: options[key] for key in ("target", "time", "event", "group") if key in options},
        "split_unit": about.split_unit or dataset.prepared.provenance.split_unit or unit,
        "licence": about.licence,
        "citation": about.citation,
        "source": _source(data, about.url, dataset, folder),
        "reading": validated(Reading, reading, id).given(),
        "expect": expected.model_dump(exclude_none=True, exclude={"classes"}) | {"digest": dataset.digest},
    }
    return {key: value for key, value in table.items() if value != {}}


def _source(data: str, url: str | None, dataset: Dataset, folder: Path) -> dict[str, Any]:
    """Return the entry's [source], with a digest wherever one can pin it."""
    if is_remote(data):
        source, provenance = parse_uri(data)[0], dataset.prepared.provenance
        settings = {"kind": source.kind} | source.model_dump(exclude_defaults=True)
        if "sha256" in type(source).model_fields:
            files = [receipt for receipt in provenance.inputs if not receipt.name.endswith(".json")]
            settings["sha256"] = files[0].sha256
        if "release" in type(source).model_fields:
            settings["release"] = provenance.release
        return settings
    path = Path(data).expanduser()
    place = {"kind": "url", "url": url, "file": path.name} if url else {"kind": "file", "path": _relative(path, folder)}
    return place | {"sha256": file_digest(path)}


def _relative(path: str | Path, folder: Path) -> str:
    file, folder = absolute(path), folder.resolve()
    # No relative path leads to another Windows drive.
    return (Path(os.path.relpath(file, folder)) if file.drive == folder.drive else file).as_posix()


def _why_not_rebuilt(entry: Entry, dataset: Dataset) -> str | None:
    try:
        return None if fetch(entry).digest == dataset.digest else "It gave another table."
    except UserError as error:
        return str(error)


def curation_report(entry: Entry, dataset: Dataset, check: Check, not_rebuilt: str | None) -> str:
    """Return the report for those who review the entry, in Markdown."""
    classes = listed((f"{label} ({size:,})" for label, size in check.classes.items()), most=30)
    groups = "" if dataset.groups is None else f" ({len(set(dataset.groups)):,} groups)"
    private = " (a local file, which others cannot fetch)" if entry.source.kind == "file" else ""
    facts = {
        "Id": entry.pinned_id,
        "Source": entry.source.address + private,
        "Licence": entry.licence,
        "Citation": entry.citation,
        "Modality": entry.modality,
        "Target": f"{entry.target or entry.time} ({entry.task})" + (f": {classes}" if classes else ""),
        "Size": f"{check.samples:,} samples x {check.features:,} features, {check.missing_share:.1%} missing",
        "Split by": entry.split_unit + groups,
        "Signal": describe_signal(check.signal) if check.signal else "Not tested.",
        "Built again from the entry": f"No. {not_rebuilt}" if not_rebuilt else "Yes, with the same digest.",
        "Digest": dataset.digest,
        "Checked by": f"widebench {__version__}",
    }
    findings = [f"- **{found.severity.capitalize()}:** {_escaped(found.message)}" for found in check.findings]
    sections = [
        [f"# {_escaped(entry.title)}"],
        [_escaped(describe_eligibility(entry.id, check.eligible, check.reasons))],
        ["| Fact | Value |", "|---|---|", *(f"| {name} | {_escaped(value)} |" for name, value in facts.items())],
        ["## Findings"],
        findings or ["None."],
        ["## How the table was read"],
        [f"- {_escaped(note)}" for note in dataset.anonymous_notes],
        ["## For the reviewer"],
        [f"- [ ] {item}" for item in _FOR_THE_REVIEWER],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections) + "\n"


def _escaped(text: str) -> str:
    """Return the text with no markup, as names come from users."""
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", " ".join(text.split()))
