"""The metrics of classification. Classes are coded from 0, and many fits are scored on one fold at once."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from widebench.tasks.predictions import Predictions
from widebench.tasks.ranking import AUROC, AVERAGE_PRECISION
from widebench.tasks.task import HeldOut, Metric, Pooled, fixed_chance, mean_of_rows


class Tally(NamedTuple):
    """Counts of rows, each shaped (fits, classes): called rightly, truly in the class, and called it."""

    hits: NDArray
    actual: NDArray
    called: NDArray


def tally(truth: NDArray, predicted: NDArray, classes: int) -> Tally:
    """Count the rows of each class, for `predicted` of shape (fits, rows)."""
    fits = len(predicted)
    slots = np.arange(fits)[:, None] * classes + predicted
    hits, called = (
        np.bincount(chosen, minlength=fits * classes).reshape(fits, classes).astype(float)
        for chosen in (slots[predicted == truth], slots.ravel())
    )
    return Tally(hits, np.broadcast_to(np.bincount(truth, minlength=classes).astype(float), hits.shape), called)


def macro_f1(counts: Tally) -> NDArray:
    """Return the mean F1 over the classes seen in the truth or the predictions."""
    seen = counts.actual + counts.called
    return _ratio(2 * counts.hits, seen).sum(-1) / np.count_nonzero(seen, axis=-1)


def _balanced_accuracy(counts: Tally) -> NDArray:
    return _ratio(counts.hits, counts.actual).sum(-1) / np.count_nonzero(counts.actual, axis=-1)


def _mcc(counts: Tally) -> NDArray:
    hits, actual, called = counts
    rows = actual.sum(-1)
    covariance = hits.sum(-1) * rows - (actual * called).sum(-1)
    variances = (rows**2 - (actual**2).sum(-1)) * (rows**2 - (called**2).sum(-1))
    return _ratio(covariance, np.sqrt(variances))


def _ratio(above: NDArray, below: NDArray) -> NDArray:
    return np.divide(above, below, out=np.zeros(np.shape(below)), where=below != 0)


def _label_metric(
    name: str, label: str, from_counts: Callable[[Tally], NDArray], chance: Callable[[HeldOut], Pooled]
) -> Metric:
    """Return a metric that needs only the predicted labels."""

    def score(fold: HeldOut) -> NDArray:
        # A random fold that lacks a class keeps the score that the published benchmarks give it.
        if fold.is_cohort and fold.lacks_a_class:
            return np.full(len(fold.fits), np.nan)
        return from_counts(tally(fold.truth, fold.predicted, fold.classes))

    def row_effects(fold: HeldOut) -> NDArray:
        return (len(fold.truth) - 1) * _scores_without_each_row(fold, from_counts)

    return Metric(name, label, True, score, row_effects, chance, counts_labels=True)


def _scores_without_each_row(fold: HeldOut, from_counts: Callable[[Tally], NDArray]) -> NDArray:
    """Return the jackknife's scores. Rows with the same true and predicted class share one, computed once."""
    classes, fits = fold.classes, len(fold.fits)
    kind_of_row = (np.arange(fits)[:, None] * classes + fold.truth) * classes + fold.predicted
    kinds = np.flatnonzero(np.bincount(kind_of_row.ravel()))
    fit, true_class, called_class = np.unravel_index(kinds, (fits, classes, classes))
    actual, called = np.eye(classes)[true_class], np.eye(classes)[called_class]
    whole = tally(fold.truth, fold.predicted, classes)
    scores = np.zeros(kinds[-1] + 1)
    scores[kinds] = from_counts(
        Tally(whole.hits[fit] - actual * called, whole.actual[fit] - actual, whole.called[fit] - called)
    )
    return scores[kind_of_row]


def _log_losses(fold: HeldOut) -> NDArray:
    """Return each row's loss, shaped (fits, rows). A fit without probabilities has NaN."""
    eps, rows = np.finfo(float).eps, np.arange(len(fold.truth))
    of_truth = np.full((len(fold.fits), len(rows)), np.nan)
    for position, fit in enumerate(fold.fits):
        if fit.probabilities is not None:
            of_truth[position] = fit.probabilities[rows, fold.truth]
    return -np.log(np.clip(of_truth, eps, 1 - eps))


def _brier_losses(fold: HeldOut) -> NDArray:
    """Return each row's squared error, summed over the classes and halved, so from 0 to 1 for any number of them."""
    losses = np.full((len(fold.fits), len(fold.truth)), np.nan)
    for position, fit in enumerate(fold.fits):
        if fit.probabilities is not None:
            errors = fit.probabilities.copy()
            errors[np.arange(len(errors)), fold.truth] -= 1
            losses[position] = (errors**2).sum(1)
    return losses / 2


def _loss_metric(name: str, label: str, losses: Callable[[HeldOut], NDArray], worst: float) -> Metric:
    """Return a metric that is the mean of the rows' losses. Chance is to give each row the classes' shares."""

    def chance(fold: HeldOut) -> Pooled:
        shares = np.bincount(fold.truth, minlength=fold.classes) / len(fold.truth)
        guess = Predictions(fold.truth, np.broadcast_to(shares, (len(fold.truth), fold.classes)))
        return mean_of_rows(losses(replace(fold, fits=[guess])))

    return Metric(name, label, False, lambda fold: losses(fold).mean(1), losses, chance, (0, worst))


def _one_in_classes(fold: HeldOut) -> Pooled:
    """Return what the best guessing scores. On macro-F1 that is a weighted coin, which beats any constant."""
    return fixed_chance(1 / len(np.unique(fold.truth)))(fold)


LOG_LOSS = replace(_loss_metric("log_loss", "log loss", _log_losses, np.inf), swayed_by_outliers=True)
CLASS_METRICS = (
    _label_metric("macro_f1", "macro-F1", macro_f1, _one_in_classes),
    _label_metric("balanced_accuracy", "balanced accuracy", _balanced_accuracy, _one_in_classes),
    replace(_label_metric("mcc", "MCC", _mcc, fixed_chance(0)), bounds=(-1, 1)),
    AUROC,
    LOG_LOSS,
    _loss_metric("brier", "Brier score", _brier_losses, 1),
    AVERAGE_PRECISION,
)
