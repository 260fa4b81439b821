"""From what a user calls a release to its folder: an archive, an address, or the name of results that ship with us."""

from os import PathLike, fspath
from pathlib import Path

from widebench.data.cache import cache_or_temporary_folder, file_digest
from widebench.datasets.access import Access, current_access
from widebench.datasets.addresses import is_address
from widebench.datasets.download.downloader import Downloader
from widebench.store.archive import ARCHIVE, PAGE, is_archive, unpack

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
    offline = offline or current_access().is_offline
    with Downloader(Access(offline=offline, refresh=not offline)) as downloader:  # what lies there may have changed
        return downloader.first_of(_archive_addresses(text))


def _archive_addresses(address: str) -> list[str]:
    """Return where the archive may be. A page's address, even with no last slash, stands for the one beside it."""
    place, mark, query = address.partition("#")[0].partition("?")
    itself, beside = place + mark + query, f"{place.removesuffix(PAGE).rstrip('/')}/{ARCHIVE}{mark}{query}"
    if place.lower().endswith(".zip"):
        return [itself]
    return [beside] if place.endswith(("/", PAGE)) else [beside, itself]


def local_path(place: str | PathLike[str], offline: bool = False) -> Path:
    """Return the folder in the cache that holds the release which a place names, or else the place as a path."""
    if (archive := archive_of(place, offline)) is None:
        return Path(place).expanduser()
    folder = cache_or_temporary_folder("releases") / file_digest(archive)[:32]
    unpack(archive, folder)
    return folder
