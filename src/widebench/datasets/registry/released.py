"""Registry entries as a release carries them, and what a stranger's entry may ask of this machine."""

from pathlib import Path
from typing import Any

from widebench.data.blocks import block_files, with_block_files
from widebench.data.facts import Provenance
from widebench.datasets.addresses import is_address, public_address
from widebench.datasets.registry.entry import Entry
from widebench.datasets.sources.files import Dryad, GitHub, LocalFile, Url, WheelFile
from widebench.datasets.sources.wheel import WheelTable

RELEASED_ENTRIES = "released-entries.toml"  # wherever it lies, a file of this name is read as a stranger's
_BY_PIP = WheelTable | WheelFile
_ANY_FILE = LocalFile | Url | GitHub  # sources that could be anything, unless a digest pins them


def public_table(entry: Entry, provenance: Provenance) -> dict[str, Any] | None:
    """Return an entry without its folders, passwords and tokens, and pinned to the file that a run read.

    Return None for one with `where`, which can name a sample, and for one that no reader would follow.
    """
    if entry.reading.where or isinstance(entry.source, _BY_PIP):
        return None

    def public(place: str) -> str:
        return public_address(place) if is_address(place) else Path(place).name

    table = entry.as_table()
    source, reading = table["source"], table.get("reading", {})
    if isinstance(entry.source, LocalFile | Url):
        source |= {key: public(source[key]) for key in source.keys() & {"url", "path"}}
    if isinstance(entry.source, _ANY_FILE) and provenance.inputs:
        read_before = entry.source.labels if isinstance(entry.source, GitHub) else ()
        source["sha256"] = provenance.inputs[len(read_before)].sha256
    if "labels" in reading:
        reading["labels"] = public(reading["labels"])
    if "blocks" in reading:
        reading["blocks"] = with_block_files(reading["blocks"], public)
    return table


def can_be_fetched(entry: Entry) -> bool:
    """Return whether widebench can download all that an entry reads."""
    return not (isinstance(entry.source, Dryad) or _local_files(entry))


def _local_files(entry: Entry) -> list[Path]:
    """Return the files of this machine that an entry reads."""
    places = [entry.source.path if isinstance(entry.source, LocalFile) else None, entry.reading.labels]
    blocks = [block for block in entry.reading.blocks or () if not is_address(block.partition("=")[2].strip())]
    return [*(Path(place) for place in places if place and not is_address(place)), *block_files(blocks).values()]


def objection(entry: Entry) -> str | None:
    """Return why a stranger's entry is not followed, or None if it may be."""
    if isinstance(entry.source, _BY_PIP):
        return "would have pip download a package"
    if isinstance(entry.source, _ANY_FILE) and not entry.source.sha256:
        return "does not give the SHA-256 of its file"
    if any(path.parent != Path.cwd().resolve() or path.name.startswith(".") for path in _local_files(entry)):
        return "would read a file that is hidden, or outside the working directory"
    return None
