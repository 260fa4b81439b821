"""A release's manifest: what went in, what came out, and the SHA-256 of each. docs/releases.md describes it."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from widebench.data.cache import file_digest
from widebench.data.facts import DatasetFacts
from widebench.errors import UserError
from widebench.protocol.splits import CROSS_VALIDATION
from widebench.store.archive import ARCHIVE
from widebench.store.database import MANIFEST
from widebench.store.records import with_actions

RELEASE_FORMAT = 3
_OWN_DIGEST = "sha256"
_ALWAYS = {"format": int, "name": str, "samples": bool, "run": dict, "files": dict}


class DamagedManifest(UserError):
    """A manifest that does not match its own digest."""


def require_intact(folder: Path, name: str) -> None:
    """Raise `UserError` unless a release's file has the digest that its manifest gives."""
    path = folder / name
    if not path.is_file() or file_digest(path) != read_manifest(folder)["files"].get(name):
        raise UserError(f"{path} is absent, or differs from the release's manifest. Fetch the release again.")


def release_files(folder: Path) -> list[str]:
    """Return the paths of all files in the folder but the manifest and the archive."""
    paths = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return sorted(path for path in paths if path not in (MANIFEST, ARCHIVE))


def write_manifest(folder: Path, content: Mapping[str, Any]) -> None:
    """Write the manifest: `content`, and the digest of every file in the folder."""
    outputs = {name: file_digest(folder / name) for name in release_files(folder)}
    (folder / MANIFEST).write_bytes(_sealed({"format": RELEASE_FORMAT, **content, "files": outputs}))


def read_manifest(folder: Path) -> dict[str, Any]:
    """Return a release's manifest, checked against its own digest, in the present format."""
    path = folder / MANIFEST
    if not folder.exists():
        raise UserError(f"There is no file or folder {str(folder)!r}. Check the path.")
    if not path.is_file():
        raise UserError(
            f"{folder} is not a release: it has no {MANIFEST}. Name the folder that 'widebench export' wrote."
        )
    written = path.read_bytes()
    try:
        manifest = json.loads(written)
        intact = _sealed({key: value for key, value in manifest.items() if key != _OWN_DIGEST}) == written
        intact &= all(isinstance(manifest[key], kind) for key, kind in _ALWAYS.items())
    except (ValueError, AttributeError, KeyError, RecursionError):
        intact = False
    if not intact:
        raise DamagedManifest(f"{path} has been changed, or was not written by widebench. Fetch the release again.")
    if manifest["format"] > RELEASE_FORMAT:
        raise UserError(
            f"{path} has format {manifest['format']}, and this widebench reads up to format {RELEASE_FORMAT}. "
            "Upgrade widebench."
        )
    return _upgraded(manifest)


def _upgraded(manifest: dict[str, Any]) -> dict[str, Any]:
    """Add what later formats hold. A release is checksummed, so this is done as it is read and never in place."""
    if manifest["format"] < 2:
        for dataset in manifest["run"]["datasets"].values():
            dataset |= {"splits": CROSS_VALIDATION, "fold_names": [], "test_share": 1 / (dataset["folds"] - 1)}
    if manifest["format"] < 3:
        manifest["run"]["point"] = {}
        for dataset in manifest["run"]["datasets"].values():
            dataset |= DatasetFacts.from_json(with_actions(dataset)).as_json()
    return manifest


def _sealed(content: Mapping[str, Any]) -> bytes:
    """Return the manifest's bytes, with the digest of all the rest, so that a change to it shows."""

    def text(value: Mapping[str, Any]) -> bytes:
        return (json.dumps(value, indent=1, sort_keys=True) + "\n").encode()

    return text({**content, _OWN_DIGEST: hashlib.sha256(text(content)).hexdigest()})
