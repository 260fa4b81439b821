"""Which of a run's models is frozen: the winner, or the best tied model whose file holds no patient's row."""

from collections.abc import Callable

from widebench.analysis.cohort.choice import Choice
from widebench.data.findings import Answer, OpenQuestions, question
from widebench.frozen.card import Holds
from widebench.frozen.making import holds, would_hold
from widebench.models.refitting import Refitted
from widebench.store.run import Run
from widebench.workflows.analyze import Analysis
from widebench.workflows.frozen.recovering import needs_weights, require_freezable
from widebench.workflows.run.stored_models import builtin_behind

_WOULD_HOLD: dict[Holds, str] = {
    "rows": "predicts from the patients' rows",
    "values": "keeps many of the patients' values",
    "unknown": "is not widebench's, and may keep the patients' rows",
}


def without_rows(
    run: Run,
    analysis: Analysis,
    wanted: Choice,
    may_replace: bool,
    only_this_cell: bool,
    fit: Callable[[Choice], Refitted],
) -> tuple[Choice, Refitted, str | None]:
    """Return the wanted model, fitted, if its file would hold no patient's row.

    Otherwise return the best tied model that holds none if it `may_replace` that, with a line that says so.
    If there is none, raise `OpenQuestions`.
    """
    task = run.datasets[wanted.dataset].task
    ranked = [name for name, model in run.models.items() if model.role == "ranked"]
    held: dict[str, Holds] = {
        name: would_hold(base, task) if (base := builtin_behind(run, name)) else "unknown"
        for name in (*ranked, wanted.model)
    }
    acceptable = [wanted.model, *(wanted.rivals("tied") if may_replace else ())]
    candidates = [name for name in held if held[name] == "summaries"]
    while set(acceptable) & set(candidates):
        # Its estimate is corrected for the choice among all these, as if the others had not run.
        choice = wanted if wanted.model in candidates else analysis.choice(wanted.dataset, candidates, only_this_cell)
        if choice.model in acceptable:
            held[choice.model] = holds(refitted := fit(choice))
            if held[choice.model] == "summaries":
                return (
                    choice,
                    refitted,
                    None if choice is wanted else _replaced(run, wanted, held[wanted.model], choice),
                )
        candidates.remove(choice.model)
    require_freezable(wanted.model, builtin_behind(run, wanted.model))
    others = [name for name in wanted.comparisons["model"] if name in ranked and held[name] == "summaries"]
    raise _question(wanted.model, held[wanted.model], may_replace, others)


def _replaced(run: Run, wanted: Choice, held: Holds, choice: Choice) -> str:
    instead = f"so the best tied model that needs no rows is frozen: {choice.model}."
    to_see = f"For its page or its signature, give report or signature --model {choice.model}."
    if needs_weights(builtin_behind(run, wanted.model)):
        return f"The run's choice, {wanted.model}, cannot be kept in a file, {instead} {to_see}"
    return f"The run's choice, {wanted.model}, {_WOULD_HOLD[held]}, {instead} (--keep-rows undoes this.) {to_see}"


def _question(model: str, held: Holds, was_chosen: bool, others: list[str]) -> OpenQuestions:
    message = f"The model {model} {_WOULD_HOLD[held]}, so its file could disclose them."
    if was_chosen:
        message += " No model that does without them is tied with it."
    answers = [Answer("If the file goes only to people who may see the data", ("--keep-rows",))]
    if others:
        answers.append(Answer(f"To freeze {others[0]} in its place", ("--model", others[0]), ("--model",)))
    return OpenQuestions([question("holds_rows", message, *answers)])
