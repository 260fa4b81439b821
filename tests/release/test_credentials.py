"""No user name, password or token of an address reaches a release."""

import json
from pathlib import Path

import pytest
import tomli_w
from hosts import Host
from support import cohort

import widebench as wb
from widebench.data.facts import Provenance, Receipt
from widebench.data.options import ReadOptions
from widebench.workflows.release.export import PUBLIC_OPTIONS

QUICK = {"folds": 2, "repeats": 1, "progress": False}


def reading(release):
    return json.loads((release / "manifest.json").read_text())["reading"]


def holding_the_secret(release):
    return [path.name for path in release.rglob("*") if path.is_file() and b"SECRET" in path.read_bytes()]


@pytest.fixture
def host(monkeypatch):
    server = Host()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("WIDEBENCH_OFFLINE", raising=False)
    yield server
    server.stop()


def test_a_table_behind_a_password_and_a_token_is_released_without_either(host):
    host.routes["https://lab/table.csv"] = cohort().to_csv(index=False)
    address = host.address.replace("//", "//SECRETuser:SECRETword@") + "/lab/table.csv?token=SECRETtoken"
    run = wb.benchmark(wb.load(address, "y"), "knn", **QUICK)
    assert host.asked[0].query == {"token": "SECRETtoken"}
    release = wb.export(run, "release")
    assert reading(release) == [{"data": "table", "target": "y"}]
    assert holding_the_secret(release) == []


@pytest.mark.usefixtures("no_page")
def test_a_release_says_of_its_inputs_only_what_is_known_to_be_public():
    run = wb.benchmark(wb.load(cohort(), "y"), "knn", **QUICK)
    cases = [
        ({"data": "khan@1"}, {"data": "khan@1"}),
        ({"data": "geo:GSE1?labels.Case=case"}, {"data": "geo:GSE1?labels.Case=case"}),
        ({"data": "/SECRET/x.csv", "labels": "../SECRET/y.csv"}, {"data": "x.csv", "labels": "y.csv"}),
        ({"data": "x.csv", "blocks": ["rna=/SECRET/rna.csv"]}, {"data": "x.csv", "blocks": ["rna=rna.csv"]}),
        ({"data": "https://lab.test/get/SECRET", "name": "a"}, {"data": "a", "name": "a"}),
        ({"data": "zenodo:1?url=https%3A%2F%2FSECRET%40lab.test", "name": "a"}, {"data": "a", "name": "a"}),
        ({"data": "ftp://me:SECRET@lab.test"}, None),
        ({"data": "x.csv", "labels": "https://me:SECRET@lab.test/y.csv?key=SECRET"}, None),
        ({"data": "x.csv", "where": ["id!=SECRET"]}, None),
        ({"data": "x.csv", "token": "SECRET"}, None),
    ]
    (run.folder / "study.toml").write_text(tomli_w.dumps({"datasets": [given for given, _ in cases]}))
    release = wb.export(run, Path("release"))
    assert reading(release) == [public for _, public in cases if public]
    assert holding_the_secret(release) == []


@pytest.mark.usefixtures("no_page")
def test_a_token_that_an_older_run_recorded_is_not_released():
    data, address = wb.load(cohort(), "y"), "https://lab.test/x.csv?token=SECRET"
    data = data.with_provenance(Provenance(source=address, inputs=(Receipt("x.csv", address),)))
    run = wb.benchmark(data, "knn", **QUICK)
    assert "run.sqlite" in holding_the_secret(run.folder)
    assert holding_the_secret(wb.export(run, "release")) == []


def test_addresses_and_conditions_are_private():
    assert ReadOptions.model_fields.keys() - PUBLIC_OPTIONS == {"blocks", "labels", "where"}
