"""Compilation of per-epoch code with Numba."""

from collections.abc import Callable
from functools import cache, partial, wraps
from hashlib import sha256
from inspect import isfunction
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload

from cosim.kernel_cache import KernelCache
from cosim.kernel_linking import LinkedOnly

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise. NaN and infinity still compare as usual, but
# `isfinite` is optimised away: write `abs(x) < np.inf`.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS = {"fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function, *, allocates: bool = True) -> Function:
    """Compile `function` on first use and keep the machine code in the user's cache."""
    options = _OPTIONS | {"_nrt": allocates}
    digest = _digest(function)

    @cache
    def dispatcher() -> Any:
        compiled = numba.njit(function, **options)
        compiled._cache = KernelCache(f"{function.__module__}.{function.__name__}", digest)
        return compiled

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return dispatcher()(*arguments, **keywords)

    # Other kernels get a version without the unpacking of Python's arguments, and one for all
    # constants. That saves a third of the time to compile.
    linked = options | {"pipeline_class": LinkedOnly}
    overload(call, linked, strict=False)(lambda *_, **__: function)
    vars(call).update(dispatcher=dispatcher, source_digest=digest)
    return cast(Function, call)


def tight_kernel(function: Function) -> Function:
    """A kernel that creates no array, and so need not count references to those it is given."""
    return kernel(function, allocates=False)


def _digest(function: Callable[..., Any]) -> bytes:
    """Of all that goes into the machine code: the file, and the kernels and constants it knows."""
    known: list[object] = []
    for value in function.__globals__.values():
        if isfunction(value):
            known.append(getattr(value, "source_digest", None))
        elif isinstance(value, type):
            known.append(getattr(value, "_fields", None))
        elif isinstance(value, int | float):
            known.append(value)
    return sha256(Path(function.__code__.co_filename).read_bytes() + repr(known).encode()).digest()


def bind(compiled: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
    """Fix a kernel's arguments, so that calls skip Numba's look-up of their types."""
    signature = tuple(numba.typeof(argument) for argument in arguments)
    return partial(cast(Any, compiled).dispatcher().compile(signature), *arguments)
