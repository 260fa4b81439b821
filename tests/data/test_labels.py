"""Features in rows, labels in a second file, and the choice of rows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import cohort

import widebench as wb
from widebench.data.findings import revealed

TABLE = cohort(rows=24, columns=5, groups=12).assign(sample_id=[f"{n + 10}-A" for n in range(24)])
GENES = TABLE.drop(columns=["patient", "y"]).set_index("sample_id")
TURNED = GENES.T.rename_axis("gene")
ABOUT = TABLE[["sample_id", "patient", "y"]].assign(age=np.arange(24) % 7 + 40.5).sample(frac=1, random_state=0)
CLEAN = wb.load(TABLE, "y", "patient")


def save(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def load(data=None, labels=None, **options):
    data = save("data.csv", TURNED.to_csv() if data is None else data)
    labels = save("labels.csv", ABOUT.to_csv(index=False) if labels is None else labels)
    return wb.load(data, **{"target": "y", "group": "patient", "labels": labels} | options)


def r_names(ids):
    return ["X" + text.replace("-", ".") for text in ids]


ANNOTATED = TURNED.reset_index()
ANNOTATED.insert(1, "Entrez_Gene_Id", [7157, 672, 675, 1956, 4609])
ANNOTATED["description"] = "a gene, of some kind"

SAME_DATASET = {
    "features in rows": (None, None),
    "samples in rows": (GENES.to_csv(), None),
    "ids in the last column": (GENES.assign(tube=GENES.index).to_csv(index=False), None),
    "annotations": (ANNOTATED.to_csv(index=False), None),
    "write.table": (TURNED.to_csv(sep=" ", index_label=False, quoting=2), ABOUT.to_csv(sep="\t", index_label=False)),
    "write.csv2": (TURNED.to_csv(sep=";", decimal=",", quoting=0), ABOUT.to_csv(sep=";", decimal=",")),
    "R respelt the header": (TURNED.set_axis(r_names(TURNED.columns), axis=1).to_csv(), None),
    "R respelt the labels": (None, ABOUT.assign(sample_id=r_names(ABOUT["sample_id"])).to_csv()),
    "row numbers in both": (GENES.reset_index().to_csv(), ABOUT.reset_index(drop=True).to_csv()),
    "labels in columns": (None, ABOUT.T.to_csv(header=False)),
    "labels listed twice": (None, pd.concat([ABOUT, ABOUT[:3]]).to_csv(index=False)),
    "spaces round the ids": (None, ABOUT.assign(sample_id=" " + ABOUT["sample_id"] + " ").to_csv(index=False)),
    "QIIME 2": (
        "# Constructed from biom file\n" + TURNED.rename_axis("#OTU ID").to_csv(sep="\t"),
        ABOUT.to_csv(index=False).replace("age\n", "age\n#q2:types,categorical,categorical,numeric\n"),
    ),
    "the target in both": (GENES.assign(y=0.5).to_csv(), None),
    "the patient in both": (TABLE.drop(columns="y").to_csv(index=False), None),
    "a row of units": (TURNED.to_csv().replace("\n", "\n" + ",-" * 24 + "\n", 1), None),
    "HTSeq's counters": (TURNED.to_csv() + "__no_feature" + ",9" * 24 + "\n", None),
}


@pytest.mark.parametrize("case", SAME_DATASET)
def test_two_files_give_the_tidy_tables_dataset(case):
    data = load(*SAME_DATASET[case])
    assert (data.digest, data.feature_names, data.findings) == (CLEAN.digest, CLEAN.feature_names, [])


@given(st.permutations(range(24)), st.permutations(range(24)), st.booleans())
def test_each_sample_keeps_its_own_label_in_any_order(data_order, label_order, turn):
    genes = GENES.iloc[data_order]
    data = wb.load(genes.T if turn else genes, "y", labels=ABOUT.iloc[label_order].set_index("sample_id"))
    assert_array_equal(data.X, genes.to_numpy(np.float32))
    assert data.y.tolist() == TABLE["y"][data_order].tolist()


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}])
def test_transpose_reads_the_target_and_the_group_from_rows_in_full_precision(options):
    table = TABLE.assign(y=np.arange(24) + 0.123456789012, patient=[f"0{n // 2}" for n in range(24)])
    text = table.T.to_csv(header=False, sep=options.get("sep", ",")).replace(".", options.get("decimal", "."))
    expected = wb.load(table, "y", "patient")
    for source in (save("turned.csv", text), table.set_index("sample_id").T):
        data = wb.load(source, "y", "patient", transpose=True)
        assert (data.digest, data.groups[0], data.feature_names) == (expected.digest, "00", CLEAN.feature_names)
    assert wb.load("turned.csv", "y", "patient").digest == expected.digest


@pytest.mark.parametrize("layout", [{}, {"header": False}, {"index_label": False, "sep": "\t"}, {"index_label": ""}])
def test_labels_of_one_column_need_no_target(layout):
    data = load(labels=ABOUT.set_index("sample_id")["y"].to_csv(**layout), target=None, group=None)
    assert data.y.tolist() == CLEAN.y.tolist()


def test_ids_without_a_partner_are_reported_on_both_sides():
    data = load(labels=ABOUT.replace({"12-A": "12-a"}).to_csv(index=False))
    assert data.rows.tolist() == [0, 1, *range(3, 24)]
    (found,) = data.findings
    assert (found.kind, found.action) == ("unmatched_ids", "ask")
    assert "1 sample of 24 had no partner in labels.csv: 12-A." in revealed(found.message)
    assert "1 id in labels.csv had no partner in the data: 12-a." in data.notes


def test_a_mistyped_sample_does_not_make_the_patient_the_key():
    labels = ABOUT.drop_duplicates("patient").replace({ABOUT["sample_id"].iloc[0]: "typo"})
    data = load(TABLE.drop(columns="y").to_csv(index=False), labels.to_csv(index=False))
    assert sorted(data.sample_ids) == sorted(labels["sample_id"][1:])


def test_labels_for_patients_reach_each_of_their_samples():
    labels = pd.DataFrame({"patient": [f"p{n}" for n in range(12)], "y": np.arange(12) + 0.5})
    data = load(TABLE.drop(columns="y").to_csv(index=False), labels.to_csv(index=False))
    assert data.y.tolist() == [int(patient[1:]) + 0.5 for patient in TABLE["patient"]]


NUMBERED = GENES.reset_index().assign(id=range(1, 25)).to_csv(index=False), ABOUT.assign(id=range(1, 25)).to_csv()


@pytest.mark.parametrize(
    ("data", "labels", "message"),
    [
        (None, ABOUT["y"].to_csv(index=False), "never joined by position"),
        (GENES.reset_index(drop=True).to_csv(), ABOUT[["y"]].reset_index(drop=True).to_csv(), "never joined by pos"),
        (None, ABOUT.assign(sample_id="s" + ABOUT["sample_id"]).to_csv(index=False), "in common.*'10-A'.*'s21-A'"),
        (None, pd.concat([ABOUT, ABOUT[:1].assign(y="odd")]).to_csv(index=False), "'21-A' more than once.*'odd'"),
        (*NUMBERED, "two ways that disagree.*--id-column"),
        (TURNED.astype(object).mask(TURNED.iat[2, 3] == TURNED, "low").to_csv(), None, "'gene2'.*'13-A' has 'low'"),
        (None, ABOUT.assign(y="1,234").to_csv(index=False), "could mark decimals or thousands"),
    ],
    ids=["no ids", "row numbers", "other ids", "repeat", "two keys", "spoilt", "thousands"],
)
def test_a_doubtful_join_is_refused(data, labels, message):
    with pytest.raises(wb.UserError, match=message):
        load(data, labels, group=None)


def test_the_id_column_settles_a_doubtful_join():
    assert load(*NUMBERED, id_column="sample_id").digest == CLEAN.digest


def test_numbered_features_and_numbered_samples_need_the_orientation_stated():
    numbers = pd.DataFrame(np.random.default_rng(0).random((30, 24)), range(101, 131), range(101, 125))
    files = numbers.rename_axis("otu").to_csv(), ABOUT.assign(sample_id=range(101, 125)).to_csv(index=False)
    with pytest.raises(wb.UserError, match="pass --transpose"):
        load(*files)
    assert_array_equal(load(*files, transpose=True).X, numbers.T.to_numpy(np.float32))


def test_ids_that_r_would_make_alike_are_not_guessed():
    labels = pd.concat([ABOUT, ABOUT[ABOUT["sample_id"] == "10-A"].assign(sample_id="10+A")])
    data = load(TURNED.set_axis(r_names(TURNED.columns), axis=1).to_csv(), labels.to_csv(index=False))
    assert data.rows.tolist() == list(range(1, 24))


def test_a_target_with_decimal_commas_is_read_from_the_labels():
    data = load(labels=ABOUT.to_csv(sep=";", decimal=","), target="age")
    assert data.y.tolist() == ABOUT.sort_index()["age"].tolist()


def test_repeated_and_date_like_feature_names_cost_no_feature():
    data = load(TURNED.set_axis(["1-Mar", "2-Sep", "TP53", "TP53", "MAX"]).to_csv())
    assert (data.digest, data.feature_names) == (CLEAN.digest, ["1-Mar", "2-Sep", "TP53", "TP53 (2)", "MAX"])
    assert "2 features named like a date: 1-Mar and 2-Sep" in data.notes[-2]
    assert "share a name: TP53" in data.notes[-1]


@pytest.mark.parametrize(
    ("options", "query"),
    [
        ({"classes": ["CASE", "control"]}, "y != 'QC'"),
        ({"classes": "case,control"}, "y != 'QC'"),
        ({"where": "y!=qc"}, "y != 'QC'"),
        ({"where": ["age >= 42", "y=case,control"]}, "age >= 42 and y != 'QC'"),
        ({"where": ["site=Oslo, east", "age<45.5"]}, "site == 'Oslo, east' and age < 45.5"),
        ({"where": "dose (mg=1)=2.0"}, "dose == 2"),
    ],
)
def test_rows_are_chosen_without_editing_the_file(options, query):
    about = ABOUT.sort_index().assign(site=["Oslo, east", "Rome", "Rome"] * 8, dose=[1, 2, 2, 3] * 6)
    about.loc[[1, 4], "y"] = "QC"
    data = load(labels=about.rename(columns={"dose": "dose (mg=1)"}).to_csv(index=False), **options)
    assert data.rows.tolist() == about.query(query).index.tolist()
    assert_array_equal(data.X, CLEAN.X[data.rows])


def with_codes(*codes):
    return save("codes.csv", TABLE.assign(code=[*codes] * 8).to_csv(index=False))


@pytest.mark.parametrize(("code", "first"), [("1.1", 0), ("1.10", 1)])
def test_codes_that_are_one_number_are_told_apart_among_words(code, first):
    path = with_codes("1.1", "1.10", "V1")
    assert wb.load(path, "y", where=f"code={code}").rows.tolist() == [*range(first, 24, 3)]
    data = wb.load(path, "code", classes=[code, "V1"], positive=code)
    assert (data.classes.tolist(), data.positive) == ([code, "V1"], code)


@pytest.mark.parametrize("options", [{"target": "code"}, {"target": "y", "where": "code=1.1"}])
def test_codes_that_are_one_number_are_refused_among_numbers(options):
    with pytest.raises(wb.UserError, match="'1.1' and '1.10', which are read as one number"):
        wb.load(with_codes("1.1", "1.10", "2"), **options)


def test_rows_that_are_left_out_cannot_spoil_a_column_and_the_filter_is_no_feature():
    table = TABLE.astype({"gene1": object}).assign(blank=[1] + [0] * 23)
    table.loc[0, "gene1"] = "low"
    data = wb.load(save("one.csv", table.to_csv(index=False)), "y", where="blank=0")
    assert_array_equal(data.X, CLEAN.X[1:])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": ["case", "contrl"]}, "no value 'contrl'. Did you mean 'control'"),
        ({"where": "age"}, "Give a column, a sign and a value"),
        ({"where": "patient>3"}, "compares numbers, but 'p\\d+' is not one"),
        ({"where": "age>99"}, "No row of data is left"),
        ({"positive": "cases"}, "Did you mean 'case'"),
        ({"positive": "case", "target": "age"}, "is a regression"),
        ({"group_pattern": "("}, "not a regular expression"),
        ({"group_pattern": "p1"}, "does not match 18 ids"),
        ({"batch": "y"}, "both the target and the batch"),
        ({"transform": "clr"}, "is for counts, but 'gene1' of data is -"),
        ({"transform": "log"}, "Did you mean 'log1p'"),
        ({"smiles": "y"}, "Leave out --group"),
        ({"sheet": "Data"}, "has no sheet 'Data'"),
        ({"id_column": "sample"}, "Did you mean 'sample_id'"),
        ({"target": None}, "No target was given.*'patient', 'y'"),
    ],
)
def test_a_mistaken_option_is_named(options, message):
    with pytest.raises(wb.UserError, match=message):
        load(**options)


def test_the_batch_and_the_positive_class_leave_the_digest_alone():
    data = wb.load(TABLE.assign(run=np.arange(24) % 3 + 0.5), "y", "patient", batch="run", positive="CASE")
    assert (data.digest, data.positive, data.batch[:2].tolist()) == (CLEAN.digest, "case", ["0.5", "1.5"])
    assert wb.Dataset(np.ones((2, 1)), [0, 1], positive="1.0").positive == 1


def test_a_pattern_takes_the_patient_from_the_sample_id():
    barcodes = [f"TCGA-A1-A0{n // 2:02}-{n % 2}1A" for n in range(24)]
    data = wb.load(TABLE.assign(sample_id=barcodes), "y", group_pattern=r"^TCGA-\w+-\w+", accept=["repeated_people"])
    assert data.groups.tolist() == [barcode[:12] for barcode in barcodes]


COUNTS = np.random.default_rng(0).poisson(3, (24, 8)) * (np.arange(24)[:, None] + 1)


def transformed(counts, name):
    return wb.load(pd.DataFrame(counts).add_prefix("otu").assign(y=TABLE["y"]), "y", transform=name).X


def test_transforms_follow_their_definitions():
    from scipy.stats import gmean

    assert_allclose(transformed(COUNTS, "log1p"), np.log(COUNTS + 1), rtol=1e-6)
    assert_allclose(transformed(COUNTS, "cpm"), 1e6 * COUNTS / COUNTS.sum(1)[:, None], rtol=1e-6)
    assert_allclose(transformed(COUNTS, "clr"), np.log((COUNTS + 1) / gmean(COUNTS + 1, 1)[:, None]), atol=1e-6)
    assert_allclose(transformed([[0, 0.25, 0.75, np.nan]], "clr"), [[*np.log([0.5, 1, 2]), np.nan]], atol=1e-6)


@pytest.mark.parametrize("name", ["log1p", "cpm", "clr"])
def test_a_transform_takes_nothing_from_other_samples(name):
    others = np.vstack([COUNTS[:5], COUNTS[5:] / 977, np.zeros((0, 8))])
    others[7] = 0
    assert_array_equal(transformed(others, name)[:5], transformed(COUNTS, name)[:5])
    assert np.isfinite(transformed(others, name)).all()


@pytest.mark.parametrize("first", [0, 1, 3])
def test_row_numbers_with_gaps_or_out_of_order_join_nothing(first):
    numbers = np.arange(24) + first
    data, labels = GENES.set_axis(numbers).drop(index=7), ABOUT[["patient", "y"]].set_axis(numbers[::-1])
    with pytest.raises(wb.UserError, match="never joined by position"):
        load(data.to_csv(), labels.to_csv())
    assert len(load(data.rename(lambda n: n + 1000).to_csv(), labels.rename(lambda n: n + 1000).to_csv()).y) == 23


@pytest.mark.parametrize(
    ("ours", "theirs", "values"), [("sex", "sex", ["F", "M"] * 12), ("well", "box", [*GENES.index])]
)
def test_misspelt_ids_do_not_let_another_column_join_the_files(ours, theirs, values):
    data = GENES.rename(lambda id: f"tube {id}").assign(**{ours: values}).to_csv()
    labels = TABLE[["sample_id", "y"]].rename(index=str).assign(sample_id=range(24), **{theirs: values})
    with pytest.raises(wb.UserError, match=f"agree only in the data's column '{ours}'") as raised:
        load(data, labels.to_csv(index=False), group=None)
    assert (f"--id-column '{theirs}'" in str(raised.value)) == (theirs != "sex")
    assert load(data, labels.to_csv(index=False), group=None, id_column=theirs).y.tolist() == CLEAN.y.tolist()


def test_a_sample_that_is_named_as_a_column_is_pointed_out():
    with pytest.raises(wb.UserError, match="a sample of that name, which --where 'sample_id!=12-A' leaves out"):
        load(ignore="12-A")
    assert len(load(where="sample_id!=12-A").y) == 23


def test_linked_files_keep_their_names_for_a_rerun():
    for name, write in {"data.parquet": GENES.to_parquet, "labels.parquet": ABOUT.to_parquet}.items():
        write(name[0])
        Path(name).symlink_to(name[0])
    origin = wb.load("data.parquet", "y", "patient", labels="labels.parquet").study_entry
    assert wb.load(origin.pop("data"), **origin).digest == CLEAN.digest


@pytest.mark.parametrize(("ours", "theirs"), [(0, 1), (1, 0)])
def test_ids_that_are_off_by_one_are_refused(ours, theirs):
    data, labels = TURNED.set_axis(np.arange(24) + ours, axis=1), ABOUT.assign(sample_id=np.arange(24) + theirs)
    with pytest.raises(wb.UserError, match="one counts from 0 and the other from 1"):
        load(data.to_csv(), labels.to_csv(index=False))


def test_cls_labels_the_columns_of_a_square_table():
    square = cohort(rows=24, columns=24).set_index("sample_id")
    cls = save("y.cls", "24 2 1\n# case control\n" + " ".join(square["y"]))
    data = wb.load(save("x.csv", square.drop(columns="y").T.to_csv()), labels=cls)
    assert data.digest == wb.load(square, "y").digest


def test_samples_keep_their_own_ids_when_the_labels_are_their_patients():
    patients = ABOUT.drop_duplicates("patient")[["patient", "y"]].to_csv(index=False)
    data = load(
        TABLE.drop(columns="y").to_csv(index=False),
        patients,
        group=None,
        group_pattern=r"\d+",
        accept=["repeated_people"],
    )
    assert data.groups.tolist() == [str(n + 10) for n in range(24)]


def test_the_index_of_a_frame_is_checked():
    findings = wb.check(wb.load(TABLE.set_index("patient"), "y"), quick=True).findings
    assert "repeated_people" in [finding.kind for finding in findings]
    with pytest.raises(wb.UserError, match="indexes that only partly agree"):
        wb.Dataset(GENES[1:], TABLE.set_index("sample_id")["y"][:-1])
