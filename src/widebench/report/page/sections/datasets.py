"""The collection, and each dataset in it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from widebench.analysis.cohort import clinical, evidence
from widebench.analysis.inputs.result_set import flip
from widebench.analysis.result import Result
from widebench.data.facts import CovariateRow, DatasetFacts
from widebench.errors import counted, listed
from widebench.protocol.splits import COHORTS, describe_splits
from widebench.report.figures import dataset as charts
from widebench.report.page.sections.blocks import MOST_CLASSES_DRAWN, Block, Chart, Facts, SortableTable, Text
from widebench.report.tables import TextTable
from widebench.report.verdict.labels import explained, marked, marks_note
from widebench.report.verdict.statements import sizes_used
from widebench.report.wording import (
    ABSENT,
    block_sizes,
    decimals_for,
    filtering,
    metric_label,
    number,
    span,
    stand_ins,
    transforming,
)
from widebench.tasks import TASKS
from widebench.tasks.positive import positive_class

_MOST_FOLDS_DRAWN = 50
_MOST_MODELS_DRAWN = 30


def collection(result: Result) -> Iterator[Block]:
    """Yield bars of the datasets by modality and by source, where these vary."""
    table = result.result_set.datasets
    described = result.result_set.facts
    tasks = [task if isinstance(task, str) else "not stated" for task in table["task"]]
    sources = [_host(described[name].provenance.source) if described else None for name in table.index]
    for kind, values in {"modality": table["modality"].tolist(), "source": sources}.items():
        values = [value if isinstance(value, str) else "not stated" for value in values]
        if len(totals := Counter(values)) > 1:
            counts = sorted(
                Counter(zip(values, tasks, strict=True)).items(), key=lambda pair: (-totals[pair[0][0]], pair[0])
            )
            rows = {kind: [key[0] for key, _ in counts], "task": [key[1] for key, _ in counts]}
            spec = charts.counts_by(rows | {"datasets": [count for _, count in counts]}, kind)
            yield Chart(
                f"collection-{kind}", f"The datasets by {kind}", f"The {len(table)} datasets, by {kind} and task.", spec
            )


def _host(source: str | None) -> str | None:
    """Return 'openml' for openml:1458, and the host for an address."""
    found = re.match(r"https?://([^/]+)|([^:]+):", source or "")
    return found[1] or found[2] if found else source


def facts(result: Result, name: str) -> Iterator[Block]:
    """Yield a dataset's size, task, splits, origin, findings and covariates."""
    if (about := result.result_set.facts.get(name)) is None:
        return
    origin, task = about.provenance, about.task.capitalize()
    classes = listed((f"{one.label} ({one.samples:,})" for one in about.classes), most=20)
    unit = origin.split_unit
    split = "By row" if about.groups is None else f"By {unit or 'group'}: {counted(about.groups, 'group')}"
    positive = _positive(about)
    pairs = {
        "Title": origin.title,
        "Size": f"{about.samples:,} samples x {about.features:,} features",
        "Modality": about.modality,
        "Task": f"{task}: {classes}" if classes else task,
        "Events": about.events and f"{about.events:,}",
        "Positive": positive is not None and str(about.classes[positive].label),
        "Covariates": listed(about.covariates, most=20),
        "Blocks": block_sizes(about),
        "Left out": filtering(about),
        "Transform": transforming(about),
        "Split": f"{split}; {describe_splits(about.splits, about.folds, about.repeats)}",
        "Registry id": origin.id and f"{origin.id}@{origin.version}",
        "Source": origin.source or "A table of the user's",
        "Release": origin.release,
        "Licence": origin.licence,
        "Citation": origin.citation,
        "SHA-256": about.digest,
    }
    yield Facts({key: str(value) for key, value in pairs.items() if value})
    if findings := [finding.message for finding in about.findings]:
        yield Text(["The quick checks found:", *findings], "note")
    yield from _characteristics(name, about)


def _characteristics(name: str, about: DatasetFacts) -> Iterator[Block]:
    """Yield the covariates by class, if there are any: a paper's usual Table 1."""
    if not (summary := about.covariate_summary):
        return
    heads = [f"{column} (n = {size:,})" for column, size in zip(summary.columns, summary.samples, strict=True)]
    rows = [row for covariate in summary.covariates for row in _covariate_rows(covariate, summary.samples)]
    fields = pd.DataFrame(rows, columns=["Covariate", *heads])
    note = (
        f"The samples of {name} that were analysed. A number is given as its median (first to third quartile), and a "
        "level as its count (share of the column's samples)."
    )
    yield SortableTable("table-1", TextTable("The cohort", fields, frozenset(heads), note), fields)


def _covariate_rows(covariate: CovariateRow, sizes: Sequence[int]) -> Iterator[list[str]]:
    name = covariate.name

    def shares(counts: Sequence[int]) -> list[str]:
        return [
            f"{count:,} ({count / size:.0%})" if size else ABSENT for count, size in zip(counts, sizes, strict=True)
        ]

    if covariate.quartiles:
        yield [name, *_medians(covariate.quartiles)]
    for level, counts in (covariate.levels or {}).items():
        yield [f"{name}: {level}", *shares(counts)]
    if any(covariate.missing):
        yield [f"{name} is missing", *shares(covariate.missing)]


def _medians(quartiles: Sequence[Sequence[float] | None]) -> Iterator[str]:
    values = pd.Series([value for three in quartiles for value in three or []], dtype=float).dropna()
    decimals = 0 if (values % 1 == 0).all() else max(0, decimals_for(values) - 1)
    for three in quartiles:
        if three and three[1] is not None:
            yield f"{number(three[1], decimals)} ({span(three[0], three[2], decimals)})"
        else:
            yield ABSENT


def fold_scores(result: Result, dataset: int) -> Iterator[Block]:
    """Yield the figure of each model's score on each fold."""
    results = result.standings.compared
    about = results.datasets.iloc[dataset]
    models = np.flatnonzero(results.measured[dataset])
    if not len(models):
        return
    models = models[np.argsort(results.means[dataset, models], kind="stable")][:_MOST_MODELS_DRAWN]
    scores, means = flip(results.of(dataset)[models], about), flip(results.means[dataset, models], about)
    names = results.models.index[models].map(marked(result)).tolist()
    spec = charts.fold_scores(names, scores[:, :_MOST_FOLDS_DRAWN], means, metric_label(about.metric))
    caption = (
        f"Each model's {metric_label(about.metric)} on {about.name}. A point is one fold: a part of the samples, "
        "held out and predicted from the rest. The black mark is the mean."
    )
    if about.folds > _MOST_FOLDS_DRAWN:
        caption += f" The first {_MOST_FOLDS_DRAWN} of {about.folds} folds are drawn."
    if (present := results.measured[dataset].sum()) > len(models):
        caption += f" The best {len(models)} of {present} models are shown."
    if results.imputed[dataset].any():
        caption += " Imputed results are left out."
    caption += stand_ins(results, dataset, models.tolist()) + marks_note(result)
    yield Chart("fold-scores", f"Scores on each fold of {about.name}", caption, spec)


def predictions(result: Result, dataset: int, only: str | None = None) -> Iterator[tuple[str, list[Block]]]:
    """Yield each model that has predictions on the dataset, or the `only` one, with the figures of them."""
    results = result.standings.compared
    if results.held_out is None:
        return
    name, every_fold = results.datasets.index[dataset], results.predictions(dataset)
    about = result.result_set.facts[name]
    if TASKS[about.task].is_censored:
        yield from _no_figures(result, results.models.index[results.present[dataset]])
        return
    fallbacks: Any = result.fallbacks() if results.substituted[dataset].any() else None
    for at, column in enumerate(np.flatnonzero(results.present[dataset])):
        model = results.models.index[column]
        if only not in (None, model):
            continue
        where = f"{explained(result, model)} on {name} ({sizes_used(result, name, model)})."
        ended_well = np.flatnonzero(~results.failed[dataset, column, : len(every_fold)])
        repeats = [
            [replace(every_fold[fold], fits=[every_fold[fold].fits[at]]) for fold in of_repeat]
            for _, of_repeat in groupby(ended_well.tolist(), lambda fold: fold // about.folds)
        ]
        folds = [fold for of_repeat in repeats for fold in of_repeat]
        if lost := len(every_fold) - len(folds):
            where += f" Its fit failed in {lost} of {len(every_fold)} folds, which have no predictions."
        if smaller := results.substituted[dataset, column].sum():
            used = fallbacks["used_samples"][(fallbacks["dataset"] == name) & (fallbacks["model"] == model)].dropna()
            where += (
                f" In {smaller} of {len(every_fold)} folds it ran out of memory, so these are its predictions from "
                f"{' or '.join(f'{size:,}' for size in sorted(set(used)))} training samples."
            )
        if not folds:
            yield model, [Text([where], "note")]
        elif about.classes:
            point = clinical.OperatingPoint() if lost else result.options.point
            yield model, list(_classes(repeats, about, where, point))
        else:
            caption = f"{where} Each dot counts the held-out predictions near it. On the dashed line they are right."
            spec = charts.predicted_against_true(*evidence.predicted_against_true(folds))
            yield model, [Chart("predicted-against-true", "Predicted against true", caption, spec)]


def _no_figures(result: Result, models: Iterable[str]) -> Iterator[tuple[str, list[Block]]]:
    """Yield why a survival dataset has no figures of each model, if other datasets have them."""
    if not all(TASKS[task].is_censored for task in result.result_set.datasets["task"]):
        for model in models:
            yield model, [Text(["For a time to an event, only the chosen model's predictions are drawn."], "note")]


def _positive(about: DatasetFacts) -> int | None:
    classes = about.classes
    return positive_class([one.label for one in classes], [one.samples for one in classes], about.positive)


def _classes(
    repeats: clinical.Repeats, about: DatasetFacts, where: str, point: clinical.OperatingPoint
) -> Iterator[Block]:
    labels = [one.label for one in about.classes]
    if len(labels) > MOST_CLASSES_DRAWN:
        yield Text([f"{len(labels)} classes are too many for a confusion matrix or ROC curves."], "note")
        return
    texts, positive = list(map(str, labels)), _positive(about)
    caption = f"{where} Each row shows how a true class was predicted when held out, with counts in brackets."
    if about.splits == COHORTS:
        caption += " The shares, unlike the counts, weigh the cohorts so that telling them apart earns nothing."
    if len(repeats) > 1:
        caption += f" Each sample is counted once in each of {len(repeats)} repeats."
    if positive is not None:
        follows = len(labels) == 2 and clinical.kept_threshold(repeats, point) is not None
        caption += " Samples are called at the threshold." if follows else " These are the model's own labels."
    spec = charts.confusion_matrix(*clinical.confusion(repeats, point), texts)
    yield Chart("confusion", "Confusion matrix", caption, spec)

    codes = range(len(labels)) if positive is None else [positive]
    if curves := {texts[code]: curve for code in codes if (curve := evidence.mean_roc(repeats, code))}:
        sought = "each class" if positive is None else texts[positive]
        caption = (
            f"{where} As the threshold moves: the share of {sought} that is found, against the share of the rest "
            f"mistaken for it, averaged over the held-out {'cohorts' if about.splits == COHORTS else 'folds'}. The "
            "dashed line is chance. The AUROC is the area under the curve, before any correction for the choice."
        )
        yield Chart("roc", "ROC curve", caption, charts.roc(evidence.ROC_STEPS, curves))
