"""What only a real GPU can show. Run it on a card that nothing else is using, and not in parallel."""

import gc
import json
import os
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from support import cohort, needs
from tiny_weights import FOUNDATION, failures, outputs, ready, write_weights

import widebench as wb
from widebench.datasets.access import Unavailable
from widebench.datasets.embeddings.esm import Esm
from widebench.engine.pool import LocalPool
from widebench.errors import is_out_of_memory
from widebench.models.catalogue import BUILTIN
from widebench.models.devices import choose_gpus, gpu_count
from widebench.tasks.predictions import in_batches

pytestmark = [pytest.mark.heavy, pytest.mark.filterwarnings("ignore::DeprecationWarning")]

NETWORKS = ["mlp", "realmlp", "tabm", *FOUNDATION]
ON_TABPFN_V2 = ["tabpfn-2", "tabpfn-wide-8k", "tabpfn-wide-5k"]
OPTIONS = {"repeats": 1, "device": "cuda:0", "progress": False}


@pytest.fixture(scope="module", autouse=True)
def gpus():
    if not gpu_count():
        pytest.skip("needs a GPU")
    return choose_gpus("cuda:0", [])


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return tmp_path_factory.mktemp("random weights")


@pytest.fixture
def torch():
    import torch

    yield torch
    torch.cuda.set_per_process_memory_fraction(1.0)
    torch.cuda.empty_cache()


@pytest.mark.parametrize("name", NETWORKS)
def test_the_contract(name, tiny, gpus):
    assert failures(ready(name, tiny), LocalPool(3, gpus), learning=name not in FOUNDATION) == {}


@contextmanager
def using_the_gpu(torch):
    allocations = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
    yield
    assert torch.cuda.memory_stats()["allocation.all.allocated"] > allocations


def draw_alike(torch, monkeypatch):
    """TabPFN v2 tells columns apart by seeded random numbers, which depend on the device and on the precision."""
    draw = torch.randn

    def alike(*size, generator=None, **options):
        if generator is None:
            return draw(*size, **options)
        return draw(*size, generator=torch.Generator().manual_seed(generator.initial_seed())).to(**options)

    monkeypatch.setattr(torch, "randn", alike)


@pytest.mark.parametrize(("name", "task"), [(name, task) for name in NETWORKS for task in BUILTIN[name].tasks])
def test_agreement_with_the_cpu(name, task, tiny, torch, monkeypatch):
    model = ready(name, tiny)
    if name in ON_TABPFN_V2:
        draw_alike(torch, monkeypatch)
    data = wb.load(cohort(300, 8, 3 * (task == "classification")), "y")
    X, y, queries = data.X[:200], data.y[:200], data.X[200:]
    on_cpu = outputs(model.build(task, 3, "cpu").fit(X, y), queries)
    assert np.ptp(on_cpu, axis=0).min() > 1e-3
    with using_the_gpu(torch):
        on_gpu = outputs(model.build(task, 3, "cuda").fit(X, y), queries)
    correlation = np.corrcoef((on_cpu - on_cpu.mean(0)).ravel(), (on_gpu - on_gpu.mean(0)).ravel())[0, 1]
    print(f"AGREE {name} {task}: correlation {correlation:.4f}, at most {np.abs(on_cpu - on_gpu).max():.2g} apart")
    # A network that is trained here draws other random numbers on a GPU. The others differ only in precision.
    assert correlation > (0.99 if name in FOUNDATION else 0.8)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_reference_cell_of_10000_features_and_100_samples(name, tiny, torch):
    """Some of CUDA's kernels have limits on a tensor's shape that the CPU's lack."""
    data = wb.load(cohort(125, 10_000), "y")
    fitted = ready(name, tiny).build("classification", 0, "cuda").fit(data.X[:100], data.y[:100])
    probabilities = fitted.predict_proba(data.X[100:])
    np.testing.assert_allclose(probabilities.sum(1), np.ones(25), atol=1e-2)
    assert np.ptp(probabilities[:, 0]) > 0


@pytest.mark.parametrize("classes", [2, 0])
def test_autogluon_fits_every_member(classes, tiny, torch, monkeypatch):
    needs("autogluon")
    from autogluon.tabular.configs.presets_configs import tabular_presets_dict

    # On a table this small, the preset would stop after its first member.
    monkeypatch.setitem(tabular_presets_dict["extreme_quality"], "callbacks", None)
    data = wb.load(cohort(160, 4, classes, groups=4), "y", "patient")
    estimator = wb.estimator("autogluon", data.task, weights=write_weights("autogluon", tiny), device="cuda")
    with using_the_gpu(torch):
        estimator.fit(data.X[:120], data.y[:120], groups=data.groups[:120])
    kept = BUILTIN["autogluon"].artifacts(estimator)
    assert "members failed" not in kept
    assert all(member in " ".join(kept["members"]) for member in ["TabICL", "TabDPT", "LightGBM"])
    assert ("Nori" in " ".join(kept["members"])) == (not classes)
    assert estimator.score(data.X[120:], data.y[120:]) > 0.6  # by LightGBM, the one member with nothing random


def test_esm_embeds_as_on_the_cpu():
    pytest.importorskip("transformers")
    try:
        on_cpu, on_gpu = (Esm("facebook/esm2_t6_8M_UR50D", None, device) for device in ("cpu", "auto"))
    except Unavailable as error:
        pytest.skip(str(error))
    assert (on_gpu.facts["device"], on_gpu.facts["precision"]) == ("cuda", "float16")
    rng = np.random.default_rng(0)
    # Enough for several batches, with padding, and with proteins of more than one chunk.
    lengths = [1, 1022, 1023, 2500, *rng.integers(20, 1000, 30)]
    sequences = ["".join(rng.choice([*"ACDEFGHIKLMNPQRSTVWY"], length)) for length in lengths]
    expected, found = (model.embed(sequences, lambda _: None) for model in (on_cpu, on_gpu))
    apart = np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1)
    print(f"ESM: at most {apart.max():.2g} of an embedding's length apart")
    assert apart.max() < 0.01


@contextmanager
def room_for(spare, torch):
    """PyTorch's limit is only on new blocks of memory, so first fill the gaps that earlier tests left in the old."""
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-9)
    filling = []
    for size in (2**24, 2**20 + 1, 2**20, 2**14, 1):  # it keeps tensors of up to a megabyte apart
        with suppress(torch.OutOfMemoryError):
            while True:
                filling.append(torch.empty(size, dtype=torch.uint8, device="cuda"))
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + spare) / torch.cuda.mem_get_info()[1])
    yield


@pytest.mark.parametrize("name", ["tabpfn-2.5", "tabpfn-wide-8k", "tabfm", "tabdpt", "tabicl", "mitra"])
def test_an_adapter_short_of_memory_predicts_the_same_in_smaller_batches(name, tiny, torch):
    data = wb.load(cohort(20_040, 60), "y")
    fitted = ready(name, tiny).build("classification", 0, "cuda").fit(data.X[:40], data.y[:40])
    fitted.predict_proba(data.X[:40])
    gc.collect()
    torch.cuda.reset_peak_memory_stats()
    expected = fitted.predict_proba(data.X[40:])
    with room_for((torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()) / 3, torch):
        refusals = torch.cuda.memory_stats()["num_ooms"]
        found = in_batches(fitted.predict_proba, data.X[40:])
    print(f"BATCHES {name}: at most {np.abs(found - expected).max():.2g} apart")
    assert torch.cuda.memory_stats()["num_ooms"] > refusals
    np.testing.assert_allclose(found, expected, atol=0.02)


@pytest.mark.parametrize("name", NETWORKS)
def test_an_adapter_with_no_memory_at_all_says_so(name, tiny, torch):
    data = wb.load(cohort(60, 30), "y")
    estimator = ready(name, tiny).build("classification", 0, "cuda")
    with room_for(0, torch), pytest.raises(Exception) as caught:  # noqa: PT011
        estimator.fit(data.X, data.y).predict_proba(data.X)
    assert is_out_of_memory(caught.value)


def witness(name, use, fitting=0.0, predicting=0.0, breaks=False):
    """A model that takes these shares of the card: to fit, and for each row that it predicts."""
    log = str(Path("fits.log").resolve())

    def take(share):
        import torch

        return torch.empty(int(share * torch.cuda.mem_get_info()[1]), dtype=torch.uint8, device="cuda")

    class Witness(DummyClassifier):
        def fit(self, X, y):
            import torch

            began = time.time()
            try:
                held = take(fitting)  # noqa: F841
                if breaks and not Path(log).exists():
                    torch.zeros(2, device="cuda")[torch.tensor([99], device="cuda")].item()
                time.sleep(3)
            finally:
                with Path(log).open("a") as file:
                    print(json.dumps([name, os.getpid(), began, time.time()]), file=file)
            return super().fit(X, y)

        def predict_proba(self, X):
            take(predicting * len(X))
            return super().predict_proba(X)

    return wb.Model(name, Witness(), gpu=use)


def run(*models, folds=2):
    units = wb.benchmark(wb.load(cohort(), "y"), list(models), folds=folds, out="run", **OPTIONS).units()
    fits = [json.loads(line) for line in Path("fits.log").read_text().splitlines()]
    return units.query("model != 'constant'"), fits


def test_shared_fits_that_do_not_fit_together_end_well_and_an_exclusive_one_is_alone():
    units, fits = run(witness("sharing", "shared", 0.6), witness("alone", "exclusive", 0.9), folds=3)
    assert units[["status", "device"]].drop_duplicates().to_numpy().tolist() == [["ok", "cuda"]]
    assert len(fits) > len(units)  # as some ran out of memory beside another
    for one in (fit for fit in fits if fit[0] == "alone"):
        assert all(other is one or other[3] <= one[2] or one[3] <= other[2] for other in fits)


def test_too_large_a_fit_fails_and_too_large_a_batch_is_halved():
    units, _ = run(witness("huge", "exclusive", 1.5), witness("batched", "exclusive", predicting=0.1))
    outcomes = units.fillna({"reason": "none"})[["model", "reason"]].drop_duplicates()
    assert dict(outcomes.to_numpy()) == {"huge": "out_of_memory", "batched": "none"}


def test_after_a_cuda_error_the_next_fit_has_a_new_process():
    units, fits = run(witness("breaks", "exclusive", breaks=True), folds=3)
    assert units["status"].tolist() == ["failed", "ok", "ok"]
    assert "device-side assert" in units["message"].iloc[0]
    assert fits[0][1] != fits[1][1] == fits[2][1]


def test_a_card_that_another_process_has_filled_is_no_loss(torch):
    held = torch.empty(int(0.8 * torch.cuda.mem_get_info()[1]), dtype=torch.uint8, device="cuda")
    with pytest.raises(wb.UserError, match="other processes hold"):
        run(witness("modest", "exclusive", 0.3))
    del held
    assert set(wb.open_run("run").units().query("model == 'modest'")["status"]) == {"pending"}


def test_a_card_that_the_build_has_no_code_for_stops_the_run_before_it_starts(monkeypatch):
    needs("mlp")
    # CUDA then uses neither the build's machine code nor its PTX, which is how an old card fares.
    monkeypatch.setenv("CUDA_FORCE_PTX_JIT", "1")
    monkeypatch.setenv("CUDA_DISABLE_PTX_JIT", "1")
    with pytest.raises(wb.UserError, match="no code for this GPU") as caught:
        wb.benchmark(wb.load(cohort(), "y"), ["mlp"], out="run", progress=False)
    print("NOKERNEL", caught.value)
    assert not Path("run").exists()
