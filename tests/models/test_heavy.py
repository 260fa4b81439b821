"""The models that need a large extra, through their real packages."""

import os
import pickle
import shutil
import socket
import subprocess
import sys
import weakref
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from direct_calls import DIRECT
from sklearn.metrics import f1_score
from support import cohort, needs, shared
from tiny_weights import BRIEF, FOUNDATION, failures, outputs, ready, write_weights

import widebench as wb
from widebench.engine.pool import LocalPool
from widebench.models.builtin import ModelSetup
from widebench.models.catalogue import BUILTIN
from widebench.models.devices import choose_gpus
from widebench.models.faults import remedy
from widebench.models.requirements import weights_folder
from widebench.models.spec import Workload

pytestmark = [pytest.mark.heavy, pytest.mark.filterwarnings("ignore::DeprecationWarning")]

FROM_SCRATCH = ["catboost", "mlp", "realmlp", "tabm"]
PUBLISHED_WEIGHTS = weights_folder(None)  # before each test gets a cache of its own


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return tmp_path_factory.mktemp("random weights")


@pytest.mark.parametrize("name", FROM_SCRATCH)
def test_the_contract(name, tiny):
    assert failures(ready(name, tiny)) == {}


@pytest.mark.parametrize("name", FOUNDATION)
def test_the_contract_on_random_weights_fails_only_to_learn(name, tiny):
    assert failures(ready(name, tiny), learning=False) == {}


@pytest.mark.parametrize("name", FOUNDATION)
def test_the_contract_on_published_weights(name):
    needs(name)
    if BUILTIN[name].absent_weights(PUBLISHED_WEIGHTS):
        pytest.skip("needs the published weights: run 'widebench models --fetch'")
    model = ModelSetup(PUBLISHED_WEIGHTS, offline=True).ready(BUILTIN[name])
    assert failures(model, LocalPool(1, choose_gpus("auto", [model]))) == {}


@pytest.fixture
def no_network(monkeypatch):
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError("no network in this test")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    yield
    assert attempts == []


@pytest.mark.usefixtures("no_network")
@pytest.mark.parametrize(
    ("name", "task"),
    [
        (name, task)
        for name in DIRECT
        for task in BUILTIN[name].tasks
        if task == "regression" or BUILTIN[name].library != "pytabkit"
    ],
)
def test_an_adapter_gives_what_its_package_gives_whatever_was_fitted_before(name, task, tiny):
    model = ready(name, tiny)
    data, other = (wb.load(cohort(70, 20, 3 * (task == "classification"), seed=seed), "y") for seed in (0, 1))
    X, queries = np.array(data.X[:50]), np.array(data.X[50:])
    y = data.truth[:50] if task == "classification" else (data.y[:50] - data.y[:50].mean()) / data.y[:50].std()

    ours = model.build(task, 3).fit(X, y)
    if model.weights:  # another fit on the same loaded network must not reach into this one
        outputs(model.build(task, 4).fit(other.X[:40, :9] * 5, other.truth[:40]), other.X[40:, :9])
    expected = DIRECT[name](X, y, queries, 3, tiny, **BRIEF.get(name, {}))
    assert np.ptp(expected, axis=0).min() > 1e-4
    np.testing.assert_allclose(outputs(ours, queries), expected, atol=2e-5)
    np.testing.assert_allclose(outputs(pickle.loads(pickle.dumps(ours)), queries), expected, atol=2e-5)


@pytest.mark.parametrize("name", [name for name in FOUNDATION if name != "mitra"])
def test_weights_are_read_once_in_a_process(name, tiny, tmp_path):
    needs(name)
    folder = shutil.copytree(write_weights(name, tiny), tmp_path / "weights")
    estimator = ready(name, folder).build("classification", 0)
    shutil.rmtree(folder)
    data = wb.load(cohort(), "y")
    assert estimator.fit(data.X, data.y).predict_proba(data.X).shape == (60, 2)


def test_a_run_records_the_weights_and_the_exceeded_limit_and_notices_other_weights(tiny, tmp_path):
    import hashlib

    needs("tabpfn-2")
    folder = shutil.copytree(write_weights("tabpfn-2", tiny), tmp_path / "weights")
    options = {"features": [20, "full"], "folds": 2, "repeats": 1, "jobs": 1, "weights": folder, "progress": False}
    data = wb.load(cohort(rows=24, columns=520), "y")
    run = wb.benchmark(data, ["tabpfn-2"], **options)
    units = run.units().query("model == 'tabpfn-2'")
    assert set(units["status"]) == {"ok"}
    assert units["over_feature_limit"].tolist() == [False, False, True, True]
    assert any("more features than" in warning for warning in wb.analyze(run).warnings)

    file = folder / BUILTIN["tabpfn-2"].weights[0].name
    assert run.models["tabpfn-2"].identity[f"SHA-256 of {file.name}"] == hashlib.sha256(file.read_bytes()).hexdigest()
    file.write_bytes(b"not a checkpoint")
    with pytest.raises(wb.UserError, match="SHA-256 of tabpfn-v2-classifier.* --refit tabpfn-2"):
        wb.benchmark(data, ["tabpfn-2"], **options)
    with pytest.raises(wb.UserError, match="cannot be set up"):  # and is not scored as a loss
        wb.benchmark(data, ["tabpfn-2"], refit="tabpfn-2", **options)


@pytest.mark.parametrize(
    ("name", "task"), [("tabpfn-2.5", "classification"), ("tabpfn-3", "regression"), ("tabpfn-3.5", "regression")]
)
def test_every_column_reaches_tabpfn_at_10000_features(name, task, tiny, monkeypatch):
    """Each column is known by its values, as they enter an estimator's own preprocessing."""
    model = ready(name, tiny)
    from tabpfn.preprocessing.pipeline_interface import PreprocessingPipeline

    seen, fit_transform = set(), PreprocessingPipeline.fit_transform

    def watched(pipeline, X, *arguments, **options):
        seen.update(column.astype(np.float32).tobytes() for column in np.asarray(X).T)
        return fit_transform(pipeline, X, *arguments, **options)

    def forgetting(estimator, X, y):  # only the last fit's estimators predict
        seen.clear()
        return fit(estimator, X, y)

    import tabpfn

    kind = tabpfn.TabPFNClassifier if task == "classification" else tabpfn.TabPFNRegressor
    fit = kind.fit
    monkeypatch.setattr(kind, "fit", forgetting)
    monkeypatch.setattr(PreprocessingPipeline, "fit_transform", watched)
    data = wb.load(cohort(12, 10_000, 2 * (task == "classification")), "y")
    fitted = model.build(task, 0).fit(data.X, data.y)
    assert seen == {column.tobytes() for column in data.X.T}
    assert 20 < model.artifacts(fitted)["estimators"] < 24  # of 500 columns each, less those that it adds


@pytest.mark.parametrize(
    ("built", "capability", "asked"), [(True, (8, 0), True), (False, (8, 9), False), (True, (7, 5), False)]
)
def test_tabdpt_asks_for_flash_attention_only_where_there_is_any(built, capability, asked, monkeypatch):
    needs("tabdpt")
    from widebench.models.pretrained import tabdpt

    monkeypatch.setattr("torch.backends.cuda.is_flash_attention_available", lambda: built)
    monkeypatch.setattr("torch.cuda.get_device_capability", lambda: capability)
    monkeypatch.setattr(tabdpt, "TabDPTClassifier", dict)
    assert tabdpt._loaded.__wrapped__("classification", "weights", "cuda")["use_flash"] == asked


@pytest.mark.parametrize("classes", [2, 0])
def test_mitra_short_of_memory_fails_and_never_uses_fewer_rows(classes, tiny, monkeypatch):
    model, data = ready("mitra", tiny), wb.load(cohort(60, 4, classes), "y")
    import torch
    from autogluon.tabular.models.mitra.sklearn_interface import Tab2D

    forward, contexts = Tab2D.forward, []

    def within(network, context, *others):
        contexts.append(context.shape[1])
        if context.shape[1] > room:
            raise torch.OutOfMemoryError
        return forward(network, context, *others)

    monkeypatch.setattr(Tab2D, "forward", within)
    room = 60
    model.build(data.task, 0).fit(data.X, data.y).predict(data.X)
    assert contexts[-1] == 60

    room, estimator = 20, model.build(data.task, 0)
    with pytest.raises(MemoryError):
        estimator.fit(data.X, data.y)
    # No room for the weights themselves. The list ends, so that endless tries would fail and not hang.
    monkeypatch.setattr(Tab2D, "from_pretrained", Mock(side_effect=[torch.OutOfMemoryError] * 100))
    with pytest.raises(MemoryError):
        estimator.fit(data.X, data.y)


def test_tabfms_memory_estimate_covers_what_its_network_allocates(monkeypatch):
    """At the published sizes, on tensors that have a shape and no data."""
    needs("tabfm")
    import torch
    from tabfm.src.pytorch.model import TabFM
    from torch.utils._python_dispatch import TorchDispatchMode

    live, peaks = weakref.WeakKeyDictionary(), []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            if torch.is_tensor(result := function(*args, **kwargs or {})) and not function.is_view:
                live[result.untyped_storage()] = result.untyped_storage().nbytes()
                peaks.append(sum(live.values()))
            return result

    # The kernels that PyTorch has for it never hold the whole matrix of attention.
    monkeypatch.setattr("torch.nn.functional.scaled_dot_product_attention", lambda query, *_, **__: query.clone())
    sizes = {"embed_dim": 256, "col_nhead": 4, "col_num_inds": 256, "row_nhead": 8, "row_num_cls": 8, "ff_factor": 4}
    work = Workload(rows=100, columns=10_000, classes=2, levels=100)
    with torch.device("meta"), torch.no_grad():
        network = TabFM(**sizes, col_num_blocks=3, row_num_blocks=3, icl_num_blocks=24, icl_nhead=8)
        weights = sum(parameter.nbytes for parameter in network.parameters())
        network.to(torch.bfloat16)
        # The stages that go by chunks need little, and would take long here.
        for stage in ("col_embedder", "col_embedder_2", "icl_predictor"):
            setattr(getattr(network, stage), "forward", lambda x, *_: x.clone())  # noqa: B010
        monkeypatch.setattr("tabfm.src.pytorch.model.MultiheadAttentionBlock._ff", lambda _, x: x.clone())
        X, y = torch.zeros(1, 2 * work.rows, work.columns), torch.zeros(1, 2 * work.rows)  # as with two folds
        with Watch():
            network(X, y, torch.tensor([work.rows]), torch.zeros(1, work.columns, dtype=torch.bool))
    assert weights + max(peaks) < BUILTIN["tabfm"].expected_bytes(work) < 1.5 * (weights + max(peaks))


IN_THE_OTHER_ENVIRONMENT = """
from pathlib import Path
from tiny_weights import write_weights
import widebench as wb

weights = write_weights("tabpfn-wide-8k", Path("weights"))
wb.benchmark(models="tabpfn-wide-8k", baseline="v1/release.zip", weights=weights, out="wide", jobs=1, device="cpu")
"""


def test_the_runs_of_two_environments_with_different_tabpfns_merge(tiny):
    needs("tabpfn-3.5")
    if not (older := Path(sys.prefix, "tabpfn-wide")).is_dir():
        pytest.skip("needs the older TabPFN: run 'make test-heavy'")
    cohort(24, 4).to_csv("c.csv", index=False)
    options = {"jobs": 1, "device": "cpu", "progress": False}
    wb.export(wb.benchmark(wb.load("c.csv", "y"), "knn", folds=2, repeats=1, **options), "v1", compact=True)
    weights = write_weights("tabpfn-3.5", tiny)
    wb.benchmark(models="tabpfn-3.5", baseline="v1/release.zip", weights=weights, out="new", **options)
    with pytest.raises(wb.UserError, match=r"tabpfn==9.0.0 .*\[tabpfn-wide\]"):
        wb.benchmark(models="tabpfn-wide-8k", baseline="v1/release.zip", **options)
    path = os.pathsep.join(map(str, [older, Path(__file__).parents[1], Path(wb.__file__).parents[1]]))
    subprocess.run([sys.executable, "-c", IN_THE_OTHER_ENVIRONMENT], env=os.environ | {"PYTHONPATH": path}, check=True)

    merged = wb.merge(["new", "wide"], "all")
    assert set(merged.units()["status"]) == {"ok"}
    assert set(wb.analyze(merged).leaderboard["model"]) == {"knn", "tabpfn-3.5", "tabpfn-wide-8k"}
    assert merged.models["tabpfn-wide-8k"].versions["tabpfn"] == "9.0.0"
    assert merged.models["tabpfn-3.5"].versions["tabpfn"].startswith("10.")


def test_the_checkpoints_are_those_that_tabpfn_itself_names():
    needs("tabpfn-2")
    from tabpfn.constants import ModelVersion
    from tabpfn.model_loading import ModelType, _get_model_source

    for name, version in {"tabpfn-2": "v2", "tabpfn-2.5": "v2.5", "tabpfn-3": "v3", "tabpfn-3.5": "v3.5"}.items():
        for file, kind in zip(BUILTIN[name].weights, ModelType, strict=False):
            source = _get_model_source(ModelVersion(version), kind)
            assert file.name in source.filenames
            assert file.origin.endswith(source.repo_id)


@pytest.mark.parametrize(
    ("name", "chosen"), [("catboost", ["rounds"]), ("mlp", ["epochs"]), ("realmlp", ["epochs"]), ("tabm", [])]
)
def test_the_steps_that_early_stopping_chose_are_kept(name, chosen, tiny):
    model, data = ready(name, tiny), wb.load(cohort(columns=4), "y")
    kept = model.artifacts(model.build(data.task, 0).fit(data.X, data.y))
    assert list(kept) == chosen
    assert all(1 <= steps <= 1_000 for steps in kept.values())


def test_pytabkit_stops_on_scikit_learns_macro_f1():
    needs("realmlp")
    import torch

    from widebench.models.neural.pytabkit_networks import MACRO_F1, Metrics

    torch.manual_seed(0)
    scores, truth = torch.randn(2, 30, 3), torch.randint(3, (2, 30, 1))
    expected = [1 - f1_score(y[:, 0], s.argmax(1), average="macro") for s, y in zip(scores, truth, strict=True)]
    np.testing.assert_allclose(Metrics.apply(scores, truth, MACRO_F1), expected, rtol=1e-6)


def test_torchs_own_out_of_memory_errors_are_recognised():
    needs("mlp")
    import torch

    from widebench.errors import is_out_of_memory

    with pytest.raises(RuntimeError) as on_the_cpu:
        torch.empty(2**50)
    assert is_out_of_memory(on_the_cpu.value)
    assert is_out_of_memory(torch.OutOfMemoryError())


def expression():
    return wb.load(shared("tables/tox171.parquet"), "target"), {"features": 120, "samples": 100}


def solubility():
    table = pd.read_parquet(shared("tables/aqsoldb.parquet"))
    # Most bits of a fingerprint are almost never set, so a random 120 would leave nothing to learn.
    commonest = table.filter(like="ecfp4").sum().nlargest(120).index
    return wb.load(table[[*commonest, "target"]], "target"), {"samples": 200}


@pytest.mark.parametrize("problem", [expression, solubility])
@pytest.mark.parametrize("name", FROM_SCRATCH)
def test_each_beats_the_constant_on_real_tables(name, problem):
    needs(name)
    data, cell = problem()
    run = wb.benchmark(data, [name], **cell, folds=3, repeats=1, jobs=1, device="cpu", progress=False)
    scores = run.scores().groupby("model")[["macro_f1", "r2"]].mean().sum(axis=1)
    assert scores[name] > scores["constant"] + 0.15


@pytest.mark.usefixtures("no_network")
def test_autogluon_fits_every_member_from_the_named_folder_and_can_be_kept(tiny, monkeypatch):
    needs("autogluon")
    from autogluon.tabular.configs.presets_configs import tabular_presets_dict

    # On a table this small, the preset would stop after its first member.
    monkeypatch.setitem(tabular_presets_dict["extreme_quality"], "callbacks", None)
    data = wb.load(cohort(rows=160, columns=4, classes=3, groups=4), "y", "patient")
    estimator = wb.estimator("autogluon", data.task, weights=write_weights("autogluon", tiny), device="cpu")
    predictor = estimator.fit(data.X[:120], data.y[:120], groups=data.groups[:120]).estimator_.predictor_
    assert predictor.model_failures().empty
    assert all(member in " ".join(predictor.model_names()) for member in ["TabICL", "TabDPT", "LightGBM"])
    assert estimator.score(data.X[120:], data.y[120:]) > 0.6  # by LightGBM, the one member with nothing random

    saved, expected = pickle.dumps(estimator), estimator.predict_proba(data.X)
    shutil.rmtree(predictor.path)
    np.testing.assert_allclose(pickle.loads(saved).predict_proba(data.X), expected, atol=1e-5)


def autogluon_fit(columns, tiny):
    data = wb.load(cohort(rows=24, columns=columns), "y")
    estimator = wb.estimator("autogluon", data.task, weights=write_weights("autogluon", tiny), device="cpu")
    return BUILTIN["autogluon"].artifacts(estimator.fit(data.X, data.y))


def test_autogluon_says_that_it_skips_tabicl_above_2000_features(tiny):
    needs("autogluon")
    kept = autogluon_fit(2_001, tiny)
    assert [name[:6] for name in kept["members"]] == ["TabDPT"]
    assert any(entry.startswith("TabICL") and "2000" in entry for entry in kept["members skipped"])


def test_autogluon_records_a_member_that_fails_and_stops_if_the_machine_is_to_blame(tiny, monkeypatch):
    needs("autogluon")

    def fail(*_, **__):
        raise error

    monkeypatch.setattr("autogluon.tabular.models.tabicl.tabicl_model.TabICLModel._fit", fail)
    error = KeyError("a patient's value")
    assert autogluon_fit(4, tiny)["members failed"] == ["TabICLv2: KeyError"]
    error = RuntimeError("CUDA error: no kernel image is available for execution on the device")
    with pytest.raises(RuntimeError, match="its member TabICLv2 failed") as caught:
        autogluon_fit(4, tiny)
    assert remedy(caught.value)


@pytest.mark.parametrize("classes", [2, 0])
def test_autogluon_is_a_reference_at_one_cell_on_a_short_budget(classes, tiny):
    needs("autogluon")
    data = wb.load(cohort(rows=48, columns=4, classes=classes, groups=4), "y", "patient")
    options = {"features": [2, "full"], "folds": 2, "repeats": 1, "jobs": 1, "device": "cpu", "progress": False}
    run = wb.benchmark(
        data, ["linear", "autogluon"], weights=write_weights("autogluon", tiny), automl_seconds=90, **options
    )
    units = run.units().query("model == 'autogluon'").fillna({"reason": ""})
    assert units[["features", "status", "reason"]].drop_duplicates().to_numpy().tolist() == [
        [2, "skipped", "cell"],
        ["full", "ok", ""],
    ]
    assert wb.analyze(run).references["model"].tolist() == ["autogluon", "constant"]
    assert not list(run.folder.rglob("autogluon-*"))


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("name", FROM_SCRATCH)
def test_a_form_predicts_as_its_estimator(name, classes, tiny):
    data = wb.load(cohort(60, 4, classes), "y")
    X = np.where(np.random.default_rng(0).random(data.X.shape) < 0.05, np.nan, data.X)
    fitted = ready(name, tiny).build(data.task, 0).fit(X[:48], data.y[:48])
    made = fitted.frozen().predict(X[48:])
    np.testing.assert_allclose(made.probabilities if classes else made.predicted, outputs(fitted, X[48:]), atol=1e-4)
