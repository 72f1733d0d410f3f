"""Compilation of kernels that only other kernels call.

Numba optimises each function and makes machine code of it, then does both again inside every
caller. Leaving both to the outermost caller saves a fifth of the time to compile.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class LinkedOnly(Compiler):  # type: ignore[misc]
    """A `pipeline_class` whose result cannot be called from Python."""

    def __init__(self, typing: Any, target: Any, _library: None, *others: Any) -> None:
        super().__init__(typing, target, _Unfinished(target.codegen(), "kernel"), *others)


class _Unfinished(JITCodeLibrary):  # type: ignore[misc]
    # Without machine code there is no address to write the function's environment to.
    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
