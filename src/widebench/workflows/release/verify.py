"""Whether a release is as it was written, and its leaderboards follow from its predictions."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import StringIO
from itertools import zip_longest
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet

from widebench.analysis.inputs.scored import SCORES_FILE, UNITS_FILE
from widebench.data.cache import file_digest
from widebench.errors import UserError
from widebench.report.tables import to_csv
from widebench.store.archive import ARCHIVE, unpack
from widebench.store.damage import DamagedRun
from widebench.store.database import DATABASE, MANIFEST
from widebench.store.manifest import DamagedManifest, read_manifest, release_files
from widebench.store.run import Run
from widebench.tasks import TASK_OF_METRIC
from widebench.workflows.analyze import analyze
from widebench.workflows.release.opening import archive_of
from widebench.workflows.release.tables import prediction_blocks, prediction_files, summary_tables

_TOLERANCE = 1e-9
_ELO_TOLERANCE = 0.05  # an iterative fit, whose last digits depend on the machine
_CORRECTED_IN_FORMAT_3 = ("uno_c", "integrated_brier")  # whose censoring weights were wrong where times tie


class Checked:
    """What a check found. It is true if there are no problems."""

    problems: Collection[str]

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok


@dataclass(frozen=True)
class Verification(Checked):
    """What `verify` found. It is true if there are no problems."""

    problems: dict[str, str]  # by file
    files: int = 0  # that the manifest lists
    recomputed: bool = False
    sha256: str | None = None  # of the manifest, which pins the whole release
    unlisted: tuple[str, ...] = ()  # files that are there too, and were not checked
    corrected: tuple[str, ...] = ()  # metrics that its widebench computed wrongly, so that they could not be compared


def verify(release: str | PathLike[str]) -> Verification:
    """Check each file's digest, then recompute the scores, leaderboards and frontiers from the predictions.

    `release` is a folder, an archive or an address.
    """
    if (archive := archive_of(release)) is None:
        return _verified(Path(release).expanduser())
    with _unpacked(archive) as folder:
        return _verified(folder)


@contextmanager
def _unpacked(archive: Path) -> Iterator[Path]:
    with TemporaryDirectory(prefix="widebench-release-") as folder:  # not the cache, whose copy may have been changed
        unpack(archive, Path(folder))
        yield Path(folder)


def _is_archive_of(folder: Path, manifest: dict[str, Any]) -> bool:
    try:
        with _unpacked(folder / ARCHIVE) as copy:
            digests = {name: file_digest(copy / name) for name in release_files(copy)}
            return digests == manifest["files"] and read_manifest(copy) == manifest
    except (UserError, OSError):
        return False


def _verified(folder: Path) -> Verification:
    try:
        manifest = read_manifest(folder)
    except DamagedManifest:
        return Verification({MANIFEST: "has been changed, so nothing else can be checked"})
    present = release_files(folder)
    problems = {
        name: "differs from its digest in the manifest" if name in present else "is missing"
        for name, digest in manifest["files"].items()
        if name not in present or file_digest(folder / name) != digest
    }
    corrected: tuple[str, ...] = ()
    if recomputed := manifest["samples"] and not problems:
        try:
            run = Run(folder)
            corrected = _corrected_metrics(run, manifest)
            problems = dict(_unreproduced(run, manifest, corrected))
        except DamagedRun:
            problems = {DATABASE: "is damaged, or was edited before its digest was taken"}
    if not problems and (folder / ARCHIVE).is_file() and not _is_archive_of(folder, manifest):
        problems[ARCHIVE] = "does not hold the files that lie beside it"
    unlisted = tuple(name for name in present if name not in manifest["files"])
    return Verification(problems, len(manifest["files"]), recomputed, manifest["sha256"], unlisted, corrected)


def _corrected_metrics(run: Run, manifest: dict[str, Any]) -> tuple[str, ...]:
    tasks = {record.task for record in run.datasets.values()}
    return tuple(name for name in _CORRECTED_IN_FORMAT_3 if manifest["format"] < 3 and TASK_OF_METRIC[name] in tasks)


def _unreproduced(run: Run, manifest: dict[str, Any], corrected: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    folder = run.folder
    tables = {SCORES_FILE: run.scores()} if "offered" in manifest else summary_tables(run, analyze(run))
    if manifest.get("metric") in corrected:  # every ranking follows from it
        tables = {name: tables[name] for name in (SCORES_FILE, UNITS_FILE)}
    for name, table in tables.items():
        if name not in manifest["files"]:  # a compact release has only some
            continue
        written = pd.read_csv(folder / name, dtype=str, keep_default_na=False)
        written = written.drop(columns=list(corrected), errors="ignore")
        again = pd.read_csv(StringIO(to_csv(table)), dtype=str, keep_default_na=False)
        if difference := _difference(written, again):
            yield name, f"does not follow from the predictions: {difference}"
    for dataset, name in prediction_files(run).items():
        if name in manifest["files"] and not _same_predictions(folder / name, prediction_blocks(run, dataset)):
            yield name, "does not hold the predictions that the scores were computed from"


def _difference(written: pd.DataFrame, again: pd.DataFrame) -> str | None:
    """Return the first difference in the columns that were written, as a later widebench may have more."""
    if len(written) != len(again):
        return f"it has {len(written):,} rows, not {len(again):,}"
    for column in written:
        if column not in again:
            return f"it has an unknown column, {column}"
        unequal = written[column] != again[column]
        ours = pd.to_numeric(written[column][unequal], errors="coerce").to_numpy(float)
        theirs = pd.to_numeric(again[column][unequal], errors="coerce").to_numpy(float)
        tolerance = _ELO_TOLERANCE if column.startswith("elo") else _TOLERANCE
        close = np.isclose(ours, theirs, rtol=_TOLERANCE, atol=tolerance)
        if not close.all():
            row = written.index[unequal][close.argmin()]
            return f"row {row + 1} has {written[column][row]!r} for {column}, not {again[column][row]!r}"
    return None


def _same_predictions(path: Path, blocks: Iterator[pd.DataFrame]) -> bool:
    with pyarrow.parquet.ParquetFile(path) as file:
        groups = (file.read_row_group(number).to_pandas() for number in range(file.num_row_groups))
        for written, again in zip_longest(groups, blocks):
            if written is None or again is None or len(written) != len(again) or not set(written) <= set(again):
                return False
            for column in written:
                ours, theirs = written[column].to_numpy(), again[column].to_numpy()
                if not ((ours == theirs) | (pd.isna(ours) & pd.isna(theirs))).all():
                    return False
    return True
