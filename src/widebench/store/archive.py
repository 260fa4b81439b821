"""A release as one zip file. One that is opened may be a stranger's, so only a release's own files come out of it."""

import lzma
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path

from widebench.data.cache import replacing
from widebench.datasets.registry.released import RELEASED_ENTRIES
from widebench.errors import UserError, listed
from widebench.store.database import DATABASE, MANIFEST

ARCHIVE, PAGE, README = "release.zip", "index.html", "README.md"
_NAMED = (MANIFEST, DATABASE, PAGE, README, RELEASED_ENTRIES)
_TABLE = re.compile(r"(scores|units|leaderboards|frontiers|fallbacks)\.csv|predictions/\d+-[A-Za-z0-9_-]{,60}\.parquet")
# Not bzip2, of which one small block can fill the memory.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA)
_MOST_FILES, _MOST_GROWTH, _BYTES_ALWAYS_ALLOWED = 10_000, 100, 50_000_000
_BLOCK = 1 << 14  # which bounds what LZMA makes of one read
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)


def pack(folder: Path, names: Iterable[str], method: int) -> None:
    """Write the archive of these files into their folder. It has no dates, so that its bytes follow from theirs."""
    with zipfile.ZipFile(folder / ARCHIVE, "w") as archive:
        for name in names:
            member = zipfile.ZipInfo(name)
            member.compress_type, member.file_size = method, (folder / name).stat().st_size
            member.create_system, member.external_attr = 3, 0o644 << 16
            with (folder / name).open("rb") as source, archive.open(member, "w") as target:
                shutil.copyfileobj(source, target)


def is_archive(path: Path) -> bool:
    """Return whether a file is meant as a release's archive, and is not, say, a zipped table."""
    if not path.is_file():
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.rpartition("/")[2] == MANIFEST for name in archive.namelist())
    except _DAMAGE:
        return path.suffix.lower() == ".zip"


def unpack(path: Path, folder: Path) -> None:
    """Write those of an archive's files that the folder lacks, or raise `UserError` if it is no sound release's."""
    try:
        with zipfile.ZipFile(path) as archive:
            _require_a_releases_files(archive.infolist(), path)
            for member in archive.infolist():
                target = folder / member.filename
                if not (member.is_dir() or (target.is_file() and target.stat().st_size == member.file_size)):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with replacing(target) as draft, draft.open("wb") as file, archive.open(member) as source:
                        shutil.copyfileobj(source, file, _BLOCK)  # zipfile stops at the size that was checked
    except UserError:
        raise
    except _DAMAGE as error:
        raise UserError(f"{path} is not a whole zip archive ({error}). Fetch the release again.") from error


def _require_a_releases_files(members: list[zipfile.ZipInfo], path: Path) -> None:
    names = [member.filename for member in members if member.filename != "predictions/"]
    advice = f"Name the {ARCHIVE} that 'widebench export' wrote. If a later widebench wrote it, upgrade."
    if foreign := [repr(name) for name in names if name not in _NAMED and not _TABLE.fullmatch(name)]:
        raise UserError(f"{path} holds {listed(foreign, most=3)}, which no release does. {advice}")
    if MANIFEST not in names or len(set(names)) < len(names) or any(m.compress_type not in _METHODS for m in members):
        raise UserError(f"{path} is not a release's archive. {advice}")
    packed, size = path.stat().st_size, sum(member.file_size for member in members)
    if not all(0 <= member.header_offset < packed for member in members):  # or it would pass for a fault of the disk
        raise zipfile.BadZipFile("a file lies outside it")
    if len(names) > _MOST_FILES or size > _BYTES_ALWAYS_ALLOWED + _MOST_GROWTH * packed:
        raise UserError(
            f"{path} would unpack to {size / 1e6:,.0f} MB in {len(names):,} files, far more than a release of its "
            "size. If you trust it, unzip it yourself and name the folder."
        )
