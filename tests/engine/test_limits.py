"""Time budgets, memory, shards and shared work."""

import json
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import in_process
import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.dummy import DummyClassifier
from sklearn.impute import SimpleImputer
from support import cohort

import widebench as wb
from widebench.data.reading.size_limits import memory
from widebench.engine.fitting import Fit, run_fit
from widebench.engine.plan import make_plan
from widebench.engine.pool import memory_for_workers
from widebench.engine.scheduling import Schedule
from widebench.engine.staging import staged
from widebench.models.catalogue import named
from widebench.models.estimators import parts, prepared, scaling
from widebench.models.estimators.medians import MedianImputer
from widebench.models.estimators.sharing import SHARED, SharedWork
from widebench.models.spec import Workload
from widebench.protocol.grid import Cell
from widebench.store.records import Settings
from widebench.workflows.run import preview
from widebench.workflows.run.amounts import parse_bytes, parse_duration, parse_shard

RUN = ["run", "c.csv", "--target", "y", "--folds", 3, "--repeats", 1]
STUCK = """
import time
from pathlib import Path
from sklearn.linear_model import LogisticRegression

class Stuck(LogisticRegression):
    def fit(self, X, y):
        while len(y) > 20 and not Path("freed").exists():
            Path("reached").touch()
            time.sleep(0.05)
        return super().fit(X, y)
"""


@pytest.fixture(autouse=True)
def table():
    cohort().to_csv("c.csv", index=False)


@pytest.mark.workers
@pytest.mark.usefixtures("no_page")
def test_a_time_budget_ends_with_a_verdict_on_what_is_whole_and_the_same_command_goes_on(cli, monkeypatch):
    Path("mine.py").write_text(STUCK)
    # The budget runs out once the model is stuck, however slow this machine is.
    clock = type("Clock", (), {"monotonic": staticmethod(lambda: time.monotonic() + 1e6 * Path("reached").exists())})
    for module in ("engine.pool", "workflows.run.run"):
        monkeypatch.setattr(f"widebench.{module}.time", clock)
    command = [*RUN, "--models", "knn,mine.py:Stuck", "--samples", "20,full", "--jobs", 1, "--time-budget", "1h"]
    stopped = cli(*command)
    assert stopped.code == 0
    assert "20 training samples (one of 2 sizes tried)" in stopped.out
    assert "1 of 2 comparisons finished. c (all features x all training samples) lacks Stuck." in stopped.err
    assert set(wb.open_run("runs/c").units()["status"]) == {"ok", "pending"}  # what was cut off has not failed

    Path("freed").touch()
    in_process.install(monkeypatch)
    finished = cli(*command)
    assert "20 training samples" not in finished.out.splitlines()[0]
    assert "ran out" not in finished.err


@pytest.mark.usefixtures("no_page")
def test_shards_share_out_the_fits_and_merge_to_the_whole(cli):
    options = [*RUN, "--models", "linear,knn", "--samples", "20,full", "--jobs", 1]
    outcomes = [cli(*options, "--shard", f"{number}/3") for number in (1, 2, 3)]
    assert all(
        outcome.code == 0 and "widebench merge" in outcome.err and "failed" not in outcome.err for outcome in outcomes
    )
    shards = sorted(Path("runs").glob("c-shard-*-of-3"))
    assert sum(len(wb.open_run(shard).fit_statuses()) for shard in shards) == 18
    cli(*options)
    pd.testing.assert_frame_equal(wb.merge(shards, "merged").predictions(), wb.open_run("runs/c").predictions())


def test_a_finished_run_keeps_its_report_until_something_changes(cli):
    command, report = [*RUN, "--models", "knn", "--jobs", 1], Path("runs/c/report.html")
    cli(*command)
    written = report.stat().st_mtime_ns
    cli(*command)
    assert report.stat().st_mtime_ns == written
    cli(*command, "--metric", "mcc")
    assert report.stat().st_mtime_ns > written


def test_a_dry_run_times_each_model_and_tells_of_one_that_fails(cli):
    Path("mine.py").write_text(
        "import time\nfrom sklearn.dummy import DummyClassifier\n"
        "class Sleepy(DummyClassifier):\n    def fit(self, X, y): time.sleep(0.5); return super().fit(X, y)\n"
        "class Broken(DummyClassifier):\n    def fit(self, X, y): raise ValueError('no luck')\n"
    )
    outcome = cli(*RUN, "--models", "mine.py:Sleepy,mine.py:Broken", "--dry-run", "--format", "json")
    models = {row["model"]: row for row in json.loads(outcome.out)["models"]}
    assert models["Sleepy"]["seconds"] >= 3 * 0.5  # its formula alone says a fifth of that
    assert (models["Sleepy"]["trial"], models["Broken"]["trial"]) == (True, False)
    assert "A trial fit of Broken failed (exception: ValueError: no luck)" in outcome.err


@pytest.mark.workers
def test_a_dry_run_removes_no_file_that_a_worker_has_open(cli, monkeypatch):
    still_open = []

    class Watched(TemporaryDirectory):
        def cleanup(self):
            files = (Path(file.path) for child in psutil.Process().children() for file in child.open_files())
            still_open.append([file for file in files if file.is_relative_to(Path(self.name).resolve())])
            super().cleanup()

    monkeypatch.setattr("widebench.engine.estimates.TemporaryDirectory", Watched)
    assert cli(*RUN, "--models", "knn", "--jobs", 1, "--dry-run").code == 0
    assert still_open == [[]]


def test_a_dry_run_sets_a_leak_aside(cli):
    table = cohort()
    table.assign(copy=table["y"].eq("case") + 0.5).to_csv("leaky.csv", index=False)
    outcome = cli("run", "leaky.csv", "--target", "y", "--models", "knn", "--dry-run")
    assert (outcome.code, "--keep copy undoes this" in outcome.err) == (0, True)


def test_a_long_list_of_work_is_summed_up_for_the_screen():
    names = ["dataset", "features", "samples", "model"]
    work = pd.MultiIndex.from_product([range(4), range(3), range(3), range(5)], names=names).to_frame(index=False)
    work = work.assign(units=5, skipped=1, fits_to_do=4, seconds=2.0, memory_mb=work["model"])
    assert preview.in_brief(work).iloc[-1].tolist() == [3, 2, 2, 25, 5, 20, 10, 4]
    assert preview.in_brief(work.assign(samples=work.index))["units"].tolist() == [225] * 4
    assert preview.in_brief(work[:45]).equals(work[:45])


@pytest.mark.workers
def test_a_fit_that_outgrows_the_memory_is_stopped_and_counts_only_if_it_was_alone(monkeypatch):
    class Greedy(DummyClassifier):
        def __init__(self, megabytes=0):
            super().__init__()
            self.megabytes = megabytes

        def fit(self, X, y):
            held = np.ones(self.megabytes * 10**6, np.uint8)
            time.sleep(0.5 if self.megabytes < 900 else 60)
            return super().fit(X, y) if held.any() else None

    monkeypatch.setattr("widebench.workflows.run.run.worker_count", lambda _: 2)
    models = [wb.Model("fits alone", Greedy(450)), wb.Model("never fits", Greedy(900))]
    run = wb.benchmark(wb.load(cohort(), "y"), models, folds=2, repeats=1, memory="900MB", progress=False)
    outcomes = run.units().fillna({"reason": "ok"}).groupby("model")["reason"].agg(set).to_dict()
    assert outcomes == {"constant": {"ok"}, "fits alone": {"ok"}, "never fits": {"out_of_memory"}}


@given(sizes=st.lists(st.integers(1, 12), max_size=30), cores=st.integers(1, 6))
def test_fits_start_side_by_side_only_within_the_memory(sizes, cores):
    fits = [Fit(str(n), "", "", "m", [], [], [], 0, Workload(1, n, 0, 1), 1, size) for n, size in enumerate(sizes)]
    schedule, running, started = Schedule(fits, {"m": None}, cores, [], memory=10), {}, []
    while schedule:
        running |= (new := dict(schedule.starts()))
        started += new.values()
        assert len(running) == 1 or 0 < sum(fit.expected_bytes for fit in running.values()) <= 10
        slot = next(iter(running))
        schedule.ended(slot, running.pop(slot).record())
    assert started == fits


@pytest.mark.parametrize(
    ("membership", "limited"),
    [
        ("0::/slice/job/step", "slice/job/memory.max"),
        ("0::/", "memory.max"),
        ("5:cpu:/\n4:memory:/slice/job", "memory/slice/job/memory.limit_in_bytes"),
        ("4:memory:/docker/unmounted", "memory/memory.limit_in_bytes"),
    ],
)
def test_the_limit_of_any_enclosing_control_group_holds(membership, limited, monkeypatch):
    files = {"cgroup": membership, "slice/job/step/memory.max": "max", "other/memory.max": "1", limited: "2000000000"}
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{text}\n")
    monkeypatch.setattr("widebench.data.reading.size_limits._MEMBERSHIPS", Path("cgroup"))
    monkeypatch.setattr("widebench.data.reading.size_limits._CONTROL_GROUPS", Path())
    assert memory.__wrapped__() == 2e9


def test_slurms_limit_on_memory_holds(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "1024")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "3")
    assert 0 < memory_for_workers() < 3 * 2**30
    assert memory_for_workers(1e6) == 1e6


@pytest.mark.parametrize(("a_node", "a_cpu"), [(60_000, 525), (2_100, 15_000)])
def test_a_limit_inherited_from_the_submitting_job_does_not_starve_the_fits(monkeypatch, a_node, a_cpu):
    for name, value in {"MEM_PER_NODE": a_node, "MEM_PER_CPU": a_cpu, "CPUS_ON_NODE": 4}.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    monkeypatch.setattr("widebench.engine.pool.memory_limit", lambda: 1e12)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1e12))
    assert 50e9 < memory_for_workers() < 60_000 * 2**20


def test_amounts_are_read_as_people_type_them():
    assert list(map(parse_duration, ["90s", "10m", "1h30m", "1.5 h", "10 min", 7])) == [90, 600, 5400, 5400, 600, 7]
    assert list(map(parse_bytes, ["16GB", "2 gib", "8G"])) == [16e9, 2**31, 2**33]
    for parse, texts in [
        (parse_duration, ["10", "1:30", "0m", "-5m", "1,5h"]),
        (parse_bytes, ["16"]),
        (parse_shard, ["0/4", "5/4", "3"]),
    ]:
        for text in texts:
            with pytest.raises(wb.UserError, match="Write"):
                parse(text)


@given(seed=st.integers(0, 10**6), rows=st.integers(1, 9))
def test_the_vectorised_steps_give_what_the_plain_ones_do(seed, rows):
    rng = np.random.default_rng(seed)
    X = rng.choice(np.array([0, 1, 0.3, np.nan], np.float32), (rows, 200), p=[0.4, 0.3, 0.2, 0.1])
    firsts = {}
    for position, column in enumerate(X.T):
        if len(set(map(str, column))) > 1 and 2 * np.isnan(column).sum() <= rows:
            firsts.setdefault(column.tobytes(), position)
    assert prepared.informative_columns(X).tolist() == list(firsts.values())
    theirs = SimpleImputer(strategy="median", keep_empty_features=True).fit_transform(X)
    np.testing.assert_array_equal(MedianImputer().fit_transform(X), theirs)


def test_the_first_rows_alone_neither_keep_nor_lose_a_column():
    plain = np.random.default_rng(0).normal(size=(100, 4)).astype(np.float32)
    gappy, late, parting = plain.copy(), plain.copy(), plain.copy()
    gappy[30:, 1], late[:90, 1], parting[:90, 1] = np.nan, 0, plain[:90, 0]
    kept = [prepared.informative_columns(X).tolist() for X in (plain, gappy, late, parting, plain[:, [0, 0, 2, 3]])]
    assert kept == [[0, 1, 2, 3], [0, 2, 3], [0, 1, 2, 3], [0, 1, 2, 3], [0, 2, 3]]


def test_a_folds_shared_work_is_done_once_and_changes_no_prediction(monkeypatch):
    class Scribbler(DummyClassifier):
        def fit(self, X, y):
            X[:] = 0
            return super().fit(X, y)

        def predict_proba(self, X):
            X[:] = 0
            return super().predict_proba(X)

    table = cohort(columns=30)
    data = wb.Dataset(np.exp(table.filter(like="gene")).assign(same=1), table["y"])
    linear, *others = named(["linear", wb.Model("scribbler", Scribbler()), "knn", "pls", "lightgbm"])
    models = {model.name: model for model in (linear, *others, replace(linear, name="linear again"))}
    fits = make_plan([data], list(models.values()), [Cell(25, "full")], Settings("", 3, 0, None), 1).fits
    calls = []
    for module, name in ((prepared, "informative_columns"), (scaling, "_statistics")):
        work = getattr(module, name)
        monkeypatch.setattr(module, name, lambda X, work=work, **more: calls.append(work.__name__) or work(X, **more))

    def predictions(most_bytes):
        monkeypatch.setattr(SHARED, "most_bytes", most_bytes)
        calls.clear()
        with staged([data]) as arrays:
            return [run_fit(fit, models[fit.model], arrays[data.digest], lambda _: None).predictions for fit in fits]

    apart = predictions(0)
    assert (calls.count("informative_columns"), calls.count("_statistics")) == (15, 6)
    for one, other in zip(apart, predictions(10**8), strict=True):
        np.testing.assert_array_equal(one.probabilities, other.probabilities)
    assert (calls.count("informative_columns"), calls.count("_statistics")) == (3, 3)
    monkeypatch.setattr("widebench.engine.fitting._MANY_VALUES", 0)  # of a huge fold, one family's work is kept
    fits.sort(key=lambda fit: (fit.content, models[fit.model].family))
    apart = predictions(0)
    for one, other in zip(apart, predictions(10**8), strict=True):
        np.testing.assert_array_equal(one.probabilities, other.probabilities)
    assert calls.count("informative_columns") == 3 * len({"linear", "neighbours", "boosting"})


@pytest.mark.parametrize("columns", [1, 2, 3, 31])
def test_scaling_in_blocks_changes_no_value(columns, monkeypatch):
    rng = np.random.default_rng(columns)
    X = (rng.normal(size=(40, columns)) ** rng.integers(1, 4, columns)).astype(np.float32)
    X[rng.random(X.shape) < 0.1] = np.nan
    whole = scaling.SkewAwareScaler().fit(X[:30]).transform(X)
    monkeypatch.setattr(parts, "_VALUES_A_PART", 7)
    np.testing.assert_array_equal(scaling.SkewAwareScaler().fit(X[:30]).transform(X), whole)


def test_cores_that_no_fit_is_waiting_for_are_lent_to_those_that_run():
    fits = [Fit(str(n), "", "", "m", [], [], [], 0, Workload(1, n, 0, 1), 1, 1) for n in range(5)]
    schedule, running, lent = Schedule(fits, {"m": None}, 4, []), {}, []
    while schedule:
        running |= dict(schedule.starts())
        lent.append(schedule.threads)
        slot = next(iter(running))
        schedule.ended(slot, running.pop(slot).record())
    assert lent == [1, 1, 1, 2, 4]


@pytest.mark.parametrize(("values", "times_made"), [(10_000, 1), (30_000, 2)])
def test_a_past_fold_is_kept_only_if_a_whole_repeat_of_such_folds_would_fit(values, times_made):
    shared, made = SharedWork(), []
    shared.most_bytes = 1_000_000
    for fold in "aaba":
        shared.rows(fold, "train", lambda fold=fold: made.append(fold) or np.zeros(values))
    assert made.count("a") == times_made
