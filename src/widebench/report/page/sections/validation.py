"""The page of a frozen model on new samples."""

from collections.abc import Iterator
from dataclasses import replace

from widebench.analysis.cohort import clinical, evidence
from widebench.errors import counted, listed
from widebench.frozen.validation import Scores
from widebench.report.figures import dataset as dataset_charts
from widebench.report.figures import estimates as charts
from widebench.report.page.sections.answer import terms_in
from widebench.report.page.sections.blocks import (
    MOST_CLASSES_DRAWN,
    Block,
    Chart,
    Facts,
    SortableTable,
    Text,
)
from widebench.report.page.sections.citations import cited_in
from widebench.report.page.sections.estimates import NET_BENEFIT_MEANS
from widebench.report.verdict.estimate_tables import cohort_measures_table
from widebench.report.verdict.frozen import calling_at, measure_with_interval, measures_table
from widebench.report.verdict.validation import (
    beside_covariates_table,
    both_cohorts_table,
    how_groups_fare,
    recalibrated_table,
    samples_of,
    validation_verdict,
)
from widebench.report.wording import at_time
from widebench.version import __version__


def validation_sections(scores: Scores) -> dict[str, list[Block]]:
    """Return the blocks of each section, by its title. The first has none."""
    sections = {
        "": _answer(scores),
        "Measures": _measures(scores),
        "Figures": _survival(scores)
        if scores.events is not None
        else _classes(scores)
        if scores.classes
        else _values(scores),
        "Cohorts": _cohorts(scores),
        "Methods": iter([_methods(scores)]),
    }
    return {title: blocks for title, made in sections.items() if (blocks := list(made))}


def _answer(scores: Scores) -> Iterator[Block]:
    said = validation_verdict(scores)
    answers = dict(said.answers)
    yield Text([said.scope], "note")
    if failed := answers.pop("What failed", None):
        yield Text([failed], "alerts")
    yield Facts(answers, "answers")
    if scores.warnings:
        shown = [warning for warning in scores.warnings if warning not in scores.private_warnings]
        if private := len(scores.private_warnings):
            shown.append(
                f"The command printed {counted(private, 'warning')} about named samples, which this page omits."
            )
        yield Text(shown, "warnings", len(shown))
    yield terms_in(" ".join(said.texts))


def _measures(scores: Scores) -> Iterator[Block]:
    yield SortableTable("measures", measures_table(_subject(scores), scores.measures), scores.measures)
    if len(scores.added_value):
        yield SortableTable("added-value", beside_covariates_table(scores), scores.added_value)
    if scores.recalibrated is not None:
        yield SortableTable("recalibrated", recalibrated_table(scores.recalibrated), scores.recalibrated)


def _cohorts(scores: Scores) -> Iterator[Block]:
    if len((table := both_cohorts_table(scores)).fields):
        yield SortableTable("table-1", table, table.fields)
    if len(scores.cohort_measures):
        yield SortableTable("cohort-measures", cohort_measures_table(scores.cohort_measures), scores.cohort_measures)


def _subject(scores: Scores) -> str:
    return f"{scores.card.model} on the {counted(scores.samples, 'sample')} of {scores.where}"


def _classes(scores: Scores) -> Iterator[Block]:
    labels, rows, subject = list(scores.classes), scores.rows, _subject(scores)
    if len(labels) > MOST_CLASSES_DRAWN:
        return
    codes = range(len(labels)) if rows.positive is None else [rows.positive]
    own, *others = ([[replace(rows, fits=[fit])]] for fit in rows.fits)
    models = {labels[code]: (own, code) for code in codes}
    if others and rows.positive is not None:
        models = {"full model": (own, rows.positive), "covariates alone": (others[0], rows.positive)}
    if curves := {name: curve for name, at in models.items() if (curve := evidence.mean_roc(*at))}:
        sought = "each class" if rows.positive is None else scores.positive
        caption = (
            f"{subject}. As the threshold moves: the share of {sought} that is found, against the share of the rest "
            "mistaken for it. The dashed line is chance."
        )
        if area := measure_with_interval(scores.measures, "auroc"):
            caption += f" The AUROC is {area}."
        yield Chart("roc", "ROC curve", caption, dataset_charts.roc(evidence.ROC_STEPS, curves))
    caption = f"{subject}. Each row shows how a true class was predicted, with counts in brackets."
    caption += f" {calling_at(scores.card, scores.threshold)}"
    yield Chart(
        "confusion",
        "Confusion matrix",
        caption.strip(),
        dataset_charts.confusion_matrix(*clinical.confusion(own, clinical.OperatingPoint()), labels),
    )
    yield from _calibration(scores, f"the share of samples that are {scores.positive}")
    if len(scores.net_benefit):
        share = (
            "this cohort's prevalence" if scores.prevalence is None else f"a prevalence of {100 * scores.prevalence:g}%"
        )
        caption = f"{subject}: {NET_BENEFIT_MEANS.format(positive=scores.positive, share=share)}"
        yield Chart("net-benefit", "Net benefit", caption, charts.net_benefit(scores.net_benefit))


def _values(scores: Scores) -> Iterator[Block]:
    caption = f"{_subject(scores)}. Each dot counts the predictions near it. On the dashed line they are right."
    spec = dataset_charts.predicted_against_true(*evidence.predicted_against_true([scores.rows]))
    yield Chart("predicted-against-true", "Predicted against true", caption, spec)


def _survival(scores: Scores) -> Iterator[Block]:
    caption = (
        f"{_subject(scores)}: Kaplan-Meier curves with 95% intervals, a mark at each censoring, and the numbers at "
        f"risk. The groups' cut-off was fixed in training. {' '.join(how_groups_fare(scores))}"
    )
    ratio, p = (measure_with_interval(scores.measures, name, decimals=2) for name in ("hazard_ratio", "log_rank_p"))
    remarks = [
        *([f"Hazard ratio {ratio.replace('interval', 'CI')}"] if ratio else []),
        *([f"Log-rank p = {p}"] if p else []),
    ]
    yield Chart(
        "risk-groups",
        "Survival of the risk groups",
        caption,
        charts.risk_groups(scores.risk_groups, scores.time_unit, remarks),
    )
    if scores.horizon is not None:
        yield from _calibration(
            scores, f"the Kaplan-Meier share of samples with an event by {at_time(scores.horizon, scores.time_unit)}"
        )


def _calibration(scores: Scores, observed: str) -> Iterator[Block]:
    if len(bins := scores.calibration):
        caption = (
            f"{_subject(scores)}: {observed}, with 95% intervals, against its predicted probability, in {len(bins)} "
            "bins of about equal size. On the dashed line the two agree."
        )
        if slope := measure_with_interval(scores.measures, "calibration_slope"):
            caption += f" The calibration slope is {slope}."
        yield Chart("calibration", "Calibration", caption, charts.calibration(bins))


def _methods(scores: Scores) -> Text:
    paragraphs = [" ".join(paragraph(scores)) for paragraph in (_what_was_scored, _how_it_was_scored)]
    if references := cited_in(" ".join(paragraphs)):
        paragraphs += ["References", *references]
    return Text(paragraphs, "quotable")


def _what_was_scored(scores: Scores) -> Iterator[str]:
    card = scores.card
    covariates = f", with {listed(scores.covariates, most=100)} as covariates," if scores.covariates else ""
    yield (
        f"The model {card.model} was fitted on {counted(card.samples, 'sample')} and "
        f"{counted(card.features, 'feature')} of {card.dataset}{covariates} and was then fixed."
    )
    if card.recalibrated_on:
        yield f"Its intercept and slope were fitted again on {card.recalibrated_on}."
    yield f"We applied it, with no refitting, to {samples_of(scores)} of {scores.where}, with widebench {__version__}."
    if "site" in card.model.split("@")[1:]:
        yield "Each feature was standardised within each cohort, without use of the outcome."
    if scores.warnings:
        yield "[Say how you dealt with each of the warnings at the top of the report.]"
    if calling := calling_at(card, scores.threshold, scores.prevalence):
        yield calling
    if scores.threshold != card.threshold:
        yield "That threshold was set at validation."


def _how_it_was_scored(scores: Scores) -> Iterator[str]:
    measured, are_grouped = set(scores.measures["measure"]), len(set(scores.rows.groups)) < scores.samples
    yield f"The 95% intervals take the {'patient or group' if are_grouped else 'sample'} as the unit of evidence."
    if "calibration_intercept" in measured:
        yield "The calibration slope and intercept are from logistic regressions on the predicted log odds (Cox 1958)."
    if len(scores.net_benefit):
        yield "Net benefit follows Vickers and Elkin 2006."
    if scores.events is not None:
        yield "Discrimination is given by two concordances (Harrell et al. 1982; Uno et al. 2011)."
        if scores.horizon is not None:
            yield f"Predicted risks were judged at {at_time(scores.horizon, scores.time_unit)}."
        yield (
            "A sample was of high risk if its risk was above a cut-off near the median of the training samples, "
            "fixed with the model. Each group's survival is the product-limit estimate (Kaplan and Meier 1958)."
        )
    if "hazard_ratio" in measured:
        test = (
            "robust standard errors and the robust score test"
            if are_grouped
            else "Wald's interval and the log-rank test"
        )
        yield f"The groups were compared in a Cox model (Cox 1972) with Efron's handling of ties, by {test}."
    if len(scores.added_value):
        yield "A model of the covariates alone had the same training samples, and was compared on the same new ones."
    if scores.recalibrated is not None:
        yield "We also fitted an intercept and a slope to the new samples, and scored that by 10-fold cross-validation."
