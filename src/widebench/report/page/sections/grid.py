"""How the answer moves with the number of features and of samples."""

from collections.abc import Iterator, Mapping

import pandas as pd

from widebench.analysis.benchmark.advice import leaders
from widebench.analysis.result import Result
from widebench.errors import counted
from widebench.protocol.grid import FULL, Cell, Size, size_order
from widebench.report.figures import grid as charts
from widebench.report.page.sections.blocks import MOST_LINES, Block, Chart, Text, colours_of, if_any
from widebench.report.verdict.labels import marked, marks_note, with_marks
from widebench.report.wording import decimals_for, interval_name, metric_label, number

_AXES = {"samples": "Training samples", "features": "Features"}


def _label(size: Size) -> str:
    return "all" if size == FULL else f"{size:,}"


def _held(size: Size, axis: str) -> str:
    """Return a size in words. A cap on features is no count, as a table may be narrower."""
    return f"at most {size:,} features" if axis == "features" and size != FULL else f"{_label(size)} {axis}"


def _labels(sizes: list[Size]) -> list[str]:
    return [_label(size) for size in sorted(set(sizes), key=size_order)]


def grid(result: Result, by_cell: Mapping[Cell, Result]) -> Iterator[Block]:
    """Yield the figures of who leads in each cell, and of ranks as samples or features are added."""
    if len(by_cell) < 2:
        return
    rows = [(_label(cell.features), _label(cell.samples), *_leader(at_cell)) for cell, at_cell in by_cell.items()]
    table = pd.DataFrame(rows, columns=["features", "samples", "leader", "family", "detail"])
    leading = result.result_set.models.index[result.result_set.models["family"].isin(table["family"].dropna())]
    features, samples = _labels([cell.features for cell in by_cell]), _labels([cell.samples for cell in by_cell])
    counts = {len(at_cell.standings.results.datasets) for at_cell in by_cell.values()}
    yield Text(["This part spans the cells, so it follows neither the chosen size nor the frontier's test."], "note")
    caption = "The best model at each cap on features and number of training samples. A lead may be within chance."
    if len(counts) > 1:
        caption += " A dataset enters a cell only if it has enough samples, so rows rest on different datasets."
    spec = charts.leaders(table, features, samples, colours_of(result, leading))
    yield Chart("grid-leaders", "Who leads in each cell", caption + marks_note(result), spec)
    for axis, other in (("samples", "features"), ("features", "samples")):
        held = getattr(result.options.cell, other)
        yield from _paths(result, [cell for cell in by_cell if getattr(cell, other) == held], axis, _held(held, other))


def _leader(result: Result) -> tuple[str, str | None, str]:
    standings, level = result.standings, leaders(result.standings)
    if (datasets := len(standings.results.datasets)) > 1:
        detail = counted(datasets, "dataset")
    elif level:
        scores = standings.best_earned["mean_score"]
        detail = number(scores.iat[0], decimals_for(scores))
    else:
        return "none", None, "fits failed"
    family = result.result_set.models.at[level[0], "family"] if len(level) == 1 else None
    return " = ".join(marked(result)[name] for name in level) or "unrated", family, detail


def _paths(result: Result, cells: list[Cell], axis: str, held: str) -> Iterator[Block]:
    paths = if_any(result.rank_paths, [str(cell) for cell in cells]) if len(cells) > 1 else None
    if paths is None or paths["model"].nunique() < 2:
        return
    paths = with_marks(result, paths)
    shown = paths.groupby("model")["rank"].mean().sort_values(kind="stable").index[:MOST_LINES].tolist()
    common = int(paths["datasets"].max())
    table = paths[["model", "rank"]].assign(size=paths[axis].map(_label)).dropna()
    where = f", on the {common} datasets that all of these cells have" if common > 1 else ""
    caption = f"Each model's rank as {axis} are added, with {held}{where}. Rank 1 is the best."
    if paths["model"].nunique() > MOST_LINES:
        caption += f" The {MOST_LINES} with the best mean rank are named."
    spec = charts.rank_paths(table, _labels(paths[axis].tolist()), _AXES[axis], shown)
    yield Chart(f"rank-paths-{axis}", f"Ranks as {axis} are added", caption + marks_note(result), spec)


def learning_curves(result: Result, curves: pd.DataFrame) -> Iterator[Block]:
    """Yield a figure for each axis of one dataset's `curves`."""
    curves = curves.dropna(subset="size")
    curves = curves[(curves["model"].map(result.result_set.models["role"]) == "ranked") & (curves["size"] > 0)]
    for axis, curve in with_marks(result, curves).groupby("axis", sort=False):
        other = "features" if axis == "samples" else "samples"
        curve = curve[curve[other] == max(curve[other], key=size_order)]  # an unfinished model's may be a smaller one
        higher = result.result_set.datasets.at[curve["dataset"].iat[0], "higher_is_better"]
        last = curve.drop_duplicates("model", keep="last").sort_values(
            "mean_score", ascending=not higher, kind="stable"
        )
        shown = last["model"].iloc[:MOST_LINES].tolist()
        table = curve.loc[curve["model"].isin(shown), ["model", "size", "mean_score", "low", "high"]]
        caption = (
            f"Mean {metric_label(curve['metric'].iat[0])} on {curve['dataset'].iat[0]} as {axis} are added, with "
            f"{_held(curve[other].iat[0], other)}. The band is the "
            f"{interval_name(result.options.alpha)} of {shown[0]}."
        )
        if len(last) > MOST_LINES:
            caption += f" The {MOST_LINES} best at the largest size are shown."
        caption += " A model has a point only where all its fits ended well."
        spec = charts.curves(
            table.rename(columns={"mean_score": "score"}), _AXES[axis], metric_label(curve["metric"].iat[0]), shown
        )
        yield Chart(f"curve-{axis}", f"Learning curve over {axis}", caption + marks_note(result), spec)
