"""A keeper of a benchmark, whose data and release are on a local server."""

from pathlib import Path

import pytest
import tomli_w
from hosts import Host
from support import cohort

import widebench as wb
from widebench.store.manifest import read_manifest, write_manifest

ABOUT = {"title": "t", "modality": "m", "task": "classification", "target": "y", "split_unit": "row"}
ABOUT |= {"licence": "MIT", "citation": "c"}


def resealed(release, **changes):
    content = {key: value for key, value in read_manifest(release).items() if key not in ("sha256", "files")}
    write_manifest(release, content | changes)


@pytest.fixture
def lab(monkeypatch):
    server = Host()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("WIDEBENCH_MIRRORS", server.mirrors)
    monkeypatch.delenv("WIDEBENCH_OFFLINE", raising=False)
    yield server
    server.stop()


@pytest.fixture
def published(lab, cli, monkeypatch):
    """A keeper's release of two entries. The test then goes on as a newcomer, in another folder with another cache."""
    entries = []
    for name, classes in {"one": 2, "two": 0}.items():
        lab.routes[f"https://lab.test/{name}.csv"] = cohort(classes=classes).to_csv(index=False)
        source = {"kind": "url", "url": f"https://lab.test/{name}.csv?token=SECRET"}
        entries.append(ABOUT | {"id": name, "source": source} | ({} if classes else {"task": "regression"}))
    Path("lab.toml").write_text(tomli_w.dumps({"datasets": entries}))
    options = ["--registry", "lab.toml", "--models", "knn", "--folds", 3, "--repeats", 1, "--jobs", 1, "--out", "lab"]
    assert cli("run", "one", "two", *options).code == 0
    folder = wb.export("lab", "v1").resolve()
    lab.routes["https://lab.test/v1/release.zip"] = (folder / "release.zip").read_bytes()
    Path("newcomer").mkdir()
    monkeypatch.chdir("newcomer")
    monkeypatch.setenv("WIDEBENCH_CACHE", str(Path("cache").resolve()))
    return folder
