"""Compiled kernels on disk, each in one file under a checksum.

Numba's own cache fails on a full disk or a damaged file, ignores a read-only folder, and keeps an
index in which two processes can mix up each other's entries.
"""

import logging
import os
import pickle
import sys
import zlib
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps


class KernelCache(NullCache):  # type: ignore[misc]
    """A cache that cannot be read or written only costs time."""

    def __init__(self, name: str, source_digest: bytes) -> None:
        self._name, self._source_digest = name, source_digest

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with suppress(OSError):
            stored = self._path(signature, context.codegen()).read_bytes()
            if stored[:4] == _checksum(stored[4:]):
                return CompileResult._rebuild(context, *pickle.loads(stored[4:]))
        _explain_wait()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # it holds addresses of this process
            return
        path, content = self._path(signature, compiled.codegen), dumps(compiled._reduce())
        with suppress(OSError):  # a write that is cut short or overlaps another fails the checksum
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(_checksum(content) + content)

    def _path(self, signature: Any, codegen: Any) -> Path:
        tools = sys.version, numba.__version__, codegen.magic_tuple()
        key = sha256(repr((self._source_digest, signature, tools)).encode()).hexdigest()
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        return home / "cosim" / "kernels" / f"{self._name}-{key[:32]}"


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content, 1).to_bytes(4)


@cache
def _explain_wait() -> None:
    logging.getLogger("cosim").info("compiling for this machine; later runs start at once")
