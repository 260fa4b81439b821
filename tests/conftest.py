import os
import sys
from dataclasses import dataclass
from functools import partial

import in_process
import pytest
from hypothesis import HealthCheck, settings
from originals import serve_originals
from support import cohort
from threadpoolctl import threadpool_limits

import widebench as wb
from widebench.cli.app import main
from widebench.report.page import html

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _work_in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WIDEBENCH_CACHE", str(tmp_path / "cache"))


@pytest.fixture(autouse=True, scope="session")
def _one_thread():
    """The tests share the cores, on which the threads of small products would only wait for each other."""
    import scipy.linalg  # noqa: F401 (its BLAS must be loaded to be limited)

    with threadpool_limits(1, "blas"):
        yield


_PATCH = pytest.MonkeyPatch()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Before any fixture, so that those of a whole module or session follow the marker too."""
    _PATCH.undo()
    if not (item.get_closest_marker("workers") or item.get_closest_marker("heavy")):
        in_process.install(_PATCH)
    if item.path.parent.name != "report":  # most of a page's time goes to the settings that it does not open at
        _PATCH.setattr(html, "Layout", partial(html.Layout, opening_only=True))


@pytest.fixture
def originals(monkeypatch):
    """Leads the entries of the suite `open` to a local server with their published files, here and in subprocesses."""
    host = serve_originals()
    monkeypatch.setenv("WIDEBENCH_MIRRORS", host.mirrors)
    monkeypatch.setenv("no_proxy", ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")])))
    yield host
    host.stop()


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs the command in this process."""

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["widebench", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return Outcome(ending.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def small_run(tmp_path_factory):
    """Three classes, two classes in groups, and a regression, on a grid with a budget that does not bind."""
    datasets = [
        wb.load(cohort(classes=3), "y", name="three", modality="expression"),
        wb.load(cohort(groups=20, seed=1), "y", "patient", name="grouped", modality="expression"),
        wb.load(cohort(classes=0, seed=2), "y", name="amount", modality="chemistry"),
    ]
    grid = {"features": [5, "full"], "samples": [20, 500, "full"], "repeats": 2}
    return wb.benchmark(datasets, ["linear", "knn"], **grid, out=tmp_path_factory.mktemp("run"), progress=False)
