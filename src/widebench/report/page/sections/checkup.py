"""The page of a dataset's check. It shows single samples and their ids, so it is no part of a run."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
import pandas as pd

from widebench.analysis.cohort.overview import Overview
from widebench.data.dataset import Dataset
from widebench.data.findings import Finding
from widebench.errors import counted
from widebench.models.signal import Signal
from widebench.report.figures.samples import MOST_DOTS, bars, dots, histogram
from widebench.report.figures.style import Spec
from widebench.report.page.sections.blocks import Block, Chart, Facts, Text
from widebench.report.terminal.checkup import describe_signal, for_own_use, worded
from widebench.tasks import TASKS

_PRIVATE = "This page shows single samples, with their ids. It is no part of a run: keep it as private as the table."
_OF_GROUPS = ("repeated_people", "duplicates", "near_duplicates", "unequal_folds")
_OF_BATCHES = ("batch_confounding", "batch_unrelated")
_OF_THE_OUTCOME = ("imbalance", "small_classes", "few_events", "extreme_target", "doubtful_target", "censored_target")
_Picture = tuple[str, str, Spec]  # with its title and its caption


def check_sections(dataset: Dataset, findings: Sequence[Finding], signal: Signal | None) -> dict[str, list[Block]]:
    """Return the blocks of each section, by its title. The first has none."""
    overview, findings = Overview(dataset), for_own_use(findings)
    return {
        "": list(_answer(dataset, findings, signal)),
        "Samples": list(_samples(overview)),
        "Gaps": list(_gaps(overview)),
        "Findings": list(_findings(overview, findings)) or [Text(["Nothing was found."])],
    }


def _answer(dataset: Dataset, findings: Sequence[Finding], signal: Signal | None) -> Iterator[Block]:
    size = f"{counted(len(dataset.X), 'sample')} x {counted(dataset.X.shape[1], 'feature')}"
    lines = ["; ".join(filter(None, [size, TASKS[dataset.task].describe(dataset.y)])) + "."]
    if questions := sum(found.action == "ask" for found in findings):
        lines.append(f"A run would stop with {counted(questions, 'question')}, which you find under Findings.")
    elif any(found.spoils for found in findings):
        lines.append("A run would offer no score. The reason is under Findings.")
    yield Text([_PRIVATE], "alerts")
    yield Text([*lines, *([describe_signal(signal)] if signal else [])], "answer")
    many = f"A figure of dots has {MOST_DOTS:,} of the samples: the farthest, and others at random."
    yield Text([" ".join([*dataset.notes, *[many] * (len(dataset.X) > MOST_DOTS)])], "note")


def _components(overview: Overview) -> list[pd.Series]:
    scores, shares, *_ = overview.components
    return [pd.Series(row, name=f"PC{at + 1} ({shares[at]:.1%} of the variance)") for at, row in enumerate(scores)]


def _samples(overview: Overview) -> Iterator[Block]:
    if len(axes := _components(overview)) < 2:
        yield Text(["Too few features vary for principal components."])
        return
    used, features = overview.components.features, len(overview.dataset.feature_names)
    which = "the features" if used == features else f"{used:,} evenly spaced features"
    logs = ", with skewed values as logs" if overview.components.are_logs else ""
    note = (
        f"Samples that lie close together are alike. The axes are the principal components of {which}{logs}. Look for "
        "samples that stand apart, and for clusters that follow a batch. Point at a dot to see its id."
    )
    yield Text([note], "note")
    for (place, hue), first in product(enumerate([overview.outcome, *overview.batches]), range(0, len(axes) - 1, 2)):
        title = f"By {hue.name if place else 'outcome'}: components {first + 1} and {first + 2}"
        yield Chart(f"components-{place}-{first}", title, "", dots(overview.names, axes[first], axes[first + 1], hue))


def _gaps(overview: Overview) -> Iterator[Block]:
    by_sample, by_feature = overview.gaps
    if not by_feature.any():
        yield Text(["No value is missing."])
        return
    caption = "If the gaps go with the outcome, a model can learn from them."
    yield Chart("gaps-by-sample", "Missing in each sample", caption, _against_outcome(overview, by_sample))
    caption = f"{np.count_nonzero(by_feature):,} of {counted(len(by_feature), 'feature')} lack a value."
    spec = histogram(by_feature, str(by_sample.name), "Features")
    yield Chart("gaps-by-feature", "Missing in each feature", caption, spec)


def _findings(overview: Overview, findings: Sequence[Finding]) -> Iterator[Block]:
    shown = set()
    for finding in sorted(findings, key=lambda found: (not found.spoils, found.action != "fix")):
        yield Facts(dict([worded(overview.dataset.name, finding)]), "answers")
        for title, caption, spec in _pictures(overview, finding):
            if title not in shown:
                shown.add(title)
                yield Chart(f"finding-{len(shown)}", title, caption, spec)


def _pictures(overview: Overview, finding: Finding) -> Iterator[_Picture]:
    dataset, outcome = overview.dataset, overview.outcome
    for column in (*map(overview.feature, finding.features), overview.evidence(finding.kind)):
        if column is not None:
            if column.isna().mean() > 0.1:
                gaps = column.isna().map({True: "missing", False: "present"})
                yield f"Who lacks {column.name}", "", _against_outcome(overview, gaps)
            if column.notna().any():
                yield f"{column.name}, by outcome", "", _against_outcome(overview, column)
    if finding.kind in _OF_BATCHES:
        for batch in overview.batches:
            yield f"The outcome in each {batch.name}", "", _against_outcome(overview, batch)
    elif finding.kind in _OF_THE_OUTCOME:
        places = pd.Series(dataset.rows + 1, name="Place in the table")
        yield "The outcome of each sample", "", _against_outcome(overview, places)
    elif finding.kind in _OF_GROUPS and dataset.group_codes is not None and len(axes := _components(overview)) > 1:
        caption = "A line joins the samples of one group. Copies lie on top of each other."
        yield (
            "Samples that are kept together",
            caption,
            dots(overview.names, axes[0], axes[1], outcome, dataset.group_codes),
        )


def _against_outcome(overview: Overview, column: pd.Series) -> Spec:
    """Draw a column of numbers or text against the class, the target or the follow-up."""
    dataset, outcome = overview.dataset, overview.outcome
    if dataset.has_classes:
        return dots(overview.names, column, outcome) if column.dtype.kind in "fiu" else bars(column, outcome)
    if dataset.is_censored:
        ends = pd.Series(np.where(dataset.y["event"], "event", "censored"))
        return dots(overview.names, pd.Series(dataset.y["time"], name="Follow-up"), column, ends)
    return dots(overview.names, outcome, column)
