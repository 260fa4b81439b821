"""Tiny checkpoints of random weights, built with each package's own classes, under the published files' names.

They show that an adapter drives its package. Their scores mean nothing.
"""

import json
from dataclasses import asdict, replace
from importlib.resources import files

from support import needs

from widebench.engine.pool import LocalPool
from widebench.models.builtin import ModelSetup
from widebench.models.catalogue import BUILTIN
from widebench.workflows.contract import check_contract

SMALL_TABPFN = {"emsize": 16, "nlayers": 1, "nhead": 2}
TABPFN = {
    "tabpfn-2": ("tabpfn_v2", SMALL_TABPFN),
    # Only at this width does it use the columns' embeddings that its package stores, which every device shares.
    "tabpfn-2.5": ("tabpfn_v2_5", SMALL_TABPFN | {"emsize": 192, "num_thinking_rows": 2}),
    "tabpfn-3": (
        "tabpfn_v3",
        {"embed_dim": 16, "nlayers": 1, "dist_embed_num_blocks": 1, "feat_agg_num_blocks": 1, "decoder_head_dim": 8}
        | {"dist_embed_num_heads": 2, "feat_agg_num_heads": 2, "icl_num_heads": 2, "decoder_num_heads": 2}
        | {"dist_embed_num_inducing_points": 4, "feat_agg_num_cls_tokens": 2},
    ),
}
TABPFN["tabpfn-3.5"] = ("tabpfn_v3_5", TABPFN["tabpfn-3"][1] | {"icl_num_kv_heads_test": None})


def write_weights(name, folder):
    """Leaves the files that are there already."""
    import torch

    model = BUILTIN[name]
    if not all((folder / file.name).exists() for file in model.weights):
        folder.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(0)
        WRITERS[name](model, folder)
    return folder


def randomised(network, spread=0.3):
    """Several start with zeros in their output layers, and would then ignore the data."""
    import torch

    with torch.no_grad():
        for parameter in network.parameters():
            parameter.add_(spread * torch.randn_like(parameter))
    return network


def tabpfn_state(name, task):
    import torch
    from tabpfn.architectures import ARCHITECTURES
    from tabpfn.constants import ModelVersion
    from tabpfn.inference_config import InferenceConfig
    from tabpfn.model_loading import get_loss_criterion

    architecture, sizes = TABPFN[name]
    config = sizes | {"max_num_classes": BUILTIN[name].class_limit * (task == "classification"), "num_buckets": 50}
    parsed, _ = ARCHITECTURES[architecture].parse_config(config)
    network = ARCHITECTURES[architecture].get_architecture(parsed)
    # With more noise, v3 magnifies rounding and v3.5 ignores the rows. With less, v2's rounding hides its signal.
    state = dict(randomised(network, 0.3 if name == "tabpfn-2" else 0.1).state_dict())
    if task == "regression":
        bars = get_loss_criterion(parsed, estimator_type="regressor", regression_borders=torch.linspace(-4, 4, 51))
        state |= {f"criterion.{key}": value for key, value in bars.state_dict().items()}
    checkpoint = {"architecture_name": architecture, "config": asdict(parsed), "state_dict": state}
    if name.startswith("tabpfn-3"):  # whose checkpoints declare their own limits
        inference = InferenceConfig.get_default(task.replace("classification", "multiclass"), ModelVersion.V2_5)
        checkpoint["inference_config"] = asdict(inference) | {"MAX_NUMBER_OF_CLASSES": BUILTIN[name].class_limit}
    return checkpoint


def tabpfn(model, folder):
    import torch

    for task in model.tasks:
        torch.save(tabpfn_state(model.name, task), folder / model.parameters[task])


def tabpfn_for_both_tasks(model, folder):
    from tabpfn.checkpoint import save_as_safetensors

    save_as_safetensors(tabpfn_state(model.name, "classification"), folder / model.weights[0].name)


def tabpfn_wide(model, folder):
    import torch

    write_weights("tabpfn-2", folder)
    torch.save(tabpfn_state("tabpfn-2", "classification"), folder / model.parameters["classification"])


def tabicl(model, folder):
    import torch
    from tabicl._model.tabicl import TabICL

    sizes = {"embed_dim": 16, "col_num_inds": 4, "row_num_cls": 2, "num_quantiles": 19}
    sizes |= {f"{part}_{size}": n for part in ("col", "row", "icl") for size, n in (("num_blocks", 1), ("nhead", 2))}
    for task in model.tasks:
        config = sizes | {"max_classes": 10 * (task == "classification")}
        state = randomised(TabICL(**config)).state_dict()
        torch.save({"config": config, "state_dict": state}, folder / model.parameters[task])


def tabdpt(model, folder):
    from safetensors.torch import save_file
    from tabdpt.model import TabDPTModel

    same = {"enc_cell_dim": 4, "nhead": 2, "nlayers": 1, "y_encoder_dim": 4, "num_col_attn_layers": 1}
    same |= {"n_thinking_rows": 2, "regression_bin_count": 20, "regression_bin_min": -4, "regression_bin_max": 4}
    network = TabDPTModel(0, n_out=10, nhid=16, ninp=16, num_features=16, base_len=8, max_len=64, **same)
    sizes = {"max_num_classes": 10, "ff_dim": 16, "emsize": 16, "max_num_features": 16}
    sizes |= {"min_eval_context": 8, "max_eval_context": 64}
    config = json.dumps({"model": same | sizes, "training": {"dropout": 0}, "env": {}})
    save_file(randomised(network).state_dict(), folder / model.weights[0].name, {"cfg": config})


def tabfm(model, folder):
    from tabfm.src.pytorch.tabfm_v1_0_0 import TabFM_HF

    sizes = {"max_classes": 10, "col_num_blocks": 1, "row_num_blocks": 1, "icl_num_blocks": 1, "num_freq": 4}
    sizes["embed_dim"] = 16  # with narrower heads, a GPU would hold the whole matrix of attention
    for task in model.tasks:
        network = TabFM_HF(is_classifier=task == "classification", **sizes)
        network.cell_embedder.fourier_frequencies.normal_()
        randomised(network).save_pretrained(folder / model.parameters[task])


def mitra(model, folder):
    from autogluon.tabular.models.mitra.sklearn_interface import Tab2D

    for task in model.tasks:
        outputs = 10 if task == "classification" else 1
        network = Tab2D(16, outputs, 1, 2, task.upper(), use_pretrained_weights=False, path_to_weights="", device="cpu")
        randomised(network).save_pretrained(folder / model.parameters[task])


def autogluon(model, folder):
    import torch
    from synthefy_nori.utils.loading import build_model

    for member in ("tabicl", "tabdpt"):
        write_weights(member, folder)
    config = json.loads(files("synthefy_nori").joinpath("configs/model_base.json").read_text())
    config |= {"nlayers": 1, "mask_prediction": False}
    (path := folder / model.weights[-1].name).parent.mkdir()
    torch.save({"config": config, "state_dict": build_model(config).state_dict()}, path)


WRITERS = dict.fromkeys(TABPFN, tabpfn) | {"tabpfn-wide-8k": tabpfn_wide, "tabpfn-wide-5k": tabpfn_wide}
WRITERS |= {"tabicl": tabicl, "tabdpt": tabdpt, "tabfm": tabfm, "mitra": mitra, "autogluon": autogluon}
WRITERS["tabpfn-3.5"] = tabpfn_for_both_tasks
FOUNDATION = [name for name in WRITERS if name != "autogluon"]
# Fewer steps of the same kind, where a test does not depend on how well the model learns.
BRIEF = {
    "catboost": {"most_rounds": 400},
    "tabfm": {"n_estimators": 2},
    "mitra": {"fine_tune_steps": 2},
    "realmlp": {"n_epochs": 64},
    "tabm": {"n_epochs": 8},
}


def ready(name, folder, brief=True):
    needs(name)
    model = ModelSetup(write_weights(name, folder), offline=True).ready(BUILTIN[name])
    return replace(model, parameters={**model.parameters, **BRIEF.get(name, {})}) if brief else model


def failures(model, pool=None, learning=True):
    results = check_contract(model, pool or LocalPool(1))
    if not learning:  # random weights may also tell the classes apart under the wrong names
        results = results[~results["check"].str.startswith(("learns", "aligned"))]
    return dict(results.loc[~results["passed"], ["check", "problem"]].to_numpy())


def outputs(estimator, X):
    return estimator.predict_proba(X) if hasattr(estimator, "predict_proba") else estimator.predict(X)
