"""Figures of single samples. Each takes columns of numbers or of text, whose names become its titles."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.report.figures.style import BLUE, GREY, PALETTE, SHAPES, Spec, amount, chart, colour, layer, names, tips

MOST_DOTS = 2_000
_ENDS, _MOST_ROWS = 25, 30  # the samples at each end of an axis that are always drawn; and rows of names
_WIDE = 100  # a ratio of positive values, from which their axis is logarithmic


def dots(
    samples: NDArray, across: pd.Series, up: pd.Series, hue: pd.Series | None = None, joined: NDArray | None = None
) -> Spec:
    """Draw a dot for each sample. Text on the way up makes rows, and a line joins the dots that share a code."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"sample": samples, "across": across, "up": up if _is_number(up) else _few(up, _MOST_ROWS)})
    place, height = {"x": _axis("across", across)}, 280
    if _is_number(up):
        place["y"] = _axis("up", up)
    else:
        table["step"], rows = rng.random(len(table)).round(2), sorted(set(table["up"]))
        place |= {"y": names("up", rows), "yOffset": amount("step", scale={"domain": [-0.3, 1.3]})}
        height = min(60 * len(rows), max(300, 18 * len(rows)))
    marks: Spec = {"color": {"value": BLUE}}
    if hue is not None:
        table["colour"] = hue if _is_number(hue) else _few(hue, len(SHAPES))
        marks = _hues(table["colour"])
    tooltip = {"tooltip": tips("sample", *["colour"] * (hue is not None))}
    size = 40 if len(table) < 500 else 14
    layers = [layer("point", place | marks | tooltip, filled=True, size=size, opacity=0.75)]
    if joined is not None:
        table["group"] = joined
        layers.insert(0, layer("line", place | {"detail": {"field": "group"}}, color=GREY, strokeWidth=0.7))
    # In a random order, so that no class lies on top. Of many, the farthest are kept, and groups stay whole.
    order = rng.permutation(len(table))[np.arange(len(table)) if joined is None else joined].astype(float)
    for _, column in table[["across", "up"]].select_dtypes("number").items():
        order[[*column.nsmallest(_ENDS).index, *column.nlargest(_ENDS).index]] -= len(table)
    drawn = table.iloc[np.argsort(order, kind="stable")].dropna(subset=["across", "up"]).head(MOST_DOTS)
    return chart(drawn.sort_index().sample(frac=1, random_state=0), layers, height=height)


def bars(rows: pd.Series, hue: pd.Series) -> Spec:
    """Draw the number of samples in each row, divided by `hue`."""
    table = pd.crosstab(_few(rows, _MOST_ROWS).rename("up"), _few(hue, len(SHAPES)).rename("colour"))
    counts = table.stack().rename("samples").reset_index()
    encoding = {
        "y": names("up", table.index.tolist()),
        "x": amount("samples", "Samples", scale={}, axis={"tickMinStep": 1}),
        "color": _hues(counts["colour"])["color"],
        "tooltip": tips("colour", "samples"),
    }
    return chart(counts, [layer("bar", encoding)], height=22 * len(table))


def histogram(percentages: NDArray, title: str, counted: str) -> Spec:
    """Draw how many of the percentages lie in each twentieth of their range."""
    counts, edges = np.histogram(percentages, 20, (0, percentages.max()))
    encoding = {
        "x": amount("from", title, bin="binned"),
        "x2": {"field": "to"},
        "y": amount("count", counted, scale={}, axis={"tickMinStep": 1}),
        "tooltip": tips("from", "to", "count"),
    }
    table = {"from": edges[:-1].tolist(), "to": edges[1:].tolist(), "count": counts.tolist()}
    return chart(table, [layer("bar", encoding, color=BLUE)], height=160)


def _is_number(column: pd.Series) -> bool:
    return column.dtype.kind in "fiu"


def _axis(field: str, column: pd.Series) -> Spec:
    is_wide = 0 < _WIDE * column.min() < column.max()
    scale = {"zero": False, "nice": False, "padding": 10} | ({"type": "log"} if is_wide else {})
    return amount(
        field, str(column.name), scale=scale, axis={"titleLimit": 280, "labelOverlap": True, "labelFlush": True}
    )


def _few(labels: pd.Series, most: int) -> pd.Series:
    """Return the labels, with the rarest as one if there are too many to tell apart."""
    counts = labels.value_counts()
    if len(counts) <= most:
        return labels
    return labels.where(labels.isin(counts.index[: most - 1]), f"({len(counts) - most + 1:,} others)")


def _hues(column: pd.Series) -> Spec:
    if _is_number(column):
        ends = column.quantile([0.02, 0.98]).tolist()  # so that a few far values do not take all the colours
        scale = {"scheme": "viridis"} | ({"domain": ends, "clamp": True} if ends[0] < ends[1] else {})
        return {"color": amount("colour", scale=scale, legend={"gradientLength": 200})}
    labels = sorted(set(column), key=lambda label: (label.endswith(" others)"), label))
    colours = {
        label: "#bbb" if label.endswith(" others)") else one for label, one in zip(labels, PALETTE, strict=False)
    }
    tint = colour("colour", colours, columns=2 if max(map(len, labels)) > 10 else 4)
    shapes = {"domain": labels, "range": list(SHAPES[: len(labels)])}
    return {"color": tint, "shape": {"field": "colour", "type": "nominal", "title": None, "scale": shapes}}
