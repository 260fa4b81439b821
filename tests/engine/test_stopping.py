"""A run that is stopped gives a verdict on the repeats that are whole."""

import html
import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import cohort, wait_for

import widebench as wb
from widebench.engine.pool import LocalPool

posix_only = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")

STUCK = """
import time
from pathlib import Path
from sklearn.linear_model import LogisticRegression
class Stuck(LogisticRegression):
    "Never ends its fourth fit."
    def fit(self, X, y):
        done = len(list(Path().glob("fit-*")))
        Path(f"fit-{done + 1}").touch()
        time.sleep(600 * (done == 3))
        return super().fit(X, y)
"""
RUN = ["run", "cohort.csv", "--target", "y", "--folds", "3", "--jobs", "1"]


@contextmanager
def stopped_in_the_second_repeat(render_page=None):
    """Yields the command, just after Ctrl-C. `render_page` stands in for the slow drawing of the page."""
    cohort().to_csv("cohort.csv", index=False)
    Path("stuck.py").write_text(STUCK)
    code = "import time\nfrom widebench.cli.app import main\nfrom widebench.workflows import report\n"
    code += f"report.render_page = lambda analysis: {render_page}\nmain()" if render_page else "main()"
    command = [sys.executable, "-c", code, *RUN, "--models", "knn,stuck.py:Stuck"]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, process_group=0, **streams) as running:
        try:
            assert wait_for(Path("fit-4").exists)
            os.killpg(running.pid, signal.SIGINT)  # as a terminal does
            yield running
        finally:
            running.kill()


@posix_only
@pytest.mark.workers
def test_ctrl_c_after_a_whole_repeat_gives_its_verdict_and_its_page():
    with stopped_in_the_second_repeat("analysis.partial.message") as running:
        out, err = running.communicate(timeout=300)
    assert (running.returncode, "Traceback" in err) == (130, False)
    run = wb.open_run("runs/cohort")
    assert run.datasets["cohort"].repeats == 3
    assert run.units().query("status == 'ok'").groupby("model")["fold"].max().to_dict() == {
        "Stuck": 2,
        "constant": 5,
        "knn": 5,
    }
    analysis = wb.analyze(run)
    assert analysis.partial.message in out
    assert analysis.partial.message in Path("runs/cohort/report.html").read_text()
    assert f"AUROC {analysis.estimate['corrected'].item():.3f}" in out


@posix_only
@pytest.mark.workers
def test_a_second_ctrl_c_quits_at_once():
    with stopped_in_the_second_repeat("time.sleep(600)") as running:
        assert any("Ctrl-C again" in line for line in running.stderr)
        os.killpg(running.pid, signal.SIGINT)
        assert "Traceback" not in running.communicate(timeout=300)[1]
    assert running.returncode == 130


@pytest.mark.parametrize(("models", "fits_of_a_repeat"), [("linear,knn", 9), ("auto", 21)])
def test_a_time_budget_gives_the_result_of_a_run_of_one_repeat(cli, monkeypatch, models, fits_of_a_repeat):
    cohort().to_csv("cohort.csv", index=False)
    command = [*RUN, "--models", models, "--format", "json"]
    shorter = json.loads(cli(*command, "--repeats", 1, "--out", "shorter").out)
    run, clock = LocalPool.run, [0.0]

    def a_second_a_fit(*arguments):
        for batch in run(*arguments):
            clock[0] += 1
            yield batch

    monkeypatch.setattr(LocalPool, "run", a_second_a_fit)
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    cut = cli(*command, "--time-budget", f"{fits_of_a_repeat + 1}s")
    message = wb.analyze("runs/cohort").partial.message
    assert (cut.code, message in cut.out) == (0, True)
    assert message in html.unescape(Path("runs/cohort/report.html").read_text("utf-8"))
    for key in ("model", "corrected", "low", "high"):
        assert json.loads(cut.out)["estimate"][0][key] == shorter["estimate"][0][key]
    assert wb.open_run("runs/cohort").datasets["cohort"].repeats == 3
    assert cli(*command).code == 0
    assert wb.analyze("runs/cohort").partial is None
