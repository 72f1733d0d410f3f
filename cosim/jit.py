"""Compilation of per-epoch code with Numba."""

import logging
import os
from collections.abc import Callable
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise. NaN and infinity still compare as usual, but
# `isfinite` is optimised away: write `abs(x) < np.inf`.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Function, *, allocates: bool = True) -> Function:
    """Compile `function` on first use and keep the machine code in the user's cache."""
    # Numba notices edits to a kernel's own file only, so the cache folder is named after the
    # kernels that this one can call.
    imported = [
        value.source_digest
        for value in function.__globals__.values()
        if is_jitted(value) and value.__module__ != function.__module__
    ]
    source = Path(function.__code__.co_filename).read_bytes()
    digest = sha256(b"".join([source, *imported])).digest()
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(home / "cosim" / "kernels" / digest.hex()[:16])
    try:
        compiled = numba.njit(
            function, cache=True, fastmath=_FAST_MATH, error_model="numpy", _nrt=allocates
        )
    finally:
        numba.config.CACHE_DIR = users_folder
    compiled.source_digest = digest
    return cast(Function, compiled)


def tight_kernel(function: Function) -> Function:
    """A kernel that creates no array, and so need not count references to those it is given."""
    return kernel(function, allocates=False)


def bind(compiled: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
    """Fix a kernel's arguments, so that calls skip Numba's look-up of their types."""
    signature = tuple(numba.typeof(argument) for argument in arguments)
    with event.install_listener("numba:compile", _NOTICE):
        return partial(cast(Any, compiled).compile(signature), *arguments)


class _CompilationNotice(event.Listener):  # type: ignore[misc]
    """Explains the wait of a first run, once."""

    given = False

    def on_start(self, _: object) -> None:
        if not self.given:
            logging.getLogger("cosim").info("compiling the epoch loop; later runs start at once")
        self.given = True

    def on_end(self, _: object) -> None:
        """The end needs no word."""


_NOTICE = _CompilationNotice()
