"""From a registry entry or a source to its dataset, compared with what the entry expects."""

import os.path
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from widebench.data.checks.duplicates import first_copies
from widebench.data.checks.repairs import kept_together
from widebench.data.dataset import Dataset
from widebench.data.findings import Finding
from widebench.data.options import DatasetOptions
from widebench.data.reading.clashes import check_options
from widebench.datasets.access import current_access
from widebench.datasets.download.downloader import Downloader
from widebench.datasets.registry.entries import registry
from widebench.datasets.registry.entry import Entry, Expected
from widebench.datasets.sources.source import Source
from widebench.datasets.sources.uris import is_uri
from widebench.errors import UserError, listed
from widebench.tasks import TASKS

_SMALLEST_CLASS = 10  # an entry expects the table that the paper's protocol evaluates


def remote_names() -> list[str]:
    found = registry()
    return [*found.suites, *found.versions]


def is_remote(source: str) -> bool:
    """Return whether this names an entry, a suite or a source. A file of the same name comes first."""
    is_file = os.path.isfile(source)  # noqa: PTH113 (pathlib raises for an address too long to be a file's name)
    return not is_file and (is_uri(source) or source in registry())


def is_entry(source: str) -> bool:
    """Return whether this names a registry entry or a suite."""
    return is_remote(source) and not is_uri(source)


def refuse_options(name: str, options: Mapping[str, Any]) -> None:
    """Raise `UserError` for options that would make an entry, or a suite's entries, other data under the same id."""
    is_suite = name in registry().suites
    allowed = ("modality",) if is_suite else ("modality", "name", "positive")
    if extra := [key for key in options if key not in allowed]:
        what = "a suite, and each of its entries" if is_suite else "a registry entry, which"
        raise UserError(f"{name} is {what} sets its own columns and task. Leave out {listed(extra)}.")


def load_entry(name: str, options: Mapping[str, Any]) -> tuple[Dataset, Entry]:
    """Return a registry entry's dataset, and the entry. `options` are the arguments of `load` that were given."""
    entry = registry().entry(name)
    refuse_options(name, options)
    return fetch(entry, options.get("name")).with_positive(options.get("positive")), entry


def fetch(entry: Entry, name: str | None = None) -> Dataset:
    """Return an entry's dataset, with a finding if it differs from what the entry expects."""
    dataset = fetch_source(entry.source, entry.options(name))
    if entry.group_copies:
        others = [found for found in dataset.findings if not found.kind.endswith("duplicates")]
        dataset = kept_together(dataset, first_copies(dataset.X).astype(str)).changed(findings=others)
    provenance = replace(
        dataset.prepared.provenance,
        id=entry.id,
        version=entry.version,
        title=entry.title,
        licence=entry.licence,
        citation=entry.citation,
        split_unit=entry.split_unit,
    )
    notes = dataset.guarded_notes[1:]  # the task is the entry's, so there is no inference to state
    if share := entry.least_nonzero_share:
        notes.append(f"A fit gets the columns that are non-zero in {100 * share:g}% of its rows.")
    faults = [Finding("known_fault", "warning", f"{entry.pinned_id}: {entry.warning}")] if entry.warning else []
    return dataset.changed(
        modality=entry.modality,
        prepared=replace(dataset.prepared, provenance=provenance, least_nonzero_share=share),
        guarded_notes=notes,
        findings=[*dataset.findings, *faults, *drift(dataset, entry)],
    )


def fetch_source(source: Source, options: DatasetOptions) -> Dataset:
    """Return a source's dataset, with its provenance."""
    check_options(options)
    with Downloader(current_access()) as downloader:
        dataset = source.load(options, downloader)
    known, unit = dataset.prepared.provenance, "row" if dataset.groups is None else options.group or "group"
    provenance = replace(known, source=source.address, split_unit=known.split_unit or unit)
    return dataset.with_provenance(provenance).changed(guarded_notes=[*dataset.guarded_notes, *downloader.notes])


def measure(dataset: Dataset) -> Expected | None:
    """Return what an entry should expect of this dataset, or None if a run would have no rows to evaluate."""
    counts = {str(label): size for label, size in TASKS[dataset.task].class_sizes(dataset.y).items()}
    large = {label: count for label, count in sorted(counts.items()) if count >= _SMALLEST_CLASS}
    evaluated = np.array([not counts or str(label) in large for label in dataset.y.tolist()])
    if not evaluated.any():
        return None
    return Expected(
        samples=int(evaluated.sum()),
        features=dataset.X.shape[1],
        classes=len(large) or None,
        class_counts=large or None,
        groups=None if dataset.groups is None else len(set(dataset.groups[evaluated].tolist())),
    )


def drift(dataset: Dataset, entry: Entry) -> list[Finding]:
    """Return a warning if the dataset differs from what its entry expects."""
    if entry.expect is None:
        return []
    wanted, found = entry.expect, measure(dataset)
    differences = [
        f"{have:,} {what}, not {want:,}"
        for what in ("samples", "features", "classes", "groups")
        if (want := getattr(wanted, what)) and want != (have := getattr(found, what, None) or 0)
    ]
    counts = {} if found is None else found.class_counts or {}
    if wanted.class_counts and _caseless(wanted.class_counts) != _caseless(counts):
        differences.append(f"the classes {_worded(counts)}, not {_worded(wanted.class_counts)}")
    if not differences and wanted.digest and wanted.digest != dataset.digest:
        differences.append(f"the digest {dataset.digest[:12]}, not {wanted.digest[:12]}")
    message = (
        f"{dataset.name}: the table differs from its registry entry, with {'; '.join(differences)}. "
        "Its scores cannot be compared with published ones."
    )
    return [Finding("drift", "warning", message)] if differences else []


def _caseless(counts: dict[str, int]) -> dict[str, int]:
    return {label.casefold(): count for label, count in counts.items()}


def _worded(counts: dict[str, int]) -> str:
    return listed(f"{label} ({count:,})" for label, count in sorted(counts.items())) or "none"
