"""What lies behind one dataset's scores: each fold's, and the predictions in aggregate."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from widebench.analysis.cohort.pooling import scored
from widebench.tasks import METRICS
from widebench.tasks.task import HeldOut

ROC_STEPS = np.linspace(0, 1, 51)  # of the false positive rate
_BINS = 30


def confusion(folds: Sequence[HeldOut], model: int) -> NDArray:
    """Return the counts of true class x predicted class, over all folds of all repeats."""
    classes = folds[0].classes
    pairs = np.concatenate([fold.truth * classes + fold.fits[model].predicted for fold in folds])
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


def mean_roc(folds: Sequence[HeldOut], model: int, code: int) -> NDArray | None:
    """Return one class's true positive rate at `ROC_STEPS`, averaged over the folds that have it and another.

    Folds are not pooled, because each fold's model has a scale of its own.
    """
    curves = []
    for fold in folds:
        evidence, members = fold.fits[model].evidence, fold.truth == code
        if evidence is not None and members.any() and not members.all():
            curves.append(_roc(evidence[:, code], members))
    return np.mean(curves, axis=0) if curves else None


def area(folds: Sequence[HeldOut], model: int, in_a_repeat: int) -> float:
    """Return a model's AUROC over all held-out samples, from the folds of whole repeats."""
    alone = [replace(fold, fits=[fold.fits[model]]) for fold in folds]
    repeats = [alone[start : start + in_a_repeat] for start in range(0, len(alone), in_a_repeat)]
    return float(scored(repeats, METRICS["auroc"]).scores[0])


def _roc(scores: NDArray, members: NDArray) -> NDArray:
    order = np.argsort(-scores)
    last_of_ties = np.append(np.diff(scores[order]) != 0, True)
    hits = np.append(0, np.cumsum(members[order])[last_of_ties]) / members.sum()
    misses = np.append(0, np.cumsum(~members[order])[last_of_ties]) / (~members).sum()
    return np.interp(ROC_STEPS + 1e-12, misses, hits)  # just past a vertical step, so at its top


def predicted_against_true(folds: Sequence[HeldOut], model: int) -> tuple[NDArray, NDArray, NDArray]:
    """Return the centres (true, predicted) of a grid's occupied squares, and their counts, but no sample's value."""
    truth = np.concatenate([fold.truth for fold in folds])
    predicted = np.concatenate([fold.fits[model].predicted for fold in folds])
    edges = np.histogram_bin_edges(np.concatenate([truth, predicted]), _BINS)
    counts = np.histogram2d(truth, predicted, edges)[0]
    centres = (edges[:-1] + edges[1:]) / 2
    across, up = counts.nonzero()
    return centres[across], centres[up], counts[across, up].astype(int)
