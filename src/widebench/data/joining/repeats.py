"""Labels with several rows for an id: one for each endpoint, visit or treatment."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.findings import Answer, Identifying, OpenQuestions, question, revealed, sentence
from widebench.data.joining.ids import Key, Match, loosely
from widebench.data.reading.missing import UNKNOWN
from widebench.data.reading.rows import Condition
from widebench.data.reading.samples import Samples
from widebench.data.reading.tables.table import Request, Table, columns_named
from widebench.data.reading.targets import as_text
from widebench.errors import UserError, counted, listed

_VISIT = re.compile(
    r"(?i)(.*[ _.-]|a)?(visit|viscode|time[ _.-]?point|event_name|occasion|wave|session|cycle|week|day|month)"
    r"([ _.-]?(n|no|num|number|name|id|code))?"
)
_ENDPOINT = re.compile(r"(?i).*(param|endpoint|outcome|testcd|etype|event_?type|measure|variable).*")
_MOST_ANSWERS = 8
_WHOLE = re.compile(r"(?<=\d)\.0+$")


def by_visit(match: Match, table: Table, frame: pd.DataFrame, request: Request) -> tuple[Match, str] | None:
    """Return the match of id and visit together, and the visit's column, if both files have a row for each visit."""
    is_in_header = table.facts is None and match.data.position is None
    if is_in_header or not frame.columns.is_unique or len(match.labels.rows) == sum(map(bool, match.labels.ids)):
        return None

    def with_visits(key: Key, ids: list[str], column: pd.Series) -> Key:
        visits = (loosely(_WHOLE.sub("", text)) for text in as_text(column).tolist())
        return Key(key.name, [id and f"{id} at {visit}" for id, visit in zip(ids, visits, strict=True)], key.position)

    for name in filter(_VISIT.fullmatch, frame.columns):
        if name in (request.target, request.event) or (column := Samples(table, "").peek_if_one(name)) is None:
            continue
        ours = with_visits(match.data, [match.partners.get(id, "") for id in match.data.ids], column)
        theirs = with_visits(match.labels, match.labels.ids, frame[name])
        if len(theirs.rows) > len(match.labels.rows):
            if not (shared := ours.rows.keys() & theirs.rows.keys()):
                raise UserError(f"The data and the labels have no {name!r} in common. Spell the visits alike.")
            return Match(ours, theirs, {text: text for text in shared}), name
    return None


def one_row_each(
    frame: pd.DataFrame,
    people: Sequence[str],
    units: Sequence[str],
    request: Request,
    conditions: Sequence[Condition],
    where: str,
) -> tuple[pd.DataFrame, list[str]]:
    """Return the labels with all the rows of each unit made alike, and notes.

    `people` are the rows' ids, empty without a partner. A unit is an id, or one visit of it.
    --where chooses among a unit's rows first, and a blank contradicts nothing.
    """
    person, unit = (pd.Series(ids, dtype=object).where(np.array(people) != "") for ids in (people, units))
    if not person.dropna().duplicated().any():
        return frame, []
    names, frame = list(frame.columns), frame.reset_index(drop=True)
    written = frame.set_axis(range(len(names)), axis=1)
    values = written.apply(_comparable)
    varies = values.groupby(person).nunique().max() > 1

    passes, tested = np.ones(len(frame), bool), set[int]()
    for test in conditions:
        for at in columns_named(names, test.column)[:1]:
            if varies[at] or not test.value:
                passes &= test.holds(written[at], where)
                tested.add(at)
    # A unit without such a row keeps its first, which --where then leaves out and counts.
    is_failing = ~pd.Series(passes).groupby(unit).transform("any").eq(True)
    chosen = unit.notna() & (passes | (is_failing & ~unit.duplicated()))

    disputed = values[chosen].groupby(unit[chosen]).nunique() > 1
    used = [at for name in request.exact for at in columns_named(names, name)] if request.target else list(written)
    for at in used:
        if disputed[at].any():
            rows = (chosen & (unit == disputed[at].idxmax())).to_numpy()
            raise _which_rows(written, names, at, rows, unit.where(chosen), request, where)

    outcome = {at for name in (request.target, request.event) if name for at in columns_named(names, name)}
    merged = written.copy()
    for at in written:
        known = written[at].where(values[at].notna())
        # What never differs within a person, such as the age at entry, holds for all their rows.
        is_personal = not varies[at] and at not in tested and (at not in outcome or known[passes].isna().all())
        rows, owner = (person.notna(), person) if is_personal else (chosen, unit)
        fields = known[rows].dropna().groupby(owner)
        only = fields.agg(lambda texts: "; ".join(dict.fromkeys(texts))) if disputed[at].any() else fields.first()
        first = unit.map(written[at][chosen].groupby(unit).first()).fillna("")
        if at in tested:
            merged[at] = pd.Categorical(first, list(dict.fromkeys(["", *written[at]])))
        else:
            merged[at] = owner.map(only).astype(object).where(lambda fields: fields.notna(), first)
    if not unit.dropna().duplicated().any():
        return merged.set_axis(names, axis=1), []
    among = f" Of those, --where chose {int((passes & unit.notna()).sum()):,}." if tested else ""
    note = f"{where} has {counted(int(unit.count()), 'row')} for {counted(unit.nunique(), 'id')}.{among}"
    return merged.set_axis(names, axis=1), [f"{note} Each id has the only value that it is given in a column."]


def _comparable(column: pd.Series) -> pd.Series:
    """Return the fields in one case and with one spelling of a whole number, and None for blank or unknown."""
    text = pd.Series(np.char.lower(as_text(column)), dtype=object)
    plain = {field: None if not field or UNKNOWN.fullmatch(field) else _WHOLE.sub("", field) for field in set(text)}
    return text.map(plain)


def _which_rows(
    written: pd.DataFrame, names: list[str], at: int, rows: NDArray, unit: pd.Series, request: Request, where: str
) -> UserError:
    """Return the question of which rows to use, if some column tells them apart, or else an error."""
    found = listed(map(repr, dict.fromkeys(filter(None, written[at][rows]))))
    named = f"{unit[rows].iloc[0]!r} more than once, with {found} under {names[at]!r}"
    message = sentence(
        f"{where} lists ", Identifying(named, f"an id more than once, differing under {names[at]!r}"), "."
    )
    used = {
        position
        for name in (names[at], request.target, request.event)
        if name
        for position in columns_named(names, name)
    }
    telling, values = [], _comparable(written[at])
    is_slip = (values.groupby(unit).nunique() > 1).sum() == 1
    for position in () if is_slip else set(written) - used:
        levels = written[position][unit.notna()]
        if levels.nunique() <= _MOST_ANSWERS and values.groupby([unit, levels]).nunique().max() <= 1:
            telling.append(position)
    telling.sort(
        key=lambda position: (not _ENDPOINT.fullmatch(names[position]), not _VISIT.fullmatch(names[position]), position)
    )
    is_of_outcome = any(at in columns_named(names, name) for name in (request.target, request.event) if name)
    if request.event and is_of_outcome and not (telling and _ENDPOINT.fullmatch(names[telling[0]])):
        # To choose one visit would end everyone's follow-up there.
        return UserError(
            f"{revealed(message)} If its rows are visits, keep for each id the row of its first event, or else its "
            "last row. If they are endpoints, choose one with --where."
        )
    if not telling:
        return UserError(f"{revealed(message)} Keep one row for each id.")
    column, has_value = names[telling[0]], unit.notna() & values.notna()
    levels = [level for level in dict.fromkeys(written[telling[0]][has_value]) if level]
    answers = (Answer(f"To use the rows for {level!r}", ("--where", f"{column}={level}")) for level in levels)
    return OpenQuestions([question("repeated_labels", sentence(message, " Which rows are meant?"), *answers)])
