"""Users' own registries, choosing among entries, and the `datasets` commands."""

import json
import os
import tomllib
from pathlib import Path

import miniatures as mini
import numpy as np
import pytest
from hosts import Reply, sha256
from support import cohort

import widebench as wb
from widebench.datasets.registry.entries import read_registry_file, registry
from widebench.report.terminal.printing import Terminal
from widebench.workflows.run.datasets import DatasetLoader
from widebench.workflows.run.study import make_study

ENTRY = """\
id = "mine"
title = "My cohort"
modality = "Gene expression"
task = "classification"
target = "y"
split_unit = "row"
licence = "CC0-1.0"
citation = "Unpublished"

[source]
kind = "file"
path = "cohort.csv"
"""
LAB = """\
title = "A table"
modality = "gene expression"
task = "classification"
target = "y"
split_unit = "row"
licence = "CC0-1.0"
citation = "Unpublished"
source.kind = "openml"
expect = { samples = 30, features = 4 }
datasets = [
    { id = "one", source.id = 1, warning = "It leaks." },
    { id = "one", version = 2, source.id = 2 },
    { id = "two", source.id = 3, task = "regression", least_nonzero_share = 0.1 },
    { id = "three", source.id = 4, modality = "DNA methylation", expect.samples = 31 },
]
[suites]
lab = ["one", "two", "three"]
"""
QUICK = ["--models", "linear", "--folds", 2, "--repeats", 1, "--jobs", 1]
ABOUT = [
    "--title",
    "A <b>|title",
    "--modality",
    "other",
    "--licence",
    "CC0-1.0",
    "--citation",
    "Unpublished",
    "--quick",
]


def write(text, name="own/mine.toml"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text, "utf-8")
    cohort().to_csv("own/cohort.csv", index=False)


@pytest.fixture
def lab(host):
    write(LAB, "own/lab.toml")
    for id in (1, 2, 3, 4):
        mini.openml(host, id, "y", "regression" if id == 3 else "classification")
    return ["--registry", "own"]


def planned(outcome):
    assert outcome.code == 0, outcome.err
    return [*dict.fromkeys(row["dataset"] for row in json.loads(outcome.out)["work"])]


def test_one_small_file_adds_a_dataset(monkeypatch):
    write("\ufeff" + ENTRY.replace("\n", "\r\n") + "[reading]\nclasses = ['case', 'control']\nignore = ['gene0']")
    monkeypatch.setenv("WIDEBENCH_REGISTRY", os.pathsep.join(["own", "own/mine.toml"]))
    data = wb.load("mine", positive="case")
    assert data.digest == wb.load("own/cohort.csv", "y", ignore=["gene0"]).digest
    assert (data.study_entry, data.positive) == ({"data": "mine@1", "positive": "case"}, "case")
    assert (data.facts.provenance.licence, data.facts.provenance.source) == ("CC0-1.0", "cohort.csv")


def test_an_entry_records_the_digest_of_its_labels_and_its_exact_share(monkeypatch):
    write("least_nonzero_share = 0.005\n" + ENTRY + "[reading]\nlabels = 'labels.csv'")
    cohort().drop(columns="y").to_csv("own/cohort.csv", index=False)
    cohort()[["sample_id", "y"]].to_csv("own/labels.csv", index=False)
    monkeypatch.setenv("WIDEBENCH_REGISTRY", "own")
    data = wb.load("mine")
    assert "non-zero in 0.5%" in " ".join(data.notes)
    assert data.least_nonzero_share == data.facts.least_nonzero_share == 0.005
    digests = {name: sha256(Path("own", name).read_bytes()) for name in ("cohort.csv", "labels.csv")}
    assert {receipt.url: receipt.sha256 for receipt in data.facts.provenance.inputs} == digests


def test_an_entry_of_survival_with_covariates_and_the_files_of_blocks(host, monkeypatch):
    table, url = cohort().assign(months=np.arange(60) % 17, status=[1, 2, 2] * 20), "https://lab.example/taxa.csv"
    outcome = 'task = "survival"\ntime = "months"\nevent = "status"'
    reading = f"[reading]\nevent_value = 2\ncovariates = ['y']\nblocks = {{ rna = 'rna.csv', taxa = '{url}' }}\n"
    entry = ENTRY.replace('task = "classification"\ntarget = "y"', outcome)
    write(entry + reading + "transform = { rna = 'rank' }")
    table[["sample_id", "y", "months", "status"]].to_csv("own/cohort.csv", index=False)
    table[["sample_id", "gene0", "gene1"]].to_csv("own/rna.csv", index=False)
    host.routes[url] = table[["sample_id", "gene2"]].to_csv(index=False)
    monkeypatch.setenv("WIDEBENCH_REGISTRY", "own")
    data = wb.load("mine")
    assert data.feature_names == ["rna:gene0", "rna:gene1", "taxa:gene2"]
    facts = [data.facts.events, list(data.facts.covariates), data.facts.block_transforms]
    assert facts == [40, ["y"], {"rna": "rank"}]
    assert {receipt.name for receipt in data.facts.provenance.inputs} == {"cohort.csv", "rna.csv", "taxa.csv"}
    write(entry.replace('event = "status"', ""))
    with pytest.raises(wb.UserError, match="'event' is missing"):
        read_registry_file(Path("own/mine.toml"))


def test_an_entry_records_the_files_that_are_read_beside_those_it_names(monkeypatch):
    from bed_reader import to_bed

    write(ENTRY.replace("cohort.csv", "snps.bed") + "[reading]\nlabels = 'data_clinical_sample.txt'")
    about = cohort().rename(columns={"sample_id": "SAMPLE_ID"}).assign(PATIENT_ID=lambda table: "p" + table.SAMPLE_ID)
    to_bed(
        "own/snps.bed", (about.filter(like="gene") > 0).to_numpy(float, copy=True), {"iid": about["SAMPLE_ID"].tolist()}
    )
    about[["PATIENT_ID", "SAMPLE_ID"]].to_csv("own/data_clinical_sample.txt", sep="\t", index=False)
    about[["PATIENT_ID", "y"]].to_csv("own/data_clinical_patient.txt", sep="\t", index=False)
    monkeypatch.setenv("WIDEBENCH_REGISTRY", "own")
    read = ("snps.bed", "snps.bim", "snps.fam", "data_clinical_sample.txt", "data_clinical_patient.txt")
    digests = {name: sha256(Path("own", name).read_bytes()) for name in read}
    assert {receipt.url: receipt.sha256 for receipt in wb.load("mine").facts.provenance.inputs} == digests


@pytest.mark.parametrize(
    ("line", "message"),
    [("target = 'y'", "'reading.target' is not a setting"), ("transform = 'log'", "no transform 'log'")],
)
def test_reading_takes_only_known_values_and_nothing_that_the_entry_states(line, message):
    Path("mine.toml").write_text(f"{ENTRY}[reading]\n{line}")
    with pytest.raises(wb.UserError, match=message):
        read_registry_file(Path("mine.toml"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("licence", "license", "mine of .*mine.toml: 'license' is not a setting. Did you mean 'licence'"),
        ('citation = "Unpublished"', "", "'citation' is missing"),
        ('"classification"', '"binary"', "task cannot be 'binary'. It should be 'classification', 'regression' or"),
        ('"file"', '"files"', r"the kind of \[source\] cannot be 'files'. Did you mean 'file'"),
        ('.csv"', '.csv"\ngroup = "patient"', r"'group' is not a setting of the source. Move it above \[source\]"),
        ('.csv"', '.csv"\n[expect]\nsample = 1', "'expect.sample' is not a setting. Did you mean 'samples'"),
        ('.csv"', f'.csv"\nsha256 = "{"A" * 64}"', f"cohort.csv has SHA-256 [0-9a-f]{{64}}, not {'a' * 64}"),
        ('.csv"', '.csv"\nsha256 = "abc"', "sha256 cannot be 'abc'"),
        ('"cohort.csv"', r'"C:\data\cohort.csv"', "not valid TOML.*line 12"),
        ('"cohort.csv"', '"lost.csv"', "There is no file .*lost.csv"),
        ('"mine"', '"khan"', "khan is the id of a built-in entry"),
        ('"mine"', '"../mine"', "id cannot be '../mine'"),
        ('.csv"', '.csv"\n[suites]\nall = ["mine", "kahn"]', "In the suite all of .*Did you mean 'khan'"),
        ('.csv"', '.csv"\n[suites]\nstarter = ["mine"]', "starter is in both .*starter.toml and .*mine.toml"),
        ("[source]", "", r"there is no \[source\] table"),
    ],
)
def test_a_mistake_in_an_entry_names_the_file_the_key_and_the_cure(old, new, message, monkeypatch):
    write(ENTRY.replace(old, new))
    monkeypatch.setenv("WIDEBENCH_REGISTRY", "own")
    with pytest.raises(wb.UserError, match=message):
        wb.load("mine")
    assert wb.load("own/cohort.csv", "y").X.shape == (60, 12)


def test_what_show_prints_is_the_entry(cli):
    known = registry()
    for entry in [*known.members("tabbench-bio-paper")[::3], known.entry("gut-cirrhosis"), known.entry("khan")]:
        Path("shown.toml").write_text(cli("datasets", "show", entry.pinned_id).out, "utf-8")
        assert read_registry_file(Path("shown.toml")) == ([entry], {})
    assert tomllib.loads(cli("datasets", "show", "tabbench-bio").out)["suites"]["tabbench-bio"][23] == "gut-cirrhosis@2"


@pytest.mark.parametrize(
    ("only", "count"),
    [("regression", 13), ("Metagenomics,dna-methylation", 14), ("molecular properties,regression", 5)],
)
def test_list_chooses_by_modality_and_task(cli, only, count):
    rows = json.loads(cli("datasets", "list", "tabbench-bio", "--only", only, "--format", "json").out)["datasets"]
    assert len(rows) == count


def test_a_run_chooses_by_id_version_suite_modality_and_task(cli, lab):
    def datasets(*arguments):
        return planned(cli("run", *arguments, *lab, *QUICK, "--dry-run", "--format", "json"))

    assert datasets("lab", "two") == ["one", "two", "three"]
    assert datasets("lab", "--only", "gene-expression,classification") == ["one"]
    assert datasets("one@1", "lab", "--only", "classification") == ["one@1", "one@2", "three"]
    assert (
        "lab has no modality or task 'methylation'. Did you mean 'DNA methylation'"
        in cli("run", "lab", *lab, "--only", "methylation").err
    )
    assert "no suite was named" in cli("run", "one", *lab, "--only", "regression").err
    assert "Leave out transform" in cli("run", "lab", *lab, "--transform", "log1p").err


def test_a_run_goes_on_without_a_dataset_names_it_last_and_adds_it_later(cli, host, lab, monkeypatch):
    whole, host.routes[f"{mini.OPENML}/3"] = host.routes[f"{mini.OPENML}/3"], Reply("", 503)
    command = ["run", "one@1", "two", "three", *lab, *QUICK]
    outcome = cli(*command)
    assert outcome.code == 0
    last_words = outcome.err.partition("units need")[2]
    assert "1 of 3 datasets could not be had and took no part: two@1." in last_words
    assert "one@1: It leaks." in last_words
    assert "three: the table differs from its registry entry, with 30 samples, not 31" in last_words
    assert wb.open_run("runs/one+two+three").datasets["one"].facts.provenance.version == 1

    host.routes[f"{mini.OPENML}/3"] = whole
    assert "could not be had" not in cli(*command).err
    assert sorted(wb.open_run("runs/one+two+three").datasets) == ["one", "three", "two"]
    saved = Path("runs/one+two+three/study.toml").resolve()
    assert [spec["data"] for spec in tomllib.loads(saved.read_text())["datasets"]] == ["one@1", "two@1", "three@1"]
    host.asked.clear()
    monkeypatch.chdir("own")
    assert planned(cli("run", saved, "--offline", "--dry-run", "--format", "json")) == ["one", "two", "three"]
    assert host.asked == []


def test_a_study_file_can_name_its_own_registry_and_a_source(cli, lab):
    Path("own/plans").mkdir()
    text = 'registry = "../lab.toml"\nonly = "regression"\ntarget = "y"\ndatasets = ["lab", "one@1", "openml:4"]'
    Path("own/plans/study.toml").write_text(text)
    outcome = cli("run", "own/plans/study.toml", *QUICK, "--dry-run", "--format", "json")
    assert planned(outcome) == ["two", "one", "openml-4"]


def test_a_quiet_run_still_warns_of_what_it_left_out(host, lab):
    study = make_study({"datasets": ["lab"], "registry": ["own"]})
    del host.routes[f"{mini.OPENML}/4"]
    with pytest.warns(UserWarning, match="took no part: three@1"):
        datasets = [*(gathering := DatasetLoader(study, Terminal(quiet=True)))]
    assert [(data.name, data.least_nonzero_share) for data in datasets] == [("one", 0), ("two", 0.1)]
    assert gathering.names == ["lab"]


def test_the_methods_name_an_entrys_filter_of_rare_features(cli, host, lab):
    assert cli("run", "two", "--registry", "own", *QUICK).code == 0
    assert "non-zero in under 10% of the training samples" in Path("runs/two/report.html").read_text("utf-8")


def test_offline_with_nothing_cached_names_what_is_absent(cli, host, lab):
    outcome = cli("run", "lab", *lab, "--offline")
    assert (outcome.code, host.asked) == (2, [])
    assert outcome.err.count("is left out: description.json is not in the cache") == 3
    assert "None of the 3 datasets could be had" in outcome.err


def test_fetch_reports_each_dataset_and_verify_fails_on_drift(cli, host, lab):
    def statuses(*arguments):
        outcome = cli("datasets", "fetch", *arguments, *lab, "--format", "json")
        return outcome.code, [row["status"] for row in json.loads(outcome.out)["datasets"]]

    assert statuses("lab", "openml:1") == (0, ["ok", "ok", "differs", "unchecked"])
    assert statuses("lab", "--verify", "--offline") == (1, ["ok", "ok", "differs"])
    assert statuses("lab", "--verify", "--only", "gene expression") == (0, ["ok", "ok"])
    next(Path("cache/downloads").rglob("2.arff")).write_text("@data")
    assert statuses("one", "two", "--offline") == (0, ["ok", "ok"])
    assert statuses("one", "two", "--offline", "--verify") == (1, ["failed", "ok"])


def test_a_source_takes_the_options_that_choose_rows_and_groups(host):
    labels = mini.targets("classification", 36, ("Case", "case", "control", "other"))
    known = mini.geo_matrix(host, "GSE5000", "status", labels, labels, "plate")
    options = {"classes": ["case", "control"], "where": "plate!=200", "batch": "plate", "transform": "log1p"}
    data = wb.load(
        "geo:GSE5000?probes=99&labels.Case=case",
        "status",
        "title",
        group_pattern="^[^_]+",
        ignore="cg00000005",
        **options,
    )
    rows = [row for row in range(4, 36) if labels[row] != "other"]
    kept = [name != "cg00000005" for name in mini.by_hash([f"cg{n:08}" for n in range(1, 12)])]
    np.testing.assert_allclose(data.X, np.log1p(known.X[rows][:, kept]), rtol=1e-6)
    assert data.y.tolist() == [labels[row].lower() for row in rows]
    assert data.groups.tolist() == data.batch.tolist() == [known.groups[row] for row in rows]
    assert data.sample_ids.tolist() == [f"GSM{100 + row}" for row in rows]
    np.testing.assert_allclose(wb.load("geo:GSE5000?probes=99&labels.Case=case", "status").X, known.X)


def test_propose_writes_an_entry_that_gives_the_same_table_and_a_report(cli, host, monkeypatch):
    table = cohort(groups=20)
    table.drop(columns=["y", "patient"]).to_csv("my data.csv", index=False)
    table[["sample_id", "y", "patient"]].to_csv("labels.csv", index=False)
    host.routes |= {
        "https://example.org/1": Path("my data.csv").read_bytes(),
        "https://example.org/l.csv": Path("labels.csv").read_bytes(),
    }
    command = [
        "datasets",
        "propose",
        "my data.csv",
        "--labels",
        "labels.csv",
        "--target",
        "y",
        "--group",
        "patient",
        *ABOUT,
    ]
    published = ["--url", "https://example.org/1", "--labels-url", "https://example.org/l.csv"]
    assert cli(*command).out.split() == [str(Path("registry", f"my-data.{end}")) for end in ("toml", "md")]
    assert cli(*command, *published, "--id", "public").code == 0
    assert "The id my-data is taken" in cli(*command).err
    assert "--labels-url" in cli(*command, *published[:2], "--id", "half").err

    report = Path("registry/public.md").read_text("utf-8")
    assert report.startswith("# A \\<b\\>\\|title\n\npublic is not eligible for the registry: it has too few samples")
    assert "| Split by | patient (20 groups) |\n" in report
    monkeypatch.setenv("WIDEBENCH_REGISTRY", "registry")
    for name in ("my-data", "public"):
        assert "| Built again from the entry | Yes, " in Path(f"registry/{name}.md").read_text("utf-8")
        assert (wb.load(name).digest, wb.load(name).findings) == (wb.load(table, "y", "patient").digest, [])
    table.assign(y=table["y"][::-1].to_numpy())[["sample_id", "y", "patient"]].to_csv("labels.csv", index=False)
    assert "differs from its registry entry, with the digest" in wb.load("my-data").findings[0].message


def test_propose_pins_a_source_and_says_when_an_address_has_another_file(cli, host):
    known = mini.tdc(host, "https://dataverse.harvard.edu/api/access/datafile/5", "regression")
    assert cli("datasets", "propose", "tdc:5", "--target", "Y", *ABOUT).code == 0
    ((entry,), _) = read_registry_file(Path("registry/tdc-5.toml"))
    assert (entry.source.sha256, entry.split_unit, entry.expect.groups) == (known.pins["sha256"], "scaffold", 10)
    cohort().to_csv("a.csv", index=False)
    host.routes["https://example.org/a.csv"] = cohort(seed=1).to_csv()
    outcome = cli("datasets", "propose", "a.csv", "--target", "y", "--url", "https://example.org/a.csv", *ABOUT)
    assert "could not be built again from its entry" in outcome.err
    assert "| No. a.csv from https://example.org/a.csv has SHA-256" in Path("registry/a.md").read_text("utf-8")
