"""Full disks, kills, limits and file systems as clusters have them."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numba
import pytest
from support import cohort

import widebench as wb
from widebench.models.estimators.compiling import compiled

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and loader")

RUN = ["run", "c.csv", "--target", "y", "--models", "knn", "--folds", 3, "--repeats", 1, "--out", "run"]
RESUMES = "the same command resumes"
# Runs commands, which "+" separates, with their fits in its own process, and prints their exit codes.
COMMANDS = """
import functools, sys, in_process, pytest
from widebench.cli.app import main
from widebench.report.page import html
html.Layout = functools.partial(html.Layout, opening_only=True)
in_process.install(pytest.MonkeyPatch())
for command in " ".join(sys.argv[1:]).split(" + "):
    sys.argv[1:] = command.split()
    try:
        main()
    except SystemExit as ending:
        print("exit", ending.code or 0)
"""
NO_LOCKS = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#define REFUSED { errno = ENOSYS; return -1; }
#define FCNTL(name) int name(int file, int command, void *argument) { \\
    if (command >= 5 && command <= 7) REFUSED /* F_GETLK, F_SETLK and F_SETLKW */ \\
    return ((int (*)(int, int, void *)) dlsym(RTLD_NEXT, #name))(file, command, argument); }
FCNTL(fcntl) FCNTL(fcntl64)
int flock() REFUSED
int lockf() REFUSED
int lockf64() REFUSED
"""


@pytest.fixture(autouse=True)
def _a_table_and_a_temporary_folder(tmp_path, monkeypatch):
    cohort().to_csv("c.csv", index=False)
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setattr(tempfile, "tempdir", None)


def python(code, *arguments, **environment):
    environment["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)


def exits(done):
    return [int(line.split()[1]) for line in done.stdout.splitlines() if line.startswith("exit ")]


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@contextmanager
def room_for(most_bytes):
    """A limit on the size of files stands in for a full disk."""
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_leaves_the_old_page_and_figures_and_names_the_file(cli):
    report = ["report", "run", "--figures", "figures"]
    assert cli(*RUN).code == cli(*report).code == 0
    page, figures = Path("run/report.html").read_bytes(), files("figures")
    with room_for(500_000):
        failed = [cli(*report), cli(*RUN)]
    assert [(one.code > 0, "report.html" in one.err) for one in failed] == [(True, True)] * 2
    assert RESUMES in failed[1].err
    assert Path("run/report.html").read_bytes() == page
    assert not list(Path("run").glob("*draft"))

    figure = next(iter(wb.analyze("run").figures.values()))
    with room_for(1000), pytest.raises(wb.UserError, match="Cannot write figures"):
        figure.save(next(Path("figures").rglob("*.svg")))
    assert files("figures") == figures


@pytest.mark.usefixtures("no_page")
@pytest.mark.parametrize(("most_bytes", "named"), [(20_000, "run/run.sqlite"), (200_000, "X.npy: File too large")])
def test_a_full_disk_stops_a_run_with_the_file_and_the_way_on(cli, most_bytes, named):
    cohort(columns=1000).to_csv("c.csv", index=False)
    with room_for(most_bytes):
        outcome = cli(*RUN)
    assert (outcome.code, named in outcome.err, RESUMES in outcome.err) == (1, True, True)
    assert cli(*RUN).code == 0


def test_a_kill_in_the_middle_of_a_write_leaves_the_old_file_and_no_other():
    Path("out").mkdir()
    try:
        os.close(os.open("out", os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no files without names")
    Path("out/model.wb").write_bytes(b"old")
    done = python("""
import pathlib, resource, signal
from widebench.data.cache import write_whole
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
write_whole(pathlib.Path("out/model.wb"), bytes(2000))""")
    assert (done.returncode, files("out")) == (-signal.SIGXFSZ, {Path("out/model.wb"): b"old"})


def test_replacing_keeps_a_link_and_the_permissions_and_clears_away_an_old_draft():
    from widebench.data.cache import write_whole

    abandoned, at_work = Path(f"model.wb.{'a' * 12}.draft"), Path(f"model.wb.{'b' * 12}.draft")
    for path in (Path("model.wb"), abandoned, at_work):
        path.touch(0o600)
    os.utime(abandoned, (0, 0))
    Path("link").symlink_to("model.wb")
    write_whole(Path("link"), b"new")
    assert (Path("model.wb").read_bytes(), Path("model.wb").stat().st_mode & 0o777) == (b"new", 0o600)
    assert list(Path().glob("*.draft")) == [at_work]


@pytest.mark.usefixtures("no_page")
def test_a_killed_run_has_no_features_in_its_folder_and_the_next_clears_them_away(cli):
    killed = "import os, in_process; in_process.run = lambda *_: os.kill(os.getpid(), 9)"
    assert python(killed + COMMANDS, *RUN).returncode == -signal.SIGKILL
    values = wb.load("c.csv", "y").X[0].tobytes()
    holding = [path for path, content in files(".").items() if values in content and path.parts[0] != "cache"]
    assert [path.parts[0] for path in holding] == ["tmp"]
    assert Path(*holding[0].parts[:2]).stat().st_mode & 0o777 == 0o700
    assert (cli(*RUN).code, files("tmp")) == (0, {})


def test_the_data_of_a_run_at_work_stays_and_a_lost_array_is_an_error():
    from widebench.engine.staging import staged

    data = wb.load(cohort(groups=20), "y", "patient")
    with staged([data]) as first, staged([]):
        arrays = first[data.digest].load()
        assert (arrays.cohorts, len(arrays.groups)) == (None, 60)
        (first[data.digest].folder / "groups.npy").unlink()
        with pytest.raises(FileNotFoundError):
            first[data.digest].load()


def test_under_a_limit_on_address_space_the_page_goes_without_figures_and_says_so(cli):
    limit = "import resource as r; r.setrlimit(r.RLIMIT_AS, (8 * 10**9,) * 2); r.setrlimit(r.RLIMIT_CORE, (0, 0))"
    done = python(limit + COMMANDS, *RUN, "+", "report", "run", "--out", "a.html", "--figures", "figures")
    assert (done.returncode, exits(done), done.stderr.count("ulimit -v")) == (0, [0, 2], 2)
    assert "The report has no figures" in Path("run/report.html").read_text()
    assert cli(*RUN).code == 0
    assert "The report has no figures" not in Path("run/report.html").read_text()


@pytest.mark.usefixtures("no_page")
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_without_locks_a_run_can_be_read_and_a_new_one_is_refused_before_the_work(cli):
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", "no_locks.so"], input=NO_LOCKS, text=True, check=True)
    assert cli(*RUN).code == 0
    commands = ["analyze", "run", "+", *RUN[:-1], "new", "+", "merge", "run", "--out", "new"]
    done = python(COMMANDS, *commands, LD_PRELOAD=str(Path("no_locks.so").resolve()))
    assert (exits(done), done.stderr.count("has no locks"), Path("new").exists()) == ([0, 2, 2], 2, False)


def successor(number):
    return number + 1


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_cut_file_in_numbas_cache_is_made_again(monkeypatch, ending, share):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(Path("numba").resolve()))
    compiled(numba.int64)(successor)
    (path,) = Path("numba").rglob(f"*.{ending}")
    os.truncate(path, int(share * path.stat().st_size))
    assert compiled(numba.int64)(successor)(2) == 3
    assert compiled(numba.int64)(successor).stats.cache_hits


def test_a_loop_runs_where_numba_is_switched_off(monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
    assert compiled(numba.int64)(successor)(2) == 3
