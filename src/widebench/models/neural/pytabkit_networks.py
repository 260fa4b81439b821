"""RealMLP and TabM, which keep the fit that was judged on the holdout."""

from typing import Any, Self

import numpy as np
import pytabkit
import torch
from numpy.typing import NDArray
from pytabkit.models.training.metrics import Metrics
from sklearn.base import BaseEstimator
from sklearn.impute import SimpleImputer

from widebench.models.estimators.early_stopping import ROUNDS_WITHOUT_A_HOLDOUT, holdout_error
from widebench.models.estimators.holdout import holdout_mask
from widebench.models.forms import Chain, Foreign, Form
from widebench.models.neural.seeding import seeded
from widebench.tasks import TaskName

MACRO_F1 = "1-macro_f1"
_their_metrics = Metrics.apply


def _with_macro_f1(y_pred: Any, y: Any, metric_name: str) -> Any:
    if metric_name != MACRO_F1:
        return _their_metrics(y_pred, y, metric_name)
    if y_pred.ndim == 3:  # several networks at once
        return torch.stack([_with_macro_f1(*pair, metric_name) for pair in zip(y_pred, y, strict=True)])
    truth = y.argmax(-1) if y.is_floating_point() else y.squeeze(-1)
    error = holdout_error(truth.cpu().numpy(), y_pred.detach().cpu().numpy(), y_pred.shape[-1])
    return torch.tensor(error, device=y_pred.device)


# pytabkit names its stopping metrics, lacks the protocol's, and has no way to be given another.
Metrics.apply = staticmethod(_with_macro_f1)


class HoldoutNetwork(BaseEstimator):
    def __init__(self, network: str, task: TaskName, seed: int, settings: dict[str, Any]) -> None:
        self.network = network
        self.task = task
        self.seed = seed
        self.settings = settings

    def fit(self, X: NDArray, y: NDArray, groups: NDArray | None = None) -> Self:
        classifies = self.task == "classification"
        settings = self.settings | {"val_metric_name": MACRO_F1 if classifies else "rmse"}
        self.imputer_ = SimpleImputer(strategy="mean", add_indicator=True)
        X = self.imputer_.fit_transform(X)
        if (holdout := holdout_mask(len(y), y if classifies else None, groups, self.seed)) is None:
            # TabM cannot train without rows to be judged on, so both are judged on the training rows.
            settings["n_epochs"] = settings.get("n_epochs", ROUNDS_WITHOUT_A_HOLDOUT)
            rows = {"X_val": X, "y_val": y}
        else:
            rows = {"val_idxs": np.flatnonzero(holdout)}
        kind = getattr(pytabkit, f"{self.network}_{'Classifier' if classifies else 'Regressor'}")
        with seeded(self.seed):
            self.network_ = kind(random_state=self.seed, n_threads=torch.get_num_threads(), **settings)
            self.network_.fit(X, y, **rows)
        return self

    def chosen_settings(self) -> dict[str, int]:
        """Return RealMLP's best epoch. TabM does not tell its own."""
        by_metric = (getattr(self.network_, "fit_params_", None) or {}).get("stop_epoch", {})
        return {"epochs": int(max(by_metric.values()))} if by_metric else {}

    def predict(self, X: NDArray) -> NDArray:
        return self.network_.predict(self.imputer_.transform(X))

    def predict_proba(self, X: NDArray) -> NDArray:
        return self.network_.predict_proba(self.imputer_.transform(X))

    def form(self) -> Form:
        predict = self.network_.predict_proba if self.task == "classification" else self.network_.predict
        return Chain((Foreign(self.imputer_.transform), Foreign(predict)))
