"""Figures of the ranking, the frontier and the ways of ranking."""

from collections.abc import Mapping, Sequence

import pandas as pd

from widebench.report.figures.style import (
    BLUE,
    GREY,
    SHAPES,
    Spec,
    amount,
    chart,
    colour,
    dashed,
    layer,
    names,
    series,
    tips,
    whole_numbers,
)

RANK_COLOURS = {
    "irreplaceable": "#08306b",
    "shared first": "#4292c6",
    "second": "#a6bddb",
    "third": "#cfd8e3",
    "fourth or lower": "#e6e6e6",
    "fallible": "#E69F00",
    "missing": "#ffffff",
}
STATUS_COLOURS = {
    "irreplaceable": "#08306b",
    "sufficient": "#6baed6",
    "redundant": "#e6e6e6",
    "fallible": "#E69F00",
    "missing": "#ffffff",
}


def ranges(points: pd.DataFrame, title: str, colours: Mapping[str, str]) -> Spec:
    """Draw each model's value and range. `points` has model, family, value, low, high and hollow."""
    shared = {"y": names("model", points["model"].tolist(), grid=True), "color": _by_family(colours)}
    dot = shared | _shapes(colours) | {"x": amount("value", title), "tooltip": tips("model", "value", "low", "high")}
    layers = [
        layer("rule", shared | {"x": amount("low", title), "x2": {"field": "high"}}, strokeWidth=2),
        layer("point", dot, "!datum.hollow", filled=True, size=80, opacity=1),
        layer("point", dot, "datum.hollow", fill="white", size=60, opacity=1),
    ]
    return chart(points, layers, height=20 * len(points))


def _by_family(colours: Mapping[str, str]) -> Spec:
    return colour("family", colours, columns=5) if colours else {"value": BLUE}


def _shapes(colours: Mapping[str, str]) -> Spec:
    """Return the channel that tells apart the families that share a colour, if there are more than colours."""
    used = list(colours.values())
    turns = [used[:at].count(shade) for at, shade in enumerate(used)]
    if not any(turns):
        return {}
    scale = {"domain": list(colours), "range": [SHAPES[turn % len(SHAPES)] for turn in turns]}
    return {"shape": {"field": "family", "type": "nominal", "title": None, "scale": scale}}


def frontier_bars(counts: pd.DataFrame) -> Spec:
    """Draw the table of `Analysis.significant_ranks` as stacked bars."""
    kinds = {name.replace("_", " "): counts[name].tolist() for name in counts.columns[1:-1]}
    models = counts["model"].tolist()
    rows = [
        (model, kind, counts[at], position)
        for at, model in enumerate(models)
        for position, (kind, counts) in enumerate(kinds.items())
        if counts[at]
    ]
    encoding = {
        "y": names("model", models),
        "x": amount(
            "datasets",
            "Datasets",
            scale={"nice": False},
            axis=whole_numbers(sum(counts[0] for counts in kinds.values())),
        ),
        "color": colour("standing", {k: RANK_COLOURS[k] for k in kinds if any(kinds[k])}, columns=4),
        "order": {"field": "step"},
        "tooltip": tips("model", "standing", "datasets"),
    }
    table = dict(zip(("model", "standing", "datasets", "step"), zip(*rows, strict=True), strict=True))
    return chart(table, [layer("bar", encoding, stroke="#999", strokeWidth=0.4)], height=20 * len(models))


def frontier_map(frontier: pd.DataFrame, models: Sequence[str]) -> Spec:
    """Draw a tile for each dataset and model, coloured by its status."""
    datasets = list(dict.fromkeys(frontier["dataset"].tolist()))
    place = {"x": names("model", models, orient="top", labelAngle=-55), "y": names("dataset", datasets)}
    present = set(frontier["status"].tolist())
    tiles = place | {
        "color": colour("status", {k: v for k, v in STATUS_COLOURS.items() if k in present}, symbolStrokeColor="#999"),
        "tooltip": tips("dataset", "model", "status"),
    }
    layers = [
        layer("rect", tiles, stroke="white", strokeWidth=1),
        layer("point", place, "datum.confirmed", filled=True, color="white", size=55, opacity=1),
    ]
    step = {"step": 22 if len(models) <= 24 and len(datasets) <= 24 else 16}
    table = frontier[["dataset", "model", "status", "confirmed"]]
    return chart(table, layers, width=step, height=step, usermeta={"fluid": False, "pinned": True})


def score_against_time(cost: pd.DataFrame, colours: Mapping[str, str]) -> Spec:
    """Draw a row for each model, so that no name can cover another.

    `cost` is in the order of merit, and has model, family, score, label, seconds and pareto.
    """
    log_scale, ticks = {"type": "log", "padding": 12, "nice": False}, {"format": "~g", "tickCount": 3}
    row = {"y": names("model", cost["model"].tolist(), grid=True)}
    place = row | {"x": amount("seconds", "Median seconds a fit (log scale)", scale=log_scale, axis=ticks)}
    points = place | _shapes(colours) | {"color": _by_family(colours), "tooltip": tips("model", "score", "seconds")}
    front = place | {"order": {"field": "seconds"}}
    layers = [
        layer("line", front, "datum.pareto", color=GREY, strokeDash=[4, 3], strokeWidth=1),
        layer("point", points, "datum.pareto", filled=True, size=80, opacity=1),
        layer("text", row | {"text": {"field": "label"}}, x="width", dx=6, align="left", fontSize=12),
    ]
    if not cost["pareto"].all():  # Vega warns of a layer without rows
        layers.append(layer("point", points, "!datum.pareto", fill="white", size=60, opacity=1))
    return chart(cost, layers, height=20 * len(cost))


def correlations(square: pd.DataFrame) -> Spec:
    """Draw a heat map. `square` has the same labels on both axes."""
    labels = square.index.tolist()
    table = square.rename_axis(index="one", columns="other").stack(future_stack=True).rename("r").reset_index()
    place = {"x": names("other", labels, labelAngle=-45), "y": names("one", labels)}
    scale = {"scheme": "blueorange", "domain": [-1, 1], "reverse": True}
    shade = {"field": "r", "type": "quantitative", "scale": scale, "legend": None}
    ink = {"condition": {"test": "abs(datum.r) > 0.7", "value": "white"}, "value": "black"}
    text = {"text": {"field": "r", "type": "quantitative", "format": ".2f"}, "color": ink}
    layers = [
        layer(
            "rect", place | {"color": shade, "tooltip": tips("one", "other", "r")}, "isValid(datum.r)", stroke="white"
        ),
        layer("text", place | text, "isValid(datum.r)", fontSize=11),
    ]
    return chart(table, layers, width={"step": 38}, height={"step": 26}, usermeta={"fluid": False, "pinned": True})


def lines(table: pd.DataFrame, members: Sequence[str], titles: tuple[str, str], upside_down: bool = False) -> Spec:
    """Draw a line for each series. The columns of `table` are the series, the value across and the whole number up.

    Each line is raised or lowered by a few pixels, and by under a fifth, so that equal ones do not hide each other.
    """
    name, across, up = table.columns
    lane = table[name].map({member: at - (len(members) - 1) / 2 for at, member in enumerate(members)})
    table = table.assign(apart=table[up].astype(float) + lane * min(table[up].max() / 120, 0.4 / len(members)))
    scale = {"nice": False, "padding": 6} | ({"reverse": True, "zero": False} if upside_down else {})
    place = {
        "x": amount(
            across, titles[0], **{"axis": whole_numbers(table[across].max())} if table[across].dtype.kind == "i" else {}
        ),
        "y": amount("apart", titles[1], scale=scale, axis=whole_numbers(table[up].max(), first=int(upside_down))),
        "tooltip": tips(name, across, up),
    }
    channels = series(name, members)
    points = layer("point", place | channels, filled=True, size=36 if len(table) < 200 else 14, opacity=1)
    return chart(table, [layer("line", place | dashed(name, members), strokeWidth=1.5), points], height=240)
