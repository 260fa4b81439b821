"""Applying a frozen model to new samples."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.reading.missing import Declared
from widebench.data.reading.tables.table import Table
from widebench.errors import UserError, counted, listed
from widebench.frozen.comparison import Comparison, Doubt, act_on, covariate_doubts
from widebench.frozen.contents import Contents
from widebench.frozen.estimators import Model
from widebench.frozen.matching import Absence, Matched, covariate_matrix
from widebench.models.forms import Logs
from widebench.tasks.predictions import Predictions, as_finite, concatenated

_VALUES_AT_A_TIME = 2_000_000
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
    aside: Mapping[str, NDArray] = field(default_factory=dict)  # the columns that may tell people apart
    accepted: Sequence[str] = ()  # kinds of finding that are no fault here
    warnings: tuple[str, ...] = ()

    def take(self, chosen: NDArray) -> Self:
        """Return some of the samples."""
        truth, groups = (None if values is None else values[chosen] for values in (self.truth, self.groups))
        aside = {name: column[chosen] for name, column in self.aside.items()}
        return replace(self, rows=self.rows[chosen], ids=self.ids[chosen], truth=truth, groups=groups, aside=aside)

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


class ModelTable:
    """A batch as the table that a model takes: its covariates, and then its features."""

    def __init__(self, contents: Contents, batch: Batch, absence: Absence) -> None:
        self._batch, self._trained, schema = batch, contents.fitted.trained, contents.schema
        self.blocks = [
            Matched(batch.table, batch.rows, batch.where, schema, summary, contents.fitted.used, absence)
            for summary in self._trained.blocks
        ]
        self.covariates, self.doubts = covariate_matrix(schema, batch.column, batch.rows, batch.where, batch.declared)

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


def predict_batch(contents: Contents, model: Model, batch: Batch, absence: Absence, insist: bool) -> Predicted:
    """Return the predictions that can be relied on, or with `insist` all. Raise `UserError` if there are none."""
    table, trained = ModelTable(contents, batch, absence), contents.fitted.trained
    ignores_totals = any(isinstance(part, Logs) and part.per_million for part in model.parts())
    comparisons = [Comparison(block.summary, block.measured, ignores_totals) for block in table.blocks]
    parts, is_complete = [], np.zeros(len(batch.rows), bool)
    for places, X in table.parts():
        is_complete[places] = True
        for summary, comparison in zip(trained.blocks, comparisons, strict=True):
            comparison.add(X[:, trained.places(summary)])
        parts.append(_predictions(model, X, contents.card.model, batch.where))

    places, ids = np.flatnonzero(is_complete), batch.ids[is_complete].tolist()
    doubts = [*table.doubts, *_about_gaps(batch, is_complete)]
    doubts += covariate_doubts(trained.covariates, contents.schema.covariates, table.covariates[places], ids)
    for block, comparison in zip(table.blocks, comparisons, strict=True):
        found = [*block.doubts(), *comparison.doubts(block.where, ids, block.features)]
        doubts += found if block.matters else [Doubt(doubt.message) for doubt in found]
    sound, warnings = act_on(doubts, len(places), insist)
    return Predicted(places[sound], _rows_of(concatenated(parts), sound), [*batch.warnings, *warnings])


def _about_gaps(batch: Batch, is_complete: NDArray[np.bool_]) -> Iterator[Doubt]:
    why = "far more missing values than any training sample had. Fill those in, or raise --most-absent."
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


def _rows_of(predictions: Predictions, chosen: NDArray[np.bool_]) -> Predictions:
    by_row = {name: array for name, array in vars(predictions).items() if name != "times" and array is not None}
    return replace(predictions, **{name: array[chosen] for name, array in by_row.items()})
