"""What a run imports, which on a small table takes longer than its fits."""

import subprocess
import sys
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest
from support import cohort

import widebench as wb
from widebench.models.catalogue import BUILTIN
from widebench.models.estimators.sharing import SharedWork
from widebench.models.portfolio import portfolio

OUTCOMES = {
    "classification": {"target": "y"},
    "regression": {"target": "y"},
    "survival": {"time": "y", "event": "died"},
}
AUTO = [model.name for model in portfolio(1_000, 10, {None: "intensities"})]

FITS = """
import contextlib, sys
import numpy as np
from widebench.engine.fitting import Learner, seeded
from widebench.models.catalogue import named
from widebench.models.estimators.sharing import SHARED
from widebench.models.inputs import Inputs
from widebench.models.layout import Layout
from widebench.models.refitting import Arrays

@contextlib.contextmanager
def off_the_clock():
    earlier = set(sys.modules)
    yield
    before.update(set(sys.modules) - earlier)

SHARED.off_the_clock = off_the_clock
X, rows = np.random.default_rng(0).lognormal(size=(40, 6)).astype(np.float32), np.arange(40)
times = np.array(list(zip(rows % 3 > 0, X[:, 0])), [("event", bool), ("time", float)])
for model in named(sys.argv[1:]):
    for task in model.tasks:
        y = {"classification": rows % 3, "regression": X[:, 0].astype(float), "survival": times}[task]
        arrays, inputs = Arrays(X, y, X[:, :1], rows // 2, None), Inputs(rows, np.arange(6), Layout(1))
        with seeded(0):
            learner = Learner(model, task, arrays, inputs, 0, "cpu")
            before = set(sys.modules)
            learner.fit(learner.design(rows))
            learner.predictions(learner.estimator, learner.design(rows))
        print(*(f"{model.name}:{name}" for name in set(sys.modules) - before), end=" ")
"""


def table(task):
    made = cohort(classes=2 if task == "classification" else 0)
    return made.assign(died=np.arange(60) % 4 > 0) if task == "survival" else made


@pytest.mark.workers
@pytest.mark.parametrize("task", OUTCOMES)
def test_a_worker_fits_autos_models_without_the_heavy_libraries(task, monkeypatch, capfd):
    for loops in ("linear.descent", "trees.compiled"):
        import_module(f"widebench.models.{loops}")  # so that they are in the cache
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    data = wb.load(table(task), **OUTCOMES[task], blocks={"ones": "gene1*", "twos": "gene2*"})
    run = wb.benchmark(data, AUTO, folds=2, repeats=1, jobs=1, out="run", progress=False)
    assert set(run.units()["status"]) == {"ok"}
    log = capfd.readouterr().err + (run.folder / "workers.log").read_text("utf-8")
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert {"widebench.engine.fitting", "numba"} <= imported
    assert not {"sklearn", "scipy.stats", "pandas", "pyarrow", "pydantic", "numba.np.linalg"} & imported


@pytest.mark.parametrize("task", OUTCOMES)
def test_the_command_needs_no_solver_and_no_detector_for_a_plain_table(task):
    table(task).to_csv("cohort.csv", index=False)
    flags = [f"--{name}={column}" for name, column in OUTCOMES[task].items()]
    program = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import widebench.__main__"
    command = [sys.executable, "-c", program, "run", "cohort.csv", *flags, "--models=ridge-cv", "--repeats=1"]
    imported = subprocess.check_output(command, text=True).split()
    assert "widebench.report.page.html" in imported
    assert not {"sklearn", "numba", "scipy.stats", "scipy.optimize"}.intersection(imported)


@pytest.mark.parametrize("name", [*(name for name, model in BUILTIN.items() if not model.extra), "lasso@top3@log"])
def test_no_import_counts_towards_the_time_of_a_fit(name):
    assert subprocess.check_output([sys.executable, "-c", FITS, name], text=True).split() == []


def test_what_is_off_the_clock_is_taken_off_a_fits_time(monkeypatch):
    times, shared = iter([0, 2, 9, 10]), SharedWork()
    monkeypatch.setattr("widebench.models.estimators.sharing.time", SimpleNamespace(perf_counter=lambda: next(times)))
    started = shared.clock()
    with shared.off_the_clock():
        pass
    assert shared.clock() - started == 3
