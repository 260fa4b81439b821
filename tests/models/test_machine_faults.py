"""A fault of the machine is never a model's loss, and `widebench models --try` finds it before a run."""

import errno
import hashlib
import json
import os
import signal
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from sklearn.dummy import DummyClassifier
from support import cohort

import widebench as wb
from widebench.models import devices
from widebench.models.builtin import ModelSetup
from widebench.models.catalogue import BUILTIN
from widebench.models.faults import remedy
from widebench.models.requirements import WeightFile

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"
NO_LIBOMP = "dlopen(lib_lightgbm.dylib, 0x0006): Library not loaded: @rpath/libomp.dylib"
QUICK = {"folds": 2, "repeats": 1, "jobs": 1, "out": "run", "progress": False}


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (RuntimeError(NO_KERNEL), "no code for this GPU"),
        (RuntimeError("CUDA error: uncorrectable ECC error encountered"), "nvidia-smi"),
        (RuntimeError("CUDA error: CUDA-capable device(s) is/are busy or unavailable"), "Another process"),
        (OSError(NO_LIBOMP), "brew install libomp"),
        (ValueError("XGBoost Library (libxgboost.dylib) could not be loaded. libomp.dylib for Mac OSX"), "brew"),
        (OSError("libgomp.so.1: cannot open shared object file: No such file or directory"), "libgomp1"),
        (OSError(errno.ENOSPC, "No space left on device"), "disk"),
    ],
)
def test_the_machines_faults_are_known_through_a_librarys_own_error(error, advice):
    wrapped = RuntimeError("fitting failed")
    wrapped.__cause__ = error
    assert advice in remedy(wrapped)


@pytest.mark.parametrize(
    "error",
    [
        RuntimeError("CUDA error: device-side assert triggered"),
        RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB"),
        FileNotFoundError(errno.ENOENT, "No such file"),
        ValueError("Input contains NaN"),
    ],
)
def test_a_models_own_failures_are_not_the_machines(error):
    assert remedy(error) is None


@pytest.fixture
def old_gpu(tmp_path, monkeypatch):
    """A PyTorch that lists two cards, and has no kernels for the second."""
    (tmp_path / "site").mkdir()
    (tmp_path / "site/torch.py").write_text(
        "from unittest.mock import MagicMock\n"
        "cuda = MagicMock(device_count=lambda: 2)\n"
        "def randn(*shape, device):\n"
        "    if device == 'cuda:1':\n"
        f"        raise RuntimeError({NO_KERNEL!r} + '\\nCompile with TORCH_USE_CUDA_DSA')\n"
        "    return MagicMock()\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(devices, "find_spec", lambda name: True)


@pytest.mark.usefixtures("old_gpu")
def test_a_gpu_without_kernels_stops_the_run_before_it_starts():
    model = wb.Model("network", DummyClassifier(), gpu="shared")
    with pytest.raises(wb.UserError, match="GPU 1: CUDA error: no kernel image.*V100.*--device cpu"):
        wb.benchmark(wb.load(cohort(), "y"), [model], **QUICK)
    assert not Path("run").exists()
    assert devices.choose_gpus("cuda:0", [model]) == ["0"]


def stricken(fault):
    class Stricken(DummyClassifier):
        def fit(self, X, y):
            if fault == "illegal instruction":
                os.kill(os.getpid(), signal.SIGILL)
            raise RuntimeError(fault)

    return wb.Model("stricken", Stricken())


def crashing_as_it_loads():
    return replace(BUILTIN["knn"], makers={"classification": lambda seed, k: os._exit(3)})


@pytest.mark.workers
@pytest.mark.parametrize(
    ("fault", "message"),
    [(NO_KERNEL, "no code for this GPU"), ("illegal instruction", "SIGILL"), (None, "status 3 while loading")],
)
def test_a_fault_in_a_worker_stops_the_run_and_leaves_the_units_to_do(fault, message, monkeypatch):
    if fault == "illegal instruction" and os.name != "posix":
        pytest.skip("sends a POSIX signal")
    monkeypatch.setitem(BUILTIN, "knn", crashing_as_it_loads())
    model = stricken(fault) if fault else "knn"
    with pytest.raises(wb.UserError, match=message):
        wb.benchmark(wb.load(cohort(), "y"), [model], **QUICK)
    assert set(wb.open_run("run").units().query("model != 'constant'")["status"]) == {"pending"}


@pytest.fixture
def no_libomp(monkeypatch):
    def load(seed, **_):
        raise OSError(NO_LIBOMP)

    monkeypatch.setitem(BUILTIN, "lightgbm", replace(BUILTIN["lightgbm"], makers={"classification": load}))


@pytest.mark.usefixtures("no_libomp")
def test_an_estimator_that_lacks_libomp_says_what_to_install():
    with pytest.raises(wb.UserError, match="brew install libomp"):
        wb.estimator("lightgbm", "classification")


@pytest.mark.workers
@pytest.mark.usefixtures("no_libomp", "old_gpu")
def test_trying_goes_through_every_model_and_says_what_to_do(cli, monkeypatch):
    monkeypatch.setitem(BUILTIN, "svm", replace(BUILTIN["svm"], requires=("no-such-library",), extra="neural"))
    monkeypatch.setitem(BUILTIN, "mlp", replace(BUILTIN["linear"], name="mlp", gpu="shared"))
    monkeypatch.setattr("widebench.engine.worker.NO_TELEMETRY", {"PYTHONPATH": ""})  # SciPy would probe that PyTorch
    outcome = cli("models", "--try", "lightgbm,svm,mlp,knn", "--format", "json")
    rows = {row["model"]: row for row in json.loads(outcome.out)["trials"]}
    assert outcome.code == 1
    assert [name for name, row in rows.items() if row["passed"]] == ["knn"]
    assert "brew install libomp" in rows["lightgbm"]["problem"]
    assert 'pip install ".[neural]"' in rows["svm"]["problem"]
    assert "no kernel image" in rows["mlp"]["problem"]


def test_trying_exits_with_1_only_if_a_fit_fails(cli):
    Path("mine.py").write_text("from sklearn.svm import SVC\nmodel = SVC(C=-1)\n")
    assert cli("models", "--try", "linear").code == 0
    outcome = cli("models", "--try", "linear,mine.py:model")
    assert outcome.code == 1
    assert "'C' parameter" in outcome.out


def test_weights_that_are_not_those_fetched_are_refused(tmp_path):
    file = WeightFile("sub/w.bin", "https://example.org", lambda path: path.write_bytes(b"whole"))
    model, setup = replace(BUILTIN["linear"], weights=(file,)), ModelSetup(tmp_path)
    setup.ready(model)
    assert (tmp_path / "sub/w.bin.sha256").read_text() == f"{hashlib.sha256(b'whole').hexdigest()}  w.bin\n"
    (tmp_path / "sub/w.bin").write_bytes(b"who")
    with pytest.raises(wb.UserError, match="not the file that was fetched.*w.bin.sha256"):
        setup.ready(model)
    (tmp_path / "sub/w.bin").unlink()
    assert setup.ready(model).weights_digests == {"sub/w.bin": hashlib.sha256(b"whole").hexdigest()}


def warnings_of(folder):
    return " ".join(wb.analyze(folder).warnings)


def test_a_run_from_a_faulty_adapter_opens_and_says_what_to_refit(monkeypatch):
    data, corrected = wb.load(cohort(), "y"), BUILTIN["tabpfn-3"]
    stand_in = replace(BUILTIN["linear"], name="tabpfn-3")
    monkeypatch.setitem(BUILTIN, "tabpfn-3", stand_in)
    wb.benchmark(data, ["tabpfn-3"], **QUICK)

    monkeypatch.setitem(BUILTIN, "tabpfn-3", replace(stand_in, revision=corrected.revision, faults=corrected.faults))
    assert "--refit tabpfn-3" in warnings_of("run")
    assert "only some of the columns" in warnings_of("run")
    wb.benchmark(data, ["tabpfn-3"], refit="tabpfn-3", **QUICK)
    assert "--refit" not in warnings_of("run")


def test_the_members_that_autogluon_went_without_are_named(monkeypatch):
    class Portfolio(DummyClassifier):
        def chosen_settings(self):
            return {"members": ["GBM"], "members skipped": ["TabICL: too wide"], "members failed": ["Nori: KeyError"]}

    stand_in = replace(BUILTIN["linear"], name="autogluon", makers={"classification": lambda seed: Portfolio()})
    monkeypatch.setitem(BUILTIN, "autogluon", stand_in)
    wb.benchmark(wb.load(cohort(), "y"), ["autogluon"], **QUICK)
    assert "such a table: TabICL in 2 units" in warnings_of("run")
    assert "failed: Nori in 2 units" in warnings_of("run")


def test_no_version_that_can_be_installed_is_one_that_a_model_refuses():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    for model in BUILTIN.values():
        # TabPFN-Wide has an environment of its own, in which its package pins TabPFN.
        beside = [name for name in extras if name != "foundation" or model.extra != "tabpfn-wide"]
        declared = [Requirement(text) for name in beside for text in extras[name]]
        for needed in map(Requirement, model.requires):
            for own in (one for one in declared if one.name == needed.name):
                assert set(needed.specifier) <= set(own.specifier), model.name
