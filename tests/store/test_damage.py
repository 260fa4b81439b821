"""A damaged run gives its undamaged result or an error, and what the error advises works."""

import os
import re
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import cohort

import widebench as wb
from widebench.store import damage
from widebench.store.writer import Writer

FILE = Path("run", "run.sqlite")
PAGE = 4096
FORMAT_1 = Path(__file__).parents[1] / "compatibility" / "format-1" / "run"
OPTIONS = {"models": ["knn"], "folds": 3, "repeats": 2, "progress": False}
ONE_FIT = "WHERE key = (SELECT min(key) FROM predictions WHERE probabilities IS NOT NULL)"
# An edit, and how many of the run's 12 fits outlive it. A fit is named by its content, so it outlives its dataset.
EDITS = {
    f"DELETE FROM predictions {ONE_FIT}": 11,
    f"DELETE FROM fits {ONE_FIT}": 11,
    f"UPDATE predictions SET predicted = substr(predicted, 5) {ONE_FIT}": 11,
    f"UPDATE predictions SET probabilities = zeroblob(length(probabilities)) {ONE_FIT}": 11,
    "UPDATE datasets SET classes = '[' || classes": 12,
    "UPDATE datasets SET truth = substr(truth, 9)": 12,
    "UPDATE models SET identity = 'x' WHERE name = 'knn'": 6,
    "UPDATE environments SET versions = versions || '}'": 12,
    "DELETE FROM models WHERE name = 'knn'": 6,
    "DELETE FROM datasets": 12,
    "DELETE FROM settings": 12,
    "DELETE FROM units WHERE model = 'knn' AND fold = 1": 12,
    "UPDATE settings SET seed = 1": 12,
    "INSERT INTO point VALUES ('threshold', 0.5)": 12,
    "PRAGMA user_version = 1": 12,
}
LOSE_A_FIT = next(iter(EDITS))


def data():
    return wb.load(cohort(), "y", name="made")


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return wb.benchmark(data(), out=tmp_path_factory.mktemp("sound"), **OPTIONS)


@pytest.fixture
def run(sound):
    return shutil.copytree(sound.folder, Path("run"))


def edit(statement):
    with closing(sqlite3.connect(FILE)) as db, db:
        db.execute(statement)


def overwrite_root_of(table):
    with closing(sqlite3.connect(FILE)) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?", (table,)).fetchone()
    with FILE.open("r+b") as file:
        file.seek((page - 1) * PAGE)
        file.write(b"\xff" * PAGE)


@pytest.mark.parametrize(("statement", "fits"), EDITS.items())
def test_any_edit_is_damage_and_all_else_is_saved(run, sound, statement, fits):
    edit(statement)
    with pytest.raises(wb.UserError, match=f"is damaged.* {fits} fits can be saved"):
        wb.open_run(run)
    assert_sound(wb.merge(run, "saved", salvage=True), sound, fits)


def assert_sound(saved, sound, fits):
    keys = saved.fit_statuses()
    assert len(keys) == fits
    ours, theirs = (one.read_fits(sound.datasets["made"], keys) for one in (saved, sound))
    np.testing.assert_equal(*({key: vars(made) for key, made in one.items()} for one in (ours, theirs)))


def test_format_1_has_no_checksums_but_a_lost_fit_shows_and_the_rest_is_saved():
    shutil.copytree(FORMAT_1, "run")
    fits = len(wb.open_run("run").fit_statuses())
    edit(LOSE_A_FIT)
    with pytest.raises(wb.UserError, match=f"is damaged.* {fits - 1} fits can be saved"):
        wb.open_run("run")
    assert len(wb.merge("run", "saved", salvage=True).fit_statuses()) == fits - 1


def test_bringing_a_large_run_to_the_present_format_seals_no_damage(monkeypatch):
    monkeypatch.setattr(damage, "_MOST_BYTES_OF_A_SMALL_RUN", 0)
    shutil.copytree(FORMAT_1.parents[1] / "format-2" / "run", "run")
    edit(f"UPDATE predictions SET probabilities = zeroblob(length(probabilities)) {ONE_FIT}")
    Writer(Path("run"), wb.open_run("run").settings).close()
    with pytest.raises(wb.UserError, match="the result of a fit is garbled"):
        wb.open_run("run").require_sound()


@pytest.mark.parametrize("statement", [LOSE_A_FIT, *list(EDITS)[2:]])
@pytest.mark.usefixtures("run")
def test_a_large_run_is_checked_in_the_parts_that_are_read(statement, monkeypatch):
    monkeypatch.setattr(damage, "_MOST_BYTES_OF_A_SMALL_RUN", 0)
    edit(statement)
    with pytest.raises(wb.UserError, match="is damaged.*--salvage"):
        wb.open_run("run").scores()


@pytest.mark.parametrize("small", [True, False])
def test_every_command_refuses_it_and_writes_nothing(run, cli, small, monkeypatch):
    monkeypatch.setattr(damage, "_MOST_BYTES_OF_A_SMALL_RUN", 2**30 if small else 0)
    overwrite_root_of("predictions")
    before = FILE.read_bytes()
    cohort().to_csv("made.csv", index=False)
    commands = [[name, run] for name in ("status", "analyze", "report")]
    commands += [[name, run, "--out", "new"] for name in ("merge", "export")]
    commands.append(["run", "made.csv", "--target", "y", "--models", "knn", "--folds", 3, "--out", run])
    for command in commands:
        outcome = cli(*command)
        assert (outcome.code, "is damaged" in outcome.err, outcome.out) == (2, True, ""), command
    assert (FILE.read_bytes(), Path("new").exists()) == (before, False)


@pytest.mark.parametrize("lost", ["a fit", "datasets", "units", "settings", "environments"])
def test_the_advised_commands_fit_only_what_was_lost(run, sound, cli, lost):
    if lost == "a fit":
        edit(LOSE_A_FIT)
    else:
        overwrite_root_of(lost)
    advice = cli("status", run).err
    refitted = 1 if lost == "a fit" else 0
    assert f"{12 - refitted} fits can be saved" in advice
    assert cli(*shlex.split(re.search("widebench (merge.*)", advice)[1])).code == 0
    again = wb.benchmark(data(), out="run-saved", **OPTIONS)
    pd.testing.assert_frame_equal(again.scores(), sound.scores())
    assert (again.units()["fit_seconds"] != sound.units()["fit_seconds"]).sum() == refitted
    assert again.left_out() == []


@pytest.mark.parametrize("table", ["fits", "checksums"])
@pytest.mark.parametrize("part_of_a_page", [0, 2000])
def test_a_cut_that_takes_all_of_a_tables_rows_leaves_the_predictions_before_it(table, part_of_a_page):
    """A table that outgrows its first page moves to the end of the file."""
    sound = wb.benchmark(data(), out="sound", **OPTIONS | {"repeats": 5})
    shutil.copytree("sound", "run")
    size = FILE.stat().st_size
    filler = {"fits": "'{}', 'knn', 1, 'failed', '', '', '', 1, 1, 0, 0, 0, 'cpu', 0", "checksums": "'fit', '{}', 0"}
    for letter in "abc":
        edit(f"INSERT INTO {table} VALUES ({filler[table].format(letter * 900)})")
        if FILE.stat().st_size > size:
            break
    edit(f"INSERT INTO {table} VALUES ({filler[table].format('d' * 900)})")
    os.truncate(FILE, size + part_of_a_page)
    saved = wb.merge("run", "saved", salvage=True)
    assert_sound(saved, sound, 30)
    assert set(saved.units()["train_rows"].dropna()) <= {40}
    again = wb.benchmark(data(), out="saved", **OPTIONS | {"repeats": 5})
    pd.testing.assert_frame_equal(wb.analyze(again).estimate, wb.analyze(sound).estimate)


def test_a_reader_holds_one_connection_at_a_time(run, monkeypatch):
    """With two, a writer that waits for the first would make the second wait for ever."""
    connect = sqlite3.connect

    def alone(target, **options):
        with closing(connect(FILE, timeout=0)) as writer:
            writer.execute("BEGIN EXCLUSIVE")
        return connect(target, **options)

    monkeypatch.setattr(sqlite3, "connect", alone)
    assert len(wb.open_run(run).scores()) == 12
    edit(LOSE_A_FIT)
    with pytest.raises(wb.UserError, match="11 fits can be saved"):
        wb.open_run(run)


def garbled(content, rng):
    content, at = bytearray(content), int(rng.integers(len(content)))
    kind = rng.choice(["bit", "bit", "bytes", "page", "cut"])
    if kind == "bit":  # among the bytes in use
        content[rng.choice(np.flatnonzero(content))] ^= 1 << int(rng.integers(8))
    elif kind == "bytes":
        content[at : at + 300] = rng.bytes(len(content[at : at + 300]))
    elif kind == "page":
        content[at - at % PAGE : at - at % PAGE + PAGE] = rng.choice([bytes(PAGE), rng.bytes(PAGE)]).ljust(PAGE, b"\0")
    else:
        del content[at:]
    return content


def test_garbling_gives_the_undamaged_result_or_an_error_and_saves_only_true_results(run, sound):
    content, units, predictions = FILE.read_bytes(), sound.units(), sound.predictions()
    outcomes = set()
    for seed in range(40):
        FILE.write_bytes(garbled(content, np.random.default_rng(seed)))
        try:
            opened = wb.open_run(run)
        except wb.UserError as error:
            outcomes.add("saved" if "--salvage" in str(error) else "lost")
            if promised := re.search(r"(\d+) fits? can be saved", str(error)):
                assert_sound(wb.merge(run, f"saved{seed}", salvage=True), sound, int(promised[1]))
        else:
            outcomes.add("unharmed")
            assert (opened.units().equals(units), opened.predictions().equals(predictions)) == (True, True), seed
    assert outcomes >= {"saved", "unharmed"}
