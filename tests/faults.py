"""Disturbs a run at random moments, and checks that nothing is lost. benchmarks/kill_trials.py does it at length."""

import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil

import widebench as wb

# The command, but printing the key of each fit as it is reported to the user, and rendering no page.
COMMAND = """
import sys
from widebench.cli.app import main
from widebench.report.terminal.progress import EarlyScores
from widebench.workflows import report
report.render_page = lambda *_, **__: ""
told = EarlyScores.after
EarlyScores.after = lambda self, record: print("reported", record.key, flush=True) or told(self, record)
main()
"""
GRID = {"models": "linear,knn,pls", "samples": "20,30,full", "repeats": 4}
RACED = {"models": "auto", "repeats": 4}


def start(folder, out, study, most_bytes=None):
    """A limit on the size of files stands in for a full disk, which only root could make."""
    limit = most_bytes and (lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes)))
    flags = [f"--{name}={value}" for name, value in study.items()]
    command = [sys.executable, "-c", COMMAND, "run", "cohort.csv", "--target", "y", *flags, "--out", out]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, cwd=folder, start_new_session=True, preexec_fn=limit, **streams)


def survivors(leader):
    """The processes of its session, however they have been adopted since."""
    found = []
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.getsid(process.pid) == leader and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def disturb(folder, out, study, fault, rng, fits):
    """Returns the keys that the run had reported, and its exit status and last words."""
    process = start(folder, out, study, int(rng.integers(40_000, 150_000)) if fault == "disk" else None)
    lines = []
    if fault != "disk":
        # Mostly while it fits and stores, and sometimes while it starts.
        at_start = fault == "coordinator" and rng.random() < 0.25
        lines = [] if at_start else [process.stdout.readline() for _ in range(rng.integers(1, fits // 2))]
        time.sleep(rng.random() * (3 if at_start else 0.25))
        workers = [one for one in survivors(process.pid) if "LokyProcess" in " ".join(one.cmdline())]
        for victim in [process] if fault == "coordinator" else workers:
            with suppress(psutil.Error):
                victim.send_signal(signal.SIGKILL)
    lines += process.stdout.readlines()
    errors = process.communicate(timeout=300)[1]
    deadline = time.monotonic() + 20
    while (left := survivors(process.pid)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not left, f"orphans: {left}"
    return {line.split()[1] for line in lines if line.startswith("reported")}, process.returncode, errors


def trial(folder, name, faults, rng, undisturbed, study=GRID):
    """Some faults in turn, on one run, which must then end as the undisturbed one did."""
    fits = len(undisturbed.fit_statuses())
    for fault in faults:
        stored = wb.open_run(folder / name).fit_statuses() if (folder / name / "run.sqlite").exists() else {}
        reported, status, errors = disturb(folder, name, study, fault, rng, max(4, fits - len(stored)))
        assert "Traceback" not in errors, errors
        assert status in {"disk": (1, 2), "workers": (0,), "coordinator": (0, -signal.SIGKILL)}[fault], errors
        if reported or (folder / name / "run.sqlite").exists():
            assert reported | stored.keys() <= wb.open_run(folder / name).fit_statuses().keys()
    finished = finish(folder, name, study)
    pd.testing.assert_frame_equal(finished.predictions(), undisturbed.predictions(), check_exact=True)
    pd.testing.assert_series_equal(finished.units()["status"], undisturbed.units()["status"])


def finish(folder, out, study):
    """The same run from Python, which saves starting the command."""
    lists = {name: value.split(",") if isinstance(value, str) else value for name, value in study.items()}
    return wb.benchmark(wb.load(folder / "cohort.csv", "y"), out=folder / out, progress=False, **lists)


def undisturbed_run(folder, study=GRID):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(80, 300))).add_prefix("gene")
    y = np.where(3 * table["gene0"] + rng.normal(size=80) > 0, "a", "b")
    table.assign(y=y).to_csv(folder / "cohort.csv", index=False)
    run = finish(folder, "undisturbed", study)
    assert set(run.units()["status"]) == ({"ok", "dropped"} if study is RACED else {"ok"})
    return run
