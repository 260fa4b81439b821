"""What reading a table puts right or asks, and what each answer gives."""

import numpy as np
import pandas as pd
import pytest
from data.answers import each_answer, fixes, questions, with_answer

import widebench as wb
from widebench.data.facts import DatasetFacts
from widebench.data.findings import OpenQuestions

RNG = np.random.default_rng(0)
Y, IDS = np.arange(40) % 2, [f"S{n:02}" for n in range(40)]
NAMED = pd.DataFrame(RNG.normal(size=(40, 24)), columns=[f"{letter}ine" for letter in "abcdefghijklmnopqrstuvwx"])
GENES = pd.DataFrame(RNG.lognormal(size=(40, 24))).add_prefix("gene")


def test_a_column_that_restates_the_target_is_gone_before_the_transform_spreads_it():
    table = GENES.assign(y=Y)
    assert (
        wb.load(table.assign(code=1000 * Y), "y", transform="clr").digest == wb.load(table, "y", transform="clr").digest
    )


@pytest.mark.parametrize("name", ["sample_id", "Patient", "batch", "serial"])
def test_an_id_may_hold_fractions(name):
    values = np.sort(RNG.random(40)) if name == "serial" else RNG.random(40)
    assert wb.load(GENES.assign(**{name: values}, y=Y), "y").feature_names == list(GENES)


def test_but_a_measurement_may_be_named_like_one_or_be_sorted():
    table = NAMED.assign(PT=RNG.normal(12, 1, 40), Mouse=RNG.random(40), glcm_Id=RNG.random(40), y=Y).sort_values(
        "aine"
    )
    assert wb.load(table, "y").feature_names == [*NAMED, "PT", "Mouse", "glcm_Id"]


def test_the_checks_get_the_columns_that_may_tell_people_or_batches_apart():
    table = GENES.assign(site=np.arange(40) // 14, plate=list("AB") * 20, who=IDS, y=np.where(Y, "a", "b"))
    assert wb.load(table, "y", ignore=["plate"], accept=["all"]).aside.keys() == {"site", "plate", "who"}
    made = wb.Dataset(table.drop(columns="y").set_index(pd.Index(IDS, name="patient")), Y)
    assert (made.aside.keys(), made.sample_ids.tolist()) == ({"site", "plate", "who", "patient"}, IDS)


def test_follow_up_in_a_blocks_file_is_set_aside():
    GENES.assign(sample_id=IDS, OS_MONTHS=RNG.random(40)).to_csv("rna.csv", index=False)
    options = {"source": pd.DataFrame({"sample_id": IDS, "y": Y}), "target": "y", "blocks": {"rna": "rna.csv"}}
    data = wb.load(**options)
    assert (data.X.shape[1], "OS_MONTHS" in fixes(data)["follow_up_leak"]) == (24, True)
    assert wb.load(**options, keep=["rna:OS_MONTHS"]).kept == ["rna:OS_MONTHS"]


def test_age_among_named_features_is_asked_about():
    ignored, adjusted, kept = each_answer(NAMED.assign(age=RNG.integers(20, 80, 40), y=Y), "doubtful_features")
    assert ignored.feature_names == adjusted.feature_names == list(NAMED)
    assert (adjusted.covariate_columns, kept.feature_names) == (["age"], [*NAMED, "age"])


def test_an_empty_column_is_not_asked_about():
    data = wb.load(NAMED.assign(age=np.nan, y=Y), "y")
    assert (data.feature_names, data.findings) == (list(NAMED), [])
    assert "Set aside as empty: age." in data.notes


def test_lost_precision_is_asked_about():
    (accepted,) = each_answer(GENES.assign(gene3=1e10 + GENES["gene3"], y=Y), "lost_precision")
    assert accepted.X.shape[1] == 24


def test_samples_without_labels_are_left_out_unless_spare_labels_look_like_theirs():
    table, labels = GENES.assign(sample_id=IDS), pd.DataFrame({"sample_id": IDS, "y": Y})
    data = wb.load(table, "y", labels=labels[:30].replace({"S00": "other"}))
    assert (len(data.y), "11 samples" in fixes(data)["unmatched_ids"], questions(data)) == (29, True, [])
    for spelt, left in (({"S03": "s-3"}, 39), ({id: f"T{id}x" for id in IDS[:12]}, 28)):
        (accepted,) = each_answer(table, "unmatched_ids", labels=labels.replace(spelt))
        assert len(accepted.y) == left


def test_each_reading_of_a_long_table_with_two_values_is_offered():
    long = GENES.assign(sample=IDS, y=Y).melt(["sample", "y"], var_name="gene", value_name="first")
    long["second"] = 2 * long["first"]
    with pytest.raises(OpenQuestions) as raised:
        wb.load(long, "y")
    first, second, rows = (wb.load(long, "y", **with_answer(one, {})) for one in raised.value.questions[0].answers)
    np.testing.assert_allclose([first.X, second.X], [GENES, 2 * GENES], rtol=1e-6)
    assert rows.X.shape == (960, 2)


def test_the_facts_survive_json():
    table = GENES.assign(y=np.tile(list("abcd"), 10), age=RNG.integers(20, 80, 40), sex=list("FFFM") * 10)
    options = {"classes": "x=a+b,c", "covariates": ["age", "sex"], "blocks": {"one": "gene1*"}, "transform": "one=clr"}
    facts = wb.load(table, "y", where="age>21", **options).facts
    assert DatasetFacts.from_json(facts.as_json() | {"from a later version": 1}) == facts
    assert (facts.block_transforms, facts.blocks, facts.covariates) == (
        {"one": "clr"},
        {"one": 11, "other": 13},
        ("age", "sex"),
    )
