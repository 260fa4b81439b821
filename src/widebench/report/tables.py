"""Tables of text, ready for the terminal or the page."""

from dataclasses import dataclass

import pandas as pd

from widebench.report.wording import ABSENT, decimals_for, number, rating


@dataclass(frozen=True)
class TextTable:
    title: str
    cells: pd.DataFrame  # of strings
    numeric: frozenset[str]  # the columns to align on the right
    note: str = ""


def frame_table(title: str, frame: pd.DataFrame, note: str = "") -> TextTable:
    """Any data frame, with its own column names."""

    def texts(column: pd.Series) -> list[str]:
        if column.dtype.kind == "f":
            if str(column.name).startswith("elo") and column.abs().max() > 1:  # not a correlation with Elo
                return [rating(value) for value in column]
            # Value by value, as one column can hold an F1 of 0.8 and an RMSE of 30,000.
            return [
                number(value, 3 if 0.01 <= abs(value) < 10 else decimals_for(pd.Series([value])))
                for value in column.round(12)
            ]
        if column.dtype.kind == "b":
            return [ABSENT if pd.isna(value) else "yes" if value else "no" for value in column]
        return [ABSENT if pd.isna(value) else str(value) for value in column]

    cells = pd.DataFrame({str(name): texts(column) for name, column in frame.items()})
    numeric = frozenset(str(name) for name, column in frame.items() if column.dtype.kind in "fiu")
    return TextTable(title, cells, numeric, note)
