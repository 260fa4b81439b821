"""Learning curves over samples and over features, with the other held at its largest."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from widebench.analysis.significance import corrected_variance
from widebench.analysis.source import flip
from widebench.errors import UserError
from widebench.protocol.grid import FULL, Cell, size_order

_AXES = {"samples": ("features", "train_rows"), "features": ("samples", "columns")}  # the other axis, the true size


@dataclass(frozen=True)
class _Curve:
    dataset: str
    model: str
    axis: str
    cells: list[Cell]
    sizes: NDArray
    errors: NDArray  # point x fold


def learning_curves(units: Mapping[Cell, pd.DataFrame], datasets: pd.DataFrame, alpha: float) -> pd.DataFrame:
    rows = []
    for curve in _curves(units):
        about = datasets.loc[curve.dataset]
        scores = flip(curve.errors, about)
        for cell, size, by_fold in zip(curve.cells, curve.sizes, scores, strict=True):
            mean, low, high = _estimate(by_fold, about["test_share"], alpha)
            if about["higher_is_better"] and curve.errors.min() >= 0:
                high = np.minimum(high, about["perfect_score"])
            elif curve.errors.min() >= 0:
                low = np.maximum(low, 0)
            rows.append(
                (
                    curve.dataset,
                    curve.model,
                    curve.axis,
                    cell.features,
                    cell.samples,
                    size,
                    about["metric"],
                    mean,
                    low,
                    high,
                )
            )
    columns = ["dataset", "model", "axis", "features", "samples", "size", "metric", "mean_score", "low", "high"]
    return _table(rows, columns)


def trends(units: Mapping[Cell, pd.DataFrame], datasets: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """The last doubling of each curve. It says nothing about sizes that were not run."""
    rows = []
    for curve in _curves(units):
        about = datasets.loc[curve.dataset]
        start = int(np.abs(np.log(2 * curve.sizes[:-1] / curve.sizes[-1])).argmin()) if curve.sizes[-1] > 0 else -2
        gain, low, high = _estimate(np.round(curve.errors[start] - curve.errors[-1], 12), about["test_share"], alpha)
        trend = None if np.isnan(low) else "improving" if low > 0 else "worsening" if high < 0 else "unclear"
        sizes = (curve.sizes[start], curve.sizes[-1])
        rows.append((curve.dataset, curve.model, curve.axis, *sizes, about["metric"], gain, low, high, trend))
    return _table(rows, ["dataset", "model", "axis", "from_size", "to_size", "metric", "gain", "low", "high", "trend"])


def _table(rows: list[tuple], columns: list[str]) -> pd.DataFrame:
    if not rows:
        raise UserError("No model has results at two sizes of a dataset. Run more with --samples or --features.")
    sizes = {name: "Int64" for name in columns if name.endswith("size")}
    return pd.DataFrame(rows, columns=columns).round(dict.fromkeys(sizes, 0)).astype(sizes)


def _estimate(by_fold: NDArray, test_share: float, alpha: float) -> tuple[float, float, float]:
    margin = stdtrit(len(by_fold) - 1, 1 - alpha / 2) * np.sqrt(corrected_variance(by_fold, test_share))
    return by_fold.mean(), by_fold.mean() - margin, by_fold.mean() + margin


def _curves(units: Mapping[Cell, pd.DataFrame]) -> Iterator[_Curve]:
    cells = list(units)
    stacked = pd.concat([table.assign(cell=number) for number, table in enumerate(units.values())])
    for dataset, table in stacked.groupby("dataset"):
        folds = table.loc[table["error"].notna(), "fold"].unique()
        errors = table.pivot(index=["model", "cell"], columns="fold", values="error")[folds].dropna()
        sizes = table.astype({"train_rows": float, "columns": float}).groupby("cell")[["train_rows", "columns"]].mean()
        for model, own in errors.groupby("model"):
            numbers = own.index.get_level_values("cell").tolist()
            for axis, (other, measure) in _AXES.items():
                held = max((getattr(cells[number], other) for number in numbers), key=size_order)
                points = {}  # by true size, so that caps wider than the table make one point
                for number in sorted(numbers, key=lambda number: cells[number].order):
                    if getattr(cells[number], other) == held:
                        nominal, size = getattr(cells[number], axis), sizes.at[number, measure]
                        points[(np.nan if nominal == FULL else nominal) if np.isnan(size) else size] = number
                if len(points) > 1:
                    chosen = list(points.values())
                    by_fold = own.loc[model].loc[chosen].to_numpy()
                    yield _Curve(
                        dataset, model, axis, [cells[n] for n in chosen], np.array(list(points), float), by_fold
                    )
