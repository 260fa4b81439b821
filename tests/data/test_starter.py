import csv
import hashlib
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import shared

import widebench as wb
from widebench.cli.run import DEMO
from widebench.datasets.access import Access
from widebench.datasets.download.downloader import Downloader
from widebench.datasets.registry.entries import registry
from widebench.datasets.sources.wheel import Wheel

DOWNLOADER = Downloader(Access())


@pytest.fixture
def wheel(monkeypatch):
    """A wheel in a folder that pip takes for the only index."""
    path = Path("index/toy-1.0-py3-none-any.whl")
    path.parent.mkdir()
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("toy/table.csv", "a,b")
        archive.writestr("toy-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: toy\nVersion: 1.0\n")
        archive.writestr("toy-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(path.parent.resolve()))
    return Wheel(package="toy", version="1.0", sha256=hashlib.sha256(path.read_bytes()).hexdigest())


def test_a_wheel_is_cached_and_a_damaged_copy_fetched_again(wheel):
    wheel.path.write_bytes(b"cut short")
    assert wheel.read(["toy/table.csv"], DOWNLOADER) == [b"a,b"]
    Path("index/toy-1.0-py3-none-any.whl").unlink()
    assert wheel.read(["toy/table.csv"], DOWNLOADER) == [b"a,b"]


def test_a_wheel_with_another_digest_is_not_kept(wheel):
    with pytest.raises(wb.UserError, match=f"has SHA-256 {wheel.sha256}, not 00"):
        wheel.model_copy(update={"sha256": "00"}).read([], DOWNLOADER)
    assert not list(wheel.path.parent.iterdir())


def test_a_wheel_that_cannot_be_had_says_where_to_put_it(wheel):
    with pytest.raises(wb.UserError, match="could not download toy==2.0.*save it as .*toy-2.0"):
        wheel.model_copy(update={"version": "2.0"}).read([], DOWNLOADER)


def test_offline_a_wheel_is_not_asked_for(wheel):
    with pytest.raises(wb.UserError, match="toy-1.0-py3-none-any.whl is not in the cache, and widebench is offline"):
        wheel.read([], Downloader(Access(offline=True)))


def test_salts_are_stripped_repeats_merged_and_scaffolds_grouped():
    smiles = ["Cc1ccccc1", "c1ccccc1C", "Cc1ccccc1.Cl", "Oc1ccccc1", "CCO", "CCC"]
    data = wb.load(pd.DataFrame({"smiles": smiles, "y": [1.0, 2.0, 9.0, 4.5, 5.5, 6.5]}), "y", smiles="smiles")
    assert data.y.tolist() == [6.5, 5.5, 2.0, 4.5]  # sorted by SMILES, with the median of toluene
    assert data.groups.tolist() == ["acyclic CCC", "acyclic CCO", "c1ccccc1", "c1ccccc1"]


@pytest.mark.parametrize(("smiles", "message"), [("C(", "RDKit cannot read"), ("OCC", "labels disagree")])
def test_losing_over_one_percent_of_the_molecules_is_an_error(smiles, message):
    with pytest.raises(wb.UserError, match=message):
        wb.load(pd.DataFrame({"smiles": ["CCO", "CCC", smiles], "y": ["a", "b", "b"]}), "y", smiles="smiles")


def test_the_demo_has_both_tasks_and_both_modalities():
    chosen = [registry().entry(name) for name in DEMO["datasets"]]
    assert len(chosen) >= 6
    assert len({entry.task for entry in chosen}) == len({entry.modality for entry in chosen}) == 2


def from_the_index(name):
    try:
        return wb.load(name)
    except wb.UserError as error:
        if "could not download" not in str(error):
            raise
        pytest.skip("needs a package index")


@pytest.mark.parametrize(
    ("name", "shape", "classes"),
    [("khan", (83, 2308), 4), ("pbmc", (700, 765), 10), ("solubility-class", (1273, 2048), 3)],
)
def test_starter_tables_load_from_their_wheels(name, shape, classes):
    data = from_the_index(name)
    assert (data.X.shape, len(data.classes)) == (shape, classes)


def test_fingerprints_agree_with_a_table_built_elsewhere():
    theirs = wb.load(shared("tables/chembl2034_ki.parquet"), "target", "group")
    ours = from_the_index("chembl2034-ki")
    assert sorted(map(bytes, ours.X)) == sorted(map(bytes, theirs.X))
    np.testing.assert_allclose(np.sort(ours.y) + 9, np.sort(theirs.y), atol=1e-5)  # -log10 of nM, and of M


def test_targets_are_parsed_to_the_last_digit():
    data, entry = from_the_index("chembl1871-ki"), registry().entry("chembl1871-ki")
    rows = csv.DictReader(entry.source.wheel.read(entry.source.members, DOWNLOADER)[0].decode().splitlines())
    assert sorted(data.y) == sorted(float(row["y"]) for row in rows)
