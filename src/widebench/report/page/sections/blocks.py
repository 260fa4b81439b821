"""The pieces that a report is made of. The page, the figure files and the notebook all draw from them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, TypeVar

import pandas as pd

from widebench.analysis.result import Result
from widebench.errors import UserError
from widebench.report.figures.style import family_colours
from widebench.report.tables import TextTable, frame_table

MOST_LINES = 8  # in one figure
MOST_CLASSES_DRAWN = 40
T = TypeVar("T")


@dataclass(frozen=True)
class Text:
    """Paragraphs in one style."""

    kind: ClassVar = "text"
    paragraphs: Sequence[str]
    style: Literal["plain", "answer", "alerts", "fixes", "warnings", "note", "quotable"] = "plain"
    unfolded: int = 0  # of warnings, how many show at once


@dataclass(frozen=True)
class Facts:
    """Terms, each with its value or meaning."""

    kind: ClassVar = "facts"
    pairs: Mapping[str, str]
    style: Literal["plain", "terms", "answers"] = "plain"
    title: str = ""  # under which they are folded away


@dataclass(frozen=True)
class Bar:
    """A value and its range, as shares of a column's width."""

    low: float
    value: float
    high: float
    colour: str
    hollow: bool = False


@dataclass(frozen=True)
class SortableTable:
    """A table that the page can sort, with the values behind its text."""

    kind: ClassVar = "table"
    name: str  # of its files
    text: TextTable
    values: pd.DataFrame  # at full precision
    order: Mapping[str, Sequence[float]] = field(default_factory=dict)  # for columns that their text cannot sort
    bars: Sequence[Bar | None] = ()
    bars_after: str = ""  # the column that they follow
    colours: Sequence[str] = ()  # of each row's family
    folded: bool = False


@dataclass(frozen=True)
class Chart:
    """A figure with its title and caption."""

    kind: ClassVar = "chart"
    name: str  # of its file
    title: str
    caption: str
    spec: Mapping[str, Any]  # Vega-Lite
    on_page: bool = True  # not if a table's bars show the same


@dataclass(frozen=True)
class Pairs:
    """Everything that head to head can show, for the page to pick from."""

    kind: ClassVar = "pairs"
    sentences: Mapping[str, str]  # by "i,j", the two models' positions, the smaller first
    datasets: Sequence[tuple[str, str]]  # each one's name and metric
    scores: Mapping[int, Sequence[str]]  # by model, then dataset
    places: Mapping[int, Sequence[int]]  # the same; 0 where there is no score


Block = Text | Facts | SortableTable | Chart | Pairs


def if_any(make_table: Callable[..., T], *arguments: Any) -> T | None:
    """Return the function's result, or None where it explains that it has nothing to show."""
    try:
        return make_table(*arguments)
    except UserError:
        return None


def colours_of(result: Result, models: Any) -> dict[str, str]:
    """Return the colours of these models' families, which are the same throughout a report."""
    families = result.result_set.models["family"]
    every = family_colours(families.tolist())
    wanted = set(families.loc[list(models)].tolist())
    return {name: colour for name, colour in every.items() if name in wanted}


def plain_table(name: str, title: str, values: pd.DataFrame, note: str = "", folded: bool = False) -> SortableTable:
    """Return a data frame as a block, without its empty columns."""
    shown = values.dropna(axis=1, how="all").rename(columns=lambda column: column.replace("_", " ").capitalize())
    return SortableTable(name, frame_table(title, shown, note), values, folded=folded)
