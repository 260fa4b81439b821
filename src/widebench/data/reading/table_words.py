"""Reads the words and codes among a table's numbers: as missing values, as bounds, or as lying beyond a limit."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from widebench.data.detection import ABOVE, BELOW, is_gap
from widebench.data.findings import Answer, Finding, question
from widebench.data.reading.limit_words import (
    Side,
    is_of_pcr,
    is_on_another_scale,
    look_like_amounts,
    look_like_cycles,
    means_no_number,
    names_cycles,
    seem_cut_off_above,
    side_of,
    stated_bound,
)
from widebench.data.reading.missing import UNKNOWN, Declared, bounds_finding, limits_finding, tally
from widebench.data.reading.tables.table import Table, as_float32, is_word, row_blocks, word_places
from widebench.errors import counted, listed

Meaning = Side | Literal["missing", "bound"]

_GAP = "NA"
_MOST_WORDS_FOR_NO_NUMBER = 10
_MOST_COLUMNS_TO_JUDGE_BY = 500
_VALUES: dict[Meaning, np.float32] = {"below": BELOW, "above": ABOVE, "missing": np.float32("nan")}


def read_words(table: Table, declared: Declared, where: str, others: Collection[int] = (), prefix: str = "") -> None:
    """Give each word among the table's numbers its value, in place, and say so.

    The columns of `others` are no features, so nothing is said of them. Options put `prefix` before its names.
    """
    counts = _words_among_numbers(table, declared)
    special = _special_fields(table, declared)
    if (counts or special or declared.columns()) and not table.numbers.flags.writeable:
        table.numbers = table.numbers.copy()
    found: dict[Meaning, Counter[str]] = defaultdict(Counter)
    _read_special_fields(table, special, found)
    _read_codes_of_columns(table, declared, prefix, found)
    said = {place: {at: n for at, n in columns.items() if at not in others} for place, columns in counts.items()}
    meanings = _meanings(table, said, declared, where)
    values = np.zeros(len(table.words), np.float32)
    for place, meaning in meanings.items():
        word = table.words[place]
        bound = stated_bound(word)
        values[place] = as_float32(np.array(bound[1])) if bound and meaning == "bound" else _VALUES[meaning]
        found[meaning][word] += sum(said[place].values())
    for position, places in _by_column(counts).items():
        column = table.numbers[:, position]
        fields = word_places(column)
        is_read = np.isin(fields, places)
        column[is_read] = values[fields[is_read]]
    if missing := +found["missing"]:
        table.notes.append(f"Read {counted(missing.total(), 'value')} as missing: {tally(missing)}.")
    table.findings += bounds_finding(+found["bound"], where) + limits_finding(+found["below"], +found["above"], where)
    table.limit_words = {"below": list(+found["below"]), "above": list(+found["above"])}


def _words_among_numbers(table: Table, declared: Declared) -> dict[int, dict[int, int]]:
    """Return how often each word that stands for a value is in each column, by the word's place in the table's list."""
    counts: dict[int, dict[int, int]] = defaultdict(dict)
    natures: dict[int, tuple[bool, bool]] = {}
    for position in np.flatnonzero(table.count_words()).tolist():
        column = table.numbers[:, position]
        fields, has_numbers = word_places(column), not np.isnan(column).all()
        places, times = (array.tolist() for array in np.unique(fields[fields >= 0], return_counts=True))
        if len(places) > _MOST_WORDS_FOR_NO_NUMBER and not has_numbers:
            continue
        for place in set(places) - natures.keys():
            natures[place] = _nature(table.words[place], declared)
        # Without any number, "<50" beside "50+" is a band.
        if has_numbers or all(natures[place][0] for place in places) or _is_one_bound(table, places):
            for place, count in zip(places, times, strict=True):
                if any(natures[place]):
                    counts[place][position] = count
    return counts


def _nature(word: str, declared: Declared) -> tuple[bool, bool]:
    """Return whether a word stands for a value in any column, and whether it does among numbers."""
    return bool(declared.meaning(word) or means_no_number(word)), bool(UNKNOWN.fullmatch(word) or stated_bound(word))


def _is_one_bound(table: Table, places: list[int]) -> bool:
    """Return whether a column holds nothing but one bound, as that of a single sample or a rare analyte may."""
    return len(places) == 1 and stated_bound(table.words[places[0]]) is not None


def _by_column(counts: Mapping[int, Mapping[int, int]]) -> dict[int, list[int]]:
    places = defaultdict(list)
    for place, columns in counts.items():
        for position in columns:
            places[position].append(place)
    return places


def _special_fields(table: Table, declared: Declared) -> dict[str, Meaning]:
    """Return the meaning of each number that stands for something else, and under "NA" that of a gap."""
    meanings: dict[str, Meaning] = dict.fromkeys(table.undetected, "below")
    meanings |= {np.format_float_positional(number, trim="-"): means for number, means in declared.numbers().items()}
    if (of_gaps := declared.meaning(_GAP) or meanings.get(_GAP, "missing")) != "missing":
        return meanings | {_GAP: of_gaps}
    return {text: meaning for text, meaning in meanings.items() if text != _GAP}


def _read_special_fields(table: Table, meanings: Mapping[str, Meaning], found: dict[Meaning, Counter[str]]) -> None:
    def fields_with(text: str, block: NDArray) -> NDArray[np.bool_]:
        if text != _GAP:
            return block == as_float32(np.array(float(text)))
        was_measured = ~np.isnan(block).all(1, keepdims=True)
        return is_gap(block) & ~is_word(block) & was_measured

    for part in row_blocks(table.numbers) if meanings else ():
        block = table.numbers[part]
        for text, is_field in {text: fields_with(text, block) for text in meanings}.items():
            block[is_field] = _VALUES[meanings[text]]
            found[meanings[text]][text] += int(is_field.sum())


def _read_codes_of_columns(table: Table, declared: Declared, prefix: str, found: dict[Meaning, Counter[str]]) -> None:
    named = declared.columns()
    for position, name in enumerate(table.names if named else ()):
        for spelling in {name.casefold(), f"{prefix}{name}".casefold()} & named:
            for number, meaning in declared.in_column(spelling).numbers().items():
                is_code = table.numbers[:, position] == as_float32(np.array(number))
                table.numbers[is_code, position] = _VALUES[meaning]
                found[meaning][f"{prefix}{name}={number:g}"] += int(is_code.sum())


def _meanings(
    table: Table, counts: Mapping[int, Mapping[int, int]], declared: Declared, where: str
) -> dict[int, Meaning]:
    """Return what each word means. One whose side is in doubt is missing, and the table gets a question."""
    meanings: dict[int, Meaning] = {}
    for place in counts:
        word = table.words[place]
        if meaning := declared.meaning_among_numbers(word):
            meanings[place] = meaning
        elif bound := stated_bound(word):
            beside = table.numbers[:, list(counts[place])[:_MOST_COLUMNS_TO_JUDGE_BY]]
            meanings[place] = bound[0] if np.isnan(bound[1]) or is_on_another_scale(word, beside) else "bound"
        elif not side_of(word, of_cycles=False, of_features=True) or not counts[place]:
            meanings[place] = "missing"
    if not (sided := {place: table.words[place] for place in counts if place not in meanings}):
        return meanings
    in_columns = sum((Counter(counts[place]) for place in sided), Counter[int]())
    of_cycles = _are_cycles(table, in_columns, any(map(is_of_pcr, sided.values())))
    if of_cycles is None:
        table.findings.append(_which_side(list(sided.values()), where))
        return meanings | dict.fromkeys(sided, "missing")
    for place, word in sided.items():
        meanings[place] = side_of(word, of_cycles=of_cycles, of_features=True) or "missing"
    return meanings


def _are_cycles(table: Table, counts: Counter[int], has_word_of_pcr: bool) -> bool | None:
    """Return whether the columns with so many values beyond a limit are PCR cycles, or None if that is in doubt."""
    positions = sorted(counts)[:_MOST_COLUMNS_TO_JUDGE_BY]
    values: NDArray = table.numbers[:, positions]
    if names_cycles(table.quantity) or 2 * sum(names_cycles(table.names[at]) for at in positions) > len(positions):
        return True
    if has_word_of_pcr:
        if look_like_cycles(values) or (np.isnan(values).all() and look_like_cycles(table.numbers)):
            return True
        return False if look_like_amounts(values) else None
    if look_like_cycles(values) and seem_cut_off_above(values, [counts[at] for at in positions]):
        return None
    return False


def _which_side(words: list[str], where: str) -> Finding:
    typed = ",".join(words)
    return question(
        "beyond_limit",
        f"{where}: {listed(map(repr, words))} stands among the numbers, and it is unclear on which side of them. "
        "Where nothing was detected, a Ct or a delta Ct is high, but an amount is low.",
        Answer("If it is higher than any measured value", ("--above-limit", typed)),
        Answer("If it is lower", ("--below-limit", typed)),
        Answer("If the value is just unknown", ("--missing", typed)),
    )
