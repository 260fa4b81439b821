"""The option that an error suggests gives the right dataset when it is typed."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from data.answers import with_answer
from numpy.testing import assert_array_equal

import widebench as wb
from widebench.data.findings import Answer

RNG = np.random.default_rng(0)
IDS = [f"S{n:02}" for n in range(40)]
GENES = pd.DataFrame(RNG.integers(-3, 12, (40, 8)), pd.Index(IDS, name="sample")).add_prefix("gene")
TIME, DEAD = RNG.random(40).round(3) + 1, np.arange(40) % 2
TABLE = GENES.assign(t=TIME, dead=DEAD).reset_index()
SURVIVAL = {"time": "t", "event": "dead"}


def first(column, value, table=TABLE):
    return table.assign(**{column: [value, *table[column][1:]]})


def followed(table, flag, **options):
    """Return the dataset that the first use of this flag in the error gives."""
    with pytest.raises(wb.UserError) as raised:
        wb.load(table, **options)
    typed = re.search(rf"{flag}(?:, as in)? ('[^']*'|\S+?)\.?(\s|$)", str(raised.value))[1]
    return wb.load(table, **with_answer(Answer("", (flag, *shlex.split(typed))), options))


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (first("t", -2), SURVIVAL),
        (first("dead", 9), SURVIVAL),
        (first("t", "lost"), {"target": "t", "ignore": ["dead"]}),
    ],
)
def test_a_code_for_an_unknown_outcome_costs_no_value_of_a_feature(table, options):
    data = followed(table, "--missing", **options)
    assert_array_equal(data.X, GENES[1:])
    assert (data.y["time"] if data.task == "survival" else data.y).tolist() == TIME[1:].tolist()


def test_the_value_that_is_offered_first_for_a_reversed_event():
    table = TABLE.assign(dead=1 - DEAD).rename(columns={"dead": "CNSR"})
    assert_array_equal(followed(table, "--event-value", time="t", event="CNSR").y["event"], DEAD)


def test_classes_are_offered_only_for_a_target_that_has_them():
    table = TABLE.drop(columns="t").assign(dead=np.where(DEAD, "yes", "no"))
    assert followed(table, "--task", target="dead", task="regression").classes.tolist() == ["no", "yes"]


def test_a_sample_is_left_out_by_the_name_that_the_labels_give_it():
    labels = pd.DataFrame({"sample_id": IDS, "y": DEAD})
    table = GENES.rename("bam/{}.bam".format).T
    with pytest.raises(wb.UserError, match="--where 'sample_id!=S00' leaves"):
        wb.load(table, "y", labels=labels, ignore="bam/S00.bam")
    assert_array_equal(wb.load(table, "y", labels=labels, where="sample_id!=S00").X, GENES[1:])
    with pytest.raises(wb.UserError, match="takes no part"):
        wb.load(table, "y", labels=labels[1:], ignore="bam/S00.bam")


def test_naming_both_columns_of_follow_up_as_advised_gives_every_time():
    table = GENES.assign(a=np.where(DEAD, TIME, np.nan), b=np.where(DEAD, np.nan, TIME), dead=DEAD)
    with pytest.raises(wb.UserError, match="as in --time A,B"):
        wb.load(table, time="a", event="dead")
    assert wb.load(table, time="a,b", event="dead").y["time"].tolist() == TIME.tolist()


def test_the_column_of_ids_that_is_offered_joins_each_sample_to_its_own_label():
    wells = [f"{row}{column}" for row in "ABCDE" for column in range(1, 9)]
    table = GENES.reset_index(drop=True).assign(well=wells)
    labels = pd.DataFrame({"y": DEAD, "position": wells})[::-1]
    assert_array_equal(followed(table, "--id-column", target="y", labels=labels).y.astype(int), DEAD)


def test_options_that_do_not_reach_a_block_are_not_offered_for_it():
    GENES.rename("T{}x".format).to_csv("rna.csv")
    with pytest.raises(wb.UserError, match="no sample ids in common") as raised:
        wb.load(TABLE, "dead", blocks="rna=rna.csv")
    assert "--id-column" not in str(raised.value)
