"""How numbers, terms and recurring phrases are written, the same on the terminal and the page."""

import re
from math import floor, log10
from typing import Any

import numpy as np
import pandas as pd

from widebench.analysis.benchmark.cell_results import CellResults
from widebench.data.facts import DatasetFacts
from widebench.errors import counted, listed
from widebench.tasks import METRICS

ABSENT = "-"
TEST_NAMES = {"wilcoxon": "Wilcoxon test", "corrected-t": "corrected t test", "calibrated": "calibrated test"}
_TRANSFORMS = {
    "log1p": "log(1 + x)",
    "cpm": "counts per million",
    "clr": "centred log-ratio",
    "rank": "ranks within the sample",
    "log-abundance": "log10(relative abundance + 0.00001)",
}
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ufffe\uffff]")


def printable(text: str) -> str:
    r"""Return the text with control characters spelt out, which a terminal would obey and an SVG cannot hold.

    >>> print(printable("red\x1b[31m"))
    red\x1b[31m
    """
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def metric_label(name: str) -> str:
    """Return our label for a metric, or the name of another tool's as it is."""
    return METRICS[name].label if name in METRICS else name


def number(value: Any, decimals: int = 3) -> str:
    """Return a number with thousands separators, or a dash if it is missing."""
    return ABSENT if pd.isna(value) else f"{value:z,.{decimals}f}"


def span(low: float, high: float, decimals: int = 3) -> str:
    """Return an interval's ends, or a dash if it has none."""
    return ABSENT if pd.isna(low) else f"{number(low, decimals)} to {number(high, decimals)}"


def with_interval(value: float, low: float | None, high: float | None, decimals: int = 3) -> str:
    """Return a score with its 95% interval, if it has one."""
    if low is None or high is None or pd.isna(low):
        return number(value, decimals)
    return f"{number(value, decimals)} (95% interval {span(low, high, decimals)})"


def score_to_quote(estimate: Any, who: str, within_cohort: bool = False, candidates: str = "") -> str:
    """Return sentences on a corrected score, from a row of `estimate`. `candidates` may say their kinds."""
    metric, decimals = METRICS[estimate.metric], decimals_for(pd.Series([estimate.apparent, estimate.chance]))
    if estimate.spoilt_by:
        return f"{who} has no score to quote, as the checks of the data found a fault ({estimate.spoilt_by})."
    apparent = number(estimate.apparent, decimals)
    if pd.isna(estimate.corrected):
        return f"{who} has {metric.label} {apparent}, but no interval can be given."
    text = f"{who} has {metric.label} {with_interval(estimate.corrected, estimate.low, estimate.high, decimals)}"
    if within_cohort:
        text += " within a held-out cohort"
    gain = estimate.corrected - estimate.apparent
    is_lifted = gain > 0 if metric.higher_is_better else gain < 0
    if estimate.candidates == 1:
        text += ". It was the only candidate."
    else:
        text += f", corrected for being the best of {estimate.candidates:,} candidates{candidates}"
        text += "." if is_lifted else f" (uncorrected: {apparent})."
    if is_lifted:
        text += f" That allows for the gain from refitting on all samples: the folds gave {apparent}."
    return text


def calling(
    positive: Any, threshold: float | None, specificity: float | None, probabilities: bool, prevalence: Any = None
) -> str:
    """Return sentences on the positive class, and on the threshold and the prevalence if they were set."""
    text, scale = f"The positive class is {positive}.", "probability" if probabilities else "decision value"
    if pd.notna(threshold):
        aim = f", for a specificity of {100 * specificity:g}%" if specificity and pd.notna(specificity) else ""
        text += f" A sample is called positive from a {scale} of {threshold:{'.3g' if aim else 'g'}}{aim}."
    if pd.notna(prevalence):
        text += f" Predictive values are for a prevalence of {100 * prevalence:g}%."
    return text


def without_dataset(message: str, dataset: str) -> str:
    """Return a finding's message without the dataset's name in front."""
    return message.removeprefix(f"{dataset}: ")


def counted_range(counts: pd.Series, noun: str) -> str:
    """Return the lowest and highest of some counts with their noun, or one count if they are the same."""
    low, high = int(counts.min()), int(counts.max())
    return counted(high, noun) if low == high else f"{low:,} to {counted(high, noun)}"


def capitalised(text: str) -> str:
    """Return the text with a capital first, and the rest as it is."""
    return text[:1].upper() + text[1:]


def decimals_for(scores: pd.Series) -> int:
    """Return 3 for scores near 1, and the decimals for about as many significant digits in any other unit."""
    largest = scores.abs().max()
    return 3 if not largest > 0 or 0.1 <= largest < 10 else max(0, 3 - floor(log10(largest)) - (largest < 1))


def p_value(value: float) -> str:
    """Return p to three decimals."""
    return "<0.001" if value < 0.001 else number(value)


def at_time(time: float, unit: str | None) -> str:
    """Return a time with its unit, if that is known.

    >>> at_time(1825, "days"), at_time(1, "years"), at_time(2.5, None)
    ('1,825 days', '1 year', 'time 2.5')
    """
    return f"{time:,g} {unit.removesuffix('s') if time == 1 else unit}" if unit else f"time {time:,g}"


def yes_or_no(value: bool) -> str:
    """Return a truth value as a word."""
    return "yes" if value else "no"


def interval_name(alpha: float) -> str:
    """Return the name of an interval at this level, such as "95% interval"."""
    return f"{100 * (1 - alpha):.10g}% interval"


def duration(seconds: float) -> str:
    """Return a time in seconds, minutes or hours."""
    if pd.isna(seconds):
        return ABSENT
    if seconds < 0.005:
        return "<0.01 s"
    if seconds < 10:
        return f"{seconds:.{1 if seconds >= 0.95 else 2}f} s"
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def rating(value: float) -> str:
    """Return an Elo rating as a whole number."""
    return ABSENT if pd.isna(value) else f"{value:z.0f}"


def stand_ins(results: CellResults, dataset: int, models: list[int]) -> str:
    """Return sentences on scores that these models did not earn at this size, each with a space before it."""
    text, folds = "", results.datasets["folds"].iat[dataset]
    for marked, meaning in (
        (results.failed, "The score of a constant prediction stands in for the failed fits of"),
        (results.substituted, "A fit with fewer training samples stands in, for lack of memory, for those of"),
    ):
        counts = marked[dataset, models].sum(1)
        names = results.models.index
        if tally := [f"{names[models[at]]} ({counts[at]} of {folds} folds)" for at in np.flatnonzero(counts)]:
            text += f" {meaning} {listed(tally)}."
    return text


def filtering(about: DatasetFacts) -> str:
    """Return the samples left out, and why."""
    reasons = [
        f"{counted(step.left_out, 'sample')} by "
        + (f"a condition on {step.column}" if step.column else "the choice of classes")
        for step in about.filters
        if step.left_out
    ]
    if small := about.small_class_samples:
        reasons.append(f"{counted(small, 'sample')} in classes of fewer than {about.smallest_class}")
    return listed(reasons)


def merging(about: DatasetFacts) -> str:
    """Return the labels that were merged into one class, if any were."""
    merged = [f"{listed(labels, len(labels))} into {name}" for name, labels in about.merged_classes.items()]
    return "; ".join(merged)


def evidence_in(about: DatasetFacts) -> str:
    """Return how much a dataset has to go on: its groups, or else its samples; and any events."""
    size = counted(about.groups, "group") if about.groups else counted(about.samples, "sample")
    return f"{size} with {counted(about.events, 'event')}" if about.events is not None else size


def transforming(about: DatasetFacts) -> str:
    """Return the name of a dataset's transform, or those of its blocks', if it has any."""
    if by_block := about.block_transforms:
        words = [f"{_TRANSFORMS.get(name, name)} within {block}" for block, name in by_block.items()]
        return listed(words, most=len(words))
    name = about.transform or ""
    return _TRANSFORMS.get(name, name)


def thinning(about: DatasetFacts) -> str:
    """Return the share of non-zero values that a feature needed, if there was one."""
    share = about.least_nonzero_share
    return f"{100 * share:g}%" if share else ""


def block_sizes(about: DatasetFacts) -> str:
    """Return a dataset's blocks with their numbers of features, if it has any."""
    blocks = about.blocks
    return listed((f"{name} ({size:,})" for name, size in blocks.items()), most=len(blocks))


def lacking_blocks(about: DatasetFacts) -> str:
    """Return how many samples have no value in each block, if any have none."""
    lacking = about.lacking_block
    return listed(f"{counted(count, 'sample')} lacked {block}" for block, count in lacking.items() if count)
