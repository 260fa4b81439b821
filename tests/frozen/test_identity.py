"""A feature is the same feature in another file: whatever its order, its spelling or the allele that is counted."""

from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed
from numpy.testing import assert_allclose
from support import cohort

import widebench as wb
from widebench.data.schema import Schema
from widebench.frozen.identity import Located

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
MARKERS = np.array([f"rs{n}" for n in range(40)])
PAIRS = np.array([("A", "G"), ("C", "T"), ("G", "T"), ("C", "A"), ("A", "T")] * 8)
OTHER_STRAND = np.vectorize({"A": "T", "T": "A", "C": "G", "G": "C"}.get)


def frozen(data, model="ridge-cv"):
    run = wb.benchmark(data, [model], folds=3, repeats=1, out="run", progress=False)
    return wb.freeze(run, "model.wb", progress=False)


def genotypes(people, seed):
    return np.random.default_rng(seed).binomial(2, np.linspace(0.5, 0.1, 40), (people, 40))


def write(kind, counts, ids, markers=MARKERS, pairs=PAIRS):
    """Write the counts of each pair's first allele as a tool would, which names only the alleles that it has seen."""
    seen = np.where(np.column_stack([(counts > 0).any(0), (counts < 2).any(0)]), pairs, "0")
    status = 1 + (counts[:, :6].sum(1) > 5)
    fam = [f"{id} {id} 0 0 1 {case}" for id, case in zip(ids, status, strict=True)]
    if kind == "bed":
        about = {"iid": ids, "fid": ids, "pheno": status, "sid": markers}
        to_bed("x.bed", counts.astype(float), about | {"allele_1": seen[:, 0], "allele_2": seen[:, 1]})
    elif kind == "raw":
        head = " ".join(["FID IID PAT MAT SEX PHENOTYPE", *map("{}_{}".format, markers, pairs[:, 0])])
        Path("x.raw").write_text(
            "\n".join([head, *(f"{a} {' '.join(map(str, b))}" for a, b in zip(fam, counts, strict=True))])
        )
    elif kind == "ped":
        calls = np.stack([np.where(counts > copy, *pairs.T) for copy in (0, 1)], axis=2).reshape(len(ids), -1)
        Path("x.ped").write_text("".join(f"{a} {' '.join(b)}\n" for a, b in zip(fam, calls, strict=True)))
        Path("x.map").write_text("".join(f"1 {marker} 0 {at + 1}\n" for at, marker in enumerate(markers)))
    elif kind == "traw":
        about = {"CHR": 1, "SNP": markers, "(C)M": 0, "POS": 1, "COUNTED": pairs[:, 0], "ALT": pairs[:, 1]}
        pd.DataFrame(about | dict(zip(ids, counts, strict=True))).to_csv("x.traw", sep="\t", index=False)
    elif kind == "hmp":
        about = {"rs#": markers, "alleles": [f"{b}/{a}" for a, b in pairs], "chrom": 1, "pos": 1, "QCcode": "NA"}
        calls = np.char.add(*(np.where(counts > copy, *pairs.T) for copy in (0, 1)))
        pd.DataFrame(about | dict(zip(ids, calls, strict=True))).to_csv("x.hmp", sep="\t", index=False)
    else:
        lines = ["##fileformat=VCFv4.2", "##contig=<ID=1>", '##FORMAT=<ID=GT,Number=1,Type=String,Description="">']
        lines.append("\t".join([*["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"], *ids]))
        for at, calls in enumerate(np.array(["0/0", "0/1", "1/1"])[counts.T]):
            lines.append("\t".join(["1", str(at + 1), markers[at], *pairs[at, ::-1], ".", ".", ".", "GT", *calls]))
        Path("x.vcf").write_text("\n".join(lines) + "\n")
    return f"x.{kind}"


NEW, IDS = genotypes(12, 1), np.array([f"new{n}" for n in range(12)])


@pytest.fixture(scope="module", params=["bed", "raw", "ped"])
def of_genotypes(request, tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("genotypes")):
        frozen(wb.load(write(request.param, genotypes(80, 0), [f"old{n}" for n in range(80)])))
        return wb.open_model("model.wb")


def test_no_order_swap_of_alleles_format_or_subset_changes_a_prediction(of_genotypes):
    expected = of_genotypes.predict(write("bed", NEW, IDS)).set_index("sample_id")["probability_2"]
    assert np.corrcoef(expected, NEW[:, :6].sum(1))[0, 1] > 0.6
    rng = np.random.default_rng(0)
    for kind in ["bed", "raw", "ped", "vcf", "traw", "hmp"] * 3:
        rows, order, swapped = rng.permutation(12)[: rng.choice([1, 2, 12])], rng.permutation(40), rng.random(40) < 0.4
        counts, pairs = np.where(swapped, 2 - NEW, NEW), np.where(swapped[:, None], PAIRS[:, ::-1], PAIRS)
        found = of_genotypes.predict(write(kind, counts[np.ix_(rows, order)], IDS[rows], MARKERS[order], pairs[order]))
        assert_allclose(found["probability_2"], expected[found["sample_id"]], atol=1e-6, err_msg=kind)


@pytest.mark.parametrize("kind", ["traw", "hmp"])
def test_a_table_of_markers_tells_a_model_its_alleles(kind):
    counts, ids = genotypes(80, 0), [f"old{n}" for n in range(80)]
    labels = pd.DataFrame({"sample": ids, "y": counts[:, :6].sum(1) > 5})
    model = frozen(wb.load(write(kind, counts, ids), "y", labels=labels))
    found = model.predict(write(kind, 2 - NEW, IDS, pairs=PAIRS[:, ::-1]))
    assert_allclose(found["probability_True"], model.predict(NEW)["probability_True"], atol=1e-6)


def test_the_other_strand_is_matched_and_sites_that_hide_it_are_then_absent():
    model = frozen(wb.load(write("bed", genotypes(80, 0), [f"old{n}" for n in range(80)])))
    plain = PAIRS[:, 1] != OTHER_STRAND(PAIRS[:, 0])
    expected = model.predict(write("bed", NEW[:, plain], IDS, MARKERS[plain], PAIRS[plain]))
    found = model.predict(write("bed", 2 - NEW, IDS, pairs=OTHER_STRAND(PAIRS[:, ::-1])))
    assert_allclose(found["probability_2"], expected["probability_2"], atol=1e-6)
    said = " ".join(found.attrs["warnings"])
    assert "The alleles of 32 markers (rs0, rs1, rs2 and 29 more) are those of the other strand" in said
    assert "A/T or C/G, which hide a flip of the strand. They count as absent" in said
    assert "do not say which allele" in model.predict(pd.DataFrame(NEW, columns=MARKERS)).attrs["warnings"][0]


def test_a_model_without_alleles_says_so():
    counts = genotypes(80, 0)
    model = frozen(wb.Dataset(pd.DataFrame(counts, columns=MARKERS), counts[:, :6].sum(1) > 5))
    assert "does not say which allele was counted" in model.predict(write("bed", NEW, IDS)).attrs["warnings"][0]


@pytest.mark.parametrize("name", ["ridge-cv", "wide-forest", "lasso@log"])
def test_no_order_or_subset_of_a_table_changes_a_prediction_or_its_mark(name):
    model, new = frozen(wb.load(cohort(60, 30), "y"), name), cohort(20, 30, seed=1)
    expected, rng = model.predict(new).set_index("sample_id"), np.random.default_rng(0)
    for size in (1, 2, 7, 20):
        found = model.predict(new.iloc[rng.permutation(20)[:size], rng.permutation(new.shape[1])]).set_index(
            "sample_id"
        )
        pd.testing.assert_frame_equal(found, expected.loc[found.index], atol=1e-6)


@pytest.mark.parametrize(
    ("ours", "theirs", "places"),
    [
        (["ENSG01.3", "ENSG02.1", "rna:NM_7.2"], ["rna:NM_7", "ENSG02.9", "ENSG01"], [2, 1, 0]),
        (["ENSG01.3", "ENSG01.4", "AC0123.1"], ["ENSG01", "AC0123.2"], [-1, -1, -1]),
        (["D_0__Bacteria;D_1__New one", "g__Actino"], ["c__Actino", "k__Bacteria|p__New_one"], [1, -1]),
        (["1800.000", "1796.143", "nir:7.26"], ["X1796.142857", "1800", "nir:7.3", "7.26"], [1, 0, 2]),
        (["100.1", "100.12", "200.5"], ["100.10", "200.46", "200.54"], [0, -1, -1]),
        (["ENSG01.3_2", "GCF_07.1", "A(100);B(98);"], ["k__A; p__B", "GCF_07.2", "ENSG01"], [2, 1, 0]),
        (["mz_402.137", "-0.4588", "1.0025e+03", "mz7"], ["1002.5", "-0.459", "402.14", "7 nm"], [2, 1, 0, 3]),
        (["gene1", "miR-21", "0.46"], ["gene1.2", "miR-21.3", "-0.46"], [-1, -1, -1]),
        (["HLA-A", "X7SK", "CD4+", "a-b", "a b"], ["7SK", "HLA.A", "CD4-", "a.b"], [1, 0, -1, -1, -1]),
    ],
)
def test_another_spelling_matches_only_one_to_one(ours, theirs, places):
    located = Located(Schema(name="x", features=ours), theirs, {}, np.arange(len(ours)))
    assert located.places.tolist() == places
    assert bool(located.notes) == (max(places) >= 0)


@pytest.mark.parametrize("twins", [("gene0", "gene0"), ("", "")])
def test_features_that_only_their_order_tells_apart_are_never_matched_by_it(twins):
    def written(table, order):
        turned = table.set_index("sample_id").drop(columns="y").T.rename(index={"gene0": twins[0], "gene9": twins[1]})
        turned.iloc[order].rename_axis("gene").to_csv("x.tsv", sep="\t")
        return "x.tsv"

    train, new = cohort(60, 30), cohort(20, 30, seed=1)
    model = frozen(wb.load(written(train, slice(None)), "y", labels=train[["sample_id", "y"]]))
    swapped = [9, *range(1, 9), 0, *range(10, 30)]
    with pytest.raises(wb.UserError, match=r"Only their order .* pass --insist"):
        model.predict(written(new, swapped))
    without = [model.predict(written(new, order), absent="median") for order in (slice(None), swapped)]
    pd.testing.assert_frame_equal(*without)
    in_order = model.predict(written(new, slice(None)), insist=True)
    assert_allclose(in_order["probability_case"], model.predict(new.filter(like="gene").to_numpy())["probability_case"])


def test_a_table_of_names_may_be_either_way_round():
    model, new = frozen(wb.load(cohort(60, 30), "y")), cohort(20, 30, seed=1)
    names = {f"gene{n}": f"probe{n}" for n in range(30)}
    new.rename(columns=names).set_index("sample_id").drop(columns="y").T.rename_axis("id").to_csv("new.csv")
    pd.Series(names).to_csv("names.csv", header=False)
    for rename in ("names.csv", {new: old for old, new in names.items()}):
        assert_allclose(
            model.predict("new.csv", rename=rename)["probability_case"], model.predict(new)["probability_case"]
        )
    with pytest.raises(wb.UserError, match="No row of --rename"):
        model.predict(new, rename={"a": "b"})
