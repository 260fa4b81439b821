"""One model against another, and against the time that it takes."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from widebench.analysis.benchmark.comparing import meetings
from widebench.analysis.inputs.origins import timed_apart
from widebench.analysis.result import Result
from widebench.errors import counted, listed
from widebench.report.figures import ranking
from widebench.report.page.sections.blocks import Block, Chart, Pairs, Text, colours_of, if_any
from widebench.report.verdict.labels import failures_note, marked, marks_note
from widebench.report.wording import (
    ABSENT,
    TEST_NAMES,
    decimals_for,
    duration,
    metric_label,
    number,
    p_value,
    rating,
    stand_ins,
)

_LEAST_SECONDS = 1e-4  # a log scale has no zero


def head_to_head(result: Result, models: Sequence[str]) -> Iterator[Block]:
    """Yield what can be said of every two models. `models` are those that the page offers, in its order."""
    results = result.standings.results
    ranked = results.models.index[results.present.any(0)]
    position = {name: at for at, name in enumerate(models) if name in ranked}
    if len(position) < 2:
        return
    said = _on_one_dataset(result) if len(results.datasets) == 1 else _over_datasets(result)
    sentences = {
        "{},{}".format(*sorted((position[one], position[other]))): text
        for one, other, text in said
        if one in position and other in position
    }
    means = pd.DataFrame(results.mean_scores, columns=results.models.index).where(results.measured)
    errors = pd.DataFrame(results.means, columns=results.models.index).where(results.measured)
    places = errors.rank(axis=1, method="min").fillna(0).astype(int)
    decimals = [decimals_for(pd.Series([typical])) for typical in means.median(axis=1)]
    yield Pairs(
        sentences,
        [(name, metric_label(metric)) for name, metric in results.datasets["metric"].items()],
        {at: list(map(number, means[name].tolist(), decimals)) for name, at in position.items()},
        {at: places[name].tolist() for name, at in position.items()},
    )


def _on_one_dataset(result: Result) -> Iterator[tuple[str, str, str]]:
    standings = result.standings
    test, results = standings.stricter or standings.test, standings.results
    names, metric = results.models.index, metric_label(results.datasets["metric"].iat[0])
    decimals = decimals_for(result.standings.scores["mean_score"])
    for ahead, behind, gap, p, is_clear in meetings(test):
        text = f"{names[ahead]} leads {names[behind]} by {number(gap, decimals)} in mean {metric}."
        if not gap:
            text = f"{names[ahead]} and {names[behind]} have the same mean {metric}."
        elif pd.notna(p):
            found = "finds a difference" if is_clear else "finds no difference, which does not prove there is none"
            shown = p_value(p).replace("<", "< ") if p < 0.001 else f"= {p_value(p)}"
            text += f" The {TEST_NAMES[test.name]} {found} (p {shown}, with no allowance for other comparisons)."
        yield names[ahead], names[behind], text + stand_ins(results, 0, [ahead, behind])


def _over_datasets(result: Result) -> Iterator[tuple[str, str, str]]:
    board = result.leaderboard
    place = {name: at for at, name in enumerate(board["model"])}
    unsure = set(board["model"][board["elo_is_bound"] | board["elo_low_is_bound"] | board["elo_high_is_bound"]])
    results = result.standings.results
    unsure |= set(results.models.index[results.imputed.any(0)])  # whose Elo is partly another model's
    names, note = marked(result), marks_note(result)
    failing = set(results.models.index[results.failed.any((0, 2))])
    for pair in result.pairs().itertuples():
        met, both = pair.wins + pair.ties + pair.losses, (pair.model, pair.rival)
        if place[pair.model] > place[pair.rival] or not (met or pair.imputed):
            continue
        text = (
            f"Of {counted(met, 'dataset')}, {names[pair.model]} scores better than {names[pair.rival]} on "
            f"{pair.wins}, the same on {pair.ties} and worse on {pair.losses}.{_rated(pair, unsure.isdisjoint(both))}"
            if met
            else "These two were measured on no dataset in common."
        )
        if pair.imputed:
            text += f" That leaves out {counted(pair.imputed, 'dataset')} where a result is imputed."
        if failed := [name for name in both if name in failing]:
            text += f" The score of a constant prediction stands in for the failed fits of {listed(failed)}."
        yield *both, text + note * any(names[name] != name for name in both)


def _rated(pair: Any, pinned_down: bool) -> str:
    text = ""
    if pd.notna(pair.win_low):
        limits = f"{pair.win_low:.0%} to {pair.win_high:.0%}"
        text = f" Its win score, with a tie as half, is {pair.win_score:.0%} (95% interval {limits})."
    if pinned_down and rating(pair.elo_difference) == "0":
        text += " Their Elo ratings are level."
    elif pinned_down and rating(pair.elo_low) != ABSENT:
        holds = "holds" if pair.elo_low > 0 else "might not hold"
        text += (
            f" Its Elo lead of {rating(pair.elo_difference)} ({rating(pair.elo_low)} to {rating(pair.elo_high)}) "
            f"{holds} on other datasets like these."
        )
    return text


def cost(result: Result) -> Iterator[Block]:
    """Yield the figure of score against fit time."""
    table = if_any(result.cost)
    if table is None or len(table) < 2:
        return
    basis, datasets = table["basis"].iat[0], result.standings.results.datasets
    scored = basis != "improvability"
    scale = datasets[datasets["metric"] == basis] if scored else datasets
    higher, title = scored and bool(scale["higher_is_better"].iat[0]), f"mean {metric_label(basis)}"
    over = f" on the {len(scale)} of {len(datasets)} datasets that it scores" if len(scale) < len(datasets) else ""
    caption = (
        f"The median time of a fit, for models in the order of their {title}{over}, which stands at the right. Up "
        "and to the left is better. Filled points are the Pareto front: models that no other beats on both."
    )
    if not scored:
        caption += " Improvability is the share of a model's error that the best model avoids."
    if len(table) < len(result.leaderboard):
        each = "each of those" if over else "every dataset"
        caption += f" Only models with fit times, and a measured result on {each}, are shown."
    if failed := [name for name in table["model"] if name in result.standings.failed_fits()]:
        caption += f" Fits of {listed(failed)} failed."
    names, near = marked(result), table[table["fastest_within_two_points"]]
    if timed_apart(result.result_set.description, table["model"]):
        caption += " The fits were timed in different runs, perhaps on different machines, so the front may mislead."
    elif len(near):
        margin = "two points" if not scored or scale["perfect_score"].iat[0] else "2%"
        name, seconds = names[near["model"].iat[0]], duration(near["median_fit_seconds"].iat[0])
        yield Text([f"The quickest model within {margin} of the best {title}{over} is {name}, at {seconds} a fit."])
    table, decimals = table.sort_values("score", ascending=not higher, kind="stable"), decimals_for(table["score"])
    points = table[["model", "score", "pareto"]].assign(
        model=table["model"].map(names),
        label=[number(score, decimals) for score in table["score"]],
        seconds=table["median_fit_seconds"].clip(lower=_LEAST_SECONDS),
        family=result.result_set.models["family"][table["model"]].to_numpy(),
    )
    spec = ranking.score_against_time(points, colours_of(result, table["model"]))
    yield Chart("cost", "Score against fit time", caption + failures_note(result), spec)
