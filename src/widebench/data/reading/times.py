"""Each sample's time, where follow-up is kept in several columns: for the event, the last contact and the entry."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.findings import ALL, Answer, Finding, OpenQuestions, question
from widebench.data.names import OF_TIME, matching
from widebench.data.options import DatasetOptions
from widebench.data.reading.dates import day_numbers, is_date
from widebench.data.reading.losses import loss_question
from widebench.data.reading.missing import NINES, Declared, known_times
from widebench.data.reading.outcomes import Events, read_events, read_times
from widebench.data.reading.samples import Samples
from widebench.data.reading.tables.fields import parse_fields
from widebench.data.reading.tables.table import columns_named
from widebench.data.reading.targets import as_text
from widebench.errors import UserError, counted, listed

Mask = NDArray[np.bool_]

# These are looked for in the words of a name.
_DEATH = re.compile(r"death|dead|died|decease|vital|mortal|dth|\b(dod|os|dss|overall)\b")
_RELAPSE = re.compile(r"relaps|recur|progress|metasta|new tumou?r|\b([dper]fs|[pd]fi|d?mfs|ttp|free)\b")
_EVENT = re.compile(r"death|dead|died|decease|dth|\bdod\b|relaps|recur|progress|metasta|event|failure")
_LAST_CONTACT = re.compile(
    r"follow|contact|alive|lstalv|censor|\b(l?fup?|dlc|futime)\b|last ?(seen|visit|known|news|obs|review|fu)"
)
_ENTRY = re.compile(
    r"entry|enrol|random|\brand|inclu|recruit|baseline|start|index|diagnos|\bdx\b|surg|operat|resect|transplant"
    r"|trtsdt|consent|regist|admi|sampl|collect|biops|attend"
)
_NO_FOLLOW_UP = re.compile(r"birth|born|brth|\b(dob|age)\b|\b(year|month|day) of\b")
_DAYS_IN = {"day": 1, "week": 7, "month": 365.25 / 12, "year": 365.25}
_UNITS = {
    "day": r"days?\b",
    "week": r"weeks?\b|\bwks?\b",
    "month": r"months?\b|\b(mos?|mths?)\b",
    "year": r"years?\b|\byrs?\b",
}
_MOST_COLUMNS_TO_TRY = 100
_FEW_VALUES = 4
_NO_EVENT = (0, -1, *NINES)  # what registries write as the time of an event that did not come
_MOST, _NEARLY_ALL = 0.5, 0.9
_HAS_A_DATE = "a date"
_ALL_DATES = "Name the dates of entry, of the event and of last contact, as in --time A,B,C, or else a number of days."


@dataclass
class FollowUp:
    """The outcomes of a survival study."""

    known: Mask  # the rows that have one
    outcomes: NDArray
    statement: str
    findings: list[Finding]


def time_columns(samples: Samples, option: str) -> list[str]:
    """Return the columns that --time names. One name may itself hold a comma."""
    if "," not in option or columns_named(samples.choices(), option):
        return [option]
    return list(dict.fromkeys(name.strip() for name in option.split(",")))


def read_follow_up(samples: Samples, options: DatasetOptions, chosen: Mask, time: pd.Series | None = None) -> FollowUp:
    """Return the outcomes of the chosen rows. `time` is the first column of --time, if that is already at hand."""
    assert options.time
    assert options.event
    first, *others = time_columns(samples, options.time)
    given = {first: samples.take(first) if time is None else time} | {name: samples.take(name) for name in others}
    event, happened = samples.take(options.event), options.event_value or ()
    if not happened and _holds_dates(text := as_text(known_times(event, ())), options.event):
        given[options.event], happened = event, [_HAS_A_DATE]
        is_unknown = matching(re.compile(r"(?i)unk.*|\?+"), as_text(event).tolist())
        event = pd.Series(np.select([is_unknown, text != ""], ["", _HAS_A_DATE], "no date"))
    missing = Declared.of(options).in_column(options.event).missing
    events = read_events(event, samples.where, options.event, happened, missing, chosen)
    times, codes, findings = _Columns(samples, options, events, chosen).joined(given)
    known, outcomes, statement = events.with_times(times, codes, samples.where)
    lost = events.is_known & ~known
    sides = np.where(events.seen, "events", "censored")
    found = f"{samples.where}: {counted(int(lost.sum()), 'sample')} would be dropped for lack of a time."
    remedy = "If their times are in another column, name both, as in --time A,B."
    findings += loss_question(found, sides[lost].tolist(), sides[known].tolist(), remedy)
    if lost_events := int((lost & events.seen).sum()):
        statement += f" No time is known for {counted(lost_events, 'more event')}."
    return FollowUp(known, outcomes, statement, findings)


def kind_of_event(text: str) -> str | None:
    """Return "relapse" or "death" if a name or a label speaks of that. Relapse-free survival may count both."""
    words = _words(text)
    return "relapse" if _RELAPSE.search(words) else "death" if _DEATH.search(words) else None


def _words(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()


def _holds_dates(text: NDArray[np.str_], name: str) -> bool:
    fields = np.unique(text[text != ""]).tolist()
    return sum(is_date(field, name) for field in fields) > _MOST * len(fields)


def _share(mask: Mask) -> float:
    return float(mask.mean()) if len(mask) else 0.0


@dataclass(eq=False)
class _Column:
    """A column of times or of dates."""

    name: str
    values: NDArray[np.float64]
    is_date: bool
    codes: list[str]  # that were read as unknown

    def says(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(_words(self.name)))

    @property
    def is_of_event(self) -> bool:
        return self.says(_EVENT) and not self.says(_LAST_CONTACT)

    @property
    def is_of_last_contact(self) -> bool:
        return self.says(_LAST_CONTACT) and not self.says(_EVENT)

    @cached_property
    def unit(self) -> str | None:
        named = (unit for unit, pattern in _UNITS.items() if self.says(re.compile(pattern)))
        return "day" if self.is_date else next(named, None)

    def share_filled(self, rows: Mask) -> float:
        return _share(~np.isnan(self.values[rows]))

    def in_unit_of(self, other: "_Column") -> NDArray[np.float64]:
        return self.values * (_DAYS_IN[self.unit] / _DAYS_IN[other.unit] if self.unit and other.unit else 1)

    def restates(self, other: "_Column") -> bool:
        """Return whether it holds the other's values wherever both have one, in any unit that their names allow."""
        both = ~np.isnan(self.values) & ~np.isnan(other.values)
        units = ([_DAYS_IN[one.unit]] if one.unit else _DAYS_IN.values() for one in (self, other))
        return bool(both.any()) and any(
            np.allclose(
                self.values[both] * ours,
                other.values[both] * theirs,
                rtol=0 if ours == theirs else 0.02,  # a month may have been taken as 30 days
                atol=0.06 * ours if ours == theirs else max(ours, theirs),
            )
            for ours, theirs in product(*units)
        )


class _Columns:
    """The columns of times that a table has, and what each holds."""

    def __init__(self, samples: Samples, options: DatasetOptions, events: Events, chosen: Mask) -> None:
        self.samples, self.options, self.chosen, self.where = samples, options, chosen, samples.where
        self.seen, self.censored = events.seen, events.is_known & ~events.seen
        self.kind = kind_of_event(" ".join([options.event or "", *np.unique(events.text[events.seen]).tolist()]))

    def joined(self, given: dict[str, pd.Series]) -> tuple[NDArray[np.float64], list[str], list[Finding]]:
        """Return each sample's time, the codes that were read as unknown, and a finding if columns were joined."""
        named = [self._read(name, values) for name, values in given.items()]
        if len({column.is_date for column in named}) > 1:
            raise UserError(f"--time names both dates and numbers in {self.where}. Name only the one or the other.")
        entry = next((column for column in named if self._is_entry(column, named)), None)
        ends, added = [column for column in named if column is not entry], list[_Column]()
        if not ends:
            ends = added = [column for column in self._others(named) if column.is_of_last_contact]
            if not ends:
                raise UserError(f"{named[0].name!r} in {self.where} is when follow-up began. {_ALL_DATES}")
        if len(ends) == 1 or added:
            partners = self._partners(ends[0], [*named, *ends])
            ends, added = [*ends, *partners], [*added, *partners]
        if named[0].is_date and entry is None:
            entry = self._entry(ends)
        if len(ends) == 1 and entry is None:
            return ends[0].values, ends[0].codes, []
        for column in filter(None, [*ends, entry]):
            self.samples.set_aside(column.name)
        times, how = self._combined(ends, entry)
        undo = " (--accept split_follow_up undoes this.)" if added and not named[0].is_date else ""
        finding = Finding("split_follow_up", "info", f"{self.where}: {how}{undo}", "fix")
        return times, sorted({code for column in ends for code in column.codes}), [finding]

    def _read(self, name: str, values: pd.Series) -> _Column:
        values = known_times(values, Declared.of(self.options).in_column(name).missing).where(self.chosen)
        if not _holds_dates(text := as_text(values), name):
            of_censored = parse_fields(np.unique(text[self.censored & (text != "")]).tolist())[0]
            if _EVENT.search(_words(name)) and self.censored.sum() > 1 and np.isin(of_censored, _NO_EVENT).all():
                values = values.mask(self.censored)
            times, codes = read_times(values, self.where, name)
            return _Column(name, times, False, codes)
        fields = np.unique(text).tolist()
        try:
            days = day_numbers({name: fields}, self.where)
        except UserError:  # the other columns may show whether the day comes first
            beside = {other: np.unique(as_text(column)).tolist() for other, column in self._of_time.items()}
            days = day_numbers(beside | {name: fields}, self.where)
        if unfit := [field for field in fields if field and field not in days]:
            raise UserError(
                f"The column {name!r} of {self.where} holds dates, but sample {(text == unfit[0]).argmax() + 1} has "
                f"{unfit[0]!r}. Write a whole date there, such as 2020-12-31, or nothing."
            )
        return _Column(name, np.array([days.get(field, np.nan) for field in text.tolist()]), True, [])

    @cached_property
    def _of_time(self) -> dict[str, pd.Series]:
        """The columns that are named like a time or a date."""
        names = self.samples.choices()
        found = list(compress(names, matching(OF_TIME, names)))[:_MOST_COLUMNS_TO_TRY]
        return {name: column for name in found if (column := self.samples.peek_if_one(name)) is not None}

    def _others(self, used: list[_Column]) -> list[_Column]:
        """Return the other columns of dates, if those in use hold dates, or else of times."""
        taken = {name.casefold() for name in (self.options.event or "", *(column.name for column in used))}
        columns = []
        for name, values in self._of_time.items():
            if name.casefold() in taken or _NO_FOLLOW_UP.search(_words(name)):
                continue
            try:
                column = self._read(name, values)
            except UserError:
                # A slip in it must not make the run go on without it.
                distinct = np.unique(as_text(values)).tolist()
                is_akin = sum(is_date(text, name) if used[0].is_date else _is_number(text) for text in distinct)
                if is_akin > max(_FEW_VALUES, _MOST * len(distinct)) and self._matters(name, used[0]):
                    raise
                continue
            known = column.values[~np.isnan(column.values)]
            is_flag, is_year = np.isin(known, (0, 1, 2)).all(), column.unit == "year" and (known > 1900).all()
            if column.is_date == used[0].is_date and not (is_flag or is_year):
                columns.append(column)
        return columns

    def _matters(self, name: str, time: _Column) -> bool:
        """Return whether a column of this name would be the partner of the time."""
        other = replace(time, name=name)
        if time.is_of_last_contact:
            return other.is_of_event and kind_of_event(name) in (None, self.kind)
        return other.is_of_last_contact

    def _partners(self, time: _Column, used: list[_Column]) -> list[_Column]:
        """Return the columns with the times that this one lacks or has wrong, or ask which they are."""
        if {"split_follow_up", ALL} & {*(self.options.accept or ())}:
            return []
        if self.censored.any() and time.share_filled(self.censored) < _MOST:
            lacking, whose = self.censored, "censored samples"
            found = [one for one in self._others(used) if one.is_of_last_contact and one.share_filled(lacking)]
            is_sure = True
        elif time.is_of_last_contact or time.share_filled(self.seen) < _MOST:
            lacking, whose = self.seen, "events"
            found = self._times_of_events(self._others(used), time)
            if found and all(one.restates(time) for one in found) and time.share_filled(self.seen) == 1:
                return []
            is_sure = bool(self.kind) or len({kind_of_event(one.name) for one in found}) == 1
        else:
            return []
        if found and is_sure and all(bool(one.unit) == bool(time.unit) for one in found):
            return found
        if not found and time.share_filled(lacking) < _MOST:
            others = (one for one in self._others(used) if not one.says(_ENTRY))
            found = [one for one in others if one.share_filled(lacking) > _NEARLY_ALL]
        elif not found and self.censored.any():  # whatever its name, a time that only the events have may be theirs
            others = (one for one in self._others(used) if one.share_filled(self.censored) < 1 - _NEARLY_ALL)
            found = [one for one in others if one.share_filled(lacking) > _NEARLY_ALL and not one.is_of_event]
            found = [one for one in found if not one.restates(time) or time.share_filled(lacking) < 1]
        if not found:
            return []
        choices = [[one] for one in found] + ([found] if len(found) > 1 and not is_sure else [])
        typed = [",".join([self.options.time or "", *(one.name for one in choice)]) for choice in choices]
        answers = [
            Answer(
                f"If {listed(repr(one.name) for one in choice)} has them, in the same unit",
                ("--time", text),
                ("--time",),
            )
            for choice, text in zip(choices, typed, strict=True)
        ]
        if time.share_filled(lacking):
            answers.append(Answer("If no other column has them", ("--accept", "split_follow_up")))
        message = f"{self.where}: {time.name!r} may not hold the times of the {whose}. Which column does?"
        raise OpenQuestions([question("split_follow_up", message, *answers)])

    def _times_of_events(self, columns: list[_Column], contact: _Column) -> list[_Column]:
        """Return the columns that are named as the time of this kind of event, and that say no more of the censored."""
        found = [one for one in columns if one.is_of_event and one.share_filled(self.seen)]
        of_censored = replace(contact, values=np.where(self.censored, contact.values, np.nan))
        found = [one for one in found if one.share_filled(self.censored) < 1 - _NEARLY_ALL or one.restates(of_censored)]
        agreeing = [one for one in found if not self.kind or kind_of_event(one.name) in (None, self.kind)]
        return found if agreeing and self.kind != "death" else agreeing

    def _is_entry(self, column: _Column, beside: list[_Column]) -> bool:
        """Return whether nearly everyone has this time, and before all the others."""
        if column.says(_EVENT) or column.says(_LAST_CONTACT):
            return False
        if not (later := [other.in_unit_of(column) for other in beside if other is not column]):
            return column.is_date and column.says(_ENTRY)
        gaps = np.fmax.reduce(later) - column.values
        sides = [side for side in (self.seen, self.censored) if side.any()]
        is_filled = all(column.share_filled(side) > _MOST for side in sides)
        return is_filled and _share(gaps[~np.isnan(gaps)] > 0) > _NEARLY_ALL

    def _entry(self, ends: list[_Column]) -> _Column:
        """Return the column of the dates on which follow-up began, or ask which it is."""
        found = [column for column in self._others(ends) if self._is_entry(column, ends)]
        if len(found) == 1 and found[0].says(_ENTRY):
            return found[0]
        message = f"{self.where}: the time {ends[0].name!r} is a date, so it needs the date on which follow-up began."
        if not found:
            raise UserError(f"{message} {_ALL_DATES}")
        typed = ",".join(column.name for column in ends if column.name != self.options.event)
        answers = (Answer(f"If that is {one.name!r}", ("--time", f"{one.name},{typed}"), ("--time",)) for one in found)
        raise OpenQuestions([question("split_follow_up", message, *answers)])

    def _combined(self, ends: list[_Column], entry: _Column | None) -> tuple[NDArray[np.float64], str]:
        """Return the time of each first event, or else of the last contact, and a sentence that says so."""
        first = ends[0]
        unnamed = [column for column in ends if not column.is_of_last_contact]
        of_event = [column for column in ends if column.is_of_event]
        of_event = of_event or sorted(unnamed, key=lambda column: column.share_filled(self.censored))[:1] or ends
        of_contact = [column for column in ends if column not in of_event]
        latest = np.fmax.reduce([column.in_unit_of(first) for column in ends])
        earliest = np.fmin.reduce([column.in_unit_of(first) for column in of_event]) if unnamed else latest
        # A last contact stands in for an event's time only if it never differs from one.
        if all(ours.restates(theirs) for ours, theirs in product(of_event, of_contact)):
            earliest = np.where(np.isnan(earliest), latest, earliest)
        times: NDArray[np.float64] = np.asarray(np.where(self.seen, earliest, latest), float)
        how = f"the time is {_either(of_event, 'earliest' if unnamed else 'latest')}"
        if of_contact:
            how += f" for the events, and {_either(of_contact, 'latest')} for the censored"
        if entry:
            times, how = times - entry.in_unit_of(first), f"{how}, counted from {entry.name!r}"
            if (early := times < 0).any():
                raise UserError(
                    f"In {self.where}, follow-up ends before {entry.name!r} in {counted(int(early.sum()), 'sample')}, "
                    f"first in sample {early.argmax() + 1}. Correct that, or leave it empty."
                )
        return times, f"{how}, in {first.unit}s." if first.unit else f"{how}."


def _either(columns: list[_Column], which: str) -> str:
    names = listed(repr(column.name) for column in columns)
    return names if len(columns) == 1 else f"the {which} of {names}"


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"-?[\d.]+", text))
