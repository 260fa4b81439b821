"""Dates as people write them. Where day and month could be either way round, nothing is guessed."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import date

from widebench.errors import UserError

_CLOCK = re.compile(r"(?i)[ T:]\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AP]M)?( ?(Z|UTC|[+-]\d\d:?\d\d))?$")
_YEAR_FIRST = re.compile(r"([12]\d{3})([-/.])(\d\d?)\2(\d\d?)")
_PACKED = re.compile(r"((?:19|20)\d\d)()(\d\d)(\d\d)(?:\.0)?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = f"({'|'.join(_MONTHS)})[a-z]*"
_IN_WORDS = re.compile(
    rf"(?i)(\w+, )?(\d\d?(st|nd|rd|th)?\W*{_MONTH}\W*|{_MONTH}\W*\d\d?(st|nd|rd|th)?\W+)(\d{{4}}|\d\d)"
    rf"|\d{{4}}\W*{_MONTH}\W*\d\d?"
)
_SERIAL = re.compile(r"[1-6]\d{4}(\.\d+)?")  # the days of Excel, SAS, Stata or R, whose origins cancel out
_FIRST_OF_THE_LAST_CENTURY = 50  # of years in two digits
_EXCELS_ORIGIN = date(1899, 12, 30).toordinal()
_NAMED_AS_A_DATE = re.compile(r"(?i).*(date|dt$|_dt_).*|do[dbs]")


def is_date(field: str, column: str) -> bool:
    """Return whether a field is written as a whole date. A plain number is one only in a column that is named so."""
    field = _CLOCK.sub("", field)
    numbers = (_PACKED, _SERIAL) if _NAMED_AS_A_DATE.fullmatch(column) else ()
    return any(form.fullmatch(field) for form in (_YEAR_FIRST, _YEAR_LAST, _IN_WORDS, *numbers))


def day_numbers(columns: Mapping[str, Collection[str]], where: str) -> dict[str, float]:
    """Return the day of each date in these columns, which share one order of day and month. 30 February has none.

    >>> days = day_numbers({"entry": ["01/02/2020"], "exit": ["13/02/2020", "01MAR2020"]}, "")
    >>> days["13/02/2020"] - days["01/02/2020"], days["01MAR2020"] - days["01/02/2020"]
    (12.0, 29.0)
    """
    dates = {
        field: _CLOCK.sub("", field) for name, fields in columns.items() for field in fields if is_date(field, name)
    }
    open_ = [match for match in map(_YEAR_LAST.fullmatch, dates.values()) if match]
    day_first = next((match[0] for match in open_ if int(match[1]) > 12), None)
    month_first = next((match[0] for match in open_ if int(match[3]) > 12), None)
    doubtful = next((match[0] for match in open_ if int(match[1]) != int(match[3])), None)
    if doubtful and bool(day_first) == bool(month_first):
        seen = f"has both {day_first!r} and {month_first!r}" if day_first else f"has dates such as {doubtful!r}"
        raise UserError(f"{where} {seen}, so the day may come before the month or after it. Write them as 2020-12-31.")
    days = {}
    for field, text in dates.items():
        with suppress(ValueError, OverflowError):
            days[field] = _day(text, bool(day_first))
    return days


def _day(text: str, is_day_first: bool) -> float:
    if _SERIAL.fullmatch(text):
        return _EXCELS_ORIGIN + float(text)
    if match := _YEAR_FIRST.fullmatch(text) or _PACKED.fullmatch(text):
        year, month, day = match[1], int(match[3]), match[4]
    elif match := _YEAR_LAST.fullmatch(text):
        year, month, day = match[4], int(match[3 if is_day_first else 1]), match[1 if is_day_first else 3]
    else:
        month = next(at for at, name in enumerate(_MONTHS, 1) if name in text.lower())
        day, year = sorted(re.findall(r"\d+", text), key=lambda digits: len(digits) == 4)
    century = 0 if len(year) == 4 else 2000 if int(year) < _FIRST_OF_THE_LAST_CENTURY else 1900
    return float(date(century + int(year), month, int(day)).toordinal())
