"""What is said of a frozen model on new samples. Each question is one function in `_QUESTIONS`."""

from collections.abc import Callable, Iterator

import pandas as pd

from widebench.analysis.cohort.clinical import measure_label
from widebench.errors import counted, listed
from widebench.frozen.validation import Scores
from widebench.report.tables import TextTable
from widebench.report.verdict import Verdict
from widebench.report.verdict.chosen import groups_in_words
from widebench.report.verdict.estimate_tables import cohort_measures_table, collapses
from widebench.report.verdict.frozen import calling_at, expectation, measure_with_interval, measures_table
from widebench.report.wording import ABSENT, at_time, decimals_for, metric_label, number, span, with_interval


def validation_verdict(scores: Scores) -> Verdict:
    """Return the words and the tables. What failed comes first."""
    answers = {heading: text for heading, question in _QUESTIONS if (text := " ".join(question(scores)))}
    return Verdict(
        f"{scores.card.model} on {scores.where}", f"{samples_of(scores)}.", [], [], _tables(scores), answers=answers
    )


def samples_of(scores: Scores) -> str:
    """Return how many samples were scored, with their classes or events."""
    parts = listed((f"{size:,} {label}" for label, size in scores.classes.items()), most=30)
    if scores.events is not None:
        parts = counted(scores.events, "event")
    return counted(scores.samples, "sample") + (f" ({parts})" if parts else "")


def _tables(scores: Scores) -> list[TextTable]:
    tables = [measures_table("Measures", scores.measures)]
    if len(scores.cohort_measures):
        tables.append(cohort_measures_table(scores.cohort_measures))
    if scores.recalibrated is not None:
        tables.append(recalibrated_table(scores.recalibrated))
    return tables


def recalibrated_table(measures: pd.DataFrame) -> TextTable:
    """Return the measures of a recalibrated model."""
    note = "Cross-validated: each sample was predicted with an intercept and a slope that were fitted to the others."
    return measures_table("After recalibration", measures, note)


def _what_failed(scores: Scores) -> Iterator[str]:
    for row in scores.failures.itertuples():
        found = f"{measure_label(row.measure)} {measure_with_interval(scores.measures, row.measure)}"
        if row.kind == "collapse":
            side = "negative" if row.measure == "sensitivity" else "positive"
            before = "" if pd.isna(row.expected) else f", against {number(row.expected)} in the run"
            called = (
                f"every {'case' if side == 'negative' else 'control'}"
                if not row.value
                else f"most {'cases' if side == 'negative' else 'controls'}"
            )
            yield f"The model calls {called} {side}: {found}{before}."
        elif row.kind == "chance":
            yield f"It is not clearly better than chance ({number(row.expected)}): {found}."
        elif row.kind == "drop":
            yield f"It does clearly worse than in the run ({number(row.expected)}): {found}."
        else:
            yield f"Its predicted risks are too {'low' if row.value > row.expected else 'high'}: {found}."
    if scores.added_value["harms"].any():
        yield "The covariates alone do clearly better."
    yield from collapses(scores.cohort_measures)


def _likely_cause(scores: Scores) -> Iterator[str]:
    if scores.failures.empty:
        return
    for row in scores.shifted.itertuples():
        if pd.isna(row.sd):
            yield f"The share with {row.covariate} is {row.mean:.0%} here, against {row.training_mean:.0%} in training."
        else:
            here, before = _mean_and_sd(row.mean, row.sd), _mean_and_sd(row.training_mean, row.training_sd)
            yield f"The mean (SD) of {row.covariate} is {here} here, against {before} in training."
    if len(scores.shifted):
        yield "The model may take such a difference between the cohorts for a difference in risk."
    if scores.may_be_recalibrated:
        yield "The samples are still in a useful order, so a new intercept and slope may mend it: see --recalibrate."


def _score(scores: Scores) -> Iterator[str]:
    metric = scores.card.estimate.metric
    if found := measure_with_interval(scores.measures, metric):
        better = "" if "chance" in set(scores.failures["kind"]) else ", which is better than chance"
        yield f"On these samples, {scores.card.model} has {metric_label(metric)} {found}{better}."
    yield expectation(scores.card, scores.threshold)


def _calls(scores: Scores) -> Iterator[str]:
    if calling := calling_at(scores.card, scores.threshold, scores.prevalence):
        yield calling
        if scores.threshold is None and scores.card.model_thresholds is None:
            yield "Each sample is given the class that the model favours."
    if scores.horizon is not None:
        yield f"The horizon is at {at_time(scores.horizon, scores.time_unit)}."


def how_groups_fare(scores: Scores) -> Iterator[str]:
    """Yield the hazard ratio of the risk groups, their log-rank p, and their survival at the horizon."""
    if scores.risk_groups.empty:
        return
    if ratio := measure_with_interval(scores.measures, "hazard_ratio"):
        yield f"The hazard ratio of high to low risk is {ratio}."
    if p := measure_with_interval(scores.measures, "log_rank_p"):
        yield f"The log-rank p is {p}."
    if scores.horizon is not None:
        yield groups_in_words(scores.risk_groups, scores.horizon, scores.time_unit, scores.card.model)


def beside_covariates(scores: Scores) -> Iterator[str]:
    """Yield how the covariates alone do on the same samples."""
    names = listed(scores.covariates)
    for row in scores.added_value.itertuples():
        decimals = decimals_for(pd.Series([row.score, row.covariates_score]))
        yield (
            f"A model of {names} alone has {metric_label(row.metric)} {number(row.covariates_score, decimals)} here, "
            f"and the full model {number(row.score, decimals)}. The paired difference is "
            f"{with_interval(row.difference, row.low, row.high, decimals)}."
        )
        yield f"So the features {'add' if row.adds else 'do harm' if row.harms else 'are not shown to add'}."
    if names and scores.added_value.empty and not scores.has_clinical_model and scores.card.features:
        yield f"The file has no model of {names} alone. To compare with one, freeze the model again."


def beside_covariates_table(scores: Scores) -> TextTable:
    """Return the scores of the full model and of the covariates alone, and their difference."""
    (row,) = scores.added_value.itertuples()
    decimals, metric = decimals_for(pd.Series([row.score, row.covariates_score])), metric_label(row.metric)
    rows = [
        ("Full model", number(row.score, decimals), ABSENT),
        (f"{listed(scores.covariates)} alone", number(row.covariates_score, decimals), ABSENT),
        ("Paired difference", number(row.difference, decimals), span(row.low, row.high, decimals)),
    ]
    fields = pd.DataFrame(rows, columns=["Model", metric, "95% interval"])
    return TextTable("Beside the covariates alone", fields, frozenset(fields.columns[1:]), "")


def _unlike(scores: Scores) -> Iterator[str]:
    if scores.unlike_training:
        which = f"{scores.unlike_training:,} of {counted(scores.samples, 'sample')}"
        yield f"Unlike the training data: {which}. 'widebench predict' says why."


_QUESTIONS: list[tuple[str, Callable[[Scores], Iterator[str]]]] = [
    ("What failed", _what_failed),
    ("Likely cause", _likely_cause),
    ("Score to quote", _score),
    ("Risk groups", how_groups_fare),
    ("Covariates", beside_covariates),
    ("Measured at", _calls),
    ("Doubts", _unlike),
]


def both_cohorts_table(scores: Scores) -> TextTable:
    """Return a paper's Table 1: the training samples beside these."""
    card = scores.card
    heads = [f"Training (n = {card.samples:,})", f"Validation (n = {scores.samples:,})"]

    def shares(before: int | None, here: int) -> list[str]:
        return [
            ABSENT if count is None else f"{count:,} ({count / size:.0%})"
            for count, size in ((before, card.samples), (here, scores.samples))
        ]

    rows = [[f"{label}, n (%)", *shares(card.class_sizes.get(label), size)] for label, size in scores.classes.items()]
    if card.follow_up is not None and scores.events is not None:
        rows.append(["Events, n (%)", *shares(card.follow_up.events, scores.events)])
    for row in scores.characteristics.itertuples():
        if pd.isna(row.sd):
            both = [ABSENT if pd.isna(share) else f"{share:.0%}" for share in (row.training_mean, row.mean)]
            rows.append([f"{row.covariate}, %", *both])
        else:
            both = [_mean_and_sd(row.training_mean, row.training_sd), _mean_and_sd(row.mean, row.sd)]
            rows.append([f"{row.covariate}, mean (SD)", *both])
    note = "A covariate is summarised over the samples that have a value."
    fields = pd.DataFrame(rows, columns=["Characteristic", *heads])
    return TextTable("Both cohorts", fields, frozenset(heads), note if len(scores.characteristics) else "")


def _mean_and_sd(mean: float, sd: float) -> str:
    decimals = max(0, decimals_for(pd.Series([mean, sd])) - 1)
    return f"{number(mean, decimals)} ({number(sd, decimals)})"
