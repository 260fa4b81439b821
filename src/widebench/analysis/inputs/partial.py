"""The whole part of an unfinished run: the repeats that the models have finished, and the datasets that have them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import pandas as pd

from widebench.analysis.inputs.result_set import ResultSet
from widebench.errors import listed
from widebench.protocol.grid import Cell, main_cell

GO_ON = "To finish it, give the run's command again."


@dataclass(frozen=True)
class Partial:
    """How far an unfinished run has come, and what the analysis of one cell rests on."""

    fits_done: int  # in the whole run, counted as units
    fits_planned: int
    repeats: dict[str, int]  # that are used, for each dataset that is
    repeats_planned: dict[str, int]
    models_left_out: list[str]
    datasets_left_out: list[str]
    basis: str  # all that, as a sentence for a caption
    message: str  # and with what to do


def whole_part(results: ResultSet) -> ResultSet:
    """Return a run's results without the units of unfinished comparisons."""
    if not results.facts:
        return results
    other = results.for_metric
    units = cache(lambda cell: _whole_comparisons(results.units(cell), results))
    return replace(results, units=units, for_metric=other and (lambda metric: whole_part(other(metric))))


def _whole_comparisons(units: pd.DataFrame, results: ResultSet) -> pd.DataFrame:
    if not (units["status"] == "pending").any():
        return units
    ranked = set(results.ranked)
    parts = []  # each dataset's whole repeats, with the ranked models that they lack
    for name, rows in units.groupby("dataset"):
        if len(whole := _whole_repeats(rows, results.facts[name].folds, ranked)):
            parts.append((whole, frozenset(ranked.intersection(rows["model"]).difference(whole["model"]))))
    options = [
        pd.concat([whole[~whole["model"].isin(left_out)] for whole, lacking in parts if lacking <= left_out])
        for left_out in sorted({lacking for _, lacking in parts}, key=lambda names: (len(names), sorted(names)))
    ]
    return _widest(options, ranked) if options else units.iloc[:0]


def _whole_repeats(units: pd.DataFrame, folds: int, ranked: set[str]) -> pd.DataFrame:
    """Return one dataset's units in the first repeats, of the models that have finished those."""
    repeat = units["fold"] // folds
    first_unfinished = repeat.where(units["status"] == "pending", repeat.max() + 1)
    finished = first_unfinished.groupby(units["model"]).transform("min")
    return _widest([units[(repeat < count) & (finished >= count)] for count in sorted(set(finished))], ranked)


def _widest(options: Sequence[pd.DataFrame], ranked: set[str]) -> pd.DataFrame:
    """Return the first option, and so that with most models, which has over half as many units as the largest.

    So a stopped run compares all its models, and a model that is being added does not take a finished run's repeats.
    """

    def evidence(units: pd.DataFrame) -> int:
        is_dropped = units["status"].eq("dropped").groupby([units["dataset"], units["model"]]).transform("any")
        return int((units["model"].isin(ranked) & ~is_dropped).sum())

    sizes = [evidence(option) for option in options]
    return next((option for option, size in zip(options, sizes, strict=True) if 2 * size > max(sizes)), options[0][:0])


def opening_cell(results: ResultSet, whole: ResultSet) -> Cell:
    """Return the main cell, among those that have whole comparisons and are over half as far on as any."""
    main = main_cell(results.cells)
    if not results.facts or "pending" not in set(results.units(main)["status"]):
        return main
    statuses = results.statuses()
    done = statuses["status"].ne("pending").groupby(statuses["cell"]).mean()
    usable = {cell: done[str(cell)] for cell in results.cells if len(whole.units(cell))}
    return main_cell([cell for cell, share in usable.items() if 2 * share > max(usable.values())] or [main])


def progress(results: ResultSet, units: pd.DataFrame, whole: ResultSet, cell: Cell | None) -> Partial | None:
    """Return what a cell's analysis rests on, or None if the run is finished. `units` are those of all cells."""
    if not results.facts or (statuses := units["status"]).ne("pending").all():
        return None
    planned = int((statuses != "dropped").sum())
    done = planned - int((statuses == "pending").sum())
    asked, used = results.units(cell), whole.units(cell)
    repeats = {
        name: int(last) // results.facts[name].folds + 1 for name, last in used.groupby("dataset")["fold"].max().items()
    }
    repeats_planned = {name: results.facts[name].repeats for name in repeats}
    datasets = sorted(set(asked["dataset"]) - set(repeats))
    models = sorted(set(asked["model"][asked["dataset"].isin(repeats)]) - set(used["model"]))

    short: dict[str, list[str]] = {}
    for name, count in repeats.items():
        if count < repeats_planned[name]:
            short.setdefault(f"rests on {count} of {repeats_planned[name]} repeats", []).append(name)
    several = asked["dataset"].nunique() > 1
    limits = [f"{words} of {listed(names, most=3)}" if several else words for words, names in short.items()]
    if models or datasets:
        limits.append(f"leaves out {listed([*models, *datasets])} as unfinished")
    if not limits:
        limits = ["is whole at this size, but not at the others"]
    basis = f"Partial: the run has done {done:,} of {planned:,} fits, so this result {listed(limits)}."
    return Partial(done, planned, repeats, repeats_planned, models, datasets, basis, f"{basis} {GO_ON}")
