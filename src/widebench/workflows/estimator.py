"""A benchmarked model, to keep."""

import os
from typing import Any

from widebench.errors import UserError, require_known
from widebench.models.builtin import ModelSetup
from widebench.models.catalogue import SETS, named
from widebench.models.devices import choose_gpus
from widebench.models.estimators.checked import checked
from widebench.models.faults import MachineFault, one_line, remedy
from widebench.models.portfolio import AUTO
from widebench.models.pretrained import AutoML
from widebench.models.requirements import NO_TELEMETRY
from widebench.models.user import Model
from widebench.models.variants import split_steps
from widebench.report.terminal.printing import Terminal
from widebench.tasks import TASKS, TaskName


def estimator(
    name: str,
    task: TaskName,
    *,
    seed: int = 0,
    device: str = "auto",
    weights: str | os.PathLike[str] | None = None,
    automl_seconds: float = 3600,
) -> Any:
    """Return a model as it is benchmarked, preprocessing included, as an unfitted scikit-learn estimator.

    A built-in model's `fit` also takes `groups`, which its early stopping or tuning then keeps together.

    Parameters
    ----------
    name : str
        As `widebench models` lists it, or "file.py:name".
    task : {"classification", "regression", "survival"}
        A survival model is fitted to `dataset.y`. `predict` gives risks, and `predict_survival` their curves too.
    seed : int
    device : {"auto", "cpu", "cuda"}
    weights, automl_seconds
        As for `benchmark`.

    Examples
    --------
    >>> model = estimator("linear", "classification").fit([[1], [2], [8], [9]], ["low", "low", "high", "high"])
    >>> model.predict([[0], [10]]).tolist()
    ['low', 'high']
    """
    require_known("task", task, TASKS)
    require_known("device", device, ["auto", "cpu", "cuda"])
    if isinstance(name, str) and (members := SETS.get(split_steps(name)[0])):
        raise UserError(f"{name!r} is a set of models. Name one of them, such as {members[1]!r}.")
    if isinstance(name, str) and split_steps(name)[0] == AUTO:
        raise UserError(f"{name!r} chooses among several models in a run. Keep its choice with wb.freeze, or name one.")
    (model,) = named([name])
    if model.step_values.get("site"):
        raise UserError(f"Model {model.name!r} needs to know each sample's cohort. Keep it with wb.freeze.")
    if model.view:
        raise UserError(
            f"Model {model.name!r} gets some columns of a dataset, which a bare estimator cannot tell apart. "
            "Keep it with wb.freeze, or choose the columns yourself."
        )
    if task not in model.tasks:
        raise UserError(f"Model {model.name!r} does not do {task}. Choose another; 'widebench models' lists them.")
    model = ModelSetup(weights, say=Terminal().say).ready(model)
    if model.gpu:
        os.environ.update(NO_TELEMETRY)
    if isinstance(model, AutoML):
        model = model.within(automl_seconds)
    gpus = choose_gpus(device, [model])
    try:
        built = model.build(task, seed, "cuda" if gpus else "cpu")
    except Exception as error:
        if advice := remedy(error):
            raise MachineFault(f"Model {model.name!r} cannot be set up ({one_line(error)}). {advice}") from error
        raise
    return built if isinstance(model, Model) else checked(built).set_params(fills_limits=True)
