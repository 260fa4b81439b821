"""A release that stands alone: its archive, its address and its entries, and what a stranger's may not do."""

import shutil
import tomllib
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomli_w
from hosts import sha256
from hypothesis import given
from hypothesis.extra.numpy import arrays
from hypothesis.strategies import floats
from release.keeper import ABOUT, resealed
from scipy.stats import rankdata
from sklearn.linear_model import LinearRegression
from support import cohort

import widebench as wb
from widebench.datasets.sources.files import GITHUB
from widebench.store.rounding import rounded_predictions
from widebench.tasks.predictions import Predictions

pytestmark = pytest.mark.usefixtures("no_page")
ENTRIES = "released-entries.toml"
JOIN = ["--models", "linear", "--jobs", 1, "--out", "mine"]


@pytest.fixture
def release(published):
    return published


def test_a_newcomer_needs_only_the_address(release, cli, lab):
    lab.routes["https://lab.test/files/12"] = (release / "release.zip").read_bytes()
    pages = [f"https://lab.test/v1{end}" for end in ("", "/", "/?a=b", "/index.html#files")]
    for place in (release / "release.zip", "https://lab.test/files/12", *pages):
        assert wb.verify(place) == wb.verify(release)
    address = "https://lab.test/v1/release.zip"
    outcome = cli("run", "--baseline", address, *JOIN)
    assert (outcome.code, "linear takes place" in outcome.out) == (0, True)
    assert "6 of them are already in" in cli("run", "mine/study.toml", "--offline").err
    assert cli("analyze", address).out == cli("analyze", release).out.replace(str(release), address)
    assert cli("merge", address, "mine", "--out", "both").code == 0
    pd.testing.assert_frame_equal(wb.open_run("both").scores(), wb.open_run("mine").scores())

    entries = tomllib.loads((wb.export("both", "v2") / ENTRIES).read_text())["datasets"]
    table = "https://lab.test/one.csv"
    assert entries[0]["source"] == {"kind": "url", "url": table, "sha256": sha256(lab.routes[table])}
    lab.routes[address] = Path("v2/release.zip").read_bytes()
    assert "linear" in wb.open_run(address).models  # not the copy in the cache


def test_the_archive_is_the_folder_and_the_readme_describes_each_file(release):
    shutil.unpack_archive(release / "release.zip", "unzipped")
    assert wb.verify("unzipped") == wb.verify(release)
    text = (release / "README.md").read_text()
    assert all(f"`{file.relative_to(release).as_posix()}` |" in text for file in release.rglob("*.*"))
    with zipfile.ZipFile(release / "release.zip", "a") as archive:
        archive.writestr("predictions/09-more.parquet", "")
    assert list(wb.verify(release).problems) == ["release.zip"]


def test_an_archive_gives_nothing_but_a_releases_files(release, cli):
    def refusal(name, content="", method=zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(shutil.copy(release / "release.zip", "bad.zip"), "a", method) as archive:
            archive.writestr(name, content)
        outcome = cli("analyze", "bad.zip")
        assert (outcome.code, list(Path("cache").rglob("*.*"))) == (2, [])
        return outcome.err

    for name in ("../up.csv", str(Path("whole.csv").resolve()), "predictions/../../1-a.parquet", "study.toml"):
        assert "which no release does" in refusal(name)
    assert "far more than a release" in refusal("predictions/9-a.parquet", bytes(70_000_000))
    assert "not a release's archive" in refusal("predictions/9-a.parquet", method=zipfile.ZIP_BZIP2)
    whole = (release / "release.zip").read_bytes()
    for damaged in (whole[:-100], whole[:100] + whole[200:], whole[:100] + bytes(100) + whole[200:]):
        Path("damaged.zip").write_bytes(damaged)
        assert "not a whole zip archive" in cli("verify", "damaged.zip").err
    assert "no file or folder 'absent.zip'" in cli("verify", "absent.zip").err


def test_a_keepers_entries_of_a_repository_and_with_labels_at_home(lab, cli, monkeypatch):
    table, commit = cohort(), "a" * 40
    features, labels = (one.to_csv(index=False) for one in (table.drop(columns="y"), table[["sample_id", "y"]]))
    lab.routes[f"{GITHUB}/lab/data/{commit}/study/x.csv"] = features
    lab.routes[f"{GITHUB}/lab/data/{commit}/study/y.csv"] = labels
    table.assign(y=table["y"][::-1].to_numpy())[["sample_id", "y"]].to_csv("private.csv", index=False)
    source = {"kind": "github", "repository": "lab/data", "commit": commit, "path": "study/x.csv"}
    entries = [
        ABOUT | {"id": "one", "source": source | {"labels": {"study/y.csv": sha256(labels)}}},
        ABOUT | {"id": "two", "source": source, "reading": {"labels": "private.csv"}},
    ]
    Path("lab.toml").write_text(tomli_w.dumps({"datasets": entries}))
    options = ["--registry", "lab.toml", "--models", "knn", "--folds", 3, "--repeats", 1, "--jobs", 1, "--out", "lab"]
    assert cli("run", "one", "two", *options).code == 0
    release = wb.export("lab", "v1").resolve()
    assert "1 dataset cannot be fetched: two." in (release / "README.md").read_text()

    Path("newcomer").mkdir()
    monkeypatch.chdir("newcomer")
    monkeypatch.setenv("WIDEBENCH_CACHE", str(Path("cache").resolve()))
    assert cli("run", "--baseline", release, *JOIN).code == 0
    assert list(wb.open_run("mine").datasets) == ["one"]


def test_a_release_cannot_point_at_the_newcomers_files_or_code(release, cli):
    cohort().to_csv(private := release.parent / "private.csv", index=False)
    pinned = {"kind": "url", "url": "https://lab.test/one.csv", "sha256": "0" * 64}
    wheel = {"package": "a", "version": "1", "sha256": "0" * 64}
    for change, message in [
        ({"source": {"kind": "file", "path": str(private), "sha256": sha256(private.read_bytes())}}, "outside the"),
        ({"source": pinned, "reading": {"labels": "../private.csv"}}, "outside the"),
        ({"source": pinned, "reading": {"blocks": ["a=../private.csv"]}}, "outside the"),
        ({"source": {"kind": "url", "url": pinned["url"]}}, "does not give the SHA-256"),
        ({"source": {"kind": "wheel", "wheel": wheel, "members": [], "layout": "sdf"}}, "pip"),
    ]:
        (release / ENTRIES).write_text(tomli_w.dumps({"datasets": [ABOUT | {"id": "one"} | change]}))
        resealed(release)
        assert message in cli("run", "--baseline", release, *JOIN).err

    (release / ENTRIES).unlink()
    (release / "study.toml").write_text('datasets = ["khan"]\nmodels = ["theirs.py:model"]')
    resealed(release, reading=[{"data": str(private), "name": "one", "target": "y"}])
    assert "neither here nor in the registry" in cli("run", "--baseline", release, *JOIN).err
    saved = (wb.merge([release], "merged").folder / "study.toml").read_text()
    assert ("theirs.py" in saved, "private" in saved) == (False, False)


def test_a_compact_release_verifies_and_keeps_every_score_that_goes_by_rank(small_run):
    archive = wb.export(small_run, "compact", compact=True) / "release.zip"
    assert wb.verify(archive).recomputed
    assert wb.verify("compact").problems == {}
    exact, short = small_run.scores(), wb.open_run(archive).scores()
    by_rank = ["macro_f1", "auroc", "spearman"]
    pd.testing.assert_frame_equal(short[by_rank], exact[by_rank], check_exact=True)
    assert 0 < (short[["rmse", "log_loss"]] / exact[["rmse", "log_loss"]] - 1).abs().max(axis=None) < 2e-3


def test_a_compact_release_keeps_the_error_of_a_very_good_fit():
    table = cohort(columns=3, classes=0)
    table["y"] = table["gene0"] + np.random.default_rng(0).normal(0, 1e-4, len(table))
    model = wb.Model("exact", regressor=LinearRegression())
    run = wb.benchmark(wb.load(table, "y", accept="all"), model, folds=3, repeats=1, progress=False)
    exact, short = run.scores(), wb.open_run(wb.export(run, "compact", compact=True)).scores()
    assert exact["rmse"].min() < 2e-4
    np.testing.assert_allclose(short["rmse"], exact["rmse"], rtol=2e-3)


@given(arrays(float, 12, elements=floats(0, 1)), arrays(float, 12, elements=floats(-1e99, 1e99)))
def test_rounding_changes_no_rank(chances, values):
    chances[:3], values[:2] = [1 - 1e-15, 1 - 2e-15, 1], [values[2], np.nextafter(values[2], np.inf)]
    short = rounded_predictions(Predictions(values, chances[:, None]))
    assert rankdata(short.predicted).tolist() == rankdata(values).tolist()
    assert rankdata(short.probabilities).tolist() == rankdata(chances).tolist()
    np.testing.assert_allclose(short.probabilities[:, 0], chances, rtol=2e-3)
    np.testing.assert_allclose(1 - short.probabilities[:, 0], 1 - chances, rtol=2e-3)
