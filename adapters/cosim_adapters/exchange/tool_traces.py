"""The traces of HotSpot, CoMeT and HotSniper: one layout, but their own units and orders."""

import logging
import re
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from cosim.errors import InputError
from cosim.units import ZERO_C_K
from cosim_adapters.exchange.series import Series, shifted
from cosim_adapters.hotspot.floorplans import read_floorplan
from cosim_adapters.hotspot.layers import read_layers
from cosim_adapters.hotspot.options import Options
from cosim_adapters.hotspot.text import is_number, places_by_name
from cosim_adapters.hotspot.traces import format_header, read_trace
from cosim_adapters.sniper.logs import numbered_order
from cosim_adapters.sniper.subcore import in_value_order, relabel

_VALUES_AT_ONCE = 2**16
_FILLER = re.compile(r"X\d", re.IGNORECASE)


def read_tool_trace(path: Path) -> Series:
    names, values = read_trace(path)
    if all(map(is_number, names)):
        raise InputError("expected a header of block names, but found numbers", path, 1)
    return Series(tuple(names), values)


def relabelled(series: Series, path: Path) -> Series:
    """HotSniper's power under the names that its values belong to."""
    names = relabel(series.names)
    if list(map(str.upper, names)) != list(map(str.upper, series.names)):
        logging.getLogger("cosim").info("%s: corrected on reading: the header was shuffled", path)
    return replace(series, names=names)


def in_comet_order(series: Series, kinds: str = "CB") -> Series:
    """Cores, then banks, as in the combined traces. With "BC", as in the 3D stack's layers."""
    return series.select(numbered_order(series.names, kinds))


def in_hotsniper_order(series: Series) -> Series:
    """The one order in which HotSniper's header and its habit say the same."""
    return series.select(in_value_order(series.names))


def in_floorplan_order(series: Series, path: Path) -> Series:
    """The dissipating blocks of a floorplan or a layer file, in the order that HotSpot reads."""
    if ".lcf" in map(str.lower, path.suffixes):
        layers = [layer for layer in read_layers(path, {}, Options()) if layer.dissipates]
        wanted = [block.name for layer in layers for block in layer.blocks]
    else:
        wanted = [block.name for block in read_floorplan(path)]
    free = places_by_name(series.names)
    columns = []
    for name in wanted:
        if free.get(name.lower()):
            columns.append(free[name.lower()].pop(0))
        elif series.quantity == "power" and _FILLER.fullmatch(name):
            columns.append(-1)  # CoMeT's filler draws nothing
        else:
            raise InputError(f"the trace has no column for its block {name}", path)
    if spare := sum(map(len, free.values())):
        logging.getLogger("cosim").warning("note: left out %d columns that %s lacks", spare, path)
    values = np.pad(series.values, ((0, 0), (0, 1)))[:, columns]
    return replace(series, names=tuple(wanted), values=values)


def trace_bytes(series: Series, *, kelvin: bool = False) -> bytes:
    """Every number is written with the fewest digits that read back as the same number."""
    if spaced := [name for name in series.names if not re.fullmatch(r'[^\s,;|"#][^\s,;|"]*', name)]:
        raise InputError(
            f"a trace cannot have a block named '{spaced[0]}'; use letters, digits and _"
        )
    values = shifted(series.values, ZERO_C_K) if kelvin else series.values
    parts, step = [format_header(series.names)], 1 + _VALUES_AT_ONCE // len(series.names)
    for first in range(0, len(values), step):
        rows = msgspec.json.encode(values[first : first + step].tolist())  # far faster than repr
        parts.append(rows[2:-2].replace(b"],[", b"\n").replace(b",", b"\t") + b"\n")
    return b"".join(parts)
