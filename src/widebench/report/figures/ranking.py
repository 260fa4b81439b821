"""Figures of the ranking, the frontier and the ways of ranking."""

from collections.abc import Mapping, Sequence

import numpy as np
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
_MOST_LABELS = 24
_LINE = 0.045  # the height of a label, as a share of the plot's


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


def score_against_time(cost: pd.DataFrame, title: str, higher_is_better: bool, colours: Mapping[str, str]) -> Spec:
    """Draw the Pareto front. `cost` has model, family, score, seconds and pareto."""
    log_scale, ticks = {"type": "log", "padding": 40, "nice": False}, {"format": "~g", "tickCount": 3}
    place = {
        "x": amount("seconds", "Median seconds a fit (log scale)", scale=log_scale, axis=ticks),
        "y": amount("score", title, scale={"zero": False, "padding": 16, "reverse": not higher_is_better}),
    }
    points = place | _shapes(colours) | {"color": _by_family(colours), "tooltip": tips("model", "score", "seconds")}
    sides = _sides_of_labels(cost.assign(score=cost["score"] * (1 if higher_is_better else -1)))
    layers = [
        layer("line", place, "datum.pareto", interpolate="step-after", color=GREY, strokeDash=[4, 3], strokeWidth=1),
        layer("point", points, filled=True, size=80, opacity=0.9),
    ]
    label = place | {"text": {"field": "model"}}
    for side in (1, -1):
        if side in sides:  # Vega warns of a layer without rows
            layers.append(layer("text", label, f"datum.label == {side}", dy=-12 * side, fontSize=11, limit=150))
    return chart(cost.assign(label=sides), layers)


def _sides_of_labels(cost: pd.DataFrame) -> list[int]:
    """Return 1 for above, -1 for below, or 0 where a label would cover another. The Pareto front chooses first."""
    places = np.column_stack([np.log(cost["seconds"]), cost["score"]])
    places = (places - places.min(0)) / np.maximum(np.ptp(places, axis=0), 1e-12)
    widths = np.minimum(cost["model"].str.len().to_numpy(float), 26) / 90  # half a label, in widths of a phone's plot
    sides = np.zeros(len(cost), int)
    for point in np.argsort(~cost["pareto"].to_numpy(), kind="stable")[:_MOST_LABELS]:
        near = (sides != 0) & (np.abs(places[:, 0] - places[point, 0]) < widths + widths[point])
        heights = places[near, 1] + _LINE * sides[near]
        free = (side for side in (1, -1) if (np.abs(heights - places[point, 1] - _LINE * side) > _LINE).all())
        sides[point] = next(free, 0)
    return sides.tolist()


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
    return chart(table, layers, width={"step": 38}, height={"step": 26})


def lines(table: pd.DataFrame, members: Sequence[str], titles: tuple[str, str], upside_down: bool = False) -> Spec:
    """Draw a line for each series. The columns of `table` are the series, the value across and the whole number up."""
    name, across, up = table.columns
    scale = {"reverse": True, "domainMin": 1, "nice": False, "zero": False} if upside_down else {}
    place = {
        "x": amount(
            across, titles[0], **{"axis": whole_numbers(table[across].max())} if table[across].dtype.kind == "i" else {}
        ),
        "y": amount(up, titles[1], scale=scale, axis=whole_numbers(table[up].max(), first=int(upside_down))),
        "tooltip": tips(name, across, up),
    }
    channels = series(name, members)
    points = layer("point", place | channels, filled=True, size=36 if len(table) < 200 else 14, opacity=1)
    return chart(table, [layer("line", place | dashed(name, members), strokeWidth=1.5), points], height=240)
