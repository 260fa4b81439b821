"""Batch jobs that never connect, through dask-jobqueue and a scheduler on loopback, with fake batch commands."""

import os
import subprocess
import sys
import time
from math import inf
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import cohort

import widebench as wb
from widebench.engine.cluster import jobs
from widebench.engine.cluster.connecting import Cluster, started

pytest.importorskip("dask_jobqueue")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the fake commands are shell scripts that use lo")

STUDY = """
models = ["knn"]
folds = 2
repeats = 1
datasets = [{ data = "c.csv", target = "y" }]
[cluster]
kind = "slurm"
interface = "lo"
[cluster.cpu]
jobs = 1
cores = 1
memory = "1GB"
python = "/no/such/python"
"""
POOL = {"jobs": 1, "cores": 1, "memory": "1GB"}
NEW_JOB = "id=$$; echo $id >> submitted; echo Submitted batch job $id\n"
RUN_IT = """log=$(sed -n 's/^#SBATCH -e //p' "$1" | sed "s/%J/$id/"); sh "$1" 2> "$log"; true"""


def command(name, script):
    draft = Path("bin/draft")
    draft.write_text(f"#!/bin/sh\n{script}\n")
    draft.chmod(0o755)
    draft.replace(f"bin/{name}")


def ids(file):
    return Path(file).read_text().split()


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(autouse=True)
def batch_system(monkeypatch):
    """Its jobs wait for ever, and are listed until the file `ended` has them."""
    Path("bin").mkdir()
    for name in ("submitted", "cancelled", "ended", "looks"):
        Path(name).touch()
    monkeypatch.setenv("PATH", f"{Path('bin').resolve()}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(jobs, "_SECONDS_BETWEEN_LOOKS", 0.02)
    command("sbatch", NEW_JOB)
    command("scancel", "echo $1 >> cancelled")
    command("squeue", "grep -vxFf ended submitted; echo look >> looks")
    cohort().to_csv("c.csv", index=False)
    Path("study.toml").write_text(STUDY)


def after_some_looks():
    enough = len(ids("looks")) + 4
    wait_for(lambda: len(ids("looks")) >= enough)


def test_jobs_that_die_before_they_connect_stop_the_run_with_their_log(cli):
    command("sbatch", NEW_JOB + RUN_IT)
    command("squeue", "")
    outcome = cli("run", "study.toml", "--time-budget", "2m")
    error = outcome.err.partition("Error: ")[2]
    assert outcome.code == 2
    assert all(fact in error for fact in ("[cluster.cpu]", "/no/such/python", f"-{ids('submitted')[-1]}.err"))
    assert len(ids("submitted")) == 2
    assert set(ids("cancelled")) == set(ids("submitted"))


@pytest.mark.parametrize(("script", "shown"), [("echo no account >&2; exit 1", "no account"), ("echo Hm", "Hm")])
def test_a_refused_submission_is_shown(cli, script, shown):
    command("sbatch", script)
    outcome = cli("run", "study.toml")
    assert (outcome.code, "could not be submitted" in outcome.err, shown in outcome.err) == (2, True, True)


def test_jobs_outlast_the_timeout_unless_the_study_says_otherwise(cli):
    command("sbatch", 'cp "$1" job.sh; exit 1')
    Path("study.toml").write_text(study := STUDY.replace("[cluster]", "[cluster]\ntls = false"))
    assert "Set walltime to change it" in cli("run", "study.toml").err
    assert "#SBATCH -t 03:00:00" in Path("job.sh").read_text()
    Path("study.toml").write_text(study + 'walltime = "30"')
    assert 'set walltime = "03:00:00"' in cli("run", "study.toml").err
    assert "#SBATCH -t 30\n" in Path("job.sh").read_text()


@pytest.mark.parametrize(
    ("kind", "line", "too_short", "enough"),
    [
        ("slurm", "-t 03:00:00", "120:00", "0-3"),
        ("pbs", "walltime=03:00:00", "7200", "3:00:00"),
        ("sge", "h_rt=03:00:00", "2:00:00", "10800"),
        ("lsf", "-W 03:00\n", "120", "3:00"),
    ],
)
def test_a_walltime_is_read_as_each_batch_system_does(kind, line, too_short, enough):
    def script_and_news(timeout=3600, **options):
        said, pool = [], POOL | options | ({"use_stdin": True} if kind == "lsf" else {})
        return Cluster(kind=kind, gpu=pool).lasting([timeout, inf], said.append).job_scripts()["gpu"], said

    assert line in script_and_news()[0]
    assert [len(script_and_news(walltime=one)[1]) for one in (too_short, enough)] == [1, 0]
    assert script_and_news(timeout=60)[1] == []


@pytest.mark.parametrize("squeue", ["cat submitted", "true", "false"], ids=["waiting", "not shown", "no answer"])
def test_a_job_is_never_given_up_without_evidence(squeue):
    command("squeue", f"echo look >> looks; {squeue}")
    said = []
    with started(Cluster(kind="slurm", interface="lo", tls=False, cpu=POOL), Path()) as running:
        after_some_looks()
        running.check(said.append, needs_gpu=False)
        running.check(said.append, needs_gpu=False)
    assert len(ids("submitted")) == 1
    assert ["Cannot list" in text for text in said] == ([True] if squeue == "false" else [])


def test_a_dead_pool_of_gpus_stops_only_a_run_that_needs_it():
    command("sbatch", NEW_JOB + 'grep -q GPU=1 "$1" && echo $id >> gpu; true')
    said = []
    with started(Cluster(kind="slurm", interface="lo", tls=False, cpu=POOL, gpu=POOL), Path()) as running:
        for _ in range(2):
            after_some_looks()
            Path("ended").write_text(Path("gpu").read_text())
            after_some_looks()
            running.check(said.append, needs_gpu=False)
        with pytest.raises(wb.UserError, match=rf"\[cluster.gpu\].*Job {ids('gpu')[1]} left no output"):
            running.check(said.append, needs_gpu=True)
    assert (len(said), len(ids("submitted"))) == (1, 3)


@pytest.mark.workers
@pytest.mark.usefixtures("no_page")
def test_a_run_goes_on_after_one_job_has_died(cli):
    Path("study.toml").write_text(STUDY.replace("/no/such/python", sys.executable))
    start = 'cp "$1" job.sh; setsid sh job.sh > job.log 2>&1 & echo $! > "pid-$id"'
    command(
        "sbatch",
        NEW_JOB + f"if [ -s ended ]; then {start}; else echo $id > ended; touch out/cluster-logs/w-$id.err; fi",
    )
    command("scancel", 'test -f "pid-$1" && /bin/bash -c "kill -- -$(cat "pid-$1")"')
    outcome = cli("run", "study.toml", "--out", "out", "--time-budget", "3m")
    assert (outcome.code, len(ids("submitted"))) == (0, 2)
    assert set(wb.open_run("out").units()["status"]) == {"ok"}


@pytest.mark.parametrize(
    ("kind", "name", "listing"),
    [
        ("slurm", "squeue", "11\n12"),
        (
            "pbs",
            "qstat",
            "Job id Name User Time Use S Queue\n---\n11.head w me 0 Q a\n12.head w me 00:01 R a\n13.head w me 0 C a",
        ),
        (
            "sge",
            "qstat",
            "job-ID prior name user state\n---\n  11 0.5 w me qw 1\n  12 0.5 w me r 1\n  13 0.5 w me Eqw 1",
        ),
        ("lsf", "bjobs", "JOBID USER STAT\n11 me PEND\n12 me RUN\n       4*node"),
    ],
)
def test_each_batch_systems_list_is_read(kind, name, listing):
    command(name, f"echo '{listing}'")
    assert jobs.queued_ids(kind) == {"11", "12"}
    command(name, "echo cannot reach the server >&2; exit 1")
    with pytest.raises(subprocess.CalledProcessError):
        jobs.queued_ids(kind)


@pytest.mark.parametrize("name", ["dask-worker-{}.err", "dask-worker.o{}", "{}.head.ER"])
def test_a_jobs_log_is_told_from_those_of_others(name):
    for id in (12, 112, 123):
        Path(name.format(id)).write_text("noise\n" * 100 + f"from job {id}\n")
    shown = jobs._log_of(SimpleNamespace(job_id="12", log_directory="."))
    assert (shown.endswith("from job 12"), shown.count("from job"), shown.count("noise")) == (True, 1, 14)
