"""The blend, and its form without training rows, as the catalogue lists them."""

from functools import partial

from widebench.models.builtin import MOST_LANDMARKS, compiled_model, for_tasks, lazily
from widebench.models.spec import Workload
from widebench.models.trees import WIDE_FOREST
from widebench.tasks import TASKS, TaskName

_TARGETS: dict[TaskName, tuple[str, str]] = {
    "classification": (
        "the class indicators",
        "; a slope and intercepts, fitted on those held-out samples, gave the probabilities, and the class called was "
        "the one with the highest probability over a power (0 to 0.9) of its share of the training samples",
    ),
    "regression": ("the outcome", ""),
    "survival": (
        "the martingale residuals",
        "; Cox regression of those held-out samples on that mean gave the log hazard ratios",
    ),
}


def _method(task: TaskName, members: str) -> str:
    target, link = _TARGETS[task]
    return (
        f"a weighted mean of {members}, fitted to {target} after a log of any counts, abundances or intensities; the "
        "ridge regressions took the features standardised, centred, as ranks or, if they formed a smooth curve, as "
        "slopes, with equal weights and with weights by their relevance to the outcome; each fit's weight in the mean "
        f"fell with its squared residuals in {{folds}}, inside which the relevance was learned anew{link}"
    )


def _seconds(work: Workload) -> float:
    """Beyond a few million values, the blend spends little on each, as it screens columns and samples rows."""
    return 0.2 + 2.5e-4 * work.rows + 2e-8 * work.values + 1.5e-7 * min(work.values, 2e6)


_blend = partial(
    compiled_model,
    family="ensemble",
    library=WIDE_FOREST.library,
    uses_landmarks=True,
    predicts_likeliest_class=False,
    seconds=_seconds,
    memory=lambda work: 24 * work.values + work.rows * (3e4 + 80 * min(work.rows, MOST_LANDMARKS)),
)
BLEND = _blend(
    name="blend",
    revision=3,
    preference=2,
    holds_rows=True,
    summary="Ridge, kernels and a forest on several views of the features, weighted by inner folds",
    method={task: _method(task, "linear and radial-kernel ridge regressions and a random forest") for task in TASKS},
    makers=for_tasks(lazily("blend.weighing:Blend"), TASKS),
)
BLEND_NO_ROWS = _blend(
    name="blend-no-rows",
    preference=1,
    summary="The blend without its kernels, so that it holds no training rows",
    method={
        task: _method(task, "ridge regressions" + ("" if task == "regression" else " and a random forest"))
        for task in TASKS
    },
    makers=for_tasks(lazily("blend.weighing:Blend", holds_rows=False), TASKS),
)
