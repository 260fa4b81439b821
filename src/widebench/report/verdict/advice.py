"""What to use where no model is chosen from predictions, and what could be wrong."""

from collections.abc import Sequence

from widebench.analysis.benchmark import advice as decided
from widebench.analysis.benchmark import starting
from widebench.analysis.benchmark.elo import FEWEST_DATASETS_FOR_INTERVALS
from widebench.analysis.result import Result
from widebench.errors import counted, listed
from widebench.report.verdict.labels import marked
from widebench.report.wording import duration, filtering, lacking_blocks


def advice(result: Result) -> list[str]:
    """Return what to use, if the scores allow any advice."""
    results = result.standings.results
    datasets, models = len(results.datasets), results.present.any(0).sum()
    if models < 2:
        return []
    if datasets > 1:
        return _where_to_start(result)
    if decided.unproven(result.standings, result.result_set):
        return ["No model can be recommended on this evidence."]
    tied = decided.tied_with_best(result.standings)
    if len(tied) < 2:
        return [f"Use {name}." for name in tied]
    return [" ".join([f"Use any of {listed(tied, len(tied))}.", *quickest(result, tied)])]


def quickest(result: Result, models: Sequence[str]) -> list[str]:
    """Return a sentence that names the quickest of these models on one dataset, if their times can be compared."""
    found = decided.quickest(result.standings, result.result_set, models)
    return [f"The quickest is {found[0]}, at {duration(found[1])} a fit."] if found else []


def _where_to_start(result: Result) -> list[str]:
    """Return what to start with: for each task, as a model may do only some, or do better at one."""
    standings, modality, names = result.every_modality.standings, result.options.modality, marked(result)
    if len(standings.results.datasets) < FEWEST_DATASETS_FOR_INTERVALS:
        return []
    starts = {
        task: starting.where_to_start(standings, task, modality) for task in starting.tasks_of(standings, modality)
    }
    ahead = [
        f"{names[name]} ({measured} of {start.datasets.sum()})"
        for start in starts.values()
        for name, measured in start.passed_over.items()
    ]
    tasks_of: dict[str, list[str | None]] = {}
    for task, start in starts.items():
        if models := [names[name] for name in start.models]:
            tasks_of.setdefault(f"{'any of ' * (len(models) > 1)}{listed(models)}", []).append(task)
    if not tasks_of:
        return ["No rated model was measured on enough of these datasets to be recommended."] if ahead else []
    parts = [said if len(tasks) == len(starts) else f"{said} for {listed(tasks)}" for said, tasks in tasks_of.items()]
    text = f"With a new dataset like these, start with {'; '.join(parts)}."
    if others := len(standings.results.datasets) - len(result.standings.results.datasets):
        text += f" That gives some weight to the {counted(others, 'dataset')} of other modalities too."
    if ahead:
        text += f" Ahead of it, but measured on too few datasets to recommend: {listed(ahead, most=4)}."
    return [text]


def doubts(result: Result) -> list[str]:
    """Return what the checks of the data found or cannot see, and for one dataset the samples that lack something."""
    if not (facts := result.result_set.facts):
        return []
    shown = {name: facts[name] for name in result.standings.results.datasets.index}
    flagged = [name for name, about in shown.items() if any(found.severity != "info" for found in about.findings)]
    found_in = sum(
        any(one.action == "fix" or one.severity != "info" for one in about.findings) for about in shown.values()
    )
    if result.has_many_datasets and found_in:
        where = counted(found_in, "dataset")
        sentences = [f"The checks of the data put something right or warned on {where}; '--show findings' says what."]
    elif flagged:
        where = f" on {listed(flagged, most=3)}" if len(shown) > 1 else ""
        sentences = [f"The checks of the data raised warnings{where}: see below."]
    else:
        by_row = any(about.groups is None for about in shown.values())
        blind = "a batch effect, or samples from one person," if by_row else "a batch effect"
        found = "nothing else" if result.spoiling or result.result_set.findings("fix") else "no leak"
        sentences = [f"The quick checks found {found}, but they cannot see {blind} that the table does not record."]
    if len(shown) == 1 and (left_out := filtering(*shown.values())):
        sentences.append(f"Left out: {left_out}.")
    if len(shown) == 1 and (lacking := lacking_blocks(*shown.values())):
        sentences.append(f"{lacking}.")
    return sentences
