"""Covariates and blocks, from the file to new samples."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata
from support import cohort, shared

import widebench as wb
from widebench.data.detection import is_below, is_gap
from widebench.data.reading.missing import Declared
from widebench.data.schema import Schema
from widebench.frozen.matching import covariate_matrix

RNG = np.random.default_rng(0)
PLAIN = cohort(rows=60, columns=12)
CASE = (PLAIN["y"] == "case").to_numpy()
TABLE = PLAIN.assign(age=RNG.integers(30, 90, 60), stage=RNG.choice(["I", "II", "III"], 60))
NAMES = ["rna:A", "rna:B", "rna:C", "taxa:x", "taxa:y", "taxa:z"]
COUNTS = pd.DataFrame(RNG.poisson([3, 30, 300] * 2, (60, 6)), columns=NAMES).assign(**PLAIN[["sample_id", "y"]])
BLOCKS = {"rna": "rna:*", "taxa": "taxa:*"}


def kinds(data):
    return {found.kind: found.message for found in wb.check(data, quick=True).findings}


def test_covariates_are_coded_as_pandas_codes_them_wherever_they_come_from():
    expected = pd.get_dummies(TABLE[["age", "stage"]], prefix_sep="=", dtype=np.float32)
    TABLE.to_csv("all.csv", index=False)
    names = ["age", "stage"]
    datasets = [
        wb.load("all.csv", "y", covariates=names),
        wb.load(PLAIN, "y", labels=TABLE[["sample_id", *names]][::-1], covariates=names),
        wb.Dataset(TABLE.drop(columns="y"), TABLE["y"], covariates=names),
        wb.Dataset(TABLE.drop(columns="y"), TABLE["y"], covariates=TABLE[names]),
        wb.Dataset(PLAIN.filter(like="gene").to_numpy(), TABLE["y"], covariates=TABLE[names]),
        wb.Dataset(
            PLAIN.filter(like="gene").set_axis(range(59, -1, -1)),
            [*TABLE["y"]],
            covariates=TABLE[names].to_dict("list"),
        ),
    ]
    plain = wb.load(PLAIN, "y")
    for data in datasets:
        assert data.covariate_columns == list(expected)
        np.testing.assert_array_equal(data.covariate_matrix, expected)
        np.testing.assert_array_equal(data.X, plain.X)
    assert len({data.digest for data in datasets} - {plain.digest}) == 1
    assert wb.load(TABLE.assign(age=TABLE["age"] + 1), "y", covariates=names).digest != datasets[0].digest
    assert (plain.covariate_matrix, plain.blocks, plain.facts.covariate_summary) == (None, {}, None)


def test_words_for_unknown_are_gaps_but_levels_and_zeros_are_not():
    table = PLAIN.assign(
        crp=["<LOD", "unknown", "-999", ">200", *map(str, range(56))],
        therapy=["Not Reported", "", "failed", *["None", "ND", "-"] * 19],
        nodes=["0", "1", ">3"] * 20,
    )
    table.to_csv("cohort.csv", index=False)
    data = wb.load("cohort.csv", "y", covariates=["crp", "therapy", "nodes"], missing=[-999, 0, "failed"])
    assert data.covariate_frame.isna().sum().tolist() == [3, 3, 0]
    assert [covariate.levels for covariate in data.covariates] == [None, ("-", "ND", "None"), ("0", "1", ">3")]
    assert is_below(data.covariate_matrix[:4, 0]).tolist() == [True, False, False, False]
    assert is_gap(data.covariate_matrix[1:3, :4]).all()
    assert data.covariate_matrix[3, 0] == 200
    assert "'unknown' (1)" in " ".join(data.notes)


@pytest.mark.parametrize(
    ("values", "options", "named"),
    [
        ({}, {"covariates": ["sample_id"]}, "60 different values.*an id"),
        ({"patient": np.arange(60) // 3}, {"covariates": ["patient"]}, "20 different values"),
        ({}, {"covariates": ["Y"]}, "both the target and a covariate"),
        ({}, {"covariates": ["stage"], "cohort": "stage"}, "both the cohort and a covariate"),
        ({}, {"covariates": ["age", "Age"]}, "named twice"),
        ({}, {"covariates": ["agee"]}, "Did you mean 'age'"),
        ({"age": ["old", *range(59)]}, {"covariates": ["age"]}, "sample 1 .* has 'old'"),
        ({"age": [1, np.inf] * 30}, {"covariates": ["age"]}, "sample 2 .* has 'inf'"),
        ({"age": np.nan}, {"covariates": ["age"]}, "empty in every row"),
        ({"sex": ["F", "f", "M"] * 20}, {"covariates": ["sex"]}, "'F' and 'f'"),
        ({}, {"covariates": TABLE[["age"]]}, "names of columns"),
    ],
)
def test_unfit_covariates_are_refused_by_name(values, options, named):
    with pytest.raises(wb.UserError, match=named):
        wb.load(TABLE.assign(**values), "y", **options)


def test_the_summary_is_of_the_rows_kept_and_singles_nobody_out():
    table = TABLE.assign(y=["rare"] * 4 + TABLE["y"].tolist()[4:], stage=[*TABLE["stage"][:59], "unique"])
    table["psa"] = np.where(CASE | (table.index == 5), 7.25 + table.index, np.nan)
    whole = wb.load(table, "y", covariates=["age", "stage", "psa"])
    data, kept = whole.take(whole.y != "rare", "Dropped some."), table[4:]
    summary = json.loads(json.dumps(data.facts.as_json()["covariate_summary"]))
    age, stage, psa = summary["covariates"]
    assert (summary["columns"], summary["samples"]) == (["All", "case", "control"], [56, 28, 28])
    assert age["quartiles"][1] == kept["age"][CASE[4:]].quantile([0.25, 0.5, 0.75]).tolist()
    assert stage["levels"]["II"][1:] == pd.crosstab(kept["stage"], kept["y"]).loc["II"].tolist()
    assert stage["levels"]["(rare levels)"] == [1, 0, 1]
    assert (psa["missing"], psa["quartiles"][2]) == ([27, 0, 27], None)
    np.testing.assert_array_equal(data.covariate_matrix[:, 0], kept["age"])


def test_covariates_that_give_the_target_away_are_found_and_chance_gaps_are_not():
    table = TABLE.assign(arm=np.where(CASE, "A", "B"), bmi=RNG.normal(25, 3, 60))
    found = kinds(wb.load(table, "y", covariates=["arm", "bmi"]))
    assert "covariate 'arm'" in found["target_leak"]
    gappy = pd.DataFrame(np.where(RNG.random((60, 30)) < 0.3, np.nan, 1 + RNG.random((60, 30))))
    findings = wb.check(wb.Dataset(PLAIN.filter(like="gene"), CASE, covariates=gappy), quick=True).findings
    assert sum(found.kind == "telling_gaps" for found in findings) <= 1


def test_the_gaps_of_gender_give_golubs_leukaemias_away():
    data = wb.load(shared("cohorts/leukemia_golub.parquet"), "target", covariates=["Gender", "BM.PB"])
    assert "'Gender', as it is missing in 17 of 25 'AML', but in 6 of 47" in kinds(data)["telling_gaps"]


def test_new_samples_get_the_training_levels_and_an_unseen_one_is_a_gap():
    schema = Schema.from_json(wb.load(TABLE, "y", covariates=["age", "stage"]).schema.to_json())
    new = pd.DataFrame({"stage": ["iii", "IV", "unknown"], "age": [50, ">89", 70]})
    matrix, doubts = covariate_matrix(schema, new.__getitem__, np.arange(3), "new", Declared())
    np.testing.assert_array_equal(matrix, [[50, 0, 0, 1], [89, *[np.nan] * 3], [70, *[np.nan] * 3]])
    assert ["'IV', which the model does not know" in str(doubt) for doubt in doubts] == [True, False]
    with pytest.raises(wb.UserError, match="lacks the covariate 'age'"):
        covariate_matrix(schema, new[["stage"]].__getitem__, np.arange(3), "new", Declared())


def test_each_block_is_transformed_by_itself_and_covariates_never():
    table = COUNTS.assign(age=TABLE["age"] - 50, extra=-1.5)
    data = wb.load(table, "y", covariates=["age"], blocks=BLOCKS, transform={"rna": "rank", "taxa": "log-abundance"})
    rna, taxa = COUNTS[NAMES[:3]].to_numpy(), COUNTS[NAMES[3:]].to_numpy()
    expected = [(rankdata(rna, axis=1) - 0.5) / 3, np.log10(taxa / taxa.sum(1, keepdims=True) + 1e-5), table[["extra"]]]
    np.testing.assert_allclose(data.X, np.hstack(expected), rtol=1e-6)
    np.testing.assert_array_equal(data.covariate_matrix[:, 0], table["age"])
    assert data.facts.blocks == {"rna": 3, "taxa": 3, "other": 1}
    assert "extra" in " ".join(note for note in data.notes if note.startswith("The block 'other'"))
    np.testing.assert_array_equal(
        wb.load_new(table.iloc[:1, ::-1], Schema.from_json(data.schema.to_json())).X, data.X[:1]
    )
    shares = wb.load(COUNTS, "y", blocks=BLOCKS, transform="cpm")
    np.testing.assert_allclose(shares.X.sum(1), 2e6, rtol=1e-6)


def test_ranks_take_negative_values_ties_and_gaps():
    table = pd.DataFrame({"a": [-2.5, 0.5], "b": [7.5, 0.5], "c": [np.nan, 0.5], "y": ["p", "q"]})
    np.testing.assert_array_equal(wb.load(table, "y", transform="rank").X, [[0.25, 0.75, np.nan], [0.5] * 3])


def test_a_panel_needs_other_features_only_for_its_blocks_transform():
    data = wb.load(COUNTS, "y", blocks=BLOCKS, transform="rna=log1p,taxa=clr")
    assert data.schema.needed([1]).tolist() == [1]
    narrow = data.schema.narrowed([1, 4])
    assert narrow.features == ("rna:B", *NAMES[3:])
    np.testing.assert_array_equal(wb.load_new(COUNTS[list(narrow.features)], narrow).X, data.X[:, [1, 3, 4, 5]])


def test_blocks_are_part_of_the_digest_however_they_are_written():
    ways = [BLOCKS, "rna=rna:*, taxa=taxa:*", {"rna": NAMES[:3], "taxa": ["taxa:x", "taxa:?"]}]
    digests = {wb.load(COUNTS, "y", blocks=blocks).digest for blocks in ways}
    assert digests == {wb.Dataset(COUNTS[NAMES], COUNTS["y"], blocks=BLOCKS).digest}
    assert not digests & {wb.load(COUNTS, "y").digest, wb.load(COUNTS, "y", blocks={"rna": "rna:A"}).digest}


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"blocks": "a=rna:*,b=*:A"}, "'a' and 'b' .* overlap, in 'rna:A'"),
        ({"blocks": "a=protein*"}, "'a' is empty"),
        ({"blocks": "a=rna:"}, r"needs a \*"),
        ({"blocks": "a=none"}, "no sample that is used has a value"),
        ({"blocks": {"a": COUNTS}}, "is a data frame"),
        ({"blocks": "rna"}, "a name and a pattern"),
        ({"blocks": "top20=rna:*"}, "cannot be named 'top20'"),
        ({"blocks": "a@b=rna:*"}, "cannot be named"),
        ({"blocks": "a=lost.csv"}, "no file .*lost.csv"),
        ({"blocks": "a=one.csv,a=two.csv"}, "named twice"),
        ({"blocks": BLOCKS, "transform": "rnaa=clr"}, "Did you mean 'rna'"),
        ({"blocks": BLOCKS, "transform": "rna=clr,rna=cpm"}, "two transforms"),
        ({"transform": "rna=clr"}, "there are none"),
    ],
)
def test_unfit_blocks_are_refused_by_name(options, named):
    with pytest.raises(wb.UserError, match=named):
        wb.load(COUNTS.assign(none=np.nan), "y", **options)


@pytest.fixture
def files():
    """The blocks, each in its own order and layout. Both lack s0, and the taxa lack s1 and have a stranger."""
    by_id = COUNTS.set_index("sample_id").rename(columns=lambda name: name.removeprefix("rna:"))
    by_id[["y"]].to_csv("patients.csv")
    by_id[["A", "B", "C", "y"]][:0:-1].to_csv("rna.csv")
    by_id[NAMES[3:]][1:].rename(index={"s1": "stranger9"}).T.to_csv("taxa.tsv", sep="\t")
    return {"rna": "rna.csv", "taxa": "taxa.tsv"}


def test_files_are_joined_by_id_as_if_they_were_one_table(files):
    whole = COUNTS.astype(dict.fromkeys(NAMES, float))[1:]
    whole.loc[1, NAMES[3:]] = np.nan
    data = wb.load("patients.csv", "y", blocks=files, transform="taxa=clr")
    assert data.feature_names == NAMES
    indexed = COUNTS[["y"]].set_axis(COUNTS["sample_id"].tolist())
    assert wb.load(indexed, "y", blocks=files, transform="taxa=clr").digest == data.digest
    assert data.digest == wb.load(whole, "y", blocks=BLOCKS, transform="taxa=clr").digest
    assert "'taxa' is missing in 1 of 59 samples: 's1'" in kinds(data)["missing_block"]
    for id in ("'s0'", "stranger9"):
        assert (id in " ".join(data.notes), id in " ".join(data.anonymous_notes)) == (True, False)
    np.testing.assert_array_equal(wb.load_new("patients.csv", data, blocks=files).X[1:], data.X)
    fewer = wb.load("rna.csv", "y", blocks={"rna": "*", "taxa": files["taxa"]}, ignore=["taxa:x", "A"])
    assert fewer.feature_names == ["B", "C", "taxa:y", "taxa:z"]


def test_a_blocks_file_needs_ids_that_match_once(files):
    with pytest.raises(wb.UserError, match="never joined by position"):
        wb.load(COUNTS.drop(columns="sample_id"), "y", blocks={"more": files["rna"]})
    with pytest.raises(wb.UserError, match="'rna' cannot be joined.*no sample ids in common"):
        wb.load(COUNTS.assign(sample_id=[f"t{n}" for n in range(60)]), "y", blocks=files)
    with pytest.raises(wb.UserError, match="both have 'rna:A'"):
        wb.load(COUNTS, "y", blocks=files)
    Path("rna.csv").write_text(Path("rna.csv").read_text() + "s7,1,2,3,case\n")
    with pytest.raises(wb.UserError, match="'s7' more than once"):
        wb.load("patients.csv", "y", blocks=files)


def test_a_block_that_only_the_cases_have_gives_them_away():
    table = COUNTS.assign(**{name: COUNTS[name].where(CASE) for name in NAMES[3:]})
    assert "who has the block 'taxa'" in kinds(wb.load(table, "y", blocks=BLOCKS))["telling_gaps"]


def test_the_real_blocks_and_who_lacks_one(cli):
    path, blocks = shared("cohorts/breast_tcga_multiomics.parquet"), "mrna=mrna:*,mirna=mirna:*,protein=protein:*"
    assert wb.load(path, "target", blocks=blocks).facts.blocks == {"mrna": 200, "mirna": 184, "protein": 142}
    printed = cli("check", path, "--target", "target", "--blocks", blocks, "--quick").out
    assert "'protein' is missing in 70 of 220" in printed
    assert printed.count("Warning") == 1  # ids such as A12V and A12L are not one person's


def test_a_saved_study_moves_with_its_blocks_files_and_a_release_hides_their_folder(files, cli):
    Path("project/clinic").mkdir(parents=True)
    for name in ("patients.csv", *files.values()):
        Path(name).rename(Path("project/clinic", name))
    blocks = ",".join(f"{block}=project/clinic/{name}" for block, name in files.items())
    quick = ["--models", "linear", "--folds", 2, "--repeats", 1, "--jobs", 1, "--out", "project/run"]
    assert cli("run", "project/clinic/patients.csv", "--target", "y", "--blocks", blocks, *quick).code == 0
    Path("project").rename("moved")
    assert "rna=../clinic/rna.csv" in Path("moved/run/study.toml").read_text()
    assert cli("run", "moved/run/study.toml").code == 0
    wb.export("moved/run", "release")
    published = b"".join(file.read_bytes() for file in Path("release").rglob("*") if file.is_file())
    assert b"rna=rna.csv" in published
    assert [secret for secret in (b"clinic/", b"stranger9", b"'s1'") if secret in published] == []
