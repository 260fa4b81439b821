"""The answer, in a few sentences and a table or two."""

from dataclasses import dataclass, field

from widebench.analysis.benchmark.elo import FEWEST_DATASETS_FOR_INTERVALS
from widebench.analysis.result import Result
from widebench.report.tables import TextTable
from widebench.report.verdict.advice import advice, doubts
from widebench.report.verdict.chosen import chosen_models, only_chosen
from widebench.report.verdict.estimate_tables import against_chance, comparisons_table, estimates_table
from widebench.report.verdict.features import where_features_add
from widebench.report.verdict.questions import answers, what_to_run_next
from widebench.report.verdict.statements import scope, sentences
from widebench.report.verdict.tables import leaderboard_table, score_matrix, scores_by_cell, scores_table
from widebench.report.wording import without_dataset

_MOST_RIVALS_SHOWN = 6  # so that the answer fits one screen
_WHERE_SPOILT = {
    "What to use": "No model can be recommended until that is dealt with.",
    "Score to quote": "None. A score from these folds could be far too good.",
}


@dataclass(frozen=True)
class Verdict:
    """What is said of an analysis. One cohort with predictions has `answers`, and the rest have `sentences`."""

    title: str
    scope: str
    alerts: list[str]  # they come first: what spoils the scores, and that the run is unfinished
    fixes: list[str]  # what was put right in the data
    tables: list[TextTable] = field(default_factory=list)
    sentences: list[str] = field(default_factory=list)
    answers: dict[str, str] = field(default_factory=dict)  # by their questions' headings
    next_step: str = ""

    @property
    def texts(self) -> list[str]:
        """All that it says, without the headings and the tables."""
        return [*self.alerts, *self.answers.values(), *self.sentences, *self.fixes]


def verdict(result: Result, run: str = ".", with_tables: bool = True) -> Verdict:
    """Return the words and the tables that suit the number of datasets. `run` is for the command to give next."""
    chosen = only_chosen(result)
    top = result.result_set.name, scope(chosen.at_its_cell if chosen else result), result.alerts, _fixes(result)
    if result.is_spoilt:
        return Verdict(*top, answers=_WHERE_SPOILT, next_step="Deal with that, and run again into a new folder.")
    if chosen:
        table = comparisons_table(chosen, _MOST_RIVALS_SHOWN)
        return Verdict(*top, [table], answers=answers(chosen), next_step=what_to_run_next(chosen, run))
    estimated = [*against_chance(result), *where_features_add(result)]
    tables = _tables(result) if with_tables else []
    return Verdict(*top, tables, [*advice(result), *sentences(result), *estimated, *doubts(result)])


def _tables(result: Result) -> list[TextTable]:
    datasets = len(result.standings.results.datasets)
    if datasets == 1:
        return [scores_table(result), *([scores_by_cell(result)] if len(result.result_set.cells) > 1 else [])]
    estimates = [estimates_table(each)] if (each := chosen_models(result)) else []
    if datasets < FEWEST_DATASETS_FOR_INTERVALS:
        return [*estimates, score_matrix(result), leaderboard_table(result)]
    return [leaderboard_table(result), *estimates]


def _fixes(result: Result) -> list[str]:
    names = result.stored.datasets.index
    said = [found.message for found in result.stored.findings("fix")]
    if len(names) == 1:
        return [without_dataset(message, names[0]) for message in said]
    return [] if result.has_many_datasets else said
