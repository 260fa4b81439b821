"""From sequences to a table of embeddings, with a manifest of how it was made."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rich.progress import TaskProgressColumn, TimeRemainingColumn

from widebench.data.cache import file_digest, replacing, write_whole
from widebench.data.features.sequences import FASTA, dna, proteins, read_fasta
from widebench.data.reading.formats.formats import read_table, stem_and_format
from widebench.data.reading.tables.frames import field_texts
from widebench.data.reading.tables.table import Request, find_column
from widebench.data.reading.targets import as_text, read_target
from widebench.datasets.embeddings.esm import DEFAULT_MODEL, Esm
from widebench.datasets.embeddings.evo2 import WINDOW, Evo2, centre, locus_groups
from widebench.errors import UserError, counted, listed
from widebench.report.terminal.printing import Terminal, print_warnings, progress_bar
from widebench.version import __version__

_SECONDS_BETWEEN_LOG_LINES = 30  # where there is no terminal to draw a bar on


@dataclass(frozen=True)
class Roles:
    """Columns of a table, or fields of a FASTA file's headers."""

    sequence: str | None = None
    reference: str | None = None
    target: str | None = None
    group: str | None = None
    id_column: str | None = None


@dataclass(frozen=True)
class Embedder:
    model: str = DEFAULT_MODEL
    revision: str | None = None
    layer: str | None = None
    device: str | None = None

    def __post_init__(self) -> None:
        others = {"--revision": self.revision, "--device": self.device} if self.reads_dna else {"--layer": self.layer}
        if unused := [flag for flag, value in others.items() if value]:
            raise UserError(f"{self.model} has no use for {listed(unused)}. Leave that out.")

    @property
    def reads_dna(self) -> bool:
        return self.model.startswith("evo2")

    def load(self) -> Esm | Evo2:
        return Evo2(self.model, self.layer) if self.reads_dna else Esm(self.model, self.revision, self.device)


def embed(path: Path, out: Path, roles: Roles, embedder: Embedder, terminal: Terminal) -> list[str]:
    """Write the table and its manifest, and return the table's columns that are not features."""
    if roles.reference and not embedder.reads_dna:
        raise UserError("--reference is for variants of DNA. Leave it out, or add --model evo2_7b.")
    _require_place(path, out)
    about, sides = _read(path, roles, embedder.reads_dna)
    print_warnings(_doubts(about, sides), terminal.output)
    terminal.say(f"Embedding {counted(len(about), 'row')} with {embedder.model}.")
    model = embedder.load()
    sequences = [sequence for side in sides.values() for sequence in side]
    with _progress(sum(map(len, set(sequences))), terminal) as advance:
        X = np.hstack(np.vsplit(model.embed(sequences, advance), len(sides)))
    _refuse_faults(X, embedder.model)

    features = pd.DataFrame(X, columns=[f"embedding_{position}" for position in range(X.shape[1])])
    with replacing(out) as draft:
        pd.concat([about, features], axis=1).to_parquet(draft, index=False)
    manifest = {
        "widebench": __version__,
        **model.facts,
        "rows": X.shape[0],
        "dimensions": X.shape[1],
        "layout": [*sides],
        "columns": {role: name for role, name in vars(roles).items() if name},
        "source": {"file": path.name, "sha256": file_digest(path)},
        "output": {"file": out.name, "sha256": file_digest(out)},
    }
    write_whole(manifest_of(out), (json.dumps(manifest, indent=2) + "\n").encode())
    return about.columns.tolist()


def manifest_of(table: Path) -> Path:
    return table.with_suffix(".manifest.json")


def _require_place(path: Path, out: Path) -> None:
    """Raise `UserError`, before hours of work, if the input is absent or the output cannot be written."""
    if not path.is_file():
        raise UserError(f"There is no file {str(path)!r}. Name a FASTA file or a table.")
    if out.suffix.lower() != ".parquet":
        raise UserError(f"--out cannot be {str(out)!r}. Name a .parquet file.")
    if out.exists() and (out.samefile(path) or not manifest_of(out).is_file()):
        raise UserError(f"{out} exists, and is not an earlier embedding. Choose another --out.")
    out.parent.mkdir(parents=True, exist_ok=True)


def _read(path: Path, roles: Roles, is_dna: bool) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """Return what the table will say of each row, and the sequences to embed, with any reference's first."""
    is_fasta = stem_and_format(path)[1] in FASTA
    frame = read_fasta(path) if is_fasta else _read_columns(path, roles)

    def column(name: str) -> pd.Series:
        return frame.iloc[:, find_column(frame.columns.tolist(), name, path.name)].reset_index(drop=True)

    about = {}
    if id_column := roles.id_column or ("id" if is_fasta else None):
        about["sample_id"] = column(id_column)
    elif roles.target is None:
        raise UserError(f"Name the --target of {path.name}, or the --id-column by which to join labels later.")
    names = [f"{id!r} in {path.name}" for id in about.get("sample_id", ())]
    names = names or [f"Sample {row + 1:,} of {path.name}" for row in range(len(frame))]
    if not names:
        raise UserError(f"{path.name} has no rows. Check that the file is whole.")
    wanted = {"reference": roles.reference, "sequence": roles.sequence or "sequence"}
    sides = {side: (dna if is_dna else proteins)(column(name).tolist(), names) for side, name in wanted.items() if name}
    if roles.target:
        about["target"] = column(roles.target)
        read_target(about["target"], None, path.name)  # its refusals should not wait for the run
    if roles.group:
        about["group"] = column(roles.group)
        if (missing := as_text(about["group"]) == "").any():
            raise UserError(f"{names[missing.argmax()]} has no {roles.group}. Give it one, which may be its own.")
    elif roles.reference:
        about["group"] = pd.Series(locus_groups(sides["reference"]))
    return pd.DataFrame(about), sides


def _read_columns(path: Path, roles: Roles) -> pd.DataFrame:
    """Return the columns that have a role, as text."""
    as_typed = tuple(filter(None, (roles.sequence or "sequence", roles.reference, roles.group, roles.id_column)))
    wanted = (*as_typed, *filter(None, [roles.target]))
    table = read_table(path, Request(roles.target, wanted, as_typed))
    columns = {name: table.column(find_column(table.names, name, path.name)) for name in wanted}
    return pd.DataFrame({name: field_texts(column) for name, column in columns.items()}, dtype=object)


def _doubts(about: pd.DataFrame, sides: dict[str, list[str]]) -> Iterator[str]:
    rows = [*zip(*sides.values(), strict=True)]
    groups = about["group"] if "group" in about else range(len(rows))
    if repeats := len(set(zip(rows, groups, strict=True))) - len(set(rows)):
        yield f"Found {counted(repeats, 'repeat')} of a sequence. A run keeps equal rows on one side of every split."
    if "reference" in sides and (lost := sum(a != b and centre(a) == centre(b) for a, b in rows)):
        yield f"{counted(lost, 'variant')} cannot be seen in the central {WINDOW:,} bases. Centre them."


def _refuse_faults(X: NDArray, model: str) -> None:
    if not np.isfinite(X).all():
        raise UserError(f"{model} gave values that are not finite. Try --device cpu, which has more precision.")


@contextmanager
def _progress(total: int, terminal: Terminal) -> Iterator[Callable[[int], None]]:
    bar = progress_bar(terminal.output, TaskProgressColumn(), TimeRemainingColumn())
    task = bar.add_task("", total=total)
    line_due = time.monotonic() + _SECONDS_BETWEEN_LOG_LINES

    def advance(count: int) -> None:
        nonlocal line_due
        bar.advance(task, count)
        if bar.disable and time.monotonic() >= line_due:
            line_due = time.monotonic() + _SECONDS_BETWEEN_LOG_LINES
            terminal.say(f"{bar.tasks[0].percentage:.0f}% done.")

    with bar:
        yield advance
