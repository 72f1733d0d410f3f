"""Reading text and writing results, with failures turned into our own errors."""

import gzip
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from cosim.errors import InputError, OutputError

MAX_FILE_BYTES = 2**30
MAX_LINES = 2**25
_CHUNK_BYTES = 2**24


@contextmanager
def blamed(path: Path | None, line: int | None = None) -> Iterator[None]:
    """Give this place to an error that has none, as from the model's own checks."""
    try:
        yield
    except InputError as error:
        if error.path:
            raise
        raise InputError(str(error), path, line) from None


@contextmanager
def open_input(path: Path) -> Iterator[BinaryIO]:
    """Open a plain or `.gz` file for streaming."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            yield cast(BinaryIO, stream)
    except (EOFError, zlib.error, gzip.BadGzipFile) as fault:
        raise InputError(f"the compressed file is truncated or damaged ({fault})", path) from None
    except OSError as fault:
        raise InputError(f"cannot read it: {fault.strerror}", path) from None


def read_bytes(path: Path, limit_bytes: int = MAX_FILE_BYTES) -> bytes:
    """The whole content of a plain or `.gz` file, refused if it is past `limit_bytes`."""
    content = BytesIO()
    with open_input(path) as stream:
        while content.write(stream.read(_CHUNK_BYTES)):
            size = content.tell()
            if size == 2 * _CHUNK_BYTES and stream.seekable():  # look ahead before holding more
                stream.seek(limit_bytes)
                size += limit_bytes * len(stream.read(1))
                stream.seek(content.tell())
            if size > limit_bytes:
                raise InputError(f"holds more than the limit of {limit_bytes >> 20:,} MiB", path)
    return content.getvalue()


def decoded(stream: BinaryIO) -> TextIO:
    """Text in which every line ends in a newline, whichever system wrote it."""
    return TextIOWrapper(stream, "utf-8-sig", errors="replace")


def read_text(path: Path, limit_bytes: int = MAX_FILE_BYTES, limit_lines: int = MAX_LINES) -> str:
    """The whole text of a plain or `.gz` file."""
    text = decoded(BytesIO(read_bytes(path, limit_bytes))).read()
    require_at_most(text.count("\n"), limit_lines, "lines", path)
    return text


def require_at_most(count: int, limit: int, things: str, path: Path | None) -> None:
    if count > limit:
        raise InputError(f"holds more than the limit of {limit:,} {things}", path)


@contextmanager
def writing(what: object) -> Iterator[None]:
    """A full disk, or any other refusal of the system, becomes our own error."""
    try:
        yield
    except OSError as fault:
        reason = os.strerror(fault.errno) if fault.errno else fault
        raise OutputError(f"cannot write {what}: {reason}") from None


@contextmanager
def write_atomically(path: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, and move it to `path` only on success."""
    target = Path(os.path.realpath(path))
    staging = target.parent / f".{target.name[:50]}.{os.urandom(4).hex()}.partial"
    draft, earlier = staging / target.name, staging.with_suffix(".replaced")
    with writing(path):
        _require_free(path, overwrite)
        try:
            staging.mkdir(parents=True)
            yield draft
            _require_free(path, overwrite)  # another process may have written it meanwhile
            if overwrite and draft.is_dir() and target.is_dir():
                target.rename(earlier)
            draft.replace(target)
            shutil.rmtree(earlier, ignore_errors=True)
        finally:
            if earlier.exists() and not target.exists():
                earlier.rename(target)
            shutil.rmtree(staging, ignore_errors=True)


def _require_free(path: Path, overwrite: bool) -> None:
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise OutputError(f"{path} is a device or a pipe; name a file")
    if not overwrite and path.exists() and (path.is_file() or any(path.iterdir())):
        raise OutputError(f"{path} already exists; choose another name or pass --overwrite")
