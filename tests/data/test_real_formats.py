"""Real files of each format, against a second, plain reading of the same bytes."""

import gzip
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support import shared

import widebench as wb
from widebench.data.checks.actions import quick_findings
from widebench.data.reading.formats.geo import open_series


def sample(name):
    return shared(f"formats/{name}")


def read_csv(path, **options):
    return pd.read_csv(path, **{"sep": "\t", "engine": "python"} | options)


def made_up_labels(ids):
    """In the opposite order, so that a join by position would show."""
    return pd.Series(np.arange(len(ids)) + 0.5, list(ids), name="y")[::-1]


def assert_holds(data, expected, y=None):
    """`expected` has samples in rows."""
    assert_array_equal(data.X, np.asarray(expected, np.float32))
    assert_array_equal(data.y, np.arange(len(data.y)) + 0.5 if y is None else np.asarray(y))


def test_r_tables_join_by_id():
    features, metadata, labels = (
        sample(f"r_write_table/{kind}_crc_zeller_msb_mocat_specI.tsv") for kind in ("feat", "num_metadata", "label")
    )
    expected = read_csv(features).T.drop(columns="UNMAPPED")
    data = wb.load(features, "diagnosis", labels=metadata)
    assert (data.X.shape, data.feature_names) == ((141, 1753), list(expected))
    assert_holds(data, expected, read_csv(metadata).loc[expected.index, "diagnosis"])
    codes = read_csv(labels, skiprows=1).iloc[0]
    assert_holds(wb.load(features, labels=labels), expected, codes[expected.index].map({1: "cancer", -1: "healthy"}))


@pytest.mark.parametrize(
    ("name", "target", "classes", "features"),
    [
        ("GastricCancer_NMR", "Class", ["GC", "BN", "HE"], r"M\d+"),
        ("MTBLS290db", "Class", [], r"M\d+"),  # QC restates the class
        ("Sample", "_disease", [], "AAA|CCC"),  # BBB numbers the rows
    ],
)
def test_workbooks(name, target, classes, features):
    expected = pd.read_excel(path := sample(f"xlsx/{name}.xlsx"), engine="openpyxl")
    expected = expected[expected[target].isin(classes)] if classes else expected
    data = wb.load(path, target, classes=classes)
    assert data.feature_names == [column for column in expected if re.fullmatch(features, column)]
    assert_holds(data, expected[data.feature_names], expected[target])
    assert_array_equal(data.rows, expected.index)


def test_gct_with_cls():
    data = wb.load(gct := sample("gct/all_aml_test.gct.gz"), labels=sample("gct/all_aml_test.cls"))
    expected = read_csv(gct, skiprows=2, index_col=0).drop(columns="Description").T
    assert (data.X.shape, data.feature_names) == ((35, 7129), list(expected))
    assert_holds(data, expected, ["ALL"] * 21 + ["AML"] * 14)


def test_gct_with_metadata():
    grid = read_csv(path := sample("gct/test_p100.gct"), skiprows=2, index_col=0, dtype=object).iloc[:, 11:]
    data = wb.load(path, "pert_dose", "pert_iname")
    assert data.X.shape == (96, 96)
    assert_holds(data, grid.iloc[19:].astype(float).T, grid.loc["pert_dose"].astype(float))
    assert data.groups.tolist() == grid.loc["pert_iname"].tolist()


@pytest.mark.parametrize(
    ("series", "target", "shape", "first"),
    [
        ("GSE14520-GPL571", "tissue", (43, 3000), "Liver Tumor Tissue"),
        ("GSE41169", "diseasestatus (1=control, 2=scz patient)", (5, 37), 2),
        ("GSE42872", "title", (6, 33297), "A375 cells 24h Control rep1"),
    ],
)
def test_geo_series(series, target, shape, first):
    data = wb.load(path := sample(f"geo/{series}_series_matrix.txt.gz"), target)
    expected = read_csv(path, comment="!", index_col=0).T
    assert (data.X.shape, data.y[0], data.feature_names) == (shape, first, list(map(str, expected)))
    assert_array_equal(data.X, expected.to_numpy(np.float32))


def test_geo_pairs_are_kept_together_with_or_without_a_pattern():
    path = sample("geo/GSE14520-GPL571_series_matrix.txt.gz")
    data = wb.load(path, "Tissue", "Individual", group_pattern="(.*)[AB]$")
    assert data.groups[:6].tolist() == ["02-407", "03-050", "03-114", "03-212", "03-212", "03-356"]
    assert "repeated_people" not in [finding.kind for finding in quick_findings(data)]
    groups = wb.load(path, "Tissue").groups
    assert groups is not None
    assert groups[2] != groups[3] == groups[4]


def edited_series(edit):
    text = gzip.decompress(sample("geo/GSE41169_series_matrix.txt.gz").read_bytes()).decode()
    Path("edited.txt").write_text(edit(text), "utf-8")
    return Path("edited.txt")


def test_one_more_header_line_gives_the_same_geo_table():
    digest = wb.load(edited_series(str), "gender").digest
    longer = edited_series(lambda text: text.replace("!Series_status", '!Series_note\t"an odd " mark"\n!Series_status'))
    assert wb.load(longer, "gender").digest == digest


def test_characteristics_that_are_shifted_between_lines_keep_their_keys():
    def swap(text):
        return text.replace('\t"gender: Male"', '\t"AGE: 32"', 1).replace('\t"age: 32"', '\t"Gender: Male"', 1)

    with open_series(edited_series(swap)) as series:
        assert series.samples["AGE"].tolist() == ["32", "24", "65", "25", "32"]
        assert series.samples["gender"].tolist() == ["Male"] * 4 + ["Female"]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text.partition('"cg00001747"')[0], "cut short"),
        (lambda text: text.partition("!series_matrix_table_begin")[0], "ends before its table"),
        (lambda text: text.replace('"ID_REF"\t"GSM1009660"', '"ID_REF"\t"GSM1"'), "could get the wrong labels"),
        (lambda text: text.replace("\t0.4549308", ""), "has 4 values for 5 samples"),
        (lambda text: text.replace("0.4549308", "low"), "'low' for sample GSM1009660"),
    ],
)
def test_a_damaged_geo_series_is_refused(edit, message):
    with pytest.raises(wb.UserError, match=message):
        wb.load(edited_series(edit), "gender")


def test_a_geo_series_without_values_points_to_its_files_and_then_labels_them():
    path = sample("geo/GSE99709_series_matrix.txt.gz")
    with pytest.raises(wb.UserError, match="12 samples but holds no values.*GSE99709_Stat3RNA-Seq-counts.csv.gz"):
        wb.load(path, "treated with")
    Path("counts.csv").write_text("gene,EC2_6,EV2_6,EV2_11\nA,1,2,3\nB,4,5,6\n")
    data = wb.load("counts.csv", "treated with", labels=path)
    assert_holds(data, [[1, 4], [2, 5], [3, 6]], ["100ng/ul CNTF", "Vehicle", "Vehicle"])


@pytest.mark.parametrize("labels", ["samples", "patients"])
@pytest.mark.parametrize("target", ["SUBTYPE", "DFS_MONTHS"])
def test_cbioportal_finds_the_target_in_either_clinical_file(labels, target):
    def clinical(kind):
        return read_csv(sample(f"cbioportal/data_clinical_{kind}.txt"), skiprows=4, na_values="[Not Available]")

    expected = read_csv(path := sample("cbioportal/data_expression_median.txt"), index_col=0).iloc[:, 1:].T
    about = clinical("samples").merge(clinical("patients"), "left").set_index("SAMPLE_ID").reindex(expected.index)
    about = about.dropna(subset=target)
    data = wb.load(path, target, "PATIENT_ID", labels=sample(f"cbioportal/data_clinical_{labels}.txt"))
    assert (data.feature_names, data.groups.tolist()) == (list(expected), about["PATIENT_ID"].tolist())
    assert_holds(data, expected.loc[about.index], about[target])


@pytest.mark.parametrize(
    ("name", "skipped", "annotations"),
    [
        ("metaphlan/merged_abundance_table.txt", 1, 2),
        ("mgnify/tables/ERP011345_GO-slim_abundances_v3.0.tsv", 0, 3),
        ("mgnify/tables/ERP011345_GO_abundances_v3.0.tsv", 0, 3),
        ("mgnify/tables/ERP011345_IPR_abundances_v3.0.tsv", 0, 2),
        ("mgnify/tables/ERP011345_phylum_taxonomy_abundances_v3.0.tsv", 0, 2),
        ("mgnify/tables/ERP011345_taxonomy_abundances_v3.0.tsv", 0, 1),
        ("mgnify/tables/IPR_abundances_v5.tsv", 0, 2),
        ("mgnify/tables/phylum_taxonomy_abundances_LSU_v5.tsv", 0, 3),
    ],
)
def test_abundance_tables(name, skipped, annotations):
    expected = read_csv(path := sample(name), skiprows=skipped).iloc[:, annotations:].T
    data = wb.load(path, labels=made_up_labels(expected.index), task="regression")
    assert_holds(data, expected)
    assert (data.findings, len(set(data.feature_names))) == ([], expected.shape[1])


def biom_json(path):
    content = json.loads(path.read_text())
    matrix = np.zeros(content["shape"])
    for row, column, value in content["data"]:
        matrix[row, column] = value
    return pd.DataFrame(matrix.T, [column["id"] for column in content["columns"]])


def test_biom():
    expected = biom_json(sample("biom/rich_sparse_otu_table.biom"))
    for name in ("rich_sparse_otu_table", "rich_sparse_otu_table_hdf5"):
        assert_holds(wb.load(sample(f"biom/{name}.biom"), "BODY_SITE"), expected, ["gut"] * 3 + ["skin"] * 3)
    expected = biom_json(path := sample("biom/min_sparse_otu_table.biom"))
    assert_holds(wb.load(path, labels=made_up_labels(expected.index)), expected)

    path, mapping = sample("biom/Aggregated_humanization2.biom"), sample("biom/Mapping_file_ADHD_aggregated.csv")
    expected = biom_json(path)
    treatment = pd.read_csv(mapping, index_col=0).loc[expected.index, "Treatment"]
    assert_holds(wb.load(path, "Treatment", labels=mapping), expected, treatment)


@pytest.mark.parametrize("version", ["0.7.0", "0.7.8"])
def test_h5ad(version):
    import h5py
    from scipy import sparse

    with h5py.File(path := sample(f"h5ad/anndata_v{version}.h5ad")) as file:
        X = sparse.csr_array(tuple(file["X"][part][:] for part in ("data", "indices", "indptr")), (30, 20)).toarray()
        layer, y = file["layers/array"][:], file["obs/float64"][:]
    assert_holds(wb.load(path, "float64"), X, y)
    assert_holds(wb.load(path, "float64", sheet="array"), layer, y)


def test_h5ad_without_a_matrix():
    with pytest.raises(wb.UserError, match="holds no matrix"):
        wb.load(sample("h5ad/anndata_v0.11.4.h5ad"), "y")


@pytest.mark.parametrize(("name", "shape"), [("colon", (62, 2000)), ("lung_small", (73, 325))])
def test_mat(name, shape):
    from scipy.io import loadmat

    data, expected = wb.load(path := sample(f"mat/{name}.mat")), loadmat(path)
    assert data.X.shape == shape
    assert_holds(data, expected["X"], expected["Y"].ravel())


@pytest.mark.parametrize("kind", ["bed", "raw"])
def test_plink_agrees_with_plinks_own_recoding(kind):
    raw = read_csv(sample("plink/chr1.raw"), sep=" ", index_col="IID").iloc[:, 5:]
    trait = read_csv(pheno := sample("plink/pheno.txt"), sep=" ", index_col="IID")["FT10"].reindex(raw.index).dropna()
    data = wb.load(sample(f"plink/chr1.{kind}"), labels=pheno)
    assert data.X.shape == (194, 300)
    assert_holds(data, raw.loc[trait.index], trait)


def test_a_plink_trio_against_its_bits():
    packed = np.frombuffer((path := sample("plink/data.bed")).read_bytes()[3:], np.uint8)
    expected = np.array([2, np.nan, 1, 0])[[packed >> shift & 3 for shift in (0, 2, 4)]]
    assert_holds(wb.load(path, "SEX"), expected, [1, 2, 2])
    with pytest.raises(wb.UserError, match="No target was given.*--labels"):
        wb.load(path)


@pytest.mark.parametrize(("name", "shape"), [("simple.vcf", (3, 6)), ("test.vcf.gz", (189, 115))])
def test_vcf(name, shape):
    content = (path := sample(f"vcf/{name}")).read_bytes()
    lines = (gzip.decompress(content) if name.endswith("gz") else content).decode().splitlines()
    header, *sites = (line.split("\t") for line in lines if not line.startswith("##"))
    expected = []
    for site in (site for site in sites if site[4] != "."):
        calls = [re.split("[/|]", cell.partition(":")[0]) for cell in site[9:]]
        for allele in range(1, site[4].count(",") + 2):
            expected.append([np.nan if "." in call else call.count(str(allele)) for call in calls])
    data = wb.load(path, labels=made_up_labels(header[9:]))
    assert data.X.shape == shape
    assert_holds(data, np.transpose(expected))


def test_smiles_become_fingerprints_with_scaffold_groups():
    from rdkit import Chem
    from rdkit.Chem import rdFingerprintGenerator

    data = wb.load(sample("tdc/hia_hou.tab"), "Y", smiles="Drug")
    assert (data.X.shape, data.classes.tolist()) == ((578, 2048), [0, 1])
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048)
    acetanilide = generator.GetFingerprintAsNumPy(Chem.MolFromSmiles("CC(=O)Nc1ccccc1"))
    (row,) = np.flatnonzero((acetanilide == data.X).all(1))
    assert (data.y[row], data.groups[row]) == (1, "c1ccccc1")
