"""What a task and a metric must provide, and the held-out predictions that they work on."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from widebench.tasks.predictions import FLOATS, Predictions, as_bytes, concatenated

FEWEST_ROWS = 10  # of a regression dataset, with an event, or outside a cohort


@dataclass(frozen=True)
class HeldOut:
    """One fold's held-out rows, and several models' predictions for them."""

    truth: NDArray
    classes: int  # 0 for a task without classes
    fits: Sequence[Predictions]
    groups: NDArray  # codes that hold across folds; a row's own number where there are no groups
    positive: int | None = None  # the code of the dataset's positive class, if it has one
    training: NDArray | None = None  # the truth of the fold's training rows, where outcomes are censored
    is_cohort: bool = False  # whether the fold is a site or study, and so may really differ from the others

    @property
    def is_censored(self) -> bool:
        """Whether the truth is an event and a time."""
        return self.truth.dtype.names is not None

    @property
    def lacks_a_class(self) -> bool:
        """Whether some class of the dataset has no row here."""
        return len(np.unique(self.truth)) < self.classes

    @cached_property
    def predicted(self) -> NDArray:
        """The predicted values, class codes or risks, shaped (fits, rows)."""
        return np.stack([fit.predicted for fit in self.fits])


def joined(folds: Sequence[HeldOut]) -> HeldOut:
    """Return the rows of several folds as one fold, in their order."""
    fits = [concatenated(parts) for parts in zip(*(fold.fits for fold in folds), strict=True)]
    truth, groups = np.concatenate([fold.truth for fold in folds]), np.concatenate([fold.groups for fold in folds])
    return replace(folds[0], truth=truth, fits=fits, groups=groups, training=None)


class Pooled(NamedTuple):
    """Scores over many rows, and how far each row raises them: leaving one out lowers a score by about its share."""

    scores: NDArray  # of each fit, NaN where it has none
    shares: NDArray  # fits x rows, summing to 0 for each fit


@dataclass(frozen=True)
class Metric:
    """A way to score held-out predictions.

    `score` gives a value for each fit, NaN where it has none. `row_effects` gives, shaped (fits, rows) and up to a
    constant, how far each row raises a fit's error: the jackknife's pseudo-values, which tests and intervals need.
    `chance` gives the best score to be had without the features, as the score of one fit.
    """

    name: str
    label: str
    higher_is_better: bool
    score: Callable[[HeldOut], NDArray]
    row_effects: Callable[[HeldOut], NDArray]
    chance: Callable[[HeldOut], Pooled]
    bounds: tuple[float, float] = (0, 1)  # they set the scale of its intervals; at most one is infinite
    pool: Callable[[Sequence[HeldOut]], Pooled] | None = None  # where joining the folds' rows would not do
    pool_chance: Callable[[Sequence[HeldOut]], Pooled] | None = None  # likewise
    within_folds: bool = False  # whether `pool` compares only rows of one fold, and so suits cohorts as it is
    in_target_units: bool = False  # whether it is in the unit of the target, and so may be of any size
    counts_labels: bool = False  # whether it looks only at the predicted labels
    gains_from_refit: bool = False  # whether a refit on all rows can be counted on to beat the folds' score
    swayed_by_outliers: bool = False  # whether one wild prediction can decide it
    losses: Callable[[HeldOut], NDArray] | None = None  # of each row, where it is a function of their mean

    def scored_together(self, folds: Sequence[HeldOut]) -> list[Sequence[HeldOut]]:
        """Return one repeat's folds as one set, or cohorts each on its own, so that recognising them earns nothing."""
        return [[fold] for fold in folds] if folds[0].is_cohort and not self.within_folds else [folds]

    def pooled(self, folds: Sequence[HeldOut]) -> Pooled:
        """Return the scores over the folds of one repeat, in which each row counts the same, whatever its fold."""
        if len(sets := self.scored_together(folds)) > 1:
            return _mean_of_cohorts([self.pooled(cohort) for cohort in sets])
        if self.pool is not None:
            return self.pool(folds)
        return pooled_rows(joined(folds), self.score, self.row_effects, self.higher_is_better)

    def pooled_chance(self, folds: Sequence[HeldOut]) -> Pooled:
        """Return `chance` over the folds of one repeat. In a cohort, it is that of a guesser who knows the cohort."""
        if folds[0].is_cohort and len(folds) > 1:
            return _mean_of_cohorts([self.pooled_chance([fold]) for fold in folds])
        if self.pool_chance is not None:
            return self.pool_chance(folds)
        return self.chance(joined([replace(fold, fits=[]) for fold in folds]))

    def counted(self, folds: Sequence[HeldOut]) -> Sequence[HeldOut]:
        """Return the folds without the cohorts that have no score, unless none has one."""
        if not folds[0].is_cohort:
            return folds
        return [fold for fold in folds if not np.isnan(self.score(fold)).all()] or folds


def _mean_of_cohorts(parts: Sequence[Pooled]) -> Pooled:
    """Return the mean of the cohorts' scores, weighted by their rows."""
    rows = np.array([part.shares.shape[1] for part in parts])
    weights = rows / rows.sum()
    scores = np.average([part.scores for part in parts], axis=0, weights=rows)
    return Pooled(scores, np.hstack([weight * part.shares for weight, part in zip(weights, parts, strict=True)]))


def pooled_rows(
    fold: HeldOut, score: Callable[[HeldOut], NDArray], row_effects: Callable[[HeldOut], NDArray], higher: bool
) -> Pooled:
    """Return the scores of one set of rows, from the parts of a `Metric`."""
    scores, rows = score(fold), len(fold.truth)
    if rows < 2 or np.isnan(scores).all():
        return Pooled(scores, np.zeros((len(scores), rows)))
    effects = row_effects(fold)
    shares = (effects - effects.mean(1, keepdims=True)) / rows
    return Pooled(scores, -shares if higher else shares)


def pooled_pairs(wins: Sequence[NDArray], pairs: Sequence[NDArray]) -> Pooled:
    """Return the share of pairs ranked rightly, where only rows of one fold are paired.

    For each fold, `pairs` counts the pairs that each row is in, and `wins`, shaped (fits, rows), those ranked rightly.
    Pairs grow as the square of a fold's rows, so they are divided by the rows, as in van Elteren's test.
    """
    won = np.concatenate([of_fold / of_fold.shape[1] for of_fold in wins], axis=1)
    met = np.concatenate([of_fold / len(of_fold) for of_fold in pairs])
    if not met.any():
        return Pooled(np.full(len(won), np.nan), np.zeros(won.shape))
    scores = won.sum(1) / met.sum()
    return Pooled(scores, 2 * (won - scores[:, None] * met) / met.sum())


def mean_of_rows(values: NDArray) -> Pooled:
    """Return the means of values shaped (fits, rows)."""
    means = values.mean(1)
    return Pooled(means, (values - means[:, None]) / values.shape[1])


def fixed_chance(level: float) -> Callable[[HeldOut], Pooled]:
    """Return the `chance` of a metric on which guessing scores `level`, whatever the truth."""
    return lambda fold: Pooled(np.array([level], float), np.zeros((1, len(fold.truth))))


class Blobs(NamedTuple):
    """A fit's predictions as a run stores them. The columns are named for classes, and other tasks reuse them."""

    predicted: bytes | None
    probabilities: bytes | None = None
    decisions: bytes | None = None


class Task(ABC):
    """A kind of target. `y` holds targets as the user gave them, and `truth` holds them encoded as numbers."""

    metrics: tuple[Metric, ...]  # the default first
    measures: tuple[str, ...]  # the metrics that a paper gives beside the one that ranks, `by_order` first
    has_classes = False
    is_censored = False  # whether the truth is an event and a time, of which the event may not have been seen
    truth_dtype: Any  # as a run stores it
    outcome_options: tuple[str, ...] = ("target",)  # the reading options that name the outcome's columns
    stratified_by: str | None = None  # what `strata` codes, in a word
    linear_scale = "prediction"  # what a linear model's weights add up to
    higher_means = "values"  # what there is more of where a prediction is higher

    @property
    def by_order(self) -> Metric:
        """The metric that asks only how well the samples are ordered, whatever the threshold or the scale."""
        return next(metric for metric in self.metrics if metric.name == self.measures[0])

    def usual_metric(self, classes: int) -> Metric:
        """Return the metric by which the frontier paper would score a dataset with so many classes."""
        return self.metrics[0]

    def classes(self, y: NDArray) -> NDArray:
        """Return the sorted labels, or an empty array for a task without classes."""
        return np.array([])

    def class_sizes(self, y: NDArray) -> dict[Any, int]:
        """Return the number of rows of each class, by its label."""
        return {}

    def events(self, y: NDArray) -> int | None:
        """Return the number of events that were seen, or None for a task without events."""
        return None

    def evidence(self, y: NDArray) -> tuple[int, str]:
        """Return how much there is to learn from, and what that counts: "samples" or "events"."""
        return len(y), "samples"

    def encode(self, y: NDArray) -> NDArray:
        """Return the truth."""
        return y

    def numbers(self, truth: NDArray) -> dict[str, NDArray]:
        """Return the parts of the outcome that are numbers, by the option that names them. Class codes are not."""
        return {}

    def strata(self, truth: NDArray) -> NDArray | None:
        """Return a code for each row, by which folds and budgets are stratified, or None if they are not."""
        return None

    def require_enough(self, y: NDArray, dataset: str) -> None:  # noqa: B027
        """Raise `UserError` if the outcomes are too few, or too alike, for a comparison."""

    def require_enough_for(self, folds: int, y: NDArray, dataset: str) -> None:  # noqa: B027
        """Raise `UserError` if the outcomes cannot be dealt into so many folds."""

    def lacks_to_learn(self, y_train: NDArray, classes: NDArray) -> str | None:
        """Return what the rows outside a cohort lack for a fit, as "no ...", with the remedy. None if nothing."""
        return None

    def can_score(self, y_test: NDArray) -> bool:
        """Return whether the task's default metric can be taken on some held-out rows."""
        return True

    def for_censoring_weights(self, truth: NDArray, train: NDArray) -> NDArray | None:
        """Return `HeldOut.training` for a fold with these training rows."""
        return None

    def describe(self, y: NDArray) -> str | None:
        """Return a phrase about the targets, for a dataset's line in the terminal."""
        return None

    def pack(self, predictions: Predictions) -> Blobs:
        """Return a fit's predictions as a run stores them."""
        return Blobs(as_bytes(predictions.predicted, FLOATS))

    def unpack(self, blobs: Blobs) -> Predictions:
        """Return the predictions that `pack` was given."""
        return Predictions(np.frombuffer(blobs.predicted or b"", FLOATS))

    def new_columns(self, predictions: Predictions, classes: list[Any], horizon: float | None) -> dict[str, NDArray]:
        """Return a model's predictions for new samples as the columns of a table."""
        return {"prediction": predictions.predicted}

    @abstractmethod
    def feature_scores(self, X: NDArray, truth: NDArray) -> NDArray:
        """Return each column's score statistic against the truth, signed where it can be. Gaps count as the mean."""

    @abstractmethod
    def predict(self, estimator: Any, X: NDArray, classes: NDArray, y_train: NDArray, likeliest: bool) -> Predictions:
        """Return a fitted estimator's predictions for `X`, or raise `InvalidPredictions`.

        `classes` are all the dataset's. With `likeliest`, labels follow from probabilities with no second pass.
        """

    @abstractmethod
    def columns(self, truth: NDArray, fits: Sequence[Predictions], classes: list[Any]) -> dict[str, NDArray]:
        """Return the truth and the predictions as the columns of a table, one fit's rows after another's."""
