"""The data and the model behind a run's results, found again and checked to be unchanged."""

from os import PathLike
from typing import TypeAlias

import pandas as pd

from widebench.data.dataset import Dataset
from widebench.data.toml_files import read_toml
from widebench.engine.changes import as_in_run
from widebench.errors import UserError, listed, require_known
from widebench.models.builtin import BuiltinModel
from widebench.models.pretrained import AutoML
from widebench.models.spec import ModelSpec
from widebench.report.terminal.printing import Terminal
from widebench.store.run import Run
from widebench.workflows.load import load
from widebench.workflows.run.datasets import DatasetLoader
from widebench.workflows.run.stored_models import builtin_behind, stored_model
from widebench.workflows.run.study import STUDY_FILE, read_study

Data: TypeAlias = Dataset | pd.DataFrame | str | PathLike[str]


def dataset_name(run: Run, name: str | None, data: Data | None) -> str:
    """Return the one of a run's datasets that is meant."""
    if name is not None:
        require_known("dataset", name, run.datasets)
        return name
    if len(run.datasets) == 1:
        return next(iter(run.datasets))
    if isinstance(data, Dataset) and data.name in run.datasets:
        return data.name
    raise UserError(f"{run.folder} has the datasets {listed(map(repr, run.datasets))}. Choose one with --dataset.")


def training_data(run: Run, name: str, data: Data | None, terminal: Terminal) -> Dataset:
    """Return the rows that took part in the run, from `data` or else from where its study file says."""
    if data is None:
        data = next((dataset for dataset in run.given_datasets if dataset.name == name), None)
    return as_in_run(run, name, data if isinstance(data, Dataset) else _read_again(run, name, data, terminal))


def _read_again(run: Run, name: str, data: Data | None, terminal: Terminal) -> Dataset:
    unknown = UserError(
        f"{run.folder} does not say where the data of {name} is, as happens when it was given in Python. "
        "Pass the same wb.Dataset as data=."
    )
    path = run.folder / STUDY_FILE
    if not (path.is_file() and read_toml(path, "study").get("datasets")):
        raise unknown
    study = read_study(path, {})
    study.datasets = [spec for spec in study.datasets if spec.dataset_name == name] or study.datasets
    if data is not None and len(study.datasets) == 1:
        assert not isinstance(data, Dataset)
        return load(data, **study.options_for(study.datasets[0]))
    try:
        found = next((dataset for dataset in DatasetLoader(study, terminal) if dataset.name == name), None)
    except UserError as error:
        raise UserError(
            f"The model is fitted again, so the data of {name} is needed. {error} If it has moved, name it with --data."
        ) from error
    if found is None:
        raise unknown
    return found


def run_model(run: Run, name: str, given: ModelSpec | None) -> ModelSpec:
    """Return the model that gave the run's results under this name, ready to be fitted."""
    base = given.base if given else builtin_behind(run, name)
    require_freezable(name, base)
    return stored_model(run, name, base)


def needs_weights(base: ModelSpec | None) -> bool:
    """Return whether a model depends on files of weights, which a model file does not hold."""
    return isinstance(base, AutoML) or (isinstance(base, BuiltinModel) and bool(base.weights))


def require_freezable(name: str, base: ModelSpec | None) -> None:
    """Raise `UserError` if no option would let the model be frozen."""
    if base and needs_weights(base):
        raise UserError(
            f"Model {name!r} cannot be frozen, as it depends on files of weights that a model file does not hold. "
            f"Choose another with --model, or fit wb.estimator({base.name!r}, ...) where it is to predict."
        )
