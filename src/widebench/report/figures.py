"""Figures, as Vega-Lite charts."""

import altair as alt
import pandas as pd

from widebench.analysis.analysis import Analysis
from widebench.analysis.elo import FEWEST_DATASETS_FOR_INTERVALS
from widebench.report.verdict_tables import model_labels
from widebench.report.wording import metric_label

# From Okabe and Ito's palette, which colour-blind eyes can tell apart.
_BLUE, _GREY = "#0072B2", "#767676"


def main_figure(analysis: Analysis) -> tuple[alt.LayerChart, str] | None:
    """The chart that goes with the verdict, and its caption."""
    datasets = len(analysis.standings.results.datasets)
    if datasets == 1:
        scores = analysis.scores
        points = scores.assign(
            model=scores["model"].map(model_labels(analysis)),
            value=scores["mean_score"],
            low=scores["mean_score"] - scores["sd"],
            high=scores["mean_score"] + scores["sd"],
            marked=scores["tied_with_best"].fillna(True).astype(bool),
        )
        caption = (
            "Mean score, and one standard deviation over folds either side. Hollow points are not tied with the best."
        )
        return _dots(points, metric_label(scores["metric"].iat[0])), caption
    board = analysis.leaderboard.dropna(subset="elo")
    board = board[~board["elo_is_bound"]]
    if datasets < FEWEST_DATASETS_FOR_INTERVALS or len(board) < 2:
        return None
    limits = {side: board[f"elo_{side}"].mask(board[f"elo_{side}_is_bound"]) for side in ("low", "high")}
    known = pd.concat([board["elo"], *limits.values()])
    margin = (known.max() - known.min()) / 10
    low, high = limits["low"].fillna(known.min() - margin), limits["high"].fillna(known.max() + margin)
    points = board.assign(value=board["elo"], low=low, high=high, marked=limits["low"].notna() & limits["high"].notna())
    caption = "Elo with its 95% interval, relative to the anchor. Overlap is not a test of two models."
    return _dots(points, "Elo"), caption + " Hollow points have an interval that runs off the chart." * (
        not points["marked"].all()
    )


def _dots(points: pd.DataFrame, title: str) -> alt.LayerChart:
    base = alt.Chart(points[["model", "value", "low", "high", "marked"]]).encode(
        y=alt.Y("model:N", sort=None, title=None, axis=alt.Axis(labelLimit=260, ticks=False, domain=False, grid=True)),
        color=alt.condition("datum.marked", alt.value(_BLUE), alt.value(_GREY)),
    )
    scale = alt.Scale(zero=False, nice=False, padding=8)
    ranges = base.mark_rule(strokeWidth=2).encode(x=alt.X("low:Q", title=title, scale=scale), x2="high:Q")
    dots = base.mark_point(size=80, opacity=1).encode(
        x="value:Q", fill=alt.condition("datum.marked", alt.value(_BLUE), alt.value("white"))
    )
    chart = (ranges + dots).properties(width=440, height=alt.Step(24))
    return chart.configure_view(stroke=None).configure_axis(labelFontSize=13, titleFontSize=13, gridColor="#eee")
