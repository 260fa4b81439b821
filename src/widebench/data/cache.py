"""The cache folder, files that are replaced whole, and the digests of files."""

import atexit
import hashlib
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from glob import escape
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path


def cache_folder(kind: str) -> Path:
    """Return the cache's folder for one kind of file. Raise `OSError` if it is absent and cannot be made."""
    folder = Path(os.environ.get("WIDEBENCH_CACHE") or user_cache_path("widebench")).expanduser() / kind
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def cache_or_temporary_folder(kind: str) -> Path:
    """Return the cache's folder or, if that cannot be made, one that lasts as long as this process."""
    try:
        return cache_folder(kind)
    except OSError:
        folder = Path(_temporary_cache().name, kind)
        folder.mkdir(parents=True, exist_ok=True)
        return folder


@cache
def _temporary_cache() -> TemporaryDirectory:
    folder = TemporaryDirectory(prefix="widebench-cache-")
    atexit.register(folder.cleanup)
    return folder


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Make an `OSError` name this file. That of a failed write names none, and that of a draft names the draft."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


_SECONDS_UNTIL_ABANDONED = 600  # a younger draft may be another process's, at work


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a file to write, which takes the place and the permissions of `path` only once it is whole."""
    target = Path(os.path.realpath(path))  # a link stays a link
    stem = target.name[:50]  # a name may be as long as the system allows
    with suppress(OSError):
        for left in target.parent.glob(f"{escape(stem)}.{'[0-9a-f]' * 12}.draft"):
            if time.time() - left.stat().st_mtime > _SECONDS_UNTIL_ABANDONED:
                left.unlink()
    draft = target.with_name(f"{stem}.{secrets.token_hex(6)}.draft")  # two machines can have the same process id
    with naming(path):
        try:
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())  # or a power cut could keep the name and lose the content
            with suppress(OSError):
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    """Write a file whole, or leave what was there. On Linux's local disks, a kill meanwhile leaves no draft either."""
    with replacing(path) as draft:
        try:
            _write_and_then_name(draft, content)
        except (KeyError, OSError):  # another system, or a fault that the plain way meets as well
            draft.write_bytes(content)


def _write_and_then_name(path: Path, content: bytes) -> None:
    with os.fdopen(os.open(path.parent, vars(os)["O_TMPFILE"] | os.O_WRONLY, 0o666), "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(number := file.fileno())
        os.link(f"/proc/self/fd/{number}", path, src_dir_fd=number)  # only with a descriptor is the link followed


# A write within the same tick as the last leaves the times as they were. The coarsest file systems tick in 2 s.
_NANOSECONDS_TO_SETTLE = 3_000_000_000
_HAS_CHANGE_TIME = os.name != "nt"  # no program can set that time back, but Windows gives the creation's instead


def file_state(path: Path) -> tuple[int, ...]:
    """Return the parts of a file's status that change when it does."""
    with path.open("rb") as file:  # opening makes a network file system ask its server
        status = os.fstat(file.fileno())
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def file_digest(path: Path) -> str:
    """Return a file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def remembered_digest(path: Path) -> str:
    """Return a file's SHA-256, remembered while its status shows that it is unchanged, as git's index does."""
    now, state = time.time_ns(), file_state(path)
    memo = cache_or_temporary_folder("digests") / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()
    with suppress(OSError, ValueError):
        remembered_state, digest = memo.read_text("ascii").split("\n")
        if remembered_state == str(state):
            return digest
    digest = file_digest(path)
    if _HAS_CHANGE_TIME and now - max(state[-2:]) > _NANOSECONDS_TO_SETTLE and file_state(path) == state:
        with suppress(OSError):
            write_whole(memo, f"{state}\n{digest}".encode())
    return digest
