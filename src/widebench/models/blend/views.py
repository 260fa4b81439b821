"""The views that the blend takes of a table. They learn from the training rows' values, and never from the outcome."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from widebench.data.covariates import FEWEST_TO_SUMMARISE
from widebench.data.kinds import kind_of
from widebench.models.estimators.medians import medians
from widebench.models.estimators.products import spreads_of
from widebench.models.forms import Chain, Clip, Fill, Form, Ranks, Scale, Slopes
from widebench.models.forms.columns import block_members
from widebench.models.steps.logs import logs_of

_FEWEST_FOR_TOTALS = 200  # features. The total of a panel says little of how deeply a sample was read.
_MOST_SPREADS = 5.0  # from the mean, so that one wild value cannot decide a prediction
_MOST_KNOTS = 24
_SMOOTH = 0.9  # the median correlation of neighbouring features, in a spectrum
_STEPS_OF_A_CURVE = 200  # across each of which a slope is taken


@dataclass(frozen=True, eq=False)
class View:
    """One way to compare rows: by their features in `table`, each counting for its weight."""

    form: Form  # from the standardised table to this one
    table: NDArray  # of the training rows, with the covariates first
    weights: NDArray  # of each feature's squares and products


def standardising(X: NDArray, covariates: int, blocks: NDArray | None) -> tuple[Chain, NDArray]:
    """Return the form that takes any log, fills gaps and standardises, and each feature's spread after the log.

    A feature in which only a few rows differ from the rest keeps its scale and counts as having no spread, as its mean
    and spread would give their values away.
    """
    logs = _logs(X, covariates, blocks)
    X = Chain(logs)(X)
    middles = medians(X)
    is_rare = np.count_nonzero(np.abs(X - middles) > 0, axis=0) < FEWEST_TO_SUMMARISE
    is_rare[:covariates] = False
    centres = X.mean(0, dtype=float)
    gappy = np.isnan(centres)
    centres[gappy] = np.nanmean(X[:, gappy], 0, dtype=float)
    centres[is_rare] = middles[is_rare]
    spreads = np.where(is_rare, 0, spreads_of(np.nan_to_num(X - centres, copy=False)))
    return Chain((*logs, Fill(centres), Scale(centres, np.where(is_rare, 1, spreads)))), spreads[covariates:]


def _logs(X: NDArray, covariates: int, blocks: NDArray | None) -> tuple[Form, ...]:
    """Return the log of the blocks that hold counts, abundances or intensities, if there are any."""
    features = X[:, covariates:]
    is_skewed, are_counts = np.zeros(features.shape[1], bool), True
    for members in block_members(blocks) if features.size else ():
        if (kind := kind_of(values := features[:, members])) in ("counts", "abundances", "intensities"):
            is_skewed[members] = True
            are_counts &= kind == "counts" and values.shape[1] >= _FEWEST_FOR_TOTALS
    if not is_skewed.any():
        return ()
    logs = logs_of(X, covariates, blocks, are_counts)
    return (replace(logs, units=logs.units * is_skewed),)


def views_of(table: NDArray, spreads: NDArray, blocks: NDArray | None) -> dict[str, View]:
    """Return the views of a standardised table, by name. In each, every block counts for as much as any other."""
    covariates = table.shape[1] - len(spreads)
    features = table[:, covariates:]

    def view(form: Form, weights: NDArray, seen: NDArray) -> View:
        return View(form, seen, _balanced(weights, seen[:, covariates:], blocks))

    clip, ranks = Clip(_MOST_SPREADS), Ranks(_knots(features, spreads))
    clipped = clip(table)
    views = {
        "standardised": view(clip, spreads > 0, clipped),
        "centred": view(clip, spreads**2, clipped),
        "ranks": view(ranks, np.ones(len(spreads)), ranks(table)),
    }
    if len(spreads) > 2 and np.median(np.einsum("ij,ij->j", features[:, 1:], features[:, :-1])) > _SMOOTH * len(table):
        slopes = Slopes(spreads / spreads.max(), max(1, len(spreads) // _STEPS_OF_A_CURVE))
        seen = slopes(table)
        views["slopes"] = view(slopes, spreads_of(seen[:, covariates:]) ** -2, seen)
    return views


def _knots(features: NDArray, spreads: NDArray) -> NDArray:
    """Return the means of runs of each feature's sorted values, which are long enough to show no one row's value."""
    count = np.clip(len(features) // FEWEST_TO_SUMMARISE, 1, _MOST_KNOTS)
    runs = np.array_split(np.sort(features, axis=0), count)
    return (np.array([run.mean(0, dtype=float) for run in runs]) * (spreads > 0)).astype(np.float32)


def _balanced(weights: NDArray, features: NDArray, blocks: NDArray | None) -> NDArray:
    """Return the weights, scaled so that the mean squares of each block's features add up to 1."""
    weights, squares = weights.astype(float), np.einsum("ij,ij->j", features, features, dtype=float) / len(features)
    for members in block_members(blocks):
        weights[members] /= weights[members] @ squares[members] or 1
    return weights.astype(np.float32)
