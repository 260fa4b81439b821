"""Tables as JSON and CSV."""

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def to_json(content: Mapping[str, Any]) -> str:
    """Data frames become lists of rows, at full precision, with null for a missing value."""

    def rows(frame: pd.DataFrame) -> list[dict[str, Any]]:
        return frame.astype(object).where(frame.notna(), None).to_dict("records")

    return json.dumps(content, indent=2, default=rows, allow_nan=False)


def to_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def as_text(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value

    return frame.astype(object).map(as_text).rename(columns=as_text).to_csv(index=False, lineterminator="\n")
