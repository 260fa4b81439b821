"""The target column: its missing values, its task and its labels."""

import shlex
import unicodedata
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.findings import Answer, Finding, accepting, question
from widebench.data.reading.tables.fields import MISSING_LABELS, parse_fields
from widebench.errors import UserError, listed
from widebench.tasks import TASKS, TaskName

MOST_CLASSES_CODED_AS_NUMBERS = 10
_FEWEST_OF_A_CLASS = 5
_MISSING_LABELS = frozenset(MISSING_LABELS)
_SURELY_MISSING = ("", "NA", "N/A", "n/a", "na", "n.a.", "NaN", "nan", "NULL", "<NA>", "#N/A", "#NA", ".", "?")


def as_text(values: pd.Series) -> NDArray[np.str_]:
    """Return trimmed strings with one encoding for an accent, empty where the value is missing."""
    return np.array(clean_texts(values.astype("string").fillna("").tolist()), dtype=str)


def clean_texts(fields: list[str]) -> list[str]:
    trimmed = [unicodedata.normalize("NFC", field.strip()) for field in fields]
    return ["" if text.lower() in _MISSING_LABELS else text for text in trimmed]


def read_target(values: pd.Series, task: TaskName | None, where: str) -> tuple[NDArray, NDArray, TaskName, str]:
    """Return which rows have a target, their targets, the task, and a sentence that states the task."""
    if task is not None and "time" in TASKS[task].outcome_options:
        raise UserError(f"The task of {where} is {task}, which needs a time and an event. Give --time and --event.")
    text = as_text(values)
    numbers, is_word = parse_fields(text.tolist())
    if values.dtype.kind == "f":
        numbers = values.to_numpy(dtype=float, na_value=np.nan)
    is_number = ~np.isnan(numbers)
    if not (is_number | is_word).any():
        raise UserError(f"The target of {where} is empty in every row. Choose another column.")
    if np.isinf(numbers).any():
        row = np.isinf(numbers).argmax()
        raise UserError(f"The target of {where} is infinite in sample {row + 1}. Correct it or leave it empty.")

    distinct = np.unique(numbers[is_number])
    fractional = bool(np.any(distinct != np.round(distinct)))
    continuous = len(distinct) > (2 if fractional else MOST_CLASSES_CODED_AS_NUMBERS)
    inferred: TaskName = "regression" if continuous and is_number.sum() >= is_word.sum() else "classification"
    evidence = "labels" if is_word.any() else f"{len(distinct):,} distinct numbers"
    chosen = task or inferred
    reason = "as asked" if task else f"as the target holds {evidence} (--task overrides this)"
    statement = f"The task is {chosen}, {reason}."

    if not TASKS[chosen].has_classes:
        if is_word.any():
            row = is_word.argmax()
            advice = "If it holds classes, pass --task classification."
            if inferred == "regression":
                advice = f"If it means unknown, pass --missing {shlex.quote(str(text[row]))}."
            raise UserError(
                f"The target of {where} must be numbers for regression, but sample {row + 1} has "
                f"{str(text[row])!r}. Put a number or nothing there. {advice}"
            )
        return is_number, numbers[is_number], chosen, statement
    if is_word.any():
        refuse_case_variants(text, f"The target of {where}")
        return text != "", text[text != ""], chosen, statement
    refuse_codes_of_one_number(text, numbers, f"The target of {where}")
    return is_number, _numeric_labels(values, text, numbers)[is_number], chosen, statement


def lost_classes(
    values: pd.Series,
    classes: Sequence[object],
    missing: Sequence[str],
    where: str,
    surely_missing: Collection[str] = _SURELY_MISSING,
) -> list[Finding]:
    """Return questions on targets that were read as missing but may be a class: "Null" can be a genotype.

    `classes` are the other labels, or none where those rows cannot be had any more. `missing` is that option.
    """
    findings = []
    for word, count in values.astype("string").str.strip().value_counts().items():
        if count < _FEWEST_OF_A_CLASS or word in surely_missing or word.casefold() in map(str.casefold, missing):
            continue
        message = f"{where}: {count:,} rows have the target {word!r}, which was read as missing. Is it a class?"
        answers = [accepting("lost_class", "If it means unknown")]
        if classes:
            renamed = ",".join([f"class {word}={word}", *map(str, classes)])
            answers.insert(0, Answer("If it is", ("--classes", renamed)))
        findings.append(question("lost_class", message, *answers))
    return findings


def as_code(field: str) -> str:
    """Return the digits that could tell two codes apart. 1, 1.0, +1, 01 and TRUE are alike; 1.1 and 1.10 are not."""
    plain = {"true": "1", "false": "0"}.get(field.lower(), field.lower())
    return plain.lstrip("+-0\N{MINUS SIGN}").removesuffix(".0").removesuffix(".")


def refuse_codes_of_one_number(text: NDArray, numbers: NDArray, what: str) -> None:
    """Raise `UserError` if codes such as 1.1 and 1.10 would become one when read as numbers."""
    first_of: dict[float, str] = {}
    for field, number in sorted(dict(zip(text.tolist(), numbers.tolist(), strict=True)).items()):
        if not np.isnan(number) and as_code(first := first_of.setdefault(number, field)) != as_code(field):
            raise UserError(
                f"{what} has {first!r} and {field!r}, which are read as one number. Spell them alike if they mean "
                "the same, or put a letter before each value if they are different codes."
            )


def _numeric_labels(values: pd.Series, text: NDArray, numbers: NDArray) -> NDArray:
    """Return labels in their own type where they have one. 1, 1.0 and 01 are the same class."""
    whole = np.nan_to_num(numbers)
    if values.dtype.kind == "b" or np.isin(np.char.lower(text), ("true", "false", "")).all():
        return whole.astype(bool)
    if np.all((whole == np.round(whole)) & (np.abs(whole) < 2**53)):
        return whole.astype(np.int64)
    return numbers.astype(str)  # scikit-learn refuses fractions as class labels


def refuse_case_variants(text: NDArray, what: str) -> None:
    """Raise `UserError` if two labels may be one that was typed in two ways."""
    spellings: dict[str, list[str]] = {}
    for label in np.unique(text).tolist():
        plain = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
        spellings.setdefault(plain or label, []).append(label)
    for variants in spellings.values():
        if len(variants) > 1:
            raise UserError(
                f"{what} has the labels {listed(map(repr, variants))}, which differ only in "
                "case or in how they were typed. Spell them alike if they are one class, or give them different names."
            )
