"""A signature's tables, and what follows from them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from widebench.analysis.cohort.signature import Signature
from widebench.errors import counted
from widebench.models.descriptions import BOUND_ASSUMES, ZERO_MEANS
from widebench.report.tables import TextTable, frame_table
from widebench.report.wording import decimals_for, metric_label, number, span


def features_table(signature: Signature) -> TextTable:
    """Return a row for each listed feature."""
    features = signature.features
    in_model, decimals = features["in_model"].astype(bool), decimals_for(features["weight"])
    weights = [number(weight, decimals) for weight in features["weight"].where(in_model)]
    columns = {"Feature": features["feature"], "Weight": weights}
    if "hazard_ratio" in features:
        columns["Hazard ratio"] = features["hazard_ratio"].where(in_model)
    columns |= {"Points to": features["direction"], "Chosen": features["selected_share"].map("{:.0%}".format)}
    columns["Stable"] = features["stable"]
    if features["correlates"].any():
        columns["Close correlates"] = features["correlates"]
    note = (
        f"Weight: the {signature.measure}. Chosen: in how many of {signature.half_samples} half samples it was among "
        f"the {signature.picked:,} strongest."
    )
    if signature.stable > 1:
        note += f" That at most one is stable by chance assumes that {BOUND_ASSUMES}."
    if signature.weighted:
        note += " Points to: by itself. A weight of the other sign offsets those of correlated features."
    elif (features["weight"][in_model] == 0).any():
        note += f" {ZERO_MEANS}"
    table = frame_table(f"Signature of {signature.model} on {signature.dataset}", pd.DataFrame(columns), note)
    return replace(table, numeric=table.numeric | {"Weight", "Chosen"})


def sizes_table(signature: Signature) -> TextTable:
    """Return a row for each size of panel."""
    sizes = signature.sizes
    decimals, label = decimals_for(sizes["score"]), metric_label(sizes["metric"].iat[0])
    columns = {
        "Features": sizes["size"],
        label: [number(score, decimals) for score in sizes["score"]],
        "95% interval": [span(low, high, decimals) for low, high in zip(sizes["low"], sizes["high"], strict=True)],
        "Tied with the best": sizes["tied"],
    }
    note = "Each fold chose its own features. To quote a score, use the verdict's, which allows for the choice of size."
    table = frame_table("Score by panel size", pd.DataFrame(columns), note)
    return replace(table, numeric=table.numeric | {label})


def sentences(signature: Signature) -> Iterator[str]:
    """Yield how many features the model uses, how stable they are, and how few would do."""
    yield f"{signature.model} uses {counted(signature.used, 'feature')}."
    yield how_many_are_stable(signature)
    if signature.stable > (shown := signature.features["stable"].sum()):
        yield f"Only {shown:,} of them are shown; --top shows more."
    if not np.isnan(signature.stability):
        yield (
            f"The list of the {signature.list_size:,} strongest has a stability of {signature.stability:.2f}, where 1 "
            "is the same list every time and 0 is a random one."
        )
    yield from smallest_panel(signature)


def how_many_are_stable(signature: Signature) -> str:
    """Return a sentence on how many features are stable, and what that is worth."""
    if signature.stable > 1:
        return f"{signature.stable:,} features are stable, and at most one of those is expected to be so by chance."
    if signature.stable:
        return "One feature is stable, which can happen by chance."
    return "No feature is stable, so another cohort would probably give another list."


def smallest_panel(signature: Signature) -> Iterator[str]:
    """Yield the smallest panel that is tied with the best, if several sizes were tried."""
    if len(sizes := signature.sizes) < 2:
        return
    smallest = sizes[sizes["smallest_tied"]].iloc[0]
    if smallest["size"] < sizes["size"].max():
        size = counted(smallest["size"], "feature")
        yield f"The smallest panel that is tied with the best has {size} ({smallest['model']})."
    else:
        yield f"Every smaller panel of {smallest['model']} scores clearly worse."
