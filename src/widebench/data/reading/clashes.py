"""Reading options that are malformed or that cannot go together."""

from widebench.data.options import DatasetOptions
from widebench.data.reading.rows import Condition, compile_pattern
from widebench.errors import UserError, listed
from widebench.tasks import TASKS


def check_options(options: DatasetOptions) -> None:
    """Raise `UserError` for options that are malformed or that clash, before anything is read or fetched."""
    conditions_of(options)
    if options.group_pattern is not None:
        compile_pattern(options.group_pattern)
    if options.labels_sheet and options.labels is None:
        raise UserError("--labels-sheet needs --labels. Name the workbook there, even if it is the data's own.")
    _check_survival_options(options)
    check_covariates(options)
    of_measurements = ("group", "group_pattern", "cohort", "batch", "transform", "covariates", "blocks", "time")
    clashing = [name for name in of_measurements if getattr(options, name)]
    if options.smiles and clashing:
        raise UserError(
            "--smiles makes its own features and groups, and merges repeated structures. "
            f"Leave out {listed('--' + name.replace('_', '-') for name in clashing)}."
        )


def _check_survival_options(options: DatasetOptions) -> None:
    is_survival = options.task is not None and "time" in TASKS[options.task].outcome_options
    if not (options.time or options.event or options.event_value or is_survival):
        return
    if options.target:
        raise UserError(f"Survival takes --time and --event in the place of --target. Leave out {options.target!r}.")
    if not (options.time and options.event):
        raise UserError("Survival needs both --time, the follow-up time, and --event, whether the event was seen.")
    if options.time.casefold() == options.event.casefold():
        raise UserError(f"{options.time!r} is both the time and the event. Name a column for each.")
    if options.task and not is_survival:
        raise UserError(f"--time and --event make the task survival, not {options.task}. Leave out --task.")
    if options.classes or options.positive:
        raise UserError("Survival has no classes. Leave out --classes and --positive; --where chooses rows.")


def check_covariates(options: DatasetOptions) -> None:
    """Raise `UserError` if a covariate has another role."""
    roles = {name: getattr(options, name) for name in ("target", "time", "event", "group", "cohort")}
    for covariate in options.covariates or ():
        for role, column in roles.items():
            if column is not None and covariate.casefold() in {column.casefold(), *column.casefold().split(",")}:
                why = "No model is tested on one that it has seen. " if role in ("group", "cohort") else ""
                raise UserError(f"{covariate!r} is both the {role} and a covariate. {why}Leave it out of --covariates.")


def conditions_of(options: DatasetOptions) -> list[Condition]:
    """Return the conditions of --where, or raise `UserError` if one is malformed."""
    return [Condition.parse(text) for text in options.where or ()]
