"""Power and temperature traces: a header of block names, then a row of numbers per interval."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, TextIO

import numpy as np
from numpy.typing import NDArray

from cosim.arrays import Floats, Ints
from cosim.errors import InputError, unknown_name
from cosim.thermal.stack import Stack
from cosim_adapters.files import decoded, open_input, read_bytes, require_at_most, writing
from cosim_adapters.hotspot.text import MOST, Line, is_number, places_by_name, split_lines

_CHUNK_CHARACTERS = 2**20
_MAX_LINE_CHARACTERS = 2**24
_TITLE_LINES = 20
_SPOOLED_VALUES = 2**19
_TABULATED = 10_000  # whole numbers below this are formatted by look-up


@dataclass(frozen=True)
class Trace:
    """An open trace, whose rows can be streamed once."""

    header: Line
    _ahead: str  # what was read past the header
    _stream: TextIO

    @property
    def names(self) -> list[str]:
        return self.header.fields

    def sources(self, stack: Stack) -> Ints:
        """The source that each column belongs to. A name used in several layers goes in turn."""
        free = places_by_name(block.name for block in stack.sources)
        columns = []
        for name in self.names:
            if name.lower() not in free:
                if not any(other.lower() in free for other in self.names):
                    raise self.header.error(
                        f"expected the names of the blocks, such as {stack.sources[0].name}, but "
                        f"found {name[:40]!r}"
                    )
                known = [block.name for block in stack.sources]
                problem = unknown_name("dissipating block", name[:40], known)
                raise self.header.error(problem if len(problem) < 200 else problem[:200] + "...")
            if not free[name.lower()]:
                raise self.header.error(f"block {name} has more than one column")
            columns.append(free[name.lower()].pop(0))
        if missing := [stack.sources[index].name for left in free.values() for index in left]:
            more = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
            raise self.header.error(f"there is no column for block {missing[0]}{more}")
        return np.array(columns)

    def __iter__(self) -> Iterator[Floats]:
        """Chunks of (rows, columns)."""
        text, next_line, rows = self._ahead, self.header.number + 1, 0
        while text := text + self._stream.read(_CHUNK_CHARACTERS):
            lines = (text + _rest_of_line(self._stream, self.header.path)).splitlines()
            if len(chunk := self._parse(lines, next_line)):
                yield chunk
            text, next_line, rows = "", next_line + len(lines), rows + len(chunk)
        if not rows:
            raise self.header.error("there are no rows below the header")

    def _parse(self, lines: list[str], first_line: int) -> Floats:
        if any(map(str.strip, lines)):
            separator = next((mark for mark in ";," if mark in lines[0]), None)
            with suppress(ValueError):
                chunk = np.loadtxt(lines, ndmin=2, comments=None, delimiter=separator)
                if chunk.shape[1] == len(self.names) and np.abs(chunk).max() <= MOST:
                    return chunk
        # Line by line is slower, but takes any separator and can say what is wrong.
        return np.array([self._row(x) for x in split_lines(self.header.path, lines, first_line)])

    def _row(self, line: Line) -> list[float]:
        found, names = len(line.fields), self.names
        if found != len(names):
            absent = f"; none for block {names[found]}" if found < len(names) else ""
            raise line.error(f"the row has {found} values for {len(names)} blocks{absent}")
        return [line.value(index, f"block {name}") for index, name in enumerate(names)]


@contextmanager
def open_trace(path: Path) -> Iterator[Trace]:
    with open_input(path) as raw, decoded(raw) as stream:
        yield _trace(path, stream)


def read_trace(path: Path) -> tuple[list[str], Floats]:
    """The names and all the rows."""
    trace = _trace(path, decoded(BytesIO(read_bytes(path))))
    return trace.names, np.concatenate(list(trace))


def _trace(path: Path, stream: TextIO) -> Trace:
    """The header is the first line as wide as the first row; any above it are a title."""
    texts: list[str] = []
    top: list[Line] = []
    while text := _rest_of_line(stream, path):
        texts.append(text)
        top += split_lines(path, [text], len(texts))
        if len(top) > _TITLE_LINES or (top and is_number(top[-1].fields[0].replace(",", "."))):
            break
    if not top:
        raise InputError("the trace is empty", path)
    # No name holds a comma, although `C_0,1` could pass for a decimal one.
    heads = [Line(path, line.number, ",".join(line.fields).split(",")) for line in top[:-1] or top]
    header = next((head for head in heads if len(head.fields) == len(top[-1].fields)), heads[0])
    return Trace(header, "".join(texts[header.number :]), stream)


def _rest_of_line(stream: TextIO, path: Path) -> str:
    text = stream.readline(_MAX_LINE_CHARACTERS + 1)
    require_at_most(len(text), _MAX_LINE_CHARACTERS, "characters in a line", path)
    return text


class Spool:
    """Rows kept for a second pass: in memory while they are few, then in a scratch file."""

    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch, self._columns = scratch, 0

    def keep(self, chunks: Iterable[Floats]) -> Iterator[Floats]:
        for chunk in chunks:
            self._columns = chunk.shape[1]
            with writing("a scratch copy of the trace"):
                self._scratch.write(chunk.tobytes())
                self._scratch.flush()
            yield chunk

    def __iter__(self) -> Iterator[Floats]:
        self._scratch.seek(0)
        rows = max(256, _SPOOLED_VALUES // self._columns)
        while data := self._scratch.read(8 * rows * self._columns):
            yield np.frombuffer(data).reshape(-1, self._columns)


@contextmanager
def open_spool() -> Iterator[Spool]:
    with writing("a scratch copy of the trace"), SpooledTemporaryFile(8 * _SPOOLED_VALUES) as file:
        yield Spool(file)


def format_header(names: Sequence[str]) -> bytes:
    return ("\t".join(names) + "\n").encode()


def format_rows(values: Floats, *, numbered: bool = False) -> bytes:
    """Tab-separated lines with two decimals, each after its index if `numbered`."""
    hundredths = np.rint(values * 100)
    if hundredths.size and 0 <= hundredths.min() <= hundredths.max() < 100 * _TABULATED:
        # Each value becomes two words of four bytes, padded with zeros that are then dropped.
        whole, fraction = np.divmod(hundredths.astype(np.int32), 100)
        wholes, fractions = _words()
        words = np.stack([wholes[whole], fractions[fraction]], axis=-1).reshape(len(values), -1)
        words.view(np.uint8)[:, -1] = ord("\n")
        if numbered:
            words = np.hstack([_indices(len(values)), words])
        return words.tobytes().translate(None, b"\0")
    lines = ("\t".join(f"{value:.2f}" for value in row) + "\n" for row in values.tolist())
    return "".join(f"{i}\t{line}" if numbered else line for i, line in enumerate(lines)).encode()


@cache
def _words() -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    fractions = np.array([b".%02d\t" % hundredths for hundredths in range(100)])
    return np.arange(_TABULATED).astype("S4").view(np.uint32), fractions.view(np.uint32)


@cache
def _indices(count: int) -> NDArray[np.uint32]:
    return np.array([b"%d\t" % index for index in range(count)], "S8")[:, None].view(np.uint32)
