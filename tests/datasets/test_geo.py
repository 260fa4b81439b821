"""GEO's three forms: series matrices, SOFT files and supplementary tables."""

import gzip
import io

import miniatures as mini
import numpy as np
import pandas as pd
import pytest
from hosts import Reply
from hypothesis import given
from hypothesis import strategies as st
from support import shared

import widebench as wb
from widebench.datasets.sources.geo import Geo
from widebench.datasets.sources.geo_files import lowest_hashes


def replay(host, name, *others):
    content = shared(f"formats/geo/{name}_series_matrix.txt.gz").read_bytes()
    mini.geo_listing(
        host, name.partition("-")[0], {f"{each}_series_matrix.txt.gz": content for each in (name, *others)}
    )
    return gzip.decompress(content).decode(errors="replace")


def table_in(text):
    body = text.partition("!series_matrix_table_begin")[2].partition("!series_matrix_table_end")[0]
    return pd.read_csv(io.StringIO(body), sep="\t", index_col=0, dtype={"ID_REF": str})


@pytest.mark.parametrize(("series", "folder"), [("GSE1", "GSEnnn"), ("GSE999", "GSEnnn"), ("gse1000", "GSE1nnn")])
def test_folders_hold_a_thousand_series(series, folder):
    assert Geo(series=series).address.endswith(f"/series/{folder}/{series.upper()}")


def test_a_real_series_agrees_with_pandas_whole_and_cut_down(host):
    theirs = table_in(replay(host, "GSE42872"))
    whole = wb.load("geo:GSE42872", "title")
    np.testing.assert_array_equal(whole.X, theirs.to_numpy(np.float32).T)
    assert whole.facts.provenance.release in replay(host, "GSE42872").partition("!Series_last_update_date")[2][:20]
    cut = wb.load("geo:GSE42872?probes=1000", "title")
    assert cut.feature_names == mini.by_hash(theirs.index)[:1000]
    np.testing.assert_array_equal(cut.X, theirs.loc[cut.feature_names].to_numpy(np.float32).T)
    assert [asked.url.rpartition("/")[2] for asked in host.asked] == ["", "GSE42872_series_matrix.txt.gz"]


def test_two_platforms_are_named_and_either_can_be_chosen(host):
    text = replay(host, "GSE14520-GPL571", "GSE14520-GPL3921")
    with pytest.raises(wb.UserError, match="Choose one: geo:GSE14520-GPL3921 or geo:GSE14520-GPL571"):
        wb.load("geo:GSE14520", "tissue")
    assert len(host.asked) == 1
    data = wb.load("geo:GSE14520-GPL571", "tissue")
    assert data.name == "geo-GSE14520-GPL571"
    np.testing.assert_array_equal(data.X, table_in(text).to_numpy(np.float32).T)


@pytest.mark.parametrize("listing", [Reply("Forbidden", 403), Reply("Not found", 404), '<a href="/help">Robot?</a>'])
@pytest.mark.parametrize(("stem", "asked"), [("", ""), ("", "-GPL13534"), ("-GPL13534", "-GPL13534")])
def test_a_listing_that_is_refused_gives_way_to_the_usual_name(host, monkeypatch, listing, stem, asked):
    X, folder = np.float32(mini.values(2, 2)), f"{mini.geo_folder('GSE5000')}/matrix/"
    matrix = mini.series_matrix(["GSM1", "GSM2"], ["a", "b"], {"state": ["ill", "well"]}, ["p", "q"], X)
    host.routes |= {folder: listing, f"{folder}GSE5000{stem}_series_matrix.txt.gz": matrix}
    np.testing.assert_array_equal(wb.load(f"geo:GSE5000{asked}", "state").X, X)
    wrong, problem = ("", "several platforms.*geo:GSE5000-GPL") if stem else ("-GPL1", "is on GPL13534, not GPL1")
    with pytest.raises(wb.UserError, match=problem):
        wb.load(f"geo:GSE5000{wrong}", "state")
    monkeypatch.setenv("WIDEBENCH_OFFLINE", "1")
    assert wb.load(f"geo:GSE5000{asked}", "title").y.tolist() == ["a", "b"]


def test_a_platform_that_the_series_lacks_is_refused(host):
    replay(host, "GSE42872")
    with pytest.raises(wb.UserError, match="GSE42872 is on GPL6244, not GPL570"):
        wb.load("geo:GSE42872-GPL570", "title")


def test_a_series_without_values_points_to_its_supplement_which_can_then_be_read(host):
    accessions = table_in(replay(host, "GSE99709")).columns.tolist()
    with pytest.raises(wb.UserError, match=r"holds no values.*files are GSE99709_.*'geo:GSE99709\?values=FILE'"):
        wb.load("geo:GSE99709", "title")
    rows = [["symbol", *accessions[:3][::-1]], ["g1", "TP53", 3, 2, 1], ["g2", "MYC", 6, 5, 4]]  # as R writes it
    host.routes[f"{mini.geo_folder('GSE99709')}/suppl/a+b.txt.gz"] = gzip.compress(mini.lines(rows).encode())
    data = wb.load("geo:GSE99709?values=a+b.txt.gz", "geo_accession")
    assert (data.X.tolist(), data.y.tolist()) == ([[3, 6], [2, 5], [1, 4]], accessions[:3][::-1])
    assert "Set aside as naming no one sample: symbol." in data.notes


def test_a_supplement_gives_the_features_that_the_same_file_would(host):
    matrix = mini.series_matrix(["GSM1", "GSM2"], ["a", "b"], {"state": ["ill", "well"]}, [], None)
    mini.geo_listing(host, "GSE5000", {"GSE5000_series_matrix.txt.gz": matrix})
    rows = [["gene", "GSM1", "GSM2"], ["TP53", 1, 3], ["TP53", 3, 1], ["__no_feature", 96, 996]]
    host.routes[f"{mini.geo_folder('GSE5000')}/suppl/counts.txt"] = mini.lines(rows)
    data = wb.load("geo:GSE5000?values=counts.txt", "state", transform="cpm")
    assert data.X.tolist() == [[250_000, 750_000], [750_000, 250_000]]
    assert data.feature_names == ["TP53", "TP53 (2)"]
    assert "unassigned reads (--keep overrides this): __no_feature" in " ".join(data.notes)


def test_a_class_named_null_is_warned_of_and_can_be_renamed(host):
    genotypes, accessions = ["wild", "het", "null"] * 10, [f"GSM{row}" for row in range(30)]
    matrix = mini.series_matrix(accessions, accessions, {"genotype": genotypes}, ["p", "q"], mini.values(30, 2))
    mini.geo_listing(host, "GSE5000", {"GSE5000_series_matrix.txt.gz": matrix})
    (finding,) = wb.load("geo:GSE5000", "genotype").findings
    assert (finding.kind, "10 rows have the target 'null'" in finding.message) == ("lost_class", True)
    assert not wb.load("geo:GSE5000", "genotype", classes=["wild", "het"]).findings
    renamed = wb.load("geo:GSE5000?labels.null=knockout", "genotype")
    assert (renamed.y.tolist(), renamed.findings) == (["wild", "het", "knockout"] * 10, [])


def test_one_more_header_line_gives_the_same_table(host):
    known = mini.geo_matrix(host, "GSE5000", "disease state", *[mini.targets("classification", 20)] * 2)
    url = f"{mini.geo_folder('GSE5000')}/matrix/GSE5000_series_matrix.txt.gz"
    host.routes[url] = gzip.compress(b'!Series_relation\t"SubSeries of: GSE1"\n\n' + gzip.decompress(host.routes[url]))
    mini.assert_built(wb.load("geo:GSE5000?probes=30000", "Disease State"), known)
    with pytest.raises(wb.UserError, match="no column 'disease'. Did you mean 'disease state'"):
        wb.load("geo:GSE5000", "disease")


@pytest.mark.parametrize(
    ("probes", "order"), [(["10", "9", "2"], ["2", "9", "10"]), (["b10", "b9", "a"], ["a", "b10", "b9"])]
)
def test_soft_samples_with_different_probes_are_aligned_by_id(host, probes, order):
    tables = [[(probes[0], 1), (probes[1], 2)], [(probes[2], 3), (probes[0], 4)]]
    samples = [mini.soft_sample(f"GSM{n}", "GPL2", [f"age: {n}"], table) for n, table in enumerate(tables)]
    samples.append(mini.soft_sample("GSM8", "GPL2", ["age: 8"], []))
    mini.serve_soft(host, "GSE5000", [*samples, mini.soft_sample("GSM9", "GPL3", [], [("1", 1)])])
    data = wb.load("geo:GSE5000-GPL2?values=soft", "age")
    assert data.feature_names == order
    assert "1 sample without a table of values" in " ".join(data.notes)
    np.testing.assert_array_equal(data.X, pd.DataFrame([*map(dict, tables)])[order])
    with pytest.raises(wb.UserError, match="spans the platforms GPL2 and GPL3"):
        wb.load("geo:GSE5000?values=soft", "age")


@given(
    st.lists(st.tuples(st.integers(0, 40), st.booleans()), min_size=1, max_size=60),
    st.integers(1, 9),
    st.integers(1, 9),
)
def test_streaming_keeps_the_probes_that_sorting_them_all_would(rows, count, block):
    probes = [f"cg{id}" for id, _ in rows]
    values = np.float32([[at, np.nan if lacking else 0] for at, (_, lacking) in enumerate(rows)])
    first_complete = {probe: row for probe, row in zip(probes[::-1], values[::-1].tolist(), strict=True) if row[1] == 0}
    names, kept = lowest_hashes(
        ((probes[at : at + block], values[at : at + block]) for at in range(0, len(rows), block)), count
    )
    assert names == mini.by_hash(first_complete)[:count]
    assert kept.tolist() == [first_complete[name] for name in names]
