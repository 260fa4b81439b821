"""A frozen model, opened: its predictions for new samples, and its scores on them."""

import warnings
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from widebench.analysis.cohort.clinical import OperatingPoint
from widebench.data.transforms import works_across_features
from widebench.errors import UserError
from widebench.frozen.card import FollowUp
from widebench.frozen.contents import Contents
from widebench.frozen.estimators import Model
from widebench.frozen.file import read_model, require_free, write_model
from widebench.frozen.formula import terms_table
from widebench.frozen.matching import Absence, Fill
from widebench.frozen.predicting import Predicted, predict_batch
from widebench.frozen.validation import at_threshold, independent_samples, naming_samples, scores_of
from widebench.report.verdict.frozen import Needs, describe_model, formula_text
from widebench.tasks import TASKS
from widebench.workflows.frozen.reading import Names, Source, read_batch
from widebench.workflows.frozen.validation import Validation


class FrozenModel:
    """A model from a file, which needs neither its training data nor its run. `print` it to see what it is.

    Attributes
    ----------
    card
        Its name (`model`), `task`, `classes`, `threshold`, `estimate`, `versions` and so on.
    """

    def __init__(self, contents: Contents, model: Model, path: Path | None = None) -> None:
        self.card, self._schema, self._fitted = contents.card, contents.schema, contents.fitted
        self._contents, self._model, self._path = contents, model, path

    def __repr__(self) -> str:
        return f"<FrozenModel {self.card.model!r} of {self.card.dataset!r}>"

    def __str__(self) -> str:
        used = self._fitted.used
        transforms = self._schema.transforms()
        joint = {name for members, name in transforms if works_across_features(name) and np.isin(used, members).any()}
        needs = Needs(len(used), len(self.features), sorted(joint), self.covariates)
        return "\n".join(describe_model(self.card, needs, self.weights, self._baseline()))

    @property
    def features(self) -> list[str]:
        """The features that new samples need: those that it uses, and any that their transform is computed from."""
        return [self._schema.features[position] for position in self._schema.needed(self._fitted.used).tolist()]

    @property
    def covariates(self) -> list[str]:
        """The covariates that new samples need."""
        return [covariate.name for covariate in self._schema.covariates]

    @property
    def weights(self) -> pd.DataFrame | None:
        """The terms of a linear model's formula: intercept, covariates, and the strongest first. None for others."""
        formula = self._fitted.formula
        return None if formula is None else terms_table(formula, self.card, self._schema, self._fitted)

    @property
    def formula(self) -> str | None:
        """A linear model written out in full. None for other models."""
        weights = self.weights
        return None if weights is None else formula_text(self.card, weights, self._baseline())

    def predict(
        self,
        data: Source,
        *,
        threshold: float | None = None,
        horizon: float | None = None,
        absent: Fill | None = None,
        most_absent: float | None = None,
        insist: bool = False,
        rename: Names | None = None,
        explain: int = 0,
        **reading: Any,
    ) -> pd.DataFrame:
        """Return a row for each sample: `sample_id`, `prediction` and, for classes, `probability_<label>`.

        A measurement has a 90% interval, `low` to `high`. A survival model gives `risk`, `risk_group`, and
        `survival_at_<horizon>` if there is a horizon. A sample that is on another scale, or lacks too much, has gaps
        there. Its `note` says why, as it does where `unlike_training` is true. Whatever differs from the training
        data is raised as a warning, and kept in the frame's `attrs["warnings"]`.

        Parameters
        ----------
        data : path, data frame, Dataset or array
            Features and covariates are found by name. An array has all the training table's features, in their order.
        threshold : float, optional
            The least probability at which a sample is called positive, in place of the file's own.
        horizon : float, optional
            The time at which to give the probability of no event so far, in place of the file's own.
        absent : {"zero", "median"}, optional
            What stands for a feature that the samples lack. The default is zero for counts and abundances.
        most_absent : float, optional
            The share of absent features past which the samples are refused: 0.2, or 0.75 where they count as zero.
        insist : bool
            Predict even for samples that seem to be on another scale, or to hold a slip. Features that share a name are
            taken in the order of training.
        rename : path or dict, optional
            Pairs of names for the same feature, either way round. A file has them in its first two columns.
        explain : int
            For a model with a formula, add so many of each prediction's largest terms: `reason_1`, `effect_1`, ...
        **reading
            `transpose`, `sheet`, `id_column`, `labels`, `blocks`, `where`, `cohort`, `smiles` and so on, as for `load`.
        """
        absence, threshold = Absence(absent, most_absent, insist), self._threshold(OperatingPoint(threshold))
        horizon = checked_horizon(horizon, self.card.follow_up)
        if explain < 0:
            raise UserError(f"--explain is {explain}. Give the number of terms to show, such as 3.")
        if explain and self._fitted.formula is None:
            raise UserError(f"Model {self.card.model!r} has no formula. For --explain, freeze one such as ridge-cv.")
        batch = read_batch(data, self._contents, reading, labelled=False, rename=rename)
        predicted = predict_batch(self._contents, self._model, batch, absence, insist, explain)
        predictions = at_threshold(predicted.predictions, self.card, threshold)
        columns = TASKS[self.card.task].new_columns(predictions, self.card.classes, horizon)
        if self._fitted.errors is not None:
            columns["low"], columns["high"] = (predictions.predicted + error for error in self._fitted.errors)
        if self._fitted.cut_off is not None:
            columns["risk_group"] = np.where(predictions.predicted > self._fitted.cut_off, "high", "low")
        table = pd.DataFrame(columns | self._reasons(predicted), index=predicted.places)
        if self.card.classes and len(table) < len(batch.ids):
            table = table.astype({"prediction": object})  # so that whole numbers stay whole beside a gap
        table = table.reindex(range(len(batch.ids)))
        table.insert(0, "sample_id", batch.ids)
        table["unlike_training"], table["note"] = predicted.unlike, predicted.notes.tolist()
        table.attrs["warnings"] = _raised([*predicted.warnings, *self._lacks()])
        return table

    def validate(
        self,
        data: Source,
        *,
        threshold: float | None = None,
        prevalence: float | None = None,
        horizon: float | None = None,
        absent: Fill | None = None,
        most_absent: float | None = None,
        insist: bool = False,
        keep_trained: bool = False,
        names_reused: bool = False,
        rename: Names | None = None,
        time_unit: str | None = None,
        recalibrate: str | PathLike[str] | None = None,
        **reading: Any,
    ) -> Validation:
        """Return its scores on labelled samples: `verdict`, `measures` with 95% intervals, `figures` and so on.

        Samples that the model was trained on, or whose group it was, are left out.

        Parameters
        ----------
        data : path, data frame or Dataset
        threshold, absent, most_absent, insist, rename
            As for `predict`.
        prevalence : float, optional
            The share of positives in the population, for predictive values, in place of the file's own.
        horizon : float, optional
            For survival, the time at which it is judged. The default is the file's, or else that of the run.
        keep_trained : bool
            Score the samples that it was trained on too, which flatters it.
        names_reused : bool
            Ids and groups with the names of those in training are other people's, so only values count.
        time_unit : str, optional
            What the times count, such as "months", if the file does not say.
        recalibrate : path, optional
            Write a model there with a new intercept and slope for these samples. Its cross-validated measures are
            the result's `recalibrated`.
        **reading
            Those of `predict`, and `classes`. Also `target` (or `time`, `event` and `event_value`), `group` and
            `group_pattern`, which are as in training unless they are given.
        """
        card, absence = self.card, Absence(absent, most_absent, insist)
        threshold = self._threshold(OperatingPoint(threshold, prevalence=prevalence))
        horizon = checked_horizon(horizon, card.follow_up)
        if horizon is None and card.follow_up is not None:
            horizon = card.follow_up.usual_horizon
        point = OperatingPoint(None, None, prevalence or card.prevalence, horizon, self._time_unit(time_unit))
        if path := Path(recalibrate).expanduser() if recalibrate else None:
            require_free(path)
        given = read_batch(data, self._contents, reading, labelled=True, rename=rename)
        batch = independent_samples(self._contents, given, absence, keep_trained, by_name=not names_reused)
        predicted = predict_batch(self._contents, self._model, batch, absence, insist)
        scores = scores_of(self._contents, batch, predicted, point, threshold, insist)
        if path:
            if self._path and path.exists() and path.samefile(self._path):
                raise UserError(f"{path} is the model that is being validated. Give --recalibrate another file.")
            from widebench.frozen.recalibration import recalibrated  # which loads all that fits a model

            contents, measures = recalibrated(self._contents, batch.take(predicted.places), absence, scores)
            write_model(path, contents)
            scores = replace(scores, recalibrated=measures)
        _raised(scores.warnings)
        return Validation.of(replace(scores, private_warnings=naming_samples(scores.warnings, given)))

    def _reasons(self, predicted: Predicted) -> dict[str, Any]:
        """Return the columns that name each prediction's largest terms, and say how far each moves it."""
        features = (self._schema.features[position] for position in self._fitted.trained.features.tolist())
        names, columns = [*self._schema.covariate_columns, *features], dict[str, Any]()
        for rank, terms in enumerate(zip(*predicted.reasons, strict=True), 1):
            columns[f"reason_{rank}"] = [names[column] for column, _ in terms]
            columns[f"effect_{rank}"] = [effect for _, effect in terms]
        return columns

    def _lacks(self) -> list[str]:
        """Return what a file of an earlier version cannot give."""
        if self._fitted.likeness is not None or not len(self._fitted.used):
            return []
        interval = " and gives no interval" if self.card.task == "regression" else ""
        return [f"This file marks only samples that are grossly unlike its training data{interval}. Freeze it again."]

    def _time_unit(self, given: str | None) -> str | None:
        if (follow_up := self.card.follow_up) is None:
            if given:
                raise UserError("--time-unit is for a survival model, and this is none. Leave it out.")
            return None
        if given and follow_up.unit and given != follow_up.unit:
            raise UserError(f"The model's times are in {follow_up.unit}, not {given}. Convert those of the samples.")
        return given or follow_up.unit

    def _baseline(self) -> tuple[float, float] | None:
        """Return a Cox model's horizon, and the survival there at a risk of 0."""
        formula, follow_up = self._fitted.formula, self.card.follow_up
        if formula is None or formula.curves is None or follow_up is None:
            return None
        horizon = follow_up.horizon or follow_up.usual_horizon
        return horizon, formula.curves.predictions(np.zeros(1)).survival_at(horizon).item()

    def _threshold(self, point: OperatingPoint) -> float | None:
        if self.card.positive is None and point != OperatingPoint():
            raise UserError(
                "--threshold and --prevalence need a positive class, and this model has none. Leave them out."
            )
        if point.threshold is not None and not self.card.gives_probabilities:
            raise UserError(f"Model {self.card.model!r} gives no probabilities. Leave out --threshold.")
        return point.threshold or self.card.threshold


def open_model(file: str | PathLike[str], *, trust: bool = False) -> FrozenModel:
    """Open a frozen model. No code in the file is run, unless it needs `trust` and is given it.

    Parameters
    ----------
    file : path
    trust : bool
        Needed for a user's class or function, catboost, realmlp and tabm, which are kept as a pickle.
        That can run any code.
    """
    return FrozenModel(*read_model(path := Path(file).expanduser(), trust), path)


def checked_horizon(given: float | None, follow_up: FollowUp | None) -> float | None:
    """Return the horizon that was given, or else the file's. Raise `UserError` if the model cannot speak of it."""
    if given is None:
        return None if follow_up is None else follow_up.horizon
    OperatingPoint(horizon=given)  # which refuses a time that is not above 0
    if follow_up is None:
        raise UserError("--horizon is for a survival model, and this is none. Leave it out.")
    if given > follow_up.longest:
        raise UserError(
            f"--horizon is {given:g}, and no training sample was followed beyond {follow_up.longest:g}. "
            "Give an earlier time, in the unit of the training data."
        )
    return given


def _raised(messages: list[str]) -> list[str]:
    for message in messages:
        warnings.warn(message, stacklevel=3)
    return messages
