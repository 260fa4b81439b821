"""The blend of four models of different kinds, as the catalogue lists it."""

from typing import Any

from widebench.models.builtin import compiled_model, for_tasks
from widebench.models.kernel import WIDE_SVM
from widebench.models.linear import LASSO, RIDGE
from widebench.models.trees import WIDE_FOREST
from widebench.tasks import TASKS, TaskName

BLENDED = (RIDGE, LASSO, WIDE_SVM, WIDE_FOREST)
_BLENDED_OUTPUTS: dict[TaskName, str] = {
    "classification": "probabilities",
    "regression": "predictions",
    "survival": "log hazard ratios",
}


def _blend(task: TaskName, seed: int, members: str) -> Any:
    from widebench.models.estimators.blend import Blend

    named = (model for model in BLENDED if model.name in members.split(", "))
    return Blend(task, [model.makers[task](seed, **model.parameters) for model in named])


BLEND = compiled_model(
    name="blend",
    family="ensemble",
    revision=2,
    uses_landmarks=True,
    holds_rows=True,
    summary="The equal average of ridge-cv, lasso, wide-svm and wide-forest",
    method={
        task: f"the mean of the {outputs} of " + ", ".join(f"{one.name} ({one.describe(task)})" for one in BLENDED)
        for task, outputs in _BLENDED_OUTPUTS.items()
    },
    makers=for_tasks(_blend, TASKS),
    parameters={"members": ", ".join(model.name for model in BLENDED)},
    seconds=lambda work: sum(model.seconds(work) for model in BLENDED),
    memory=lambda work: sum(model.memory(work) for model in BLENDED if model.memory),
)
