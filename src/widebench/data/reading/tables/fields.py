"""What a field of text means: a number, with either decimal mark; a missing value; or a word."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from widebench.errors import UserError

# Among labels, "none", "-" and "?" may well name a class; among numbers they cannot.
MISSING_LABELS = ("", "na", "n/a", "nan", "null", "<na>", "#n/a", "#na")
MISSING_NUMBERS = (*MISSING_LABELS, "none", "n.a.", "-", "--", ".", "?")

_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_STARTS_A_NUMBER, _ENDS_A_NUMBER = (np.isin(np.arange(256), list(b)) for b in (b"0123456789-.", b"0123456789"))
_MAYBE_THOUSANDS = r"^\s*[+-]?[1-9]\d{0,2},\d{3}\s*$"
_COLUMNS_ENOUGH = 50  # with an example each: not all of so many can turn out to be text


def split_fields(lines: Sequence[str], separator: str) -> pa.Array:
    """Return the fields of all the lines, in one array."""
    content, mark = separator.join([*lines, ""]).encode(), separator.encode()
    ends = np.flatnonzero(np.frombuffer(content, np.uint8) == ord(mark))
    offsets = np.concatenate([[0], ends - np.arange(len(ends))])
    return pa.LargeStringArray.from_buffers(
        len(ends), pa.py_buffer(offsets), pa.py_buffer(content.translate(None, mark))
    )


def parse_fields(
    fields: Sequence[str] | pa.Array, likely_words: NDArray[np.bool_] | None = None
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Return each field's number (NaN if it has none), and whether it is a word. TRUE and FALSE are 1 and 0.

    `likely_words` changes only the speed: one id such as 03-212 among plain numbers slows all of them down.
    """
    text = fields if isinstance(fields, pa.LargeStringArray) else pa.array(fields, pa.large_string())
    plain = _look_like_numbers(text)
    if likely_words is not None:
        plain &= ~likely_words
    is_word = np.zeros(len(text), bool)
    valid = pa.py_buffer(np.packbits(np.concatenate([np.zeros(text.offset, bool), plain]), bitorder="little"))
    only_plain = pa.Array.from_buffers(text.type, len(text), [valid, *text.buffers()[1:]], offset=text.offset)
    try:
        numbers = only_plain.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    except pa.ArrowInvalid:
        numbers, plain = np.empty(len(text)), np.zeros(len(text), bool)
    if len(rest := np.flatnonzero(~plain)):
        distinct = text.take(rest).dictionary_encode()
        codes = distinct.indices.to_numpy()
        numbers[rest], is_word[rest] = (meaning[codes] for meaning in _parse_anything(distinct.dictionary))
    return numbers, is_word


def _look_like_numbers(text: pa.Array) -> NDArray[np.bool_]:
    """Return which fields begin and end as a number does."""
    _, offsets, content = text.buffers()
    if content is None or not content.size:
        return np.zeros(len(text), bool)
    bounds = np.frombuffer(offsets, np.int64)[text.offset : text.offset + len(text) + 1]
    first, last = (np.frombuffer(content, np.uint8).take(at, mode="clip") for at in (bounds[:-1], bounds[1:] - 1))
    return _STARTS_A_NUMBER.take(first) & _ENDS_A_NUMBER.take(last) & (bounds[1:] > bounds[:-1])


def _parse_anything(fields: pa.Array) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    text = pc.ascii_lower(pc.utf8_trim_whitespace(fields))
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    is_number = pc.match_substring_regex(text, _NUMBER)
    numbers = pc.if_else(is_number, text, None).cast(pa.float64()).to_numpy(zero_copy_only=False).copy()

    others = np.flatnonzero(np.isnan(numbers))
    meanings = pa.array(["false", "true", *MISSING_NUMBERS], pa.large_string())
    meaning = pc.index_in(text.take(others), meanings).fill_null(-1).to_numpy()
    numbers[others] = np.where(np.isin(meaning, (0, 1)), meaning, np.nan)
    is_word = np.zeros(len(numbers), bool)
    is_word[others] = meaning < 0
    return numbers, is_word


class DecimalMarks:
    """Parses blocks of fields with either mark, then checks that the file as a whole leaves no doubt."""

    def __init__(self, names: Sequence[str], unparsed: Collection[int]) -> None:
        self._names = names
        self._counts = np.ones(len(names), bool)
        self._counts[list(unparsed)] = False
        # For each kind of number, an example from each of the first columns that have it.
        self._examples: dict[str, dict[int, str]] = {"point": {}, "comma": {}, "doubtful": {}}

    def parse(self, fields: list[str] | pa.Array, likely_words: NDArray | None = None) -> tuple[NDArray, NDArray]:
        """Return what `parse_fields` does, shaped as rows x columns."""
        text = pa.array(fields, pa.large_string()) if isinstance(fields, list) else fields
        content = (text.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
        has_comma = b"," in content
        with_points = text
        if has_comma:
            buffers = [*text.buffers()[:2], pa.py_buffer(content.replace(b",", b"."))]
            with_points = pa.Array.from_buffers(text.type, len(text), buffers, offset=text.offset)
        numbers, is_word = parse_fields(with_points, likely_words)
        if b"." in content and self._wants("point"):
            self._note("point", pc.match_substring(text, "."), text, numbers)
        if has_comma and self._wants("comma"):
            doubtful = pc.match_substring_regex(text, _MAYBE_THOUSANDS)
            self._note("doubtful", doubtful, text, numbers)
            self._note("comma", pc.and_not(pc.match_substring(text, ","), doubtful), text, numbers)
        return numbers.reshape(-1, len(self._names)), is_word.reshape(-1, len(self._names))

    def settle(self, text_columns: Collection[int], where: str) -> bool:
        """Return whether the file uses decimal commas, or raise `UserError` if that is in doubt."""
        point, comma, doubtful = (self._example(kind, text_columns) for kind in self._examples)
        if point and (comma or doubtful):
            raise UserError(
                f"{where} writes numbers both with a point ({point}) and with a comma ({comma or doubtful}). "
                "Save it with one decimal mark and no thousands separator."
            )
        if doubtful and not comma:
            raise UserError(
                f"In {where}, the comma of {doubtful} could mark decimals or thousands. "
                "Save it with decimal points and no thousands separator."
            )
        return comma is not None

    def _wants(self, kind: str) -> bool:
        return len(self._examples[kind]) < _COLUMNS_ENOUGH

    def _note(self, kind: str, matches: pa.Array, text: pa.Array, numbers: NDArray) -> None:
        width = len(self._names)
        found = (matches.to_numpy(zero_copy_only=False) & ~np.isnan(numbers)).reshape(-1, width)
        for position in np.flatnonzero(found.any(0) & self._counts)[:_COLUMNS_ENOUGH].tolist():
            self._examples[kind].setdefault(position, text[int(found[:, position].argmax()) * width + position].as_py())

    def _example(self, kind: str, text_columns: Collection[int]) -> str | None:
        position = min(self._examples[kind].keys() - text_columns, default=None)
        return None if position is None else f"{self._examples[kind][position]!r} in column {self._names[position]!r}"
