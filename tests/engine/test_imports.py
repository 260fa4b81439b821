"""What a run imports, which on a small table takes longer than its fits."""

import subprocess
import sys

import numpy as np
import pytest
from support import cohort

import widebench as wb
from widebench.models.catalogue import BUILTIN
from widebench.models.portfolio import portfolio

OUTCOMES = {
    "classification": {"target": "y"},
    "regression": {"target": "y"},
    "survival": {"time": "y", "event": "died"},
}
AUTO = [model.name for model in portfolio(1_000, 10, {None: "intensities"})]

FITS = """
import sys
import numpy as np
from widebench.engine.fitting import Learner, seeded
from widebench.models.catalogue import named
from widebench.models.estimators.sharing import SHARED
from widebench.models.inputs import Inputs
from widebench.models.layout import Layout
from widebench.models.refitting import Arrays

X, rows = np.random.default_rng(0).lognormal(size=(40, 6)).astype(np.float32), np.arange(40)
times = np.array(list(zip(rows % 3 > 0, X[:, 0])), [("event", bool), ("time", float)])
for model in named(sys.argv[1:]):
    for task in model.tasks:
        y = {"classification": rows % 3, "regression": X[:, 0].astype(float), "survival": times}[task]
        arrays, inputs = Arrays(X, y, X[:, :1], rows // 2, None), Inputs(rows, np.arange(6), Layout(1))
        with seeded(0):
            learner = Learner(model, task, arrays, inputs, 0, "cpu")
            before, saved = set(sys.modules), SHARED.seconds_saved
            learner.fit(learner.design(rows))
            learner.predictions(learner.estimator, learner.design(rows))
        if SHARED.seconds_saved == saved:  # or it took an import off its clock
            print(*(f"{model.name}:{name}" for name in set(sys.modules) - before), end=" ")
"""


def table(task):
    made = cohort(classes=2 if task == "classification" else 0)
    return made.assign(died=np.arange(60) % 4 > 0) if task == "survival" else made


@pytest.mark.workers
@pytest.mark.parametrize("task", OUTCOMES)
def test_a_worker_fits_autos_models_without_the_heavy_libraries(task, monkeypatch, capfd):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    data = wb.load(table(task), **OUTCOMES[task], blocks={"ones": "gene1*", "twos": "gene2*"})
    run = wb.benchmark(data, AUTO, folds=2, repeats=1, jobs=1, out="run", progress=False)
    assert set(run.units()["status"]) == {"ok"}
    log = capfd.readouterr().err + (run.folder / "workers.log").read_text("utf-8")
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert {"widebench.engine.fitting", "numba"} <= imported
    assert not {"sklearn", "scipy.stats", "pandas", "pyarrow", "pydantic"} & imported


@pytest.mark.parametrize("task", OUTCOMES)
def test_the_command_needs_no_solver_and_no_detector_for_a_plain_table(task):
    table(task).to_csv("cohort.csv", index=False)
    flags = [f"--{name}={column}" for name, column in OUTCOMES[task].items()]
    program = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import widebench.__main__"
    command = [sys.executable, "-c", program, "run", "cohort.csv", *flags, "--models=ridge-cv", "--repeats=1"]
    imported = subprocess.check_output(command, text=True).split()
    assert "widebench.report.page.html" in imported
    assert not {"sklearn", "numba", "scipy.stats", "scipy.optimize", "chardet"}.intersection(imported)


@pytest.mark.parametrize("name", [*(name for name, model in BUILTIN.items() if not model.extra), "lasso@top3@log"])
def test_no_import_counts_towards_the_time_of_a_fit(name):
    assert subprocess.check_output([sys.executable, "-c", FITS, name], text=True).split() == []
