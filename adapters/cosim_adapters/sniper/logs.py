"""The periodic text logs: a header, then a row or a block of rows for each interval."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cosim.arrays import Floats
from cosim.errors import InputError
from cosim_adapters.files import read_text


@dataclass(frozen=True, eq=False)
class Log:
    path: Path
    names: tuple[str, ...]
    rows: dict[int, str]  # by line number

    def numbers(self, width: int | None = None) -> Floats:
        """All rows, which must be as wide as the header unless `width` says otherwise."""
        return parse_rows(self.rows, width or len(self.names), self.path)

    def require_rows(self, count: int) -> None:
        require_intervals(len(self.rows), count, self.path, max(self.rows, default=1))


def numbered_lines(path: Path) -> dict[int, str]:
    """The lines that are not blank, by number."""
    lines = enumerate(read_text(path).splitlines(), 1)
    return {number: line for number, line in lines if line and not line.isspace()}


def read_log(path: Path) -> Log:
    rows = numbered_lines(path)
    header = rows.pop(next(iter(rows))) if rows else ""
    return Log(path, tuple(header.split()), rows)


def parse_rows(rows: Mapping[int, str], width: int, path: Path) -> Floats:
    """Rows of `width` finite numbers apart by white space."""
    if not rows:
        return np.empty((0, width))
    try:
        values = np.loadtxt(rows.values(), ndmin=2, comments=None)
        if values.shape == (len(rows), width) and np.isfinite(values).all():
            return values
    except ValueError:
        pass
    for number, row in rows.items():
        if len(cells := row.split()) != width:
            cut = "; the file is truncated" if number == max(rows) and len(cells) < width else ""
            raise InputError(f"expected {width} values, found {len(cells)}{cut}", path, number)
        if bad := [cell for cell in cells if not _is_finite(cell)]:
            raise InputError(f"expected a number, found '{bad[0][:40]}'", path, number)
    raise InputError("expected rows of plain numbers", path)


def _is_finite(cell: str) -> bool:
    try:
        return bool(np.isfinite(float(cell)))
    except ValueError:
        return False


def require_intervals(found: int, expected: int, path: Path, line: int) -> None:
    if found != expected:
        cause = "it is truncated" if found < expected else "it holds rows of another run"
        raise InputError(f"{cause}: {found} intervals where the run has {expected}", path, line)


def read_cpi_stack(path: Path, cores: int, intervals: int) -> dict[str, Floats]:
    """Each component of `PeriodicCPIStack.log` as (intervals, cores), in cycles per instruction."""
    log = read_log(path)
    rows: dict[int, str] = {}
    places: dict[str, tuple[list[int], list[int]]] = {}  # its rows, and their intervals
    starts: list[int] = []
    for position, (number, line) in enumerate(log.rows.items()):
        if line[-1] == "-":  # negligible on every core
            continue
        label, *values = line.split(None, 1)
        if (label := label.lower()) == "total":
            starts.append(position)
        elif not starts:
            raise InputError(f"expected 'total', found '{label[:40]}'", path, number)
        if values and values[0].rstrip() == "-":
            continue
        own_rows, own_intervals = places.setdefault(label, ([], []))
        own_rows.append(len(rows))
        own_intervals.append(len(starts) - 1)
        rows[number] = values[0] if values else ""

    table = parse_rows(rows, cores, path)
    lengths = np.diff([*starts, len(log.rows)])
    complete = len(starts) - (len(starts) > 1 and lengths[-1] < lengths[:-1].min())
    require_intervals(complete, intervals, path, max(log.rows, default=1))
    stack: dict[str, Floats] = {label: np.zeros((intervals, cores)) for label in places}
    for label, (own_rows, own_intervals) in places.items():
        stack[label][own_intervals] = table[own_rows]
    return stack
