"""Each optional model as its own package's user would call it: an oracle for the adapters' results and times.

Every function takes training rows, their class codes or standardised values, query rows, a seed and the folder of
weights, and returns probabilities or values.
"""

from functools import partial

import numpy as np

from widebench.models.estimators.holdout import holdout_mask


def classifies(y):
    return y.dtype.kind == "i"


def outputs(model, y, queries):
    return model.predict_proba(queries) if classifies(y) else model.predict(queries)


def tabpfn(classifier, regressor, X, y, queries, seed, folder, n_estimators=8, temperature=0.9):
    from tabpfn import TabPFNClassifier, TabPFNRegressor

    kind, file = (TabPFNClassifier, classifier) if classifies(y) else (TabPFNRegressor, regressor)
    settings = {"n_estimators": n_estimators, "softmax_temperature": temperature, "ignore_pretraining_limits": True}
    return outputs(kind(model_path=folder / file, device="cpu", random_state=seed, **settings).fit(X, y), y, queries)


def tabpfn_wide(size, X, y, queries, seed, folder, n_estimators):
    from unittest.mock import patch

    from tabpfn.settings import settings
    from tabpfnwide.classifier import TabPFNWideClassifier

    with patch.object(settings.tabpfn, "model_cache_dir", folder):
        path = str(folder / f"tabpfn-wide-v2-{size}.pt")
        model = TabPFNWideClassifier(model_path=path, device="cpu", n_estimators=n_estimators, random_state=seed)
    return model.fit(X, y).predict_proba(queries)


def tabicl(X, y, queries, seed, folder, n_estimators=8):
    from tabicl import TabICLClassifier, TabICLRegressor

    model = (TabICLClassifier if classifies(y) else TabICLRegressor)(n_estimators, device="cpu", random_state=seed)
    model.set_params(model_path=folder / model.checkpoint_version, allow_auto_download=False)
    return outputs(model.fit(X, y), y, queries)


def tabdpt(X, y, queries, seed, folder):
    import torch
    from tabdpt import TabDPTClassifier, TabDPTRegressor

    kind = TabDPTClassifier if classifies(y) else TabDPTRegressor
    model = kind(model_weight_path=str(folder / "tabdpt1_2.safetensors"), device="cpu", verbose=False)
    torch.manual_seed(seed)
    model.fit(X, y)
    return (model.ensemble_predict_proba if classifies(y) else model.predict)(queries, seed=seed)


def tabfm(X, y, queries, seed, folder, n_estimators=32):
    from tabfm import TabFMClassifier, TabFMRegressor, tabfm_v1_0_0_pytorch

    task, kind = ("classification", TabFMClassifier) if classifies(y) else ("regression", TabFMRegressor)
    network = tabfm_v1_0_0_pytorch.load(task, str(folder / "tabfm"), device="cpu")
    return outputs(kind(network, n_estimators, max_num_features=None, random_state=seed).fit(X, y), y, queries)


def mitra(X, y, queries, seed, folder, fine_tune_steps=50):
    import torch
    from autogluon.tabular.models.mitra.sklearn_interface import MitraClassifier, MitraRegressor

    kind, name = (MitraClassifier, "mitra-classifier") if classifies(y) else (MitraRegressor, "mitra-regressor")
    held = holdout_mask(len(y), y if classifies(y) else None, None, seed)
    np.random.seed(seed)  # noqa: NPY002
    torch.manual_seed(seed)
    model = kind(hf_model=str(folder / name), device="cpu", seed=seed, fine_tune_steps=fine_tune_steps, verbose=False)
    model.fit(X[~held], y[~held], X[held], y[held])
    model.X, model.y = X, y
    return outputs(model, y, queries)


def pytabkit_network(name, settings, X, y, queries, seed, folder, **more):
    """With pytabkit's own stopping metric, which is the protocol's for regression."""
    import pytabkit
    import torch

    kind = getattr(pytabkit, f"{name}_{'Classifier' if classifies(y) else 'Regressor'}")
    held = holdout_mask(len(y), y if classifies(y) else None, None, seed)
    model = kind(device="cpu", random_state=seed, n_threads=torch.get_num_threads(), **settings | more)
    return outputs(model.fit(X, y, val_idxs=np.flatnonzero(held)), y, queries)


def catboost(X, y, queries, seed, folder, most_rounds=10_000):
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind, metric = (CatBoostClassifier, "TotalF1:average=Macro") if classifies(y) else (CatBoostRegressor, "RMSE")
    make = partial(kind, learning_rate=0.05, random_seed=seed, thread_count=1, allow_writing_files=False, verbose=False)
    held = holdout_mask(len(y), y if classifies(y) else None, None, seed)
    search = make(iterations=most_rounds, eval_metric=metric, early_stopping_rounds=300)
    search.fit(X[~held], y[~held], eval_set=(X[held], y[held]))
    return outputs(make(iterations=search.best_iteration_ + 1).fit(X, y), y, queries)


TABM = {"arch_type": "tabm-mini", "num_emb_type": "pwl", "batch_size": "auto", "weight_decay": 3e-4}
DIRECT = {
    "catboost": catboost,
    "realmlp": partial(pytabkit_network, "RealMLP_TD", {"use_ls": False}),
    "tabm": partial(pytabkit_network, "TabM_D", TABM | {"gradient_clipping_norm": 1.0}),
    "mitra": mitra,
    "tabpfn-2": partial(tabpfn, "tabpfn-v2-classifier-finetuned-zk73skhh.ckpt", "tabpfn-v2-regressor-v2_default.ckpt"),
    "tabpfn-2.5": partial(
        tabpfn, "tabpfn-v2.5-classifier-v2.5_default.ckpt", "tabpfn-v2.5-regressor-v2.5_default.ckpt"
    ),
    "tabpfn-3": partial(tabpfn, "tabpfn-v3-classifier-v3_default.ckpt", "tabpfn-v3-regressor-v3_default.ckpt"),
    "tabpfn-3.5": partial(tabpfn, *["tabpfn-v3.5-20260909.safetensors"] * 2, n_estimators="auto", temperature="auto"),
    "tabpfn-wide-8k": partial(tabpfn_wide, "8k", n_estimators=1),
    "tabpfn-wide-5k": partial(tabpfn_wide, "5k", n_estimators=3),
    "tabfm": tabfm,
    "tabdpt": tabdpt,
    "tabicl": tabicl,
}
