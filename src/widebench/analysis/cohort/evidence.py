"""What lies behind one dataset's scores: each fold's, and the predictions in aggregate."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from widebench.tasks.task import HeldOut

ROC_STEPS = np.linspace(0, 1, 51)  # of the false positive rate
_BINS = 30


def mean_roc(repeats: Sequence[Sequence[HeldOut]], code: int) -> tuple[NDArray, float] | None:
    """Return one class's true positive rate at `ROC_STEPS`, and its area, from the folds that have it and another.

    Folds are not pooled, as each fold's model has a scale of its own. They weigh what they do in the AUROC.
    """
    means = []
    for folds in repeats:
        curves, weights = [], []
        for fold in folds:
            evidence, members = fold.fits[0].evidence, fold.truth == code
            if evidence is not None and members.any() and not members.all():
                # Of two classes, the AUROC reads the second's column. Rounding gives the first's other ties.
                is_first_of_two = fold.classes == 2 and code == 0
                curves.append(_roc_and_area(-evidence[:, 1] if is_first_of_two else evidence[:, code], members))
                weights.append(members.sum() * (~members).mean())
        if curves:
            means.append(np.average(curves, axis=0, weights=weights))
    if not means:
        return None
    mean = np.mean(means, axis=0)
    return mean[:-1], float(mean[-1])


def _roc_and_area(scores: NDArray, members: NDArray) -> NDArray:
    order = np.argsort(-scores)
    last_of_ties = np.append(np.diff(scores[order]) != 0, True)
    hits = np.append(0, np.cumsum(members[order])[last_of_ties]) / members.sum()
    misses = np.append(0, np.cumsum(~members[order])[last_of_ties]) / (~members).sum()
    rates = np.interp(ROC_STEPS + 1e-12, misses, hits)  # just past a vertical step, so at its top
    return np.append(rates, np.diff(misses) @ (hits[1:] + hits[:-1]) / 2)


def predicted_against_true(folds: Sequence[HeldOut]) -> tuple[NDArray, NDArray, NDArray]:
    """Return the centres (true, predicted) of a grid's occupied squares, and their counts, but no sample's value."""
    truth = np.concatenate([fold.truth for fold in folds])
    predicted = np.concatenate([fold.fits[0].predicted for fold in folds])
    edges = np.histogram_bin_edges(np.concatenate([truth, predicted]), _BINS)
    counts = np.histogram2d(truth, predicted, edges)[0]
    centres = (edges[:-1] + edges[1:]) / 2
    across, up = counts.nonzero()
    return centres[across], centres[up], counts[across, up].astype(int)
