"""Neural networks that are trained from scratch."""

from functools import partial
from typing import Any

from widebench.models.builtin import BuiltinModel, for_tasks
from widebench.tasks import TaskName

_PYTABKIT: dict[str, Any] = {
    "family": "neural",
    "library": "pytabkit",
    "requires": ("pytabkit>=1.8", "torch"),
    "extra": "neural",
    "licence": "Apache-2.0",
    "gpu": "shared",
}


def _mlp(task: TaskName, seed: int, *, most_epochs: int, **settings: Any) -> Any:
    from widebench.models.estimators.early_stopping import EarlyStopped
    from widebench.models.neural.mlp import Perceptron

    return EarlyStopped(partial(Perceptron, **settings), task, seed, most_epochs)


def _pytabkit(network: str, task: TaskName, seed: int, **settings: Any) -> Any:
    from widebench.models.neural.pytabkit_networks import HoldoutNetwork

    return HoldoutNetwork(network, task, seed, settings)


MLP = BuiltinModel(
    name="mlp",
    family="neural",
    summary="Four layers of 128, stopped early",
    method="a perceptron with four layers of 128, refitted for the number of epochs with the best {watched} on "
    "{holdout}",
    released="1986",
    library="torch",
    requires=("torch",),
    extra="neural",
    gpu="shared",
    makers=for_tasks(_mlp),
    memory=lambda work: 3e8 + 2.5e3 * work.columns + 40 * work.values,
    parameters={
        "layers": 4,
        "width": 128,
        "dropout": 0.1,
        "learning_rate": 3e-4,
        "weight_decay": 1e-6,
        "most_epochs": 1_000,
    },
    seconds=lambda work: 0.3 + 2e-3 * work.rows + 4e-6 * work.values,
)
# Beyond Appendix A, the settings of these two are those of AutoGluon's adapters, through which the paper ran them.
REALMLP = BuiltinModel(
    name="realmlp",
    summary="RealMLP-TD: three layers of 256, the best of 256 epochs",
    method="RealMLP-TD with three layers of 256, at the best of 256 epochs by {watched} on {holdout}",
    released="2024-07",
    makers=for_tasks(partial(_pytabkit, "RealMLP_TD")),
    memory=lambda work: 4e8 + work.columns * (3e4 + 400 * min(work.rows, 256)),
    parameters={"n_epochs": 256, "use_ls": False},
    seconds=lambda work: 5 + 0.01 * work.rows + 0.01 * work.columns + 2e-4 * work.values,
    **_PYTABKIT,
)
TABM = BuiltinModel(
    name="tabm",
    summary="TabM-mini: 32 subnetworks of width 512, stopped early",
    method="TabM-mini with 32 subnetworks of width 512, stopped early by {watched} on {holdout}",
    released="2024-10",
    makers=for_tasks(partial(_pytabkit, "TabM_D")),
    memory=lambda work: 4e8 + 7e5 * work.columns,
    parameters={
        "arch_type": "tabm-mini",
        "tabm_k": 32,
        "d_block": 512,
        "dropout": 0.1,
        "lr": 2e-3,
        "patience": 16,
        "num_emb_type": "pwl",
        "batch_size": "auto",
        "weight_decay": 3e-4,
        "gradient_clipping_norm": 1.0,
    },
    seconds=lambda work: 2 + 0.03 * work.rows + 1.5e-3 * work.values,
    **_PYTABKIT,
)
