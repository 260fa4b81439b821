"""The error for a user's mistake, and the phrases that messages share."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType


class UserError(ValueError):
    """Input that widebench cannot use. The message names the thing, the value and the next step."""


def listed(names: Iterable[object], most: int = 8) -> str:
    """'a, b and c', cut short after `most` names."""
    words = [str(name) for name in names]
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join([", ".join(words[:-1]), words[-1]]) if len(words) > 1 else "".join(words)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists some."""
    by_lower_case = {option.lower(): option for option in known}
    if nearest := get_close_matches(name.lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    return f"Choose from {listed(map(repr, by_lower_case.values()), most=12)}."


def require_known(kind: str, name: str, known: Iterable[str]) -> None:
    options = list(known)
    if name not in options:
        raise UserError(f"There is no {kind} {name!r}. {suggestion(str(name), options)}")


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise UserError(
            f"{purpose} needs {module.partition('.')[0]}, which is not installed. "
            f'In the widebench folder, run: pip install ".[{extra}]"'
        ) from error
