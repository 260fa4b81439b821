"""Choosing and merging classes."""

import numpy as np
import pandas as pd
import pytest
from data.answers import each_answer
from support import cohort

import widebench as wb
from widebench.data.reading.classes import merge_classes


def table(*labels):
    return cohort(rows=12 * len(labels)).assign(y=np.tile(np.array(labels, object), 12))


@pytest.mark.parametrize(
    ("labels", "classes", "expected"),
    [
        (["mTCC", "sTCC", "Normal", "Biopsy"], "cancer=mTCC+sTCC,Normal", ["cancer", "cancer", "Normal"]),
        (["mTCC", "sTCC", "Normal"], {"cancer": ["mtcc", "sTCC"], "well": "Normal"}, ["cancer", "cancer", "well"]),
        (["sTCC+CIS", "sTCC-CIS", "Normal"], "cancer=sTCC+CIS+sTCC-CIS, Normal", ["cancer", "cancer", "Normal"]),
        (["ER+", "HER2+", "TN"], "positive = ER+ + HER2+,TN", ["positive", "positive", "TN"]),
        (["T=1", "T=2", "T>=3"], "low=T=1+T=2,T>=3", ["low", "low", "T>=3"]),
        (["A", "B", "A+B"], "A,A+B", ["A", "A+B"]),
        (["A", "B", "A+B"], {"single": ["A", "B"], "both": "A+B"}, ["single", "single", "both"]),
        (["lung, left", "lung, right", "gut"], "lung=lung, left+lung, right,gut", ["lung", "lung", "gut"]),
        ([1, 2, 3, 4], "early=1+2,late=3+4", ["early", "early", "late", "late"]),
        (["ill", "unknown", "well"], "other=unknown+well,ill", ["ill", "other", "other"]),
        (["A", "B"], "B=A,A=B", ["B", "A"]),
    ],
)
def test_classes_are_merged_whatever_their_labels_hold(labels, classes, expected):
    assert wb.load(table(*labels), "y", classes=classes).y.tolist() == expected * 12


def test_the_merging_is_said_recorded_and_repeated_for_new_labels():
    data = wb.load(table("m", "s", "n", "b"), "y", classes="cancer=m+s,n", positive="cancer")
    assert "The class 'cancer' is 'm' and 's'." in data.notes
    assert (data.facts.merged_classes, data.facts.unchosen_classes) == ({"cancer": ("m", "s")}, ("b",))
    assert data.positive == "cancer"
    assert merge_classes(pd.Series(["S", "cancer", "x"]), data.facts.merged_classes).tolist() == [
        "cancer",
        "cancer",
        "x",
    ]


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        ("c=mild+sever,well", "Did you mean 'severe'"),
        ("c=mild+severe,mild", "two classes"),
        ("mild+severe,well", "a name"),
    ],
)
def test_a_merging_that_does_not_fit_is_refused(classes, message):
    with pytest.raises(wb.UserError, match=message):
        wb.load(table("mild", "severe", "well"), "y", classes=classes)


@pytest.mark.parametrize("labels", [("WT", "Het", "Null"), ("EU", "AS", "NA"), ("1", "2", "None")])
def test_a_label_that_reads_as_missing_is_asked_about(labels):
    values = table(*labels)
    values.loc[2, "y"] = ""
    a_class, unknown = each_answer(values, "lost_class")
    assert a_class.facts.classes[-1].samples == 11
    assert (len(a_class.classes), len(unknown.classes), len(unknown.y)) == (3, 2, 24)


def test_so_is_one_that_may_mean_unknown():
    a_class, unknown = each_answer(table("lung", "colon", "Unknown primary"), "doubtful_target")
    assert (len(a_class.classes), unknown.classes.tolist()) == (3, ["colon", "lung"])
