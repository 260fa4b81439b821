"""The views that the blend takes of a table. They learn from the training rows' values, and never from the outcome."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from widebench.data.findings import FEWEST_TO_SUMMARISE
from widebench.data.kinds import SKEWED, kind_of
from widebench.models.estimators.medians import medians
from widebench.models.estimators.parts import by_columns, by_rows
from widebench.models.estimators.products import landmarks_among, spreads_of
from widebench.models.forms import Chain, Clip, Fill, Form, Ranks, Scale, Slopes
from widebench.models.forms.columns import block_members
from widebench.models.steps.logs import logs_of

_FEWEST_FOR_TOTALS = 200  # features. The total of a panel says little of how deeply a sample was read.
_MOST_SPREADS = 5.0  # from the mean, so that one wild value cannot decide a prediction
_MOST_KNOTS, _ROWS_FOR_KNOTS = 24, 1_000
_SMOOTH = 0.9  # the median correlation of neighbouring features, in a spectrum
_STEPS_OF_A_CURVE = 200  # across each of which a slope is taken


@dataclass(frozen=True, eq=False)
class View:
    """One way to compare rows: by their features in `table`, each counting for its weight."""

    form: Form  # from the standardised table to this one
    table: NDArray  # of the training rows, with the covariates first
    weights: NDArray  # of each feature's squares and products

    @cached_property
    def covariates(self) -> NDArray:
        return self.table[:, : self.table.shape[1] - len(self.weights)].astype(float)

    @cached_property
    def features(self) -> NDArray:
        return self.table[:, self.covariates.shape[1] :] if self.covariates.shape[1] else self.table


def standardising(X: NDArray, covariates: int) -> tuple[Chain, NDArray]:
    """Return the form that fills gaps and standardises, and each feature's spread.

    A feature in which only a few rows differ from the rest keeps its scale and counts as having no spread, as its mean
    and spread would give their values away.
    """
    middles, differing, centres, spreads = by_columns(_summary, X)
    is_rare = differing < FEWEST_TO_SUMMARISE
    is_rare[:covariates] = False
    centres[is_rare], spreads[is_rare] = middles[is_rare], 0
    return Chain((Fill(centres), Scale(centres, np.where(is_rare, 1, spreads)))), spreads[covariates:]


def _summary(X: NDArray) -> NDArray:
    """Return each column's usual value, the number of rows that differ from it, its mean and its spread."""
    # If only a few rows differ from the rest, the median of twice as many is that of all.
    middles, centres = medians(X[: 2 * FEWEST_TO_SUMMARISE + 1]), X.mean(0, dtype=float)
    gappy = np.isnan(centres)
    middles[gappy], centres[gappy] = medians(X[:, gappy]), np.nanmean(X[:, gappy], 0, dtype=float)
    centred = X - centres
    centred[:, gappy] = np.nan_to_num(centred[:, gappy])
    return np.array([middles, ((middles < X) | (middles > X)).sum(0), centres, spreads_of(centred)])


def logs_for(X: NDArray, covariates: int, blocks: NDArray | None) -> tuple[Form, ...]:
    """Return the log of the blocks that hold counts, abundances or intensities, if there are any."""
    features = X[:, covariates:]
    is_skewed, are_counts = np.zeros(features.shape[1], bool), True
    for members in block_members(blocks) if features.size else ():
        if (kind := kind_of(values := features[:, members])) in SKEWED:
            is_skewed[members] = True
            are_counts &= kind == "counts" and values.shape[1] >= _FEWEST_FOR_TOTALS
    if not is_skewed.any():
        return ()
    logs = logs_of(X, covariates, blocks, are_counts)
    return (replace(logs, units=logs.units * is_skewed),)


def is_curve(features: NDArray) -> bool:
    """Return whether standardised features are the points of a smooth curve, such as a spectrum."""
    products = np.einsum("ij,ij->j", features[:, 1:], features[:, :-1])
    return len(products) > 1 and bool(np.median(products) > _SMOOTH * len(features))


def views_of(table: NDArray, spreads: NDArray, blocks: NDArray | None, names: Collection[str]) -> dict[str, View]:
    """Return some views of a standardised table, which is overwritten. In each, the blocks count equally."""
    covariates, views = table.shape[1] - len(spreads), {}

    def add(name: str, form: Form, seen: NDArray, weights: NDArray) -> None:
        if name in names:
            views[name] = View(form, seen, _balanced(weights, seen[:, covariates:], blocks))

    if "ranks" in names:
        some = table[landmarks_among(len(table), _ROWS_FOR_KNOTS), covariates:]
        ranks = Ranks(by_columns(_knots, some) * (spreads > 0))
        add("ranks", ranks, by_rows(ranks, table), np.ones(len(spreads)))
    if "slopes" in names:
        seen = by_rows(slopes := Slopes(spreads / spreads.max(), max(1, len(spreads) // _STEPS_OF_A_CURVE)), table)
        add("slopes", slopes, seen, spreads_of(seen[:, covariates:]) ** -2)
    if "standardised" in names or "centred" in names:
        clip = Clip(_MOST_SPREADS)
        table.clip(-clip.limit, clip.limit, out=table)
        add("standardised", clip, table, spreads > 0)
        add("centred", clip, table, spreads**2)
    return {name: views[name] for name in names}


def _knots(features: NDArray) -> NDArray:
    """Return the means of runs of each feature's sorted values, which are long enough to show no one row's value."""
    count = np.clip(len(features) // FEWEST_TO_SUMMARISE, 1, _MOST_KNOTS)
    runs = np.array_split(np.sort(features, axis=0), count)
    return np.array([run.mean(0, dtype=float) for run in runs], np.float32)


def _balanced(weights: NDArray, features: NDArray, blocks: NDArray | None) -> NDArray:
    """Return the weights, scaled so that the mean squares of each block's features add up to 1."""
    weights, squares = weights.astype(float), np.einsum("ij,ij->j", features, features, dtype=float) / len(features)
    for members in block_members(blocks):
        weights[members] /= weights[members] @ squares[members] or 1
    return weights.astype(np.float32)
