"""AutoGluon's own portfolio, with its pretrained members pointed at weights that are already here."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from autogluon.tabular import TabularPredictor
from autogluon.tabular.configs.hyperparameter_configs import get_hyperparameter_config
from autogluon.tabular.configs.presets_configs import tabular_presets_dict
from autogluon.tabular.models.tabdpt.tabdpt_turbo_model import TabDPTTurboModel
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from widebench.models.estimators.holdout import inner_folds
from widebench.models.faults import remedy_for_text
from widebench.models.neural.seeding import seeded
from widebench.models.spec import Device
from widebench.tasks import TaskName

_BAGS = 8  # as in the preset


class LocalTabDPT(TabDPTTurboModel):
    _checkpoint_filename = None  # so that it takes `model_weight_path`, and asks no hub


def portfolio(preset: str, checkpoints: dict[str, str]) -> dict[Any, Any]:
    members = get_hyperparameter_config(tabular_presets_dict[preset]["hyperparameters"])
    members[LocalTabDPT] = members.pop("TABDPT-TURBO")
    paths = {
        "TABICL": {"model_path": checkpoints["tabicl"], "allow_auto_download": False},
        "NORI": {"model_path": checkpoints["nori"]},
        LocalTabDPT: {"model_weight_path": checkpoints["tabdpt"]},
    }
    return {member: [settings | paths.get(member, {}) for settings in tried] for member, tried in members.items()}


class AutoGluon(BaseEstimator):
    def __init__(
        self, task: TaskName, seed: int, checkpoints: dict[str, str], device: Device, preset: str, seconds: float
    ) -> None:
        self.task = task
        self.seed = seed
        self.checkpoints = checkpoints
        self.device = device
        self.preset = preset
        self.seconds = seconds

    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        classes = int(y.max()) + 1 if self.task == "classification" else 0
        table = _frame(X).assign(target=y)
        if by_group := groups is not None and 1 < len(np.unique(groups)) < len(y):
            table["bag"] = inner_folds(len(y), y if classes else None, groups, _BAGS, self.seed).clip(0)
        self.predictor_ = TabularPredictor(
            "target",
            problem_type={0: "regression", 2: "binary"}.get(classes, "multiclass"),
            eval_metric="f1_macro" if classes else "root_mean_squared_error",
            path=self._new_folder(),
            groups="bag" if by_group else None,
            learner_kwargs={"label_count_threshold": 1, "random_state": self.seed},
        )
        with seeded(self.seed):
            self.predictor_.fit(
                table,
                presets=self.preset,
                hyperparameters=portfolio(self.preset, self.checkpoints),
                time_limit=self.seconds,
                num_cpus=torch.get_num_threads(),
                num_gpus=int(self.device == "cuda"),
                calibrate_decision_threshold=False,
                ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
            )
        self._refuse_machine_faults()
        return self

    def chosen_settings(self) -> dict[str, list[str]]:
        """Return the members that were trained, and those that AutoGluon passed over in silence, with its reasons."""
        trainer = self.predictor_._trainer
        trained = [_member(name) for name in self.predictor_.model_names() if not name.startswith("WeightedEnsemble")]
        failures = self.predictor_.model_failures()
        found = {
            "members": list(dict.fromkeys(trained)),
            "members skipped": [
                f"{_member(name)}: {why}" for name, why in trainer._models_skipped_by_constraint.items()
            ],
            # Only the kind of error, as its text could quote the data.
            "members failed": [f"{_member(row.model)}: {row.exc_type}" for row in failures.itertuples()],
        }
        return {name: entries for name, entries in found.items() if entries}

    def _refuse_machine_faults(self) -> None:
        """Raise if this machine cost it a member, as it would then be a weaker model under the same name."""
        for row in self.predictor_.model_failures().itertuples():
            if row.exc_type in ("ImportError", "ModuleNotFoundError"):
                raise ImportError(f"its member {_member(row.model)} cannot be loaded: {row.exc_str}")
            if remedy_for_text(row.exc_str):
                raise RuntimeError(f"its member {_member(row.model)} failed: {row.exc_str}")

    def predict(self, X: NDArray) -> NDArray:
        return self.predictor_.predict(_frame(X)).to_numpy()

    def predict_proba(self, X: NDArray) -> NDArray:
        return self.predictor_.predict_proba(_frame(X)).sort_index(axis=1).to_numpy()

    def _new_folder(self) -> str:
        """Return a folder for the predictor, which holds training rows, where a run cleans up after a killed fit."""
        self._folder = TemporaryDirectory(prefix="autogluon-", dir=os.environ.get("WIDEBENCH_SCRATCH"))
        return str(Path(self._folder.name, "predictor"))

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name not in ("predictor_", "_folder")}
        if hasattr(self, "predictor_"):
            archive = shutil.make_archive(f"{self._folder.name}/archive", "zip", self.predictor_.path)
            state["archive"] = Path(archive).read_bytes()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        archive = state.pop("archive", None)
        super().__setstate__(state)
        if archive:
            folder = self._new_folder()
            Path(f"{folder}.zip").write_bytes(archive)
            shutil.unpack_archive(f"{folder}.zip", folder)
            self.predictor_ = TabularPredictor.load(folder)


def _member(name: str) -> str:
    return name.partition("_BAG")[0]


def _frame(X: NDArray) -> pd.DataFrame:
    return pd.DataFrame(X).add_prefix("x")
