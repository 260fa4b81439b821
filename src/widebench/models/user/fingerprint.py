"""Describes a user's estimator by its content, so that a run can tell when it has changed."""

import dis
import hashlib
import sys
from collections.abc import Iterator, Mapping
from functools import cached_property
from inspect import isroutine
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from widebench.models.requirements import library_version
from widebench.models.user.code import global_generators, imported_names, own_file

# Set on classes by Python and scikit-learn, and no part of their behaviour.
_BOOKKEEPING = {"__dict__", "__doc__", "__firstlineno__", "__module__", "__slotnames__", "__weakref__", "_abc_impl"}


class Fingerprint:
    """The parameters, the user's own code and the library versions that some objects depend on.

    Code in a file counts by the text of that file and of those it imports. Code that travels to the workers
    as it is in memory counts by its bytecode and the globals it reads. For a notebook or the running script
    that is all, so that editing the rest of it changes nothing.
    """

    def __init__(self, roots: Mapping[str, Any]) -> None:
        self.facts: dict[str, Any] = {}
        self.versions: dict[str, str] = {}
        self.files: dict[str, Path] = {}  # of the user's own modules, by name
        self._open: list[int] = []
        self._seen_classes: set[type] = set()
        self._seen_modules = {"__main__"}
        for name, root in roots.items():
            self._parameters(name, root)

    def _parameters(self, path: str, value: Any) -> None:
        """Record one fact a parameter, so that a change can be named."""
        if _is_estimator(value):
            self.facts[path] = self._describe(type(value))
            for name, parameter in value.get_params(deep=False).items():
                self._parameters(f"{path}.{name}", parameter)
        elif isinstance(value, list) and value and all(map(_is_named_step, value)):
            self.facts[path] = self._describe([(name, *rest) for name, _, *rest in value])
            for name, step, *_ in value:
                self._parameters(f"{path}.{name}", step)
        else:
            text = self._describe(value)
            self.facts[path] = text if len(text) <= 80 else f"{text[:40]}... ({_digest(text)})"

    def _describe(self, value: Any) -> str:
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return repr(value)
        if id(value) in self._open:
            return f"<cycle {self._open[::-1].index(id(value))}>"
        self._open.append(id(value))
        try:
            return self._describe_compound(value)
        finally:
            self._open.pop()

    def _describe_compound(self, value: Any) -> str:
        describe = self._describe
        if isinstance(value, ModuleType):
            self._note_module(value.__name__)
            return value.__name__
        if isinstance(value, type | FunctionType):
            return self._describe_definition(value)
        if any(value is generator for generator in global_generators()):
            return "the global generator"  # seeded afresh for each fit
        if hasattr(value, "rvs") and hasattr(value, "kwds"):  # a SciPy distribution, which holds a copy of that
            return describe((type(value.dist), value.args, value.kwds))
        if isinstance(value, MethodType):
            return describe((value.__self__, value.__func__))
        if isinstance(value, classmethod | staticmethod):
            return describe(value.__func__)
        if isinstance(value, property):
            return describe((value.fget, value.fset))
        if isinstance(value, cached_property):
            return describe(value.func)
        if isinstance(value, CodeType):
            return describe((value.co_code, value.co_consts, value.co_names))
        if type(value) in (list, tuple):
            return f"[{', '.join(map(describe, value))}]"
        if type(value) in (set, frozenset):
            return f"{{{', '.join(sorted(map(describe, value)))}}}"
        if type(value) is dict:
            return f"{{{', '.join(sorted(f'{describe(key)}: {describe(item)}' for key, item in value.items()))}}}"
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            return f"{value.dtype}{value.shape}:{hashlib.sha256(value.tobytes()).hexdigest()[:16]}"
        if hasattr(value, "__wrapped__") and callable(value):
            return describe(value.__wrapped__)
        return self._describe_state(value)

    def _describe_state(self, value: Any) -> str:
        """Describe any other object by what pickle would keep of it."""
        try:
            state = value.__reduce_ex__(4)
        except Exception:  # descriptors, locks and the like have no content to speak of
            state = getattr(value, "__qualname__", "") if isroutine(value) else ""
        if isinstance(state, tuple):
            state = [list(part) if isinstance(part, Iterator) else part for part in state]
        return f"{self._describe(type(value))}({self._describe(state)})"

    def _describe_definition(self, definition: Any) -> str:
        name, module = definition.__qualname__, definition.__module__ or "builtins"
        by_value = module in ("__main__", *cloudpickle.list_registry_pickle_by_value()) or module not in sys.modules
        self._note_module(module)
        if isinstance(definition, FunctionType) and by_value:
            for imported in sorted(_names_used(definition.__code__, "IMPORT_NAME")):
                self._note_module(imported)
        if isinstance(definition, FunctionType) and (by_value or "<" in name):
            # Lambdas and inner functions share their names, and closures carry parameters.
            return f"{name}:{_digest(self._describe(_function_parts(definition, with_globals=by_value)))}"
        if isinstance(definition, type) and (by_value or "<" in name) and definition not in self._seen_classes:
            self._seen_classes.add(definition)
            members = {key: member for key, member in vars(definition).items() if key not in _BOOKKEEPING}
            self.facts[f"code of {name}"] = _digest(self._describe((definition.__bases__, members)))
        return name

    def _note_module(self, name: str) -> None:
        if name in self._seen_modules:
            return
        self._seen_modules.add(name)
        if file := own_file(name):
            self.files[name] = file
            source = file.read_bytes().replace(b"\r\n", b"\n")
            key = f"source of {name if '.' in name or file.stem == '__init__' else file.name}"
            self.facts[key] = _digest(self.facts.get(key, "") + source.hex())
            for imported in imported_names(file, name):
                self._note_module(imported)
            return
        # A module's attributes can be submodules, which are its files too if it is a folder without an __init__.
        module = sys.modules.get(name)
        if hasattr(module, "__path__") and not getattr(module, "__file__", None):
            for submodule in [known for known in sys.modules if known.startswith(f"{name}.")]:
                self._note_module(submodule)
        package = name.partition(".")[0]
        if package not in (*sys.stdlib_module_names, "widebench"):
            self.versions |= library_version(package)


def _is_estimator(value: Any) -> bool:
    """Return whether its parameters describe it. A FrozenEstimator's do not, as it keeps its fitted state."""
    return hasattr(value, "get_params") and not isinstance(value, type) and type(value).__name__ != "FrozenEstimator"


def _is_named_step(value: Any) -> bool:
    return isinstance(value, tuple) and len(value) > 1 and isinstance(value[0], str)


def _function_parts(function: FunctionType, with_globals: bool) -> list[Any]:
    parts: list[Any] = [function.__code__, function.__defaults__, function.__kwdefaults__]
    parts += [cell.cell_contents for cell in function.__closure__ or ()]
    if with_globals:
        names = _names_used(function.__code__, "LOAD_GLOBAL", "LOAD_NAME") & function.__globals__.keys()
        parts.append({name: function.__globals__[name] for name in names})
    return parts


def _names_used(code: CodeType, *operations: str) -> set[str]:
    names = {step.argval for step in dis.get_instructions(code) if step.opname in operations}
    return names.union(*(_names_used(inner, *operations) for inner in code.co_consts if isinstance(inner, CodeType)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
