"""What a reader must know before trusting a ranking."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from widebench.analysis.benchmark.cell_results import CellResults
from widebench.analysis.benchmark.elo import FEWEST_DATASETS_FOR_INTERVALS
from widebench.analysis.benchmark.standings import Standings
from widebench.analysis.inputs.result_set import ResultSet
from widebench.errors import counted, listed
from widebench.protocol.grid import Cell, parse_cell, size_order
from widebench.store.records import DROPPED_BY

SEEN = "†"  # after the name of a model whose pretraining may have included the data
_UNEQUAL_FOLDS = 3  # the largest fold's rows over the smallest's
_VERBS = {"failed": "failed", "pending": "are pending"}


def result_caveats(standings: Standings, units: pd.DataFrame) -> list[str]:
    """Return the warnings about one cell's units, their coverage and the ratings."""
    about_results = [*_about_units(standings, units), *_about_coverage(standings, units), *_about_ratings(standings)]
    return [*about_results, *_about_pretraining(standings)]


def _about_pretraining(standings: Standings) -> Iterator[str]:
    seen = standings.compared.models["pretrained_on"][standings.compared.present.any(0)].dropna()
    for data, models in seen.groupby(seen):
        names = listed(f"{name}{SEEN}" for name in models.index)
        yield f"Pretrained on {data}, perhaps these among them, and so perhaps scored too well: {names}."


def unequal_folds(dataset: str, sizes: Sequence[int]) -> str | None:
    """Return a warning if the held-out rows of one repeat's folds, `sizes`, are so unequal that their mean misleads."""
    if max(sizes) <= _UNEQUAL_FOLDS * min(sizes):
        return None
    return (
        f"The folds of {dataset} hold from {min(sizes):,} to {max(sizes):,} of its {sum(sizes):,} rows. A mean over "
        "folds counts them all alike, so the smallest can decide the scores and the ranking. "
        "Quote the corrected estimate, which counts rows."
    )


def fold_caveats(standings: Standings, result_set: ResultSet) -> Iterator[str]:
    """Yield `unequal_folds` for each dataset that is split by group or by cohort."""
    if result_set.held_out is None:
        return
    for name in standings.results.datasets.index:
        about = result_set.facts[name]
        if about.groups is None and not result_set.holds_out_cohorts(name):
            continue
        sizes = [len(result_set.held_out(name, fold, []).groups) for fold in range(about.folds)]
        if warning := unequal_folds(name, sizes):
            yield warning


def other_cell_caveats(result_set: ResultSet, units: pd.DataFrame, cell: Cell | None) -> Iterator[str]:
    """Yield, from all `units`, warnings of the datasets that only other cells have, and of fits that failed there."""
    if cell is None or len(result_set.cells) < 2:
        return
    is_here = units["cell"] == str(cell)
    if elsewhere := sorted(result_set.datasets.index.difference(units["dataset"][is_here].unique())):
        sizes = [result_set.facts[name] for name in elsewhere if name in result_set.facts]
        most = max((about.samples / (1 + (about.test_share or 0)) for about in sizes), default=np.inf)
        why = "too few samples for" if most <= size_order(cell.samples) < np.inf else "no results in"
        yield f"These datasets have {why} this cell, and are left out: {listed(elsewhere)}."
    others = units[~is_here]
    for status in ("failed",) if result_set.facts else ("failed", "pending"):  # a run says that it is partial
        if (marked := others["status"] == status).any():
            cells = listed((parse_cell(name).describe() for name in others["cell"][marked].unique()), most=3)
            yield f"In other cells, fits {_VERBS[status]} for {_tally(others, marked)}: with {cells}."


def failures(units: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Return marks for the failed units that took the constant model's score, and for those that have no score."""
    failed = units["status"] == "failed"
    return failed & units["error"].notna(), failed & units["error"].isna()


def _tally(units: pd.DataFrame, chosen: pd.Series) -> str:
    counts, totals = units[chosen].groupby("model").size(), units[units["status"] != "dropped"].groupby("model").size()
    return listed(f"{model} ({count:,} of {totals[model]:,})" for model, count in counts.items())


def _about_units(standings: Standings, units: pd.DataFrame) -> Iterator[str]:
    if (pending := units["status"] == "pending").any():
        yield f"The run is unfinished: fits are pending for {_tally(units, pending)}."
    outcomes = (
        "Each takes the constant model's score on its fold.",
        "They have no score, as the constant model has none there.",
    )
    for failed, outcome in zip(failures(units), outcomes, strict=True):
        if failed.any():
            yield (
                f"Fits failed for {_tally(units, failed)}. {outcome} "
                f"The causes: {listed(sorted(set(units.loc[failed, 'reason'].astype(str))))}."
            )
    if (substituted := units["status"] == "substituted").any():
        yield (
            f"After running out of memory, these are scored at a smaller sample budget: {_tally(units, substituted)}. "
            "--show fallbacks lists them."
        )
    if (imputed := units["status"] == "imputed").any():
        yield (
            f"Results are imputed for {_tally(units, imputed)}. They count in the averages and in Elo, "
            "and are missing on the frontier."
        )
    ranked = units["model"].isin(standings.results.models.index)
    if (constant := ranked & units["constant_prediction"].fillna(False).astype(bool)).any():
        yield f"In some fits a model gave every row the same class or value: {_tally(units, constant)}."
    if (wide := ranked & units["over_feature_limit"].fillna(False).astype(bool)).any():
        yield f"Some fits had more features than the model's makers declare it for: {_tally(units, wide)}."


def _about_coverage(standings: Standings, units: pd.DataFrame) -> Iterator[str]:
    results = standings.results
    if unranked := sorted(set(units["dataset"]).difference(results.datasets.index)):
        yield f"Left out, as no ranked model has a score on every fold: {listed(unranked)}."
    attempted = units.groupby("dataset")["fold"].nunique()[results.datasets.index]
    if (short := results.datasets["folds"] < attempted).any():
        lost = listed(
            f"{name} ({attempted[name] - folds} of {attempted[name]})"
            for name, folds in results.datasets["folds"][short].items()
        )
        yield f"Left out are folds where no model has a score, as when they lack a class: {lost}."
    covered = pd.Series(results.present.sum(0), results.models.index)
    dropped = units[units["status"] == "dropped"].drop_duplicates(["dataset", "model"])
    if len(unranked_models := covered.index[covered == 0].difference(dropped["model"])):
        yield f"Not ranked, as they lack a score on some fold: {listed(unranked_models)}."
    yield from _about_racing(dropped, results.datasets)
    partial = covered[(covered > 0) & (covered < len(results.datasets))]
    lacking = _tasks_lacked(results, units, partial.index)
    if len(lacking):
        parts = [f"{listed(models.index)} (not on {tasks})" for tasks, models in lacking.groupby(lacking)]
        yield f"Some models were not run on every task, so their figures rest on fewer datasets: {'; '.join(parts)}."
    if (partial := partial.drop(lacking.index)).size:
        yield (
            f"Not every model has every fold of all {len(results.datasets)} datasets, so averages are over "
            f"different datasets: {listed(f'{model} has {count}' for model, count in partial.items())}."
        )


def _tasks_lacked(results: CellResults, units: pd.DataFrame, models: pd.Index) -> pd.Series:
    """Return the tasks that a model has no unit of, in words, for those models that lack nothing else."""
    tasks, found = results.datasets["task"], {}
    for model in models:
        tried = tasks.isin(tasks.reindex(units["dataset"][units["model"] == model].unique())) | tasks.isna()
        if (tried == results.present[:, results.models.index.get_loc(model)]).all():
            found[model] = " or ".join(sorted(set(tasks[~tried])))
    return pd.Series(found, dtype=object)


def _about_racing(dropped: pd.DataFrame, datasets: pd.DataFrame) -> Iterator[str]:
    """Yield a warning where dropped models are missed: among several datasets, or under another metric."""
    for (name, reason), models in dropped.groupby(["dataset", "reason"])["model"]:
        metric = reason.removeprefix(DROPPED_BY)
        if name in datasets.index and (len(datasets) > 1 or datasets.loc[name, "metric"] != metric):
            yield (
                f"On {name}, racing dropped {listed(models)} as clearly behind in {metric}, so they are not ranked "
                "there. To give them every fold, run again with their names in --models."
            )


def how_to_finish(units: pd.DataFrame) -> str:
    """Return the start of a sentence on what would give the models of these units a score on every fold."""
    if dropped := sorted(set(units["model"][units["status"] == "dropped"])):
        return f"Racing dropped {listed(dropped)}. Run again with --models auto,{','.join(dropped)}"
    return "Finish the run"


def _about_ratings(standings: Standings) -> Iterator[str]:
    results, elo = standings.results, standings.elo
    names, datasets = results.models.index, len(results.datasets)
    if 1 < datasets < FEWEST_DATASETS_FOR_INTERVALS:
        yield f"With {datasets} datasets, Elo has no interval and says little. Go by the scores."
    if datasets > 1 and len(names) > 1 and (apart := np.isnan(elo.ratings) & results.present.any(0)).any():
        yield f"No Elo for {listed(names[apart])}: no chain of shared datasets links them to the rated models."
    if elo.bounds.any():
        caveat = (
            f"The Elo of {listed(names[elo.bounds])} is a bound, not an estimate: it won or lost every comparison "
            "with the other models, or with a group of them."
        )
        if standings.anchor == "mean" or elo.bounds[names.get_loc(standings.anchor)]:
            caveat += " That shifts the anchor too, so read only the differences among the rest."
        yield caveat


def frontier_caveats(standings: Standings) -> Iterator[str]:
    """Yield the warnings about the frontier and its tests, which matter only where the frontier is shown."""
    results, test, datasets = standings.results, standings.test, len(standings.results.datasets)
    if (alone := results.measured.sum(1) == 1).any():
        yield (
            f"Only one model is ranked on {listed(results.datasets.index[alone])}, "
            "so it is irreplaceable there for want of a rival."
        )
    if (blind := ~standings.test.can_reject()).any():
        yield (
            f"Too few folds for the {test.name} test to find any difference at alpha = {test.alpha:g}, on "
            f"{counted(int(blind.sum()), 'dataset')} of {datasets}. Every model counts as sufficient there, "
            "which is no finding."
        )
    if standings.stricter is None and not blind.all():
        yield (
            "No stricter test could be run, and the Wilcoxon test often crowns one of two equal models. "
            "For a stricter one, give 'widebench analyze' the --test-share (held-out rows over training rows)."
        )
