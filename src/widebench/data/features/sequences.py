"""Protein and DNA sequences, from FASTA files and as they are typed."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from widebench.data.reading.tables.streams import open_lines
from widebench.errors import UserError, listed

FASTA = (".fasta", ".fa", ".faa", ".fna", ".fas", ".fsa", ".pep")
_NOT_A_RESIDUE = re.compile(r"[^ACDEFGHIKLMNPQRSTVWYXBUZO]")  # the rest is ESM-2's alphabet
_NOT_A_BASE = re.compile(r"[^ACGTNRYKMSWBDHV]")
_FIELD = re.compile(r"(?:^|[\s|;\[]+)(\w+)=")
_UNIPROT_ID = re.compile(r"(?:sp|tr)\|(\w[\w-]*)\|.*")
_LETTERS_TO_TELL_DNA = 50


def read_fasta(path: Path) -> pd.DataFrame:
    """Return columns `id`, `sequence`, `description` (the rest of the header), and one for each key=value in it."""
    headers: list[str] = []
    pieces: list[list[str]] = []
    with open_lines(path) as lines:
        for number, line in enumerate(lines, 1):
            text = line.strip().lstrip("\ufeff")  # files joined by cat keep their byte-order marks
            if text.startswith(">"):
                headers.append(text[1:].strip())
                pieces.append([])
                if not headers[-1]:
                    raise UserError(f"Line {number:,} of {path.name} has no id after its '>'. Add one.")
            elif text and not text.startswith((";", "#")):
                if not headers:
                    raise UserError(f"Line {number:,} of {path.name} comes before any '>' line. Save it as FASTA.")
                pieces[-1].append(text)
    if not headers:
        raise UserError(f"{path.name} holds no sequences. Check that the file is whole.")
    records = [_described(header) | {"sequence": "".join(lines)} for header, lines in zip(headers, pieces, strict=True)]
    if repeated := [id for id, count in Counter(record["id"] for record in records).items() if count > 1]:
        raise UserError(f"{path.name} has the id {listed(map(repr, repeated), 3)} twice. Give each sequence its own.")
    frame = pd.DataFrame(records, dtype=object)
    return frame.where(frame.notna(), "")


def _described(header: str) -> dict[str, str]:
    id, description = [*header.split(None, 1), ""][:2]
    _, *parts = _FIELD.split(description)
    fields = {key: value.strip(" \t]") for key, value in zip(parts[::2], parts[1::2], strict=True)}
    uniprot = _UNIPROT_ID.fullmatch(id)
    return fields | {"id": uniprot[1] if uniprot else id, "description": description}


def proteins(texts: Sequence[str], names: Sequence[str]) -> list[str]:
    """Return the sequences in upper case, without spaces or a closing stop. `names` are for messages."""
    cleaned = _checked([_tidy(text).removesuffix("*") for text in texts], names, _NOT_A_RESIDUE, "an amino acid")
    letters = "".join(cleaned)
    if len(letters) >= _LETTERS_TO_TELL_DNA and set(letters) <= set("ACGTUN"):
        raise UserError("The sequences look like DNA or RNA, and ESM-2 reads proteins. Translate them, or use Evo2.")
    return cleaned


def dna(texts: Sequence[str], names: Sequence[str]) -> list[str]:
    return _checked([_tidy(text) for text in texts], names, _NOT_A_BASE, "a base of DNA")


def _tidy(text: str) -> str:
    return "".join(text.split()).upper()


def _checked(sequences: list[str], names: Sequence[str], wrong: re.Pattern[str], what: str) -> list[str]:
    for sequence, name in zip(sequences, names, strict=True):
        if sequence in ("", "NA", "NAN"):  # how R and pandas write a missing one
            raise UserError(f"{name} has no sequence. Add it, or remove that record.")
        if found := wrong.search(sequence):
            advice = "Remove the alignment's gaps" if found[0] in "-." else "Correct it, or remove that record"
            raise UserError(
                f"{name} has {found[0]!r} at position {found.start() + 1:,}, which is not {what}. {advice}."
            )
    return sequences
