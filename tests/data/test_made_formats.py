"""What the real samples do not show, in files written by each format's own library."""

import gzip
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import rdata
from numpy.testing import assert_array_equal
from scipy import io, sparse
from support import cohort

import widebench as wb
from widebench.data.reading.formats import parquet
from widebench.data.reading.tables.frames import table_from_frame
from widebench.data.reading.tables.table import Request

TABLE = cohort(rows=12, columns=4)
GENES = TABLE.filter(like="gene").set_axis(pd.Index(TABLE["sample_id"].tolist(), dtype=object))
CLEAN = wb.load(TABLE, "y")
ABOUT = pd.DataFrame({"y": pd.Categorical(TABLE["y"].astype(object))}).set_axis(GENES.index)
FROM_R = Path(rdata.__file__).parent / "tests/data/generated"


def test_r_data_frames():
    rdata.write_rds("one.rds", GENES.assign(y=ABOUT["y"]))
    assert wb.load("one.rds", "y").digest == CLEAN.digest
    rdata.write_rda(
        "two.RData",
        {"study": {"expression": GENES.T.set_axis(GENES.columns.astype(object)), "about": ABOUT[::-1]}, "seed": 1},
    )
    assert wb.load("two.RData", "y").digest == CLEAN.digest
    with pytest.raises(wb.UserError, match=r"tables 'study\$expression' and 'study\$about'. Choose one with --sheet"):
        wb.load("two.RData", "age")
    assert wb.load("two.RData", "y", sheet="study$expression", labels="two.RData").digest == CLEAN.digest


@pytest.mark.skipif(not FROM_R.is_dir(), reason="needs the files that R wrote for rdata's own tests")
def test_files_that_r_wrote():
    data = wb.load(FROM_R / "test_dataframe__xdr__version_3.rds", "class")
    assert (data.y.tolist(), data.X.ravel().tolist()) == (["a", "b", "b"], [1, 2, 3])
    data = wb.load(FROM_R / "test_dataframe_dtypes_with_na__xdr__version_3.rda", "int", task="regression")
    assert (data.y.tolist(), data.feature_names) == ([10, 20, 30], ["float", "bool"])
    labels = pd.Series([3.5, 2.5, 1.5], ["dim1_2", "dim1_1", "dim1_0"])
    data = wb.load(FROM_R / "test_named_matrix__xdr__version_3.rds", labels=labels)
    assert (data.X.tolist(), data.y.tolist()) == ([[1, 4], [2, 5], [3, 6]], [1.5, 2.5, 3.5])


def test_rs_missing_value_is_not_taken_for_a_word():
    payloads = np.array([0x7FF00000000007A2, 0x7FF8100000000000], np.uint64).view(float)
    data = wb.load(TABLE.assign(gene0=[*payloads, *TABLE["gene0"][2:]]), "y")
    assert_array_equal(data.X[:, 0], [np.nan, np.nan, *CLEAN.X[2:, 0]])


def test_a_dense_h5ad():
    import anndata

    anndata.settings.allow_write_nullable_strings = True
    anndata.AnnData(GENES.to_numpy(), ABOUT.copy()).write_h5ad("dense.h5ad")
    assert wb.load("dense.h5ad", "y").digest == CLEAN.digest
    with pytest.raises(wb.UserError, match="Leave out --transpose"):
        wb.load("dense.h5ad", "y", transpose=True)


@pytest.mark.parametrize("has_raw", [False, True])
def test_an_h5ad_layer_named_raw_is_not_mistaken_for_the_raw_attribute(has_raw):
    import anndata

    anndata.settings.allow_write_nullable_strings = True
    content = anndata.AnnData(GENES.to_numpy() + 1, ABOUT.copy(), layers={"raw": GENES.to_numpy()})
    if has_raw:
        content.raw = anndata.AnnData(GENES.to_numpy() + 2, ABOUT.copy())
    content.write_h5ad("layers.h5ad")
    assert wb.load("layers.h5ad", "y", sheet="raw").digest == CLEAN.digest


def test_mat_with_features_in_rows_and_labels_as_text():
    io.savemat("turned.mat", {"fea": sparse.csc_array(GENES.T.to_numpy()), "gnd": TABLE["y"].to_numpy(object)})
    assert wb.load("turned.mat", "gnd").digest == CLEAN.digest
    with pytest.raises(wb.UserError, match="never joined by position"):
        wb.load("turned.mat", labels=ABOUT)


GCT = "#1.2\t\t\n2\t3\t\nName\tDescription\ta\tb\tc\ng1\tna\t1\t2\t3\ng2\t5' end\t4\t\t6\n"


def gct(cls, content=GCT):
    Path("x.gct").write_text(content)
    Path("x.cls").write_text(cls)
    return wb.load("x.gct", labels="x.cls")


@pytest.mark.parametrize(
    ("cls", "y"),
    [
        ("3 2 1\n# A B\n1 0 1\n", ["B", "A", "B"]),
        ("3 2 1\n# A B\nB A B\n", ["B", "A", "B"]),
        ("3\t2\t1\n#A B\nt n n\n", ["A", "B", "B"]),
        ("#numeric\n#dose\n0.5 1.5 3\n", [0.5, 1.5, 3]),
    ],
)
def test_cls_in_each_of_its_forms(cls, y):
    data = gct(cls)
    assert data.y.tolist() == y
    assert_array_equal(data.X, [[1, 4], [2, np.nan], [3, 6]])


@pytest.mark.parametrize(
    ("cls", "content", "message"),
    [
        ("2 2 1\n# A B\n0 1\n", GCT, "has 2 labels but x has 3 samples"),
        ("3 2 1\n# A B\n0 1\n", GCT, "promises 3 samples in 2 classes, but has 2 labels"),
        ("3 2 1\n# A B\n0 1 0\n", GCT.partition("g2")[0], "promises 2 features x 3 samples, but it has 1 x 3"),
        ("3 2 1\n# A B\n0 1 0\n", GCT.partition("\n")[2], "does not begin as GCT does"),
    ],
)
def test_a_gct_or_cls_that_does_not_add_up_is_refused(cls, content, message):
    with pytest.raises(wb.UserError, match=message):
        gct(cls, content)


def test_plink_ids_repeat_across_families_and_unknown_phenotypes_are_dropped():
    from bed_reader import to_bed

    genotypes = np.random.default_rng(0).integers(3, size=(6, 4)).astype(float)
    people = {"fid": list("778899"), "iid": list("121212"), "pheno": ["1", "2", "-9", "0", "2", "1"]}
    to_bed("fam.bed", genotypes, people)
    data = wb.load("fam.bed", group="FID")
    assert (data.rows.tolist(), data.y.tolist()) == ([0, 1, 4, 5], [1, 2, 2, 1])
    assert_array_equal(data.X, genotypes[data.rows])
    Path("pheno.txt").write_text("9 2 6.5\n9 1 5.5\n8 2 -9\n8 1 0\n7 2 2.5\n7 1 1.5\n")
    data = wb.load("fam.bed", labels="pheno.txt")
    assert (data.y.tolist(), data.groups.tolist()) == ([1.5, 2.5, 0, 5.5, 6.5], list("77899"))
    Path("fam.bim").unlink()
    with pytest.raises(wb.UserError, match="needs fam.bim beside it"):
        wb.load("fam.bed")


VCF = (
    '##fileformat=VCFv4.2\n##contig=<ID=X>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
    "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c\nX 1 . A C . . . GT 1 0/1 ./1\nX 2 . A C,G . . . GT 2 . 1|2\n"
).replace(" ", "\t")


def test_vcf_with_haploid_and_half_known_calls():
    Path("x.vcf.gz").write_bytes(gzip.compress(VCF.encode()))
    data = wb.load("x.vcf.gz", labels=pd.Series([0, 1, 0], list("abc")))
    assert_array_equal(data.X.T, [[1, 1, np.nan], [0, np.nan, 1], [1, np.nan, 1]])


@pytest.mark.parametrize("content", [VCF[:-5].encode(), gzip.compress(VCF.encode())[:-12]], ids=["plain", "gzip"])
def test_a_vcf_that_is_cut_short_is_refused(content):
    Path("x.vcf").write_bytes(content)
    with pytest.raises(wb.UserError, match="cannot be read as VCF"):
        wb.load("x.vcf", labels=pd.Series([0, 1, 0], list("abc")))


@pytest.mark.parametrize("kind", ["xlsx", "rds", "h5ad", "biom", "mat", "vcf", "feather", "gct", "raw"])
@pytest.mark.parametrize("content", ["", "<html>\n<body>Not found</body>\n</html>\n"])
def test_a_file_of_another_kind_gets_a_message(kind, content):
    Path(f"x.{kind}").write_text(content)
    with pytest.raises(wb.UserError, match=f"x.{kind}"):
        wb.load(f"x.{kind}", "y")


def test_a_missing_library_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    Path("x.xlsx").touch()
    with pytest.raises(wb.UserError, match=r"needs python_calamine.*\[formats\]"):
        wb.load("x.xlsx", "y")


def _awkward_frames():
    rng = np.random.default_rng(0)
    floats = pd.DataFrame(rng.normal(size=(14, 9)).astype("float32")).add_prefix("g")
    floats.iloc[2, 4:7] = np.nan, -0.0, np.inf
    ids = pd.Index([f"s{row}" for row in range(14)], name="sample")
    mixed = floats.assign(
        **{"a.b": 1e9 + np.arange(14) % 3, " padded ": np.arange(14, dtype="uint8"), "huge": 2**60 + np.arange(14)},
        flag=np.arange(14) % 2 == 0,
        maybe=pd.array([None, *range(13)], "Int64"),
        unsure=pd.array([None, *[True] * 13], "boolean"),
        level=pd.Categorical([1, 2] * 7),
        word=["<LOD", "3"] * 7,
        day=pd.date_range("2020", periods=14),
        patient_id=10**9 + np.arange(14),
        y=rng.normal(size=14),
        last=rng.normal(size=14),
    )
    yield from (floats, mixed, mixed.set_axis(ids), mixed.set_axis(ids.rename("g7")), mixed[3:], mixed[:0])
    yield from (mixed.set_index(["last", "word"]), floats.set_axis(range(9), axis=1))
    yield mixed.set_axis([*ids[:5], "y", *ids[6:]])  # the target is a row


@pytest.mark.parametrize("frame", list(_awkward_frames()))
@pytest.mark.parametrize("by_pandas", [True, False])
def test_parquet_read_in_parts_is_the_table_that_pandas_reads(frame, by_pandas, monkeypatch):
    content, path, request = pa.Table.from_pandas(frame), Path("t.parquet"), Request("y", ("y",))
    pq.write_table(content if by_pandas else content.replace_schema_metadata(), path, row_group_size=5)
    monkeypatch.setattr("widebench.data.reading.tables.table._VALUES_A_BLOCK", 50)
    plain = table_from_frame(pd.read_parquet(path), request, path.name, with_index=True)
    monkeypatch.setattr(parquet, "arrow_frame", None)  # which would hold the whole file
    table = parquet.read_columnar(path, request)
    assert_array_equal(table.numbers.view(np.uint32), plain.numbers.view(np.uint32), strict=True)
    for name in ("names", "words", "ids", "exact_rows", "blurred", "blurred_rows"):
        assert getattr(table, name) == getattr(plain, name)
    pd.testing.assert_frame_equal(pd.DataFrame(table.exact), pd.DataFrame(plain.exact))


def test_parquet_whose_index_was_dropped_in_arrow_is_read():
    pq.write_table(pa.Table.from_pandas(TABLE.set_index("sample_id")).drop_columns("sample_id"), "t.parquet")
    assert wb.load("t.parquet", "y").digest == wb.load(TABLE.drop(columns="sample_id"), "y").digest


@pytest.mark.parametrize("labelled", [slice(None), slice(1, None)])
def test_features_in_the_rows_of_a_frame_are_read_as_from_text_and_left_alone(labelled):
    genes = GENES.T.abs().astype("float32")
    before, options = genes.copy(), {"labels": ABOUT[labelled], "transform": "log1p", "accept": "all"}
    genes.astype(float).to_csv("genes.csv")
    assert wb.load(genes, "y", **options).digest == wb.load("genes.csv", "y", **options).digest
    pd.testing.assert_frame_equal(genes, before)
