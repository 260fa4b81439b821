"""What a scientist asks of one cohort, in order. Each question is one function in `QUESTIONS`."""

import shlex
from collections.abc import Callable, Iterator

import pandas as pd

from widebench.analysis.cohort import within_groups
from widebench.analysis.cohort.clinical import measure_label
from widebench.errors import counted, listed
from widebench.models.catalogue import builtin_named
from widebench.protocol.grid import main_cell
from widebench.report.verdict.advice import doubts, quickest
from widebench.report.verdict.chosen import Chosen, horizon_in_words, how_risk_groups_fare
from widebench.report.verdict.estimate_tables import collapses, measure_texts
from widebench.report.verdict.features import added_by, whether_features_add, which_blocks, which_features
from widebench.report.verdict.labels import base_of, in_words, models_and_variants, passed_over
from widebench.report.verdict.statements import limits, more_samples
from widebench.report.wording import evidence_in, number, score_to_quote, span, with_interval

_LEADING_MEASURES = ("sensitivity", "specificity", "auroc", "pearson", "mae", "horizon_auroc", "observed_over_expected")
_AT_A_PREVALENCE = ("ppv", "npv")
_MOST_RIVALS_NAMED = 5
_MOST_CLASSES_NAMED = 4


def what_to_use(chosen: Chosen) -> Iterator[str]:
    """Yield the chosen model, and those that would do as well."""
    result, model = chosen.at_its_cell, chosen.model
    lacks_models = result.partial and result.partial.models_left_out
    if best := chosen.choice.in_place_of:
        yield f"The run chose {best.model}, but you asked for {in_words(result, model)}{chosen.cap}."
        yield from _against_rivals(chosen)
    elif chosen.estimate.ranks_well:
        yield f"No model can be recommended by {chosen.metric}. Choose with --metric {chosen.estimate.ranking_metric}."
        if chosen.choice.point is not None:
            yield "Then set the threshold with --threshold or --specificity."
    elif not chosen.estimate.recommended:
        yield f"No model can be recommended {'yet' if result.partial else 'on this evidence'}."
    else:
        use = "Of the models that have finished, use" if lacks_models else "Use"
        yield f"{use} {in_words(result, model)}{chosen.cap}."
        yield from _against_rivals(chosen)
        if (added := added_by(chosen)) and not added.adds:
            yield "The covariates alone may do as well."
    if result.standings.results.present.sum() == 1 and not chosen.choice.rivals("dropped"):
        yield f"{model} is the only ranked model{' that has finished' if lacks_models else ''}."
    yield from passed_over(result)


def _against_rivals(chosen: Chosen) -> Iterator[str]:
    result, model = chosen.at_its_cell, chosen.model
    tied, untested = chosen.choice.rivals("tied"), chosen.choice.rivals("too few groups")
    if better := chosen.choice.rivals("better"):
        yield f"It is clearly behind {_rivals(better)}."
    if tied:
        yield f"These data cannot tell it from {_rivals(tied)}."
        if not chosen.choice.in_place_of and (ahead := chosen.choice.preferred_to):
            yield f"It scored a little behind {_rivals(ahead)}, but so small a gap seldom holds on new samples."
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
    who, by_cohort = chosen.model + chosen.cap, chosen.choice.holds_out_cohorts
    if chosen.choice.in_place_of:
        score = with_interval(estimate.corrected, estimate.low, estimate.high, chosen.decimals)
        yield f"{who} has {chosen.metric} {score}{' within a held-out cohort' if by_cohort else ''}."
        yield chosen.against_chance()
        yield "It is not corrected for your choice of the model, and is too good if you picked it for that score."
    else:
        yield score_to_quote(estimate, who, by_cohort, _among_them(chosen))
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
    estimate = chosen.estimate
    is_ranking_given = estimate.ranks_well and estimate.ranking_model == chosen.model
    given = [estimate.metric, estimate.ranking_metric if is_ranking_given else None]
    wanted = [name for name in _LEADING_MEASURES if name not in given]
    if chosen.result.options.point.prevalence is not None:
        wanted += _AT_A_PREVALENCE
    texts = measure_texts(chosen)
    if found := [f"{measure_label(name)} {texts[name][0]} ({texts[name][1]})" for name in wanted if name in texts]:
        yield f"With 95% intervals, and not corrected: {', '.join(found)}."


def which_classes_are_found(chosen: Chosen) -> Iterator[str]:
    """Yield each class's sensitivity, or of many classes the lowest, if there are more than two."""
    table = chosen.rows(chosen.result.classes)
    if (table := table[(table["measure"] == "sensitivity") & table["value"].notna()]).empty:
        return
    lead = "The sensitivity is"
    if len(table) > _MOST_CLASSES_NAMED:
        lead, table = "The lowest sensitivities are", table.nsmallest(_MOST_CLASSES_NAMED, "value")
    rows = table[["class", "value", "low", "high"]].itertuples(index=False)
    yield f"{lead} {listed(f'{number(value)} ({span(low, high)}) for {label}' for label, value, low, high in rows)}."
    yield "The page and --show classes add the specificity and the predictive values."


def how_it_does_within_groups(chosen: Chosen) -> Iterator[str]:
    """Yield how well a measurement is predicted among the samples of one group, if enough groups allow it."""
    if texts := measure_texts(chosen).get(within_groups.MEASURE):
        groups, samples = within_groups.evidence(chosen.choice.predictions[0])
        yield (
            f"Among the samples of one group, the Pearson correlation is {texts[0]} (95% interval {texts[1]}), from "
            f"{samples:,} samples in {groups:,} groups. Quote this if you will choose within a group, such as a "
            "family. It is for a group that the model has not seen."
        )


def whether_it_travels(chosen: Chosen) -> Iterator[str]:
    """Yield how the chosen model did on cohorts that it had not seen, beside the covariates alone."""
    if not chosen.choice.holds_out_cohorts:
        yield "Not tested. If the samples come from several sites or studies, run with --cohort COLUMN."
        return
    scores = chosen.rows_of_the_model(chosen.result.cohorts).set_index("cohort")["score"].dropna().sort_values()
    if len(scores):
        alone = {
            name: f"; covariates alone {chosen.score(score)}" for name, score in chosen.covariates_by_cohort.items()
        }
        low, high = (f"{chosen.score(scores[name])} ({name}{alone.get(name, '')})" for name in scores.index[[0, -1]])
        scored = f"from {low} to {high}" if len(scores) > 1 else low
        yield f"On {counted(len(scores), 'held-out cohort')}, the {chosen.metric} of {chosen.model} was {scored}."
        yield "The interval of the score to quote speaks for these cohorts, not for the next one."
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
    ("Each class", which_classes_are_found),
    ("Within groups", how_it_does_within_groups),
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
    """Return the next step. `run` is the run's folder, as the user would type it. A page has no path."""
    result, folder, where = chosen.result, shlex.quote(run), ", in the run's folder" if run == "." else ""
    if result.partial:
        return "Finish the run, by giving its command again."
    if chosen.estimate.recommended:
        command = shlex.join(["widebench", "freeze", run, *_unkept_flags(chosen), "--out", "model.wb"])
        return f"{_what_is_kept(chosen)}{where}: {command}"
    if chosen.estimate.ranks_well:
        metric = chosen.estimate.ranking_metric
        return f"To choose by the order of the samples{where}: widebench analyze {folder} --metric {metric}"
    if "failed" in set(result.stored.statuses()["status"]):
        return f"To see why fits failed{where}: widebench status {folder}"
    return "To test whether the table has any signal, give the same data and --target to: widebench check"


def _what_is_kept(chosen: Chosen) -> str:
    """Return words for what `freeze` writes, which unasked is no model that holds the samples."""
    base = builtin_named(base_of(chosen.result, chosen.model))
    if not (base and base.holds_rows):
        return "To keep the model"
    if "--model" in _unkept_flags(chosen):
        return "To keep the model, which holds the samples' rows and so needs --keep-rows"
    return f"To keep a tied model that holds no samples ({chosen.model} does, and needs --keep-rows)"


def _unkept_flags(chosen: Chosen) -> Iterator[str]:
    """Yield the options of this analysis that `freeze` would not find in the run."""
    results, description = chosen.result.result_set, chosen.result.result_set.description or {}
    kept = description.get("point", {})
    flags = {name: value for name, value in vars(chosen.result.options.point).items() if value != kept.get(name)}
    if len(results.facts) > 1:
        flags["dataset"] = chosen.dataset
    ranked = {name for name, about in description["models"].items() if about["role"] == "ranked"}
    if chosen.result.options.model or set(results.ranked) != ranked:
        flags["model"] = chosen.model
    if results.chosen_metric != results.kept_metric:
        flags["metric"] = chosen.estimate.metric
    if chosen.choice.cell.samples != main_cell(results.cells).samples:
        flags["cell"] = chosen.estimate.cell
    for name, value in flags.items():
        if value is not None:
            yield from (f"--{name.replace('_', '-')}", str(value))
