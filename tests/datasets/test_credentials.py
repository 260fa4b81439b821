"""No user name, password or token of an address is kept where results are shared."""

from pathlib import Path

import pytest
from support import cohort

import widebench as wb
from widebench.datasets.addresses import public_address

TABLE = cohort()
ENTRY = """
id = "private"
title = "A cohort"
modality = "genes"
task = "classification"
target = "y"
split_unit = "row"
licence = "none"
citation = "none"
source = { kind = "url", url = "https://SECRET:SECRET@example.org/x.csv?token=SECRET" }
reading = { labels = "https://SECRET@example.org/labels.csv?key=SECRET#SECRET" }
"""


@pytest.mark.parametrize(
    "url",
    [
        "https://SECRET:SEC@RET@example.org/x.csv",
        "https://me:SECRET?#@example.org/x.csv",
        "https://example.org/x.csv?a=b/SECRET@c#SECRET",
        "https://example.org/x.csv#SECRET",
    ],
)
def test_a_public_address_is_the_host_and_the_path(url):
    assert public_address(url) == "https://example.org/x.csv"


def test_neither_a_run_nor_its_report_holds_them(host, cli, monkeypatch):
    monkeypatch.setenv("WIDEBENCH_MIRRORS", host.mirrors.replace("=http://", "=http://SECRET:SECRET@"))
    host.routes["https://example.org/x.csv"] = TABLE.to_csv(index=False)
    host.routes["https://example.org/labels.csv"] = TABLE[["sample_id", "y"]].replace("case", "ill").to_csv(index=False)
    for file in ("x.csv", "labels.csv"):  # through a mirror, a login becomes part of the path
        for login in ("SECRET:SECRET", "SECRET"):
            host.routes[f"https://{login}@example.org/{file}"] = host.routes[f"https://example.org/{file}"]
    Path("private.toml").write_text(ENTRY)
    monkeypatch.setenv("WIDEBENCH_REGISTRY", "private.toml")
    datasets = [wb.load("private"), wb.load("https://SECRET@example.org/x.csv?token=SECRET/SECRET", "y")]
    assert [data.facts.provenance.source for data in datasets] == ["https://example.org/x.csv"] * 2
    assert host.asked[0].query == {"token": "SECRET"}
    wb.benchmark(datasets, models=["knn"], repeats=1, jobs=1, out="run")
    assert cli("report", "run").code == 0
    # Only the study file needs the address whole, to resume.
    assert [path.name for path in Path("run").rglob("*.*") if b"SECRET" in path.read_bytes()] == ["study.toml"]
