"""Covariates: clinical columns that every model is given as they are, beside its features."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from widebench.data.detection import ABOVE, ABOVE_TEXT, BELOW, BELOW_TEXT, filled, is_beyond, is_gap, settled
from widebench.data.facts import CovariateRow, CovariateTable
from widebench.data.findings import FEWEST_TO_SUMMARISE, Finding
from widebench.data.names import ID, PERSON, SAMPLE_ID
from widebench.data.reading.missing import Declared, covariate_findings, known_covariates
from widebench.data.reading.tables.fields import parse_fields
from widebench.data.reading.tables.table import as_float32
from widebench.data.reading.targets import MOST_CLASSES_CODED_AS_NUMBERS, as_text, refuse_case_variants
from widebench.errors import UserError, counted, listed

_MOST_LEVELS = 100
_FEW_LEVELS = 10  # so many are no ids, however few the samples
_RARE_LEVELS = "(rare levels)"


class Covariate(BaseModel):
    """A covariate's name and, if it is text, its levels."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    name: str
    levels: tuple[str, ...] | None = None

    @property
    def columns(self) -> list[str]:
        """The names of the columns that a model gets for it."""
        return [self.name] if self.levels is None else [f"{self.name}={level}" for level in self.levels]

    def __str__(self) -> str:
        return f"{self.name} ({'a number' if self.levels is None else counted(len(self.levels), 'level')})"

    def code(self, text: NDArray[np.str_], rows: NDArray, where: str) -> NDArray[np.float32]:
        """Return its columns for these fields, with NaN for a gap or an unknown level. `rows` number the samples."""
        if self.levels is None:
            return self._numbers(text, rows, where)[:, None]
        matches = _plain(text)[:, None] == _plain(self.levels)
        return np.where(matches.any(1, keepdims=True), matches, np.nan).astype(np.float32)

    def describe_gaps(self, text: NDArray[np.str_], columns: NDArray, where: str) -> list[str]:
        """Return warnings of the new samples whose fields `code` has made gaps of."""
        gaps = is_gap(columns[:, 0])
        warnings = []
        if self.levels is not None and (unseen := gaps & (text != "")).any():
            gaps &= ~unseen
            warnings.append(
                f"In {counted(int(unseen.sum()), 'sample')} of {where}, the covariate {self.name!r} is "
                f"{listed(map(repr, np.unique(text[unseen]).tolist()), most=4)}, which the model does not know. That "
                f"counts as missing. The model knows {listed(map(repr, self.levels))}."
            )
        if gaps.any():
            warnings.append(
                f"The covariate {self.name!r} is missing in {counted(int(gaps.sum()), 'sample')} of {where}, which get "
                f"the training data's {'median' if self.levels is None else 'commonest level'}."
            )
        return warnings

    def values(self, columns: NDArray) -> pd.Series:
        """Return the numbers or levels that `code` made these columns of."""
        if self.levels is None:
            return pd.Series(columns[:, 0])
        return pd.Series(np.array(self.levels, object)[columns.argmax(1)]).mask(np.isnan(columns[:, 0]))

    def _numbers(self, text: NDArray[np.str_], rows: NDArray, where: str) -> NDArray[np.float32]:
        parsed, is_word = parse_fields(text.tolist())
        numbers = as_float32(parsed)
        numbers[text == BELOW_TEXT], numbers[text == ABOVE_TEXT] = BELOW, ABOVE
        if (unfit := (is_word & ~is_beyond(numbers)) | np.isinf(numbers)).any():
            word = str(text[unfit.argmax()])
            raise UserError(
                f"The covariate {self.name!r} is a number, but sample {rows[unfit.argmax()] + 1} of {where} has "
                f"{word!r}. Put a number or nothing there. If it means a missing value, add {word!r} to --missing."
            )
        return settled(numbers)


def _plain(levels: Sequence[str] | NDArray[np.str_]) -> NDArray[np.str_]:
    """Return levels without their case, and without the .0 that a table of numbers alone adds."""
    return np.array([level.casefold().removesuffix(".0") for level in levels], dtype=str)


def read_covariates(
    columns: Sequence[tuple[str, pd.Series]], rows: NDArray, where: str
) -> tuple[tuple[Covariate, ...], NDArray[np.float32], list[str], list[Finding]]:
    """Return what kind each named column is, their matrix, notes and findings. `rows` number the samples."""
    if repeated := [name for name, count in Counter(name.casefold() for name, _ in columns).items() if count > 1]:
        raise UserError(f"The covariate {repeated[0]!r} of {where} is named twice. Name it once.")
    covariates, parts, notes, findings = [], [], [], []
    for name, values in columns:
        text, about_gaps = known_covariates(values, name, Declared())
        covariates.append(_recognise(name, text, where))
        parts.append(covariates[-1].code(text, rows, where))
        notes += about_gaps
        findings += covariate_findings(as_text(values), text, name, where)
    return tuple(covariates), np.hstack(parts), [f"Covariates: {listed(covariates, most=30)}.", *notes], findings


def _recognise(name: str, text: NDArray[np.str_], where: str) -> Covariate:
    fields = np.unique(text[~np.isin(text, ("", BELOW_TEXT, ABOVE_TEXT))])
    numbers, is_word = parse_fields(fields.tolist())
    numbers = np.unique(numbers[~np.isnan(numbers)])
    if not is_word.any() and not len(numbers):
        raise UserError(f"The covariate {name!r} of {where} is empty in every row. Leave it out of --covariates.")
    is_text = is_word.any() and len(numbers) <= MOST_CLASSES_CODED_AS_NUMBERS
    mostly_distinct = 2 * len(fields) > int(np.count_nonzero(text != ""))
    is_id = bool(PERSON.fullmatch(name) or SAMPLE_ID.fullmatch(name))
    if is_text:
        is_id = is_id or mostly_distinct or len(fields) > _MOST_LEVELS
    elif np.any(numbers != np.round(numbers)):  # a fraction is a measurement, whatever its column is called
        is_id = False
    else:
        is_id = is_id or (mostly_distinct and bool(ID.fullmatch(name)))
    if is_id and len(fields) > _FEW_LEVELS:
        raise UserError(
            f"The covariate {name!r} of {where} has {len(fields):,} different values in {len(text):,} samples, as an "
            "id, a date or free text has. Leave it out of --covariates, or turn it into a number or a few levels. "
            "To keep a person's samples together, use --group."
        )
    if not is_text:
        return Covariate(name=name)
    refuse_case_variants(fields, f"The covariate {name!r} of {where}")
    levels = dict(zip(_plain(fields).tolist(), fields.tolist(), strict=True))
    return Covariate(name=name, levels=tuple(levels.values()))


def each_covariate(covariates: Sequence[Covariate], matrix: NDArray | None) -> Iterator[tuple[Covariate, NDArray]]:
    """Yield each covariate with its columns of the matrix."""
    if matrix is not None:
        ends = np.cumsum([len(covariate.columns) for covariate in covariates])
        yield from zip(covariates, np.split(matrix, ends[:-1], axis=1), strict=True)


def summarise(covariates: Sequence[Covariate], matrix: NDArray, parts: Sequence[tuple[str, NDArray]]) -> CovariateTable:
    """Return a paper's Table 1, with a column for all the samples and one for each named part of them."""
    masks = [np.ones(len(matrix), bool), *(mask for _, mask in parts)]
    rows = []
    for covariate, columns in each_covariate(covariates, filled(matrix)):
        gaps = np.isnan(columns[:, 0])
        row = CovariateRow(covariate.name, tuple(int(gaps[mask].sum()) for mask in masks))
        if covariate.levels is None:
            rows.append(replace(row, quartiles=tuple(_quartiles(columns[mask & ~gaps, 0]) for mask in masks)))
        else:
            counts = np.array([(columns[mask] == 1).sum(0) for mask in masks]).T
            rows.append(replace(row, levels=_level_counts(covariate.levels, counts)))
    names = ("All", *(name for name, _ in parts))
    return CovariateTable(names, tuple(int(mask.sum()) for mask in masks), tuple(rows))


def _quartiles(values: NDArray) -> tuple[float, ...] | None:
    if len(values) < FEWEST_TO_SUMMARISE:
        return None
    return tuple(float(f"{value:.4g}") for value in np.quantile(values.astype(float), [0.25, 0.5, 0.75]))


def _level_counts(levels: Sequence[str], counts: NDArray) -> dict[str, tuple[int, ...]]:
    rare = counts[:, 0] < FEWEST_TO_SUMMARISE
    shown = {levels[at]: tuple(counts[at].tolist()) for at in np.flatnonzero(~rare).tolist()}
    if counts[rare].any():
        shown[_RARE_LEVELS] = tuple(counts[rare].sum(0).tolist())
    return shown
