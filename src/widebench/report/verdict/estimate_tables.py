"""The tables about the chosen models, as text."""

from collections.abc import Iterator, Sequence

import pandas as pd

from widebench.analysis.cohort.clinical import measure_label
from widebench.analysis.cohort.feature_value import COVARIATES_ONLY
from widebench.analysis.result import Result
from widebench.errors import listed
from widebench.report.tables import TextTable
from widebench.report.verdict.chosen import Chosen, horizon_in_words, horizon_of
from widebench.report.verdict.labels import failures_note, marked, marks_note, model_labels
from widebench.report.wording import (
    ABSENT,
    at_time,
    capitalised,
    counted_range,
    decimals_for,
    duration,
    interval_name,
    metric_label,
    number,
    p_value,
    span,
    yes_or_no,
)
from widebench.tasks import METRICS

ALL_COHORTS = "All cohorts"


def _table(title: str, rows: Sequence[Sequence[str]], heads: Sequence[str], text: int, note: str) -> TextTable:
    """Return a table whose first `text` columns are words, and the rest numbers."""
    return TextTable(title, pd.DataFrame(rows, columns=heads), frozenset(heads[text:]), note)


def estimates_table(chosen: Sequence[Chosen]) -> TextTable:
    """Return a row for each dataset: its chosen model, and the score to quote."""
    rows, names = [], marked(chosen[0].result)
    for each in chosen:
        estimate = each.estimate
        chance = "cannot tell" if estimate.too_few_data else yes_or_no(estimate.better_than_chance)
        if estimate.ranks_well:
            chance = "in ranking"
        interval = span(estimate.low, estimate.high, each.decimals)
        score = each.score(estimate.corrected)
        rows.append((each.dataset, names[each.model], each.metric, score, interval, str(estimate.candidates), chance))
    heads = ["Dataset", "Chosen", "Metric", "Score", "95% interval", "Tried", "Beats\nchance"]
    note = "Each score is corrected for being the best of the candidates tried: the models at each feature cap."
    if any(each.estimate.ranks_well for each in chosen):
        note += " 'In ranking': a model orders the samples better than chance, but this score is not shown to beat it."
    return _table("The score to quote", rows, heads, 3, note + marks_note(chosen[0].result))


def against_chance(result: Result) -> list[str]:
    """Return sentences on the datasets where the chosen model is not shown to be better than chance."""
    unshown = {choice.dataset: choice.estimate for choice in result.choices if not choice.estimate.better_than_chance}
    by_order: dict[tuple[str, str | None], list[str]] = {}
    for name, found in unshown.items():
        if found.ranks_well:
            by_order.setdefault((found.metric, found.ranking_metric), []).append(name)
    sentences = [
        f"On {listed(names)}, no model clearly beats chance by {metric_label(metric)}, but one ranks the samples "
        f"better than chance. To see which, give 'widebench analyze' --metric {ranking}."
        for (metric, ranking), names in by_order.items()
    ]
    if names := listed(name for name, found in unshown.items() if found.too_few_data and not found.ranks_well):
        sentences.append(f"On {names}, the data are too few to tell whether any model is better than chance.")
    if names := listed(name for name, found in unshown.items() if not found.too_few_data):
        best = "best model so far" if result.partial else "best model"
        sentences.append(f"On {names}, even the {best} is not clearly better than chance.")
    return sentences


def shown_comparisons(chosen: Chosen) -> pd.DataFrame:
    """Return the comparisons without the constant model's, for which the score to quote is compared with chance."""
    table = chosen.choice.comparisons
    return table[table["role"] != "baseline"]


def comparisons_table(chosen: Chosen, most_rivals: int | None = None) -> TextTable:
    """Return each model's score, and its difference from the chosen one. With `most_rivals` it keeps to the best."""
    result, table = chosen.at_its_cell, shown_comparisons(chosen)
    labels, ranked = model_labels(result), table[table["role"] == "ranked"]
    unshown = ranked.index[1 + most_rivals :] if most_rivals else []
    rows = []
    for row in table.drop(index=unshown).itertuples():
        p = ABSENT if pd.isna(row.low) else p_value(row.p)
        gap = chosen.score(row.difference), span(row.low, row.high, chosen.decimals), p
        compared = ("", "", "") if row.standing == "chosen" else gap
        rows.append([labels[row.model], row.standing, chosen.score(row.score), *compared])
    heads = ["Model", "Standing", chosen.metric, "Difference", interval_name(result.options.alpha), "p"]
    if not most_rivals:
        seconds = chosen.fit_seconds
        rows = [[*row, duration(seconds.get(model))] for row, model in zip(rows, table["model"], strict=True)]
        heads.append("Time a fit")
    note = (
        f"Scores are {chosen.where_scored}, and not corrected. Differences from {chosen.model} are paired, by the "
        "calibrated test; p is not adjusted for the number of models. A tie does not prove equality."
    )
    if len(folds := table["folds"][table["standing"] == "dropped"]):
        note += f" A dropped model was clearly behind after {counted_range(folds, 'fold')}, and is compared on those."
    if len(unshown):
        note = f"{len(unshown):,} more on the page, or with --show comparisons. {note}"
    if result.options.holm:
        note += " The standings allow for Holm's correction."
    if ((table["role"] != "ranked") & (table["standing"] == "tied") & (table["low"] * table["high"] > 0)).any():
        note += " A lead over an unranked model counts only if it outlasts the correction for the choice."
    versus = chosen.model if chosen.choice.in_place_of else "the chosen one"
    return _table(f"Each model{chosen.cap} against {versus}", rows, heads, 2, note + failures_note(result))


def cohorts_table(chosen: Chosen) -> TextTable:
    """Return the chosen model's score on each held-out cohort and on all, beside that of any covariates."""
    cohorts, found = chosen.rows_of_the_model(chosen.result.cohorts), chosen.estimate
    heads = ["Cohort", "Samples", chosen.metric, "95% interval"]
    scores = [*cohorts[["cohort", "samples", "score", "low", "high"]].itertuples(index=False)]
    scores.append(
        (ALL_COHORTS, cohorts["samples"][cohorts["score"].notna()].sum(), found.corrected, found.low, found.high)
    )
    rows = [
        [str(name), f"{samples:,}", chosen.score(score), span(low, high, chosen.decimals)]
        for name, samples, score, low, high in scores
    ]
    if len(alone := chosen.covariates_by_cohort):
        heads.append("Covariates alone")
        overall = chosen.choice.comparisons.set_index("model")["score"].get(COVARIATES_ONLY)
        for row, score in zip(rows, [*cohorts["cohort"].map(alone), overall], strict=True):
            row.append(chosen.score(score))
    note = (
        f"{chosen.model}, trained each time on the other cohorts. The last row is the score to quote, in which larger "
        f"cohorts weigh more. {chosen.unscored_cohorts()}"
    )
    return _table("Held-out cohorts", rows, heads, 1, note.strip())


def cohort_measures_table(measures: pd.DataFrame) -> TextTable:
    """Return a row for each cohort, with its measures and their 95% intervals."""
    note = " ".join(["With 95% intervals. Every cohort has the same rule for its threshold.", *collapses(measures)])
    return _measures_by(["cohort"], "Each cohort", measures, 2, note)


def classes_table(chosen: Chosen) -> TextTable:
    """Return a row for each class, with its measures against the others and their 95% intervals."""
    note = (
        f"{chosen.model} on {chosen.dataset}, {chosen.where_scored}, with 95% intervals. Each class is set against all "
        "the others, by the model's own labels. Predictive values hold for the shares that the classes have here."
    )
    return _measures_by(["class", "samples"], "Each class", chosen.rows(chosen.result.classes), 3, note)


def _measures_by(keys: list[str], title: str, measures: pd.DataFrame, decimals: int, note: str) -> TextTable:
    """Return a table with a column for each measure."""
    texts = [f"{number(row.value, decimals)} ({span(row.low, row.high, decimals)})" for row in measures.itertuples()]
    long = measures.assign(text=texts).astype(dict.fromkeys(keys, str))
    long["text"] = long["text"].mask(long["value"].isna(), ABSENT)
    wide = long.pivot_table("text", keys, "measure", aggfunc="first", fill_value=ABSENT, sort=False)
    heads = [capitalised(name) for name in (*keys, *map(measure_label, wide))]
    return _table(title, wide.reset_index().to_numpy().tolist(), heads, 1, note)


def collapses(measures: pd.DataFrame) -> Iterator[str]:
    """Yield a sentence for each cohort in which the sensitivity or the specificity is far below the others'."""
    for row in measures[measures["collapsed"].astype(bool)].itertuples():
        yield f"In {row.cohort}, the {row.measure} collapses to {number(row.value, 2)} ({span(row.low, row.high, 2)})."


def measure_texts(chosen: Chosen) -> dict[str, tuple[str, str]]:
    """Return each of the chosen model's further measures, with its interval."""
    texts = {}
    for row in chosen.rows(chosen.result.clinical).itertuples():
        in_targets_unit = row.measure in METRICS and METRICS[row.measure].in_target_units
        decimals = decimals_for(pd.Series([row.value])) if in_targets_unit else 3
        texts[row.measure] = number(row.value, decimals), span(row.low, row.high, decimals)
    return texts


def clinical_table(chosen: Chosen) -> TextTable:
    """Return the chosen model's further measures."""
    texts = measure_texts(chosen)
    rows = [(capitalised(measure_label(name)), *value) for name, value in texts.items()]
    notes = [f"{chosen.model} on {chosen.dataset}, {chosen.where_scored}.", chosen.calling()]
    by_fold = [measure_label(name) for name in texts if name in METRICS and METRICS[name].within_folds]
    if by_fold and not chosen.choice.holds_out_cohorts:
        notes.append(f"For {listed(by_fold)}, only samples of the same fold are compared.")
    point = chosen.choice.point
    if point and "sensitivity" in texts and pd.isna(point.threshold):
        notes.append("A sample is called positive where the model predicts that class.")
    if point and "ppv" in texts and pd.isna(point.prevalence):
        notes.append("Predictive values are for this cohort's share of positives; --prevalence restates them.")
    if "calibration_intercept" in texts:
        notes.append("A calibration slope of 1 and an intercept of 0 are ideal.")
    if horizon := horizon_of(chosen):
        notes.append(horizon_in_words(chosen))
        if "observed_over_expected" in texts:
            notes.append("At it, a calibration slope of 1 and as many events as expected are ideal.")
        limit = at_time(float(f"{horizon.limit:.4g}"), chosen.result.options.point.time_unit)
        notes.append(f"Uno's concordance and the integrated Brier score look as far as {limit}.")
    if chosen.estimate.metric in texts and not chosen.choice.in_place_of:
        notes.append(f"Only the {chosen.metric} is corrected for the choice of the model.")
    else:
        notes.append("None is corrected for the choice of the model.")
    return _table("Further measures", rows, ["Measure", "Value", "95% interval"], 1, " ".join(filter(None, notes)))
