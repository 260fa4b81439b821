"""MGnify's tables and replies, recorded and in each of the shapes that its own client knows."""

import json

import miniatures as mini
import numpy as np
import pytest
from support import shared

import widebench as wb
from widebench.datasets.access import Unavailable
from widebench.datasets.registry.entries import registry
from widebench.datasets.sources import mgnify

OLD, NEW = "S_IPR_abundances_v4.1.tsv", "S_interpro_study_summary.tsv"


def recorded(name):
    return json.loads(shared(f"formats/{name}").read_bytes())


def replay_mgnify(host, metadata):
    """A real table of 23 runs. Two runs are each sample's."""
    path = shared("formats/mgnify/tables/ERP011345_IPR_abundances_v3.0.tsv")
    rows = [line.split("\t") for line in path.read_text().splitlines()]
    sample_of = {run: f"ERS{n // 2:02}" for n, run in enumerate(rows[0][2:])}
    text = path.read_text().replace("ERR977404", "ERR977404_MERGED_FASTQ")
    tables = {path.name: text, "ERP011345_IPR_abundances_v5.0.tsv": "IPR\tdescription\tERR977403\nIPR1\tx\t7\n"}
    mini.serve_mgnify(host, "MGYS1", sample_of, {f"ERS{n:02}": metadata(n) for n in range(12)}, tables)
    return np.log1p(np.array([row[2:] for row in rows[1:]], float).T).astype(np.float32)


def test_mgnify_joins_a_real_table_through_faulty_pages_and_groups_by_sample(host, monkeypatch):
    monkeypatch.setattr(mgnify, "ITEMS_A_PAGE", 10)
    expected = replay_mgnify(host, lambda n: {"host_sex": "Male" if n % 2 else "female"})
    listing = f"{mini.MGNIFY}/MGYS1/analyses/"
    first_page = host.routes[listing](type("Asked", (), {"query": {"page": 1, "page_size": 10}}))
    host.first[listing] = [first_page, first_page, first_page, {"count": 23, "items": []}]
    host.first[host.routes[f"{mini.MGNIFY}/MGYS1"]["downloads"][1]["url"]] = ["IPR\tdescription\ta\tb\nIPR1\tx\t1"]
    data = wb.load("mgnify:MGYS1", "Host sex")
    np.testing.assert_array_equal(data.X, expected)
    assert data.y.tolist() == ["male" if n // 2 % 2 else "female" for n in range(23)]
    assert data.groups.tolist() == [f"SAMN{n // 2:02}" for n in range(23)]
    assert "This is ERP011345_IPR_abundances_v3.0.tsv" in data.findings[0].message
    assert wb.load("mgnify:MGYS1?pipeline=5.0", "host sex").X.tolist() == [[np.float32(np.log(8))]]


def test_mgnify_asks_biosamples_for_what_ena_lacks(host):
    replay_mgnify(host, lambda n: {"host_sex": "", "lat": 57})
    host.routes["https://www.ebi.ac.uk/biosamples/v2/samples/bulk-fetch"] = lambda asked: {
        name: {"characteristics": {"disease_status": [{"text": "ill" if name < "SAMN03" else "well"}]}}
        | (
            {"characteristics": {"disease_status": [{"text": "ill"}], "pen": [{"text": "1"}]}}
            if name == "SAMN00"
            else {}
        )
        for name in asked.query["accessions"].split(",")[:-1]
    }
    assert wb.load("mgnify:MGYS1", "disease status").y.tolist() == ["ill"] * 6 + ["well"] * 16
    with pytest.raises(wb.UserError, match="No sample of MGYS1 has the attribute 'host sex'. Choose from 'lat', 'dis"):
        wb.load("mgnify:MGYS1", "host sex")
    with pytest.raises(wb.UserError, match="10 samples of MGYS1 .* cannot be given a pen"):
        wb.load("mgnify:MGYS1", "disease status", "pen")


def test_mgnifys_own_fixtures_are_paged_and_understood(host):
    pages = [recorded(f"mgnify/v2/studyMGYS00000001AnalysesPage{n}.json") for n in (1, 2)]
    samples = recorded("mgnify/v2/sampleListAll.json")
    samples["items"] = [sample | {"metadata": {"host_sex": "male"}} for sample in samples["items"]]
    study = f"{mini.MGNIFY}/MGYS00000001"
    host.routes |= {study: recorded("mgnify/v2/studyMGYS00000001.json"), f"{study}/samples/": samples}
    host.routes[f"{study}/analyses/"] = lambda asked: pages[int(asked.query["page"]) - 1]
    with pytest.raises(wb.UserError, match="no such table of InterPro counts. It has PRJNA398089_SILVA-SSU"):
        wb.load("mgnify:MGYS00000001", "host sex")


def test_the_made_up_mgnify_replies_have_the_fields_that_its_schema_requires(host):
    schemas = recorded("mgnify/v2/openapi_v2.json")["components"]["schemas"]
    mini.mgnify(host, "MGYS1", "host_sex", ["SRS1", "SRS2", "SRS3"])
    analyses, samples = mini.mgnify_records("MGYS1", {"SRR1": "SRS1", "ERZ1": "SRS1"}, {"SRS1": {}})
    study = host.routes[f"{mini.MGNIFY}/MGYS1"]
    made = {"MGnifyAnalysis": analyses[0], "AnalysedRun": analyses[0]["run"], "Assembly": analyses[1]["assembly"]}
    made |= {
        "MGnifySampleWithMetadata": samples[0],
        "MGnifyStudyDetail": study,
        "MGnifyStudyDownloadFile": study["downloads"][0],
    }
    for name, record in made.items():
        assert set(schemas[name]["required"]) <= record.keys() <= schemas[name]["properties"].keys()


def table(*header):
    """Two entries. A run's counts are its place in the header, and ten more."""
    rows = [
        [{"IPR": f"IPR{n}", "description": "A domain"}.get(name, 10 * n + at) for at, name in enumerate(header)]
        for n in range(2)
    ]
    return mini.lines([header, *rows])


def serve(host, tables, runs=("ERR0", "ERR1")):
    """Each run has its own sample and label. Returns the study's tables, as its reply lists them."""
    sample_of = {run: f"ERS{n}" for n, run in enumerate(runs)}
    mini.serve_mgnify(host, "MGYS1", sample_of, {name: {"pen": name} for name in sample_of.values()}, tables)
    return host.routes[f"{mini.MGNIFY}/MGYS1"]["downloads"][1:]


def counts(data):
    assert data.feature_names == ["IPR0", "IPR1"]
    return dict(zip(data.y.tolist(), np.expm1(data.X).round().tolist(), strict=True))


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (["ERR0", "IPR", "description", "ERR1"], {"ers0": [0, 10], "ers1": [3, 13]}),
        (["IPR", "ERR1", "ERR0"], {"ers1": [1, 11], "ers0": [2, 12]}),
        (["IPR", "description", "ERR0", "ERR0", "ERR1"], {"ers0": [2, 12], "ers1": [4, 14]}),
    ],
)
def test_counts_before_the_entries_and_repeated_columns_are_read(host, header, expected):
    serve(host, {OLD: table(*header)})
    data = wb.load("mgnify:MGYS1", "pen")
    assert counts(data) == expected
    assert ("1 column with the name of an earlier one" in " ".join(data.notes)) == (header.count("ERR0") == 2)


def test_columns_named_in_other_ways_find_their_samples_but_leave_the_papers_tables_alone(host):
    columns = ["ERR0", "ERR1_MERGED_FASTQ", "ERR2_FASTA", "ERR4", "ERS5_T", "OGXD01", "ERR0;ERR1", "stranger"]
    serve(host, {OLD: table("IPR", "description", *columns)}, ["ERR0", "ERR1", "ERR2", "ERR3, ERR4", "ERR5", "ERZ6"])
    analysis = mini.MGNIFY.replace("studies", "analyses/MGYA0000000")
    files = [{"url": None}, {"url": "https://ftp.example.org/OGXD01_FASTA_I5.tsv.gz"}]
    host.routes[f"{analysis}4"] = {"results_dir": "https://ftp.example.org/ERS5_T_SFF/", "downloads": []}
    host.routes[f"{analysis}5"] = {"results_dir": None, "downloads": files}
    data = wb.load("mgnify:MGYS1", "pen")
    assert counts(data) == {f"ers{n}": [n + 2, n + 12] for n in range(6)}
    assert "2 runs that no analysis ties to a sample" in " ".join(data.notes)
    assert list(counts(wb.load("mgnify:MGYS1?columns=accessions", "pen"))) == ["ers0", "ers1"]
    sources = [entry.source for suite in ("tabbench-bio", "tabbench-bio-paper") for entry in registry().members(suite)]
    assert {source.columns for source in sources if source.kind == "mgnify"} == {"accessions"}


def test_a_reanalysis_changes_no_table_and_is_warned_of_unless_a_pipeline_is_pinned(host):
    new, _ = serve(host, {NEW: table("IPR", "description", "ERR1", "ERR0"), OLD: table("IPR", "ERR0", "ERR1")})
    new["download_group"] = "study_summary.v6.interpro"
    host.routes[new["url"].replace(NEW, f"study-summaries/{NEW}")] = host.routes.pop(new["url"])
    data = wb.load("mgnify:MGYS1", "pen")
    (finding,) = data.findings
    assert (counts(data)["ers0"], data.facts.provenance.release, finding.kind) == ([1, 11], OLD, "unpinned")
    assert all(fact in finding.message for fact in (OLD, NEW, "pipeline=4.1"))
    for pipeline, expected in {"4.1": [1, 11], "6": [3, 13], "6.0": [3, 13]}.items():
        data = wb.load(f"mgnify:MGYS1?pipeline={pipeline}", "pen")
        assert (counts(data)["ers0"], data.findings) == (expected, [])
    with pytest.raises(wb.UserError, match="no such table"):
        wb.load("mgnify:MGYS1?pipeline=5.0", "pen")


def test_a_table_without_an_address_is_named(host):
    old, _ = serve(host, {OLD: "", NEW: table("IPR", "ERR0", "ERR1")})
    old["url"] = None
    with pytest.raises(Unavailable, match=f"{OLD} for MGYS1, but gives no address"):
        wb.load("mgnify:MGYS1?pipeline=4.1", "pen")
    data = wb.load("mgnify:MGYS1", "pen")
    assert data.facts.provenance.release == NEW
    assert f"{OLD} (which has no address)" in data.findings[0].message
