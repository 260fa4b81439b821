"""What a scientist asks of one cohort, in order. Each question is one function in `QUESTIONS`."""

import shlex
from collections.abc import Callable, Iterator

import pandas as pd

from widebench.analysis.cohort.clinical import measure_label
from widebench.errors import counted, listed
from widebench.protocol.grid import main_cell
from widebench.report.verdict.advice import doubts, quickest
from widebench.report.verdict.chosen import Chosen, horizon_in_words, how_risk_groups_fare
from widebench.report.verdict.estimate_tables import collapses, measure_texts
from widebench.report.verdict.features import added_by, whether_features_add, which_blocks, which_features
from widebench.report.verdict.labels import explained, models_and_variants, passed_over
from widebench.report.verdict.statements import limits, more_samples
from widebench.report.wording import evidence_in, score_to_quote, with_interval

_LEADING_MEASURES = ("sensitivity", "specificity", "auroc", "pearson", "mae", "horizon_auroc", "observed_over_expected")
_AT_A_PREVALENCE = ("ppv", "npv")
_MOST_RIVALS_NAMED = 5


def what_to_use(chosen: Chosen) -> Iterator[str]:
    """Yield the chosen model, and those that would do as well."""
    result, model = chosen.at_its_cell, chosen.model
    lacks_models = result.partial and result.partial.models_left_out
    if chosen.estimate.ranks_well:
        yield f"No model can be recommended by {chosen.metric}. Choose with --metric {chosen.estimate.ranking_metric}."
        if chosen.choice.point is not None:
            yield "Then set the threshold with --threshold or --specificity."
    elif not chosen.estimate.recommended:
        yield f"No model can be recommended {'yet' if result.partial else 'on this evidence'}."
    else:
        use = "Of the models that have finished, use" if lacks_models else "Use"
        yield f"{use} {explained(result, model)}{chosen.cap}."
        yield from _against_rivals(chosen)
        if (added := added_by(chosen)) and not added.adds:
            yield "The covariates alone may do as well."
    if result.standings.results.present.sum() == 1 and not chosen.choice.rivals("dropped"):
        yield f"{model} is the only ranked model{' that has finished' if lacks_models else ''}."
    yield from passed_over(result)


def _against_rivals(chosen: Chosen) -> Iterator[str]:
    result, model = chosen.at_its_cell, chosen.model
    tied, untested = chosen.choice.rivals("tied"), chosen.choice.rivals("too few groups")
    if tied:
        yield f"These data cannot tell it from {_rivals(tied)}."
        if ahead := chosen.choice.preferred_to:
            yield f"It is preferred to {_rivals(ahead)}, as so small a lead seldom holds on new samples."
        yield from quickest(result, [model, *tied])
    if untested:
        yield f"There are too few groups to compare it with {_rivals(untested)}."
    if (beaten := chosen.choice.rivals("worse")) and not (tied or untested):
        yield f"It is clearly ahead of {_rivals(beaten)}."
    if dropped := chosen.choice.rivals("dropped"):
        yield f"Racing dropped {_rivals(dropped)}."


def _rivals(names: list[str]) -> str:
    if len(names) > _MOST_RIVALS_NAMED:
        return f"{len(names):,} other models, such as {listed(names[:2])}"
    return listed(names)


def what_to_quote(chosen: Chosen) -> Iterator[str]:
    """Yield the corrected score, and whether it is better than chance."""
    estimate = chosen.estimate
    yield score_to_quote(estimate, chosen.model + chosen.cap, chosen.choice.holds_out_cohorts, _among_them(chosen))
    yield chosen.against_chance()
    if chosen.at_its_cell is not chosen.result:
        yield "The choice was among all the caps on features that were tried."
    if chosen.choice.metric.counts_labels and (point := chosen.choice.point) and pd.notna(point.threshold):
        yield "It scores the model's own labels, and ignores the threshold."
    were_just_counted = estimate.too_few_data and not estimate.ranks_well
    if chosen.facts.events is not None and not were_just_counted:
        yield f"It rests on {evidence_in(chosen.facts)}."


def _among_them(chosen: Chosen) -> str:
    table = chosen.choice.comparisons
    finished = table["model"][(table["role"] == "ranked") & (table["standing"] != "failed")]
    kinds = models_and_variants(chosen.result, finished)
    return f", from {kinds}" if kinds and kinds != counted(chosen.estimate.candidates, "variant") else ""


def in_other_terms(chosen: Chosen) -> Iterator[str]:
    """Yield the positive class or the horizon, and the few further measures that are asked for first."""
    if calling := chosen.calling():
        yield calling
        if chosen.facts.positive is None:
            yield "To choose the other class, run with --positive."
    if horizon := horizon_in_words(chosen):
        yield horizon
        if chosen.result.options.point.horizon is None:
            yield "To choose another, add --horizon."
    wanted = [name for name in _LEADING_MEASURES if name != chosen.estimate.metric]
    if chosen.result.options.point.prevalence is not None:
        wanted += _AT_A_PREVALENCE
    texts = measure_texts(chosen)
    if found := [f"{measure_label(name)} {texts[name][0]} ({texts[name][1]})" for name in wanted if name in texts]:
        yield f"With 95% intervals, and not corrected: {', '.join(found)}."


def whether_it_travels(chosen: Chosen) -> Iterator[str]:
    """Yield how the chosen model did on cohorts that it had not seen."""
    if not chosen.choice.holds_out_cohorts:
        yield "Not tested. If the samples come from several sites or studies, run with --cohort COLUMN."
        return
    for mean in chosen.rows_of_the_model(chosen.result.cohort_means).itertuples():
        scored = chosen.rows_of_the_model(chosen.result.cohorts).dropna(subset="score").sort_values("score")
        low, high = (f"{chosen.score(row.score)} ({row.cohort})" for row in scored.iloc[[0, -1]].itertuples())
        yield (
            f"On {counted(mean.cohorts, 'held-out cohort')}, the {chosen.metric} of {chosen.model} was from {low} to "
            f"{high}, with a mean of {with_interval(mean.mean, mean.low, mean.high, chosen.decimals)}."
        )
        yield "That interval speaks for these cohorts, not for the next one."
    yield from collapses(chosen.rows(chosen.result.cohort_measures))
    if unscored := chosen.unscored_cohorts():
        yield unscored


def whether_more_samples_help(chosen: Chosen) -> Iterator[str]:
    """Yield the trend of the chosen model's learning curve, if the run has one."""
    yield from more_samples(chosen.at_its_cell, chosen.dataset, chosen.model)


def what_could_be_wrong(chosen: Chosen) -> Iterator[str]:
    """Yield what the checks of the data found, or what they cannot see, and the candidates that the choice lacked."""
    yield from doubts(chosen.result)
    for cell, models in chosen.result.kept_out(chosen.choice).items():
        yield f"With {limits(cell)}, failed or unfinished fits kept {listed(models)} out of the choice."


QUESTIONS: list[tuple[str, Callable[[Chosen], Iterator[str]]]] = [
    ("What to use", what_to_use),
    ("Score to quote", what_to_quote),
    ("Other measures", in_other_terms),
    ("Risk groups", how_risk_groups_fare),
    ("Covariates", whether_features_add),
    ("Blocks", which_blocks),
    ("Other sites", whether_it_travels),
    ("Which features", which_features),
    ("More samples", whether_more_samples_help),
    ("Doubts", what_could_be_wrong),
]


def answers(chosen: Chosen) -> dict[str, str]:
    """Return the answer to each question that has one, by its heading."""
    return {heading: text for heading, question in QUESTIONS if (text := " ".join(question(chosen)))}


def what_to_run_next(chosen: Chosen, run: str) -> str:
    """Return the next step. `run` is the run's folder, as the user would type it."""
    result, folder = chosen.result, shlex.quote(run)
    if result.partial:
        return "Finish the run, by giving its command again."
    if chosen.estimate.recommended:
        return f"To keep the model: {shlex.join(['widebench', 'freeze', run, *_unkept_flags(chosen)])} --out model.wb"
    if chosen.estimate.ranks_well:
        metric = chosen.estimate.ranking_metric
        return f"To choose by the order of the samples: widebench analyze {folder} --metric {metric}"
    if "failed" in set(result.stored.statuses()["status"]):
        return f"To see why fits failed: widebench status {folder}"
    return "To test whether the table has any signal, give the same data and --target to: widebench check"


def _unkept_flags(chosen: Chosen) -> Iterator[str]:
    """Yield the options of this analysis that `freeze` would not find in the run."""
    results, description = chosen.result.result_set, chosen.result.result_set.description or {}
    kept = description.get("point", {})
    flags = {name: value for name, value in vars(chosen.result.options.point).items() if value != kept.get(name)}
    if len(results.facts) > 1:
        flags["dataset"] = chosen.dataset
    if set(results.ranked) != {name for name, about in description["models"].items() if about["role"] == "ranked"}:
        flags["model"] = chosen.model
    if results.chosen_metric != results.kept_metric:
        flags["metric"] = chosen.estimate.metric
    if chosen.choice.cell.samples != main_cell(results.cells).samples:
        flags["cell"] = chosen.estimate.cell
    for name, value in flags.items():
        if value is not None:
            yield from (f"--{name.replace('_', '-')}", str(value))
