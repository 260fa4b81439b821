"""What is odd in ordinary tables: words for missing values, metadata, wrapped ids, short rows and lost precision."""

import json
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal
from support import cohort, shared
from vendor_files import LABELS, WIDE, X, Y, tsv

import widebench as wb
from widebench.data.joining.wrapped_ids import unwrapped
from widebench.data.reading import size_limits as limits
from widebench.data.reading.formats import delimited
from widebench.data.reading.metadata import judge_columns
from widebench.data.reading.tables import streams

TABLE = cohort(rows=30, columns=24)
GENES = list(TABLE)[2:]


def load(text, encoded="utf-8", **options):
    Path("x.txt").write_bytes(text.encode(encoded))
    return wb.load("x.txt", **{"target": "y"} | options)


def with_values(column, value, table=TABLE):
    return table.assign(**{column: table[column].astype(object).mask(table.index < 3, value)})


@pytest.mark.parametrize("word", ["unknown", "not done", "No Call", "OOR"])
def test_a_word_for_no_measurement_is_missing_and_counted(word):
    data = wb.load(with_values("gene1", word), "y")
    assert data.digest == wb.load(with_values("gene1", np.nan), "y").digest
    assert f"{word!r} (3)" in " ".join(data.notes)


def test_bands_and_states_stay_text():
    table = TABLE.assign(band=["<50", ">50"] * 15, state=["ND", "SD", "MN"] * 10)
    assert "Set aside as text: band and state." in wb.load(table, "y").notes


def test_missing_adds_words_and_numbers():
    table = with_values("y", "withdrawn", with_values("gene2", -999, with_values("gene1", "Failed")).iloc[::-1])
    table.loc[10, ["gene1", "gene2"]] = "failed", -999
    data = wb.load(table, "y", missing=["failed", -999, "withdrawn"])
    assert (len(data.X), np.isnan(data.X).sum()) == (27, 2)
    assert wb.load(TABLE.assign(y=[0, 1, 2] * 10), "y", missing=0).classes.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "word", ["not collected", "missing: control sample", "restricted access", "Unknown", "[Not Available]", "'--"]
)
def test_a_word_for_unknown_is_no_class_unless_asked_for(word):
    data = wb.load(table := with_values("y", word), "y")
    assert (data.classes.tolist(), len(data.y)) == (["case", "control"], 27)
    assert f"{word!r} (3)" in " ".join(data.notes)
    assert word in wb.load(table, "y", classes=["case", word]).classes


def test_a_target_keeps_words_that_may_be_classes():
    assert len(wb.load(with_values("y", "ND"), "y").classes) == 3
    assert len(wb.load(TABLE.assign(y=["known", "unknown"] * 15), "y").classes) == 2
    data = wb.load(with_values("y", "ND", cohort(30, classes=0)), "y")
    assert (data.task, len(data.y)) == ("regression", 27)


def series(form, count=30):
    return [form.format(n) for n in range(count)]


@pytest.mark.parametrize(
    ("features", "metadata"),
    [
        ([*series("d__Bacteria;p__P{}", 8), "Unassigned;__"], ["days-since-start", "ph", "elevation", "faith_pd"]),
        (["UNCLASSIFIED", *series("k__Bacteria|p__P{}")], ["number_reads", "crp", "HbA1c"]),
        ([*series("ENSG{:011}"), "ERCC-00002"], ["RIN", "purity"]),
        (series("seq.1000{}.28"), ["NormScale_0_5", "HybControlNormScale", "TimePoint"]),
        ([*series("M{}"), "glucose"], ["Age", "sex", "injection order"]),
        ([*series("ecfp_{}"), "molecular_weight"], []),
        (["TP53", "BMI1", "AGER"], ["_age", "_Abeta [ng/L]", "Metadata_Well"]),
        (["age", "sex", "bmi", "glucose", "insulin", *series("rs{}", 5)], []),
        ([*series("gene{}"), "stage"], []),
        (series("gene{}"), ["stage", "tumour grade"]),
        (series("OTU{}") + series("metabolite_{}", 10), []),
        (series("gene{}", 60), ["stage"]),
        ([f"{one}{other}ine" for one in "abcdefgh" for other in "abcdefgh"], ["age", "tumor_size"]),
        (["_DCA", *(f"C{n:05}_{chr(65 + n)}ine" for n in range(25))], ["_age"]),
        (series("meta_mOTU_v2_{}", 4) + series("ref_mOTU_v2_{}"), []),
    ],
)
def test_only_names_that_stand_apart_are_metadata(features, metadata):
    for names in (features + metadata, metadata + features):
        assert np.array(names)[judge_columns(names)[0]].tolist() == metadata


@pytest.mark.parametrize("folder", ["tables", "cohorts", "suite"])
def test_the_metadata_of_real_tables_is_told_from_their_features(folder):
    for about in json.loads(shared(f"{folder}/catalog.json").read_text()):
        schema = pq.read_schema(shared(folder) / about["file"])
        names = [field.name for field in schema if "string" not in str(field.type)]
        names = np.array(
            [name for name in names if name not in ("target", "time", "event", "group", "batch", "cohort")]
        )
        is_metadata, is_doubtful = judge_columns(names.tolist())
        assert set(names[is_metadata]) == set(names) & set(about["non_feature_columns"]) - {"sample_id"}
        assert not is_doubtful.any()


def test_metadata_is_named_serves_the_options_and_can_be_kept():
    table = TABLE.assign(age=np.arange(30) % 7 + 40, _marker=TABLE["gene0"] * 2)
    data = wb.load(table, "y")
    assert data.feature_names == GENES
    assert "age and _marker" in " ".join(data.notes)
    assert len(wb.load(table, "y", where="age>45").X) == 4
    assert wb.load(with_values("age", "over 90", table), "y").feature_names == GENES
    assert wb.load(table, "y", keep="_*").feature_names == [*GENES, "_marker"]


def test_ignore_takes_patterns_but_a_name_comes_first():
    table = TABLE.rename(columns={"gene0": "gene*", "gene3": "a [ng/L]"})
    assert wb.load(table, "y", ignore=["GENE1?", "*[ng/L]"]).X.shape[1] == 13
    assert wb.load(table, "y", ignore="gene*").X.shape[1] == 23
    with pytest.raises(wb.UserError, match="matches 'qc_\\*'"):
        wb.load(table, "y", ignore="qc_*")


@pytest.mark.parametrize(
    "form", ["/data/{}.bam", "C:\\runs\\{}.raw", "{}/quant.sf", "{}_S3_L001_R1_001", "GSM1_{}.CEL.gz", "Sample_{}"]
)
def test_wrapped_ids_are_matched_on_either_side(form):
    for table, labels in ((WIDE.rename(form.format), LABELS), (WIDE, LABELS.rename(form.format))):
        data = load(tsv(table.T, index=True), labels=labels)
        assert_array_equal(data.X, X)
        assert data.y.tolist() == Y
        assert "Matched 24 ids without" in " ".join(data.notes)
        assert "S0" not in " ".join(data.anonymous_notes)


@pytest.mark.parametrize(
    ("longer", "shorter"),
    [
        (["S1_T", "S1_N", "S2_T"], ["S1", "S2"]),
        (["a/S1.bam", "b/S1.bam", "a/S2.bam"], ["S1", "S2"]),
        (["S1_S2", "S2_S1"], ["S1", "S2"]),
        (["S10.bam", "S20.bam"], ["S1", "S2"]),
        (["gene_1", "gene_2"], ["1", "2"]),
        (["S1.5", "S2.5", "S1"], ["S1", "S2"]),
    ],
)
def test_ids_that_are_not_one_to_one_are_not_matched(longer, shorter):
    assert unwrapped(longer, shorter) == {}


def test_a_sample_without_labels_is_still_reported():
    table = WIDE.T.assign(QC1=1.5, S99=2.5)
    (finding,) = load(tsv(table, index=True), labels=LABELS).findings
    assert "1 sample of 26" in finding.message


def test_advice_leaves_out_a_flag_that_was_given():
    with pytest.raises(wb.UserError, match="no sample ids in common") as error:
        load(tsv(WIDE, index=True), labels=pd.Series(Y, pd.Index(series("t{}", 24), name="tube")), id_column="tube")
    assert "--id-column" not in str(error.value)


GAPS = with_values("gene23", np.nan)
TRIMMED = "".join(line.rstrip() + "\n" for line in tsv(GAPS).splitlines())


def test_trimmed_rows_are_filled():
    for text in (TRIMMED, TRIMMED.replace("\t", ",")):
        data = load(text)
        assert data.digest == wb.load(GAPS, "y").digest
        assert "3 short rows" in " ".join(data.notes)


@pytest.mark.parametrize(
    "text",
    [TRIMMED[:-30], tsv(GAPS).replace("s9\t", ""), tsv(TABLE, sep=",").replace("s9,", ""), "x\t" * 2 + tsv(TABLE)],
    ids=["cut off", "others keep their tabs", "one comma", "a long header"],
)
def test_a_short_row_that_looks_damaged_is_refused(text):
    with pytest.raises(wb.UserError, match="fields but the header has"):
        load(text)


def test_text_is_decoded_as_it_was_saved():
    rng = random.Random(0)
    for _ in range(10):
        words = rng.sample(["µmol/L", "contrôle", "lésion", "Größe", "±", "°C", "Ångström", "m²", "½"], 3)
        text = tsv(TABLE.assign(y=words[:2] * 15).rename(columns={"gene0": words[2]}))
        data = load(text, rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
        assert (data.y[:2].tolist(), data.feature_names[0]) == (words[:2], words[2])


def test_accents_that_come_late_are_read_as_utf8_or_refused(monkeypatch):
    monkeypatch.setattr(streams, "_BYTES_TO_SEE_THE_ENCODING", 1_000)
    text = tsv(TABLE.assign(y=["case"] * 15 + ["lésion"] * 15))
    assert load(text).y[-1] == "lésion"
    with pytest.raises(wb.UserError, match="--encoding"):
        load(text, "cp1252")


def test_an_encoding_can_be_named():
    text = tsv(TABLE.assign(y=["опухоль", "норма"] * 15))
    assert load(text, "cp1251", encoding="cp1251").y[0] == "опухоль"
    with pytest.raises(wb.UserError, match="not UTF-8") as error:
        load(text, "cp1251", encoding="utf-8")
    assert "--encoding" not in str(error.value)
    with pytest.raises(wb.UserError, match="no text encoding 'rot13'"):
        load(text, encoding="rot13")


@pytest.mark.parametrize("change", [lambda x: x + 1e9, lambda x: x * 1e-50], ids=["offset", "scale"])
def test_values_that_vanish_in_float32_are_named(change):
    table = TABLE.assign(gene5=change(TABLE["gene5"]), constant=1e9, counts=10**9 * (np.arange(30) % 7) + 1)
    sets = [load(table.to_csv(index=False)), load(table.T.to_csv(header=False)), wb.load(table, "y")]
    for data in (*sets, wb.Dataset(table.iloc[:, 2:].to_numpy(), table["y"])):
        (finding,) = data.findings
        assert "float32" in finding.message
        assert f"1 of 26 features, such as {data.feature_names[5]!r}" in finding.message


def test_a_file_just_over_the_row_limit_is_refused_from_its_first_part(monkeypatch):
    monkeypatch.setattr(limits, "LONGEST_SIDE", 100_000)
    monkeypatch.setattr(streams, "_LINES_TO_JUDGE_BY", 5_000)
    monkeypatch.setattr(delimited, "_FIELDS_A_BLOCK", 1_000)
    # Reading on to the stray field would give another message.
    with pytest.raises(wb.UserError, match="over 100,000 lines"):
        load("y,a\n" + "1,2\n" * 20_000 + "1,2,3\n" + "1,2\n" * 90_000)
