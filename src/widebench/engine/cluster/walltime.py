"""How long a batch job may live, against how long a fit may take."""

import re
from math import ceil

_DAY, _HOUR, _MINUTE = 86_400, 3600, 60
_SECONDS_TO_START = 600  # for a job to connect, and to load its libraries and data


def seconds_needed(time_limit: float) -> float:
    """Return the life of a job in which a fit and its predictions can each reach their time limit."""
    return _SECONDS_TO_START + 2 * time_limit


def as_walltime(seconds: float, kind: str) -> str:
    """Return whole hours, as a batch system of this kind takes them."""
    return f"{ceil(seconds / _HOUR):02}:00" + ("" if kind == "lsf" else ":00")


def walltime_seconds(walltime: object, kind: str) -> int | None:
    """Return the seconds that a walltime means to a batch system of this kind, or None if that is not known.

    >>> [walltime_seconds("10:30", kind) for kind in ("slurm", "pbs", "lsf")]
    [630, 630, 37800]
    """
    if not (found := re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", str(walltime))):
        return None
    days, parts = found[1], [int(part) for part in found[2].split(":")]
    if days:
        units = [_HOUR, _MINUTE, 1][: len(parts)]
    elif (kind == "slurm" and len(parts) == 1) or (kind == "lsf" and len(parts) < 3):
        units = [_HOUR, _MINUTE][-len(parts) :]
    else:
        units = [_HOUR, _MINUTE, 1][-len(parts) :]
    return int(days or 0) * _DAY + sum(part * unit for part, unit in zip(parts, units, strict=True)) or None
