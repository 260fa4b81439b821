"""Applying a frozen model to new samples."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.reading.missing import Declared
from widebench.data.reading.tables.table import Table
from widebench.errors import UserError, counted, listed
from widebench.frozen.comparison import Comparison, Doubt, act_on, covariate_doubts, notes_of
from widebench.frozen.contents import Contents
from widebench.frozen.estimators import Model
from widebench.frozen.formula import largest_terms
from widebench.frozen.identity import Located
from widebench.frozen.matching import Absence, Matched, all_features, covariate_matrix
from widebench.models.forms import Logs
from widebench.models.steps.site import within_cohorts
from widebench.tasks.predictions import Predictions, as_finite, concatenated

_VALUES_AT_A_TIME = 2_000_000
_TOO_MANY_GAPS = "far more missing values than any training sample had. Fill those in, or raise --most-absent."
_NO_COVARIATES: dict[str, pd.Series] = {}


@dataclass
class Batch:
    """New samples. `rows` are those of the table that the options chose, and the other fields follow them."""

    table: Table
    where: str
    rows: NDArray
    ids: NDArray  # the rows' numbers, if they have no ids
    has_ids: bool
    column: Callable[[str], pd.Series] = _NO_COVARIATES.__getitem__  # a covariate by its name, for the whole table
    declared: Declared = field(default_factory=Declared)  # the words that stand for no number
    truth: NDArray | None = None
    groups: NDArray | None = None
    cohorts: NDArray | None = None
    in_order: bool = False  # its columns are the model's by their positions
    aside: Mapping[str, NDArray] = field(default_factory=dict)  # the columns that may tell people apart
    accepted: Sequence[str] = ()  # kinds of finding that are no fault here
    conditions: Sequence[str] = ()  # by which its rows were chosen
    warnings: tuple[str, ...] = ()

    def take(self, chosen: NDArray) -> Self:
        """Return some of the samples."""
        by_row = {name: getattr(self, name) for name in ("rows", "ids", "truth", "groups", "cohorts")}
        aside = {name: column[chosen] for name, column in self.aside.items()}
        return replace(self, **{name: some[chosen] for name, some in by_row.items() if some is not None}, aside=aside)

    def saying(self, *warnings: str) -> Self:
        """Return the same samples with more warnings."""
        return replace(self, warnings=(*self.warnings, *warnings))

    def named(self, chosen: NDArray[np.bool_]) -> str:
        """Return a phrase that counts and names some of the samples."""
        names = listed(map(repr, self.ids[chosen].tolist()), most=3)
        return f"{chosen.sum():,} of {counted(len(self.ids), 'sample')} ({names})"


class Predicted(NamedTuple):
    """The predictions for those of a batch's samples that can have one."""

    places: NDArray  # in the batch
    predictions: Predictions
    warnings: list[str]
    covariates: NDArray  # of the same samples, as the model was given them
    reasons: list[list[tuple[int, float]]]  # of the same samples: the columns that count most, with their parts
    unlike: NDArray[np.bool_]  # of all the batch's samples
    notes: NDArray[np.object_]  # likewise


class ModelTable:
    """A batch as the table that a model takes: its covariates, and then its features."""

    def __init__(self, contents: Contents, batch: Batch, absence: Absence) -> None:
        self._batch, self._trained, schema = batch, contents.fitted.trained, contents.schema
        used, absence = contents.fitted.used, replace(absence, in_order=absence.in_order or batch.in_order)
        located = Located(schema, batch.table.names, batch.table.alleles, schema.needed(used))
        located.refuse_repeats(batch.where)
        self.notes = located.notes
        self.blocks = [
            Matched(batch.table, batch.rows, batch.where, schema, located, summary, used, absence)
            for summary in self._trained.blocks
        ]
        self.covariates, self.doubts = covariate_matrix(schema, batch.column, batch.rows, batch.where, batch.declared)

    def whole(self) -> NDArray[np.float32]:
        """Return all its rows, with only gaps for a sample that lacks too much."""
        X = np.full((len(self._batch.rows), self._trained.width), np.nan, np.float32)
        for places, rows in self.parts():
            X[places] = rows
        return X

    def parts(self) -> Iterator[tuple[NDArray, NDArray[np.float32]]]:
        """Yield places in the batch, and their rows. A sample that lacks too much of every block is left out.

        They come some at a time, so that the table is never copied whole.
        """
        rows, trained = self._batch.rows, self._trained
        values = len(rows) * sum(block.width for block in self.blocks)
        for places in np.array_split(np.arange(len(rows)), min(len(rows), 1 + values // _VALUES_AT_A_TIME)):
            X = np.empty((len(places), trained.width), np.float32)
            X[:, : self.covariates.shape[1]] = self.covariates[places]
            for block in self.blocks:
                X[:, trained.places(block.summary)] = block.values(rows[places], knows_limits=trained.low is not None)
            X = trained.within_limits(X)
            lacking = [one.lacks_too_much(X[:, trained.places(one.summary)]) for one in self.blocks if one.matters]
            kept = ~np.all(lacking, axis=0) if lacking else np.ones(len(places), bool)
            if kept.any():
                yield places[kept], X[kept]


def predict_batch(
    contents: Contents, model: Model, batch: Batch, absence: Absence, insist: bool, explain: int = 0
) -> Predicted:
    """Return the predictions that can be relied on, or with `insist` all. Raise `UserError` if there are none.

    Each comes with the `explain` largest terms of its formula.
    """
    fitted, schema = contents.fitted, contents.schema
    table, trained = ModelTable(contents, batch, absence), fitted.trained
    ignores_totals = any(isinstance(part, Logs) and part.per_million for part in model.parts())
    has_scale = not (fitted.by_site or schema.of_molecules)
    comparisons = [Comparison(block.summary, block.measured, ignores_totals) for block in table.blocks]
    first, is_complete = table.covariates.shape[1], np.zeros(len(batch.rows), bool)
    parts, covariates, reasons, unusual = [], [], [], []
    for places, X in _by_site(table, batch) if fitted.by_site else table.parts():
        is_complete[places] = True
        for summary, comparison in zip(trained.blocks, comparisons, strict=True) if has_scale else ():
            comparison.add(X[:, trained.places(summary)])
        parts.append(_predictions(model, X, contents.card.model, batch.where))
        covariates.append(X[:, :first].copy())
        reasons += largest_terms(fitted, contents.card, X, parts[-1], explain) if explain else [[]] * len(X)
        unusual += _unusual(contents, batch, places, X)

    places, ids = np.flatnonzero(is_complete), batch.ids[is_complete].tolist()
    lack = "a SMILES that RDKit cannot read." if schema.of_molecules else _TOO_MANY_GAPS
    doubts = [*table.doubts, *_about_gaps(batch, is_complete, lack)]
    doubts += covariate_doubts(trained.covariates, schema.covariates, table.covariates[places], ids)
    for block, comparison in zip(table.blocks, comparisons, strict=True):
        found = [*block.doubts(), *comparison.doubts(block.where, ids, block.features)]
        doubts += found if block.matters else [Doubt(doubt.message) for doubt in found]
    sound, warnings = act_on(doubts, len(places), insist)

    notes = np.full(len(batch.rows), f"No prediction, as it has {lack.partition('.')[0]}.", object)
    notes[places] = np.where((doubted := notes_of(doubts, len(places))) == "", unusual, doubted)
    notes[places[~sound]] = "No prediction. " + notes[places[~sound]]
    return Predicted(
        places[sound],
        rows_of(concatenated(parts), sound),
        [*batch.warnings, *table.notes, *warnings],
        np.vstack(covariates)[sound],
        list(compress(reasons, sound)),
        is_complete & (notes != ""),
        notes,
    )


def _by_site(table: ModelTable, batch: Batch) -> Iterator[tuple[NDArray, NDArray]]:
    """Yield all the parts of a table as one, with its features standardised within each cohort."""
    if parts := list(table.parts()):
        places, X = map(np.concatenate, zip(*parts, strict=True))
        cohorts = None if batch.cohorts is None else batch.cohorts[places]
        yield places, within_cohorts(X, cohorts, table.covariates.shape[1])


def _unusual(contents: Contents, batch: Batch, places: NDArray, X: NDArray) -> list[str]:
    """Return for each of some rows of the model's table why it is unlike the training data, or nothing."""
    fitted = contents.fitted
    if fitted.likeness is None:
        return [""] * len(X)
    if contents.schema.of_molecules and not fitted.by_site:
        whole = Table(batch.table.names, batch.table.numbers[batch.rows[places]])
        return fitted.likeness.notes(all_features(whole, contents.schema, batch.where))
    first = len(fitted.trained.covariates.mean)
    return fitted.likeness.notes(X[:, first + fitted.trained.features.searchsorted(fitted.used)])


def _about_gaps(batch: Batch, is_complete: NDArray[np.bool_], why: str) -> Iterator[Doubt]:
    if not is_complete.any():
        raise UserError(f"No sample of {batch.where} can be given a prediction, as each has {why}")
    if not is_complete.all():
        yield Doubt(f"No prediction for {batch.named(~is_complete)}, with {why}")


def _predictions(model: Model, X: NDArray, name: str, where: str) -> Predictions:
    try:
        predictions = model.predict(X)
        as_finite(predictions.predicted if predictions.evidence is None else predictions.evidence, "predict")
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        advice = "Fill in their missing values." if np.isnan(X).any() else "Check their values, and their scale."
        raise UserError(f"Model {name!r} failed on {where} ({type(error).__name__}: {cause}). {advice}") from error
    return predictions


def rows_of(predictions: Predictions, chosen: NDArray[np.bool_]) -> Predictions:
    """Return the predictions for some of the rows."""
    by_row = {name: array for name, array in vars(predictions).items() if name != "times" and array is not None}
    return replace(predictions, **{name: array[chosen] for name, array in by_row.items()})
