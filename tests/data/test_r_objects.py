"""R's lists and Bioconductor's containers."""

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


@pytest.mark.parametrize("matrix", [X, X.T], ids=["samples in rows", "samples in columns"])
def test_a_vector_beside_a_matrix_is_the_target(matrix):
    members = {"x": matrix.astype(float), "y": pd.Categorical(Y), "site": np.array(["a", "b", "c"] * 8)}
    rdata.write_rda("x.rda", {"study": members})
    for options in ({}, {"target": "y"}, {"sheet": "study$x", "labels": "x.rda", "labels_sheet": "study$y"}):
        data = wb.load("x.rda", **options)
        assert_array_equal(data.X, X)
        assert data.y.tolist() == Y
    assert wb.load("x.rda", "y", "site").groups[:3].tolist() == ["a", "b", "c"]


@pytest.mark.parametrize("in_a_column", [False, True])
def test_a_table_beside_the_counts_is_matched_by_name(in_a_column):
    about = pd.DataFrame({"y": pd.Categorical(Y)}, IDS)[::-1]
    about = about.reset_index(names="tube") if in_a_column else about
    rdata.write_rds("x.rds", {"counts": pd.DataFrame(X.T.astype(float), NAMES, IDS), "samples": about})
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
    rdata.write_rds(
        "x.rds", {"x": pd.DataFrame(X.astype(float), IDS, NAMES) if in_a_table else X.astype(float)} | about
    )
    data = wb.load("x.rds", time="months", event="died")
    assert_array_equal(data.X, X)
    assert_array_equal(data.y["time"], outcome["months"])
    assert_array_equal(data.y["event"], outcome["died"])
