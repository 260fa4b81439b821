import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import cohort

import widebench as wb


def with_target(y, **options):
    return wb.Dataset(np.ones((len(y), 1)), y, **options)


@pytest.mark.parametrize(
    ("y", "task", "labels"),
    [
        (["b", "a ", "None"], "classification", ["None", "a", "b"]),
        ([1.0, 2.0, 10.0], "classification", [1, 2, 10]),
        (["1", "1.0", "-1"], "classification", [-1, 1]),
        (["01", "+1", "1.", "TRUE", "0", "-0.0"], "classification", [0, 1]),
        (["1.1", "1.10", "other"], "classification", ["1.1", "1.10", "other"]),
        (["1.1", "1.10", "1.2", "1.3"], "regression", []),
        ([True, False], "classification", [False, True]),
        (["TRUE", "FALSE"], "classification", [False, True]),
        (["n\u00e9", "ne\u0301", "x"], "classification", ["n\u00e9", "x"]),
        (["+", "-"], "classification", ["+", "-"]),
        ([0.5, 1.5], "classification", ["0.5", "1.5"]),
        ([0.5, 1.5, 2.5], "regression", []),
        (range(11), "regression", []),
    ],
)
def test_the_task_is_inferred_and_stated(y, task, labels):
    data = with_target(list(y))
    assert (data.task, data.classes.tolist()) == (task, labels)
    assert f"The task is {task}" in data.notes[0]


def test_the_task_can_be_overridden():
    assert with_target([1, 2, 3], task="regression").y.dtype == float
    assert len(with_target(list(range(14)), task="classification").classes) == 14


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["1.5", "2.5", "3.1", ">100"], "must be numbers for regression, but sample 4 has '>100'"),
        (["Case", "case", "control"], "'Case' and 'case', which differ only in case"),
        (["case.", "case", "control"], "'case' and 'case.', which differ only in"),
        (["1.1", "1.10", "2"], "'1.1' and '1.10', which are read as one number"),
        (["250.0", "250.00", "401"], "'250.0' and '250.00', which are read as one number"),
        (["1E1", "10", "2"], "'10' and '1E1', which are read as one number"),
        ([2**53, 2**53 + 1], "which are read as one number"),
        ([1.5, np.inf, 2.5], "infinite in sample 2"),
        ([None, np.nan], "empty in every row"),
    ],
)
def test_a_doubtful_target_is_refused(y, message):
    with pytest.raises(wb.UserError, match=message):
        with_target(y)


def test_rows_without_a_target_are_dropped_and_counted():
    data = wb.Dataset(np.arange(4)[:, None], ["a", None, "NA", "b"], groups=["p", None, "q", "r"])
    assert (data.rows.tolist(), data.X.ravel().tolist(), data.groups.tolist()) == ([0, 3], [0, 3], ["p", "r"])
    assert "Dropped 2 rows without a target." in data.notes


def test_a_row_without_a_group_is_refused():
    with pytest.raises(wb.UserError, match="1 row without a group, first sample 2"):
        with_target([1, 2], groups=["p", None])


def test_ids_and_text_are_set_aside_and_named():
    table = cohort(columns=3)
    shuffled = np.random.default_rng(0).permutation(60)
    table.insert(0, "tube", shuffled + 5000)
    table = table.assign(PatientID=shuffled // 2, row=shuffled, order=np.arange(60) * 3, sex=["f", "m"] * 30)
    genes = {"ID1": shuffled, "BID": shuffled, "lipid": shuffled, "index": shuffled + 0.5, "smoker": shuffled > 9}
    data = wb.load(table.assign(**genes), "y")
    assert data.feature_names == ["gene0", "gene1", "gene2", *genes]
    _, ids, text = data.notes
    assert "ids: tube, sample_id, PatientID, row and order" in ids
    assert "text: sex" in text


def test_a_first_column_of_counts_is_a_feature():
    counts = pd.DataFrame(np.random.default_rng(0).integers(10**6, size=(20, 3)), columns=["a", "b", "c"])
    assert wb.Dataset(counts, [0, 1] * 10).feature_names == ["a", "b", "c"]


def test_a_target_in_another_order_than_its_frame_is_refused():
    table = cohort()
    with pytest.raises(wb.UserError, match=r"y.loc\[X.index\]"):
        wb.Dataset(table.drop(columns="y"), table["y"][::-1])


def test_mismatched_lengths_are_refused():
    with pytest.raises(wb.UserError, match=r"y has shape \(2,\) but X has 3 rows"):
        wb.Dataset(np.ones((3, 2)), [0, 1])


def test_the_digest_follows_the_content_and_nothing_else():
    X, y = np.array([[0.0, np.nan], [1, 2]]), ["a", "b"]
    digest = wb.Dataset(X, y).digest
    assert wb.Dataset(sparse.csr_array(X), y, name="other").digest == digest
    assert wb.Dataset(np.asfortranarray([[-0.0, -np.nan], [1, 2]]), y).digest == digest
    changed = [wb.Dataset(X + 1, y), wb.Dataset(X, y[::-1]), wb.Dataset(X, y, ["p", "q"])]
    assert len({digest, *(data.digest for data in changed)}) == 4


def test_a_dataset_cannot_be_changed_and_leaves_its_input_alone():
    X = np.array([[-0.0], [1]], np.float32)
    data = wb.Dataset(X, [0, 1])
    assert np.signbit(X[0, 0])
    assert X.flags.writeable
    with pytest.raises(ValueError, match="read-only"):
        data.X[0] = 9
    for name in ("X", "y", "groups"):
        with pytest.raises(AttributeError, match="Make a new one"):
            setattr(data, name, X)


def test_masked_values_are_missing():
    data = wb.Dataset(np.ma.masked_equal([[1], [-999], [3]], -999), np.ma.masked_equal([0, 1, -999], -999))
    np.testing.assert_array_equal(data.X, [[1], [np.nan]])


def test_columns_labelled_with_numbers_can_be_named():
    data = wb.load(pd.DataFrame([[7, 0.5, 1, 2.5], [8, 1.5, 0, 3.5]]), 2, 0, ignore=3)
    assert (data.y.tolist(), data.groups.tolist(), data.feature_names) == ([1, 0], ["7", "8"], ["1"])
    with pytest.raises(wb.UserError, match="group must name one column"):
        wb.load(cohort(), "y", ["a", "b"])
