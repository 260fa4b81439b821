"""The entries of the suite `open`, built from their published files, against tables made without widebench."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata
from support import shared

import widebench as wb
from widebench.data.checks.actions import require_answers
from widebench.datasets.registry import entries
from widebench.datasets.registry.entries import read_registry_file, registry
from widebench.datasets.sources.files import GITHUB

FILES = sorted((Path(entries.__file__).parent / "open").glob("*.toml"))
IDS = [entry.id for file in FILES for entry in read_registry_file(file)[0]]


@pytest.fixture(scope="session")
def one_cache(tmp_path_factory):
    """Four entries share a wheel."""
    return tmp_path_factory.mktemp("cache")


def expected(id):
    """The catalogue's entry, the columns that are no features, and the features."""
    (about,) = (
        one for one in json.loads(shared("suite/catalog.json").read_text()) if one["id"] == id.replace("-", "_")
    )
    table = pd.read_parquet(shared("suite") / about["file"])
    return about, table[about["non_feature_columns"]], table.drop(columns=about["non_feature_columns"])


def same_partition(ours, theirs):
    return np.array_equal(pd.factorize(np.asarray(ours))[0], pd.factorize(np.asarray(theirs))[0])


def columns_of(X):
    return [column.tobytes() for column in np.nan_to_num(X, nan=-1e30).T + np.float32(0)]


def belongs_in_the_suite(data):
    """The rule of docs/leaderboard.md."""
    sizes = pd.Series(data.y).value_counts() if data.has_classes else pd.Series([len(data.y)])
    if (sizes := sizes[sizes >= 10]).sum() < 80 or (data.groups is not None and len(set(data.groups)) < 20):
        return False
    if not data.has_classes:
        return True
    ranks = rankdata(pd.DataFrame(data.X).fillna(0), axis=0)
    aurocs = [(ranks[data.y == label].mean(0) - (size + 1) / 2) / (len(ranks) - size) for label, size in sizes.items()]
    return len(sizes) > 1 and min(np.maximum(auroc, 1 - auroc).max() for auroc in aurocs) < 0.99


@pytest.mark.parametrize("id", IDS)
def test_an_entry_builds_its_table(id, originals, one_cache, monkeypatch):
    monkeypatch.setenv("WIDEBENCH_CACHE", str(one_cache))
    (about, known, features), data = expected(id), require_answers(wb.load(id))
    assert data.task == about["task"]
    assert data.digest == registry().entry(id).expect.digest
    assert not [found for found in data.findings if found.spoils or found.kind == "drift"]

    # The expected tables lack the columns that hold nothing, and the widest keep only a sample of the rest.
    ours, theirs = columns_of(data.X[:, np.nan_to_num(data.X).any(0)]), columns_of(features.to_numpy(np.float32))
    if "A random" in about["notes"]:
        left = iter(ours)
        assert all(column in left for column in theirs)
    else:
        assert ours == theirs

    if data.is_censored:
        assert data.y["event"].tolist() == known["event"].astype(bool).tolist()
        np.testing.assert_allclose(data.y["time"], known["time"], rtol=1e-6)
    elif data.has_classes:
        assert list(map(str, data.y)) == list(map(str, known["target"]))
    else:
        np.testing.assert_allclose(data.y, known["target"], rtol=1e-6)
    assert same_partition(data.groups, known["group"]) if "group" in known else data.groups is None
    assert data.cohorts is None or same_partition(data.cohorts, known["cohort"])
    assert belongs_in_the_suite(data) == (f"{id}@1" in registry().suites["open"])


@pytest.mark.parametrize("path", ["mtb.tsv", "metadata.tsv"])
def test_a_file_that_is_not_the_pinned_one_is_refused(originals, path):
    source = registry().entry("esrd-wang-metabolomics").source
    address = f"{GITHUB}/{source.repository}/{source.commit}/{source.path.replace('mtb.tsv', path)}"
    originals.routes[address] = originals.routes[address](None).replace(b"1", b"2", 1)
    with pytest.raises(wb.UserError, match=f"{path} from .* is not the pinned file"):
        wb.load("esrd-wang-metabolomics")


def test_the_unseen_tables_are_those_of_the_half_that_the_blend_was_not_settled_on(monkeypatch):
    shared("suite")
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "benchmarks")
    from blend_tables import halves

    other = {f"{name.replace('_', '-')}@1" for name in halves()["other"]}
    assert set(registry().suites["open-unseen"]) == other & set(registry().suites["open"])
