"""How what is known of one dataset's chosen model is put into words, wherever it is shown."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from widebench.analysis.cohort.choice import Choice, ScoreToQuote
from widebench.analysis.cohort.feature_value import COVARIATES_ONLY
from widebench.analysis.cohort.time_to_event import groups_at
from widebench.analysis.result import Result
from widebench.data.facts import DatasetFacts
from widebench.errors import listed
from widebench.protocol.grid import FULL
from widebench.report.verdict.labels import explained
from widebench.report.verdict.statements import sizes_used
from widebench.report.wording import (
    at_time,
    calling,
    decimals_for,
    evidence_in,
    metric_label,
    number,
    span,
    with_interval,
)


@dataclass(frozen=True)
class Chosen:
    """The words for a choice of an analysis."""

    result: Result
    choice: Choice

    @property
    def dataset(self) -> str:
        return self.choice.dataset

    @property
    def model(self) -> str:
        return self.choice.model

    @property
    def estimate(self) -> ScoreToQuote:
        return self.choice.estimate

    @property
    def facts(self) -> DatasetFacts:
        return self.choice.facts

    @property
    def metric(self) -> str:
        """The label of the metric that it was chosen by."""
        return self.choice.metric.label

    @cached_property
    def at_its_cell(self) -> Result:
        """The analysis at the feature cap that was chosen with the model."""
        cell = self.choice.cell
        return self.result if cell == self.result.options.cell else self.result.varied(cell=cell, anchor=None)

    @property
    def cap(self) -> str:
        """Words to follow the model's name, on its features: if they are capped, or other caps were tried."""
        cell = self.choice.cell
        if cell.features != FULL and cell.features < self.facts.features:
            return f" on {cell.features:,} features drawn at random"
        caps = {other.features for other in self.result.result_set.cells if other.samples == cell.samples}
        return " with no cap on features" if len(caps) > 1 else ""

    @cached_property
    def subject(self) -> str:
        """The model, the dataset and the sizes, as a caption must name them to stand alone."""
        sizes = sizes_used(self.at_its_cell, self.dataset, self.model)
        return f"{explained(self.result, self.model)} on {self.dataset} ({sizes})"

    @property
    def where_scored(self) -> str:
        """Words on the samples that its scores are taken over."""
        return "within the held-out cohorts" if self.choice.holds_out_cohorts else "over all held-out samples"

    @property
    def fit_seconds(self) -> pd.Series:
        """Each model's median time a fit, at the chosen cap."""
        return self.at_its_cell.standings.fit_seconds.reindex([self.dataset]).iloc[0]

    @cached_property
    def decimals(self) -> int:
        return decimals_for(pd.Series([self.estimate.apparent, self.estimate.chance]))

    def rows(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return this dataset's rows of a table."""
        return table[table["dataset"] == self.dataset]

    def rows_of_the_model(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the chosen model's rows of a table."""
        return table[(table["dataset"] == self.dataset) & (table["model"] == self.model)]

    @property
    def covariates_by_cohort(self) -> pd.Series:
        """The score of the covariates alone in each held-out cohort, if there are both."""
        cohorts = self.rows(self.result.cohorts)
        return cohorts[cohorts["model"] == COVARIATES_ONLY].set_index("cohort")["score"].dropna()

    def score(self, value: float) -> str:
        """Return a value of the metric as text."""
        return number(value, self.decimals)

    def against_chance(self) -> str:
        """Return a sentence on whether the corrected score is better than chance."""
        estimate, chance = self.estimate, f"chance ({self.score(self.estimate.chance)})"
        if estimate.better_than_chance:
            if estimate.low <= estimate.chance <= estimate.high:
                return f"Compared on the same samples, that is better than {chance}."
            return f"That is better than {chance}."
        if estimate.ranks_well and estimate.ranking_metric:
            score = with_interval(estimate.ranking_score, estimate.ranking_low, estimate.ranking_high)
            return (
                f"That is not clearly better than {chance}, but {estimate.ranking_model} ranks the samples better than "
                f"chance: {metric_label(estimate.ranking_metric)} {score}. Its predictions are in a useful order but "
                "off in level, as happens with a rare class or a shift between cohorts."
            )
        if self.result.partial:
            return f"So far that is not clearly better than {chance}. The rest of the run may change that."
        if estimate.too_few_data:
            return f"{evidence_in(self.facts)} are too few to tell whether it is better than {chance}."
        return f"That is not clearly better than {chance}, and a useful {self.metric} is ruled out for these models."

    def calling(self) -> str:
        """Return sentences on the positive class, the threshold and the prevalence, if there is a positive class."""
        if (point := self.choice.point) is None:
            return ""
        text = calling(point.positive, point.threshold, point.specificity, point.probabilities, point.prevalence)
        if pd.notna(point.specificity) and pd.notna(point.threshold):
            text += " In the measures, each fold took its threshold from the other folds."
        if pd.isna(point.threshold) and pd.notna(point.model_threshold):
            text += f" The model calls a sample positive from a probability of about {point.model_threshold:.2f}."
        return text

    def unscored_cohorts(self) -> str:
        """Return a sentence on the held-out cohorts that have no score, if there are any."""
        cohorts = self.rows_of_the_model(self.result.cohorts)
        if not (names := listed(cohorts["cohort"][cohorts["score"].isna()])):
            return ""
        reason = "for lack of a class" if self.facts.classes else "as it cannot be computed there"
        return f"There is no {self.metric} for {names}, {reason}."


def chosen_models(result: Result) -> list[Chosen]:
    """Return each dataset's chosen model. Results without predictions have none."""
    return [Chosen(result, choice) for choice in result.choices]


def only_chosen(result: Result) -> Chosen | None:
    """Return the chosen model if the ranking is on one dataset, and that has one."""
    return Chosen(result, choice) if (choice := result.only_choice) else None


def horizon_of(chosen: Chosen) -> Any:
    """Return the dataset's row of `Analysis.horizons`, or None if its task is another."""
    return next(chosen.rows(chosen.result.horizons).itertuples(), None)


def horizon_in_words(chosen: Chosen) -> str:
    """Return a sentence on the time at which predicted risks are judged, if there is one."""
    if (row := horizon_of(chosen)) is None:
        return ""
    origin = "" if row.given else ", which is about the median time of the events"
    return f"The horizon is at {at_time(row.horizon, chosen.result.options.point.time_unit)}{origin}."


def how_risk_groups_fare(chosen: Chosen) -> Iterator[str]:
    """Yield the Kaplan-Meier estimate of each risk group of held-out samples."""
    if (row := horizon_of(chosen)) is not None:
        curves, unit = chosen.rows(chosen.result.risk_groups), chosen.result.options.point.time_unit
        yield groups_in_words(curves, row.horizon, unit, chosen.model, "held-out sample")


def groups_in_words(curves: pd.DataFrame, horizon: float, unit: str | None, model: str, sample: str = "sample") -> str:
    """Return a sentence on the survival of each risk group at the horizon, or as near it as both were followed."""
    if curves["group"].nunique() < 2:
        return f"{model} puts every {sample} in one risk group."
    points = groups_at(curves, horizon)
    low, high = (f"{number(group.survival, 2)} ({span(group.low, group.high, 2)})" for group in points.itertuples())
    return (
        f"At {at_time(points['time'].iat[0], unit)}, the share free of the event was {low} among {sample}s of low "
        f"risk, and {high} among those of high risk."
    )
