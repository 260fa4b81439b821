"""The averages of a leaderboard (Tschalzev et al. 2026, Appendix A), and the wins that Elo is fitted to."""

from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.analysis.benchmark.cell_results import CellResults

ComparisonUnit = Literal["dataset", "fold"]
_SMALLEST_SPREAD = 1e-5


def evaluation_errors(results: CellResults, unit: ComparisonUnit) -> NDArray:
    """Return errors shaped (datasets, evaluations, models): one evaluation a dataset, or one a fold. NaN for none."""
    return results.means[:, None] if unit == "dataset" else results.comparable(results.errors).transpose(0, 2, 1)


def win_shares(errors: NDArray) -> NDArray:
    """Return the share of evaluations won, shaped (datasets, models, rivals). A tie is half, and no meeting is 0."""
    wins = np.empty((len(errors), errors.shape[2], errors.shape[2]))
    for share, table in zip(wins, errors, strict=True):
        one, rival = table[:, :, None], table[:, None, :]
        evaluations = max(1, np.isfinite(table).any(1).sum())
        share[:] = ((one < rival).sum(0) + (one == rival).sum(0) / 2) / evaluations
        np.fill_diagonal(share, 0)
    return wins


def aggregates(errors: NDArray) -> pd.DataFrame:
    """Return a row a model, from `evaluation_errors`. Every dataset weighs the same."""
    ordered = np.sort(errors, axis=2)  # NaN last
    rivals = np.isfinite(errors).sum(2, keepdims=True)
    ahead, level = np.zeros((2, *errors.shape))
    for model in range(errors.shape[2]):
        ahead += errors[..., [model]] < errors
        level += errors[..., [model]] == errors  # counts the model itself
    level[np.isnan(errors)] = np.nan
    rank = ahead + (level + 1) / 2

    best = ordered[..., :1]
    median = (np.take_along_axis(ordered, (rivals - 1) // 2, 2) + np.take_along_axis(ordered, rivals // 2, 2)) / 2
    with np.errstate(divide="ignore", invalid="ignore"):
        improvability = np.where(errors == best, 0, (errors - best) / errors)
        win_rate = (rivals - rank) / (rivals - 1)
    normalized = np.clip((median - errors) / np.maximum(median - best, _SMALLEST_SPREAD), 0, 1)

    def mean(values: NDArray) -> NDArray:
        return mean_of_present(mean_of_present(values, 1), 0)

    def total(values: NDArray) -> NDArray:
        return np.nansum(mean_of_present(values, 1), 0)

    return pd.DataFrame(
        {
            "mean_rank": mean(rank),
            "harmonic_rank": 1 / mean(1 / rank),
            "win_rate": mean(win_rate),
            "normalized_score": mean(normalized),
            # A share of the error needs errors whose zero means perfect.
            "improvability": np.nan if (best < 0).any() else mean(improvability),
            "rank_1_count": total((ahead == 0) / level),
            "rank_over_3_count": total(np.clip(ahead + level - 3, 0, level) / level),
        }
    )


def mean_of_present(values: NDArray, axis: int) -> NDArray:
    """Return the mean of the finite values along an axis, or NaN where there are none."""
    counts = np.isfinite(values).sum(axis)
    return np.divide(np.nansum(values, axis), counts, out=np.full(counts.shape, np.nan), where=counts > 0)
