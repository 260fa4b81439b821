"""Each source on its host's recorded replies, and on the faults that it is known for."""

import gzip
import io
import json
import os
import re
from xml.etree import ElementTree

import miniatures as mini
import numpy as np
import pandas as pd
import pytest
from hosts import Reply, md5
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from support import cohort, shared

import widebench as wb
from widebench.data.cache import cache_folder
from widebench.data.options import DatasetOptions
from widebench.datasets.access import Access, Unavailable, using
from widebench.datasets.download import archives
from widebench.datasets.load import fetch
from widebench.datasets.registry.entries import registry
from widebench.datasets.sources import curation, gdc, molecules
from widebench.datasets.sources.arff import read_arff
from widebench.datasets.sources.linking import link_by_parts, merge_identical
from widebench.datasets.sources.recipe import Built


def recorded(name):
    return json.loads(shared(f"formats/{name}").read_bytes())


def with_source(name, **settings):
    entry = registry().entry(name)
    return entry.model_copy(update={"source": type(entry.source)(**entry.source.model_dump() | settings)})


def replay_openml(host, id):
    folder = shared(f"formats/openml/id_{id}")
    encoded = {"Content-Encoding": "gzip"}
    description, arff = (folder / f"api-v1-jd-{id}.json.gz").read_bytes(), next(folder.glob("*.arff.gz")).read_bytes()
    host.routes[f"{mini.OPENML}/{id}"] = Reply(description, headers=encoded)
    host.routes[f"{mini.OPENML}/features/{id}"] = gzip.decompress((folder / f"api-v1-jdf-{id}.json.gz").read_bytes())
    host.routes[json.loads(gzip.decompress(description))["data_set_description"]["url"]] = Reply(arff, headers=encoded)
    return gzip.decompress(arff).decode()


@pytest.mark.parametrize(
    ("id", "target", "width"), [(2, None, 6), (292, None, 14), (40966, None, 77), (40589, "sad.lonely", 72)]
)
def test_recorded_openml_datasets_agree_with_another_arff_reader(host, id, target, width):
    theirs = pytest.importorskip("sklearn.externals._arff").loads(replay_openml(host, id))
    table = pd.DataFrame(theirs["data"], columns=[name for name, _ in theirs["attributes"]])
    data = wb.load(f"openml:{id}", target)
    assert (data.name, data.task, data.X.shape[1]) == (f"openml-{id}", "classification", width)
    np.testing.assert_array_equal(data.X, table[data.feature_names].to_numpy(np.float32, na_value=np.nan))
    assert [str(label).upper() for label in data.y] == table[
        target or ("Y" if id == 292 else "class")
    ].str.upper().tolist()
    assert any("deactivated" in found.message for found in data.findings) == (id == 292)


def test_a_recipe_warns_of_a_class_that_is_read_as_missing():
    built = Built(mini.values(30, 2), ["p", "q"], ["wild", "het", "Null"] * 10)
    assert [finding.kind for finding in built.dataset(DatasetOptions(name="mice")).findings] == ["lost_class"]


def test_a_few_reference_samples_without_a_group_stop_a_recipe_no_more_than_a_file():
    y, groups = ["a", "b"] * 12 + ["blank"] * 2, [f"p{row // 2}" for row in range(24)] + [""] * 2
    X = mini.values(26, 2)
    built = Built(X, ["p", "q"], y, groups).dataset(DatasetOptions(name="mice"))
    assert built.digest == wb.load(pd.DataFrame(X, columns=["p", "q"]).assign(y=y, mouse=groups), "y", "mouse").digest


def test_openml_gives_an_event_and_covariates_of_text(host):
    theirs = pytest.importorskip("sklearn.externals._arff").loads(replay_openml(host, 2))
    table = pd.DataFrame(theirs["data"], columns=[name for name, _ in theirs["attributes"]])
    data = wb.load("openml:2", time="thick", event="shape", event_value="COIL", covariates=["steel", "width"])
    assert data.y.tolist() == list(zip(table["shape"] == "COIL", table["thick"], strict=True))
    assert data.covariate_frame["steel"].fillna("").tolist() == table["steel"].fillna("").tolist()
    assert data.feature_names == ["carbon", "hardness", "strength", "len"]


def test_openml_asks_which_of_several_targets(host):
    replay_openml(host, 40589)
    with pytest.raises(wb.UserError, match="--target. It has the targets amazed.suprised, happy.pleased"):
        wb.load("openml:40589")


def test_of_openmls_refusals_only_overload_is_tried_again(host):
    known = mini.openml(host, 7, "y", "regression")
    host.first[f"{mini.OPENML}/7"] = [Reply({"error": {"code": "107", "message": "Database connection error"}}, 412)]
    host.first[f"{mini.OPENML}/features/7"] = ["<html>Maintenance</html>", ""]
    mini.assert_built(wb.load("openml:7"), known)
    assert wb.load("openml:7", group="id_ref").groups.tolist() == [str(7 * row % 30) for row in range(30)]
    host.routes[f"{mini.OPENML}/8"] = Reply({"error": {"code": "111", "message": "Unknown dataset"}}, 412)
    with pytest.raises(Unavailable, match=r"412 \(Unknown dataset\)"):
        wb.load("openml:8")
    assert len(host.requests(f"{mini.OPENML}/8")) == 1


def test_openmls_parquet_stands_in_for_a_missing_arff_file(host):
    about = {
        node.tag.partition("}")[2]: node.text
        for node in ElementTree.parse(shared("formats/openml/data_description_61.xml")).getroot()
    }
    table = pd.read_parquet(path := shared("formats/openml/dataset_30.pq"))
    flags = {"is_ignore": "false", "is_row_identifier": "false"}
    columns = [
        {"index": at, "name": name, "data_type": "numeric" if table[name].dtype.kind == "f" else "nominal"} | flags
        for at, name in enumerate(table)
    ]
    host.routes[f"{mini.OPENML}/61"] = {"data_set_description": about}
    host.routes[f"{mini.OPENML}/features/61"] = {"data_features": {"feature": columns}}
    host.routes[about["parquet_url"]], host.first[about["parquet_url"]] = path.read_bytes(), [path.read_bytes()[:999]]
    data = wb.load("openml:61", "Class_number_of_rings")
    np.testing.assert_array_equal(data.X, table.iloc[:, 1:-1].to_numpy(np.float32))
    assert [*map(str, data.y)] == table.iloc[:, -1].tolist()
    assert "Parquet copy, which has no checksum" in data.notes[1]


def test_arff_quoting_and_sparse_rows():
    header = ["% note", "@ATTRIBUTE 'a, b' REAL", "@attribute \"c\" { 'x, y', z}", "@attribute d{u,v}", "@DATA"]
    attributes, rows = read_arff([*header, "1, 'it\\'s, so' ,?", "", '?,"z",v', "{}", "{0 2.5, 1 'x, y', 2 v}"])
    assert [attribute.name for attribute in attributes] == ["a, b", "c", "d"]
    assert [*rows] == [["1", "it's, so", ""], ["", "z", "v"], ["0", "x, y", "u"], ["2.5", "x, y", "v"]]


def test_gdc_pages_cut_archives_and_a_last_batch_of_one(host, monkeypatch):
    monkeypatch.setattr(gdc, "FILES_A_PAGE", 3)
    monkeypatch.setattr(gdc, "FILES_A_BATCH", 3)
    known = mini.gdc(host, "TCGA-UVM", [f"id{n}" for n in range(7)])
    whole = host.routes[f"{mini.GDC}/data"]
    host.first[f"{mini.GDC}/data"] = [lambda asked: whole(asked)[:150], mini.tar_gz({"MANIFEST.txt": "id"}), whole]
    data = wb.load("gdc:tcga-uvm")
    mini.assert_built(data, known)
    assert [len(asked.body["ids"]) for asked in host.requests(f"{mini.GDC}/data")] == [3, 3, 3, 3, 1]
    assert (data.feature_names[1:], data.facts.provenance.release) == (["ENSG02.5", "ENSG02.5_PAR_Y"], "45.0")
    assert "1 further file" in " ".join(data.notes)


@pytest.mark.parametrize("blocked", ["folder", "entry"])
def test_a_recipe_builds_its_table_though_the_cache_cannot_keep_it(host, blocked):
    known = mini.gdc(host, "TCGA-UVM", ["a", "b", "c"])
    if blocked == "folder":
        cache_folder("").joinpath("built").touch()
    else:
        wb.load("gdc:TCGA-UVM")
        (entry,) = cache_folder("built").glob("*.npz")
        entry.unlink()
        entry.mkdir()
    mini.assert_built(wb.load("gdc:TCGA-UVM"), known)


def test_gdc_reads_its_own_writers_output_and_keeps_finished_batches(host, monkeypatch):
    monkeypatch.setattr(gdc, "FILES_A_BATCH", 2)
    text = shared("formats/gdc/test_set_1.rna_seq.augmented_star_gene_counts.tsv").read_text()
    mini.gdc(host, "P", ["a", "b", "c"], [text] * 3)
    host.files["c"] = text.replace("429", "430")
    with pytest.raises(Unavailable, match=f"gave file c with MD5 {md5(host.files['c'])}, not {md5(text)}"):
        wb.load("gdc:P")
    host.files["c"], host.asked = text, []
    rows = [line.split("\t") for line in text.splitlines() if line.startswith("ENSG")]
    np.testing.assert_array_equal(wb.load("gdc:P").X, np.float32([[float(row[6]) for row in rows]] * 3))
    assert [asked.body for asked in host.asked] == [{"ids": ["c"]}]


def test_gdc_says_what_counts_as_tumor_and_gives_a_field_in_full_as_it_is(host):
    mini.gdc(host, "P", ["a", "b", "c", "d"])
    assert "Primary Tumor (2) and Metastatic (1)" in " ".join(wb.load("gdc:P").notes)
    kinds = ["Primary Tumor", "Metastatic", "Solid Tissue Normal", "Primary Tumor"]
    assert wb.load("gdc:P", "cases.samples.sample_type").y.tolist() == kinds


def test_gdc_without_sample_types_or_with_lost_pages_says_so(host):
    page = recorded("gdc/files_page.json")
    host.routes[f"{mini.GDC}/files"] = page
    with pytest.raises(Unavailable, match="advertises 931,947 files of P, but its pages hold 2"):
        wb.load("gdc:P")
    page["data"]["pagination"]["total"] = 2
    with pytest.raises(wb.UserError, match="GDC gives no cases.samples.sample_type for the files of P"):
        wb.load("gdc:P")


def test_the_papers_tcga_cohort_takes_no_new_file_and_may_lose_none(host, monkeypatch):
    known = mini.gdc(host, "TCGA-HNSC", ["a", "b", "c", "d"])
    monkeypatch.setattr(curation, "file_order", lambda *_: ["c", "a", "gone"])
    with pytest.raises(Unavailable, match=r"no longer lists 1 pinned file of TCGA-HNSC \(gone\).*gdc:TCGA-HNSC"):
        wb.load("TCGA-TCGA-HNSC_Gene-Expression-Quantification")
    monkeypatch.setattr(curation, "file_order", lambda *_: ["c", "a", "d"])
    np.testing.assert_allclose(wb.load("TCGA-TCGA-HNSC_Gene-Expression-Quantification").X, known.X[[2, 0, 3]])


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=12))
def test_linked_groups_are_the_connected_components(pairs):
    def partition(shares):
        return connected_components(np.array([[shares(a, b) for b in pairs] for a in pairs]))[1].tolist()

    first, second = np.hsplit(np.array(pairs, np.float32), 2)
    linked = link_by_parts([first, second])
    assert pd.factorize(np.array(linked))[0].tolist() == partition(lambda a, b: bool({*a} & {*b}))
    merged = merge_identical([str(group) for group, _ in pairs], second)
    components = partition(lambda a, b: a[0] == b[0] or a[1] == b[1])
    assert merged == [str(min(p[0] for p, c in zip(pairs, components, strict=True) if c == own)) for own in components]


def test_chembl_of_another_release_goes_on_with_a_warning(host, monkeypatch):
    monkeypatch.setattr(molecules, "ACTIVITIES_A_PAGE", 8)
    known = mini.chembl(host)
    host.routes[f"{mini.CHEMBL}/status.json"] = recorded("chembl/status.json")
    data = wb.load("CHEMBL206")
    mini.assert_built(data, known)
    assert data.facts.provenance.release == "ChEMBL_36"
    assert re.search("from ChEMBL_36.*ChEMBL_37", data.findings[0].message)
    assert "with 30 samples, not 4,544" in data.findings[1].message
    wanted = {"target_chembl_id": "CHEMBL206", "pchembl_value__isnull": "false", "order_by": "activity_id"}
    assert host.requests(f"{mini.CHEMBL}/activity.json")[0].query.items() >= wanted.items()


def test_recorded_chembl_activities(host):
    activities = [
        *recorded("chembl/activity_limit5_offset0.json")["activities"],
        *recorded("chembl/activity_CHEMBL279_limit1.json")["activities"],
    ]
    mini.serve_chembl(host, activities, "ChEMBL_36")
    data = wb.load("chembl:chembl279")
    exact = [
        a for a in activities if a["pchembl_value"] and a["standard_relation"] == "=" and not a["data_validity_comment"]
    ]
    by_molecule = pd.DataFrame(exact).astype({"pchembl_value": float}).groupby("molecule_chembl_id")["pchembl_value"]
    assert (data.name, data.task, data.findings) == ("chembl-CHEMBL279", "regression", [])
    assert sorted(data.y) == pytest.approx(sorted(by_molecule.median()))
    assert 1 < len(exact) < len(activities)


def test_a_chembl_release_during_the_download_is_not_kept(host):
    mini.chembl(host, "ChEMBL_38")
    host.first[f"{mini.CHEMBL}/status.json"] = [{"chembl_db_version": "ChEMBL_37"}]
    with pytest.raises(Unavailable, match="moved from ChEMBL_37 to ChEMBL_38"):
        wb.load("chembl:CHEMBL206")
    assert wb.load("chembl:CHEMBL206").facts.provenance.release == "ChEMBL_38"


def test_tdc_follows_dataverses_redirect_and_refuses_another_file(host):
    host.routes["https://storage/hia"] = shared("formats/tdc/hia_hou.tab").read_bytes()
    for id in (4259591, 4259566):
        host.routes[f"https://dataverse.harvard.edu/api/access/datafile/{id}"] = Reply(
            "", 303, {"Location": "/storage/hia"}
        )
    data = wb.load("tdc:4259591")
    assert (data.task, data.classes.tolist(), data.X.shape[1]) == ("classification", [0, 1], 2048)
    with pytest.raises(Unavailable, match="has SHA-256 3aaa57d0.*, not eb32676c"):
        wb.load("TDC-BBB-Martins")


def test_fusionai_takes_its_members_by_ranges_and_leaves_the_rest(host, monkeypatch):
    monkeypatch.setattr(archives, "BYTES_A_REQUEST", 300)
    url = registry().entry("FusionAI-NTv2-GeneFusion").source.address
    known = mini.fusionai(host, url, padding=os.urandom(200_000))
    archive, entry = host.routes[url], with_source("FusionAI-NTv2-GeneFusion", **known.pins)
    host.routes[url] = archive + b"more"
    with pytest.raises(Unavailable, match=f"has {len(archive) + 4:,} bytes, not {len(archive):,}"):
        fetch(entry)
    host.routes[url] = Reply(archive, ranges=False)
    with pytest.raises(Unavailable, match="answered 200 to a request for part of the file"):
        fetch(entry)
    host.routes[url], host.first[url], host.asked = archive, [Reply(archive, cut=5), Reply("", 429)], []
    mini.assert_built(fetch(entry), known)
    spans = [re.findall(r"\d+", asked.headers["Range"]) for asked in host.asked]
    assert sum(int(end) - int(start) for start, end in spans) < len(archive) / 10
    known.pins["parts"][0]["target"]["crc32"] = "0badf00d"
    with pytest.raises(Unavailable, match="fusionai_train_target.csv from .* has CRC-32 .*, not 0badf00d"):
        fetch(with_source("FusionAI-NTv2-GeneFusion", **known.pins))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("ID,m0", "m0"), None),
        (("\n007,", "\n000,"), "has the line 000 twice"),
        ((",-1,", ",AA,"), "'AA' among its numbers"),
    ],
)
def test_crop_genotypes_as_r_writes_them_and_spoilt(host, change, message):
    urls = [f"https://zenodo.org/api/records/4980429/files/soy_{kind}.csv/content" for kind in ("geno", "pheno")]
    known = mini.crop_panel(host, *urls, "YLD")
    host.routes[urls[0]] = host.routes[urls[0]].replace(*change)
    known.pins["genotypes"]["md5"] = md5(host.routes[urls[0]])
    if message:
        with pytest.raises(wb.UserError, match=message):
            fetch(with_source("gp-soy-YLD", **known.pins))
    else:
        mini.assert_built(fetch(with_source("gp-soy-YLD", **known.pins)), known)


def test_zenodo_gives_the_checksum_the_licence_and_the_choice_of_files(host):
    record, table = recorded("zenodo/record_7834392.json"), cohort().to_csv(index=False)
    record["files"].append(record["files"][0] | {"key": "my table #1.csv", "checksum": f"md5:{md5(table)}"})
    headers = {"Retry-After": recorded("zenodo/record_7834392.headers.json")["retry-after"][0]}
    host.routes["https://zenodo.org/api/records/7834392"] = Reply(record, headers=headers)
    host.routes[f"https://zenodo.org/api/records/{record['conceptrecid']}"] = record
    url = "https://zenodo.org/api/records/7834392/files/my table #1.csv/content"
    host.routes[url], host.first[url] = table, [table[:-30]]
    data = wb.load("zenodo:7834392/my table #1.csv", "y", ignore=["gene0"])
    assert data.digest == wb.load(pd.read_csv(io.StringIO(table)), "y", ignore=["gene0"]).digest
    assert (data.name, data.facts.provenance.citation) == ("my table #1", "10.5281/zenodo.7834392")
    assert data.facts.provenance.licence == record["metadata"]["license"]["id"]
    with pytest.raises(wb.UserError, match="has the files .*Name one: zenodo:7834392/FILE"):
        wb.load("zenodo:7834392", "y")
    with pytest.raises(wb.UserError, match="stands for all versions of a record. Name the latest: 7834392"):
        wb.load(f"zenodo:{record['conceptrecid']}", "y")


def test_dryad_says_where_to_put_the_file_and_reads_it_there(host):
    with pytest.raises(Unavailable, match="Download t.csv from https://doi.org/10.5061/dryad.abc") as caught:
        wb.load("dryad:10.5061/dryad.abc/t.csv", "y")
    cohort().to_csv(str(caught.value).partition("save it as ")[2].removesuffix("."), index=False)
    assert wb.load("dryad:10.5061/dryad.abc/t.csv", "y").X.shape == (60, 12)
    assert host.asked == []


def test_a_plain_address_with_a_query_and_a_name_of_its_own(host):
    host.routes["https://example.org/get"] = cohort().to_csv(index=False, sep="\t")
    data = wb.load(source := f"https://example.org/get?token={'x' * 300}#file=cohort.tsv", "y")
    assert (data.name, data.X.shape, data.study_entry["data"]) == ("cohort", (60, 12), source)
    assert host.asked[0].query == {"token": "x" * 300}


def test_a_reply_in_an_unknown_form_is_no_traceback_and_a_refresh_recovers(host):
    known = mini.openml(host, 7, "y", "regression")
    host.first[f"{mini.OPENML}/7"] = [{"dataset": {}}]
    with pytest.raises(Unavailable, match="not in the form that widebench knows.*--refresh"):
        wb.load("openml:7")
    with using(Access(refresh=True)):
        mini.assert_built(wb.load("openml:7"), known)


@pytest.mark.parametrize(
    "damage", [lambda content: content[:-40], lambda content: content[:200] + b"\7" + content[201:]]
)
def test_a_damaged_table_in_the_cache_is_built_again(host, damage):
    known = mini.openml(host, 7, "y", "regression")
    wb.load("openml:7")
    (path,) = cache_folder("built").glob("*.npz")
    path.write_bytes(damage(path.read_bytes()))
    mini.assert_built(wb.load("openml:7"), known)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("openml:arcene", {}, "Write it like openml:1458"),
        ("geo:GSE1/../x", {}, "Write it like geo:GSE42861"),
        ("geo:GSE1?probe=5", {}, "'probe' is not a setting. Did you mean 'probes'"),
        ("geo:GSE1?probes=many", {}, "probes cannot be 'many'"),
        ("geo:GSE1", {}, "No target was given for geo-GSE1"),
        ("chembl:CHEMBL1", {"group": "assay"}, "has no use for group"),
        ("https://", {}, "url cannot be 'https://'"),
        ("khan", {"target": "x"}, "sets its own columns and task. Leave out target"),
        ("khan@7", {}, "khan has no version '7'. Choose from khan@1"),
        ("tabbench-bio", {}, "is a suite of several datasets"),
        ("gut-cirrosis", {}, "Did you mean 'gut-cirrhosis'"),
    ],
)
def test_a_mistake_in_a_name_is_explained_before_any_request(host, source, options, message):
    with pytest.raises(wb.UserError, match=message):
        wb.load(source, **options)
    assert host.asked == []


def test_a_pinned_file_of_zenodo_needs_no_listing(host):
    table, record = cohort().to_csv(index=False), "https://zenodo.org/api/records/7"
    host.routes |= {record: Reply("Forbidden", 403), f"{record}/files/c.csv/content": table}
    with pytest.raises(Unavailable, match="403"):
        wb.load("zenodo:7/c.csv", "y")
    assert wb.load(f"zenodo:7/c.csv?md5={md5(table)}", "y").y.tolist() == cohort()["y"].tolist()
