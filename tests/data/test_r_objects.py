"""R's lists and Bioconductor's containers."""

import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace as Slots

import numpy as np
import pandas as pd
import pytest
import rdata
from numpy.testing import assert_array_equal
from scipy import sparse
from support import shared
from vendor_files import IDS, NAMES, X, Y

import widebench as wb
from widebench.data.reading.formats import rdata as reader


def writable(value):
    """rdata cannot write an index of pandas 3's strings."""
    if isinstance(value, dict):
        return {name: writable(member) for name, member in value.items()}
    if isinstance(value, pd.DataFrame) and isinstance(value.index.dtype, pd.StringDtype):
        return value.set_axis(value.index.astype(object))
    return value


def write_rds(path, value):
    rdata.write_rds(path, writable(value))


def write_rda(path, values):
    rdata.write_rda(path, writable(values))


@pytest.mark.parametrize("matrix", [X, X.T], ids=["samples in rows", "samples in columns"])
def test_a_vector_beside_a_matrix_is_the_target(matrix):
    members = {"x": matrix.astype(float), "y": pd.Categorical(Y), "site": np.array(["a", "b", "c"] * 8)}
    write_rda("x.rda", {"study": members})
    for options in ({}, {"target": "y"}, {"sheet": "study$x", "labels": "x.rda", "labels_sheet": "study$y"}):
        data = wb.load("x.rda", **options)
        assert_array_equal(data.X, X)
        assert data.y.tolist() == Y
    assert wb.load("x.rda", "y", "site").groups[:3].tolist() == ["a", "b", "c"]


@pytest.mark.parametrize("in_a_column", [False, True])
def test_a_table_beside_the_counts_is_matched_by_name(in_a_column):
    about = pd.DataFrame({"y": pd.Categorical(Y)}, IDS)[::-1]
    about = about.reset_index(names="tube").astype({"tube": object}) if in_a_column else about
    write_rds("x.rds", {"counts": pd.DataFrame(X.T.astype(float), NAMES, IDS), "samples": about})
    data = wb.load("x.rds", "y")
    assert_array_equal(data.X, X)
    assert (data.y.tolist(), data.feature_names, data.sample_ids.tolist()) == (Y, NAMES, IDS)


def test_a_summarized_experiment(monkeypatch):
    counts = sparse.csc_array(np.nan_to_num(X.T))
    matrix = Slots(i=counts.indices, p=counts.indptr, x=counts.data, Dim=counts.shape, Dimnames=[None, None])
    experiment = Slots(
        assays=Slots(data=Slots(listData={"logcounts": np.log(X.T), "counts": matrix})),
        colData=Slots(rownames=np.array(IDS), nrows=[24], listData={"y": pd.Categorical(Y), "nested": Slots()}),
        NAMES=np.array(NAMES),
    )
    # rdata cannot write S4 objects, so these are the slots as it would give them.
    monkeypatch.setattr(reader, "_content", lambda path: {"se": experiment})
    Path("x.rda").touch()
    data = wb.load("x.rda", "y")
    assert_array_equal(data.X, np.nan_to_num(X))
    assert (data.y.tolist(), data.feature_names, data.sample_ids.tolist()) == (Y, NAMES, IDS)
    assert_array_equal(wb.load("x.rda", "y", sheet="logcounts").X, np.log(X))


def test_a_real_expression_set_is_read_from_its_main_assay():
    data = wb.load(shared("exports/bioconductor-s4/sample.ExpressionSet.rda"), "type")
    assert (data.feature_names[0], data.sample_ids[0], data.y[0]) == ("AFFX-MurIL2_at", "A", "Control")
    assert data.X[0, 0] == pytest.approx(192.742)


@pytest.mark.parametrize("in_a_table", [False, True])
def test_a_time_and_an_event_beside_a_matrix_are_the_outcome(in_a_table):
    outcome = {"months": np.arange(24) * 1.5 + 1, "died": np.array([1.0, 0.0] * 12)}
    about = {"samples": pd.DataFrame(outcome, IDS)} if in_a_table else outcome
    write_rds("x.rds", {"x": pd.DataFrame(X.astype(float), IDS, NAMES) if in_a_table else X.astype(float)} | about)
    data = wb.load("x.rds", time="months", event="died")
    assert_array_equal(data.X, X)
    assert_array_equal(data.y["time"], outcome["months"])
    assert_array_equal(data.y["event"], outcome["died"])


def test_training_and_test_parts_are_joined_when_their_stem_is_named():
    frame, about = pd.DataFrame(X.astype(float), IDS, NAMES), pd.DataFrame({"y": pd.Categorical(Y)}, IDS)
    parts = {"X_train": frame[:16], "X_test": frame[16:], "y_train": about[:16][::-1], "y_test": about[16:]}
    write_rds("x.rds", parts)
    data = wb.load("x.rds", "y", sheet="X")
    assert_array_equal(data.X, X)
    assert data.y.tolist() == Y
    assert len(wb.load("x.rds", "y", sheet="X_train").X) == 16


def test_row_numbers_saved_as_text_go_by_position_unless_they_are_the_samples_names():
    numbers = [str(row + 1) for row in range(len(Y))]
    about = pd.DataFrame({"y": pd.Categorical(Y)}, numbers)
    for ids, expected in ((IDS, Y), (numbers[::-1], Y[::-1])):
        write_rds("x.rds", {"x": pd.DataFrame(X.astype(float), ids, NAMES), "about": about})
        assert wb.load("x.rds", "y").y.tolist() == expected


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_a_matrix_of_one_column_in_a_data_frame_is_a_column():
    made = "d <- data.frame(y = rep(c('a', 'b'), 12), u = sin(1:24)); d$v <- cbind(cos(1:24)); saveRDS(d, 'x.rds')"
    subprocess.run(["Rscript", "-e", made], check=True)
    assert_array_equal(wb.load("x.rds", "y").X[:, 1], np.cos(np.arange(1, 25)).astype(np.float32))


def test_each_assay_of_a_multi_assay_experiment_gets_its_own_samples_labels(monkeypatch):
    def table(rownames=None, **columns):
        listed = {name: np.array(values) for name, values in columns.items()}
        return Slots(rownames=rownames, nrows=[len(next(iter(listed.values())))], listData=listed)

    people, tubes = np.array([f"p{row}" for row in range(24)]), np.array(IDS)
    values = pd.DataFrame(X.T.astype(float), NAMES, IDS)
    # The same tube's name stands for another person in each assay.
    links = table(assay=["rna"] * 24 + ["protein"] * 24, primary=[*people, *people[::-1]], colname=[*tubes, *tubes])
    assays = Slots(listData={"rna": values, "protein": values})
    whole = Slots(ExperimentList=assays, colData=table(people, y=Y), sampleMap=links)
    monkeypatch.setattr(reader, "_content", lambda path: {"all": reader.each_experiment(whole, {})})
    Path("x.rda").touch()
    assert wb.load("x.rda", "y", sheet="all$rna").y.tolist() == Y
    assert wb.load("x.rda", "y", sheet="all$protein").y.tolist() == Y[::-1]
