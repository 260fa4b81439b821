"""The cohort's covariates by class: a paper's usual Table 1."""

from collections.abc import Iterator, Sequence

import pandas as pd

from widebench.data.facts import CovariateRow, DatasetFacts
from widebench.report.page.sections.blocks import Block, SortableTable
from widebench.report.tables import TextTable
from widebench.report.wording import ABSENT, decimals_for, number, span


def characteristics(name: str, about: DatasetFacts) -> Iterator[Block]:
    """Yield the table, if the dataset has covariates."""
    if not (summary := about.covariate_summary):
        return
    heads = [f"{column} (n = {size:,})" for column, size in zip(summary.columns, summary.samples, strict=True)]
    rows = [row for covariate in summary.covariates for row in _rows(covariate, summary.samples)]
    fields = pd.DataFrame(rows, columns=["Covariate", *heads])
    note = (
        f"The samples of {name} that were analysed. A number is given as its median (first to third quartile), and a "
        "level as its count (share of the column's samples)."
    )
    yield SortableTable("table-1", TextTable("The cohort", fields, frozenset(heads), note), fields)


def _rows(covariate: CovariateRow, sizes: Sequence[int]) -> Iterator[list[str]]:
    name = covariate.name

    def shares(counts: Sequence[int]) -> list[str]:
        return [
            f"{count:,} ({count / size:.0%})" if size else ABSENT for count, size in zip(counts, sizes, strict=True)
        ]

    if covariate.quartiles:
        yield [name, *_medians(covariate.quartiles)]
    for level, counts in (covariate.levels or {}).items():
        yield [f"{name}: {level}", *shares(counts)]
    if any(covariate.missing):
        yield [f"{name} is missing", *shares(covariate.missing)]


def _medians(quartiles: Sequence[Sequence[float] | None]) -> Iterator[str]:
    values = pd.Series([value for three in quartiles for value in three or []], dtype=float).dropna()
    decimals = 0 if (values % 1 == 0).all() else max(0, decimals_for(values) - 1)
    for three in quartiles:
        if three and three[1] is not None:
            yield f"{number(three[1], decimals)} ({span(three[0], three[2], decimals)})"
        else:
            yield ABSENT
