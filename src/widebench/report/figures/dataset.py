"""Figures of one dataset."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.report.figures.style import (
    BLUE,
    PALETTE,
    SIDE,
    Spec,
    amount,
    chart,
    colour,
    diagonal,
    layer,
    names,
    rounded,
    tips,
    whole_numbers,
)


def fold_scores(models: Sequence[str], scores: NDArray, means: Sequence[float], metric: str) -> Spec:
    """Draw each model's scores, shaped (models, folds), with their mean."""
    by_model = np.reshape(rounded(scores.ravel().tolist(), digits=4), scores.shape).tolist()
    place = {"y": names("model", models, grid=True)}
    folds = layer("point", place | {"x": amount("folds", metric), "tooltip": tips("model", "folds")})
    folds["mark"] |= {"filled": True, "color": BLUE, "opacity": 0.45, "size": 40}
    mean = layer(
        "tick", place | {"x": amount("mean", metric), "tooltip": tips("model", "mean")}, color="black", thickness=2
    )
    layers = [folds | {"transform": [{"flatten": ["folds"]}]}, mean]
    return chart({"model": models, "mean": means, "folds": by_model}, layers, height=20 * len(models))


def confusion_matrix(counts: NDArray, shares: NDArray, labels: Sequence[str]) -> Spec:
    """Draw counts of true class x predicted class, with their shares of each true class."""
    actual, called = np.indices(counts.shape).reshape(2, -1)
    shares = shares.ravel()
    table = {
        "true": [labels[code] for code in actual],
        "predicted": [labels[code] for code in called],
        "predictions": counts.ravel(),
        "share": shares,
        "label": [[f"{share:.0%}", f"({count:,})"] for share, count in zip(shares, counts.ravel(), strict=True)],
    }
    place = {
        "x": names("predicted", labels, "Predicted", labelAngle=-35),
        "y": names("true", labels, "True"),
    }
    shade = {"field": "share", "type": "quantitative", "scale": {"scheme": "blues", "domain": [0, 1]}, "legend": None}
    ink = {"condition": {"test": "datum.share > 0.55", "value": "white"}, "value": "black"}
    step = max(12, min(64, SIDE // len(labels)))
    text = {"text": {"field": "label"}, "color": ink}
    tooltip = tips("true", "predicted", "predictions")
    layers = [layer("rect", place | {"color": shade, "tooltip": tooltip}, stroke="white")]
    if step >= 30:  # wide enough for a number
        layers.append(layer("text", place | text, fontSize=11, dy=-6))
    return chart(table, layers, width={"step": step}, height={"step": step})


def roc(steps: NDArray, curves: Mapping[str, tuple[NDArray, float]]) -> Spec:
    """Draw each class's true positive rates, and name their area."""
    labels = [f"{name}: AUROC {area:.3f}" for name, (_, area) in curves.items()]
    table = {
        "class": list(curves),
        "auroc": [area for _, area in curves.values()],
        "label": labels,
        "false": [np.append(0, steps).round(3).tolist()] * len(curves),
        "true": [np.append(0, rate).round(3).tolist() for rate, _ in curves.values()],
    }
    unit = {"scale": {"domain": [0, 1]}}
    place = {"x": amount("false", "False positive rate", **unit), "y": amount("true", "True positive rate", **unit)}
    colours = colour("label", dict(zip(labels, PALETTE, strict=False)), columns=1, symbolType="stroke")
    tint = {"color": colours} if len(curves) <= len(PALETTE) else {"detail": {"field": "class"}}
    lines = layer("line", place | tint | {"order": {"value": None}, "tooltip": tips("class", "auroc")})
    layers = [diagonal(0, 1), lines | {"transform": [{"flatten": ["false", "true"]}]}]
    return chart(table, layers, width=SIDE, height=SIDE)


def predicted_against_true(true: NDArray, predicted: NDArray, counts: NDArray) -> Spec:
    """Draw a dot for each pair of values, sized by its count."""
    low, high = float(min(true.min(), predicted.min())), float(max(true.max(), predicted.max()))
    both = {"scale": {"domain": [low, high], "nice": False, "zero": False, "padding": 8}}
    encoding = {
        "x": amount("true", "True", **both),
        "y": amount("predicted", "Predicted", **both),
        "size": {"field": "predictions", "type": "quantitative", "scale": {"range": [8, 90]}, "legend": None},
        "tooltip": tips("true", "predicted", "predictions"),
    }
    layers = [diagonal(low, high), layer("circle", encoding, color=BLUE, opacity=0.7)]
    return chart({"true": true, "predicted": predicted, "predictions": counts}, layers, width=SIDE, height=SIDE)


def counts_by(table: Mapping[str, Sequence], kind: str) -> Spec:
    """Draw bars of datasets, stacked by task. `table` has `kind`, task and datasets."""
    largest = pd.DataFrame(table).groupby(kind)["datasets"].sum().max()
    tasks = dict(zip(dict.fromkeys(sorted(table["task"])), PALETTE[::4], strict=False))
    encoding = {
        "y": names(kind, list(dict.fromkeys(table[kind]))),
        "x": amount("datasets", "Datasets", scale={}, axis=whole_numbers(largest)),
        "color": colour("task", tasks),
        "tooltip": tips(kind, "task", "datasets"),
    }
    return chart(table, [layer("bar", encoding)], height=22 * len(set(table[kind])))
