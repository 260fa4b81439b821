"""Finds the ids that a table and its labels have in common. Rows are never paired by position."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.joining.levels import coarser, sample_barcode, tissue_of
from widebench.data.joining.wrapped_ids import ids_in, unwrapped
from widebench.data.names import ID, PERSON, ROW_NUMBER, SAMPLE_ID
from widebench.data.reading.bookkeeping import companions
from widebench.data.reading.tables.fields import parse_fields
from widebench.data.reading.tables.frames import field_texts
from widebench.data.reading.tables.table import Request, Table
from widebench.data.reading.targets import clean_texts
from widebench.errors import UserError, listed, suggestion

FORMAT_IDS = "sample ids"  # the name of the key that a format itself provides
_SHARE_OF_DISTINCT_IDS_IN_A_KEY = 0.9
_MOST_ROWS_FOR_ONE_KEPT = 20
_PLAIN_INTEGER = re.compile(r"0|[1-9]\d{0,7}")
_MOST_TEXT_COLUMNS_TO_TRY = 20
_FEWEST_COMPANIONS = 5  # and as many other columns: or else samples are named so
_RESERVED_IN_R = re.compile(
    r"if|else|repeat|while|function|for|in|next|break|TRUE|FALSE|NULL|Inf|NaN|NA(_(integer|real|character|complex)_)?"
)
_NEVER_KEYS = ("FID", "#FID", "PAT", "MAT")  # PLINK's: they hold other people's ids


@dataclass(eq=False)
class Key:
    """A column that may hold sample ids, or the header if `position` is None."""

    name: str
    ids: list[str]
    position: int | None = None

    def __str__(self) -> str:
        if self.position is None:
            return "header"
        return {"": "row names", FORMAT_IDS: FORMAT_IDS}.get(self.name, f"column {self.name!r}")

    @cached_property
    def rows(self) -> dict[str, int]:
        """The first row of each id."""
        rows = dict(zip(reversed(self.ids), reversed(range(len(self.ids))), strict=True))
        rows.pop("", None)
        return rows

    @property
    def is_distinct(self) -> bool:
        return len(self.rows) >= _SHARE_OF_DISTINCT_IDS_IN_A_KEY * sum(map(bool, self.ids))

    @property
    def counts_rows(self) -> bool:
        """Whether it holds row numbers, on which a join would be a join by position.

        pandas and R keep the old numbers when rows are sorted or dropped. Real ids are larger.
        """
        if self.position is None or not ROW_NUMBER.fullmatch(self.name) or not self.ids:
            return False
        if not all(map(_PLAIN_INTEGER.fullmatch, self.ids)):
            return False
        numbers = [*map(int, self.ids)]
        return min(numbers) < len(numbers) and max(numbers) < _MOST_ROWS_FOR_ONE_KEPT * len(numbers)

    @property
    def looks_like_ids(self) -> bool:
        return not self.position or any(pattern.fullmatch(self.name) for pattern in (ID, SAMPLE_ID, PERSON))


@dataclass
class Match:
    """A key of the data, a key of the labels, and the ids that they share."""

    data: Key
    labels: Key
    partners: dict[str, str]  # from an id of the data to that of the labels
    is_wrapped: bool = False  # one side's ids are within the other's
    by_level: bool = False  # one side's ids begin with the other's, and several may begin alike

    @cached_property
    def label_rows(self) -> NDArray[np.intp]:
        """The labels' row for each id of the data, or -1 where it has no partner."""
        return np.array([self.labels.rows.get(self.partners.get(text, ""), -1) for text in self.data.ids])

    @property
    def is_credible(self) -> bool:
        """Whether the keys look like sample ids. Sexes, sites and wells agree between any two files."""
        keys = self.data, self.labels
        alike = self.data.name.casefold() == self.labels.name.casefold() and all(key.is_distinct for key in keys)
        return alike or any(key.looks_like_ids for key in keys)

    def __str__(self) -> str:
        return f"the data's {self.data} with the labels' {self.labels}"


def pair(data: Key, labels: Key) -> Match:
    """Return the ids that two keys share, allowing for R's respelling of one side."""
    partners = {text: text for text in data.rows.keys() & labels.rows.keys()}
    # One side must be R's work: 1-2 and 1+2 are not the same sample.
    partners |= dict(_respelt(data, labels)) | {ours: theirs for theirs, ours in _respelt(labels, data)}
    return Match(data, labels, partners)


def _respelt(original: Key, by_r: Key) -> list[tuple[str, str]]:
    """Return ids, each with what R made of it. Those that R would make alike are left out."""
    if not any("." in text or text.startswith("X") for text in by_r.rows):
        return []
    spelt = {text: r_name(text) for text in original.rows}
    counts = Counter(spelt.values())
    return [
        (text, name)
        for text, name in spelt.items()
        if counts[name] == 1 and name in by_r.rows and text not in by_r.rows
    ]


def pair_wrapped(data: Key, labels: Key) -> Match:
    """Return the ids that two keys share once a folder, a file's ending or a prefix is taken off."""
    within_labels = {ours: theirs for theirs, ours in unwrapped(labels.rows, data.rows).items()}
    partners = max(unwrapped(data.rows, labels.rows), within_labels, key=len)
    # A few could be chance.
    is_most = 2 * len(partners) > min(len(data.rows), len(labels.rows))
    return Match(data, labels, partners if is_most else {}, is_wrapped=True)


def pair_levels(data: Key, labels: Key) -> Match:
    """Return the ids that two keys share, where one is of patients or samples and the other of their parts.

    Ids of the labels that are the finer are cut to those of the data.
    """

    def cut(ids: dict[str, str]) -> Key:
        return Key(labels.name, [ids.get(text, text) for text in labels.ids], labels.position)

    def starts(fine: Key, coarse: Key) -> dict[str, str]:
        # A small number begins a date or a well as readily as a sample.
        is_sure = bool(PERSON.fullmatch(coarse.name))
        return coarser(fine.rows, [text for text in coarse.rows if is_sure or not (text.isdecimal() and len(text) < 6)])

    of_samples, of_data = cut({text: sample_barcode(text) for text in labels.rows}), cut(starts(labels, data))
    found = [Match(data, key, starts(data, key), by_level=True) for key in (labels, of_samples)]
    found.append(Match(data, of_data, {text: text for text in data.rows if text in of_data.rows}, by_level=True))
    best = max(found, key=lambda match: len(match.partners))
    is_most = 2 * len(set(best.partners.values())) > min(len(data.rows), len(best.labels.rows)) or (
        2 * len(best.partners) > len(data.rows) and len(set(best.partners.values())) > 2
    )
    return best if is_most or any(map(tissue_of, best.partners)) else Match(data, labels, {})


def best_match(
    data_keys: Sequence[Key], label_keys: Sequence[Key], data_name: str, labels_name: str, given: Collection[str] = ()
) -> Match:
    """Return the pair of keys that joins the two tables, or raise `UserError` if none does or two disagree.

    The advice leaves out the flags that were `given`.
    """
    matches = [pair(data, labels) for data in data_keys for labels in label_keys]
    if not any(len(match.partners) >= 2 and match.is_credible for match in matches):
        for match in [match for match in matches if match.is_credible]:
            if match.labels.is_distinct or match.labels.looks_like_ids:
                ways = (pair_wrapped(match.data, match.labels), pair_levels(match.data, match.labels))
                matches.append(max(ways, key=lambda way: len(way.partners)))
    most = max((len(match.partners) for match in matches), default=0)
    if most < 2:
        ours, theirs = _first_ids(data_keys), _first_ids(label_keys)
        name_them = "" if "--id-column" in given else ", or give their column a heading and name it with --id-column"
        raise UserError(
            f"{data_name} and {labels_name} have no sample ids in common, and rows are never joined by position. "
            f"The data's ids begin ({ours}); the labels' begin ({theirs}).{_likeness(data_keys, label_keys)} "
            f"Spell them alike{name_them}."
        )
    rivals = [match for match in matches if 2 * len(match.partners) >= most]
    # Samples before patients: where both are given, a patient's samples may have different labels.
    finest = max((match.data.is_distinct, match.labels.is_distinct) for match in rivals)
    rivals = [match for match in rivals if (match.data.is_distinct, match.labels.is_distinct) == finest]
    best = max(rivals, key=lambda match: len(match.partners))
    for other in rivals:
        if _disagree(best, other):
            is_header = None in (best.data.position, other.data.position)
            advice = "Name the column of sample ids with --id-column."
            if "--id-column" in given:
                advice = "Give the column of sample ids the same heading in both."
            if is_header and "--transpose" not in given:
                advice += " If the features are in rows, pass --transpose."
            raise UserError(
                f"{data_name} and {labels_name} can be joined in two ways that disagree: {best}, or {other}. {advice}"
            )
    _refuse_off_by_one(best, data_name, labels_name)
    return best


def _first_ids(keys: Sequence[Key]) -> str:
    return "; ".join(f"{key}: {listed(map(repr, [*filter(None, key.ids)][:3]))}" for key in keys[:2]) or "none"


def loosely(id: str) -> str:
    """Return an id without its case, punctuation and leading zeros."""
    return re.sub(r"[\W_]|(?<!\d)0+(?=\d)", "", id.casefold())


def _likeness(data_keys: Sequence[Key], label_keys: Sequence[Key]) -> str:
    """Return a sentence on how the ids of the two sides differ, if most are alike otherwise."""
    ways: dict[str, Callable[[str], str]] = {
        "They differ only in case, punctuation or leading zeros.": loosely,
        "They differ in their endings, so they may be different samples of the same people.": lambda text: re.sub(
            r"(?<=\d)[-._ ]?[A-Za-z]\w*$|(?<=\d)[-._ ]\d+$", "", text
        ),
    }
    for (cause, plain), data, labels in product(ways.items(), data_keys[:2], label_keys[:2]):
        ours, theirs = set(map(plain, data.rows)), set(map(plain, labels.rows))
        if 2 * len(ours & theirs) > max(2, min(len(ours), len(theirs))):
            return f" {cause}"
    for data, labels in product(data_keys[:2], label_keys[:2]):
        within = Counter(id for _, id in ids_in(data.rows, labels.rows))
        if 2 * len(within) > len(labels.rows) and max(within.values()) > 1:
            return " Several of the data's ids hold the same id of the labels: give the labels a row for each."
    return ""


def _refuse_off_by_one(match: Match, data_name: str, labels_name: str) -> None:
    """Raise if one side counts samples from 0, as AnnData and pandas do, and the other from 1."""
    ours = set(filter(str.isdecimal, match.data.rows))
    theirs = set(filter(str.isdecimal, match.labels.rows))
    count = len(ours)
    for lower, higher in ((ours, theirs), (theirs, ours)):
        if lower - higher == {"0"} and higher - lower == {str(count)} and lower == {*map(str, range(count))}:
            raise UserError(
                f"Of {match}, one counts from 0 and the other from 1, so samples would get their neighbours' labels. "
                f"Give {data_name} and {labels_name} the same ids."
            )


def _disagree(one: Match, other: Match) -> bool:
    if (one.data.position is None) != (other.data.position is None):
        return True
    return bool(np.any((one.label_rows != other.label_rows) & (one.label_rows >= 0) & (other.label_rows >= 0)))


def r_name(text: str) -> str:
    """Return the name as R's make.names gives it, which read.table applies to a header.

    >>> [r_name(name) for name in ("HLA-A", "7SK", ".a-b", ".5x", "_a", "", "if")]
    ['HLA.A', 'X7SK', '.a.b', 'X.5x', 'X_a', 'X', 'if.']
    """
    name = re.sub(r"[^\w.]", ".", text if re.match(r"[^\W\d_]|\.(?!\d)", text) else f"X{text}")
    return f"{name}." if _RESERVED_IN_R.fullmatch(name) else name


def make_key(name: str, values: pd.Series | list[str], position: int | None) -> Key:
    return Key(name, clean_texts(field_texts(values)), position)


def keys_of_data(table: Table, request: Request) -> list[Key]:
    """Return the columns of a table, and its header, that may hold sample ids."""
    if table.facts is not None:
        indexed = (
            [] if isinstance(table.facts.index, pd.RangeIndex) else [make_key(FORMAT_IDS, list(table.facts.index), 0)]
        )
        columns = _column_keys(table.facts.items(), request.target, leading=0)
        others = [
            key for key in columns if not indexed or key.ids != indexed[0].ids or _is_named(key, request.id_column)
        ]
        return [*indexed, *others]
    header = make_key("", table.names, None)
    is_companion = companions(table.names)
    if _FEWEST_COMPANIONS <= is_companion.sum() < len(table.names) - _FEWEST_COMPANIONS:
        header.ids = ["" if is_one else name for name, is_one in zip(header.ids, is_companion, strict=True)]
    if request.transpose:
        return [header]
    asked = {name.casefold() for name in request.as_typed}
    with_words = np.flatnonzero(table.count_words() > len(table.numbers) / 2)[:_MOST_TEXT_COLUMNS_TO_TRY].tolist()
    named = [at for at in table.exact if ID.fullmatch(table.names[at]) or table.names[at].casefold() in asked]
    positions = sorted({0, *table.ids, *named, *with_words})
    keys = _column_keys(
        ((table.names[at], table.column(at)) for at in positions), request.target, 1 + len(table.ids[1:])
    )
    for key in keys:
        key.position = positions[key.position or 0]
    return [*keys[:1], header, *keys[1:]]


def keys_of_labels(frame: pd.DataFrame, target: str | None, data_keys: list[Key]) -> list[Key]:
    """Return the columns of the labels that may hold sample ids."""
    return _column_keys(frame.items(), target, leading=2 if has_families(data_keys) else 1)


def _column_keys(columns: Iterable[tuple[str, pd.Series]], target: str | None, leading: int) -> list[Key]:
    """Return columns of text, and those of numbers that come first or have an id's name: ages could match by chance."""
    keys = [make_key(name, values, position) for position, (name, values) in enumerate(columns)]
    by_name = {key.name.lstrip("#"): key for key in keys}
    chosen = [
        key
        for position, key in enumerate(keys)
        if not _is_named(key, target) and key.name not in _NEVER_KEYS
        if position < leading
        or ID.fullmatch(key.name)
        or SAMPLE_ID.fullmatch(key.name)
        or parse_fields(key.ids)[1].any()
    ]
    if {"FID", "IID"} <= by_name.keys():
        for name, mark in (("FID and IID", " "), ("FID_IID", "_")):  # PLINK heads a .traw file with the second
            both = [mark.join(ids) for ids in zip(by_name["FID"].ids, by_name["IID"].ids, strict=True)]
            chosen.append(Key(name, both, by_name["IID"].position))
    return chosen


def has_families(keys: Collection[Key]) -> bool:
    return any(key.name == "FID and IID" for key in keys)


def narrowed(data: list[Key], labels: list[Key], id_column: str | None) -> tuple[list[Key], list[Key]]:
    """Return, on each side, the key that the user names, or else all that are more than row numbers."""
    if id_column and not any(_is_named(key, id_column) for key in (*data, *labels)):
        hint = suggestion(id_column, [key.name for key in (*data, *labels) if key.name])
        raise UserError(f"Neither the data nor the labels have a column of ids named {id_column!r}. {hint}")

    def narrow(keys: list[Key]) -> list[Key]:
        return [key for key in keys if _is_named(key, id_column)] or [key for key in keys if not key.counts_rows]

    return narrow(data), narrow(labels)


def _is_named(key: Key, name: str | None) -> bool:
    return bool(name) and key.name.casefold() == str(name).casefold()
