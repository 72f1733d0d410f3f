"""The periodic text logs: a header, then a row or a block of rows for each interval."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from cosim.arrays import Floats
from cosim.errors import InputError
from cosim_adapters.files import read_text
from cosim_adapters.hotspot.text import MOST

_NUMBERED = re.compile(r"(C_|Core|B_)(\d{1,9})([-_].*)?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Log:
    path: Path
    names: tuple[str, ...]
    rows: dict[int, str]  # by line number

    def numbers(self) -> Floats:
        """All rows, under the header's names."""
        return parse_rows(self.rows, len(self.names), self.path)

    def in_order(self, width: int) -> Floats:
        """All rows, with `width` columns of cores and then banks, each by its number."""
        values = parse_rows(self.rows, width, self.path)
        return values[:, numbered_order(self.names)] if len(self.names) == width else values

    def require_rows(self, count: int) -> None:
        require_intervals(len(self.rows), count, self.path, max(self.rows, default=1))


def numbered_order(names: Sequence[str], kinds: str = "CB") -> list[int]:
    """The columns of cores (C) and banks (B) by kind and number, and then any others."""

    def place(column: int) -> tuple[int, int]:
        found = _NUMBERED.fullmatch(names[column])
        return (kinds.index(found[1][0].upper()), int(found[2])) if found else (len(kinds), 0)

    return sorted(range(len(names)), key=place)


def numbered_lines(path: Path) -> dict[int, str]:
    """The lines that are not blank, by number."""
    lines = read_text(path).splitlines()
    return dict(compress(enumerate(lines, 1), map(str.strip, lines)))


def read_log(path: Path) -> Log:
    rows = numbered_lines(path)
    header = rows.pop(next(iter(rows))) if rows else ""
    return Log(path, tuple(header.split()), rows)


def parse_rows(rows: Mapping[int, str], width: int, path: Path) -> Floats:
    """Rows of `width` finite numbers apart by white space."""
    if not rows:
        return np.empty((0, width))
    if width and any(map(str.strip, rows.values())):
        with suppress(ValueError):
            values = np.loadtxt(rows.values(), ndmin=2, comments=None)
            if values.shape == (len(rows), width) and np.abs(values).max() <= MOST:
                return values
    for number, row in rows.items():
        if len(cells := row.split()) != width:
            cut = "; the file is truncated" if number == max(rows) and len(cells) < width else ""
            raise InputError(f"expected {width} values, found {len(cells)}{cut}", path, number)
        if bad := [cell for cell in cells if parse_number(cell) is None]:
            raise InputError(f"expected a number, found '{bad[0][:40]}'", path, number)
    raise InputError("expected rows of plain numbers", path)


def parse_number(text: str) -> float | None:
    """None unless it is a number that a simulator could have meant."""
    with suppress(ValueError):
        if abs(value := float(text)) <= MOST:
            return value
    return None


def require_intervals(found: int, expected: int, path: Path, line: int) -> None:
    if found != expected:
        cause = "it is truncated" if found < expected else "it holds rows of another run"
        raise InputError(f"{cause}: {found} intervals where the run has {expected}", path, line)


def read_cpi_stack(log: Log, intervals: int | None = None) -> dict[str, Floats]:
    """Each component of `PeriodicCPIStack.log` as (intervals, cores), in cycles per instruction."""
    path, rows, cores = log.path, log.rows, len(log.names) - 1
    numbers, lines = list(rows), list(rows.values())
    starts = (index for index, line in enumerate(lines) if line.lower().startswith("total"))
    if next(starts, 0):
        raise InputError(f"expected 'total', found '{lines[0][:40]}'", path, numbers[0])
    length = next(starts, len(lines)) or 1
    intervals = len(lines) // length if intervals is None else intervals
    require_intervals(len(lines) // length, intervals, path, max(rows, default=1))
    if len(lines) % length:
        raise InputError("its last interval is incomplete", path, numbers[-1])

    stack: dict[str, Floats] = {}
    for offset, first in enumerate(lines[:length]):
        label, present, cells = first.split()[0], [], {}
        negligible = f"{label}\t-"  # on every core
        own = lines[offset::length]
        for interval, line in compress(enumerate(own), map(negligible.__ne__, own)):
            number, (head, *values) = numbers[offset + interval * length], line.split(None, 1)
            if head != label or not values:
                raise InputError(
                    f"expected '{label}' and its values, found '{line[:40]}'", path, number
                )
            if values[0].rstrip() != "-":
                present.append(interval)
                cells[number] = values[0]
        if present:
            stack[label.lower()] = np.zeros((intervals, cores))
            stack[label.lower()][present] = parse_rows(cells, cores, path)
    return stack
