"""Finds the files of a user's own code, as opposed to installed libraries."""

import ast
import site
import sys
import sysconfig
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import resolve_name
from pathlib import Path

_INSTALLED = [
    Path(folder).resolve()
    for folder in (
        *site.getsitepackages(),
        site.getusersitepackages(),
        sysconfig.get_path("stdlib"),
        str(Path(__file__).parents[1]),
    )
]


def own_file(module: str) -> Path | None:
    """The source of a module that is the user's, whether or not it has been imported."""
    spec = _find(module)
    if spec is None or not (spec.origin or "").endswith(".py"):
        return None
    file = Path(str(spec.origin)).resolve()
    return None if any(map(file.is_relative_to, _INSTALLED)) else file


def imported_names(file: Path, module: str) -> Iterator[str]:
    """Every name in the file's import statements that could be a module, parents included."""
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package.split(".")) * bool(package):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{base}.{alias.name}" for alias in node.names]
        else:
            continue
        for parts in (name.split(".") for name in names):
            yield from (".".join(parts[:end]) for end in range(1, len(parts) + 1))


def _find(module: str) -> ModuleSpec | None:
    """As importlib's find_spec, but without running the module's parents."""
    if module in sys.modules:
        return getattr(sys.modules[module], "__spec__", None)
    parent, _, name = module.rpartition(".")
    if not parent:
        return PathFinder.find_spec(name)
    folders = (spec := _find(parent)) and spec.submodule_search_locations
    return PathFinder.find_spec(name, list(folders)) if folders else None
