"""Where each model stands: scores for one dataset, Elo for many, and the frontier."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from widebench.analysis.benchmark.elo import FEWEST_DATASETS_FOR_INTERVALS, RESAMPLES
from widebench.analysis.inputs.result_set import flip
from widebench.analysis.result import Result
from widebench.report.figures import ranking
from widebench.report.figures.style import BLUE, GREY
from widebench.report.page.sections.answer import metric_terms
from widebench.report.page.sections.blocks import Bar, Block, Chart, SortableTable, Text, colours_of, plain_table
from widebench.report.tables import TextTable
from widebench.report.verdict.labels import failures_note, marked, marks_note, with_marks
from widebench.report.verdict.statements import which_test
from widebench.report.verdict.tables import (
    STATUS_HEADINGS,
    best_by_dataset,
    board_with_references,
    leaderboard_table,
    score_matrix,
    scores_table,
)
from widebench.report.wording import ABSENT, TEST_NAMES, metric_label

_IN_FULL = {heading: status.capitalize() for status, heading in STATUS_HEADINGS.items()}
_INTERVAL = (
    f" The interval is from resampling the datasets {RESAMPLES:,} times; to compare two models, see Head to head."
)


def leaderboard(result: Result) -> Iterator[Block]:
    """Yield the main table: scores for one dataset, Elo for many, and both for a few."""
    datasets = len(result.standings.results.datasets)
    if datasets == 1:
        yield from _scores(result)
        return
    if datasets < FEWEST_DATASETS_FOR_INTERVALS:
        yield SortableTable("scores", _with_terms(score_matrix(result), result), result.standings.scores)
    yield from _ratings(result, with_bars=datasets >= FEWEST_DATASETS_FOR_INTERVALS)


def best_on_each(result: Result) -> Iterator[Block]:
    """Yield the table of each dataset's best model, where there are many datasets."""
    if len(result.standings.results.datasets) >= FEWEST_DATASETS_FOR_INTERVALS:
        yield SortableTable(
            "scores",
            _with_terms(best_by_dataset(result), result),
            result.standings.scores,
            folded=True,
        )


def _with_terms(table: TextTable, result: Result) -> TextTable:
    labels = [metric_label(name) for name in dict.fromkeys(result.standings.results.datasets["metric"])]
    return replace(table, note=f"{table.note} {metric_terms(labels)}".strip())


def _scores(result: Result) -> Iterator[Block]:
    scores = result.standings.scores
    text, mean, spread = scores_table(result), scores["mean_score"], scores["sd"].fillna(0)
    hollow = ~scores["tied_with_best"].fillna(True).astype(bool)
    points = pd.DataFrame({"value": mean, "low": mean - spread, "high": mean + spread, "hollow": hollow})
    title = f"Mean {metric_label(scores['metric'].iat[0])}"
    legend = "Bars span one standard deviation over folds either side."
    if hollow.any():
        legend += " Hollow points are not tied with the best."
    text = replace(text, note=f"{text.note} {legend}")
    order = {"p": scores["p_value"].tolist(), "Time a fit": scores["fit_seconds"].tolist()}
    table = SortableTable("scores", text, scores, order, bars_after="SD")
    caption = f"{title} of each model on {scores['dataset'].iat[0]}, with no correction for choosing the best. {legend}"
    yield from _drawn(result, table, points, title, caption)


def _ratings(result: Result, with_bars: bool) -> Iterator[Block]:
    board = board_with_references(result)
    text = leaderboard_table(result)
    fields = text.fields.rename(columns=lambda name: _IN_FULL.get(name, name))
    text = TextTable(
        text.title, fields, frozenset(fields.columns[1:]), text.note + _INTERVAL if with_bars else text.note
    )
    elo, low, high = board[["elo", "elo_low", "elo_high"]].to_numpy(float).T
    table = SortableTable(
        "leaderboard",
        _with_terms(text, result) if board["mean_score"].notna().any() else text,
        board,
        {"Elo": elo.tolist(), "95% interval": low.tolist()},
    )
    # A bound is the ridge's doing, and would squeeze the real ratings into a corner.
    elo = np.where(board["elo_is_bound"].to_numpy(bool), np.nan, elo)
    if not with_bars or np.isfinite(elo).sum() < 2:
        yield _with_families(result, table)
        return
    open_low, open_high = board["elo_low_is_bound"].eq(True).to_numpy(), board["elo_high_is_bound"].eq(True).to_numpy()
    no_interval = np.isnan(low) | board["elo_low_is_bound"].isna().to_numpy() | np.isnan(elo)
    low, high = np.where(no_interval, elo, low), np.where(no_interval, elo, high)
    known = np.concatenate([elo, low[~open_low], high[~open_high]])
    lowest, highest = np.nanmin(known), np.nanmax(known)
    margin = (highest - lowest) / 10
    low, high = np.where(open_low, lowest - margin, low), np.where(open_high, highest + margin, high)
    points = pd.DataFrame({"value": elo, "low": low, "high": high, "hollow": open_low | open_high})
    hollow = " A hollow point's interval runs off the scale." if points["hollow"].any() else ""
    table = replace(table, text=replace(table.text, note=table.text.note + hollow), bars_after="95% interval")
    datasets = len(result.standings.results.datasets)
    caption = f"Each model's Elo rating over {datasets} datasets, with a 95% interval from resampling them.{hollow}"
    yield from _drawn(result, table, points, "Elo", caption)


def _drawn(result: Result, table: SortableTable, points: pd.DataFrame, title: str, legend: str) -> Iterator[Block]:
    """Yield the table with a bar in each row, and the same as a figure."""
    table = _with_families(result, table)
    drawn = points["value"].notna().to_numpy()
    lowest, highest = points["low"][drawn].min(), points["high"][drawn].max()
    shares = (points[["low", "value", "high"]].to_numpy(float) - lowest) / ((highest - lowest) or 1)
    colours = table.colours or [BLUE] * len(points)
    bars = map(Bar, *shares.T.tolist(), colours, points["hollow"])
    yield replace(table, bars=[bar if shown else None for bar, shown in zip(bars, drawn, strict=True)])

    models = table.values["model"]
    labelled = {"model": table.text.fields["Model"], "family": result.result_set.models["family"][models].to_numpy()}
    spec = ranking.ranges(points.assign(**labelled)[drawn], title, colours_of(result, models[drawn]))
    yield Chart(table.name, table.text.title, legend + failures_note(result), spec, on_page=False)


def _with_families(result: Result, table: SortableTable) -> SortableTable:
    models = table.values["model"]
    if not (colours := colours_of(result, models)):
        return table
    families = result.result_set.models["family"][models].tolist()
    fields = table.text.fields.assign(Family=[family if family in colours else ABSENT for family in families])
    return replace(
        table, text=replace(table.text, fields=fields), colours=[colours.get(name, GREY) for name in families]
    )


def _has_frontier(result: Result) -> bool:
    return bool(result.standings.test.can_reject().any() and result.standings.results.present.any(0).sum() > 1)


def frontier(result: Result) -> Iterator[Block]:
    """Yield each model's status: a table for one dataset, figures for more."""
    if not _has_frontier(result):
        return
    standings, table, names = result.standings, result.frontier, marked(result)
    yield Text(
        [
            f"On a dataset, by the {TEST_NAMES[standings.test.name]}, a model is irreplaceable if it beats all "
            "others; sufficient if the best does not beat it; fallible if even the median model beats it; and "
            "otherwise redundant. The irreplaceable and the sufficient make up the frontier.",
            *which_test(result),
        ]
    )
    test, stricter = TEST_NAMES[standings.test.name], standings.stricter and TEST_NAMES[standings.stricter.name]
    if len(standings.results.datasets) == 1:
        about = standings.results.datasets.iloc[0]
        shown = table[["model", "status", "significant_rank", "confirmed"]].assign(
            mean_score=flip(table["mean_error"], about), test=standings.test.name
        )
        if standings.results.failed.any():
            shown = standings.with_failed_fits(shown)
        note = "Significant rank: the place of the first model that does not beat it."
        if table["confirmed"].eq(False).any():
            yield Text([f"The stricter {stricter}, on which the answer above rests, does not confirm this lead."])
        if table["confirmed"].notna().any():
            note += f" Confirmed: by the {stricter}."
        yield plain_table("frontier", "Standings", with_marks(result, shown), note + failures_note(result))
        return
    yield Chart(
        "frontier-bars",
        "Where each model stands, and how often",
        f"On how many datasets each model has each standing, by the {test}. Second, third and lower are the place of "
        f"the first model that does not beat it. Missing: it has no result of its own there.{failures_note(result)}",
        ranking.frontier_bars(with_marks(result, result.significant_ranks())),
    )
    dots = f"A white dot marks an irreplaceable model that the {stricter} confirms. Quote only those."
    if not stricter:
        dots = "No stricter test could be run, so none of these is confirmed."
    elif standings.stricter is standings.test:
        dots = "A white dot marks an irreplaceable model."
    yield Chart(
        "frontier-map",
        "Dataset by dataset",
        f"Each model's status on each dataset, by the {test}. {dots}{failures_note(result)}",
        ranking.frontier_map(with_marks(result, table), result.leaderboard["model"].map(names).tolist()),
    )


def smallest_set(result: Result) -> Iterator[Block]:
    """Yield the table of the fewest models that reach the frontier everywhere."""
    if _has_frontier(result) and len(result.standings.results.datasets) > 1:
        note = (
            "The fewest models that together reach the frontier on every dataset. The figures count datasets; "
            "the last, those where no other model of this set would do."
        )
        table = with_marks(result, result.smallest_set())
        yield plain_table("smallest-set", "The smallest sufficient set", table, note + marks_note(result))
