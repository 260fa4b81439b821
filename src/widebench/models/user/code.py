"""A user's own code: loading file.py:name, telling their files from libraries, and pickling it for a worker."""

import ast
import contextlib
import importlib.util
import io
import os
import random
import site
import sys
import sysconfig
import zlib
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np

from widebench.errors import UserError, suggestion

_LIBRARY_FOLDERS = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
_INSTALLED = [Path(folder).resolve() for folder in (*_LIBRARY_FOLDERS, str(Path(__file__).parents[2]))]


def split_reference(text: str) -> tuple[Path, str] | None:
    """Return the file and the name in 'file.py:name', or None for any other text."""
    file, _, name = text.rpartition(":")
    if text.endswith(".py"):
        raise UserError(f"{text!r} names a file but no model in it. Write {text}:name.")
    return (Path(file).expanduser(), name) if file.endswith(".py") else None


def relocated(text: str, locate: Callable[[Path], Path]) -> str:
    """Return 'file.py:name' with the file where `locate` puts it. Any other text stays as it is."""
    return f"{locate(found[0])}:{found[1]}" if (found := split_reference(text)) else text


def load_object(path: Path, name: str) -> Any:
    """Run a file, and return the model that it defines under the name."""
    if not path.is_file():
        raise UserError(f"There is no model file {str(path)!r}. Check the path.")

    def find() -> Any:
        module = _execute(path.resolve())
        if (found := getattr(module, name, None)) is None:
            public = [key for key in vars(module) if not key.startswith("_")]
            raise UserError(f"{path} defines no model {name!r}. {suggestion(name, public) if public else 'Add it.'}")
        return found

    return instantiate(find, f"{name!r} from {path}")


def instantiate(find: Callable[[], Any], what: str) -> Any:
    """Return what `find` gives, called first if it is a class or function. Raise `UserError` if that code fails."""
    try:
        with contextlib.redirect_stdout(sys.stderr):
            found = find()
            return found() if isinstance(found, type) or (callable(found) and not hasattr(found, "fit")) else found
    except UserError:
        raise
    except (Exception, SystemExit) as error:
        raise UserError(f"Loading {what} raised {type(error).__name__}: {error}. Fix that code.") from error


def _execute(path: Path) -> ModuleType:
    # Named by its path, so that it shadows neither a library nor a file of the same name elsewhere.
    spec = importlib.util.spec_from_file_location(f"widebench_model_{zlib.crc32(os.fsencode(path)):08x}", path)
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for the files that it imports
    _refuse_shadowed_imports(path)
    # Compiled afresh: cached bytecode misses an edit of the same length within the same second.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    # Workers get the code as it is now, whatever happens to the file during the run.
    cloudpickle.register_pickle_by_value(module)
    return module


def _refuse_shadowed_imports(path: Path) -> None:
    """Raise `UserError` if a module beside the file has a namesake, as one process can hold only one of them."""
    for name in imported_names(path, ""):
        beside = path.parent.joinpath(*name.split("."))
        candidates = [file for file in (beside.with_suffix(".py"), beside / "__init__.py") if file.is_file()]
        if candidates and (found := own_file(name)) and found not in candidates:
            raise UserError(
                f"{path} imports {name}, but would get {found} and not the one beside it. Rename one of them."
            )


def own_file(module: str) -> Path | None:
    """Return the source file of a module that is the user's, whether or not it has been imported."""
    spec = _find(module)
    if spec is None or not (spec.origin or "").endswith(".py"):
        return None
    file = Path(str(spec.origin)).resolve()
    return None if any(map(file.is_relative_to, _INSTALLED)) else file


def imported_names(file: Path, module: str) -> Iterator[str]:
    """Yield every name in the file's import statements that could be a module, parents included."""
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    depth = len(package.split(".")) if package else 0
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level <= depth:
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{base}.{alias.name}" for alias in node.names]
        else:
            continue
        for parts in (name.split(".") for name in names):
            yield from (".".join(parts[:end]) for end in range(1, len(parts) + 1))


def _find(module: str) -> ModuleSpec | None:
    """Return what importlib's find_spec would, but without running the module's parents."""
    if module in sys.modules:
        return getattr(sys.modules[module], "__spec__", None)
    parent, _, name = module.rpartition(".")
    if not parent:
        return PathFinder.find_spec(name)
    spec = _find(parent)
    if spec is None or not spec.submodule_search_locations:
        return None
    return PathFinder.find_spec(name, list(spec.submodule_search_locations))


def global_generators() -> tuple[Any, Any]:
    """Return what `from random import shuffle` and `from numpy.random import permutation` are methods of."""
    return random.shuffle.__self__, np.random.permutation.__self__  # type: ignore[attr-defined]


def _global_generator(position: int) -> Any:
    return global_generators()[position]


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # The worker's own, which it seeds for each fit, and not a copy of this process's.
        for position, generator in enumerate(global_generators()):
            if value is generator:
                return _global_generator, (position,)
        return super().reducer_override(value)


def pickled(model: Any) -> bytes:
    """Return a model as it travels to a worker, or as a model file that needs --trust keeps it."""
    buffer = io.BytesIO()
    _Pickler(buffer).dump(model)
    return buffer.getvalue()
