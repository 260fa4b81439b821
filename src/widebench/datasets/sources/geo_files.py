"""A GEO series' SOFT file and supplementary tables, and the choice of probes, which never looks at the target."""

import csv
import gzip
import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, takewhile
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.reading.size_limits import require_room
from widebench.data.reading.tables.fields import parse_fields
from widebench.data.reading.tables.table import as_float32
from widebench.datasets.sources.recipe import numbers, require_distinct
from widebench.errors import UserError, listed, require_known

Block = tuple[list[str], NDArray[np.float32]]  # probe ids, and their values as probes x samples
_FIELDS_A_BLOCK = 500_000


def all_probes(blocks: Iterable[Block], where: str) -> Block:
    names: list[str] = []
    values = []
    for probes, block in blocks:
        names += probes
        values.append(block)
        require_room(block.shape[1], len(names), where, at_least=True)
    return names, np.concatenate(values)


def lowest_hashes(blocks: Iterable[Block], count: int) -> Block:
    """Return, of the probes that every sample has, the `count` whose ids hash lowest, in that order.

    It never holds many more than twice `count`. The first complete row of a repeated id is the one that counts.
    """
    rows: dict[tuple[bytes, str], NDArray[np.float32]] = {}
    bar = None  # once `count` are held, the highest of them
    samples = 0
    for probes, block in blocks:
        samples = block.shape[1]
        for at in np.flatnonzero(np.isfinite(block).all(1)).tolist():
            key = (hashlib.blake2b(probes[at].encode(), digest_size=8).digest(), probes[at])  # sorts as big-endian
            if (bar is None or key < bar) and key not in rows:
                rows[key] = block[at].copy()  # a view would keep its whole block alive
        if len(rows) > 2 * count:
            rows = {key: rows[key] for key in sorted(rows)[:count]}
            bar = max(rows)
    kept = sorted(rows)[:count]
    return [probe for _, probe in kept], np.array([rows[key] for key in kept], np.float32).reshape(len(kept), samples)


@dataclass
class _Sample:
    about: dict[str, str]  # by lower-case name
    platform: str = ""
    probes: list[str] = field(default_factory=list)
    values: NDArray[np.float32] | None = None


def read_soft(path: Path, platform: str | None) -> tuple[pd.DataFrame, list[str], NDArray[np.float32], int]:
    """Return facts of one platform's samples, the probes, the values as probes x samples, and how many had none."""
    found = list(_samples(path, platform))
    platforms = sorted({sample.platform for sample in found})
    if platform is None and len(platforms) > 1:
        raise UserError(f"{path.name} spans the platforms {listed(platforms)}. Choose one with the setting platform.")
    if platform is not None:
        require_known(f"platform in {path.name} named", platform, platforms)
        found = [sample for sample in found if sample.platform == platform]
    if not (samples := [sample for sample in found if sample.probes]):
        raise UserError(f"No sample in {path.name} has a table of values. Use a supplementary file of the series.")
    probes = _probe_order([sample.probes for sample in samples])
    index = pd.Index(probes)
    values = np.full((len(probes), len(samples)), np.nan, np.float32)
    for column, sample in enumerate(samples):
        values[index.get_indexer(sample.probes), column] = sample.values
    about = pd.DataFrame([sample.about for sample in samples], dtype=object)
    return (
        about.where(about.notna(), "").set_index("geo_accession", drop=False),
        probes,
        values,
        len(found) - len(samples),
    )


def _probe_order(lists: list[list[str]]) -> list[str]:
    """Return the samples' own order if they agree, and else a sorted one, as TabBench-Bio does."""
    if all(probes == lists[0] for probes in lists):
        return lists[0]
    every = sorted(set().union(*lists))
    return sorted(every, key=int) if all(probe.isdecimal() for probe in every) else every


def _samples(path: Path, platform: str | None) -> Iterator[_Sample]:
    known: dict[str, str] = {}  # so that a probe's id is held once, not once a sample
    sample = None
    # Not `open_lines`: with a line for each value, these files pass its limit on lines.
    with gzip.open(path, "rt", encoding="utf-8", errors="replace") as lines:
        for line in lines:
            if not line.startswith(("^", "!")):
                continue
            key, _, value = (part.strip() for part in line.partition("="))
            if key.startswith("^"):
                if sample:
                    yield sample
                sample = _Sample({"geo_accession": value}) if key.upper() == "^SAMPLE" else None
            elif sample is None:
                continue
            elif key == "!Sample_platform_id":
                sample.platform = value
            elif key == "!Sample_title":
                sample.about["title"] = value
            elif key == "!Sample_characteristics_ch1" and ":" in value:
                name, _, text = value.partition(":")
                sample.about.setdefault(name.strip().lower(), text.strip())
            elif key.lower() == "!sample_table_begin" and platform in (None, sample.platform):
                field_of = _table(takewhile(lambda row: not row.lower().startswith("!sample_table_end"), lines))
                sample.probes = [known.setdefault(probe, probe) for probe in field_of]
                sample.values = as_float32(parse_fields([*field_of.values()])[0])  # a word becomes missing
    if sample:
        yield sample


def _table(lines: Iterator[str]) -> dict[str, str]:
    header = next(lines, "").rstrip("\n").split("\t")
    if "ID_REF" not in header or "VALUE" not in header:
        return {}
    probe, value = header.index("ID_REF"), header.index("VALUE")
    field_of: dict[str, str] = {}
    for line in filter(str.strip, lines):
        fields = line.rstrip("\n").split("\t", max(probe, value) + 1)
        field_of.setdefault(fields[probe], fields[value] if value < len(fields) else "")
    return field_of


class Supplement:
    """A supplementary table. `samples` are the series' samples that have a column, in the columns' order."""

    def __init__(self, lines: Iterable[str], where: str, samples: pd.DataFrame) -> None:
        self._where = where
        rows = filter(None, csv.reader(lines, delimiter="," if ".csv" in where.lower() else "\t"))
        header, first = next(rows, []), next(rows, [])
        if len(first) - len(header) not in (0, 1) or len(first) < 2:
            raise UserError(f"{where} is not a table with one header line. Download it, and run on that file.")
        self._rows, self._width = chain([first], rows), len(first)
        names = [name.strip() for name in header[1 - len(first) :]]  # R gives the ids no field in the header
        accession_of = _accessions_by_name(samples)
        self._positions = [at + 1 for at, name in enumerate(names) if name in accession_of]
        if not self._positions:
            raise UserError(
                f"The columns of {where} ({listed(names, 3)}) are named neither by the samples' accessions nor by "
                f"their titles ({listed(samples['title'], 3)}). Download it, and run on it with labels of your own."
            )
        accessions = [accession_of[names[at - 1]] for at in self._positions]
        require_distinct(accessions, "sample", where)
        self.samples = samples.loc[accessions]
        others = [name for name in names if name not in accession_of and not name.endswith("_Detection_Pval")]
        self.notes = [f"Set aside as naming no one sample: {listed(others)}."] if others else []

    def blocks(self) -> Iterator[Block]:
        while rows := list(islice(self._rows, 1 + _FIELDS_A_BLOCK // self._width)):
            if uneven := [row[0] for row in rows if len(row) != self._width]:
                raise UserError(f"Row {uneven[0][:50]!r} of {self._where} does not fit the header. Fetch it again.")
            values = numbers([row[at] for row in rows for at in self._positions], self._where)
            yield [row[0] for row in rows], values.reshape(len(rows), -1)


def _accessions_by_name(samples: pd.DataFrame) -> dict[str, str]:
    """Return accessions by what a column may be called: that, or the title, whole or up to a colon, if it is unique."""
    titles = samples["title"].items()
    pairs = {(name.strip(), key) for key, title in titles for name in (key, title, title.partition(":")[0])}
    uses = Counter(name for name, _ in pairs)
    return {name: key for name, key in pairs if uses[name] == 1 and name}
