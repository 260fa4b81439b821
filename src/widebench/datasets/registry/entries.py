"""The registry: the TOML files beside this module and the user's own, and the choice among their entries.

A file holds one entry, or several under [[datasets]], and may name suites under [suites].
"""

import os.path
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Protocol, TypeVar

from pydantic import Field

from widebench.data.blocks import with_block_files
from widebench.data.options import as_pairs
from widebench.data.toml_files import read_toml
from widebench.datasets.access import current_access
from widebench.datasets.addresses import is_address
from widebench.datasets.registry.entry import Entry, Id
from widebench.datasets.registry.released import RELEASED_ENTRIES, objection
from widebench.datasets.sources.source import Settings, Text, validated
from widebench.datasets.sources.uris import KINDS
from widebench.errors import UserError, listed, require_known, suggestion
from widebench.tasks import TASKS

BUILT_IN = Path(__file__).resolve().parent


@dataclass
class Registry:
    """Every entry and suite that is known."""

    versions: dict[str, dict[int, Entry]] = field(default_factory=dict)  # by id
    suites: dict[str, list[str]] = field(default_factory=dict)
    homes: dict[str, Path] = field(default_factory=dict)  # the file of each pinned id and each suite

    def __contains__(self, name: str) -> bool:
        return name in self.suites or name.partition("@")[0] in self.versions

    def entry(self, name: str) -> Entry:
        """Return an entry: `id@2` is that version, and a bare id the latest."""
        if name in self.suites:
            raise UserError(f"{name} is a suite of several datasets. Name one of them, or run the whole suite.")
        id, at, version = name.partition("@")
        require_known("registry entry", id, self.versions)
        by_number = self.versions[id]
        if not at:
            return by_number[max(by_number)]
        if not version.isdecimal() or int(version) not in by_number:
            pinned = listed(by_number[number].pinned_id for number in sorted(by_number))
            raise UserError(f"{id} has no version {version!r}. Choose from {pinned}.")
        return by_number[int(version)]

    def members(self, name: str) -> list[Entry]:
        """Return the entries of a suite, or the one entry."""
        require_known("registry entry or suite", name.partition("@")[0], [*self.suites, *self.versions])
        return [self.entry(member) for member in self.suites.get(name, [name])]

    def add(self, file: Path, entries: list[Entry], suites: dict[str, list[str]]) -> None:
        for name in [*(entry.pinned_id for entry in entries), *suites]:
            if name in self.homes:
                raise UserError(f"{name} is in both {self.homes[name]} and {file}. Give one another name or version.")
            self.homes[name] = file
        for entry in entries:
            self.versions.setdefault(entry.id, {})[entry.version] = entry
        self.suites |= suites

    def check_suites(self) -> None:
        for suite, members in self.suites.items():
            if suite in self.versions:
                raise UserError(f"In {self.homes[suite]}: the suite {suite} has the name of an entry. Rename one.")
            if not members:
                raise UserError(f"In {self.homes[suite]}: the suite {suite} is empty. List its datasets.")
            try:
                self.members(suite)
            except UserError as error:
                raise UserError(f"In the suite {suite} of {self.homes[suite]}: {error}") from None


def registry() -> Registry:
    """Return the registry. The user's files are read afresh each time, as they may be editing them."""
    found = Registry()
    built_in = sorted(BUILT_IN.rglob("*.toml"))
    for file in built_in:
        found.add(file, *_read_built_in(file))
    ours = set(found.versions)
    places = (Path(place).expanduser().resolve() for place in current_access().all_registries)
    # A release's entries may have left the cache, or have been on another machine. Opening it brings them back.
    present = (place for place in places if place.name != RELEASED_ENTRIES or place.exists())
    files = dict.fromkeys(file for place in present for file in registry_files(place) if file not in built_in)
    for file in sorted(files, key=lambda file: file.name == RELEASED_ENTRIES):
        if file.name == RELEASED_ENTRIES:
            found.add(file, _new_in_release(file, {*ours, *found.homes}), {})
            continue
        entries, suites = read_registry_file(file)
        # Else a suite of ours would silently mean other data on this machine.
        if taken := [entry.id for entry in entries if entry.id in ours]:
            raise UserError(f"In {file}: {taken[0]} is the id of a built-in entry. Choose another.")
        found.add(file, entries, suites)
    found.check_suites()
    return found


def _new_in_release(file: Path, known: set[str]) -> list[Entry]:
    """Return a release's entries that are not `known`. Any files of theirs are in the working directory."""
    entries = []
    for table in _flattened(read_toml(file, "registry file"), {}, file):
        if known.isdisjoint([str(table.get("id")), f"{table.get('id')}@{table.get('version', 1)}"]):
            entries.append(entry := entry_in(table, Path.cwd() / file.name))
            if why := objection(entry):
                raise UserError(
                    f"The release's entry {entry.pinned_id} {why}. If you trust it, copy it from {file} to a file of "
                    "your own, and pass that as --registry."
                )
    return entries


class _Suites(Settings):
    suites: dict[Id, list[Text]] = Field(default_factory=dict)


@cache
def _read_built_in(path: Path) -> tuple[list[Entry], dict[str, list[str]]]:
    return read_registry_file(path)


def registry_files(place: Path) -> list[Path]:
    """Return the file itself, or those in a folder and below it."""
    if place.is_file():
        return [place]
    if not place.is_dir():
        raise UserError(f"There is no registry at {place}. Name a TOML file or a folder of them.")
    files = [
        file
        for file in sorted(place.rglob("*"))
        if file.suffix.lower() == ".toml" and not any(part.startswith(".") for part in file.relative_to(place).parts)
    ]
    if not files:
        raise UserError(f"The registry {place} has no .toml file. Write one with 'widebench datasets propose'.")
    return files


def read_registry_file(path: Path) -> tuple[list[Entry], dict[str, list[str]]]:
    """Return a file's entries and suites."""
    content = read_toml(path, "registry file")
    suites = validated(_Suites, {"suites": content.pop("suites", {})}, str(path)).suites
    return [entry_in(table, path) for table in _flattened(content, {}, path) if table or not suites], suites


def _flattened(table: dict[str, Any], inherited: dict[str, Any], path: Path) -> Iterator[dict[str, Any]]:
    """Yield each of `datasets`, with the keys of the tables around it unless it says otherwise."""
    merged = _merged(inherited, table)
    if (inner := merged.pop("datasets", None)) is None:
        yield merged
    elif isinstance(inner, list) and all(isinstance(item, dict) for item in inner):
        for item in inner:
            yield from _flattened(item, merged, path)
    else:
        raise UserError(f"In {path}: datasets must be a list of tables. Begin each with [[datasets]].")


def _merged(outer: dict[str, Any], inner: dict[str, Any]) -> dict[str, Any]:
    both = {key for key in outer.keys() & inner.keys() if isinstance(outer[key], dict) and isinstance(inner[key], dict)}
    return outer | inner | {key: outer[key] | inner[key] for key in both}


def entry_in(table: dict[str, Any], path: Path) -> Entry:
    """Return the entry in a table of the file at `path`, or raise `UserError`."""
    where = f"{table['id']} of {path}" if "id" in table else str(path)
    if not isinstance(source := table.get("source"), dict):
        raise UserError(f'In {where}: there is no [source] table. Add one, such as kind = "url" and url = "...".')
    if (kind := str(source.get("kind", ""))) not in KINDS:
        raise UserError(f"In {where}: the kind of [source] cannot be {kind!r}. {suggestion(kind, KINDS)}")
    if misplaced := sorted(source.keys() & Entry.model_fields.keys() - KINDS[kind].model_fields.keys()):
        raise UserError(f"In {where}: {misplaced[0]!r} is not a setting of the source. Move it above [source].")
    if kind == "file" and isinstance(source.get("path"), str):
        source = source | {"path": _beside(path, source["path"])}
    labels = reading.get("labels") if isinstance(reading := table.get("reading", {}), dict) else None
    if isinstance(labels, str) and not is_address(labels):
        table = table | {"reading": reading | {"labels": _beside(path, labels)}}
    if isinstance(reading, dict) and "blocks" in reading:
        entries = map(str, as_pairs(reading["blocks"]))
        blocks = with_block_files(entries, lambda file: file if is_address(file) else _beside(path, file))
        table = table | {"reading": table["reading"] | {"blocks": blocks}}
    return validated(Entry, table | {"source": validated(KINDS[kind], source, f"the source of {where}")}, where)


def _beside(file: Path, relative: str) -> str:
    return os.path.normpath(file.resolve().parent / Path(relative.strip()).expanduser())


class _OfAKind(Protocol):
    @property
    def modality(self) -> str: ...
    @property
    def task(self) -> str: ...


E = TypeVar("E", bound=_OfAKind)


def matching(entries: Sequence[E], only: Sequence[str], where: str) -> list[E]:
    """Return the entries of any modality named, and of any task named."""
    modalities = sorted({entry.modality for entry in entries})
    wanted = {_folded(word): word for word in only}
    for key, word in wanted.items():
        if key not in map(_folded, (*modalities, *TASKS)):
            raise UserError(f"{where} has no modality or task {word!r}. {suggestion(word, [*modalities, *TASKS])}")
    tasks, kinds = wanted.keys() & set(TASKS), wanted.keys() - set(TASKS)
    chosen = [e for e in entries if (not tasks or e.task in tasks) and (not kinds or _folded(e.modality) in kinds)]
    if not chosen:
        raise UserError(f"No dataset of {where} fits {listed(only)}. Change --only.")
    return chosen


def _folded(word: str) -> str:
    """Return only the letters and digits, so that gene-expression needs no quotes in a shell."""
    return re.sub(r"[\W_]+", "", word.casefold())


def require_suite(only: Sequence[str], suites: Sequence[str]) -> None:
    if only and not suites:
        raise UserError("--only chooses among a suite's datasets, and no suite was named. Leave it out.")
