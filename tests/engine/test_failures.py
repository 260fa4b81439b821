import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import in_process
import pandas as pd
import psutil
import pytest
from sklearn.dummy import DummyClassifier
from support import cohort, wait_for

import widebench as wb

pytestmark = [pytest.mark.workers, pytest.mark.usefixtures("no_page")]

FAULTY = """
import ctypes, os, signal, subprocess, sys, time
from pathlib import Path
import numpy as np
import widebench as wb
from sklearn.linear_model import LogisticRegression

def hang_with_a_child():
    Path("child.pid").write_text(str(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"]).pid))
    time.sleep(60)

def throw(error):
    raise error

WHILE_FITTING = {
    "raises": lambda: throw(ValueError("no luck")),
    "hangs": hang_with_a_child,
    "segfaults": lambda: ctypes.string_at(0),
    "quits": lambda: os._exit(0),
    "exits": sys.exit,
    "starves": lambda: throw(MemoryError()),
}
WHILE_PREDICTING = {
    "killed": lambda shares: os.kill(os.getpid(), signal.SIGKILL),
    "stalls": lambda shares: time.sleep(60),
    "nan": lambda shares: shares * np.nan,
    "short": lambda shares: shares[1:],
    "unnormalised": lambda shares: shares * 2,
}

class Faulty(LogisticRegression):
    "Goes wrong on the one fold that holds out the marked row."
    def __init__(self, fault=None):
        super().__init__()
        self.fault = fault
    def fit(self, X, y):
        self.due_ = X.max() < 50 and not Path("cured").exists()
        if self.due_ and self.fault in WHILE_FITTING:
            WHILE_FITTING[self.fault]()
        self.inner_ = LogisticRegression().fit(X, y)
        return self
    def predict(self, X):
        return np.full(len(X), "stranger") if self.due_ and self.fault == "invents" else self.inner_.predict(X)
    def predict_proba(self, X):
        shares = self.inner_.predict_proba(X)
        return WHILE_PREDICTING[self.fault](shares) if self.due_ and self.fault in WHILE_PREDICTING else shares

for name in [*WHILE_FITTING, *WHILE_PREDICTING, "invents"]:
    globals()[name] = Faulty(name)
"""
EXPECTED = {
    "raises": ("exception", "ValueError: no luck"),
    "exits": ("exception", "SystemExit"),
    "starves": ("out_of_memory", "MemoryError"),
    "hangs": ("timeout", "2 s of fitting"),
    "stalls": ("timeout", "2 s of predicting"),
    "segfaults": ("crash", "SIGSEGV while fitting"),
    "quits": ("crash", "status 0 while fitting"),
    "killed": ("crash", "SIGKILL"),
    "nan": ("invalid_predictions", "NaN"),
    "short": ("invalid_predictions", "shape"),
    "unnormalised": ("invalid_predictions", "do not sum to 1"),
    "invents": ("invalid_predictions", "'stranger', which is not one of the classes"),
}
SLOW = """
import time
from pathlib import Path
from sklearn.linear_model import LogisticRegression
class Slow(LogisticRegression):
    def fit(self, X, y):
        if not Path("hurry").exists():
            Path("fitting").touch()
            time.sleep(120)
        return super().fit(X, y)
"""
QUICK = "model != 'Slow'"
posix_only = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


def gone(processes):
    def ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return wait_for(lambda: all(map(ended, processes)))


@posix_only
def test_a_bad_model_fails_its_own_unit_only(cli, monkeypatch):
    table = cohort()
    table.loc[0, "gene5"] = 61.3
    table.to_csv("cohort.csv", index=False)
    Path("faulty.py").write_text(FAULTY)
    models = ",".join(["linear", *(f"faulty.py:{name}" for name in EXPECTED)])
    command = ["run", "cohort.csv", "--target", "y", "--models", models, "--repeats", 1, "--timeout", 2]
    outcome = cli(*command)
    assert outcome.code == 0
    assert "Fits failed for" in outcome.err
    assert not psutil.pid_exists(pid := int(Path("child.pid").read_text())) or gone([psutil.Process(pid)])

    run = wb.open_run("runs/cohort")
    failed = run.units().query("status != 'ok'")
    assert sorted(failed["model"]) == sorted(EXPECTED)
    for unit in failed.itertuples():
        assert (unit.status, unit.reason) == ("failed", EXPECTED[unit.model][0])
        assert EXPECTED[unit.model][1] in unit.message

    (fold,) = set(failed["fold"])
    on_that_fold = run.scores().query(f"fold == {fold}").set_index("model")["macro_f1"]
    assert set(on_that_fold[list(EXPECTED)]) == {on_that_fold["constant"]} != {on_that_fold["linear"]}
    assert set(run.predictions().query(f"fold == {fold}")["model"]) == {"constant", "linear"}

    status = json.loads(cli("status", "runs/cohort", "--format", "json").out)
    counts = {"units": 70, "ok": 58, "failed": 12, "skipped": 0, "pending": 0, "dropped": 0}
    assert status["cells"] == [{"cell": "fullxfull", **counts, "complete": True}]
    assert {row["model"]: row["reason"] for row in status["failures"]} == {m: e[0] for m, e in EXPECTED.items()}

    Path("cured").touch()
    in_process.install(monkeypatch)
    assert "70 of them are already in" in cli(*command).err
    assert "58 of them are already in" in cli(*command, "--retry-failed").err
    assert set(wb.open_run("runs/cohort").units()["status"]) == {"ok"}


def test_what_a_model_prints_is_logged_whatever_the_systems_encoding(monkeypatch):
    class Chatty(DummyClassifier):
        def fit(self, X, y):
            print("λ = 1")
            return super().fit(X, y)

    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    run = wb.benchmark(wb.load(cohort(), "y"), [Chatty()], folds=2, repeats=1, jobs=1, out="run")
    assert set(run.units()["status"]) == {"ok"}
    assert Path("run/workers.log").read_text("utf-8").count("λ = 1") == 2


def test_a_model_that_cannot_load_in_a_worker_is_not_scored_as_a_loss():
    class Fragile:
        fit = predict = None

        def __setstate__(self, state):
            if os.getpid() != state["home"]:
                raise ImportError("libomp is missing")
            vars(self).update(state)

    fragile = Fragile()
    fragile.home = os.getpid()
    with pytest.raises(wb.UserError, match="'fragile' cannot be set up in a worker .*libomp"):
        wb.benchmark(wb.load(cohort(), "y"), [wb.Model("fragile", fragile)], out="run")
    assert set(wb.open_run("run").units().query("model == 'fragile'")["status"]) == {"pending"}


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_stopped_run_keeps_what_was_finished_and_resumes(cli, name, monkeypatch):
    cohort().to_csv("cohort.csv", index=False)
    Path("slow.py").write_text(SLOW)
    command = ["run", "cohort.csv", "--target", "y", "--models", "knn,slow.py:Slow", "--repeats", "1", "--jobs", "1"]
    with subprocess.Popen(
        [sys.executable, "-m", "widebench", *command], stderr=subprocess.PIPE, text=True, process_group=0
    ) as running:
        try:
            assert wait_for(Path("fitting").exists)
            if name == "SIGKILL":  # which takes with it the fits that wait for the next commit
                assert wait_for(lambda: "pending" not in set(wb.open_run("runs/cohort").units().query(QUICK)["status"]))
            second = cli(*command)
            assert (second.code, "Another widebench is writing to" in second.err) == (2, True)
            workers = psutil.Process(running.pid).children(recursive=True)
            # A terminal signals the whole group; an outright kill is aimed at the coordinator alone.
            (os.kill if name == "SIGKILL" else os.killpg)(running.pid, getattr(signal, name))
            assert running.wait(60) == (-9 if name == "SIGKILL" else 130)
            assert gone(workers)
            assert "Traceback" not in running.stderr.read()
        finally:
            running.kill()

    stopped = wb.open_run("runs/cohort").units()
    assert stopped.groupby("model")["status"].unique().map(list).to_dict() == {
        "Slow": ["pending"],
        "constant": ["ok"],
        "knn": ["ok"],
    }
    partial = cli("analyze", "runs/cohort")
    assert "knn is the only ranked model" in partial.out
    assert "leaves out Slow as unfinished" in partial.out

    Path("hurry").touch()
    in_process.install(monkeypatch)
    assert cli(*command).code == 0
    resumed = wb.open_run("runs/cohort").units()
    assert set(resumed["status"]) == {"ok"}
    pd.testing.assert_frame_equal(resumed.query(QUICK), stopped.query(QUICK), check_dtype=False)
    assert {path.name for path in Path("runs/cohort").iterdir()} - {"run.lock"} == {
        "report.html",
        "run.sqlite",
        "study.toml",
        "workers.log",
    }
