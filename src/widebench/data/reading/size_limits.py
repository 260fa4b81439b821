"""The largest input that widebench takes, checked before the memory is spent."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import psutil

from widebench.errors import UserError

LONGEST_SIDE = 10_000_000  # rows or columns
MOST_VALUES = 10_000_000_000
LONGEST_LINE = 250_000_000  # characters
MOST_UNPACKED_BYTES = 100_000_000_000
MOST_LABEL_FIELDS = 20_000_000
_BYTES_A_VALUE = 10  # float32 as read and again as a dataset, and room to work
_MEMBERSHIPS, _CONTROL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # by controller: version 2 has no name for it


@cache
def memory() -> int:
    """Return the machine's memory, or less where a container or a batch system sets a limit."""
    stated = (path.read_text().strip() for path in _limit_files() if path.is_file())
    return min([psutil.virtual_memory().total, *(int(limit) for limit in stated if limit.isdigit())])


def _limit_files() -> Iterator[Path]:
    """Yield the files that may limit the memory of this process's control group, and of each above it."""
    if not _MEMBERSHIPS.is_file():
        return
    for line in _MEMBERSHIPS.read_text().splitlines():
        _, controller, path = line.split(":", 2)
        if controller in _LIMIT_FILES:
            nested = Path(path.lstrip("/"))
            yield from (
                _CONTROL_GROUPS / controller / group / _LIMIT_FILES[controller] for group in (nested, *nested.parents)
            )


def require_room(rows: int, columns: int, where: str, *, at_least: bool = False) -> None:
    """Raise `UserError` if a table of this shape is past the limits or would not fit in memory."""
    size = f"{'at least ' if at_least else ''}{rows:,} x {columns:,} values"
    if max(rows, columns) > LONGEST_SIDE or rows * columns > MOST_VALUES:
        raise UserError(
            f"{where} has {size}. The limits are {LONGEST_SIDE:,} rows or columns and {MOST_VALUES:,} values. "
            "Save a part of it."
        )
    require_memory(rows * columns * _BYTES_A_VALUE, f"{where} has {size}")


def require_memory(needed: int, why: str) -> None:
    """Raise `UserError`, beginning with `why`, if the machine lacks so many bytes."""
    if needed > (present := memory()):
        raise UserError(
            f"{why}, which takes more to read than this machine's {present / 1e9:,.1f} GB of memory. "
            "Save a part of it, or use a larger machine."
        )
