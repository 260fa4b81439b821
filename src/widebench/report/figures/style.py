"""What all figures share.

Specifications are plain mappings: a large report has thousands, and Altair takes milliseconds over each.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, cycle
from math import floor, isfinite, log10
from typing import Any

import pandas as pd

Spec = dict[str, Any]

# Okabe and Ito's, then three of Paul Tol's: both sets were made for colour-blind eyes.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#882255", "#999933")
BLUE, GREY = PALETTE[0], "#767676"
SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down", "triangle-right", "triangle-left")
_FAMILIES = ("foundation", "boosting", "forest", "neural", "linear", "neighbours", "kernel", "automl", "custom")
SIDE = 240  # of a square figure, which a phone can show whole
DRAWING_AIDS = ("step", "named", "first", "label", "summary", "tick", "apart")  # not among a figure's numbers
_DASHES = ([1, 0], [7, 3], [2, 2], [9, 3, 2, 3])
_LETTERS, _LETTERS_ON_A_PHONE = 42, 34  # of a name beside a figure
_LETTERS_OF_A_LEGEND = 70  # that fit across a figure
_MOST_DIGITS = 14  # beyond which lies float noise
_CONFIG = {
    "view": {"stroke": None},
    "axis": {"labelFontSize": 12, "titleFontSize": 12, "titleFontWeight": 500, "gridColor": "#eee", "labelLimit": 0},
    "axisQuantitative": {"tickCount": 6, "labelSeparation": 8, "labelFlush": False},
    "legend": {"labelFontSize": 12, "titleFontSize": 12, "orient": "top", "labelLimit": 0},
    "mark": {"aria": False},  # each figure has its numbers beside it, as a table
}


def family_colours(families: Iterable[Any]) -> dict[str, str]:
    """Return a colour for each family. Our own families always have the same one."""
    names = sorted({family for family in families if isinstance(family, str) and family})
    fixed = dict(zip(_FAMILIES, PALETTE, strict=True)) | {"baseline": GREY}
    spare = chain([colour for colour in PALETTE if colour not in map(fixed.get, names)], cycle(PALETTE))
    return {name: fixed.get(name) or next(spare) for name in names}


def records(table: pd.DataFrame | Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """Return the table's rows as JSON data, rounded."""
    columns = [rounded(values.tolist() if hasattr(values, "tolist") else values) for _, values in table.items()]
    names = list(table)
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def rounded(values: Sequence[Any], digits: int = 5) -> list[Any]:
    """Round to significant digits, with as many more as the values share: an offset must not hide their spread."""
    if numbers := [value for value in values if isinstance(value, float) and isfinite(value)]:
        low, high = min(numbers), max(numbers)
        shared = floor(log10(max(-low, high) / (high - low))) if high > low else _MOST_DIGITS
        digits = min(digits + max(shared, 0), _MOST_DIGITS)
    return [_plain(value, digits) for value in values]


def _plain(value: Any, digits: int) -> Any:
    if isinstance(value, float):
        return float(f"{value:.{digits}g}") if isfinite(value) else None
    return None if value is pd.NA else value


def chart(table: pd.DataFrame | Mapping[str, Sequence[Any]], layers: list[Spec], **more: Any) -> Spec:
    """Return a figure of these layers. Unless it is given a width, the page fits it to the screen."""
    size = {"width": 520, "height": 300, "usermeta": {"fluid": "width" not in more}}
    narrow = [{"name": "narrow", "value": False}]  # which the page sets on a phone
    return {"data": {"values": records(table)}, "params": narrow, "layer": layers, "config": _CONFIG, **size, **more}


def layer(mark: str, encoding: Spec, where: str | None = None, **style: Any) -> Spec:
    """Return a layer of marks, for the rows that pass the expression `where`."""
    return {"mark": {"type": mark, **style}, "encoding": encoding} | (
        {"transform": [{"filter": where}]} if where else {}
    )


def diagonal(low: float, high: float) -> Spec:
    """Return the dashed line on which both axes are equal."""
    ends = {"x": {"datum": low}, "y": {"datum": low}, "x2": {"datum": high}, "y2": {"datum": high}}
    return layer("rule", ends, color=GREY, strokeDash=[4, 3]) | {"data": {"values": [{}]}}


def shortened(labels: Iterable[Any], room: int = _LETTERS) -> Spec:
    """Return the setting that cuts long names in the middle, but never so far that two look the same."""
    texts = set(map(str, labels))

    def letters(fewest: int) -> int:
        while len(
            {text if len(text) <= fewest else (text[: fewest // 2], text[1 - fewest // 2 :]) for text in texts}
        ) < len(texts):
            fewest += 2
        return fewest

    if max(map(len, texts), default=0) <= _LETTERS_ON_A_PHONE:
        return {}
    return {"labelExpr": f"truncate(datum.label, narrow ? {letters(_LETTERS_ON_A_PHONE)} : {letters(room)}, 'center')"}


def amount(field: str, title: str | None = None, **more: Any) -> Spec:
    """Return the channel for a field of numbers."""
    return {"field": field, "type": "quantitative", "title": title, "scale": {"zero": False}} | more


def whole_numbers(largest: float, first: int = 0) -> Spec:
    """Return an axis for counts and ranks. Left to itself, Vega puts ticks at halves and rounds their labels."""
    step = next(step for step in (1, 2, 5, 10, 20, 50, 100, max(1, int(largest) // 5)) if largest <= 10 * step)
    return {"values": sorted({first, *range(step, int(largest) + 1, step)}), "format": "d"}


def names(field: str, order: Sequence[Any], title: str | None = None, **axis: Any) -> Spec:
    """Return the channel for a field of names, in this order."""
    axis = {"ticks": False, "domain": False, "labelPadding": 6, "labelOverlap": False} | shortened(order) | axis
    return {"field": field, "type": "nominal", "title": title, "scale": {"domain": list(order)}, "axis": axis}


def colour(field: str, colours: Mapping[str, str], **legend: Any) -> Spec:
    """Return the channel that colours by a field. Its legend has no more columns than fit."""
    scale = {"domain": list(colours), "range": list(colours.values())}
    room = _LETTERS_OF_A_LEGEND // (3 + min(_LETTERS, max((len(str(name)) for name in colours), default=0)))
    legend["columns"] = min(legend.get("columns", room), room)
    return {"field": field, "type": "nominal", "title": None, "scale": scale, "legend": shortened(colours) | legend}


def series(field: str, members: Sequence[str]) -> Spec:
    """Return the channels that tell up to eight lines apart, by shape as well as colour."""
    members = sorted(members)  # so that a model looks the same in each figure that has the same models
    shapes = {"domain": list(members), "range": list(SHAPES[: len(members)])}
    return {
        "color": colour(field, dict(zip(members, PALETTE, strict=False)), columns=4),
        "shape": {"field": field, "type": "nominal", "title": None, "scale": shapes},
    }


def dashed(field: str, members: Sequence[str]) -> Spec:
    """Return the channels for the lines of `series`. Dashes let one line show through another that it covers."""
    scale = {"domain": sorted(members), "range": _DASHES}
    dashes = {"field": field, "type": "nominal", "title": None, "scale": scale}
    return {"color": series(field, members)["color"], "strokeDash": dashes}


def tips(*fields: str) -> list[Spec]:
    """Return the channel that shows these fields under the pointer."""
    return [{"field": field} for field in fields]
