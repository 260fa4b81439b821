"""Which rows take part (--where, --classes), and which of them stay together (--group)."""

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.findings import Identifying, revealed, sentence
from widebench.data.reading.missing import UNKNOWN
from widebench.data.reading.tables.fields import MISSING_LABELS, parse_fields
from widebench.data.reading.targets import as_code, as_text, clean_texts, refuse_codes_of_one_number
from widebench.errors import UserError, counted, suggestion
from widebench.tasks.task import FEWEST_ROWS

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# Brackets may hold any sign, as in the GEO characteristic "status (1=control, 2=case)".
_CONDITION = re.compile(r"((?:\([^()]*\)|[^=<>()]|[()])+?)\s*(==?|!=|<=?|>=?)(.*)", re.DOTALL)


@dataclass(frozen=True)
class Condition:
    """One --where, such as age>=18."""

    column: str
    sign: str
    value: str

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := _CONDITION.fullmatch(text.strip())):
            raise UserError(
                f"--where cannot be {text!r}. Give a column, a sign and a value: 'site=Oslo,Bergen', 'type!=QC' "
                "or 'age>=18'."
            )
        return cls(match[1], match[2], match[3].strip())

    def __str__(self) -> str:
        return f"{self.column}{self.sign}{self.value}"

    def holds(self, values: pd.Series, where: str) -> NDArray[np.bool_]:
        """Return which of a column's values meet it."""
        what = f"Column {self.column!r} of {where}"
        if self.sign not in _COMPARISONS:
            return rows_with(values, [self.value], what) != (self.sign == "!=")
        text = np.array(["" if UNKNOWN.fullmatch(field) else field for field in as_text(values).tolist()])
        (numbers, is_word), (bound,) = parse_fields(text.tolist()), parse_fields([self.value])[0]
        if np.isnan(bound) or is_word.any():
            word = self.value if np.isnan(bound) else str(text[is_word.argmax()])
            raise UserError(f"--where {self} compares numbers, but {word!r} is not one. Use = or != for text.")
        return _COMPARISONS[self.sign](numbers, bound)


@dataclass(frozen=True)
class Applied:
    """What one --where or --classes did."""

    option: str
    column: str | None  # None for a choice of classes
    left_out: int

    @property
    def note(self) -> str:
        return sentence(self.option, f" left out {counted(self.left_out, 'row')}.")


def choose_rows(
    chosen: NDArray[np.bool_],
    conditions: Sequence[Condition],
    column: Callable[[str], pd.Series],
    classes: Sequence[str],
    target: pd.Series,
    where: str,
) -> tuple[NDArray[np.bool_], list[Applied]]:
    """Return those of the `chosen` rows that pass --where and --classes, and what each of these did."""
    # A condition's value may be a patient.
    filters: list[tuple[str, str | None, NDArray[np.bool_]]] = []
    for test in conditions:
        option: str = Identifying(f"--where {test}", f"--where {test.column}{test.sign}...")
        filters.append((option, test.column, test.holds(column(test.column), where)))
    if classes:
        filters.append(("--classes", None, rows_with(target, list(classes), f"The target of {where}")))
    applied = []
    for option, name, passes in filters:
        applied.append(Applied(option, name, int((chosen & ~passes).sum())))
        chosen = chosen & passes
        if not chosen.any():
            raise UserError(f"No row of {where} is left after {revealed(option)}. Loosen the conditions.")
    return chosen, applied


def rows_with(values: pd.Series, wanted: list[str], what: str) -> NDArray[np.bool_]:
    """Return the rows with any of the values, or raise `UserError` if one is absent. Each may be a list with commas."""
    found = np.zeros(len(values), bool)
    for entry in wanted:
        for value in [entry] if rows_equal_to(values, entry, what).any() else map(str.strip, entry.split(",")):
            if not (rows := rows_equal_to(values, value, what)).any() and value.lower() not in MISSING_LABELS:
                # Where --where has chosen among the rows of the labels, the categories are what the file held.
                held = pd.Series(values.cat.categories) if values.dtype == "category" else values
                if not rows_equal_to(held, value, what).any():
                    known = [label for label in np.unique(as_text(held)).tolist() if label]
                    raise UserError(f"{what} has no value {value!r}. {suggestion(value, known)}")
            found |= rows
    return found


def rows_equal_to(values: pd.Series, value: str, what: str) -> NDArray[np.bool_]:
    """Return the rows with this value, in any case or spelling of a number."""
    text, (cleaned,) = as_text(values), clean_texts([value])
    numbers, is_word = parse_fields(text.tolist())
    rows = numbers == parse_fields([cleaned])[0][0]
    if not is_word.any():
        refuse_codes_of_one_number(text[rows], numbers[rows], what)
    elif len(set(codes := [as_code(field) for field in text[rows].tolist()])) > 1:
        rows[rows] = np.array(codes) == as_code(cleaned)  # among words, 1.1 and 1.10 are codes
    return rows | (np.char.lower(text) == cleaned.lower())


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Return --group-pattern compiled, or raise `UserError`."""
    try:
        return re.compile(pattern)
    except re.error as error:
        raise UserError(
            f"--group-pattern {pattern!r} is not a regular expression ({error}). For ids such as 03-212A and "
            "03-212B, try '(.*)[AB]$'."
        ) from error


def make_groups(values: pd.Series, pattern: re.Pattern[str] | None, labels: NDArray | None, where: str) -> list[str]:
    """Return each row's group. `labels` are the rows' classes, if there are classes."""
    groups = as_text(values).tolist()
    if pattern:
        groups = [_part(pattern, text) for text in groups]
    lacking = np.array([not group for group in groups])
    if labels is not None:
        # Reference samples often lack a patient, and are too few to take part: they must not stop the run.
        _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        for row in np.flatnonzero(lacking & (sizes[codes] < FEWEST_ROWS) & (sizes.max() >= FEWEST_ROWS)):
            groups[row], lacking[row] = f"ungrouped row {row + 1}", False
    if pattern and (unmatched := as_text(values)[lacking & (as_text(values) != "")]).size:
        raise UserError(
            f"--group-pattern {pattern.pattern!r} does not match {counted(len(unmatched), 'id')} of {where}, first "
            f"{str(unmatched[0])!r}. Widen the pattern, or leave those rows out with --where."
        )
    return groups


def _part(pattern: re.Pattern[str], text: str) -> str:
    """Return what the brackets capture, or else the whole match."""
    match = pattern.search(text) if text else None
    if match is None:
        return ""
    return "|".join(filter(None, match.groups())) if pattern.groups else match[0]
