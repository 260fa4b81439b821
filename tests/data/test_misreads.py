"""Tables that are easily misread: long ones under any names, features beside metadata, and second headers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from vendor_files import IDS, LABELS, NAMES, WIDE, X, Y, long, noise, tsv

import widebench as wb
from widebench.data.joining.wrapped_ids import unwrapped


def load(text, encoded="utf-8", **options):
    Path("x.txt").write_bytes(text.encode(encoded))
    return wb.load("x.txt", **options)


def messages(data):
    return " ".join(found.message for found in data.findings)


def melted(sample, analyte, value, **others):
    return long(sample, analyte, value, y=Y * 12, **others)


NUMBERS = np.repeat(np.arange(12) * 13 + 1000, 24)


@pytest.mark.parametrize(
    "table",
    [
        melted("sample_id", "name", "value"),
        melted("id", "name", "value")[["name", "id", "value", "y"]],
        melted("Sample", "Target", "Cq", Fluor="SYBR", **{"Cq Mean": noise}),
        melted("sample", "hgnc_symbol", "raw_count", tpm=noise),
        melted("sample", "locus", "raw_count", tpm=noise),
        melted("patient", "entrez", "expr").assign(entrez=NUMBERS),
        melted("patient", "shift", "height").assign(shift=NUMBERS / 8),
        melted("Run", "PeptideSequence", "Intensity", ProteinName=np.repeat(list("ABCD"), 72)),
    ],
    ids=lambda table: " ".join(table),
)
def test_a_long_table_is_pivoted_whatever_its_names(table):
    data = load(tsv(table), target="y")
    assert_array_equal(data.X, X)
    assert data.y.tolist() == Y


def test_a_full_grid_of_unknown_quantities_is_asked_about():
    table = melted("patient", "locus", "a", b=noise)
    with pytest.raises(wb.UserError, match="long table.*'patient' and 'locus'"):
        wb.load(table, "y")
    assert_array_equal(wb.load(table, "y", ignore="b").X, X)
    assert wb.load(table, "y", keep=["a", "b"]).X.shape == (288, 2)
    assert "long table" in messages(wb.load(table, "y", "patient"))


@pytest.mark.parametrize("options", [{}, {"id_column": "Var2"}])
def test_the_labels_say_which_column_of_a_melted_matrix_has_the_samples(options):
    table = long("Var2", "Var1", "value")[["Var1", "Var2", "value"]]
    assert_array_equal(load(tsv(table), labels=LABELS, **options).X, X)


def series(form, count=30):
    return [form.format(n) for n in range(count)]


SYMBOLS = ["ACTB", "EGFR", "KRAS", "TP53", "TNF", "ZNF100"]
PANEL = [first + last for first in ("AB", "CD", "KL", "MY", "TN") for last in "CFKLR"]
GENERA = [name.title() + "ella" for name in PANEL]
LINEAGES = series("k__Bacteria;g__G{}")


@pytest.mark.parametrize(
    ("names", "aside", "doubted"),
    [
        (SYMBOLS[:2] + series("ENSG{:011}") + SYMBOLS[2:], [], []),
        (["age", "purity", *SYMBOLS, *series("cg{:08}")], ["age", "purity"], []),
        (["age", "Actb", "Trp53", "Egfr", "Kras", "Tnf", *series("ENSMUSG{:011}")], ["age"], []),
        ([*series("hsa-miR-{}"), "CRP", "PSA", "age"], ["age"], ["CRP", "PSA"]),
        ([*series("OTU{}"), "acetate", "butyrate"], [], ["acetate", "butyrate"]),
        ([*LINEAGES, "Age", "Abeta42", "CA125", "Tau181"], ["Age", "Abeta42", "CA125", "Tau181"], []),
        ([*GENERA, "Age", "BMI", "Shannon"], [], ["Age", "BMI", "Shannon"]),
        ([*PANEL[:9], "AGE", *PANEL[9:], "SEX"], ["SEX"], ["AGE"]),
        (
            ["meta_site", "meta_cresol", "urea", "meta_anisate", "ala", "Meta.xylene"],
            ["meta_site"],
            ["meta_anisate"],
        ),
    ],
)
def test_a_doubtful_column_is_kept_and_named(names, aside, doubted):
    table = pd.DataFrame(np.random.default_rng(0).random((24, len(names))), columns=names).assign(y=Y)
    data = wb.load(table, "y")
    assert data.feature_names == [name for name in names if name not in aside]
    assert [name for name in names if name in messages(data)] == doubted
    assert not wb.load(table, "y", keep=doubted).findings


@pytest.mark.parametrize(
    "form", ["{0}Aligned.sortedByCoord.out.bam", "{0}ReadsPerGene.out.tab", "{0}_S{1}_L001_R1_001", "{0}_S{1}_R1_001"]
)
def test_ids_are_found_in_the_names_that_star_and_illumina_give(form):
    expected = {form.format(id, 25 - row): id for row, id in enumerate(IDS)}
    assert unwrapped(expected, IDS) == expected


def test_a_row_of_descriptions_under_the_header_is_no_sample():
    header, rows = tsv(WIDE.assign(y=Y).rename_axis("sample_id"), index=True).split("\n", 1)
    second = "\t".join(["Sample ID", *(f"{name} level" for name in NAMES), "Diagnosis"])
    for options in ({}, {"labels": LABELS.rename("y")}):
        data = load(f"{header}\n{second}\n{rows}", target="y", **options)
        assert_array_equal(data.X, X)
        assert not data.findings


def test_a_first_sample_of_one_word_is_no_header():
    table = WIDE.astype(object).assign(y=Y)
    table.iloc[0, :-1] = "failed"
    with pytest.raises(wb.UserError, match="'failed'"):
        load(tsv(table), target="y")


def test_two_levels_of_columns_make_one_name():
    columns = pd.MultiIndex.from_product([["plasma", "csf"], NAMES[:6]])
    data = load(pd.DataFrame(X, pd.Index(IDS, name="sample_id"), columns).to_csv(), labels=LABELS)
    assert_array_equal(data.X, X)
    assert (data.feature_names, data.findings) == ([" ".join(pair) for pair in columns], [])


@pytest.mark.parametrize("encoded", ["utf-16-le", "utf-16-be"])
def test_utf16_needs_no_byte_order_mark(encoded):
    assert_array_equal(load(tsv(WIDE.assign(y=Y)), encoded, target="y").X, X)


def with_targets(labels, **options):
    table = pd.DataFrame(np.random.default_rng(0).random((36, 3)), columns=list("abc"))
    return wb.load(table.assign(y=labels * 12), "y", **options)


@pytest.mark.parametrize(
    "word",
    ["Unknown/Not reported", "not given", "Not Sure", "Don't know", "Prefer not to answer", "TBD", "[Discrepancy]"],
)
def test_more_words_for_unknown_are_no_class(word):
    assert with_targets(["ill", "well", word]).classes.tolist() == ["ill", "well"]


def test_na_may_be_a_class_only_among_codes_like_it():
    assert "12 rows have the target 'NA'" in messages(with_targets(["EU", "AS", "NA"]))
    assert not with_targets(["ill", "well", "NA"]).findings
    assert not with_targets([97, 98, 99]).findings
