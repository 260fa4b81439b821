"""Tools' own layouts, and long tables, all of one made-up study."""

import io
import random
import uuid
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support import cohort
from vendor_files import EXPORTS, IDS, LABELS, NAMES, OLINK, WIDE, X, Y, long, noise, tsv

import widebench as wb


def load(content, name="table.tsv", **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return wb.load(name, **{"labels": LABELS} | options)


def assert_is_the_study(data, expected=X):
    table = pd.DataFrame(data.X, columns=data.feature_names)
    order = np.argsort([next(id for id in IDS if id in name) for name in data.sample_ids])
    assert sorted(data.feature_names) == sorted(NAMES)
    assert_array_equal(table[NAMES].to_numpy()[order], expected)
    assert data.y[order].tolist() == Y
    assert {found.kind for found in data.findings} <= {"beyond_limit"}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_the_study(name):
    assert_is_the_study(load(EXPORTS[name], name))


@pytest.mark.parametrize("name", ["olink.csv", "proteinGroups.txt", "Height_0.txt", "study.adat.txt", "final.shared"])
def test_an_export_survives_excels_unicode_text(name):
    assert_is_the_study(load(EXPORTS[name].replace("\n", "\r\n").encode("utf-16"), name))


def test_a_layout_is_known_in_a_frame_a_workbook_and_after_r():
    groups = pd.read_csv(io.StringIO(EXPORTS["proteinGroups.txt"]), sep="\t")
    groups.to_excel("groups.xlsx", index=False)
    for source in (OLINK, groups, "groups.xlsx", groups.rename(columns=lambda name: name.replace(" ", "."))):
        assert_is_the_study(wb.load(source, labels=LABELS))


def test_what_was_done_is_said():
    notes = " ".join(load(EXPORTS["proteinGroups.txt"]).notes)
    for fact in ("MaxQuant", "Dropped 2 rows", "'LFQ intensity', not 'Intensity'"):
        assert fact in notes
    notes = " ".join(load(EXPORTS["olink.csv"]).notes)
    assert "288 rows to 24 samples" in notes
    assert "Index and LOD" in notes
    assert "label and numOtus" in " ".join(load(EXPORTS["final.shared"]).notes)


def test_another_quantity_is_chosen_by_sheet_or_by_the_labels():
    assert_is_the_study(load(EXPORTS["proteinGroups.txt"], sheet="intensity"), 2 * X)
    assert_is_the_study(load(EXPORTS["proteinGroups.txt"], labels=LABELS.rename("Intensity {}".format)), 2 * X)
    assert_array_equal(load(EXPORTS["final.shared"], sheet="0.05").X, X[:, :8])
    with pytest.raises(wb.UserError, match="no part 'iBAQ'"):
        load(EXPORTS["proteinGroups.txt"], sheet="iBAQ")


@pytest.mark.parametrize(
    ("name", "target", "batch"), [("Height_0.txt", "Class", "Batch ID"), ("study.adat", "SampleGroup", "SlideId")]
)
def test_a_formats_own_fields_serve_the_options(name, target, batch):
    data = load(EXPORTS[name], name, labels=None, target=target, batch=batch)
    assert_is_the_study(data)
    assert data.batch[0] in ("1", "258495800001")


def test_new_samples_are_read_by_the_same_layout():
    data = load(EXPORTS["olink.csv"])
    Path("new.csv").write_text(OLINK[::-1].to_csv(index=False))
    assert_array_equal(wb.load_new("new.csv", data).X, X[::-1])


MELTED = long("patient", "analyte", "value", y=Y * 12, age=[*range(40, 64)] * 12)


def test_a_long_table_keeps_what_it_says_of_each_sample():
    assert_is_the_study(wb.load(MELTED, "y"))
    assert len(wb.load(MELTED, "y", where="age>=50").X) == 14
    with pytest.raises(wb.UserError, match="several values for each sample"):
        wb.load(MELTED, "y", batch="analyte")


def test_visits_of_one_patient_are_samples_and_replicates_are_refused():
    twice = pd.concat([MELTED.assign(visit=1), MELTED.assign(visit=2, value=MELTED["value"] + 1)], ignore_index=True)
    data = wb.load(twice, "y", "patient", accept=["all"])
    assert_array_equal(data.X, np.vstack([X, X + 1]))
    assert data.groups.tolist() == IDS * 2
    with pytest.raises(wb.UserError, match="several values of 'value' for 'S02' and 'P0'"):
        wb.load(twice.drop(columns="visit"), "y")


def test_a_long_table_with_two_unknown_quantities_asks_which():
    table = MELTED.rename(columns={"value": "a"}).assign(b=noise)
    with pytest.raises(wb.UserError, match="long table.*'a' and 'b'"):
        wb.load(table, "y")
    assert_is_the_study(wb.load(table, "y", ignore="b"))
    assert len(wb.load(table, "y", keep=["a", "b"]).X) == 288


@pytest.mark.parametrize(
    "table",
    [
        MELTED.assign(y=np.random.default_rng(0).choice(["a", "b"], 288)),
        MELTED.rename(columns={"analyte": "visit"}),
        MELTED.rename(columns={"analyte": "organ"}).assign(other=noise),
        MELTED.join(cohort(288, 12).filter(like="gene")),
    ],
    ids=["a target a row", "visits", "two features", "many features"],
)
def test_repeated_measures_are_not_pivoted(table):
    assert len(wb.load(table, "y", "patient").X) == 288


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("with_ids", [False, True])
def test_lefse_has_its_classes_in_the_header(transpose, with_ids):
    table = WIDE.rename_axis("subject_id").reset_index(drop=not with_ids)
    table.insert(0, "y", Y)
    data = load(tsv(table.T, index=True, header=False), labels=None, target="y", transpose=transpose)
    assert_array_equal(data.X, X)
    assert data.y.tolist() == Y
    assert data.sample_ids.tolist() == IDS if with_ids else data.sample_ids is None


def test_a_row_of_classes_over_the_ids_is_a_header_too():
    text = "\t".join(["group", *Y]) + "\n" + tsv(WIDE.T.rename_axis("gene"), index=True)
    assert_is_the_study(load(text))
    assert_array_equal(load(text, labels=None, target="group").X, X)


COPIES = np.random.default_rng(0).integers(4, size=(24, 12))  # of G; 3 is no call
GENOTYPES = np.where(COPIES == 3, np.nan, COPIES)


def hapmap(calls):
    about = {"rs#": NAMES, "alleles": "A/G", "chrom": 1, "pos": range(12), "strand": "+", "QCcode": "NA"}
    return tsv(pd.DataFrame(about).join(pd.DataFrame(np.array(calls)[COPIES.T], columns=IDS)))


@pytest.mark.parametrize("calls", [["AA", "GA", "GG", "NN"], ["A", "R", "G", "N"], ["A/A", "A/G", "G/G", "--"]])
def test_hapmap_counts_the_second_allele(calls):
    assert_is_the_study(load(hapmap(calls)), GENOTYPES)


CALLS = np.array(["G G", "G A", "A A", "0 0"])[COPIES]
PEOPLE = [f"F {id} 0 0 1 {1 + n % 2}" for n, id in enumerate(IDS)]
MARKERS = [f"1 {name} 0 {n}" for n, name in enumerate(NAMES)]
PED = "".join(f"{person} {' '.join(row)}\n" for person, row in zip(PEOPLE, CALLS, strict=True))
TPED = "".join(f"{marker} {' '.join(row)}\n" for marker, row in zip(MARKERS, CALLS.T, strict=True))


@pytest.fixture
def plink_partners():
    Path("x.map").write_text("\n".join(MARKERS))
    Path("x.tfam").write_text("\n".join(PEOPLE))


@pytest.mark.parametrize("name", ["x.ped", "x.tped"])
def test_plinks_text(name, plink_partners):
    assert_is_the_study(load(PED if name == "x.ped" else TPED, name, target="y"), GENOTYPES)
    assert wb.load(name).y.tolist() == [1, 2] * 12


def test_a_traw_file_matches_families_whose_members_have_the_same_ids():
    labels = pd.DataFrame({"FID": IDS, "IID": "1", "y": Y})[::-1]
    text = EXPORTS["study.traw"]
    for id in IDS:
        text = text.replace(f"F_{id}", f"{id}_1")
    assert_is_the_study(load(text, "x.traw", labels=labels.reset_index(drop=True)))


def artifact(kind, member, content):
    folder = uuid.UUID(int=1)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(f"{folder}/metadata.yaml", f"uuid: {folder}\ntype: {kind}\n")
        archive.writestr(f"{folder}/data/{member}", content)
    return buffer.getvalue()


def test_a_qiime_artifact_is_read_or_refused_by_its_type():
    import biom

    table = biom.Table(np.nan_to_num(X.T), NAMES, IDS).to_json("test")
    data = load(artifact("FeatureTable[Frequency]", "feature-table.biom", table), "x.qza")
    assert_is_the_study(data, np.nan_to_num(X))
    with pytest.raises(wb.UserError, match=r"of the type Phylogeny\[Rooted\]"):
        load(artifact("Phylogeny[Rooted]", "tree.nwk", "(a,b);"), "x.qza")


TURNED = WIDE.T.rename_axis("Name").reset_index()
SERIES = "!Series_title\tA\n" + "\t".join(["!Sample_geo_accession", *IDS]) + "\n!series_matrix_table_begin\n"
FAM = pd.DataFrame([line.split() for line in PEOPLE], columns=["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE"])
GARBLED = EXPORTS | {
    "x.hmp.txt": hapmap(["AA", "AG", "GG", "NN"]),
    "x.ped": PED,
    "x.tped": TPED,
    "x.csv": WIDE.to_csv(),
    "turned.tsv": tsv(TURNED),
    "x.gct": "#1.2\n12\t24\n" + tsv(TURNED.assign(Description="na")[["Name", "Description", *IDS]]),
    "series.txt": SERIES + tsv(TURNED) + "!series_matrix_table_end\n",
    "x.raw": tsv(FAM.join(WIDE.reset_index(drop=True)), sep=" ", na_rep="NA"),
}


def garble(content, rng):
    at, lines = rng.randrange(rng.choice([40, 200, len(content)])), content.splitlines(keepends=True)
    row = rng.randrange(rng.choice([3, len(lines)]))
    return rng.choice(
        [
            content[:at],
            content[:at] + content[at + rng.randrange(40) :],
            content[:at] + rng.choice([b"\t", b"\n", b'"', b"\xff", b"\0", b"#", b",", b"x"]) + content[at + 1 :],
            b"".join(lines[:row] + lines[row + 1 :]),
            b"".join(lines[: row + 1] + lines[row:]),
            b"".join(lines[: row + 1]),
        ]
    )


@pytest.mark.parametrize("name", GARBLED)
def test_a_garbled_export_gives_a_dataset_or_a_clear_error(name, plink_partners):
    assert len(load(GARBLED[name], name, target="y").X) == 24
    rng = random.Random(name)
    for _ in range(12):
        with suppress(wb.UserError):
            data = load(garble(GARBLED[name].encode(), rng), name, target="y")
            assert data.X.shape == (len(data.y), len(data.feature_names))


@pytest.mark.parametrize("name", ["melted.csv", "olink.csv", "study.traw"])
def test_a_row_of_units_is_neither_a_sample_nor_a_feature(name):
    header, rows = EXPORTS[name].split("\n", 1)
    units = "".join(sign for sign in header if sign in ",;\t") + "mg"
    assert_is_the_study(load(f"{header}\n{units}\n{rows}", name))


def test_an_adat_file_saved_as_csv():
    assert_is_the_study(load(EXPORTS["study.adat"].replace("\t", ","), "study.csv"))


@pytest.mark.parametrize("name", ["y.cls", "y.csv"])
def test_garbled_labels_give_a_dataset_or_a_clear_error(name):
    content = f"24 2 1\n# case control\n{' '.join(Y)}\n" if name == "y.cls" else LABELS.to_csv()
    Path(name).write_text(content)
    assert load(tsv(TURNED), labels=name).y.tolist() == Y
    rng = random.Random(name)
    for _ in range(20):
        Path(name).write_bytes(garble(content.encode(), rng))
        with suppress(wb.UserError):
            assert len(load(tsv(TURNED), labels=name).y) <= 24
