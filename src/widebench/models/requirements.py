"""What a model needs: libraries, found without the seconds that importing them takes, and pretrained weights."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial
from importlib import metadata
from pathlib import Path

from widebench.data.cache import cache_folder, file_digest

# The data is patients'. Of the libraries used, these are the only switches that any version has had.
NO_TELEMETRY = {"HF_HUB_DISABLE_TELEMETRY": "1", "TABPFN_DISABLE_TELEMETRY": "1"}
_DISTRIBUTIONS = {"sklearn": ("scikit-learn",), "xgboost": ("xgboost-cpu", "xgboost")}


def library_version(package: str) -> dict[str, str]:
    """Return {name: version} for an import name, or nothing if no distribution provides it."""
    names = _DISTRIBUTIONS.get(package, (package,))
    found = _first_version(names) or _first_version(tuple(_providers().get(package, ())))
    return {names[-1]: found} if found else {}


def installed_versions(requirements: Iterable[str]) -> dict[str, str]:
    """Return {name: version} for those of the libraries that are installed."""
    from packaging.requirements import Requirement  # which a worker does without

    names = (Requirement(text).name for text in requirements)
    return {name: found for name in names if (found := _first_version(_DISTRIBUTIONS.get(name, (name,))))}


def unmet(requirements: Iterable[str]) -> list[str]:
    """Return each library that is absent, or present in a version that will not do."""
    from packaging.requirements import Requirement

    lacking = []
    for text in requirements:
        wanted = Requirement(text)
        if (found := installed_versions([text]).get(wanted.name)) is None:
            lacking.append(wanted.name)
        elif not wanted.specifier.contains(found, prereleases=True):
            lacking.append(f"{text} (not {found})")
    return lacking


@cache
def _first_version(names: tuple[str, ...]) -> str | None:
    """Return the first version found, without the build's tag: torch 2.13.0+cpu and 2.13.0+cu130 are one release."""
    versions = (found.version for name in names for found in metadata.distributions(name=name))
    return next((version.partition("+")[0] for version in versions), None)


_providers = cache(metadata.packages_distributions)  # slow, so only for names that differ from the import's


@dataclass(frozen=True)
class WeightFile:
    """A file of pretrained weights, and how to get it."""

    name: str  # its path inside the folder of weights
    origin: str  # where its makers publish it
    download: Callable[[Path], object]  # to this path, leaving nothing there unless it is whole


def hub_file(repository: str, file: str, subfolder: str = "") -> WeightFile:
    """Return a file that is published on Hugging Face."""
    name = Path(subfolder, file).as_posix()
    return WeightFile(name, f"https://huggingface.co/{repository}", partial(_from_hub, repository, file))


def _from_hub(repository: str, file: str, path: Path) -> None:
    """Download a file from one commit, and check it against that commit's digest, which the hub's client does not."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    published = get_hf_file_metadata(hf_hub_url(repository, file))
    hf_hub_download(repository, file, revision=published.commit_hash, local_dir=path.parents[file.count("/")])
    is_sha256 = re.fullmatch("[0-9a-f]{64}", published.etag or "")  # as for every large file
    if is_sha256 and (found := file_digest(path)) != published.etag:
        path.unlink()
        raise OSError(f"the download's SHA-256 is {found}, where the hub has {published.etag}")


def weights_folder(named: str | os.PathLike[str] | None) -> Path:
    """Return the folder that is named, or else that of WIDEBENCH_WEIGHTS, or else the cache's."""
    named = named or os.environ.get("WIDEBENCH_WEIGHTS")
    return Path(named).expanduser().resolve() if named else cache_folder("weights")
