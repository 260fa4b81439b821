"""Learning curves over samples and over features, with the other held at its largest."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from widebench.analysis.inputs.result_set import flip
from widebench.analysis.significance import corrected_variance
from widebench.errors import UserError
from widebench.protocol.grid import FULL, Cell, size_order

_AXES = {"samples": ("features", "train_rows"), "features": ("samples", "columns")}  # the other axis, the true size
_NEEDED = ["dataset", "model", "fold", "error", "status", "train_rows", "columns"]


@dataclass(frozen=True)
class _Curve:
    dataset: str
    model: str
    axis: str
    cells: list[Cell]
    sizes: NDArray
    errors: NDArray  # point x fold


def learning_curves(units: Mapping[Cell, pd.DataFrame], datasets: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """Return a row for each point of each curve: the mean score, with its interval."""
    rows, facts = [], datasets.to_dict("index")
    for curve in _curves(units):
        about = facts[curve.dataset]
        scores = flip(curve.errors, about)
        for cell, size, by_fold in zip(curve.cells, curve.sizes, scores, strict=True):
            mean, low, high = _estimate(by_fold, about["test_share"], alpha)
            if about["higher_is_better"] and curve.errors.min() >= 0:
                high = np.minimum(high, about["perfect_score"])
            elif curve.errors.min() >= 0:
                low = np.maximum(low, 0)
            point = (cell.features, cell.samples, size)
            rows.append((curve.dataset, curve.model, curve.axis, *point, about["metric"], mean, low, high))
    columns = ["dataset", "model", "axis", "features", "samples", "size", "metric", "mean_score", "low", "high"]
    return _table(rows, columns)


def trends(units: Mapping[Cell, pd.DataFrame], datasets: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """Return the gain over the last doubling of each curve. It says nothing about sizes that were not run."""
    rows, facts = [], datasets.to_dict("index")
    for curve in _curves(units):
        about = facts[curve.dataset]
        start = int(np.abs(np.log(2 * curve.sizes[:-1] / curve.sizes[-1])).argmin()) if curve.sizes[-1] > 0 else -2
        gain, low, high = _estimate(np.round(curve.errors[start] - curve.errors[-1], 12), about["test_share"], alpha)
        trend = None if np.isnan(low) else _trend(low, high)
        sizes = (curve.sizes[start], curve.sizes[-1])
        rows.append((curve.dataset, curve.model, curve.axis, *sizes, about["metric"], gain, low, high, trend))
    return _table(rows, ["dataset", "model", "axis", "from_size", "to_size", "metric", "gain", "low", "high", "trend"])


def _trend(low: float, high: float) -> str:
    if low > 0:
        return "improving"
    return "worsening" if high < 0 else "unclear"


def _table(rows: list[tuple], columns: list[str]) -> pd.DataFrame:
    if not rows:
        raise UserError("No model has results at two sizes of a dataset. Run more with --samples or --features.")
    sizes = {name: "Int64" for name in columns if name.endswith("size")}
    return pd.DataFrame(rows, columns=columns).round(dict.fromkeys(sizes, 0)).astype(sizes)


def _estimate(by_fold: NDArray, test_share: float, alpha: float) -> tuple[float, float, float]:
    margin = stdtrit(len(by_fold) - 1, 1 - alpha / 2) * np.sqrt(corrected_variance(by_fold, test_share))
    return by_fold.mean(), by_fold.mean() - margin, by_fold.mean() + margin


def _curves(units: Mapping[Cell, pd.DataFrame]) -> Iterator[_Curve]:
    cells = sorted(units, key=lambda cell: cell.order)
    stacked = pd.concat([units[cell][_NEEDED] for cell in cells], keys=range(len(cells)), names=["cell", None])
    for dataset, table in stacked.groupby("dataset"):
        place = table.index.get_level_values("cell").to_numpy()
        (model, names), (fold, folds) = pd.factorize(table["model"], sort=True), pd.factorize(table["fold"])
        errors = np.full((len(names), len(cells), len(folds)), np.nan)
        errors[model, place, fold] = table["error"]
        errors = errors[..., np.isfinite(errors).any((0, 1))]
        # A stand-in's score is not that of the model at that size.
        borrowed = np.zeros((len(names), len(cells)), bool)
        stands_in = (table["status"] != "ok").to_numpy()
        borrowed[model[stands_in], place[stands_in]] = True
        sizes = {measure: _mean_by_cell(table[measure], place, len(cells)) for _, measure in _AXES.values()}
        for name, by_cell, unmeasured in zip(names, errors, borrowed, strict=True):
            whole = [number for number in range(len(cells)) if by_cell.size and np.isfinite(by_cell[number]).all()]
            if not whole:
                continue
            for axis, (other, measure) in _AXES.items():
                held = max((getattr(cells[number], other) for number in whole), key=size_order)
                points = {}  # by true size, so that caps wider than the table make one point
                for number in (n for n in whole if getattr(cells[n], other) == held and not unmeasured[n]):
                    nominal, size = getattr(cells[number], axis), sizes[measure][number]
                    points[(np.nan if nominal == FULL else nominal) if np.isnan(size) else size] = number
                if len(chosen := list(points.values())) > 1:
                    yield _Curve(
                        dataset, name, axis, [cells[n] for n in chosen], np.array(list(points), float), by_cell[chosen]
                    )


def _mean_by_cell(values: pd.Series, cell: NDArray, cells: int) -> NDArray:
    numbers = values.astype(float).to_numpy()
    known = ~np.isnan(numbers)
    totals, counts = np.bincount(cell[known], numbers[known], cells), np.bincount(cell[known], minlength=cells)
    return np.divide(totals, counts, out=np.full(cells, np.nan), where=counts > 0)
