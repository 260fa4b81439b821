"""How far the ranking depends on the way of ranking."""

from collections.abc import Iterator

import pandas as pd

from widebench.analysis.benchmark.elo import FEWEST_DATASETS_FOR_INTERVALS
from widebench.analysis.result import Result
from widebench.report.figures import ranking as charts
from widebench.report.figures.style import Spec
from widebench.report.page.sections.blocks import MOST_LINES, Block, Chart, Facts, if_any, plain_table
from widebench.report.verdict.labels import marks_note, with_marks

_AVERAGES = {
    "elo": "Elo",
    "mean_rank": "mean rank",
    "win_rate": "win rate",
    "harmonic_rank": "harmonic rank",
    "normalized_score": "normalized score",
    "improvability": "improvability",
}
_OTHERS = {
    "rank_1_count": "times first",
    "rank_over_3_count": "times below third",
    "significant_normalized_rank": "significant rank",
}
_TERMS = {
    "Win rate": "The share of its comparisons with other models that a model wins.",
    "Harmonic rank": "A mean of ranks in which first places count most.",
    "Normalized score": "1 for the best model on a dataset, and 0 for the median one or worse.",
    "Improvability": "The share of a model's error that the best model avoids.",
    "Significant rank": "A model's rank when only leads that pass the test count, scaled so that 1 is best.",
}


def diagnostics(result: Result) -> Iterator[Block]:
    """Yield the figures and tables on the ways of ranking, where there are enough datasets and models."""
    if len(result.standings.results.datasets) >= FEWEST_DATASETS_FOR_INTERVALS and len(result.leaderboard) > 2:
        yield Facts(_TERMS, "terms")
        yield from _correlations(result)
        yield from _hypothetical(result)
        yield from _alpha(result)
        if (history := if_any(result.history)) is not None and history["released"].nunique() > 1:
            note = "Datasets where each model stood so among those released before it, and where it stands now."
            history, note = with_marks(result, history), note + marks_note(result)
            yield plain_table("history", "The frontier as models arrived", history, note, folded=True)
    if (tuning := if_any(result.tuning)) is not None:
        note = "Datasets where a method's tuned or ensembled variant beats its default, by the test."
        yield plain_table("tuning", "Does tuning help?", tuning, note, folded=True)


def _correlations(result: Result) -> Iterator[Block]:
    if (table := if_any(result.metric_correlations)) is not None:
        labels = _AVERAGES | _OTHERS
        square = table.set_index("metric").rename(index=labels, columns=labels)
        caption = "Pearson's correlation over the leading models. Near 1 or -1, two ways of ranking say the same thing."
        yield Chart("metric-correlations", "Do the ways of ranking agree?", caption, charts.correlations(square))


def _hypothetical(result: Result) -> Iterator[Block]:
    steady = _places(result.hypothetical_rank(), "Its rank on every fold")
    specialist = _places(result.hypothetical_wins(), "Datasets where it is first")
    where = "Where each average would place an invented model that"
    yield Chart("hypothetical-rank", "A steady model", f"{where} has one rank on every fold.", steady)
    caption = f"{where} is first on some datasets and last on all the others."
    yield Chart("hypothetical-wins", "A specialist", caption, specialist)


def _places(table: pd.DataFrame, across: str) -> Spec:
    places = table.set_index(table.columns[0])[[f"{key}_place" for key in _AVERAGES]]
    long = places.set_axis(list(_AVERAGES.values()), axis=1).melt(var_name="by", value_name="place", ignore_index=False)
    long = long.reset_index()[["by", table.columns[0], "place"]].dropna()
    return charts.lines(long, list(long["by"].unique()), (across, "Its place"), upside_down=True)


def _alpha(result: Result) -> Iterator[Block]:
    table: pd.DataFrame | None = if_any(result.alpha_sensitivity)
    if table is None or not table["irreplaceable"].any():
        return
    table = with_marks(result, table)
    totals = table.groupby("model")["irreplaceable"].sum().sort_values(ascending=False, kind="stable")
    shown = totals[totals > 0].index[:MOST_LINES].tolist()
    counts = table.loc[table["model"].isin(shown), ["model", "alpha", "irreplaceable"]]
    caption = "Alpha is the p-value under which a lead counts. At 1, every best score counts."
    if (totals > 0).sum() > MOST_LINES:
        caption += f" The {MOST_LINES} most often irreplaceable are shown."
    spec = charts.lines(counts, shown, ("Alpha", "Datasets where irreplaceable"))
    yield Chart("alpha-sensitivity", "Does the level of the test matter?", caption + marks_note(result), spec)
