"""Words that stand for a missing value or for one beyond a limit, in a target, a covariate, a time or an event."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress, filterfalse
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.detection import ABOVE_TEXT, BELOW_TEXT
from widebench.data.findings import Answer, Finding, accepting, question
from widebench.data.options import ReadOptions
from widebench.data.reading.limit_words import (
    Side,
    is_on_another_scale,
    means_no_number,
    names_cycles,
    side_of,
    stated_bound,
)
from widebench.data.reading.tables.fields import parse_fields
from widebench.data.reading.targets import MOST_CLASSES_CODED_AS_NUMBERS, as_text, lost_classes
from widebench.errors import counted, listed

# INSDC's terms, those of cBioPortal and the GDC, and what people type.
_UNKNOWN_WORDS = (
    r"unk(nown)?|missing([ _](data|value)|:.*)?|unspecified|unavailable|unrecorded|unreported|unsure"
    r"|no[ _](data|information|answer)|not[ _.-]?(yet )?(collected|provided|applicable|available|reported|recorded"
    r"|known|specified|stated|determined|done|evaluated|assessed|measured|tested|given|sure|answered|asked|disclosed)"
    r"|(do not|don.?t) know|(prefer(s|red)? not|declined?|refused?) to (answer|say|state)|tbd|to be determined|pending"
    r"|discrepancy|restricted[ _]access|n\.a\.?"
)
UNKNOWN = re.compile(
    rf"(?i)[\[(]?(({_UNKNOWN_WORDS})(( ?[/,;-] ?| or )({_UNKNOWN_WORDS}|n/?a))*"
    r"|'?--+|\?+|\.|#(value!|ref!|num!|div/0!))[\])]?"
)
_PARTLY_UNKNOWN = re.compile(r"(?i)(.*[\W_])?unknown([\W_].*)?")  # "unknown primary" is a diagnosis
NINES = (-99999, -9999, -999, -99, -9, 99, 999, 9999, 99999, 999999)  # the usual codes for unknown
_MOST_WORDS_TO_TYPE = 4
_SIGNS = "<>≤≥"
_TEXTS: dict[str, str] = {"below": BELOW_TEXT, "above": ABOVE_TEXT, "missing": ""}


@dataclass(frozen=True)
class Declared:
    """The words and numbers that --missing, --below-limit and --above-limit name. The first of these wins."""

    missing: Sequence[str] = ()
    below: Sequence[str] = ()
    above: Sequence[str] = ()

    @classmethod
    def of(cls, options: ReadOptions) -> Self:
        return cls(options.missing or (), options.below_limit or (), options.above_limit or ())

    def in_column(self, name: str) -> Self:
        """Return what holds for one column. An entry such as 'age=99' holds for that column alone.

        That ND is low among the features says nothing of a clinical column, where it may be "not done".
        """

        def named(given: Sequence[str]) -> list[str]:
            parts = (entry.rpartition("=") for entry in given)
            return [value for column, _, value in parts if column and column.casefold() == name.casefold()]

        below, above = ([*filterfalse(means_no_number, side), *named(side)] for side in (self.below, self.above))
        return type(self)([*self.missing, *named(self.missing)], below, above)

    def columns(self) -> set[str]:
        """Return the names, without their case, that stand before = in any entry."""
        entries = (*self.missing, *self.below, *self.above)
        return {entry.rpartition("=")[0].casefold() for entry in entries} - {""}

    def meaning(self, word: str) -> Side | Literal["missing"] | None:
        """Return what a word has been declared to be, if anything."""
        if _is_given(word, self.missing):
            return "missing"
        if word == BELOW_TEXT or _is_given(word, self.below):
            return "below"
        return "above" if word == ABOVE_TEXT or _is_given(word, self.above) else None

    def meaning_among_numbers(self, word: str) -> Side | Literal["missing"] | None:
        """Return the same, where '<*' in --missing stands for all that begin with <. As a level, "<50" is a band."""
        return "missing" if word[0] in _SIGNS and f"{word[0]}*" in self.missing else self.meaning(word)

    def numbers(self) -> dict[float, Side | Literal["missing"]]:
        """Return what each number among them has been declared to be."""
        meanings: dict[float, Side | Literal["missing"]] = dict.fromkeys(_numbers(self.above).tolist(), "above")
        meanings |= dict.fromkeys(_numbers(self.below).tolist(), "below")
        return meanings | dict.fromkeys(_numbers(self.missing).tolist(), "missing")


def _is_given(word: str, given: Sequence[str]) -> bool:
    return any(word.casefold() == text.strip().casefold() for text in given)


def _numbers(given: Sequence[str]) -> np.ndarray:
    numbers = parse_fields(list(given))[0]
    return numbers[~np.isnan(numbers)]


def _labels_in(entries: Sequence[str]) -> list[str]:
    """Return all that entries of --classes and --positive may name."""
    return [part for entry in entries for part in (entry, *entry.split(","), *re.split("[,+=]", entry))]


def known_targets(target: pd.Series, given: Sequence[str], wanted: Sequence[str]) -> tuple[pd.Series, list[str]]:
    """Return the target without the words for unknown, and a note. The `wanted` labels stay classes."""
    labels = sorted(filter(None, set(as_text(target.drop_duplicates()).tolist())))
    numbers, is_word = parse_fields(labels)
    words = [label for label, word in zip(labels, is_word, strict=True) if word or UNKNOWN.fullmatch(label)]
    unknown = set(filter(UNKNOWN.fullmatch, words))
    if len(labels) - len(words) > MOST_CLASSES_CODED_AS_NUMBERS:  # as a class, ND may be "not diabetic"
        unknown |= {word for word in words if means_no_number(word) or stated_bound(word)}
    if len(labels) - len(unknown) < 2:  # then whether it is known is the question
        unknown = set()
    asked = _labels_in(wanted)
    unknown = {word for word in unknown if not _is_given(word, asked)} | {w for w in words if _is_given(w, given)}
    # An intensity of 0 may be missing, but the class 0 is not.
    unknown |= set(compress(labels, np.isin(numbers, _numbers(given)) & (numbers != 0)))
    if not unknown:
        return target, []
    text = as_text(target)
    is_unknown = np.isin(text, list(unknown))
    note = f"Read as no target: {tally(Counter(text[is_unknown].tolist()))}."
    return target.astype(object).mask(is_unknown), [note]


def bounded_targets(target: pd.Series, name: str, declared: Declared, where: str) -> tuple[pd.Series, list[Finding]]:
    """Return a measured target with each value beyond a limit at that limit, and findings that say so.

    Where the word gives no number, the limit is the least or the greatest target that was measured.
    """
    text = as_text(target)
    numbers, is_word = parse_fields(text.tolist())
    if len(np.unique(measured := numbers[~np.isnan(numbers)])) <= MOST_CLASSES_CODED_AS_NUMBERS:
        return target, []
    ends = {BELOW_TEXT: measured.min(), ABOVE_TEXT: measured.max()}
    read = {word: _among_numbers(word, name, declared) for word in np.unique(text[is_word]).tolist()}
    limits = {word: ends.get(field, field) for word, field in read.items() if field in ends or field not in ("", word)}
    if not limits:
        return target, []
    found = Counter(text[np.isin(text, list(limits))].tolist())
    message = (
        f"{where}: read {counted(found.total(), 'target')} beyond a limit as that limit, or as the nearest measured "
        f"value: {tally(found)}. ({_undoing(found)} leaves those samples out.)"
    )
    for word, limit in limits.items():
        target = target.astype(object).mask(text == word, float(limit))
    doubts = _doubtful_bounds((word for word in limits if read[word] not in ends), numbers, name, where)
    return target, doubts or [Finding("beyond_limit", "info", message, "fix")]


def doubtful_targets(target: pd.Series, missing: Sequence[str], where: str) -> list[Finding]:
    """Return questions on classes that may mean unknown, and on an NA that may be a class."""
    labels = sorted(filter(None, set(as_text(target.drop_duplicates()).tolist())))
    findings = []
    if len(labels) > 2 and (doubtful := list(filter(_PARTLY_UNKNOWN.fullmatch, labels))):
        findings.append(
            question(
                "doubtful_target",
                f"{where}: the target has {listed(map(repr, doubtful))}. Is that a class?",
                accepting("doubtful_target", "If it is"),
                Answer("If it means unknown", ("--missing", ",".join(doubtful))),
            )
        )
    if labels and all(re.fullmatch("[A-Z]{2}", label) for label in labels):
        findings += lost_classes(target[target.isin(["NA"])], labels, missing, where, surely_missing=())
    return findings


def declared_covariates(
    values: pd.Series, name: str, declared: Declared, levels: Sequence[str] | None = None
) -> tuple[NDArray[np.str_], list[str]]:
    """Return a covariate's fields with the words for unknown, and those that are declared, replaced, and a note."""
    text, declared = as_text(values), declared.in_column(name)
    fields = np.unique(text[text != ""]).tolist()
    meaning = declared.meaning_among_numbers if _has_many_numbers(fields, levels) else declared.meaning
    read = {word: _TEXTS[means] for word in compress(fields, parse_fields(fields)[1]) if (means := meaning(word))}
    return _replaced(text, read | dict.fromkeys(_unknown(fields, declared.missing), ""), name)


def known_covariates(
    values: pd.Series, name: str, declared: Declared, levels: Sequence[str] | None = None
) -> tuple[NDArray[np.str_], list[str]]:
    """Return a covariate's fields, and a note of those that mean unknown, which become empty.

    Among numbers, a bound becomes its number, and a word for beyond a limit `BELOW_TEXT` or `ABOVE_TEXT`. For new
    samples, `levels` are those of training, which are none if it is a number.
    """
    text, notes = declared_covariates(values, name, declared, levels)
    fields = np.unique(text[text != ""]).tolist()
    numbers, is_word = parse_fields(fields)
    words = list(compress(fields, is_word))
    # Beside a few numbers, ">3" is the last of some bands. Among levels, ND may be "not diabetic".
    has_only_limits = not levels and not np.isnan(numbers).all() and all(map(_is_beyond_a_limit, words))
    if not (has_only_limits or _has_many_numbers(fields, levels)):
        return text, notes
    text, more = _replaced(text, {word: _among_numbers(word, name, Declared()) for word in words}, name)
    return text, notes + more


def _has_many_numbers(fields: list[str], levels: Sequence[str] | None) -> bool:
    if levels is not None:  # a few new samples cannot show what kind of column it is
        return not levels
    return int(np.count_nonzero(~np.isnan(parse_fields(fields)[0]))) > MOST_CLASSES_CODED_AS_NUMBERS


def covariate_findings(written: NDArray[np.str_], read: NDArray[np.str_], name: str, where: str) -> list[Finding]:
    """Return findings on the fields that `known_covariates` has read as bounds, or as beyond a limit."""
    is_below, is_above = read == BELOW_TEXT, read == ABOVE_TEXT
    is_bound = (read != written) & (read != "") & ~is_below & ~is_above
    below, above, bounds = (Counter(written[rows].tolist()) for rows in (is_below, is_above, is_bound))
    what = f" of the covariate {name!r}"
    doubts = _doubtful_bounds(bounds, parse_fields(written.tolist())[0], name, where)
    return (doubts or bounds_finding(bounds, where, what)) + limits_finding(below, above, where, what)


def _doubtful_bounds(words: Iterable[str], numbers: NDArray, name: str, where: str) -> list[Finding]:
    """Return a question on each bound that does not fit the numbers of a clinical column."""
    return [
        question(
            "beyond_limit",
            f"{where}: {word!r} in {name!r} lies beyond most of its numbers, so it may be in another unit or unlogged.",
            Answer(f"If it is {bound[0]} any measured value", (f"--{bound[0]}-limit", word)),
            Answer("To read it as missing", ("--missing", word)),
        )
        for word in words
        if (bound := stated_bound(word)) and is_on_another_scale(word, numbers)
    ]


def _is_beyond_a_limit(word: str) -> bool:
    return word in (BELOW_TEXT, ABOVE_TEXT) or means_no_number(word)


def _among_numbers(word: str, name: str, declared: Declared) -> str:
    """Return the field that stands for a word in a clinical column of numbers."""
    if meaning := declared.meaning_among_numbers(word):
        return _TEXTS[meaning]
    if bound := stated_bound(word):
        return _TEXTS[bound[0]] if np.isnan(bound[1]) else repr(bound[1])
    if means_no_number(word):
        return _TEXTS[side_of(word, of_cycles=names_cycles(name), of_features=False) or "missing"]
    return word


def _replaced(text: NDArray[np.str_], read: dict[str, str], name: str) -> tuple[NDArray[np.str_], list[str]]:
    """Return the fields with some replaced, and a note of those that became empty."""
    lost = Counter(field for field in text.tolist() if read.get(field) == "")
    notes = [f"Read as missing in {name!r}: {tally(lost)}."] if lost else []
    return np.array([read.get(field, field) for field in text.tolist()], dtype=str), notes


def bounds_finding(found: Counter[str], where: str, what: str = "") -> list[Finding]:
    """Return the finding that so many of these words were read as the bounds that they state, if any were."""
    message = (
        f"{where}: read {counted(found.total(), 'value')}{what} as the bound that is written: {tally(found)}. "
        f"({_undoing(found)} undoes this.)"
    )
    return [Finding("beyond_limit", "info", message, "fix")] if found else []


def limits_finding(below: Counter[str], above: Counter[str], where: str, what: str = "") -> list[Finding]:
    """Return the finding that so many of these words were read as lying beyond a limit, if any were."""
    sides = [
        f"{counted(found.total(), 'value')}{what} as {how} than any that was measured: {tally(found)}"
        for how, found in (("lower", below), ("higher", above))
        if found
    ]
    message = (
        f"{where}: read {'; and '.join(sides)}. Each fit fills them in from its training rows. "
        f"({_undoing(below + above)} undoes this.)"
    )
    return [Finding("beyond_limit", "info", message, "fix")] if sides else []


def _undoing(found: Counter[str]) -> str:
    """Return the option that makes these words plainly missing."""
    words = list(found)
    if len(words) > _MOST_WORDS_TO_TYPE or any("," in word for word in words):
        words = [f"{word[0]}*" if word[0] in _SIGNS else word for word in words]
    return f"--missing {shlex.quote(','.join(dict.fromkeys(words)))}"


def known_events(values: pd.Series, given: Sequence[str], wanted: Sequence[str]) -> NDArray[np.str_]:
    """Return the fields of an event's column, empty where they mean unknown and are not `wanted` as the event."""
    text = as_text(values)
    unknown = [field for field in _unknown(np.unique(text).tolist(), given) if not _is_given(field, wanted)]
    return np.where(np.isin(text, unknown), "", text)


def known_times(values: pd.Series, given: Sequence[str]) -> pd.Series:
    """Return the times without the words and codes for unknown."""
    text = as_text(values)
    return values.mask(np.isin(text, _unknown(np.unique(text).tolist(), given)))


def _unknown(fields: list[str], given: Sequence[str]) -> list[str]:
    """Return the fields that mean unknown. An intensity of 0 may be missing, but a code or a time of 0 is not."""
    numbers = parse_fields(fields)[0]
    is_code = np.isin(numbers, _numbers(given))
    return [
        field
        for field, number, coded in zip(fields, numbers, is_code, strict=True)
        if number != 0 and (coded or UNKNOWN.fullmatch(field) or _is_given(field, given))
    ]


def tally(counts: Counter[str]) -> str:
    """Return the words, commonest first, each with its count."""
    return listed(f"{word!r} ({count:,})" for word, count in counts.most_common())
