"""Describes a user's estimator by its content, so that a run can tell when it has changed."""

import dis
import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cached_property
from inspect import isroutine
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_INSTALLED = [
    Path(folder).resolve()
    for folder in (
        *site.getsitepackages(),
        site.getusersitepackages(),
        sysconfig.get_path("stdlib"),
        str(Path(__file__).parents[1]),
    )
]
# Set on classes by Python and scikit-learn, and no part of their behaviour.
_BOOKKEEPING = {"__dict__", "__doc__", "__firstlineno__", "__module__", "__slotnames__", "__weakref__", "_abc_impl"}


class Fingerprint:
    """The parameters, the user's own code and the library versions that some objects depend on.

    Code in a file counts by that file's text. Code in a notebook or in the running script counts by its
    bytecode and the globals it reads, so that editing the rest of the script changes nothing.
    """

    def __init__(self, roots: Mapping[str, Any]) -> None:
        self.facts: dict[str, Any] = {}
        self.versions: dict[str, str] = {}
        self._open: list[int] = []
        self._seen_code: set[int] = set()
        for name, root in roots.items():
            self._parameters(name, root)

    def _parameters(self, path: str, value: Any) -> None:
        """One fact a parameter, so that a change can be named."""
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
        """Any other object is what pickle would keep of it."""
        try:
            state = value.__reduce_ex__(4)
        except Exception:  # descriptors, locks and the like have no content to speak of
            state = getattr(value, "__qualname__", "") if isroutine(value) else ""
        if isinstance(state, tuple):
            state = [list(part) if isinstance(part, Iterator) else part for part in state]
        return f"{self._describe(type(value))}({self._describe(state)})"

    def _describe_definition(self, definition: Any) -> str:
        name, module = definition.__qualname__, definition.__module__ or "builtins"
        in_script = module == "__main__" or module not in sys.modules
        if not in_script:
            self._note_module(module)
        if isinstance(definition, FunctionType) and (in_script or "<" in name):
            # Lambdas and inner functions share their names, and closures carry parameters.
            return f"{name}:{_digest(self._describe(_function_parts(definition, with_globals=in_script)))}"
        if isinstance(definition, type) and (in_script or "<" in name) and id(definition) not in self._seen_code:
            self._seen_code.add(id(definition))
            members = {key: member for key, member in vars(definition).items() if key not in _BOOKKEEPING}
            self.facts[f"code of {name}"] = _digest(self._describe((definition.__bases__, members)))
        return name

    def _note_module(self, name: str) -> None:
        module = sys.modules.get(name)
        if module is None or name == "__main__" or id(module) in self._seen_code:
            return
        self._seen_code.add(id(module))
        file = Path(origin).resolve() if (origin := getattr(module, "__file__", None)) else None
        if file is None or file.suffix != ".py" or any(map(file.is_relative_to, _INSTALLED)):
            package = name.partition(".")[0]
            version = getattr(sys.modules.get(package), "__version__", None)
            if isinstance(version, str) and package not in (*sys.stdlib_module_names, "widebench"):
                self.versions["scikit-learn" if package == "sklearn" else package] = version
            return
        source = file.read_bytes().replace(b"\r\n", b"\n")
        self.facts[f"source of {file.name if '.' not in name else name}"] = hashlib.sha256(source).hexdigest()[:16]
        for used in list(vars(module).values()):
            if isinstance(used, ModuleType | type | FunctionType):
                self._note_module(used.__name__ if isinstance(used, ModuleType) else used.__module__)


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type) and not _is_frozen(value)


def _is_frozen(value: Any) -> bool:
    """An estimator that keeps its fitted state when cloned, which its parameters then do not describe."""
    return type(value).__name__ == "FrozenEstimator"


def _is_named_step(value: Any) -> bool:
    return isinstance(value, tuple) and len(value) > 1 and isinstance(value[0], str)


def _function_parts(function: FunctionType, with_globals: bool) -> list[Any]:
    parts: list[Any] = [function.__code__, function.__defaults__, function.__kwdefaults__]
    parts += [cell.cell_contents for cell in function.__closure__ or ()]
    if with_globals:
        names = _globals_read(function.__code__) & function.__globals__.keys()
        parts.append({name: function.__globals__[name] for name in names})
    return parts


def _globals_read(code: CodeType) -> set[str]:
    names = {step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    return names.union(*(_globals_read(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
