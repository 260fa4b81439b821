"""The 43 datasets of TabBench-Bio."""

import json
import re
import shutil
from collections import Counter

import miniatures as mini
import numpy as np
import pytest
from support import shared

import widebench as wb
from widebench.data.cache import cache_folder
from widebench.datasets.access import Access, Unavailable
from widebench.datasets.download.downloader import Downloader
from widebench.datasets.load import fetch
from widebench.datasets.registry import entries as registry_module
from widebench.datasets.registry.entries import registry
from widebench.datasets.sources import curation

PAPER, CORRECTED = registry().members("tabbench-bio-paper"), registry().members("tabbench-bio")
EVERY_VERSION = {entry.pinned_id: entry for entry in [*PAPER, *CORRECTED]}
# The names of ENA's fields, which version 2 of MGnify's API passes on.
ENA_FIELDS = {
    "host sex": "host_sex",
    "isolation source": "isolation_source",
    "environment (biome)": "environment_biome",
    "environment (material)": "environment_material",
}


@pytest.fixture(scope="module")
def facts():
    return {fact["id"]: fact for fact in json.loads(shared("spec/registry_facts.json").read_text("utf-8"))["datasets"]}


@pytest.fixture(scope="module")
def authors_wheel(tmp_path_factory):
    """A function that puts the authors' real wheel in the test's cache and returns what a member holds."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WIDEBENCH_CACHE", str(tmp_path_factory.mktemp("wheel")))
        names = ["mgnify_groups", "tcga_sample_order"]
        try:
            files = curation.WHEEL.read([f"tabbench_bio/bio/data/{name}.json" for name in names], Downloader(Access()))
        except Unavailable:
            return lambda name: pytest.skip("needs a package index")
        path = curation.WHEEL.path

    def read(name):
        shutil.copy(path, cache_folder("wheels"))
        return json.loads(files[names.index(name)])

    return read


def serve(host, entry, fact, authors_wheel):
    """A miniature at the addresses that the facts give, and the entry with its digests in place of the real ones."""
    upstream, urls = fact["upstream"], [file["url"] for file in fact["files"]]
    target, task = fact["target"], fact["task"]
    match fact["source_kind"]:
        case "openml":
            known = mini.openml(host, upstream["openml_dataset_id"], target, task)
        case "gdc":
            known = mini.gdc(
                host, upstream["project"], authors_wheel("tcga_sample_order")["datasets"][entry.id]["row_ids"]
            )
        case "geo_soft":
            known = mini.geo_soft(host, upstream["accession"], upstream["platform"], target)
        case "geo_series_matrix":
            renamed = {
                key: name for key, name in upstream.get("label_map", {"a": "a", "b": "b"}).items() if key != "NA"
            }
            written = mini.targets(task, 38, [*renamed])
            group = {"GSE40279": "plate", "GSE147221": "title"}.get(upstream["accession"], "geo_accession")
            supplement = urls[1].rpartition("/")[2] if urls[1:] else None
            meant = [renamed.get(label, label) for label in written]
            known = mini.geo_matrix(host, upstream["accession"], target, written, meant, group, supplement)
        case "mgnify":
            person_of = authors_wheel("mgnify_groups")[entry.id]["sample_groups"] if entry.version > 1 else None
            known = mini.mgnify(host, entry.id, ENA_FIELDS[target], [*(person_of or (f"SRS{n}" for n in range(70)))])
            known.groups = person_of and [person_of[sample] for sample in known.groups]
        case "metaml":
            known = mini.metaml(host)[entry.version - 1]
        case "tdc":
            known = mini.tdc(host, urls[0], task)
        case "chembl":
            known = mini.chembl(host, upstream["release"])
        case "zenodo_genomic_prediction":
            known = mini.crop_panel(host, *urls, target)
        case "zenodo_embedding":
            known = mini.fusionai(host, urls[0])
        case "precomputed_embedding":
            known = mini.embedding_table(host, urls[0], target, upstream["group_column"], task)
    source = type(entry.source)(**entry.source.model_dump() | known.pins)
    return entry.model_copy(update={"source": source}), known


def test_the_papers_versions_agree_with_its_appendix():
    text = shared("papers/tabbench-bio.txt").read_text("utf-8")
    table = text.partition("Registry ID\tDataset\tTarget\tModality\tTask\tSamples\tFeatures\n")[2].partition("\n\n")[0]
    printed = [line.split("\t") for line in table.splitlines()]
    ours = [
        [
            e.id,
            e.title,
            e.target,
            e.modality.lower(),
            e.task[0].upper(),
            f"{e.expect.samples:,}",
            f"{e.expect.features:,}",
        ]
        for e in PAPER
    ]
    assert len(ours) == 43
    assert ours == [[*row[:3], row[3].lower(), *row[4:]] for row in printed]


def test_ten_are_corrected_and_only_their_paper_versions_warn():
    corrected = {entry.id for entry in CORRECTED if entry.version == 2}
    assert Counter(registry().entry(id).source.kind for id in corrected) == {"mgnify": 9, "metaml": 1}
    assert {entry.id for entry in PAPER if entry.warning} == corrected
    assert [entry.id for entry in CORRECTED if not entry.warning] == [entry.id for entry in PAPER]
    cirrhosis = registry().entry("gut-cirrhosis")
    assert (cirrhosis.expect.samples, cirrhosis.expect.features, cirrhosis.least_nonzero_share) == (232, 288_347, 0.1)


def test_every_published_digest_is_pinned_and_no_other(facts):
    pinned = 0
    for entry in PAPER:
        files = [file for file in facts[entry.id]["files"] if file.get("role") != "raw"]
        theirs = [file["digest"] for file in files if file["digest"]]
        theirs += [member["crc32"] for file in files for member in file.get("members", [])]
        ours = re.findall(r'"(?:sha256|md5|crc32)":"(\w+)"', entry.source.model_dump_json())
        assert sorted(ours) == sorted(theirs), entry.id
        pinned += bool(ours)
    assert pinned == 14


@pytest.mark.parametrize("name", EVERY_VERSION)
def test_each_recipe_builds_the_table_that_its_miniature_was_made_from(name, host, facts, authors_wheel):
    fact = facts[name.partition("@")[0]]
    entry, known = serve(host, EVERY_VERSION[name], fact, authors_wheel)
    data = fetch(entry)
    mini.assert_built(data, known)
    assert (data.groups is not None) == (fact["split"]["grouped"] or entry.version > 1)
    assert {file["url"] for file in fact["files"] if file.get("role") != "raw"} <= {asked.url for asked in host.asked}
    assert [found.kind for found in data.findings] == ["known_fault"] * bool(entry.warning) + ["drift"]
    assert data.facts.provenance.as_json().keys() >= {
        "id",
        "version",
        "title",
        "source",
        "licence",
        "citation",
        "split_unit",
        "inputs",
    }

    host.asked.clear()
    again = fetch(entry)
    assert (again.digest, again.facts, again.notes, host.asked) == (data.digest, data.facts, data.notes, [])


@pytest.mark.parametrize(
    ("name", "file", "samples", "groups"),
    [("TDC-BBB-Martins", "bbb_martins", 1954, 1187), ("TDC-AMES", "ames", 7255, 3008)],
)
def test_the_real_tdc_files_give_the_papers_tables(name, file, samples, groups, host):
    content = shared(f"formats/tdc/{file}.tab").read_text("utf-8")
    if file == "ames":  # this copy has lost Dataverse's quotation marks; with them it has the pinned digest
        header, rows = content.split("\n", 1)
        content = header + "\n" + re.sub(r"(.*)\t(.*)\t", r'"\1"\t"\2"\t', rows)
    host.routes[registry().entry(name).source.address] = content
    data = wb.load(name)
    assert (data.X.shape, len(set(data.groups)), data.findings) == ((samples, 2048), groups, [])
    is_acyclic = np.char.startswith(np.unique(data.groups), "acyclic")
    assert is_acyclic.tolist() == sorted(is_acyclic, reverse=True)  # as the paper's groups sort, which sets the folds


def test_the_whole_suite_is_planned_though_one_dataset_is_down(host, facts, authors_wheel, cli, monkeypatch):
    small = {entry.pinned_id: serve(host, entry, facts[entry.id], authors_wheel)[0] for entry in PAPER}
    read = registry_module._read_built_in
    monkeypatch.setattr(
        registry_module,
        "_read_built_in",
        lambda file: ([small.get(e.pinned_id, e) for e in read(file)[0]], read(file)[1]),
    )
    # The miniatures of one host may hold the same table.
    monkeypatch.setattr("widebench.workflows.run.datasets.refuse_copies", lambda *parts, advice: None)
    del host.routes[f"{mini.OPENML}/430"]
    outcome = cli("run", "tabbench-bio-paper", "--models", "constant", "--folds", 2, "--repeats", 1, "--dry-run")
    assert outcome.code == 0
    assert all((f"\n{entry.id} " in outcome.out) == (entry.id != "OpenML-430") for entry in PAPER)
    assert "OpenML-430@1 is left out: " in outcome.err
    assert outcome.err.count("Version 2 ") == 10
