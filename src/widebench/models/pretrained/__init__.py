"""Tabular foundation models, each through its makers' package, and AutoGluon, which draws on several of them."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from widebench.errors import counted
from widebench.models.builtin import BuiltinModel, for_tasks
from widebench.models.requirements import WeightFile, hub_file
from widebench.models.spec import Workload
from widebench.protocol.grid import FULL, REFERENCE_CELL, Cell, main_cell
from widebench.tasks import TASKS, TaskName

WIDE_RELEASES = "https://github.com/not-a-feature/TabPFN-Wide/releases"

TABICL_FILES = {
    "classification": hub_file("jingang/TabICL", "tabicl-classifier-v2-20260212.ckpt"),
    "regression": hub_file("jingang/TabICL", "tabicl-regressor-v2-20260212.ckpt"),
}
TABDPT_FILE = hub_file("Layer6/TabDPT", "tabdpt1_2.safetensors")
NORI_FILE = hub_file("Synthefy/Nori-30M", "nori.pt", "nori-30m")
TABDPT_PACKAGE = "tabdpt>=1.2,<1.3"  # each release reads only its own checkpoint, and the paper's is 1.2
TABPFN_PACKAGE = "tabpfn>=10.5,<11"
_UNSEEN_COLUMNS = "TabPFN's 8 estimators saw only some of the columns of a wide table"


def _adapter(module: str, task: TaskName, seed: int, *, folder: Path, **parameters: Any) -> Any:
    settings = {name: value for name, value in parameters.items() if name not in TASKS}
    adapter = import_module(f"widebench.models.pretrained.{module}")
    return adapter.estimator(task, seed, folder / parameters[task], **settings)


def _foundation(
    name: str, module: str, seconds: Callable[[Workload], float], extra: str = "foundation", **facts: Any
) -> BuiltinModel:
    """Return a model that does each task for which its parameters name a checkpoint."""
    return BuiltinModel(
        name=name,
        family="foundation",
        holds_rows=True,
        makers=for_tasks(partial(_adapter, module), [task for task in TASKS if task in facts["parameters"]]),
        library="torch",
        requires=(*facts.pop("requires"), "torch"),
        extra=extra,
        gpu="exclusive",
        seconds=seconds,
        memory=facts.pop("memory", lambda work: 5e8 + 4e3 * work.values),
        **facts,
    )


def _attention(a_value: float, most_columns: float = float("inf")) -> Callable[[Workload], float]:
    """Return a guess at a fit's seconds on one core, which serves until the first fit is timed."""
    return lambda work: 2 + a_value * work.rows * min(work.columns, most_columns)


def _covering(a_value: float) -> Callable[[Workload], float]:
    """Return that guess for estimators of 500 columns each: 8 of them, or enough for every column."""
    return lambda work: 2 + a_value * work.rows * max(min(work.columns, 500), work.columns / 8)


def _from_prior_labs(generation: str, path: Path) -> None:
    """Download through their own client, which asks for the licence to be accepted where there is one to accept."""
    from tabpfn.constants import ModelVersion
    from tabpfn.model_loading import download_model

    which: Any = "regressor" if "-regressor-" in path.name else "classifier"
    if (errors := download_model(path, version=ModelVersion(generation), which=which, model_name=path.name)) != "ok":
        raise errors[0]


def _tabpfn_file(generation: str, repository: str, name: str) -> WeightFile:
    return WeightFile(name, f"https://huggingface.co/Prior-Labs/{repository}", partial(_from_prior_labs, generation))


def _tabpfn(name: str, classifier: WeightFile, regressor: WeightFile, **facts: Any) -> BuiltinModel:
    files = classifier, regressor
    checkpoints = {"classification": classifier.name, "regression": regressor.name}
    parameters = {**checkpoints, "n_estimators": 8, "softmax_temperature": 0.9}
    return _foundation(name, "tabpfn", requires=(TABPFN_PACKAGE,), weights=files, parameters=parameters, **facts)


def _from_wide_releases(path: Path) -> None:
    from torch.hub import download_url_to_file

    download_url_to_file(f"{WIDE_RELEASES}/download/v{version('tabpfnwide')}/{path.name}", str(path))


def _tabpfn_wide(size: str, estimators: int) -> BuiltinModel:
    file = WeightFile(f"tabpfn-wide-v2-{size}.pt", WIDE_RELEASES, _from_wide_releases)
    return _foundation(
        f"tabpfn-wide-{size}",
        "tabpfn_wide",
        _attention(2e-3 * estimators),
        summary=f"TabPFN-Wide, trained on up to {size} features; {counted(estimators, 'estimator')}",
        released="2025-10",
        requires=("tabpfnwide>=0.4.1", "tabpfn==9.0.0"),
        extra="tabpfn-wide",
        licence="Prior Labs License 1.1",
        class_limit=10,
        weights=(file, _V2_CLASSIFIER),  # it builds TabPFN v2, then replaces the weights
        parameters={"classification": file.name, "n_estimators": estimators, "features_per_group": 1},
    )


_V2_CLASSIFIER = _tabpfn_file("v2", "TabPFN-v2-clf", "tabpfn-v2-classifier-finetuned-zk73skhh.ckpt")
_MITRA = {"classification": "mitra-classifier", "regression": "mitra-regressor"}
_TABFM = {"classification": "tabfm/classification", "regression": "tabfm/regression"}
_MODEL_FILES = ("config.json", "model.safetensors")

FOUNDATION = (
    _foundation(
        "mitra",
        "mitra",
        _attention(0.1),
        summary="Mitra, fine-tuned for 50 steps",
        method="Mitra, fine-tuned for up to 50 steps that were judged on {holdout}",
        released="2025-07",
        requires=("autogluon.tabular>=1.6.3,<1.7", "einx", "loguru", "transformers"),
        extra="autogluon",
        licence="Apache-2.0",
        feature_limit=500,
        class_limit=10,
        weights=tuple(hub_file(f"autogluon/{name}", file, name) for name in _MITRA.values() for file in _MODEL_FILES),
        parameters={**_MITRA, "n_estimators": 1, "fine_tune_steps": 50, "lr": 1e-4, "patience": 40},
    ),
    _tabpfn(
        "tabpfn-2",
        _V2_CLASSIFIER,
        _tabpfn_file("v2", "TabPFN-v2-reg", "tabpfn-v2-regressor-v2_default.ckpt"),
        seconds=_attention(4e-3),
        summary="RealTabPFN v2; 8 estimators",
        saw_real_tables=True,
        released="2025-01",
        licence="Prior Labs License",
        feature_limit=500,
        class_limit=10,
    ),
    _tabpfn(
        "tabpfn-2.5",
        _tabpfn_file("v2.5", "tabpfn_2_5", "tabpfn-v2.5-classifier-v2.5_default.ckpt"),
        _tabpfn_file("v2.5", "tabpfn_2_5", "tabpfn-v2.5-regressor-v2.5_default.ckpt"),
        seconds=_covering(4e-3),
        revision=2,
        faults={1: _UNSEEN_COLUMNS},
        summary="RealTabPFN v2.5; 8 estimators, or enough to see every column",
        saw_real_tables=True,
        released="2025-11",
        licence="non-commercial, gated",
        commercial_use=False,
        feature_limit=2_000,
        class_limit=10,
    ),
    _tabpfn(
        "tabpfn-3",
        _tabpfn_file("v3", "tabpfn_3", "tabpfn-v3-classifier-v3_default.ckpt"),
        _tabpfn_file("v3", "tabpfn_3", "tabpfn-v3-regressor-v3_default.ckpt"),
        seconds=_covering(2e-3),
        revision=2,
        faults={1: _UNSEEN_COLUMNS},
        summary="TabPFN v3; 8 estimators, or enough to see every column",
        released="2026",
        licence="non-commercial, gated",
        commercial_use=False,
        feature_limit=10_000,
        class_limit=160,
    ),
    _tabpfn_wide("8k", 1),
    _tabpfn_wide("5k", 3),
    _foundation(
        "tabfm",
        "tabfm",
        _attention(0.05),
        summary="TabFM v1.0; 32 estimators, every feature",
        released="2026-06",
        # 1.6 billion parameters are built in float32 before they are halved. Then each value, those of the test rows
        # too, is embedded in 256 numbers, of which attention along a row holds many copies.
        memory=lambda work: 7.5e9 + 1.6e4 * work.values,
        requires=("tabfm>=1.0.1",),
        licence="non-commercial",
        commercial_use=False,
        feature_limit=2_000,
        class_limit=10,
        weights=tuple(
            hub_file("google/tabfm-1.0.0-pytorch", f"{task}/{file}", "tabfm")
            for task in _TABFM
            for file in _MODEL_FILES
        ),
        parameters={**_TABFM, "n_estimators": 32, "feat_shuffle_method": "random", "max_num_features": None},
    ),
    _foundation(
        "tabdpt",
        "tabdpt",
        _attention(5e-4, 128),
        summary="TabDPT v1.2; 8 ensembles, principal components",
        saw_real_tables=True,
        released="2026-06",
        requires=(TABDPT_PACKAGE,),
        licence="Apache-2.0",
        feature_limit=2_500,
        weights=(TABDPT_FILE,),
        parameters={"classification": TABDPT_FILE.name, "regression": TABDPT_FILE.name, "n_ensembles": 8},
    ),
    _foundation(
        "tabicl",
        "tabicl",
        _attention(1e-3),
        summary="TabICL v2; 8 estimators",
        released="2026-02",
        requires=("tabicl>=2.2",),
        feature_limit=2_000,
        weights=tuple(TABICL_FILES.values()),
        parameters={
            **{task: file.name for task, file in TABICL_FILES.items()},
            "n_estimators": 8,
            "feat_shuffle_method": "latin",
        },
    ),
)

_V3_5 = _tabpfn_file("v3.5", "tabpfn_3_5", "tabpfn-v3.5-20260909.safetensors")
TABPFN_3_5 = _foundation(  # later than the paper. Its checkpoint serves both tasks, and brings its own settings.
    "tabpfn-3.5",
    "tabpfn",
    _covering(2e-3),
    summary="TabPFN v3.5; its makers' settings, with enough estimators to see every column",
    released="2026-09",
    requires=(TABPFN_PACKAGE,),
    licence="non-commercial, gated",
    commercial_use=False,
    feature_limit=20_000,
    class_limit=160,
    weights=(_V3_5,),
    parameters={"classification": _V3_5.name, "regression": _V3_5.name},
)


class AutoML(BuiltinModel):
    """A model that searches for as long as it is allowed, and so runs at few cells."""

    def within(self, seconds: float) -> Self:
        """Return the model with another time budget."""
        return replace(self, parameters={**self.parameters, "seconds": float(seconds)})

    def cells(self, asked: Collection[Cell]) -> Collection[Cell]:
        """Return the paper's two, or in a study that has neither, the one that the verdict is about."""
        return {REFERENCE_CELL, Cell(FULL, FULL)}.intersection(asked) or [main_cell(asked)]

    def seconds_allowed(self, timeout: float) -> float:
        return self.parameters["seconds"] + timeout  # it aims at its budget, and overruns it

    def expected_seconds(self, work: Workload) -> float:
        return min(self.parameters["seconds"], self.seconds(work))


def _autogluon(task: TaskName, seed: int, *, folder: Path, **settings: Any) -> Any:
    from widebench.models.pretrained.autogluon import AutoGluon

    files = {"tabicl": TABICL_FILES[task], "tabdpt": TABDPT_FILE, "nori": NORI_FILE}
    return AutoGluon(task, seed, {member: str(folder / file.name) for member, file in files.items()}, **settings)


AUTOGLUON = AutoML(
    name="autogluon",
    family="automl",
    holds_rows=True,
    role="reference",
    saw_real_tables=True,  # through its member TabDPT
    summary="The Extreme preset, for an hour: a reference, at two cells",
    method="AutoGluon's Extreme preset within a time limit, choosing among its members by {watched}",
    released="2026-08",
    library="autogluon.tabular",
    # Without a member's package or weights it would carry on, as a weaker model under the same name.
    requires=(
        "autogluon.tabular>=1.6.3,<1.7",
        "tabicl",
        TABDPT_PACKAGE,
        "synthefy-nori",
        "lightgbm",
        "catboost",
        "pytabkit",
        "torch",
    ),
    weights=(*TABICL_FILES.values(), TABDPT_FILE, NORI_FILE),
    extra="autogluon",
    licence="Apache-2.0",
    gpu="exclusive",
    memory=lambda work: 1e9 + 4e3 * work.values,
    makers=for_tasks(_autogluon),
    parameters={"preset": "extreme_quality", "seconds": 3600.0},
    seconds=lambda work: 120 + 1e-2 * work.values,
)
