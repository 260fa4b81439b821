"""From what a user calls a release to its folder: an archive, an address, or the name of results that ship with us."""

import re
from os import PathLike, fspath
from pathlib import Path

from widebench.data.cache import cache_or_temporary_folder, file_digest
from widebench.datasets.access import Access, current_access
from widebench.datasets.addresses import is_address
from widebench.datasets.download.downloader import Downloader
from widebench.store.archive import ARCHIVE, is_archive, unpack

SHIPPED = Path(__file__).parents[2] / "datasets" / "results"  # NAME.zip for a suite, as `export --compact` writes it


def is_named_release(place: str) -> bool:
    """Return whether this is an address or a shipped release's name, and so no path. A path comes first."""
    return is_address(place) or (place in {file.stem for file in SHIPPED.glob("*.zip")} and not Path(place).exists())


def archive_of(place: str | PathLike[str], offline: bool = False) -> Path | None:
    """Return the archive that a place names, downloading it if need be, or None if it names something else."""
    text = fspath(place)
    if not is_named_release(text):
        return path if is_archive(path := Path(text).expanduser()) else None
    if not is_address(text):
        return SHIPPED / f"{text}.zip"
    # The page's address stands for the archive beside it. What lies there may change, so it is fetched each time.
    address = re.sub(r"^(https?://[^/?#]+)$", r"\1/", text.partition("#")[0])
    address = re.sub(r"^([^?]*/)(index\.html)?(?=\?|$)", rf"\1{ARCHIVE}", address)
    offline = offline or current_access().is_offline
    with Downloader(Access(offline=offline, refresh=not offline)) as downloader:
        return downloader.file(address, ARCHIVE)


def local_path(place: str | PathLike[str], offline: bool = False) -> Path:
    """Return the folder in the cache that holds the release which a place names, or else the place as a path."""
    if (archive := archive_of(place, offline)) is None:
        return Path(place).expanduser()
    folder = cache_or_temporary_folder("releases") / file_digest(archive)[:32]
    unpack(archive, folder)
    return folder
