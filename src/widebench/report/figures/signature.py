"""Figures of a signature: its weights, the score against the size of the panel, and the volcano plot."""

import numpy as np
import pandas as pd

from widebench.report.figures.style import (
    BLUE,
    GREY,
    PALETTE,
    Spec,
    amount,
    chart,
    colour,
    layer,
    names,
    shortened,
    tips,
)

_LETTERS = 56  # of a feature's name, as a taxon's is long
_MOST_DOTS, _GRID, _NAMED = 3_000, 120, 6
_TOWARDS_THE_MIDDLE = {"align": "'right' : 'left'", "dx": "-6 : 6"}


def weights(table: pd.DataFrame, title: str, neutral: float) -> Spec:
    """Draw stems from `neutral`, on a log scale if it is 1. `table` has feature, value, direction and stable."""
    scale = {"padding": 12, "nice": False} | ({"type": "log"} if neutral else {})
    start = {"datum": neutral, "type": "quantitative"}
    features = table["feature"].tolist()
    row = {"y": names("feature", features, grid=True, **shortened(features, _LETTERS))}
    place = row | {"x": amount("value", title, scale=scale)}
    direction = row | {"x": {"value": "width"}, "text": {"field": "direction"}}
    fill = {"condition": {"test": "datum.stable", "value": BLUE}, "value": "white"}
    layers = [
        layer("rule", {"x": start}, color=GREY) | {"data": {"values": [{}]}},
        layer("rule", place | {"x2": start}, color=BLUE, size=2),
        layer("point", place | {"fill": fill, "tooltip": tips(*table.columns)}, stroke=BLUE, size=70, opacity=1),
        layer("text", direction, align="left", dx=8, limit={"expr": "narrow ? 60 : 160"}),
    ]
    return chart(table, layers, height=20 * len(table))


def panels(table: pd.DataFrame, metric: str) -> Spec:
    """Draw scores with their intervals against the number of features. `table` has size, score, low, high and tied."""
    ticks = {"values": table["size"].tolist(), "tickCount": len(table), "format": ",d", "labelOverlap": True}
    scale = {"type": "log", "nice": False, "padding": 20}
    across = {"x": amount("size", "Features (log scale)", scale=scale, axis=ticks)}
    place = across | {"y": amount("score", metric)}
    fill = {"condition": {"test": "datum.tied", "value": BLUE}, "value": "white"}
    layers = [
        layer("line", place, color=BLUE, strokeWidth=1),
        layer("point", place | {"fill": fill, "tooltip": tips(*table.columns)}, stroke=BLUE, size=70, opacity=1),
    ]
    if table["low"].notna().any():  # Vega warns of a layer without rows
        layers.insert(0, layer("rule", across | {"y": amount("low", metric), "y2": {"field": "high"}}, color=BLUE))
    return chart(table, layers, height=240)


def volcano(features: pd.DataFrame, alpha: float) -> Spec:
    """Draw p against the effect, and name the first features that pass. `features` has the least p first."""
    table = features[["feature", "effect", "p", "q"]].assign(height=-np.log10(features["p"].clip(1e-300)))
    kinds = {f"q < {alpha}, higher": PALETTE[1], f"q < {alpha}, lower": BLUE, "the rest": GREY}
    table["summary"] = np.array(list(kinds))[np.where(table["q"] < alpha, table["effect"] < 0, 2)]
    places = table[["effect", "height"]]
    places = (places - places.min()) / (places.max() - places.min())
    if len(table) > _MOST_DOTS:
        table = table[~(places * _GRID).round().duplicated()]
    # One name to a line's height, so that none covers another.
    named: list[int] = []
    for row in table.index[table["q"] < alpha][: 3 * _NAMED]:
        if not named or places["height"][named[-1]] - places["height"][row] > 0.045:
            named.append(row)
    table = table.assign(named=table.index.isin(named[:_NAMED]))
    place = {"x": amount("effect", "Effect", scale={"padding": 12}), "y": amount("height", "-log10 p", scale={})}
    dots = place | {"color": colour("summary", kinds), "tooltip": tips("feature", "effect", "p", "q")}
    layers = [layer("circle", dots, size=24, opacity=0.7)]
    if named:
        middle = float(table["effect"].min() + table["effect"].max()) / 2
        side = {name: {"expr": f"datum.effect > {middle} ? {ways}"} for name, ways in _TOWARDS_THE_MIDDLE.items()}
        layers.append(
            layer("text", place | {"text": {"field": "feature"}}, "datum.named", fontSize=11, **side, limit=140)
        )
    return chart(table, layers, height=340)
