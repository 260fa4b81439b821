"""The models, in tables that fit a terminal."""

import pandas as pd

from widebench.report.tables import TextTable, frame_table

_SHORT_TASKS = {"classification, regression, survival": "all", "classification, regression": "both"}
_SHORT_TASKS |= {"classification": "classes", "regression": "values"}
_NOTE = (
    "Tasks: both is classes and values, and all is survival too. "
    "Limits are the makers' and are exceeded on purpose: features as they are, classes by output codes. "
    "Sets for --models: standard, bio, paper."
)


def model_tables(models: pd.DataFrame) -> list[TextTable]:
    """Return the table of models and, if some are not ready, a table of what to run."""
    shown = models[["model", "family", "tasks", "feature_limit", "class_limit", "licence", "ready"]]
    shown = shown.rename(columns={"feature_limit": "features", "class_limit": "classes"})
    tables = [frame_table("Models", shown.assign(tasks=shown["tasks"].replace(_SHORT_TASKS)), _NOTE)]
    lacking = models.loc[~models["ready"], ["model", "next_step"]].rename(columns={"next_step": "run this"})
    if len(lacking):
        tables.append(frame_table("To make the others ready", lacking))
    return tables


def trial_tables(trials: pd.DataFrame) -> list[TextTable]:
    """Return the table of tiny fits and, if some failed, a table of why."""
    tables = [frame_table("Tiny fits on this machine", trials.drop(columns="problem"))]
    if len(failed := trials.loc[~trials["passed"], ["model", "problem"]]):
        tables.append(frame_table("What failed, and what to do", failed))
    return tables
