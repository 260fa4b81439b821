import shutil
import sqlite3
from contextlib import closing
from pathlib import Path, PurePosixPath, PureWindowsPath

import pandas as pd
import pytest
from sklearn.metrics import f1_score, root_mean_squared_error

import widebench as wb
from widebench.store.database import FORMAT_VERSION, sqlite_uri

UNIT = ["dataset", "features", "samples", "fold", "model"]


def test_the_tables_have_the_published_columns(small_run):
    metrics = ["macro_f1", "balanced_accuracy", "mcc", "auroc", "log_loss", "rmse", "r2"]
    assert list(small_run.scores())[:6] == [*UNIT, "status"]
    assert set(metrics) < set(small_run.scores())
    assert list(small_run.predictions())[:8] == [*UNIT, "row", "truth", "prediction"]
    assert {*UNIT, "status", "reason", "fit_seconds", "predict_seconds", "peak_memory_mb"} <= set(small_run.units())


def test_every_unit_is_accounted_for(small_run):
    units = small_run.units()
    assert len(units) == 3 * 6 * 10 * 3
    assert (units["status"] == "skipped").tolist() == (units["samples"] == 500).tolist()
    ok = units[units["status"] == "ok"]
    assert (ok[["fit_seconds", "predict_seconds", "peak_memory_mb"]] > 0).all(axis=None)
    assert set(ok.loc[ok["samples"] == 20, "train_rows"]) == {20}
    assert set(ok.loc[ok["features"] == 5, "columns"]) == {5}
    assert ok.loc[ok["model"] == "constant", "constant_prediction"].all()
    assert not ok.loc[ok["model"] == "linear", "constant_prediction"].any()


def test_scores_follow_from_the_predictions(small_run):
    scores = small_run.scores().set_index(UNIT).to_dict("index")
    by_unit = small_run.predictions().groupby(UNIT, sort=False)
    assert by_unit.ngroups == len(scores)
    for unit, rows in by_unit:
        truth, predicted = rows["truth"].tolist(), rows["prediction"].tolist()
        if unit[0] == "amount":
            assert scores[unit]["rmse"] == pytest.approx(root_mean_squared_error(truth, predicted))
        else:
            assert scores[unit]["macro_f1"] == pytest.approx(f1_score(truth, predicted, average="macro"))


def test_the_file_alone_is_the_whole_run(small_run):
    Path("a copy #1?").mkdir()
    shutil.copy(small_run.folder / "run.sqlite", "a copy #1?")
    moved = wb.open_run("a copy #1?")
    pd.testing.assert_frame_equal(moved.scores(), small_run.scores())
    assert moved.environments()[0]["widebench"] == wb.__version__
    assert "scikit-learn" in moved.models["linear"].versions


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (PurePosixPath("/runs/a #1"), "file:///runs/a%20%231"),
        (PureWindowsPath(r"C:\runs\a"), "file:///C:/runs/a"),
        (PureWindowsPath(r"\\server\share\a"), "file:////server/share/a"),
    ],
)
def test_a_path_becomes_a_uri_without_a_host(path, uri):
    assert sqlite_uri(path) == uri


def test_a_newer_format_is_refused(small_run):
    shutil.copy(small_run.folder / "run.sqlite", ".")
    with closing(sqlite3.connect("run.sqlite")) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (FORMAT_VERSION,)
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(wb.UserError, match="has format 99.*Upgrade"):
        wb.open_run(".")


@pytest.mark.parametrize(
    ("content", "message"), [(None, "is not a run"), (b"", "not written by"), (b"x" * 999, "cannot be read")]
)
def test_a_folder_that_holds_no_run_is_refused(content, message):
    if content is not None:
        Path("run.sqlite").write_bytes(content)
    with pytest.raises(wb.UserError, match=message):
        wb.open_run(".")
