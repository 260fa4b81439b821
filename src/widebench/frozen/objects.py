"""A pipeline of scikit-learn's parts as JSON and arrays, from which only listed classes and functions can be made.

A pickle may call anything. This makes instances of listed classes and sets their attributes, and the only functions
that those can hold are listed numerical ones. The same list decides what can be written and what is read.
"""

from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from inspect import isfunction
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The packages and modules whose classes only compute. None of them reads a file, or imports by name, as it predicts.
_SKLEARN = """
    _loss calibration cluster compose covariance cross_decomposition decomposition discriminant_analysis dummy ensemble
    feature_selection frozen gaussian_process impute isotonic kernel_approximation kernel_ridge linear_model
    metrics._dist_metrics metrics._scorer mixture model_selection multiclass naive_bayes neighbors neural_network
    pipeline preprocessing random_projection svm tree utils._bunch
"""
_CLASS_HOMES = (*(f"sklearn.{name}." for name in _SKLEARN.split()), "scipy.sparse._csr.", "scipy.sparse._csc.")
_FUNCTION_HOMES = (
    *(f"sklearn.feature_selection.{name}." for name in ("_univariate_selection", "_mutual_info")),
    *(f"sklearn.metrics.{name}." for name in ("_classification", "_ranking", "_regression")),
)
_CONSTANTS: dict[str, Any] = {
    **{f"numpy.{name}": value for name, value in vars(np).items() if isinstance(value, np.ufunc)},
    **{f"numpy.{name}": getattr(np, name) for name in ("mean", "median", "float32", "float64", "int32", "int64")},
    **{kind.__name__: kind for kind in (bool, int, float)},
}
_SEQUENCES = {kind.__name__: kind for kind in (list, tuple, set)}
# scikit-learn calls the methods that these attributes name.
_NAMING_A_METHOD = ("stack_method_", "response_method", "_response_method")
_METHODS = (None, "auto", "drop", "predict", "predict_proba", "decision_function")


class NotListed(Exception):
    """A part cannot be kept without code. The message is its name."""


def encode(value: Any, parts: list[Any], as_part: Callable[[Any], Any]) -> Any:
    """Return JSON data: a plain value, or a list that begins with the kind of thing. Or raise `NotListed`.

    Arrays are added to `parts`, and so is whatever `as_part` gives for an instance, if not None.
    """
    kind = type(value)

    def node(tag: str, *items: Any) -> list[Any]:
        return [tag, *(encode(item, parts, as_part) for item in items)]

    if value is None or kind in (bool, int, float, str):
        return value
    if kind in _SEQUENCES.values():
        return node(kind.__name__, *value)
    if kind is dict:
        return node("dict", list(value), list(value.values()))
    if kind in (slice, range):
        return node(kind.__name__, value.start, value.stop, value.step)
    if kind is np.ma.MaskedArray:
        return node("masked", value.data, np.ma.getmaskarray(value))
    if kind is np.ndarray and value.dtype == object:
        return node("objects", value.shape, list(value.flat))
    if (part := value if kind is np.ndarray and not value.dtype.hasobject else as_part(value)) is not None:
        parts.append(part)
        return ["part", len(parts) - 1]
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        return node("scalar", value.dtype.str, value.item())
    if isinstance(value, np.dtype) and value.names is None:
        return node("dtype", value.str)
    if kind is np.random.RandomState:
        return node("random", value.get_state())
    if kind is np.random.Generator and type(value.bit_generator) is np.random.PCG64:
        return node("generator", value.bit_generator.state)
    if kind is partial:
        return node("partial", value.func, value.args, value.keywords)
    if constant := next((name for name, known in _CONSTANTS.items() if known is value), None):
        return ["name", constant]
    if hasattr(value, "__qualname__"):
        return ["name", _listed_name(value)]
    return node("instance", _listed_name(kind), *_reduced(value))


def _reduced(value: Any) -> tuple[Any, Any, Any]:
    """Return an instance's arguments, if it is of a compiled class that needs any, its state, and its items."""
    make, arguments, *rest = value.__reduce_ex__(4)
    state = rest[0] if rest else None
    items = dict(value) if isinstance(value, dict) else None
    if make is type(value):
        return arguments, state, items
    if make.__name__.startswith("__pyx_unpickle"):  # Cython's, whose last argument may be the state
        return None, arguments[-1] if state is None else state, items
    if make.__name__ in ("__newobj__", "newObj") and len(arguments) == 1:
        return None, state, items
    raise NotListed(_name(type(value)))


def decode(node: Any, makers: Mapping[str, Callable[..., Any]]) -> Any:
    """Return what `encode` was given, or raise `NotListed`. `makers` are `MAKERS`, with one for the parts."""
    if not isinstance(node, list):
        return node
    tag, items = node[0], [decode(item, makers) for item in node[1:]]
    return _SEQUENCES[tag](items) if tag in _SEQUENCES else makers[tag](*items)


def _name(definition: Any) -> str:
    return f"{getattr(definition, '__module__', None)}.{getattr(definition, '__qualname__', None)}"


def _listed_name(definition: Any) -> str:
    name = _name(definition)
    if not name.startswith(_CLASS_HOMES + _FUNCTION_HOMES) or _find(name) is not definition:
        raise NotListed(definition.__qualname__)
    return name


def _find(name: str) -> Any:
    """Return the listed class or function of this name. What a listed module only imports is not listed."""
    if name in _CONSTANTS:
        return _CONSTANTS[name]
    module, _, attribute = name.rpartition(".")
    is_plain = all(part.isidentifier() and "test" not in part for part in module.split("."))
    if not (is_plain and name.startswith(_CLASS_HOMES + _FUNCTION_HOMES)):
        raise NotListed(name)
    try:
        found = getattr(import_module(module), attribute)
    except (ImportError, AttributeError):
        raise NotListed(name) from None
    if _name(found) != name or not name.startswith(_CLASS_HOMES if isinstance(found, type) else _FUNCTION_HOMES):
        raise NotListed(name)
    return found


def _instance(name: str, arguments: Any, state: Any, items: Any) -> Any:
    kind = _find(name)
    if not isinstance(kind, type) or not name.startswith(_CLASS_HOMES):
        raise NotListed(name)
    if arguments is not None and isfunction(kind.__init__):  # type: ignore[misc]
        raise NotListed(f"the constructor of {name}")
    instance = kind.__new__(kind) if arguments is None else kind(*arguments)  # type: ignore[call-overload]
    if items is not None:
        dict.update(instance, items)
    if isinstance(state, dict):
        if "memory" in state:  # a folder of pickles, which only fitting needs
            state["memory"] = None
        for key in state.keys() & _NAMING_A_METHOD:
            methods = state[key] if isinstance(state[key], list | tuple) else [state[key]]
            if not all(isinstance(method, str | None) and method in _METHODS for method in methods):
                raise NotListed(f"the {key} of {name}")
    if state is not None and hasattr(kind, "__setstate__"):
        instance.__setstate__(state)
    elif state is not None:
        vars(instance).update(state)
    return instance


def _objects(shape: tuple[int, ...], items: list[Any]) -> NDArray:
    return np.fromiter(items, object, len(items)).reshape(shape)


def _random(state: Any) -> np.random.RandomState:
    generator = np.random.RandomState()
    generator.set_state(state)
    return generator


def _generator(state: Any) -> np.random.Generator:
    generator = np.random.Generator(np.random.PCG64())
    generator.bit_generator.state = state
    return generator


MAKERS: dict[str, Callable[..., Any]] = {
    "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "slice": slice,
    "range": range,
    "masked": np.ma.MaskedArray,
    "objects": _objects,
    "scalar": lambda dtype, value: np.array(value, dtype)[()],
    "dtype": np.dtype,
    "random": _random,
    "generator": _generator,
    "partial": lambda function, arguments, keywords: partial(function, *arguments, **keywords),
    "name": _find,
    "instance": _instance,
}
