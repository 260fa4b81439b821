"""Reading a format through its own library."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from widebench.errors import UserError, import_extra, listed, suggestion


def library(module: str, path: Path) -> ModuleType:
    """Import the library that a file needs, or raise `UserError` with the command that installs it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return import_extra(module, "formats", f"Reading {path.name}")


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a library raises for a damaged file into `UserError`, and silence its warnings."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except (UserError, MemoryError):
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        raise UserError(
            f"{path} cannot be read as {kind} ({cause}). Check that it is whole, and save it again."
        ) from error


def named_part(parts: Sequence[str], name: str, kind: str, where: str) -> str:
    """Return a sheet, a layer or a variable, by its name in any case."""
    if not (found := [part for part in parts if part == name] or [p for p in parts if p.casefold() == name.casefold()]):
        raise UserError(f"{where} has no {kind} {name!r}. {suggestion(name, parts)}")
    return found[0]


def which_part(parts: Sequence[str], kind: str, where: str, flag: str = "--sheet") -> UserError:
    """Return the error that asks the user to choose among a file's parts."""
    return UserError(f"{where} has the {kind}s {listed(map(repr, parts), most=20)}. Choose one with {flag}.")
