"""What the features are worth: beside the covariates, block by block, and one by one."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from widebench.analysis.cohort.signature import Signature
from widebench.analysis.result import Result
from widebench.errors import listed
from widebench.report.tables import TextTable
from widebench.report.verdict.chosen import Chosen
from widebench.report.verdict.signature import how_many_are_stable, smallest_panel
from widebench.report.wording import ABSENT, decimals_for, interval_name, metric_label, number, span, yes_or_no

JOINED = "all joined"
_MOST_NAMED = 5


def added_by(chosen: Chosen) -> Any:
    """Return the dataset's row of `added_value`, or None if it has none."""
    return next(chosen.rows(chosen.result.added_value).itertuples(), None)


def blocks_of(chosen: Chosen) -> pd.DataFrame:
    """Return the dataset's rows of `block_value`."""
    return chosen.rows(chosen.result.block_value)


def whether_features_add(chosen: Chosen) -> Iterator[str]:
    """Yield what the features add to the covariates, with its interval."""
    if not (names := listed(chosen.facts.covariates, _MOST_NAMED)):
        yield "Not tested. To see what the features add to age or stage, run with --covariates."
        return
    if (row := added_by(chosen)) is None:
        yield f"What the features add to {names} is not known, as covariates-only has not finished every fold."
        return
    if row.adds:
        yield f"The features add to {names}."
    elif row.harms:
        yield f"The features make the predictions from {names} worse."
    else:
        yield f"The features are not shown to add to {names}."
    decimals = decimals_for(pd.Series([row.score, row.covariates_score]))
    alone, gain = number(row.covariates_score, decimals), f"{row.difference:+z,.{decimals}f}"
    interval = f"{interval_name(chosen.result.options.alpha)} {span(row.low, row.high, decimals)}"
    yield (
        f"The covariates alone have {metric_label(row.metric)} {alone}. With the features, {row.model} changes that by "
        f"{gain} ({'too few groups for an interval' if pd.isna(row.low) else interval})"
        f"{'' if chosen.choice.in_place_of else ', corrected for its choice'}."
    )


def where_features_add(result: Result) -> list[str]:
    """Return sentences on the datasets where the features add to the covariates, and those where they may not."""
    table, sentences = result.added_value, []
    adds = table["adds"].astype(bool)
    if names := listed(table["dataset"][adds]):
        sentences.append(f"On {names}, the features add to the covariates.")
    if names := listed(table["dataset"][~adds]):
        sentences.append(f"On {names}, the features are not shown to add to the covariates.")
    return sentences


def which_blocks(chosen: Chosen) -> Iterator[str]:
    """Yield which blocks carry the signal, and whether joining them helps."""
    table = blocks_of(chosen)
    blocks, joined = table[table["block"].notna()], table[table["block"].isna()]
    if blocks.empty:
        return

    def named(rows: pd.DataFrame) -> str:
        return listed(f"{row.block} ({chosen.score(row.score)})" for row in rows.itertuples())

    signal = "Signal beyond the covariates" if chosen.facts.covariates else "Signal"
    carriers, others = named(blocks[blocks["signal"]]), named(blocks[~blocks["signal"]])
    if not carriers:
        yield f"{signal} is shown in no block alone. Their {chosen.metric} is in brackets: {others}."
    else:
        rest = f", but not in {others}" if others else ""
        yield f"{signal} is shown in {carriers}{rest}; in brackets is the {chosen.metric} of each alone."
    for row in joined.itertuples():
        if row.joining_helps:
            yield f"Joining them helps ({chosen.score(row.score)}): it is clearly better than every block."
        else:
            as_good = listed(blocks["block"][~blocks["joining_helps"]])
            yield f"Joining them ({chosen.score(row.score)}) is not shown to improve on {as_good}."
    if incomplete := listed(blocks["block"][blocks["lacking"] > 0]):
        yield f"Samples that lack {incomplete} lower its score."
    if lacking := listed(name for name in chosen.facts.blocks if name not in set(blocks["block"])):
        yield f"No model has finished on {lacking} alone."


def blocks_table(chosen: Chosen) -> TextTable:
    """Return each block's best model and its score, and what joining the blocks gains over it."""
    rows = []
    for row in blocks_of(chosen).itertuples():
        score = chosen.score(row.score), span(row.low, row.high, chosen.decimals)
        gain = ABSENT
        if pd.notna(row.difference):
            gain = f"{chosen.score(row.difference)} ({span(row.difference_low, row.difference_high, chosen.decimals)})"
        signal, helps = yes_or_no(row.signal), yes_or_no(row.joining_helps)
        rows.append((row.block or JOINED, row.model, f"{row.features:,}", *score, signal, gain, helps))
    heads = [
        "Block",
        "Best model",
        "Features",
        chosen.metric,
        "95% interval",
        "Signal",
        "Joined less it",
        "Joining helps",
    ]
    rival = "adds to the covariates" if chosen.facts.covariates else "is better than chance"
    note = (
        "Each score is corrected for being the best of its block's models, and the score to quote for the best of "
        f"all. Signal: the block {rival}. The difference is paired, with its "
        f"{interval_name(chosen.result.options.alpha)}, and is not adjusted for the number of blocks. Joining helps "
        "only if its lead outlasts the correction for the choice."
    )
    return TextTable("Blocks", pd.DataFrame(rows, columns=heads), frozenset(heads[2:]), note)


def signature_of(chosen: Chosen) -> Signature | None:
    """Return the signature that the run has stored for the dataset, if any."""
    return next((found for found in chosen.result.signatures if found.dataset == chosen.dataset), None)


def which_features(chosen: Chosen) -> Iterator[str]:
    """Yield the stable features, and the smallest panel that does as well as any."""
    if (signature := signature_of(chosen)) is None:
        flag = f" --model {chosen.model}" if chosen.choice.in_place_of else ""
        yield f"Not listed yet. 'widebench signature{flag}' lists them, and --select tries small panels."
        return
    stable = signature.features["feature"][signature.features["stable"].astype(bool)].tolist()
    if signature.model != chosen.model:
        yield f"The run holds the signature of {signature.model}; 'widebench signature' adds that of {chosen.model}."
    yield how_many_are_stable(signature)
    if stable:
        lead = "They are" if len(stable) <= _MOST_NAMED else "The strongest are"
        yield f"{'It is' if len(stable) == 1 else lead} {listed(stable[:_MOST_NAMED])}."
    yield from smallest_panel(signature)
