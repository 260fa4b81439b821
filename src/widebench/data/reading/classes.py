"""--classes: which labels take part, and which are merged into one class, as in 'cancer=mTCC+sTCC,Normal'."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.reading.rows import rows_equal_to, rows_with
from widebench.data.reading.tables.frames import field_texts
from widebench.data.reading.targets import as_text, clean_texts
from widebench.errors import UserError, listed


class ChosenClasses(NamedTuple):
    """A target after --classes."""

    target: pd.Series  # with the names of the merged classes
    labels: list[str]  # those of its labels that take part
    merged: dict[str, tuple[str, ...]]  # each new class, with its labels as the table spells them
    unchosen: tuple[str, ...]

    @property
    def notes(self) -> list[str]:
        return [f"The class {name!r} is {listed(map(repr, labels), most=30)}." for name, labels in self.merged.items()]


def choose_classes(target: pd.Series, entries: Sequence[str], where: str) -> ChosenClasses:
    """Return the target as the entries of --classes make it, or raise `UserError` if they do not fit it.

    Text is a label of the table before it is anything else, so labels may hold commas, + and =.

    >>> choose_classes(pd.Series(["ER+", "HER2+", "TN", "?"]), ["positive=ER++HER2+,TN"], "cohort").target.tolist()
    ['positive', 'positive', 'TN', '?']
    """
    if not entries:
        return ChosenClasses(target, [], {}, ())
    labels = _Labels(target, f"The target of {where}")
    names = np.full(len(target), None, object)
    merged: dict[str, list[str]] = {}
    for name, members in (chosen for entry in entries for chosen in labels.classes_in(entry)):
        rows_with(target, members, labels.what)  # refuses a label that no row has
        rows = np.any([_rows_of(target, member, labels.what) for member in members], axis=0)
        if len(twice := labels.text[rows & pd.notna(names) & (names != (name or ""))]):
            raise UserError(f"--classes puts {str(twice[0])!r} into two classes. Name each label once.")
        names[rows] = name or ""
        if name:
            merged[name] = list(dict.fromkeys([*merged.get(name, ()), *labels.text[rows].tolist()]))
    classes = {name: tuple(members) for name, members in merged.items()}
    renamed = merge_classes(target, classes)
    chosen = np.unique(as_text(renamed)[pd.notna(names)]).tolist()
    return ChosenClasses(renamed, chosen, classes, tuple(sorted(set(as_text(renamed).tolist()) - {"", *chosen})))


def merge_classes(target: pd.Series, merged: Mapping[str, Sequence[str]]) -> pd.Series:
    """Return the target with each label of a merged class renamed. Any of those labels may be absent."""
    if not merged:
        return target
    renamed = target.astype(object)
    for name, labels in merged.items():
        for label in labels:
            renamed = renamed.mask(_rows_of(target, label, "The target"), name)
    return renamed


def _rows_of(target: pd.Series, label: str, what: str) -> NDArray[np.bool_]:
    """Return the rows with a label. One such as Null, which would be read as missing, is matched as it is written."""
    if clean_texts([label]) == [""]:
        return _as_written(target) == label.strip()
    return rows_equal_to(target, label, what)


def _as_written(target: pd.Series) -> NDArray[np.str_]:
    return np.array([field.strip() for field in field_texts(target)], dtype=str)


class _Labels:
    """A target's labels, which settle how the text of --classes divides."""

    def __init__(self, target: pd.Series, what: str) -> None:
        self.text, self.what = _as_written(target), what
        self._distinct = target.drop_duplicates()

    def classes_in(self, entry: str) -> list[tuple[str | None, list[str]]]:
        """Return each class that an entry names: its new name, if it has one, and its labels."""
        parts, classes = entry.split(","), []
        while parts:
            runs = (",".join(parts[:end]) for end in range(len(parts), 0, -1))  # the longest first
            run, found = next(((run, found) for run in runs if (found := self._one_class(run))), (parts[0], None))
            classes.append(found or self._unknown_class(run))
            del parts[: run.count(",") + 1]
        return classes

    def _one_class(self, text: str) -> tuple[str | None, list[str]] | None:
        if self._has(text):
            return None, [text]
        for at in (at for at, sign in enumerate(text) if sign == "="):
            name = text[:at].strip()
            if name and "," not in name and (members := self._members(text[at + 1 :])):
                return name, members
        return None

    def _members(self, text: str) -> list[str] | None:
        """Return the labels that the text joins with +, or None if it is not made of labels."""
        if self._has(text):
            return [text]
        for at in (at for at, sign in enumerate(text) if sign == "+"):
            if self._has(text[:at]) and (rest := self._members(text[at + 1 :])):
                return [text[:at], *rest]
        return None

    def _unknown_class(self, text: str) -> tuple[str | None, list[str]]:
        """Return the plainest reading of text that fits no label, so that `rows_with` can say which is misspelt."""
        name, is_named, members = text.partition("=")
        if is_named and name.strip() and members.strip("+ "):
            return name.strip(), [member for member in members.split("+") if member.strip()]
        if joined := self._members(text):
            raise UserError(f"Give the merged class a name, as in --classes 'NAME={'+'.join(joined).strip()}'.")
        return None, [text]

    def _has(self, label: str) -> bool:
        with suppress(UserError):
            return bool(label.strip() and _rows_of(self._distinct, label, self.what).any())
        return False
