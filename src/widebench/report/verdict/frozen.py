"""What is said of a frozen model, and of its scores on new samples."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import NamedTuple

import pandas as pd

from widebench.analysis.cohort.clinical import measure_label
from widebench.errors import counted, listed
from widebench.frozen.card import Card
from widebench.protocol.grid import FULL, parse_cell
from widebench.report.tables import TextTable, frame_table
from widebench.report.wording import (
    ABSENT,
    calling,
    decimals_for,
    metric_label,
    number,
    score_to_quote,
    span,
    with_interval,
)

_SCORES = ("apparent", "corrected", "low", "high", "chance")
_TERMS_SHOWN = 10  # of features
_OF_COVARIATES = ("covariate", "level")
_WRITTEN = {"value": "{}", "covariate": "{}", "level": "[{}]"}
_HOLDS = {
    "rows": "The file holds training rows, which this model predicts from. Share it as you would the data.",
    "values": "The file holds values of single patients. Share it as you would the data.",
    "unknown": "The file holds whatever the estimator keeps, which may be the rows. Share it as you would the data.",
    "summaries": "The file holds no training rows.",
}


Baseline = tuple[float, float] | None  # a Cox model's horizon, and the survival there at a risk of 0


class Needs(NamedTuple):
    """What new samples must have."""

    used: int  # features that can change a prediction
    features: int  # those, and any that their transforms are computed from
    transforms: list[str]  # of that kind
    covariates: list[str]


def describe_model(card: Card, needs: Needs, weights: pd.DataFrame | None, baseline: Baseline) -> Iterator[str]:
    """Yield lines that say what the model is, how good it is expected to be, and what its file holds."""
    cell = parse_cell(card.estimate.cell)
    capped = " (a random draw, as in the run)" if cell.features == card.features else ""
    events = "" if card.follow_up is None else f" ({counted(card.follow_up.events, 'event')})"
    size = f"{counted(card.samples, 'sample')}{events}"
    if card.features:
        size += f" and {counted(card.features, 'feature')}{capped}"
    yield f"{card.model}, fitted on {size} of {card.dataset}."
    if card.recalibrated_on:
        yield f"Its intercept and slope were fitted again on {card.recalibrated_on}. The run's score is earlier."
    yield _needed(needs)
    yield expectation(card, card.threshold)
    if calls := calling_at(card, card.threshold):
        yield calls
    for name, labels in card.merged_classes.items():
        yield f"The class {name} is {listed(labels, most=30)}."
    if card.unseen_classes:
        yield never_saw(card)
    yield _HOLDS[card.holds]
    if card.needs_trust:
        yield f"It holds code ({card.needs_trust}), so opening it needs --trust."
    if weights is not None:
        yield ""
        yield formula_text(card, weights, baseline, _TERMS_SHOWN)


def _needed(needs: Needs) -> str:
    parts = [counted(needs.features, "feature")] if needs.features or not needs.covariates else []
    if needs.covariates:
        parts.append(
            f"the {'covariate' if len(needs.covariates) == 1 else 'covariates'} {listed(needs.covariates, most=30)}"
        )
    text = f"New samples need {', and '.join(parts)}."
    if needs.features > needs.used:
        verb = "is" if len(needs.transforms) == 1 else "are"
        text += f" It uses {needs.used:,} of those features, but {listed(needs.transforms)} {verb} computed from all."
    return text


def never_saw(card: Card) -> str:
    """Return a sentence on the classes of the training table that the model does not know."""
    names = listed(card.unseen_classes, most=30)
    return f"It never saw {names}, and gives such a sample one of its classes: {listed(card.classes, most=30)}."


def about_risks(horizon: float | None) -> str:
    """Return what a survival model's predictions mean."""
    text = "The higher the risk, the sooner the event is expected. High risk is above the training median."
    if horizon is None:
        return f"{text} --horizon T adds the probability of no event by that time."
    return f"{text} Survival is the probability of no event by the time {horizon:g}."


def expectation(card: Card, threshold: float | None) -> str:
    """Return the run's estimate, and what it refers to."""
    estimate, who = card.estimate, f"In the run, {card.model}"
    row = SimpleNamespace(**dict(estimate) | {name: _or_nan(getattr(estimate, name)) for name in _SCORES})
    if estimate.spoilt_by:
        return score_to_quote(row, who)
    if estimate.chosen == card.model:
        text = score_to_quote(row, who, estimate.by_cohort)
    elif estimate.in_place_of_chosen and estimate.candidates > 1:
        text = score_to_quote(row, who, estimate.by_cohort, candidates=" that need no rows")
    else:
        score = with_interval(row.corrected, row.low, row.high, _decimals(estimate.corrected))
        text = f"{who} has {metric_label(estimate.metric)} {score}"
        text += " within a held-out cohort." if estimate.by_cohort else "."
        if estimate.in_place_of_chosen:
            text += " It was the only candidate that needs no rows."
        else:
            text += " That is not corrected for your choice of it, and is too good if you picked it for that score."
    if estimate.chosen not in (None, card.model):
        text += f" The run chose {estimate.chosen}, which has a score of its own."
    if (budget := parse_cell(estimate.cell).samples) != FULL:
        text += f" It was measured with {budget:,} training samples."
    if threshold is not None:
        text += " It takes no account of the threshold."
    if not estimate.better_than_chance:
        text += " The run did not show that it is better than chance."
    return f"{text} {estimate.partial}" if estimate.partial else text


def calling_at(card: Card, threshold: float | None, prevalence: float | None = None) -> str:
    """Return sentences on the positive class and on when a sample is called so, or nothing if there is no rule."""
    by_model = "" if threshold is not None else _model_thresholds(card)
    if card.positive is None:
        return by_model
    specificity = card.specificity if threshold == card.threshold else None
    text = calling(card.classes[card.positive], threshold, specificity, card.gives_probabilities, prevalence)
    return f"{text} {by_model}".strip()


def _model_thresholds(card: Card) -> str:
    if card.model_thresholds is None:
        return ""
    if len(card.classes) == 2 and card.positive is not None:
        return f"The model calls a sample positive from a probability of {card.model_thresholds[card.positive]:.3g}."
    each = (f"{value:.3g} for {label}" for label, value in zip(card.classes, card.model_thresholds, strict=True))
    return f"The model calls the class whose probability is the most times its threshold: {listed(each, most=30)}."


def formula_text(card: Card, weights: pd.DataFrame, baseline: Baseline, most: int | None = None) -> str:
    """Return a linear model's formula, with at most so many features for each score."""
    is_margin = not card.gives_probabilities
    if len(card.classes) == 2:
        label = card.classes[card.positive or 0]
        left_sides = {"weight": f"decision value of {label}" if is_margin else f"log odds of {label}"}
    elif card.classes:
        left_sides = {f"weight_{label}": f"score of {label}" for label in card.classes}
    elif baseline is not None:
        left_sides = {"weight": "risk"}
    else:
        left_sides = {"weight": card.reading.get("target", "prediction")}
    lines = []
    for column, left_side in left_sides.items():
        terms = weights.iloc[1:][weights[column].iloc[1:] != 0]
        lines.append(f"{left_side} = {weights[column].iat[0]:.6g}")
        shown = terms if most is None else terms.iloc[: most + terms["term"].isin(_OF_COVARIATES).sum()]
        for row, weight in zip(shown.itertuples(), shown[column], strict=True):
            value = _WRITTEN.get(row.term, row.term + "({})").format(row.feature)
            if pd.notna(unit := getattr(row, "log_unit", None)):
                value = f"asinh({value} / {unit:.6g})"
            ratio = "" if baseline is None else f"    (hazard ratio {row.hazard_ratio:.5g})"
            lines.append(f"    {'-' if weight < 0 else '+'} {abs(weight):.6g} * {value}{ratio}")
        if len(terms) > len(shown):
            lines.append(f"    and {counted(len(terms) - len(shown), 'weaker term')}")
    if baseline is not None:
        horizon, survival = baseline
        lines.append(f"The probability of no event by the time {horizon:g} is {survival:.6g} ^ exp(risk).")
        lines.append("A hazard ratio is for a rise of 1 in its term, with the others held fixed.")
    if references := weights.loc[weights["term"] == "reference level", "feature"].tolist():
        lines.append(f"A level in brackets is 1 or 0. The reference, also for a gap, is {listed(references, most=30)}.")
    if len(card.classes) > 2 and not is_margin:
        lines.append("Each class's probability is in proportion to exp(its score).")
    if weights["term"].str.startswith("z-score").any():
        lines.append("A z-score is a value less its mean, over its standard deviation, within the sample's cohort.")
    if weights["term"].str.startswith("normal score").any():
        lines.append("A normal score is the standard normal quantile of a value's rank among the training values.")
    return "\n".join(lines)


def predictions_table(title: str, predictions: pd.DataFrame, note: str) -> TextTable:
    """Return the predictions, with the same decimals all down a column."""
    if not predictions["note"].any():
        predictions = predictions.drop(columns=["unlike_training", "note"])
    table = frame_table(title, predictions, note)
    for name, column in predictions.select_dtypes(float).items():
        decimals = 3 if name.startswith(("probability_", "survival_")) else decimals_for(column)
        table.fields[name] = [number(value, decimals) for value in column]
    return table


def measures_table(title: str, measures: pd.DataFrame, note: str = "") -> TextTable:
    """Return the measures of a validation, each with its interval."""
    rows = [
        (
            measure_label(measure),
            _measure(measure, value),
            ABSENT if pd.isna(high) else span(low, high, _decimals(value)),
        )
        for measure, value, low, high in measures.itertuples(index=False)
    ]
    fields = pd.DataFrame(rows, columns=["Measure", "Value", "95% interval"])
    return TextTable(title, fields, frozenset(fields.columns[1:]), note)


def measure_with_interval(measures: pd.DataFrame, name: str, decimals: int | None = None) -> str:
    """Return one of the measures as text, or nothing if it is not among them."""
    for _, value, low, high in measures[measures["measure"] == name].itertuples(index=False):
        return _measure(name, value) if pd.isna(low) else with_interval(value, low, high, decimals or _decimals(value))
    return ""


def _measure(name: str, value: float) -> str:
    return f"{value:#.2g}" if name == "log_rank_p" else number(value, _decimals(value))


def _decimals(value: float | None) -> int:
    """Return 3, unless a value is so large or so small that it needs another number."""
    if not value or 0.01 <= abs(value) < 10:
        return 3
    return min(decimals_for(pd.Series([value])), 6)


def _or_nan(value: float | None) -> float:
    return float("nan") if value is None else value
