"""Temperatures of a whole stack: by block (init and steady files) or by cell (grid files)."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cosim.arrays import Floats
from cosim.errors import InputError, unknown_name
from cosim.thermal.stack import Stack
from cosim_adapters.hotspot.text import notes, places_by_name, read_lines
from cosim_adapters.hotspot.traces import format_rows

_HOTTEST_K = 10_000


def read_nodes(path: Path, stack: Stack) -> Floats:
    """Kelvin for each of `stack.node_names`, from lines of `name temperature` in any order."""
    free = places_by_name(stack.node_names)
    temperature_k = np.full(len(stack.node_names), np.nan)
    for line in read_lines(path):
        name = line.fields[0]
        if name.lower() not in free:
            few = stack.node_names if len(free) < 20 else [stack.node_names[0], "..."]
            raise line.error(f"{unknown_name('node', name[:40], few)} (is it for this stack?)")
        if not free[name.lower()]:
            raise line.error(f"node {name} is listed twice")
        if len(line.fields) != 2:
            raise line.error(f"expected {name} and one temperature, with a decimal point")
        if not 0 < (value := line.value(1, f"the temperature of {name}")) < _HOTTEST_K:
            raise line.error(f"the temperature of {name} must lie between 0 and {_HOTTEST_K:,} K")
        temperature_k[free[name.lower()].pop(0)] = value
    if missing := [stack.node_names[index] for left in free.values() for index in left]:
        more = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
        raise InputError(f"there is no temperature for {missing[0]}{more}", path)
    if temperature_k.max() < 150:
        notes.warning(f"note: {path}: the temperatures are taken as kelvin, not Celsius")
    return temperature_k


def nodes_text(stack: Stack, temperature_k: Floats, decimals: int = 2) -> str:
    pairs = zip(stack.node_names, temperature_k.tolist(), strict=True)
    return "".join(f"{name}\t{value:.{decimals}f}\n" for name, value in pairs)


def cells_text(cells_k: Floats) -> Iterator[bytes]:
    """HotSpot 7's listing of (layers, rows, columns), one layer at a time."""
    for index, layer_k in enumerate(cells_k):
        yield b"Layer %d:\n" % index + format_rows(layer_k.reshape(-1, 1), numbered=True)


def one_layer_text(layer_k: Floats) -> bytes:
    """CoMeT's listing of (rows, columns), with an empty line after each row."""
    lines = format_rows(layer_k.reshape(-1, 1), numbered=True).splitlines(keepends=True)
    cols = layer_k.shape[1]
    return b"".join(b"".join(lines[i : i + cols]) + b"\n" for i in range(0, len(lines), cols))
