"""Scoring a frozen model on labelled samples that it was not trained on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.analysis.cohort import external
from widebench.analysis.cohort.clinical import (
    CALIBRATION_COLUMNS,
    MEASURE_COLUMNS,
    OperatingPoint,
    calibration_curve,
    calls_at,
    net_benefit_curve,
    validation_measures,
)
from widebench.analysis.cohort.time_to_event import (
    RISK_GROUP_COLUMNS,
    contrast_of_groups,
    is_within_follow_up,
    risk_groups,
)
from widebench.data.checks.actions import with_people_together
from widebench.data.checks.people import id_stems
from widebench.data.checks.repairs import kept_together
from widebench.data.dataset import Dataset
from widebench.data.findings import revealed
from widebench.data.options import ReadOptions
from widebench.errors import UserError, counted, listed
from widebench.frozen.card import Card, FollowUp
from widebench.frozen.contents import Contents
from widebench.frozen.known_samples import people_in
from widebench.frozen.matching import Absence
from widebench.frozen.predicting import Batch, ModelTable, Predicted, rows_of
from widebench.tasks import METRICS, TASKS
from widebench.tasks.predictions import Predictions
from widebench.tasks.task import HeldOut

_FEWEST_LEFT = 10  # samples, once those from training are left out
_NEEDING_TWO_CLASSES = ("macro_f1", "ppv", "npv")  # and yet they can be computed from one
_IN_ANY_UNIT_OF_TIME = ("c_index", "uno_c")
_OTHER_UNIT = 6  # times as long or short a follow-up: a week is 7 days, and a year 12 months


@dataclass(frozen=True, repr=False)
class Scores:
    """A frozen model's scores on labelled samples, with every table and decision that is shown of them."""

    card: Card
    where: str  # the name of the samples' table, and which of its rows they are
    rows: HeldOut  # the model's predictions, and then any of the covariates alone
    measures: pd.DataFrame  # measure, value, and the low and high ends of its 95% interval
    warnings: list[str]
    threshold: float | None
    prevalence: float | None
    horizon: float | None  # None too if the times seem to be in another unit
    time_unit: str | None
    covariates: list[str]
    characteristics: pd.DataFrame  # of each of the covariates' columns; a level has no `sd`
    cohort_measures: pd.DataFrame  # where the samples' cohorts were named
    risk_groups: pd.DataFrame  # for survival
    unlike_training: int  # samples
    recalibrated: pd.DataFrame | None = None  # the cross-validated measures with a new intercept and slope
    private_warnings: tuple[str, ...] = ()  # those that name a sample or a person, and so stay off the page

    @property
    def samples(self) -> int:
        """How many were scored."""
        return len(self.rows.truth)

    @property
    def classes(self) -> dict[str, int]:
        """How many samples each has."""
        return _class_sizes(self.card, self.rows.truth)

    @property
    def positive(self) -> Any:
        """The class that sensitivity and the like refer to."""
        return None if self.card.positive is None else self.card.classes[self.card.positive]

    @property
    def events(self) -> int | None:
        """For survival, how many samples had the event."""
        return TASKS[self.card.task].events(self.rows.truth)

    @property
    def has_clinical_model(self) -> bool:
        """Whether the file has a model of the covariates alone."""
        return len(self.rows.fits) > 1

    @property
    def of_the_model(self) -> HeldOut:
        """The rows with the model's predictions alone."""
        return replace(self.rows, fits=self.rows.fits[:1])

    @cached_property
    def failures(self) -> pd.DataFrame:
        """A row for each way in which the model has failed here, gravest first."""
        card, estimate = self.card, self.card.estimate
        expected = dict(card.rates) if self.threshold == card.threshold else {}
        if estimate.corrected is not None:
            expected[estimate.metric] = estimate.corrected
        return external.failures(self.of_the_model, self.measures, METRICS[estimate.metric], expected)

    @property
    def shifted(self) -> pd.DataFrame:
        """Those of the `characteristics` that are far from the training samples'."""
        return external.shifted(self.characteristics)

    @property
    def may_be_recalibrated(self) -> bool:
        """Whether what failed is the level of the predictions, and not their order."""
        return self.recalibrated is None and external.is_only_off_in_level(self.of_the_model, self.failures)

    @cached_property
    def added_value(self) -> pd.DataFrame:
        """What the model gains over that of the covariates alone, with the paired interval."""
        return external.added_value(self.rows, self.card.model, METRICS[self.card.estimate.metric])

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """The points of the calibration plot."""
        if self.events is not None and self.horizon is None:
            return pd.DataFrame(columns=CALIBRATION_COLUMNS)
        return calibration_curve([[self.of_the_model]], cross_validated=False, horizon=self.horizon)

    @cached_property
    def net_benefit(self) -> pd.DataFrame:
        """The net benefit at each threshold, beside that of treating all."""
        return net_benefit_curve([[self.of_the_model]], self.prevalence)


def naming_samples(warnings: list[str], batch: Batch) -> tuple[str, ...]:
    """Return the warnings that name one of the batch's samples or people."""
    names = {str(name) for column in (batch.ids, *people_in(batch.groups, batch.aside)) for name in column.tolist()}
    quoted = [repr(name) for name in names if name]
    return tuple(warning for warning in warnings if any(name in warning for name in quoted))


def independent_samples(contents: Contents, batch: Batch, absence: Absence, keep: bool, by_name: bool) -> Batch:
    """Return the samples that took no part in training, with each person's in one group.

    Those that did are known by their values, and `by_name` also by their ids and groups. With `keep` they stay.
    """
    trained, salt = contents.fitted.trained, contents.card.digest
    X = ModelTable(contents, batch, replace(absence, in_order=True)).whole()
    has_values = trained.has_rows(X, contents.fitted.used, salt)
    signs = {"the values of a sample": has_values}
    if by_name and batch.has_ids:
        signs["the id of a sample"] = trained.known.has_ids(batch.ids, salt)
    people = people_in(batch.groups, batch.aside)
    shares_a_group = [np.isin(names, names[has_values]) & (names != "") for names in people]
    if by_name:
        stems = [id_stems(batch.ids)] if batch.has_ids else []
        # The column that the training samples were grouped by may have any name.
        codes = [column for column in batch.aside.values() if _are_codes(column)]
        shares_a_group += [trained.known.has_groups(names, salt) for names in (*people, *stems, *codes)]
    if shares_a_group:
        signs["the patient or group of a sample"] = np.any(shares_a_group, axis=0)
    is_kept, warnings = _new_to_the_model(batch, signs, keep)
    features = X[is_kept, len(trained.covariates.mean) :]
    return _with_people_together(batch.take(is_kept).saying(*warnings), features, contents)


def _are_codes(column: NDArray) -> bool:
    return len(set(column.tolist())) >= _FEWEST_LEFT and not np.char.isdigit(column).any()


def _new_to_the_model(batch: Batch, signs: dict[str, NDArray], keep: bool) -> tuple[NDArray[np.bool_], list[str]]:
    """Return which samples to score, and what to say of those that show a sign of training. The first is certain."""
    found, is_known = [], np.zeros(len(batch.rows), bool)
    for sign, shown in signs.items():
        if (first_shown := shown & ~is_known).any():
            verb = "has" if first_shown.sum() == 1 else "have"
            found.append(f"{batch.named(first_shown)} {verb} {sign} that the model was trained on.")
        is_known |= shown
    if not found:
        return ~is_known, []
    text, namesakes = " ".join(found), ""
    if keep:
        return np.ones_like(is_known), [f"{text} They were kept, as asked, so the scores are too good."]
    if (is_known & ~next(iter(signs.values()))).any():
        namesakes = " If other people only have the same names, pass --names-reused."
    if (left := int((~is_known).sum())) < _FEWEST_LEFT:
        raise UserError(
            f"{text} That leaves {counted(left, 'sample') if left else 'none'} to validate on, and {_FEWEST_LEFT} are "
            "needed. Give samples that are new to the model, or pass --keep-trained for scores that are too good."
            f"{namesakes}"
        )
    return ~is_known, [f"{text} They are left out. (--keep-trained undoes this.){namesakes}"]


def _with_people_together(batch: Batch, features: NDArray, contents: Contents) -> Batch:
    """Return the samples grouped as `load` would group them, so that repeats do not narrow the intervals."""
    dataset = with_people_together(as_dataset(batch, features, contents))
    return replace(batch, groups=dataset.groups).saying(*(revealed(found.message) for found in dataset.findings))


def as_dataset(batch: Batch, features: NDArray, contents: Contents) -> Dataset:
    """Return labelled samples with their ids and groups, as the checks take them."""
    count = len(features)
    dataset = Dataset(features if features.size else np.zeros((count, 1)), np.arange(count), task="regression").changed(
        name=batch.where,
        y=batch.truth,
        task=contents.card.task,
        sample_ids=batch.ids.astype(str) if batch.has_ids else None,
        aside=dict(batch.aside),
        options=ReadOptions(accept=list(batch.accepted), smiles=contents.card.reading.get("smiles")),
        findings=[],
    )
    return dataset if batch.groups is None else kept_together(dataset, batch.groups)


def scores_of(
    contents: Contents, batch: Batch, predicted: Predicted, point: OperatingPoint, threshold: float | None, insist: bool
) -> Scores:
    """Return the scores of a batch's predictions. With `insist`, its times are taken to be in the training unit."""
    card, fitted, horizon = contents.card, contents.fitted, point.horizon
    batch, warnings = batch.take(predicted.places), list(predicted.warnings)
    truth = batch.truth
    assert truth is not None
    fit = at_threshold(predicted.predictions, card, threshold)
    groups = np.arange(len(truth)) if batch.groups is None else np.unique(batch.groups, return_inverse=True)[1]
    rows = HeldOut(truth, len(card.classes), [fit], groups, card.positive)
    measures = validation_measures(rows, metrics_of(card), threshold, point.prevalence, horizon)

    if card.follow_up is not None and horizon is not None:
        if other_unit := _other_unit(truth, card.follow_up, batch.where):
            what = "The measures that depend on the unit are"
            done = "wrong if they are." if insist else "left out. If the unit is the same, pass --insist."
            warnings.append(f"{other_unit} {what} {done}")
            if not insist:
                measures, horizon = measures[measures["measure"].isin(_IN_ANY_UNIT_OF_TIME)], None
        elif not is_within_follow_up(truth, horizon):
            warnings.append(
                f"The measures at the horizon {horizon:g} are left out, as they need an event by then and a sample "
                "that was followed for longer. Choose another with --horizon."
            )
    sizes = _class_sizes(card, truth)
    if lacking := [repr(label) for label, size in sizes.items() if not size]:
        warnings.append(
            f"{batch.where} has no sample of {listed(lacking)} to score, so some measures are left out and the others "
            "cannot be compared with those from training."
        )
    if np.count_nonzero(list(sizes.values())) == 1:
        measures = measures[~measures["measure"].isin(_NEEDING_TWO_CLASSES)]
    by_cohort = _each_cohort(rows, batch.cohorts, card.estimate.metric, threshold, horizon)
    curves = pd.DataFrame(columns=RISK_GROUP_COLUMNS)
    if fitted.cut_off is not None:
        curves = risk_groups(rows, is_high := fit.predicted > fitted.cut_off, inflation=1)
        contrast = [
            (name, *found) for name, found in contrast_of_groups(rows, is_high).items() if np.isfinite(found.value)
        ]
        measures = pd.DataFrame([*measures.itertuples(index=False), *contrast], columns=measures.columns)
    if fitted.clinical is not None:
        rows = replace(rows, fits=[fit, fitted.clinical.predict(predicted.covariates)])
    return Scores(
        card=card,
        where=f"{batch.where} ({', '.join(batch.conditions)})" if batch.conditions else batch.where,
        rows=rows,
        measures=measures.reset_index(drop=True),
        warnings=warnings,
        threshold=threshold,
        prevalence=point.prevalence,
        horizon=horizon,
        time_unit=point.time_unit if horizon else None,
        covariates=[covariate.name for covariate in contents.schema.covariates],
        characteristics=_characteristics(contents, predicted.covariates),
        cohort_measures=by_cohort[by_cohort["measure"].isin(measures["measure"])].reset_index(drop=True),
        risk_groups=curves,
        unlike_training=int(predicted.unlike[predicted.places].sum()),
    )


def metrics_of(card: Card) -> list[str]:
    """Return the metrics that a model is scored by, beginning with the one that it was chosen by."""
    task = TASKS[card.task]
    return list(dict.fromkeys([card.estimate.metric, task.metrics[0].name, *task.measures]))


def _class_sizes(card: Card, truth: NDArray) -> dict[str, int]:
    return {str(label): int((truth == code).sum()) for code, label in enumerate(card.classes)}


def _each_cohort(
    rows: HeldOut, cohorts: NDArray | None, metric: str, threshold: float | None, horizon: float | None
) -> pd.DataFrame:
    if cohorts is None or len(names := np.unique(cohorts).tolist()) < 2:
        return pd.DataFrame(columns=["cohort", *MEASURE_COLUMNS, "collapsed"])
    parts = [
        replace(rows, truth=rows.truth[members], fits=[rows_of(rows.fits[0], members)], groups=rows.groups[members])
        for members in (cohorts == name for name in names)
    ]
    return external.each_cohort(
        names, [validation_measures(part, [metric], threshold, None, horizon) for part in parts]
    )


def _characteristics(contents: Contents, covariates: NDArray) -> pd.DataFrame:
    """Return the mean and the spread of each of the covariates' columns, in training and here."""
    trained, here, schema = contents.fitted.trained.covariates, pd.DataFrame(covariates, dtype=float), contents.schema
    is_number = [covariate.levels is None for covariate in schema.covariates for _ in covariate.columns]
    columns = (
        schema.covariate_columns,
        trained.mean,
        trained.sd,
        here.mean(),
        here.std().where(np.array(is_number, bool)),
    )
    table = pd.DataFrame(dict(zip(external.CHARACTERISTICS, columns, strict=True)))
    return table[table["training_sd"] > 0].reset_index(drop=True)  # the file keeps nothing of a rare level


def at_threshold(predictions: Predictions, card: Card, threshold: float | None) -> Predictions:
    """Return the predictions with the positive class from the threshold up, and else the likeliest other."""
    if threshold is None or predictions.evidence is None or card.positive is None:
        return predictions
    rows = np.arange(len(predictions.predicted))
    calls = calls_at(HeldOut(rows, len(card.classes), [predictions], rows, card.positive), threshold)
    assert calls is not None
    others = predictions.evidence.copy()
    others[:, card.positive] = -np.inf
    return replace(predictions, predicted=np.where(calls, card.positive, others.argmax(1)))


def _other_unit(truth: NDArray, trained: FollowUp, where: str) -> str | None:
    """Return a sentence if the times seem to be in another unit than in training."""
    longest = truth["time"].max()
    if trained.longest / _OTHER_UNIT < longest < trained.longest * _OTHER_UNIT:
        return None
    return (
        f"The longest time of {where} is {longest:g}, against about {trained.longest:g} in training, so they seem to "
        "be in different units."
    )
