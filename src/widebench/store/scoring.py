"""Recomputes every metric from stored predictions."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench import metrics
from widebench.store.records import Predictions


def strict_fits(units: pd.DataFrame, baselines: Collection[str]) -> pd.Series:
    """The fit that scores each unit: its own, or if it failed, the baseline's on the same fold."""
    own = units["fit"].astype(object).where(units["status"] == "ok")
    folds = units.groupby(["dataset", "features", "samples", "fold"], sort=False).ngroup()
    is_baseline = units["model"].isin(baselines)
    of_baseline = dict(zip(folds[is_baseline], own[is_baseline], strict=True))
    return own.where(units["status"] != "failed", folds.map(of_baseline))


def score_fold(truth: NDArray, classes: int, fits: Sequence[Predictions]) -> NDArray:
    """A row for each fit on one fold, and a column for each of `METRICS`; NaN where one does not apply."""
    scores = {name: np.full(len(fits), np.nan) for name in metrics.METRICS}
    predicted = np.stack([fit.predicted for fit in fits])
    if not classes:
        scores |= {"rmse": metrics.rmse(truth, predicted), "r2": metrics.r2(truth, predicted)}
        return np.column_stack(list(scores.values()))

    counts = metrics.tally(truth, predicted, classes)
    scores |= {name: metric(counts) for name, metric in metrics.LABEL_METRICS.items()}
    for kind in ("probabilities", "decisions"):
        if have := [position for position, fit in enumerate(fits) if getattr(fit, kind) is not None]:
            evidence = np.stack([getattr(fits[position], kind) for position in have])
            scores["auroc"][have] = metrics.auroc(truth, evidence)
            if kind == "probabilities":
                scores["log_loss"][have] = metrics.row_log_losses(truth, evidence).mean(1)
    return np.column_stack(list(scores.values()))
