"""Unfinished downloads. Each belongs to one process, as a lock on a network file system may bind only its machine."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from widebench.datasets.download.checks import Digests, digests_of

_SECONDS_UNTIL_ABANDONED = 3600  # longer than any silence of a download that is still going


@contextmanager
def claimed_part(path: Path) -> Iterator[Path]:
    """Yield a file in which to gather `path`, holding what an earlier try left. What stays in it is left for the next.

    It lies in a folder of its own, so one rename takes it over together with the note of its version.
    """
    stopped = path.with_name(f"{path.name}.stopped")
    running = path.with_name(f"{path.name}.{secrets.token_hex(8)}.running")
    with suppress(OSError):
        stopped.rename(running)
    for folder in path.parent.glob(f"{path.name}.*.running"):  # a process that is killed cannot hand its part on
        with suppress(OSError):
            if not running.exists() and time.time() - (folder / "part").stat().st_mtime > _SECONDS_UNTIL_ABANDONED:
                folder.rename(running)
    running.mkdir(exist_ok=True)
    part = running / "part"
    try:
        with suppress(FileNotFoundError):
            os.utime(part)  # or it would look abandoned
        yield part
    finally:
        if part.exists():
            with suppress(OSError):
                running.rename(stopped)
        shutil.rmtree(running, ignore_errors=True)


def put_in_place(part: Path, path: Path, digests: Digests) -> None:
    """Make a finished part the file `path`, unless another process has put the same content there."""

    def is_there() -> bool:
        return path.is_file() and digests_of(path).sha256 == digests.sha256

    try:
        if not is_there():
            part.replace(path)
    except OSError:  # NFS can report a rename that it has done as failed, and Windows replaces no file that is open
        if not is_there():
            raise
