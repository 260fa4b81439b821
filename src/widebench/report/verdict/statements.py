"""The verdict's sentences, and those that place a new model among a baseline's."""

from collections.abc import Iterator
from itertools import product

import pandas as pd

from widebench.analysis.benchmark.advice import elo_lead, places, unproven
from widebench.analysis.benchmark.elo import FEWEST_DATASETS_FOR_INTERVALS
from widebench.analysis.result import Result
from widebench.errors import UserError, counted, listed
from widebench.protocol.grid import FULL, Cell
from widebench.report.verdict.labels import marked, passed_over, with_marks
from widebench.report.wording import (
    TEST_NAMES,
    capitalised,
    counted_range,
    decimals_for,
    interval_name,
    metric_label,
    number,
    rating,
)

_TRENDS = {"improving": "was still improving", "worsening": "got worse", "unclear": "showed no clear change"}
_RIVALS = {"constant": "a constant prediction", "guessing": "guessing, which also beats a constant on macro-F1"}
_CLAIMS = {  # by whether the groups are too few
    False: "even the best model is not clearly better than",
    True: "there are too few groups to tell whether any model is better than",
}


def scope(result: Result) -> str:
    """Return a sentence on how many datasets and models there are, and at which cell."""
    results, cell = result.standings.results, result.options.cell
    text = counted(len(results.datasets), "dataset")
    if result.options.modality:
        text += f" of {result.options.modality}"
    text += f", {counted(int(results.present.any(0).sum()), 'ranked model')}"
    if cell:
        text += (
            f", with {sizes_used(result, results.datasets.index[0]) if len(results.datasets) == 1 else limits(cell)}"
        )
        if len(result.result_set.cells) > 1:
            text += f" (one of {len(result.result_set.cells)} sizes tried)"
    return f"{text}."


def limits(cell: Cell) -> str:
    """Return a cell in words. Its cap on features is no count, as a table may be narrower."""
    features = "all features" if cell.features == FULL else f"at most {counted(cell.features, 'feature')}"
    return f"{features} and {'all' if cell.samples == FULL else f'{cell.samples:,}'} training samples"


def sizes_used(result: Result, dataset: str, model: str | None = None) -> str:
    """Return how many features and training samples a model had, or all ranked ones; or else the cell's limits."""
    assert result.options.cell is not None
    units = result.units
    models = result.standings.results.models.index if model is None else [model]
    fitted = (units["dataset"] == dataset) & (units["status"] == "ok") & units["model"].isin(models)
    sizes = units.loc[fitted, ["columns", "train_rows"]].dropna()
    if sizes.empty:
        return limits(result.options.cell)
    return f"{counted_range(sizes['columns'], 'feature')} and {counted_range(sizes['train_rows'], 'training sample')}"


def which_test(result: Result) -> list[str]:
    """Return a sentence on which claims rest on which test, if there are two."""
    standings = result.standings
    if standings.stricter is None or standings.stricter is standings.test:
        return []
    return [
        f"The frontier rests on the {TEST_NAMES[standings.test.name]}; ties with the best, and confirmed leads, on the "
        f"stricter {TEST_NAMES[standings.stricter.name]}."
    ]


def sentences(result: Result) -> list[str]:
    """Return who has the best mean scores, and how sure that is."""
    datasets = len(result.standings.results.datasets)
    if datasets == 1:
        return _one_dataset(result)
    lead = _best_scores(result) if datasets < FEWEST_DATASETS_FOR_INTERVALS else _highest_elo(result)
    return [*lead, *_irreplaceable(result), *_against_chance(result)]


def _one_dataset(result: Result) -> list[str]:
    scores = result.standings.earned_scores
    if scores.empty:
        return ["No model can be recommended, as each has failed fits."]
    best, others, leaders = scores.iloc[0], scores.iloc[1:], result.standings.best_earned["model"]
    decimals = decimals_for(result.standings.scores["mean_score"])
    score = f"mean {metric_label(best['metric'])} {number(best['mean_score'], decimals)}"
    if len(result.standings.ranked_scores) == 1:
        sentences = [f"{best['model']} is the only ranked model, with {score}."]
    else:
        sentences = [f"{listed(leaders)} {'share the best score' if len(leaders) > 1 else 'scores best'}: {score}."]
    was_tested_against = best["model"] == result.standings.ranked_scores["model"].iat[0]
    if was_tested_against and others["tied_with_best"].notna().any():
        tied = others["model"][others["tied_with_best"].fillna(False)]
        sentences.append(
            f"These data cannot tell {best['model']} from {listed(tied)}."
            if len(tied)
            else f"Its lead over the other ranked models passes the {TEST_NAMES[result.settings['stricter_test']]}."
        )
    trend = more_samples(result, best["dataset"], best["model"])
    return [*sentences, *passed_over(result), *_against_chance(result), *trend]


def more_samples(result: Result, dataset: str, model: str) -> list[str]:
    """Return a sentence on whether a model was still gaining from more samples, if the results have a curve."""
    width = result.options.cell and result.options.cell.features
    cells = [str(cell) for cell in result.result_set.cells if cell.features == width]
    if len(cells) < 2:
        return []
    try:
        trends = result.trends(cells).dropna()
    except UserError:  # no two of those cells differ in true size
        return []
    sentences = []
    for row in trends[(trends["model"] == model) & (trends["dataset"] == dataset)].itertuples():
        decimals = decimals_for(result.standings.scores["mean_score"])
        gain, low, high = (number(value, decimals) for value in (row.gain, row.low, row.high))
        sentences.append(
            f"From {row.from_size:,} to {row.to_size:,} training samples, {row.model} {_TRENDS[row.trend]} "
            f"(gain {gain}, {interval_name(result.options.alpha)} {low} to {high})."
        )
    return sentences


def _best_scores(result: Result) -> list[str]:
    best = with_marks(result, result.standings.best_earned)
    bests = listed(f"{' = '.join(rows['model'])} on {name}" for name, rows in best.groupby("dataset"))
    said = [f"The best mean scores: {bests}."] if bests else []
    return said + passed_over(result)


def _highest_elo(result: Result) -> list[str]:
    board, standings = result.leaderboard, result.standings
    if (lead := elo_lead(standings)) is None:
        ranked = board["model"][board["datasets"] > 0]
        if len(ranked) == 1:
            return [f"{ranked.iat[0]} is the only ranked model, so there is nothing to rate it against."]
        return ["No model has an Elo rating, as too few of them share a dataset."]
    names = marked(result)
    level, close, untested = ([names[name] for name in models] for models in lead)
    among = " of the models that could be rated" if board["elo"].count() < (board["datasets"] > 0).sum() else ""
    sentences = [f"{listed(level)} {'share' if len(level) > 1 else 'has'} the highest Elo{among}."]
    if close:
        sentences.append(
            f"With other datasets like these, {level[0]} might not lead {listed(close)}: "
            "the 95% interval of the difference includes zero."
        )
    if untested:
        sentences.append(f"There are too few datasets with results to judge its lead over {listed(untested)}.")
    if not (close or untested):
        sentences.append("Its lead over every other rated model holds when the datasets are resampled.")
    if standings.results.imputed.any():
        sentences.append("Those ratings count imputed results as if they were measured.")
    if failing := [name for name in lead.leaders if name in result.standings.failed_fits()]:
        sentences.append(f"A constant prediction stands in for the failed fits of {listed(failing)}.")
    return sentences


def _irreplaceable(result: Result) -> list[str]:
    standings = result.standings
    if not standings.test.can_reject().any() or standings.results.present.any(0).sum() < 2:
        return []
    earned = with_marks(result, standings.earned_frontier)
    crowns, test = earned[earned["status"] == "irreplaceable"], TEST_NAMES[standings.test.name]
    beside = []
    if standings.test is not standings.papers and standings.papers.can_reject().any():
        count = (earned["paper_status"] == "irreplaceable").sum()
        where = counted(count, "dataset") if count else "none"
        beside = [f"By the paper's Wilcoxon test, which often sees a false lead, there is one on {where}."]
    if crowns.empty:
        return [f"By the {test}, no model is irreplaceable on any dataset.", *beside]
    sentence = (
        f"By the {test}, there is an irreplaceable model on {len(crowns)} of {len(standings.results.datasets)} datasets"
    )
    if standings.stricter is None or standings.stricter is standings.test:
        return [f"{sentence}: {_crowned(crowns)}.", *beside]
    confirmed = crowns[crowns["confirmed"].fillna(False)]
    stricter = f"The stricter {TEST_NAMES[standings.stricter.name]} confirms"
    if confirmed.empty:
        return [f"{sentence}: {_crowned(crowns)}. {stricter} none of those."]
    return [f"{sentence}. {stricter} {len(confirmed)} of those: {_crowned(confirmed)}."]


def _crowned(crowns: pd.DataFrame) -> str:
    by_model = sorted(crowns.groupby("model")["dataset"], key=lambda pair: -len(pair[1]))
    return listed(f"{model} (on {listed(names, most=3)})" for model, names in by_model)


def _against_chance(result: Result) -> Iterator[str]:
    found, several = unproven(result.standings, result.result_set), len(result.standings.results.datasets) > 1
    for (rival, words), (too_few, claim) in product(_RIVALS.items(), _CLAIMS.items()):
        if names := listed(one.dataset for one in found if (one.rival, one.too_few_groups) == (rival, too_few)):
            yield f"On {names}, {claim} {words}." if several else f"{capitalised(claim)} {words}."


def placement(result: Result, model: str) -> list[str]:
    """Return sentences on where a model ranks and what it adds to the frontier, or none if it is not ranked."""
    board = result.leaderboard[result.leaderboard["datasets"] > 0].set_index("model")
    if model not in board.index or result.is_spoilt:
        return []
    if len(result.standings.results.datasets) == 1:
        by = f"mean {metric_label(result.standings.ranked_scores['metric'].iat[0])}"
    else:
        row, datasets = board.loc[model], len(result.standings.results.datasets)
        value = "which the data do not pin down" if row["elo_is_bound"] else rating(row["elo"])
        by = f"Elo ({value})"
        if row["datasets"] < datasets:
            by += f", with results on {row['datasets']} of {datasets} datasets"
    place = places(result.standings)
    said = (
        [f"{marked(result)[model]} takes place {place[model]:.0f} of {len(place)} by {by}."] if model in place else []
    )
    if not result.standings.test.can_reject().any():
        return said
    effects = result.contribution(model)
    counts, extended = effects["effect"].value_counts(), effects[effects["effect"] == "extends"]
    said.append(
        f"Of {counted(len(effects), 'dataset')}, it extends the frontier on {len(extended)}, reaches it on "
        f"{counts.get('reaches', 0)} and misses it on {counts.get('misses', 0)}."
    )
    if len(extended) and (stricter := result.standings.stricter) and stricter is not result.standings.test:
        confirmed = extended["dataset"][extended["confirmed"].fillna(False)]
        said.append(f"The {TEST_NAMES[stricter.name]} confirms its lead on {listed(confirmed) or 'none of them'}.")
    return said
