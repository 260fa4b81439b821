"""Sources whose tables take work to build, and the steps that they share. A built table is cached, as plain arrays."""

import csv
import hashlib
import json
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.cache import cache_or_temporary_folder, replacing
from widebench.data.dataset import Dataset
from widebench.data.facts import Provenance
from widebench.data.findings import Finding
from widebench.data.options import FLAGS, DatasetOptions
from widebench.data.reading.load import make_dataset
from widebench.data.reading.samples import Samples
from widebench.data.reading.tables.fields import parse_fields
from widebench.data.reading.tables.table import Table, as_float32, find_column, find_columns
from widebench.data.reading.targets import lost_classes, read_target
from widebench.datasets.access import Unavailable, making
from widebench.datasets.download.downloader import Downloader
from widebench.datasets.sources.source import Source
from widebench.errors import UserError, counted, listed
from widebench.tasks import TASKS, TaskName

_MALFORMED = (LookupError, TypeError, AttributeError, ValueError, EOFError, zlib.error, csv.Error, tarfile.TarError)
_PASSES = 3


class _BuiltSamples(Samples):
    """A recipe keeps what it knows of the samples apart from the features, so a name never stands for both."""

    def take(self, name: str) -> pd.Series:
        about = self.table.facts
        if about is None or about.empty:
            raise UserError(f"The source of {self.where} says nothing more of its samples, so leave out {name!r}.")
        return about.iloc[:, find_column(list(about.columns), name, self.where)]

    def set_aside(self, name: str) -> None:
        self.taken.update(find_columns(self.table.names, [name], self.where))


@dataclass
class Built:
    """A table as a recipe makes it, before the reading options apply."""

    X: NDArray
    features: list[str]
    y: list[Any]
    groups: list[str] | None = None
    task: TaskName | None = None  # where the source knows it
    ids: list[str] | None = None
    about: dict[str, list[str]] = field(default_factory=dict)  # what else the source says of each sample
    unlabelled: list[str] = field(default_factory=list)  # the targets, as written, of rows left out for lacking one
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # that it is not the table that was meant
    doubts: list[str] = field(default_factory=list)  # that it may not be
    facts: dict[str, Any] = field(default_factory=dict)  # for the provenance

    def dataset(self, options: DatasetOptions) -> Dataset:
        """Return the dataset that the options make of it, by the same path as for a file."""
        about = pd.DataFrame(self.about, dtype=object)
        table = Table(self.features, self.X, notes=list(self.notes), facts=about, all_features=True)
        table.findings = [Finding("drift", "warning", f"{options.name}: {text}") for text in self.warnings]
        table.findings += [Finding("unpinned", "warning", f"{options.name}: {text}") for text in self.doubts]
        target = pd.Series(self.y, dtype=object).infer_objects()
        if self.unlabelled and not (options.classes or options.time):
            task = read_target(target, options.task or self.task, options.name)[2]
            if TASKS[task].has_classes:
                table.findings += lost_classes(pd.Series(self.unlabelled, dtype=object), (), (), options.name)
        samples = _BuiltSamples(table, options.name, ids=self.ids, groups=self.groups, task=self.task)
        return make_dataset(replace(samples, provenance=Provenance.from_json(self.facts)), target, options)


class Recipe(Source):
    """A source that builds its table from a host's files and answers."""

    revision: ClassVar[int] = 1  # raise it with any change that can alter a table, so that cached ones are rebuilt

    def build(self, options: DatasetOptions, downloader: Downloader) -> Built:
        raise NotImplementedError

    def load(self, options: DatasetOptions, downloader: Downloader) -> Dataset:
        unused = [name for name in options.given() if FLAGS[name].for_files]
        if options.group and not self.takes_groups:
            unused.append("group")
        if unused:
            raise UserError(
                f"{options.name} is built by a recipe that has no use for {listed(unused)}. Leave that out."
            )
        to_build = options.model_copy(update={"target": options.outcome_column})
        return self._cached_or_built(to_build, downloader).dataset(options)

    def other_columns(self, options: DatasetOptions) -> list[str]:
        """Return the columns that it reads into `Built.about` only because the options name them."""
        return []

    def _cached_or_built(self, options: DatasetOptions, downloader: Downloader) -> Built:
        recipe = [self.revision, self.model_dump(mode="json"), options.target, options.group, options.task]
        recipe += self.other_columns(options)
        key = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:24]
        path = cache_or_temporary_folder("built") / f"{self.kind}-{key}.npz"
        anew = downloader.access.rebuild or downloader.access.refresh
        if not anew and (built := _read(path)):
            return built
        with making(path):
            if not anew and (built := _read(path)):  # another process has just built it
                return built
            built = self._build_or_explain(options, downloader)
            built.facts["inputs"] = downloader.receipts
            with suppress(OSError):  # a cache that cannot be written only costs time
                _write(built, path)
        return built

    def _build_or_explain(self, options: DatasetOptions, downloader: Downloader) -> Built:
        try:
            built = self.build(options, downloader)
        except UserError:
            raise
        except _MALFORMED as error:
            raise Unavailable(
                f"The data at {self.address} is not in the form that widebench knows ({type(error).__name__}: "
                f"{str(error)[:200].strip()}). Fetch it again with 'widebench datasets fetch --refresh'."
            ) from error
        if not built.X.size:
            rows, columns = built.X.shape
            raise UserError(f"{options.name} has {rows:,} samples x {columns:,} features. Check its target and source.")
        return built


def _write(built: Built, path: Path) -> None:
    rest = json.dumps({key: value for key, value in vars(built).items() if key != "X"}).encode()
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, X=built.X, rest=np.frombuffer(rest, np.uint8))


def _read(path: Path) -> Built | None:
    """Return a cached table, or None if it is absent or damaged, which the zip format's checksums show."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            return Built(arrays["X"], **json.loads(arrays["rest"].tobytes()))
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
        return None


def numbers(fields: Sequence[str], where: str) -> NDArray[np.float32]:
    """Return the fields' numbers, or raise `UserError` if one is neither a number nor missing."""
    values, is_word = parse_fields(fields)
    if is_word.any():
        word = str(fields[int(is_word.argmax())])
        raise UserError(f"{where} has {word[:50]!r} among its numbers. Correct a copy, and run on that.")
    return as_float32(values)


def require_distinct(names: Iterable[str], what: str, where: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"{where} has the {what} {listed(repeated, 3)} twice. Correct a copy, and run on that.")


def dropped(count: int, noun: str, why: str) -> list[str]:
    """Return a list of the note on what was dropped, or an empty one."""
    return [f"Dropped {counted(count, noun)} {why}."] if count else []


def all_pages(page: Callable[[int, int], tuple[list[Any], int]], key: str, what: str) -> list[Any]:
    """Return every item of a list that a host gives a page at a time, once and in order of `key`.

    `page(number, offset)`, both counted from 0, gives a page's items and the advertised total. A list that comes
    with items repeated or lost is read again from its start.
    """
    for _ in range(_PASSES):
        items, totals = _one_pass(page, key)
        if totals == {len(items)}:
            return [items[name] for name in sorted(items)]
    advertised = " and then ".join(f"{total:,}" for total in sorted(totals))
    raise Unavailable(f"The host advertises {advertised} {what}, but its pages hold {len(items):,}. Try again later.")


def _one_pass(page: Callable[[int, int], tuple[list[Any], int]], key: str) -> tuple[dict[Any, Any], set[int]]:
    items: dict[Any, Any] = {}
    totals: set[int] = set()
    number = offset = 0
    while not totals or offset < max(totals):
        found, total = page(number, offset)
        totals.add(total)
        if {item[key] for item in found} <= items.keys():  # empty, or a repeat
            break
        items |= {item[key]: item for item in found}
        number, offset = number + 1, offset + len(found)
    return items, totals
