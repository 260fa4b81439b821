"""A time to an event: the follow-up time, and the many ways in which people write that the event was seen."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.findings import Answer, OpenQuestions, question
from widebench.data.reading.missing import NINES, known_events, known_times
from widebench.data.reading.rows import rows_with
from widebench.data.reading.tables.fields import parse_fields
from widebench.data.reading.targets import MOST_CLASSES_CODED_AS_NUMBERS, as_text
from widebench.errors import UserError, counted, listed
from widebench.tasks.hazards import outcomes

# Words that say what happened, whatever their column is called.
_HAPPENED = re.compile(
    r"(?i)dead|died|death|deceased|expired|event|relapsed?|recurre(d|nce)|progress(ed|ion)|recurred/progressed"
)
_CENSORED = re.compile(
    r"(?i)alive|living|censored|no[ _-]?(event|relapse|recurrence|progression)"
    r"|(disease|event|relapse|recurrence|progression)[ _-]?free|lost[ _-]to[ _-]follow[ _-]?up"
)
_CODE_AND_WORD = re.compile(r"(?i)([01]):\s*([a-z].*)")  # cBioPortal's 1:DECEASED
_ANSWERS = {"yes": 1.0, "y": 1.0, "no": 0.0, "n": 0.0}
# In a column of such a name, 1 may well mean that the event was not seen.
_MAY_BE_REVERSED = re.compile(
    r"(?i).*(censor|alive|living|survived|survivor).*|(.*[ _.-])?(cens?|cnsr)([ _.-].*)?|.*free"
)


@dataclass
class Events:
    """Which samples had the event."""

    text: NDArray[np.str_]  # as written, and empty where that is unknown or the row takes no part
    seen: NDArray[np.bool_]

    @property
    def is_known(self) -> NDArray[np.bool_]:
        return self.text != ""

    def with_times(self, times: NDArray, codes: list[str], where: str) -> tuple[NDArray[np.bool_], NDArray, str]:
        """Return which rows have a time and an event, their outcomes, and a sentence that counts the events."""
        text, seen, known = self.text, self.seen, self.is_known & ~np.isnan(times)
        if np.isnan(times).all():
            raise UserError(f"The time of {where} is empty in every row. Choose another column.")
        for side, who in ((self.is_known & ~seen, "censored sample"), (seen, "event")):
            if side.any() and not (known & side).any():
                raise UserError(
                    f"No {who} of {where} has a time. Name both the column for the time of the event and that for "
                    "the last follow-up, as in --time A,B."
                )
        if not seen[known].any():
            raise UserError(
                f"{where} has no events among its {counted(int(known.sum()), 'sample')} with a time. Check that "
                "--event marks those who had the event, or name the value that means it with --event-value."
            )
        events, censored = text[known & seen], text[known & ~seen]
        statement = f"The task is survival, with {counted(len(events), 'event')} ({_values(events)})"
        statement += (
            f" and {len(censored):,} censored ({_values(censored)})." if len(censored) else " and none censored."
        )
        if codes:
            statement += f" A time of {listed(codes)} is read as unknown."
        return known, outcomes(seen[known], times[known]), statement


def read_outcome(
    time: pd.Series,
    event: pd.Series,
    where: str,
    *,
    column: str | None = None,
    happened: Sequence[str] = (),
    missing: Sequence[str] = (),
    chosen: NDArray[np.bool_] | None = None,
) -> tuple[NDArray[np.bool_], NDArray, str]:
    """Return what `Events.with_times` does, for a time that is in one column of numbers."""
    events = read_events(event, where, column, happened, missing, chosen)
    time = time if chosen is None else time.where(chosen)
    return events.with_times(*read_times(known_times(time, missing), where), where)


def read_events(
    event: pd.Series,
    where: str,
    column: str | None = None,
    happened: Sequence[str] = (),
    missing: Sequence[str] = (),
    chosen: NDArray[np.bool_] | None = None,
) -> Events:
    """Return which of the `chosen` rows had the event.

    `column` is the name of the event's column, and `happened` are the values of it that mean the event, if given.
    """
    what = f"The event column {column!r} of {where}" if column else f"The event of {where}"
    in_all_rows = known_events(event, missing, happened)
    text = in_all_rows if chosen is None else np.where(chosen, in_all_rows, "")
    if not (text != "").any():
        raise UserError(f"{what} is empty in every row. Choose another column.")
    seen = rows_with(pd.Series(text), list(happened), what) if happened else _events(text, column or "", what)
    if not happened and seen[text != ""].all():  # a part of R's coding can hold nothing but 1, which is censored
        _events(in_all_rows, column or "", what)
    return Events(text, seen & (text != ""))


def _values(text: NDArray[np.str_]) -> str:
    return listed(map(repr, np.unique(text).tolist()), most=4)


def _events(text: NDArray[np.str_], column: str, what: str) -> NDArray[np.bool_]:
    """Return which rows had the event, or raise `UserError` if that is in any doubt."""
    fields = np.unique(text[text != ""]).tolist()
    numbers = dict(zip(fields, parse_fields(fields)[0].tolist(), strict=True))
    in_words = {field: meaning for field in fields if (meaning := _meaning(field)) is not None}
    codes = {field: _ANSWERS.get(field.lower(), numbers[field]) for field in fields if field not in in_words}
    found = f"{what} holds {listed(map(repr, fields), most=6)}"
    if len(codes) > MOST_CLASSES_CODED_AS_NUMBERS:
        raise UserError(
            f"{found}, which are too many values to mark an event. Check that --time and --event are right."
        )
    if set(codes.values()) == {1, 2}:
        raise _which_value(
            f"{found}. In R's coding 2 is the event and 1 is censored, but others use the reverse.", codes
        )
    kinds_of_event = {field.casefold() for field, is_event in in_words.items() if is_event}  # as relapse and death
    if not set(codes.values()) <= {0, 1} or len(kinds_of_event) > 1:
        # Without its column, a number would be missing among the features too.
        unknown = f", as in {shlex.quote(f'{column}=9')}" if column else ""
        raise _which_value(
            f"{found}, and it is unclear which of them mean the event. Name one or several; the others then count as "
            f"censored. Name any that means unknown with --missing{unknown}.",
            [field for field in fields if in_words.get(field, True)],
        )
    if codes and _MAY_BE_REVERSED.fullmatch(column):
        raise _which_value(f"{found}, and by its name it may mark those who did not have the event.", codes)
    return np.isin(text, [field for field, is_event in (in_words | codes).items() if is_event])


def _which_value(message: str, fields: Iterable[str]) -> OpenQuestions:
    answers = (Answer(f"If {field!r} is the event", ("--event-value", field)) for field in fields)
    return OpenQuestions([question("event_coding", message, *answers)])


def _meaning(field: str) -> bool | None:
    """Return whether a field's words mean the event, or None if they do not say or contradict their code."""
    if coded := _CODE_AND_WORD.fullmatch(field):
        is_event = coded[1] == "1"
        return is_event if _meaning(coded[2]) in (None, is_event) else None
    if _HAPPENED.fullmatch(field):
        return True
    return False if _CENSORED.fullmatch(field) else None


def read_times(values: pd.Series, where: str, column: str | None = None) -> tuple[NDArray[np.float64], list[str]]:
    """Return the times, and the negative codes such as -999 that stood for unknown among them."""
    what = f"The time {column!r} of {where}" if column else f"The time of {where}"
    text = as_text(values)
    times, is_word = parse_fields(text.tolist())
    if values.dtype.kind == "f":
        times = values.to_numpy(dtype=float, na_value=np.nan)
    if (unfit := is_word | np.isinf(times)).any():
        raise UserError(
            f"{what} must be a number, such as the months of follow-up, but sample {unfit.argmax() + 1} "
            f"has {str(text[unfit.argmax()])!r}. Put a number or nothing there."
        )
    is_code = np.isin(times, NINES) & (times < 0)
    codes, times = [f"{code:g}" for code in np.unique(times[is_code])], np.where(is_code, np.nan, times)
    if (negative := times < 0).any():
        first = f"{times[negative.argmax()]:g}"
        code = f" If it means unknown, pass --missing {shlex.quote(f'{column}={first}')}." if column else ""
        raise UserError(
            f"{where} has {counted(int(negative.sum()), 'negative time')}, first {first} in sample "
            f"{negative.argmax() + 1}. Correct it or leave it empty.{code}"
        )
    return times + 0, codes  # which turns -0 into 0
