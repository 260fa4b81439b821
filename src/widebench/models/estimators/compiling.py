"""How loops are compiled by Numba, and kept for the next process."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from numba import config, njit, types
from numba.core.runtime import rtsys

TABLE = types.Array(types.float32, 2, "C", readonly=True)
Decorator = Callable[[Callable[..., Any]], Any]


def part(function: Callable[..., Any]) -> Any:
    """Compile a function into those that call it."""
    return njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True)(function)


def compiled(*arguments: Any, **options: Any) -> Decorator:
    """Return a decorator that compiles for these types at once, so that no fit is blamed for the time."""

    def compile_now(function: Callable[..., Any]) -> Any:
        jit = partial(njit, error_model="numpy", **options)
        with suppress(Exception):  # a damaged pickle in the cache can raise anything
            return _from_cache(jit(cache=True)(function), arguments)
        with suppress(RuntimeError, OSError):  # no folder for the cache can be written, or its disk is full
            njit(cache=True)(function).recompile()  # with nothing compiled, this only empties the function's cache
            return jit(arguments, cache=True)(function)
        return jit(arguments)(function)

    return compile_now


def _from_cache(loop: Any, arguments: tuple[Any, ...]) -> Any:
    """Return a loop compiled, or loaded without first importing all that Numba could compile with, as it would."""
    if config.DISABLE_JIT:  # it is plain Python then
        return loop
    with suppress(AttributeError):  # another Numba then loads it in its own way
        rtsys.initialize(loop.targetctx)
        loop._cache.load_overload = loop._cache._load_overload
    loop.compile(arguments)
    loop.disable_compile()
    return loop
