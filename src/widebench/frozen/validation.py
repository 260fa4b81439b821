"""Scoring a frozen model on labelled samples that it was not trained on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.analysis.cohort.clinical import calls_at, validation_measures
from widebench.analysis.cohort.time_to_event import is_within_follow_up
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
from widebench.frozen.predicting import Batch, ModelTable, Predicted
from widebench.tasks import TASKS
from widebench.tasks.predictions import Predictions
from widebench.tasks.task import HeldOut

_FEWEST_LEFT = 10  # samples, once those from training are left out
_NEEDING_TWO_CLASSES = ("macro_f1", "ppv", "npv")  # and yet they can be computed from one
_IN_ANY_UNIT_OF_TIME = ("c_index", "uno_c")
_OTHER_UNIT = 6  # times as long or short a follow-up: a week is 7 days, and a year 12 months


@dataclass(frozen=True)
class Validation:
    """A frozen model's scores on labelled samples."""

    samples: int
    measures: pd.DataFrame  # measure, value, and the low and high ends of its 95% interval
    warnings: list[str]
    classes: dict[str, int]  # how many samples each has
    positive: Any  # the class that sensitivity and the like refer to
    threshold: float | None
    prevalence: float | None
    events: int | None  # for survival
    horizon: float | None


def independent_samples(contents: Contents, batch: Batch, absence: Absence, keep: bool, by_name: bool) -> Batch:
    """Return the samples that took no part in training, with each person's in one group.

    Those that did are known by their values, and `by_name` also by their ids and groups. With `keep` they stay.
    """
    trained, salt = contents.fitted.trained, contents.card.digest
    X = np.full((len(batch.rows), trained.width), np.nan, np.float32)
    for places, rows in ModelTable(contents, batch, absence).parts():
        X[places] = rows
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
    dataset = with_people_together(dataset if batch.groups is None else kept_together(dataset, batch.groups))
    return replace(batch, groups=dataset.group_codes).saying(*(revealed(found.message) for found in dataset.findings))


def validation_of(
    card: Card,
    batch: Batch,
    predicted: Predicted,
    threshold: float | None,
    prevalence: float | None,
    horizon: float | None,
    insist: bool,
) -> Validation:
    """Return the scores of a batch's predictions. With `insist`, its times are taken to be in the training unit."""
    batch, warnings = batch.take(predicted.places), list(predicted.warnings)
    truth = batch.truth
    assert truth is not None
    fits = [at_threshold(predicted.predictions, card, threshold)]
    groups = np.arange(len(truth)) if batch.groups is None else np.unique(batch.groups, return_inverse=True)[1]
    held_out = HeldOut(truth, len(card.classes), fits, groups, card.positive)
    metrics = list(dict.fromkeys([card.estimate.metric, TASKS[card.task].metrics[0].name, *TASKS[card.task].measures]))
    measures = validation_measures(held_out, metrics, threshold, prevalence, horizon)

    if card.follow_up is not None and horizon is not None:
        if other_unit := _other_unit(truth, card.follow_up, batch.where):
            what = "The measures but the concordances are"
            done = "wrong if they are." if insist else "left out. If the unit is the same, pass --insist."
            warnings.append(f"{other_unit} {what} {done}")
            measures = measures if insist else measures[measures["measure"].isin(_IN_ANY_UNIT_OF_TIME)]
        elif not is_within_follow_up(truth, horizon):
            warnings.append(
                f"The measures at the horizon {horizon:g} are left out, as they need an event by then and a sample "
                "that was followed for longer. Choose another with --horizon."
            )
    sizes = {str(label): int((truth == code).sum()) for code, label in enumerate(card.classes)}
    if lacking := [repr(label) for label, size in sizes.items() if not size]:
        warnings.append(
            f"{batch.where} has no sample of {listed(lacking)} to score, so some measures are left out and the others "
            "cannot be compared with those from training."
        )
    if np.count_nonzero(list(sizes.values())) == 1:
        measures = measures[~measures["measure"].isin(_NEEDING_TWO_CLASSES)]
    return Validation(
        samples=len(truth),
        measures=measures.reset_index(drop=True),
        warnings=warnings,
        classes=sizes,
        positive=None if card.positive is None else card.classes[card.positive],
        threshold=threshold,
        prevalence=prevalence,
        events=TASKS[card.task].events(truth),
        horizon=horizon,
    )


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
