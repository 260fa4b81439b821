"""Paragraphs for a paper, on the whole run. Each is one function in `_PARAGRAPHS`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from widebench.analysis.benchmark.elo import RESAMPLES
from widebench.analysis.caveats import failures
from widebench.analysis.cohort import within_groups
from widebench.analysis.inputs.origins import baselines, environments_of, taken_from_baselines
from widebench.analysis.result import Result
from widebench.data.facts import DatasetFacts
from widebench.errors import counted, listed
from widebench.models.descriptions import BOUND_ASSUMES, STABLE_SHARE, ZERO_MEANS, describe_fit, describe_variants
from widebench.protocol.grid import FULL, Size, size_order
from widebench.protocol.splits import COHORTS, describe_splits
from widebench.report.page.sections.blocks import Block, Text
from widebench.report.page.sections.citations import cited_in
from widebench.report.verdict.chosen import Chosen, only_chosen
from widebench.report.verdict.labels import base_of, explained, models_and_variants
from widebench.report.verdict.statements import limits
from widebench.report.wording import (
    TEST_NAMES,
    at_time,
    block_sizes,
    counted_range,
    filtering,
    lacking_blocks,
    merging,
    metric_label,
    thinning,
    transforming,
    without_dataset,
)
from widebench.tasks import TASKS
from widebench.version import __version__

_TESTS = {
    "wilcoxon": "one-sided Wilcoxon signed-rank test over folds",
    "corrected-t": "corrected resampled t test (Nadeau and Bengio 2003)",
    "calibrated": "calibrated test of widebench, whose unit of evidence is the sample or group",
}
_PREPARATIONS = {
    merging: "we merged the labels {}.",
    filtering: "we left out {}.",
    block_sizes: "the features were in the blocks {}.",
    lacking_blocks: "{}.",
    transforming: "each sample was transformed by {}.",
    thinning: "features that were non-zero in under {} of the training samples were removed.",
}
_MOST_DATASETS_DESCRIBED = 4
_MOST_NAMED = 100
_HOW_TO_UNDO = re.compile(r" \(--.*\)$")  # the end of a fix's message


def methods(result: Result) -> Iterator[Block]:
    """Yield the paragraphs, what only the authors can add, and the references."""
    paragraphs = [text for paragraph in _PARAGRAPHS if (text := " ".join(paragraph(result)))]
    if references := cited_in(" ".join(paragraphs)):
        paragraphs += ["References", *references]
    yield Text(paragraphs, "quotable")


def _whole(result: Result) -> Result:
    return result.varied(modality=None)


def _either(values: Any) -> str:
    return " or ".join(map(str, sorted(set(values))))


def _state(result: Result) -> Iterator[str]:
    """Yield what the reader must know first: that the run is unfinished, or that a finding spoils a dataset."""
    if result.partial:
        yield f"[{result.partial.basis}]"
    for name, findings in _whole(result).spoiling.items():
        faults = " ".join(without_dataset(found.message, name) for found in findings)
        yield f"[No score on {name} may be reported, and none is given here: {faults}]"


def _data(result: Result) -> Iterator[str]:
    if not (datasets := result.stored.facts):
        return
    if len(datasets) > _MOST_DATASETS_DESCRIBED:
        samples, features = zip(*((about.samples, about.features) for about in datasets.values()), strict=True)
        yield (
            f"The {len(datasets)} datasets had from {min(samples):,} to {max(samples):,} samples, and from "
            f"{min(features):,} to {max(features):,} features."
        )
    else:
        yield from (_dataset(name, about) for name, about in datasets.items())
    if smallest := _either(about.smallest_class for about in datasets.values() if about.classes):
        yield f"Any class of fewer than {smallest} samples had been excluded."
    for words, sentence in _PREPARATIONS.items():
        alike: dict[str, list[str]] = {}
        for name, about in datasets.items():
            if text := words(about):
                alike.setdefault(text, []).append(name)
        for text, names in alike.items():
            yield f"In {listed(names, _MOST_NAMED)}, {sentence.format(text)}"
    for name, about in datasets.items():
        for found in about.findings:
            if found.action == "fix":
                yield f"In {name}: {_HOW_TO_UNDO.sub('', without_dataset(found.message, name))}"
    if limited := [name for name, about in datasets.items() if about.below_limit or about.above_limit]:
        yield (
            f"In {listed(limited, _MOST_NAMED)}, values beyond a limit of detection were set, within each training "
            "set, beyond the feature's measured values, by half the distance from their extreme to their median."
        )
    gaps = [name for name, about in datasets.items() if any(f.kind == "missing_values" for f in about.findings)]
    yield f"Some feature values were missing in {listed(gaps, _MOST_NAMED)}." if gaps else "No feature had gaps."


def _dataset(name: str, about: DatasetFacts) -> str:
    text = f"The dataset {name} had {counted(about.samples, 'sample')}"
    if classes := listed((f"{one.samples:,} {one.label}" for one in about.classes), _MOST_NAMED):
        text += f" ({classes})"
    if about.events is not None:
        text += f" ({counted(about.events, 'event')}, and {about.samples - about.events:,} censored)"
    if about.groups is not None:
        text += f" in {counted(about.groups, 'group')}"
    if about.splits == COHORTS:
        text += f" from {counted(about.folds, 'cohort')}"
    return f"{text}, and {counted(about.features, 'feature')}; the task was {about.task}."


def _covariates(result: Result) -> Iterator[str]:
    datasets = {name: about for name, about in result.stored.facts.items() if about.covariates}
    for name, about in datasets.items():
        yield f"In {name}, the ranked models were given {listed(about.covariates, _MOST_NAMED)} as covariates."
        each = about.covariate_summary.covariates if about.covariate_summary else ()
        gaps = [f"{one.name} for {counted(one.missing[0], 'sample')}" for one in each if one.missing[0]]
        yield f"Values were missing of {listed(gaps, _MOST_NAMED)}." if gaps else "None had gaps."
    if datasets:
        yield (
            "Text was coded by an indicator for each level, and a gap took the median or the commonest level of the "
            "training samples. Covariates were never selected away, and the penalised and kernel models of widebench "
            "did not penalise them, but for a weak prior against infinite weights."
        )


def _candidates(result: Result) -> Iterator[str]:
    result_set = _whole(result).result_set
    units = result_set.every_unit()
    roles = result_set.models["role"][result_set.models.index.isin(units["model"])].sort_index()
    ranked, datasets = roles.index[roles == "ranked"], counted(units["dataset"].nunique(), "dataset")
    verb = "compared" if len(ranked) > 1 else "evaluated"
    bases = listed(dict.fromkeys(_model(result, name) for name in ranked), _MOST_NAMED)
    if kinds := models_and_variants(result, ranked):
        yield f"We {verb} {kinds} on {datasets}. The models were {bases}."
        yield from describe_variants(result.result_set.identity(name) for name in ranked)
        variants = [name for name in ranked if base_of(result, name) != name]
        yield f"The {'variants were' if len(variants) > 1 else 'variant was'} {listed(variants, _MOST_NAMED)}."
    else:
        yield f"We {verb} {counted(len(ranked), 'model')} on {datasets}: {bases}."
    if others := listed((_model(result, name) for name in roles.index[roles != "ranked"]), _MOST_NAMED):
        yield f"For reference only, we also scored {others}."
    if any(_summary(result, name) for name in roles.index):
        yield "The models of widebench learned any imputation, scaling, tuning or early stopping from training samples."


def _model(result: Result, name: str) -> str:
    """Return the name and the settings of a model, or of the one that it is a variant of."""
    base, summary = base_of(result, name), _summary(result, name)
    return f"{base} [{summary}]" if summary else base


def _summary(result: Result, name: str) -> str | None:
    """Return what a built-in model did on each dataset, unless the run's model is another or an older one."""
    identity, alike = result.result_set.identity(name), defaultdict(list)
    for dataset, about in result.stored.facts.items():
        if phrase := describe_fit(name, identity, about):
            alike[phrase].append(dataset)
    if len(alike) < 2:
        return next(iter(alike), None)
    return ". ".join(f"On {listed(datasets, most=4)}: {phrase}" for phrase, datasets in alike.items())


def _resampling(result: Result) -> Iterator[str]:
    result_set, datasets = _whole(result).result_set, list(result.stored.facts.values())
    units = result_set.every_unit()
    if datasets:
        used = units[units["cell"] == str(result.options.cell)].groupby("dataset")["fold"].max() + 1
        facts = result_set.facts
        yield from _splits([(facts[name], folds // facts[name].folds) for name, folds in used.items()])
        yield (
            "Within each training set, features missing in over half of the samples were removed, unless that was "
            "nearly all of them."
        )
    else:
        folds = counted_range(units.groupby("dataset")["fold"].nunique(), "fold")
        yield f"The results were taken as given, with {folds} a dataset."
    cells = result_set.cells
    if (caps := {cell.features for cell in cells}) - {FULL}:
        yield f"The features were capped at {_sizes(caps)}" + (", by a random draw." if datasets else ".")
    if (budgets := {cell.samples for cell in cells}) - {FULL}:
        yield f"Each training set was subsampled to {_sizes(budgets)} samples."
    fitted = (units["status"] == "ok") & (units["model"].map(result_set.models["role"]) == "ranked")
    if datasets and len(sizes := units.loc[fitted, ["columns", "train_rows"]].dropna()):
        features, samples = counted_range(sizes["columns"], "feature"), counted_range(sizes["train_rows"], "sample")
        yield f"Before any selection, a model thus had {features} and {samples} to train on."
    yield from _outcomes(result, units)


def _sizes(sizes: set[Size]) -> str:
    return listed(("all" if size == FULL else f"{size:,}" for size in sorted(sizes, key=size_order)), _MOST_NAMED)


def _splits(with_repeats: list[tuple[DatasetFacts, int]]) -> Iterator[str]:
    """Yield a sentence on the folds, from each dataset with the repeats that its results rest on."""
    datasets = [about for about, _ in with_repeats]
    splits = _either(describe_splits(about.splits, about.folds, repeats) for about, repeats in with_repeats)
    seeds = _either(about.seed for about in datasets)
    drawn = [about for about in datasets if about.splits != COHORTS]
    source = "Following the protocol of TabBench-Bio (Kreuer et al.), all" if drawn else "All"
    text = f"{source} models had the same {splits} (seed {seeds})"
    tasks = [TASKS[about.task] for about in drawn]
    if strata := [task.stratified_by for task in tasks if task.stratified_by]:
        text += f", stratified by {_either(strata)}"
        if len(strata) < len(datasets):
            text += f" in {len(strata)} of the datasets"
    if grouped := sum(about.groups is not None for about in datasets):
        text += ", with no model trained on a group that it was tested on"
        if grouped < len(datasets):
            text += f" in {grouped} of the datasets"
    yield f"{text}."


def _outcomes(result: Result, units: pd.DataFrame) -> Iterator[str]:
    statuses, cells = units["status"].value_counts(), len(result.result_set.cells)
    where = f", in one of {cells} combinations of sizes" if cells > 1 else ""
    yield f"That made {counted(len(units), 'evaluation')}, each of one model on one fold{where}."
    with_score, without_score = failures(units)
    if scored := int(with_score.sum()):
        yield f"Of these, {scored:,} failed, and took the score of a constant prediction."
    if unscored := int(without_score.sum()):
        yield (
            f"Of these, {unscored:,} failed and had no score, as the constant prediction had none there; "
            "a model was ranked on a dataset only if it had a score on every fold."
        )
    if result.options.failures == "adaptive" and (units["reason"] == "out_of_memory").any():
        yield "One that ran out of memory took its model's score with fewer training samples instead, if there was one."
    if imputed := statuses.get("imputed"):
        models = units["model"][units["status"] == "imputed"].nunique()
        yield (
            f"Of these, {imputed:,} (of {counted(models, 'model')}) had been imputed and not measured; imputed "
            "results count in the averages and ratings, but not in the tests."
        )
    if dropped := statuses.get("dropped"):
        models = sorted(set(units["model"][units["status"] == "dropped"]))
        yield (
            f"Of these, {dropped:,} were not done, as racing (after Tsamardinos et al. 2018) dropped "
            f"{listed(models, _MOST_NAMED)}: on the first folds, the 95% interval of the difference from the leader "
            "excluded zero. A dropped model could not be chosen."
        )
    if pending := statuses.get("pending"):
        yield f"The run was unfinished, with {pending:,} of them still to do."


def _comparison(result: Result) -> Iterator[str]:
    standings, options = result.standings, result.options
    datasets = standings.results.datasets
    if options.cell and len(result.result_set.cells) > 1:
        yield f"The main comparison was with {limits(options.cell)}."
    if options.modality:
        yield f"It was on the {counted(len(datasets), 'dataset')} of the modality {options.modality}."
    level = f"alpha = {options.alpha:g}"
    if options.holm:
        level += ", with Holm's correction; Holm 1979"
    metrics = listed(map(metric_label, dict.fromkeys(datasets["metric"])))
    if result.is_spoilt:
        return
    if choice := result.only_choice:
        if choice.holds_out_cohorts:
            yield f"Models were scored by {metrics} within the held-out cohorts."
        else:
            yield f"Models were scored by {metrics} over all held-out samples of a repeat, averaged over the repeats."
            if choice.metric.within_folds:
                yield "Only samples of the same fold were compared."
        if (choice.comparisons["role"] == "ranked").sum() > 1:
            yield f"Each model was compared with the chosen one by the {_TESTS['calibrated']} ({level})."
            yield "The p-values are given without adjustment for the number of models."
        return
    yield f"Models were {'ranked' if result.choices else 'scored'} by {metrics}, averaged over folds."
    if standings.results.present.any(0).sum() < 2:
        return
    if np.isfinite(standings.elo.ratings).any():
        anchor = "their mean" if standings.anchor == "mean" else standings.anchor
        text = f"Elo ratings are from a model of the wins on each {options.unit} (Bradley and Terry 1952)"
        text += f", with {anchor} at 1000"
        if np.isfinite(standings.elo.draws).any():
            text += f", with 95% intervals from {RESAMPLES:,} bootstrap resamples of the datasets"
        yield f"{text}."
    elif len(datasets) == 1 and standings.stricter and standings.stricter.can_reject().any():
        yield f"Each model was compared with the best by the {_TESTS[standings.stricter.name]} ({level})."
        yield "The p-values are given without adjustment for the number of models."
    if standings.test.can_reject().any() and (len(datasets) > 1 or standings.stricter is not standings.test):
        test = _TESTS[standings.test.name]
        text = f"The peak-performance frontier (Tschalzev et al. 2026) rests on the {test} ({level})"
        if standings.stricter and standings.stricter is not standings.test:
            text += f", and its irreplaceable models were checked by the {TEST_NAMES[standings.stricter.name]}"
        elif standings.test is not standings.papers and standings.papers.can_reject().any():
            text += f"; the counts by that paper's {_TESTS['wilcoxon']} are given beside it"
        yield f"{text}."


def _estimation(result: Result) -> Iterator[str]:
    if not (each := [Chosen(result, choice.in_place_of or choice) for choice in result.choices]):
        return
    candidates = pd.Series([chosen.estimate.candidates for chosen in each])
    yield (
        f"We chose the best of {counted_range(candidates, 'candidate')} "
        f"{'on each dataset ' if len(each) > 1 else ''}by its score over all held-out samples. A candidate was a "
        "model or a variant, at one cap on features, that had finished all the folds it was given without failure."
    )
    ranked, preference = result.result_set.ranked, result.result_set.preference
    if len(preferred := [name for name in ranked if preference(name) == max(map(preference, ranked))]) < len(ranked):
        yield (
            f"By a rule set beforehand, we preferred {listed(preferred, _MOST_NAMED)} to any candidate that did not "
            "lead by more than one standard error of the difference."
        )
    picks = [explained(result, chosen.model) + chosen.cap for chosen in each]
    if len(each) > 1:
        picks = [f"{pick} on {chosen.dataset}" for pick, chosen in zip(picks, each, strict=True)]
    yield f"The chosen {'models were' if len(each) > 1 else 'model was'} {listed(picks, _MOST_NAMED)}."
    yield (
        "As the best of several scores is optimistic (Tsamardinos et al. 2018), we corrected it by a parametric "
        "bootstrap of the candidates' scores, whose constants were set by simulation. Its 95% interval takes samples, "
        "or whole groups of them, as the units."
    )
    if any(choice.in_place_of for choice in result.choices):
        yield (
            f"Here we report {explained(result, str(result.options.model))} instead, whose score is not corrected for "
            "our choice of it. [Say why it was preferred.]"
        )
    if any(choice.optimism == 0 and choice.found.corrected != choice.found.apparent for choice in result.choices):
        yield "The correction also allows for the gain from refitting on all samples, which outweighed the optimism."
    if any(choice.holds_out_cohorts for choice in result.choices):
        yield (
            "With held-out cohorts, scores were computed within each cohort, and averaged with weights by their "
            "numbers of samples; for the AUROC and the concordance, by their comparable pairs over their samples."
        )
        if any(choice.facts.classes for choice in result.choices):
            yield "Sensitivity, specificity and predictive values gave the cohorts Mantel and Haenszel's weights."
        if (only := only_chosen(result)) and (unscored := only.unscored_cohorts()):
            yield unscored
        yield "Intervals refer to those cohorts, and not to a new one."
    if (chosen := only_chosen(result)) and len(result.classes):
        yield "Each class's sensitivity, specificity and predictive values were taken against all other classes."
    if chosen and within_groups.MEASURE in set(result.clinical["measure"]):
        yield (
            "The correlation within groups was Pearson's, after each held-out group's mean had been taken from its "
            "outcomes and from its predictions. Groups with only one value of the outcome were left out of it."
        )
    if chosen and chosen.choice.point is not None:
        yield chosen.calling()
        if chosen.choice.point.probabilities:
            yield (
                "From the held-out predictions we computed the calibration slope and intercept (Cox 1958), and the "
                "net benefit (Vickers and Elkin 2006), with no correction for the choice."
            )


def _survival(result: Result) -> Iterator[str]:
    if not any(TASKS[about.task].is_censored for about in result.stored.facts.values()):
        return
    yield (
        "Times to an event were right-censored. For them, the linear models of widebench were Cox models (Cox 1972), "
        "and the constant model was the Kaplan-Meier curve (Kaplan and Meier 1958). Concordance is Harrell's (Harrell "
        "et al. 1982), among samples of one fold. Uno's concordance (Uno et al. 2011) and the Brier score (Graf et al. "
        "1999) took their censoring weights from the training samples."
    )
    if len(horizons := result.horizons):
        times = [
            f"{at_time(row.horizon, result.options.point.time_unit)} in {row.dataset}"
            + ("" if row.given else " (about the median time of the events)")
            for row in horizons.itertuples()
        ]
        yield (
            f"Predicted risks were judged at {listed(times, _MOST_NAMED)}. Held-out samples were divided into "
            "two risk groups at the median risk of their training samples."
        )


def _feature_value(result: Result) -> Iterator[str]:
    if len(added := result.added_value):
        yield (
            f"What the features added to the covariates was the paired difference in "
            f"{_either(map(metric_label, added['metric']))} between the model and covariates-only, by the "
            "calibrated test, with the optimism of any choice taken off it and its interval."
        )
    if result.block_value["block"].notna().any():
        yield (
            "The best model on each block, and that on all blocks joined, were each corrected for their own choice. "
            "Joining was said to help only if it was clearly better than every block."
        )
    signatures = result.signatures
    for found in signatures:
        yield (
            f"The signature of {found.dataset} is that of {found.model}, with {counted(found.used, 'feature')} when "
            f"refitted on all samples; a weight is the {found.measure}. In each of {found.half_samples} half "
            f"samples, the {found.picked:,} of {found.candidates:,} features with the strongest univariate association "
            "were picked."
        )
    if not all(found.weighted for found in signatures):
        yield ZERO_MEANS
    if signatures:
        yield (
            f"A feature was called stable if it was picked in at least {STABLE_SHARE:.0%} of the halves, which were "
            "complementary pairs, so that at most one false feature is expected (Meinshausen and Bühlmann 2010; Shah "
            f"and Samworth 2013). That assumes that {BOUND_ASSUMES}. A feature that is only correlated with a true "
            "marker does not count as false. The stability of the whole list is measured as by Nogueira et al. 2018."
        )
        if any(about.covariates or about.splits == COHORTS for about in result.stored.facts.values()):
            yield "Any covariates and cohorts were regressed out before the features were picked."


def _software(result: Result) -> Iterator[str]:
    if description := result.result_set.description:
        models = result.result_set.models
        yield from _origins(description, sorted(models.index[models["role"] != "baseline"]))
    yield f"The analysis was made with widebench {__version__}."


def _origins(description: Mapping[str, Any], models: list[str]) -> Iterator[str]:
    about = description["models"]
    for baseline, taken in taken_from_baselines(description, models).items():
        foreign = any(about[name]["identity"].get("run by") == "tabbench-bio" for name in taken)
        marks = [mark for mark in baselines(description) if mark["baseline"] == baseline]
        size = counted(max(int(mark["baseline datasets"]) for mark in marks), "dataset")
        digests = _either(mark["baseline sha256"] for mark in marks if "baseline sha256" in mark)
        release = f"{baseline} ({size}; SHA-256 {digests})" if digests else f"{baseline} ({size})"
        yield f"The folds and the results of {listed(taken, most=30)} were taken from the release {release}" + (
            ", made by tabbench-bio; its targets agreed with ours, but its feature values could not be checked."
            if foreign
            else "."
        )
    known = [name for name in models if about[name]["versions"]]
    libraries = sorted({f"{name} {version}" for model in known for name, version in about[model]["versions"].items()})
    pythons = _either(env["python"] for name in known for env in environments_of(description, name) if "python" in env)
    if libraries:
        subject = "The models" if len(known) == len(models) > 1 else listed(known, most=30)
        software = [f"Python {pythons}", *libraries] if pythons else libraries
        yield f"{subject} ran on {listed(software, most=30)}."
    for name in models:
        if digests := about[name].get("weights"):
            yield f"The weights of {name} had the SHA-256 {listed(digests)}."


def _left_to_write(result: Result) -> Iterator[str]:
    if not result.result_set.description:
        return
    items = [
        "the setting, dates and eligibility criteria",
        "consent and ethical approval",
        "how the outcome was assessed, and whether blind to the features",
        "how the features were measured and processed beforehand",
        "any samples that were left out for lack of an outcome",
        "how the sample size was decided",
        "any other analyses that were tried",
    ]
    models = result.result_set.models.index
    if unknown := dict.fromkeys(base_of(result, name) for name in models if not _summary(result, name)):
        items.append(f"the settings and tuning of {listed(unknown, _MOST_NAMED)}")
    yield f"[Left for the authors to write, as TRIPOD+AI asks (Collins et al. 2024): {'; '.join(items)}.]"


_PARAGRAPHS = (
    _state,
    _data,
    _covariates,
    _candidates,
    _resampling,
    _comparison,
    _estimation,
    _survival,
    _feature_value,
    _software,
    _left_to_write,
)
