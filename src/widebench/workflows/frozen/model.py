"""A frozen model, opened: its predictions for new samples, and its scores on them."""

import warnings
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
from widebench.frozen.file import read_model
from widebench.frozen.formula import terms_table
from widebench.frozen.matching import Absence, Fill
from widebench.frozen.predicting import predict_batch
from widebench.frozen.validation import Validation, at_threshold, independent_samples, validation_of
from widebench.report.verdict.frozen import Needs, describe_model, formula_text
from widebench.tasks import TASKS
from widebench.workflows.frozen.reading import Source, read_batch


class FrozenModel:
    """A model from a file, which needs neither its training data nor its run. `print` it to see what it is.

    Attributes
    ----------
    card
        Its name (`model`), `task`, `classes`, `threshold`, `estimate`, `versions` and so on.
    """

    def __init__(self, contents: Contents, model: Model) -> None:
        self.card, self._schema, self._fitted = contents.card, contents.schema, contents.fitted
        self._contents, self._model = contents, model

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
        return None if formula is None else terms_table(formula, self.card, self._schema, self._fitted.trained)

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
        **reading: Any,
    ) -> pd.DataFrame:
        """Return a row for each sample: `sample_id`, `prediction` and, for classes, `probability_<label>`.

        A survival model gives `risk` in their place, and `survival_at_<horizon>` if there is a horizon.
        A sample that is on another scale, or lacks too much, has gaps there. That, and whatever else differs from the
        training data, is raised as a warning and kept in the frame's `attrs["warnings"]`.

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
            Predict even for samples that seem to be on another scale, or to hold a slip.
        **reading
            `transpose`, `sheet`, `id_column`, `labels`, `blocks`, `where`, `smiles` and so on, as for `load`.
        """
        absence, threshold = Absence(absent, most_absent), self._threshold(OperatingPoint(threshold))
        horizon = checked_horizon(horizon, self.card.follow_up)
        batch = read_batch(data, self._schema, self.card, reading, labelled=False)
        predicted = predict_batch(self._contents, self._model, batch, absence, insist)
        predictions = at_threshold(predicted.predictions, self.card, threshold)
        columns = TASKS[self.card.task].new_columns(predictions, self.card.classes, horizon)
        table = pd.DataFrame(columns, index=predicted.places)
        if self.card.classes and len(table) < len(batch.ids):
            table = table.astype({"prediction": object})  # so that whole numbers stay whole beside a gap
        table = table.reindex(range(len(batch.ids)))
        table.insert(0, "sample_id", batch.ids)
        table.attrs["warnings"] = _raised(predicted.warnings)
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
        **reading: Any,
    ) -> Validation:
        """Return its scores on labelled samples: `samples`, `measures` with 95% intervals, and `warnings`.

        Samples that the model was trained on, or whose group it was, are left out.

        Parameters
        ----------
        data : path, data frame or Dataset
        threshold, absent, most_absent, insist
            As for `predict`.
        prevalence : float, optional
            The share of positives in the population, for predictive values, in place of the file's own.
        horizon : float, optional
            For survival, the time at which it is judged. The default is the file's, or else that of the run.
        keep_trained : bool
            Score the samples that it was trained on too, which flatters it.
        names_reused : bool
            Ids and groups with the names of those in training are other people's, so only values count.
        **reading
            Those of `predict`, and `classes`. Also `target` (or `time`, `event` and `event_value`), `group` and
            `group_pattern`, which are as in training unless they are given.
        """
        card, absence = self.card, Absence(absent, most_absent)
        threshold = self._threshold(OperatingPoint(threshold, prevalence=prevalence))
        horizon = checked_horizon(horizon, card.follow_up)
        if horizon is None and card.follow_up is not None:
            horizon = card.follow_up.usual_horizon
        batch = read_batch(data, self._schema, card, reading, labelled=True)
        batch = independent_samples(self._contents, batch, absence, keep_trained, by_name=not names_reused)
        predicted = predict_batch(self._contents, self._model, batch, absence, insist)
        result = validation_of(card, batch, predicted, threshold, prevalence or card.prevalence, horizon, insist)
        _raised(result.warnings)
        return result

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
    return FrozenModel(*read_model(Path(file).expanduser(), trust))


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
