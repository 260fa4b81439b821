"""The tables that go with the verdict."""

from typing import Any

import pandas as pd

from widebench.analysis.benchmark.elo import ANCHOR_RATING, FEWEST_DATASETS_FOR_INTERVALS
from widebench.analysis.result import Result
from widebench.errors import counted, listed
from widebench.protocol.grid import parse_cell
from widebench.report.tables import TextTable
from widebench.report.verdict.labels import failures_note, marked, marks_note, model_labels
from widebench.report.wording import (
    ABSENT,
    TEST_NAMES,
    decimals_for,
    duration,
    metric_label,
    number,
    p_value,
    rating,
    yes_or_no,
)

STATUS_HEADINGS = {
    "irreplaceable": "Alone\nat top",
    "sufficient": "At\ntop",
    "redundant": "In\nbetween",
    "fallible": "Below\nmedian",
}


def scores_table(result: Result) -> TextTable:
    """Return one dataset's scores, each with its standing against the best."""
    scores, labels = result.standings.scores, model_labels(result)
    metric, decimals = metric_label(scores["metric"].iat[0]), decimals_for(scores["mean_score"])
    columns = {
        "Model": [labels[name] for name in scores["model"]],
        f"Mean {metric}": [number(value, decimals) for value in scores["mean_score"]],
        "SD": [number(value, decimals) for value in scores["sd"]],
    }
    note = f"Mean and standard deviation over {_folds(result)}.{failures_note(result)}"
    if scores["tied_with_best"].notna().any():
        columns["Against the best"] = scores["standing"].fillna(ABSENT).tolist()
        columns["p"] = [p_value(value) for value in scores["p_value"]]
        test = TEST_NAMES[result.settings["stricter_test"]]
        alpha = result.options.alpha
        note += f" Tied: the {test} finds no difference at alpha = {alpha:g}, which does not prove there is none."
        if result.options.holm:
            note += " Ties allow for Holm's correction."
        note += " p is not adjusted for the number of models."
    if scores["fit_seconds"].notna().any():
        columns["Time a fit"] = [duration(value) for value in scores["fit_seconds"]]
    return TextTable("Scores", pd.DataFrame(columns), frozenset(columns) - {"Model", "Against the best"}, note)


def _folds(result: Result) -> str:
    name, folds = result.standings.scores[["dataset", "folds"]].iloc[0]
    about = result.result_set.facts.get(name)
    if about and folds > about.folds and folds % about.folds == 0:
        return f"{about.folds} folds x {folds // about.folds} repeats"
    return counted(folds, "fold")


def score_matrix(result: Result) -> TextTable:
    """Return mean scores with models down and datasets across, for a handful of datasets."""
    labels = model_labels(result)
    models = [*result.leaderboard["model"], *result.references["model"]]
    columns = {"Model": [labels[name] for name in models]}
    for dataset, scores in result.standings.scores.groupby("dataset"):
        decimals = decimals_for(scores["mean_score"])
        marks = dict.fromkeys(scores["model"][scores["tied_with_best"].fillna(False)], "*")
        marks |= dict.fromkeys(result.standings.failed_fits(dataset), "!")
        texts = {row.model: number(row.mean_score, decimals) + marks.get(row.model, " ") for row in scores.itertuples()}
        title = f"{dataset}\n{metric_label(scores['metric'].iat[0])}"
        columns[title] = [texts.get(name, f"{ABSENT} ") for name in models]
    test = TEST_NAMES.get(result.settings["stricter_test"])
    note = f"* The best, or not told from it by the {test}." if test else ""
    if result.standings.failed_fits():
        note += " ! Some fits failed."
    note += failures_note(result)
    return TextTable("Mean scores", pd.DataFrame(columns), frozenset(columns) - {"Model"}, note.strip())


def scores_by_cell(result: Result) -> TextTable:
    """Return a row for each cell of one dataset, with its best model."""
    dataset, rows = result.standings.results.datasets.index[0], []
    about, decimals = result.result_set.datasets.loc[dataset], decimals_for(result.standings.scores["mean_score"])
    for (features, samples), frontier in result.grid_frontier().groupby(["features", "samples"], sort=False):
        best = result.varied(cell=parse_cell(f"{features}x{samples}"), anchor=None).standings.best_earned
        if len(best := best[best["dataset"] == dataset]):
            crowns = frontier.merge(best[["dataset", "model"]])
            alone = yes_or_no(crowns["confirmed"].any()) if result.standings.stricter else ABSENT
            score = number(best["mean_score"].iat[0], decimals)
            rows.append((str(features), str(samples), " = ".join(best["model"]), score, alone))
    score = f"Mean {metric_label(about.metric)}"
    fields = pd.DataFrame(rows, columns=["Features", "Samples", "Best", score, "Confirmed lead"])
    return TextTable("Over the grid", fields, frozenset({"Features", "Samples", score}))


def best_by_dataset(result: Result) -> TextTable:
    """Return a row for each dataset, with its best model and those tied with it."""
    rows, scores, ranked = [], result.standings.scores, result.standings.earned_scores
    everyone, records = scores.groupby("dataset").indices, list(ranked.itertuples())
    leaders_on = result.standings.best_earned.groupby("dataset")["model"].agg(list)
    names = marked(result)
    for dataset, positions in ranked.groupby("dataset").indices.items():
        models = [records[position] for position in positions]
        best, tested = models[0], [row for row in models if row.tied_with_best is not pd.NA]
        score = number(best.mean_score, decimals_for(scores["mean_score"].take(everyone[dataset])))
        leaders = leaders_on[dataset]
        rivals = listed((names[row.model] for row in tested if row.tied_with_best and row.model not in leaders), most=6)
        rivals = rivals or ("none" if tested else ABSENT)
        rows.append((dataset, " = ".join(names[name] for name in leaders), metric_label(best.metric), score, rivals))
    fields = pd.DataFrame(rows, columns=["Dataset", "Best", "Metric", "Mean", "Tied with the best"])
    test = TEST_NAMES.get(result.settings["stricter_test"])
    note = f"Ties are by the {test}." if test else ""
    if result.standings.results.failed.any():
        note += " A model is passed over on a dataset where any of its fits failed."
    return TextTable("The best on each dataset", fields, frozenset({"Mean"}), (note + marks_note(result)).strip())


def board_with_references(result: Result) -> pd.DataFrame:
    """Return the leaderboard, followed by the models that are not ranked."""
    parts = [part.astype(object) for part in (result.leaderboard, result.references) if len(part)]
    return pd.concat(parts, ignore_index=True)


def leaderboard_table(result: Result) -> TextTable:
    """Return Elo, the mean score and the frontier counts, where each can be given."""
    settings, standings, labels = result.settings, result.standings, model_labels(result)
    board = board_with_references(result)
    datasets = len(standings.results.datasets)
    anchor = "the mean" if settings["anchor"] == "mean" else settings["anchor"]
    notes = [f"Elo: 400 points are odds of 10 to 1 on a dataset, with {anchor} at 1000."]

    ratings = [_rating(row, result.leaderboard["elo"]) for row in board.to_dict("records")]
    columns = {"Model": [labels[name] for name in board["model"]], "Elo": ratings}
    if datasets >= FEWEST_DATASETS_FOR_INTERVALS:
        columns["95% interval"] = [_interval(row) for row in board.to_dict("records")]
    if (board["datasets"] < datasets).any():
        columns["Datasets"] = [str(count) for count in board["datasets"]]
    if board["mean_score"].notna().any():
        decimals = decimals_for(board["mean_score"].astype(float))
        columns[f"Mean\n{metric_label(settings['metric'])}"] = [
            number(value, decimals) for value in board["mean_score"]
        ]
        if (averaged := (standings.results.datasets["metric"] == settings["metric"]).sum()) < datasets:
            notes.append(f"The mean score is over the {averaged} of {datasets} datasets that have that metric.")
    if standings.test.can_reject().any():
        counts = {status: [number(count, 0) for count in board[status]] for status in STATUS_HEADINGS}
        beside, meaning = {}, ""
        if standings.test is not standings.papers and standings.papers.can_reject().any():
            beside = {status: board[f"paper_{status}"] for status in STATUS_HEADINGS}
            meaning = " In brackets are the paper's counts, by its Wilcoxon test, which often sees a false lead."
        elif standings.stricter and standings.stricter is not standings.test:
            beside = {"irreplaceable": board["confirmed"]}
            meaning = f" In brackets are the leads that the {TEST_NAMES[standings.stricter.name]} confirms."
        for status, others in beside.items():
            pairs = zip(counts[status], others, strict=True)
            counts[status] = [count if pd.isna(other) else f"{count} ({number(other, 0)})" for count, other in pairs]
        columns |= {STATUS_HEADINGS[status]: texts for status, texts in counts.items()}
        notes.append(
            f"The counts are datasets where, by the {TEST_NAMES[settings['test']]}, a model is irreplaceable: alone at "
            "the top; sufficient: at the top, alone or not; fallible: worse than the median model; "
            f"or redundant: between those.{meaning}"
        )
    if any(text.startswith("~") for text in columns["Elo"]):
        notes.append("~ marks a rating that the data do not pin down, as one side won every comparison.")
    note = " ".join(notes) + failures_note(result)
    return TextTable("Leaderboard", pd.DataFrame(columns), frozenset(columns) - {"Model"}, note)


def _rating(row: dict[str, Any], ranked: pd.Series) -> str:
    """Return a rating, or words for a model that won or lost every comparison, whose number would mean nothing."""
    if not row["elo_is_bound"]:
        return rating(row["elo"])
    is_reference = pd.isna(row["win_rate"])
    if row["win_rate"] == 0 or (is_reference and row["elo"] < ranked.mean()):
        return "below all"
    if row["win_rate"] == 1 or is_reference:
        return "above all"
    return f"~{rating(row['elo'])}"


def _interval(row: dict[str, Any]) -> str:
    if row["elo_is_bound"] or pd.isna(row["elo_low"]) or pd.isna(row["elo_low_is_bound"]):  # the latter for references
        return ABSENT
    if row["elo_low"] == row["elo_high"] == ANCHOR_RATING:
        return "anchor"
    low, high = rating(row["elo_low"]), rating(row["elo_high"])
    if row["elo_low_is_bound"]:
        return "unbounded" if row["elo_high_is_bound"] else f"{high} or less"
    return f"{low} or more" if row["elo_high_is_bound"] else f"{low} to {high}"
