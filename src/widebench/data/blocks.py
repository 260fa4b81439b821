"""Blocks: named parts of the features, such as RNA and protein, given as NAME=PATTERN or NAME=FILE."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from widebench.data.reading.formats.formats import names_a_table
from widebench.data.reading.tables.table import columns_like, is_pattern
from widebench.errors import UserError, counted, listed, suggestion

OTHER = "other"  # the block of the features that no pattern matches
_NAME = re.compile(r"\w[\w.-]*")
_OTHER_VARIANTS = re.compile(r"(?i)(top|prev)\d.*")  # as in svm@top20


def parse_block(entry: str) -> tuple[str, str]:
    """Return the name and the pattern or file of one entry of --blocks, or raise `UserError`."""
    name, _, value = (part.strip() for part in entry.partition("="))
    if not name or not value:
        raise UserError(
            f"--blocks cannot hold {entry!r}. Give each block a name and a pattern or a file, as in "
            "'mrna=mrna:*,protein=proteins.csv'."
        )
    if not _NAME.fullmatch(name) or _OTHER_VARIANTS.fullmatch(name):
        raise UserError(
            f"A block cannot be named {name!r}, as its name becomes part of a model's. Use letters, digits and "
            "hyphens, and no name like top20 or prev10."
        )
    return name, value


def _is_file(value: str) -> bool:
    return not is_pattern(value) and names_a_table(Path(value))


def block_files(entries: Iterable[str]) -> dict[str, Path]:
    """Return the file of each block that has one, or raise `UserError` if such a block is named twice."""
    parsed = [parse_block(entry) for entry in entries]
    files = {name: Path(value) for name, value in parsed if _is_file(value)}
    for name in files:
        if sum(name == other for other, _ in parsed) > 1:
            raise UserError(f"The block {name!r} is a file, and is named twice. Give each file a name of its own.")
    return files


def with_block_files(entries: Iterable[str], change: Callable[[str], str]) -> list[str]:
    """Return the entries of --blocks with the path of each file changed.

    >>> with_block_files(["rna=ENSG*", "protein=olink.csv"], lambda path: f"data/{path}")
    ['rna=ENSG*', 'protein=data/olink.csv']
    """
    return [f"{name}={change(value) if _is_file(value) else value}" for name, value in map(parse_block, entries)]


def find_blocks(
    entries: Sequence[str], features: Sequence[str], of_files: Mapping[str, NDArray], where: str
) -> tuple[dict[str, NDArray[np.intp]], list[str]]:
    """Return the positions of each block's features, and notes. `features` are those that came from no block's file."""
    parsed = [parse_block(entry) for entry in entries]
    names = list(dict.fromkeys([*(name for name, _ in parsed), OTHER]))
    places = {feature: position for position, feature in enumerate(features)}
    owners = np.full(len(features), -1)
    for name, pattern in parsed:
        if name not in of_files:
            found = [places[pattern]] if pattern in places else _matches(features, pattern, name, where)
            if shared := [position for position in found if owners[position] not in (-1, names.index(name))]:
                raise UserError(
                    f"The blocks {names[owners[shared[0]]]!r} and {name!r} of {where} overlap, in "
                    f"{listed((repr(features[position]) for position in shared), most=3)}. A feature belongs to one "
                    "block, so narrow their patterns."
                )
            owners[found] = names.index(name)
    notes = []
    if len(left := np.flatnonzero(owners < 0)):
        owners[left] = names.index(OTHER)
        examples = listed((features[position] for position in left.tolist()), most=4)
        notes.append(
            f"The block {OTHER!r} holds the {counted(len(left), 'feature')} that --blocks does not name: {examples}. "
            "--ignore leaves features out."
        )
    blocks = {name: of_files.get(name, np.flatnonzero(owners == code)) for code, name in enumerate(names)}
    if len(left) and OTHER in of_files:
        raise UserError(f"The block {OTHER!r} is for the features of {where} itself. Give its file another name.")
    blocks = {name: positions for name, positions in blocks.items() if len(positions)}
    sizes = listed((f"{name} ({len(positions):,})" for name, positions in blocks.items()), most=30)
    return blocks, [f"Blocks, with their numbers of features: {sizes}.", *notes]


def _matches(features: Sequence[str], pattern: str, block: str, where: str) -> list[int]:
    if found := columns_like(features, [pattern]):
        return found
    hint = "Its own table has no features."
    if features:
        hint = f"Its features begin {listed(map(repr, features[:3]))}."
        if not is_pattern(pattern):
            hint = f"A pattern needs a *, and a file its ending. {suggestion(pattern, features)}"
    raise UserError(f"The block {block!r} is empty: no feature of {where} matches {pattern!r}. {hint}")
