"""Figures of a chosen model: intervals, calibration, net benefit and risk groups."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import pandas as pd

from widebench.report.figures.style import (
    BLUE,
    GREY,
    PALETTE,
    SIDE,
    Spec,
    amount,
    chart,
    colour,
    diagonal,
    layer,
    names,
    tips,
)
from widebench.report.wording import decimals_for, number, span


def forest(table: pd.DataFrame, title: str, reference: float) -> Spec:
    """Draw values with their intervals, and a line at `reference`. Each row ends with them as text.

    `table` has name, value, low, high and summary, and may have covariates_alone.
    """
    decimals = decimals_for(pd.Series([reference, *table[["value", "low", "high"]].to_numpy(float).ravel()]))
    labels = [
        number(row.value, decimals) + ("" if pd.isna(row.low) else f" ({span(row.low, row.high, decimals)})")
        for row in table.itertuples()
    ]
    row = {"y": names("name", table["name"].tolist(), grid=True)}
    across = {"scale": {"zero": False, "padding": 12, "nice": False}}
    dot = row | {"x": amount("value", title, **across), "tooltip": tips("name", "value", "low", "high")}
    line = layer("rule", {"x": {"datum": reference, "type": "quantitative"}}, color=GREY, strokeDash=[4, 3])
    points = layer("point", dot, "!datum.summary", filled=True, color=BLUE, size=70, opacity=1)
    layers = [line | {"data": {"values": [{}]}}, points]
    if table["low"].notna().any():  # Vega warns of a layer without rows
        layers.insert(1, layer("rule", row | {"x": amount("low", title), "x2": {"field": "high"}}, color=BLUE, size=2))
    if table["summary"].any():
        layers.append(
            layer("point", dot, "datum.summary", shape="diamond", filled=True, color="black", size=170, opacity=1)
        )
    if "covariates_alone" in table:
        alone = row | {"x": amount("covariates_alone", title), "tooltip": tips("name", "covariates_alone")}
        layers.append(layer("point", alone, shape="square", color=PALETTE[1], size=50, opacity=1))
    text = {"expr": "narrow ? split(datum.label, ' ')[0] : datum.label"}
    layers.append(layer("text", row | {"x": {"value": "width"}}, text=text, align="left", dx=10, fontSize=12))
    return chart(table.assign(label=labels), layers, height=24 * len(table))


def calibration(table: pd.DataFrame) -> Spec:
    """Draw the table of `Analysis.calibration`. Both axes end early where the outcome is rare."""
    top = min(1, ceil(10 * table[["predicted", "observed", "high"]].max(axis=None)) / 10 + 0.1)
    unit = {"scale": {"domain": [0, top]}}
    across, title = {"x": amount("predicted", "Predicted probability", **unit)}, "Observed share"
    place = across | {"y": amount("observed", title, **unit)}
    layers = [
        diagonal(0, top),
        layer("rule", across | {"y": amount("low", title, **unit), "y2": {"field": "high"}}, color=BLUE, opacity=0.5),
        layer("line", place, color=BLUE, strokeWidth=1),
        layer("point", place | {"tooltip": tips(*table.columns)}, filled=True, color=BLUE, size=50, opacity=1),
    ]
    return chart(table, layers, width=SIDE, height=SIDE)


def net_benefit(table: pd.DataFrame) -> Spec:
    """Draw the table of `Analysis.net_benefit`, down to a little below treating none."""
    top = float(table[["net_benefit", "treat_all"]].max(axis=None))
    wide = table.rename(columns={"net_benefit": "model", "treat_all": "treat all"}).assign(**{"treat none": 0.0})
    colours = {"model": BLUE, "treat all": PALETTE[1], "treat none": GREY}
    encoding = {
        "x": amount("threshold", "Threshold probability", scale={"domain": [0, 1]}),
        "y": amount("value", "Net benefit", scale={"domain": [-top / 5, top * 1.05], "nice": False}),
        "color": colour("key", colours, symbolType="stroke"),
    }
    lines = layer("line", encoding, clip=True) | {"transform": [{"fold": list(colours)}]}
    return chart(wide, [lines], width=SIDE, height=SIDE)


def risk_groups(table: pd.DataFrame, unit: str | None, remarks: Sequence[str] = ()) -> Spec:
    """Draw Kaplan-Meier curves with a mark at each censoring, the numbers at risk beneath, and `remarks` above."""
    colours = {"low": BLUE, "high": PALETTE[1]}
    times = sorted(set(table["time"][table["tick"]].tolist()))
    ticks = {"values": times, "tickCount": len(times), "format": ",.6~g", "labelSeparation": 2, "grid": False}
    scale = {"domain": [0, float(table["time"].max())], "nice": False}
    time = amount("time", f"Time ({unit})" if unit else "Time", scale=scale, axis=ticks)
    legend = {
        "labelExpr": "datum.label == 'low' ? 'Low risk' : 'High risk'",
        "symbolType": "stroke",
        "symbolOpacity": 1,
    }
    across = {"x": time, "color": colour("group", colours, **legend)}
    title, shares = "Share free of the event", {"scale": {"domain": [0, 1]}, "axis": {"offset": 12}}
    band = across | {"y": amount("low", title, **shares), "y2": {"field": "high"}}
    line = across | {"y": amount("survival", title, **shares), "tooltip": tips("group", "time", "survival", "at_risk")}
    layers = [
        layer("area", band, interpolate="step-after", opacity=0.12),
        layer("line", line, interpolate="step-after"),
    ]
    if table["censored"].any():
        layers.append(layer("point", line, "datum.censored > 0", shape="M0,-1L0,1", size=70, strokeWidth=1, opacity=1))

    def label(text: str | Sequence[str], x: int | str, y: int, **style: Any) -> Spec:
        place = {"x": {"value": x}, "y": {"value": y}, "text": {"value": text}}
        return layer("text", place, align="right", fontSize=12, **style) | {"data": {"values": [{}]}}

    layers.append(label("At risk", -20, SIDE + 46, fontWeight="bold"))
    for row, group in enumerate(table["group"].unique()):
        counts = across | {"y": {"value": (depth := SIDE + 62 + 16 * row)}, "text": {"field": "at_risk"}}
        numbers = layer("text", counts, f"datum.tick && datum.group == '{group}'", fontSize=12)
        layers += [label(f"{group.capitalize()} risk", -20, depth), numbers]
    if remarks:
        layers.append(label(list(remarks), "width", -26))
    return chart(table, layers, height=SIDE)
